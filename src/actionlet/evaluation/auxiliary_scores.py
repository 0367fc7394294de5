"""The scores that an evaluation reports, besides accuracy, for a model that detects attributes.

An attribute is a binary property that several classes share. An `AttributeTable` lists each class's attributes.
"""

import numpy as np
from msgspec.structs import replace

from actionlet.attributes.matching import compute_mean_average_precision
from actionlet.core import Array
from actionlet.estimator.attribute_classifier import DescribedClassifier, compute_attribute_scores
from actionlet.estimator.base import ClipClassifier
from actionlet.estimator.batching import apply_in_batches
from actionlet.methods.daal.estimator import ATTRIBUTE_WEIGHTS, DAAL
from actionlet.pipeline.preprocessing import Samples


def compute_auxiliary_scores(estimator: ClipClassifier, samples: Samples, labels: Array) -> dict[str, float]:
    """Score attribute detection and, for a `DAAL` estimator, the accuracy with each value of its `evidence` parameter.

    Parameters
    ----------
    estimator
        A fitted estimator.
    samples
        The preprocessed test clips.
    labels
        The test clips' true labels, shape (n_clips,).

    Returns
    -------
    dict
        "attribute_map" is the mean average precision of attribute detection. For a `DAAL` estimator,
        "from_activations", "from_attributes" and "from_both" are the accuracies when classifying from the network's
        activations, from the detected attributes, and from both. Empty for an estimator without attributes.
    """
    zero_shot_head = estimator.descriptions_
    if not isinstance(estimator, DescribedClassifier) or zero_shot_head is None:
        return {}
    true_attributes = zero_shot_head.table.for_classes(labels).marks
    [attribute_scores] = apply_in_batches(estimator, samples, compute_attribute_scores)
    metrics_by_name = {"attribute_map": compute_mean_average_precision(true_attributes, attribute_scores)}
    if isinstance(estimator, DAAL):
        for evidence, attribute_weight in ATTRIBUTE_WEIGHTS.items():
            decision = replace(zero_shot_head, attribute_weight=attribute_weight).compute_decision(
                estimator.get_fitted_model(), samples
            )
            predicted_labels = estimator.classes_[decision.probabilities.argmax(axis=1)]
            metrics_by_name[f"from_{evidence}"] = float(np.mean(predicted_labels == labels))
    return metrics_by_name
