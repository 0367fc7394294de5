"""Cross-validation of an estimator over the train/test splits of a protocol."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from actionlet.core import Array
from actionlet.core.errors import InputError, emit_warning, format_list
from actionlet.core.labels import merge_background_labels
from actionlet.core.parallel import has_configured_backend, map_in_parallel
from actionlet.core.progress import track_progress
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.splits import Splits, make_splits
from actionlet.estimator.base import ClipClassifier, get_required_modalities
from actionlet.evaluation.auxiliary_scores import compute_auxiliary_scores
from actionlet.evaluation.feature_cache import prepare_cached_samples
from actionlet.evaluation.results import Evaluation, SplitResult
from actionlet.pipeline.preprocessing import Samples

# The maximum size of a data set on which several fits run concurrently on one machine. Each fit copies the features of
# its training clips, about 45 kB per clip. A larger fit uses all cores by itself.
MAX_CONCURRENT_CLIP_COUNT = 4000


def evaluate(
    model: ClipClassifier | Pipeline, data: Dataset, protocol: str | Splits | None = None
) -> Evaluation:
    """Fit a clone of an estimator on each split's training clips, and score it on the split's test clips.

    Parameters
    ----------
    model
        A `ClipClassifier`, or a `Pipeline` that transforms the clips and ends in one. It need not be fitted.
    data
        The labelled clips, as returned by `load_dataset`.
    protocol
        A protocol's name, or the result of `make_splits`. The default is `data.protocol`: a benchmark's published
        protocol, or k-fold cross-validation grouped by subject.

    Returns
    -------
    Evaluation
        The predictions of every split, and their scores.

    Examples
    --------
    >>> result = evaluate(Recognizer(), data, "leave-one-subject-out")
    >>> len(result.accuracies)
    4
    >>> result.accuracy > 0.9
    True
    """
    estimator = get_final_estimator(model)
    if not isinstance(data, Dataset):
        raise InputError(f"data must be a Dataset, as returned by load_dataset, got {type(data).__name__}.")
    data = replace(data, labels=merge_background_labels(data.labels, estimator.background))
    if isinstance(protocol, Splits):
        splits = protocol
    else:
        data = data.using(get_required_modalities(estimator))
        splits = make_splits(data, protocol)
    if splits.optimistic:
        emit_warning(_describe_subject_overlap(data))
    # A pipeline's transformers are fitted per split, so its clips cannot be preprocessed once for all splits.
    samples = prepare_cached_samples(estimator, data.clips) if model is estimator else None
    # Only the first split's model is retained, for `Evaluation.model`.
    fitted_models: list[Any] = []

    def evaluate_split(masks: tuple[Array, Array]) -> SplitResult:
        """Fit a clone of `model` on the clips of the first mask, and predict those of the second."""
        train_mask, test_mask = masks
        train_dataset = data.take(train_mask)
        test_dataset = data.take(test_mask)
        test_indices = np.flatnonzero(test_mask)
        split_model = clone(model)
        split_estimator = get_final_estimator(split_model)
        if samples:
            train_samples = samples.select_rows(np.flatnonzero(train_mask))
            split_estimator.fit_prepared(
                train_dataset.clips, train_samples, train_dataset.labels, train_dataset.subjects
            )
            test_samples = samples.select_rows(test_indices)
        else:
            final_step_name, _ = split_model.steps[-1]
            fit_params = {f"{final_step_name}__groups": train_dataset.subjects}
            split_model.fit(train_dataset.clips, train_dataset.labels, **fit_params)
            test_clips = (
                split_model[:-1].transform(test_dataset.clips) if len(split_model) > 1 else test_dataset.clips
            )
            test_samples = split_estimator.sample(list(test_clips))
        if not fitted_models:
            fitted_models.append(split_model)
        return _predict_split(split_estimator, test_samples, test_dataset.labels, test_indices)

    split_results = run_fit_jobs(estimator, evaluate_split, splits.get_mask_pairs(data), "Splits", len(data))
    return Evaluation(data, splits, split_results, fitted_models[0])


def _describe_subject_overlap(dataset: Dataset) -> str:
    """Return the warning for optimistic splits. It lists the columns if none is "subject", which may be misspelt."""
    message = "A subject may be in both the training and the test set, so the scores are optimistic for new subjects."
    if dataset.subjects is not None:
        return message
    column_list = f", only {format_list(map(repr, dataset.columns))}" if dataset.columns else ""
    return f"{message} The data set has no column 'subject'{column_list}."


def _predict_split(
    estimator: ClipClassifier, samples: Samples, labels: Array, clip_indices: Array
) -> SplitResult:
    """Predict one split's test `samples`. `labels` are their true labels, and `clip_indices` their data set indices."""
    probabilities, novelty = estimator.decide(samples)
    # `is_true_class[i, j]` is True if clip i has the label `estimator.classes_[j]`. If the estimator was not trained on
    # a clip's label, that clip's row is all False, so its `label_probability` is 0.
    is_true_class = labels.astype(object)[:, None] == estimator.classes_.astype(object)
    return SplitResult(
        rows=clip_indices,
        predicted=estimator.classes_[probabilities.argmax(axis=1)],
        probability=probabilities.max(axis=1),
        trained_classes=estimator.classes_,
        side_scores=compute_auxiliary_scores(estimator, samples, labels),
        novelty=novelty,
        label_probability=(probabilities * is_true_class).sum(axis=1),
    )


def get_final_estimator(model: object) -> ClipClassifier:
    """Return the last step of a `Pipeline`, or any other `model` unchanged.

    Parameters
    ----------
    model
        A `ClipClassifier`, or a `Pipeline` that ends in one.

    Returns
    -------
    ClipClassifier
        The estimator that classifies the clips.

    Raises
    ------
    InputError
        If that estimator is not a `ClipClassifier`.
    """
    estimator = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(estimator, ClipClassifier):
        raise InputError(
            f"model must be a ClipClassifier, or a Pipeline that ends in one, got {type(estimator).__name__}."
        )
    return estimator


def run_fit_jobs[JobT, ResultT](
    model: ClipClassifier,
    run_job: Callable[[JobT], ResultT],
    jobs: Sequence[JobT],
    progress_label: str,
    clip_count: int,
) -> list[ResultT]:
    """Run jobs that each fit a clone of `model`, in parallel if `model` supports it and the data set is small.

    The first job finishes before the others start, so that shared data, such as the feature cache of `CachedSamples`,
    is computed once instead of by several jobs concurrently.

    Parameters
    ----------
    model
        The estimator that the jobs clone.
    run_job
        The function to call with each of `jobs`.
    jobs
        One or more arguments for `run_job`.
    progress_label
        The text of the progress display.
    clip_count
        The size of the data set. Above `MAX_CONCURRENT_CLIP_COUNT`, the jobs run in parallel only on a cluster.

    Returns
    -------
    list
        The results of `run_job`, in the order of `jobs`.
    """
    is_too_large = clip_count > MAX_CONCURRENT_CLIP_COUNT and not has_configured_backend()
    if is_too_large or not model.can_fit_in_parallel:
        return [run_job(job) for job in track_progress(jobs, progress_label, len(jobs))]
    return [run_job(jobs[0]), *map_in_parallel(run_job, jobs[1:], progress_label)]
