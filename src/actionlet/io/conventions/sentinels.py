"""Detection of the placeholder coordinates that trackers write for a missing joint."""

import numpy as np

from actionlet.core import Array

# Trackers write one of these values on every axis of a joint that they did not detect.
_SENTINEL_COORDINATES = (0, -1, -999, -9999, 9999)


def mask_sentinel_positions(positions: Array) -> Array:
    """Replace the sentinel values that trackers write for undetected joints with NaN.

    Parameters
    ----------
    positions
        Joint positions, shape (..., n_axes).

    Returns
    -------
    ndarray
        A float32 copy. A joint is NaN if all its coordinates equal one of 0, -1, -999, -9999 and 9999.
    """
    positions = np.array(positions, dtype=np.float32)
    # A sentinel has equal coordinates on all axes. Comparing only the first and last coordinates is cheap and rules out
    # most joints, so the full `is_sentinel` test runs only on the remaining joints.
    is_candidate = positions[..., 0] == positions[..., -1]
    if is_candidate.any():
        points = positions[is_candidate]
        is_sentinel = (points == points[:, :1]).all(axis=1) & np.isin(points[:, 0], _SENTINEL_COORDINATES)
        positions[is_candidate] = np.where(is_sentinel[:, None], np.nan, points)
    return positions
