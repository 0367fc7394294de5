"""Grouping of joints into named body parts, such as "the left arm", and ranking of body parts.

Body parts are ranked by weight: a score of how strongly the part supports a prediction or a class.
"""

from collections.abc import Iterable, Mapping
from itertools import product

from actionlet.core.anatomy import FINGERS, PARTNER_PREFIX, SIDES

# The joints of each body part, without a "left_" or "right_" prefix.
_JOINTS_BY_LIMB = {
    "arm": ("clavicle", "shoulder", "elbow", "wrist", "hand", "hand_tip"),
    "leg": ("knee", "ankle", "foot", "heel", "toe", "small_toe"),
}
_HEAD_JOINTS = ("head", "head_top", "nose", "eye", "eye_inner", "eye_outer", "ear", "mouth")
_TRUNK_JOINTS = ("pelvis", "spine", "chest", "spine_shoulder", "neck", "hip", "clavicle", "shoulder")
# The prefix that replaces "the " in the names of the second person's body parts, in a two-person clip.
_SECOND_PERSON_PREFIX = "the other person's "
# The name that `get_body_part` returns for a depth feature, so that the depth video is ranked like a body part.
DEPTH_PART_NAME = "the depth video"
# The maximum number of body parts that `select_dominant_parts` returns. A sentence that lists more is hard to read.
MAX_NAMED_PART_COUNT = 4


def get_body_part(joint_name: str) -> str:
    """Return the name of the body part that contains a joint.

    Parameters
    ----------
    joint_name
        A joint such as "left_wrist", or a depth feature whose name starts with "depth:".

    Returns
    -------
    str
        A name such as "the left arm". A joint of no known body part gives its own name, such as "the tail" for "tail".
    """
    if joint_name.startswith("depth:"):
        return DEPTH_PART_NAME
    joint_name = joint_name.removeprefix(PARTNER_PREFIX)
    side, _, base_name = joint_name.partition("_")
    if side in SIDES:
        side_prefix = f"{side} "
    else:
        side_prefix = ""
        base_name = joint_name
    if base_name in _HEAD_JOINTS:
        return "the head"
    if base_name in _TRUNK_JOINTS:
        return "the trunk"
    finger_name = base_name.partition("_")[0]
    if finger_name in FINGERS and side_prefix:
        return f"the {side_prefix}hand"
    if finger_name in FINGERS:
        return "the thumb" if finger_name == "thumb" else f"the {finger_name} finger"
    for limb, limb_joints in _JOINTS_BY_LIMB.items():
        if side_prefix and base_name in limb_joints:
            return f"the {side_prefix}{limb}"
    return f"the {side_prefix}{base_name.replace('_', ' ')}"


def group_joints_by_part(joint_names: Iterable[str]) -> dict[str, list[str]]:
    """Group joints by body part.

    Parameters
    ----------
    joint_names
        The joints of one person or of two.

    Returns
    -------
    dict
        The joints of each body part. A second person's body parts have names such as "the other person's left arm".
    """
    joints_by_part: dict[str, list[str]] = {}
    for joint_name in joint_names:
        person_prefix = _SECOND_PERSON_PREFIX if joint_name.startswith(PARTNER_PREFIX) else "the "
        body_part = person_prefix + get_body_part(joint_name).removeprefix("the ")
        joints_by_part.setdefault(body_part, []).append(joint_name)
    return joints_by_part


def sort_by_weight[KeyT](key_weight_pairs: Iterable[tuple[KeyT, float]]) -> list[tuple[KeyT, float]]:
    """Sort (key, weight) pairs by descending weight.

    Parameters
    ----------
    key_weight_pairs
        The pairs to sort.

    Returns
    -------
    list of tuple
        The sorted pairs. Pairs of equal weight keep their order.
    """
    return sorted(key_weight_pairs, key=lambda pair: -pair[1])


def select_dominant_parts[PartT](
    weight_by_part: Mapping[PartT, float], min_fraction: float = 0.55
) -> list[PartT]:
    """Select the body parts whose weights are close to the largest.

    Parameters
    ----------
    weight_by_part
        The weight of each body part.
    min_fraction
        The minimum weight of a selected body part, as a fraction of the largest weight.

    Returns
    -------
    list
        At most `MAX_NAMED_PART_COUNT` body parts, in descending order of weight. Empty if no weight is positive.
    """
    min_weight = min_fraction * max(weight_by_part.values(), default=0)
    return [
        body_part for body_part, weight in sort_by_weight(weight_by_part.items()) if 0 < min_weight <= weight
    ][:MAX_NAMED_PART_COUNT]


def normalize_positive_weights(weight_by_name: Mapping[str, float]) -> list[tuple[str, float]]:
    """Convert weights to fractions of the total evidence for a prediction.

    Parameters
    ----------
    weight_by_name
        The weight of each name. A negative weight is evidence against the prediction, and is clipped to 0.

    Returns
    -------
    list of tuple
        (name, fraction) pairs in the order of `weight_by_name`. The fractions sum to 1, unless no weight is positive.
    """
    total_weight = sum(max(weight, 0) for weight in weight_by_name.values()) or 1
    return [(name, max(weight, 0) / total_weight) for name, weight in weight_by_name.items()]


def format_body_parts(body_parts: Iterable[str]) -> str:
    """Join the names of body parts into a phrase, merging left and right limbs.

    Parameters
    ----------
    body_parts
        Names as returned by `get_body_part` or `group_joints_by_part`. Duplicates are ignored.

    Returns
    -------
    str
        The phrase, or an empty string if `body_parts` is empty.

    Examples
    --------
    >>> format_body_parts(["the left leg", "the head", "the right leg"])
    'both legs and the head'
    """
    part_names = list(dict.fromkeys(body_parts))
    prefix_pairs = [("the ", "both "), (_SECOND_PERSON_PREFIX, _SECOND_PERSON_PREFIX)]
    for (singular_prefix, plural_prefix), limb in product(prefix_pairs, (*_JOINTS_BY_LIMB, "hand")):
        singular_names = {f"{singular_prefix}{side} {limb}" for side in SIDES}
        if singular_names <= set(part_names):
            plural_name = f"{plural_prefix}{limb}s"
            part_names = list(
                dict.fromkeys(plural_name if name in singular_names else name for name in part_names)
            )
    if len(part_names) < 2:
        return "".join(part_names)
    return f"{', '.join(part_names[:-1])} and {part_names[-1]}"
