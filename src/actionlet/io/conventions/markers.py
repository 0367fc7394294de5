"""Conversion of optical motion capture markers to joints."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from actionlet.core.anatomy import SIDES
from actionlet.core.errors import InputError
from actionlet.core.joint_names import is_known_joint, standardize_joint_names, strip_common_prefix
from actionlet.core.skeleton import Skeleton
from actionlet.io.conventions.raw_track import RawTrack

# For each limb joint, its marker labels in lowercase, without the side or punctuation. The labels come from these
# motion capture marker sets: Plug-in Gait, CMU, Helen Hayes, OpenSim's models, Davis, IOR (with Qualisys's labels),
# Qualisys's animation set and OptiTrack's baseline set.
_LIMB_MARKER_STEMS = {
    "shoulder": "sho should shoulder acromium acromion acr ac sae shouldertop shoulderback",
    "elbow": "elb elbm elbow elbowmedial elbowmed elbowlat lel mel hle hme elbowout elbowin",
    "wrist": "wra wrb wri wrist wristmed wristlat faradius faulna rsp usp wristin wristout",
    "hand": "fin hand hm2 handout handin",
    "hip": "asi psi asis psis fwt bwt ias ips hip waistfront waistback",
    "knee": "kne knm knem knee knee1 kneemedial kneelat kneemed lfc mfc fle fme kneeout kneein",
    "ankle": "ank med mall ankm ankle anklemedial anklelat anklemed lmal mmal fal tam ankleout anklein",
    "heel": "hee heel cal fcc heelback",
    "foot": "toe toetip bigtoe fm1 fm2 toein met",
}
# The marker labels of the joints on the body's midline, in the same form as `_LIMB_MARKER_STEMS`.
_MIDLINE_MARKER_STEMS = {
    "head": "fhd bhd head tophead fronthead rearhead headtop headfront headside hdf hdb",
    "neck": "c7 clav cv7 sjn neck backtop spinetop snj",
    "chest": "strn t10 sternum sxs tv7 chest",
    "pelvis": "sacr sacral vsacral vsac sacrum midhip",
}
_JOINT_BY_MARKER_STEM = {
    stem: joint_name
    for joint_name, stems in (_LIMB_MARKER_STEMS | _MIDLINE_MARKER_STEMS).items()
    for stem in stems.split()
}
# The minimum number of joints of a person. A group of points with fewer joints is a tracked object or a few spurious
# markers.
MIN_JOINT_COUNT = 6
# Names of points that pose estimators output, but that `_JOINT_BY_MARKER_STEM` does not map to a joint.
# `_make_extra_point_name` keeps these names unchanged, whereas it appends "marker" to any other name.
_POSE_LANDMARK_NAMES = ("nose", "eye", "ear", "small_toe", "thumb", "index", "pinky")
# The placeholder labels that capture systems assign to unlabelled markers, such as "*12" or "Unlabeled_3".
_PLACEHOLDER_LABEL_PATTERN = re.compile(r"(\*|new|unlabell?ed|unnamed|u|m)?[\W_]*\d*", re.I)


def split_marker_tracks(raw_track: RawTrack) -> list[RawTrack]:
    """Split a track into one track per person, and convert any markers to joints.

    Parameters
    ----------
    raw_track
        All points of a file. A label such as "Ana:LKNE" assigns its point to the person named before the colon.
        The track is returned unchanged if its `skeleton` is not a list of labels.

    Returns
    -------
    list of RawTrack
        One track per person. If no group of labels is recognised as a person, one track per group of points,
        except groups with fewer points than both `MIN_JOINT_COUNT` and the largest group.
    """
    labels = raw_track.skeleton
    if not isinstance(labels, list):
        return [raw_track]
    if not labels:
        raise InputError(f"{raw_track.path}: contains no markers.")
    indices_by_prefix: dict[str, list[int]] = {}
    for point_index, label in enumerate(labels):
        indices_by_prefix.setdefault(label.rpartition(":")[0], []).append(point_index)
    # Each prefix (the text before a label's colon) defines one group of points. A group that is not recognised as a
    # person is dropped if it has fewer than `min_marker_count` points, because it is probably an object or a few
    # spurious markers.
    min_marker_count = min(MIN_JOINT_COUNT, max(map(len, indices_by_prefix.values())))
    has_markers = raw_track.producer.has_markers
    person_tracks = []
    unrecognized_tracks = []
    for prefix, point_indices in indices_by_prefix.items():
        marker_labels = strip_common_prefix(
            [labels[point_index].rpartition(":")[2] for point_index in point_indices], _find_marker_joint
        )
        person_id = prefix or raw_track.person
        if len(indices_by_prefix) == 1:
            group_track = replace(raw_track, person=person_id) if has_markers else raw_track
        else:
            group_track = replace(
                raw_track,
                positions=raw_track.positions[:, point_indices],
                skeleton=marker_labels,
                confidence=None if raw_track.confidence is None else raw_track.confidence[:, point_indices],
                person=person_id,
            )
        joint_track = None
        if _is_marker_set(tuple(marker_labels), has_markers):
            joint_track = _convert_markers_to_joints(group_track, marker_labels)
        if joint_track or sum(map(is_known_joint, marker_labels)) >= MIN_JOINT_COUNT:
            person_tracks.append(joint_track or group_track)
        elif len(point_indices) >= min_marker_count:
            unrecognized_tracks.append(replace(group_track, skeleton=_make_labels_unique(marker_labels)))
    return person_tracks or unrecognized_tracks


def _find_marker_joint(marker_label: str) -> str:
    """Return the name of the joint that a marker belongs to, such as "left_knee" for "LKNE", or "" if it is unknown."""
    compact_label = re.sub(r"[\W_]", "", marker_label.lower())
    # Labels such as "WaistLFront" have the side in the middle, so the letter l or r is moved to the start.
    compact_label = re.sub("^waist([lr])", r"\1waist", compact_label)
    if compact_label == "hip":
        return "pelvis"
    if _JOINT_BY_MARKER_STEM.get(compact_label) in _MIDLINE_MARKER_STEMS:
        return _JOINT_BY_MARKER_STEM[compact_label]
    for side in SIDES:
        for side_affix in (side, side[0]):
            stems = {compact_label.removeprefix(side_affix), compact_label.removesuffix(side_affix)}
            for stem in stems - {compact_label}:
                if joint_name := _JOINT_BY_MARKER_STEM.get(stem):
                    return joint_name if joint_name in _MIDLINE_MARKER_STEMS else f"{side}_{joint_name}"
    return ""


@lru_cache(maxsize=16)
def _is_marker_set(labels: tuple[str, ...], is_marker_producer: bool) -> bool:
    """Return whether `labels` contains markers of at least `MIN_JOINT_COUNT` joints.

    A label that `is_known_joint` accepts may name a joint instead of a marker, so it counts only if
    `is_marker_producer` is true, which means that the program that wrote the file records markers.
    """
    joint_names = {
        _find_marker_joint(label) for label in labels if is_marker_producer or not is_known_joint(label)
    }
    return len(joint_names - {""}) >= MIN_JOINT_COUNT


def _make_labels_unique(labels: list[str]) -> list[str]:
    """Return `labels`, with the 1-based index appended to each label that repeats an earlier label."""
    return [
        f"{label} {label_index + 1}" if label in labels[:label_index] else label
        for label_index, label in enumerate(labels)
    ]


def _convert_markers_to_joints(raw_track: RawTrack, marker_labels: list[str]) -> RawTrack | None:
    """Return a track in which each joint is the mean of its markers, or None for under `MIN_JOINT_COUNT` joints.

    Labelled markers that belong to no joint are appended as extra points.
    """
    marker_positions = np.where(raw_track.positions.any(axis=2, keepdims=True), raw_track.positions, np.nan)
    has_valid_frames = np.isfinite(marker_positions[..., 0]).any(axis=0)
    indices_by_joint: dict[str, list[int]] = {}
    indices_by_extra_point: dict[str, list[int]] = {}
    for marker_index, marker_label in enumerate(marker_labels):
        if not has_valid_frames[marker_index] or _PLACEHOLDER_LABEL_PATTERN.fullmatch(marker_label):
            continue
        if joint_name := _find_marker_joint(marker_label):
            indices_by_joint.setdefault(joint_name, []).append(marker_index)
        else:
            indices_by_extra_point.setdefault(_make_extra_point_name(marker_label), [marker_index])
    if len(indices_by_joint) < MIN_JOINT_COUNT:
        return None
    if "left_hip" in indices_by_joint and "right_hip" in indices_by_joint:
        hip_indices = indices_by_joint["left_hip"] + indices_by_joint["right_hip"]
        indices_by_joint["pelvis"] = indices_by_joint.get("pelvis", []) + hip_indices
    indices_by_point = dict(sorted(indices_by_joint.items())) | indices_by_extra_point
    positions = np.stack(
        [marker_positions[:, marker_indices].mean(axis=1) for marker_indices in indices_by_point.values()],
        axis=1,
    )
    note = f"{len(marker_labels)} markers were converted to {len(indices_by_joint)} joints"
    if indices_by_extra_point:
        note += f" and {len(indices_by_extra_point)} extra points"
    return replace(
        raw_track,
        positions=positions,
        confidence=None,
        skeleton=Skeleton(tuple(indices_by_point)),
        notes=(*raw_track.notes, note),
    )


def _make_extra_point_name(marker_label: str) -> str:
    """Return the name of a marker that belongs to no joint.

    Unless `marker_label` names one of `_POSE_LANDMARK_NAMES`, "marker" is appended so that the name is not mistaken
    for a joint. For example, the marker LThigh is at mid-thigh, whereas an animation rig's LThigh is the hip joint.
    """
    standard_name = standardize_joint_names([marker_label])[0]
    if standard_name.removeprefix("left_").removeprefix("right_") in _POSE_LANDMARK_NAMES:
        return standard_name
    return standardize_joint_names([f"{marker_label} marker"])[0]
