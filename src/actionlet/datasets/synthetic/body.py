"""Forward kinematics of a synthetic body: conversion of joint angles to the positions of Kinect joints."""

from dataclasses import dataclass

import numpy as np

from actionlet.core import Array, Skeleton

# The degrees of freedom of the body. All are 0 in the standing pose. A "raise" angle lifts a limb forward, and an "out"
# angle then rotates it about the vertical axis, away from the midline.
ANGLE_NAMES = (
    "lean",
    "twist",
    *(
        f"{side}_{angle_name}"
        for side in ("left", "right")
        for angle_name in ("arm_raise", "arm_out", "elbow", "leg_raise", "leg_out", "knee")
    ),
)
# The distance of each trunk joint from the pelvis, in a body of 1.7 m.
_TRUNK_OFFSETS_METERS = {"pelvis": 0, "spine": 0.2, "spine_shoulder": 0.44, "neck": 0.5, "head": 0.68}
# The distance of each wrist and hand joint from the elbow, in a body of 1.7 m.
_FOREARM_OFFSETS_METERS = {"wrist": 0.25, "thumb": 0.3, "hand": 0.33, "hand_tip": 0.4}


@dataclass(frozen=True)
class SyntheticSubject:
    """The body proportions and movement style of one synthetic subject.

    Attributes
    ----------
    body_scale
        The body's size, relative to a height of 1.7 m.
    arm_scale, leg_scale
        Additional factors on the lengths of the arms and the legs.
    speed_scale
        The factor on the speed of every action.
    amplitude_scale
        The factor on the keyframe angles of every action.
    angle_offsets_degrees
        The constant offset of each angle, shape (n_angles,).
    """

    body_scale: float
    arm_scale: float
    leg_scale: float
    speed_scale: float
    amplitude_scale: float
    angle_offsets_degrees: Array

    @classmethod
    def from_rng(cls, rng: np.random.Generator) -> SyntheticSubject:
        """Sample a random subject.

        Parameters
        ----------
        rng
            The random number generator.

        Returns
        -------
        SyntheticSubject
            A subject with uniformly distributed scales and normally distributed angle offsets.
        """
        return cls(
            body_scale=rng.uniform(0.88, 1.1),
            arm_scale=rng.uniform(0.93, 1.07),
            leg_scale=rng.uniform(0.93, 1.07),
            speed_scale=rng.uniform(0.75, 1.3),
            amplitude_scale=rng.uniform(0.82, 1.1),
            angle_offsets_degrees=rng.normal(0, 4, len(ANGLE_NAMES)),
        )


def rotate_about_vertical_axis(points: Array, angle_radians: Array | float) -> Array:
    """Rotate points about the y axis.

    Parameters
    ----------
    points
        Shape (..., 3).
    angle_radians
        A scalar, or one angle per point. A positive angle rotates +x towards +z.

    Returns
    -------
    ndarray
        Same shape as `points`.
    """
    x, y, z = np.moveaxis(points, -1, 0)
    cosine = np.cos(angle_radians)
    sine = np.sin(angle_radians)
    return np.stack([x * cosine - z * sine, y, x * sine + z * cosine], axis=-1)


def compute_joint_positions(angles_degrees: Array, subject: SyntheticSubject, skeleton: Skeleton) -> Array:
    """Compute joint positions from joint angles.

    Parameters
    ----------
    angles_degrees
        Shape (n_frames, n_angles), in the order of `ANGLE_NAMES`.
    subject
        The body proportions.
    skeleton
        The joints to return: those of Kinect v1 or v2.

    Returns
    -------
    ndarray
        Metres, shape (n_frames, n_joints, 3). The body faces -z, with y up and its feet at the origin.
    """
    radians_by_name = dict(zip(ANGLE_NAMES, np.radians(angles_degrees).T, strict=True))
    lean_angle = radians_by_name["lean"]
    twist_angle = radians_by_name["twist"]
    trunk_direction = _compute_bone_direction(np.pi - lean_angle, 0 * lean_angle)
    shoulder_axis = rotate_about_vertical_axis(np.tile([1.0, 0, 0], (len(angles_degrees), 1)), twist_angle)
    positions_by_joint = {
        joint: offset_meters * trunk_direction for joint, offset_meters in _TRUNK_OFFSETS_METERS.items()
    }
    for side, side_sign in (("left", -1), ("right", 1)):
        arm_raise_angle = radians_by_name[f"{side}_arm_raise"]
        arm_azimuth = side_sign * radians_by_name[f"{side}_arm_out"] + twist_angle
        forearm_raise_angle = arm_raise_angle + radians_by_name[f"{side}_elbow"]
        forearm_vector = subject.arm_scale * _compute_bone_direction(forearm_raise_angle, arm_azimuth)
        shoulder_positions = 0.43 * trunk_direction + side_sign * 0.2 * shoulder_axis
        elbow_positions = shoulder_positions + 0.28 * subject.arm_scale * _compute_bone_direction(
            arm_raise_angle, arm_azimuth
        )

        thigh_raise_angle = radians_by_name[f"{side}_leg_raise"]
        leg_azimuth = side_sign * radians_by_name[f"{side}_leg_out"]
        shank_raise_angle = thigh_raise_angle - radians_by_name[f"{side}_knee"]
        hip_positions = positions_by_joint["pelvis"] + [side_sign * 0.1, -0.06, 0]
        knee_positions = hip_positions + 0.43 * subject.leg_scale * _compute_bone_direction(
            thigh_raise_angle, leg_azimuth
        )
        ankle_positions = knee_positions + 0.41 * subject.leg_scale * _compute_bone_direction(
            shank_raise_angle, leg_azimuth
        )

        limb_positions = {
            "shoulder": shoulder_positions,
            "elbow": elbow_positions,
            "hip": hip_positions,
            "knee": knee_positions,
            "ankle": ankle_positions,
        }
        limb_positions |= {
            joint: elbow_positions + offset_meters * forearm_vector
            for joint, offset_meters in _FOREARM_OFFSETS_METERS.items()
        }
        limb_positions["foot"] = ankle_positions + np.array([0, -0.05, -0.11])
        positions_by_joint |= {f"{side}_{joint}": positions for joint, positions in limb_positions.items()}

    # The lower foot stands on the floor, so the body is translated to put that foot at y = 0 and z = 0. `support_point`
    # is a weighted mean of the two feet, with weights from a sigmoid of their height difference, so that the
    # translation is continuous when the other foot becomes the lower foot.
    left_foot_positions = positions_by_joint["left_foot"]
    right_foot_positions = positions_by_joint["right_foot"]
    right_foot_weight = (1 / (1 + np.exp(-40 * (left_foot_positions[:, 1] - right_foot_positions[:, 1]))))[
        :, None
    ]
    support_point = (
        (1 - right_foot_weight) * left_foot_positions + right_foot_weight * right_foot_positions
    ) * [0, 1, 1]
    joint_positions = np.stack([positions_by_joint[joint] for joint in skeleton.joints], axis=1)
    return subject.body_scale * (joint_positions - support_point[:, None])


def _compute_bone_direction(raise_angle: Array, azimuth: Array) -> Array:
    """Return unit vectors, shape (n_frames, 3), for a bone at `raise_angle` and `azimuth`, in radians.

    The bone starts pointing down, is raised forward by `raise_angle`, and is then rotated about y by `azimuth`.
    """
    sagittal_direction = np.stack([0 * raise_angle, -np.cos(raise_angle), -np.sin(raise_angle)], axis=-1)
    return rotate_about_vertical_axis(sagittal_direction, azimuth)
