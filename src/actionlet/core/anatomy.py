"""The standard joint names and their kinematic tree."""

SIDES = ("left", "right")
FINGERS = ("thumb", "index", "middle", "ring", "pinky")

# The parent of each joint on the body's midline. The root has the parent "".
_MIDLINE_PARENTS = {
    "pelvis": "",
    "spine": "pelvis",
    "chest": "spine",
    "spine_shoulder": "chest",
    "neck": "spine_shoulder",
    "head": "neck",
    "head_top": "head",
    "nose": "head",
}
# The parent of each joint that exists on both sides, without the side prefix.
_BILATERAL_PARENTS = {
    "eye": "nose",
    "eye_inner": "eye",
    "eye_outer": "eye",
    "ear": "eye",
    "mouth": "nose",
    "clavicle": "neck",
    "shoulder": "clavicle",
    "elbow": "shoulder",
    "wrist": "elbow",
    "hand": "wrist",
    "hand_tip": "hand",
    "hip": "pelvis",
    "knee": "hip",
    "ankle": "knee",
    "foot": "ankle",
    "heel": "ankle",
    "toe": "foot",
    "small_toe": "foot",
} | dict.fromkeys(FINGERS, "wrist")
# Finger joints are numbered from 1 at the base to 4 at the tip.
_FINGER_JOINT_PARENTS = {
    f"{finger}_{joint_number}": f"{finger}_{joint_number - 1}" if joint_number > 1 else "wrist"
    for finger in FINGERS
    for joint_number in range(1, 5)
}

# The standard joint names without a side prefix.
JOINT_BASE_NAMES = frozenset(_MIDLINE_PARENTS | _BILATERAL_PARENTS | _FINGER_JOINT_PARENTS)

# The parent of every standard joint. A bilateral joint without a side prefix ("wrist", "index_2") belongs to the
# skeleton of a single hand or limb.
JOINT_PARENTS = _MIDLINE_PARENTS | {
    side_prefix + base_name: parent if parent in _MIDLINE_PARENTS else side_prefix + parent
    for side_prefix in ("left_", "right_", "")
    for base_name, parent in (_BILATERAL_PARENTS | _FINGER_JOINT_PARENTS).items()
}

# Two people who interact are represented as one skeleton, in which the second person's joint names have this prefix.
PARTNER_PREFIX = "partner_"
JOINT_PARENTS |= {
    PARTNER_PREFIX + joint: PARTNER_PREFIX + parent if parent else ""
    for joint, parent in JOINT_PARENTS.items()
}


def mirror_joint_name(joint: str) -> str:
    """Return the name of the corresponding joint on the opposite side of the body.

    Parameters
    ----------
    joint
        A joint name, with or without `PARTNER_PREFIX`.

    Returns
    -------
    str
        `joint` with its side prefix swapped, or unchanged if it has none.
    """
    if joint.startswith(PARTNER_PREFIX):
        return PARTNER_PREFIX + mirror_joint_name(joint.removeprefix(PARTNER_PREFIX))
    side, _, base_name = joint.partition("_")
    if side not in SIDES:
        return joint
    opposite_side = "right" if side == "left" else "left"
    return f"{opposite_side}_{base_name}"
