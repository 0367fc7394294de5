"""Joint angles in degrees, by the neutral-zero method of clinical goniometry.

Every angle is 0 for a person who stands straight with the arms hanging. docs/measuring.md defines each angle.
"""

import numpy as np

from actionlet.core import Array, Clip, Skeleton
from actionlet.core.anatomy import SIDES
from actionlet.core.geometry import normalize_vectors_or_nan

# The elevation (the upper arm's angle from hanging straight down) above which the arm counts as overhead, whichever
# direction it was raised in.
_OVERHEAD_ELEVATION_RADIANS = np.radians(155)
# The elevation above which an arm that points backward or across the chest must have passed over the head. No arm can
# be raised this high directly behind the back or across the chest.
_BEHIND_HEAD_ELEVATION_RADIANS = np.radians(120)


def has_image_coordinates(clip: Clip) -> bool:
    """Return whether the angles of `clip` must be measured in the 2D image plane.

    Parameters
    ----------
    clip
        A clip with a skeleton.

    Returns
    -------
    bool
        True for 2D positions. Also True for normalised image coordinates with a z axis, because a tracker's estimate
        of z is too inaccurate for angles.
    """
    assert clip.positions is not None
    return clip.positions.shape[2] == 2 or clip.get_assumption("image_size") is not None


def compute_joint_angles(positions: Array, skeleton: Skeleton) -> dict[str, Array]:
    """Compute every joint angle for which `skeleton` has the joints.

    Parameters
    ----------
    positions
        Joint positions with y up, shape (..., n_frames, n_joints, n_axes), with 2 or 3 axes.
    skeleton
        Joint names, in the order of the joint axis.

    Returns
    -------
    dict
        Degrees of shape (..., n_frames), keyed by names such as "left_knee". NaN positions give NaN angles.
    """

    def get_joint(*candidate_names: str) -> Array | None:
        """Return the positions of the first of `candidate_names` that the skeleton has, or None."""
        joint_indices = skeleton.find(candidate_names)
        return positions[..., joint_indices[0], :] if joint_indices else None

    def compute_midpoint(joint_name: str, fallback_name: str) -> Array | None:
        """Return the midpoint of the left and right `joint_name`, else `fallback_name`, else the one side present."""
        left_joint, right_joint = (get_joint(f"{side}_{joint_name}") for side in SIDES)
        if left_joint is None or right_joint is None:
            return get_joint(fallback_name, f"left_{joint_name}", f"right_{joint_name}")
        return (left_joint + right_joint) / 2

    axis_count = positions.shape[-1]
    trunk = _compute_segment(compute_midpoint("hip", "pelvis"), compute_midpoint("shoulder", "neck"))
    rightward_axes = {
        joint_name: _compute_segment(get_joint(f"left_{joint_name}"), get_joint(f"right_{joint_name}"))
        for joint_name in ("hip", "shoulder")
    }
    degrees_by_angle: dict[str, Array | None] = {}
    for side, lateral_sign in zip(SIDES, (-1, 1), strict=True):
        hip, knee, ankle, shoulder, elbow = (
            get_joint(f"{side}_{joint_name}") for joint_name in ["hip", "knee", "ankle", "shoulder", "elbow"]
        )
        thigh = _compute_segment(hip, knee)
        shank = _compute_segment(knee, ankle)
        foot = _compute_segment(
            get_joint(f"{side}_heel", f"{side}_ankle"), get_joint(f"{side}_foot", f"{side}_toe")
        )
        upper_arm = _compute_segment(shoulder, elbow)
        forearm = _compute_segment(elbow, get_joint(f"{side}_wrist", f"{side}_hand"))
        degrees_by_angle[f"{side}_knee"] = _compute_vector_angle(thigh, shank)
        degrees_by_angle[f"{side}_elbow"] = _compute_vector_angle(upper_arm, forearm)
        if (shank_foot_angle := _compute_vector_angle(shank, foot)) is not None:
            degrees_by_angle[f"{side}_ankle"] = shank_foot_angle - 90
        ball_joints = (("hip", thigh, _compute_hip_angles), ("shoulder", upper_arm, _compute_shoulder_angles))
        for joint_name, limb, compute_angles in ball_joints:
            if trunk is None or limb is None:
                continue
            if axis_count == 2:
                degrees_by_angle[f"{side}_{joint_name}"] = _compute_vector_angle(-trunk, limb)
            elif (rightward_axis := rightward_axes[joint_name]) is not None:
                downward, forward, rightward = _project_onto_trunk_axes(limb, trunk, rightward_axis)
                flexion, abduction = np.degrees(compute_angles(downward, forward, lateral_sign * rightward))
                degrees_by_angle[f"{side}_{joint_name}_flexion"] = flexion
                degrees_by_angle[f"{side}_{joint_name}_abduction"] = abduction
    vertical_axis = np.eye(axis_count)[1]
    degrees_by_angle["trunk_lean"] = _compute_vector_angle(trunk, vertical_axis)
    return {name: degrees for name, degrees in degrees_by_angle.items() if degrees is not None}


def _compute_segment(start_joint: Array | None, end_joint: Array | None) -> Array | None:
    """Return the vectors from `start_joint` to `end_joint`, or None if the skeleton lacks either joint."""
    return None if start_joint is None or end_joint is None else end_joint - start_joint


def _compute_vector_angle(u: Array | None, v: Array | None) -> Array | None:
    """Return the degrees between vectors `u` and `v`: NaN for a zero vector, and None if either is None.

    The half-angle formula (Kahan's) is used because, unlike the arc cosine of the dot product, it is accurate near 0.
    """
    if u is None or v is None:
        return None
    u = normalize_vectors_or_nan(u)
    v = normalize_vectors_or_nan(v)
    return np.degrees(2 * np.arctan2(_compute_norms(u - v), _compute_norms(u + v)))


def _compute_norms(vectors: Array) -> Array:
    """Return the Euclidean norms along the last axis."""
    return np.sqrt(np.vecdot(vectors, vectors))


def _project_onto_trunk_axes(limb: Array, trunk: Array, rightward_axis: Array) -> tuple[Array, Array, Array]:
    """Return the downward, forward and rightward components of the unit vector of `limb`, in the trunk's frame."""
    limb_direction = normalize_vectors_or_nan(limb)
    up_axis = normalize_vectors_or_nan(trunk)
    forward_axis = normalize_vectors_or_nan(np.cross(up_axis, rightward_axis))
    return (
        -np.vecdot(limb_direction, up_axis),
        np.vecdot(limb_direction, forward_axis),
        np.vecdot(limb_direction, np.cross(forward_axis, up_axis)),
    )


def _compute_hip_angles(downward: Array, forward: Array, lateral: Array) -> tuple[Array, Array]:
    """Return hip flexion and abduction in radians, from the components of the thigh's unit vector.

    The rotation sequence is flexion (raising forward) and then abduction (raising sideways), as the International
    Society of Biomechanics recommends (Wu et al. 2002).
    """
    # `arctan2` returns -180 to 180 degrees, so a thigh that is tracked slightly past 180 degrees of flexion would jump
    # to about -180. Wrapping to [-90, 270) moves the discontinuity to -90 degrees (the thigh pointing straight
    # backward), which a hip does not reach.
    flexion = (np.arctan2(forward, downward) + np.pi / 2) % (2 * np.pi) - np.pi / 2
    abduction = np.arcsin(lateral.clip(-1, 1))
    return flexion, abduction


def _compute_shoulder_angles(downward: Array, forward: Array, lateral: Array) -> tuple[Array, Array]:
    """Return shoulder flexion and abduction in radians, from the components of the upper arm's unit vector.

    The arm's elevation, its angle from hanging straight down, is split into a forward part (flexion) and a sideways
    part (abduction) by the direction in which the arm is raised. The formula of `_compute_hip_angles` is unsuitable,
    because its flexion jumps by 180 degrees when abduction passes 90 degrees.
    """
    transverse_norm = np.hypot(forward, lateral)
    elevation_radians = np.arctan2(transverse_norm, downward)
    plane_angle = np.arctan2(lateral, forward)
    # `plane_angle`, the direction in which the arm is raised, is undefined for a vertical arm and reverses when the arm
    # passes the vertical. For each frame in `is_overhead`, `filled_plane_angle` therefore takes the `plane_angle` of
    # the most recent frame that is not in `is_overhead`.
    is_behind_head = (elevation_radians > _BEHIND_HEAD_ELEVATION_RADIANS) & (forward + lateral < 0)
    is_overhead = (elevation_radians > _OVERHEAD_ELEVATION_RADIANS) | is_behind_head
    frame_indices = np.arange(plane_angle.shape[-1])
    valid_indices = np.where(is_overhead | np.isnan(plane_angle), 0, frame_indices)
    last_valid_indices = np.maximum.accumulate(valid_indices, axis=-1)
    filled_plane_angle = np.take_along_axis(plane_angle, last_valid_indices, axis=-1)
    filled_plane_angle = np.where(np.isnan(filled_plane_angle), plane_angle, filled_plane_angle)
    # If `plane_cosine` is negative in an overhead frame, the arm points away from the direction in which it was raised.
    # The arm has then passed the vertical, so its elevation is 180 degrees plus the angle beyond the vertical.
    plane_cosine = np.cos(plane_angle - filled_plane_angle)
    elevation_radians = np.where(
        is_overhead & (plane_cosine < 0),
        np.pi + np.arcsin(transverse_norm.clip(0, 1) * -plane_cosine),
        elevation_radians,
    )
    return elevation_radians * np.cos(filled_plane_angle), elevation_radians * np.sin(filled_plane_angle)
