"""Depth video whose frames are loaded lazily."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from actionlet.core.arrays import Array
from actionlet.core.camera import Camera
from actionlet.core.errors import InputError
from actionlet.core.timestamps import TIME_TOLERANCE_SECONDS, find_nearest_indices


class DepthSource(Protocol):
    """The storage of depth frames. A NumPy array implements this protocol, as does each depth format's reader."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape (n_frames, n_rows, n_columns)."""
        ...

    def __getitem__(self, frames: slice, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class DepthVideo:
    """A sequence of depth frames. A pixel is a distance along the optical axis, or 0 if it has no measurement.

    Attributes
    ----------
    source
        The frames, shape (n_frames, n_rows, n_columns).
    camera
        The camera intrinsics, if known.
    unit
        Metres per unit of pixel value.
    fps
        Frames per second.
    start
        The offset in seconds that is added to the timestamps, to synchronise the video with the clip's skeleton.
    stamps
        The timestamp of each frame of `source` in seconds, if the frames are not evenly spaced.
    window
        The slice bounds (start, stop) of the frames of `source` that belong to this video. A stop of None means the end
        of `source`.
    joint_bounds
        The minimum and maximum corners of the bounding box of the person's joints in metres, if known.

    Examples
    --------
    >>> frames = np.full((60, 240, 320), 2000, np.uint16)
    >>> camera = Camera(fx=285.6, fy=285.6, cx=159.5, cy=119.5, mirrored=False)
    >>> DepthVideo(frames, camera, unit=0.001, fps=30).between(0.5, 1.0).read().shape
    (16, 240, 320)
    """

    source: DepthSource
    camera: Camera | None = None
    unit: float = 0.001
    fps: float = 30.0
    start: float = 0.0
    stamps: Array | None = None
    window: tuple[int, int | None] = (0, None)
    joint_bounds: tuple[list[float], list[float]] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.source, np.ndarray) and (self.source.ndim != 3 or not self.source.size):
            raise InputError(f"depth must have shape (n_frames, n_rows, n_columns), got {self.source.shape}.")
        if not self.unit > 0:
            raise InputError(f"the unit of a depth video must be positive, got {self.unit}.")
        if not self.fps > 0:
            raise InputError(f"the fps of a depth video must be positive, got {self.fps}.")

    @property
    def n_frames(self) -> int:
        """The number of frames of `source` that lie within the slice bounds `window`."""
        return len(range(self.source.shape[0])[slice(*self.window)])

    @property
    def lens(self) -> Camera:
        """The camera intrinsics: `camera`, or the intrinsics of a Kinect if `camera` is None."""
        return self.camera or Camera.kinect(self.source.shape[2], self.source.shape[1])

    @property
    def times(self) -> Array:
        """The timestamp of each frame in seconds, including the offset `start`."""
        source_times = np.arange(self.source.shape[0]) / self.fps if self.stamps is None else self.stamps
        return self.start + source_times[slice(*self.window)]

    def read(self, step: int = 1) -> Array:
        """Load frames, and remove their lens distortion.

        Parameters
        ----------
        step
            The stride between the frames to load.

        Returns
        -------
        ndarray
            Shape (n_loaded_frames, n_rows, n_columns), in multiples of `unit`.
        """
        frames = self.source[slice(*self.window, step)]
        return self.camera.undistorted(frames) if self.camera else frames

    def sample(self, max_frames: int) -> Array:
        """Load evenly spaced frames, without holding all of a long video in memory.

        Parameters
        ----------
        max_frames
            The maximum number of frames to return.

        Returns
        -------
        ndarray
            Shape (n_sampled_frames, n_rows, n_columns), in multiples of `unit`.
        """
        # If its optional attribute `requires_full_read` is true, `self.source` must decompress its entire file even to
        # count the frames. Computing `step` from `n_frames` would require that count, so all frames are read instead.
        requires_full_read = getattr(self.source, "requires_full_read", False)
        step = 1 if requires_full_read else max(self.n_frames // (2 * max_frames), 1)
        frames = self.read(step)
        if len(frames) <= max_frames:
            return frames
        return frames[np.linspace(0, len(frames) - 1, max_frames).round().astype(int)]

    def between(self, start: float, end: float) -> DepthVideo:
        """Slice the video by time, and shift the timestamps so that `start` becomes 0.

        Parameters
        ----------
        start, end
            The time range in seconds, inclusive at both ends.

        Returns
        -------
        DepthVideo
            The segment. It has at least one frame, even if the range contains none.
        """
        times = self.times
        start_index = min(int(np.searchsorted(times, start - TIME_TOLERANCE_SECONDS)), len(times) - 1)
        stop_index = max(int(np.searchsorted(times, end + TIME_TOLERANCE_SECONDS)), start_index + 1)
        window = (self.window[0] + start_index, self.window[0] + stop_index)
        return replace(self, start=self.start - start, window=window)

    def nearest_frames(self, times: Array | float) -> Array:
        """Find the index of the frame nearest to each time.

        Parameters
        ----------
        times
            A scalar or an array, in seconds.

        Returns
        -------
        ndarray
            Frame indices, with the shape of `times`.
        """
        return find_nearest_indices(times, self.times)
