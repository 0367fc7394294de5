"""The fitted model: a classifier for each modality, with their fusion, calibration and novelty limits."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from msgspec import field

from actionlet.core import Array, Record
from actionlet.features.normalization import compute_motion_amplitudes
from actionlet.pipeline.novelty import NoveltyModel
from actionlet.pipeline.preprocessing import DepthExtractor, Encoder, Samples
from actionlet.pipeline.sides import CentroidClassifier, SideModel
from actionlet.pipeline.training_set import TrainingSet

Label = bool | int | float | str
# Maps one class index for each clip to the inputs of the novelty: the scores of the classifier on whose held-out
# results the novelty limits were fitted, shape (n_clips, n_classes), and each clip's squared distance from that class.
ClassComparison = Callable[[Array], tuple[Array, Array]]


class Classifier(Protocol):
    """The fitted classifier of one modality. Implementations are msgspec structs, which model files can store."""

    @property
    def encoder(self) -> Encoder:
        """The encoder that computes this classifier's features."""

    @property
    def outputs_probabilities(self) -> bool:
        """Whether the scores are already probabilities, so that they are not calibrated."""

    def compute_scores(self, features: Array) -> tuple[Array, ClassComparison]:
        """Compute the class scores of encoded clips.

        Parameters
        ----------
        features
            The output of `encoder`, shape (n_clips, ...).

        Returns
        -------
        scores : ndarray
            Shape (n_clips, n_classes).
        compare_with_classes : callable
            Computes what the novelty depends on. See `ClassComparison`.
        """

    def predict_scores(self, samples: Samples) -> Array:
        """Return the scores of `compute_scores` for preprocessed clips, without the cost of unused features."""

    def compute_part_scores(self, samples: Samples) -> tuple[list[tuple[str, ...]], Array]:
        """Decompose the class scores by part, where a part is a joint set or a depth view.

        Parameters
        ----------
        samples
            The preprocessed clips.

        Returns
        -------
        part_names : list of tuple of str
            The joint names or the view name of each part.
        part_scores : ndarray
            The contribution of each part, shape (n_clips, n_parts, n_classes).
        """

    def compute_distances(self, features: Array, reference_features: Array) -> Array:
        """Compute the pairwise squared distances between two sets of encoded clips.

        Parameters
        ----------
        features
            The output of `encoder`, shape (n_clips, ...).
        reference_features
            The output of `encoder`, shape (n_references, ...).

        Returns
        -------
        ndarray
            Shape (n_clips, n_references).
        """


class Actionlet(Record, frozen=True):
    """A set of joints whose features are one weighted component of a model.

    Attributes
    ----------
    joints
        The joint names.
    weight
        The fraction of the variance of the model's weighted joint features that comes from this set, from 0 to 1.
    classes
        The labels of the classes for which mining (the search in `actionlet.methods.ensemble.mining`) selected the set.
        Empty if the set was chosen without mining.
    """

    joints: tuple[str, ...]
    weight: float
    classes: tuple[Label, ...]


class ModelOutput(NamedTuple):
    """The uncalibrated output of a model for a batch of clips.

    Attributes
    ----------
    features
        The encoded clips of each modality.
    scores
        The fused class scores, shape (n_clips, n_classes).
    compute_novelty
        Returns each clip's novelty, shape (n_clips,), which exceeds 1 if the clip matches no trained class. It is a
        function so that callers can skip its cost.
    """

    features: list[Array]
    scores: Array
    compute_novelty: Callable[[], Array]


class Model[ClassifierT: Classifier = Classifier, DepthT: DepthExtractor = DepthExtractor](
    Record, frozen=True
):
    """The fitted state that all methods have in common.

    Attributes
    ----------
    classes
        The labels of the trained classes, in the order of the score columns.
    classifiers
        One classifier for each modality.
    fusion_weights
        The weight of each classifier's scores. The weights sum to 1.
    calibration
        The matrix that maps scores to logits, shape (n_classes, n_classes), or None if the scores are probabilities.
    novelty
        The per-class thresholds on a clip's scores, features and motion for rejecting the clip as unknown.
    actionlets
        The joint sets from which features are computed, in descending order of `Actionlet.weight`.
    held_out_accuracy
        The cross-validated accuracy on the training clips, or None if no clip was held out.
    training_set
        The stored training clips.
    sides
        The classes whose mirror images are rejected, in the features of the first classifier, or None.
    """

    classes: list[Label]
    classifiers: list[ClassifierT]
    fusion_weights: list[float]
    calibration: Array | None
    novelty: NoveltyModel
    actionlets: list[Actionlet]
    held_out_accuracy: float | None
    training_set: TrainingSet[DepthT] = field(name="examples")
    sides: SideModel | None = None

    def score_samples(self, samples: Samples) -> ModelOutput:
        """Encode and score clips in each modality, and fuse the scores.

        Parameters
        ----------
        samples
            Clips that are preprocessed with this model's settings.

        Returns
        -------
        ModelOutput
            The features, the uncalibrated scores, and a function that computes the novelty.
        """
        modality_features = [samples.encode_with(classifier.encoder) for classifier in self.classifiers]
        classifier_outputs = [
            classifier.compute_scores(features)
            for classifier, features in zip(self.classifiers, modality_features, strict=True)
        ]
        scores = fuse_modalities(
            [modality_scores for modality_scores, _ in classifier_outputs], self.fusion_weights
        )

        def compute_novelty() -> Array:
            """Return each clip's novelty, which exceeds 1 if the clip is too unlike its predicted class."""
            class_indices = self.novelty.select_classes(scores)
            comparisons = [
                compare_with_classes(class_indices) for _, compare_with_classes in classifier_outputs
            ]
            novelty_scores, distances = (
                fuse_modalities(values, self.fusion_weights) for values in zip(*comparisons, strict=True)
            )
            amplitudes = compute_motion_amplitudes(samples.tracks) if samples.tracks.size else np.inf
            novelty = self.novelty.compute_novelty(novelty_scores, class_indices, distances, amplitudes)
            return np.maximum(novelty, self.compute_side_novelty(modality_features, samples))

        return ModelOutput(modality_features, scores, compute_novelty)

    def compute_side_novelty(self, modality_features: list[Array], samples: Samples) -> Array | float:
        """Compute the part of the novelty that rejects a one-sided class on the other side of the body.

        Parameters
        ----------
        modality_features
            The `features` of `score_samples`.
        samples
            The same clips, preprocessed.

        Returns
        -------
        ndarray or float
            Shape (n_clips,), or 0 if no class is one-sided.
        """
        if self.sides is None:
            return 0.0
        classifier = cast(CentroidClassifier, self.classifiers[0])
        return self.sides.compute_novelty(classifier, modality_features[0], samples)

    def predict_scores(self, samples: Samples) -> Array:
        """Compute the `scores` of `score_samples` alone, which is faster.

        Parameters
        ----------
        samples
            Clips that are preprocessed with this model's settings.

        Returns
        -------
        ndarray
            The fused class scores, shape (n_clips, n_classes).
        """
        modality_scores = [classifier.predict_scores(samples) for classifier in self.classifiers]
        return fuse_modalities(modality_scores, self.fusion_weights)

    def calibrate_scores(self, scores: Array) -> Array:
        """Convert class scores to probabilities.

        Parameters
        ----------
        scores
            Fused scores, shape (n_clips, n_classes).

        Returns
        -------
        ndarray
            Probabilities of the same shape. Each row sums to 1.
        """
        if self.calibration is None:
            return scores
        # On one clip, `scipy.special.softmax` takes five times as long.
        logits = scores @ self.calibration
        exponentials = np.exp(logits - np.maximum.reduce(logits, axis=-1, keepdims=True))
        return exponentials / np.add.reduce(exponentials, axis=-1, keepdims=True)

    def compute_contributions(self, samples: Samples) -> tuple[list[tuple[str, ...]], Array]:
        """Decompose the logits by part, where a part is a joint set or a depth view.

        Parameters
        ----------
        samples
            Clips that are preprocessed with this model's settings.

        Returns
        -------
        part_names : list of tuple of str
            The joint names or the view name of each part, without duplicates.
        contributions : ndarray
            The contribution of each part to the logits, shape (n_clips, n_parts, n_classes).
        """
        logits_by_part: dict[tuple[str, ...], Array] = {}
        for classifier, fusion_weight in zip(self.classifiers, self.fusion_weights, strict=True):
            part_names, part_scores = classifier.compute_part_scores(samples)
            for part_name, scores in zip(part_names, part_scores.swapaxes(0, 1), strict=True):
                logits_by_part[part_name] = (
                    logits_by_part.get(part_name, 0) + fusion_weight * scores @ self.calibration
                )
        contributions = np.reshape(list(logits_by_part.values()), (-1, len(samples), len(self.classes)))
        return list(logits_by_part), contributions.swapaxes(0, 1)

    def compute_training_distances(self, samples: Samples) -> Array:
        """Compute the squared distances to the stored training clips, in the model's feature space.

        Parameters
        ----------
        samples
            Clips that are preprocessed with this model's settings.

        Returns
        -------
        ndarray
            Shape (n_clips, n_training_clips).
        """
        modality_distances = [
            classifier.compute_distances(samples.encode_with(classifier.encoder), training_features)
            for classifier, training_features in zip(self.classifiers, self.training_features, strict=True)
        ]
        return fuse_modalities(modality_distances, self.fusion_weights)

    @cached_property
    def training_features(self) -> list[Array]:
        """The features of the stored training clips, with one array for each classifier."""
        if self.training_set.features is not None:
            return [self.training_set.features]
        return [self.training_set.samples.encode_with(classifier.encoder) for classifier in self.classifiers]


def fuse_modalities(modality_values: Sequence[Any], fusion_weights: list[float]) -> Any:
    """Compute the weighted mean of a quantity over the modalities.

    Parameters
    ----------
    modality_values
        One array or scalar for each modality, all of the same shape.
    fusion_weights
        The weight of each modality. The weights sum to 1.

    Returns
    -------
    ndarray or float
        The weighted mean. The value of a single modality is returned without a copy.
    """
    if len(modality_values) == 1:
        return modality_values[0]
    return np.tensordot(fusion_weights, np.array(modality_values), 1)


class Decision(NamedTuple):
    """The class probabilities and novelty of a batch of clips.

    Attributes
    ----------
    probabilities
        Shape (n_clips, n_classes).
    novelty
        Shape (n_clips,). A value above 1 means that the clip matches no class.
    """

    probabilities: Array
    novelty: Array
