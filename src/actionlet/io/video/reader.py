"""Reader for colour video. Pose estimation is slow, so landmarks are cached under a digest of the file's content."""

import re
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.assumptions import Assumption
from actionlet.core.cache import get_cache_directory, load_or_compute, trim_cache
from actionlet.core.errors import InputError, NoPersonDetectedError
from actionlet.core.progress import track_progress
from actionlet.io.files import compute_file_digest
from actionlet.io.options import ReadOptions
from actionlet.io.tracking import associate_detections
from actionlet.io.video import model_bundles
from actionlet.io.video.decoding import decode_frames
from actionlet.io.video.tracker import LandmarkResult, Tracker, TrackingTargets, parse_tracking_targets
from actionlet.io.video.world_coordinates import compute_world_poses, get_target_skeleton

VIDEO_FILENAME_PATTERN = r".*\.(mp4|m4v|mov|avi|webm)"
# The `Clip.file_kind` of video. A saved model stores the reader settings of its training videos, such as `track`,
# with `FILE_KIND` as the key. If the string changed, those settings would not be found in existing model files.
FILE_KIND = "colour video"
# The default number of frames per second on which poses are estimated. It equals `SPOTTING_FPS` in
# `actionlet.spotting.frame_features`, the frame rate that is used to find actions in a long recording.
DEFAULT_SAMPLING_FPS = 15
# Increment `_CACHE_VERSION` to invalidate the landmark cache whenever a code change alters the landmarks.
_CACHE_VERSION = 1


def is_video_file(path: Path) -> bool:
    """Return whether a file name has the extension of a colour video format.

    Parameters
    ----------
    path
        The file, which is not opened.

    Returns
    -------
    bool
        True if the name matches `VIDEO_FILENAME_PATTERN`, ignoring case.
    """
    return bool(re.fullmatch(f"(?is){VIDEO_FILENAME_PATTERN}", path.name))


def resolve_track_assumption(options: ReadOptions) -> Assumption:
    """Determine whether to track bodies, hands or both.

    Parameters
    ----------
    options
        Reader options. If `track` is unset, its value is taken from `conventions`, which holds the reader settings of
        other files, such as a model's training videos.

    Returns
    -------
    Assumption
        The resolved `track` option, "body" by default, and the source of that value. `is_binding` is True, so any
        video that is read with this `Assumption` in `options.conventions` uses the same value, regardless of its
        content.
    """
    if options.track:
        return Assumption("track", options.track, "flag", is_binding=True)
    video_assumptions = options.conventions.get(FILE_KIND, ())
    inherited_value = next(
        (assumption.value for assumption in video_assumptions if assumption.kind == "track"), None
    )
    if inherited_value:
        return Assumption("track", inherited_value, options.conventions_source, is_binding=True)
    return Assumption("track", "body", "default", is_binding=True)


def read_video(path: Path, options: ReadOptions) -> list[Clip]:
    """Estimate the poses in a colour video.

    Parameters
    ----------
    path
        The video file.
    options
        Reader options. `track` selects bodies or hands, and `fps` sets the sampling rate.

    Returns
    -------
    list of Clip
        One clip per person, with positions in metres.

    Raises
    ------
    NoPersonDetectedError
        If nothing is detected in any sampled frame.
    """
    track_assumption = resolve_track_assumption(options)
    targets = parse_tracking_targets(track_assumption.value)
    times, body_landmarks, hand_landmarks = extract_landmarks(path, options)
    poses_by_frame = [
        compute_world_poses(LandmarkResult(bodies, hands))
        for bodies, hands in zip(body_landmarks, hand_landmarks, strict=True)
    ]
    if not any(map(len, poses_by_frame)):
        target_name = "person" if targets.body_count else "hand"
        raise NoPersonDetectedError(
            path, f"no {target_name} was detected in any of the {len(poses_by_frame)} sampled frames"
        )
    return [
        Clip(
            positions,
            get_target_skeleton(targets),
            times=times,
            name=str(path),
            person=str(person_number),
            assumptions=[track_assumption],
            file_kind=FILE_KIND,
        )
        for person_number, positions in enumerate(associate_detections(poses_by_frame, path), 1)
    ]


def extract_landmarks(path: Path, options: ReadOptions) -> list[Array]:
    """Load a video's MediaPipe landmarks from the cache, or detect and cache them.

    Parameters
    ----------
    path
        The video file.
    options
        Reader options. `track` selects bodies or hands, and `fps` sets the sampling rate.

    Returns
    -------
    times : ndarray
        The time of each sampled frame in seconds, shape (n_frames,).
    body_landmarks : ndarray
        Shape (n_frames, n_bodies, 33, 6). `LandmarkResult` describes the last axis.
    hand_landmarks : ndarray
        Shape (n_frames, n_hands, 21, 6).
    """
    targets = parse_tracking_targets(resolve_track_assumption(options).value)
    sampling_fps = options.fps or DEFAULT_SAMPLING_FPS
    tracker_fingerprint = model_bundles.compute_tracker_fingerprint()
    cache_key = (
        f"{_CACHE_VERSION} {tracker_fingerprint} {targets} {sampling_fps:g} {compute_file_digest(path)}"
    )
    cache_directory = get_cache_directory("poses")
    times_and_landmarks, is_cache_miss = load_or_compute(
        cache_directory, cache_key, lambda: _detect_video_landmarks(path, targets, sampling_fps)
    )
    if is_cache_miss:
        trim_cache(cache_directory)
    return times_and_landmarks


def _detect_video_landmarks(path: Path, targets: TrackingTargets, sampling_fps: float) -> list[Array]:
    """Run the tracker on each sampled frame, and return the three arrays that `extract_landmarks` describes."""
    # The video is opened before the tracker is created, so an invalid file is rejected without loading the models.
    estimated_frame_count, frames = decode_frames(path, sampling_fps)
    with Tracker(targets) as tracker:
        frame_results = [
            (time_seconds, *tracker.detect_landmarks(time_seconds, image))
            for time_seconds, image in track_progress(frames, path.name, estimated_frame_count)
        ]
    if not frame_results:
        raise InputError(f"{path}: has no video frames.")
    return [np.array(column) for column in zip(*frame_results, strict=True)]
