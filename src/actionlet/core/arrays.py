"""The array type used in type annotations, and a NaN-aware quantile. Docstrings give each array's shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def compute_nanquantile(values: Array, quantile: float) -> Array:
    """Compute a quantile along the first axis, ignoring NaN. This is many times faster than `numpy.nanquantile`.

    Parameters
    ----------
    values
        Shape (n_samples, ...).
    quantile
        From 0 to 1. If the quantile falls between two samples, the smaller sample is returned, without interpolation.

    Returns
    -------
    ndarray
        Shape `values.shape[1:]`, or a scalar for 1D `values`. NaN where all samples are NaN.
    """
    # Sorting moves NaN to the end of each column.
    sorted_values = np.sort(values.reshape(len(values), -1), axis=0)
    last_valid_indices = np.maximum(np.isfinite(sorted_values).sum(axis=0) - 1, 0)
    row_indices = (last_valid_indices * quantile).astype(int)
    return sorted_values[row_indices, np.arange(len(row_indices))].reshape(values.shape[1:])[()]
