"""Conversion of timestamps in any unit or notation to seconds, and repair of unordered or repeated timestamps."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from actionlet.core import DEFAULT_FPS, Array
from actionlet.core.errors import InputError

# Seconds per unit, keyed by a regular expression for the unit's spellings.
_SECONDS_BY_UNIT_PATTERN = {
    r"s|secs?|seconds?": 1.0,
    r"ms|msec|millis\w*": 1e-3,
    r"us|\u03bcs|usec|micros\w*": 1e-6,
    r"min|minutes?": 60.0,
    r"ticks": 1e-7,
    r"ns|nsec|nanos\w*": 1e-9,
}
# Rows of (unit name, seconds per unit, upper bound of the step between timestamps in that unit). `_infer_time_unit`
# selects the first row whose bound exceeds the median step. The bounds separate the steps that typical frame rates
# produce: 30 fps is a step of 0.033 in seconds, 33 in milliseconds, 33,333 in microseconds and 333,333 in ticks.
_UNITS_BY_MAX_STEP = (
    ("days (spreadsheet dates)", 86_400.0, 2e-5),
    ("seconds", 1.0, 2),
    ("milliseconds", 1e-3, 1e3),
    ("microseconds", 1e-6, 1.1e5),
    ("100 ns ticks", 1e-7, 1.9e6),
)
# The smallest step between timestamps, in the file's unknown unit, that could be either seconds or milliseconds.
_MIN_AMBIGUOUS_STEP = 2
# The exclusive upper bound of the median difference between successive timestamps at which their unit could be either
# seconds or milliseconds. A difference of 12.5 ms is 80 fps. From this bound upward, milliseconds give an ordinary
# frame rate, so seconds are not considered.
_MAX_AMBIGUOUS_STEP = 12.5

# A duration, such as "1:02.5" or pandas's "0 days 00:01:02". The groups are hours, minutes and seconds.
_DURATION_PATTERN = re.compile(r"(?:0 days? )?(?:(\d{1,4}):)?(\d{1,4}):(\d{1,2}(?:[.,]\d*)?)", re.A)
# A date and time, or a time of day. The groups are the text up to the minutes, the seconds, and a suffix
# such as AM, PM or a time zone.
_DATETIME_PATTERN = re.compile(r"(.{0,40}?\d:\d\d)(?::(\d\d(?:[.,]\d*)?))?(.{0,12})", re.A)
# A number and a unit, such as "1.5 sec". The lookahead rejects "1,500 ms", whose comma may separate thousands.
_NUMBER_WITH_UNIT_PATTERN = re.compile(
    r"(?![1-9]\d*,\d{3} ?ms)(\d+(?:[.,]\d*)?(?:e-?\d\d?)?) ?([a-z]+)", re.A
)


class RelativeTimes(NamedTuple):
    """Timestamps in seconds, relative to the earliest one.

    Attributes
    ----------
    seconds
        Seconds since the earliest timestamp, shape (n_timestamps,).
    start_seconds
        The earliest timestamp, in seconds on the file's clock.
    """

    seconds: Array
    start_seconds: float


class Timing(NamedTuple):
    """The timing information in a file. The fields match those of `RawTrack`, and are None if unspecified.

    Attributes
    ----------
    times
        The time of each frame in seconds, shape (n_frames,).
    clock_start
        The start of the recording, in seconds on the file's clock.
    fps
        The frame rate that the file declares.
    """

    times: Array | None = None
    clock_start: float | None = None
    fps: float | None = None


# The files of a data set usually have the same column names, so the result is cached.
@lru_cache(maxsize=4096)
def parse_time_unit(column_key: str) -> float | None:
    """Parse the time unit at the end of a column name.

    Parameters
    ----------
    column_key
        A lowercase column name with underscores between its words, such as "time_ms".

    Returns
    -------
    float or None
        Seconds per unit, or None if the last word is not a time unit.
    """
    # The "ss_msec" columns of the annotation tool ELAN contain seconds with a fractional part, not milliseconds.
    last_word = re.sub(r"(?<![a-z])ss_ms(ec)?$", "s", column_key).split("_")[-1]
    for unit_pattern, seconds_per_unit in _SECONDS_BY_UNIT_PATTERN.items():
        if re.fullmatch(unit_pattern, last_word):
            return seconds_per_unit
    return None


def convert_to_seconds(
    timestamps: Array,
    column_key: str,
    notes: list[str],
    frame_count: float | None = None,
    source_location: object = "the file",
) -> RelativeTimes | None:
    """Convert numeric timestamps to seconds, and infer their unit if `column_key` does not name it.

    Parameters
    ----------
    timestamps
        Timestamps in the file's unit, shape (n_timestamps,).
    column_key
        The column name in the form that `parse_time_unit` takes, or "" for an unnamed column.
    notes
        A list to which a note is appended if the inferred unit is not seconds.
    frame_count
        The number of frames, if a frame has several rows. By default there is one timestamp per frame.
    source_location
        The file, used as the error message prefix.

    Returns
    -------
    RelativeTimes or None
        None if the timestamps are constant, or are frame numbers.
    """
    unique_timestamps = np.unique(timestamps)
    seconds_per_unit = parse_time_unit(column_key)
    # If a frame has several rows, each row may have its own timestamp. Taking every `timestamp_stride`-th distinct
    # timestamp leaves about one per frame, so that `time_steps` are intervals between frames.
    timestamp_stride = 1
    if frame_count and frame_count > 1:
        timestamp_stride = max(round(len(unique_timestamps) / (frame_count + 1)), 1)
    time_steps = np.diff(unique_timestamps[::timestamp_stride])
    if not len(time_steps):
        return None
    if seconds_per_unit is None:
        median_step = np.median(time_steps)
        # Frame numbers and timestamps in whole seconds both increase in steps of 1, but a frame number changes with
        # every frame, whereas a whole second repeats, such as 30 times at 30 fps. Fewer than 5 frames per distinct
        # value would mean an unlikely rate of under 5 fps if the values were seconds, so they are taken to be frame
        # numbers.
        has_few_repeats = (frame_count or len(timestamps)) < 5 * (len(time_steps) + 1)
        is_integer_counter = (np.mod(timestamps, 1) == 0).all() and has_few_repeats
        # In an unnamed column, a `median_step` between 1 and `_MAX_AMBIGUOUS_STEP` is also taken to indicate frame
        # numbers, with some frames skipped.
        is_frame_step = median_step == 1 or (not column_key and median_step < _MAX_AMBIGUOUS_STEP)
        if is_integer_counter and is_frame_step:
            return None
        unit_name, seconds_per_unit = _infer_time_unit(
            unique_timestamps, median_step, column_key, source_location
        )
        if seconds_per_unit != 1:
            notes.append(
                f"the timestamps are in {unit_name}, inferred from their step "
                "(a column name such as time_s overrides this)"
            )
    return RelativeTimes(
        seconds=(timestamps - timestamps.min()) * seconds_per_unit,
        start_seconds=float(timestamps.min() * seconds_per_unit),
    )


def _infer_time_unit(
    sorted_timestamps: Array, median_step: float, column_key: str, source_location: object
) -> tuple[str, float]:
    """Return the name and the length in seconds of the unit under which `median_step` is a plausible frame interval."""
    if _MIN_AMBIGUOUS_STEP <= median_step < _MAX_AMBIGUOUS_STEP:
        first_timestamp = sorted_timestamps[0]
        # A `first_timestamp` of the same magnitude as the current Unix time, about 1.8e9, is taken to be in seconds.
        is_unix_seconds = 1e9 < first_timestamp < 1e10
        # The tables that `format_clip_table` writes have seconds in a column named "time". A step under 4 in such a
        # column is read as seconds, because milliseconds would imply over 250 fps.
        is_native_time_column = column_key == "time" and median_step < 4 and first_timestamp < 1e10
        if is_unix_seconds or is_native_time_column:
            return "seconds", 1.0
        # The unit is read as milliseconds below, unless that implies over 250 fps (`median_step` under 4) or a
        # recording shorter than one second (last minus first timestamp under 1000), in which case the user must name
        # the unit. A `first_timestamp` of 1e10 or more is too large for Unix time in seconds, so it is always read as
        # milliseconds.
        if first_timestamp < 1e10 and (median_step < 4 or sorted_timestamps[-1] - first_timestamp < 1000):
            raise InputError(
                f"{source_location}: the timestamp step of {median_step:g} could be seconds or milliseconds. "
                "Name the column time_s or time_ms."
            )
    for unit_name, seconds_per_unit, max_step in _UNITS_BY_MAX_STEP:
        if median_step < max_step:
            return unit_name, seconds_per_unit
    return "nanoseconds", 1e-9


def parse_time_string(cell: str) -> float | None:
    """Parse a duration, a date and time, or a number with a time unit.

    Parameters
    ----------
    cell
        Text such as "1:02.5", "0:01:02,5", "2024-05-01 13:05:02" or "1.5 sec".

    Returns
    -------
    float or None
        The duration in seconds or, for a date and time, the seconds since midnight. None for any other text.
    """
    # A field of three digits after the third colon, as in "00:01:02:500", is milliseconds, so that colon becomes a
    # decimal point. A field of two digits would count frames at an unknown frame rate, and is not converted.
    cell = re.sub(r"(?<=:\d\d:\d\d):(?=\d{3}$)", ".", cell)
    if match := _DURATION_PATTERN.fullmatch(cell):
        hours, minutes, seconds = map(_parse_decimal, match.groups())
        return 3600 * hours + 60 * minutes + seconds
    if match := _DATETIME_PATTERN.fullmatch(cell):
        text_to_minutes, seconds_text, suffix = match.groups()
        if suffix.startswith((":", ";")):
            return None
        minute_of_day = _parse_minute_of_day(text_to_minutes + suffix)
        return None if minute_of_day is None else 60 * minute_of_day + _parse_decimal(seconds_text)
    if match := _NUMBER_WITH_UNIT_PATTERN.fullmatch(cell.lower()):
        seconds_per_unit = parse_time_unit(match[2])
        return None if seconds_per_unit is None else seconds_per_unit * _parse_decimal(match[1])
    return None


def _parse_decimal(text: str | None) -> float:
    """Parse a number with a decimal point or a decimal comma. None, from an unmatched regex group, gives 0."""
    return float((text or "0").replace(",", "."))


# Parsing a date is slow, and the rows of a recording span only a few distinct minutes, so results are cached.
@lru_cache(maxsize=256)
def _parse_minute_of_day(text: str) -> int | None:
    """Return the minutes since midnight of the date and time in `text`, or None if it cannot be parsed."""
    from dateutil import parser

    try:
        parsed_datetime = parser.parse(text, ignoretz=True)
    except ValueError, OverflowError:
        return None
    return 60 * parsed_datetime.hour + parsed_datetime.minute


def repair_timestamps(
    times: Array, positions: Array, source_location: str, notes: list[str]
) -> tuple[Array, Array]:
    """Make one person's timestamps strictly increasing by sorting rows, dropping duplicates or interpolating.

    Parameters
    ----------
    times
        The time of each row in seconds, shape (n_rows,).
    positions
        Joint positions, shape (n_rows, n_joints, n_axes). They are used to detect rows of different people.
    source_location
        The file, used as the error message prefix.
    notes
        A list to which a description of the repair is appended.

    Returns
    -------
    row_indices : ndarray
        The rows to use, in chronological order, shape (n_frames,).
    repaired_times : ndarray
        Their times in seconds, shape (n_frames,).
    """
    row_indices = np.arange(len(times))
    time_steps = np.diff(times)
    if (time_steps > 0).all():
        return row_indices, times
    unique_times, first_row_indices = np.unique(times, return_index=True)
    if len(unique_times) == len(times):
        notes.append("the rows were not in chronological order, and were sorted")
        return first_row_indices, unique_times
    if (time_steps < 0).any():
        raise InputError(
            f"{source_location}: the timestamps decrease after {times[(time_steps < 0).argmax()]:g} and repeat. "
            "The file may contain two recordings."
        )
    joint_displacements = np.nan_to_num(np.linalg.norm(np.diff(positions, axis=0), axis=2))
    row_displacements = np.median(joint_displacements, axis=1)
    body_size = np.ptp(np.nan_to_num(positions[0]), axis=0).max()
    # `body_size` is the longest side of the first pose's bounding box, so a sixth of it is about 30 cm for a standing
    # adult. Rows with the same timestamp are taken to be different people if their median displacement exceeds that
    # distance.
    if np.median(row_displacements[time_steps == 0]) > body_size / 6:
        raise InputError(
            f"{source_location}: rows with the same timestamp belong to different people. Add a person column."
        )
    if len(unique_times) > 0.9 * len(times) or len(unique_times) == 1:
        notes.append(f"{len(times) - len(unique_times)} rows with a duplicate timestamp were dropped")
        return first_row_indices, unique_times
    notes.append(
        "the timestamp resolution is coarser than the frame interval, so the row times were interpolated"
    )
    return row_indices, _interpolate_row_times(unique_times, first_row_indices, len(times))


def _interpolate_row_times(unique_times: Array, first_row_indices: Array, row_count: int) -> Array:
    """Return a distinct time for each row, by spacing the rows that share a timestamp evenly.

    `first_row_indices` has the index of the first row with each of the sorted `unique_times`.
    """
    first_run_length = first_row_indices[1]
    last_run_length = row_count - first_row_indices[-1]
    # A run is a sequence of rows with the same timestamp. The recording may start or end partway through a run, so
    # `fps` is computed without the first and the last run if there are more than two runs.
    if len(unique_times) > 2:
        fps = (first_row_indices[-1] - first_row_indices[1]) / (unique_times[-1] - unique_times[1])
    else:
        fps = max(max(first_run_length, last_run_length) / (unique_times[1] - unique_times[0]), DEFAULT_FPS)
    start_time = unique_times[1] - first_run_length / fps
    end_time = unique_times[-1] + last_run_length / fps
    knot_times = np.r_[start_time, unique_times[1:], end_time]
    knot_row_indices = np.append(first_row_indices, row_count)
    return np.interp(np.arange(row_count), knot_row_indices, knot_times - knot_times[0] + unique_times[0])
