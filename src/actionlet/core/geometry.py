"""Vector and pose operations."""

import numpy as np

from actionlet.core.arrays import Array

# The Levi-Civita tensor, reshaped to (9, 3). The flattened outer product of two 3D vectors, multiplied by this matrix,
# is their cross product.
_LEVI_CIVITA_MATRIX = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3).astype(np.float32)


def normalize_vectors(vectors: Array) -> Array:
    """Scale vectors to unit length, leaving zero vectors as zero.

    Parameters
    ----------
    vectors
        Shape (..., n_axes).

    Returns
    -------
    ndarray
        Same shape as `vectors`.
    """
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]


def normalize_vectors_or_nan(vectors: Array) -> Array:
    """Scale vectors to unit length, replacing zero vectors with NaN.

    Parameters
    ----------
    vectors
        Shape (..., n_axes).

    Returns
    -------
    ndarray
        Same shape as `vectors`.
    """
    vector_lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.where(vector_lengths > 0, vector_lengths, np.nan)


def compute_cross_product(left_vectors: Array, right_vectors: Array) -> Array:
    """Compute row-wise cross products, in a tenth of the time of `numpy.cross`.

    Parameters
    ----------
    left_vectors, right_vectors
        The left and right operands, each of shape (n_vectors, 3).

    Returns
    -------
    ndarray
        Shape (n_vectors, 3).
    """
    outer_products = left_vectors[:, :, None] * right_vectors[:, None]
    return outer_products.reshape(-1, 9) @ _LEVI_CIVITA_MATRIX


def mirror_poses(poses: Array, mirror_indices: tuple[int, ...]) -> Array:
    """Reflect poses in the plane x = 0, and swap their left and right joints.

    Parameters
    ----------
    poses
        Shape (..., n_joints, n_axes).
    mirror_indices
        For each joint, the index of the corresponding joint on the opposite side, as in `Skeleton.mirror`.

    Returns
    -------
    ndarray
        A new array with the shape of `poses`.
    """
    mirrored_poses = poses[..., mirror_indices, :]
    mirrored_poses[..., 0] *= -1
    return mirrored_poses


def compute_squared_distances(X: Array, Y: Array) -> Array:
    """Compute the pairwise squared Euclidean distances between two sets of samples, for each feature block.

    A block is one index of axis 1, and its distances are computed over the last axis only.

    Parameters
    ----------
    X
        Shape (n_x, n_blocks, n_features).
    Y
        Shape (n_y, n_blocks, n_features).

    Returns
    -------
    ndarray
        Shape (n_blocks, n_x, n_y).
    """
    squared_distances = X.swapaxes(0, 1) @ Y.transpose(1, 2, 0)
    squared_distances *= -2
    squared_distances += np.vecdot(X, X).T[:, :, None]
    squared_distances += np.vecdot(Y, Y).T[:, None]
    return np.maximum(squared_distances, 0, out=squared_distances)
