"""Reader for the binary `.pose` files of the pose-format library, which is used in sign-language research."""

import io
import struct
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import InputError
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import POSE_FORMAT
from actionlet.io.conventions.raw_track import RawTrack, get_hand_joint_names
from actionlet.io.files import read_bytes, wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.tracking import HAND_LANDMARK_COUNT

# The `struct` format of the frame rate, frame count and person count that precede the coordinates.
_DATA_HEADER_FORMAT_BY_VERSION = {0.1: "HHH", 0.2: "fIH"}
# The sizes of one limb record (the indices of two points to connect when drawing) and one colour record (red, green
# and blue) in the header. Each index or colour value has 2 bytes.
_LIMB_SIZE_BYTES = 4
_COLOR_SIZE_BYTES = 6


def read_pose_format(path: Path, options: ReadOptions) -> list[Clip]:
    """Read the body and hand landmarks of a `.pose` file.

    Parameters
    ----------
    path
        A file of format version 0.1 or 0.2.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    stream = io.BytesIO(read_bytes(path))
    with wrap_read_errors(path, "a .pose file"):
        version, image_width, _, _, component_count = _unpack_values(stream, "fHHHH")
        data_header_format = _DATA_HEADER_FORMAT_BY_VERSION.get(round(version, 3))
        if data_header_format is None:
            raise InputError(f"{path}: unsupported .pose format version {version:.3g}. Expected 0.1 or 0.2.")
        point_names_by_component, axis_count = _read_components(stream, component_count)
        fps, _, person_count = _unpack_values(stream, data_header_format)
        point_count = sum(map(len, point_names_by_component.values()))
        coordinates_and_scores = np.frombuffer(stream.read(), "<f4")
        # Version 0.1 stores the frame count in 16 bits, which overflows above 65535 frames. `frame_count` is
        # therefore computed from the data size: each point has `axis_count` coordinates and one score.
        frame_count = len(coordinates_and_scores) // (person_count * point_count * (axis_count + 1))
        # The coordinates of all frames come first, followed by one score per point.
        coordinate_count = frame_count * person_count * point_count * axis_count
        coordinates = coordinates_and_scores[:coordinate_count].reshape(
            frame_count, person_count, point_count, axis_count
        )
        confidence_scores = coordinates_and_scores[coordinate_count:].reshape(
            frame_count, person_count, point_count
        )
    # For landmarks from the MediaPipe pose estimator, the file stores x and y in pixels, but z as a fraction of
    # `image_width`. `axis_scales` converts z to pixels.
    axis_scales = np.array([1, 1, image_width])[:axis_count]
    positions = np.where(confidence_scores[..., None] > 0, coordinates * axis_scales, np.nan)
    point_index_by_joint = _select_body_and_hand_points(point_names_by_component)
    point_indices = list(point_index_by_joint.values())
    tracks = [
        RawTrack(
            path,
            positions=positions[:, person_index, point_indices],
            skeleton=list(point_index_by_joint),
            confidence=confidence_scores[:, person_index, point_indices],
            fps=fps,
            person=str(person_index + 1),
            producer=POSE_FORMAT,
        )
        for person_index in range(person_count)
    ]
    return apply_conventions(tracks, options)


def _unpack_values(stream: io.BytesIO, struct_format: str) -> tuple[Any, ...]:
    """Read the next little-endian values from `stream`, as described by `struct_format`."""
    little_endian_format = f"<{struct_format}"
    return struct.unpack(little_endian_format, stream.read(struct.calcsize(little_endian_format)))


def _read_string(stream: io.BytesIO) -> str:
    """Read a UTF-8 string that is prefixed with its 16-bit length in bytes."""
    [byte_count] = _unpack_values(stream, "H")
    return stream.read(byte_count).decode()


def _read_components(stream: io.BytesIO, component_count: int) -> tuple[dict[str, list[str]], int]:
    """Read the point names of each component (body, hand or face), and the number of coordinate axes."""
    point_names_by_component = {}
    axis_count = 2
    for _ in range(component_count):
        component_name = _read_string(stream)
        # A point format such as "XYZC" has one letter per axis and one for the confidence.
        point_format = _read_string(stream)
        axis_count = max(axis_count, len(point_format) - 1)
        point_count, limb_count, color_count = _unpack_values(stream, "HHH")
        point_names_by_component[component_name] = [_read_string(stream) for _ in range(point_count)]
        # Limbs and colours are only for drawing, and are skipped.
        stream.read(_LIMB_SIZE_BYTES * limb_count + _COLOR_SIZE_BYTES * color_count)
    return point_names_by_component, axis_count


def _select_body_and_hand_points(point_names_by_component: dict[str, list[str]]) -> dict[str, int]:
    """Map joint names to indices into the concatenated points of all components.

    Components with "face" or "world" in their name are omitted. A "world" component repeats the body landmarks in
    world coordinates instead of pixels.
    """
    point_index_by_joint: dict[str, int] = {}
    start_index = 0
    for component_name, point_names in point_names_by_component.items():
        lowercase_name = component_name.lower()
        joint_names = point_names
        if "hand" in lowercase_name and len(point_names) == HAND_LANDMARK_COUNT:
            side = "left" if "left" in lowercase_name else "right"
            joint_names = list(get_hand_joint_names(side, has_body=True))
        if "face" not in lowercase_name and "world" not in lowercase_name:
            point_index_by_joint |= {name: index for index, name in enumerate(joint_names, start_index)}
        start_index += len(point_names)
    return point_index_by_joint
