"""Reading and writing of tables of joint positions.

A wide table has one row per frame, and a long table has one row per joint of each frame. The native format is
a wide table with an optional time column and columns such as left_wrist_x.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.atomic import write_atomically
from actionlet.core.errors import InputError
from actionlet.core.skeleton import MAX_JOINTS
from actionlet.io.arrays.rows import group_rows_into_frames
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.markers import split_marker_tracks
from actionlet.io.conventions.producers import detect_producer
from actionlet.io.conventions.raw_track import RawTrack, resolve_joint_labels
from actionlet.io.options import ReadOptions
from actionlet.io.tables.csv_writer import format_csv
from actionlet.io.tables.header import (
    CONFIDENCE_COLUMN_KEYS,
    JOINT_COLUMN_KEYS,
    PERSON_COLUMN_KEYS,
    ChannelColumns,
    find_joint_columns,
    find_long_format_columns,
    has_unlabeled_axes,
    is_long_format,
    parse_length_unit,
    validate_axes,
)
from actionlet.io.tables.headerless import read_headerless_table
from actionlet.io.tables.sheet import Sheet, find_sheet, normalize_column_name
from actionlet.io.tables.stacked_header import flatten_header, parse_title_settings
from actionlet.io.tables.time_columns import RowTiming, TimeColumns
from actionlet.io.timestamps import repair_timestamps
from actionlet.io.tracking import associate_detections, check_person_count, check_single_person

# The values of a textual tracking state column that mean a confidence of 0, as `normalize_column_name` returns them.
_UNTRACKED_STATES = ("nottracked", "not_tracked", "none", "false")
# The number of lines above the header that `detect_producer` searches to identify the program that wrote the file.
_SIGNATURE_LINE_COUNT = 12
# The number of leading characters of each line above the header that are passed to `detect_producer`.
_SIGNATURE_LINE_CHARACTERS = 300


class _PersonColumn(NamedTuple):
    """The parsed person column of a table.

    Attributes
    ----------
    person_ids
        The distinct IDs, in order of first appearance.
    person_indices
        Each row's index into `person_ids`, shape (n_rows,). None if the table has no person column.
    """

    person_ids: list[str]
    person_indices: Array | None


def read_clip_table(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a wide, long or headerless table of joint positions.

    Parameters
    ----------
    path
        A delimited text file or a workbook.
    options
        Reader options.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    sheet = find_sheet(path, _is_clip_header)
    if sheet is None:
        return read_headerless_table(path, options)
    title_text = "".join(
        line[:_SIGNATURE_LINE_CHARACTERS] + "\n" for line in sheet.title_lines[:_SIGNATURE_LINE_COUNT]
    )
    producer = detect_producer(title_text + sheet.header_line)
    fps, units = parse_title_settings(sheet)
    sheet = flatten_header(sheet)
    template_track = RawTrack(path, positions=np.empty(0), fps=fps, units=units, producer=producer)
    parse_table = _parse_long_table if is_long_format(sheet.column_keys) else _parse_wide_table
    return apply_conventions(parse_table(sheet, template_track), options)


def _is_clip_header(cells: list[str]) -> bool:
    """Return whether `cells` name the coordinate columns of a wide or a long table."""
    # Every header with coordinate columns contains the letter x, so this cheap test rejects most other lines.
    if not any("x" in cell or "X" in cell for cell in cells):
        return False
    column_keys = [normalize_column_name(cell) for cell in cells]
    return is_long_format(column_keys) or has_unlabeled_axes(column_keys) or bool(find_joint_columns(cells))


def _parse_wide_table(sheet: Sheet, template_track: RawTrack) -> list[RawTrack]:
    """Return one track per person of a wide table. `template_track` supplies the path, fps, units and producer."""
    joint_columns = find_joint_columns(sheet.header)
    if not joint_columns:
        raise InputError(f"{sheet.path}: has x and y columns, but no header line with their joint names.")
    axes = validate_axes(joint_columns, sheet.path)
    joint_labels = list(joint_columns)
    joint_names, joint_order = resolve_joint_labels(joint_labels)
    person_column = _read_person_column(sheet)
    columns_per_joint = [joint_columns[joint_labels[joint_index]] for joint_index in joint_order]
    positions, confidence, timing = _read_joint_values(
        sheet, columns_per_joint, axes, rows_per_frame=len(person_column.person_ids)
    )
    units = parse_length_unit(sheet.header, columns_per_joint) or template_track.units
    table_track = replace(
        template_track, positions=positions, skeleton=joint_names, confidence=confidence, units=units
    )
    if len(joint_columns) == 1 and timing.values is None:
        return [group_rows_into_frames(table_track)]
    # The pose estimator SLEAP leaves the person column empty until it has tracked the detections. Rows with equal
    # `timing.values` are then different people, and are grouped into tracks by position.
    if person_column.person_ids == [""] and timing.values is not None and (np.diff(timing.values) == 0).any():
        return _associate_rows(table_track, timing)
    person_tracks = [
        _apply_timing(table_track.select_rows(row_indices), timing.select_rows(row_indices), person_id)
        for person_id, row_indices in _group_rows_by_person(person_column, len(positions))
    ]
    for person_track in person_tracks:
        check_single_person(person_track.positions, sheet.path)
    return [track for person_track in person_tracks for track in split_marker_tracks(person_track)]


def _associate_rows(table_track: RawTrack, timing: RowTiming) -> list[RawTrack]:
    """Group the rows of `table_track`, which are detections without person IDs, into one track per person."""
    row_order = np.argsort(timing.frame_keys, kind="stable")
    _, frame_start_indices = np.unique(timing.frame_keys[row_order], return_index=True)
    detections_per_frame = np.split(table_track.positions[row_order], frame_start_indices[1:])
    positions_per_person = associate_detections(detections_per_frame, table_track.path)
    frame_timing = timing.select_rows(row_order[frame_start_indices])
    return [
        _apply_timing(
            replace(table_track, positions=positions, confidence=None), frame_timing, str(person_number)
        )
        for person_number, positions in enumerate(positions_per_person, 1)
    ]


def _parse_long_table(sheet: Sheet, template_track: RawTrack) -> list[RawTrack]:
    """Return one track per person of a long table. `template_track` supplies the path, fps, units and producer."""
    sheet = _expand_repeated_columns(sheet)
    channel_columns = find_long_format_columns(sheet.column_keys) or {}
    axes = "xyz" if "z" in channel_columns else "xy"
    positions, confidence, timing = _read_joint_values(sheet, [channel_columns], axes, rows_per_frame=None)
    if timing.values is None:
        raise InputError(f"{sheet.path}: has one row per joint, but no frame or time column.")
    joint_labels, label_indices = _read_joint_column(sheet)
    joint_count = len(joint_labels)
    joint_names, joint_order = resolve_joint_labels(joint_labels)
    joint_indices = np.argsort(joint_order)[label_indices]
    units = parse_length_unit(sheet.header, [channel_columns]) or template_track.units
    person_tracks = []
    for person_id, row_indices in _group_rows_by_person(_read_person_column(sheet), len(positions)):
        _, first_row_indices, frame_indices = np.unique(
            timing.frame_keys[row_indices], return_index=True, return_inverse=True
        )
        frame_count = len(first_row_indices)
        row_count = len(row_indices)
        # A table with a row for every joint of every frame has `frame_count * joint_count` rows. If `row_count` is
        # under about 1/50 of that product, the frame or joint column was probably misidentified. Adding 10_000 exempts
        # tables in which the product is small.
        is_too_sparse = frame_count * joint_count > 50 * row_count + 10_000
        if joint_count > MAX_JOINTS or is_too_sparse:
            raise InputError(
                f"{sheet.path}: cannot be grouped into frames with the same joints: "
                f"{row_count} rows contain {frame_count} frames and {joint_count} joints."
            )
        flat_indices = frame_indices * joint_count + joint_indices[row_indices]
        if np.bincount(flat_indices).max() > 1:
            raise InputError(
                f"{sheet.path}: has several rows for one joint in one frame. Add a person column."
            )
        row_confidence = np.ones(row_count) if confidence is None else confidence[row_indices]
        # The last axis of `flat_values` has the coordinates, followed by the confidence.
        flat_values = np.full((frame_count * joint_count, len(axes) + 1), np.nan)
        flat_values[flat_indices] = np.c_[positions[row_indices, 0], row_confidence]
        joint_values = flat_values.reshape(frame_count, joint_count, -1)
        track = replace(
            template_track,
            positions=joint_values[..., :-1],
            skeleton=joint_names,
            confidence=joint_values[..., -1],
            units=units,
        )
        frame_timing = timing.select_rows(row_indices[first_row_indices])
        person_tracks.append(_apply_timing(track, frame_timing, person_id))
    return person_tracks


def _expand_repeated_columns(sheet: Sheet) -> Sheet:
    """Split rows that contain several joints into one row per joint.

    This applies to a header such as frame,joint,x,y whose rows repeat the group joint,x,y for every joint.
    Any other table is returned unchanged.
    """
    joint_column_index = sheet.find_column(*JOINT_COLUMN_KEYS) or 0
    group_length = len(sheet.header) - joint_column_index
    first_row = next((cells for _, cells in sheet.iter_raw_rows()), [])
    group_count, extra_cell_count = divmod(len(first_row) - joint_column_index, group_length)
    if group_count < 2 or extra_cell_count:
        return sheet
    expanded_rows = (
        [*cells[:joint_column_index], *cells[group_start : group_start + group_length]]
        for _, cells in sheet.iter_raw_rows()
        for group_start in range(joint_column_index, len(cells), group_length)
    )
    body_text = format_csv(expanded_rows, sheet.delimiter, should_escape_formulas=False)
    return replace(sheet, body_lines=body_text.splitlines(keepends=True))


def _read_joint_column(sheet: Sheet) -> tuple[list[str], Array]:
    """Return the distinct joint labels of a long table, and each row's index into them.

    Spellings with the same normalised form are one joint, which is labelled with the first spelling.
    """
    joint_column_index = sheet.find_column(*JOINT_COLUMN_KEYS) or 0
    spellings, spelling_indices = _factorize_cells(sheet.read_text_column(joint_column_index))
    _, label_index_by_spelling = _factorize_cells([normalize_column_name(spelling) for spelling in spellings])
    _, first_spelling_indices = np.unique(label_index_by_spelling, return_index=True)
    joint_labels = [spellings[spelling_index] for spelling_index in first_spelling_indices]
    return joint_labels, label_index_by_spelling[spelling_indices]


def _read_joint_values(
    sheet: Sheet, columns_per_joint: list[ChannelColumns], axes: str, rows_per_frame: int | None
) -> tuple[Array, Array | None, RowTiming]:
    """Parse the positions, the confidence scores and the timing together, to avoid repeated passes over the text.

    The positions have shape (n_rows, n_joints, n_axes). The scores have shape (n_rows, n_joints), and are None
    unless every joint has one. `rows_per_frame` is passed to `TimeColumns.compute_row_timing`.
    """
    first_row = next((cells for _, cells in sheet.iter_raw_rows()), None)
    if first_row is None:
        raise InputError(f"{sheet.path}: contains no frames.")
    # `first_row` is padded with empty cells so that any column index of `sheet.header` can index it. If the row has too
    # few cells, the error is raised later, when the columns are parsed.
    first_row += [""] * len(sheet.header)
    position_columns = [channel_columns[axis] for channel_columns in columns_per_joint for axis in axes]
    confidence_columns = _find_confidence_columns(columns_per_joint)
    time_columns = TimeColumns(sheet, first_row)
    cell_parsers = dict(time_columns.cell_parsers)
    if confidence_columns and _is_tracking_state(first_row[confidence_columns[0]]):
        cell_parsers |= dict.fromkeys(confidence_columns, _parse_tracking_state)
    rows = sheet.read_numeric_columns(
        position_columns + confidence_columns + time_columns.column_indices, cell_parsers
    )
    split_indices = np.cumsum([len(position_columns), len(confidence_columns)])
    coordinates, confidence, timestamps = np.split(rows, split_indices, axis=1)
    timing = time_columns.compute_row_timing(timestamps, rows_per_frame)
    positions = coordinates.reshape(len(rows), len(columns_per_joint), -1)
    return positions, confidence if confidence_columns else None, timing


def _find_confidence_columns(columns_per_joint: list[ChannelColumns]) -> list[int]:
    """Return each joint's column index for the first of `CONFIDENCE_COLUMN_KEYS` that all joints have, or []."""
    for channel in CONFIDENCE_COLUMN_KEYS:
        if all(channel in channel_columns for channel_columns in columns_per_joint):
            return [channel_columns[channel] for channel_columns in columns_per_joint]
    return []


def _is_tracking_state(cell: str) -> bool:
    """Return whether a confidence cell contains text, such as "Tracked", instead of a number."""
    compact_cell = cell.replace(" ", "").replace("_", "")
    return compact_cell.isalpha() and compact_cell.lower() != "nan"


def _parse_tracking_state(cell: str) -> float:
    """Convert a tracking state, such as "Tracked" or "NotTracked", to a confidence of 1 or 0."""
    return float(normalize_column_name(cell) not in _UNTRACKED_STATES)


def _factorize_cells(cells: list[str]) -> tuple[list[str], Array]:
    """Return the distinct cells in order of first appearance, and each cell's index into them."""
    indices_by_cell = {cell: cell_index for cell_index, cell in enumerate(dict.fromkeys(cells))}
    return list(indices_by_cell), np.fromiter(map(indices_by_cell.__getitem__, cells), np.intp, len(cells))


def _read_person_column(sheet: Sheet) -> _PersonColumn:
    """Parse the person column. A table without that column has the single person "1"."""
    column_index = sheet.find_column(*PERSON_COLUMN_KEYS)
    if column_index is None:
        return _PersonColumn(person_ids=["1"], person_indices=None)
    person_ids, person_indices = _factorize_cells(sheet.read_text_column(column_index))
    check_person_count(len(person_ids), sheet.path)
    return _PersonColumn(person_ids, person_indices)


def _group_rows_by_person(person_column: _PersonColumn, row_count: int) -> list[tuple[str, Array]]:
    """Return each person's ID and row indices. Rows with an empty ID are dropped, unless no row has an ID."""
    person_ids, person_indices = person_column
    if person_indices is None:
        return [(person_ids[0], np.arange(row_count))]
    row_order = np.argsort(person_indices, kind="stable")
    rows_per_person = np.split(row_order, np.cumsum(np.bincount(person_indices))[:-1])
    return [
        (person_id or "1", row_indices)
        for person_id, row_indices in zip(person_ids, rows_per_person, strict=True)
        if person_id or len(person_ids) == 1
    ]


def _apply_timing(track: RawTrack, timing: RowTiming, person_id: str) -> RawTrack:
    """Return `track` in chronological order, with its person ID and its times or frame numbers set."""
    if timing.values is None:
        return replace(track, person=person_id)
    notes = list(timing.notes)
    row_indices, repaired_timestamps = repair_timestamps(
        timing.values, track.positions, str(track.path), notes
    )
    is_in_seconds = timing.start_seconds is not None
    return replace(
        track.select_rows(row_indices),
        times=repaired_timestamps if is_in_seconds else None,
        clock_start=timing.start_seconds,
        frame_numbers=None if is_in_seconds else repaired_timestamps,
        person=person_id,
        notes=tuple(notes),
    )


def format_clip_table(clip: Clip) -> str:
    """Format a clip's skeleton as CSV text in the native table format.

    Parameters
    ----------
    clip
        A clip with a skeleton.

    Returns
    -------
    str
        A header and one row per frame, with the time in seconds. A missing joint has empty cells.
    """
    if clip.positions is None or clip.skeleton is None:
        raise InputError(f"{clip.name}: has no skeleton to write as a table.")
    axes = "xyz"[: clip.positions.shape[2]]
    header = ["time"] + [f"{joint}_{axis}" for joint in clip.skeleton.joints for axis in axes]
    row_format = "%.6f" + ",%.7g" * (len(header) - 1) + "\n"
    rows = np.column_stack([clip.times, clip.positions.reshape(clip.n_frames, -1)])
    body_text = "".join(row_format % tuple(row) for row in rows.tolist())
    return format_csv([header]) + body_text.replace("nan", "")


def write_table(clip: Clip, path: str | Path) -> None:
    """Write a clip's skeleton as a CSV file in the native table format.

    Parameters
    ----------
    clip
        A clip with a skeleton.
    path
        The output file, which is replaced atomically.
    """
    write_atomically(path, format_clip_table(clip).encode())
