"""Parsing of a manifest's start, end and duration columns, including times that a spreadsheet has reformatted."""

import math
import re
from collections.abc import Sequence

from actionlet.core.errors import InputError, format_list
from actionlet.datasets.entries import TimeSpan
from actionlet.datasets.manifest.columns import COLUMN_NAME_PATTERNS
from actionlet.io.tables.cells import is_blank, make_number_parser
from actionlet.io.tables.sheet import Row, Sheet
from actionlet.io.timestamps import parse_time_string, parse_time_unit

# A time in the format hours:minutes:seconds, as a spreadsheet writes it.
_CLOCK_TIME_PATTERN = re.compile(r"\d+:\d\d:\d\d( ?[ap]m)?", re.I)
# A clock time whose seconds are zero. A spreadsheet saves a typed minutes:seconds value, such as 0:21, in this form:
# 0:21:00.
_ZERO_SECONDS_TIME_PATTERN = re.compile(r"\d+:\d\d:00( ?[ap]m)?", re.I)
_SPAN_COLUMN_NAMES = ("start", "end")


def get_numeric_time_cells(rows: list[Row], column_indices: dict[str, int]) -> list[str]:
    """Return the cells of the time columns from which the decimal separator can be detected.

    Parameters
    ----------
    rows
        The line number and cells of each row of the manifest.
    column_indices
        The index of each standard column, from `resolve_manifest_columns`.

    Returns
    -------
    list of str
        The start, end and duration cells that contain no colon.
    """
    time_column_indices = [
        column_index
        for name, column_index in column_indices.items()
        if name in (*_SPAN_COLUMN_NAMES, "duration")
    ]
    return [
        cells[column_index]
        for _, cells in rows
        for column_index in time_column_indices
        if ":" not in cells[column_index]
    ]


class TimeSpanParser:
    """Parser of the segment times in a manifest's rows.

    All rows together determine the decimal separator, and whether a spreadsheet may have converted
    minutes:seconds to hours:minutes.

    Parameters
    ----------
    sheet
        The manifest.
    rows
        The line number and cells of each of its rows.
    column_indices
        The index of each standard column, from `resolve_manifest_columns`.
    """

    def __init__(self, sheet: Sheet, rows: list[Row], column_indices: dict[str, int]) -> None:
        self.sheet = sheet
        self.column_indices = column_indices
        self._parse_number = make_number_parser(get_numeric_time_cells(rows, column_indices), sheet.path)
        _reject_split_time_columns(sheet)
        span_cells = (self._get_cell(cells, name) for _, cells in rows for name in _SPAN_COLUMN_NAMES)
        self._has_only_zero_seconds = all(
            _ZERO_SECONDS_TIME_PATTERN.fullmatch(cell)
            for cell in span_cells
            if _CLOCK_TIME_PATTERN.fullmatch(cell)
        )

    def parse_spans(self, cells: list[str], source_location: str) -> tuple[TimeSpan, TimeSpan | None]:
        """Parse the start and end of one row.

        Parameters
        ----------
        cells
            The cells of the row.
        source_location
            The file and line, used as the error message prefix.

        Returns
        -------
        span : TimeSpan
            The start and end in seconds. A missing end is computed from the duration, if there is one.
        reinterpreted_span : TimeSpan or None
            The start and end in seconds if a cell such as 0:21:00 is a spreadsheet's conversion of 0:21, meaning 21 s.
            None if any hours:minutes:seconds cell in the start and end columns has non-zero seconds, or if this
            interpretation does not change the row's times.
        """
        start = self._parse_seconds(cells, "start", source_location)
        end = self._parse_seconds(cells, "end", source_location)
        candidate_span = (
            self._reinterpret_time(start, cells, "start"),
            self._reinterpret_time(end, cells, "end"),
        )
        is_ambiguous = self._has_only_zero_seconds and candidate_span != (start, end)
        if start is not None and end is None:
            duration = self._parse_seconds(cells, "duration", source_location)
            end = None if duration is None else start + duration
        if (start is None) != (end is None):
            self.reject_missing_times(
                cells, source_location, ["start"] if start is None else ["end", "duration"]
            )
        if start is not None and end is not None and end < start and not is_ambiguous:
            raise InputError(f"{source_location}: end ({end:g} s) is before start ({start:g} s).")
        return (start, end), candidate_span if is_ambiguous else None

    def reject_missing_times(
        self, cells: list[str], source_location: str, column_names: Sequence[str]
    ) -> None:
        """Raise `InputError` if a segment's time is a missing value such as NaN or n/a, as opposed to an empty cell.

        Parameters
        ----------
        cells
            The cells of the row.
        source_location
            The file and line, used as the error message prefix.
        column_names
            The standard time columns to check.
        """
        for column_name in column_names:
            cell = self._get_cell(cells, column_name)
            if cell and is_blank(cell):
                raise InputError(
                    f"{source_location}: {column_name} is {cell!r}, so the segment's times are unknown. Enter the time "
                    "or remove the row. An empty cell means the start or the end of the recording."
                )

    def _get_cell(self, cells: list[str], column_name: str) -> str:
        """Return the cell of a standard column, or "" if the manifest does not have that column."""
        return cells[self.column_indices[column_name]] if column_name in self.column_indices else ""

    def _parse_seconds(self, cells: list[str], column_name: str, source_location: str) -> float | None:
        """Parse a time cell as seconds, or return None if the cell is blank.

        A plain number is in the unit that the column name gives, as in "start_ms", and otherwise in seconds.
        """
        if not (cell := self._get_cell(cells, column_name)):
            return None
        if (seconds := parse_time_string(cell)) is not None:
            return seconds
        column_key = self.sheet.column_keys[self.column_indices[column_name]]
        if "frame" in column_key:
            raise InputError(
                f"{source_location}: {column_name} must be in seconds, but the column {column_key} is in frames."
            )
        time_value = self._parse_number(cell.removesuffix("s").strip(), source_location)
        seconds = time_value * (parse_time_unit(column_key) or 1)
        return None if math.isnan(seconds) else seconds

    def _reinterpret_time(self, seconds: float | None, cells: list[str], column_name: str) -> float | None:
        """Return `seconds / 60` if the cell has the form H:MM:00, and otherwise `seconds`.

        The division interprets the hours as minutes and the minutes as seconds, so 0:21:00 becomes 21 s.
        """
        if seconds and _ZERO_SECONDS_TIME_PATTERN.fullmatch(self._get_cell(cells, column_name)):
            return seconds / 60
        return seconds


def _reject_split_time_columns(sheet: Sheet) -> None:
    """Raise `InputError` if the start or end time is split across columns, such as "start_min" and "start_sec".

    Only one column is read for each time, so either the minutes or the seconds would be lost.
    """
    for column_name in _SPAN_COLUMN_NAMES:
        matching_keys = [
            key for key in sheet.column_keys if re.fullmatch(COLUMN_NAME_PATTERNS[column_name], key)
        ]
        has_minutes_column = 60 in map(parse_time_unit, matching_keys)
        if column_name not in matching_keys and len(matching_keys) > 1 and has_minutes_column:
            raise InputError(
                f"{sheet.path}: the {column_name} time is split across the columns {format_list(matching_keys)}. "
                "Use one column, with values such as 1:02.5."
            )
