"""Augmented training sequences for the frame classifier, with a class and a progress value for each frame."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.features.interpolation import (
    fill_missing_with_centroid,
    forward_fill_positions,
    interpolate_poses,
    resample_poses,
)
from actionlet.features.normalization import compute_trunk_size
from actionlet.pipeline.training_set import BackgroundRecording, TrainingSet
from actionlet.spotting.class_statistics import NO_CLASS_INDEX
from actionlet.spotting.concatenation import align_track, blend_poses
from actionlet.spotting.frame_features import SPOTTING_FPS

# Range of playback speed factors.
# A patient may take three times as long as a healthy training example, and a game player half as long.
SPEED_RANGE = (0.3, 2.5)
# Probability that a sequence's speed is drawn from `SPEED_RANGE`. Other sequences stay near their original speed.
SPEED_CHANGE_PROBABILITY = 0.6
# Standard deviation of the logarithm of a speed factor near 1. Such a factor is drawn for each sequence whose speed is
# not drawn from `SPEED_RANGE`, and another is drawn for each concatenated clip.
LOG_SPEED_STD = 0.15
# Maximum number of clips that are concatenated into one sequence, not counting repeats.
CLIPS_PER_SEQUENCE = 8
# Probability that a clip occurs twice in a row.
REPEAT_PROBABILITY = 0.3
# Probability that a clip follows the previous clip without a pause.
NO_PAUSE_PROBABILITY = 0.3
# Maximum standard deviation of the simulated tracker noise, as a multiple of the person's trunk size (see
# `compute_trunk_size`).
MAX_NOISE_STD_TRUNK_SIZES = 0.02
# Distance per frame, in trunk sizes (see `compute_trunk_size`), that sets the length of the interpolated transition
# between two clips. The frame count is the largest distance that any joint must move, divided by this value, plus a
# random number of extra frames.
TRANSITION_STEP_TRUNK_SIZES = 0.25
# Minimum number of frames in a resampled clip. It equals `training.PHASE_COUNT`, the number of consecutive parts
# (phases) into which an action is divided, so that each phase gets at least one frame.
MIN_CLIP_FRAME_COUNT = 5

# The poses, class indices and progress values of consecutive frames.
type _LabeledFrames = tuple[Array, Array, Array]


class LabeledSequence(NamedTuple):
    """Poses at `SPOTTING_FPS`, played at `speed` times their original speed.

    Each frame has a class index, which is `NO_CLASS_INDEX` for background, and a progress value from 0 to 1.
    """

    poses: Array
    class_indices: Array
    progress: Array
    speed: float = 1.0


def iter_recorded_sequences(
    recordings: list[BackgroundRecording], rng: np.random.Generator
) -> Iterator[LabeledSequence]:
    """Yield `recordings` indefinitely, in random order and at random speeds."""
    while True:
        for recording_index in rng.permutation(len(recordings)):
            recording = recordings[recording_index]
            # A recording without events (`recording.spans` is empty) is all background. It stays near its original
            # speed, because a large speed change can make background resemble an action: lying down at twice the speed
            # resembles a fall.
            change_probability = SPEED_CHANGE_PROBABILITY if len(recording.spans) else 0.0
            yield _resample_recording(recording, _sample_speed(rng, change_probability))


def iter_concatenated_sequences(
    training_set: TrainingSet, clip_rows: Array, boundary_states: Array, rng: np.random.Generator
) -> Iterator[LabeledSequence]:
    """Yield random concatenations of the clips at `clip_rows` indefinitely, with each subject's clips adjacent.

    `boundary_states` is the result of `find_boundary_states`: the index of the static class (a sustained pose, such as
    standing) of each clip's first and last pose.
    """
    subjects = np.array(training_set.subjects or [""] * len(training_set.class_indices))
    while True:
        shuffled_rows = rng.permutation(np.resize(clip_rows, max(len(clip_rows), CLIPS_PER_SEQUENCE)))
        grouped_rows = shuffled_rows[np.argsort(subjects[shuffled_rows], kind="stable")]
        batches = np.array_split(grouped_rows, -(-len(grouped_rows) // CLIPS_PER_SEQUENCE))
        for batch_index in rng.permutation(len(batches)):
            batch_rows = batches[batch_index]
            repeat_counts = 1 + (rng.random(len(batch_rows)) < REPEAT_PROBABILITY)
            speed = _sample_speed(rng, SPEED_CHANGE_PROBABILITY)
            yield _concatenate_samples(
                training_set, batch_rows.repeat(repeat_counts), boundary_states, speed, rng
            )


def _sample_speed(rng: np.random.Generator, change_probability: float) -> float:
    """Draw a speed factor: log-uniform in `SPEED_RANGE` with `change_probability`, and otherwise near 1."""
    is_changed = rng.random() < change_probability
    log_speed = rng.uniform(*np.log(SPEED_RANGE)) if is_changed else rng.normal(0, LOG_SPEED_STD)
    return float(np.exp(log_speed))


def _resample_recording(recording: BackgroundRecording, speed: float) -> LabeledSequence:
    """Resample `recording` to `SPOTTING_FPS` at `speed` times its original speed, and label each frame."""
    step_seconds = speed / SPOTTING_FPS
    times = np.arange(recording.times[0], recording.times[-1] + step_seconds / 2, step_seconds)
    missing_pose = np.full_like(recording.positions[0], np.nan)
    filled_poses = fill_missing_with_centroid(forward_fill_positions(recording.positions, missing_pose))
    class_indices = np.full(len(times), NO_CLASS_INDEX)
    progress = np.zeros(len(times))
    for (start, last_frame_time), class_index in zip(recording.spans, recording.class_indices, strict=True):
        # An event includes its last frame, so `end` is one frame interval after `last_frame_time`. The interval is
        # approximated as 1/30 s, regardless of the recording's frame rate.
        end = last_frame_time + 1 / 30
        segment_rows = slice(*np.searchsorted(times, [start, end]))
        class_indices[segment_rows] = class_index
        progress[segment_rows] = (times[segment_rows] - start) / (end - start)
    poses = resample_poses(times, step_seconds, recording.times, filled_poses)
    return LabeledSequence(poses, class_indices, progress, speed)


def _concatenate_samples(
    training_set: TrainingSet,
    clip_rows: Array,
    boundary_states: Array,
    speed: float,
    rng: np.random.Generator,
) -> LabeledSequence:
    """Concatenate the clips at `clip_rows`, with pauses and smooth transitions, and add noise.

    Each clip is translated to start where the previous clip ended.
    """
    samples = training_set.samples
    trunk_sizes = compute_trunk_size(samples.tracks[clip_rows], samples.skeleton)
    tracks = samples.tracks[clip_rows] / trunk_sizes[:, None, None, None]
    is_single_static_class = (
        training_set.class_indices.max() == 0
        and not training_set.background_recordings
        and (boundary_states != NO_CLASS_INDEX).all()
    )
    labeled_chunks: list[_LabeledFrames] = []
    previous_pose = tracks[0, 0]
    previous_state = boundary_states[clip_rows[0], 0]
    for row, track in zip(clip_rows, tracks, strict=True):
        timestamps = samples.timestamps[row]
        duration = np.ptp(timestamps)
        frame_count = round(duration * SPOTTING_FPS / speed * np.exp(rng.normal(0, LOG_SPEED_STD)))
        progress = np.linspace(0, 1, max(frame_count, MIN_CLIP_FRAME_COUNT))
        poses = interpolate_poses(timestamps[0] + progress * duration, timestamps, track)
        poses = align_track(poses, previous_pose)
        # The frame counts of two pauses: one holds `previous_pose` before the interpolated transition to this clip, and
        # the other holds `poses[0]` after that transition.
        pause_frame_counts = rng.integers(0, SPOTTING_FPS, 2) * (rng.random() > NO_PAUSE_PROBABILITY)
        extra_frame_count = int(rng.integers(3) + pause_frame_counts.sum() // 3)
        transition = _make_transition(previous_pose, poses[0], extra_frame_count)
        start_state, end_state = boundary_states[row]
        labeled_chunks += [
            _repeat_pose(previous_pose, pause_frame_counts[0], previous_state),
            _label_frames(transition, start_state if start_state == previous_state else NO_CLASS_INDEX),
            _repeat_pose(poses[0], pause_frame_counts[1], start_state),
            (poses, np.full(len(poses), training_set.class_indices[row]), progress),
        ]
        previous_pose = poses[-1]
        previous_state = end_state
        if is_single_static_class:
            # The only class is a sustained pose and there are no background recordings, so the training set has no
            # background poses. To synthesise a background pose for the next pause, each joint is selected with
            # probability 0.3, and the selected joints are shifted by one random vector.
            joint_count, axis_count = previous_pose.shape
            joint_displacements = (rng.random((joint_count, 1)) < 0.3) * rng.normal(0, 1, axis_count)
            previous_pose = (previous_pose + joint_displacements).astype(np.float32)
            previous_state = NO_CLASS_INDEX
    labeled_chunks.append(_repeat_pose(previous_pose, SPOTTING_FPS, previous_state))
    poses, class_indices, progress = map(np.concatenate, zip(*labeled_chunks, strict=True))
    noise = rng.standard_normal(poses.shape, np.float32) * np.float32(
        MAX_NOISE_STD_TRUNK_SIZES * rng.random()
    )
    return LabeledSequence(poses + noise, class_indices, progress, speed)


def _repeat_pose(pose: Array, frame_count: int, class_index: int) -> _LabeledFrames:
    """Return `frame_count` copies of `pose`, labelled with `class_index`."""
    return _label_frames(np.tile(pose, (frame_count, 1, 1)), class_index)


def _label_frames(poses: Array, class_index: int) -> _LabeledFrames:
    """Label all `poses` with `class_index` and a progress of 0."""
    return poses, np.full(len(poses), class_index), np.zeros(len(poses))


def _make_transition(start_pose: Array, end_pose: Array, extra_frame_count: int) -> Array:
    """Interpolate from `start_pose` to `end_pose`, with more frames for a larger maximum joint displacement."""
    max_displacement = np.linalg.norm(end_pose - start_pose, axis=1).max()
    frame_count = int(max_displacement / TRANSITION_STEP_TRUNK_SIZES) + extra_frame_count
    return blend_poses(start_pose, end_pose, np.arange(1, frame_count + 1) / (frame_count + 1))
