"""Named joints and the bones between them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from actionlet.core.anatomy import JOINT_PARENTS, PARTNER_PREFIX, SIDES, mirror_joint_name
from actionlet.core.errors import InputError, format_list

# The limit on the number of joints in a skeleton. MediaPipe Holistic, including its face landmarks, has 543.
MAX_JOINTS = 1000


@dataclass(frozen=True)
class Skeleton:
    """The joint names of a recording. Standard names determine the bones and the left-right pairs.

    Attributes
    ----------
    joints
        Unique joint names, in the order of the joint axis of the positions.
    name
        The name of the layout. Comparisons ignore it.

    Examples
    --------
    >>> Skeleton(("left_hip", "left_knee", "left_ankle")).edges
    ((0, 1), (1, 2))
    """

    joints: tuple[str, ...]
    name: str = field(default="custom", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "joints", tuple(self.joints))
        if not 0 < len(self.joints) <= MAX_JOINTS:
            raise InputError(f"a skeleton must have 1 to {MAX_JOINTS} joints, got {len(self.joints)}.")
        name_counts = Counter(self.joints)
        if duplicate_names := [joint for joint in name_counts if name_counts[joint] > 1]:
            raise InputError(f"joint names must be unique, got duplicates: {format_list(duplicate_names)}.")

    def __len__(self) -> int:
        return len(self.joints)

    def __contains__(self, joint: str) -> bool:
        return joint in self.index

    @cached_property
    def index(self) -> dict[str, int]:
        """The index of each joint, by name."""
        return {joint: joint_index for joint_index, joint in enumerate(self.joints)}

    def find(self, joints: Iterable[str]) -> list[int]:
        """Look up the indices of joints by name.

        Parameters
        ----------
        joints
            Joint names. Those that this skeleton lacks are skipped.

        Returns
        -------
        list of int
            The indices, in the order of `joints`.
        """
        return [self.index[joint] for joint in joints if joint in self.index]

    @cached_property
    def edges(self) -> tuple[tuple[int, int], ...]:
        """The bones as (parent, child) index pairs. A joint's parent is its nearest ancestor in this skeleton."""
        edges = []
        root_joints = []
        for child_index, joint in enumerate(self.joints):
            parent = JOINT_PARENTS.get(joint, "")
            while parent and parent not in self:
                parent = JOINT_PARENTS[parent]
            if parent:
                edges.append((self.index[parent], child_index))
            else:
                root_joints.append(joint)
        # In a layout without spine and pelvis joints, such as COCO's, the shoulders and the hips have no parent. Edges
        # between them are added, which form a quadrilateral around the trunk.
        for person_prefix in ("", PARTNER_PREFIX):
            for side in SIDES:
                hip = f"{person_prefix}{side}_hip"
                shoulder = f"{person_prefix}{side}_shoulder"
                if hip in root_joints and shoulder in self:
                    edges.append((self.index[hip], self.index[shoulder]))
            for base_name in ("shoulder", "hip"):
                left_joint, right_joint = (f"{person_prefix}{side}_{base_name}" for side in SIDES)
                if left_joint in root_joints and right_joint in root_joints:
                    edges.append((self.index[left_joint], self.index[right_joint]))
        return tuple(edges)

    @cached_property
    def mirror(self) -> tuple[int, ...]:
        """For each joint, the index of the corresponding joint on the opposite side, or of itself if there is none."""
        return tuple(
            self.index.get(mirror_joint_name(joint), joint_index)
            for joint_index, joint in enumerate(self.joints)
        )
