"""The solver that the DAAL paper (see docs/daal.md) gives as Algorithm 1 for fitting attribute detectors.

It is implemented as published, except that the matrix transposes in the paper's equation 6 are corrected.
"""

import numpy as np

from actionlet.attributes.graph_lasso import GraphLassoSolution, compute_objective
from actionlet.core import Array

# The penalty parameter of ADMM (alternating direction method of multipliers), with the value in the DAAL paper.
RHO = 1.5
# `solve_algorithm_one` stops when `primal_residual` falls to this fraction of its initial value. The DAAL paper
# calls the tolerance delta, and uses the same value.
RELATIVE_TOLERANCE = 1e-5


def solve_algorithm_one(
    X: Array, Y: Array, lam: float, graph_penalty: Array, max_iterations: int, seed: int
) -> GraphLassoSolution:
    """Minimise `compute_objective` with Algorithm 1 of the DAAL paper, an ADMM solver, from a random initial point.

    The paper's W is `weights`. Its copies P, for the squared loss, and Q, for the sparsity penalty, are
    `loss_weights` and `sparse_weights`. Their scaled dual variables u1 and u2 are `loss_dual` and `sparse_dual`.

    Parameters
    ----------
    X
        Features, shape (n_clips, n_features).
    Y
        Targets, shape (n_clips, n_attributes).
    lam
        Coefficient of the sum of row norms.
    graph_penalty
        beta times the graph's Laplacian L, shape (n_attributes, n_attributes).
    max_iterations
        Upper limit on the number of iterations.
    seed
        Seed of the initial point.

    Returns
    -------
    GraphLassoSolution
        The solution, with NaN as its `duality_gap`.
    """
    feature_count, attribute_count = X.shape[1], Y.shape[1]
    rng = np.random.default_rng(seed)
    weights, loss_weights, sparse_weights = rng.standard_normal((3, feature_count, attribute_count))
    loss_dual, sparse_dual = np.zeros((2, feature_count, attribute_count))
    graph_update_matrix = RHO * np.linalg.inv(2 * graph_penalty + 2 * RHO * np.eye(attribute_count))
    loss_update_matrix = np.linalg.inv(2 * X.T @ X + RHO * np.eye(feature_count))
    cross_products = 2 * X.T @ Y
    primal_residual = np.linalg.norm(loss_weights - weights) + np.linalg.norm(sparse_weights - weights)
    residual_threshold = RELATIVE_TOLERANCE * primal_residual
    iteration_count = 0
    while iteration_count < max_iterations and primal_residual > residual_threshold:
        weights = (loss_weights + sparse_weights + loss_dual + sparse_dual) @ graph_update_matrix
        loss_weights = loss_update_matrix @ (cross_products + RHO * (weights - loss_dual))
        sparse_weights = weights - sparse_dual
        row_norms = np.linalg.norm(sparse_weights, axis=1, keepdims=True)
        sparse_weights *= np.maximum(1 - lam / RHO / (row_norms + 1e-300), 0)
        loss_dual = loss_dual + loss_weights - weights
        sparse_dual = sparse_dual + sparse_weights - weights
        primal_residual = np.linalg.norm(loss_weights - weights) + np.linalg.norm(sparse_weights - weights)
        iteration_count += 1
    objective = compute_objective(X, Y, weights, lam, graph_penalty)
    return GraphLassoSolution(weights, objective, duality_gap=np.nan, iteration_count=iteration_count)
