"""Reader for depth video in bags, the message log files of ROS (Robot Operating System) 1 and 2.

RealSense cameras also record in this format. Each message belongs to a topic, which is a named message stream.
"""

import io
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Array, Camera, Clip
from actionlet.core.errors import InputError, format_list, import_optional_dependency
from actionlet.io.depth.clips import build_depth_clips
from actionlet.io.files import wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import Timing

# The NumPy dtype of each ROS image encoding that can hold depth.
_DTYPE_BY_DEPTH_ENCODING = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
# The ROS plugin compressed_depth_image_transport writes an int32 format code and two float32 quantisation parameters
# (scale and offset) before the PNG data.
_COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")
# By ROS convention, integer depth is in millimetres.
_DEFAULT_METERS_PER_UNIT = 0.001
# The values of CameraInfo.distortion_model whose coefficients `Camera` accepts.
_SUPPORTED_DISTORTION_MODELS = ("plumb_bob", "rational_polynomial")


@dataclass(frozen=True, eq=False)
class BagFrames:
    """A depth source that decodes frames from a ROS bag on demand.

    Attributes
    ----------
    path
        The bag file or directory.
    topic
        The topic of the depth images.
    receive_times_ns
        The time at which each frame was recorded in the bag, shape (n_frames,). The bag is indexed by these times.
    shape
        The shape (n_frames, height, width).
    """

    path: Path
    topic: str
    receive_times_ns: Array
    shape: tuple[int, ...]

    def __getitem__(self, frame_slice: slice) -> Array:
        ordered_times_ns = self.receive_times_ns[frame_slice].tolist()
        requested_times_ns = set(ordered_times_ns)
        image_by_time = {}
        with wrap_read_errors(self.path, "a ROS bag"), _open_bag(self.path) as bag:
            connections = bag.topics[self.topic].connections
            message_records = bag.messages(connections, min(requested_times_ns), max(requested_times_ns) + 1)
            for connection, receive_time_ns, payload in message_records:
                if receive_time_ns in requested_times_ns:
                    message = _deserialize_message(bag, connection, payload)
                    image_by_time[receive_time_ns] = _decode_depth_image(message)
            return np.array([image_by_time[receive_time_ns] for receive_time_ns in ordered_times_ns])


def is_single_bag(files: list[Path]) -> bool:
    """Return whether the files of a directory form one ROS 2 bag.

    ROS 2 splits a bag into several files, and lists those files in metadata.yaml. In a directory without
    metadata.yaml, each file is a separate recording.

    Parameters
    ----------
    files
        The files in the directory.

    Returns
    -------
    bool
        True if `files` includes metadata.yaml.
    """
    return any(file.name == "metadata.yaml" for file in files)


def read_rosbag(path: Path, options: ReadOptions) -> list[Clip]:
    """Read the depth images of a ROS bag.

    Parameters
    ----------
    path
        A bag file, or the directory of a ROS 2 bag.
    options
        Reader options, which override the bag's metadata. `topic` selects the image topic.

    Returns
    -------
    list of Clip
        One clip, with its frames in order of capture time.
    """
    with wrap_read_errors(path, "a ROS bag"), _open_bag(path) as bag:
        topic = _select_depth_topic(bag, path, options.topic)
        header_time_by_receive_time = {}
        first_image = None
        for connection, receive_time_ns, payload in bag.messages(bag.topics[topic].connections):
            message = _deserialize_message(bag, connection, payload)
            if first_image is None:
                first_image = _decode_depth_image(message)
            header_time_ns = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            header_time_by_receive_time[receive_time_ns] = header_time_ns
        assert first_image is not None
        camera = _read_camera(bag, topic)
        meters_per_unit = 1.0 if first_image.dtype.kind == "f" else _read_depth_unit(bag)
    receive_times_ns = list(header_time_by_receive_time)
    header_times_ns = list(header_time_by_receive_time.values())
    # A message's header holds the capture time, but some camera drivers leave that field unset, so that every message
    # has the same value. `header_times_ns` is therefore used only if more than half of its values are distinct.
    # Otherwise `receive_times_ns`, the times at which the messages were written to the bag, is used.
    has_header_times = len(set(header_times_ns)) > len(header_times_ns) / 2
    message_times_ns = np.array(header_times_ns if has_header_times else receive_times_ns)
    frame_times_ns, message_indices = np.unique(message_times_ns, return_index=True)
    source = BagFrames(
        path,
        topic,
        receive_times_ns=np.array(receive_times_ns)[message_indices],
        shape=(len(message_indices), *first_image.shape),
    )
    timing = Timing(times=(frame_times_ns - frame_times_ns[0]) / 1e9, clock_start=frame_times_ns[0] / 1e9)
    return build_depth_clips(path, source, options, camera, meters_per_unit, timing)


def _open_bag(path: Path) -> Any:
    """Create a `rosbags` reader for a ROS 1 or ROS 2 bag, to be used as a context manager."""
    reader_class = import_optional_dependency("rosbags.highlevel", "ros", "Reading ROS bags").AnyReader
    from rosbags.typesys import Stores, get_typestore

    return reader_class([path], default_typestore=get_typestore(Stores.LATEST))


def _select_depth_topic(bag: Any, path: Path, requested_topic: str | None) -> str:
    """Validate and return `requested_topic`, or by default the depth topic with the shortest name."""
    image_topics = [
        topic
        for topic, topic_info in bag.topics.items()
        if str(topic_info.msgtype).endswith("Image") and topic_info.msgcount
    ]
    if requested_topic is not None:
        absolute_topic = "/" + requested_topic.lstrip("/")
        if absolute_topic not in image_topics:
            raise InputError(
                f"{path}: has no images on topic {absolute_topic}. Set `topic` to one of: {format_list(image_topics)}."
            )
        return absolute_topic
    depth_topics = [
        topic
        for topic in image_topics
        if "depth" in topic.lower() and _has_depth_encoding(_read_first_message(bag, topic))
    ]
    if not depth_topics:
        raise InputError(
            f"{path}: has no depth image topic. Set `topic` to one of: {format_list(image_topics or bag.topics)}."
        )
    camera_namespaces = {re.split(r"(?i)aligned|depth", topic)[0] for topic in depth_topics}
    if len(camera_namespaces) > 1:
        raise InputError(
            f"{path}: has depth images from several cameras. Set `topic` to one of: {format_list(depth_topics)}."
        )
    return min(depth_topics, key=len)


def _deserialize_message(bag: Any, connection: Any, payload: bytes) -> Any:
    """Deserialise the bytes in `payload` to a ROS message.

    If that fails for a ROS 1 image, retry without the last four bytes, which the RealSense SDK appends to its images.
    """
    if connection.msgtype.endswith("/Image") and not bag.is2:
        with suppress(Exception):
            return bag.deserialize(payload, connection.msgtype)
        # Since RealSense SDK 2.49, `payload` ends with a float32 (4 bytes) that the message definition does not
        # declare, which makes deserialisation fail. The retry below omits those bytes.
        payload = payload[:-4]
    return bag.deserialize(payload, connection.msgtype)


def _read_first_message(bag: Any, topic: str) -> Any:
    """Return the first message on `topic`, or None if it has no messages."""
    for connection, _, payload in bag.messages(bag.topics[topic].connections):
        return _deserialize_message(bag, connection, payload)
    return None


def _has_depth_encoding(message: Any) -> bool:
    """Return whether an Image or CompressedImage message has an encoding that can hold depth."""
    encoding = message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0]
    return encoding in _DTYPE_BY_DEPTH_ENCODING


def _decode_depth_image(message: Any) -> Array:
    """Decode an Image or CompressedImage message to uint16 or float32 depth, shape (height, width)."""
    if not _has_depth_encoding(message):
        raise ValueError(f"the image encoding must be one of {format_list(_DTYPE_BY_DEPTH_ENCODING)}")
    if not hasattr(message, "encoding"):
        return _decode_compressed_depth(message)
    dtype = np.dtype(_DTYPE_BY_DEPTH_ENCODING[message.encoding])
    stored_dtype = dtype.newbyteorder(">" if message.is_bigendian else "<")
    padded_rows = message.data.view(stored_dtype).reshape(message.height, -1)
    return padded_rows[:, : message.width].astype(dtype)


def _decode_compressed_depth(message: Any) -> Array:
    """Decode the PNG data of a CompressedImage message to uint16 or float32 depth, shape (height, width)."""
    from PIL import Image

    content = message.data.tobytes()
    png_offset = content.find(b"\x89PNG", 0, 16)
    if png_offset < 0:
        raise ValueError(f"the compressed depth image ({message.format}) contains no PNG data")
    pixel_values = np.asarray(Image.open(io.BytesIO(content[png_offset:]))).astype(np.uint16)
    if not message.format.startswith("32FC1"):
        return pixel_values
    # For floating-point depth, each PNG pixel value is `quantization_scale` / depth + `quantization_offset`. The
    # expression below solves that equation for depth. A pixel value of 0 means that the depth is missing.
    _, quantization_scale, quantization_offset = _COMPRESSED_DEPTH_HEADER.unpack_from(content)
    return np.where(
        pixel_values > 0, quantization_scale / (pixel_values - np.float32(quantization_offset)), 0
    ).astype(np.float32)


def _read_camera(bag: Any, image_topic: str) -> Camera | None:
    """Read the intrinsics from the CameraInfo topic that shares the longest prefix with `image_topic`, if any."""
    info_topics = [
        topic for topic, topic_info in bag.topics.items() if str(topic_info.msgtype).endswith("/CameraInfo")
    ]
    if "depth" in image_topic.lower():
        info_topics = [topic for topic in info_topics if "depth" in topic.lower()]
    if not info_topics:
        return None
    info_topic = max(info_topics, key=lambda topic: len(commonprefix([topic, image_topic])))  # noqa: RUF071
    camera_info = _read_first_message(bag, info_topic)
    if camera_info is None:
        return None
    # The camera matrix and distortion fields are named K and D in ROS 1, and k and d in ROS 2.
    camera_matrix = (camera_info.k if hasattr(camera_info, "k") else camera_info.K).tolist()
    distortion = (camera_info.d if hasattr(camera_info, "d") else camera_info.D).tolist()
    # The 3 x 3 camera matrix is in row-major order, and is zero for an uncalibrated camera.
    fx, fy, cx, cy = (camera_matrix[index] for index in (0, 4, 2, 5))
    if not fx:
        return None
    is_rectified = "rect" in image_topic
    is_distorted = (
        any(distortion) and camera_info.distortion_model in _SUPPORTED_DISTORTION_MODELS and not is_rectified
    )
    return Camera(fx, fy, cx, cy, mirrored=False, distortion=tuple(distortion) if is_distorted else ())


def _read_depth_unit(bag: Any) -> float:
    """Read the metres per depth value from RealSense's "Depth Units" topic, or default to 0.001 (millimetres)."""
    unit_topic = next((topic for topic in bag.topics if re.search(r"(?i)depth[ _]units/value", topic)), None)
    message = _read_first_message(bag, unit_topic) if unit_topic else None
    # `message.data` is either a number or a numeric string, and `float` accepts both.
    return float(message.data) if message else _DEFAULT_METERS_PER_UNIT
