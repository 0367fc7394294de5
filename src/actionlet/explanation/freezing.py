"""Copies of a clip in which some joints or a time window do not move."""

from dataclasses import replace

import numpy as np

from actionlet.core import Array, Clip
from actionlet.features.filtering import RECOGNIZER_TRACK_SETTINGS
from actionlet.features.interpolation import interpolate_missing

# A long depth video is subsampled by the largest integer step that leaves at least this many frames. Subsampling limits
# memory use, because each clip with a frozen time window holds its own copy of the video.
# The value is twice `DepthSegmentationSettings.max_frames`, the number of frames that depth features sample.
MAX_DEPTH_FRAME_COUNT = 96


def freeze_joints(clip: Clip, joint_names: list[str]) -> Clip:
    """Fix joints at their first valid positions.

    Parameters
    ----------
    clip
        A clip with a skeleton.
    joint_names
        The joints to freeze.

    Returns
    -------
    Clip
        A copy of `clip` in which those joints do not move.
    """
    assert clip.positions is not None and clip.skeleton is not None
    positions = clip.positions.copy()
    joint_indices = clip.skeleton.find(joint_names)
    positions[:, joint_indices] = interpolate_missing(positions[:, joint_indices], clip.times)[0]
    return clip.replace(positions=positions)


def freeze_time_window(clip: Clip, start: float, end: float) -> Clip:
    """Hold the skeleton and the depth video still during a time window.

    Parameters
    ----------
    clip
        Any clip.
    start, end
        The window's bounds, in seconds.

    Returns
    -------
    Clip
        A copy of `clip` in which nothing moves from `start` to `end`.
    """

    def freeze_frames(frames: Array, times: Array) -> Array:
        """Replace the frames from `start` to `end` with the preceding frame, or the next frame if none precedes."""
        start_index, stop_index = np.searchsorted(times, [start, end + 1e-6])
        source_index = min(stop_index, len(frames) - 1) if start_index == 0 else start_index - 1
        frozen_frames = frames.copy()
        frozen_frames[start_index:stop_index] = frames[source_index]
        return frozen_frames

    positions = None if clip.positions is None else freeze_frames(clip.positions, clip.times)
    depth_video = clip.depth and replace(
        clip.depth, source=freeze_frames(clip.depth.read(), clip.depth.times)
    )
    return clip.replace(positions=positions, depth=depth_video)


def subsample_clip(clip: Clip, needs_depth: bool) -> Clip:
    """Subsample a long clip and load its depth video into memory, so that many frozen copies are cheap to make.

    Parameters
    ----------
    clip
        Any clip.
    needs_depth
        If False, the depth video is removed instead.

    Returns
    -------
    Clip
        The subsampled copy.
    """
    if clip.positions is not None and clip.n_frames > RECOGNIZER_TRACK_SETTINGS.max_frames:
        frame_indices = np.linspace(0, clip.n_frames - 1, RECOGNIZER_TRACK_SETTINGS.max_frames).astype(int)
        clip = clip.replace(positions=clip.positions[frame_indices], times=clip.times[frame_indices])
    if clip.depth is None or not needs_depth:
        return clip.replace(depth=None)
    frame_step = max(clip.depth.n_frames // MAX_DEPTH_FRAME_COUNT, 1)
    depth_video = replace(
        clip.depth,
        source=clip.depth.read(frame_step),
        stamps=clip.depth.times[::frame_step],
        start=0.0,
        window=(0, None),
    )
    return clip.replace(depth=depth_video)
