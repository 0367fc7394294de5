"""Relative positions of pairs of joints."""

import numpy as np

from actionlet.core import Array


def pairwise_positions(positions: Array) -> Array:
    """Compute the difference p_i - p_j for each pair of joints i < j (Wang et al. 2012, equation 1).

    The pair (j, i) is omitted, because it is the negative of (i, j).

    Parameters
    ----------
    positions
        Joint positions, shape (..., n_joints, n_axes).

    Returns
    -------
    ndarray
        Shape (..., n_pairs, n_axes), with the pairs in the order of `numpy.triu_indices`.
    """
    first_indices, second_indices = np.triu_indices(positions.shape[-2], 1)
    return positions.take(first_indices, axis=-2) - positions.take(second_indices, axis=-2)


def build_pair_incidence_matrix(joint_count: int) -> Array:
    """Build the incidence matrix between joints and the pairs of `pairwise_positions`.

    Parameters
    ----------
    joint_count
        Number of joints.

    Returns
    -------
    ndarray
        Shape (n_joints, n_pairs), with 1 where the joint is in the pair and 0 elsewhere.
    """
    first_indices, second_indices = np.triu_indices(joint_count, 1)
    joint_indices = np.arange(joint_count)[:, None]
    return ((joint_indices == first_indices) | (joint_indices == second_indices)).astype(np.float32)
