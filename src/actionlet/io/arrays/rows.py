"""Inference of the structure of unlabelled numeric rows, which are either one per frame or one per joint."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from actionlet.core import LAYOUTS, Array, Skeleton, resolve_skeleton
from actionlet.core.assumptions import AmbiguousConventionError
from actionlet.core.errors import InputError
from actionlet.core.pose_statistics import subsample_frames
from actionlet.io.conventions.conversion import compute_file_kind
from actionlet.io.conventions.layout_inference import (
    MAX_BONE_LENGTH_ERROR,
    find_best_layout,
    parse_channel_names,
    split_channels,
)
from actionlet.io.conventions.producers import CAD_60, MEDIAPIPE_HOLISTIC, SBU
from actionlet.io.conventions.raw_track import RawTrack, get_hand_joint_names
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import convert_to_seconds, repair_timestamps

# The distinct joint counts of the built-in skeleton layouts in `LAYOUTS`, in ascending order.
JOINT_COUNTS = sorted({len(layout) for layout in LAYOUTS.values()})
# The number of values per row in the format that tutorials for MediaPipe Holistic (a body, face and hand tracker) use,
# if the face is omitted: 33 body landmarks of 4 values, and 21 landmarks of 3 values for each hand.
_HOLISTIC_WIDTH_WITHOUT_FACE = 258
# All row widths that identify MediaPipe Holistic. Rows of 1662 or 1692 values have 468 or 478 face landmarks of 3
# values each between the pose and the hands.
_HOLISTIC_ROW_WIDTHS = (1662, 1692, _HOLISTIC_WIDTH_WITHOUT_FACE)
# The joint order of the CAD-60 data set: 11 joints with an orientation, followed by 4 joints without an orientation.
_CAD_60_JOINT_NAMES = str.split(
    "head neck spine left_shoulder left_elbow right_shoulder right_elbow left_hip left_knee right_hip right_knee "
    "left_wrist right_wrist left_ankle right_ankle"
)
# A column before the joint values is treated as a frame number or a time if more than this fraction of its row-to-row
# differences are non-negative.
_MIN_MONOTONIC_FRACTION = 0.9
# `_compute_split_cost` rates each way of dividing a row into leading columns (a frame number or a time) and joint
# values. It adds this penalty if a leading column is not monotonic, because such a column is probably a coordinate.
_NON_MONOTONIC_PENALTY = 0.1
# The number of leading rows that `group_rows_into_frames` searches for a period (the number of rows per frame).
_PERIOD_SAMPLE_ROW_COUNT = 3000
# The numbers of rows per frame that `_detect_row_period` tests, for a file with one row per joint.
_CANDIDATE_PERIODS = range(4, 140)


def parse_numeric_rows(rows: Array, path: Path, options: ReadOptions) -> list[RawTrack]:
    """Infer how the columns of `rows` divide into joints, by matching bone lengths to a known skeleton layout.

    Parameters
    ----------
    rows
        Shape (n_rows, n_columns). A row has up to two leading columns, such as a frame number and a time, and
        then the channels of each joint. A row of at most four columns is a single joint.
    path
        The source file.
    options
        Reader options. If given, `skeleton` sets the number of joints and `channels` the number of values per joint.

    Returns
    -------
    list of RawTrack
        One track per person.

    Raises
    ------
    AmbiguousConventionError
        If no division of the columns into joints matches a skeleton layout.
    """
    row_count, column_count = rows.shape
    if column_count <= 4:
        return [group_rows_into_frames(RawTrack(path, rows[:, None], is_channel_order_known=False))]
    if not options.skeleton and (producer_tracks := _parse_known_producer_rows(rows, path)):
        return producer_tracks
    skeleton = resolve_skeleton(options.skeleton) if options.skeleton else None
    joint_counts = [len(skeleton)] if skeleton else JOINT_COUNTS
    channel_counts = [len(parse_channel_names(options.channels))] if options.channels else range(2, 5)
    candidate_splits = []
    for leading_column_count, joint_count, channel_count in product(range(3), joint_counts, channel_counts):
        if row_count and column_count == leading_column_count + joint_count * channel_count:
            positions = rows[:, leading_column_count:].reshape(row_count, joint_count, channel_count)
            track = RawTrack(path, positions, is_channel_order_known=False)
            leading_columns = rows[:, :leading_column_count]
            split_cost = _compute_split_cost(track, leading_columns, skeleton, options)
            candidate_splits.append((split_cost, track, leading_columns))
    if not candidate_splits:
        raise _make_unknown_layout_error(path, column_count)
    split_cost, track, leading_columns = min(candidate_splits, key=lambda candidate: candidate[0])
    if split_cost > MAX_BONE_LENGTH_ERROR and not skeleton:
        raise _make_unknown_layout_error(path, column_count)
    return [_apply_leading_timestamps(track, leading_columns)]


def _make_unknown_layout_error(path: Path, column_count: int) -> AmbiguousConventionError:
    """Create the error for rows of `column_count` values that cannot be divided into the joints of a known skeleton."""
    error = AmbiguousConventionError(
        f"{path}: has {column_count} unnamed columns, which match no known layout. "
        "Add a header with columns such as left_wrist_x, or pass `skeleton` and `channels`."
    )
    error.file_kind = ""
    error.assumptions = ()
    error.ambiguous_kind = "skeleton"
    return error


def _compute_split_cost(
    track: RawTrack, leading_columns: Array, skeleton: Skeleton | None, options: ReadOptions
) -> float:
    """Return the cost of splitting the rows into `leading_columns` and the joints of `track`. Lower is more likely.

    The cost is infinite if there are two leading columns and either is not monotonic. Otherwise it is 0 if
    `options.conventions` has a skeleton for files with the joint and channel counts of `track`. In all other cases
    it is the bone length error of `find_best_layout` (the deviation from a reference body's proportions) in 2D or 3D,
    whichever is lower, plus `_NON_MONOTONIC_PENALTY` for a non-monotonic leading column.
    """
    are_columns_monotonic = True
    if len(leading_columns) > 1:
        monotonic_fractions = (np.diff(leading_columns, axis=0) >= 0).mean(axis=0)
        are_columns_monotonic = bool((monotonic_fractions > _MIN_MONOTONIC_FRACTION).all())
    if leading_columns.shape[1] == 2 and not are_columns_monotonic:
        return np.inf
    inherited_assumptions = options.conventions.get(compute_file_kind(track), ())
    if any(assumption.kind == "skeleton" and assumption.value for assumption in inherited_assumptions):
        return 0.0
    sampled_positions = subsample_frames(track.positions)
    if options.channels:
        sampled_positions = split_channels(sampled_positions, options.channels, track.path)[0]
    error_3d, _ = find_best_layout(sampled_positions[..., :3], skeleton)
    error_2d, _ = find_best_layout(sampled_positions[..., :2], skeleton)
    return min(error_3d, error_2d) + (0.0 if are_columns_monotonic else _NON_MONOTONIC_PENALTY)


def _parse_known_producer_rows(rows: Array, path: Path) -> list[RawTrack]:
    """Parse `rows` if their column count and values identify a known format, and otherwise return an empty list.

    The known formats are those of the pose estimator MediaPipe Holistic and of the data sets CAD-60 and SBU Kinect.
    """
    column_count = rows.shape[1]
    if column_count in _HOLISTIC_ROW_WIDTHS:
        return [_parse_holistic_rows(rows, path)]
    # In the CAD-60 data set, column 10 is the confidence of the first joint's orientation: 0, 0.5 or 1.
    if column_count == CAD_60.row_width and np.isin(rows[:, 10], (0, 0.5, 1)).all():
        return [_parse_cad_60_rows(rows, path)]
    # In the SBU Kinect data set, a frame number is followed by x, y and z for each joint, and x and y are image
    # coordinates between 0 and 1.
    if (
        column_count == SBU.row_width
        and 0 < np.median(rows[:, 1::3]) < 1
        and 0 < np.median(rows[:, 2::3]) < 1
    ):
        return _parse_sbu_rows(rows, path)
    return []


def _parse_holistic_rows(rows: Array, path: Path) -> RawTrack:
    """Parse MediaPipe Holistic rows, which start with the body's landmarks and end with those of both hands."""
    frame_count, column_count = rows.shape
    pose_landmarks = rows[:, : 33 * 4].reshape(frame_count, 33, 4)
    hand_landmarks = rows[:, -42 * 3 :].reshape(frame_count, 42, 3)
    joint_names = [
        *LAYOUTS["mediapipe"].joints,
        *get_hand_joint_names("left", has_body=True),
        *get_hand_joint_names("right", has_body=True),
    ]
    has_face = column_count > _HOLISTIC_WIDTH_WITHOUT_FACE
    return RawTrack(
        path,
        positions=np.hstack([pose_landmarks[..., :3], hand_landmarks]),
        skeleton=joint_names,
        confidence=np.hstack([pose_landmarks[..., 3], np.ones((frame_count, 42))]),
        producer=MEDIAPIPE_HOLISTIC,
        notes=("the face landmarks are not used",) if has_face else (),
    )


def _parse_cad_60_rows(rows: Array, path: Path) -> RawTrack:
    """Parse rows of the CAD-60 data set: a frame number, 11 joints with an orientation and 4 joints without one."""
    frame_count = len(rows)
    # Each of the first 11 joints has 14 values: a 3 x 3 rotation matrix, the matrix's confidence, x, y, z and the
    # position's confidence. `[..., 10:]` keeps the last 4 values, which are all that the other 4 joints have.
    oriented_joints = rows[:, 1:155].reshape(frame_count, 11, 14)[..., 10:]
    unoriented_joints = rows[:, 155:].reshape(frame_count, 4, 4)
    positions = np.hstack([oriented_joints, unoriented_joints])[..., :3]
    return RawTrack(path, positions, skeleton=list(_CAD_60_JOINT_NAMES), producer=CAD_60)


def _parse_sbu_rows(rows: Array, path: Path) -> list[RawTrack]:
    """Parse rows of a frame number and two people of 15 joints each."""
    # The SBU Kinect data set normalises x and y to between 0 and 1, but stores z at a different scale, so z is dropped.
    positions_per_person = rows[:, 1:].reshape(len(rows), 2, 15, 3)[..., :2].swapaxes(0, 1)
    return [
        RawTrack(path, positions, skeleton="openni-15", person=str(person_number), producer=SBU)
        for person_number, positions in enumerate(positions_per_person, 1)
    ]


def group_rows_into_frames(track: RawTrack) -> RawTrack:
    """Group rows of one point each into frames, if the points are periodic.

    When each frame lists its joints in the same order, rows that are one frame apart are much closer in space
    than adjacent rows.

    Parameters
    ----------
    track
        A track whose positions have shape (n_rows, 1, n_channels).

    Returns
    -------
    RawTrack
        A track with positions of shape (n_frames, n_joints, n_channels), or `track` itself for a single joint.
    """
    row_count = len(track.positions)
    joint_count = _detect_row_period(track.positions)
    if joint_count is None:
        is_single_frame = row_count in JOINT_COUNTS and not track.skeleton
        joint_count = row_count if is_single_frame else 1
    if row_count % joint_count:
        raise InputError(
            f"{track.path}: expected {joint_count} rows per frame, but the last frame has "
            f"{row_count % joint_count}. The file may be truncated."
        )
    if joint_count == 1:
        return track
    confidence = None if track.confidence is None else track.confidence.reshape(-1, joint_count)
    positions = track.positions.reshape(-1, joint_count, track.positions.shape[2])
    return replace(track, positions=positions, skeleton=None, confidence=confidence)


def _detect_row_period(positions: Array) -> int | None:
    """Return the number of rows per frame, or None if the rows are not periodic.

    The result is the smallest of `_CANDIDATE_PERIODS` for which points that many rows apart are on average over
    three times closer than points in adjacent rows.
    """
    points = np.nan_to_num(positions[:_PERIOD_SAMPLE_ROW_COUNT, 0, :2].astype(float))
    testable_periods = [period for period in _CANDIDATE_PERIODS if 2 * period <= len(points)]
    mean_distances_by_lag = {
        lag: np.abs(points[lag:] - points[:-lag]).mean()
        for lag in (1, *testable_periods)
        if lag < len(points)
    }
    return next(
        (
            period
            for period in testable_periods
            if mean_distances_by_lag[period] < mean_distances_by_lag[1] / 3
        ),
        None,
    )


def _apply_leading_timestamps(track: RawTrack, leading_columns: Array) -> RawTrack:
    """Return `track` with the times from the first column of `leading_columns` that holds timestamps, if any.

    `leading_columns`, shape (n_rows, n_columns), are the columns that precede the joint values in each row.
    """
    for timestamps in leading_columns.T:
        if not np.isfinite(timestamps).all():
            continue
        notes: list[str] = []
        if relative_times := convert_to_seconds(timestamps, "", notes, source_location=track.path):
            row_indices, times = repair_timestamps(
                relative_times.seconds, track.positions, str(track.path), notes
            )
            return replace(
                track.select_rows(row_indices),
                times=times,
                clock_start=relative_times.start_seconds,
                notes=tuple(notes),
            )
    return track
