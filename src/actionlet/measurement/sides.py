"""Detection of the active side of the body in unilateral exercises that change sides."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np

from actionlet.core import Array, Clip, Skeleton

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")
# A side is dominant if its motion amplitude exceeds this multiple of the opposite side's. The ratio is low because in
# an exercise such as a lunge, the opposite side moves too.
MIN_DOMINANCE_RATIO = 1.2
# `is_two_sided` returns True only if at least this fraction of the repetitions have a dominant side.
MIN_UNILATERAL_FRACTION = 0.8
# `is_two_sided` requires each side to be dominant in more than this fraction of the repetitions. The requirement
# rejects a symmetric exercise filmed from the side, in which the limbs nearer the camera appear dominant in most
# repetitions, and tracking errors make the far limbs dominant in a few.
MIN_PER_SIDE_FRACTION = 0.15
# If the median ratio of the more active side's amplitude to the other side's exceeds this value, one limb is clearly at
# rest, so `is_two_sided` skips the `MIN_PER_SIDE_FRACTION` check.
UNAMBIGUOUS_DOMINANCE_RATIO = 2.0


def get_side_mask(side: Side, skeleton: Skeleton) -> Array:
    """Return a mask of the joints on one side of the body.

    Parameters
    ----------
    side
        "left" or "right".
    skeleton
        The joint names.

    Returns
    -------
    ndarray
        Booleans, shape (n_joints,).
    """
    return np.char.startswith(skeleton.joints, f"{side}_")


def compute_joint_variances(poses: Array) -> Array:
    """Compute the variance of each joint's position over time, summed over the axes.

    Parameters
    ----------
    poses
        Joint positions, shape (n_frames, n_joints, n_axes). NaN values are ignored.

    Returns
    -------
    ndarray
        Shape (n_joints,). A joint that is missing in every frame has variance 0.
    """
    valid_frame_counts = np.maximum(np.isfinite(poses).sum(axis=0), 1)
    centered_poses = poses - np.nansum(poses, axis=0) / valid_frame_counts
    return (np.nansum(centered_poses**2, axis=0) / valid_frame_counts).sum(axis=1)


def compute_left_right_ratio(poses: Array, skeleton: Skeleton) -> float:
    """Compute the ratio of the left side's motion amplitude to the right side's.

    Parameters
    ----------
    poses
        Joint positions, shape (n_frames, n_joints, n_axes).
    skeleton
        Joint names, in the order of axis 1.

    Returns
    -------
    float
        The square root of the ratio of the sides' total variances. Above 1, the left side moves more.
    """
    joint_variances = compute_joint_variances(poses)
    left_variance, right_variance = (
        joint_variances[get_side_mask(side, skeleton)].sum() + 1e-12 for side in SIDES
    )
    return float(np.sqrt(left_variance / right_variance))


def get_dominant_side(left_right_ratio: float) -> Side | None:
    """Return the side whose motion amplitude exceeds `MIN_DOMINANCE_RATIO` times the opposite side's.

    Parameters
    ----------
    left_right_ratio
        The result of `compute_left_right_ratio`.

    Returns
    -------
    str or None
        "left", "right", or None if neither side is dominant.
    """
    if left_right_ratio > MIN_DOMINANCE_RATIO:
        return "left"
    if left_right_ratio < 1 / MIN_DOMINANCE_RATIO:
        return "right"
    return None


def is_two_sided(left_right_ratios: Sequence[float]) -> bool:
    """Return whether an exercise changes sides between its repetitions.

    Parameters
    ----------
    left_right_ratios
        The result of `compute_left_right_ratio` for each repetition.

    Returns
    -------
    bool
        True if at least `MIN_UNILATERAL_FRACTION` of the repetitions have a dominant side (see `get_dominant_side`),
        and each side is dominant in more than `MIN_PER_SIDE_FRACTION` of all repetitions. One repetition per side
        suffices if the median ratio of the more active side to the other exceeds `UNAMBIGUOUS_DOMINANCE_RATIO`.
    """
    repetition_count = len(left_right_ratios)
    dominant_sides = [get_dominant_side(ratio) for ratio in left_right_ratios]
    dominant_repetition_counts = [dominant_sides.count(side) for side in SIDES]
    if (
        min(dominant_repetition_counts) == 0
        or sum(dominant_repetition_counts) < MIN_UNILATERAL_FRACTION * repetition_count
    ):
        return False
    median_dominance_ratio = np.median([max(ratio, 1 / ratio) for ratio in left_right_ratios])
    if median_dominance_ratio > UNAMBIGUOUS_DOMINANCE_RATIO:
        return True
    return min(dominant_repetition_counts) > MIN_PER_SIDE_FRACTION * repetition_count


def assign_sides(repetition_clips: Sequence[Clip], labels: Sequence[Any]) -> list[Side | None]:
    """Assign a side to each repetition of the exercises that change sides.

    Parameters
    ----------
    repetition_clips
        One clip with a skeleton per repetition.
    labels
        The exercise of each repetition.

    Returns
    -------
    list
        Each repetition's dominant side, or None if it has none or its exercise does not change sides.
    """
    left_right_ratios = [
        compute_left_right_ratio(np.asarray(clip.positions), cast(Skeleton, clip.skeleton))
        for clip in repetition_clips
    ]
    ratios_by_label = defaultdict(list)
    for label, ratio in zip(labels, left_right_ratios, strict=True):
        ratios_by_label[label].append(ratio)
    two_sided_labels = {label for label, ratios in ratios_by_label.items() if is_two_sided(ratios)}
    return [
        get_dominant_side(ratio) if label in two_sided_labels else None
        for label, ratio in zip(labels, left_right_ratios, strict=True)
    ]
