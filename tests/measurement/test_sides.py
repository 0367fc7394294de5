import numpy as np
import pytest
from posed_clips import make_posed_clip, make_pulse_train

from actionlet import measure

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


@pytest.mark.parametrize("side_sequence", ["LRLRLRLR", "RRRRLLLL", "RRRRRRRL"])
@pytest.mark.parametrize("base_name", ["shoulder_abduction", "hip_flexion"])
def test_measure_reports_one_set_per_side_when_exercise_changes_sides(side_sequence, base_name):
    pulses = make_pulse_train(len(side_sequence), 30)
    frame_sides = np.resize(np.repeat(list(side_sequence), 60), len(pulses))
    degrees_by_angle = {
        f"left_{base_name}": 60 * pulses * (frame_sides == "L"),
        f"right_{base_name}": 80 * pulses * (frame_sides == "R"),
    }
    measurement = measure(make_posed_clip(degrees_by_angle, 30))
    assert "".join(repetition.side[0].upper() for repetition in measurement) == side_sequence
    assert [repetition.start for repetition in measurement] == pytest.approx(0.5 + 2 * np.arange(8), abs=0.2)
    summary = measurement.summary()
    assert summary["left side"][f"left_{base_name}_range"].mean == pytest.approx(60, abs=2)
    assert summary["right side"][f"right_{base_name}_range"].mean == pytest.approx(80, abs=2)
