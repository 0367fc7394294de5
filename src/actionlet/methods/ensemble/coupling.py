"""Class probabilities from one-against-one SVMs, by pairwise coupling (Wu, Lin and Weng 2004).

Class pairs are in libsvm's order, which is that of `numpy.triu_indices`. A positive decision value favours the
first class of a pair.
"""

import numpy as np
from scipy.special import expit

from actionlet.core import Array

# The iteration limit of Newton's method in `fit_sigmoids`. The loop normally ends much earlier, when every gradient
# entry is below 1e-4.
_MAX_NEWTON_ITERATIONS = 30


def fit_pairwise_svms(
    kernel: Array, class_indices: Array, class_count: int, cost: float
) -> tuple[Array, Array]:
    """Fit one binary SVM for each pair of classes.

    A class without clips gets constant decision values that favour every class with clips.

    Parameters
    ----------
    kernel
        The Gram matrix of the training clips, shape (n_clips, n_clips).
    class_indices
        The class of each clip, shape (n_clips,).
    class_count
        The number of classes, including any that `class_indices` lacks.
    cost
        The SVM's penalty C on training errors.

    Returns
    -------
    coefficients : ndarray
        The dual coefficients, shape (n_clips, n_pairs). Decision values are `kernel @ coefficients + intercepts`.
    intercepts : ndarray
        Shape (n_pairs,).
    """
    from sklearn import config_context
    from sklearn.svm import SVC

    first_classes, second_classes = np.triu_indices(class_count, 1)
    is_present = np.isin(np.arange(class_count), class_indices)
    present_class_count = is_present.sum()
    coefficients = np.zeros((len(kernel), len(first_classes)))
    intercepts = is_present[first_classes].astype(np.float64) - is_present[second_classes]
    if present_class_count > 1:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(C=cost, kernel="precomputed", tol=1e-2).fit(kernel, class_indices)
        # scikit-learn negates libsvm's coefficients and intercept if there are exactly two classes.
        sign = -1 if present_class_count == 2 else 1
        is_trained_pair = is_present[first_classes] & is_present[second_classes]
        pair_coefficients = _unpack_dual_coefficients(svm.dual_coef_, svm.n_support_)
        coefficients[np.ix_(svm.support_, is_trained_pair)] = sign * pair_coefficients.T
        intercepts[is_trained_pair] = sign * svm.intercept_
    return coefficients, intercepts


def _unpack_dual_coefficients(packed_coefficients: Array, support_vector_counts: Array) -> Array:
    """Convert libsvm's dual coefficients to shape (n_pairs, n_support_vectors).

    Row r of `packed_coefficients` holds each support vector's coefficient against the r-th of the other classes.
    The support vectors are grouped by class, and `support_vector_counts` gives the size of each group.
    """
    class_count = len(support_vector_counts)
    support_classes = np.repeat(np.arange(class_count), support_vector_counts)
    first_classes, second_classes = np.triu_indices(class_count, 1)
    first_coefficients = packed_coefficients[second_classes - 1] * (support_classes == first_classes[:, None])
    second_coefficients = packed_coefficients[first_classes] * (support_classes == second_classes[:, None])
    return first_coefficients + second_coefficients


def fit_sigmoids(decision_values: Array, class_indices: Array, class_count: int) -> tuple[Array, Array]:
    """Fit a sigmoid from decision value to probability (Platt scaling) for each class pair, by Newton's method.

    Parameters
    ----------
    decision_values
        The held-out decision values, shape (n_clips, n_pairs).
    class_indices
        The class of each clip, shape (n_clips,).
    class_count
        The number of classes.

    Returns
    -------
    slopes, sigmoid_intercepts : ndarray
        Shape (n_pairs,). The probability of a pair's first class is `expit(slope * decision_value + intercept)`.
    """
    first_classes, second_classes = np.triu_indices(class_count, 1)
    is_in_pair = (class_indices[:, None] == first_classes) | (class_indices[:, None] == second_classes)
    rows, pair_indices = np.nonzero(is_in_pair)
    sigmoid_inputs = decision_values[rows, pair_indices]
    class_sizes = np.bincount(class_indices, minlength=class_count)
    # `targets` are moved away from 0 and 1 by `label_smoothing`, as in Platt's method, so that the slope stays
    # finite if the decision values separate a pair of classes perfectly.
    label_smoothing = 1 / (class_sizes[class_indices[rows]] + 2)
    targets = np.where(
        class_indices[rows] == first_classes[pair_indices], 1 - label_smoothing, label_smoothing
    )

    def sum_by_pair(terms: Array) -> Array:
        """Sum `terms` over the clips of each class pair."""
        return np.bincount(pair_indices, terms, len(first_classes))

    slopes = np.zeros(len(first_classes))
    sigmoid_intercepts = np.log((class_sizes[first_classes] + 1) / (class_sizes[second_classes] + 1))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        probabilities = expit(slopes[pair_indices] * sigmoid_inputs + sigmoid_intercepts[pair_indices])
        residuals = probabilities - targets
        slope_gradient = sum_by_pair(residuals * sigmoid_inputs)
        intercept_gradient = sum_by_pair(residuals)
        if max(np.abs(slope_gradient).max(), np.abs(intercept_gradient).max()) < 1e-4:
            break
        # Each pair has a symmetric 2 x 2 Hessian, so its Newton step is solved by Cramer's rule.
        variances = probabilities * (1 - probabilities)
        slope_hessian = sum_by_pair(variances * sigmoid_inputs**2) + 1e-6
        cross_hessian = sum_by_pair(variances * sigmoid_inputs)
        intercept_hessian = sum_by_pair(variances) + 1e-6
        determinant = slope_hessian * intercept_hessian - cross_hessian**2
        slope_step = (intercept_hessian * slope_gradient - cross_hessian * intercept_gradient) / determinant
        intercept_step = (slope_hessian * intercept_gradient - cross_hessian * slope_gradient) / determinant
        # Damping limits the change of each parameter to 2 in one iteration.
        damping = np.maximum(1, np.maximum(np.abs(slope_step), np.abs(intercept_step)) / 2)
        slopes = slopes - slope_step / damping
        sigmoid_intercepts = sigmoid_intercepts - intercept_step / damping
    return slopes, sigmoid_intercepts


def compute_coupled_probabilities(
    decision_values: Array, slopes: Array, sigmoid_intercepts: Array, class_count: int
) -> Array:
    """Couple pairwise probabilities into class probabilities.

    With r_ij the probability of class i against class j, the result is the p on the simplex that minimises the
    sum of (r_ji p_i - r_ij p_j)^2.

    Parameters
    ----------
    decision_values
        The outputs of the one-against-one SVMs, shape (n_clips, n_pairs).
    slopes, sigmoid_intercepts
        The result of `fit_sigmoids`, each of shape (n_pairs,).
    class_count
        The number of classes.

    Returns
    -------
    ndarray
        The probabilities, shape (n_clips, n_classes).
    """
    clip_count = len(decision_values)
    first_classes, second_classes = np.triu_indices(class_count, 1)
    first_class_probabilities = expit(slopes * decision_values + sigmoid_intercepts).clip(1e-7, 1 - 1e-7)
    pairwise_probabilities = np.zeros((clip_count, class_count, class_count))
    pairwise_probabilities[:, first_classes, second_classes] = first_class_probabilities
    pairwise_probabilities[:, second_classes, first_classes] = (
        1 - pairwise_probabilities[:, first_classes, second_classes]
    )
    quadratic_form = -pairwise_probabilities * pairwise_probabilities.transpose(0, 2, 1)
    diagonal_indices = np.arange(class_count)
    quadratic_form[:, diagonal_indices, diagonal_indices] = (pairwise_probabilities**2).sum(axis=1)
    # The objective is `p @ quadratic_form @ p`. Subject to `sum(p) == 1`, its minimiser is proportional to the
    # solution of `quadratic_form @ p == 1`, but `quadratic_form` can be singular. Adding 1 to every entry makes the
    # matrix invertible, and adds only the constant `sum(p) ** 2` to the objective.
    unnormalized_probabilities = np.linalg.solve(quadratic_form + 1, np.ones((clip_count, class_count, 1)))[
        ..., 0
    ].clip(1e-12)
    return unnormalized_probabilities / unnormalized_probabilities.sum(axis=1, keepdims=True)
