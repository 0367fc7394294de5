"""Solver for the attribute objective |XW - Y|^2 + lam * (sum of row norms of W) + beta * tr(W L W').

The objective is equation 2 of the paper on the DAAL method, and the solver is ADMM, the alternating direction
method of multipliers. X holds the features, Y the attribute targets, and W is `weights` in the code. L is the
Laplacian of the attribute graph, and beta L is `graph_penalty`.
"""

from typing import NamedTuple

import numpy as np

from actionlet.core import Array

# Multiplies each update of `admm_state` in `_solve_admm`. A value above 1 is called over-relaxation, and values from
# 1.5 to 1.8 speed up convergence (Boyd et al. 2011, section 3.4.3).
_RELAXATION_FACTOR = 1.8
# Iterations between convergence checks. Computing the duality gap costs about two iterations.
_CHECK_INTERVAL_ITERATIONS = 10
# `_solve_admm` sets ADMM's penalty parameter to rho = `_RELATIVE_RHO` * lam / rms_norm, where lam is the coefficient of
# the sparsity term and rms_norm is the RMS row norm of the initial weights. Rows with a norm below lam / (2 * rho) are
# set to zero. That threshold equals rms_norm / (2 * `_RELATIVE_RHO`), so it scales with the weights.
_RELATIVE_RHO = 0.15
# The active set is the rows of W that the solver optimises while the other rows stay zero. A row joins the set once
# its norm in `admm_state`, before shrinkage, exceeds this fraction of `shrinkage_threshold`, the norm below which
# shrinkage sets a row to zero.
_ACTIVE_SET_FRACTION = 0.85


class GraphLassoSolution(NamedTuple):
    """The result of minimising the attribute objective, which is defined in the module docstring.

    Attributes
    ----------
    weights
        W, shape (n_features, n_attributes).
    objective
        Value of the objective at `weights`.
    duality_gap
        Upper bound on how far `objective` is above the minimum, or NaN if the solver does not compute it.
    iteration_count
        Number of iterations that were run.
    """

    weights: Array
    objective: float
    duality_gap: float
    iteration_count: int


class _Penalty(NamedTuple):
    """The penalty terms of the objective, for a weight matrix W rotated into the eigenbasis of `graph_penalty`.

    In that basis, the graph term tr(W `graph_penalty` W') is a weighted sum of the squared norms of W's columns.

    Attributes
    ----------
    lam
        Coefficient of the sparsity term, which is the sum of `_compute_group_norms` of W.
    ridge_coefficients
        Coefficient of each column's squared norm, shape (n_attributes,).
    group_memberships
        1 where an attribute is in a group and 0 elsewhere, shape (n_attributes, n_groups).
    """

    lam: float
    ridge_coefficients: Array
    group_memberships: Array


def compute_objective(
    X: Array,
    Y: Array,
    weights: Array,
    lam: float,
    graph_penalty: Array,
    group_memberships: Array | None = None,
) -> float:
    """Evaluate |XW - Y|^2 + lam * (sum of row norms of W) + tr(W graph_penalty W'), where W is `weights`.

    Parameters
    ----------
    X
        Features, shape (n_clips, n_features).
    Y
        Targets, shape (n_clips, n_attributes).
    weights
        W, shape (n_features, n_attributes).
    lam
        Coefficient of the sum of row norms.
    graph_penalty
        The attribute graph's Laplacian times the coefficient of the graph term, shape (n_attributes, n_attributes).
    group_memberships
        Indicator matrix of shape (n_attributes, n_groups). Each row of `weights` has one norm per group. None puts
        all attributes in one group.

    Returns
    -------
    float
        The sum of the squared error and both penalties.
    """
    if group_memberships is None:
        group_memberships = np.ones((weights.shape[1], 1))
    squared_error = np.square(X @ weights - Y).sum()
    sparsity_term = lam * _compute_group_norms(weights, group_memberships).sum()
    graph_term = np.vdot(weights @ graph_penalty, weights)
    return float(squared_error + sparsity_term + graph_term)


def solve_graph_lasso(
    X: Array,
    Y: Array,
    lam: float,
    graph_penalty: Array,
    group_memberships: Array | None = None,
    tolerance: float = 1e-6,
    max_iterations: int = 20_000,
) -> GraphLassoSolution:
    """Find the weight matrix W that minimises `compute_objective`, with two-block ADMM.

    W is rotated into the eigenbasis of `graph_penalty`, which turns the graph term into a ridge penalty on each column
    and leaves the row norms unchanged. ADMM then alternates between the sparsity term and the smooth terms (the squared
    error and the ridge penalty). X is decomposed once by SVD, so that updating the smooth terms needs an element-wise
    division instead of a linear solve.

    Parameters
    ----------
    X
        Features, shape (n_clips, n_features).
    Y
        Targets, shape (n_clips, n_attributes).
    lam
        Coefficient of the sum of row norms.
    graph_penalty
        The attribute graph's Laplacian times the coefficient of the graph term, shape (n_attributes, n_attributes).
    group_memberships
        As in `compute_objective`. A value other than None is valid only if `graph_penalty` is zero.
    tolerance
        The solver stops when the duality gap is at most this fraction of the objective.
    max_iterations
        Upper limit on the number of iterations.

    Returns
    -------
    GraphLassoSolution
        The solution, in which the weights of unselected features are exactly zero.
    """
    attribute_count = len(graph_penalty)
    if graph_penalty.any():
        eigenvalues, eigenvectors = np.linalg.eigh(graph_penalty)
    else:
        eigenvalues, eigenvectors = np.zeros(attribute_count), np.eye(attribute_count)
    penalty = _Penalty(
        lam=lam,
        ridge_coefficients=np.where(eigenvalues > 1e-12 * eigenvalues.max(), eigenvalues, 0),
        group_memberships=np.ones((attribute_count, 1)) if group_memberships is None else group_memberships,
    )
    rotated_weights, _, duality_gap, iteration_count = _solve_admm(
        X, Y @ eigenvectors, 0, penalty, tolerance, max_iterations
    )
    weights = rotated_weights @ eigenvectors.T
    objective = compute_objective(X, Y, weights, lam, graph_penalty, group_memberships)
    return GraphLassoSolution(weights, objective, duality_gap, iteration_count)


def _compute_group_norms(weights: Array, group_memberships: Array) -> Array:
    """Return the Euclidean norm of each row of `weights` within each group, shape (n_features, n_groups)."""
    return np.sqrt(np.square(weights) @ group_memberships)


def _reduce_least_squares(X: Array, Y: Array) -> tuple[Array, Array, Array]:
    """Return S V', the diagonal of S^2, and U'Y for the thin SVD X = U S V', using the smaller Gram matrix of X."""
    is_wide = len(X) <= X.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    is_nonzero = eigenvalues > 1e-13 * eigenvalues[-1]
    eigenvalues, eigenvectors = eigenvalues[is_nonzero], eigenvectors[:, is_nonzero].T
    if is_wide:
        return eigenvectors @ X, eigenvalues, eigenvectors @ Y
    singular_values = np.sqrt(eigenvalues)[:, None]
    return singular_values * eigenvectors, eigenvalues, eigenvectors @ (X.T @ Y) / singular_values


def _solve_admm(
    X: Array, Y: Array, objective_offset: float, penalty: _Penalty, tolerance: float, max_iterations: int
) -> tuple[Array, Array, float, int]:
    """Minimise the squared error of `X @ W - Y` plus `penalty` over W, with ADMM in its Douglas-Rachford form.

    If few rows of W can be non-zero (the active set), the function calls itself to solve for only those rows. It stops
    when the duality gap is at most `tolerance` times the sum of the objective and the constant `objective_offset`.

    The result is two estimates of W, the duality gap and the iteration count. The first estimate comes from the step
    for the sparsity term and has exact zeros. The second comes from the step for the squared error and ridge penalty.
    """
    lam, ridge_coefficients, group_memberships = penalty
    design_matrix, gram_eigenvalues, targets = _reduce_least_squares(X, Y)
    objective_offset += max(np.square(Y).sum() - np.square(targets).sum(), 0)
    # `sparse_weights` starts as a ridge regression solution, which is already optimal if `lam` is 0.
    sparse_weights = design_matrix.T @ (targets / (gram_eigenvalues[:, None] + ridge_coefficients + lam))
    if lam == 0 or not len(gram_eigenvalues):
        return sparse_weights, sparse_weights, 0.0, 0

    rms_norm = np.sqrt(np.square(_compute_group_norms(sparse_weights, group_memberships)).mean())
    rho = _RELATIVE_RHO * lam / max(rms_norm, 1e-12)
    shrinkage_threshold = lam / (2 * rho)
    update_denominators = gram_eigenvalues[:, None] + ridge_coefficients + rho
    admm_state = sparse_weights.copy()
    is_active = np.zeros(len(sparse_weights), bool)
    iteration_count = 0
    while True:
        for _ in range(min(_CHECK_INTERVAL_ITERATIONS, max_iterations - iteration_count)):
            # `smooth_weights` minimises the squared error and the ridge penalty, plus `rho` times the squared
            # distance to `2 * sparse_weights - admm_state`.
            smooth_weights = (2 * sparse_weights - admm_state) * (rho / (rho + ridge_coefficients))
            smooth_weights += design_matrix.T @ (
                (targets - design_matrix @ smooth_weights) / update_denominators
            )
            admm_state += _RELAXATION_FACTOR * (smooth_weights - sparse_weights)
            state_norms = _compute_group_norms(admm_state, group_memberships)
            shrinkage_factors = np.maximum(1 - shrinkage_threshold / (state_norms + 1e-300), 0)
            sparse_weights = admm_state * (shrinkage_factors @ group_memberships.T)
            iteration_count += 1

        # If fewer than a third of the rows of `sparse_weights` can be non-zero, solving for only those rows is far
        # cheaper. `duality_gap` is still computed over all rows.
        min_active_norm = _ACTIVE_SET_FRACTION * shrinkage_threshold
        is_candidate = is_active | (
            _compute_group_norms(admm_state, group_memberships) > min_active_norm
        ).any(axis=1)
        should_solve_subproblem = (
            is_active.sum() < is_candidate.sum() < len(is_candidate) / 3 and iteration_count < max_iterations
        )
        if should_solve_subproblem:
            is_active = is_candidate
            sparse_weights[:] = 0
            smooth_weights[:] = 0
            iteration_budget = max_iterations - iteration_count
            sparse_weights[is_active], smooth_weights[is_active], _, inner_iteration_count = _solve_admm(
                design_matrix[:, is_active], targets, objective_offset, penalty, tolerance, iteration_budget
            )
            iteration_count += inner_iteration_count

        primal_objective = _compute_primal_objective(design_matrix, targets, sparse_weights, penalty)
        dual_objective, negative_half_gradient = _compute_dual_objective(
            design_matrix, targets, smooth_weights, penalty
        )
        duality_gap = primal_objective - dual_objective
        has_converged = duality_gap <= tolerance * (primal_objective + objective_offset)
        if has_converged or iteration_count >= max_iterations:
            return sparse_weights, smooth_weights, float(duality_gap), iteration_count
        if should_solve_subproblem:
            admm_state = sparse_weights + negative_half_gradient / rho


def _compute_primal_objective(
    design_matrix: Array, targets: Array, weights: Array, penalty: _Penalty
) -> float:
    """Return the objective at `weights`, for `design_matrix` and `targets` from `_reduce_least_squares`."""
    squared_error = np.square(targets - design_matrix @ weights).sum()
    ridge_term = np.square(weights).sum(axis=0) @ penalty.ridge_coefficients
    sparsity_term = penalty.lam * _compute_group_norms(weights, penalty.group_memberships).sum()
    return squared_error + ridge_term + sparsity_term


def _compute_dual_objective(
    design_matrix: Array, targets: Array, weights: Array, penalty: _Penalty
) -> tuple[float, Array]:
    """Return a lower bound on the minimum of `_compute_primal_objective`, and a scaled gradient at `weights`.

    The bound is the objective of the dual problem, evaluated at the residuals `targets - design_matrix @ weights` after
    they are scaled down to satisfy the dual constraints. The scaled gradient is -1/2 times the gradient of the squared
    error plus the ridge penalty.
    """
    lam, ridge_coefficients, group_memberships = penalty
    residuals = targets - design_matrix @ weights
    negative_half_gradient = design_matrix.T @ residuals - weights * ridge_coefficients
    dual_scale = lam / max(2 * _compute_group_norms(negative_half_gradient, group_memberships).max(), lam)
    smooth_objective = np.square(residuals).sum() + np.square(weights).sum(axis=0) @ ridge_coefficients
    return 2 * dual_scale * np.vdot(
        residuals, targets
    ) - dual_scale**2 * smooth_objective, negative_half_gradient
