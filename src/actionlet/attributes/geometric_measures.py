"""Geometric measures of joint trajectories, selected by the keywords in an attribute's name.

With few training classes, an attribute such as "torso upward motion" is hard to learn from examples, because unrelated
features often separate the classes that have it from the others equally well. The attribute's name, however, specifies
what to measure: in this example, how far the shoulders rise.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from actionlet.core import Array, Skeleton


class _BodyPart(NamedTuple):
    """The joints whose trajectories represent a body part.

    Attributes
    ----------
    joint_names
        The left and the right joint that are measured.
    reference_names
        The left and the right joint whose positions are subtracted from those of `joint_names`. If empty, positions
        are absolute.
    """

    joint_names: list[str]
    reference_names: list[str]


# The body part that each regular expression selects.
_BODY_PARTS_BY_PATTERN = {
    r"\b(arm|hand|wrist)s?\b": _BodyPart(["left_wrist", "right_wrist"], ["left_shoulder", "right_shoulder"]),
    r"\b(leg|legs|foot|feet)\b": _BodyPart(["left_ankle", "right_ankle"], ["left_hip", "right_hip"]),
    r"\b(torso|trunk|body)\b": _BodyPart(["left_shoulder", "right_shoulder"], []),
}
# Indices of the axes of normalised tracks: x points to the body's right, y up, and z backwards.
_X = 0
_Y = 1
_Z = 2


def _compute_max_increase(series: Array) -> Array:
    """Return the largest increase of `series` from any frame to a later one. Frames are on axis 1."""
    return (series - np.minimum.accumulate(series, axis=1)).max(axis=1)


def _compute_extent(trajectories: Array, axes: Sequence[int] = (_X, _Y, _Z)) -> Array:
    """Return the diagonal of each trajectory's bounding box, restricted to the spatial `axes`."""
    return np.linalg.norm(np.ptp(trajectories[..., axes], axis=1), axis=-1)


def _compute_horizontal_radius(trajectories: Array) -> Array:
    """Return each position's distance from the vertical axis."""
    return np.hypot(trajectories[..., _X], trajectories[..., _Z])


# The measure that each regular expression selects. The first match is used. A measure maps trajectories of shape
# (n_clips, n_frames, n_sides, 3) to shape (n_clips, n_sides), or to (n_clips, 1) if it compares the sides.
_MEASURES_BY_PATTERN: dict[str, Callable[[Array], Array]] = {
    r"\b(single|one)\b": lambda xyz: np.ptp(_compute_extent(xyz), axis=1, keepdims=True),
    r"\b(double|both|two)\b": lambda xyz: _compute_extent(xyz).min(axis=1, keepdims=True),
    r"\b(above|over|overhead)\b": lambda xyz: xyz[..., _Y].max(axis=1),
    r"\b(vertical|up (and )?down)\b": lambda xyz: _compute_extent(xyz, [_Y]),
    r"\b(up|upwards?|raises?|rises?)\b": lambda xyz: _compute_max_increase(xyz[..., _Y]),
    r"\b(down|downwards?|lowers?)\b": lambda xyz: _compute_max_increase(-xyz[..., _Y]),
    r"\b(out|outwards?)\b": lambda xyz: _compute_max_increase(_compute_horizontal_radius(xyz)),
    r"\b(back|inwards?)\b": lambda xyz: _compute_max_increase(-_compute_horizontal_radius(xyz)),
    r"\b(forwards?|front)\b": lambda xyz: _compute_max_increase(-xyz[..., _Z]),
    r"\b(side|sideways)\b": lambda xyz: _compute_extent(xyz, [_X]),
    r"\b(horizontal|transition|translat\w+|travels?)\b": lambda xyz: _compute_extent(xyz, [_X, _Z]),
    r"^(\w+ (motion|movement|moves?)|moves? \w+)$": _compute_extent,
}


def compute_geometric_measures(
    normalized_tracks: Array, skeleton: Skeleton, attribute_names: Sequence[str]
) -> Array:
    """Compute the geometric measure that each attribute's name specifies.

    Parameters
    ----------
    normalized_tracks
        Result of `normalise`, shape (n_clips, n_frames, n_joints, n_axes).
    skeleton
        Joint names, in the order of axis 2.
    attribute_names
        Names such as "left arm upward motion". Without "left" or "right", the larger of the two sides is used.

    Returns
    -------
    ndarray
        Shape (n_clips, n_attributes), in units of `compute_trunk_size`. A column is 0 if the name lacks a known body
        part or measure, or if the skeleton lacks the joints.
    """
    if normalized_tracks.shape[3] == 2:
        normalized_tracks = np.pad(normalized_tracks, [(0, 0), (0, 0), (0, 0), (0, 1)])
    geometric_features = np.zeros((len(normalized_tracks), len(attribute_names)))
    for attribute_index, attribute_name in enumerate(attribute_names):
        words = re.findall(r"[a-z]+", attribute_name.lower())
        phrase = " ".join(words)
        body_part = _find_body_part(phrase)
        compute_measure = _find_measure(phrase)
        if body_part is None or compute_measure is None:
            continue
        if not all(name in skeleton for name in body_part.joint_names + body_part.reference_names):
            continue
        trajectories = normalized_tracks[:, :, skeleton.find(body_part.joint_names)]
        if body_part.reference_names:
            trajectories = trajectories - normalized_tracks[:, :, skeleton.find(body_part.reference_names)]
        side_indices = [index for index, side in enumerate(("left", "right")) if side in words] or [0, 1]
        geometric_features[:, attribute_index] = compute_measure(trajectories[:, :, side_indices]).max(axis=1)
    return geometric_features


def _find_body_part(phrase: str) -> _BodyPart | None:
    """Return the body part that occurs earliest in `phrase`, or None."""
    body_parts_by_offset = {
        match.start(): body_part
        for pattern, body_part in _BODY_PARTS_BY_PATTERN.items()
        if (match := re.search(pattern, phrase))
    }
    return body_parts_by_offset[min(body_parts_by_offset)] if body_parts_by_offset else None


def _find_measure(phrase: str) -> Callable[[Array], Array] | None:
    """Return the first measure whose pattern matches `phrase`, or None."""
    for pattern, compute_measure in _MEASURES_BY_PATTERN.items():
        if re.search(pattern, phrase):
            return compute_measure
    return None
