"""Ridge regression by randomised block coordinate descent on the dual problem, in time linear in the row count.

Each epoch splits the rows into new random batches. For each batch in turn, it updates that batch's dual coefficients,
with those of all other rows fixed. An estimate of the batch's Gram matrix preconditions the update, and an exact line
search scales it, so the iterates converge to the exact solution however poor that estimate is. The number of epochs
does not grow with the row count, whereas that of conjugate gradients does.
"""

import math
from operator import methodcaller

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from actionlet.core import Array
from actionlet.core.parallel import make_partitions, multiply_in_parallel, open_thread_pool
from actionlet.pipeline.design_matrix import DesignMatrix

# The number of rows in a batch. On SHREC'17, sizes from 128 to 256 reach the same error in about the same time.
BATCH_ROW_COUNT = 160
# The approximate minimum number of features from which a batch's Gram matrix is estimated. On SHREC'17, using all
# 11,000 features takes a quarter more time for the same error.
GRAM_FEATURE_COUNT = 2000
# The factor on the step that the line search finds (successive over-relaxation). Any value below 2 converges. On
# SHREC'17, values from 1.1 to 1.3 give the lowest error after two epochs.
RELAXATION = 1.2
# The limit on the epochs of one fit. An unweighted fit of the default recogniser needs about 4.
MAX_EPOCH_COUNT = 40


class _FeaturePartition:
    """A range of the columns of X, with their coefficients. The workers process different partitions of one batch."""

    def __init__(self, design: DesignMatrix, columns: slice, coefficients: Array) -> None:
        self._design = design
        self._columns = columns
        # An odd stride does not alias with the even widths of the feature blocks.
        self._gram_stride = len(design.means) // GRAM_FEATURE_COUNT | 1
        self.coefficients = coefficients[:, columns].copy()
        self.coefficient_sum = np.zeros_like(self.coefficients)

    def load_batch(self, rows: Array) -> tuple[Array, Array]:
        """Read the batch at `rows`, and return this partition's terms of its estimated Gram matrix and its scores."""
        self._batch = self._design.to_array(rows, self._columns)
        sampled_columns = np.ascontiguousarray(self._batch[:, :: self._gram_stride])
        return self._gram_stride * (sampled_columns @ sampled_columns.T), (
            self.coefficients @ self._batch.T
        ).T

    def compute_direction(self, dual_direction: Array) -> float:
        """Store the change of `coefficients` that corresponds to `dual_direction`, and return its squared norm."""
        self._direction = dual_direction.T @ self._batch
        return float(np.vdot(self._direction, self._direction))

    def apply_step(self, step_size: float) -> None:
        """Move `coefficients` along the stored direction, and add the result to `coefficient_sum`."""
        self._direction *= step_size
        self.coefficients += self._direction
        self.coefficient_sum += self.coefficients


class IterativeRidgeSolver:
    """A solver that can add rows to a fit, and continue from that fit's solution.

    Parameters
    ----------
    design
        The matrix X, shape (n_rows, n_features).
    targets
        Y as float32, shape (n_rows, n_targets).
    row_weights
        The positive weight of each row as float32, shape (n_rows,).
    alpha
        The L2 penalty.
    """

    def __init__(self, design: DesignMatrix, targets: Array, row_weights: Array, alpha: float) -> None:
        self._design = design
        self._targets = targets
        self._row_weights = row_weights
        self._row_penalties = alpha / row_weights[:, None]
        self._dual_coefficients = np.zeros_like(targets)
        # The invariant is `_coefficients == _dual_coefficients.T @ X`, with X centred as in `_design`.
        self._coefficients = np.zeros((targets.shape[1], len(design.means)), np.float32)
        self._rng = np.random.default_rng(0)

    def fit(self, rows: Array, tolerance: float) -> tuple[Array, Array]:
        """Fit the regression on `rows`.

        Parameters
        ----------
        rows
            The indices of the training rows. They must include those of every previous call.
        tolerance
            The fit stops after an epoch in which the RMS of the dual gradient is below this fraction of the RMS of the
            centred targets.

        Returns
        -------
        coefficients : ndarray
            Shape (n_targets, n_features).
        intercepts : ndarray
            Shape (n_targets,).
        """
        row_fractions = np.zeros_like(self._row_weights)
        row_fractions[rows] = self._row_weights[rows] / self._row_weights[rows].sum()
        # Centring X and Y on their weighted means over `rows` eliminates the unpenalised intercepts.
        target_means = row_fractions @ self._targets
        centered_targets = self._targets - target_means
        feature_means = multiply_in_parallel(row_fractions[None], self._design.features)[0]
        design = self._design._replace(means=feature_means)
        mean_offsets = (feature_means - self._design.means) * design.scales
        # During the epochs, the invariant of `_coefficients` refers to `design` instead of `_design`.
        self._coefficients -= np.outer(self._dual_coefficients.sum(axis=0), mean_offsets)

        max_squared_gradient = tolerance**2 * row_fractions @ np.vecdot(centered_targets, centered_targets)
        for _ in range(MAX_EPOCH_COUNT):
            mean_coefficients, squared_gradients = self._run_epoch(design, centered_targets, rows)
            if row_fractions @ squared_gradients <= max_squared_gradient:
                break
        self._coefficients += np.outer(self._dual_coefficients.sum(axis=0), mean_offsets)
        return mean_coefficients, target_means - mean_coefficients @ mean_offsets

    def _run_epoch(self, design: DesignMatrix, targets: Array, rows: Array) -> tuple[Array, Array]:
        """Update the dual coefficients of each of `rows` once.

        Return the mean of the coefficients over the batches, and each row's squared gradient before its update. The
        mean has about half the error of the last iterate, which overfits the last batch.
        """
        batches = np.array_split(self._rng.permutation(rows), math.ceil(len(rows) / BATCH_ROW_COUNT))
        partitions = [
            _FeaturePartition(design, columns, self._coefficients)
            for columns in make_partitions(len(design.means))
        ]
        squared_gradients = np.zeros_like(self._row_weights)
        with open_thread_pool() as map_in_threads:
            for batch in batches:
                batch_terms = map_in_threads(methodcaller("load_batch", batch), partitions)
                hessian, scores = (np.sum(terms, axis=0) for terms in zip(*batch_terms, strict=True))
                penalties = self._row_penalties[batch]
                hessian[np.diag_indices(len(batch))] += penalties[:, 0]
                gradients = targets[batch] - scores - penalties * self._dual_coefficients[batch]
                squared_gradients[batch] = np.vecdot(gradients, gradients)
                direction = cho_solve(
                    cho_factor(hessian.T, check_finite=False), gradients, check_finite=False
                )
                curvature = sum(map_in_threads(methodcaller("compute_direction", direction), partitions))
                curvature += float(np.vdot(direction, penalties * direction))
                step_size = (
                    RELAXATION * float(np.vdot(direction, gradients)) / curvature if curvature else 0.0
                )
                self._dual_coefficients[batch] += step_size * direction
                for partition in partitions:
                    partition.apply_step(step_size)
        self._coefficients = np.hstack([partition.coefficients for partition in partitions])
        coefficient_sums = np.hstack([partition.coefficient_sum for partition in partitions])
        return coefficient_sums / len(batches), squared_gradients
