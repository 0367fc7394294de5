"""The multiclass SVM of Crammer and Singer (2001), on a precomputed kernel."""

from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.methods.ensemble.simplex import project_rows_to_simplex

# The iteration limit of the solver, ADMM (the alternating direction method of multipliers). The solver normally
# stops earlier, when the duality gap is within `tolerance`.
MAX_ITERATIONS = 5000
# The number of iterations between evaluations of the duality gap.
_GAP_CHECK_INTERVAL = 10
# The over-relaxation factor, by which each ADMM update is extrapolated. Values from 1.5 to 1.8 speed up convergence
# (Boyd et al. 2011, section 3.4.3).
_RELAXATION_FACTOR = 1.7


class SvmSolution(NamedTuple):
    """The result of `fit_multiclass_svm`.

    Attributes
    ----------
    coefficients
        The dual coefficients, shape (n_clips, n_classes). The class scores are `kernel @ coefficients`.
    objective
        The value of the dual objective.
    duality_gap
        The duality gap: the primal objective minus `objective`.
    """

    coefficients: Array
    objective: float
    duality_gap: float


def fit_multiclass_svm(
    kernel_matrix: Array,
    targets: Array,
    cost: float,
    tolerance: float = 1e-3,
    initial_coefficients: Array | None = None,
) -> SvmSolution:
    """Minimise |w|^2 / 2 + cost * sum_i max_u (1[u != y_i] + f_u(x_i) - f_y(x_i)) by ADMM on the dual.

    Here x_i is clip i, y_i (or y) is its class, f_u is the score of class u, and w holds the primal weights. In the
    dual, each row of coefficients is `cost` times the difference between that row of `targets` and a point of the
    probability simplex.

    Parameters
    ----------
    kernel_matrix
        The Gram matrix of the training clips, shape (n_clips, n_clips).
    targets
        The one-hot labels, shape (n_clips, n_classes).
    cost
        The penalty C on training errors.
    tolerance
        The duality gap at which to stop, relative to the dual objective.
    initial_coefficients
        The dual coefficients for a warm start, shape (n_clips, n_classes). The default is zeros.

    Returns
    -------
    SvmSolution
        The dual coefficients, with the objective and the gap that were reached.
    """
    admm_penalty = 3 * max(kernel_matrix.diagonal().mean() - kernel_matrix.mean(), 1e-6)
    regularized_inverse = np.linalg.inv(kernel_matrix + admm_penalty * np.eye(len(kernel_matrix)))
    if initial_coefficients is None:
        coefficients = np.zeros_like(targets)
        scaled_multiplier = np.zeros_like(targets)
    else:
        coefficients = initial_coefficients
        scaled_multiplier = (targets - kernel_matrix @ initial_coefficients) / admm_penalty
    for iteration in range(1, MAX_ITERATIONS + 1):
        unconstrained_coefficients = regularized_inverse @ (
            targets + admm_penalty * (coefficients - scaled_multiplier)
        )
        scaled_multiplier += (
            _RELAXATION_FACTOR * unconstrained_coefficients + (1 - _RELAXATION_FACTOR) * coefficients
        )
        coefficients = cost * (targets - project_rows_to_simplex(targets - scaled_multiplier / cost))
        scaled_multiplier -= coefficients
        if iteration % _GAP_CHECK_INTERVAL == 0:
            scores = kernel_matrix @ coefficients
            half_squared_norm = np.vdot(coefficients, scores) / 2
            hinge_loss = (scores + 1 - targets).max(axis=1).sum() - np.vdot(scores, targets)
            dual_objective = np.vdot(coefficients, targets) - half_squared_norm
            duality_gap = half_squared_norm + cost * hinge_loss - dual_objective
            if duality_gap <= tolerance * dual_objective:
                break
    return SvmSolution(coefficients, float(dual_objective), float(duality_gap))
