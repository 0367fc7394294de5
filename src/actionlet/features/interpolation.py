"""Filling of missing joints, and resampling of poses in time.

A missing joint is NaN on every axis. `forward_fill_positions`, `fill_missing_with_centroid` and `resample_poses`
need no frames beyond those received so far, so they also work on live streams.
"""

import math
from collections.abc import Sequence

import numpy as np

from actionlet.core import Array

# Added to an insertion point in a sorted array, these give the indices of the previous and the next element.
_NEIGHBOR_OFFSETS = np.array([[-1], [0]])


def forward_fill_positions(positions: Array, previous_pose: Array) -> Array:
    """Replace NaN joints with their last valid value.

    Parameters
    ----------
    positions
        Shape (n_frames, n_joints, n_axes).
    previous_pose
        The pose before the first frame, shape (n_joints, n_axes).

    Returns
    -------
    ndarray
        Same shape as `positions`. A joint that has had no valid value yet stays NaN.
    """
    if not contains_nan(positions):
        return positions
    poses = np.concatenate([previous_pose[None], positions])
    frame_count, joint_count, _ = poses.shape
    valid_indices = np.where(np.isnan(poses[..., 0]), 0, np.arange(frame_count)[:, None])
    last_valid_indices = np.maximum.accumulate(valid_indices, axis=0)
    return poses[last_valid_indices, np.arange(joint_count)][1:]


def fill_missing_with_centroid(poses: Array) -> Array:
    """Replace NaN joints with the centroid of the valid joints of the same frame.

    Parameters
    ----------
    poses
        Shape (n_frames, n_joints, n_axes).

    Returns
    -------
    ndarray
        Same shape as `poses`. A frame without valid joints becomes zeros.
    """
    if not contains_nan(poses):
        return poses
    is_valid = ~np.isnan(poses)
    valid_counts = np.maximum(is_valid.sum(axis=1, keepdims=True), 1)
    centroids = np.nansum(poses, axis=1, keepdims=True) / valid_counts
    return np.where(is_valid, poses, centroids).astype(np.float32)


def interpolate_poses(query_times: Array, times: Array, poses: Array) -> Array:
    """Interpolate poses linearly in time.

    Parameters
    ----------
    query_times
        Times in seconds, shape (n_queries,). A time outside the range of `times` gets the first or the last pose.
    times
        Increasing times of `poses` in seconds, shape (n_frames,).
    poses
        Shape (n_frames, n_joints, n_axes).

    Returns
    -------
    ndarray
        Shape (n_queries, n_joints, n_axes).
    """
    fractional_indices = np.interp(query_times, times, np.arange(len(times)))
    floor_indices = fractional_indices.astype(np.intp)
    previous_poses = poses.take(floor_indices, 0)
    next_poses = poses.take(floor_indices + 1, 0, mode="clip")
    blend_weights = (fractional_indices - floor_indices).astype(np.float32)[:, None, None]
    return previous_poses + blend_weights * (next_poses - previous_poses)


def resample_poses(query_times: Array, step_seconds: float, times: Array, poses: Array) -> Array:
    """Average the pose at each query time with the pose half a step earlier, to reduce a tracker's noise.

    Parameters
    ----------
    query_times
        Times in seconds, shape (n_queries,).
    step_seconds
        Interval between query times.
    times
        Increasing times of `poses` in seconds, shape (n_frames,).
    poses
        Shape (n_frames, n_joints, n_axes).

    Returns
    -------
    ndarray
        Shape (n_queries, n_joints, n_axes).
    """
    sample_times = np.concatenate([query_times - step_seconds / 2, query_times])
    sampled_poses = interpolate_poses(sample_times, times, poses)
    return (sampled_poses[: len(query_times)] + sampled_poses[len(query_times) :]) / 2


def interpolate_missing(positions: Array, times: Array, clip_starts: Sequence[int] | Array = ()) -> Array:
    """Fill NaN joints by linear interpolation in time, or with the nearest valid value at the ends.

    Parameters
    ----------
    positions
        Shape (n_frames, n_joints, n_axes).
    times
        Times in seconds, shape (n_frames,), which increase within a clip.
    clip_starts
        If `positions` concatenates several clips, the index of each one's first frame. Each clip is filled separately.

    Returns
    -------
    ndarray
        Same shape as `positions`. A joint that is missing in every frame of a clip stays NaN.
    """
    if not contains_nan(positions):
        return positions
    frame_count, joint_count, axis_count = positions.shape
    # The points are numbered joint by joint, so the nearest valid points in that order are the nearest in time.
    is_missing = np.isnan(positions[..., 0].T, order="C").ravel()
    (missing_indices,), (valid_indices,) = is_missing.nonzero(), (~is_missing).nonzero()
    if not len(valid_indices):
        return positions
    joint_indices, frame_indices = np.divmod(missing_indices, frame_count)
    preceding_valid_counts = missing_indices - np.arange(len(missing_indices))
    # Row 0 of `source_frames` has the previous valid frame, and row 1 the next one.
    source_frames = valid_indices.take(preceding_valid_counts + _NEIGHBOR_OFFSETS, mode="clip")
    source_frames += frame_indices - missing_indices

    # A neighbour in another clip or of another joint is replaced by the other neighbour. If both are, the frame is its
    # own source, and so stays NaN.
    boundaries = np.array([0, *clip_starts, frame_count])
    is_in_clip = boundaries.searchsorted(source_frames, "right") == boundaries.searchsorted(
        frame_indices, "right"
    )
    source_frames = np.where(
        is_in_clip, source_frames, np.where(is_in_clip, source_frames, frame_indices)[::-1]
    )

    time_offsets = times.take(source_frames) - times.take(frame_indices)
    blend_weights = time_offsets[0] / np.minimum(time_offsets[0] - time_offsets[1], -1e-9)
    source_points = positions.reshape(-1, axis_count).take(
        source_frames * joint_count + joint_indices, axis=0
    )
    displacements = source_points[1] - source_points[0]
    # `repeat` and `put` are faster than broadcasting and indexing over an innermost axis of length 2 or 3.
    displacements *= blend_weights.astype(positions.dtype).repeat(axis_count).reshape(-1, axis_count)
    filled_positions = positions.copy()
    point_dtype = f"V{axis_count * positions.itemsize}"
    filled_points = (source_points[0] + displacements).view(point_dtype)
    filled_positions.view(point_dtype).put(frame_indices * joint_count + joint_indices, filled_points)
    return filled_positions


def contains_nan(positions: Array) -> bool:
    """Check an array for NaN.

    Parameters
    ----------
    positions
        Floating-point array of any shape.

    Returns
    -------
    bool
        Whether any element is NaN.
    """
    # Any NaN propagates to the dot product, which is the fastest single pass over an array.
    return math.isnan(np.vdot(positions, positions))
