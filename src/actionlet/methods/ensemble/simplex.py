"""Projection onto the probability simplex, and minimisation over it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from actionlet.core import Array

# The fractions of the projected gradient step that the backtracking line search tries, in order.
_LINE_SEARCH_FRACTIONS = 0.3 ** np.arange(6)


class SimplexSolution(NamedTuple):
    """The result of `minimize_on_simplex`.

    Attributes
    ----------
    weights
        The solution, shape (n_weights,). It is non-negative and sums to 1.
    objective
        The objective at `weights`.
    gap
        An upper bound on the difference between `objective` and the minimum, if the objective is convex.
    iteration_count
        The number of steps that were taken.
    """

    weights: Array
    objective: float
    gap: float
    iteration_count: int


def project_rows_to_simplex(points: Array) -> Array:
    """Project each row onto the probability simplex (Held, Wolfe and Crowder 1974).

    Parameters
    ----------
    points
        Shape (n_points, n_dimensions).

    Returns
    -------
    ndarray
        The nearest non-negative rows that sum to 1, with the same shape as `points`.
    """
    descending_values = -np.sort(-points, axis=1)
    thresholds = (np.cumsum(descending_values, axis=1) - 1) / np.arange(1, points.shape[1] + 1)
    return np.maximum(points - thresholds.max(axis=1, keepdims=True), 0)


def project_to_capped_simplex(point: Array, max_weight: float) -> Array:
    """Project a point onto the weights that sum to 1 and lie between 0 and `max_weight`.

    Parameters
    ----------
    point
        Shape (n_weights,).
    max_weight
        The upper bound on each weight, at least 1 / n_weights.

    Returns
    -------
    ndarray
        The nearest feasible weights, shape (n_weights,).
    """
    # The projection is `point - shift` clipped to [0, `max_weight`]. Its sum is linear in `shift` between
    # consecutive `breakpoints`, so interpolation finds the `shift` for which the sum is 1.
    breakpoints = np.sort(np.concatenate([point, point - max_weight]))[::-1]
    clipped_sums = np.clip(point - breakpoints[:, None], 0, max_weight).sum(axis=1)
    shift = np.interp(1.0, clipped_sums, breakpoints)
    return np.clip(point - shift, 0, max_weight)


def minimize_on_simplex(
    evaluate_objective: Callable[[Array], tuple[float, Array]],
    initial_weights: Array,
    max_weight: float,
    tolerance: float,
    max_iterations: int,
) -> SimplexSolution:
    """Minimise over the capped simplex by spectral projected gradient (Birgin, Martinez and Raydan 2000).

    The gap is the largest decrease of the linearised objective over the feasible set. The solver stops when the
    gap is within `tolerance`, when the line search finds no decrease, or after `max_iterations`.

    Parameters
    ----------
    evaluate_objective
        A function from weights to the objective and its gradient.
    initial_weights
        A feasible starting point, shape (n_weights,).
    max_weight
        The upper bound on each weight. It is raised to 1 / n_weights if it is lower.
    tolerance
        The gap at which to stop, relative to the objective.
    max_iterations
        The maximum number of steps.

    Returns
    -------
    SimplexSolution
        The weights, with the objective and the gap that were reached.
    """
    weights = initial_weights
    weight_count = len(weights)
    max_weight = max(max_weight, 1 / weight_count)
    # `optimality_gap` requires the minimum of `gradient @ w` over all feasible weights w. The minimising w assigns
    # `max_weight` to the smallest gradient entry, then to the next smallest, and so on until w sums to 1.
    # `vertex_weights` lists those weights in that order, so the minimum is `np.sort(gradient) @ vertex_weights`.
    vertex_weights = np.clip(1 - max_weight * np.arange(weight_count), 0, max_weight)
    objective, gradient = evaluate_objective(weights)
    step_size = 1 / (weight_count * np.ptp(gradient) + 1e-30)
    for iteration_count in range(max_iterations + 1):
        optimality_gap = float(gradient @ weights - np.sort(gradient) @ vertex_weights)
        if optimality_gap <= tolerance * abs(objective) or iteration_count == max_iterations:
            break
        projected_weights = project_to_capped_simplex(weights - step_size * gradient, max_weight)
        for step_fraction in _LINE_SEARCH_FRACTIONS:
            trial_weights = (1 - step_fraction) * weights + step_fraction * projected_weights
            trial_objective, trial_gradient = evaluate_objective(trial_weights)
            if trial_objective < objective:
                break
        else:
            break
        # The next step size is the Barzilai-Borwein estimate of the inverse curvature along `weight_change`.
        weight_change = trial_weights - weights
        curvature = weight_change @ (trial_gradient - gradient)
        step_size = weight_change @ weight_change / curvature if curvature > 0 else 10 * step_size
        weights = trial_weights
        objective = trial_objective
        gradient = trial_gradient
    return SimplexSolution(weights, float(objective), optimality_gap, iteration_count)
