"""The default recogniser's weights for blocks of joint features, estimated from the class labels."""

import numpy as np

from actionlet.core import Array
from actionlet.pipeline.folds import TrainingSplit
from actionlet.pipeline.linear_classifier import FeatureBlocks

# `compute_class_correlation_weights` estimates, for each block of features, the fraction of its variance that the class
# explains. To reduce noise, it averages that estimate (with weight n, the clip count minus the class count) and the
# mean estimate of all blocks (with this weight).
PRIOR_CLIP_COUNT = 10
# `compute_class_correlation_weights` weights each block of features by the fraction of its variance that the class
# explains, plus this constant so that the factor is never 0. A block with a low fraction may be the only block that
# separates two classes, such as a left and a right kick.
MIN_CORRELATION = 0.03


def compute_class_correlation_weights(blocks: FeatureBlocks, training_split: TrainingSplit) -> Array:
    """Weight each block by its intraclass correlation: the fraction of its variance that the class explains.

    The estimate is that of a one-way analysis of variance (Shrout and Fleiss 1979, ICC(1)), summed over features.

    Parameters
    ----------
    blocks
        The encoded training clips.
    training_split
        The training data, which gives each clip's class.

    Returns
    -------
    ndarray
        `blocks.prior_weights` times the correlations, which are first shrunk towards their mean (see
        `PRIOR_CLIP_COUNT`) and increased by `MIN_CORRELATION`, shape (n_blocks,). With one class, or one clip
        for each class, the correlation is undefined and the result is `blocks.prior_weights`.
    """
    clip_count = len(blocks.features)
    class_count = len(training_split.class_targets)
    if not 1 < class_count < clip_count:
        return blocks.prior_weights
    class_mean_offsets = blocks.class_means - blocks.mean
    between_sum_of_squares = training_split.class_sizes @ np.vecdot(class_mean_offsets, class_mean_offsets)
    degrees_of_freedom = clip_count - class_count
    within_variance = (clip_count * blocks.variances - between_sum_of_squares) / degrees_of_freedom
    between_variance = (
        np.maximum(between_sum_of_squares - (class_count - 1) * within_variance, 0) / clip_count
    )
    correlations = between_variance / (between_variance + np.maximum(within_variance, 0) + 1e-12)
    estimate_weight = degrees_of_freedom / (degrees_of_freedom + PRIOR_CLIP_COUNT)
    shrunk_correlations = estimate_weight * correlations + (1 - estimate_weight) * correlations.mean()
    return blocks.prior_weights * (shrunk_correlations + MIN_CORRELATION)
