"""Tests of the threshold on novelty (a clip's dissimilarity from the training clips) above which a clip is rejected.

The threshold must accept known actions by a new subject, and reject unknown actions and static poses.
"""

import numpy as np
import pytest
from novelty import (
    HELD_OUT_CLASS_COUNTS,
    TRAINING_CONDITIONS,
    evaluate_held_out_classes,
    evaluate_precog_sides,
    measure_static_pose_acceptance,
)

from actionlet import Recognizer, spot
from actionlet.spotting.concatenation import concatenate_clips

DATASET_NAMES = ["utd-mhad", "msr-action3d"]
# The minimum fraction of the held-out classes' clips that is rejected, by data set and training condition.
MIN_REJECTION_RATES = {
    "utd-mhad": dict.fromkeys(TRAINING_CONDITIONS, 0.5) | {"subjects given": 0.86},
    "msr-action3d": {"subjects given": 0.68},
    "msr-daily": {"subjects given": 0.5},
}


@pytest.mark.usefixtures("public_data_directory")
@pytest.mark.parametrize("condition", TRAINING_CONDITIONS)
@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_novelty_accepts_new_subjects_and_rejects_other_classes_and_sides(dataset_name, condition):
    scores = evaluate_held_out_classes(dataset_name, HELD_OUT_CLASS_COUNTS[dataset_name], condition)
    assert scores.acceptance_rate >= 0.9
    assert scores.rejection_rate >= MIN_REJECTION_RATES[dataset_name].get(condition, 0.25)
    assert scores.mirror_rejection_rate >= 0.85


@pytest.mark.usefixtures("public_data_directory")
def test_novelty_with_subjects_rejects_other_classes_despite_noisy_tracking():
    scores = evaluate_held_out_classes("msr-daily", HELD_OUT_CLASS_COUNTS["msr-daily"], "subjects given")
    assert scores.acceptance_rate >= 0.9
    assert scores.rejection_rate >= MIN_REJECTION_RATES["msr-daily"]["subjects given"]


@pytest.mark.usefixtures("public_data_directory")
@pytest.mark.parametrize("condition", ["subjects given", "no subjects"])
def test_novelty_of_one_class_rejects_its_mirror_images(condition):
    scores = evaluate_held_out_classes("utd-mhad", 26, condition)
    assert scores.acceptance_rate >= 0.9
    assert scores.mirror_rejection_rate >= 0.85


@pytest.mark.usefixtures("public_data_directory")
@pytest.mark.parametrize("condition", ["subjects given", "no subjects", "one subject"])
def test_novelty_of_right_sided_classes_rejects_real_left_sided_clips(condition):
    acceptance_rate, rejection_rate = evaluate_precog_sides(condition)
    assert acceptance_rate >= 0.9
    assert rejection_rate >= 0.85


@pytest.mark.parametrize("jitter_meters", [0, 0.01])
@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_novelty_rejects_static_poses_of_new_subjects(load_public_data, dataset_name, jitter_meters):
    assert measure_static_pose_acceptance(load_public_data(dataset_name), jitter_meters) == 0


@pytest.mark.parametrize("jitter_meters", [0, 0.008])
def test_recognize_accepts_static_pose_of_static_class(train_test_datasets, jitter_meters):
    rng = np.random.default_rng(0)

    def make_static_clips(dataset, noise_meters):
        """Repeat the middle pose of each "bow" clip for 50 frames, with Gaussian noise."""
        return [
            clip.replace(
                positions=clip.positions[clip.n_frames // 2] + rng.normal(0, noise_meters, (50, 20, 3))
            )
            for clip in dataset.take(dataset.labels == "bow").clips
        ]

    training_set, test_set = train_test_datasets
    static_clips = make_static_clips(training_set, 0.008)
    labels = [*training_set.labels, *["stooping"] * len(static_clips)]
    model = Recognizer().fit(training_set.clips + static_clips, labels)
    predictions = model.recognize(make_static_clips(test_set, jitter_meters))
    assert [prediction.label for prediction in predictions] == ["stooping", "stooping"]
    assert [prediction.known for prediction in predictions] == [True, True]


def test_spot_with_one_training_subject_detects_actions_of_new_subject(load_public_data):
    dataset = load_public_data("utd-mhad")
    training_set = dataset.take(dataset.subjects == "1")
    test_set = dataset.take(np.flatnonzero(dataset.subjects == "2")[::4])
    recording, _ = concatenate_clips(test_set.clips, [2] * len(test_set), 0.003, np.random.default_rng(0))
    model = Recognizer("skeleton").fit(training_set.clips, training_set.labels)
    detected_labels = {event.label for event in spot(model, recording)}
    assert len(detected_labels & set(test_set.labels)) >= 18
