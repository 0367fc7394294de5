"""Two-person skeletons, which list the first person's joints and then the partner's."""

from functools import lru_cache

import numpy as np

from actionlet.core.anatomy import PARTNER_PREFIX
from actionlet.core.arrays import Array
from actionlet.core.clip import Clip
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.core.skeleton import Skeleton
from actionlet.core.timestamps import find_nearest_indices

# A second person counts as the partner in a two-person action only if tracked in at least this fraction of the frames.
MIN_PRESENCE_FRACTION = 0.5
# A second person counts as the partner only if, in some frame, one of their joints is within this distance of the same
# joint of the first person. Coordinates are converted to metres with `PoseStatistics.scale`, which assumes that the
# first person is 1.7 m tall.
MAX_PARTNER_DISTANCE_METERS = 2.5
# `has_active_partner` counts a second person as taking part in an action only if their summed joint displacement
# (`compute_total_motion`) is at least this fraction of the first person's.
MIN_PARTNER_MOTION_FRACTION = 0.3
# A frame of the first person is matched to the partner's nearest frame only if their timestamps differ by less than
# this many frame intervals. While the partner is tracked, the nearest frame is at most 0.5 intervals away. A difference
# of about 1 interval or more means that the partner's frame is missing.
MAX_TIME_OFFSET_FRAMES = 0.75


def is_pair_skeleton(skeleton: Skeleton | None) -> bool:
    """Return whether a skeleton represents two people.

    Parameters
    ----------
    skeleton
        Any skeleton, or None.

    Returns
    -------
    bool
        True if `skeleton` has the joint order that `make_pair_skeleton` produces.
    """
    if skeleton is None:
        return False
    joints = skeleton.joints
    return joints[-1] == PARTNER_PREFIX + joints[len(joints) // 2 - 1]


@lru_cache(maxsize=16)
def make_pair_skeleton(skeleton: Skeleton) -> Skeleton:
    """Make the two-person version of a skeleton.

    Parameters
    ----------
    skeleton
        The skeleton of one person.

    Returns
    -------
    Skeleton
        The joints of `skeleton`, followed by the same joints with `PARTNER_PREFIX`.
    """
    partner_joints = (PARTNER_PREFIX + joint for joint in skeleton.joints)
    return Skeleton((*skeleton.joints, *partner_joints), f"two of {skeleton.name}")


@lru_cache(maxsize=16)
def get_single_skeleton(pair_skeleton: Skeleton) -> Skeleton:
    """Return the one-person version of a two-person skeleton.

    Parameters
    ----------
    pair_skeleton
        A result of `make_pair_skeleton`.

    Returns
    -------
    Skeleton
        The first person's joints.
    """
    return Skeleton(pair_skeleton.joints[: len(pair_skeleton) // 2])


def swap_persons(poses: Array) -> Array:
    """Exchange the first person and the partner.

    Parameters
    ----------
    poses
        Poses of a two-person skeleton, shape (..., n_joints, n_axes).

    Returns
    -------
    ndarray
        Same shape as `poses`.
    """
    return np.roll(poses, poses.shape[-2] // 2, axis=-2)


def find_partner_positions(clip: Clip) -> Array | None:
    """Find the other person who comes closest to the clip's person, measured between corresponding joints.

    Parameters
    ----------
    clip
        A one-person clip. The candidates are `clip.others`.

    Returns
    -------
    ndarray or None
        The partner's positions, with the shape of `clip.positions`. None if no candidate both is tracked in at least
        `MIN_PRESENCE_FRACTION` of the frames and comes within `MAX_PARTNER_DISTANCE_METERS` of the clip's person.
    """
    if not clip.others or clip.positions is None or clip.skeleton is None:
        return None
    partner_positions = None
    min_distance = MAX_PARTNER_DISTANCE_METERS * PoseStatistics(clip.positions, clip.skeleton).scale
    for other_clip in clip.others:
        candidate_positions = align_positions_to_clip(clip, other_clip)
        frame_distances = np.fmin.reduce(np.linalg.norm(candidate_positions - clip.positions, axis=2), axis=1)
        presence_fraction = np.isfinite(frame_distances).mean()
        if presence_fraction >= MIN_PRESENCE_FRACTION and np.nanmin(frame_distances) < min_distance:
            partner_positions = candidate_positions
            min_distance = np.nanmin(frame_distances)
    return partner_positions


def align_positions_to_clip(clip: Clip, other_clip: Clip) -> Array:
    """Resample another person's positions at the timestamps of `clip`, using the nearest frames.

    Parameters
    ----------
    clip
        The clip that gives the timestamps. It must have positions.
    other_clip
        The other person's clip. It must have positions.

    Returns
    -------
    ndarray
        Same shape as `clip.positions`. NaN where `other_clip` has no frame, and everywhere if the skeletons differ.
    """
    assert clip.positions is not None
    assert other_clip.positions is not None
    if other_clip.skeleton != clip.skeleton:
        return np.full_like(clip.positions, np.nan)
    frame_indices = find_nearest_indices(clip.times, other_clip.times)
    is_present = np.abs(other_clip.times[frame_indices] - clip.times) < MAX_TIME_OFFSET_FRAMES / clip.fps
    return np.where(is_present[:, None, None], other_clip.positions[frame_indices], np.float32("nan"))


def has_active_partner(clip: Clip) -> bool:
    """Return whether a second person takes part in the clip's action.

    Parameters
    ----------
    clip
        A one-person clip.

    Returns
    -------
    bool
        True if `find_partner_positions` finds a partner whose summed joint displacement (`compute_total_motion`) is at
        least `MIN_PARTNER_MOTION_FRACTION` of that of the clip's person.
    """
    partner_positions = find_partner_positions(clip)
    if partner_positions is None or clip.positions is None:
        return False
    partner_motion = compute_total_motion(partner_positions, clip.fps)
    return partner_motion >= MIN_PARTNER_MOTION_FRACTION * compute_total_motion(clip.positions, clip.fps)


def make_pair_clip(clip: Clip) -> Clip:
    """Append the partner's joints to a clip.

    If there is no partner, a copy of the person's own joints is appended instead. The distance between corresponding
    joints is then 0, which lets a model distinguish one person from two.

    Parameters
    ----------
    clip
        Any clip.

    Returns
    -------
    Clip
        A clip with a two-person skeleton, or `clip` itself if it already has one or has no skeleton.
    """
    if clip.positions is None or clip.skeleton is None or is_pair_skeleton(clip.skeleton):
        return clip
    partner_positions = find_partner_positions(clip)
    if partner_positions is None:
        partner_positions = clip.positions
    pair_positions = np.concatenate([clip.positions, partner_positions], axis=1)
    return clip.replace(positions=pair_positions, skeleton=make_pair_skeleton(clip.skeleton))


def compute_total_motion(positions: Array, fps: float) -> float:
    """Sum the joints' displacements over quarter-second intervals.

    Real motion accumulates over an interval whereas tracking noise does not, so the noise contributes less than it
    would to displacements between consecutive frames.

    Parameters
    ----------
    positions
        Shape (n_frames, n_joints, n_axes). NaN is ignored.
    fps
        Frames per second.

    Returns
    -------
    float
        The sum over all joints and start frames, in the units of `positions`.
    """
    frame_lag = max(1, min(round(fps / 4), len(positions) - 1))
    return float(np.nansum(np.linalg.norm(positions[frame_lag:] - positions[:-frame_lag], axis=-1)))
