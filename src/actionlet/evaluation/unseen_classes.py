"""Zero-shot evaluation: exclude two classes from training, and recognise them from their attributes.

An attribute is a binary property that several classes share. An `AttributeTable` lists each class's attributes.

The protocol is that of section 5.2 of the paper that introduced the `DAAL` method.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from actionlet.attributes.matching import compute_mean_average_precision, compute_signature_similarities
from actionlet.attributes.table import AttributeTable
from actionlet.core import Array
from actionlet.core.errors import ActionletWarning, InputError
from actionlet.core.labels import merge_background_labels
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.splits import find_test_duplicates, make_splits
from actionlet.datasets.summary import find_duplicate_clips
from actionlet.estimator.attribute_classifier import DescribedClassifier
from actionlet.estimator.base import get_required_modalities
from actionlet.evaluation.cross_validation import run_fit_jobs
from actionlet.evaluation.feature_cache import prepare_cached_samples
from actionlet.pipeline.preprocessing import Samples

# The minimum number of classes in the data set: two to hold out, and at least two to train on.
MIN_CLASS_COUNT = 4


class PairScore(NamedTuple):
    """The zero-shot scores for one pair of held-out classes.

    Attributes
    ----------
    classes
        The names of the two held-out classes.
    accuracy
        The accuracy of the binary choice between them, on all their clips.
    attribute_map
        The mean average precision of attribute detection on those clips.
    old, new
        The accuracy on clips of the trained classes (`old`) and of the two held-out classes (`new`), when the model
        chooses among all classes (generalised zero-shot learning). NaN if `zero_shot` was called with `together=False`.
    """

    classes: tuple[str, ...]
    accuracy: float
    attribute_map: float
    old: float = np.nan
    new: float = np.nan


@dataclass(frozen=True)
class ZeroShot:
    """The result of `zero_shot`.

    Attributes
    ----------
    pairs
        The scores of each pair of classes that was held out.
    valid_pairs
        The number of pairs that can be held out, including those that were not sampled.
    """

    pairs: list[PairScore]
    valid_pairs: int

    def summary(self) -> dict[str, Any]:
        """Return the mean scores over `pairs`, with the generalised zero-shot scores if they were computed."""
        score_rows = [(pair.accuracy, pair.attribute_map, pair.old, pair.new) for pair in self.pairs]
        accuracy, attribute_map, trained_accuracy, held_out_accuracy = np.mean(score_rows, axis=0).tolist()
        summary_fields = {
            "accuracy": accuracy,
            "pairs": len(self.pairs),
            "valid_pairs": self.valid_pairs,
            "attribute_map": attribute_map,
        }
        if np.isnan(trained_accuracy):
            return summary_fields
        accuracy_sum = trained_accuracy + held_out_accuracy
        return summary_fields | {
            "old_accuracy": trained_accuracy,
            "new_accuracy": held_out_accuracy,
            "harmonic_mean": 2 * trained_accuracy * held_out_accuracy / accuracy_sum if accuracy_sum else 0.0,
        }


def zero_shot(
    model: DescribedClassifier,
    data: Dataset,
    table: AttributeTable,
    *,
    pairs: int | None = None,
    together: bool = True,
    seed: int = 0,
) -> ZeroShot:
    """Hold out pairs of classes, and score their recognition from attributes alone.

    For each valid pair, a clone of `model` is fitted on the other classes, and classifies every clip of the pair as one
    of the pair's two classes. A pair is valid if its two rows of `table` differ, and if every attribute of either class
    also belongs to at least one class outside the pair.

    Parameters
    ----------
    model
        A `Recognizer` or a `DAAL`. It need not be fitted.
    data
        The labelled clips, as returned by `load_dataset`, with four or more classes.
    table
        The attributes of each class, as returned by `load_attributes`.
    pairs
        The number of valid pairs to sample at random. The default is all of them.
    together
        If True, also score generalised zero-shot learning: fit on one split's training clips without the pair's two
        classes, define those classes from their rows of `table` with `add_class`, and test on the split's test clips of
        every class.
    seed
        The random seed for sampling the pairs and for the split.

    Returns
    -------
    ZeroShot
        The scores of each pair.

    Examples
    --------
    >>> result = zero_shot(Recognizer(), data, load_attributes("attributes.csv"), pairs=2)
    >>> len(result.pairs)
    2
    >>> result.summary()["accuracy"] >= 0.5
    True
    """
    if pairs is not None and pairs < 1:
        raise InputError(f"`pairs` must be at least 1, got {pairs}.")
    data = data.using(get_required_modalities(model))
    data = replace(data, labels=merge_background_labels(data.labels, model.background))
    table = table.for_classes(np.unique(data.labels))
    if len(table.classes) < MIN_CLASS_COUNT:
        raise InputError(
            f"{data.name}: zero-shot evaluation needs at least {MIN_CLASS_COUNT} classes, got {len(table.classes)}."
        )
    valid_pairs = table.valid_pairs()
    if not valid_pairs:
        raise InputError(
            f"{table.name}: no pair of classes can be held out. That needs two classes whose attributes differ, "
            "and all occur in the remaining classes."
        )
    selected_pairs = valid_pairs
    if pairs is not None and pairs < len(valid_pairs):
        pair_indices = np.random.default_rng(seed).choice(len(valid_pairs), pairs, replace=False)
        selected_pairs = [valid_pairs[pair_index] for pair_index in np.sort(pair_indices)]
    split_masks = make_splits(data, seed=seed).get_mask_pairs(data)[0] if together else None
    samples = prepare_cached_samples(model, data.clips)
    score_pair = partial(
        _score_pair, model, samples, data, table, find_duplicate_clips(data.clips), split_masks
    )
    with warnings.catch_warnings(action="ignore", category=ActionletWarning):
        return ZeroShot(run_fit_jobs(model, score_pair, selected_pairs, "Pairs", len(data)), len(valid_pairs))


def _score_pair(
    model: DescribedClassifier,
    samples: Samples,
    dataset: Dataset,
    attribute_table: AttributeTable,
    duplicate_groups: list[list[int]],
    split_masks: tuple[Array, Array] | None,
    class_indices: tuple[int, int],
) -> PairScore:
    """Hold out the two classes at `class_indices` of `attribute_table`, and score their recognition.

    `split_masks` selects the training and the test clips for generalised zero-shot learning, which is skipped if it is
    None. `duplicate_groups` is the result of `find_duplicate_clips`.
    """
    labels = dataset.labels.astype(str)
    class_names = tuple(attribute_table.classes[class_index] for class_index in class_indices)
    is_held_out = np.isin(labels, class_names)

    def fit_clone(clip_mask: Array) -> DescribedClassifier:
        """Fit a clone of `model` on the clips in `clip_mask`."""
        train_dataset = dataset.take(clip_mask)
        train_samples = samples.select_rows(np.flatnonzero(clip_mask))
        estimator = clone(model).set_params(attributes=attribute_table)
        return estimator.fit_prepared(
            train_dataset.clips, train_samples, labels[clip_mask], train_dataset.subjects
        )

    held_out_samples = samples.select_rows(np.flatnonzero(is_held_out))
    is_trained = ~is_held_out
    is_trained[find_test_duplicates(is_trained, duplicate_groups)] = False
    attribute_scores = fit_clone(is_trained).predict_attributes(held_out_samples)
    held_out_signatures = attribute_table.marks[list(class_indices)]
    trained_signatures = np.delete(attribute_table.marks, class_indices, axis=0)
    similarities = compute_signature_similarities(attribute_scores, held_out_signatures, trained_signatures)
    predicted_labels = np.array(class_names)[similarities.argmax(axis=1)]
    true_attributes = attribute_table.for_classes(labels[is_held_out]).marks
    pair_score = PairScore(
        classes=class_names,
        accuracy=float(np.mean(predicted_labels == labels[is_held_out])),
        attribute_map=compute_mean_average_precision(true_attributes, attribute_scores),
    )
    if split_masks is None:
        return pair_score

    train_mask, test_mask = split_masks
    generalized_estimator = fit_clone(train_mask & ~is_held_out)
    for class_name in class_names:
        # `add_class` raises InputError if a trained class has the same attributes as `class_name`. The estimator then
        # never predicts `class_name`, so that class's clips count as errors.
        with suppress(InputError):
            generalized_estimator.add_class(class_name)
    test_indices = np.flatnonzero(test_mask)
    is_correct = generalized_estimator.predict(samples.select_rows(test_indices)) == labels[test_indices]
    return pair_score._replace(
        old=_compute_accuracy(is_correct[~is_held_out[test_indices]]),
        new=_compute_accuracy(is_correct[is_held_out[test_indices]]),
    )


def _compute_accuracy(is_correct: Array) -> float:
    """Return the fraction of True values in `is_correct`, or 0 if it is empty."""
    return float(is_correct.sum() / max(len(is_correct), 1))
