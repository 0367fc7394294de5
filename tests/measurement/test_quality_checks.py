import warnings

import pytest
from posed_clips import make_posed_clip, make_pulse_train, make_switching_clip

from actionlet import measure


@pytest.fixture
def knee_flexion_clip():
    return make_posed_clip({"left_knee": 80 * make_pulse_train(6, 30)}, 30)


def test_measure_emits_no_warning_for_single_upright_exercise(knee_flexion_clip):
    with warnings.catch_warnings(action="error"):
        measure(knee_flexion_clip)


def test_measure_warns_about_mixed_exercises():
    clip = make_switching_clip("left_hip_flexion", "right_shoulder_abduction", peak_degrees=80)
    with pytest.warns(UserWarning, match="several exercises"):
        measure(clip)


def test_measure_warns_about_upside_down_body(knee_flexion_clip):
    with pytest.warns(UserWarning, match="upside down"):
        measure(knee_flexion_clip.replace(positions=knee_flexion_clip.positions * [1, -1, -1]))
