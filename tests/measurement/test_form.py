import numpy as np
import pytest
from posed_clips import ANGLE_NAMES, make_posed_clip, make_pulse_train, make_switching_clip

from actionlet import InputError, load_clip, measure

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
SQUAT_PEAK_DEGREES = {
    f"{side}_{base_name}": degrees
    for side in ("left", "right")
    for base_name, degrees in (("knee", 95), ("hip_flexion", 80), ("shoulder_flexion", 70))
}


def make_squat_clip(rng, repetition_count, **offset_degrees):
    """Return squats with random peak angles and tracking jitter. `offset_degrees` shifts the named angles' peaks."""
    peak_degrees = {
        name: SQUAT_PEAK_DEGREES.get(name, 0) * rng.normal(1, 0.03) + offset_degrees.get(name, 0)
        for name in SQUAT_PEAK_DEGREES | offset_degrees
    }
    pulses = make_pulse_train(repetition_count, 30)
    clip = make_posed_clip({name: degrees * pulses for name, degrees in peak_degrees.items()}, 30)
    return clip.replace(positions=clip.positions + rng.normal(0, 0.004, clip.positions.shape))


def test_form_identifies_perturbed_angle_and_increases_score():
    rng = np.random.default_rng(0)
    reference = make_squat_clip(rng, 3)
    detection_results = []
    for angle_name in ANGLE_NAMES:
        offset_degrees = -25 if angle_name in SQUAT_PEAK_DEGREES else 25
        [perturbed_repetition] = measure(
            make_squat_clip(rng, 1, **{angle_name: offset_degrees}), reference=reference
        )
        form = perturbed_repetition.form
        baseline_form = measure(make_squat_clip(rng, 1), reference=reference)[0].form
        detection_results.append(form.angle == angle_name and form.score > baseline_form.score)
    assert np.mean(detection_results) >= 0.9


def test_form_remark_describes_reduced_knee_flexion():
    rng = np.random.default_rng(0)
    reference = make_squat_clip(rng, 3)
    [repetition] = measure(make_squat_clip(rng, 1, left_knee=-25), reference=reference)
    assert repetition.form.remark.startswith("left knee bends 2")
    assert repetition.form.remark.endswith("less at the furthest point")


def test_form_score_is_low_with_single_reference_repetition(public_data_directory):
    clip = load_clip(public_data_directory / "ui-prmd/sets/deep_squat_s01_correct.csv")
    measurement = measure(clip, reference=clip.during(0, 2.4))
    assert np.mean([repetition.form.score for repetition in measurement]) < 2


def test_measure_rejects_2d_reference_for_3d_recording(synthetic_dataset):
    clip_3d = synthetic_dataset.clips[0]
    clip_2d = clip_3d.replace(positions=clip_3d.positions[..., :2], name="video")
    with pytest.raises(InputError, match="video: has 2D image coordinates"):
        measure(clip_3d, reference=clip_2d)


def test_form_score_is_low_for_both_sides_with_one_sided_reference():
    clip = make_switching_clip("left_hip_flexion", "right_hip_flexion", peak_degrees=80)
    form_scores = [repetition.form.score for repetition in measure(clip, reference=clip.during(0, 6.2))]
    assert len(form_scores) == 6
    assert max(form_scores) < 1


def test_form_score_detects_reduced_range_with_two_sided_reference():
    reference = make_switching_clip("left_shoulder_abduction", "right_shoulder_abduction", peak_degrees=70)
    pulses = make_pulse_train(6, 30)
    full_range_clip = make_posed_clip({"right_shoulder_abduction": 70 * pulses}, 30)
    half_range_clip = make_posed_clip({"right_shoulder_abduction": 35 * pulses}, 30)
    assert measure(full_range_clip, reference=reference)[0].form.score < 1
    assert measure(half_range_clip, reference=reference)[0].form.score > 1
