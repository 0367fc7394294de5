"""Build a clip from depth frames, resolving the depth unit, camera intrinsics and frame rate.

The readers of general-purpose depth formats all call `build_depth_clips`, so reader options override the metadata of
every format in the same way.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from actionlet.core import DEFAULT_FPS, Array, Camera, Clip, DepthSource, DepthVideo
from actionlet.core.errors import InputError
from actionlet.io.conventions.conversion import make_default_fps_inference
from actionlet.io.conventions.resolver import ConventionResolver, Inference
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import Timing

# `_validate_shape` rejects frames with more pixels. The limit is 16 times 1024 x 1024, the largest pixel count in
# `_KNOWN_FRAME_SHAPES`.
MAX_FRAME_PIXELS = 4096 * 4096
# Floating-point depth is assumed to be in metres, unless a value in the first frame exceeds `_MAX_DEPTH_METERS`. Such
# a value is implausible in metres, so millimetres are then assumed.
_MAX_DEPTH_METERS = 100
# `_is_kinect` divides the horizontal focal length fx of a camera by that of a Kinect at the same resolution. The camera
# is assumed to be a Kinect only if the ratio is between `_MIN_KINECT_FOCAL_RATIO` and `_MAX_KINECT_FOCAL_RATIO`.
_MIN_KINECT_FOCAL_RATIO = 0.9
_MAX_KINECT_FOCAL_RATIO = 1.06
# The frame shapes (height, width) of Kinect v1 and v2.
_KINECT_FRAME_SHAPES = {(120, 160), (240, 320), (480, 640), (424, 512)}
# The frame shapes (height, width) of Kinect, Azure Kinect, RealSense and Orbbec cameras.
_KNOWN_FRAME_SHAPES = _KINECT_FRAME_SHAPES | {
    (288, 320),
    (512, 512),
    (576, 640),
    (1024, 1024),
    (360, 640),
    (400, 640),
    (480, 848),
    (720, 1280),
    (768, 1024),
}


@dataclass(frozen=True)
class _TransposedFrames:
    """A depth source that cyclically permutes the axes of `source`, so that the frame axis comes first.

    Attributes
    ----------
    path
        The file that `source` reads, which identifies the video in the feature cache.
    source
        The depth source with the axes as stored.
    axis
        The index of the frame axis of `source`: 1 for (width, n_frames, height), or 2 for (height, width, n_frames).
    requires_full_read
        Always True, because reading any frame loads all of `source`.
    """

    path: Path
    source: DepthSource
    axis: int
    requires_full_read: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        """The permuted shape, (n_frames, height, width)."""
        return self.source.shape[self.axis :] + self.source.shape[: self.axis]

    def __getitem__(self, frame_slice: slice) -> Array:
        axis_order = np.roll(range(3), -self.axis)
        return self.source[:].transpose(axis_order)[frame_slice]


def move_frame_axis_first(path: Path, source: DepthSource) -> DepthSource:
    """Permute the axes of a depth array so that the last two match the resolution of a known camera.

    The frame axis is conventionally first in NumPy and last in MATLAB, but arrays are often converted between the two
    formats without transposition, so the file format does not determine the frame axis.

    Parameters
    ----------
    path
        The file that `source` reads.
    source
        A depth source with three axes.

    Returns
    -------
    DepthSource
        A source of shape (n_frames, height, width), or `source` itself if no permutation matches a known camera.
    """
    candidate_sources = (
        source,
        _TransposedFrames(path, source, axis=1),
        _TransposedFrames(path, source, axis=2),
    )
    return next(
        (candidate for candidate in candidate_sources if candidate.shape[1:] in _KNOWN_FRAME_SHAPES), source
    )


def build_depth_clips(
    path: Path,
    source: DepthSource,
    options: ReadOptions,
    camera: Camera | None = None,
    unit: float | None = None,
    timing: Timing | None = None,
) -> list[Clip]:
    """Build a depth-only clip, inferring the metadata that neither the file nor `options` provides.

    Parameters
    ----------
    path
        The file or directory, which becomes the clip's name.
    source
        The depth frames, shape (n_frames, height, width).
    options
        Reader options. `camera` and `depth_unit` override the file's values. `fps` overrides the file's frame rate
        only if `timing` has no timestamps.
    camera
        The intrinsics stored in the file.
    unit
        The metres per depth value, as stored in the file.
    timing
        The timestamps or frame rate stored in the file.

    Returns
    -------
    list of Clip
        One clip.
    """
    _validate_shape(source.shape, path)
    if options.camera and min(options.camera[:2]) <= 0:
        raise InputError(
            f"`camera` must be fx, fy, cx and cy in pixels, with fx and fy positive, got {options.camera}."
        )
    frame_count, height, width = source.shape
    resolver = ConventionResolver(path, f"depth: {width} x {height}", options)
    timestamps, clock_start, file_fps = timing or Timing()
    if timestamps is not None and len(timestamps) > 1:
        fps = _compute_fps(timestamps, frame_count, path)
    else:
        fps = float(
            resolver.resolve_convention(
                "fps", lambda: make_default_fps_inference(DEFAULT_FPS, "the depth"), options.fps, file_fps
            )
        )
    meters_per_unit = float(
        resolver.resolve_convention("depth_unit", lambda: _infer_depth_unit(source), options.depth_unit, unit)
    )
    if options.camera or camera is None:
        camera = _resolve_camera(resolver, options, camera, (height, width))
    assumptions = list(resolver.assumptions.values())
    clip = Clip(
        depth=DepthVideo(source, camera=camera, unit=meters_per_unit, fps=fps, stamps=timestamps),
        name=str(path),
        notes=[assumption.description for assumption in assumptions if assumption.evidence],
        assumptions=assumptions,
        file_kind=resolver.file_kind,
        clock_start=clock_start,
    )
    return [clip]


def _validate_shape(shape: tuple[int, ...], path: Path) -> None:
    """Raise InputError unless `shape` is a non-empty (n_frames, height, width) within `MAX_FRAME_PIXELS`."""
    if len(shape) != 3 or not shape[0] or not 0 < shape[1] * shape[2] <= MAX_FRAME_PIXELS:
        raise InputError(
            f"{path}: expected depth of shape (n_frames, height, width) with at most 4096 x 4096 pixels per frame, "
            f"found shape {shape}."
        )


def _compute_fps(timestamps: Array, frame_count: int, path: Path) -> float:
    """Validate `timestamps`, in seconds, and compute the frame rate from their median interval."""
    if len(timestamps) != frame_count:
        raise InputError(
            f"{path}: expected {frame_count} timestamps, one per frame, found {len(timestamps)}."
        )
    frame_intervals_seconds = np.diff(timestamps)
    if not (frame_intervals_seconds > 0).all():
        raise InputError(f"{path}: the timestamps must be strictly increasing.")
    return round(1 / float(np.median(frame_intervals_seconds)), 2)


def _infer_depth_unit(source: DepthSource) -> Inference:
    """Infer the depth unit from the first frame of `source`.

    The unit is metres if the frame is floating-point and no finite value exceeds `_MAX_DEPTH_METERS`, and otherwise
    millimetres.
    """
    first_frame = source[:1]
    is_float = first_frame.dtype.kind == "f"
    if is_float and not (first_frame[np.isfinite(first_frame)] > _MAX_DEPTH_METERS).any():
        return Inference("1.0", "depth is assumed to be in metres", excluded_values=["0.001"])
    return Inference(
        "0.001", "depth is assumed to be in millimetres", excluded_values=["1.0"], source="default"
    )


def _resolve_camera(
    resolver: ConventionResolver,
    options: ReadOptions,
    file_camera: Camera | None,
    frame_shape: tuple[int, int],
) -> Camera | None:
    """Build a camera from the intrinsics in `options`, or return None if `options` has none.

    The intrinsics come from `options.camera`, or else from `options.conventions`, which holds the values used for the
    training files of a model or for the other files of a data set.
    """
    default_inference = Inference(
        "", "the file has no intrinsics, so a Kinect's are assumed", source="default"
    )
    option_value = options.camera and " ".join(map(str, options.camera))
    intrinsics = resolver.resolve_convention("camera", lambda: default_inference, option_value)
    if not intrinsics:
        return None
    fx, fy, cx, cy = map(float, intrinsics.split())
    if file_camera:
        return replace(file_camera, fx=fx, fy=fy, cx=cx, cy=cy)
    # fx, fy, cx and cy do not specify whether the image is mirrored left to right. Kinect images are mirrored, so
    # `mirrored` is True if `fx` and `frame_shape` match a Kinect. Other cameras are assumed not to mirror.
    return Camera(fx, fy, cx, cy, mirrored=_is_kinect(fx, frame_shape))


def _is_kinect(fx: float, frame_shape: tuple[int, int]) -> bool:
    """Return whether the resolution and the focal length `fx`, in pixels, are those of a Kinect."""
    if frame_shape not in _KINECT_FRAME_SHAPES:
        return False
    height, width = frame_shape
    return _MIN_KINECT_FOCAL_RATIO < fx / Camera.kinect(width, height).fx < _MAX_KINECT_FOCAL_RATIO
