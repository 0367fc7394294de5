"""Probability calibration and fusion of modalities, fitted on held-out class scores."""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import softmax

from actionlet.core import Array

# The inverse temperature (the factor on the class scores before the softmax) that is used when no clip can be held
# out. The value is intended for scores that are regressed on one-hot labels, and is close to the values fitted on the
# public data sets.
DEFAULT_INVERSE_TEMPERATURE = 12.0
# The limits of a fitted inverse temperature.
INVERSE_TEMPERATURE_RANGE = (1.0, 100.0)
# The factor on each clip's log-likelihood in `fit_fusion`. It is below 1 because the errors on one subject's clips
# are correlated, so treating the clips as independent would overstate the evidence.
CLIP_LIKELIHOOD_WEIGHT = 0.2
# The standard deviation of the Gaussian prior on the fusion weight, which is the first modality's fraction of the
# fused score. The prior's mean is 0.5, at which both modalities have equal weight.
FUSION_PRIOR_STD = 0.12
# The L2 penalty in `fit_matrix_scaling`. Its value is a compromise: a smaller penalty gave better results on large
# data sets, but worse results on small data sets (five subjects).
MATRIX_SCALING_ALPHA = 1.0


def fit_inverse_temperature(scores: Array, class_indices: Array) -> float:
    """Find the factor on `scores` that maximises the likelihood of their softmax (temperature scaling).

    The labels are smoothed as if half of one clip were mislabelled, so that the optimum is finite when every clip
    is classified correctly.

    Parameters
    ----------
    scores
        Held-out scores, shape (n_clips, n_classes).
    class_indices
        The true class of each clip, shape (n_clips,).

    Returns
    -------
    float
        The inverse temperature, within `INVERSE_TEMPERATURE_RANGE`.
    """
    label_smoothing = 0.5 / (len(class_indices) + 1)
    true_class_scores = scores[np.arange(len(class_indices)), class_indices]
    observed_score = ((1 - label_smoothing) * true_class_scores + label_smoothing * scores.mean(axis=1)).sum()
    # Subtracting each row's maximum prevents overflow in `np.exp`, and changes no probability.
    max_scores = scores.max(axis=1)
    shifted_scores = np.ascontiguousarray(scores.T - max_scores, dtype=np.float64)
    observed_score -= max_scores.sum()

    def compute_derivative(log_inverse_temperature: float) -> float:
        """Return the derivative of the log-likelihood with respect to the inverse temperature. It is decreasing."""
        exponentials = np.exp(np.exp(log_inverse_temperature) * shifted_scores)
        return observed_score - np.vdot(exponentials / exponentials.sum(axis=0), shifted_scores)

    lower_bound, upper_bound = np.log(INVERSE_TEMPERATURE_RANGE)
    if compute_derivative(upper_bound) >= 0:
        return INVERSE_TEMPERATURE_RANGE[1]
    if compute_derivative(lower_bound) <= 0:
        return INVERSE_TEMPERATURE_RANGE[0]
    return float(np.exp(brentq(compute_derivative, lower_bound, upper_bound, xtol=1e-3)))


def fit_fusion(scores: Array, class_indices: Array) -> Array:
    """Fit a factor for each modality, so that the weighted sum of their scores is calibrated.

    For two modalities, a pair of factors is fitted for each of 11 values, from 0 to 1, of the first modality's fraction
    of the sum. The result is the mean of those pairs, weighted by their posterior probability.

    Parameters
    ----------
    scores
        Held-out scores of one or two modalities, shape (n_modalities, n_clips, n_classes). n_clips may be 0.
    class_indices
        The true class of each clip, shape (n_clips,).

    Returns
    -------
    ndarray
        The factors, shape (n_modalities,). Their sum is the inverse temperature: the factor that converts the weighted
        mean of the modalities' scores to logits.
    """
    modality_count = len(scores)
    clip_count = len(class_indices)
    if not clip_count:
        return np.full(modality_count, DEFAULT_INVERSE_TEMPERATURE / modality_count)
    if modality_count == 1:
        return np.array([fit_inverse_temperature(scores[0], class_indices)])
    weight_grid = np.linspace(0, 1, 11)
    candidate_factors = np.array(
        [
            fusion_weights * fit_inverse_temperature(np.tensordot(fusion_weights, scores, 1), class_indices)
            for fusion_weights in np.c_[weight_grid, 1 - weight_grid]
        ]
    )
    probabilities = softmax(np.tensordot(candidate_factors, scores, 1), axis=-1)
    likelihoods = probabilities[:, np.arange(clip_count), class_indices]
    log_likelihood = CLIP_LIKELIHOOD_WEIGHT * np.log(likelihoods + 1e-12).sum(axis=1)
    log_prior = -0.5 * ((weight_grid - 0.5) / FUSION_PRIOR_STD) ** 2
    return softmax(log_likelihood + log_prior, axis=-1) @ candidate_factors


def fit_matrix_scaling(scores: Array, class_indices: Array, prior_matrix: Array) -> Array:
    """Fit the matrix that maps class scores to logits (matrix scaling, Guo et al. 2017).

    Unlike a single temperature, a matrix can correct a systematic bias of the scores towards some classes. Such a
    bias appears only on clips that the classifier was not fitted on, so `scores` must be held out.

    Parameters
    ----------
    scores
        Held-out scores, shape (n_clips, n_classes).
    class_indices
        The true class of each clip, shape (n_clips,).
    prior_matrix
        The matrix that the L2 penalty shrinks the result towards, shape (n_classes, n_classes).

    Returns
    -------
    ndarray
        Shape (n_classes, n_classes). The logits are `scores @ matrix`.
    """
    # Arrays have one column for each clip, because NumPy reduces fastest over the first axis of a narrow array.
    score_columns = np.ascontiguousarray(scores.T, dtype=np.float64)
    prior_logits = prior_matrix.T @ score_columns
    true_class_sums = score_columns @ np.eye(len(prior_matrix))[class_indices]

    def compute_loss_and_gradient(matrix_offset: Array) -> tuple[float, Array]:
        """Evaluate the penalised log loss at `prior_matrix` plus the flattened `matrix_offset`."""
        offset = matrix_offset.reshape(prior_matrix.shape)
        logits = prior_logits + offset.T @ score_columns
        max_logits = logits.max(axis=0)
        exponentials = np.exp(logits - max_logits)
        normalizers = exponentials.sum(axis=0)
        log_loss = (np.log(normalizers) + max_logits).sum() - np.vdot(true_class_sums, prior_matrix + offset)
        penalty = MATRIX_SCALING_ALPHA * matrix_offset @ matrix_offset / 2
        gradient = score_columns @ (exponentials / normalizers).T - true_class_sums
        return log_loss + penalty, gradient.ravel() + MATRIX_SCALING_ALPHA * matrix_offset

    solution = minimize(
        compute_loss_and_gradient, np.zeros(prior_matrix.size), jac=True, method="L-BFGS-B", tol=1e-3
    )
    return prior_matrix + solution.x.reshape(prior_matrix.shape)
