"""Parse the bodies and joints in one frame of pose JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from actionlet.core import LAYOUTS, Array
from actionlet.io.conventions.layout_inference import infer_layout
from actionlet.io.conventions.producers import Producer
from actionlet.io.conventions.raw_track import get_hand_joint_names
from actionlet.io.pose.detections import Detection
from actionlet.io.pose.json_keys import find_key, find_value

# Each `_KEYS` tuple below lists the JSON keys under which different pose estimators store one field, such as the list
# of bodies. The keys are in order of preference, and in lower case without underscores, as `find_value` requires.
_BODY_LIST_KEYS = ("people", "bodies", "bodylist", "instances", "persons", "poses", "hands")
_POINT_LIST_KEYS = (
    "posekeypoints2d",
    "posekeypoints",
    "keypoints",
    "keypoint",
    "jointpositions",
    "joints",
    "landmarks",
    "poselandmarks",
    "worldlandmarks",
    "poseworldlandmarks",
    "pose",
    "skeleton",
)
_SCORE_LIST_KEYS = ("keypointscores", "keypointconfidence", "scores")
_PERSON_ID_KEYS = ("bodyid", "trackid", "trackingid", "personid", "idx", "id")
_JOINT_NAME_KEYS = ("name", "jointtype", "part", "joint", "id", "index")
_JOINT_SCORE_KEYS = ("visibility", "score", "confidence")

# A JSON object with no key in `_BODY_LIST_KEYS` or `_POINT_LIST_KEYS` is parsed as one body, keyed by joint name, if
# at least `_MIN_NAMED_POINT_COUNT` of its values are points.
_MIN_NAMED_POINT_COUNT = 5
# The number of leading list items that are inspected to decide whether a list holds points. Several items are
# inspected because a missing joint may be null.
_MAX_INSPECTED_ITEM_COUNT = 40


def is_point(node: Any) -> bool:
    """Return whether a JSON value is the position of one joint.

    Parameters
    ----------
    node
        Any parsed JSON value.

    Returns
    -------
    bool
        True for a list of 2 to 5 numbers, an object with the key "x", or an object whose "position" is a point.
    """
    if isinstance(node, dict):
        if find_value(node, ["x"]) is not None:
            return True
        # An object that describes a whole body may also have a "position" key. Such an object is recognised by its
        # list of joints, under a key in `_POINT_LIST_KEYS`, and is not a point.
        return find_value(node, _POINT_LIST_KEYS) is None and is_point(find_value(node, ["position"]))
    return isinstance(node, list) and 2 <= len(node) <= 5 and not isinstance(node[0], list | dict | str)


def contains_detections(frame_node: Any) -> bool:
    """Return whether a JSON value has the structure of a frame of poses.

    Parameters
    ----------
    frame_node
        Any parsed JSON value.

    Returns
    -------
    bool
        True for an object with bodies or points, or a list that starts with a list or an object.
    """
    if isinstance(frame_node, dict):
        if find_value(frame_node, _BODY_LIST_KEYS + _POINT_LIST_KEYS) is not None:
            return True
        return sum(map(is_point, frame_node.values())) >= _MIN_NAMED_POINT_COUNT
    return isinstance(frame_node, list) and len(frame_node) > 0 and isinstance(frame_node[0], list | dict)


def parse_detections(node: Any, producer: Producer) -> list[Detection]:
    """Recursively parse the bodies in a JSON value.

    Parameters
    ----------
    node
        A frame, a list of bodies, a body or a list of points.
    producer
        The program that wrote the file, which determines whether a flat list of numbers includes scores.

    Returns
    -------
    list of Detection
        One detection per body or hand.
    """
    if not node:
        return []
    if isinstance(node, list):
        has_points = any(map(is_point, node[:_MAX_INSPECTED_ITEM_COUNT]))
        if has_points or not isinstance(node[0], list | dict):
            return [_parse_points(node, producer)]
        return [detection for child_node in node for detection in parse_detections(child_node, producer)]
    if (body_nodes := find_value(node, _BODY_LIST_KEYS)) is not None:
        return parse_detections(body_nodes, producer)
    points_node = find_value(node, _POINT_LIST_KEYS)
    if points_node is None:
        point_by_name = {name: value for name, value in node.items() if is_point(value)}
        return (
            [_parse_points(point_by_name, producer)] if len(point_by_name) >= _MIN_NAMED_POINT_COUNT else []
        )
    if isinstance(points_node, dict) and points_node:
        detections = [_parse_points(points_node, producer)]
    else:
        detections = parse_detections(points_node, producer)
    if len(detections) != 1:
        return detections
    # `points_node` holds exactly one pose, so `node` describes one body. The other fields of `node`, such as the
    # tracking state, scores and ID, therefore apply to `detections[0]`.
    if str(find_value(node, ["istracked"])).lower() == "false":
        return []
    return [_apply_body_fields(detections[0], node)]


def _apply_body_fields(detection: Detection, body_node: Mapping[str, Any]) -> Detection:
    """Add the scores, hands and person ID that `body_node` stores next to its points."""
    joint_scores = find_value(body_node, _SCORE_LIST_KEYS)
    if (
        isinstance(joint_scores, list)
        and len(joint_scores) == len(detection.points)
        and not detection.has_scores
    ):
        detection = Detection(
            np.column_stack([detection.points, np.array(joint_scores, float)]), has_scores=True
        )
    detection = _append_openpose_hands(detection, body_node)
    # With tracking disabled, the pose estimators OpenPose and AlphaPose write a placeholder list as the ID of every
    # person: [-1] and [0.0] respectively. A placeholder identifies no one, so only an int or str `person_id` is kept.
    person_id = find_value(body_node, _PERSON_ID_KEYS)
    return detection._replace(person_id=str(person_id) if isinstance(person_id, int | str) else None)


def _append_openpose_hands(detection: Detection, body_node: Mapping[str, Any]) -> Detection:
    """Append the keypoints of both hands, which OpenPose stores separately from those of the body."""
    hand_keypoints = [body_node.get(f"hand_{side}_keypoints_2d") for side in ("left", "right")]
    if not all(hand_keypoints):
        return detection
    layout_name = infer_layout(detection.points[None, :, :2], ("body-25", "openpose-18")).value
    if not layout_name:
        return detection
    joint_names = (
        *LAYOUTS[layout_name].joints,
        *get_hand_joint_names("left", has_body=True),
        *get_hand_joint_names("right", has_body=True),
    )
    points = np.vstack([detection.points, np.array(hand_keypoints).reshape(-1, 3)])
    return Detection(points, has_scores=detection.has_scores, joint_names=joint_names)


def _parse_points(points_node: Any, producer: Producer) -> Detection:
    """Parse one body from a flat list of numbers, a list of points or an object that maps joint names to points."""
    joint_names = tuple(points_node) if isinstance(points_node, dict) else None
    joint_nodes = list(points_node.values()) if isinstance(points_node, dict) else points_node
    first_joint = next((joint_node for joint_node in joint_nodes if joint_node is not None), None)
    if isinstance(first_joint, list):
        coordinate_rows = [joint_node or [np.nan] * len(first_joint) for joint_node in joint_nodes]
        return Detection(np.array(coordinate_rows, float), joint_names=joint_names)
    if isinstance(first_joint, dict):
        if joint_names is None and (name_key := find_key(tuple(first_joint), _JOINT_NAME_KEYS)):
            joint_names = tuple(str(joint_node[name_key]) for joint_node in joint_nodes)
        points = _parse_joint_objects(joint_nodes, first_joint)
        return Detection(points, has_scores=True, joint_names=joint_names)
    points = np.array(joint_nodes, float).reshape(-1, 3)
    has_scores = bool(producer.channels)
    if has_scores:
        # OpenPose and AlphaPose write a score of 0 for a joint that was not detected.
        points[points[:, 2] <= 0, :2] = np.nan
    return Detection(points, has_scores=has_scores)


def _parse_joint_objects(joint_nodes: list[Any], first_joint: dict[str, Any]) -> Array:
    """Convert joint objects, which all have the keys of `first_joint`, to shape (n_joints, n_axes + 1).

    The last column is the score, which defaults to 1. The coordinates of a null joint are NaN.
    """
    score_key = find_key(tuple(first_joint), _JOINT_SCORE_KEYS)
    position_key = find_key(tuple(first_joint), ("position",))
    if position_key:
        positions = [joint_node and joint_node[position_key] for joint_node in joint_nodes]
        first_position = first_joint[position_key]
    else:
        positions = joint_nodes
        first_position = first_joint
    axis_keys: list[str | int]
    if isinstance(first_position, dict):
        axis_keys = [key for axis in "xyz" if (key := find_key(tuple(first_position), (axis,)))]
    else:
        axis_keys = list(range(len(first_position)))
    missing_row = [np.nan] * len(axis_keys)
    coordinate_rows = [
        [position[key] for key in axis_keys] if position else missing_row for position in positions
    ]
    coordinates = np.array(coordinate_rows, float)
    raw_scores = [joint_node and joint_node.get(score_key) for joint_node in joint_nodes]
    joint_scores = [score if isinstance(score, int | float) else 1 for score in raw_scores]
    return np.column_stack([coordinates, joint_scores])
