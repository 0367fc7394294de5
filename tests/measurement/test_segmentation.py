import numpy as np
import pytest
from posed_clips import make_posed_clip, make_pulse_train

from actionlet import measure

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


def test_measure_finds_no_repetition_in_static_pose_with_jitter():
    clip = make_posed_clip({"left_knee": np.zeros(600)}, 30)
    jitter = np.random.default_rng(0).normal(0, 0.01, clip.positions.shape)
    assert not measure(clip.replace(positions=clip.positions + jitter))


def test_measure_finds_one_repetition_in_single_movement():
    assert len(measure(make_posed_clip({"left_knee": 90 * make_pulse_train(1, 30)}, 30))) == 1


def test_measure_finds_one_repetition_in_movement_without_return_phase():
    ramp = np.linspace(-1, 2, 150).clip(0, 1)
    assert len(measure(make_posed_clip({"left_knee": 90 * ramp}, 30))) == 1


def test_measure_counts_ten_repetitions_in_ui_prmd_sets(public_data_directory):
    paths = sorted((public_data_directory / "ui-prmd/sets").glob("*.csv"))
    assert np.mean([len(measure(path)) == 10 for path in paths]) >= 0.92
