"""Synthetic clips with known joint angles, for the tests of measurement."""

import numpy as np
from scipy.spatial.transform import Rotation

from actionlet import Clip

# Every joint angle that `make_posed_clip` can set.
ANGLE_NAMES = ["trunk_lean"] + [
    f"{side}_{base_name}"
    for side in ("left", "right")
    for base_name in [
        "knee",
        "elbow",
        "ankle",
        "hip_flexion",
        "hip_abduction",
        "shoulder_flexion",
        "shoulder_abduction",
    ]
]


def make_posed_clip(degrees_by_angle_name, fps, yaw_degrees=0):
    """Build a clip by forward kinematics from `degrees_by_angle_name`, whose arrays have shape (n_frames,).

    Before the rotation by `yaw_degrees`, the body faces +z, so its right side is at -x.
    """
    frame_count = len(next(iter(degrees_by_angle_name.values())))

    def make_rotation(axis, angle_name, sign):
        angle_degrees = sign * degrees_by_angle_name.get(angle_name, np.zeros(frame_count))
        return Rotation.from_euler(axis, angle_degrees[:, None], degrees=True)

    trunk_rotation = make_rotation("x", "trunk_lean", 1)
    positions_by_joint = {"pelvis": np.tile([0, 0.95, 0], (frame_count, 1))}
    positions_by_joint["head"] = positions_by_joint["pelvis"] + trunk_rotation.apply([0, 0.7, 0])
    for side, x_sign in (("left", 1), ("right", -1)):
        thigh_rotation = (
            trunk_rotation
            * make_rotation("x", f"{side}_hip_flexion", -1)
            * make_rotation("z", f"{side}_hip_abduction", x_sign)
        )
        shank_rotation = thigh_rotation * make_rotation("x", f"{side}_knee", 1)
        upper_arm_rotation = (
            trunk_rotation
            * make_rotation("x", f"{side}_shoulder_flexion", -1)
            * make_rotation("z", f"{side}_shoulder_abduction", x_sign)
        )
        for joint_name, parent_name, rotation, offset in (
            ("hip", "pelvis", trunk_rotation, [0.1 * x_sign, 0, 0]),
            ("knee", "hip", thigh_rotation, [0, -0.43, 0]),
            ("ankle", "knee", shank_rotation, [0, -0.42, 0]),
            ("foot", "ankle", shank_rotation * make_rotation("x", f"{side}_ankle", -1), [0, 0, 0.18]),
            ("shoulder", "pelvis", trunk_rotation, [0.18 * x_sign, 0.48, 0]),
            ("elbow", "shoulder", upper_arm_rotation, [0, -0.29, 0]),
            ("wrist", "elbow", upper_arm_rotation * make_rotation("x", f"{side}_elbow", -1), [0, -0.26, 0]),
        ):
            parent_positions = positions_by_joint.get(f"{side}_{parent_name}", positions_by_joint["pelvis"])
            positions_by_joint[f"{side}_{joint_name}"] = parent_positions + rotation.apply(offset)
    positions = np.stack(list(positions_by_joint.values()), axis=1)
    yaw_matrix = Rotation.from_euler("y", yaw_degrees, degrees=True).as_matrix()
    return Clip(positions @ yaw_matrix, list(positions_by_joint), fps)


def make_pulse_train(pulse_count, fps, pulse_seconds=1.5, pause_seconds=0.5):
    """Return a signal, sampled at `fps`, of `pulse_count` pulses with `pause_seconds` of zeros around each.

    Each pulse is (1 - cos(2 * pi * t / `pulse_seconds`)) / 2, which rises from 0 to 1 and returns to 0. Its maximum
    slope is pi / `pulse_seconds` per second.
    """
    period_seconds = pulse_seconds + pause_seconds
    times = np.arange(round((pulse_count * period_seconds + pause_seconds) * fps)) / fps
    pulse_times = (times % period_seconds - pause_seconds).clip(0)
    return (1 - np.cos(2 * np.pi * pulse_times / pulse_seconds)) / 2


def make_switching_clip(initial_angle_name, final_angle_name, peak_degrees):
    """Return a 30 fps clip with three pulses of the angle `initial_angle_name`, and then three of `final_angle_name`.

    Each pulse rises from 0 to `peak_degrees` and returns to 0. The angles switch at frame 185, which is in the pause
    between the third and fourth pulses (frames 180 to 195).
    """
    angle_degrees = peak_degrees * make_pulse_train(6, 30)
    is_first_half = np.arange(len(angle_degrees)) < 185
    return make_posed_clip(
        {initial_angle_name: angle_degrees * is_first_half, final_angle_name: angle_degrees * ~is_first_half},
        30,
    )
