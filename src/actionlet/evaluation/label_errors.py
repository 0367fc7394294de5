"""Detection of mislabelled clips from cross-validated predictions."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from actionlet.datasets.splits import Splits
from actionlet.evaluation.cross_validation import evaluate, get_final_estimator
from actionlet.evaluation.results import Evaluation, SplitResult

# The weight of a clip's log novelty (its dissimilarity from the training clips) in the `ranking_scores` of
# `find_label_errors`. The weights 0, 2 and 4 were compared on the public data set MSR-Action3D with deliberately
# corrupted labels, and 2 found those labels best.
NOVELTY_WEIGHT = 2.0
# The number of folds in `_run_clip_level_folds`, which splits by clip instead of by subject. Each fold costs one fit.
CLIP_LEVEL_FOLD_COUNT = 5
# The maximum number of clips for which `_run_clip_level_folds` runs. Up to this size, its fits take seconds.
MAX_CLIP_LEVEL_DATASET_SIZE = 3000


class LabelErrorCandidate(NamedTuple):
    """A clip whose label is probably wrong.

    Attributes
    ----------
    clip_index
        The clip's index in the data set.
    predicted_label
        The class that was predicted instead of the clip's label.
    probability
        The probability of `predicted_label`.
    label_probability
        The probability of the clip's label: the geometric mean over the splits that tested the clip.
    """

    clip_index: int
    predicted_label: Any
    probability: float
    label_probability: float


def find_label_errors(evaluation: Evaluation) -> list[LabelErrorCandidate]:
    """Find the clips that are misclassified in most of the splits that test them.

    If the estimator supports parallel fitting and the data set has at most `MAX_CLIP_LEVEL_DATASET_SIZE` clips, a
    second cross-validation is added to the splits of `evaluation`. Its folds ignore subjects, so the model also trains
    on other clips of each test subject. That reduces the errors caused by an unfamiliar subject, so a remaining error
    is more likely to be a wrong label.

    Parameters
    ----------
    evaluation
        The result of `evaluate`.

    Returns
    -------
    list of LabelErrorCandidate
        The candidates, with the most probable label error first.
    """
    split_results = [*evaluation.outcomes, *_run_clip_level_folds(evaluation)]
    labels = evaluation.data.labels
    # The following arrays have one entry per prediction, so a clip occurs once for each split that tests it.
    clip_indices = np.concatenate([split.rows for split in split_results])
    predicted_labels = np.concatenate([split.predicted for split in split_results])
    probabilities = np.concatenate([split.probability for split in split_results])
    label_probabilities = np.concatenate([split.label_probability for split in split_results])
    novelty = np.concatenate([split.novelty for split in split_results])
    is_class_trained = np.concatenate(
        [np.isin(labels[split.rows], split.trained_classes) for split in split_results]
    )
    is_misclassified = (predicted_labels != labels[clip_indices]) & is_class_trained

    prediction_counts = np.maximum(np.bincount(clip_indices), 1)
    log_likelihoods = np.bincount(clip_indices, np.log(label_probabilities + 1e-12)) / prediction_counts
    # Candidates are sorted by ascending `ranking_scores`. `novelty_penalties` raises the score of a clip with high
    # novelty (dissimilarity from the training clips), which moves it later in the result. High novelty suggests a
    # tracking failure, which makes a clip unlike every training clip. A mislabelled clip instead resembles the training
    # clips of its true class, and has low novelty.
    novelty_penalties = NOVELTY_WEIGHT * np.bincount(clip_indices, np.log(novelty + 1e-3)) / prediction_counts
    ranking_scores = log_likelihoods + novelty_penalties
    error_rates = np.bincount(clip_indices, is_misclassified) / prediction_counts

    predicted_label_list = predicted_labels.tolist()
    candidates_by_clip = {}
    for prediction_index in np.flatnonzero(is_misclassified & (error_rates[clip_indices] > 0.5)):
        clip_index = int(clip_indices[prediction_index])
        candidates_by_clip[clip_index] = LabelErrorCandidate(
            clip_index=clip_index,
            predicted_label=predicted_label_list[prediction_index],
            probability=float(probabilities[prediction_index]),
            label_probability=float(np.exp(log_likelihoods[clip_index])),
        )
    return sorted(candidates_by_clip.values(), key=lambda candidate: ranking_scores[candidate.clip_index])


def _run_clip_level_folds(evaluation: Evaluation) -> list[SplitResult]:
    """Cross-validate on stratified folds that ignore subjects.

    The result is empty if the estimator cannot be fitted in parallel, or if the data set has fewer than
    `CLIP_LEVEL_FOLD_COUNT` or more than `MAX_CLIP_LEVEL_DATASET_SIZE` clips.
    """
    dataset = evaluation.data
    has_supported_size = CLIP_LEVEL_FOLD_COUNT <= len(dataset) <= MAX_CLIP_LEVEL_DATASET_SIZE
    if not (get_final_estimator(evaluation.model).can_fit_in_parallel and has_supported_size):
        return []
    # Assigning the clips to folds round-robin, in label order, spreads each class evenly over the folds.
    label_ranks = np.argsort(np.argsort(dataset.labels, kind="stable"))
    fold_indices = label_ranks % CLIP_LEVEL_FOLD_COUNT
    train_masks = [fold_indices != fold_index for fold_index in range(CLIP_LEVEL_FOLD_COUNT)]
    return evaluate(
        clone(evaluation.model), dataset, Splits("k-fold", "folds of clips", train_masks)
    ).outcomes
