"""Tests of `TrainingSet.sample_weights` in the default recogniser's fit."""

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.linear_model import Ridge

from actionlet import Recognizer
from actionlet.methods.recognizer.estimator import BALANCE_EXPONENT, RIDGE_ALPHA
from actionlet.pipeline import ridge
from actionlet.pipeline.fitting import FitOptions, _make_training_split
from actionlet.pipeline.training_set import TrainingSet


@pytest.fixture(scope="module")
def training_set(synthetic_dataset):
    class_indices = np.unique(synthetic_dataset.labels, return_inverse=True)[1]
    weights = np.random.default_rng(0).lognormal(size=len(class_indices)) * (1 + class_indices)
    samples = Recognizer("skeleton").prepare(synthetic_dataset.clips)
    return TrainingSet(
        samples, class_indices, synthetic_dataset.subjects.tolist(), [], sample_weights=weights
    )


def fit_recognizer(training_set):
    labels = list(range(training_set.class_indices.max() + 1))
    return Recognizer("skeleton")._fit_training_set(training_set, labels)


def test_fit_with_weights_matches_scikit_learn_ridge_and_weighted_class_means(training_set):
    [classifier] = fit_recognizer(training_set).model_.classifiers
    features = training_set.samples.encode_with(classifier.encoder)
    matrix = (features * np.sqrt(classifier.weights)[:, None]).reshape(len(features), -1).astype(float)
    class_indices = training_set.class_indices
    weights = training_set.sample_weights / training_set.sample_weights.mean()
    class_sizes = np.bincount(class_indices, weights)
    targets = np.diag((class_sizes.mean() / class_sizes) ** BALANCE_EXPONENT)[class_indices]
    coefficients = Ridge(RIDGE_ALPHA).fit(matrix, targets, weights).coef_
    matrix = matrix[:, classifier.encoder.select_features(coefficients)]
    expected_scores = Ridge(RIDGE_ALPHA).fit(matrix, targets, weights).predict(matrix)
    np.testing.assert_allclose(classifier.compute_scores(features)[0], expected_scores, atol=1e-3)
    expected_mean = np.average(features, axis=0, weights=weights * (class_indices == 1))
    np.testing.assert_allclose(classifier.class_means[1], expected_mean, atol=1e-4)


@pytest.mark.parametrize("factor", [1e-60, 7.0, 1e60])
def test_fit_is_invariant_to_constant_factor_on_weights(training_set, factor):
    scaled_set = replace(training_set, sample_weights=factor * training_set.sample_weights)
    expected_decision = fit_recognizer(training_set).decide(training_set.samples)
    decision = fit_recognizer(scaled_set).decide(training_set.samples)
    np.testing.assert_allclose(decision.probabilities, expected_decision.probabilities, atol=1e-5)
    np.testing.assert_allclose(decision.novelty, expected_decision.novelty, rtol=1e-3)


@pytest.mark.parametrize("max_exact_order", [0, ridge.MAX_EXACT_ORDER])
def test_fit_ignores_mislabelled_copies_of_negligible_weight(training_set, monkeypatch, max_exact_order):
    monkeypatch.setattr(ridge, "MAX_EXACT_ORDER", max_exact_order)
    class_indices = training_set.class_indices
    wrong_indices = (class_indices + 1) % (class_indices.max() + 1)
    noisy_set = replace(
        training_set.select_rows(np.tile(np.arange(len(class_indices)), 3)),
        class_indices=np.concatenate([class_indices, wrong_indices, wrong_indices]),
        sample_weights=np.repeat([1, 1e-6, 1e-300], len(class_indices)),
    )
    model = fit_recognizer(noisy_set)
    probabilities = model.predict_proba(training_set.samples)
    assert probabilities[np.arange(len(class_indices)), class_indices].min() > 0.9
    assert model.model_.held_out_accuracy > 0.9


@pytest.mark.parametrize("max_exact_order", [0, ridge.MAX_EXACT_ORDER])
def test_held_out_distances_refer_to_weighted_class_means_outside_fold(
    training_set, monkeypatch, max_exact_order
):
    monkeypatch.setattr(ridge, "MAX_EXACT_ORDER", max_exact_order)
    split, _ = _make_training_split(training_set, FitOptions(fold_count=2, seed=0))
    steps = Recognizer().get_joint_steps()
    blocks = steps.make_block_encoder(split)(((0, 1, 2, 3),))
    classifier, held_out_results = steps.fit_classifier(blocks, blocks.prior_weights, split)
    fold = split.folds[0]
    weights = training_set.sample_weights * (split.class_indices == 1)
    weights[fold] = 0
    offsets = blocks.features[fold] - np.average(blocks.features, axis=0, weights=weights)
    expected_distances = np.square(offsets).sum(axis=2) @ classifier.weights
    np.testing.assert_allclose(held_out_results.distances[: len(fold), 1], expected_distances, rtol=1e-3)


def test_select_rows_selects_weights(training_set):
    rows = np.array([3, 0, 3])
    np.testing.assert_array_equal(
        training_set.select_rows(rows).sample_weights, training_set.sample_weights[rows]
    )


def test_restrict_inputs_to_2d_gives_mirrored_copies_same_weights(training_set):
    inputs = replace(training_set.samples.preprocessing.inputs, axis_count=2)
    restricted_set = training_set.restrict_inputs(inputs)
    np.testing.assert_array_equal(restricted_set.sample_weights, np.tile(training_set.sample_weights, 2))
