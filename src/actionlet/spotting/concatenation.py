"""Synthesis of an untrimmed recording from trimmed clips."""

from collections.abc import Sequence

import numpy as np

from actionlet.core import Array, Clip
from actionlet.features.interpolation import interpolate_missing

# Minimum duration of the transition between two clips. If the pause between the clips is shorter, the transition takes
# the whole pause.
MIN_BLEND_SECONDS = 0.5
# Duration of the pause before the first clip.
INITIAL_PAUSE_SECONDS = 1.0


def concatenate_clips(
    clips: Sequence[Clip], pause_seconds: Sequence[float], noise_std: float, rng: np.random.Generator
) -> tuple[Clip, Array]:
    """Concatenate clips into one recording, with a pause after each.

    Each clip is translated to start where the previous one ended. During a pause, the last pose of one clip
    blends into the first pose of the next.

    Parameters
    ----------
    clips
        Clips with the same skeleton. Pauses have the frame rate of the first clip.
    pause_seconds
        Duration of the pause after each clip.
    noise_std
        Standard deviation of the simulated tracker noise in the pauses, in the unit of the positions.
    rng
        Random generator for the noise.

    Returns
    -------
    recording : Clip
        The concatenated recording.
    spans : ndarray
        Times in seconds of each clip's first and last frame in `recording`, shape (n_clips, 2).
    """
    fps = clips[0].fps
    tracks = [np.nan_to_num(interpolate_missing(np.asarray(clip.positions), clip.times)) for clip in clips]
    pose_chunks = []
    time_chunks = []
    spans = []

    def append_pause(start_time: float, duration: float, start_pose: Array, end_pose: Array) -> None:
        """Append `duration` seconds of noisy frames, with a transition to `end_pose` in the middle."""
        time_offsets = np.arange(1, max(round(duration * fps), 1) + 1) / fps
        blend_seconds = min(max(MIN_BLEND_SECONDS, duration / 2), duration + 1e-9)
        progress = np.clip((time_offsets - time_offsets[-1] / 2) / blend_seconds + 0.5, 0, 1)
        noise = rng.normal(0, noise_std, (len(time_offsets), *start_pose.shape))
        pose_chunks.append(blend_poses(start_pose, end_pose, progress) + noise)
        time_chunks.append(start_time + time_offsets)

    previous_time = 0.0
    previous_pose = tracks[0][0]
    pause_duration = INITIAL_PAUSE_SECONDS
    for clip, track, next_pause_duration in zip(clips, tracks, pause_seconds, strict=True):
        aligned_track = align_track(track, previous_pose)
        append_pause(previous_time, pause_duration, previous_pose, aligned_track[0])
        clip_times = time_chunks[-1][-1] + 1 / fps + clip.times - clip.times[0]
        pose_chunks.append(aligned_track)
        time_chunks.append(clip_times)
        spans.append(clip_times[[0, -1]])
        previous_time = clip_times[-1]
        previous_pose = aligned_track[-1]
        pause_duration = next_pause_duration
    append_pause(previous_time, pause_duration, previous_pose, previous_pose)
    recording = Clip(
        np.concatenate(pose_chunks), clips[0].skeleton, times=np.concatenate(time_chunks), name="joined clips"
    )
    return recording, np.array(spans)


def align_track(track: Array, previous_pose: Array) -> Array:
    """Translate a track so that its first pose has the same centroid as `previous_pose`.

    Parameters
    ----------
    track
        Joint positions, shape (n_frames, n_joints, n_axes).
    previous_pose
        Joint positions, shape (n_joints, n_axes).

    Returns
    -------
    ndarray
        Same shape as `track`.
    """
    return track + (previous_pose - track[0]).mean(axis=0)


def blend_poses(start_pose: Array, end_pose: Array, progress: Array) -> Array:
    """Interpolate between two poses with cosine easing.

    Parameters
    ----------
    start_pose, end_pose
        Joint positions, shape (n_joints, n_axes).
    progress
        Values from 0 (`start_pose`) to 1 (`end_pose`), shape (n_frames,).

    Returns
    -------
    ndarray
        Joint positions, shape (n_frames, n_joints, n_axes).
    """
    blend_weights = ((1 - np.cos(np.pi * progress)) / 2).astype(np.float32)
    return start_pose + blend_weights[:, None, None] * (end_pose - start_pose)
