"""Forward kinematics: convert the joint angles of a skeleton to joint positions.

Time is the last axis of every rotation and vector, so each matrix product is a few vectorised operations on
contiguous rows. A last axis of length 1 means that the value is constant, and is broadcast over the frames.
"""

import numpy as np

from actionlet.core import Array

# The identity matrix as a constant rotation, shape (3, 3, 1).
IDENTITY_ROTATION = np.eye(3, dtype=np.float32)[..., None]


def compose_axis_rotation(rotation: Array, axis: int, angles_radians: Array) -> Array:
    """Right-multiply `rotation` by a rotation about one of its local axes.

    Parameters
    ----------
    rotation
        Rotation matrices, shape (3, 3, n_frames) or (3, 3, 1).
    axis
        The local axis: 0 for x, 1 for y, 2 for z.
    angles_radians
        The angle about `axis`, shape (n_frames,) or (1,).

    Returns
    -------
    ndarray
        Rotation matrices, shape (3, 3, n_frames).
    """
    cosine = np.cos(angles_radians)
    sine = np.sin(angles_radians)
    second_axis = (axis + 1) % 3
    third_axis = (axis + 2) % 3
    frame_count = max(rotation.shape[2], len(angles_radians))
    composed_rotation = np.empty((3, 3, frame_count), np.float32)
    composed_rotation[:, axis] = rotation[:, axis]
    composed_rotation[:, second_axis] = rotation[:, second_axis] * cosine + rotation[:, third_axis] * sine
    composed_rotation[:, third_axis] = rotation[:, third_axis] * cosine - rotation[:, second_axis] * sine
    return composed_rotation


def compose_constant_rotation(rotation: Array, matrix: Array) -> Array:
    """Right-multiply every frame of `rotation` by the same `matrix`.

    Parameters
    ----------
    rotation
        Rotation matrices, shape (3, 3, n_frames).
    matrix
        One rotation matrix, shape (3, 3).

    Returns
    -------
    ndarray
        Same shape as `rotation`.
    """
    # `@` treats axis 0 of `rotation` as a batch axis. Each `rotation[i]`, shape (3, n_frames), holds row i of every
    # frame as a column vector. Right-multiplying a row vector by `matrix` gives the same values as left-multiplying
    # the column vector by `matrix.T`, so the result is `rotation[..., t] @ matrix` for each frame t.
    return matrix.T @ rotation


def apply_rotation(rotation: Array, vector: Array) -> Array:
    """Rotate `vector` in every frame.

    Parameters
    ----------
    rotation
        Rotation matrices, shape (3, 3, n_frames) or (3, 3, 1).
    vector
        Shape (3, n_frames) or (3, 1).

    Returns
    -------
    ndarray
        The rotated vector, shape (3, n_frames).
    """
    return rotation[:, 0] * vector[0] + rotation[:, 1] * vector[1] + rotation[:, 2] * vector[2]


def stack_joint_positions(joint_positions: list[Array], frame_count: int) -> Array:
    """Stack the positions of individual joints into one array, with time as the first axis.

    Parameters
    ----------
    joint_positions
        One array per joint, shape (3, n_frames), or (3, 1) for a stationary joint.
    frame_count
        The number of frames to which stationary joints are broadcast.

    Returns
    -------
    ndarray
        Shape (n_frames, n_joints, 3).
    """
    trajectories = [np.broadcast_to(position, (3, frame_count)) for position in joint_positions]
    return np.array(trajectories).transpose(2, 0, 1)
