"""Detection and parsing of a clip table's time and frame number columns."""

import re
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.io.tables.cells import CellParser
from actionlet.io.tables.header import FRAME_COLUMN_KEYS
from actionlet.io.tables.sheet import Sheet
from actionlet.io.timestamps import convert_to_seconds, parse_time_string

_SECONDS_PER_DAY = 86_400
# The maximum number of columns with time-like names whose values `_find_time_column` inspects.
_MAX_CANDIDATE_COLUMNS = 10
# The limit on the values of one candidate column that are parsed to test whether the column increases.
_MAX_SAMPLED_VALUES = 500
# A candidate column can be the time column only if more than this fraction of the differences between its successive
# distinct values are positive.
_MIN_INCREASING_FRACTION = 0.75
# Patterns for the normalised name of a time column, from the most to the least specific. A name that matches the first
# pattern is accepted as a timestamp. The others may also match a duration, such as detect_time, so `_find_time_column`
# inspects the values of such columns.
_TIME_KEY_PATTERNS = (
    re.compile(r"(time|t|time_?stamps?)(_(s|secs?|seconds?|ms|msec|us|usec|ns))?"),
    re.compile(r"(time|t|time_?stamps?)_\w{1,24}|seconds?|secs?"),
    re.compile(r"\w*time(stamp)?(_\w{1,6})?"),
    re.compile(r"(\w*elapsed\w*|ts|stamp|ms|millis\w*|zeit(stempel)?|temps|tiempo|tijd)(_\w{1,6})?"),
)
# Text in a normalised name that identifies a duration, a normalised time or a coordinate instead of a timestamp.
_NON_TIMESTAMP_KEY_PATTERN = re.compile(
    r"delta|diff|step|inference|latency|duration|pct|percent|norm|cycle|^rep_|_[xyz]$"
)
# A number that may contain thousands separators.
_GROUPED_NUMBER_PATTERN = re.compile(r"[-+]?[0-9.,]*[0-9](e[-+]?[0-9]+)?", re.I)
# A number with at most one separator, which is a decimal point or a decimal comma.
_DECIMAL_NUMBER_PATTERN = re.compile(r"-?\d+([.,]\d+)?(e[-+]?\d+)?", re.I)
# A colon or a unit suffix, as in "10:15:01" or "1.5 sec".
_TIME_STRING_PATTERN = re.compile(r":|[0-9] ?[a-z]+$", re.I)
# The last field of a timecode such as "00:01:02:15", which counts frames.
_TIMECODE_FRAMES_PATTERN = re.compile(r"(?<=:\d\d:\d\d)[:;]\d\d$")


class RowTiming(NamedTuple):
    """The time or frame number of each row of a table.

    Attributes
    ----------
    values
        Each row's time in seconds or, without times, its frame number, shape (n_rows,). None without either.
    start_seconds
        The time on the file's clock at which `values` is 0. None if `values` are not seconds.
    frame_keys
        A number that is equal for the rows of one frame, with one element per row of the entire table.
        It comes from the frame number if there is one, because timestamps may be too coarse to separate frames.
    notes
        Messages for the user about how the times were interpreted.
    """

    values: Array | None
    start_seconds: float | None
    frame_keys: Array
    notes: tuple[str, ...] = ()

    def select_rows(self, row_indices: Array) -> RowTiming:
        """Select rows of `values`. `frame_keys` is not changed.

        Parameters
        ----------
        row_indices
            The indices of the rows, shape (n_selected_rows,).

        Returns
        -------
        RowTiming
            The timing of those rows.
        """
        return self if self.values is None else self._replace(values=self.values[row_indices])


class TimeColumns:
    """The time and frame number columns of a table, with the conversion of their values to a `RowTiming`.

    Parameters
    ----------
    sheet
        The table.
    first_row
        The cells of its first data row, which determine whether each column contains numbers or text.

    Attributes
    ----------
    column_indices
        The time, nanoseconds and frame number columns, in that order, omitting those that do not exist.
    cell_parsers
        The parser of the time column, by column index, if that column contains text such as "10:15:01.25".
    """

    def __init__(self, sheet: Sheet, first_row: list[str]) -> None:
        self._sheet = sheet
        self._time_column_index = _find_time_column(sheet)
        frame_column_index = sheet.find_column(*FRAME_COLUMN_KEYS)
        if frame_column_index is not None and not _GROUPED_NUMBER_PATTERN.fullmatch(
            first_row[frame_column_index]
        ):
            frame_column_index = None
        self._has_frame_numbers = frame_column_index is not None
        self._nanoseconds_column_index: int | None = None
        self.cell_parsers: dict[int, CellParser] = {}
        if self._time_column_index is not None:
            # The Robot Operating System (ROS) splits a timestamp into integer seconds and nanoseconds.
            self._nanoseconds_column_index = sheet.find_column("nsec", "nsecs", "nanosec")
            if _TIME_STRING_PATTERN.search(first_row[self._time_column_index]):
                self.cell_parsers[self._time_column_index] = _parse_time_cell
        self.column_indices = [
            column_index
            for column_index in (self._time_column_index, self._nanoseconds_column_index, frame_column_index)
            if column_index is not None
        ]

    def compute_row_timing(self, timestamps: Array, rows_per_frame: int | None) -> RowTiming:
        """Convert the values of the time and frame number columns to each row's timing.

        Parameters
        ----------
        timestamps
            The parsed values of `column_indices`, shape (n_rows, len(column_indices)). It may be modified in place.
        rows_per_frame
            The number of people if each row is one person's pose, or None if each row is one joint.

        Returns
        -------
        RowTiming
            Seconds if the table has usable timestamps, and otherwise frame numbers if it has those.
        """
        self._check_finite(timestamps)
        row_count = len(timestamps)
        if not self.column_indices:
            return RowTiming(values=None, start_seconds=None, frame_keys=np.arange(row_count))
        if self._nanoseconds_column_index is not None:
            timestamps[:, 0] += 1e-9 * timestamps[:, 1]
            timestamps = np.delete(timestamps, 1, axis=1)
        if self.cell_parsers:
            # A time of day wraps to 0 at midnight, so `_SECONDS_PER_DAY` is added to the times after each wrap.
            timestamps[:, 0] = np.unwrap(timestamps[:, 0], period=_SECONDS_PER_DAY)
        frame_keys = timestamps[:, -1] - timestamps[:, -1].min()
        if self._time_column_index is not None:
            estimated_frame_count = row_count // (rows_per_frame or row_count)
            frame_count = frame_keys.max() if self._has_frame_numbers else estimated_frame_count
            # The parser in `self.cell_parsers` returns seconds, so "s" replaces any unit in the column name.
            column_key = "s" if self.cell_parsers else self._sheet.column_keys[self._time_column_index]
            notes: list[str] = []
            if times := convert_to_seconds(
                timestamps[:, 0], column_key, notes, frame_count, self._sheet.path
            ):
                return RowTiming(times.seconds, times.start_seconds, frame_keys, tuple(notes))
        # `frame_keys` is each row's frame number or timestamp minus the smallest one, so `any()` is false if all rows
        # have the same value. If each row is a whole pose, such a constant column is uninformative and is ignored. If
        # each row is one joint (`rows_per_frame` is None), it means that the table has a single frame.
        frame_numbers = frame_keys if frame_keys.any() or rows_per_frame is None else None
        return RowTiming(values=frame_numbers, start_seconds=None, frame_keys=frame_keys)

    def _check_finite(self, timestamps: Array) -> None:
        """Raise an `InputError` that names the first line with a missing or invalid value in `timestamps`."""
        is_finite = np.isfinite(timestamps)
        if is_finite.all():
            return
        invalid_row_index = int(is_finite.all(axis=1).argmin())
        line_number, _ = next(islice(self._sheet.iter_raw_rows(), invalid_row_index, None))
        source_location = self._sheet.format_location(line_number)
        raise InputError(
            f"{source_location}: expected a frame number, or a time such as 1.25 or 10:15:01.25."
        )


def _parse_time_cell(cell: str) -> float | None:
    """Parse a time string as seconds, or return None if it is invalid.

    The last field of a timecode such as "00:01:02:15" counts frames at an unknown frame rate, so it is discarded.
    The rows of one second then have equal times, and `repair_timestamps` later spaces those rows evenly.
    """
    return parse_time_string(_TIMECODE_FRAMES_PATTERN.sub("", cell))


def _find_time_column(sheet: Sheet) -> int | None:
    """Return the index of the time column, or None.

    The candidates are the columns with time-like names. The first whose values mostly increase is selected, unless
    another increasing candidate changes value at least twice as often, and thus has a finer resolution.
    """
    candidate_columns, unambiguous_column_index = _find_time_column_candidates(tuple(sheet.column_keys))
    if len(candidate_columns) == 1 and (
        candidate_columns[0] == unambiguous_column_index or "nsec" in sheet.column_keys
    ):
        return candidate_columns[0]
    run_counts_by_column = {
        column_index: _count_runs_if_increasing(sheet.read_text_column(column_index))
        for column_index in candidate_columns[:_MAX_CANDIDATE_COLUMNS]
    }
    for column_index, run_count in run_counts_by_column.items():
        if 2 * run_count > max(run_counts_by_column.values()):
            return column_index
    return unambiguous_column_index


# The files of a data set usually share one header, so the result is cached.
@lru_cache(maxsize=8)
def _find_time_column_candidates(column_keys: tuple[str, ...]) -> tuple[tuple[int, ...], int | None]:
    """Return the indices of the columns with time-like names, and the index of the first unambiguous time column.

    A name is unambiguous if it matches `_TIME_KEY_PATTERNS[0]`, as "time" does. The index is None if no name does.
    """
    columns_per_pattern = [
        [column_index for column_index, column_key in enumerate(column_keys) if pattern.fullmatch(column_key)]
        for pattern in _TIME_KEY_PATTERNS
    ]
    candidate_columns = dict.fromkeys(
        column_index
        for column_indices in columns_per_pattern
        for column_index in column_indices
        if not _NON_TIMESTAMP_KEY_PATTERN.search(column_keys[column_index])
    )
    unambiguous_columns = columns_per_pattern[0]
    return tuple(candidate_columns), unambiguous_columns[0] if unambiguous_columns else None


def _count_runs_if_increasing(cells: list[str]) -> int:
    """Return the number of runs of equal cells, or 0 if their values do not mostly increase.

    The test for an increase distinguishes timestamps from a column such as the processing time of each frame.
    """
    run_cells = [cell for cell, _ in groupby(cells)]
    sampled_times = [
        float(cell.replace(",", ".")) if _DECIMAL_NUMBER_PATTERN.fullmatch(cell) else parse_time_string(cell)
        for cell in run_cells[:_MAX_SAMPLED_VALUES]
    ]
    time_steps = np.diff(np.array(sampled_times, dtype=float))
    return len(run_cells) if (time_steps > 0).sum() > _MIN_INCREASING_FRACTION * len(time_steps) else 0
