"""Group the per-frame detections of a pose estimator into tracks. A track is one person's poses over time."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError, NoPersonDetectedError
from actionlet.io.conventions.raw_track import RawTrack, resolve_joint_labels
from actionlet.io.timestamps import RelativeTimes, convert_to_seconds, repair_timestamps
from actionlet.io.tracking import associate_detections, check_person_count, merge_hand_tracks


class Detection(NamedTuple):
    """One body or hand in one frame.

    Attributes
    ----------
    points
        Joint values, shape (n_joints, n_channels).
    has_scores
        True if the channels of `points` are known to be x, y, optionally z, and a confidence score.
    joint_names
        The name of each row of `points`, if the file names them.
    person_id
        The person's ID, or None if the pose estimator assigns no IDs.
    """

    points: Array
    has_scores: bool = False
    joint_names: tuple[str, ...] | None = None
    person_id: str | None = None


class Timestamp(NamedTuple):
    """A frame's timestamp, before conversion to seconds.

    Attributes
    ----------
    value
        The time in the file's unit.
    unit_hint
        The unit suffix of the timestamp's JSON key, such as "ms" for "time_ms". If `unit_hint` names no unit,
        `convert_to_seconds` infers the unit from the intervals between frames.
    """

    value: float
    unit_hint: str


class DetectionFrame(NamedTuple):
    """All the detections in one frame.

    Attributes
    ----------
    frame_number
        The frame's number in the source video. Numbers need not be consecutive.
    detections
        The detected bodies or hands. It is empty if there are none.
    timestamp
        The frame's timestamp, if the file has one.
    """

    frame_number: float
    detections: list[Detection]
    timestamp: Timestamp | None = None


def build_raw_tracks(frames: Sequence[DetectionFrame], template: RawTrack) -> list[RawTrack]:
    """Build one track per person from per-frame detections.

    Detections are grouped by `person_id` if every detection has an ID that is unique in its frame, and otherwise by
    proximity.

    Parameters
    ----------
    frames
        The frames, in any order. Frames without detections are dropped.
    template
        File-level metadata, such as `path` and `fps`, that is copied into every track.

    Returns
    -------
    list of RawTrack
        One track per person. `merge_hand_tracks` combines the separate tracks of two hands into one person's track.

    Raises
    ------
    NoPersonDetectedError
        If no frame has a detection.
    """
    path = template.path
    frames = sorted((frame for frame in frames if frame.detections), key=lambda frame: frame.frame_number)
    if not frames:
        raise NoPersonDetectedError(path)
    has_scores = frames[0].detections[0].has_scores
    joint_names = _collect_joint_names(frames)
    points_by_person = _group_points_by_person(frames, joint_names, path)
    skeleton, joint_order = (
        resolve_joint_labels(joint_names) if joint_names else (template.skeleton, slice(None))
    )
    notes: list[str] = []
    times = _convert_timestamps(frames, notes, path)
    relative_frame_numbers = np.array([frame.frame_number - frames[0].frame_number for frame in frames])
    # `timeline` is in seconds if `_convert_timestamps` returned times, and otherwise in frames since the first frame.
    timeline = times.seconds if times else relative_frame_numbers
    tracks = []
    for person_id, (frame_indices, points) in points_by_person.items():
        selected_row_indices, track_timeline = repair_timestamps(
            timeline[frame_indices], points, str(path), notes
        )
        points = points[selected_row_indices][:, joint_order]
        track = replace(
            template,
            positions=points,
            skeleton=skeleton,
            person=person_id,
            is_channel_order_known=has_scores,
            notes=tuple(dict.fromkeys(notes)),
        )
        if has_scores:
            track = replace(track, positions=points[..., :-1], confidence=points[..., -1])
        if times:
            track = replace(track, times=track_timeline, clock_start=times.start_seconds)
        else:
            track = replace(track, frame_numbers=track_timeline)
        tracks.append(track)
    return merge_hand_tracks(tracks)


def _collect_joint_names(frames: Sequence[DetectionFrame]) -> list[str]:
    """Return the distinct joint names of all detections, in order of first occurrence."""
    joint_names = (
        name for frame in frames for detection in frame.detections for name in detection.joint_names or ()
    )
    return list(dict.fromkeys(joint_names))


def _convert_timestamps(
    frames: Sequence[DetectionFrame], notes: list[str], path: Path
) -> RelativeTimes | None:
    """Convert the timestamps to seconds, and append any note about the inferred unit to `notes`.

    Return None if a frame has no timestamp, or if `convert_to_seconds` finds that the timestamps are constant or are
    frame numbers.
    """
    timestamps = [frame.timestamp for frame in frames if frame.timestamp]
    if len(timestamps) < len(frames):
        return None
    timestamp_values = np.array([timestamp.value for timestamp in timestamps])
    return convert_to_seconds(timestamp_values, timestamps[0].unit_hint, notes, source_location=path)


def _group_points_by_person(
    frames: Sequence[DetectionFrame], joint_names: list[str], path: Path
) -> dict[str, tuple[Array, Array]]:
    """Map each person's ID to a pair: indices into `frames`, and that person's joint values in those frames.

    The joint values have shape (n_indices, n_joints, n_channels).
    """
    points_by_frame = [
        [_align_joints(detection, joint_names) for detection in frame.detections] for frame in frames
    ]
    if len({points.shape for frame_points in points_by_frame for points in frame_points}) > 1:
        raise InputError(
            f"{path}: the number of landmarks differs between detections. Store each hand as a separate list."
        )
    ids_by_frame = [[detection.person_id for detection in frame.detections] for frame in frames]
    has_unique_ids = all(
        None not in person_ids and len(set(person_ids)) == len(person_ids) for person_ids in ids_by_frame
    )
    if has_unique_ids:
        return _group_points_by_id(ids_by_frame, points_by_frame, path)
    tracks = associate_detections([np.array(frame_points) for frame_points in points_by_frame], path)
    return {
        str(person_number): (np.arange(len(frames)), track) for person_number, track in enumerate(tracks, 1)
    }


def _align_joints(detection: Detection, joint_names: list[str]) -> Array:
    """Return the detection's points in the order of `joint_names`, with NaN for the joints that it omits."""
    if not detection.joint_names or list(detection.joint_names) == joint_names:
        return detection.points
    points = np.full((len(joint_names), detection.points.shape[1]), np.nan)
    points[[joint_names.index(name) for name in detection.joint_names]] = detection.points
    return points


def _group_points_by_id(
    ids_by_frame: list[list[str | None]], points_by_frame: list[list[Array]], path: Path
) -> dict[str, tuple[Array, Array]]:
    """Map each tracker-assigned ID to the indices of the frames that contain it and its points in those frames."""
    poses_by_person: dict[str, dict[int, Array]] = {}
    for frame_index, (person_ids, frame_points) in enumerate(zip(ids_by_frame, points_by_frame, strict=True)):
        for person_id, points in zip(person_ids, frame_points, strict=True):
            poses_by_person.setdefault(str(person_id), {})[frame_index] = points
    check_person_count(len(poses_by_person), path)
    return {
        person_id: (np.array(list(pose_by_frame)), np.array(list(pose_by_frame.values())))
        for person_id, pose_by_frame in poses_by_person.items()
    }
