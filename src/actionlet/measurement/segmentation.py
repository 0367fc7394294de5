"""Segmentation of a recording into repetitions by the periodicity of its motion, without a model.

The motion is reduced to one signal, its most periodic principal component, and each peak of that signal is a
repetition. An exercise that changes sides has one signal per side.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import correlate, find_peaks

from actionlet.core import Array, Clip, Skeleton
from actionlet.core.arrays import compute_nanquantile
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.features.interpolation import interpolate_missing, interpolate_poses
from actionlet.measurement.sides import (
    SIDES,
    compute_left_right_ratio,
    get_dominant_side,
    get_side_mask,
    is_two_sided,
)

# The frame rate to which poses are resampled. The fastest repetitions still span several frames at this rate.
SEGMENTATION_FPS = 30
# The standard deviation of the Gaussian filter that suppresses tracking jitter.
JITTER_SIGMA_FRAMES = 2
# The standard deviation of the Gaussian filter that estimates slow drift. The drift is subtracted before the most
# periodic principal component is selected.
DRIFT_SIGMA_FRAMES = 30
# The number of leading principal components of the poses that `_compute_components` keeps and filters. The remaining
# components hold mostly tracking jitter, and are discarded.
RETAINED_COMPONENT_COUNT = 20
# The number of leading principal components from which the most periodic component is selected.
CANDIDATE_COMPONENT_COUNT = 3
# The standard deviation of the Gaussian filter that `_detect_peaks` applies to the motion signal, as a fraction of the
# period (the time from one repetition to the next).
SMOOTHING_PERIOD_FRACTION = 1 / 12
# `_detect_peaks` counts a peak of the motion signal as a repetition only if its prominence (its height above the
# surrounding troughs) is at least this fraction of the range between the signal's 5th and 95th percentiles.
MIN_PROMINENCE_RANGE_FRACTION = 0.22
# `_detect_peaks` discards a peak unless its prominence exceeds this fraction of the median prominence of all peaks.
MIN_PROMINENCE_MEDIAN_FRACTION = 0.3
# The minimum joint displacement that counts as a repetition. `find_repetitions` scales it by the person's size. A
# smaller displacement is treated as postural sway or tracking jitter.
MIN_DISPLACEMENT_METERS = 0.05
# The minimum joint displacement as a fraction of the skeleton's extent. It replaces the scaled
# `MIN_DISPLACEMENT_METERS` if it is smaller, as it is for a small skeleton such as a hand.
MIN_DISPLACEMENT_EXTENT_FRACTION = 0.1
# Each repetition is one peak of the motion signal (see the module docstring). The repetition starts and ends
# approximately where the signal is above the adjacent trough by this fraction of the trough-to-peak height.
ONSET_HEIGHT_FRACTION = 0.03
# `_select_periodic_component` estimates the time between repetitions as the lag of the first autocorrelation peak whose
# prominence is at least this fraction of the largest. The most prominent peak may be at a multiple of that time.
MIN_PERIOD_PROMINENCE_FRACTION = 0.4
# The minimum distance between two peaks in `_detect_peaks`, as a fraction of the estimated time between repetitions.
MIN_SPACING_PERIOD_FRACTION = 0.4
# `_is_harmonic` fits a principal component with a cubic polynomial of the first component. If the residual variance is
# below this fraction of the fitted component's variance, both describe the same movement, and the fitted component is
# not used for counting.
MAX_HARMONIC_RESIDUAL_FRACTION = 0.3


def find_repetitions(clip: Clip) -> Array:
    """Segment a recording of one exercise into repetitions.

    Parameters
    ----------
    clip
        A clip with a skeleton, which starts and ends at rest.

    Returns
    -------
    ndarray
        Start and end times in seconds, shape (n_repetitions, 2), in chronological order.
    """
    assert clip.positions is not None and clip.skeleton is not None
    times = np.arange(clip.times[0], clip.times[-1], 1 / SEGMENTATION_FPS)
    poses = interpolate_poses(times, clip.times, interpolate_missing(clip.positions, clip.times))
    if len(times) < 8 or np.isnan(poses[0]).all():
        return np.empty((0, 2))
    # A joint that is missing in every frame is fixed at the origin, so that it contributes no motion.
    poses = np.nan_to_num(poses)
    pose_statistics = PoseStatistics(clip.positions, clip.skeleton)
    median_extent = float(compute_nanquantile(np.linalg.norm(pose_statistics.compute_extent(), axis=1), 0.5))
    min_displacement = min(
        MIN_DISPLACEMENT_METERS * pose_statistics.scale, MIN_DISPLACEMENT_EXTENT_FRACTION * median_extent
    )
    full_body_spans = _segment_full_body(poses, min_displacement)
    per_side_spans = _segment_per_side(poses, clip.skeleton, min_displacement)
    return times[per_side_spans if len(per_side_spans) >= len(full_body_spans) else full_body_spans]


def _segment_full_body(poses: Array, min_displacement: float) -> Array:
    """Return each repetition's first and last frame index, shape (n_repetitions, 2), using all joints together."""
    directions, components = _compute_components(poses)
    component_index, period_frame_count = _select_periodic_component(components)
    signal = components[:, component_index]
    joint_loadings = np.linalg.norm(directions[:, component_index].reshape(poses.shape[1:]), axis=1)
    min_height = min_displacement / joint_loadings.max()
    # A principal component's sign is arbitrary. A recording starts and ends at rest, so `signal` is oriented to be low
    # in the first and last frames, which makes each repetition a peak.
    rest_level = signal[[0, 1, 2, -3, -2, -1]].mean()
    if rest_level > np.percentile(signal, [5, 95]).mean():
        signal = -signal
    peak_indices = _detect_peaks(signal, period_frame_count, min_height)
    if not len(peak_indices):
        return _find_transition_span(signal, min_height)
    return _find_peak_spans(signal, peak_indices)


def _segment_per_side(poses: Array, skeleton: Skeleton, min_displacement: float) -> Array:
    """Return each repetition's first and last frame index, shape (n_repetitions, 2), segmenting each side separately.

    The result is empty unless the exercise changes sides.
    """
    side_masks = [get_side_mask(side, skeleton) for side in SIDES]
    if not all(mask.any() for mask in side_masks):
        return np.empty((0, 2), int)
    trajectories = [_compute_components(poses[:, mask])[1] for mask in side_masks]
    side_speeds = [np.linalg.norm(np.gradient(trajectory, axis=0), axis=1) for trajectory in trajectories]
    spans = []
    left_right_ratios = []
    for side, trajectory, side_speed, opposite_speed in zip(
        SIDES, trajectories, side_speeds, side_speeds[::-1], strict=True
    ):
        # `is_resting` marks the frames in which this side of the body moves no faster than the opposite side. If there
        # is no such frame, it marks the frame in which this side's speed exceeds the opposite side's by the least.
        speed_deficit = opposite_speed - side_speed
        is_resting = speed_deficit >= min(0, speed_deficit.max())
        rest_position = np.median(trajectory[is_resting], axis=0)
        signal = np.linalg.norm(trajectory - rest_position, axis=1)
        # When the sides alternate, one period of `signal` contains one repetition of each side. It is halved to
        # estimate the duration of a single repetition.
        period_frame_count = _select_periodic_component(signal[:, None])[1] // 2
        peak_indices = _detect_peaks(signal, period_frame_count, min_displacement)
        for first_index, last_index in _find_peak_spans(signal, peak_indices):
            left_right_ratio = compute_left_right_ratio(poses[first_index : last_index + 1], skeleton)
            if get_dominant_side(left_right_ratio) == side:
                spans.append((first_index, last_index))
                left_right_ratios.append(left_right_ratio)
    return np.array(sorted(spans)) if is_two_sided(left_right_ratios) else np.empty((0, 2), int)


def _compute_components(poses: Array) -> tuple[Array, Array]:
    """Return the principal directions of the detrended motion, and the motion's projections onto them.

    The shapes are (n_joints * n_axes, n_components) and (n_frames, n_components). Slow drift is removed only to choose
    the directions, so the returned projections still contain it.
    """
    centered_poses = (poses - poses.mean(axis=0)).reshape(len(poses), -1)
    # `_remove_jitter` is applied only to the projections onto `basis`, the leading `RETAINED_COMPONENT_COUNT` principal
    # directions. The remaining directions hold mostly jitter, and filtering all of them would dominate the runtime.
    basis = _compute_principal_directions(centered_poses)[:, :RETAINED_COMPONENT_COUNT]
    denoised_components = np.array([_remove_jitter(signal) for signal in basis.T @ centered_poses.T]).T
    rotation = _compute_principal_directions(_remove_drift(denoised_components))[
        :, :CANDIDATE_COMPONENT_COUNT
    ]
    return basis @ rotation, denoised_components @ rotation


def _compute_principal_directions(signals: Array) -> Array:
    """Return the eigenvectors of the lagged covariance of `signals` as columns, by descending eigenvalue.

    The covariance is taken between frames that are 3 apart (0.1 s at `SEGMENTATION_FPS`). Body motion is still
    correlated at that lag and tracking jitter is not, so jitter contributes little to the eigenvalues.
    """
    lagged_covariance = signals[3:].T @ signals[:-3]
    return np.linalg.eigh(lagged_covariance + lagged_covariance.T).eigenvectors[:, ::-1]


def _remove_jitter(signal: Array) -> Array:
    """Remove tracking spikes of one or two frames with a median filter, and then smooth `signal`."""
    return gaussian_filter1d(median_filter(signal, 5, mode="nearest"), JITTER_SIGMA_FRAMES)


def _remove_drift(signals: Array) -> Array:
    """High-pass filter `signals` along axis 0."""
    return signals - gaussian_filter1d(signals, DRIFT_SIGMA_FRAMES, axis=0)


def _select_periodic_component(components: Array) -> tuple[int, int]:
    """Return the index of the column with the most prominent autocorrelation peak, and its period in frames.

    The period is 0 if the autocorrelation has no peak.
    """
    component_candidates: list[tuple[float, int, int]] = []
    for component_index, signal in enumerate(_remove_drift(components).T):
        lag_count = 2 * len(signal) // 3
        autocorrelation = correlate(signal, signal, method="fft")[len(signal) - 1 :][:lag_count]
        signal_norm = np.sqrt(autocorrelation[0] + 1e-30)
        peak_lags, peak_properties = find_peaks(autocorrelation, prominence=0)
        prominences = peak_properties["prominences"] / signal_norm
        period_frame_count = 0
        if len(peak_lags):
            is_prominent = prominences >= MIN_PERIOD_PROMINENCE_FRACTION * prominences.max()
            period_frame_count = peak_lags[is_prominent.argmax()]
        if not _is_harmonic(components, component_index):
            # The component with the highest score is selected. The score is the largest of `prominences`, which scale
            # with `signal_norm`, but at least `min_score`. `min_score` is positive only for the first component, which
            # holds the most motion, so that it can be selected even if its autocorrelation has no peak.
            min_score = 0.5 * signal_norm if component_index == 0 else 0.0
            component_candidates.append(
                (prominences.max(initial=min_score), component_index, period_frame_count)
            )
    _, component_index, period_frame_count = max(component_candidates)
    return component_index, period_frame_count


def _is_harmonic(components: Array, component_index: int) -> bool:
    """Return whether column `component_index` of `components` is nearly a cubic function of the first column.

    Such a column is a harmonic of the first column. For example, when a limb swings out and back along an arc, the
    first component follows the arc's chord and peaks once. The displacement perpendicular to the chord peaks on the way
    out and again on the way back, so counting its peaks would double the repetition count.
    """
    if component_index == 0:
        return False
    component = components[:, component_index]
    first_component = components[:, 0]
    design_matrix = np.vander(first_component / (first_component.std() + 1e-30), 4)
    residuals = component - design_matrix @ np.linalg.lstsq(design_matrix, component)[0]
    return bool(residuals.var() < MAX_HARMONIC_RESIDUAL_FRACTION * component.var())


def _detect_peaks(signal: Array, period_frame_count: int, min_height: float) -> Array:
    """Return the frame index of each repetition's peak in `signal`. `period_frame_count` is 0 if it is unknown."""
    smoothed_signal = signal
    if period_frame_count:
        smoothed_signal = gaussian_filter1d(signal, SMOOTHING_PERIOD_FRACTION * period_frame_count)
    signal_range = np.ptp(np.percentile(smoothed_signal, [5, 95]))
    peak_indices, peak_properties = find_peaks(
        smoothed_signal,
        prominence=max(MIN_PROMINENCE_RANGE_FRACTION * signal_range, min_height),
        distance=max(MIN_SPACING_PERIOD_FRACTION * period_frame_count, 1),
    )
    if len(peak_indices) < 2:
        return peak_indices
    prominences = peak_properties["prominences"]
    return peak_indices[prominences > MIN_PROMINENCE_MEDIAN_FRACTION * np.median(prominences)]


def _find_peak_spans(signal: Array, peak_indices: Array) -> Array:
    """Return the frame indices where `signal` leaves the trough before each peak and reaches the trough after it."""
    boundaries = [0, *peak_indices, len(signal) - 1]
    spans = []
    for previous_index, peak_index, next_index in zip(boundaries, peak_indices, boundaries[2:], strict=False):
        rise_frame_count = _count_descent_frames(signal[previous_index : peak_index + 1][::-1])
        fall_frame_count = _count_descent_frames(signal[peak_index : next_index + 1])
        spans.append([peak_index - rise_frame_count, peak_index + fall_frame_count])
    return np.array(spans)


def _count_descent_frames(signal: Array) -> int:
    """Count the frames from the peak at `signal[0]` to the following trough, excluding a pause in the trough."""
    peak_value = signal[0]
    onset_threshold = signal.min() + ONSET_HEIGHT_FRACTION * (peak_value - signal.min())
    onset_index = int((signal <= onset_threshold).argmax())
    # `signal` may still be falling slowly at `onset_index`, where it reaches `onset_threshold`. The count is therefore
    # extended to the first frame of `descent_tail` that reaches `tail_threshold`, which is nearer to the trough.
    descent_tail = signal[onset_index : onset_index + onset_index // 4 + 2]
    tail_threshold = descent_tail.min() + ONSET_HEIGHT_FRACTION / 4 * (peak_value - descent_tail.min())
    return onset_index + int((descent_tail <= tail_threshold).argmax())


def _find_transition_span(signal: Array, min_height: float) -> Array:
    """Return the frame indices, shape (1, 2), of a movement without a return phase, such as sitting down.

    The result is empty if the net change of `signal` is less than twice `min_height`.
    """
    net_change = signal[-1] - signal[0]
    if abs(net_change) < 2 * min_height:
        return np.empty((0, 2), int)
    rising_signal = signal * np.sign(net_change)
    midpoint_index = int((rising_signal > (rising_signal[0] + rising_signal[-1]) / 2).argmax())
    first_index = midpoint_index - _count_descent_frames(rising_signal[: midpoint_index + 1][::-1])
    last_index = midpoint_index + _count_descent_frames(-rising_signal[midpoint_index:])
    return np.array([[first_index, last_index]])
