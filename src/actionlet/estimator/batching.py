"""Applying a fitted estimator to many clips in batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol, Self

import numpy as np

from actionlet.attributes.zero_shot import ZeroShotHead
from actionlet.core import Array, Clip
from actionlet.core.parallel import map_batches
from actionlet.estimator.adaptation import get_available_inputs
from actionlet.estimator.clip_conversion import ClipCollection, ClipConsumer, convert_clips
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.preprocessing import Samples, preprocess_clips

type Clips = ClipCollection | Samples


class FittedEstimator(ClipConsumer, Protocol):
    """The members of `ClipClassifier` that prediction uses."""

    batch_size: ClassVar[int]
    descriptions_: ZeroShotHead | None

    @property
    def inputs_(self) -> InputSpec:
        """The inputs that the estimator was fitted on."""

    def suited_to(self, clip: Clip) -> Self:
        """Return an estimator that is fitted on the inputs that `clip` has."""


def apply_in_batches[EstimatorT: FittedEstimator](
    estimator: EstimatorT, X: Clips, batch_function: Callable[[EstimatorT, Samples], Sequence[Array]]
) -> Sequence[Array]:
    """Preprocess clips and call `batch_function` on each batch, with the estimator adapted to the batch's inputs.

    Parameters
    ----------
    estimator
        A fitted estimator.
    X
        Clips, paths or arrays, or samples that are already preprocessed for `estimator`.
    batch_function
        Maps an estimator and a batch to arrays that have one row for each clip of the batch.

    Returns
    -------
    sequence of ndarray
        The arrays of all batches, concatenated in the order of `X`.
    """
    task_name = "Recognising" if estimator.inputs_.has_depth else ""
    if isinstance(X, Samples):
        batch_outputs = map_batches(
            lambda rows: batch_function(estimator, X.select_rows(rows)),
            len(X),
            estimator.batch_size,
            task_name,
        )
        return [np.concatenate(arrays) for arrays in zip(*batch_outputs, strict=True)]

    def apply_to_group(clip_group: Sequence[Clip]) -> list[Sequence[Array]]:
        """Return the outputs of each batch of `clip_group`, whose clips all have the same inputs."""
        adapted_estimator = estimator.suited_to(clip_group[0])
        settings = adapted_estimator.get_fitted_model().training_set.samples.preprocessing
        return map_batches(
            lambda rows: batch_function(adapted_estimator, preprocess_clips(clip_group[rows], settings)),
            len(clip_group),
            estimator.batch_size,
            task_name,
        )

    clips = convert_clips(X, estimator)
    if len(clips) == 1:
        return apply_to_group(clips)[0]
    index_groups = _group_by_inputs(clips, estimator)
    batch_outputs = [
        batch_output
        for clip_indices in index_groups
        for batch_output in apply_to_group([clips[index] for index in clip_indices])
    ]
    original_order = np.argsort(np.concatenate(index_groups))
    return [np.concatenate(arrays)[original_order] for arrays in zip(*batch_outputs, strict=True)]


def _group_by_inputs(clips: Sequence[Clip], estimator: FittedEstimator) -> list[list[int]]:
    """Return the indices of `clips`, grouped by which of the estimator's inputs a clip has."""
    training_set = estimator.get_fitted_model().training_set
    model_inputs = estimator.inputs_
    index_groups = defaultdict(list)
    for index, clip in enumerate(clips):
        available_inputs = get_available_inputs(clip, training_set)
        # Using an `InputSpec` as a key hashes all its joint names, which is slow. The key None avoids that cost in the
        # common case of a clip that has all of `model_inputs`.
        index_groups[None if available_inputs is model_inputs else available_inputs].append(index)
    return list(index_groups.values())
