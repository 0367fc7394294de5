"""The predictions of a cross-validation, and the metrics computed from them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from actionlet.core import Array
from actionlet.datasets.dataset import Dataset, sort_unique_values
from actionlet.datasets.splits import Splits
from actionlet.estimator.base import ClipClassifier


class SplitResult(NamedTuple):
    """The predictions for the test clips of one split.

    Attributes
    ----------
    rows
        The test clips' indices in the data set, shape (n_test_clips,).
    predicted
        The predicted labels, shape (n_test_clips,).
    probability
        The probability of each predicted label, shape (n_test_clips,).
    trained_classes
        The labels that occur in the training clips, shape (n_classes,).
    side_scores
        The auxiliary metrics from `compute_auxiliary_scores`.
    novelty
        Each test clip's novelty (its dissimilarity from the training clips), shape (n_test_clips,).
    label_probability
        The probability of each test clip's true label, shape (n_test_clips,).
    """

    rows: Array
    predicted: Array
    probability: Array
    trained_classes: Array
    side_scores: dict[str, float]
    novelty: Array
    label_probability: Array


class ClassScore(NamedTuple):
    """The metrics of one class, pooled over all splits.

    Attributes
    ----------
    label
        The class.
    recall
        The fraction of the class's test clips that are predicted as the class.
    precision
        The fraction of the predictions of the class that are correct, or 0 if it is never predicted.
    f1
        The harmonic mean of `precision` and `recall`.
    clips
        The support: the number of distinct test clips of the class.
    """

    label: str
    recall: float
    precision: float
    f1: float
    clips: int


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Scores are fractions from 0 to 1. `accuracy` and `side_scores` are means over the splits. The other scores pool the
    predictions of all splits, so a clip counts once for each split that tests it.

    Attributes
    ----------
    data
        The clips that were evaluated.
    splits
        The train/test splits.
    outcomes
        The predictions of each split.
    model
        The estimator as fitted on the first split.
    """

    data: Dataset
    splits: Splits
    outcomes: list[SplitResult]
    model: ClipClassifier

    @cached_property
    def accuracies(self) -> Array:
        """The accuracy of each split, shape (n_splits,)."""
        from sklearn.metrics import accuracy_score

        true_indices, predicted_indices = self._class_index_arrays
        split_offsets = np.cumsum([0, *(len(split.rows) for split in self.outcomes)])
        return np.array(
            [
                accuracy_score(true_indices[start:stop], predicted_indices[start:stop])
                for start, stop in pairwise(split_offsets)
            ]
        )

    @property
    def accuracy(self) -> float:
        """The mean accuracy over the splits."""
        return float(self.accuracies.mean())

    @cached_property
    def rows(self) -> Array:
        """The index in `data` of each prediction's clip, shape (n_predictions,)."""
        return np.concatenate([split.rows for split in self.outcomes])

    @cached_property
    def predicted(self) -> Array:
        """The predicted labels of all splits, shape (n_predictions,)."""
        return np.concatenate([split.predicted for split in self.outcomes])

    @cached_property
    def probability(self) -> Array:
        """The probability of each predicted label, shape (n_predictions,)."""
        return np.concatenate([split.probability for split in self.outcomes])

    @cached_property
    def correct(self) -> Array:
        """Whether each prediction equals the true label, shape (n_predictions,)."""
        return self.data.labels[self.rows] == self.predicted

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval for `accuracy`.

        It is the Wilson score interval for the number of distinct test clips, widened if necessary to contain a
        Student's t interval computed from the per-subject accuracies. The Wilson interval assumes independent errors,
        but errors on one subject's clips are correlated, so it can be too narrow by itself.

        Both bounds are NaN if there are too few test subjects to measure the variation between them: if only one
        subject is held out, or if the interval would be from 0 to 1.
        """
        accuracy = self.accuracy
        clip_count = len(np.unique(self.rows))
        z_quantile = ndtri(0.975)
        wilson_center = accuracy + z_quantile**2 / (2 * clip_count)
        wilson_margin = z_quantile * np.sqrt(
            accuracy * (1 - accuracy) / clip_count + z_quantile**2 / (4 * clip_count**2)
        )
        wilson_denominator = 1 + z_quantile**2 / clip_count
        lower_bound = (wilson_center - wilson_margin) / wilson_denominator
        upper_bound = (wilson_center + wilson_margin) / wilson_denominator
        subject_accuracies = np.array(list(self.by_subject.values()))
        subject_count = len(subject_accuracies)
        if subject_count > 1:
            t_quantile = stdtrit(subject_count - 1, 0.975)
            t_margin = t_quantile * subject_accuracies.std(ddof=1) / np.sqrt(subject_count)
            lower_bound = min(lower_bound, accuracy - t_margin)
            upper_bound = max(upper_bound, accuracy + t_margin)
        if (subject_count == 1 and not self.splits.optimistic) or (lower_bound <= 0 and upper_bound >= 1):
            return np.nan, np.nan
        return max(float(lower_bound), 0.0), min(float(upper_bound), 1.0)

    @property
    def by_subject(self) -> dict[str, float]:
        """The accuracy on each subject's clips. Empty if the subjects are unknown."""
        return self.by_column("subject")

    def by_column(self, column: str) -> dict[str, float]:
        """Compute the accuracy for each value of a manifest column.

        Parameters
        ----------
        column
            A key of `data.columns`, such as "site".

        Returns
        -------
        dict
            The accuracy for each value that the test clips have. Empty if `data` has no such column.
        """
        from sklearn.metrics import accuracy_score

        if column not in self.data.columns:
            return {}
        column_values = self.data.columns[column][self.rows]
        true_indices, predicted_indices = self._class_index_arrays
        accuracy_by_value = {}
        for value in sort_unique_values(column_values):
            value_mask = column_values == value
            accuracy_by_value[value] = float(
                accuracy_score(true_indices[value_mask], predicted_indices[value_mask])
            )
        return accuracy_by_value

    @property
    def by_class(self) -> list[ClassScore]:
        """The metrics of each tested class, in the order of its first test clip in `data`."""
        from sklearn.metrics import precision_recall_fscore_support

        # `clip_counts` determines the order of the result, because a Counter keeps its keys in insertion order.
        clip_counts = Counter(self.data.labels[np.unique(self.rows)].tolist())
        true_indices, predicted_indices = self._class_index_arrays
        precisions, recalls, f1_scores, _ = precision_recall_fscore_support(
            true_indices,
            predicted_indices,
            labels=[self._class_index_by_label[label] for label in clip_counts],
            average=None,
            zero_division=0,
        )
        return [
            ClassScore(
                label,
                recall=float(recall),
                precision=float(precision),
                f1=float(f1),
                clips=clip_counts[label],
            )
            for label, recall, precision, f1 in zip(clip_counts, recalls, precisions, f1_scores, strict=True)
        ]

    @property
    def confusions(self) -> list[tuple[str, str, int]]:
        """The misclassifications as (true label, predicted label, count), most frequent first."""
        error_mask = ~self.correct
        true_labels = self.data.labels[self.rows[error_mask]].tolist()
        pair_counts = Counter(zip(true_labels, self.predicted[error_mask].tolist(), strict=True))
        return [(*label_pair, error_count) for label_pair, error_count in pair_counts.most_common()]

    @property
    def confusion_matrix(self) -> tuple[list[Any], Array]:
        """The labels in order of first occurrence in `data`, and the (n_classes, n_classes) prediction counts.

        Rows are true labels, and columns are predicted labels.
        """
        from sklearn.metrics import confusion_matrix

        labels = list(self._class_index_by_label)
        # With a single class, scikit-learn's `confusion_matrix` warns about the 1 x 1 result. To avoid the warning,
        # `padded_matrix` has one extra, unused class, whose row and column are then removed.
        padded_matrix = confusion_matrix(*self._class_index_arrays, labels=np.arange(len(labels) + 1))
        return labels, padded_matrix[:-1, :-1]

    @property
    def untrained_classes(self) -> list[str]:
        """The classes that occur in a split's test clips but not in its training clips, and so cannot be predicted."""
        return sort_unique_values(
            label
            for split in self.outcomes
            for label in np.setdiff1d(self.data.labels[split.rows], split.trained_classes)
        )

    @property
    def calibration_error(self) -> float:
        """The expected calibration error, over ten equal-width bins of `probability`."""
        bin_masks = (
            (self.probability > lower_edge) & (self.probability <= upper_edge)
            for lower_edge, upper_edge in pairwise(np.linspace(0, 1, 11))
        )
        total_error = sum(abs((self.probability[mask] - self.correct[mask]).sum()) for mask in bin_masks)
        return float(total_error / len(self.rows))

    @property
    def side_scores(self) -> dict[str, float]:
        """The method's auxiliary metrics, such as those of attribute detection, as means over the splits."""
        return {
            metric_name: float(np.mean([split.side_scores[metric_name] for split in self.outcomes]))
            for metric_name in self.outcomes[0].side_scores
        }

    def summary(self) -> dict[str, Any]:
        """Return the scores as a JSON-serialisable dictionary.

        "n_train" and "n_test" describe the first split. "interval" is None if it cannot be measured.
        """
        interval = self.interval
        summary_fields = {
            "accuracy": self.accuracy,
            "interval": None if np.isnan(interval).any() else interval,
            "deviation": float(self.accuracies.std()),
            "protocol": self.splits.protocol,
            "optimistic": self.splits.optimistic,
            "splits": len(self.outcomes),
            "n_train": int(self.splits.masks[0].sum()),
            "n_test": len(self.outcomes[0].rows),
            "calibration_error": self.calibration_error,
            **self.side_scores,
            "classes": [class_score._asdict() for class_score in self.by_class],
            "subjects": self.by_subject,
        }
        if self.splits.column != "subject":
            summary_fields["held_out"] = self.by_column(self.splits.column)
        summary_fields["confusions"] = [
            {"label": true_label, "predicted": predicted_label, "times": error_count}
            for true_label, predicted_label, error_count in self.confusions
        ]
        return summary_fields

    @cached_property
    def _class_index_by_label(self) -> dict[Any, int]:
        """The class index of each label, in order of first occurrence in `data`.

        A predicted label that no clip has comes last.
        """
        labels = dict.fromkeys([*self.data.labels.tolist(), *self.predicted.tolist()])
        return {label: class_index for class_index, label in enumerate(labels)}

    @cached_property
    def _class_index_arrays(self) -> tuple[Array, Array]:
        """The true and the predicted class indices, each of shape (n_predictions,).

        The metrics are computed on class indices, because scikit-learn treats non-integer float labels such as 0.5 as
        regression targets and rejects them.
        """
        true_indices = [self._class_index_by_label[label] for label in self.data.labels[self.rows].tolist()]
        predicted_indices = [self._class_index_by_label[label] for label in self.predicted.tolist()]
        return np.array(true_indices), np.array(predicted_indices)
