"""Reader for poses in JSON and JSON Lines.

Pose estimators all nest frames, bodies and joints, but each uses different JSON keys. This module finds the file's
metadata and frames, and `json_detections` parses the bodies in each frame.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import NotARecordingError
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import SIGNATURE_SEARCH_CHARACTERS, Producer, detect_producer
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.files import make_natural_sort_key, read_bytes, read_text, wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.pose.detections import Detection, DetectionFrame, Timestamp, build_raw_tracks
from actionlet.io.pose.json_detections import contains_detections, is_point, parse_detections
from actionlet.io.pose.json_keys import find_value
from actionlet.io.timestamps import parse_time_string

# Each `_KEYS` tuple below lists the JSON keys under which different pose estimators store one field, such as the list
# of frames. The keys are in order of preference, and in lower case without underscores, as `find_value` requires.
_FRAME_LIST_KEYS = ("frames", "instanceinfo", "data", "results", "sequence")
_FRAME_NUMBER_KEYS = ("frame", "frameid", "frameindex", "frameidx", "framenumber")
_JOINT_NAME_LIST_KEYS = ("jointnames", "keypointnames", "landmarknames", "keypointid2name")
_FPS_KEYS = ("fps", "framerate")
# The keys of nested objects whose fields are merged, in this order, into the top-level metadata.
_METADATA_KEYS = ("metadata", "metainfo", "meta", "info")
_TIMESTAMP_KEY_PATTERN = re.compile(r"time_?(?:stamp)?_?(?P<unit>s|sec|ms|msec|us|usec|ns)?|t", re.I)
# Some files store their frames in a JSON object instead of a list. The pattern matches the keys of such an object,
# for example "12" or "frame_12".
_NUMBERED_KEY_PATTERN = re.compile(r"\D{0,8}\d+")
# A frame number at or above `_FRAME_NUMBER_LIMIT` is ignored, and the frame's index in the file is used instead.
_FRAME_NUMBER_LIMIT = 1e9


def read_pose_json(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a JSON or JSON Lines file of poses.

    Parameters
    ----------
    path
        The file. A .jsonl file has one frame per line.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    with wrap_read_errors(path, "pose JSON"):
        document, template_track = load_document(path)
        tracks = build_raw_tracks(parse_frames(document, template_track), template_track)
    return apply_conventions(tracks, options)


def load_document(path: Path) -> tuple[Any, RawTrack]:
    """Parse a JSON or JSON Lines file, and extract the metadata that applies to all of its frames.

    Parameters
    ----------
    path
        The file. A .jsonl file is parsed into a list with one element per non-empty line.

    Returns
    -------
    document : Any
        The parsed JSON.
    template_track : RawTrack
        A track without positions that holds the joint names, frame rate, image size and `producer` (the program that
        wrote the file).
    """
    content = read_bytes(path)
    document: Any
    if ".jsonl" in map(str.lower, path.suffixes):
        document = [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
    else:
        document = json.loads(content)
    # `detect_producer` identifies the program that wrote the file by searching for ASCII substrings. UTF-16 encodes
    # an ASCII character as two bytes, one of which is null, so twice `SIGNATURE_SEARCH_CHARACTERS` bytes are taken
    # and the null bytes are removed.
    leading_text = content[: 2 * SIGNATURE_SEARCH_CHARACTERS].replace(b"\0", b"").decode("latin-1")
    metadata = _collect_metadata(document)
    template_track = RawTrack(
        path,
        positions=np.empty(0),
        skeleton=_parse_skeleton(metadata),
        fps=find_value(metadata, _FPS_KEYS) or None,
        image_size=_parse_image_size(metadata),
        producer=detect_producer(leading_text),
    )
    return document, template_track


def parse_frames(document: Any, template: RawTrack) -> list[DetectionFrame]:
    """Parse the frames of a JSON document.

    Parameters
    ----------
    document
        The parsed JSON, as returned by `load_document`.
    template
        The file's metadata, as returned by `load_document`. Its `path` and `producer` are used.

    Returns
    -------
    list of DetectionFrame
        The frames, including those without detections.

    Raises
    ------
    NotARecordingError
        If the document contains no poses.
    """
    frame_nodes = _find_frame_nodes(document)
    if not any(map(contains_detections, frame_nodes)):
        raise NotARecordingError(
            f"{template.path}: is valid JSON, but has no frames with keypoints, landmarks or joints."
        )
    if isinstance(frame_nodes[0], dict) and "image_id" in frame_nodes[0]:
        return _parse_alphapose_frames(frame_nodes, template.producer)
    frames = [
        _parse_frame(frame_node, frame_index, template.producer)
        for frame_index, frame_node in enumerate(frame_nodes)
    ]
    return _merge_duplicate_frames(frames)


def _collect_metadata(document: Any) -> dict[str, Any]:
    """Merge the top-level fields of `document` with the fields of its nested metadata objects."""
    metadata = document if isinstance(document, dict) else {}
    for key in _METADATA_KEYS:
        nested_metadata = find_value(metadata, [key])
        if isinstance(nested_metadata, dict):
            metadata = metadata | nested_metadata
    return metadata


def _parse_skeleton(metadata: dict[str, Any]) -> str | list[str] | None:
    """Return the joint names in `metadata`, or None if there are none.

    If the names are those of the Human3.6M data set, return "h36m", the name of its built-in skeleton layout, instead.
    """
    names_node = find_value(metadata, _JOINT_NAME_LIST_KEYS)
    if not names_node:
        return None
    joint_names = [
        str(name) for name in (names_node.values() if isinstance(names_node, dict) else names_node)
    ]
    # A list of 17 names that includes "neck_base" is taken to be the skeleton of the Human3.6M data set. Its names
    # are misleading: "foot" is the ankle and "neck" is the nose. The name of the built-in layout "h36m" is therefore
    # returned instead of `joint_names`.
    if "neck_base" in joint_names and len(joint_names) == 17:
        return "h36m"
    return joint_names


def _parse_image_size(metadata: dict[str, Any]) -> str | None:
    """Return the image size in `metadata` as "width:height", or None if either is missing."""
    width, height = (
        find_value(metadata, [dimension, f"image{dimension}", f"video{dimension}", f"frame{dimension}"])
        for dimension in ("width", "height")
    )
    return f"{width:g}:{height:g}" if width and height else None


def _find_frame_nodes(document: Any) -> list[Any]:
    """Return the JSON value of each frame. A `document` that is a single frame or pose gives a one-element list."""
    frames_node = find_value(document, _FRAME_LIST_KEYS) if isinstance(document, dict) else None
    if frames_node is None:
        frames_node = document
    if isinstance(frames_node, dict):
        if frames_node and all(map(_NUMBERED_KEY_PATTERN.fullmatch, frames_node)):
            return [frames_node[key] for key in sorted(frames_node, key=make_natural_sort_key)]
        return [frames_node]
    if isinstance(frames_node, list):
        is_single_pose = len(frames_node) > 0 and is_point(frames_node[0])
        return [frames_node] if is_single_pose else frames_node
    return []


def _parse_alphapose_frames(
    detection_nodes: list[dict[str, Any]], producer: Producer
) -> list[DetectionFrame]:
    """Group AlphaPose's entries, one per person and frame, by their "image_id", such as "12.jpg" for frame 12."""
    detections_by_image: dict[str, list[Detection]] = {}
    for detection_node in detection_nodes:
        detections_by_image.setdefault(str(detection_node["image_id"]), []).extend(
            parse_detections(detection_node, producer)
        )
    image_names = sorted(detections_by_image, key=make_natural_sort_key)
    image_stems = [image_name.partition(".")[0] for image_name in image_names]
    frame_numbers = map(int, image_stems) if all(map(str.isdecimal, image_stems)) else range(len(image_names))
    return [
        DetectionFrame(frame_number, detections_by_image[image_name])
        for frame_number, image_name in zip(frame_numbers, image_names, strict=True)
    ]


def _parse_frame(frame_node: Any, frame_index: int, producer: Producer) -> DetectionFrame:
    """Parse one frame. Its number is `frame_index` unless `frame_node` has a valid frame number."""
    if not isinstance(frame_node, dict):
        return DetectionFrame(frame_index, parse_detections(frame_node, producer))
    frame_number = find_value(frame_node, _FRAME_NUMBER_KEYS)
    if not isinstance(frame_number, int) or frame_number >= _FRAME_NUMBER_LIMIT:
        frame_number = frame_index
    timestamp = _parse_timestamp(frame_node)
    return DetectionFrame(frame_number, parse_detections(frame_node, producer), timestamp)


def _parse_timestamp(frame_node: dict[str, Any]) -> Timestamp | None:
    """Parse the frame's first timestamp field, which is a number or a time string such as "0:01:02.5"."""
    key_match = next(filter(None, map(_TIMESTAMP_KEY_PATTERN.fullmatch, frame_node)), None)
    if key_match is None:
        return None
    timestamp_value = frame_node[key_match[0]]
    # If the key has no unit suffix, `unit_hint` is "stamp". That value names no unit, so `convert_to_seconds` infers
    # the unit from the intervals between frames.
    unit_hint = (key_match["unit"] or "stamp").lower()
    if isinstance(timestamp_value, str) and ":" in timestamp_value:
        timestamp_value = parse_time_string(timestamp_value)
        unit_hint = "s"
    return None if timestamp_value is None else Timestamp(float(timestamp_value), unit_hint)


def _merge_duplicate_frames(frames: list[DetectionFrame]) -> list[DetectionFrame]:
    """Merge the frames that have the same number, for files with one entry per person and frame."""
    if len({frame.frame_number for frame in frames}) == len(frames):
        return frames
    frame_by_number: dict[float, DetectionFrame] = {}
    for frame in frames:
        merged_frame = frame_by_number.setdefault(frame.frame_number, frame._replace(detections=[]))
        merged_frame.detections.extend(frame.detections)
    return list(frame_by_number.values())
