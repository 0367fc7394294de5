"""A matrix of centred and scaled features that is represented without copying the features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.core.geometry import compute_squared_distances
from actionlet.core.parallel import (
    MIN_THREADED_PRODUCT_SIZE,
    make_partitions,
    map_batches,
    map_in_parallel,
    multiply_in_parallel,
)

# The number of rows that a worker copies at once, small enough for the copy to stay in the CPU cache.
_BATCH_ROW_COUNT = 128
# The same for `select_columns`, which takes so little time per row that small batches do not repay their threads.
_COPY_BATCH_ROW_COUNT = 512


class DesignMatrix(NamedTuple):
    """The float32 matrix `X = (features - means) * scales`.

    Attributes
    ----------
    features
        Shape (n_rows, n_features). They are never modified.
    means
        The mean of each feature, shape (n_features,). An approximation is sufficient: centring only avoids
        catastrophic cancellation, and does not change a regression that has an intercept.
    scales
        The non-negative factor on each feature, shape (n_features,).
    """

    features: Array
    means: Array
    scales: Array

    def to_array(self, rows: Array | slice = slice(None), columns: slice = slice(None)) -> Array:
        """Return `X[rows, columns]` as a new array."""
        selected_features = self.features[rows, columns]
        # Indexing with an array makes a copy, which can be overwritten. A slice gives a view.
        output_array = None if isinstance(rows, slice) else selected_features
        centered_features = np.subtract(selected_features, self.means[columns], out=output_array)
        return np.multiply(centered_features, self.scales[columns], out=centered_features)

    def select_columns(self, columns: Array) -> DesignMatrix:
        """Return `X[:, columns]`, with a copy of those features."""
        features = np.empty((len(self.features), len(columns)), self.features.dtype)
        # With the default `mode`, `take` would write to a buffer first.
        map_batches(
            lambda rows: self.features[rows].take(columns, axis=1, out=features[rows], mode="clip"),
            len(features),
            _COPY_BATCH_ROW_COUNT,
        )
        return DesignMatrix(features, self.means[columns], self.scales[columns])

    def compute_scores(self, rows: Array, coefficients: Array) -> Array:
        """Return `X[rows] @ coefficients.T`, for `coefficients` of shape (n, n_features)."""
        return self._map_rows(lambda batch: (coefficients @ batch.T).T, rows)

    def compute_distances(self, rows: Array, points: Array) -> Array:
        """Return the squared distances from `X[rows]` to `points` of shape (n, n_features), shape (len(rows), n)."""
        return self._map_rows(
            lambda batch: compute_squared_distances(points[:, None], batch[:, None])[0].T, rows
        )

    def combine_rows(self, row_factors: Array) -> Array:
        """Return `row_factors @ X`, shape (n, n_features), for `row_factors` of shape (n, n_rows)."""
        combinations = multiply_in_parallel(row_factors, self.features)
        combinations -= np.outer(row_factors.sum(axis=1), self.means)
        return np.multiply(combinations, self.scales, out=combinations)

    def compute_gram_matrix(self) -> Array:
        """Return `X @ X.T`, shape (n_rows, n_rows)."""

        def multiply_columns(columns: slice) -> Array:
            """Return the contribution of `columns` to the Gram matrix."""
            column_block = self.to_array(columns=columns)
            return column_block @ column_block.T

        if self.features.size < MIN_THREADED_PRODUCT_SIZE // 4:
            return multiply_columns(slice(None))
        gram_matrix, *remaining_products = map_in_parallel(multiply_columns, make_partitions(len(self.means)))
        for block_product in remaining_products:
            gram_matrix += block_product
        return gram_matrix

    def _map_rows(self, function: Callable[[Array], Array], rows: Array) -> Array:
        """Apply `function` to batches of `X[rows]` in parallel, and concatenate the results."""
        return np.concatenate(
            map_batches(lambda batch: function(self.to_array(rows[batch])), len(rows), _BATCH_ROW_COUNT)
        )
