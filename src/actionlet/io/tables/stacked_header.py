"""Conversion of multi-line headers, which motion capture programs and DeepLabCut write, to one name per column."""

import csv
import re
from dataclasses import replace
from itertools import chain, pairwise, repeat

from actionlet.io.conventions.scale import METERS_PER_UNIT
from actionlet.io.tables.header import CONFIDENCE_COLUMN_KEYS, FRAME_COLUMN_KEYS, has_unlabeled_axes
from actionlet.io.tables.sheet import Sheet, normalize_column_name

_CHANNEL_NAMES = ("x", "y", "z", "w", *CONFIDENCE_COLUMN_KEYS)
_UNIT_SYMBOLS = {"meters": "m", "centimeters": "cm", "millimeters": "mm"}
# The object types that the motion capture program Motive exports, in order of preference. Only the first type present
# in a file is read.
_MOTIVE_OBJECT_TYPES = ("bone", "bone_marker", "marker", "rigid_body_marker", "rigid_body")
# The normalised names of the settings above the header whose value is the frame rate, in order of preference.
_FPS_SETTING_KEYS = ("export_frame_rate", "frequency", "trajectories", "frame_rate", "fps")
_FPS_VALUE_PATTERN = re.compile(r"[1-9]\d{0,4}([.,]\d*)?")
_DIGIT_PATTERN = re.compile(r"\d")
# The length to which each line above the header is truncated before it is parsed.
_MAX_TITLE_LINE_CHARACTERS = 100_000


def flatten_header(sheet: Sheet) -> Sheet:
    """Merge the header lines of a table, and align the column names with the data.

    Parameters
    ----------
    sheet
        A table whose header may continue in the lines above it (`title_lines`) or in its first body row.

    Returns
    -------
    Sheet
        The table with one name per column, and only data rows in its body.
    """
    header = sheet.header
    if has_unlabeled_axes(sheet.column_keys) and sheet.title_lines:
        header = _merge_joint_labels(sheet)
        sheet = _select_first_section(sheet)
    rows = sheet.iter_raw_rows()
    # `placeholder_row` is the (line number, cells) pair used if the body has fewer than two rows. Its cell is a digit,
    # because a `first_row` without digits is treated as a second line of the header.
    placeholder_row = (0, ["0"])
    line_number, first_row = next(rows, placeholder_row)
    _, second_row = next(rows, placeholder_row)
    if not _DIGIT_PATTERN.search("".join(first_row)):
        # A first row without digits is a continuation of the header: it contains units, or the name of a pandas index.
        # It is merged into `header` and removed from the body.
        header = [
            f"{column_name} ({cell})" if column_name and cell in METERS_PER_UNIT else column_name or cell
            for column_name, cell in zip(header, chain(first_row, repeat("")), strict=False)
        ]
        sheet = replace(
            sheet,
            body_lines=sheet.body_lines[line_number - sheet.first_line_number + 1 :],
            first_line_number=line_number + 1,
        )
        first_row = second_row
    elif header[0] == "#" and len(first_row) == len(header) - 1:
        # `np.savetxt` writes the header as a comment, so its first cell is the comment character.
        header = header[1:]
    elif len(first_row) == len(header) + 1 and first_row[-1] and sheet.header_line[0] == '"':
        # R quotes the column names, and writes no name for the column of row numbers.
        has_row_numbers = first_row[0].isdecimal() and second_row[0] == f"{float(first_row[0]) + 1:.0f}"
        if has_row_numbers and sheet.column_keys[0] not in FRAME_COLUMN_KEYS:
            header = ["row", *header]
    if len(first_row) > len(header) and "annotations" in sheet.column_keys:
        # The motion capture program Captury, whose tables have an "annotations" column, writes additional
        # measurements after the last named column, so `header` is padded with empty names.
        header = header + [""] * (len(first_row) - len(header))
    return sheet if header is sheet.header else replace(sheet, header=header)


def parse_title_settings(sheet: Sheet) -> tuple[float | None, str | None]:
    """Parse the frame rate and the length unit from the name-value pairs above the header.

    Parameters
    ----------
    sheet
        The table. In its title lines, each setting's value is the next non-empty cell after its name.

    Returns
    -------
    fps : float or None
        The frame rate, if it is given.
    unit : str or None
        "m", "cm" or "mm", if it is given.
    """
    cells = [cell for row in _parse_title_rows(sheet) for cell in row if cell]
    settings_by_key = {normalize_column_name(setting_name): value for setting_name, value in pairwise(cells)}
    fps_candidates = (settings_by_key.get(setting_key, "") for setting_key in _FPS_SETTING_KEYS)
    fps_text = next(filter(_FPS_VALUE_PATTERN.fullmatch, fps_candidates), None)
    fps = float(fps_text.replace(",", ".")) if fps_text else None
    return fps, _UNIT_SYMBOLS.get(settings_by_key.get("length_units", "").lower())


def _select_first_section(sheet: Sheet) -> Sheet:
    """Truncate the body at the first line that starts with a letter and follows an empty row.

    The motion capture programs Vicon Nexus and Captury append further sections with force or camera data.
    """
    for line_index, (previous_line, line) in enumerate(pairwise(sheet.body_lines), 1):
        if line[:1].isalpha() and not previous_line.strip(sheet.delimiter + " \r\n"):
            return replace(sheet, body_lines=sheet.body_lines[:line_index])
    return sheet


def _parse_title_rows(sheet: Sheet) -> list[list[str]]:
    """Return the cells of each non-empty line above the header."""
    truncated_lines = (line[:_MAX_TITLE_LINE_CHARACTERS] for line in sheet.title_lines)
    rows = csv.reader(truncated_lines, delimiter=sheet.delimiter)
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def _merge_joint_labels(sheet: Sheet) -> list[str]:
    """Return column names such as wrist_x, from a header of channel names and the joint labels above it."""
    header_length = len(sheet.header)
    title_rows = [(row + [""] * header_length)[:header_length] for row in _parse_title_rows(sheet)]
    if not title_rows:
        return sheet.header
    rows_by_key = {normalize_column_name(row[0] or row[1]): row for row in title_rows}
    label_cells = title_rows[-1]
    selection_mask = [True] * header_length
    if "name" in rows_by_key and "type" in rows_by_key:
        # The motion capture program Motive writes a row of object types, a row of names, and a last row that says
        # Position or Rotation.
        object_types = [normalize_column_name(cell) for cell in rows_by_key["type"]]
        selected_type = next(filter(object_types.__contains__, _MOTIVE_OBJECT_TYPES), "")
        selection_mask = [
            object_type == selected_type and quantity == "Position"
            for object_type, quantity in zip(object_types, title_rows[-1], strict=True)
        ]
        label_cells = rows_by_key["name"]
    elif "individuals" in rows_by_key:
        # The pose estimator DeepLabCut names each joint's individual in a separate row, which becomes a prefix of the
        # label.
        label_cells = [
            f"{individual}:{label_cell}"
            for individual, label_cell in zip(rows_by_key["individuals"], label_cells, strict=True)
        ]
    header = []
    joint_label = ""
    for header_cell, label_cell, is_selected in zip(sheet.header, label_cells, selection_mask, strict=True):
        # A label may be written only above the first channel of its joint, so an empty `label_cell` keeps the
        # previous `joint_label`.
        joint_label = label_cell or joint_label
        if header_cell.lower() in _CHANNEL_NAMES:
            header.append(f"{joint_label}_{header_cell}" if is_selected else "unused")
        else:
            header.append(header_cell or label_cell)
    return header
