"""Recordings with several people: association of detections into tracks, track merging and person selection."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.arrays import compute_nanquantile
from actionlet.core.assumptions import Assumption
from actionlet.core.errors import InputError, NoPersonDetectedError, format_list
from actionlet.core.person_pairs import compute_total_motion
from actionlet.io.conventions.layout_inference import MAX_BONE_LENGTH_ERROR, compute_layout_errors
from actionlet.io.conventions.raw_track import RawTrack, get_hand_joint_names
from actionlet.io.conventions.sentinels import mask_sentinel_positions

# The limit on person IDs in one file. A higher count means that an unrelated column was misread as the person ID.
MAX_PEOPLE_PER_FILE = 1000
# The limit on detections in one frame. A higher count means that the file's structure was misread.
MAX_PEOPLE_PER_FRAME = 64
# The landmarks of a MediaPipe or OpenPose hand: the wrist, and four for each finger.
HAND_LANDMARK_COUNT = 21
# A track fragment is the part of one person's motion that a tracker recorded under one ID. Two fragments are merged
# only if the last pose of the earlier fragment is closer than this distance to the first pose of the later fragment. A
# larger distance is assumed to indicate two different people.
MAX_FRAGMENT_DISTANCE_METERS = 0.4
# The longest time between the end of one track fragment and the start of the next at which they are merged. After a
# longer gap, another person could have moved to the same position.
MAX_FRAGMENT_GAP_SECONDS = 1.0
# The longest overlap at which two track fragments are merged. Fragments of one person may share a few frames.
MAX_FRAGMENT_OVERLAP_SECONDS = 0.2


def associate_detections(frames: Sequence[Array], path: Path) -> list[Array]:
    """Group detections without person IDs into tracks, by distance to each track's last known pose.

    Parameters
    ----------
    frames
        The detections of each frame, each array of shape (n_detections, n_joints, n_axes).
    path
        The source file, for error messages.

    Returns
    -------
    list of ndarray
        One track per person, shape (n_frames, n_joints, n_axes), with NaN where the person is not detected.

    Raises
    ------
    NoPersonDetectedError
        If no frame has a detection.
    """
    track_count = max(len(detections) for detections in frames)
    check_person_count(track_count, path, MAX_PEOPLE_PER_FRAME)
    pose_shape = next((detections.shape[1:] for detections in frames if len(detections)), None)
    if pose_shape is None:
        raise NoPersonDetectedError(path)
    tracks = np.full((track_count, len(frames), *pose_shape), np.nan, dtype=np.float32)
    last_poses = np.full((track_count, *pose_shape), np.nan)
    for frame_index, detections in enumerate(frames):
        if len(detections):
            track_indices = match_detections_to_tracks(detections, last_poses) if track_count > 1 else [0]
            tracks[track_indices, frame_index] = detections
            last_poses[track_indices] = np.where(np.isnan(detections), last_poses[track_indices], detections)
    return list(tracks)


def match_detections_to_tracks(detections: Array, last_poses: Array) -> Array:
    """Assign each detection to a distinct track, minimising the total of their mean joint distances in x and y.

    Parameters
    ----------
    detections
        The poses in one frame, shape (n_detections, n_joints, n_axes).
    last_poses
        Each track's last valid joint positions, shape (n_tracks, n_joints, n_axes), with NaN for joints that
        were never detected. `n_tracks` is at least `n_detections`.

    Returns
    -------
    ndarray
        The track index of each detection, shape (n_detections,).
    """
    from scipy.optimize import linear_sum_assignment

    joint_distances = np.linalg.norm(detections[:, None, :, :2] - last_poses[None, ..., :2], axis=-1)
    is_valid = np.isfinite(joint_distances)
    assignment_costs = np.where(is_valid, joint_distances, 0).sum(axis=-1) / np.maximum(
        is_valid.sum(axis=-1), 1
    )
    # The distance from a detection to a track is undefined if they share no valid joint, as for a track without any
    # detection yet. Such a pair gets a cost above all others, so that tracks with a known pose are preferred.
    assignment_costs[~is_valid.any(axis=-1)] = 2 * assignment_costs.max() + 1
    return linear_sum_assignment(assignment_costs)[1]


def merge_track_fragments(clips: Sequence[Clip]) -> list[Clip]:
    """Concatenate each track with a later track that starts where and when it ends.

    A tracker assigns a new ID when it loses a person and detects them again, which fragments their track.

    Parameters
    ----------
    clips
        One skeleton clip per tracker ID, in metres and on a common time axis.

    Returns
    -------
    list of Clip
        One clip per person, ordered by start time.
    """
    merged_clips: list[Clip] = []
    for fragment in sorted(clips, key=lambda clip: clip.times[0]):
        fragment_distances = [
            _compute_fragment_distance(earlier_clip, fragment) for earlier_clip in merged_clips
        ]
        if min(fragment_distances, default=np.inf) < MAX_FRAGMENT_DISTANCE_METERS:
            nearest_index = int(np.argmin(fragment_distances))
            earlier_clip = merged_clips[nearest_index]
            is_new_frame = fragment.times > earlier_clip.times[-1]
            new_positions = np.asarray(fragment.positions)[is_new_frame]
            merged_clips[nearest_index] = earlier_clip.replace(
                positions=np.concatenate([np.asarray(earlier_clip.positions), new_positions]),
                times=np.r_[earlier_clip.times, fragment.times[is_new_frame]],
            )
        else:
            merged_clips.append(fragment)
    return merged_clips


def _compute_fragment_distance(earlier_clip: Clip, later_clip: Clip) -> float:
    """Return the median joint distance from the last frame of `earlier_clip` to the first frame of `later_clip`.

    The result is infinite if the clips are not consecutive in time, or if those frames share no valid joint.
    """
    assert earlier_clip.positions is not None
    assert later_clip.positions is not None
    gap_seconds = later_clip.times[0] - earlier_clip.times[-1]
    is_consecutive = -MAX_FRAGMENT_OVERLAP_SECONDS < gap_seconds < MAX_FRAGMENT_GAP_SECONDS
    if not is_consecutive or later_clip.times[-1] <= earlier_clip.times[-1]:
        return np.inf
    joint_distances = np.linalg.norm(later_clip.positions[0] - earlier_clip.positions[-1], axis=1)
    return float(np.nan_to_num(compute_nanquantile(joint_distances, 0.5), nan=np.inf))


def merge_hand_tracks(raw_tracks: list[RawTrack]) -> list[RawTrack]:
    """Merge a pair of single-hand tracks into one track of a person's two hands.

    The person is assumed to face the camera, which shows their left hand on the right of the image. The hand whose
    wrist has the larger median x coordinate is therefore the left hand.

    Parameters
    ----------
    raw_tracks
        The tracks of one file.

    Returns
    -------
    list of RawTrack
        The merged track if `raw_tracks` is two hands without joint names, and otherwise `raw_tracks` itself.
    """
    if not _is_hand_pair(raw_tracks):
        return raw_tracks
    left_track, right_track = sorted(
        raw_tracks, key=lambda track: -compute_nanquantile(track.positions[:, 0, 0], 0.5)
    )
    confidence = None
    if left_track.confidence is not None and right_track.confidence is not None:
        confidence = np.hstack([left_track.confidence, right_track.confidence])
    merged_track = replace(
        left_track,
        positions=np.hstack([left_track.positions, right_track.positions]),
        skeleton=[
            *get_hand_joint_names("left", has_body=False),
            *get_hand_joint_names("right", has_body=False),
        ],
        confidence=confidence,
        person="1",
        notes=("the two hands were merged into one person, who is assumed to face the camera",),
    )
    return [merged_track]


def _is_hand_pair(raw_tracks: list[RawTrack]) -> bool:
    """Return whether `raw_tracks` is two equally shaped tracks without joint names, with the proportions of a hand."""
    if len(raw_tracks) != 2:
        return False
    first_positions = raw_tracks[0].positions
    for track in raw_tracks:
        if track.positions.shape[1] != HAND_LANDMARK_COUNT or track.skeleton:
            return False
        if track.positions.shape != first_positions.shape or not track.positions.any():
            return False
    layout_errors = compute_layout_errors(first_positions[..., :3], ["mediapipe-hand"])
    return not layout_errors["mediapipe-hand"] > MAX_BONE_LENGTH_ERROR


def check_person_count(person_count: int, path: Path, max_people: int = MAX_PEOPLE_PER_FILE) -> None:
    """Check that a file does not contain too many people.

    Parameters
    ----------
    person_count
        The number of people in the file.
    path
        The file, for the error message.
    max_people
        The inclusive limit.

    Raises
    ------
    InputError
        If `person_count` exceeds `max_people`.
    """
    if person_count > max_people:
        raise InputError(f"{path}: contains {person_count} people, which exceeds the limit of {max_people}.")


def select_person(clips: Sequence[Clip], person: str | None) -> Clip:
    """Select one person's clip from a recording.

    Parameters
    ----------
    clips
        One clip per person.
    person
        The person's ID, or None to select the person with the most motion.

    Returns
    -------
    Clip
        The selected clip, with the remaining clips in `others`. An automatic selection is recorded as an assumption.
    """
    person_ids = [clip.person for clip in clips]
    if person is not None:
        if str(person) not in person_ids:
            raise InputError(
                f"{clips[0].name}: has no person {person!r}. Its person IDs are {format_list(person_ids)}. "
                "In a manifest, the performer's ID belongs in the subject column."
            )
        return attach_other_people(clips[person_ids.index(str(person))], clips)
    if len(clips) == 1:
        return clips[0]
    selected_clip = attach_other_people(max(clips, key=_compute_selection_score), clips)
    evidence = (
        f"the file has people {format_list(person_ids)}: person {selected_clip.person} has the most motion"
    )
    assumption = Assumption(kind="person", value=selected_clip.person, source="body", evidence=evidence)
    return selected_clip.replace(
        notes=(*selected_clip.notes, assumption.description),
        assumptions=(*selected_clip.assumptions, assumption),
    )


def attach_other_people(clip: Clip, all_clips: Sequence[Clip]) -> Clip:
    """Store the clips of a recording's other people in one person's clip.

    Parameters
    ----------
    clip
        One element of `all_clips`.
    all_clips
        One clip per person in the recording.

    Returns
    -------
    Clip
        A copy of `clip` with `people` and `others` set, or `clip` itself if there is no other person.
    """
    other_clips = [person_clip for person_clip in all_clips if person_clip is not clip]
    if not other_clips:
        return clip
    return clip.replace(people=[person_clip.person for person_clip in all_clips], others=other_clips)


def _compute_selection_score(clip: Clip) -> float:
    """Return the total motion of `clip`. For a clip of one frame, return the size of the pose instead."""
    assert clip.positions is not None
    if clip.n_frames > 1:
        return compute_total_motion(clip.positions, clip.fps)
    valid_points = clip.positions[~np.isnan(clip.positions[..., 0])]
    return float(np.ptp(valid_points, axis=0).sum()) if len(valid_points) else 0.0


def check_single_person(positions: Array, path: Path) -> None:
    """Check that the rows of a table without a person column do not alternate between people.

    The test samples 24 windows of 5 consecutive rows. A window alternates if its second pose is over a sixth of the
    body size away from its first pose, and a later pose in the window is over 8 times closer to the first pose.

    Parameters
    ----------
    positions
        Joint positions, shape (n_rows, n_joints, n_axes). Fewer than 12 rows or 5 joints always pass.
    path
        The source file, for the error message.

    Raises
    ------
    InputError
        If over 30% of the sampled windows of rows alternate.
    """
    if len(positions) < 12:
        return
    window_length = 5
    window_starts = np.linspace(0, len(positions) - window_length, num=24).astype(int)
    position_windows = mask_sentinel_positions(positions[window_starts[:, None] + np.arange(window_length)])
    # A change of person displaces every joint, whereas a tracking error displaces only some joints. Taking the minimum
    # displacement over the joints therefore ignores tracking errors.
    min_joint_displacements = np.fmin.reduce(
        np.abs(position_windows[:, 1:] - position_windows[:, :1]).sum(axis=3), axis=2
    )
    first_poses = position_windows[:, 0]
    body_sizes = np.fmax.reduce(
        np.fmax.reduce(first_poses, axis=1) - np.fmin.reduce(first_poses, axis=1), axis=1
    )
    is_large_step = min_joint_displacements[:, 0] > body_sizes / 6
    is_reversed_later = min_joint_displacements[:, 0] > 8 * np.fmin.reduce(
        min_joint_displacements[:, 1:], axis=1
    )
    if positions.shape[1] > 4 and (is_large_step & is_reversed_later).mean() > 0.3:
        raise InputError(f"{path}: the rows alternate between different people. Add a person column.")
