"""The built-in skeleton layouts: the joint orders of common trackers and data sets."""

from collections.abc import Sequence
from functools import lru_cache

from actionlet.core.anatomy import FINGERS
from actionlet.core.errors import InputError, format_suggestion
from actionlet.core.joint_names import standardize_joint_names
from actionlet.core.skeleton import Skeleton


def _prefix_side(side: str, base_names: str) -> str:
    """Prefix each of the space-separated `base_names` with `side`."""
    return " ".join(f"{side}_{base_name}" for base_name in base_names.split())


def _group_by_side(base_names: str, first_side: str = "left", second_side: str = "right") -> str:
    """List all of the space-separated `base_names` for `first_side`, and then all for `second_side`."""
    return f"{_prefix_side(first_side, base_names)} {_prefix_side(second_side, base_names)}"


def _interleave_sides(base_names: str) -> str:
    """List the left and then the right joint for each of the space-separated `base_names`."""
    return " ".join(_group_by_side(base_name) for base_name in base_names.split())


_KINECT_LIMBS = f"{_group_by_side('shoulder elbow wrist hand')} {_group_by_side('hip knee ankle foot')}"
_OPENPOSE_ARMS = f"nose neck {_group_by_side('shoulder elbow wrist', 'right', 'left')}"
_OPENPOSE_LEGS_AND_FACE = (
    f"{_group_by_side('hip knee ankle', 'right', 'left')} right_eye left_eye right_ear left_ear"
)
_COCO_JOINTS = f"nose {_interleave_sides('eye ear shoulder elbow wrist hip knee ankle')}"
_FINGER_JOINTS = " ".join(f"{finger}_{joint_number}" for finger in FINGERS for joint_number in range(1, 5))
_AZURE_JOINTS = (
    f"pelvis spine chest neck {_group_by_side('clavicle shoulder elbow wrist hand hand_tip thumb')} "
    f"{_group_by_side('hip knee ankle foot')} head nose {_group_by_side('eye ear')}"
)
_SMPL_JOINTS = (
    f"pelvis {_interleave_sides('hip')} spine {_interleave_sides('knee')} chest {_interleave_sides('ankle')} "
    f"spine_shoulder {_interleave_sides('foot')} neck {_interleave_sides('clavicle')} "
    f"head {_interleave_sides('shoulder elbow wrist')}"
)
_JOINT_ORDERS = {
    "kinect-v1": f"pelvis spine neck head {_KINECT_LIMBS}",
    "kinect-v2": f"pelvis spine neck head {_KINECT_LIMBS} spine_shoulder {_group_by_side('hand_tip thumb')}",
    "azure-kinect": _AZURE_JOINTS,
    "openni-15": f"head neck spine {_group_by_side('shoulder elbow wrist')} "
    f"{_group_by_side('hip knee ankle')}",
    "coco-17": _COCO_JOINTS,
    "openpose-18": f"{_OPENPOSE_ARMS} {_OPENPOSE_LEGS_AND_FACE}",
    "body-25": f"{_OPENPOSE_ARMS} pelvis {_OPENPOSE_LEGS_AND_FACE} {_group_by_side('foot small_toe heel')}",
    "mediapipe": f"nose {_group_by_side('eye_inner eye eye_outer')} "
    + _interleave_sides("ear mouth shoulder elbow wrist pinky index thumb hip knee ankle heel foot"),
    "mediapipe-hand": f"wrist {_FINGER_JOINTS}",
    "cmu": f"pelvis {_group_by_side('hip knee ankle foot toe')} spine chest spine_shoulder neck head head_top "
    + _group_by_side("shoulder elbow wrist hand hand_tip thumb"),
    "msr-action3d": f"{_interleave_sides('shoulder')} neck spine {_interleave_sides('hip')} pelvis "
    f"{_interleave_sides('elbow wrist hand knee ankle foot')} head",
    "utd-mhad": f"head neck spine pelvis {_KINECT_LIMBS}",
    "body-25b": f"{_COCO_JOINTS} neck head_top {_group_by_side('foot small_toe heel')}",
    "halpe-26": f"{_COCO_JOINTS} head_top neck pelvis {_interleave_sides('foot small_toe heel')}",
    "h36m": f"pelvis {_group_by_side('hip knee ankle', 'right', 'left')} spine neck nose head "
    + _group_by_side("shoulder elbow wrist"),
    "mpii": f"{_prefix_side('right', 'ankle knee hip')} {_prefix_side('left', 'hip knee ankle')} "
    "pelvis spine_shoulder neck head_top "
    f"{_prefix_side('right', 'wrist elbow shoulder')} {_prefix_side('left', 'shoulder elbow wrist')}",
    "smpl-22": _SMPL_JOINTS,
    "smpl-24": f"{_SMPL_JOINTS} {_interleave_sides('hand')}",
    "zed-34": f"{_AZURE_JOINTS} {_interleave_sides('heel')}",
    "zed-38": "pelvis spine chest spine_shoulder neck nose "
    f"{_interleave_sides('eye ear clavicle shoulder elbow wrist hip knee ankle foot small_toe heel')} "
    f"{_interleave_sides('thumb index middle pinky')}",
    "shrec-hand": f"wrist palm {_FINGER_JOINTS}",
    "two-hands": _group_by_side(f"wrist {_FINGER_JOINTS}"),
}
LAYOUTS = {name: Skeleton(tuple(joint_order.split()), name) for name, joint_order in _JOINT_ORDERS.items()}


def resolve_skeleton(skeleton: Skeleton | str | Sequence[str]) -> Skeleton:
    """Convert any accepted description of a skeleton to a `Skeleton`.

    Parameters
    ----------
    skeleton
        A `Skeleton`, a key of `LAYOUTS`, or joint names as a sequence or a comma-separated string.

    Returns
    -------
    Skeleton
        The skeleton. Joint names are converted by `standardize_joint_names`.

    Raises
    ------
    InputError
        If the layout is unknown, or the joint names are invalid.
    """
    if isinstance(skeleton, Skeleton):
        return skeleton
    if not isinstance(skeleton, str):
        return _make_skeleton(tuple(skeleton))
    if "," in skeleton:
        return _make_skeleton(tuple(name.strip() for name in skeleton.split(",")))
    layout_name = skeleton.strip().lower().replace("_", "-").replace(" ", "-")
    if layout_name not in LAYOUTS:
        raise InputError(
            f"unknown skeleton layout {skeleton!r}.{format_suggestion(layout_name, LAYOUTS)} "
            f"Pass one of {', '.join(LAYOUTS)}, or a list of joint names."
        )
    return LAYOUTS[layout_name]


@lru_cache(maxsize=64)
def _make_skeleton(joint_names: tuple[str, ...]) -> Skeleton:
    """Return a skeleton with standardised `joint_names`, named after the layout with the same joints, if any."""
    joints = standardize_joint_names(joint_names)
    matching_layout_names = (name for name, layout in LAYOUTS.items() if set(layout.joints) == set(joints))
    return Skeleton(joints, next(matching_layout_names, "custom"))
