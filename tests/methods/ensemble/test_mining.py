"""Tests of actionlet mining."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from actionlet.methods.ensemble.mining import mine_actionlet_pool, mine_class_actionlets

# The default thresholds of `ActionletEnsemble` on a joint set's log probability of a class. The maximum over the
# class's clips must be at least `MIN_CONFIDENCE`, and the mean over the other clips at most `MAX_AMBIGUITY`.
MIN_CONFIDENCE = -1
MAX_AMBIGUITY = -2


def search_joint_sets_exhaustively(log_probabilities, is_positive):
    """Return every joint set that meets `MIN_CONFIDENCE` and `MAX_AMBIGUITY`, by trying all subsets of the joints.

    This evaluates equations 3 to 5 of Wang et al. 2012 directly.
    """
    joint_count = log_probabilities.shape[1]
    joint_sets = []
    for set_size in range(1, joint_count + 1):
        for joint_set in combinations(range(joint_count), set_size):
            scores = log_probabilities[:, joint_set].sum(axis=1)
            if scores[is_positive].max() >= MIN_CONFIDENCE and scores[~is_positive].mean() <= MAX_AMBIGUITY:
                joint_sets.append(joint_set)
    return joint_sets


@given(st.integers(0, 10_000))
def test_mine_class_actionlets_without_beam_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    is_positive = np.arange(30) < 8
    probabilities = np.where(is_positive[:, None], rng.beta(4, 1.5, (30, 7)), rng.beta(2, 2, (30, 7)))
    log_probabilities = np.log(probabilities)
    expected_joint_sets = search_joint_sets_exhaustively(log_probabilities, is_positive)
    actionlets = mine_class_actionlets(log_probabilities, is_positive, MIN_CONFIDENCE, MAX_AMBIGUITY)
    assert expected_joint_sets
    assert sorted(actionlet.joint_indices for actionlet in actionlets) == sorted(expected_joint_sets)


def test_mine_actionlet_pool_is_bounded_and_contains_discriminative_joints():
    rng = np.random.default_rng(0)
    class_indices = np.arange(60) % 3
    log_probabilities = np.log(rng.uniform(0.2, 0.45, (60, 3, 12)))
    discriminative_joint_by_class = {0: 0, 1: 2, 2: 4}
    for class_index, joint_index in discriminative_joint_by_class.items():
        probabilities = np.where(class_indices == class_index, 0.9, 0.05)
        log_probabilities[:, class_index, joint_index] = np.log(probabilities) - rng.random(60) / 10
    classes_by_joint_set = mine_actionlet_pool(
        log_probabilities, class_indices, MIN_CONFIDENCE, MAX_AMBIGUITY, max_actionlets_per_class=4
    )
    assert 3 <= len(classes_by_joint_set) <= 12
    for joint_set, mined_class_indices in classes_by_joint_set.items():
        for class_index in mined_class_indices:
            assert discriminative_joint_by_class[class_index] in joint_set
