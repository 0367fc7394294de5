"""Tests of probability calibration, and of training sets in which some classes have few subjects."""

import numpy as np
import pytest
from novelty import evaluate_uneven_set
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from actionlet import Recognizer
from actionlet.datasets.synthetic import make_dataset
from actionlet.pipeline.calibration import (
    MATRIX_SCALING_ALPHA,
    fit_inverse_temperature,
    fit_matrix_scaling,
)


def make_scores(seed, noise=0.4):
    """Return noisy one-hot scores of 120 clips in four classes, and their class indices."""
    class_indices = np.arange(120) % 4
    return np.eye(4)[class_indices] + np.random.default_rng(seed).normal(0, noise, (120, 4)), class_indices


@pytest.mark.parametrize("noise", [0.01, 0.2, 0.4, 5])
def test_fit_inverse_temperature_maximizes_smoothed_likelihood(noise):
    scores, class_indices = make_scores(0, noise)
    smoothing = 0.5 / 121
    targets = (1 - smoothing) * np.eye(4)[class_indices] + smoothing / 4
    expected = minimize_scalar(
        lambda factor: -np.vdot(targets, log_softmax(factor * scores, axis=1)), bounds=(1, 100)
    ).x
    assert fit_inverse_temperature(scores, class_indices) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_fit_matrix_scaling_minimizes_penalized_log_loss(seed):
    scores, class_indices = make_scores(seed)
    scores[:, 0] += 0.5
    prior_matrix = 4 * np.eye(4)

    def compute_loss(matrix):
        log_probabilities = log_softmax(scores @ matrix.reshape(4, 4), axis=1)
        penalty = MATRIX_SCALING_ALPHA * np.square(matrix.ravel() - prior_matrix.ravel()).sum() / 2
        return penalty - log_probabilities[np.arange(120), class_indices].sum()

    loss = compute_loss(fit_matrix_scaling(scores, class_indices, prior_matrix))
    assert loss == pytest.approx(minimize(compute_loss, prior_matrix.ravel()).fun, rel=0.005)


@pytest.mark.parametrize("group_count", [2, 6])
@pytest.mark.parametrize("seed", range(3))
def test_predict_proba_ranks_classes_alike_with_and_without_uneven_groups(seed, group_count):
    dataset = make_dataset(6, subjects=8, takes=2, seed=seed)
    subjects = dataset.subjects.astype(int)
    groups = subjects % group_count
    is_rare_class = np.isin(dataset.labels, np.unique(dataset.labels)[:2])
    is_training_clip = (subjects <= 6) & (~is_rare_class | (groups == 0))
    training_set = dataset.take(is_training_clip)
    rankings = [
        Recognizer()
        .fit(training_set.clips, training_set.labels, training_groups)
        .predict_proba(dataset.take(subjects > 6).clips)
        .argsort(axis=1)
        for training_groups in (None, groups[is_training_clip])
    ]
    np.testing.assert_array_equal(*rankings)


@pytest.mark.usefixtures("public_data_directory")
def test_recognize_accepts_new_subjects_in_classes_of_one_site():
    acceptance_rates = [evaluate_uneven_set("utd-mhad", "one site", seed)[3] for seed in range(5)]
    assert np.mean(acceptance_rates) >= 0.85


@pytest.mark.usefixtures("public_data_directory")
@pytest.mark.parametrize("layout", ["one site", "one subject"])
@pytest.mark.parametrize("seed", range(3))
def test_fit_with_uneven_groups_loses_no_recall(layout, seed):
    _, rare_class_recall, largest_recall_loss, _ = evaluate_uneven_set("ucla", layout, seed)
    # Chance is 0.1.
    assert rare_class_recall >= 0.3
    assert largest_recall_loss <= 0.03
