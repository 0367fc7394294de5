"""The data that a reader extracts from a file before any convention is applied, and its joint labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from actionlet.core import LAYOUTS, Array, Skeleton
from actionlet.io.conventions.producers import UNKNOWN_PRODUCER, Producer

# A label that ends in a number, such as "pose_12". The groups are the prefix and the number.
_NUMBERED_LABEL_PATTERN = re.compile(r"(.*?)[\W_]*([0-9]{1,9})\W*")
# The prefixes, in lowercase, under which the number in a label may be the index of a MediaPipe pose landmark: no
# prefix, "l", "lm" (as in "lm_12"), or any text that contains "landmark" or "pose".
_LANDMARK_PREFIX_PATTERN = re.compile(r"|l|lm|.*(landmark|pose).*")
_MEDIAPIPE_HAND_JOINTS = LAYOUTS["mediapipe-hand"].joints
_MEDIAPIPE_POSE_JOINTS = LAYOUTS["mediapipe"].joints


@dataclass(frozen=True)
class RawTrack:
    """One person's data in the file's own conventions. A field is None if the file does not specify it.

    Attributes
    ----------
    path
        The source file or directory.
    positions
        The values of each joint, shape (n_frames, n_joints, n_channels).
    skeleton
        A skeleton, a layout name, or the joint labels.
    confidence
        The tracker's confidence scores, shape (n_frames, n_joints).
    times
        The time of each frame in seconds, shape (n_frames,).
    clock_start
        The start of the recording, in seconds on the file's clock.
    frame_numbers
        The number of each frame, shape (n_frames,). It is used only if `times` is None.
    fps
        The frame rate.
    units
        The unit of the positions, such as "mm" or "image".
    up
        The up axis, such as "z" or "-y".
    image_size
        The image size as "width:height", for normalised coordinates.
    person
        The person's ID within the file.
    notes
        Messages for the user about how the file was read.
    producer
        The program that wrote the file.
    is_channel_order_known
        True if the channels of `positions` are known to be x, y and optionally z. If false, the channel order
        remains to be resolved.
    """

    path: Path
    positions: Array
    skeleton: Skeleton | str | Sequence[str] | None = None
    confidence: Array | None = None
    times: Array | None = None
    clock_start: float | None = None
    frame_numbers: Array | None = None
    fps: float | None = None
    units: str | None = None
    up: str | None = None
    image_size: str | None = None
    person: str = "1"
    notes: tuple[str, ...] = ()
    producer: Producer = UNKNOWN_PRODUCER
    is_channel_order_known: bool = True

    def select_rows(self, row_indices: Array) -> RawTrack:
        """Select rows of `positions` and `confidence`. The caller must update `times` and `frame_numbers`.

        Parameters
        ----------
        row_indices
            The indices of the rows, shape (n_selected_rows,).

        Returns
        -------
        RawTrack
            A new track, or this track without copying if all rows are selected in order.
        """
        if len(row_indices) == len(self.positions) and (np.diff(row_indices) == 1).all():
            return self
        confidence = None if self.confidence is None else self.confidence[row_indices]
        return replace(self, positions=self.positions[row_indices], confidence=confidence)


def resolve_joint_labels(labels: Sequence[str]) -> tuple[Sequence[str] | None, Array]:
    """Convert a file's joint labels to joint names and a joint order.

    Labels that differ only by a number, such as L0, L1 and L2, define an order but no names, unless they are
    recognised as MediaPipe landmark indices.

    Parameters
    ----------
    labels
        One label per joint, in the file's order.

    Returns
    -------
    joint_names : sequence of str or None
        The names, or None if the joints are only numbered.
    joint_order : ndarray
        The indices that sort the file's joints, shape (n_joints,).
    """
    file_order = np.arange(len(labels))
    label_matches = [_NUMBERED_LABEL_PATTERN.fullmatch(label) for label in labels]
    numbered_labels = [(match[1].lower(), int(match[2])) for match in label_matches if match]
    if len(numbered_labels) < len(labels):
        return labels, file_order
    joint_counts_by_prefix = Counter(prefix for prefix, _ in numbered_labels)
    if len(joint_counts_by_prefix) > 1:
        return _resolve_holistic_names(numbered_labels, joint_counts_by_prefix) or labels, file_order
    joint_numbers = np.array([joint_number for _, joint_number in numbered_labels])
    # Some files contain a subset of MediaPipe's pose landmarks under their original indices. Such a subset has gaps
    # in its numbering, and includes the shoulders, which are landmarks 11 and 12.
    is_landmark_subset = np.ptp(joint_numbers) >= len(joint_numbers) and joint_numbers.max() < len(
        _MEDIAPIPE_POSE_JOINTS
    )
    shared_prefix = numbered_labels[0][0]
    if (
        is_landmark_subset
        and _LANDMARK_PREFIX_PATTERN.fullmatch(shared_prefix)
        and {11, 12} <= set(joint_numbers.tolist())
    ):
        return [_MEDIAPIPE_POSE_JOINTS[joint_number] for joint_number in joint_numbers], file_order
    return None, np.argsort(joint_numbers, kind="stable")


def _resolve_holistic_names(
    numbered_labels: list[tuple[str, int]], joint_counts_by_prefix: Counter[str]
) -> list[str] | None:
    """Return joint names for MediaPipe Holistic labels, such as pose_0 to pose_32 and left_hand_0 to left_hand_20.

    `numbered_labels` has a (prefix, number) pair per joint. A prefix with 33 joints is a pose, and a prefix with 21
    joints is a hand. Joints with any other prefix keep a numbered name, such as face_0.
    Return None unless there is one pose with at most two hands, or two hands without a pose.
    """
    hand_prefixes = [
        prefix
        for prefix, joint_count in joint_counts_by_prefix.items()
        if joint_count == len(_MEDIAPIPE_HAND_JOINTS)
    ]
    pose_prefixes = [
        prefix
        for prefix, joint_count in joint_counts_by_prefix.items()
        if joint_count == len(_MEDIAPIPE_POSE_JOINTS)
    ]
    if len(hand_prefixes) > 2 or len(pose_prefixes) > 1 or not (pose_prefixes or len(hand_prefixes) == 2):
        return None
    names_by_prefix = dict.fromkeys(pose_prefixes, _MEDIAPIPE_POSE_JOINTS)
    for hand_index, prefix in enumerate(hand_prefixes):
        if re.search(r"right|(^|_)rh?(_|$)", prefix):
            side = "right"
        elif re.search(r"left|(^|_)lh?(_|$)", prefix):
            side = "left"
        else:
            # `prefix` names no side, so the first hand is assumed to be the left hand and the second the right hand.
            # The assumption is not verified.
            side = ("left", "right")[hand_index]
        names_by_prefix[prefix] = get_hand_joint_names(side, has_body=bool(pose_prefixes))
    first_numbers_by_prefix = {
        prefix: min(joint_number for label_prefix, joint_number in numbered_labels if label_prefix == prefix)
        for prefix in joint_counts_by_prefix
    }
    return [
        names_by_prefix[prefix][joint_number - first_numbers_by_prefix[prefix]]
        if prefix in names_by_prefix
        else f"{prefix}_{joint_number}"
        for prefix, joint_number in numbered_labels
    ]


def get_hand_joint_names(side: str, has_body: bool) -> tuple[str, ...]:
    """Return the names of the 21 landmarks of a MediaPipe or OpenPose hand.

    Parameters
    ----------
    side
        "left" or "right", which prefixes each name.
    has_body
        True if the skeleton also has a body with its own wrists, in which case the hand's wrist is named "hand".

    Returns
    -------
    tuple of str
        The names, in landmark order.
    """
    return tuple(
        f"{side}_hand" if has_body and joint_name == "wrist" else f"{side}_{joint_name}"
        for joint_name in _MEDIAPIPE_HAND_JOINTS
    )
