"""Estimation of an image's aspect ratio from poses whose coordinates are fractions of its width and height.

In such normalised coordinates, x and y have different units unless the image is square, so a bone's length depends on
its direction. Multiplying x by the aspect ratio (width / height) makes the units equal. The aspect ratio is therefore
estimated as the factor on x under which the bone lengths best match human proportions.
"""

from collections.abc import Sequence

import numpy as np

from actionlet.core.anatomy import SIDES
from actionlet.core.arrays import Array
from actionlet.core.assumptions import Assumption
from actionlet.core.pose_statistics import PoseStatistics, get_reference_bones

# The penalty of each common aspect ratio, which `find_nearest_aspect_ratio` adds to the log distance between that ratio
# and an estimate. Most video is 16:9 or 9:16, so those two ratios have no penalty.
ASPECT_RATIO_PENALTIES = {"9:16": 0.0, "3:4": 0.12, "1:1": 0.12, "4:3": 0.12, "16:9": 0.0}
# The aspect ratio estimated from one clip is assumed to differ from the true ratio by less than this factor. 16:9 and
# 9:16 differ by a larger factor, 3.2, so an estimate of 16:9 excludes a true ratio of 9:16, and vice versa.
MAX_ASPECT_ERROR_FACTOR = 1.8
# The aspect ratios (width / height) among which `estimate_aspect_ratio` selects, evenly spaced on a log scale.
_CANDIDATE_RATIOS = np.exp(np.linspace(-1, 1, 21))
# The expected distances between pairs of joints, at the positions where pose estimators place the joints.
# `estimate_aspect_ratio` uses these distances as reference bone lengths. If a skeleton, such as that of a hand, has
# fewer than `_MIN_BONE_COUNT` of the pairs, it uses the lengths from `get_reference_bones` instead.
_LANDMARK_DISTANCES_METERS = {
    ("left_shoulder", "right_shoulder"): 0.32,
    ("left_hip", "right_hip"): 0.19,
    ("left_ear", "right_ear"): 0.145,
}
_SAME_SIDE_DISTANCES_METERS = {
    ("shoulder", "elbow"): 0.28,
    ("elbow", "wrist"): 0.25,
    ("shoulder", "hip"): 0.5,
    ("hip", "knee"): 0.41,
    ("knee", "ankle"): 0.39,
    ("heel", "foot"): 0.17,
}
_LANDMARK_DISTANCES_METERS |= {
    (f"{side}_{start_joint}", f"{side}_{end_joint}"): distance
    for side in SIDES
    for (start_joint, end_joint), distance in _SAME_SIDE_DISTANCES_METERS.items()
}
_LANDMARK_DISTANCES_METERS |= {(f"{side}_ear", "nose"): 0.13 for side in SIDES}
# `_compute_candidate_costs` scores an aspect ratio by summing the errors of the bone lengths in the image. This factor
# multiplies the error of a bone that is shorter than expected. It is below 1 because a bone that points towards the
# camera appears short even under the correct aspect ratio.
_SHORT_BONE_WEIGHT = 0.3
# `_compute_candidate_costs` caps the error of a bone that is shorter in the image than expected, log(expected length /
# measured length), at this value, and then multiplies the error by `_SHORT_BONE_WEIGHT`.
_MAX_SHORT_BONE_LOG_ERROR = 0.5
# `_compute_candidate_costs` divides each bone's length in the image by its typical length in metres, and takes this
# quantile of one frame's quotients as the scale (image units per metre) of that frame. The quantile is high because
# only bones parallel to the image plane appear at full length.
_FRAME_SCALE_QUANTILE = 0.77
# The minimum number of valid bones (both joints are not NaN) that a frame needs for `estimate_aspect_ratio` to use it.
# Fewer bones constrain the aspect ratio too weakly.
_MIN_BONE_COUNT = 4
# The maximum number of frames from which the aspect ratio is estimated. The limit bounds the cost of the grid search.
_MAX_FRAME_COUNT = 15


def estimate_aspect_ratio(pose_statistics: PoseStatistics) -> float | None:
    """Estimate the image's aspect ratio by a grid search over the scale factor of x.

    Parameters
    ----------
    pose_statistics
        Poses in normalised image coordinates.

    Returns
    -------
    float or None
        Width / height, or None if no frame has `_MIN_BONE_COUNT` bones whose two joints are both not NaN.
    """
    skeleton = pose_statistics.skeleton
    positions = pose_statistics.positions
    distances_by_joint_pair = {
        joint_pair: distance
        for joint_pair, distance in _LANDMARK_DISTANCES_METERS.items()
        if len(skeleton.find(joint_pair)) == 2
    }
    if len(distances_by_joint_pair) >= _MIN_BONE_COUNT:
        joint_indices = np.array([skeleton.find(joint_pair) for joint_pair in distances_by_joint_pair])
        reference_lengths = np.array(list(distances_by_joint_pair.values()))
    else:
        joint_indices, reference_lengths = get_reference_bones(skeleton)
    bone_vectors = positions[:, joint_indices[:, 0], :2] - positions[:, joint_indices[:, 1], :2]
    bone_vectors = bone_vectors[np.isfinite(bone_vectors[..., 0]).sum(axis=1) >= _MIN_BONE_COUNT]
    if not len(bone_vectors):
        return None
    frame_step = len(bone_vectors) // _MAX_FRAME_COUNT + 1
    candidate_costs = _compute_candidate_costs(bone_vectors[::frame_step], reference_lengths)
    return float(_CANDIDATE_RATIOS[candidate_costs.argmin()])


def _compute_candidate_costs(bone_vectors: Array, reference_lengths: Array) -> Array:
    """Return, for each of `_CANDIDATE_RATIOS`, how much the bone lengths deviate from `reference_lengths`.

    `bone_vectors` has shape (n_frames, n_bones, 2), and its x is multiplied by the candidate ratio. The cost is the sum
    over frames and bones of the capped, weighted absolute log ratio of measured to expected length.
    """
    x_squared, y_squared = np.moveaxis(bone_vectors**2, -1, 0)
    # `squared_lengths` has shape (n_candidates, n_frames, n_bones).
    squared_lengths = _CANDIDATE_RATIOS[:, None, None] ** 2 * x_squared + y_squared
    log_ratios = np.log(squared_lengths + 1e-12) / 2 - np.log(reference_lengths)
    valid_bone_counts = np.isfinite(log_ratios).sum(axis=2, keepdims=True)
    quantile_indices = ((valid_bone_counts - 1) * _FRAME_SCALE_QUANTILE).astype(int)
    log_frame_scales = np.take_along_axis(np.sort(log_ratios, axis=2), quantile_indices, axis=2)
    log_errors = log_ratios - log_frame_scales
    long_bone_costs = np.minimum(log_errors, 1)
    short_bone_costs = _SHORT_BONE_WEIGHT * np.minimum(-log_errors, _MAX_SHORT_BONE_LOG_ERROR)
    return np.nansum(np.where(log_errors > 0, long_bone_costs, short_bone_costs), axis=(1, 2))


def parse_aspect_ratio(ratio_text: str) -> float:
    """Convert the text form of an aspect ratio to a number.

    Parameters
    ----------
    ratio_text
        "WIDTH:HEIGHT", such as "16:9".

    Returns
    -------
    float
        Width / height.
    """
    width, height = ratio_text.split(":")
    return float(width) / float(height)


def scale_by_aspect_ratio(positions: Array, factor: float) -> Array:
    """Multiply x by `factor`, and also z, because MediaPipe gives z in the units of x.

    Parameters
    ----------
    positions
        Normalised image coordinates, shape (..., 2) or (..., 3).
    factor
        An aspect ratio (width / height), or new ratio / old ratio for positions that were already scaled by an old
        ratio.

    Returns
    -------
    ndarray
        Same shape as `positions`. It is not a copy if `factor` is 1.
    """
    if factor == 1:
        return positions
    axis_factors = np.array([factor, 1, factor], np.float32)
    return positions * axis_factors[: positions.shape[-1]]


def find_nearest_aspect_ratio(estimate: float) -> str:
    """Round `estimate` to a common aspect ratio.

    The result minimises abs(log(estimate / ratio)) plus the ratio's value in `ASPECT_RATIO_PENALTIES`.

    Parameters
    ----------
    estimate
        Width / height.

    Returns
    -------
    str
        A key of `ASPECT_RATIO_PENALTIES`.
    """

    def compute_penalized_distance(ratio_text: str) -> float:
        return abs(np.log(estimate / parse_aspect_ratio(ratio_text))) + ASPECT_RATIO_PENALTIES[ratio_text]

    return min(ASPECT_RATIO_PENALTIES, key=compute_penalized_distance)


def is_aspect_ratio_plausible(aspect_ratio: float, assumption: Assumption) -> bool:
    """Return whether a file whose aspect ratio was only estimated may really have `aspect_ratio`.

    Parameters
    ----------
    aspect_ratio
        Width / height.
    assumption
        The file's "image_size" assumption.

    Returns
    -------
    bool
        False if the file's ratio was not estimated, that is, `assumption.source` is not "body" (its poses), "data set"
        (the other files) or "default". Also False if `assumption.estimate`, the ratio measured from the poses, differs
        from `aspect_ratio` by a factor of `MAX_ASPECT_ERROR_FACTOR` or more. Otherwise True.
    """
    if assumption.source not in ("body", "default", "data set"):
        return False
    error_factor = (assumption.estimate or aspect_ratio) / aspect_ratio
    return 1 / MAX_ASPECT_ERROR_FACTOR < error_factor < MAX_ASPECT_ERROR_FACTOR


def find_dominant_aspect_ratio(estimates: Sequence[float]) -> str:
    """Find the aspect ratio of the majority of files, ignoring outliers such as portrait among landscape videos.

    Parameters
    ----------
    estimates
        The estimated width / height of each file.

    Returns
    -------
    str
        The key of `ASPECT_RATIO_PENALTIES` that `find_nearest_aspect_ratio` selects for the median of the inliers. The
        inliers are the estimates within a factor of `MAX_ASPECT_ERROR_FACTOR` of the peak of a kernel density estimate.
    """
    log_estimates: Array = np.log(estimates)
    kernel_bandwidth = np.log(MAX_ASPECT_ERROR_FACTOR)

    def compute_kernel_density(log_ratio: float) -> float:
        return np.maximum(kernel_bandwidth - np.abs(log_estimates - log_ratio), 0).sum()

    log_mode = max(np.log(_CANDIDATE_RATIOS), key=compute_kernel_density)
    log_inliers = log_estimates[np.abs(log_estimates - log_mode) <= kernel_bandwidth]
    return find_nearest_aspect_ratio(float(np.exp(np.median(log_inliers))))
