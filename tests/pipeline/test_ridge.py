"""The dual, primal and iterative ridge solvers agree with scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from actionlet.pipeline import iterative_ridge, ridge
from actionlet.pipeline.design_matrix import DesignMatrix

FEATURE_COUNT = 40
ALPHA = 2.0


def assert_matches_scikit_learn(row_count, seed, is_weighted, alpha):
    """Compare `fit_ridge` on a random problem with scikit-learn's fit on all rows and its refit for each fold."""
    rng = np.random.default_rng(seed)
    features = rng.normal(3, 1, (row_count, FEATURE_COUNT)).astype(np.float32)
    # The means are deliberately inexact, which `DesignMatrix` allows.
    means = rng.uniform(2, 4, FEATURE_COUNT).astype(np.float32)
    scales = rng.uniform(0, 1.5, FEATURE_COUNT).astype(np.float32)
    targets = rng.normal(size=(row_count, 3))
    weights = rng.lognormal(size=row_count) if is_weighted else np.ones(row_count)
    folds = np.array_split(rng.permutation(row_count), 4)[:3]
    # The last fold overlaps the others.
    folds.append(rng.permutation(row_count)[: row_count // 4])
    design = DesignMatrix(features, means, scales)
    solution = ridge.fit_ridge(design, targets, folds, alpha, weights if is_weighted else None)

    matrix = (features.astype(float) - means) * scales
    reference_model = Ridge(alpha).fit(matrix, targets, weights)
    np.testing.assert_allclose(solution.coefficients, reference_model.coef_, atol=1e-3)
    np.testing.assert_allclose(solution.intercepts, reference_model.intercept_, atol=1e-2)
    expected_scores = [
        Ridge(alpha)
        .fit(*(np.delete(array, fold, 0) for array in (matrix, targets, weights)))
        .predict(matrix[fold])
        for fold in folds
    ]
    np.testing.assert_allclose(solution.held_out_scores, np.concatenate(expected_scores), atol=1e-2)


# `fit_ridge` uses the dual solver if `row_count <= FEATURE_COUNT`, and the primal solver otherwise. At 300 rows, a fold
# has more rows than there are features.
@pytest.mark.parametrize("row_count", [12, 39, 40, 41, 150, 300])
@given(seed=st.integers(0, 10_000), is_weighted=st.booleans())
def test_fit_ridge_matches_scikit_learn_fit_and_held_out_refits(row_count, seed, is_weighted):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(ridge, "FOLD_BATCH_ROWS", 24)
        assert_matches_scikit_learn(row_count, seed, is_weighted, ALPHA)


@pytest.mark.parametrize("row_count", [30, 90])
@settings(max_examples=5, deadline=None)
@given(seed=st.integers(0, 10_000), is_weighted=st.booleans())
def test_fit_ridge_iterative_solver_converges_to_scikit_learn_solution(row_count, seed, is_weighted):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(ridge, "MAX_EXACT_ORDER", 0)
        monkeypatch.setattr(ridge, "TOLERANCE", 1e-4)
        monkeypatch.setattr(ridge, "HELD_OUT_TOLERANCE", 1e-3)
        monkeypatch.setattr(iterative_ridge, "BATCH_ROW_COUNT", 16)
        monkeypatch.setattr(iterative_ridge, "GRAM_FEATURE_COUNT", 12)
        monkeypatch.setattr(iterative_ridge, "MAX_EPOCH_COUNT", 1000)
        assert_matches_scikit_learn(row_count, seed, is_weighted, alpha=20.0)


def test_fit_ridge_preliminary_solution_is_mean_of_fits_without_each_fold(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_PRELIMINARY_EXACT_ORDER", 0)
    monkeypatch.setattr(ridge, "HELD_OUT_TOLERANCE", 1e-4)
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, FEATURE_COUNT)).astype(np.float32)
    design = DesignMatrix(features, np.zeros(FEATURE_COUNT, np.float32), np.ones(FEATURE_COUNT, np.float32))
    targets = rng.normal(size=(60, 3))
    folds = np.split(np.arange(60), 2)
    solution = ridge.fit_ridge(design, targets, folds, 20.0, is_preliminary=True)
    fold_coefficients = [Ridge(20.0).fit(features[fold], targets[fold]).coef_ for fold in folds]
    np.testing.assert_allclose(solution.coefficients, np.mean(fold_coefficients, axis=0), atol=1e-3)


def test_fit_ridge_iterative_held_out_scores_ignore_targets_of_their_fold(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_EXACT_ORDER", 0)
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, FEATURE_COUNT)).astype(np.float32)
    design = DesignMatrix(features, features.mean(axis=0), np.ones(FEATURE_COUNT, np.float32))
    targets = rng.normal(size=(400, 3))
    folds = np.split(np.arange(400), 2)
    scores = ridge.fit_ridge(design, targets, folds, ALPHA).held_out_scores
    for fold in folds:
        changed_targets = targets.copy()
        changed_targets[fold] = rng.normal(size=(200, 3))
        changed_scores = ridge.fit_ridge(design, changed_targets, folds, ALPHA).held_out_scores
        np.testing.assert_array_equal(changed_scores[fold], scores[fold])
