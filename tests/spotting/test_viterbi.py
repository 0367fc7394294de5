from itertools import product

import numpy as np
import pytest

from actionlet.spotting.viterbi import Viterbi

# A chain is a sequence of states that a `Viterbi` path traverses in order. The three chains here have the states [0],
# [1, 2] and [3].
CHAIN_LENGTHS = np.array([1, 2, 1])
STATE_CHAINS = np.array([0, 1, 1, 2])
FIRST_STATES = [0, 1, 3]
LAST_STATES = [0, 2, 3]
ENTRY_COSTS = np.array([0.1, 0.7, 0.4])


def search_exhaustively(emission_scores):
    """Return the best log score among all state paths, and the chain index of each frame on that path."""
    frame_count, state_count = emission_scores.shape
    transition_scores = np.where(np.eye(state_count), 0, -np.inf)
    # States 1 and 2 are consecutive in chain 1, so advancing from state 1 to state 2 has no cost.
    transition_scores[1, 2] = 0
    for last_state, first_state in product(LAST_STATES, FIRST_STATES):
        entry_score = -ENTRY_COSTS[STATE_CHAINS[first_state]]
        transition_scores[last_state, first_state] = max(
            transition_scores[last_state, first_state], entry_score
        )
    paths = np.array(
        [path for path in product(range(state_count), repeat=frame_count) if path[0] in FIRST_STATES]
    )
    path_scores = emission_scores[range(frame_count), paths].sum(axis=1)
    path_scores += transition_scores[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    path_scores -= ENTRY_COSTS[STATE_CHAINS[paths[:, 0]]]
    return path_scores.max(), STATE_CHAINS[paths[path_scores.argmax()]].tolist()


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_matches_exhaustive_search(seed):
    emission_scores = np.random.default_rng(seed).normal(0, 2, (7, 4))
    expected_score, expected_chains = search_exhaustively(emission_scores)
    search = Viterbi(CHAIN_LENGTHS, ENTRY_COSTS, history_frame_count=10)
    search.extend_paths(emission_scores[:3])
    # Advancing a copy must not affect `search`.
    search.copy_state().extend_paths(emission_scores[::-1])
    search.extend_paths(emission_scores[3:])
    reversed_chains = [
        chain_index
        for chain_index, first_frame, last_frame in search.iter_path(search.scores.argmax())
        for _ in range(first_frame, last_frame + 1)
    ]
    assert search.scores.max() == pytest.approx(expected_score)
    assert reversed_chains[::-1] == expected_chains
