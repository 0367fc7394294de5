"""Reconciling the labels, subjects and weights of further clips with those that a model stores."""

from contextlib import suppress
from itertools import count

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import emit_warning, format_list
from actionlet.datasets.summary import find_similar_labels
from actionlet.estimator.base import ClipClassifier
from actionlet.extension.merging import (
    NO_INDEX,
)
from actionlet.io.files import make_natural_sort_key
from actionlet.pipeline.model import Label
from actionlet.pipeline.training_set import TrainingSet


def unify_labels(model: ClipClassifier, new_labels: Array) -> tuple[Array, Array]:
    """Convert new labels to the type of a model's labels or, if that is impossible, convert both to text.

    Parameters
    ----------
    model
        A fitted estimator.
    new_labels
        Shape (n_new_clips,).

    Returns
    -------
    class_labels : ndarray
        The model's trained labels, shape (n_classes,).
    new_labels : ndarray
        Shape (n_new_clips,), with the same dtype.
    """
    class_labels = model.model_.classes
    labels_by_text = {str(label): label for label in class_labels}
    is_numeric = type(class_labels[0]) in (int, float)

    def convert_label(label: Label) -> Label:
        """Return the model's label that has the same text or value, or else `label`."""
        if str(label) in labels_by_text:
            return labels_by_text[str(label)]
        if is_numeric:
            with suppress(ValueError):
                return int(label) if isinstance(label, str) or label % 1 == 0 else label
            with suppress(ValueError):
                return float_label if np.isfinite(float_label := float(label)) else label
        return label

    all_labels = [*class_labels, *map(convert_label, new_labels.tolist())]
    text_labels = [label for label in all_labels if isinstance(label, str)]
    if text_labels:
        if not isinstance(class_labels[0], str):
            emit_warning(
                f"The model's labels are converted to text, because of the label {text_labels[0]!r}."
            )
        all_labels = list(map(str, all_labels))
    for similar_labels in find_similar_labels(text_labels):
        if 0 < len(labels_by_text.keys() & similar_labels) < len(similar_labels):
            emit_warning(
                f"These labels differ only in case or spaces: {format_list(map(repr, similar_labels))}."
            )
    label_array = np.array(all_labels)
    return label_array[: len(class_labels)], label_array[len(class_labels) :]


def warn_about_copies(clips: list[Clip], new_labels: Array, stored_labels: Array, stored_rows: Array) -> None:
    """Report the new clips that the model already has, and those among them whose label changes.

    Parameters
    ----------
    clips
        The new clips.
    new_labels, stored_labels
        The label of each new clip and of each stored clip.
    stored_rows
        The result of `find_stored_rows`, shape (n_new_clips,).
    """
    copy_rows = np.flatnonzero(stored_rows != NO_INDEX)
    if len(copy_rows):
        emit_warning(f"The model already has {len(copy_rows)} of the {len(clips)} clips. Each is used once.")
    if relabeled_names := [
        clips[row].name for row in copy_rows if new_labels[row] != stored_labels[stored_rows[row]]
    ]:
        emit_warning(f"The new label replaces the stored label of {format_list(relabeled_names, 3)}.")


def concatenate_subjects(
    stored_set: TrainingSet, new_subjects: list[str] | None, stored_rows: Array
) -> list[str] | None:
    """List the subjects of the stored clips and then of the new clips.

    Parameters
    ----------
    stored_set
        The model's stored training set.
    new_subjects
        The subject of each new clip. If None, a copy has its stored subject, and the others share a new one.
    stored_rows
        The result of `find_stored_rows`, shape (n_new_clips,).

    Returns
    -------
    list of str or None
        None if a stored clip that is not replaced has no subject. Those clips may show many people, so treating
        them as one held-out subject would miscalibrate the model.
    """
    stored_subjects = stored_set.subjects
    if stored_subjects is None:
        stored_count = len(stored_set.samples)
        if new_subjects and (stored_rows != NO_INDEX).sum() == stored_count:
            return [""] * stored_count + new_subjects
        if new_subjects:
            emit_warning("The model's clips have no subjects, so the subjects of the new clips are not used.")
        return None
    if new_subjects is None:
        subject = next(name for suffix in count(1) if (name := f"unknown {suffix}") not in stored_subjects)
        if NO_INDEX in stored_rows:
            emit_warning("The new clips have no subjects, so they are treated as one new subject.")
        return stored_subjects + [subject if row == NO_INDEX else stored_subjects[row] for row in stored_rows]
    # As within a data set, identifiers that differ only in case or leading zeros are one subject.
    distinct_subjects = dict.fromkeys(stored_subjects)
    spellings = {tuple(make_natural_sort_key(subject)): subject for subject in distinct_subjects}
    return stored_subjects + [
        subject
        if subject in distinct_subjects
        else spellings.get(tuple(make_natural_sort_key(subject)), subject)
        for subject in new_subjects
    ]


def concatenate_weights(
    stored_set: TrainingSet, new_weights: Array | None, stored_rows: Array
) -> Array | None:
    """List the weights of the stored clips and then of the new clips.

    Parameters
    ----------
    stored_set
        The model's stored training set.
    new_weights
        Shape (n_new_clips,). If None, a copy has its stored weight, and the others have 1.
    stored_rows
        The result of `find_stored_rows`, shape (n_new_clips,).

    Returns
    -------
    ndarray or None
        Shape (n_stored_clips + n_new_clips,), or None if all weights are 1.
    """
    stored_weights = stored_set.sample_weights
    if stored_weights is None:
        stored_weights = np.ones(len(stored_set.samples))
    if new_weights is None:
        new_weights = np.where(stored_rows == NO_INDEX, 1, stored_weights[stored_rows])
    weights = np.concatenate([stored_weights, new_weights])
    return None if (weights == 1).all() else weights
