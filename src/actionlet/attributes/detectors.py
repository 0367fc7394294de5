"""Linear attribute detectors on a model's features, designed to generalise to unseen classes."""

import numpy as np
from msgspec import field

from actionlet.attributes.geometric_measures import compute_geometric_measures
from actionlet.core import Array, Record
from actionlet.core.parallel import map_in_parallel
from actionlet.pipeline.design_matrix import DesignMatrix
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.ridge import fit_ridge

# Ridge penalty, relative to the mean squared norm of a block's features. A block is the group of features from one
# source, such as one set of joints. The penalty is strong because a detector must also work on classes that it was not
# trained on.
RELATIVE_RIDGE_ALPHA = 5.0
# `fit_block_detector` fits one detector per block of features, and weights the detectors by a softmax of their negated
# held-out errors. This is the inverse temperature of that softmax: higher values concentrate the weight on the
# detectors with the lowest errors.
INVERSE_TEMPERATURE = 10.0
# An attribute's score is a weighted mean of a linear detector's score and a geometric measure (see
# `compute_geometric_measures`). The measure gets this weight if it predicts the attribute perfectly on the training
# clips, and less otherwise.
MAX_GEOMETRIC_WEIGHT = 0.7


class GeometricAttributes(Record, frozen=True):
    """The calibration that converts the results of `compute_geometric_measures` to attribute scores.

    A geometric measure is a distance computed from joint trajectories, such as how far the shoulders rise. Each
    attribute has one measure, so all fields have shape (n_attributes,).

    Attributes
    ----------
    absent_means, present_means
        Mean of each measure over the training clips without and with the attribute.
    blend_weights
        Weight of each measure in the attribute's score, from 0 to `MAX_GEOMETRIC_WEIGHT`.
    """

    absent_means: Array = field(name="absent")
    present_means: Array = field(name="present")
    blend_weights: Array = field(name="shares")

    @classmethod
    def fit(cls, geometric_measures: Array, attribute_matrix: Array) -> GeometricAttributes:
        """Calibrate each measure, and weight it by the fraction of its attribute's variance that it explains.

        Parameters
        ----------
        geometric_measures
            Result of `compute_geometric_measures` for the training clips, shape (n_clips, n_attributes).
        attribute_matrix
            1 where a clip has an attribute and 0 elsewhere, shape (n_clips, n_attributes).

        Returns
        -------
        GeometricAttributes
            The calibration. A measure gets no weight unless it is higher where its attribute is present.
        """
        absent_means, present_means = (
            (geometric_measures * mask).sum(axis=0) / np.maximum(mask.sum(axis=0), 1)
            for mask in (1 - attribute_matrix, attribute_matrix)
        )
        geometric_only_calibration = cls(
            absent_means, present_means, blend_weights=np.ones(len(absent_means))
        )
        geometric_scores = geometric_only_calibration.blend_scores(
            np.zeros_like(attribute_matrix), geometric_measures
        )
        attribute_variances = attribute_matrix.var(axis=0)
        mean_squared_errors = np.square(geometric_scores - attribute_matrix).mean(axis=0)
        explained_variance_fractions = 1 - mean_squared_errors / (attribute_variances + 1e-9)
        is_informative = (present_means > absent_means) & (attribute_variances > 0)
        blend_weights = np.where(
            is_informative, MAX_GEOMETRIC_WEIGHT * explained_variance_fractions.clip(0, 1), 0
        )
        return cls(absent_means, present_means, blend_weights)

    def blend_scores(self, learned_scores: Array, geometric_measures: Array) -> Array:
        """Compute the weighted mean of the learned scores and the calibrated measures.

        Parameters
        ----------
        learned_scores
            Scores of the linear detectors, shape (n_clips, n_attributes).
        geometric_measures
            Result of `compute_geometric_measures`, shape (n_clips, n_attributes).

        Returns
        -------
        ndarray
            Shape (n_clips, n_attributes).
        """
        mean_differences = np.maximum(self.present_means - self.absent_means, 1e-9)
        geometric_scores = ((geometric_measures - self.absent_means) / mean_differences).clip(0, 1)
        return learned_scores + self.blend_weights * (geometric_scores - learned_scores)


class AttributeDetector(Record, frozen=True):
    """Linear functions that score each attribute from the features of a model's first modality (input type).

    The features are grouped into blocks. A block is the features from one source, such as one set of joints.

    Attributes
    ----------
    feature_means
        Subtracted from the features, shape (n_blocks, n_features).
    coefficients
        Shape (n_blocks, n_features, n_attributes).
    intercepts
        Shape (n_attributes,).
    geometric_calibration
        Calibration of the geometric measures that are blended into the scores, or None to use no measures.
    """

    feature_means: Array = field(name="centre")
    coefficients: Array
    intercepts: Array
    geometric_calibration: GeometricAttributes | None = field(default=None, name="geometric")

    def detect_attributes(self, features: Array, samples: Samples, attribute_names: tuple[str, ...]) -> Array:
        """Score each attribute in each clip.

        Parameters
        ----------
        features
            Shape (n_clips, n_blocks, n_features).
        samples
            The preprocessed clips, from which the geometric measures are computed.
        attribute_names
            Name of each attribute, from which `compute_geometric_measures` determines what to measure.

        Returns
        -------
        ndarray
            Shape (n_clips, n_attributes), near 1 for present and near 0 for absent.
        """
        learned_scores = np.tensordot(features - self.feature_means, self.coefficients, 2) + self.intercepts
        if self.geometric_calibration is None:
            return learned_scores
        geometric_measures = compute_geometric_measures(
            samples.normalize_tracks(), samples.skeleton, attribute_names
        )
        return self.geometric_calibration.blend_scores(learned_scores, geometric_measures)


def fit_block_detector(
    features: Array,
    samples: Samples,
    class_indices: Array,
    attribute_matrix: Array,
    attribute_names: tuple[str, ...],
) -> AttributeDetector:
    """Fit a ridge regression on each block of features, and weight the blocks by their leave-one-class-out error.

    A block is the features from one source, such as one set of joints. The weights are computed per attribute, and are
    highest for the blocks that detect the attribute in a class that was excluded from training. For example, "leg
    motion" is then detected from the legs, and not from unrelated features that the training classes with leg motion
    happen to share.

    Parameters
    ----------
    features
        Shape (n_clips, n_blocks, n_features).
    samples
        The preprocessed clips. If they have joint tracks, geometric measures are calibrated too.
    class_indices
        Class of each clip, counted from 0, shape (n_clips,).
    attribute_matrix
        1 where a clip has an attribute and 0 elsewhere, shape (n_clips, n_attributes).
    attribute_names
        Name of each attribute, from which `compute_geometric_measures` determines what to measure.

    Returns
    -------
    AttributeDetector
        The weighted sum of the blocks' detectors.
    """
    held_out_folds = []
    # Each fold holds out one class. If `class_indices` is all 0, there is only one class, and holding it out would
    # leave no training clips, so there are no folds.
    if class_indices.any():
        held_out_folds = [
            np.flatnonzero(class_indices == class_index) for class_index in np.unique(class_indices)
        ]
    feature_means = features.mean(axis=0)
    # `attribute_matrix[:0]` gives `held_out_targets` the shape (0, n_attributes) when `held_out_folds` is empty.
    held_out_targets = np.concatenate(
        [attribute_matrix[:0], *(attribute_matrix[fold] for fold in held_out_folds)]
    )

    def fit_block(block_index: int) -> tuple[Array, Array, Array]:
        """Return one block's coefficients, intercepts and held-out mean squared error per attribute."""
        block_features = features[:, block_index]
        block_means = feature_means[block_index]
        ridge_alpha = RELATIVE_RIDGE_ALPHA * (
            np.square(block_features - block_means).sum(axis=1).mean() + 1e-6
        )
        design = DesignMatrix(block_features, block_means, np.ones_like(block_means))
        ridge_solution = fit_ridge(design, attribute_matrix, held_out_folds, ridge_alpha)
        squared_errors = np.square(ridge_solution.held_out_scores - held_out_targets)
        return (
            ridge_solution.coefficients.T,
            ridge_solution.intercepts,
            squared_errors.sum(axis=0) / len(attribute_matrix),
        )

    coefficients, intercepts, block_errors = map(
        np.array, zip(*map_in_parallel(fit_block, range(len(feature_means))), strict=True)
    )
    excess_errors = block_errors - block_errors.min(axis=0)
    block_weights = np.exp(-INVERSE_TEMPERATURE * excess_errors / (attribute_matrix.var(axis=0) + 0.01))
    block_weights = (block_weights / block_weights.sum(axis=0)).astype(np.float32)
    calibration = None
    if samples.tracks.size:
        geometric_measures = compute_geometric_measures(
            samples.normalize_tracks(), samples.skeleton, attribute_names
        )
        calibration = GeometricAttributes.fit(geometric_measures, attribute_matrix)
    return AttributeDetector(
        feature_means=feature_means,
        coefficients=coefficients * block_weights[:, None],
        intercepts=(intercepts * block_weights).sum(axis=0),
        geometric_calibration=calibration,
    )
