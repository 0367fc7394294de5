"""Conversion of raw joint positions of any length to denoised tracks of a fixed length.

Many clips are processed together, concatenated into one array of shape (n_frames, n_coordinates), because per
clip the overhead of NumPy calls would exceed the arithmetic. In the private functions, `coordinates` is that
array, `clip_lengths` has the length of each clip, and `clip_bounds`, shape (2, n_clips), has the indices of each
clip's first and last frame.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from msgspec import field
from msgspec.structs import replace

from actionlet.core import Array, Record
from actionlet.features.interpolation import interpolate_missing

# Upper limit on the frame rate that sets the width of the smoothing kernel, so that an incorrect, very high rate in a
# file cannot produce a huge kernel.
_MAX_SMOOTHING_FPS = 3000
# Offsets that are added to the indices of a clip's first and last frame to get their two nearest frames within the
# clip. The shape is (2, 2, 1): distance (1 or 2 frames), end of the clip (first or last), and an axis that broadcasts
# over clips.
_INWARD_FRAME_OFFSETS = np.array([[1, -1], [2, -2]])[..., None]


class TrackSettings(Record, frozen=True):
    """Parameters for cleaning, resampling and normalising joint tracks.

    Attributes
    ----------
    frame_count
        Number of frames in a resampled track.
    motion_fraction
        How the resampled frames are spaced: 0 gives equal time intervals, and 1 gives equal distances moved. Other
        values blend the two spacings.
    idle_fraction
        Leading and trailing frames are trimmed while their distance from the first or last pose is within this
        fraction of the clip's largest such distance.
    smoothing_seconds
        Standard deviation of the Gaussian filter.
    min_denoised_fps
        Clips with a lower frame rate get neither the median filter nor the Gaussian filter. Their frames are so far
        apart that a displacement in a single frame is more likely real motion than noise.
    max_frames
        Longer clips are subsampled first, since every clip is reduced to `frame_count` frames anyway.
    orientation_frame_count
        Number of initial frames from which the facing direction is estimated. Later frames are less reliable,
        because many actions rotate the trunk.
    tilt_correction_fraction
        Fraction of the body's initial tilt that is removed. Tilt due to the camera should be removed and tilt due to
        posture should be kept, but the two are indistinguishable, so a fraction is a compromise.
    min_subsampled_fps
        If set, the steps after the median filter use every k-th frame, with the largest k that leaves this frame rate
        and twice `frame_count` frames. The median needs every frame, or it would remove fast motion such as a tremor.
    """

    frame_count: int = field(default=32, name="frames")
    motion_fraction: float = field(default=0.6, name="motion_share")
    idle_fraction: float = field(default=0.06, name="idle_share")
    smoothing_seconds: float = 1 / 30
    min_denoised_fps: float = 10
    max_frames: int = 4000
    orientation_frame_count: int = field(default=3, name="facing_frames")
    tilt_correction_fraction: float = field(default=0.6, name="levelling")
    min_subsampled_fps: float | None = None


# The track settings of form scoring, which rates how an exercise is performed. Compared with `frame_count=20`,
# `frame_count=16` loses 0.3 percentage points of recognition accuracy on average, and `frame_count=32` gains nothing.
FORM_TRACK_SETTINGS = TrackSettings(
    frame_count=20, orientation_frame_count=7, smoothing_seconds=0.045, idle_fraction=0.04
)
# The track settings of `Recognizer`, the default method. Subsampling to 10 fps would lose up to 0.9 percentage points.
RECOGNIZER_TRACK_SETTINGS = replace(FORM_TRACK_SETTINGS, min_subsampled_fps=15)


def clean_tracks(clips: Sequence[tuple[Array, Array, float]], settings: TrackSettings) -> tuple[Array, Array]:
    """Interpolate missing joints, denoise, trim idle frames and resample each clip to a fixed length.

    Parameters
    ----------
    clips
        For each clip, its positions of shape (n_frames, n_joints, n_axes), its times in seconds of shape
        (n_frames,), and its frame rate. Every joint must be valid in at least one frame.
    settings
        Parameters of the filters and of the resampling.

    Returns
    -------
    tracks : ndarray
        Shape (n_clips, settings.frame_count, n_joints, n_axes).
    timestamps : ndarray
        Time in seconds of each resampled frame, shape (n_clips, settings.frame_count).
    """
    clips = [_limit_frame_count(*clip, settings.max_frames) for clip in clips]
    strides = [1] * len(clips)
    if settings.min_subsampled_fps:
        # The factor of 1.01 gives 29.97 fps the same stride as 30 fps.
        max_stride_per_fps = 1.01 / settings.min_subsampled_fps
        strides = [
            min(len(times) // (2 * settings.frame_count), int(fps * max_stride_per_fps)) or 1
            for _, times, fps in clips
        ]
    tracks, timestamps, active_bounds = _clean_subsampled_tracks(clips, strides, settings)
    # A brief action in a long, otherwise idle clip has too few frames left, so that clip is not subsampled.
    brief_rows = [
        row
        for row, (start_index, end_index) in enumerate(active_bounds)
        if strides[row] > 1 and end_index - start_index < settings.frame_count
    ]
    if brief_rows:
        tracks[brief_rows], timestamps[brief_rows], _ = _clean_subsampled_tracks(
            [clips[row] for row in brief_rows], [1] * len(brief_rows), settings
        )
    return tracks, timestamps


def _limit_frame_count(
    positions: Array, times: Array, fps: float, max_frames: int
) -> tuple[Array, Array, float]:
    """Subsample a clip to at most `max_frames`. Gaps are filled first, as only skipped frames may have a joint."""
    stride = len(times) // max_frames + 1
    if stride == 1:
        return positions, times, fps
    return interpolate_missing(positions, times)[::stride], times[::stride], fps / stride


def _clean_subsampled_tracks(
    clips: Sequence[tuple[Array, Array, float]], strides: list[int], settings: TrackSettings
) -> tuple[Array, Array, list[tuple[int, int]]]:
    """Return the results of `clean_tracks` and of `_find_active_bounds`.

    After the median filter, only every `strides[i]`-th frame of clip i is kept.
    """
    clip_positions, clip_times, frame_rates = zip(*clips, strict=True)
    clip_lengths = list(map(len, clip_times))
    clip_ranges, clip_bounds = _get_clip_ranges(clip_lengths)
    times = np.concatenate(clip_times)
    positions = interpolate_missing(np.concatenate(clip_positions), times, clip_bounds[0])
    smoothing_sigmas = [
        _get_smoothing_sigma(fps / stride, settings.min_denoised_fps, settings.smoothing_seconds)
        for fps, stride in zip(frame_rates, strides, strict=True)
    ]
    unfiltered_ranges = [
        slice(start, end)
        for (start, end), sigma in zip(clip_ranges, smoothing_sigmas, strict=True)
        if end - start <= 2 or not sigma
    ]
    coordinates = _apply_median_filter(positions.reshape(len(times), -1), clip_bounds, unfiltered_ranges)
    if max(strides) > 1:
        clip_frames = [
            np.arange(*clip_range, stride) for clip_range, stride in zip(clip_ranges, strides, strict=True)
        ]
        frame_indices = np.concatenate(clip_frames)
        coordinates, times = coordinates.take(frame_indices, 0), times.take(frame_indices)
        clip_lengths = list(map(len, clip_frames))
        _, clip_bounds = _get_clip_ranges(clip_lengths)

    coordinates = _apply_gaussian_filter(coordinates, clip_bounds, clip_lengths, smoothing_sigmas)
    active_bounds = _find_active_bounds(coordinates, clip_bounds, clip_lengths, settings.idle_fraction)
    tracks, timestamps = _resample_clips(
        coordinates, times, np.array(active_bounds).T, clip_lengths, settings
    )
    return tracks.reshape(*timestamps.shape, *positions.shape[1:]), timestamps, active_bounds


def _get_clip_ranges(clip_lengths: list[int]) -> tuple[list[tuple[int, int]], Array]:
    """Return each concatenated clip's start index and exclusive end index, and the same as `clip_bounds`."""
    clip_ranges = list(pairwise(accumulate(clip_lengths, initial=0)))
    return clip_ranges, np.array([[start for start, _ in clip_ranges], [end - 1 for _, end in clip_ranges]])


@lru_cache(maxsize=256)
def _get_smoothing_sigma(fps: float, min_denoised_fps: float, smoothing_seconds: float) -> float:
    """Return `smoothing_seconds` in frames, or 0 if `fps` is below `min_denoised_fps`."""
    # The result is rounded so that similar frame rates share a `_make_gaussian_kernel` cache entry.
    return round(smoothing_seconds * min(fps, _MAX_SMOOTHING_FPS), 2) if fps >= min_denoised_fps else 0


def _apply_median_filter(coordinates: Array, clip_bounds: Array, unfiltered_ranges: list[slice]) -> Array:
    """Apply a running median of three frames to each clip, except to the frames in `unfiltered_ranges`."""
    filtered_coordinates = np.empty(coordinates.shape, coordinates.dtype)
    _compute_median(coordinates[:-2], coordinates[1:-1], coordinates[2:], filtered_coordinates[1:-1])
    filtered_coordinates[clip_bounds] = end_poses = coordinates.take(clip_bounds, 0)
    # The first and last frames have only one neighbour, so they use Tukey's end-point rule: the median of the frame,
    # its neighbour and a linear extrapolation. The rule thus also replaces an outlier in the first frame, such as the
    # calibration pose (T-pose) that starts many BVH motion capture files.
    inward_poses = filtered_coordinates.take(clip_bounds + _INWARD_FRAME_OFFSETS, 0, mode="clip")
    adjacent_poses = inward_poses[0]
    extrapolated_poses = 3 * adjacent_poses - 2 * inward_poses[1]
    filtered_coordinates[clip_bounds] = _compute_median(end_poses, adjacent_poses, extrapolated_poses)
    for frame_range in unfiltered_ranges:
        filtered_coordinates[frame_range] = coordinates[frame_range]
    return filtered_coordinates


def _compute_median(x: Array, y: Array, z: Array, out: Array | None = None) -> Array:
    """Return the element-wise median of three arrays, in `out` if that is given."""
    medians = np.maximum(x, y, out=out)
    np.minimum(medians, z, out=medians)
    return np.maximum(medians, np.minimum(x, y), out=medians)


def _apply_gaussian_filter(
    coordinates: Array, clip_bounds: Array, clip_lengths: list[int], smoothing_sigmas: list[float]
) -> Array:
    """Smooth each clip with its standard deviation in `smoothing_sigmas`, in frames.

    Each clip is padded with copies of its first and last frame.
    """
    radius = int(3 * max(smoothing_sigmas) + 0.5)
    repeat_counts = np.bincount(clip_bounds.ravel()) * radius + 1
    padded_coordinates = coordinates.repeat(repeat_counts, axis=0)
    # The sliding windows are a view of `padded_coordinates`, so nothing is copied.
    windows_shape = (len(padded_coordinates) - 2 * radius, 2 * radius + 1, coordinates.shape[1])
    windows_strides = (padded_coordinates.strides[0], *padded_coordinates.strides)
    sliding_windows = np.ndarray(
        windows_shape, coordinates.dtype, padded_coordinates, strides=windows_strides
    )
    clip_kernels = np.array([_make_gaussian_kernel(sigma, radius) for sigma in smoothing_sigmas])
    padded_lengths = [length + 2 * radius for length in clip_lengths]
    window_kernels = clip_kernels.repeat(padded_lengths, 0)
    smoothed_coordinates = (window_kernels[: len(sliding_windows), None] @ sliding_windows)[:, 0]
    # The windows that span two clips are discarded.
    clip_ranges = pairwise(accumulate(padded_lengths, initial=0))
    return np.concatenate([smoothed_coordinates[start : end - 2 * radius] for start, end in clip_ranges])


@lru_cache(maxsize=256)
def _make_gaussian_kernel(sigma: float, radius: int) -> Array:
    """Return `2 * radius + 1` Gaussian weights that sum to 1 and are truncated at three times `sigma`."""
    frame_offsets = np.arange(-radius, radius + 1)
    kernel_weights = np.exp(-0.5 * (frame_offsets / (sigma + 1e-9)) ** 2)
    kernel_weights[np.abs(frame_offsets) > 3 * sigma + 0.5] = 0
    return (kernel_weights / kernel_weights.sum()).astype(np.float32)


def _find_active_bounds(
    coordinates: Array, clip_bounds: Array, clip_lengths: list[int], idle_fraction: float
) -> list[tuple[int, int]]:
    """Return for each clip the frames at which it leaves its first pose and reaches its last pose.

    If no frame lies between those two frames, the result for that clip is its `clip_bounds`.
    """
    # Axis 0 of `pose_offsets`, `squared_distances` and `is_displaced` selects the reference: the clip's first pose
    # or its last pose.
    pose_offsets = coordinates.take(clip_bounds, 0).repeat(clip_lengths, axis=1)
    pose_offsets -= coordinates
    squared_distances = _sum_squares(pose_offsets.reshape(-1, coordinates.shape[1])).reshape(2, -1)
    max_squared_distances = np.maximum.reduceat(
        np.maximum(squared_distances[0], squared_distances[1]), clip_bounds[0]
    )
    is_displaced = squared_distances > (idle_fraction**2 * max_squared_distances).repeat(clip_lengths)

    # `bytes.find` searches a range for the first True, which takes several calls in NumPy. It returns -1 for none.
    has_left_first_pose, is_before_last_pose = is_displaced[0].tobytes(), is_displaced[1].tobytes()
    active_bounds = []
    for first_index, last_index in clip_bounds.T.tolist():
        start_index = has_left_first_pose.find(True, first_index, last_index + 1) - 1
        end_index = is_before_last_pose.rfind(True, first_index, last_index + 1) + 1
        is_active = first_index <= start_index < end_index - 1
        active_bounds.append((start_index, end_index) if is_active else (first_index, last_index))
    return active_bounds


def _sum_squares(rows: Array) -> Array:
    """Return the squared norm of each row. For many short rows, this is three times as fast as `np.vecdot`."""
    return np.square(rows).dot(_get_ones(rows.shape[1], rows.dtype))


@lru_cache(maxsize=32)
def _get_ones(size: int, dtype: np.dtype) -> Array:
    """Return a cached array of ones, which the caller must not modify."""
    return np.ones(size, dtype)


def _resample_clips(
    coordinates: Array, times: Array, active_bounds: Array, clip_lengths: list[int], settings: TrackSettings
) -> tuple[Array, Array]:
    """Return poses and their times within `active_bounds`, spaced partly by distance moved and partly by time.

    Spacing by distance gives few frames to a pause, so two performances of an action that pause differently still reach
    the same pose at about the same resampled frame.
    """
    displacements = coordinates[1:] - coordinates[:-1]
    # Row 0 of `progress_increments` is the distance from the previous frame, and row 1 is the elapsed time.
    # Both rows are zero outside `active_bounds`.
    progress_increments = np.zeros((2, len(coordinates)))
    progress_increments[0, 1:] = np.sqrt(_sum_squares(displacements))
    np.subtract(times[1:], times[:-1], out=progress_increments[1, 1:])
    frame_indices = np.arange(len(coordinates))
    frame_bounds = active_bounds.repeat(clip_lengths, axis=1)
    progress_increments *= (frame_indices > frame_bounds[0]) & (frame_indices <= frame_bounds[1])
    clip_increment_totals = np.add.reduceat(progress_increments, active_bounds[0], axis=1) + 1e-12
    progress_increments /= clip_increment_totals.repeat(clip_lengths, axis=1)
    blend_fractions, sample_weights = _get_resampling_weights(settings.motion_fraction, settings.frame_count)
    # Adding 1e-9 makes `progress` strictly increasing, so that `np.interp` can map progress back to frame indices.
    progress = np.add.accumulate(blend_fractions.dot(progress_increments) + 1e-9)

    query_progress = progress.take(active_bounds.T).dot(sample_weights)
    # Rounding can put a query just outside its clip's range of `progress`, which would blend in the adjacent clip.
    fractional_indices = np.interp(query_progress, progress, frame_indices)
    np.maximum(fractional_indices, active_bounds[0, :, None], out=fractional_indices)
    np.minimum(fractional_indices, active_bounds[1, :, None], out=fractional_indices)
    floor_indices = fractional_indices.astype(np.intp)
    blend_weights = (fractional_indices - floor_indices).astype(coordinates.dtype)[..., None]
    poses = coordinates.take(floor_indices, 0)
    if len(displacements):
        # The last frame has no displacement, but its blend weight is 0.
        poses += blend_weights * displacements.take(floor_indices, 0, mode="clip")
    return poses, np.interp(fractional_indices, frame_indices, times)


@lru_cache(maxsize=8)
def _get_resampling_weights(motion_fraction: float, frame_count: int) -> tuple[Array, Array]:
    """Return the weights of distance and time, shape (2,), and of start and end in each sample, (2, frame_count)."""
    sample_fractions = np.linspace(0, 1, frame_count)
    return np.array([motion_fraction, 1 - motion_fraction]), np.array(
        [1 - sample_fractions, sample_fractions]
    )
