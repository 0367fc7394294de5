import numpy as np
import pytest
from posed_clips import make_posed_clip, make_pulse_train

from actionlet import InputError, measure

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


@pytest.fixture(scope="module")
def asymmetric_measurement():
    """Measure five repetitions whose left knee range falls from 100 to 80 degrees, with the right at 60."""
    pulses = make_pulse_train(5, 30)
    left_peak_degrees = np.repeat([100, 95, 90, 85, 80, 80], 60)[: len(pulses)]
    return measure(make_posed_clip({"left_knee": left_peak_degrees * pulses, "right_knee": 60 * pulses}, 30))


def test_measure_reports_symmetry_index_for_unequal_ranges(asymmetric_measurement):
    assert asymmetric_measurement[0].asymmetry == {"knee": pytest.approx(50, abs=1)}


def test_summary_reports_mean_deviation_and_drift_for_decreasing_range(asymmetric_measurement):
    assert asymmetric_measurement.summary()[None]["left_knee_range"] == pytest.approx((90, 7.9, -20), abs=1)


def test_measure_discards_repetition_that_spans_tracking_gap():
    clip = make_posed_clip({"left_knee": 90 * make_pulse_train(8, 30)}, 30)
    clip.positions[160:340] = np.nan
    with pytest.warns(UserWarning, match="tracking is lost"):
        measurement = measure(clip)
    assert max(repetition.duration for repetition in measurement) < 2


def test_measure_rejects_array_as_recording():
    clip = make_posed_clip({"left_knee": 80 * make_pulse_train(6, 30)}, 30)
    with pytest.raises(InputError, match="ndarray"):
        measure(clip.positions)


def test_measure_rejects_path_as_model():
    with pytest.raises(InputError, match="expected a fitted model, got a str"):
        measure("long.csv", model="moves.actionlet")
