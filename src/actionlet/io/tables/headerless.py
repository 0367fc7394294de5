"""The reader for tables without a header, such as Kinect v2 exports."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import NotARecordingError
from actionlet.io.arrays.rows import parse_numeric_rows
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.options import ReadOptions
from actionlet.io.tables.cells import is_blank
from actionlet.io.tables.sheet import Sheet, find_sheet

# `read_headerless_table` starts the data at the first numeric row with at least this many cells. A shorter numeric row
# may be metadata above the table, so it starts the data only if no row has this many cells.
_MIN_WIDE_COLUMN_COUNT = 6
# The number of rows that must follow the first row for a table with fewer than `_MIN_WIDE_COLUMN_COUNT` columns to be
# treated as a recording.
_MIN_NARROW_ROW_COUNT = 12
_NUMBER_PATTERN = re.compile(r"[-+\N{MINUS SIGN}]?[0-9.,]+(e[-+]?[0-9]+)?", re.I)


def read_headerless_table(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a table of numbers whose columns have no names.

    Parameters
    ----------
    path
        A text file or a workbook.
    options
        Reader options. `skeleton` and `channels` describe the columns, which are otherwise inferred.

    Returns
    -------
    list of Clip
        One clip per person.

    Raises
    ------
    NotARecordingError
        If the file has no block of numeric rows.
    """
    sheet = find_sheet(path, partial(_is_numeric_row, min_cell_count=_MIN_WIDE_COLUMN_COUNT))
    if sheet is None:
        sheet = find_sheet(path, partial(_is_numeric_row, min_cell_count=2))
    if sheet is None or (
        sheet.column_count < _MIN_WIDE_COLUMN_COUNT and len(sheet.body_lines) < _MIN_NARROW_ROW_COUNT
    ):
        raise NotARecordingError(
            f"{path}: found neither a header with columns such as left_wrist_x, nor rows of numbers."
        )
    sheet = _insert_placeholder_header(sheet)
    rows = _drop_numbered_header(sheet.read_numeric_columns(range(sheet.column_count)))
    return apply_conventions(parse_numeric_rows(rows, path, options), options)


def _is_numeric_row(cells: list[str], min_cell_count: int) -> bool:
    """Return whether `cells` has at least `min_cell_count` non-blank cells, all of which are numbers."""
    nonblank_cells = [cell for cell in cells if not is_blank(cell)]
    return len(nonblank_cells) >= min_cell_count and all(map(_NUMBER_PATTERN.fullmatch, nonblank_cells))


def _insert_placeholder_header(sheet: Sheet) -> Sheet:
    """Move the numeric row that `find_sheet` stored as the header into the body, and generate column names."""
    header = [
        f"column {column_index}" if column_index < sheet.column_count else ""
        for column_index in range(len(sheet.header))
    ]
    body_lines = sheet.body_lines
    # The files of the CAD-60 data set end with the line "END", which is not a data row.
    if body_lines and body_lines[-1].strip() == "END":
        body_lines = body_lines[:-1]
    return replace(
        sheet,
        header=header,
        body_lines=[sheet.header_line, *body_lines],
        first_line_number=sheet.first_line_number - 1,
    )


def _drop_numbered_header(rows: Array) -> Array:
    """Remove a first row of consecutive column numbers, which pandas and R write for unnamed columns.

    If that row starts with an empty cell, the first column is the row index, and is removed too.
    """
    first_data_column = 1 if np.isnan(rows[0, 0]) else 0
    first_row = rows[0, first_data_column:]
    if first_row[0] in (0, 1) and (np.diff(first_row) == 1).all():
        return rows[1:, first_data_column:]
    return rows
