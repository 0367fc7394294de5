"""Weighted ridge regression with an unpenalised intercept, and its cross-validation.

The exact solvers cross-validate in closed form. Let H be the hat matrix, which maps targets to fitted values. Let B be
the block of I - H whose rows and columns belong to one fold, and r the fold's residuals under the fit on all rows. The
fold's residuals under a fit without that fold are then inverse(B) @ r (An, Liu and Venkatesh 2007), so no fold needs a
refit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from actionlet.core import Array
from actionlet.core.parallel import allow_blas_threads
from actionlet.pipeline.design_matrix import DesignMatrix
from actionlet.pipeline.iterative_ridge import IterativeRidgeSolver

# The maximum order of the Gram matrix that an exact solver factorises. At this many rows of 11,000 features, the exact
# and the iterative solver take about the same time.
MAX_EXACT_ORDER = 2000
# The same for a preliminary fit, whose iterative solution needs no epochs beyond those of the folds.
MAX_PRELIMINARY_EXACT_ORDER = 1100
# The tolerance of `IterativeRidgeSolver.fit`. On SHREC'17, the test scores are then within about 5% of the exact ones.
TOLERANCE = 0.2
# The same for a fit without a held-out fold, which usually stops it after one epoch. Its scores only calibrate the
# model, and on SHREC'17 their squared error is already that of the exact solution.
HELD_OUT_TOLERANCE = 1.0
# The approximate number of held-out rows that the primal solver processes in one batched solve.
FOLD_BATCH_ROWS = 1024


class RidgeSolution(NamedTuple):
    """A fitted ridge regression and its cross-validated predictions.

    Attributes
    ----------
    coefficients
        Shape (n_targets, n_features).
    intercepts
        Shape (n_targets,).
    held_out_scores
        The predictions for each fold of a model fitted without it, concatenated, shape (n_held_out, n_targets).
    gram_matrix
        `X @ X.T`, shape (n_rows, n_rows), if the solver computed it. Otherwise None.
    """

    coefficients: Array
    intercepts: Array
    held_out_scores: Array
    gram_matrix: Array | None = None


def fit_ridge(
    design: DesignMatrix,
    targets: Array,
    folds: Sequence[Array],
    alpha: float,
    row_weights: Array | None = None,
    *,
    is_preliminary: bool = False,
) -> RidgeSolution:
    """Minimise the sum over rows of `row_weights * |X @ W.T + b - Y|^2`, plus `alpha * |W|^2`.

    The solution is exact if X has at most `MAX_EXACT_ORDER` rows or at most that many columns. Otherwise it is
    iterative, and each fold costs a refit.

    Parameters
    ----------
    design
        X, shape (n_rows, n_features).
    targets
        Y, shape (n_rows, n_targets).
    folds
        The row indices of each held-out fold. The folds may overlap, and there may be none.
    alpha
        The L2 penalty.
    row_weights
        Positive weights, shape (n_rows,). The default is 1 for each row.
    is_preliminary
        Whether the coefficients only select features for another fit, so that a rough solution is sufficient.
        Above `MAX_PRELIMINARY_EXACT_ORDER`, the solution is then the mean of the fits without each fold.

    Returns
    -------
    RidgeSolution
        W, b and the held-out predictions.
    """
    row_count, feature_count = design.features.shape
    row_weights = np.ones(row_count, np.float32) if row_weights is None else row_weights.astype(np.float32)
    problem = design, targets.astype(np.float32), folds, alpha, row_weights
    if min(row_count, feature_count) > get_max_exact_order(is_preliminary):
        return _solve_iteratively(*problem, is_preliminary)
    return _solve_dual(*problem) if row_count <= feature_count else _solve_primal(*problem)


def get_max_exact_order(is_preliminary: bool) -> int:
    """Return the largest order of the Gram matrix for which `fit_ridge` is exact, given its `is_preliminary`."""
    return min(MAX_EXACT_ORDER, MAX_PRELIMINARY_EXACT_ORDER) if is_preliminary else MAX_EXACT_ORDER


def _solve_iteratively(
    design: DesignMatrix,
    targets: Array,
    folds: Sequence[Array],
    alpha: float,
    row_weights: Array,
    is_preliminary: bool,
) -> RidgeSolution:
    """Fit the ridge regression without each fold, and continue the last fit on all rows or average the fits."""
    all_rows = np.arange(len(targets))
    solver = None
    # The empty array makes the concatenation valid when there are no folds.
    fold_scores = [targets[:0]]
    fold_coefficients, fold_intercepts = [], []
    for fold in folds:
        solver = IterativeRidgeSolver(design, targets, row_weights, alpha)
        coefficients, intercepts = solver.fit(np.setdiff1d(all_rows, fold), HELD_OUT_TOLERANCE)
        fold_scores.append(design.compute_scores(fold, coefficients) + intercepts)
        fold_coefficients.append(coefficients)
        fold_intercepts.append(intercepts)
    if is_preliminary and folds:
        return RidgeSolution(
            np.mean(fold_coefficients, axis=0), np.mean(fold_intercepts, axis=0), np.concatenate(fold_scores)
        )
    solver = solver or IterativeRidgeSolver(design, targets, row_weights, alpha)
    return RidgeSolution(*solver.fit(all_rows, TOLERANCE), np.concatenate(fold_scores))


def _solve_dual(
    design: DesignMatrix, targets: Array, folds: Sequence[Array], alpha: float, row_weights: Array
) -> RidgeSolution:
    """Fit the ridge regression by factorising the Gram matrix of shape (n_rows, n_rows)."""
    # Cross-validation needs only the submatrix of the inverse Gram matrix at `held_out_rows`. `row_order` puts those
    # rows last, so that the submatrix depends only on the bottom-right block of `cholesky_factor`, and only that block
    # is inverted.
    held_out_rows = np.unique(np.concatenate([np.empty(0, np.intp), *folds]))
    row_order = np.concatenate([np.setdiff1d(np.arange(len(targets)), held_out_rows), held_out_rows])
    gram_matrix = design.compute_gram_matrix()
    ordered_gram_matrix = gram_matrix.take(row_order, axis=0).take(row_order, axis=1)
    cholesky_factor = factorize_gram(ordered_gram_matrix, alpha / row_weights[row_order])
    dual_coefficients = np.empty_like(targets)
    dual_coefficients[row_order], inverse_row_sums = solve_dual_coefficients(
        cholesky_factor, targets[row_order]
    )
    # Each column of `dual_coefficients` sums to 0 in exact arithmetic. X may be uncentred, so a rounding error in that
    # sum would add the error times the mean of X to `coefficients`. The subtraction removes the error.
    row_fractions = row_weights / row_weights.sum()
    dual_coefficients -= np.outer(row_fractions, dual_coefficients.sum(axis=0))
    coefficients = design.combine_rows(dual_coefficients.T)
    intercepts = row_fractions @ targets - (row_fractions @ gram_matrix) @ dual_coefficients
    if not folds:
        return RidgeSolution(coefficients, intercepts, targets[:0], gram_matrix)

    held_out_start = len(row_order) - len(held_out_rows)
    inverse_factor = lapack.strtri(
        cholesky_factor[held_out_start:, held_out_start:], lower=True, overwrite_c=True
    )[0]
    fold_scores = []
    for fold in folds:
        fold_indices = np.searchsorted(held_out_rows, fold)
        fold_columns = inverse_factor[:, fold_indices]
        fold_row_sums = inverse_row_sums[held_out_start + fold_indices]
        intercept_term = np.outer(fold_row_sums, fold_row_sums / inverse_row_sums.sum())
        # With H the hat matrix (see the module docstring), `fold_block` is the fold's block of I - H, and
        # `dual_coefficients` are the training residuals, both with each row multiplied by its weight / alpha. Those
        # factors cancel, so the solve gives the fold's held-out residuals.
        fold_block = fold_columns.T @ fold_columns - intercept_term
        fold_scores.append(targets[fold] - np.linalg.solve(fold_block, dual_coefficients[fold]))
    return RidgeSolution(coefficients, intercepts, np.concatenate(fold_scores), gram_matrix)


def _solve_primal(
    design: DesignMatrix, targets: Array, folds: Sequence[Array], alpha: float, row_weights: Array
) -> RidgeSolution:
    """Fit the ridge regression by factorising the Gram matrix of shape (n_features, n_features)."""
    row_fractions = row_weights / row_weights.sum()
    root_weights = np.sqrt(row_weights)[:, None]
    weighted_features = design.to_array()
    feature_means = row_fractions @ weighted_features
    weighted_features -= feature_means
    weighted_features *= root_weights
    target_means = row_fractions @ targets
    weighted_targets = (targets - target_means) * root_weights
    cholesky_factor = factorize_gram(weighted_features.T @ weighted_features, alpha)
    cross_products = weighted_features.T @ weighted_targets
    coefficients = cho_solve((cholesky_factor, True), cross_products, check_finite=False)

    # The empty array makes the concatenation valid when there are no folds.
    batch_scores = [targets[:0]]
    for batch_folds in _group_folds(folds):
        rows = np.concatenate(batch_folds)
        batch_features = weighted_features[rows]
        residuals = weighted_targets[rows] - batch_features @ coefficients
        whitened_features = solve_triangular(
            cholesky_factor, batch_features.T, lower=True, check_finite=False
        ).T
        # The last column accounts for the intercept.
        hat_factors = np.column_stack([whitened_features, np.sqrt(row_fractions[rows])])
        held_out_residuals = _compute_held_out_residuals(batch_folds, hat_factors, residuals)
        batch_scores.append(targets[rows] - held_out_residuals / root_weights[rows])
    intercepts = target_means - feature_means @ coefficients
    return RidgeSolution(coefficients.T, intercepts, np.concatenate(batch_scores))


def _group_folds(folds: Sequence[Array]) -> list[Sequence[Array]]:
    """Group `folds` into batches of about `FOLD_BATCH_ROWS` rows, to avoid one solver call per small fold."""
    folds_per_batch = max(FOLD_BATCH_ROWS // max(map(len, folds), default=1), 1)
    return [folds[start : start + folds_per_batch] for start in range(0, len(folds), folds_per_batch)]


def _compute_held_out_residuals(folds: Sequence[Array], hat_factors: Array, residuals: Array) -> Array:
    """Convert the training `residuals` of the concatenated `folds` to held-out residuals, in one batched solve.

    The hat matrix of these rows is `hat_factors @ hat_factors.T`.
    """
    fold_sizes = np.array([len(fold) for fold in folds])
    factor_count = hat_factors.shape[1]
    # The folds are padded to equal size with rows of zeros, which add nothing to the hat matrix and so do not
    # affect the solution. `is_valid` marks the rows that are not padding.
    is_valid = np.arange(fold_sizes.max()) < fold_sizes[:, None]
    padded_factors = np.zeros((*is_valid.shape, factor_count), np.float32)
    padded_factors[is_valid] = hat_factors
    padded_residuals = np.zeros((*is_valid.shape, residuals.shape[1]), np.float32)
    padded_residuals[is_valid] = residuals
    if fold_sizes.max() <= factor_count:
        fold_blocks = np.eye(fold_sizes.max(), dtype=np.float32) - padded_factors @ padded_factors.mT
        return np.linalg.solve(fold_blocks, padded_residuals)[is_valid]
    # The Woodbury identity gives the same result in time that is linear, not cubic, in the size of a fold.
    factor_blocks = np.eye(factor_count, dtype=np.float32) - padded_factors.mT @ padded_factors
    corrections = padded_factors @ np.linalg.solve(factor_blocks, padded_factors.mT @ padded_residuals)
    return residuals + corrections[is_valid]


def factorize_gram(gram: Array, alpha: float | Array) -> Array:
    """Compute the Cholesky factorisation of `gram` with `alpha` added to its diagonal, in place.

    Parameters
    ----------
    gram
        A symmetric positive semi-definite matrix, shape (n_rows, n_rows). It is overwritten.
    alpha
        The L2 penalty, or one penalty for each row, shape (n_rows,).

    Returns
    -------
    ndarray
        The lower triangular factor, of the same shape.
    """
    gram[np.diag_indices(len(gram))] += alpha
    # LAPACK works in place only on column-major arrays. `gram` is symmetric, so if `gram` is row-major, `gram.T` is
    # the same matrix in column-major order.
    column_major_gram = gram if gram.flags.f_contiguous else gram.T
    with allow_blas_threads(len(gram)):
        return cholesky(column_major_gram, lower=True, overwrite_a=True, check_finite=False)


def solve_dual_coefficients(cholesky_factor: Array, targets: Array) -> tuple[Array, Array]:
    """Solve a kernel ridge regression with an unpenalised intercept.

    Parameters
    ----------
    cholesky_factor
        The output of `factorize_gram`, shape (n_rows, n_rows).
    targets
        Shape (n_rows, n_targets).

    Returns
    -------
    dual_coefficients : ndarray
        Shape (n_rows, n_targets). Each column sums to 0.
    inverse_row_sums : ndarray
        The row sums of the inverse of the regularised Gram matrix, shape (n_rows,).
    """
    right_hand_sides = np.column_stack([targets, np.ones(len(targets), cholesky_factor.dtype)])
    solutions = cho_solve((cholesky_factor, True), right_hand_sides, check_finite=False)
    unconstrained_coefficients = solutions[:, :-1]
    inverse_row_sums = solutions[:, -1]
    # The optimal intercepts are those for which each column of dual coefficients sums to 0.
    intercepts = unconstrained_coefficients.sum(axis=0) / inverse_row_sums.sum()
    return unconstrained_coefficients - np.outer(inverse_row_sums, intercepts), inverse_row_sums
