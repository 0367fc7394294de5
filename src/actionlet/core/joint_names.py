"""Conversion of the joint names of trackers and animation rigs to the standard names of `anatomy`."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

from actionlet.core.anatomy import FINGERS, JOINT_BASE_NAMES

# The space-separated aliases of each base name (a standard joint name without "left_" or "right_"). Each alias is in
# lower case and has no separators, so "hipcenter" matches "Hip_Center".
_JOINT_ALIASES = {
    "pelvis": "hips hipcenter hipcentre centerhip midhip hipmid spinebase basespine root waist",
    "spine": "spinemid midspine spinenavel spinenaval torso abdomen ab l3",
    "chest": "spinechest thorax upperchest spine1 t8",
    "neck": "shouldercenter shouldercentre centershoulder",
    "head_top": "tophead headend headtopend forehead",
    "clavicle": "collar collarbone",
    "shoulder": "shldr sho",
    "elbow": "elb",
    "wrist": "wri",
    "knee": "kne",
    "ankle": "ank",
    "toe": "toes toebase bigtoe footindex ball",
    "pinky": "little",
}
# More aliases, in the format of `_JOINT_ALIASES`. Animation rigs name a joint after the bone that starts at the joint:
# "forearm" is the elbow.
_BONE_ALIASES = {
    "shoulder": "arm upperarm uparm uarm",
    "elbow": "forearm lowerarm lowarm farm",
    "hip": "upleg upperleg thigh",
    "knee": "leg lowerleg lowleg shin calf",
}
# The anatomical abbreviations of each finger's joints, from base to tip.
_FINGER_JOINT_ABBREVIATIONS = {"thumb": ("cmc", "mcp", "ip", "tip")} | dict.fromkeys(
    FINGERS[1:], ("mcp", "pip", "dip", "tip")
)
_BASE_NAME_BY_ALIAS = (
    {base_name.replace("_", ""): base_name for base_name in JOINT_BASE_NAMES}
    | {
        alias: base_name
        for alias_table in (_JOINT_ALIASES, _BONE_ALIASES)
        for base_name, aliases in alias_table.items()
        for alias in aliases.split()
    }
    | {
        alias: f"{finger}_{joint_number}"
        for finger, abbreviations in _FINGER_JOINT_ABBREVIATIONS.items()
        for joint_number, abbreviation in enumerate(abbreviations, 1)
        for alias in (finger + abbreviation, f"{finger}finger{abbreviation}", f"hand{finger}{joint_number}")
    }
    | {f"mid{joint_number}": f"middle_{joint_number}" for joint_number in range(1, 5)}
)
_SIDE_BY_ALIAS = {"left": "left", "right": "right", "lt": "left", "rt": "right", "l": "left", "r": "right"}
# Matches the start of a joint name up to its last ":" or "|" (a namespace), or a prefix, such as "mixamorig", that a
# known animation rig or tracker SDK adds to every joint name.
_RIG_PREFIX_PATTERN = re.compile(
    r"^.*[:|]|^(mixamorig\d*|bip0*\d+|cc_base|def"
    r"|(xn_skel|k4abt_joint|jointtype|poselandmark)|(joint|body)(?=_[a-z]))[ _.-]*",
    re.I,
)
# Pairs of a distal joint (farther from the trunk) and its proximal neighbour. If a skeleton lacks the proximal joint,
# the distal joint takes the proximal name: the "hand" of a skeleton without a wrist becomes "wrist".
_DISTAL_PROXIMAL_PAIRS = (("hand", "wrist"), ("foot", "ankle"), ("toe", "foot"))
# `strip_common_prefix` removes a prefix only if more than this fraction of the joint names start with the prefix.
_MIN_COMMON_PREFIX_FRACTION = 0.8


def _split_words(name: str) -> list[str]:
    """Return the lower-case words of `name`, split at separators and camel-case boundaries, without a rig prefix."""
    unprefixed_name = _RIG_PREFIX_PATTERN.sub("", name) or name
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", unprefixed_name)
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", spaced_name).casefold())


# The result is cached because most files of a data set have the same joint names, so the same `name` is parsed often.
@lru_cache(maxsize=4096)
def _parse_joint_name(name: str) -> tuple[str, str]:
    """Split `name` into a side prefix ("left_", "right_" or "") and a stem.

    The stem is a key of `_BASE_NAME_BY_ALIAS` if the joint is known, and otherwise the remaining words in snake case.
    """
    words = _split_words(name)
    joined_words = "".join(words)
    if joined_words in _BASE_NAME_BY_ALIAS:
        return "", joined_words
    side_words = [word for word in words if word in _SIDE_BY_ALIAS]
    if len(side_words) == 1 and len(words) > 1:
        stem_words = [word for word in words if word not in _SIDE_BY_ALIAS]
        alias = "".join(stem_words)
        stem = alias if alias in _BASE_NAME_BY_ALIAS else "_".join(stem_words)
        return _SIDE_BY_ALIAS[side_words[0]] + "_", stem
    for side_alias, side in _SIDE_BY_ALIAS.items():
        for stem in (joined_words.removeprefix(side_alias), joined_words.removesuffix(side_alias)):
            if stem in _BASE_NAME_BY_ALIAS:
                return side + "_", stem
    return "", "_".join(words) or name


def is_known_joint(name: str) -> bool:
    """Return whether a joint name can be converted to a standard name.

    Parameters
    ----------
    name
        A joint name as a file gives it, such as "mixamorig:LeftForeArm".

    Returns
    -------
    bool
        Whether `name`, without its side and rig prefix, is a standard name or an alias of one.
    """
    _, stem = _parse_joint_name(name)
    return stem in _BASE_NAME_BY_ALIAS


def strip_common_prefix(names: list[str], is_known: Callable[[str], object]) -> list[str]:
    """Remove a prefix that most of `names` share, such as the performer's name "Ana_" in "Ana_Hips".

    The prefix is removed only if `is_known` accepts more of the names without the prefix than with it.

    Parameters
    ----------
    names
        All joint or marker names of a file.
    is_known
        Returns a truthy value for a recognised name.

    Returns
    -------
    list of str
        The names in the same order. A prefix that contains a side, such as "Left_", is never removed.
    """
    sample_name = names[len(names) // 2][:100] if names else ""
    candidate_prefixes = (sample_name[: separator.end()] for separator in re.finditer(r"[_ .-]", sample_name))
    common_prefixes = [
        prefix
        for prefix in candidate_prefixes
        if sum(name.startswith(prefix) for name in names) > _MIN_COMMON_PREFIX_FRACTION * len(names)
        and _SIDE_BY_ALIAS.keys().isdisjoint(_split_words(prefix))
    ]
    if not common_prefixes:
        return names

    def count_known_names(stripped_names: list[str]) -> int:
        return sum(bool(is_known(name)) for name in stripped_names)

    candidate_lists = (
        [name.removeprefix(prefix) or name for name in names] for prefix in ("", *common_prefixes)
    )
    return max(candidate_lists, key=count_known_names)


def standardize_joint_names(names: Sequence[str]) -> tuple[str, ...]:
    """Convert the joint names of a skeleton to standard names.

    Parameters
    ----------
    names
        All joint names of the skeleton, because the meaning of a name can depend on the other names. For example,
        "left_hand" becomes "left_wrist" in a skeleton that has no left wrist.

    Returns
    -------
    tuple of str
        One name per joint, in the same order. An unknown name is only converted to snake case, with its side ("left_"
        or "right_") as a prefix.
    """
    names = strip_common_prefix(list(map(str, names)), is_known_joint)
    parsed_names = list(map(_parse_joint_name, names))
    standard_names = [side_prefix + _BASE_NAME_BY_ALIAS.get(stem, stem) for side_prefix, stem in parsed_names]
    _resolve_ambiguous_names(standard_names, parsed_names)
    _deduplicate_names(standard_names, names)
    return tuple(standard_names)


def _resolve_ambiguous_names(standard_names: list[str], parsed_names: list[tuple[str, str]]) -> None:
    """Correct, in place, the `standard_names` whose meaning depends on the skeleton's other joints.

    For example, "left_hand" becomes "left_wrist" if there is no left wrist. `parsed_names` holds the result of
    `_parse_joint_name` for each joint.
    """
    # "root" is an alias of "pelvis". If the rig also has a real pelvis, its root is a separate joint, for example at
    # floor level, and keeps the name "root".
    if standard_names.count("pelvis") > 1 and ("", "root") in parsed_names:
        standard_names[parsed_names.index(("", "root"))] = "root"
    for side_prefix in ("left_", "right_"):
        # "LeftArm" and "LeftShoulder" both map to "left_shoulder". In a rig that has both names, "LeftArm" is the
        # shoulder joint and "LeftShoulder" is the clavicle. The right side is analogous.
        if standard_names.count(side_prefix + "shoulder") == 2 and (side_prefix, "shoulder") in parsed_names:
            standard_names[parsed_names.index((side_prefix, "shoulder"))] = side_prefix + "clavicle"
        for distal_joint, proximal_joint in _DISTAL_PROXIMAL_PAIRS:
            # In a skeleton with a heel joint, "foot" denotes the front of the foot, so it is not renamed to "ankle".
            if distal_joint == "foot" and side_prefix + "heel" in standard_names:
                continue
            distal_name = side_prefix + distal_joint
            proximal_name = side_prefix + proximal_joint
            if distal_name in standard_names and proximal_name not in standard_names:
                standard_names[standard_names.index(distal_name)] = proximal_name
    if "pelvis" not in standard_names and {"hip", "left_hip", "right_hip"} <= set(standard_names):
        standard_names[standard_names.index("hip")] = "pelvis"


def _deduplicate_names(standard_names: list[str], original_names: Sequence[str]) -> None:
    """Make `standard_names` unique, in place.

    A name that already occurs at a lower index is replaced with the joint's name in `original_names`, converted to
    snake case. If the converted name is also in use, the original name is used unchanged.
    """
    used_names: set[str] = set()
    for joint_index, original_name in enumerate(original_names):
        if standard_names[joint_index] in used_names:
            standard_names[joint_index] = "_".join(_split_words(original_name))
        if standard_names[joint_index] in used_names:
            standard_names[joint_index] = original_name
        used_names.add(standard_names[joint_index])
