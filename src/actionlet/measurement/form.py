"""Form scores: the deviation of a repetition from reference repetitions, and the joint angle that deviates most."""

from dataclasses import dataclass

import numpy as np

from actionlet.core import Array, Skeleton
from actionlet.core.geometry import mirror_poses, normalize_vectors
from actionlet.measurement.angles import compute_joint_angles
from actionlet.pipeline.preprocessing import Samples

# The lower bound on the standard deviation of a bone's direction across the reference repetitions. `Form.score` divides
# deviations by that standard deviation, so nearly identical references would otherwise inflate the score.
MIN_DIRECTION_STD_DEGREES = 0.7
# The lower bound on a joint angle's standard deviation across the reference repetitions, by which `assess_form` divides
# the angle's deviation.
MIN_ANGLE_STD_DEGREES = 4.0
# The standard deviation that is assumed for a bone's direction when there is only one reference repetition, from which
# none can be estimated. `_compute_rms_z_scores` reduces it for more repetitions. The value is the variation between one
# subject's repetitions in UI-PRMD, a public data set of rehabilitation exercises.
PRIOR_DIRECTION_STD_DEGREES = 4.5
# The lower bound on the standard deviation, across the reference repetitions, of a bone's log range of motion (see
# `_compute_log_ranges`).
MIN_LOG_RANGE_STD = 0.1
# The standard deviation that is assumed for the logarithm of a bone's range of motion when there is only one reference
# repetition. `_compute_rms_z_scores` reduces it for more repetitions.
PRIOR_LOG_RANGE_STD = 0.33
# The range of motion that tracking jitter alone causes. `_compute_log_ranges` adds this value to each bone's range
# before taking the logarithm, so that two nearly stationary bones do not get very different logarithms because of
# jitter.
JITTER_DEGREES = 0.5
# The values of `Form.phase`, in chronological order.
PHASES = ("at the start", "on the way out", "at the furthest point", "on the way back", "at the end")
# For each of `PHASES`, the factor by which `assess_form` multiplies an angle's deviation from the reference, when it
# selects the largest deviation to report. The factor is lower in the outward and return phases, because the body is
# moving then, so a small timing offset causes a large deviation.
_PHASE_WEIGHTS = np.array([1, 0.7, 1, 0.7, 1])[:, None]
# The verb of `Form.remark`, keyed by the last word of the angle's name.
_VERBS_BY_ANGLE_SUFFIX = {
    "knee": "bends",
    "elbow": "bends",
    "ankle": "flexes",
    "lean": "leans",
    "flexion": "flexes",
    "abduction": "abducts",
}


@dataclass(frozen=True)
class Form:
    """The deviation of one repetition from the reference repetitions.

    Attributes
    ----------
    score
        The deviation of the bones' directions and ranges of motion, in standard deviations of the reference
        repetitions. A repetition like the reference scores about 1.
    angle
        The name of the joint angle that deviates most, or None if the skeleton has no joint angles.
    phase
        The phase in which `angle` deviates most, such as "at the furthest point".
    degrees
        The value of `angle` in that phase, minus its mean over the reference repetitions.
    """

    score: float
    angle: str | None = None
    phase: str | None = None
    degrees: float | None = None

    @property
    def remark(self) -> str:
        """The largest deviation as text, such as "left knee bends 22 degrees less at the furthest point".

        It is empty if `angle` is None or the magnitude of `degrees` is below `MIN_ANGLE_STD_DEGREES`.
        """
        if self.angle is None or self.degrees is None or abs(self.degrees) < MIN_ANGLE_STD_DEGREES:
            return ""
        angle_words = self.angle.split("_")
        joint_name = " ".join(word for word in angle_words if word not in ("lean", "flexion", "abduction"))
        verb = _VERBS_BY_ANGLE_SUFFIX.get(angle_words[-1], "opens")
        comparison_word = "more" if self.degrees > 0 else "less"
        return f"{joint_name} {verb} {abs(self.degrees):.0f} degrees {comparison_word} {self.phase}"


def assess_form(repetitions: Samples, reference_samples: Samples, allow_mirroring: bool) -> list[Form]:
    """Score the form of repetitions against reference repetitions of the same exercise.

    Parameters
    ----------
    repetitions
        The preprocessed repetitions to score.
    reference_samples
        Correct repetitions, preprocessed with the same settings.
    allow_mirroring
        If True, each repetition is scored against the reference or its mirror image, whichever is closer. Use True if
        the exercise may be performed with either side, as in other subjects' training examples.

    Returns
    -------
    list of Form
        One result for each of `repetitions`.
    """
    skeleton = reference_samples.skeleton
    poses = repetitions.normalize_tracks()
    reference_poses = reference_samples.normalize_tracks()
    reference_variants = [reference_poses]
    if allow_mirroring:
        aligned_poses = _align_sides(reference_poses, skeleton)
        reference_variants = [aligned_poses, mirror_poses(aligned_poses, skeleton.mirror)]
    variant_scores = np.array(
        [_compute_form_scores(poses, variant, skeleton) for variant in reference_variants]
    )
    best_scores = variant_scores.min(axis=0)
    angle_names, phase_angles = _compute_phase_angles(poses, skeleton)
    if not angle_names:
        return [Form(float(score)) for score in best_scores]
    reference_angles = [_compute_phase_angles(variant, skeleton)[1] for variant in reference_variants]
    reference_means = np.mean(reference_angles, axis=1)
    reference_stds = np.hypot(np.std(reference_angles, axis=1), MIN_ANGLE_STD_DEGREES)
    best_variant_indices = variant_scores.argmin(axis=0)
    forms = []
    for angles, variant_index, score in zip(phase_angles, best_variant_indices, best_scores, strict=True):
        angle_differences = np.nan_to_num(angles - reference_means[variant_index])
        weighted_z_scores = np.nan_to_num(
            np.abs(angle_differences) * _PHASE_WEIGHTS / reference_stds[variant_index]
        )
        phase_index, angle_index = np.unravel_index(weighted_z_scores.argmax(), weighted_z_scores.shape)
        forms.append(
            Form(
                score=float(score),
                angle=angle_names[angle_index],
                phase=PHASES[phase_index],
                degrees=float(angle_differences[phase_index, angle_index]),
            )
        )
    return forms


def _compute_bone_features(poses: Array, skeleton: Skeleton) -> Array:
    """Return each bone's direction, followed by its change from the rest pose, shape (n_clips, n_frames, n_channels).

    The rest pose's direction is the mean over the first and last frames. Directions are unit vectors, so they are
    independent of limb length. They are multiplied by 180 / pi, so that the distance between two similar directions
    approximates the angle between them in degrees. A skeleton without edges uses the vectors from its centroid to its
    joints as bones.
    """
    edges = np.array(skeleton.edges, int).reshape(-1, 2)
    if len(edges):
        bones = poses[:, :, edges[:, 1]] - poses[:, :, edges[:, 0]]
    else:
        bones = poses - poses.mean(axis=2, keepdims=True)
    directions = np.degrees(normalize_vectors(bones)).reshape(*poses.shape[:2], -1)
    rest_directions = directions[:, [0, -1]].mean(axis=1, keepdims=True)
    return np.concatenate([directions, directions - rest_directions], axis=2)


def _compute_form_scores(poses: Array, reference_poses: Array, skeleton: Skeleton) -> Array:
    """Return `Form.score` for each clip of `poses`, which measures its deviation from `reference_poses`.

    The score is the mean of two root-mean-square z-scores: one of the bones' directions in each frame
    (`_compute_bone_features`), and one of the bones' ranges of motion (`_compute_log_ranges`).
    """
    features = _compute_bone_features(poses, skeleton)
    reference_features = _compute_bone_features(reference_poses, skeleton)
    direction_scores = _compute_rms_z_scores(
        features, reference_features, MIN_DIRECTION_STD_DEGREES, PRIOR_DIRECTION_STD_DEGREES
    )
    log_ranges = _compute_log_ranges(features)
    reference_log_ranges = _compute_log_ranges(reference_features)
    range_scores = _compute_rms_z_scores(
        log_ranges, reference_log_ranges, MIN_LOG_RANGE_STD, PRIOR_LOG_RANGE_STD
    )
    return (direction_scores + range_scores) / 2


def _compute_log_ranges(bone_features: Array) -> Array:
    """Return the logarithm of each bone direction's standard deviation over time, shape (n_clips, 1, n_channels / 2).

    The standard deviation is the measure of a bone's range of motion. A difference of logarithms depends only on the
    ratio of two ranges, so doubling the trunk's small range counts about as much as doubling a limb's large range.
    """
    directions = bone_features[..., : bone_features.shape[2] // 2]
    return np.log(directions.std(axis=1, keepdims=True) + JITTER_DEGREES)


def _compute_rms_z_scores(
    features: Array, reference_features: Array, min_std: float, prior_std: float
) -> Array:
    """Return the RMS z-score of each clip of `features`, shape (n_clips, n_frames, n_channels), against the reference.

    The z-scores use the mean and variance over the n clips of `reference_features`. That variance is 0 if n is 1, so
    the square of max(`min_std`, `prior_std` / n ** 2) is added to it. `prior_std` is thus the standard deviation that
    is assumed for a single reference clip, and `min_std` is the lower bound for any n.
    """
    regularization_std = max(min_std, prior_std / len(reference_features) ** 2)
    variances = reference_features.var(axis=0).mean(axis=0) + regularization_std**2
    squared_z_scores = (features - reference_features.mean(axis=0)) ** 2 / variances
    return np.sqrt(squared_z_scores.mean(axis=(1, 2)))


def _align_sides(reference_poses: Array, skeleton: Skeleton) -> Array:
    """Mirror some of `reference_poses`, so that all clips perform the exercise with the same side of the body.

    A clip is mirrored if that brings its bone features closer to `centroid`. `centroid` starts as the first clip's
    features, and is then recomputed as the mean of the aligned clips.
    """
    mirrored_poses = mirror_poses(reference_poses, skeleton.mirror)
    features = _compute_bone_features(reference_poses, skeleton)
    mirrored_features = _compute_bone_features(mirrored_poses, skeleton)
    centroid = features[0]
    for _ in range(3):
        squared_distances = ((features - centroid) ** 2).sum(axis=(1, 2))
        mirrored_squared_distances = ((mirrored_features - centroid) ** 2).sum(axis=(1, 2))
        should_mirror = mirrored_squared_distances < squared_distances
        centroid = np.where(should_mirror[:, None, None], mirrored_features, features).mean(axis=0)
    return np.where(should_mirror[:, None, None, None], mirrored_poses, reference_poses)


def _compute_phase_angles(poses: Array, skeleton: Skeleton) -> tuple[list[str], Array]:
    """Return the angle names, and the degrees at one frame of each of `PHASES`, shape (n_clips, n_phases, n_angles)."""
    clip_count, frame_count = poses.shape[:2]
    turning_indices = ((poses - poses[:, :1]) ** 2).sum(axis=(2, 3)).argmax(axis=1)
    phase_frame_indices = np.column_stack(
        [
            np.zeros_like(turning_indices),
            turning_indices // 2,
            turning_indices,
            (turning_indices + frame_count) // 2,
            np.full_like(turning_indices, frame_count - 1),
        ]
    )
    phase_poses = poses[np.arange(clip_count)[:, None], phase_frame_indices]
    degrees_by_angle = compute_joint_angles(phase_poses, skeleton)
    if not degrees_by_angle:
        return [], np.empty(0)
    return list(degrees_by_angle), np.stack(list(degrees_by_angle.values()), axis=2)
