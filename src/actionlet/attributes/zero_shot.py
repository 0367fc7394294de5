"""Zero-shot classification: extending a trained model with classes that are defined only by their attributes."""

from collections.abc import Iterable

import numpy as np
from msgspec import field
from msgspec.structs import replace
from scipy.special import softmax

from actionlet.attributes.detectors import AttributeDetector
from actionlet.attributes.matching import compute_signature_similarities
from actionlet.attributes.table import AttributeTable, find_name_index
from actionlet.core import Array, Record
from actionlet.core.errors import InputError, emit_warning
from actionlet.pipeline.model import Decision, Label, Model
from actionlet.pipeline.preprocessing import Samples


class ZeroShotHead(Record, frozen=True):
    """A model's attribute detector, and the classes that were added to the model without training clips.

    A class's signature is its row of the attribute table. A clip's novelty measures how unlike the training clips it
    is. The similarity margin is the cosine similarity of the clip's attribute scores to an added class's signature,
    minus their mean similarity to the trained classes' signatures, weighted by class probability. The log odds of the
    added class against all trained classes grow with the novelty and with that margin.

    Attributes
    ----------
    table
        The complete table that was passed for training.
    trained_table
        The rows of `table` for the model's trained classes.
    detector
        Computes the attribute scores of a clip.
    added_labels
        Labels of the added classes.
    added_attribute_matrix
        Signatures of the added classes, shape (n_added_classes, n_attributes).
    attribute_weight
        Weight, from 0 to 1, of the detected attributes in the scores of the trained classes.
    novelty_weight
        Coefficient of the logarithm of the novelty in the log odds.
    similarity_weight
        Coefficient of the similarity margin in the log odds.
    similarity_offset
        Added to the similarity margin to compensate for a bias towards the trained classes. For a clip of an added
        class, the similarity to that class's signature is typically about this much lower than the similarity to the
        best trained class's signature.
    min_similarity
        A clip that is predicted as an added class is reported as unknown below this cosine similarity.
    """

    table: AttributeTable
    trained_table: AttributeTable = field(name="trained")
    detector: AttributeDetector
    added_labels: list[Label] = field(name="added")
    added_attribute_matrix: Array = field(name="added_marks")
    attribute_weight: float = field(default=0.0, name="evidence")
    novelty_weight: float = 4.0
    similarity_weight: float = field(default=8.0, name="fit_weight")
    similarity_offset: float = field(default=0.45, name="lag")
    min_similarity: float = field(default=0.1, name="min_fit")

    def with_added_class(self, label: Label, attribute_names: Iterable[str] | None) -> ZeroShotHead:
        """Return a copy that has one more added class.

        Parameters
        ----------
        label
            Label of the new class.
        attribute_names
            The attributes that the class has. None takes them from the row of `label` in `table`.

        Returns
        -------
        ZeroShotHead
            The extended copy.

        Raises
        ------
        InputError
            If the class exists, an attribute is unknown, or another class has the same detectable attributes.
        """
        trained_table = self.trained_table
        class_names = [*trained_table.classes, *map(str, self.added_labels)]
        if find_name_index(label, class_names) is not None:
            raise InputError(f"the model already has a class named {label!r}.")
        if attribute_names is None:
            signature = self.table.for_classes([label]).marks[0]
        else:
            attribute_indices = trained_table.get_attribute_indices(attribute_names, f"class {label!r}")
            signature = np.isin(np.arange(len(trained_table.attributes)), attribute_indices)
        is_detectable = trained_table.marks.any(axis=0)
        existing_signatures = np.vstack([trained_table.marks, self.added_attribute_matrix])
        is_duplicate = ((existing_signatures == signature) | ~is_detectable).all(axis=1)
        if is_duplicate.any():
            duplicate_name = class_names[is_duplicate.argmax()]
            raise InputError(f"class {label!r} has the same detectable attributes as {duplicate_name!r}.")
        for attribute_name in np.compress(signature & ~is_detectable, trained_table.attributes):
            emit_warning(f"No training class has the attribute {attribute_name}, so it cannot be detected.")
        return replace(
            self,
            added_labels=[*self.added_labels, label],
            added_attribute_matrix=np.vstack([self.added_attribute_matrix, signature]),
        )

    def detect_attributes(self, model: Model, samples: Samples) -> Array:
        """Score each attribute in each clip.

        Parameters
        ----------
        model
            The model on whose first modality `detector` was fitted.
        samples
            The preprocessed clips.

        Returns
        -------
        ndarray
            Shape (n_clips, n_attributes), near 1 for present and near 0 for absent.
        """
        features = samples.encode_with(model.classifiers[0].encoder)
        return self.detector.detect_attributes(features, samples, self.table.attributes)

    def compute_decision(self, model: Model, samples: Samples) -> Decision:
        """Compute the class probabilities and the novelty of each clip.

        Parameters
        ----------
        model
            The model that scores the trained classes.
        samples
            The preprocessed clips.

        Returns
        -------
        Decision
            Probabilities of shape (n_clips, n_classes), with the added classes last, and novelty of shape (n_clips,).
        """
        modality_features, class_scores, compute_novelty = model.score_samples(samples)
        novelty = compute_novelty()
        if not (self.added_labels or self.attribute_weight):
            return Decision(model.calibrate_scores(class_scores), novelty)
        attribute_scores = self.detector.detect_attributes(
            modality_features[0], samples, self.table.attributes
        )
        signatures = self.trained_table.marks.astype(np.float64)
        # A signature is a class's row of the attribute table. Up to a constant per clip, `signature_scores` is the
        # negated squared distance from `attribute_scores` to each signature, divided by `distance_scale`, the mean
        # squared distance between two signatures. If a clip matches one signature, its distance to that signature is 0,
        # and its squared distance to the others is about `distance_scale`. Its class then scores about 1 higher than
        # the others, as in `class_scores`, so the two scores can be averaged.
        distance_scale = 2 * signatures.var(axis=0).sum() + 1e-9
        signature_scores = (2 * attribute_scores @ signatures.T - signatures.sum(axis=1)) / distance_scale
        probabilities = model.calibrate_scores(
            (1 - self.attribute_weight) * class_scores + self.attribute_weight * signature_scores
        )
        if not self.added_labels:
            return Decision(probabilities, novelty)
        probabilities, novelty = self._extend_decision(probabilities, novelty, attribute_scores, signatures)
        # The mirror image of a one-sided class is unfamiliar, but that is no evidence for an added class.
        return Decision(
            probabilities, np.maximum(novelty, model.compute_side_novelty(modality_features, samples))
        )

    def _extend_decision(
        self, trained_probabilities: Array, novelty: Array, attribute_scores: Array, trained_signatures: Array
    ) -> Decision:
        """Append to `trained_probabilities` the probabilities of `added_labels`, the classes without training clips.

        For a clip whose most probable class is in `added_labels`, `novelty` is replaced with (1 - s) / (1 -
        `min_similarity`), where s is the highest cosine similarity of its `attribute_scores` to a row of
        `added_attribute_matrix`.
        """
        trained_class_count = len(trained_signatures)
        all_signatures = np.vstack([trained_signatures, self.added_attribute_matrix])
        similarities = compute_signature_similarities(attribute_scores, all_signatures, trained_signatures)
        trained_similarities, added_similarities = np.split(similarities, [trained_class_count], axis=1)
        expected_similarities = (trained_similarities * trained_probabilities).sum(axis=1, keepdims=True)
        similarity_margins = added_similarities - expected_similarities + self.similarity_offset
        log_odds = (
            self.novelty_weight * np.log(novelty)[:, None] + self.similarity_weight * similarity_margins
        )
        # Column 0 is the total probability of the trained classes, and the other columns are the added classes.
        mixture_weights = softmax(np.c_[np.zeros(len(log_odds)), log_odds], axis=-1)
        probabilities = np.hstack([trained_probabilities * mixture_weights[:, :1], mixture_weights[:, 1:]])
        is_added_class = probabilities.argmax(axis=1) >= trained_class_count
        added_class_novelty = (1 - added_similarities.max(axis=1)) / (1 - self.min_similarity)
        return Decision(probabilities, np.where(is_added_class, added_class_novelty, novelty))
