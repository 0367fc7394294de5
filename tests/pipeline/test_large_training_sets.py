"""Tests of the code paths for large training sets, on the 2,800 hand gestures of the SHREC'17 data set."""

import numpy as np
import pytest

from actionlet import Clip, Recognizer
from actionlet.pipeline import fitting, ridge
from actionlet.serialization.container import serialize_model


def split_train_test(dataset):
    """Return the training and the test set that the "split" column of `dataset` defines."""
    return dataset.take(dataset.columns["split"] == "train"), dataset.take(dataset.columns["split"] == "test")


def fit_recognizer(dataset):
    return Recognizer().fit(dataset.clips, dataset.labels, dataset.subjects)


@pytest.mark.parametrize("manifest_name", ["labels.csv", "labels28.csv"])
def test_iterative_solver_matches_accuracy_of_exact_solver(load_public_data, monkeypatch, manifest_name):
    training_set, test_set = split_train_test(load_public_data(f"shrec17/{manifest_name}"))
    default_model = fit_recognizer(training_set)
    with monkeypatch.context() as patch:
        patch.setattr(ridge, "MAX_PRELIMINARY_EXACT_ORDER", len(training_set))
        exact_model = fit_recognizer(training_set)
    monkeypatch.setattr(ridge, "MAX_EXACT_ORDER", 1000)
    iterative_model = fit_recognizer(training_set)
    # These two models select the same features, and differ only in the solver that fits them.
    test_samples = default_model.sample(test_set.clips)
    exact_scores, iterative_scores = (
        model.model_.predict_scores(test_samples) for model in (default_model, iterative_model)
    )
    assert 0 < np.linalg.norm(iterative_scores - exact_scores) < 0.06 * np.linalg.norm(exact_scores)
    exact_accuracy = exact_model.score(test_set.clips, test_set.labels)
    for model in (default_model, iterative_model):
        assert model.score(test_set.clips, test_set.labels) >= exact_accuracy - 0.003


def test_fit_beyond_stored_clip_limit_improves_accuracy_without_enlarging_model(
    load_public_data, monkeypatch
):
    monkeypatch.setattr(fitting, "MAX_STORED_CLIPS", 140)
    training_set, test_set = split_train_test(load_public_data("shrec17/labels28.csv"))
    subset_model = fit_recognizer(training_set.take(slice(0, None, 14)))
    full_model = fit_recognizer(training_set)
    assert full_model.score(test_set.clips, test_set.labels) >= 0.915
    assert subset_model.score(test_set.clips, test_set.labels) < 0.85
    assert len(serialize_model(full_model)) < 1.05 * len(serialize_model(subset_model))


@pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
def test_adaptation_of_large_model_to_fewer_joints_matches_retraining(load_public_data):
    training_set, test_set = split_train_test(load_public_data("shrec17/labels.csv"))
    joint_names = [
        joint for joint in training_set.clips[0].skeleton.joints if joint.endswith(("wrist", "_2", "_4"))
    ]

    def select_joints(clips):
        return [Clip(clip.positions[:, clip.skeleton.find(joint_names)], joint_names) for clip in clips]

    def compute_accuracy(training_clips):
        model = Recognizer().fit(training_clips, training_set.labels, training_set.subjects)
        return model.score(select_joints(test_set.clips), test_set.labels)

    adapted_accuracy = compute_accuracy(training_set.clips)
    retrained_accuracy = compute_accuracy(select_joints(training_set.clips))
    assert retrained_accuracy > 0.91
    assert adapted_accuracy >= retrained_accuracy - 0.01
