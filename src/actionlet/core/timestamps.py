"""Operations on the timestamps of a recording's frames, in seconds."""

import numpy as np
from numpy.typing import ArrayLike

from actionlet.core.arrays import Array
from actionlet.core.errors import InputError

# A frame interval of at least this multiple of the median interval is assumed to contain a dropped frame. One dropped
# frame doubles the interval, and the threshold is below 2 to allow for rounded timestamps.
MAX_INTERVAL_RATIO = 1.75
# The tolerance for rounding errors when a timestamp is compared with the boundary of a time range.
TIME_TOLERANCE_SECONDS = 1e-6


def validate_timestamps(times: ArrayLike, frame_count: int, clip_name: str) -> Array:
    """Check that `times` has one finite timestamp per frame, in strictly increasing order.

    Parameters
    ----------
    times
        The timestamps in seconds.
    frame_count
        The expected number of timestamps.
    clip_name
        The prefix of error messages.

    Returns
    -------
    ndarray
        `times` as float64, shape (frame_count,).
    """
    timestamps = np.asarray(times, dtype=np.float64)
    if timestamps.shape != (frame_count,):
        raise InputError(
            f"{clip_name}: times must have one value per frame, shape ({frame_count},), got {timestamps.shape}."
        )
    is_finite = np.isfinite(timestamps)
    if not is_finite.all():
        invalid_index = is_finite.argmin()
        raise InputError(
            f"{clip_name}: times must be finite, got {timestamps[invalid_index]} at index {invalid_index}."
        )
    is_increasing = np.diff(timestamps) > 0
    if not is_increasing.all():
        invalid_index = is_increasing.argmin() + 1
        raise InputError(
            f"{clip_name}: times must increase from frame to frame, "
            f"got {timestamps[invalid_index]} after {timestamps[invalid_index - 1]} at index {invalid_index}."
        )
    return timestamps


def estimate_frame_rate(times: Array) -> float:
    """Estimate the frame rate from the mean frame interval, excluding intervals with dropped frames.

    The mean is used because the median is biased by rounded timestamps: at 30 fps, timestamps in whole milliseconds
    have a median interval of 33 ms, which gives 30.3 fps.

    Parameters
    ----------
    times
        At least two increasing timestamps in seconds, shape (n_frames,).

    Returns
    -------
    float
        Frames per second, rounded to three decimals.
    """
    frame_intervals = np.diff(times)
    median_index = len(frame_intervals) // 2
    median_interval = np.partition(frame_intervals, median_index)[median_index]
    regular_intervals = frame_intervals[frame_intervals < MAX_INTERVAL_RATIO * median_interval]
    return round(float(1 / regular_intervals.mean()), 3)


def find_nearest_indices(query_times: Array | float, times: Array) -> Array:
    """Find the index of the timestamp nearest to each query time.

    Parameters
    ----------
    query_times
        A scalar or an array, in the units of `times`.
    times
        Increasing timestamps, shape (n_frames,).

    Returns
    -------
    ndarray
        Indices into `times`, with the shape of `query_times`.
    """
    return np.rint(np.interp(query_times, times, np.arange(len(times)))).astype(np.intp)
