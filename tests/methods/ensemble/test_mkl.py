"""Tests of multiple kernel learning against a general convex solver."""

import cvxpy as cp
import numpy as np
import pytest

from actionlet.methods.ensemble.mkl import fit_mkl


def solve_primal_with_cvxpy(feature_blocks, targets, loss, cost):
    """Solve multiple kernel learning in its primal form, with one coefficient matrix for each of `feature_blocks`.

    Return the objective value and the norm of each matrix.
    """
    point_count, class_count = targets.shape
    coefficients = [cp.Variable((block.shape[1], class_count)) for block in feature_blocks]
    scores = sum(block @ variable for block, variable in zip(feature_blocks, coefficients, strict=True))
    if loss == "hinge":
        total_loss = cp.sum(cp.max(scores + 1 - targets, axis=1)) - cp.sum(cp.multiply(scores, targets))
    else:
        intercepts = np.ones((point_count, 1)) @ cp.Variable((1, class_count))
        total_loss = cp.sum_squares(scores + intercepts - targets) / 2
    penalty = cp.square(sum(cp.norm(variable, "fro") for variable in coefficients)) / 2
    problem = cp.Problem(cp.Minimize(penalty + cost * total_loss))
    problem.solve(cp.CLARABEL)
    return problem.value, np.array([np.linalg.norm(variable.value) for variable in coefficients])


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("seed", range(3))
def test_fit_mkl_matches_cvxpy_objective_and_weights(make_blobs, loss, seed):
    feature_blocks = [
        make_blobs(10 * seed + block_index, noise_std=noise_std)[0]
        for block_index, noise_std in enumerate([0.5, 1, 1, 30])
    ]
    # `feature_blocks[3]` is almost pure noise (`noise_std` is 30). After the division by 300, it would need large
    # coefficients to affect the class scores. `fit_mkl` penalises large coefficients, so it is expected to give this
    # block's kernel a weight of exactly 0.
    feature_blocks[3] /= 300
    _, labels = make_blobs(0)
    targets = np.eye(3)[labels]
    expected_objective, coefficient_norms = solve_primal_with_cvxpy(feature_blocks, targets, loss, cost=0.5)

    kernels = np.array([block @ block.T for block in feature_blocks])
    solution = fit_mkl(kernels, targets, loss, cost=0.5, tolerance=1e-5)

    assert solution.objective == pytest.approx(expected_objective, rel=1e-3)
    np.testing.assert_allclose(solution.weights, coefficient_norms / coefficient_norms.sum(), atol=0.03)
    assert solution.weights[3] == 0
