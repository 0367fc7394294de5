"""Inference of a file's up axis and handedness from the poses in it, and conversion to the canonical axes.

An up axis is a signed axis name such as "y" or "-z". The canonical axes are right-handed, with y up.
"""

from functools import lru_cache

import numpy as np

from actionlet.core import Array
from actionlet.core.arrays import compute_nanquantile
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.io.conventions.resolver import Inference

# For each up axis, the rotation to the canonical axes: the signed, 1-based file axes that become x, y and z. For
# example, (1, 3, -2) means that the canonical (x, y, z) is the file's (x, z, -y).
AXIS_PERMUTATIONS = {
    "y": (1, 2, 3),
    "z": (1, 3, -2),
    "-y": (-1, -2, 3),
    "-z": (1, -3, 2),
    "x": (-2, 1, 3),
    "-x": (2, -1, 3),
}
# A person counts as standing along an axis if the body's feet-to-head vector points along that axis, as tested by
# `PoseStatistics.compute_aligned_fraction`, in over this fraction of the frames.
_MIN_STANDING_FRACTION = 0.2
# In 2D poses, an up axis is rejected if the person would be upside down under it in more than this fraction of the
# frames.
_MAX_INVERTED_FRACTION = 0.8
# A cue is a point that is usually in front of a person, such as the toes. `PoseStatistics.compute_forward_scores`
# scores each cue from -1 (behind) to 1 (in front), assuming right-handed axes. `infer_handedness` sums those scores
# with these weights to get the handedness score. The weights come from a logistic regression on the public 3D data sets
# and their mirror images.
_FORWARD_CUE_WEIGHTS = {"toes": 1.0, "nose": 1.0, "knees": 0.4, "hands": 0.55, "elbows": 0.3, "camera": 0.95}
# `infer_handedness` infers right-handed axes if its score, a sum weighted by `_FORWARD_CUE_WEIGHTS`, exceeds this
# bound. In the public 3D data sets, 99.5% of the right-handed clips score over 0.57.
_MIN_RIGHT_HANDED_SCORE = 0.2
# `infer_handedness` infers left-handed axes only if its score, a sum weighted by `_FORWARD_CUE_WEIGHTS`, is below this
# bound. In the public 3D data sets, the lowest score of a right-handed clip is -0.71.
_MAX_LEFT_HANDED_SCORE = -1.0
# `_is_lying` treats a person as lying on the back or the front, rather than on one side, if the heights of the two
# shoulders differ by less than this distance.
_MAX_SHOULDER_TILT_METERS = 0.12
_SHOULDER_JOINTS = ("left_shoulder", "right_shoulder")
_TRUNK_JOINTS = (*_SHOULDER_JOINTS, "left_hip", "right_hip")


def convert_to_canonical_axes(
    positions: Array, up_axis: str, is_left_handed: bool, meters_per_unit: float = 1.0
) -> Array:
    """Rotate, mirror and scale positions to right-handed axes with y up.

    Parameters
    ----------
    positions
        Positions in the file's axes, shape (..., 2) or (..., 3).
    up_axis
        The file's up axis, a key of `AXIS_PERMUTATIONS`. For 2D positions, "y" or "-y".
    is_left_handed
        True if the file's axes are left-handed, in which case x is negated after the rotation.
    meters_per_unit
        The factor by which all coordinates are scaled.

    Returns
    -------
    ndarray
        Same shape as `positions`.
    """
    axis_permutation = AXIS_PERMUTATIONS[up_axis]
    signed_axes = np.array(axis_permutation if positions.shape[-1] == 3 else (1, axis_permutation[1]))
    axis_factors = np.sign(signed_axes) * np.float32(meters_per_unit)
    if is_left_handed:
        axis_factors[0] *= -1
    return positions[..., np.abs(signed_axes) - 1] * axis_factors.astype(np.float32)


def infer_up_axis_2d(pose_statistics: PoseStatistics) -> Inference:
    """Infer whether y points up or down in 2D poses.

    Mostly positive y coordinates suggest image coordinates, in which y increases downward from the top row. The up
    axis is then "-y", unless the person would be upside down under that axis.

    Parameters
    ----------
    pose_statistics
        The 2D poses, in the file's axes.

    Returns
    -------
    Inference
        The value is "y", "-y", or None if the direction is ambiguous.
    """
    y = pose_statistics.positions[..., 1]
    is_mostly_positive = (y > 0).sum() > 4 * (y < 0).sum()
    is_mostly_negative = (y < 0).sum() > 4 * (y > 0).sum()
    aligned_fractions_by_axis = {
        "y": pose_statistics.compute_aligned_fraction(1),
        "-y": pose_statistics.compute_aligned_fraction(1, -1),
    }
    is_y_down = is_mostly_positive or (
        aligned_fractions_by_axis["-y"] > aligned_fractions_by_axis["y"] and not is_mostly_negative
    )
    default_up = "-y" if is_y_down else "y"
    opposite_up = "y" if is_y_down else "-y"
    upright_fraction = aligned_fractions_by_axis[default_up]
    inverted_fraction = aligned_fractions_by_axis[opposite_up]
    if upright_fraction > _MIN_STANDING_FRACTION and upright_fraction >= inverted_fraction:
        excluded_axes = [opposite_up] if upright_fraction > _MAX_INVERTED_FRACTION else []
        return _make_posture_inference(default_up, excluded_axes)
    # A head below the feet in the image does not prove that `default_up` is wrong: a person who lies with the head
    # toward the camera also appears that way, but usually at a slant. `opposite_up` is therefore chosen only if the
    # feet-to-head vector is within about 25 degrees (`min_cosine=0.9`) of `opposite_up` in most frames.
    if _compute_upright_fraction(pose_statistics, opposite_up, min_cosine=0.9) > _MAX_INVERTED_FRACTION:
        return _make_posture_inference(opposite_up, [default_up])
    has_up_vectors = np.isfinite(pose_statistics.up_vectors).any()
    if inverted_fraction <= _MIN_STANDING_FRACTION and (
        is_mostly_positive or is_mostly_negative or not has_up_vectors
    ):
        return Inference(
            default_up, f"no upright pose indicates the up axis, so {default_up} is assumed", source="default"
        )
    return Inference(
        None,
        'the up axis cannot be inferred from the poses. Pass `up="-y"` for image coordinates, or `up="y"`.',
    )


def infer_up_axis_3d(pose_statistics: PoseStatistics, default_up: str | None) -> Inference:
    """Infer the up axis of 3D poses.

    A body that is aligned with an axis may be standing or lying. The positions of the floor and of the camera
    distinguish the two cases: an axis along which the lowest joint is near 0 is probably vertical, and an axis
    along which the person is far from the origin is probably the horizontal viewing direction of a camera.

    Parameters
    ----------
    pose_statistics
        The 3D poses, in the file's axes.
    default_up
        The default up axis of the program that wrote the file, or None if it is unknown.

    Returns
    -------
    Inference
        The value is a key of `AXIS_PERMUTATIONS`, or None if the up axis is ambiguous.
    """
    floor_axes = _find_floor_axes(pose_statistics)
    camera_axis_index = _find_camera_axis_index(pose_statistics)
    aligned_fractions_by_axis = {
        axis: _compute_upright_fraction(pose_statistics, axis) for axis in AXIS_PERMUTATIONS
    }
    if not np.isfinite(pose_statistics.up_vectors).any():
        return _infer_up_axis_from_extent(pose_statistics, floor_axes, default_up)
    standing_axes = [
        axis
        for axis in AXIS_PERMUTATIONS
        if aligned_fractions_by_axis[axis] > _MIN_STANDING_FRACTION
        and (_get_axis_index(axis) != camera_axis_index or axis == default_up)
    ]
    # The best candidate for the up axis is sorted first. The criteria, in order, are: the axis is perpendicular to a
    # possible floor (`floor_axes`), it is `default_up`, it is not x or -x, and the body points along it in the most
    # frames.
    standing_axes.sort(
        key=lambda axis: (
            axis not in floor_axes,
            axis != default_up,
            _get_axis_index(axis) == 0,
            -aligned_fractions_by_axis[axis],
        )
    )
    lying_axes = [
        axis
        for axis in floor_axes
        if axis not in standing_axes and _is_lying(pose_statistics, axis, default_up)
    ]
    if standing_axes:
        up_axis = standing_axes[0]
        matches_floor_or_default_axis = up_axis in floor_axes or up_axis == default_up
        if (
            lying_axes
            and not matches_floor_or_default_axis
            and (_get_axis_index(up_axis) != 1 or default_up == "z")
        ):
            return _make_floor_inference(lying_axes[0])
        has_camera = camera_axis_index is not None
        is_plausible_axis = _get_axis_index(up_axis) != 0 and (
            matches_floor_or_default_axis or up_axis != "-z" or has_camera
        )
        if is_plausible_axis and not _is_leaning(
            pose_statistics, up_axis, default_up, aligned_fractions_by_axis
        ):
            excluded_axes = [axis for axis in AXIS_PERMUTATIONS if aligned_fractions_by_axis[axis] < 0.05]
            # Without a floor or a camera position, as in hip-centred data, a body that points along `up_axis` may be
            # standing, or lying while another axis is vertical. The perpendicular axes therefore remain possible, and
            # `excluded_axes` keeps at most the direction opposite to `up_axis`.
            if up_axis not in floor_axes and not has_camera:
                excluded_axes = [
                    axis for axis in excluded_axes if _get_axis_index(axis) == _get_axis_index(up_axis)
                ]
            return _make_posture_inference(up_axis, excluded_axes)
    if lying_axes:
        return _make_floor_inference(lying_axes[0])
    up_axis = default_up or "y"
    if (default_up or camera_axis_index == 2) and _is_lying(pose_statistics, up_axis, default_up):
        if pose_statistics.skeleton.name == "azure-kinect" and not default_up:
            up_axis = "-y"
        return Inference(
            up_axis, f"the person is lying down, so the up axis is assumed to be {up_axis}", source="default"
        )
    excluded_axes = [
        axis
        for axis in AXIS_PERMUTATIONS
        if _get_axis_index(axis) == camera_axis_index
        or not (axis in standing_axes or _is_trunk_planar(pose_statistics, axis, max_thickness_meters=0.6))
    ]
    return Inference(
        None, 'no upright pose indicates the up axis. Pass `up`, such as `up="y"` or `up="z"`.', excluded_axes
    )


def infer_handedness(pose_statistics: PoseStatistics) -> Inference:
    """Infer whether the axes of 3D poses are right-handed.

    The cross product of the body's up and right vectors points forward in right-handed axes, and backward in
    left-handed axes. The actual forward direction is estimated from points that are usually in front of the body:
    the toes, nose, knees, hands, elbows and camera.

    Parameters
    ----------
    pose_statistics
        The 3D poses, in the file's axes.

    Returns
    -------
    Inference
        The value is "right", "left", or None if the handedness is ambiguous.
    """
    scores_by_cue = pose_statistics.compute_forward_scores()
    if not any(scores_by_cue.values()):
        return Inference(
            "right",
            "the handedness cannot be inferred from these joints, so right is assumed",
            source="default",
        )
    camera_score = scores_by_cue.pop("camera") * _FORWARD_CUE_WEIGHTS["camera"]
    anatomy_score = sum(
        _FORWARD_CUE_WEIGHTS[cue_name] * cue_score for cue_name, cue_score in scores_by_cue.items()
    )
    # `camera_score` assumes that a camera is at the origin and that the person faces it. The score is therefore used
    # only if `_find_camera_axis_index` finds a camera, and not if the origin is a point on the floor, for example.
    has_camera = _find_camera_axis_index(pose_statistics) is not None
    total_score = anatomy_score + camera_score if has_camera else anatomy_score
    if total_score > _MIN_RIGHT_HANDED_SCORE:
        excluded_values = ["left"] if total_score > -_MAX_LEFT_HANDED_SCORE else []
        return Inference("right", "", excluded_values)
    if total_score < _MAX_LEFT_HANDED_SCORE and anatomy_score < -_MIN_RIGHT_HANDED_SCORE:
        return Inference(
            "left",
            "the axes are left-handed, inferred from the toes, knees and hands, so x was negated",
            excluded_values=["right"],
        )
    return Inference(
        None,
        "the handedness of the axes cannot be inferred from the poses. Most programs use right-handed axes, "
        'and Unity uses left-handed axes. Pass `handedness="right"` or `handedness="left"`.',
    )


def _get_axis_index(signed_axis: str) -> int:
    """Return the coordinate index of an axis name such as "-y", ignoring its sign."""
    return "xyz".index(signed_axis[-1])


def _compute_upright_fraction(
    pose_statistics: PoseStatistics, up_axis: str, min_cosine: float = 0.6
) -> float:
    """Return the fraction of frames in which the cosine of the body's up vector with `up_axis` exceeds `min_cosine`."""
    sign = -1 if up_axis.startswith("-") else 1
    return pose_statistics.compute_aligned_fraction(_get_axis_index(up_axis), sign, min_cosine=min_cosine)


def _make_posture_inference(up_axis: str, excluded_axes: list[str]) -> Inference:
    """Create the `Inference` that `up_axis` is up because the person stands along it, ruling out `excluded_axes`."""
    return Inference(up_axis, f"the up axis is {up_axis}, inferred from the posture", excluded_axes)


def _make_floor_inference(up_axis: str) -> Inference:
    """Create the inference for a person who lies on a floor whose normal is `up_axis`."""
    return Inference(up_axis, f"the person is lying on a floor at {up_axis} = 0")


def _infer_up_axis_from_extent(
    pose_statistics: PoseStatistics, floor_axes: list[str], default_up: str | None
) -> Inference:
    """Choose an up axis for data without a body posture, such as a hand or unidentified points."""
    median_extent = np.nan_to_num(compute_nanquantile(pose_statistics.compute_extent(), 0.5))
    longest_axis = "xyz"[int(median_extent.argmax())]
    is_point_cloud_on_floor = longest_axis in floor_axes and not pose_statistics.skeleton.edges
    up_axis = longest_axis if is_point_cloud_on_floor else default_up or "y"
    return Inference(
        up_axis,
        f"the up axis cannot be inferred from these joints, so {up_axis} is assumed",
        source="default",
    )


# The result is cached because it is requested several times per file.
@lru_cache(maxsize=2)
def _find_floor_axes(pose_statistics: PoseStatistics) -> list[str]:
    """Return the axes among "y" and "z" whose zero plane could be the floor.

    The lowest joint must be between 8 cm below and 15 cm above the plane. Data centred on the pelvis has no floor.
    """
    lowest_coordinates = np.fmin.reduce(pose_statistics.positions, axis=1)
    lowest_heights_meters = compute_nanquantile(lowest_coordinates, 0.15) / pose_statistics.scale
    pelvis_position = compute_nanquantile(pose_statistics.get_midpoint("pelvis", "hip"), 0.5)
    if (np.abs(pelvis_position) < 0.03 * pose_statistics.scale).all():
        return []
    return [axis for axis in "yz" if -0.08 < lowest_heights_meters[_get_axis_index(axis)] < 0.15]


# The result is cached because it is requested several times per file.
@lru_cache(maxsize=2)
def _find_camera_axis_index(pose_statistics: PoseStatistics) -> int | None:
    """Return the index of the optical axis of a camera at the origin.

    That axis is taken to be the axis along which the median joint position is farthest from the origin.
    Return None if that distance is at most 1.25 m, or if the person stands on a floor that contains the origin.
    """
    median_position = compute_nanquantile(pose_statistics.positions.reshape(-1, 3), 0.5)
    distances_meters = np.abs(median_position) / pose_statistics.scale
    axis_index = int(np.nan_to_num(distances_meters).argmax())
    is_standing_on_floor = any(
        _compute_upright_fraction(pose_statistics, floor_axis) > _MIN_STANDING_FRACTION
        for floor_axis in _find_floor_axes(pose_statistics)
    )
    # The threshold of 1.25 m exceeds the height of a standing person's median joint, about 1 m, so height above a
    # floor is not mistaken for distance from a camera.
    return axis_index if distances_meters[axis_index] > 1.25 and not is_standing_on_floor else None


def _is_leaning(
    pose_statistics: PoseStatistics,
    up_axis: str,
    default_up: str | None,
    aligned_fractions_by_axis: dict[str, float],
) -> bool:
    """Return whether the person probably stands along x, and only bends toward `up_axis` in some frames."""
    has_upright_frames = (
        _compute_upright_fraction(pose_statistics, up_axis, min_cosine=0.85) > _MIN_STANDING_FRACTION / 2
    )
    is_mostly_along_x = (
        max(aligned_fractions_by_axis["x"], aligned_fractions_by_axis["-x"])
        > aligned_fractions_by_axis[up_axis]
    )
    return not has_upright_frames and up_axis != default_up and is_mostly_along_x


def _is_lying(pose_statistics: PoseStatistics, up_axis: str, default_up: str | None) -> bool:
    """Return whether the person lies in a plane perpendicular to `up_axis`.

    A person who lies on one side has the same pose as a person who stands along another axis. Unless `up_axis` is
    `default_up`, the shoulders must therefore be level along `up_axis`, as when lying on the back or the front.
    """
    shoulder_indices = pose_statistics.skeleton.find(_SHOULDER_JOINTS)
    shoulder_heights = pose_statistics.positions[:, shoulder_indices, _get_axis_index(up_axis)]
    height_differences = np.abs(shoulder_heights[:, :1] - shoulder_heights[:, -1:]).sum(axis=1)
    tilt_meters = compute_nanquantile(height_differences, 0.5) / pose_statistics.scale
    is_supine_or_prone = bool(tilt_meters < _MAX_SHOULDER_TILT_METERS)
    return _is_trunk_planar(pose_statistics, up_axis) and (up_axis == default_up or is_supine_or_prone)


def _is_trunk_planar(
    pose_statistics: PoseStatistics, normal_axis: str, max_thickness_meters: float = 0.3
) -> bool:
    """Return whether the trunk joints span less than `max_thickness_meters` along `normal_axis` over all frames.

    The span is from the 0.1 to the 0.9 quantile. All joints are used if the skeleton has no `_TRUNK_JOINTS`.
    """
    joint_indices = pose_statistics.skeleton.find(_TRUNK_JOINTS) or slice(None)
    normal_coordinates = pose_statistics.positions[:, joint_indices, _get_axis_index(normal_axis)].ravel()
    trunk_thickness = compute_nanquantile(normal_coordinates, 0.9) - compute_nanquantile(
        normal_coordinates, 0.1
    )
    return bool(trunk_thickness < max_thickness_meters * pose_statistics.scale)
