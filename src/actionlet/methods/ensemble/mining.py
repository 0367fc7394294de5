"""Mining discriminative actionlets (Wang et al. 2012, section 4.1 and Algorithm 1)."""

from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.core.parallel import map_in_parallel
from actionlet.features.joint_sets import JointSet
from actionlet.methods.ensemble.coupling import compute_coupled_probabilities, fit_pairwise_svms, fit_sigmoids
from actionlet.methods.ensemble.kernels import compute_held_out_outputs
from actionlet.pipeline.folds import TrainingSplit
from actionlet.pipeline.steps import BlockEncoder, JointSetSelection


class MinedActionlet(NamedTuple):
    """A joint set that meets the mining thresholds for one class.

    Its score for a clip is the sum of its joints' log probabilities of the class (Wang et al. 2012, equation 3).

    Attributes
    ----------
    joint_indices
        The joints of the set, in ascending order.
    confidence
        The maximum score over the clips of the class (Wang et al. 2012, equation 4).
    ambiguity
        The mean score over the clips of the other classes (Wang et al. 2012, equation 5).
    separation
        The difference between the mean scores inside and outside the class, divided by the square root of the sum of
        the two score variances. If the number of actionlets is limited, those with the highest separation are
        retained.
    """

    joint_indices: tuple[int, ...]
    confidence: float
    ambiguity: float
    separation: float


def mine_class_actionlets(
    log_probabilities: Array,
    is_positive: Array,
    min_confidence: float,
    max_ambiguity: float,
    beam_width: int | None = None,
) -> list[MinedActionlet]:
    """Find the joint sets with high `MinedActionlet.confidence` and low `MinedActionlet.ambiguity` for one class.

    Log probabilities are never positive, so adding a joint cannot raise a set's confidence. A set whose confidence is
    below `min_confidence` is therefore not extended with further joints.

    Parameters
    ----------
    log_probabilities
        Each joint's log probability of the class, shape (n_clips, n_joints).
    is_positive
        Whether each clip belongs to the class, shape (n_clips,).
    min_confidence, max_ambiguity
        The thresholds on `MinedActionlet.confidence` and `MinedActionlet.ambiguity`.
    beam_width
        The number of sets of each size that are retained and extended. If None, the search is exact.

    Returns
    -------
    list of MinedActionlet
        The actionlets, in descending order of `MinedActionlet.separation`.
    """
    positive_log_probabilities = log_probabilities[is_positive].T
    negative_mean = log_probabilities[~is_positive].mean(axis=0)
    negative_covariance = np.atleast_2d(np.cov(log_probabilities[~is_positive].T, bias=True))
    single_joint_sets = np.eye(log_probabilities.shape[1])
    actionlets: list[MinedActionlet] = []
    # Each row of `candidate_masks` is the indicator vector of one joint set.
    candidate_masks = single_joint_sets
    while len(candidate_masks):
        candidate_masks = candidate_masks[
            (candidate_masks @ positive_log_probabilities).max(axis=1) >= min_confidence
        ]
        positive_scores = candidate_masks @ positive_log_probabilities
        ambiguities = candidate_masks @ negative_mean
        negative_variances = ((candidate_masks @ negative_covariance) * candidate_masks).sum(axis=1)
        variances = positive_scores.var(axis=1) + negative_variances
        separations = (positive_scores.mean(axis=1) - ambiguities) / np.sqrt(variances + 1e-12)
        beam_indices = np.argsort(-separations, kind="stable")[:beam_width]
        actionlets += [
            MinedActionlet(
                joint_indices=tuple(np.flatnonzero(candidate_masks[index]).tolist()),
                confidence=positive_scores[index].max(),
                ambiguity=ambiguities[index],
                separation=separations[index],
            )
            for index in beam_indices
            if ambiguities[index] <= max_ambiguity
        ]
        beam_masks = candidate_masks[beam_indices]
        # The next candidates are each joint set in `beam_masks`, extended by each joint that the set does not
        # contain.
        candidate_masks = _remove_duplicate_rows((beam_masks[:, None] + single_joint_sets)[beam_masks == 0])
    return sorted(actionlets, key=lambda actionlet: -actionlet.separation)


def _remove_duplicate_rows(matrix: Array) -> Array:
    """Return the distinct rows of `matrix`, in order of first occurrence."""
    index_by_content = {row.tobytes(): index for index, row in enumerate(matrix)}
    return matrix[list(index_by_content.values())]


def mine_actionlet_pool(
    log_probabilities: Array,
    class_indices: Array,
    min_confidence: float,
    max_ambiguity: float,
    max_actionlets_per_class: int,
) -> JointSetSelection:
    """Mine for each class the actionlets with the highest `MinedActionlet.separation`.

    If no joint set meets the thresholds for a class, the single joint with the highest confidence is used for that
    class.

    Parameters
    ----------
    log_probabilities
        Each joint's log probability of each class, shape (n_clips, n_classes, n_joints).
    class_indices
        The class of each clip, shape (n_clips,).
    min_confidence, max_ambiguity
        The thresholds on `MinedActionlet.confidence` and `MinedActionlet.ambiguity`.
    max_actionlets_per_class
        The maximum number of actionlets for one class. It is also the beam width of the search.

    Returns
    -------
    dict
        For each joint set, the indices of the classes for which it was mined.
    """
    classes_by_joint_set: JointSetSelection = {}
    for class_index in range(log_probabilities.shape[1]):
        class_log_probabilities = log_probabilities[:, class_index]
        is_positive = class_indices == class_index
        actionlets = mine_class_actionlets(
            class_log_probabilities,
            is_positive,
            min_confidence,
            max_ambiguity,
            beam_width=max_actionlets_per_class,
        )
        joint_sets = [actionlet.joint_indices for actionlet in actionlets[:max_actionlets_per_class]]
        if not joint_sets:
            most_confident_joint = int(class_log_probabilities[is_positive].max(axis=0).argmax())
            joint_sets = [(most_confident_joint,)]
        for joint_set in joint_sets:
            classes_by_joint_set.setdefault(joint_set, []).append(class_index)
    return classes_by_joint_set


def select_mined_sets(
    training_split: TrainingSplit,
    encode_blocks: BlockEncoder,
    *,
    cost: float,
    min_confidence: float,
    max_ambiguity: float,
    per_class: int,
) -> JointSetSelection:
    """Fit SVMs on each joint separately, and mine actionlets from their held-out class probabilities.

    Parameters
    ----------
    training_split
        The training data and its folds.
    encode_blocks
        The function from joint sets to the training clips' blocks.
    cost
        The SVMs' penalty C on training errors.
    min_confidence, max_ambiguity
        The thresholds on `MinedActionlet.confidence` and `MinedActionlet.ambiguity`.
    per_class
        The maximum number of actionlets for one class.

    Returns
    -------
    dict
        For each joint set, the indices of the classes for which it was mined.
    """
    single_joint_sets = tuple((joint_index,) for joint_index in range(len(training_split.samples.skeleton)))
    blocks = encode_blocks(single_joint_sets)
    class_count = len(training_split.class_targets)
    held_out_classes = training_split.class_indices[np.concatenate(training_split.folds)]

    def compute_log_probabilities(joint_set: JointSet) -> Array:
        """Return the held-out log probabilities of SVMs on `joint_set`, shape (n_held_out_clips, n_classes)."""
        block_indices = [
            index for index, block_joint_set in enumerate(blocks.joint_sets) if block_joint_set == joint_set
        ]
        prior_weights = blocks.prior_weights[block_indices]
        kernel_weights = prior_weights / (prior_weights @ blocks.variances[block_indices])
        kernel = np.tensordot(kernel_weights.astype(np.float32), blocks.kernels[block_indices], 1)

        def fit_on_rows(rows: Array) -> tuple[Array, Array]:
            """Fit one-against-one SVMs on the clips at `rows`."""
            return fit_pairwise_svms(
                kernel[rows][:, rows], training_split.class_indices[rows], class_count, cost
            )

        decision_values = compute_held_out_outputs(kernel, fit_on_rows, training_split)
        slopes, sigmoid_intercepts = fit_sigmoids(decision_values, held_out_classes, class_count)
        return np.log(compute_coupled_probabilities(decision_values, slopes, sigmoid_intercepts, class_count))

    log_probabilities = np.stack(
        map_in_parallel(compute_log_probabilities, single_joint_sets, "Joint SVMs"), axis=2
    )
    return mine_actionlet_pool(log_probabilities, held_out_classes, min_confidence, max_ambiguity, per_class)
