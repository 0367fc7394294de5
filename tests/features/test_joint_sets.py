"""Anatomical joint sets of hands, of bodies with hands, and of skeletons with unknown joints."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionlet.core import LAYOUTS, Skeleton
from actionlet.core.person_pairs import make_pair_skeleton
from actionlet.features.joint_sets import get_anatomical_joint_sets, remove_redundant_arm_set


def get_joint_name_sets(skeleton):
    """Return the anatomical joint sets of `skeleton`, as sets of joint names."""
    return [
        {skeleton.joints[joint_index] for joint_index in joint_set}
        for joint_set in get_anatomical_joint_sets(skeleton)
    ]


def test_anatomical_joint_sets_of_hand_include_fingers_and_fingertips():
    joint_sets = get_joint_name_sets(LAYOUTS["mediapipe-hand"])
    fingers = ("thumb", "index", "middle", "ring", "pinky")
    for finger in fingers:
        assert {f"{finger}_{joint_number}" for joint_number in (1, 2, 3, 4)} in joint_sets
    assert {f"{finger}_4" for finger in fingers} in joint_sets


def test_anatomical_joint_sets_of_body_with_hands_include_fingers_of_one_side():
    """The joint sets need the fingers of only one hand.

    Features are also computed from each clip's mirror image, in which the same joint sets cover the other hand.
    """
    hand_joints = tuple(
        f"{side}_{joint}" for side in ("left", "right") for joint in LAYOUTS["mediapipe-hand"].joints[1:]
    )
    joint_sets = get_joint_name_sets(Skeleton(LAYOUTS["coco-17"].joints + hand_joints))
    finger_sets = [
        joint_set
        for joint_set in joint_sets
        if len(joint_set) == 4 and len({joint.rpartition("_")[0] for joint in joint_set}) == 1
    ]
    assert len(finger_sets) == 5


@pytest.mark.parametrize("known_joints", [(), LAYOUTS["coco-17"].joints], ids=["none", "coco-17"])
@pytest.mark.parametrize("unknown_joint_count", [1, 3, 9, 500])
def test_anatomical_joint_sets_cover_unknown_joints_with_bounded_set_count(unknown_joint_count, known_joints):
    unknown_joints = {f"marker {index}" for index in range(unknown_joint_count)}
    joint_sets = get_joint_name_sets(Skeleton((*known_joints, *sorted(unknown_joints))))
    assert unknown_joints <= set().union(*joint_sets)
    assert len(joint_sets) < 25


@pytest.mark.parametrize(
    ("skeleton", "expected_removed_sets"),
    [
        pytest.param(LAYOUTS["kinect-v1"], [{"right_elbow", "right_wrist", "right_hand"}], id="with-hands"),
        pytest.param(LAYOUTS["coco-17"], [{"right_wrist"}], id="without-hands"),
        pytest.param(make_pair_skeleton(LAYOUTS["coco-17"]), [{"right_wrist"}], id="two-people"),
        pytest.param(Skeleton(("head", "left_wrist", "right_wrist")), [], id="without-elbows"),
        pytest.param(LAYOUTS["mediapipe-hand"], [], id="without-arms"),
    ],
)
def test_remove_redundant_arm_set_removes_hand_or_forearm(skeleton, expected_removed_sets):
    joint_sets = get_anatomical_joint_sets(skeleton)
    removed_sets = set(joint_sets) - set(remove_redundant_arm_set(joint_sets, skeleton))
    assert [
        {skeleton.joints[index] for index in joint_set} for joint_set in removed_sets
    ] == expected_removed_sets


@given(st.integers(0, 10_000))
def test_remove_redundant_arm_set_keeps_every_joint_in_some_set(seed):
    rng = np.random.default_rng(seed)
    arm_joints = [f"{side}_{joint}" for side in ("left", "right") for joint in ("elbow", "wrist", "hand")]
    joints = rng.permutation(["head", *arm_joints])[: rng.integers(1, 8)]
    skeleton = Skeleton(tuple(joints.tolist()))
    joint_sets = get_anatomical_joint_sets(skeleton)
    assert set().union(*remove_redundant_arm_set(joint_sets, skeleton)) == set().union(*joint_sets)
