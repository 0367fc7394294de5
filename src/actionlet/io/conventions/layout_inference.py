"""Inference of the joint layout and the channel order of arrays that name neither.

A channel is one of the values stored per joint: x, y, z or a confidence score.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from actionlet.core import LAYOUTS, Array, Skeleton
from actionlet.core.errors import InputError
from actionlet.core.pose_statistics import PoseStatistics, subsample_frames
from actionlet.io.conventions.resolver import Inference
from actionlet.io.conventions.sentinels import mask_sentinel_positions

# The largest bone length error at which a layout fits. The error is the mean absolute log ratio of the measured bone
# lengths to those of a reference body. On the public data sets the true layout's error is at most 0.28, and the
# error of randomly ordered joints is higher.
MAX_BONE_LENGTH_ERROR = 0.28
# `infer_layout` rules out a joint layout (lists it in `Inference.excluded_values`) if its error from
# `compute_layout_errors` exceeds the lowest error by more than this margin, or was not computed.
_LAYOUT_ERROR_MARGIN = 0.08
# The accepted names of the confidence channel.
_SCORE_CHANNEL_NAMES = ("score", "confidence", "conf", "visibility", "likelihood", "c", "v", "s")
# The upper bound of a confidence score. The scores of the pose estimators OpenPose and AlphaPose can slightly exceed 1.
_MAX_SCORE = 1.5
# A channel is treated as a confidence score only if at least one of its values exceeds this bound. A tracker is assumed
# not to output a recording in which every joint has a lower score.
_MIN_BEST_SCORE = 0.2


def split_channels(channel_values: Array, channels: str, path: Path) -> tuple[Array, Array | None]:
    """Split an array of channels into positions and confidence.

    Parameters
    ----------
    channel_values
        Shape (n_frames, n_joints, n_channels).
    channels
        The channel order, such as "y,x,score".
    path
        The source file, for error messages.

    Returns
    -------
    positions : ndarray
        Shape (n_frames, n_joints, n_axes), with the axes in the order x, y, z.
    confidence : ndarray or None
        Shape (n_frames, n_joints), or None if there is no score channel.
    """
    channel_names = parse_channel_names(channels)
    if len(channel_names) != channel_values.shape[2]:
        raise InputError(
            f'{path}: has {channel_values.shape[2]} channels per joint, but `channels="{channels}"` '
            f"lists {len(channel_names)}."
        )
    confidence = channel_values[..., channel_names.index("score")] if "score" in channel_names else None
    axis_indices = [channel_names.index(axis_name) for axis_name in "xyz" if axis_name in channel_names]
    return channel_values[..., axis_indices], confidence


def parse_channel_names(channels: str) -> list[str]:
    """Parse and validate a channel order.

    Parameters
    ----------
    channels
        Channel names separated by commas or spaces, such as "y,x,visibility".

    Returns
    -------
    list of str
        For each channel "x", "y", "z", "score", or "_" if it is ignored.
    """
    tokens = channels.lower().replace(",", " ").split()
    channel_names = ["score" if token in _SCORE_CHANNEL_NAMES else token for token in tokens]
    used_channel_names = [channel_name for channel_name in channel_names if channel_name != "_"]
    has_duplicates = len(set(used_channel_names)) < len(used_channel_names)
    if not {"x", "y"} <= set(used_channel_names) <= {"x", "y", "z", "score"} or has_duplicates:
        raise InputError(
            "`channels` must list x, y and optionally z and score, each once, with _ for any other channel, "
            f"got {channels!r}."
        )
    return channel_names


def compute_layout_errors(positions: Array, candidate_layouts: Sequence[str] = ()) -> dict[str, float]:
    """Compute how far the bone lengths are from human proportions under each layout.

    Parameters
    ----------
    positions
        Joint positions in any unit, shape (n_frames, n_joints, n_axes).
    candidate_layouts
        The names of the layouts to test. By default, all of `LAYOUTS`.

    Returns
    -------
    dict
        The error from `PoseStatistics.compute_bone_length_error` (0 is an exact match) by layout name, for the
        candidates that have `n_joints` joints.
    """
    sampled_positions = mask_sentinel_positions(subsample_frames(positions))
    layout_errors = {
        layout_name: PoseStatistics(sampled_positions, LAYOUTS[layout_name]).compute_bone_length_error()
        for layout_name in candidate_layouts or LAYOUTS
        if len(LAYOUTS[layout_name]) == positions.shape[1]
    }
    # The pose estimator MediaPipe outputs a noisy z, and divides x and y by the image's width and height, which
    # distorts bone lengths. Its layouts therefore get the lower of the errors with and without z, and the error of its
    # full-body layout, "mediapipe", is also halved.
    for layout_name in {"mediapipe", "mediapipe-hand", "two-hands"} & set(layout_errors):
        error_2d = PoseStatistics(
            sampled_positions[..., :2], LAYOUTS[layout_name]
        ).compute_bone_length_error()
        error_divisor = 2 if layout_name == "mediapipe" else 1
        layout_errors[layout_name] = min(layout_errors[layout_name], error_2d) / error_divisor
    return layout_errors


def infer_layout(positions: Array, producer_layouts: Sequence[str] = ()) -> Inference:
    """Infer the layout of unnamed joints from their bone lengths.

    Parameters
    ----------
    positions
        Joint positions in any unit, shape (n_frames, n_joints, n_axes).
    producer_layouts
        The names of the layouts that the file's producer writes. If any has `n_joints` joints, the best of those
        is chosen regardless of its error.

    Returns
    -------
    Inference
        The value is a key of `LAYOUTS`, or "" if no layout fits.
    """
    producer_layout_errors = compute_layout_errors(positions, producer_layouts) if producer_layouts else {}
    layout_errors = producer_layout_errors or compute_layout_errors(positions)
    best_layout_name = min(layout_errors, key=layout_errors.__getitem__, default="")
    if not best_layout_name or (
        layout_errors[best_layout_name] > MAX_BONE_LENGTH_ERROR and not producer_layout_errors
    ):
        return Inference("", "the joints are unnamed and match no known layout", source="default")
    max_error = layout_errors[best_layout_name] + _LAYOUT_ERROR_MARGIN
    excluded_layouts = [
        layout_name for layout_name in LAYOUTS if layout_errors.get(layout_name, np.inf) > max_error
    ]
    return Inference(
        best_layout_name,
        f"the joints are unnamed, and their bone lengths match the {best_layout_name} layout",
        excluded_layouts,
    )


def find_best_layout(positions: Array, skeleton: Skeleton | None) -> tuple[float, Skeleton | None]:
    """Find the joint layout under which the bone lengths deviate least from human proportions.

    Parameters
    ----------
    positions
        Joint positions in any unit, shape (n_frames, n_joints, n_axes).
    skeleton
        The only candidate if the skeleton is known, or None to test all layouts.

    Returns
    -------
    bone_length_error : float
        The layout's error, or infinity if there is no layout.
    layout : Skeleton or None
        None if no layout has `n_joints` joints.
    """
    if skeleton:
        sampled_positions = mask_sentinel_positions(subsample_frames(positions))
        return PoseStatistics(sampled_positions, skeleton).compute_bone_length_error(), skeleton
    layout_errors = compute_layout_errors(positions)
    best_layout_name = min(layout_errors, key=layout_errors.__getitem__, default=None)
    return (
        (layout_errors[best_layout_name], LAYOUTS[best_layout_name]) if best_layout_name else (np.inf, None)
    )


def infer_channels(channel_values: Array, skeleton: Skeleton | None) -> Inference:
    """Infer the channel order: whether a third channel is z or a score, and whether 2D points are (x, y) or (y, x).

    Parameters
    ----------
    channel_values
        Shape (n_frames, n_joints, n_channels).
    skeleton
        The skeleton, or None if it is unknown.

    Returns
    -------
    Inference
        The value is a channel order such as "x,y,score", or None if the order is ambiguous.
    """
    sampled_channel_values = mask_sentinel_positions(subsample_frames(channel_values))
    channel_count = channel_values.shape[2]
    if channel_count > 4:
        # 33 joints of 5 channels identify the pose estimator MediaPipe, whose fourth channel is a visibility score. In
        # any other array, the channels after x, y and z are assumed to be a rotation, and are ignored ("_").
        fourth_channel = "score" if channel_values.shape[1:] == (33, 5) else "_"
        ignored_channels = ["_"] * (channel_count - 4)
        return _make_channels_inference(",".join(["x,y,z", fourth_channel, *ignored_channels]))
    if channel_count == 4:
        return _make_channels_inference("x,y,z,score")
    if channel_count == 3 and not is_third_channel_score(sampled_channel_values, skeleton):
        if is_third_channel_score(np.roll(sampled_channel_values, -1, axis=2), skeleton):
            return Inference(
                None,
                'the first channel may be a confidence score. Pass `channels`, such as `channels="score,x,y"`.',
            )
        has_negative_z = (sampled_channel_values[..., 2] < 0).any()
        return _make_channels_inference("x,y,z", ("x,y,score", "y,x,score") if has_negative_z else ())
    return _infer_2d_channel_order(sampled_channel_values[..., :2], skeleton, has_score=channel_count == 3)


def _infer_2d_channel_order(points_2d: Array, skeleton: Skeleton | None, has_score: bool) -> Inference:
    """Infer whether `points_2d` are (x, y) or (y, x), assuming that a standing person extends along the y axis."""
    xy_order = "x,y,score" if has_score else "x,y"
    yx_order = "y,x,score" if has_score else "y,x"
    bone_length_error, skeleton = find_best_layout(points_2d, skeleton)
    if skeleton is None or bone_length_error > 2 * MAX_BONE_LENGTH_ERROR:
        return _make_channels_inference(xy_order)
    pose_statistics = PoseStatistics(points_2d, skeleton)
    # Image y points down, so an upright person's feet-to-head vector points in the negative direction (`sign=-1`) of
    # the y channel. That channel has index 1 under `xy_order`, and index 0 under `yx_order`.
    upright_fraction_if_xy = pose_statistics.compute_aligned_fraction(1, sign=-1)
    upright_fraction_if_yx = pose_statistics.compute_aligned_fraction(0, sign=-1)
    vertical_fraction_if_xy = pose_statistics.compute_aligned_fraction(1) + upright_fraction_if_xy
    vertical_fraction_if_yx = pose_statistics.compute_aligned_fraction(0) + upright_fraction_if_yx
    if vertical_fraction_if_yx < 0.1:
        return _make_channels_inference(xy_order, [yx_order] if vertical_fraction_if_xy > 0.8 else [])
    # `xy_order` is chosen if it shows the person upright in over 10% of the frames, and `yx_order` does in under 5%. An
    # example is a person who stands and then lies down with the head toward positive x. Swapping x and y would show
    # that person lying and then upside down, but never upright.
    if upright_fraction_if_xy > 0.1 and upright_fraction_if_yx < 0.05:
        return _make_channels_inference(xy_order, [yx_order])
    # Under `yx_order` the person stands and faces toward or away from the camera in over 90% of the frames. Under
    # `xy_order` the same points would be a person who lies on one side for that long, which is less likely.
    if upright_fraction_if_yx > 0.9 and pose_statistics.is_frontal_view():
        return _make_channels_inference(yx_order, [xy_order])
    return Inference(
        None,
        f"the person is lying down if the channels are {xy_order}, and standing if they are {yx_order}, "
        f'as in MoveNet. Pass `channels="{xy_order}"` or `channels="{yx_order}"`.',
    )


def _make_channels_inference(channels: str, excluded_orders: Sequence[str] = ()) -> Inference:
    """Create the inference that the channel order is `channels`."""
    return Inference(channels, f"the channel order is assumed to be {channels}", excluded_orders)


def has_pixel_scale(points_2d: Array) -> bool:
    """Return whether a coordinate of `points_2d` is over 20, which is too large to be metres from a sensor."""
    return bool((np.abs(points_2d) > 20).any())


def is_third_channel_score(channel_values: Array, skeleton: Skeleton | None) -> bool:
    """Return whether the third channel of `channel_values` is a confidence score rather than z.

    A score is in the range 0 to `_MAX_SCORE`, and treating it as z does not bring the bone lengths closer to human
    proportions than x and y alone do.
    """
    third_channel = channel_values[..., 2]
    is_out_of_range = (third_channel < 0) | (third_channel > _MAX_SCORE)
    if is_out_of_range.any() or not (third_channel > _MIN_BEST_SCORE).any():
        return False
    points_2d = channel_values[..., :2]
    # A z coordinate in a unit as small as pixels would exceed `_MAX_SCORE`, and `third_channel` does not.
    if has_pixel_scale(points_2d):
        return True
    is_normalized = ((points_2d > -0.1) & (points_2d < 1.1)).sum() > 0.8 * np.isfinite(points_2d).sum()
    _, layout_3d = find_best_layout(channel_values, skeleton)
    best_error_2d, layout_2d = find_best_layout(points_2d, skeleton)
    if layout_3d is None or layout_2d is None or best_error_2d > 2 * MAX_BONE_LENGTH_ERROR:
        # No joint layout fits, so the bone length errors with and without `third_channel` as z cannot be compared.
        # Confidence scores cluster near 1, so `third_channel` is taken to be a score if over a quarter of its values
        # exceed 0.7, none exceeds 1, and x and y are mostly in the range 0 to 1 (`is_normalized`).
        return bool(
            is_normalized and np.nanquantile(third_channel, 0.75) > 0.7 and np.nanmax(third_channel) <= 1
        )
    error_3d = PoseStatistics(channel_values, layout_3d).compute_bone_length_error()
    error_2d = PoseStatistics(points_2d, layout_2d).compute_bone_length_error(short_bone_weight=1)
    if is_normalized:
        return bool(error_3d > error_2d - 0.005)
    return bool(error_3d > max(error_2d, MAX_BONE_LENGTH_ERROR))
