"""Grouping of a skeleton's joints into the anatomical sets from which features are computed."""

from collections import Counter

import numpy as np

from actionlet.core import Skeleton
from actionlet.core.anatomy import SIDES
from actionlet.core.person_pairs import get_single_skeleton, is_pair_skeleton

# Indices into a skeleton's joints.
JointSet = tuple[int, ...]


def _expand_sides(*base_names: str) -> list[str]:
    """Return the joint name on each side of the body for each of `base_names`."""
    return [f"{side}_{base_name}" for side in SIDES for base_name in base_names]


# The joint names of each body part. The left arm is not listed, because features are also computed from each clip's
# left-right mirror image, in which the left arm's motion appears on the right arm.
_BODY_PART_JOINTS = (
    ["right_wrist", "right_hand"],
    ["right_elbow", "right_wrist", "right_hand"],
    _expand_sides("elbow", "wrist"),
    _expand_sides("knee", "ankle"),
    ["pelvis", "head", "nose", *_expand_sides("shoulder")],
)
# In a two-person skeleton, these sets take the joints of both people, which captures their relative positions.
_INTERACTION_JOINTS = (
    _expand_sides("wrist"),
    ["head", "nose", *_expand_sides("hip")],
    _expand_sides("ankle"),
)
# A chain is a path of joints from a leaf joint through its parents (see `_find_joint_chains`). A chain of at least this
# many joints, such as a finger, gets its own joint set. A shorter chain, such as an ear or a heel, gets a set only if
# the skeleton has no joint of `_BODY_PART_JOINTS`.
MIN_CHAIN_JOINT_COUNT = 3
# Joints that are in no body part and in no bone of `skeleton.edges` are split, in index order, into joint sets (chunks)
# of about this many joints.
CHUNK_JOINT_COUNT = 4
# Upper limit on the number of chunks of joints without known bones. All joint sets share a fixed number of
# features, so more chunks would leave too few features for each set.
MAX_CHUNK_COUNT = 16


def get_anatomical_joint_sets(skeleton: Skeleton) -> list[JointSet]:
    """Group the joints of a skeleton by anatomy.

    Parameters
    ----------
    skeleton
        Skeleton of one person or of two.

    Returns
    -------
    list of JointSet
        In order: one set per entry of `_BODY_PART_JOINTS`; one set per chain, an unbranched path of other joints that
        starts at a leaf joint, such as a finger; one set of the first joint of every chain (the fingertips); one set of
        the last joint of every chain and the joints that have several children; and sets of about `CHUNK_JOINT_COUNT`
        joints that are in no body part or bone. For two people, the sets of the first person are followed by the sets
        that contain joints of both people.
    """
    if is_pair_skeleton(skeleton):
        return _get_two_person_joint_sets(skeleton)
    body_parts = [tuple(skeleton.find(joint_names)) for joint_names in _BODY_PART_JOINTS]
    covered_joints = {joint for body_part in body_parts for joint in body_part}
    covered_joints |= {skeleton.mirror[joint] for joint in covered_joints}
    parent_by_child = {child: parent for parent, child in skeleton.edges}
    child_counts = Counter(parent_by_child.values())
    branch_joints = {parent for parent, child_count in child_counts.items() if child_count > 1}

    joint_chains = _find_joint_chains(skeleton, parent_by_child, covered_joints, branch_joints)
    tip_joints = tuple(chain[0] for chain in joint_chains)
    base_joints = (
        (*sorted(branch_joints - covered_joints), *(chain[-1] for chain in joint_chains))
        if joint_chains
        else ()
    )

    known_joints = covered_joints | {*parent_by_child, *parent_by_child.values()}
    isolated_joints = [joint for joint in range(len(skeleton)) if joint not in known_joints]
    joint_chunks: list[JointSet] = []
    if len(isolated_joints) < CHUNK_JOINT_COUNT and (covered_joints or joint_chains):
        base_joints = (*base_joints, *isolated_joints)
    else:
        chunk_count = int(np.clip(len(isolated_joints) // CHUNK_JOINT_COUNT, 1, MAX_CHUNK_COUNT))
        joint_chunks = [
            tuple(chunk.tolist()) for chunk in np.array_split(np.array(isolated_joints, int), chunk_count)
        ]

    joint_sets = [*body_parts, *joint_chains, tip_joints, base_joints, *joint_chunks]
    return list(dict.fromkeys(tuple(sorted(joint_set)) for joint_set in joint_sets if joint_set))


def remove_redundant_arm_set(joint_sets: list[JointSet], skeleton: Skeleton) -> list[JointSet]:
    """Keep one of the two overlapping sets of a single arm: the hand if it has two joints, and otherwise the forearm.

    Parameters
    ----------
    joint_sets
        The result of `get_anatomical_joint_sets`.
    skeleton
        The skeleton that they index.

    Returns
    -------
    list of JointSet
        `joint_sets` without the other set.
    """
    hand_set, forearm_set = (tuple(sorted(skeleton.find(names))) for names in _BODY_PART_JOINTS[:2])
    redundant_set = forearm_set if len(hand_set) > 1 else hand_set
    return [joint_set for joint_set in joint_sets if joint_set != redundant_set or hand_set == forearm_set]


def _get_two_person_joint_sets(skeleton: Skeleton) -> list[JointSet]:
    """Return the sets of the first person, followed by the sets that take the same joints from both people."""
    joint_sets = get_anatomical_joint_sets(get_single_skeleton(skeleton))
    second_person_offset = len(skeleton) // 2
    for joint_names in _INTERACTION_JOINTS:
        if joint_indices := skeleton.find(joint_names):
            joint_sets.append((*joint_indices, *(joint + second_person_offset for joint in joint_indices)))
    return joint_sets


def _find_joint_chains(
    skeleton: Skeleton, parent_by_child: dict[int, int], covered_joints: set[int], branch_joints: set[int]
) -> list[JointSet]:
    """Return the chains of `skeleton`: the paths that start at a leaf joint and follow `parent_by_child`.

    A chain ends before any of `covered_joints`, which already belong to a body part, or of `branch_joints`, which have
    several children. A leaf in `covered_joints` starts no chain. Of two chains that are mirror images, only one is
    returned.
    """
    leaf_joints = set(parent_by_child) - set(parent_by_child.values())
    stop_joints = covered_joints | branch_joints
    joint_chains: list[JointSet] = []
    for leaf_joint in sorted(leaf_joints - covered_joints, reverse=True):
        chain = [leaf_joint]
        while chain[-1] in parent_by_child and parent_by_child[chain[-1]] not in stop_joints:
            chain.append(parent_by_child[chain[-1]])
        is_mirror_image = any(
            skeleton.mirror[leaf_joint] == previous_chain[0] for previous_chain in joint_chains
        )
        if not is_mirror_image and (len(chain) >= MIN_CHAIN_JOINT_COUNT or not covered_joints):
            joint_chains.append(tuple(chain))
    return joint_chains
