"""Multiclass multiple kernel learning, or MKL (Wang et al. 2012, section 4.2)."""

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.methods.ensemble.simplex import SimplexSolution, minimize_on_simplex
from actionlet.methods.ensemble.svm import fit_multiclass_svm
from actionlet.pipeline.folds import TrainingSplit
from actionlet.pipeline.ridge import factorize_gram, solve_dual_coefficients
from actionlet.pipeline.steps import Blocks

# The iteration limit of the optimisation of the kernel weights.
_MAX_ITERATIONS = 300


def fit_kernel_machine(
    kernel: Array,
    targets: Array,
    loss: str,
    cost: float,
    tolerance: float = 1e-3,
    initial_coefficients: Array | None = None,
) -> tuple[Array, Array, float]:
    """Fit a multiclass SVM or kernel ridge regression on one kernel.

    Parameters
    ----------
    kernel
        The Gram matrix of the training clips, shape (n_clips, n_clips).
    targets
        The one-hot labels, shape (n_clips, n_classes).
    loss
        "hinge" for Crammer and Singer's SVM, which has no intercept, or "squared" for half the squared error.
    cost
        The penalty C on training errors.
    tolerance
        The relative duality gap at which the SVM solver stops. The squared loss is solved exactly.
    initial_coefficients
        The dual coefficients from which the SVM solver starts, shape (n_clips, n_classes).

    Returns
    -------
    coefficients : ndarray
        The dual coefficients, shape (n_clips, n_classes).
    intercepts : ndarray
        Shape (n_classes,).
    objective : float
        The value of the dual objective.
    """
    if loss == "hinge":
        solution = fit_multiclass_svm(kernel, targets, cost, tolerance, initial_coefficients)
        return solution.coefficients, np.zeros(targets.shape[1]), solution.objective
    if loss != "squared":
        raise InputError(f"loss must be 'squared' or 'hinge', got {loss!r}.")
    coefficients = solve_dual_coefficients(factorize_gram(kernel.copy(), 1 / cost), targets)[0]
    intercepts = targets.mean(axis=0) - kernel.mean(axis=0) @ coefficients
    return coefficients, intercepts, float(np.vdot(coefficients, targets) / 2)


def fit_mkl(
    kernels: Array, targets: Array, loss: str, cost: float, max_weight: float = 1.0, tolerance: float = 1e-2
) -> SimplexSolution:
    """Learn sparse weights beta for a sum of kernels.

    The objective is sum_k |w_k|^2 / (2 beta_k) + cost * loss, minimised over w and over beta on the simplex.
    Here w_k is the classifier's weight vector in the feature space of kernel k. If `max_weight` is 1, minimising over
    beta reduces the first term to (sum_k |w_k|)^2 / 2, which is the L1 penalty of Wang et al. 2012, equation 7.

    Parameters
    ----------
    kernels
        The Gram matrices, shape (n_kernels, n_clips, n_clips).
    targets
        The one-hot labels, shape (n_clips, n_classes).
    loss
        "squared" or "hinge", as in `fit_kernel_machine`.
    cost
        The penalty C on training errors.
    max_weight
        The upper bound on each weight.
    tolerance
        The optimality gap at which the solver stops, relative to the objective.

    Returns
    -------
    SimplexSolution
        The weights beta, shape (n_kernels,), with the objective and the gap that were reached.
    """
    flattened_kernels = kernels.reshape(len(kernels), -1)
    coefficients = None

    def evaluate_objective(kernel_weights: Array) -> tuple[float, Array]:
        """Return the objective of `fit_mkl` and its gradient at `kernel_weights`.

        The SVM solver is warm-started from `coefficients`, the dual coefficients of the previous call.
        """
        nonlocal coefficients
        weighted_sum = kernel_weights.astype(kernels.dtype) @ flattened_kernels
        kernel = weighted_sum.reshape(kernels.shape[1:]).astype(np.float64)
        coefficients, _, objective = fit_kernel_machine(
            kernel, targets, loss, cost, tolerance / 3, coefficients
        )
        coefficient_products = (coefficients @ coefficients.T).astype(kernels.dtype)
        gradient = -0.5 * (flattened_kernels @ coefficient_products.ravel()).astype(np.float64)
        return objective, gradient

    uniform_weights = np.full(len(kernels), 1 / len(kernels))
    return minimize_on_simplex(evaluate_objective, uniform_weights, max_weight, tolerance, _MAX_ITERATIONS)


def compute_mkl_weights(
    blocks: Blocks, training_split: TrainingSplit, *, loss: str, cost: float, max_weight: float
) -> Array:
    """Weight the blocks by multiple kernel learning, after scaling each kernel to unit variance.

    Parameters
    ----------
    blocks
        The encoded training clips.
    training_split
        The training data, which gives the targets.
    loss, cost, max_weight
        As in `fit_mkl`.

    Returns
    -------
    ndarray
        The weight of each unscaled kernel, shape (n_blocks,).
    """
    scaled_kernels = blocks.kernels / blocks.variances[:, None, None]
    return fit_mkl(scaled_kernels, training_split.targets, loss, cost, max_weight).weights / blocks.variances
