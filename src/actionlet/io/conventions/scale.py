"""Inference of the scale of a file's coordinates: a unit of length, pixels, or normalised image coordinates."""

import numpy as np

from actionlet.core.arrays import compute_nanquantile
from actionlet.core.aspect_ratio import (
    ASPECT_RATIO_PENALTIES,
    MAX_ASPECT_ERROR_FACTOR,
    estimate_aspect_ratio,
    find_nearest_aspect_ratio,
    parse_aspect_ratio,
)
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.io.conventions.producers import MEDIAPIPE_IMAGE, MEDIAPIPE_WORLD, Producer
from actionlet.io.conventions.resolver import Inference

# "cmu" is the unit of the Carnegie Mellon University motion capture database and of the BVH files converted from that
# database.
METERS_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "cmu": 0.0254 / 0.45}
UNIT_NAMES = (*METERS_PER_UNIT, "image")
# For each unit, the smallest plausible body size as a multiple of the 1.7 m reference adult of `PoseStatistics`.
# `infer_units` rejects a unit under which the body would be smaller. The ratio 0.45 is a small child. "in" differs from
# "cmu" and "cm" by a factor of only 2.2 to 2.5, so one body can have a plausible size in two units. The higher bounds
# of "cmu" and "cm" reduce that overlap.
_MIN_BODY_SIZE_RATIOS = {"cmu": 0.8, "cm": 0.53, "m": 0.45, "mm": 0.45, "in": 0.45}
# The largest plausible body size, as a multiple of the 1.7 m reference adult. The ratio 1.3 is a height of 2.2 m.
_MAX_BODY_SIZE_RATIO = 1.3
# The sine of the tilt from vertical, 45 degrees, beyond which a person counts as lying down.
_MAX_UPRIGHT_TILT_SINE = 0.7


def infer_units(pose_statistics: PoseStatistics) -> Inference:
    """Infer the unit of length under which the body has a plausible size.

    Parameters
    ----------
    pose_statistics
        The poses, in the file's unit.

    Returns
    -------
    Inference
        The value is a key of `METERS_PER_UNIT`, or "image" if the poses are 2D or no unit is plausible.
    """
    size_ratios_by_unit = {
        unit: pose_statistics.scale * meters_per_unit for unit, meters_per_unit in METERS_PER_UNIT.items()
    }
    plausible_units = [
        unit
        for unit, size_ratio in size_ratios_by_unit.items()
        if _MIN_BODY_SIZE_RATIOS[unit] < size_ratio < _MAX_BODY_SIZE_RATIO
    ]
    excluded_units = [unit for unit, size_ratio in size_ratios_by_unit.items() if not 0.3 < size_ratio < 2]
    # A size ratio is the body's size under a unit divided by that of the reference adult. Hand trackers estimate size
    # poorly, so if no unit is plausible, "m" is accepted over the wider range of ratios from 0.3 to 2. No other unit is
    # close enough to a metre to be confused with it.
    if not plausible_units and "m" not in excluded_units:
        plausible_units = ["m"]
    # 2D positions are treated as image coordinates at any body size.
    if pose_statistics.positions.shape[2] == 2 or not plausible_units:
        evidence = "the positions have no known physical scale, and remain in the file's units"
        return Inference("image", evidence, excluded_units, source="default")
    inferred_unit = plausible_units[-1]
    return Inference(
        inferred_unit, f"the unit is {inferred_unit}, inferred from the body size", excluded_units
    )


def has_normalized_coordinates(pose_statistics: PoseStatistics, is_y_down: bool) -> bool:
    """Test whether x and y are fractions of the image's width and height.

    Parameters
    ----------
    pose_statistics
        The poses, in the file's coordinates.
    is_y_down
        True if y points down. Then most y values may exceed 1, because trackers extrapolate legs that are out of
        view to far below the image.

    Returns
    -------
    bool
        True if the coordinates are approximately in the range 0 to 1.
    """
    x, y = pose_statistics.positions[..., :2].reshape(-1, 2).T
    is_x_normalized = (
        compute_nanquantile(x, 0.15) > -0.05
        and compute_nanquantile(x, 0.85) < 1.05
        and compute_nanquantile(x, 0.5) > 0.02
    )
    upper_y_quantile = 0.3 if is_y_down else 0.9
    is_y_normalized = compute_nanquantile(y, 0.15) > -0.05 and compute_nanquantile(y, upper_y_quantile) < 1.05
    return bool(is_x_normalized and is_y_normalized)


def infer_image_size(pose_statistics: PoseStatistics) -> Inference:
    """Infer the image's aspect ratio from the body proportions in normalised coordinates.

    Parameters
    ----------
    pose_statistics
        The poses, with x and y as fractions of the image's width and height.

    Returns
    -------
    Inference
        The value is a common aspect ratio such as "16:9". Its `estimate` is the measured width over height, if any.
    """
    # The aspect ratio is estimated by comparing lengths along x, such as the shoulder width, with lengths along y. A
    # lying person is usually seen from the side, which hides the shoulder width, so those frames are excluded.
    is_lying = np.abs(pose_statistics.up_vectors[:, 0]) > _MAX_UPRIGHT_TILT_SINE
    if is_lying.mean() > 0.9:
        return Inference(
            "16:9",
            "the image aspect ratio cannot be inferred from a person who is lying down, so 16:9 is assumed",
            source="default",
        )
    estimated_ratio = estimate_aspect_ratio(
        PoseStatistics(pose_statistics.positions[~is_lying], pose_statistics.skeleton)
    )
    if estimated_ratio is None:
        return Inference(
            "1:1",
            "the image aspect ratio cannot be inferred from these joints, so a square image is assumed",
            source="default",
        )
    nearest_ratio = find_nearest_aspect_ratio(estimated_ratio)
    excluded_ratios = []
    for candidate_ratio in ASPECT_RATIO_PENALTIES:
        error_factor = estimated_ratio / parse_aspect_ratio(candidate_ratio)
        if not 1 / MAX_ASPECT_ERROR_FACTOR < error_factor < MAX_ASPECT_ERROR_FACTOR:
            excluded_ratios.append(candidate_ratio)
    return Inference(
        nearest_ratio,
        f"the image aspect ratio is {nearest_ratio}, inferred from the body proportions",
        excluded_ratios,
        estimate=estimated_ratio,
    )


def detect_mediapipe_producer(pose_statistics: PoseStatistics) -> Producer | None:
    """Detect MediaPipe landmarks from the origin of their coordinates.

    In image landmarks, z is relative to the hips or to a hand's wrist. In world landmarks, all three axes are
    relative to the hips or to the centre of the hand.

    Parameters
    ----------
    pose_statistics
        The poses, in the file's coordinates.

    Returns
    -------
    Producer or None
        `MEDIAPIPE_IMAGE`, `MEDIAPIPE_WORLD`, or None if the coordinates match neither.
    """
    skeleton = pose_statistics.skeleton
    is_hand = "index_1" in skeleton or skeleton.name == "two-hands"
    if pose_statistics.positions.shape[2] == 2 or (is_hand and "palm" in skeleton):
        return None
    # A full body measured in metres would not keep all x and y values between 0 and 1. If the joints of the "mediapipe"
    # layout all stay in that range, x and y are therefore fractions of the image size, regardless of z.
    points_2d = pose_statistics.positions[..., :2]
    if skeleton.name == "mediapipe" and np.nanmin(points_2d) >= 0 and np.nanmax(points_2d) <= 1:
        return MEDIAPIPE_IMAGE
    root_position = compute_nanquantile(pose_statistics.get_midpoint("wrist" if is_hand else "hip"), 0.5)
    root_distances = np.abs(root_position)
    if np.isnan(root_distances).any():
        # `root_position` (the hips, or a hand's wrist) is missing, so the origin cannot be tested. In MediaPipe's image
        # landmarks, z is 0 at the hips and negative toward the camera. The upper body is rarely far behind the hips, so
        # its median z is expected to be under 0.1.
        is_upper_body_in_image = (
            "nose" in skeleton
            and has_normalized_coordinates(pose_statistics, is_y_down=True)
            and compute_nanquantile(pose_statistics.positions[..., 2].ravel(), 0.5) < 0.1
        )
        return MEDIAPIPE_IMAGE if is_upper_body_in_image else None
    body_extent = np.nanmax(compute_nanquantile(pose_statistics.compute_extent(), 0.5))
    is_z_root_relative = root_distances[2] < 0.03 * body_extent
    has_mediapipe_joints = is_hand or "nose" in skeleton
    is_image_candidate = skeleton.name == "mediapipe" or (
        has_mediapipe_joints and has_normalized_coordinates(pose_statistics, is_y_down=True)
    )
    if is_z_root_relative and is_image_candidate and root_position[:2].min() > 0.02:
        return MEDIAPIPE_IMAGE
    # MediaPipe's world landmarks (`MEDIAPIPE_WORLD`) are in metres, with the origin at the centre of the hand or the
    # midpoint of the hips. `root_position` must therefore be within 15 cm of the origin on each axis if it is a wrist,
    # or within 2 cm if it is the hips. `pose_statistics.scale` is coordinate units per metre, so a value near 1 means
    # metres.
    max_root_distance_meters = 0.15 if is_hand else 0.02
    is_centered_in_meters = (
        root_distances.max() < max_root_distance_meters and 0.4 < pose_statistics.scale < 2
    )
    return MEDIAPIPE_WORLD if is_centered_in_meters and has_mediapipe_joints else None
