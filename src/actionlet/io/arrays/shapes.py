"""Inference of an array's content, axis order and timing, independently of its file format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.io.arrays.rows import JOINT_COUNTS, parse_numeric_rows
from actionlet.io.conventions.layout_inference import MAX_BONE_LENGTH_ERROR, find_best_layout
from actionlet.io.conventions.producers import MOVENET
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import Timing, convert_to_seconds
from actionlet.io.tracking import check_person_count, merge_hand_tracks

# The names of the variable with the timestamps, in order of preference.
_TIME_VARIABLE_NAMES = ("times", "time", "timestamps")
# The names of the variable with the frame rate, in order of preference.
_FPS_VARIABLE_NAMES = ("fps", "frame_rate", "framerate")
# The maximum number of values per joint in an array with only coordinates and a confidence score.
_MAX_BASIC_CHANNEL_COUNT = 4
# The maximum number of values per joint in an array in which each position is followed by a quaternion and confidence
# scores.
_MAX_EXTENDED_CHANNEL_COUNT = 10
# The shape that the pose estimator MoveNet outputs for one frame of 17 joints.
_MOVENET_FRAME_SHAPE = (1, 1, 17, 3)


def extract_timing(
    read_variable: Callable[[str], Array | None], shape: tuple[int, ...], path: Path
) -> Timing:
    """Extract the timestamps or the frame rate from the variables that accompany a recording.

    Parameters
    ----------
    read_variable
        A function that takes a variable name in lower case, and returns the file's numeric variable of that name, or
        None if there is none.
    shape
        The shape of the recording's array.
    path
        The source file, for error messages.

    Returns
    -------
    Timing
        The times if the file has usable timestamps, and otherwise the frame rate if it has one.
    """
    timestamps = _read_first_variable(read_variable, _TIME_VARIABLE_NAMES)
    fps_values = _read_first_variable(read_variable, _FPS_VARIABLE_NAMES)
    if timestamps is None:
        t_values = read_variable("t")
        # A variable named t may be timestamps, or a camera's translation vector of 3 or 4 values. `t_values` is
        # therefore used as timestamps only if its size exceeds 4 and equals the length of an axis in `shape`.
        if t_values is not None and t_values.size > 4 and t_values.size in shape:
            timestamps = t_values
    if timestamps is not None:
        relative_times = convert_to_seconds(timestamps.astype(float).ravel(), "", [], source_location=path)
        if relative_times:
            return Timing(times=relative_times.seconds, clock_start=relative_times.start_seconds)
    return Timing(fps=None if fps_values is None else float(np.median(fps_values)))


def _read_first_variable(
    read_variable: Callable[[str], Array | None], variable_names: tuple[str, ...]
) -> Array | None:
    """Return the first of the variables in `variable_names` that exists, or None."""
    return next((array for array in map(read_variable, variable_names) if array is not None), None)


def get_timing_overrides(timing: Timing) -> dict[str, Any]:
    """Return the fields of `timing` that are not None.

    Parameters
    ----------
    timing
        The timing from a file's separate variables.

    Returns
    -------
    dict
        Keyword arguments for `dataclasses.replace` on a `RawTrack`. None values are omitted, so that they do not
        overwrite times that the track has from a column of its array.
    """
    return {field_name: value for field_name, value in timing._asdict().items() if value is not None}


def is_depth_array(shape: tuple[int, ...], dtype_kind: str, load_array: Callable[[], Array]) -> bool:
    """Test whether an array contains depth frames rather than joint positions.

    Parameters
    ----------
    shape
        The array's shape.
    dtype_kind
        The kind code of its dtype, such as "u" or "f".
    load_array
        A function that returns the array. It is called only if `shape` is ambiguous, because it includes a known joint
        count and axis 0 has length 2 or 3. Axis 0 then holds either frames or joint coordinates.

    Returns
    -------
    bool
        True for depth frames.
    """
    if len(shape) != 3 or min(shape[1:]) <= _MAX_BASIC_CHANNEL_COUNT:
        return False
    if dtype_kind == "u":
        return True
    if shape[0] in (2, 3) and set(JOINT_COUNTS) & set(shape):
        array = load_array()
        if np.nanmin(array) < 0:
            return False
        return not (dtype_kind == "f" and _has_known_layout(_reorder_single_person_axes(array)))
    return not _has_extended_channels(shape)


def _has_extended_channels(shape: tuple[int, ...]) -> bool:
    """Return whether `shape` is (n_frames, n_joints, n_channels) with more channels than x, y, z and a score.

    The additional channels may hold, for example, each joint's orientation as a quaternion.
    """
    _, joint_count, channel_count = shape
    return (
        joint_count in JOINT_COUNTS
        and _MAX_BASIC_CHANNEL_COUNT < channel_count <= _MAX_EXTENDED_CHANNEL_COUNT < joint_count
    )


def _has_known_layout(positions: Array) -> bool:
    """Return whether the 2D or 3D bone lengths of `positions` match a built-in layout."""
    bone_length_errors = (find_best_layout(positions[..., :axis_count], None)[0] for axis_count in (2, 3))
    return min(bone_length_errors) < MAX_BONE_LENGTH_ERROR


def _reorder_multi_person_axes(array: Array) -> Array:
    """Return a 4D array with shape (n_people, n_frames, n_joints, n_channels).

    The input has people on its first or second axis, or has the shape (n_channels, n_frames, n_joints, n_people)
    that graph convolutional networks use.
    """
    channels_last_array = array if len(array) <= array.shape[1] else array.swapaxes(0, 1)
    if len(array) in (2, 3) and array.shape[3] <= 2:
        graph_network_array = array.swapaxes(0, 3)
        if array.shape[3] == 1:
            return graph_network_array
        # The last axis of `array` has length 2, so it holds either two people, as in `graph_network_array`, or the
        # coordinates x and y, as in `channels_last_array`. `graph_network_array` is chosen only if it is the only one
        # of the two whose bone lengths match a built-in skeleton layout.
        if _has_known_layout(graph_network_array[0]) and not _has_known_layout(channels_last_array[0]):
            return graph_network_array
    return channels_last_array


def _reorder_single_person_axes(array: Array) -> Array:
    """Return a 3D array with shape (n_frames, n_joints, n_channels), from any order of those axes."""
    if _has_extended_channels(array.shape) and len(array) > 3:
        return array
    if array.shape[2] > _MAX_BASIC_CHANNEL_COUNT:
        channel_axis = 1 if array.shape[1] <= _MAX_BASIC_CHANNEL_COUNT else 0
        array = np.moveaxis(array, channel_axis, 2)
    if len(array) in JOINT_COUNTS and array.shape[1] > 4:
        # The length of axis 0 is a known joint count, so axes 0 and 1 may be (joints, frames). Positions differ far
        # less between consecutive frames than between consecutive joints, so the axes are swapped if the mean step
        # along axis 1 is under a third of the mean step along axis 0.
        sampled_positions = array[:, :200].astype(float)
        first_axis_step, second_axis_step = (
            np.nan_to_num(np.abs(np.diff(sampled_positions, axis=axis))).mean() for axis in (0, 1)
        )
        if 0 < second_axis_step < first_axis_step / 3:
            return array.swapaxes(0, 1)
    return array


def parse_joint_array(array: Array, path: Path, options: ReadOptions) -> list[RawTrack]:
    """Convert an array of joint positions to tracks, inferring its axis order.

    Parameters
    ----------
    array
        Shape (n_frames, n_columns), or (n_frames, n_joints, n_channels) in any axis order, or a 4D array with
        an additional axis of people, or MoveNet's (n_frames, 1, 1, 17, 3).
    path
        The source file.
    options
        Reader options.

    Returns
    -------
    list of RawTrack
        One track per person.
    """
    if array.dtype.kind in "uif" and array.size:
        array = np.asarray(array, dtype=np.float64)
        if array.shape[1:] == _MOVENET_FRAME_SHAPE and not options.channels:
            return [RawTrack(path, array[:, 0, 0], producer=MOVENET, is_channel_order_known=False)]
        if array.ndim <= 2:
            return parse_numeric_rows(np.atleast_2d(array), path, options)
        if array.ndim in (3, 4):
            if array.ndim == 3:
                positions_per_person = _reorder_single_person_axes(array)[None]
            else:
                positions_per_person = _reorder_multi_person_axes(array)
            if 2 <= positions_per_person.shape[-1] <= _MAX_EXTENDED_CHANNEL_COUNT:
                check_person_count(len(positions_per_person), path)
                tracks = [
                    RawTrack(path, positions, person=str(person_number), is_channel_order_known=False)
                    for person_number, positions in enumerate(positions_per_person, 1)
                ]
                return merge_hand_tracks(tracks)
    raise InputError(
        f"{path}: expected a numeric array of shape (n_frames, n_joints, 2 or 3), "
        f"found {array.dtype} of shape {array.shape}."
    )
