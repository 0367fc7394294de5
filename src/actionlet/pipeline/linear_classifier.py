"""A ridge regression classifier on weighted blocks of explicit features.

A block is a group of features that share one weight. The features are explicit: they are computed as vectors, and not
only as kernel values between clips.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
from msgspec import field
from msgspec.structs import replace

from actionlet.core import Array, Record
from actionlet.core.geometry import compute_squared_distances
from actionlet.core.parallel import multiply_in_parallel
from actionlet.features.joint_sets import JointSet
from actionlet.pipeline.design_matrix import DesignMatrix
from actionlet.pipeline.folds import HeldOutResults, TrainingSplit
from actionlet.pipeline.model import ClassComparison
from actionlet.pipeline.preprocessing import Encoder, Samples
from actionlet.pipeline.ridge import RidgeSolution, fit_ridge


class FeatureEncoder(Encoder, Protocol):
    """An encoder of explicit features, shape (n_clips, n_blocks, n_features)."""

    def compute_part_scores(
        self, samples: Samples, features: Array, coefficients: Array
    ) -> tuple[list, Array]:
        """Decompose a linear classifier's scores by part, where a part is a joint set or a depth view.

        Parameters
        ----------
        samples
            The preprocessed clips.
        features
            Their centred features, shape (n_clips, n_blocks, n_features).
        coefficients
            The classifier's coefficients, shape (n_classes, n_blocks, n_features).

        Returns
        -------
        part_names : list of tuple of str
            The joint names or the view name of each part.
        part_scores : ndarray
            The contribution of each part, shape (n_clips, n_parts, n_classes).
        """


@runtime_checkable
class PrunableEncoder(Protocol):
    """A `FeatureEncoder` that computes a subset of its features faster than all of them."""

    def select_features(self, coefficients: Array) -> Array:
        """Return the flat indices of the features to keep, given `coefficients` that are fitted on all features."""

    def make_scorer(self, coefficients: Array) -> Callable[[Samples], Array]:
        """Return a function that multiplies clips' features by `coefficients`, skipping features with zeros only."""


class FeatureBlocks:
    """The explicit features of the training clips and their statistics. Implements `steps.Blocks`.

    Parameters
    ----------
    encoder
        The encoder to apply.
    prior_weights
        The weight of each block before any label is used, shape (n_blocks,).
    training_split
        The training clips. All statistics are weighted by its `sample_weights`.
    joint_sets
        The joints of each block, if the encoder has joint sets.

    Attributes
    ----------
    features
        Shape (n_clips, n_blocks, n_features).
    mean
        The mean of `features` over clips, shape (n_blocks, n_features).
    class_means
        The mean of `features` over the clips of each class, shape (n_classes, n_blocks, n_features).
    mean_squares
        The mean squared norm of each block, shape (n_blocks,).
    variances
        The total variance of each block, shape (n_blocks,).
    """

    def __init__(
        self,
        encoder: FeatureEncoder,
        prior_weights: Array,
        training_split: TrainingSplit,
        joint_sets: Sequence[JointSet] = (),
    ) -> None:
        self.encoder = encoder
        self.prior_weights = prior_weights
        self.joint_sets = list(joint_sets)
        self.features = training_split.samples.encode_with(encoder)
        feature_matrix = self.features.reshape(len(self.features), -1)
        class_fractions = training_split.get_class_fractions()
        self.class_means = multiply_in_parallel(class_fractions, feature_matrix).reshape(
            -1, *self.features.shape[1:]
        )
        clip_fractions = training_split.sample_weights / len(self.features)
        self.mean = np.tensordot(training_split.class_sizes / len(self.features), self.class_means, 1)
        self.mean_squares = clip_fractions @ np.vecdot(self.features, self.features)
        variances = self.mean_squares - np.vecdot(self.mean, self.mean)
        # For constant features, as with a single clip, `variances` is 0 up to rounding error. Callers divide by
        # `self.variances`, so it gets a positive lower bound.
        self.variances = np.maximum(variances, 1e-4 * self.mean_squares + 1e-9)

    @cached_property
    def kernels(self) -> Array:
        """The Gram matrix of each block's centred features, shape (n_blocks, n_clips, n_clips)."""
        centered_features = (self.features - self.mean).swapaxes(0, 1)
        return centered_features @ centered_features.mT


class LinearClassifier[EncoderT: FeatureEncoder](Record, frozen=True, tag="linear"):
    """A fitted linear classifier of one modality. Implements `model.Classifier`.

    Attributes
    ----------
    encoder
        The encoder that computes the features.
    weights
        The factor on each block's squared distances, shape (n_blocks,).
    class_means
        The mean features of each class, shape (n_classes, n_blocks, n_features).
    coefficients
        Shape (n_classes, n_blocks, n_features). They apply to unweighted, uncentred features.
    intercepts
        Shape (n_classes,).
    unpruned_coefficients, unpruned_intercepts
        The same before features were eliminated, or None if none were. The novelty uses them, because an unfamiliar
        action may differ only in features that no trained class needs.
    """

    encoder: EncoderT
    weights: Array
    class_means: Array = field(name="means")
    coefficients: Array
    intercepts: Array
    unpruned_coefficients: Array | None = None
    unpruned_intercepts: Array | None = None

    outputs_probabilities: ClassVar[bool] = False

    def compute_scores(self, features: Array) -> tuple[Array, ClassComparison]:
        """Return the class scores of `features`, and a function that compares them with class means."""
        scores = _apply_coefficients(features, self.coefficients) + self.intercepts

        def compare_with_classes(class_indices: Array) -> tuple[Array, Array]:
            """Return the unpruned scores, and each clip's squared distance to the mean of its class."""
            class_mean_offsets = self.class_means.take(class_indices, 0)
            class_mean_offsets -= features
            distances = np.vecdot(class_mean_offsets, class_mean_offsets) @ self.weights
            if self.unpruned_coefficients is None:
                return scores, distances
            unpruned_scores = _apply_coefficients(features, self.unpruned_coefficients)
            return unpruned_scores + self.unpruned_intercepts, distances

        return scores, compare_with_classes

    def predict_scores(self, samples: Samples) -> Array:
        """Return the class scores of `samples`, computing as few features as possible."""
        if samples.has_feature_cache or self._scorer is None:
            return self.compute_scores(samples.encode_with(self.encoder))[0]
        return self._scorer(samples) + self.intercepts

    @cached_property
    def _scorer(self) -> Callable[[Samples], Array] | None:
        """The result of `encoder.make_scorer`, or None if `encoder` is not a `PrunableEncoder`."""
        return (
            self.encoder.make_scorer(self.coefficients) if isinstance(self.encoder, PrunableEncoder) else None
        )

    def compute_part_scores(self, samples: Samples) -> tuple[list[tuple[str, ...]], Array]:
        """Return the contribution of each joint set or depth view to the class scores of `samples`.

        The contributions are relative to those of a clip whose features are the average of `class_means`.
        """
        centered_features = samples.encode_with(self.encoder) - self.class_means.mean(axis=0)
        return self.encoder.compute_part_scores(samples, centered_features, self.coefficients)

    def compute_distances(self, features: Array, reference_features: Array) -> Array:
        """Return the pairwise squared distances between two sets of clips, summed over the weighted blocks."""
        return np.tensordot(self.weights, compute_squared_distances(features, reference_features), 1)


def _apply_coefficients(features: Array, coefficients: Array) -> Array:
    """Return the dot product of each clip's `features` with each class's `coefficients`, as (n_clips, n_classes)."""
    return (coefficients.reshape(len(coefficients), -1) @ features.reshape(len(features), -1).T).T


def fit_linear_classifier(
    blocks: FeatureBlocks, block_weights: Array, training_split: TrainingSplit, *, alpha: float
) -> tuple[LinearClassifier, HeldOutResults]:
    """Fit a ridge regression on all training clips.

    With a `PrunableEncoder`, the regression is fitted again on the features that the first fit selects (one step of
    recursive feature elimination, Guyon et al. 2002). The held-out results are those of the first fit, so that the
    selection, which uses every label, does not bias them.

    Parameters
    ----------
    blocks
        The encoded training clips.
    block_weights
        The relative weight of each block, shape (n_blocks,).
    training_split
        The clips, their weights, their regression targets and the held-out folds.
    alpha
        The L2 penalty, relative to the total variance of the weighted features.

    Returns
    -------
    classifier : LinearClassifier
        The fitted classifier.
    held_out_results : HeldOutResults
        Its cross-validated scores and distances.
    """
    block_weights = (block_weights / (block_weights @ blocks.variances)).astype(np.float32)
    design = DesignMatrix(
        features=blocks.features.reshape(len(blocks.features), -1),
        means=blocks.mean.ravel(),
        scales=np.sqrt(block_weights).repeat(blocks.mean.shape[1]),
    )
    targets = training_split.targets
    prunable_encoder = blocks.encoder if isinstance(blocks.encoder, PrunableEncoder) else None
    solution = fit_ridge(
        design,
        targets,
        training_split.folds,
        alpha,
        training_split.sample_weights,
        is_preliminary=prunable_encoder is not None,
    )
    classifier = LinearClassifier(
        blocks.encoder,
        block_weights,
        blocks.class_means,
        *_unstandardize_coefficients(solution, design, blocks),
    )
    if prunable_encoder is not None:
        columns = prunable_encoder.select_features(solution.coefficients.reshape(blocks.class_means.shape))
        pruned_design = design.select_columns(columns)
        pruned_solution = fit_ridge(pruned_design, targets, [], alpha, training_split.sample_weights)
        sparse_coefficients = np.zeros_like(solution.coefficients)
        sparse_coefficients[:, columns] = pruned_solution.coefficients
        coefficients, intercepts = _unstandardize_coefficients(
            pruned_solution._replace(coefficients=sparse_coefficients), design, blocks
        )
        classifier = replace(
            classifier,
            coefficients=coefficients,
            intercepts=intercepts,
            unpruned_coefficients=classifier.coefficients,
            unpruned_intercepts=classifier.intercepts,
        )

    class_means = design._replace(features=blocks.class_means.reshape(solution.coefficients.shape)).to_array()
    return classifier, HeldOutResults(
        scores=solution.held_out_scores,
        distances=_compute_held_out_distances(design, solution.gram_matrix, training_split),
        class_distances=compute_squared_distances(class_means[:, None], class_means[:, None])[0],
        mean_squared_norm=float(block_weights @ blocks.mean_squares),
    )


def _unstandardize_coefficients(
    solution: RidgeSolution, design: DesignMatrix, blocks: FeatureBlocks
) -> tuple[Array, Array]:
    """Return the coefficients and intercepts that give the scores of `solution` from unstandardised features."""
    coefficients = np.ascontiguousarray(solution.coefficients * design.scales)
    return coefficients.reshape(blocks.class_means.shape), solution.intercepts - coefficients @ design.means


def _compute_held_out_distances(
    design: DesignMatrix, gram_matrix: Array | None, training_split: TrainingSplit
) -> Array:
    """Return the squared distances from each fold's clips to the class means of the clips outside that fold.

    The result has shape (n_held_out, n_classes). `gram_matrix` is that of `design`, or None if it was not computed.
    """
    memberships = training_split.get_class_memberships()
    folds = training_split.folds
    if not folds:
        return memberships.T[:0]
    # `class_fractions[fold_index] @ X` are the class means without that fold. A class that has no clip outside the fold
    # gets fractions of 0, which selects the mean of all clips.
    class_fractions = np.tile(memberships, (len(folds), 1, 1))
    for fold, fractions in zip(folds, class_fractions, strict=True):
        fractions[:, fold] = 0
    class_fractions /= np.maximum(class_fractions.sum(axis=2, keepdims=True), 1e-30)
    fraction_matrix = np.concatenate(class_fractions)
    if gram_matrix is None:
        class_means = np.split(design.combine_rows(fraction_matrix), len(folds))
        return np.concatenate(list(map(design.compute_distances, folds, class_means, strict=True)))

    mean_products = multiply_in_parallel(fraction_matrix, gram_matrix).reshape(class_fractions.shape)
    squared_mean_norms = np.vecdot(mean_products, class_fractions)
    fold_distances = [
        gram_matrix[fold, fold, None] - 2 * products[:, fold].T + squared_norms
        for fold, products, squared_norms in zip(folds, mean_products, squared_mean_norms, strict=True)
    ]
    return np.maximum(np.concatenate(fold_distances), 0)
