"""Time series of a recording's joint angles and angular velocities, low-pass filtered with zero phase lag."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import butter, sosfiltfilt

from actionlet.core import Array, Clip
from actionlet.measurement.angles import compute_joint_angles, has_image_coordinates

# The cutoff frequency of the second-order Butterworth low-pass filter in `_filter_angle`. 6 Hz is the conventional
# cutoff for human movement (Winter, Biomechanics and Motor Control of Human Movement).
CUTOFF_HZ = 6.0
# Angles are upsampled by a cubic spline to at least this rate, so that a peak between two frames is not underestimated.
MIN_SAMPLE_RATE_HZ = 60
# An angle is interpolated across gaps up to this long, and is NaN in longer gaps.
MAX_INTERPOLATED_GAP_SECONDS = 0.35
# An angle that differs by more than this value from the median of its frame and the two adjacent frames is treated as a
# tracking error, and is replaced by that median. Below 30 fps, the limit is multiplied by 30 / fps, because real motion
# per frame is larger.
MAX_SPIKE_DEGREES = 20


class Curves(NamedTuple):
    """The joint angles of a recording, uniformly sampled.

    Attributes
    ----------
    names
        The angle names, in column order.
    times
        The sample times in seconds, shape (n_samples,).
    degrees
        The angles, shape (n_samples, n_angles), with NaN where a joint is missing.
    speeds
        The signed angular velocities in degrees per second, with the shape and the NaN entries of `degrees`.
    """

    names: list[str]
    times: Array
    degrees: Array
    speeds: Array


def compute_angle_curves(clip: Clip) -> Curves:
    """Compute the filtered joint angles and angular velocities of a clip.

    Parameters
    ----------
    clip
        A clip with a skeleton. Its timestamps may be irregular.

    Returns
    -------
    Curves
        Every angle that is valid in two or more frames, sampled at the lowest multiple of `clip.fps` that reaches
        `MIN_SAMPLE_RATE_HZ`.
    """
    assert clip.positions is not None and clip.skeleton is not None
    positions = clip.positions[..., :2] if has_image_coordinates(clip) else clip.positions
    raw_angles = {
        name: raw_degrees
        for name, raw_degrees in compute_joint_angles(positions, clip.skeleton).items()
        if np.isfinite(raw_degrees).sum() > 1
    }
    frame_count = round((clip.times[-1] - clip.times[0]) * clip.fps) + 1
    uniform_times = clip.times[0] + np.arange(frame_count) / clip.fps
    # At 29.97 fps, `MIN_SAMPLE_RATE_HZ / clip.fps` is 60 / 29.97 = 2.002, which would round up to 3. Subtracting 0.01
    # makes `upsampling_factor` 2, as at 30 fps.
    upsampling_factor = int(np.ceil(MIN_SAMPLE_RATE_HZ / clip.fps - 0.01))
    sample_count = (frame_count - 1) * upsampling_factor + 1
    times = uniform_times[0] + np.arange(sample_count) / (clip.fps * upsampling_factor)
    degrees, speeds = np.empty((2, sample_count, len(raw_angles)), np.float32)
    for column_index, raw_degrees in enumerate(raw_angles.values()):
        is_valid = np.isfinite(raw_degrees)
        valid_times = clip.times[is_valid]
        uniform_degrees = np.interp(uniform_times, valid_times, raw_degrees[is_valid])
        spline = CubicSpline(uniform_times, _filter_angle(uniform_degrees, clip.fps))
        degrees[:, column_index] = spline(times)
        speeds[:, column_index] = spline(times, 1)
        gap_mask = _compute_gap_mask(times, valid_times, clip.fps)
        degrees[gap_mask, column_index] = speeds[gap_mask, column_index] = np.nan
    return Curves(list(raw_angles), times, degrees, speeds)


def _compute_gap_mask(times: Array, valid_times: Array, fps: float) -> Array:
    """Return a mask of the `times` that fall in a gap of `valid_times` longer than `MAX_INTERPOLATED_GAP_SECONDS`.

    Times within one frame (1 / `fps` seconds) of a valid time are not masked.
    """
    padded_times = np.r_[-np.inf, valid_times, np.inf]
    insertion_indices = np.searchsorted(valid_times, times)
    previous_times = padded_times[insertion_indices]
    next_times = padded_times[insertion_indices + 1]
    is_inside_gap = np.minimum(times - previous_times, next_times - times) > 1 / fps
    return is_inside_gap & (next_times - previous_times > MAX_INTERPOLATED_GAP_SECONDS)


def _filter_angle(degrees: Array, fps: float) -> Array:
    """Remove single-frame spikes from `degrees` in place, and return the low-pass filtered series."""
    if len(degrees) < 10:
        return degrees
    rolling_medians = np.median([degrees[:-2], degrees[1:-1], degrees[2:]], axis=0)
    is_spike = np.abs(degrees[1:-1] - rolling_medians) > MAX_SPIKE_DEGREES * max(30 / fps, 1)
    degrees[1:-1] = np.where(is_spike, rolling_medians, degrees[1:-1])
    # `butter` requires `CUTOFF_HZ` to be below the Nyquist frequency, `fps` / 2. The factor 2.2 instead of 2 adds a 10%
    # margin. At a lower `fps`, the low-pass filter is skipped.
    if fps <= 2.2 * CUTOFF_HZ:
        return degrees
    # Half a second of padding lets the filter's transient decay before the first frame.
    padding_frame_count = min(round(fps / 2), len(degrees) - 1)
    return sosfiltfilt(butter(2, CUTOFF_HZ, fs=fps, output="sos"), degrees, padlen=padding_frame_count)
