"""Tests of the sides that class captions name."""

import numpy as np
import pytest
from explanations import MOVING_LIMBS, measure_limb_motion, mirror_clip

from actionlet import ActionletEnsemble, Clip, Recognizer
from actionlet.explanation.class_profiles import compute_class_profiles


def compute_profiles_by_label(estimator, clips, labels):
    return {profile.label: profile for profile in compute_class_profiles(estimator.fit(clips, labels))}


@pytest.mark.parametrize(
    "estimator", [Recognizer(), Recognizer(sides_matter=False), ActionletEnsemble()], ids=repr
)
@pytest.mark.parametrize(
    ("left_handed_subjects", "expected_side"),
    [
        ([], "the right"),
        ([1], "either"),
        ([1, 2], "either"),
        ([1, 2, 3], "either"),
        ([1, 2, 3, 4], "the left"),
    ],
)
def test_class_description_names_side_that_subjects_use(
    synthetic_dataset, estimator, left_handed_subjects, expected_side
):
    is_left_handed = np.isin(synthetic_dataset.subjects.astype(int), left_handed_subjects)
    clips = [
        mirror_clip(clip) if is_mirrored else clip
        for clip, is_mirrored in zip(synthetic_dataset.clips, is_left_handed, strict=True)
    ]
    profiles = compute_profiles_by_label(estimator, clips, synthetic_dataset.labels)
    assert profiles["wave"].description == f"{expected_side} arm"
    assert profiles["kick"].description.startswith(f"{expected_side} leg")
    assert profiles["clap"].description == "both arms"

    typical_clip = Clip(profiles["wave"].track, estimator.inputs_.skeleton)
    moving_side = max(("left", "right"), key=lambda side: measure_limb_motion(typical_clip, side, "arm"))
    assert profiles["wave"].joints == [f"{moving_side}_{joint}" for joint in ("elbow", "wrist", "hand")]


def test_class_description_of_one_class_model_names_moving_limb(synthetic_dataset):
    dataset = synthetic_dataset.take(synthetic_dataset.labels == "kick")
    profiles = compute_profiles_by_label(Recognizer(), dataset.clips, dataset.labels)
    assert profiles["kick"].description == "the right leg"


def test_class_descriptions_on_msr_daily_distinguish_one_arm_from_both(load_public_data):
    dataset = load_public_data("msr-daily")
    profiles = compute_profiles_by_label(Recognizer(), dataset.clips, dataset.labels)
    assert profiles["drink"].description == "either arm"
    assert profiles["call cellphone"].description in ("either arm", "the right arm")
    assert profiles["toss paper"].description == "the right arm"
    assert profiles["cheer up"].description == "both arms"


def test_class_descriptions_on_precog_name_limb_of_class_name(load_public_data):
    dataset = load_public_data("precog")
    profiles = compute_profiles_by_label(Recognizer(), dataset.clips, dataset.labels)
    for label, (side, limb) in MOVING_LIMBS["precog"].items():
        assert profiles[label].description == f"the {side} {limb}"
