"""The reader for MSR's `.bin` depth files: a header of the frame count, width and height, then int32 pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip, DepthSource, DepthVideo
from actionlet.core.errors import InputError
from actionlet.io.benchmarks.msr_skeleton import ACTION3D_FPS, DAILY_ACTIVITY_FPS
from actionlet.io.files import wrap_read_errors
from actionlet.io.options import ReadOptions

# The size of the header, which is three int32 values.
HEADER_BYTES = 12
# Metres per raw value in the depth videos of the MSR-Action3D data set, found by fitting those videos to the skeletons.
# The data set's skeleton files that store pixel positions and raw depth use a different unit, 4 mm (see
# `SCREEN_DEPTH_UNITS_PER_METER`).
ACTION3D_DEPTH_UNIT_METERS = 0.005
# The limit on the image width and height. A header with a larger value belongs to another format.
_MAX_IMAGE_SIDE_PIXELS = 8192
# A Kinect v1 must be more than 900 mm from a person to capture the entire body. If the mean nonzero raw depth of a
# frame is at most this value, the file's unit must therefore be larger than a millimetre.
_MIN_BODY_DISTANCE_MILLIMETERS = 900


@dataclass(frozen=True)
class MsrDepthFrames:
    """A `DepthSource` that memory-maps an MSR depth file.

    Attributes
    ----------
    path
        The `.bin` file.
    shape
        The video's shape, (n_frames, height, width).
    has_body_ids
        True if each row of depth values is followed by one body ID byte per pixel, as in the DailyActivity3D data set.
    """

    path: Path
    shape: tuple[int, int, int]
    has_body_ids: bool

    def __getitem__(self, frame_slice: slice) -> Array:
        frame_count, height, width = self.shape
        row_dtype = np.dtype([("depth", "<i4", width), ("body_id", "u1", width if self.has_body_ids else 0)])
        with wrap_read_errors(self.path, "MSR depth"):
            rows = np.memmap(self.path, row_dtype, mode="r", offset=HEADER_BYTES, shape=(frame_count, height))
            return rows["depth"][frame_slice].clip(0, 65535).astype(np.uint16)


def make_action3d_video(source: DepthSource, fps: float | None) -> DepthVideo:
    """Create a depth video with the unit and the timing of MSR-Action3D.

    Parameters
    ----------
    source
        The frames, shape (n_frames, height, width).
    fps
        The frame rate, or None for `ACTION3D_FPS`.

    Returns
    -------
    DepthVideo
        The video. Its start time is one frame interval after that of the skeleton, because skeleton frame t corresponds
        to depth frame t - 1.
    """
    fps = fps or ACTION3D_FPS
    return DepthVideo(source, unit=ACTION3D_DEPTH_UNIT_METERS, fps=fps, start=1 / fps)


def read_msr_depth(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a depth file of MSR-Action3D, DailyActivity3D or Action Pairs.

    Parameters
    ----------
    path
        The `.bin` file.
    options
        Reader options. Only `fps` is used.

    Returns
    -------
    list of Clip
        One clip with depth and no skeleton.
    """
    with wrap_read_errors(path, "MSR depth"):
        header_values = np.fromfile(path, "<i4", count=3).tolist()
        data_byte_count = path.stat().st_size - HEADER_BYTES
    if len(header_values) < 3 or min(header_values) < 1 or max(header_values[1:]) > _MAX_IMAGE_SIDE_PIXELS:
        raise InputError(f"{path}: does not start with an MSR depth header of frame count, width and height.")
    frame_count, width, height = header_values
    pixel_count = frame_count * height * width
    byte_count_without_ids = 4 * pixel_count
    byte_count_with_ids = 5 * pixel_count
    if data_byte_count not in (byte_count_without_ids, byte_count_with_ids):
        truncation_hint = " The file may be truncated." if data_byte_count < byte_count_with_ids else ""
        raise InputError(
            f"{path}: the header declares {frame_count} frames of {width} x {height} pixels, which need "
            f"{byte_count_without_ids} bytes ({byte_count_with_ids} with body IDs), "
            f"but the file contains {data_byte_count}.{truncation_hint}"
        )
    source = MsrDepthFrames(
        path, shape=(frame_count, height, width), has_body_ids=data_byte_count == byte_count_with_ids
    )
    # The file name does not distinguish MSR-Action3D (5 mm per raw value) from MSR Action Pairs (1 mm per raw value). A
    # person at 3 m has the raw depth 600 in MSR-Action3D, and 3000 in Action Pairs. A file without body IDs is
    # therefore read as MSR-Action3D if the mean nonzero value of `middle_frame` is at most
    # `_MIN_BODY_DISTANCE_MILLIMETERS` (900). The mean is compared as a sum to avoid dividing by zero.
    middle_frame = source[frame_count // 2 : frame_count // 2 + 1]
    min_millimeter_sum = _MIN_BODY_DISTANCE_MILLIMETERS * np.count_nonzero(middle_frame)
    if not source.has_body_ids and middle_frame.sum() <= min_millimeter_sum:
        video = make_action3d_video(source, options.fps)
    else:
        video = DepthVideo(source, fps=options.fps or DAILY_ACTIVITY_FPS)
    return [Clip(depth=video, name=str(path))]
