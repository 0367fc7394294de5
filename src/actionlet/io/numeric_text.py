"""Parsing of numbers in text files, with errors that name the line."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError


def make_row_width_error(
    source_location: str, expected_count: int, actual_count: int, is_last_row: bool
) -> InputError:
    """Create the error for a row with the wrong number of values.

    Parameters
    ----------
    source_location
        The file and line, used as the message prefix.
    expected_count
        The number of values that every row must have.
    actual_count
        The number of values in this row.
    is_last_row
        True if the row is the last in the file. The message then attributes too few values to truncation.

    Returns
    -------
    InputError
        The error, for the caller to raise.
    """
    if is_last_row and actual_count < expected_count:
        hint_text = "The file may be truncated."
    else:
        hint_text = "Each row must have as many values as the header or the first row."
    return InputError(
        f"{source_location}: expected {expected_count} values, found {actual_count}. {hint_text}"
    )


def parse_number_rows(
    lines: Sequence[str],
    path: Path,
    column_count: int,
    line_numbers: Sequence[int] = (),
    used_column_count: int = 0,
) -> Array:
    """Parse lines of whitespace-separated numbers.

    Parameters
    ----------
    lines
        One row per line. Blank lines are skipped.
    path
        The source file, for error messages.
    column_count
        The expected number of values per row.
    line_numbers
        The 1-based number of each line in the file, for error messages. By default `lines` starts at line 1.
    used_column_count
        If nonzero, only this many leading columns are parsed.

    Returns
    -------
    ndarray
        Shape (n_rows, used_column_count or column_count).
    """
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: contains no frames.")
    used_columns = range(used_column_count) if used_column_count else None
    try:
        rows = np.loadtxt(lines, ndmin=2, comments=None, usecols=used_columns)
        if rows.shape[1] == (used_column_count or column_count):
            return rows
    except ValueError:
        pass
    # The input is invalid. Parse it again line by line, so that the error names the line.
    last_row_index = max(line_index for line_index, line in enumerate(lines) if line.strip())
    for line_index, line in enumerate(lines):
        line_number = line_numbers[line_index] if len(line_numbers) else line_index + 1
        source_location = f"{path}, line {line_number}"
        cells = line.split()
        for cell in cells:
            parse_number(cell, source_location)
        if cells and len(cells) != column_count:
            raise make_row_width_error(
                source_location, column_count, len(cells), is_last_row=line_index == last_row_index
            )
    raise InputError(f"{path}: expected rows of {column_count} decimal numbers.")


def parse_number(cell: str, source_location: str) -> float:
    """Parse a floating-point number, or raise `InputError`.

    Parameters
    ----------
    cell
        The text to parse.
    source_location
        The file and line, used as the error message prefix.

    Returns
    -------
    float
        The value, which may be NaN or infinite.
    """
    try:
        return float(cell)
    except ValueError:
        raise InputError(f"{source_location}: expected a number, found {cell[:40]!r}.") from None


def parse_count(cell: str, source_location: str, description: str) -> int:
    """Parse a non-negative integer of at most 12 digits, or raise `InputError`.

    Parameters
    ----------
    cell
        The text to parse.
    source_location
        The file and line, used as the error message prefix.
    description
        The expected value, such as "a frame count". It follows "expected" in the error message.

    Returns
    -------
    int
        The value.
    """
    if not re.fullmatch(r"[0-9]{1,12}", cell.strip()):
        raise InputError(f"{source_location}: expected {description}, found {cell.strip()[:40]!r}.")
    return int(cell)
