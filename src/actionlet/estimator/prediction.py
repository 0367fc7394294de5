"""Class probabilities and novelty of preprocessed clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actionlet.core import Array
from actionlet.estimator.batching import FittedEstimator
from actionlet.pipeline.preprocessing import Samples


@dataclass(frozen=True)
class Prediction:
    """The classification of one clip.

    Attributes
    ----------
    label
        The most probable class, even if `known` is False.
    probability
        The probability of that class.
    known
        False if the clip shows none of the actions: `novelty` exceeds 1, or `label` is the background class.
    novelty
        The clip's dissimilarity from the classes, scaled so that 1 is the rejection threshold.
    """

    label: Any
    probability: float
    known: bool
    novelty: float


def compute_decision(estimator: FittedEstimator, samples: Samples) -> Sequence[Array]:
    """Compute the class probabilities and novelty of one batch, as a function for `apply_in_batches`.

    Parameters
    ----------
    estimator
        A fitted estimator.
    samples
        Clips that are preprocessed for `estimator`.

    Returns
    -------
    probabilities : ndarray
        Shape (n_clips, n_classes).
    novelty : ndarray
        Shape (n_clips,).
    """
    model = estimator.get_fitted_model()
    if estimator.descriptions_:
        return estimator.descriptions_.compute_decision(model, samples)
    _, class_scores, compute_novelty = model.score_samples(samples)
    return model.calibrate_scores(class_scores), compute_novelty()


def compute_probabilities(estimator: FittedEstimator, samples: Samples) -> Sequence[Array]:
    """Compute the class probabilities of one batch, as a function for `apply_in_batches`.

    The novelty (a clip's dissimilarity from the trained classes) is computed only if `estimator.descriptions_` is set,
    because that `ZeroShotHead` uses the novelty to score the classes that have no training clips.

    Parameters
    ----------
    estimator
        A fitted estimator.
    samples
        Clips that are preprocessed for `estimator`.

    Returns
    -------
    sequence of ndarray
        The first array has the probabilities, shape (n_clips, n_classes).
    """
    if estimator.descriptions_:
        return compute_decision(estimator, samples)
    model = estimator.get_fitted_model()
    return [model.calibrate_scores(model.predict_scores(samples))]


def convert_to_logits(probabilities: Array) -> Array:
    """Invert the softmax, with the shapes of scikit-learn's `decision_function`.

    The logits are derived from the probabilities, because the classes from `add_class` and the pairwise SVMs have no
    scores of their own that agree with `predict`.

    Parameters
    ----------
    probabilities
        Shape (n_clips, n_classes).

    Returns
    -------
    ndarray
        Finite logits with a mean of 0 in each row, shape (n_clips, n_classes). With two classes, the log odds of the
        second, shape (n_clips,).
    """
    log_probabilities = np.log(np.maximum(probabilities, np.finfo(np.float64).tiny, dtype=np.float64))
    if probabilities.shape[1] == 2:
        return log_probabilities[:, 1] - log_probabilities[:, 0]
    return log_probabilities - log_probabilities.mean(axis=1, keepdims=True)
