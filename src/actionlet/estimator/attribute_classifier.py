"""The base class of the estimators that can learn attributes, and recognise classes from their attributes alone."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from actionlet.attributes.detectors import AttributeDetector
from actionlet.attributes.reader import load_attributes
from actionlet.attributes.table import AttributeTable
from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core import Array
from actionlet.core.errors import InputError, emit_warning
from actionlet.estimator.base import ClipClassifier
from actionlet.estimator.batching import Clips, apply_in_batches
from actionlet.pipeline.model import Label, Model
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.training_set import TrainingSet


class DescribedClassifier(ClipClassifier):
    """A `ClipClassifier` that also learns attributes, such as "arm motion", if it is given an attribute table.

    The fitted estimator can then detect attributes in clips, and recognise classes that have no training clips
    (zero-shot classification). Without a table, the methods of this class raise `InputError`.
    """

    attributes: AttributeTable | str | Path | None

    def add_class(self, name: Any, attributes: Iterable[str] | str | None = None) -> Self:
        """Add a class that has no training clips and is defined by its attributes.

        Parameters
        ----------
        name
            The new label.
        attributes
            The names of the attributes that the class has. By default, they are read from the row for `name` in the
            attribute table that the estimator was fitted with.

        Returns
        -------
        self
            This estimator, with the label appended to `classes_`.

        Raises
        ------
        InputError
            If the estimator was fitted without an attribute table, the label exists already, an attribute is
            unknown, or another class has the same attributes.

        Examples
        --------
        >>> model.add_class("squat", ["leg motion", "torso downward motion", "repeated"]).classes_.tolist()
        ['bow', 'kick', 'push', 'sit down', 'wave', 'squat']
        """
        zero_shot_head = self._get_zero_shot_head()
        label = np.asarray(name).item()
        # The command line passes labels as strings. If the trained labels are integers, a string of digits such as "7"
        # is converted to an integer to match them.
        if isinstance(label, str) and label.isdecimal() and isinstance(self.model_.classes[0], int):
            label = int(label)
        attribute_names = [attributes] if isinstance(attributes, str) else attributes
        return self._set_fitted_state(
            self.model_,
            zero_shot_head.with_added_class(label, attribute_names),
            self.frame_classifier_,
            parameters=self.fitted_parameters_,
        )

    def predict_attributes(self, X: Clips) -> Array:
        """Score each attribute in each clip.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        ndarray
            Scores from 0 to 1, shape (n_clips, n_attributes), with columns in the order of `table_.attributes`.
        """
        # This call raises `InputError` for a missing attribute table before any clip is preprocessed.
        self._get_zero_shot_head()
        return apply_in_batches(self, X, compute_attribute_scores)[0].clip(0, 1)

    def seen_attributes(self, X: Clips) -> list[dict[str, float]]:
        """List the attributes that are detected in each clip.

        Parameters
        ----------
        X
            Clips, paths or arrays, or the output of `sample`.

        Returns
        -------
        list of dict
            For each clip, the name and score of every attribute that scores above 0.5, in descending order of score.
        """
        attribute_names = self._get_zero_shot_head().table.attributes
        return [
            {
                attribute_names[index]: float(attribute_scores[index])
                for index in np.argsort(-attribute_scores)
                if attribute_scores[index] > 0.5
            }
            for attribute_scores in self.predict_attributes(X)
        ]

    @property
    def table_(self) -> AttributeTable | None:
        """The rows of the attribute table for the trained classes, or None if `fit` had no attribute table."""
        self.get_fitted_model()
        return self.descriptions_.trained_table if self.descriptions_ else None

    def _get_zero_shot_head(self) -> ZeroShotHead:
        """Return the fitted zero-shot head, or raise `InputError` if the estimator was fitted without a table."""
        self.get_fitted_model()
        if self.descriptions_ is None:
            raise InputError("this model has no attribute table. Train it with `attributes`.")
        return self.descriptions_

    def _fit(self, training_set: TrainingSet, labels: list[Label]) -> tuple[Model, ZeroShotHead | None]:
        """Fit the model and, if `attributes` is set, a `ZeroShotHead`, to which `add_class` can later add classes."""
        attribute_table = self.attributes
        if attribute_table is None:
            return self._fit_model(training_set, labels), None
        if isinstance(attribute_table, str | Path):
            attribute_table = load_attributes(attribute_table, classes=labels)
        for message in attribute_table.remarks(labels):
            emit_warning(message)
        trained_table = attribute_table.for_classes(labels)
        model = self._fit_model(training_set, labels)
        return model, ZeroShotHead(
            table=replace(attribute_table, name="the model's attribute table"),
            trained_table=trained_table,
            detector=self._fit_detector(model, training_set, trained_table),
            added_labels=[],
            added_attribute_matrix=trained_table.marks[:0],
            attribute_weight=self._get_attribute_weight(),
        )

    def _get_attribute_weight(self) -> float:
        """Return `ZeroShotHead.attribute_weight`, from 0 to 1.

        At 0, a trained class is scored by the classifier alone. At 1, it is scored only by how well the attributes
        detected in a clip match the class's row of the attribute table.
        """
        return 0.0

    @abstractmethod
    def _fit_model(self, training_set: TrainingSet, labels: list[Label]) -> Model:
        """Fit the classifier of the classes in `labels`."""

    @abstractmethod
    def _fit_detector(
        self, model: Model, training_set: TrainingSet, table: AttributeTable
    ) -> AttributeDetector:
        """Fit the attribute detector on the features of `model`. `table` has one row for each trained class."""


def compute_attribute_scores(estimator: DescribedClassifier, samples: Samples) -> list[Array]:
    """Compute the attribute scores of one batch, as a function for `apply_in_batches`.

    Parameters
    ----------
    estimator
        An estimator that was fitted with an attribute table.
    samples
        Clips that are preprocessed for `estimator`.

    Returns
    -------
    list of ndarray
        One array of scores, shape (n_clips, n_attributes), which are not clipped to the range 0 to 1.
    """
    return [estimator._get_zero_shot_head().detect_attributes(estimator.model_, samples)]
