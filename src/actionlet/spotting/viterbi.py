"""Incremental Viterbi search over left-to-right chains of states, in constant memory.

Each state stores the frame at which its best path entered the state's chain. For each recent frame, `best_exits` stores
which chain the paths that entered at that frame came from (token passing: Young, Russell and Thornton 1989). No table
with a back pointer for every state and frame is needed, so a path may have any length.
"""

from collections import deque
from collections.abc import Iterator
from copy import copy

import numpy as np

from actionlet.core import Array


class Viterbi:
    """The best path into each state, updated frame by frame.

    A path stays in its state or advances to the next one. From the last state of any chain, it may enter the first
    state of any chain at that chain's entry cost.
    Backtracking is limited to the last `history_frame_count` frames.
    """

    def __init__(self, chain_lengths: Array, entry_costs: Array, history_frame_count: int) -> None:
        self.state_chains = np.arange(len(chain_lengths)).repeat(chain_lengths)
        self.last_states = np.cumsum(chain_lengths) - 1
        self.first_states = self.last_states - chain_lengths + 1
        self.entry_costs = entry_costs
        self.frame_count = 0
        # For each state: the log score of the best path into it, and the frame at which that path entered the chain.
        self.scores = np.full(len(self.state_chains), -np.inf)
        self.entry_frames = np.zeros(len(self.state_chains), np.int64)
        # For each recent frame t: of the paths that are in a chain's last state at frame t - 1, the one with the
        # highest score, stored as that chain's index and the frame at which the path entered that chain.
        self.best_exits: deque[tuple[int, int]] = deque(maxlen=history_frame_count)

    def extend_paths(self, emission_scores: Array) -> None:
        """Extend the paths with the log scores `emission_scores`, shape (n_frames, n_states)."""
        incoming_scores = np.empty_like(self.scores)
        incoming_entry_frames = np.empty_like(self.entry_frames)
        for frame_emission_scores in emission_scores:
            exit_scores = self.scores[self.last_states]
            exit_chain = int(exit_scores.argmax())
            self.best_exits.append((exit_chain, int(self.entry_frames[self.last_states[exit_chain]])))
            incoming_scores[1:] = self.scores[:-1]
            incoming_entry_frames[1:] = self.entry_frames[:-1]
            best_exit_score = exit_scores[exit_chain] if self.frame_count else 0
            incoming_scores[self.first_states] = best_exit_score - self.entry_costs
            incoming_entry_frames[self.first_states] = self.frame_count
            self.entry_frames = np.where(
                incoming_scores > self.scores, incoming_entry_frames, self.entry_frames
            )
            self.scores = np.maximum(incoming_scores, self.scores) + frame_emission_scores
            self.frame_count += 1

    def copy_state(self) -> Viterbi:
        """Return a copy on which `extend_paths` can be called without changing this object."""
        search = copy(self)
        search.best_exits = copy(self.best_exits)
        return search

    def iter_path(self, state: int) -> Iterator[tuple[int, int, int]]:
        """Yield (chain_index, first_frame, last_frame) for each segment of the best path into `state`, latest first."""
        chain_index = int(self.state_chains[state])
        first_frame_index = int(self.entry_frames[state])
        last_frame_index = self.frame_count - 1
        while True:
            yield chain_index, first_frame_index, last_frame_index
            if first_frame_index == 0 or self.frame_count - first_frame_index > len(self.best_exits):
                return
            last_frame_index = first_frame_index - 1
            chain_index, first_frame_index = self.best_exits[first_frame_index - self.frame_count]
