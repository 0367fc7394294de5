"""The conversion of the arguments of `fit` to a `TrainingSet`."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from actionlet.core import Array, Clip
from actionlet.core.assumptions import find_consensus_conventions
from actionlet.core.errors import InputError
from actionlet.core.labels import merge_background_labels
from actionlet.estimator.adaptation import has_frequent_occlusion
from actionlet.estimator.validation import (
    find_background_index,
    validate_groups,
    validate_labels,
    validate_sample_weights,
)
from actionlet.pipeline.clip_summary import summarize_clips
from actionlet.pipeline.model import Label
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.training_set import TrainingSet, extract_background_recordings


class LabeledClips(NamedTuple):
    """The validated arguments of `fit`.

    Attributes
    ----------
    clips
        The clips.
    labels
        The label of each clip, shape (n_clips,).
    subjects
        The subject of each clip, or None if unknown.
    weights
        The positive weight of each clip, shape (n_clips,), or None for weights of 1.
    """

    clips: list[Clip]
    labels: Array
    subjects: list[str] | None
    weights: Array | None


def validate_labeled_clips(
    clips: list[Clip], y: ArrayLike, groups: ArrayLike | None, sample_weight: ArrayLike | None
) -> LabeledClips:
    """Validate the arguments of `fit`, and remove the clips of weight 0.

    Parameters
    ----------
    clips
        The training clips.
    y, groups, sample_weight
        The caller's label, subject and weight of each clip, each of shape (n_clips,). The last two may be None.

    Returns
    -------
    LabeledClips
        The clips of positive weight.
    """
    labels = validate_labels(y, len(clips))
    subjects = validate_groups(groups, len(clips))
    weights = validate_sample_weights(sample_weight, len(clips))
    if weights is None:
        return LabeledClips(clips, labels, subjects, None)
    is_used = weights > 0
    return LabeledClips(
        clips=list(compress(clips, is_used)),
        labels=labels[is_used],
        subjects=subjects and list(compress(subjects, is_used)),
        weights=weights[is_used],
    )


def encode_labels(
    clip_labels: Array, background: Label | None, min_class_count: int, method: str
) -> tuple[list[Label], Array, int | None]:
    """Convert labels to class indices.

    Parameters
    ----------
    clip_labels
        The label of each clip, shape (n_clips,).
    background
        The background label, which replaces `NO_ACTION_LABEL`, or None.
    min_class_count
        The number of classes that the method requires.
    method
        The method's name, for the error message.

    Returns
    -------
    labels : list
        The distinct labels, sorted.
    class_indices : ndarray
        Each clip's index into `labels`, shape (n_clips,).
    background_index : int or None
        The index of the background class, if there is one.
    """
    labels, class_indices = np.unique(merge_background_labels(clip_labels, background), return_inverse=True)
    if len(labels) < min_class_count:
        raise InputError(
            f"all clips have the label {str(labels[0])!r}, but the method {method} requires at least "
            f"{min_class_count} classes."
        )
    return labels.tolist(), class_indices, find_background_index(background, labels)


def build_training_set(
    labeled_clips: LabeledClips, samples: Samples, class_indices: Array, background_index: int | None
) -> TrainingSet:
    """Collect everything that a model stores about its training clips.

    Parameters
    ----------
    labeled_clips
        The clips, with their subjects and weights.
    samples
        The same clips, preprocessed.
    class_indices, background_index
        The results of `encode_labels`.

    Returns
    -------
    TrainingSet
        One row for each clip.
    """
    clips, _, subjects, weights = labeled_clips
    return TrainingSet(
        samples=samples,
        class_indices=class_indices,
        subjects=subjects,
        background_recordings=extract_background_recordings(
            clips, class_indices, samples.preprocessing.inputs, background_index
        ),
        has_frequent_occlusion=has_frequent_occlusion(clips),
        conventions=find_consensus_conventions((clip.file_kind, clip.assumptions) for clip in clips),
        background_index=background_index,
        sample_weights=None if weights is None or (weights == 1).all() else weights,
        clip_summary=summarize_clips(clips),
    )
