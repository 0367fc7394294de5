"""Normalisation of a person's position, orientation and size."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from actionlet.core import Array, Skeleton
from actionlet.features.filtering import TrackSettings

# The joints that define the origin and the scale. A skeleton may have only some of them.
TRUNK_JOINTS = ("head", "neck", "pelvis", "left_shoulder", "right_shoulder", "left_hip", "right_hip")
# The default of `normalise`: the settings that the methods of Wang et al. 2012 use.
_PAPER_TRACK_SETTINGS = TrackSettings()
# The rotation of one 2D clip.
_IDENTITY_2D = np.eye(2)[None]

# The x, y and z component of a vector: each is a float, or an array with one element for each clip.
type _Vector = Sequence[Any]


def compute_canonical_rotation(tracks: Array, skeleton: Skeleton, settings: TrackSettings) -> Array:
    """Compute for each clip the rotation that reduces the body's tilt and aligns its right side with +x.

    Parameters
    ----------
    tracks
        Joint positions, shape (n_clips, n_frames, n_joints, n_axes), without NaN.
    skeleton
        Joint names, in the order of axis 2.
    settings
        `orientation_frame_count` and `tilt_correction_fraction` control the rotation.

    Returns
    -------
    ndarray
        Matrices that multiply row vectors from the right, shape (n_clips, n_axes, n_axes). They are the identity
        for 2D tracks, and for skeletons without left and right shoulders or hips.
    """
    clip_count, _, _, axis_count = tracks.shape
    if axis_count == 2:
        return _IDENTITY_2D.astype(tracks.dtype).repeat(clip_count, axis=0)
    initial_poses = tracks[:, : settings.orientation_frame_count]
    axis_matrix = _get_body_axis_matrix(skeleton, initial_poses.shape[1])
    components = initial_poses.reshape(clip_count, -1).dot(axis_matrix)
    # For one clip, arithmetic on floats takes a fifth of the time of that on arrays.
    components = components[0].tolist() if clip_count == 1 else components.T
    rotated_axes = _compute_rotated_axes(components[:3], components[3:], settings.tilt_correction_fraction)
    return np.array(rotated_axes, tracks.dtype).reshape(3, 3, clip_count).T


def _compute_rotated_axes(
    longitudinal_axis: _Vector, lateral_axis: _Vector, tilt_correction_fraction: float
) -> list[_Vector]:
    """Return the unit vectors that become the x, y and z axis, given the axes of `get_body_axis_operators`."""
    body_x, tilt_cosine, body_z = _normalize_vector(*longitudinal_axis)
    # `tilt_cosine` is the cosine of the angle between the body's longitudinal axis and the vertical. `ramp`, clipped to
    # [0, 1], scales the tilt correction: it is 1 up to about 45 degrees and falls to 0 at about 68 degrees. A larger
    # tilt is not corrected, because it is assumed to come from a leaning or lying person and not from the camera.
    ramp = 3 * tilt_cosine - 1.1
    fraction = tilt_correction_fraction * (ramp * ((ramp > 0) & (ramp < 1)) + (ramp >= 1))
    up_x, up_y, up_z = _normalize_vector(
        fraction * body_x, 1 + fraction * (tilt_cosine - 1), fraction * body_z
    )

    x, y, z = lateral_axis
    # A clip whose `lateral_axis` is zero keeps the camera's x axis.
    x = x + (x * x + y * y + z * z == 0)
    height = x * up_x + y * up_y + z * up_z
    x, y, z = _normalize_vector(x - height * up_x, y - height * up_y, z - height * up_z)
    cross_product = y * up_z - z * up_y, z * up_x - x * up_z, x * up_y - y * up_x
    return [(x, y, z), (up_x, up_y, up_z), cross_product]


def _normalize_vector(x: Any, y: Any, z: Any) -> _Vector:
    """Scale a vector to unit length, leaving a zero vector as zero."""
    length = (x * x + y * y + z * z + 1e-12) ** 0.5
    return x / length, y / length, z / length


@lru_cache(maxsize=32)
def _get_body_axis_matrix(skeleton: Skeleton, frame_count: int) -> Array:
    """Return the matrix that maps `frame_count` flattened 3D poses to the sums of their body axes, with 6 columns."""
    return np.tile(
        np.kron(get_body_axis_operators(skeleton).T, np.eye(3, dtype=np.float32)), (frame_count, 1)
    )


@lru_cache(maxsize=32)
def get_body_axis_operators(skeleton: Skeleton) -> Array:
    """Return the joint weights that give the longitudinal and the lateral axis of a pose.

    Parameters
    ----------
    skeleton
        Joint names.

    Returns
    -------
    ndarray
        Shape (2, n_joints). Row 0 gives a vector from the ankles, or else the hips, to the shoulders. Row 1 gives
        a vector from left to right. A row is zero if the skeleton lacks the joints for it.
    """
    shoulders, hips, ankles = (_find_joint_pair(skeleton, name) for name in ("shoulder", "hip", "ankle"))
    axis_operators = np.zeros((2, len(skeleton)), np.float32)
    if shoulders and (ankles or hips):
        axis_operators[0, shoulders] = 1
        axis_operators[0, ankles or hips] = -1
    for joint_pair in (shoulders, hips):
        if joint_pair:
            axis_operators[1, joint_pair] = -1, 1
    return axis_operators


def _find_joint_pair(skeleton: Skeleton, base_name: str) -> list[int]:
    """Return the indices of the left and the right `base_name` joint, or an empty list if either is absent."""
    joint_indices = skeleton.find([f"left_{base_name}", f"right_{base_name}"])
    return joint_indices if len(joint_indices) == 2 else []


@lru_cache(maxsize=32)
def get_trunk_operators(skeleton: Skeleton) -> tuple[Array, Array]:
    """Return the joint weights that give the trunk's centroid, and the trunk joints' offsets from it.

    Parameters
    ----------
    skeleton
        Joint names. If fewer than two are in `TRUNK_JOINTS`, as in a hand, all joints count as the trunk.

    Returns
    -------
    centroid_weights : ndarray
        Shape (n_joints,).
    offset_operator : ndarray
        Shape (n_trunk_joints, n_joints).
    """
    trunk_indices = skeleton.find(TRUNK_JOINTS)
    selection_matrix = np.eye(len(skeleton), dtype=np.float32)
    if len(trunk_indices) > 1:
        selection_matrix = selection_matrix[trunk_indices]
    centroid_weights = selection_matrix.mean(axis=0)
    return centroid_weights, selection_matrix - centroid_weights


def compute_trunk_size(tracks: Array, skeleton: Skeleton) -> Array:
    """Compute for each clip the root mean square distance of the trunk joints from their centroid.

    Parameters
    ----------
    tracks
        Joint positions, shape (n_clips, n_frames, n_joints, n_axes), without NaN.
    skeleton
        Joint names, in the order of axis 2.

    Returns
    -------
    ndarray
        Shape (n_clips,), in the units of `tracks`. A size of 0 is replaced with 1, so that it can be a divisor.
    """
    clip_count, frame_count, _, axis_count = tracks.shape
    offset_matrix = _get_trunk_offset_matrix(skeleton, axis_count)
    trunk_offsets = tracks.reshape(clip_count * frame_count, -1).dot(offset_matrix).reshape(clip_count, -1)
    trunk_sizes = np.sqrt(np.vecdot(trunk_offsets, trunk_offsets) / (trunk_offsets.shape[1] // axis_count))
    return trunk_sizes + (trunk_sizes == 0)


@lru_cache(maxsize=32)
def _get_trunk_offset_matrix(skeleton: Skeleton, axis_count: int) -> Array:
    """Return `offset_operator` of `get_trunk_operators` for flattened poses, which it multiplies from the right."""
    return np.kron(get_trunk_operators(skeleton)[1].T, np.eye(axis_count, dtype=np.float32))


def normalise(tracks: Array, skeleton: Skeleton, settings: TrackSettings = _PAPER_TRACK_SETTINGS) -> Array:
    """Normalise translation, orientation and scale (Wang et al. 2012, section 3.1).

    One similarity transform is applied per clip, so motion within a clip is preserved.

    Parameters
    ----------
    tracks
        Joint positions, shape (n_clips, n_frames, n_joints, n_axes), without NaN.
    skeleton
        Joint names, in the order of axis 2.
    settings
        `orientation_frame_count` and `tilt_correction_fraction` control the rotation. 2D tracks are not rotated.

    Returns
    -------
    ndarray
        Same shape as `tracks`, in units of the trunk's RMS radius. The trunk's centroid starts at the origin.
    """
    clip_count, frame_count, joint_count, axis_count = tracks.shape
    centroid_weights, _ = get_trunk_operators(skeleton)
    origins = centroid_weights @ tracks[:, :1]
    centered_tracks = tracks - origins[:, None].repeat(joint_count, axis=2)
    rotations = compute_canonical_rotation(tracks, skeleton, settings)
    transform_matrices = rotations / compute_trunk_size(centered_tracks, skeleton)[:, None, None]
    points = centered_tracks.reshape(clip_count, frame_count * joint_count, axis_count)
    return (points @ transform_matrices).reshape(tracks.shape)


def compute_motion_amplitudes(tracks: Array) -> Array:
    """Compute for each clip the largest standard deviation over time of any joint coordinate.

    Parameters
    ----------
    tracks
        Joint positions, shape (n_clips, n_frames, n_joints, n_axes), without NaN.

    Returns
    -------
    ndarray
        Shape (n_clips,), in units of the RMS radius of the clip's first pose.
    """
    clip_count, frame_count, joint_count, _ = tracks.shape
    position_deviations = tracks - tracks.sum(axis=1, keepdims=True) / frame_count
    max_variances = (
        np.einsum("ctja,ctja->cja", position_deviations, position_deviations).max(axis=(1, 2)) / frame_count
    )
    first_poses = tracks[:, 0]
    pose_offsets = (first_poses - first_poses.sum(axis=1, keepdims=True) / joint_count).reshape(
        clip_count, -1
    )
    squared_radii = np.vecdot(pose_offsets, pose_offsets) / joint_count
    return np.sqrt(max_variances / (squared_radii + 1e-12))
