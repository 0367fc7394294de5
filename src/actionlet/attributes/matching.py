"""Comparison of attribute scores with class signatures and with the true attributes.

A class's signature is its row of the attribute table.
"""

import numpy as np

from actionlet.core import Array

# Added to each attribute's standard deviation before the scores are divided by it. A rare attribute has a small
# standard deviation, so the division would otherwise amplify the noise of that attribute's detector.
STD_SMOOTHING = 0.1


def compute_signature_similarities(
    attribute_scores: Array, signatures: Array, training_signatures: Array
) -> Array:
    """Compute the cosine similarity between each clip's attribute scores and each signature.

    Attributes are first standardised over `training_signatures`, so an attribute that few training classes have counts
    more when present than a common attribute does. An attribute that is constant in `training_signatures` cannot be
    learned, and is ignored.

    Parameters
    ----------
    attribute_scores
        Detector outputs on a scale from 0 to 1, shape (n_clips, n_attributes).
    signatures
        1 where a candidate class has an attribute and 0 elsewhere, shape (n_classes, n_attributes).
    training_signatures
        Signatures of the training classes, shape (n_training_classes, n_attributes).

    Returns
    -------
    ndarray
        Shape (n_clips, n_classes).
    """
    attribute_means = training_signatures.mean(axis=0)
    attribute_stds = training_signatures.std(axis=0)
    attribute_weights = np.where(attribute_stds > 0, 1 / (attribute_stds + STD_SMOOTHING), 0)
    standardized_scores = (attribute_scores - attribute_means) * attribute_weights
    standardized_signatures = (signatures - attribute_means) * attribute_weights
    norm_products = np.outer(
        np.linalg.norm(standardized_scores, axis=1), np.linalg.norm(standardized_signatures, axis=1)
    )
    return standardized_scores @ standardized_signatures.T / (norm_products + 1e-9)


def compute_mean_average_precision(is_present: Array, attribute_scores: Array) -> float:
    """Compute the mean over attributes of the average precision of their scores.

    Parameters
    ----------
    is_present
        Whether each clip has each attribute, shape (n_clips, n_attributes).
    attribute_scores
        Detector outputs, shape (n_clips, n_attributes).

    Returns
    -------
    float
        The mean over the attributes that some clips have and others lack, or NaN if there is no such attribute.
    """
    from sklearn.metrics import average_precision_score

    varying_columns = np.flatnonzero(is_present.any(axis=0) & ~is_present.all(axis=0))
    average_precisions = [
        average_precision_score(is_present[:, column], attribute_scores[:, column])
        for column in varying_columns
    ]
    return float(np.mean(average_precisions)) if average_precisions else np.nan
