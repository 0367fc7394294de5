"""Rejection of a clip that shows a one-sided class on the other side of the body.

Such a clip differs from the class only in the few features that depend on the side, so the limits of `NoveltyModel`,
which must allow for a new subject, often accept it. Comparing the clip with its own mirror image cancels the variation
between subjects.

A clip's dissimilarity from a class is the log of its squared distance to the class mean, minus `MOTION_WEIGHT` times
the dot product of their motion asymmetries. The distance covers static poses and depth. The motion term is needed
because a person's stance is often asymmetric too, and stays the same whichever limb moves.
"""

from functools import lru_cache
from typing import Protocol, runtime_checkable

import numpy as np

from actionlet.core import Array, Record, Skeleton
from actionlet.core.person_pairs import is_pair_skeleton
from actionlet.features.normalization import get_trunk_operators
from actionlet.pipeline.folds import TrainingSplit
from actionlet.pipeline.preprocessing import Samples

# A clip is rejected if its dissimilarity from the nearest class exceeds by this margin its mirror image's dissimilarity
# from the nearest one-sided class. On the public data sets, the difference is typically near 0 for a
# symmetric action, and above 1 for a one-armed action with the other arm.
MIRROR_MARGIN = 0.23
# The margin for a model without a skeleton. It has no motion term, and only half of its features are mirrored.
DEPTH_MIRROR_MARGIN = 0.08
# Either margin grows by this fraction, divided by the mean class size, because a symmetric action looks asymmetric by
# chance in a few clips. Chosen on the public data sets, with one clip per class.
ONE_SHOT_MARGIN_INCREASE = 0.6
# The weight of the motion term in the dissimilarity. Results on the public data sets are similar from 0.8 to 3.
MOTION_WEIGHT = 1.5
# The norm of the joints' standard deviations, in units of the pose's RMS radius, below which motion is mostly tracker
# noise and its asymmetry is attenuated.
MOTION_NOISE_FLOOR = 0.5
# A training clip shows the opposite side if the asymmetry of its features, projected on that of its class mean, is
# below this multiple of the mean's. A typical clip of the class has 1, its mirror image -1, and a symmetric clip 0.
OPPOSITE_SIDE_PROJECTION = -0.5
# A training clip also shows the opposite side if its motion term is below this value. That term alone would then reject
# the clip by twice the margin, because it has opposite signs for the clip and for its mirror image.
OPPOSITE_SIDE_MOTION_TERM = -MIRROR_MARGIN
# A class is one-sided if at most this fraction of its training clips show the opposite side. It is above 0 so that one
# mislabelled clip does not make a large class two-sided.
MAX_OPPOSITE_SIDE_FRACTION = 0.03
# A class is also two-sided if the clips that clearly show the opposite side have this total weight. With weights of 1,
# that takes two clips.
MIN_OPPOSITE_CLIP_WEIGHT = 1.5
# This fraction of a class mean's squared norm is added to each squared distance. It exceeds the rounding error of
# float32, which would otherwise decide the ratio for a clip that equals a symmetric class mean.
_DISTANCE_FLOOR_FRACTION = 1e-4


class MirroringEncoder(Protocol):
    """An encoder that derives the features of a clip's mirror image from those of the clip."""

    def mirror_features(self, features: Array) -> Array:
        """Return the mirror images' features, as a signed permutation of each clip's `features`."""


@runtime_checkable
class CentroidClassifier(Protocol):
    """A classifier that stores class means, with the attributes of the same names in `LinearClassifier`."""

    encoder: MirroringEncoder
    weights: Array
    class_means: Array


class SideModel(Record, frozen=True):
    """The classes that the training clips show on one side only.

    Attributes
    ----------
    is_one_sided
        Whether each class is one-sided, shape (n_classes,). At least one is. A symmetric class may count as one-sided,
        which has no effect because a clip and its mirror image are equally far from it.
    squared_mean_norms
        The weighted squared norm of each class mean, shape (n_classes,).
    motion_asymmetries
        The mean motion asymmetry of each class times `MOTION_WEIGHT`, shape (n_classes, n_joints).
    margin
        The difference of dissimilarities above which a clip is rejected. See `MIRROR_MARGIN`.
    noise_floor
        The value of `MOTION_NOISE_FLOOR` with which the model was fitted.
    """

    is_one_sided: Array
    squared_mean_norms: Array
    motion_asymmetries: Array
    margin: float
    noise_floor: float

    def compute_novelty(self, classifier: CentroidClassifier, features: Array, samples: Samples) -> Array:
        """Compute how much better each clip's mirror image matches a one-sided class than the clip matches any class.

        Parameters
        ----------
        classifier
            The classifier that was passed to `fit_sides`.
        features
            The output of its encoder, shape (n_clips, n_blocks, n_features).
        samples
            The same clips, preprocessed.

        Returns
        -------
        ndarray
            Shape (n_clips,). It exceeds 1 for a clip on the untrained side, and is 0 on the trained side.
        """
        return self.compare_mirror_images(classifier, features, samples)[0]

    def compare_mirror_images(
        self, classifier: CentroidClassifier, features: Array, samples: Samples
    ) -> tuple[Array, Array]:
        """Compute the result of `compute_novelty`, and the classes that cause it.

        Parameters
        ----------
        classifier, features, samples
            As for `compute_novelty`.

        Returns
        -------
        novelty : ndarray
            Shape (n_clips,).
        mirror_dissimilarities : ndarray
            Each mirror image's dissimilarity from each one-sided class, shape (n_one_sided_classes, n_clips).
        """
        weighted_features = features * classifier.weights[:, None]
        mirrored_features = classifier.encoder.mirror_features(weighted_features)
        mean_matrix = classifier.class_means.reshape(len(self.is_one_sided), -1)
        products = np.array(
            [
                mean_matrix @ side.reshape(len(features), -1).T
                for side in (weighted_features, mirrored_features)
            ]
        )
        squared_norms = np.vecdot(weighted_features, features).sum(axis=1)
        mean_terms = (1 + _DISTANCE_FLOOR_FRACTION) * self.squared_mean_norms[:, None]
        # The shape is (2, n_classes, n_clips), with the clips at index 0 and their mirror images at index 1.
        distances = np.maximum(squared_norms - 2 * products + mean_terms, 1e-12)
        dissimilarities = np.log(distances)
        motion_terms = self.motion_asymmetries @ _compute_motion_asymmetries(samples, self.noise_floor).T
        dissimilarities[0] -= motion_terms
        dissimilarities[1] += motion_terms
        mirror_dissimilarities = dissimilarities[1, self.is_one_sided]
        # The mirror image of a clip may match a two-sided class, and that match counts for the clip.
        dissimilarities[1, self.is_one_sided] = np.inf
        differences = dissimilarities.min(axis=(0, 1)) - mirror_dissimilarities.min(axis=0)
        # Squaring ratios below 1 keeps the small differences of symmetric clips below their other measures of novelty.
        ratios = np.maximum(differences, 0) / self.margin
        return np.minimum(ratios, np.square(ratios)), mirror_dissimilarities


def fit_sides(
    classifier: CentroidClassifier, features: Array, training_split: TrainingSplit
) -> SideModel | None:
    """Find the classes that the training clips show on one side only.

    Parameters
    ----------
    classifier
        The fitted classifier.
    features
        The encoded training clips, shape (n_clips, n_blocks, n_features).
    training_split
        The same clips, with their classes and weights.

    Returns
    -------
    SideModel or None
        None if no class is one-sided, which includes the case that mirroring does not change the features.
    """
    samples, class_indices = training_split.samples, training_split.class_indices
    class_means = classifier.class_means
    weighted_means = class_means * classifier.weights[:, None]
    # The dot product with a class's axis is positive on the class's side, and changes sign under mirroring.
    side_axes = classifier.encoder.mirror_features(weighted_means)
    np.subtract(weighted_means, side_axes, out=side_axes)
    mean_projections = np.vecdot(side_axes, class_means).sum(axis=1)
    if not mean_projections.any():
        return None
    # A loop over clips is faster than indexing `side_axes` with `class_indices`, which copies as much as `features`.
    projections = np.array(
        [
            np.vdot(side_axes[class_index], clip_features)
            for class_index, clip_features in zip(class_indices, features, strict=True)
        ]
    )
    class_sizes = training_split.class_sizes
    clip_asymmetries = _compute_motion_asymmetries(samples, MOTION_NOISE_FLOOR)
    class_fractions = training_split.get_class_fractions()
    class_asymmetries = MOTION_WEIGHT * class_fractions @ clip_asymmetries
    motion_terms = np.vecdot(clip_asymmetries, class_asymmetries[class_indices])
    has_opposite_features = projections < OPPOSITE_SIDE_PROJECTION * mean_projections[class_indices]
    has_opposite_motion = motion_terms < OPPOSITE_SIDE_MOTION_TERM
    opposite_fractions = class_fractions @ (has_opposite_features | has_opposite_motion)
    # A few clips that show the other side beyond doubt, such as one left-handed person's, count in a class of any size.
    is_clearly_opposite = has_opposite_features & (motion_terms <= 0)
    is_one_sided = (
        (mean_projections > 0)
        & (opposite_fractions <= MAX_OPPOSITE_SIDE_FRACTION)
        & (class_sizes * (class_fractions @ is_clearly_opposite) < MIN_OPPOSITE_CLIP_WEIGHT)
    )
    if not is_one_sided.any():
        return None
    squared_mean_norms = np.vecdot(weighted_means, class_means).sum(axis=1)
    margin = MIRROR_MARGIN if samples.tracks.size else DEPTH_MIRROR_MARGIN
    margin *= 1 + ONE_SHOT_MARGIN_INCREASE / float(class_sizes.mean())
    return SideModel(is_one_sided, squared_mean_norms, class_asymmetries, margin, MOTION_NOISE_FLOOR)


def _compute_motion_asymmetries(samples: Samples, noise_floor: float) -> Array:
    """Return how much more each joint moves than its counterpart on the other side, shape (n_clips, n_joints).

    Motion is the standard deviation of a joint's offset from the trunk. A row's norm is near 1 if only one side moves.
    Two people's variances are summed, so that their order has no effect. Without a skeleton, n_joints is 0.
    """
    if not samples.tracks.size:
        return np.empty((len(samples), 0))
    skeleton = samples.skeleton
    clip_count, frame_count, _, axis_count = samples.tracks.shape
    joint_count = len(skeleton) // (2 if is_pair_skeleton(skeleton) else 1)
    # The shape is (n_clips, n_frames, n_people, n_joints * n_axes), so that each operation has a long inner loop.
    poses = samples.tracks.reshape(clip_count, frame_count, -1, joint_count * axis_count)
    offsets = poses.reshape(-1, poses.shape[-1]) @ _get_person_centering_matrix(
        skeleton, joint_count, axis_count
    )
    offsets = offsets.reshape(poses.shape)
    mean_offsets = offsets.sum(axis=1, keepdims=True) / frame_count
    offsets -= mean_offsets
    variances = np.einsum("cfpk,cfpk->ck", offsets, offsets).reshape(clip_count, joint_count, -1).sum(axis=2)
    variances /= frame_count
    squared_radii = np.square(mean_offsets).sum(axis=(1, 2, 3)) / joint_count
    squared_scales = 2 * (variances.sum(axis=1) + noise_floor**2 * squared_radii) + 1e-20
    motions = np.sqrt(variances / squared_scales[:, None])
    return motions - motions.take(skeleton.mirror[:joint_count], axis=1)


@lru_cache(maxsize=32)
def _get_person_centering_matrix(skeleton: Skeleton, joint_count: int, axis_count: int) -> Array:
    """Return the matrix that subtracts the trunk's centroid from one person's flattened pose, from the right."""
    centroid_weights = get_trunk_operators(skeleton)[0][:joint_count]
    joint_operator = np.eye(joint_count) - centroid_weights[:, None] / centroid_weights.sum()
    return np.kron(joint_operator, np.eye(axis_count)).astype(np.float32)
