"""Reader for depth video in Matroska (.mkv) files: Azure Kinect recordings and the lossless 16-bit FFV1 codec."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from actionlet.core import Array, Camera, Clip
from actionlet.core.errors import InputError, import_optional_dependency
from actionlet.io.depth.clips import build_depth_clips
from actionlet.io.files import wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import Timing
from actionlet.io.video import reader as video_reader


class _SensorCrop(NamedTuple):
    """The region of Azure Kinect's square sensor that a depth mode records, in pixels of the recorded image.

    Attributes
    ----------
    sensor_size
        The width and height of the full sensor.
    left, top
        The offset of the recorded image within the sensor.
    """

    sensor_size: int
    left: int
    top: int


# The region of the sensor that Azure Kinect records in each depth mode (a setting of the field of view and resolution),
# keyed by the mode's resolution (width, height).
_AZURE_CROP_BY_RESOLUTION = {
    (640, 576): _SensorCrop(sensor_size=1024, left=192, top=180),
    (320, 288): _SensorCrop(sensor_size=512, left=96, top=90),
    (512, 512): _SensorCrop(sensor_size=512, left=0, top=0),
    (1024, 1024): _SensorCrop(sensor_size=1024, left=0, top=0),
}
# Azure Kinect stores depth in millimetres.
_AZURE_METERS_PER_UNIT = 0.001


@dataclass(frozen=True, eq=False)
class MatroskaFrames:
    """A depth source that decodes frames from a Matroska file on demand. Slicing it returns uint16 frames.

    Attributes
    ----------
    path
        The Matroska file.
    stream_index
        The index of the depth stream in the container.
    presentation_timestamps
        Each frame's timestamp in the stream's time base, in ascending order, shape (n_frames,).
    shape
        The shape (n_frames, height, width).
    """

    path: Path
    stream_index: int
    presentation_timestamps: Array
    shape: tuple[int, int, int]

    def __getitem__(self, frame_slice: slice) -> Array:
        requested_timestamps = set(self.presentation_timestamps[frame_slice].tolist())
        images = []
        with wrap_read_errors(self.path, "a Matroska video"), _open_container(self.path) as container:
            stream = container.streams[self.stream_index]
            container.seek(min(requested_timestamps), stream=stream)
            for frame in container.decode(stream):
                if frame.pts in requested_timestamps:
                    images.append(frame.to_ndarray())
                if len(images) == len(requested_timestamps):
                    break
            return np.array(images, np.uint16).reshape(len(requested_timestamps), *self.shape[1:])


def read_matroska(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a Matroska file as depth video, or as colour video if it has no 16-bit greyscale stream.

    Parameters
    ----------
    path
        The Matroska file.
    options
        Reader options, which override the file's metadata.

    Returns
    -------
    list of Clip
        One clip for depth video, or one clip per person for colour video.
    """
    with wrap_read_errors(path, "a Matroska video"), _open_container(path) as container:
        video_streams = container.streams.video
        gray16_streams = [
            stream for stream in video_streams if "gray16" in (stream.codec_context.pix_fmt or "")
        ]
        # The infrared stream of an Azure Kinect recording is 16-bit greyscale like the depth stream, so the pixel
        # format does not distinguish them. The infrared stream is excluded by its title, "IR".
        depth_streams = [
            stream for stream in gray16_streams if stream.metadata.get("title", "").upper() != "IR"
        ]
        if video_streams and not gray16_streams:
            return video_reader.read_video(path, options)
        if not depth_streams:
            raise InputError(f"{path}: has no 16-bit depth stream.")
        depth_stream = depth_streams[0]
        width = depth_stream.codec_context.width
        height = depth_stream.codec_context.height
        camera = _read_azure_camera(container, (width, height))
        timestamps = np.sort(
            [packet.pts for packet in container.demux(depth_stream) if packet.pts is not None]
        )
        source = MatroskaFrames(path, depth_stream.index, timestamps, shape=(len(timestamps), height, width))
        times_seconds = (timestamps - timestamps[0]) * float(depth_stream.time_base)
    meters_per_unit = _AZURE_METERS_PER_UNIT if camera else None
    return build_depth_clips(path, source, options, camera, meters_per_unit, Timing(times_seconds))


def _open_container(path: Path) -> Any:
    """Open a Matroska file as a PyAV container."""
    av = import_optional_dependency("av", "video", "Reading .mkv files")
    return av.open(str(path.absolute()), format="matroska")


def _read_azure_camera(container: Any, resolution: tuple[int, int]) -> Camera | None:
    """Read the depth intrinsics from Azure Kinect's calibration attachment.

    Return None if there is no such attachment, or if `resolution` (width, height) is not an Azure Kinect depth mode.
    """
    attachments = [
        stream for stream in container.streams if stream.metadata.get("filename") == "calibration.json"
    ]
    if not attachments or resolution not in _AZURE_CROP_BY_RESOLUTION:
        return None
    calibration = json.loads(bytes(attachments[0].data).rstrip(b"\0"))
    camera_calibrations = calibration["CalibrationInformation"]["Cameras"]
    depth_camera = next(
        camera for camera in camera_calibrations if camera["Location"] == "CALIBRATION_CameraLocationD0"
    )
    crop = _AZURE_CROP_BY_RESOLUTION[resolution]
    intrinsic_parameters = depth_camera["Intrinsics"]["ModelParameters"]
    # The first four values are the principal point (cx, cy) and the focal lengths (fx, fy), as fractions of
    # `crop.sensor_size`.
    cx, cy, fx, fy = (crop.sensor_size * fraction for fraction in intrinsic_parameters[:4])
    # The next ten values describe lens distortion: the radial coefficients k1 to k6, the centre of distortion (x, y),
    # and the tangential coefficients p2 and p1. Values that the file omits default to 0.
    distortion_parameters = intrinsic_parameters[4:]
    k1, k2, k3, k4, k5, k6, _, _, p2, p1 = (distortion_parameters + [0.0] * 10)[:10]
    distortion = (k1, k2, p1, p2, k3, k4, k5, k6) if any(distortion_parameters) else ()
    return Camera(fx, fy, cx - crop.left - 0.5, cy - crop.top - 0.5, mirrored=False, distortion=distortion)
