"""Incremental decoding of per-frame state probabilities into action segments.

Each class is a left-to-right chain of states, with one state for each phase (consecutive part) of the action.
Chain 0 is background, which means that no action is in progress.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.spotting.frame_features import SPOTTING_FPS
from actionlet.spotting.scorers import Scorer
from actionlet.spotting.viterbi import Viterbi

# Added to each state probability before the logarithm. Otherwise, a probability of 0 in a single frame would give a log
# score of minus infinity to every path through that state.
PROBABILITY_FLOOR = 0.002
# Each state's probability is divided by `prior ** PRIOR_EXPONENT`, where `prior` is the fraction of the training frames
# in that state. This offsets the classifier's bias towards frequent states. An exponent of 1 would favour rare states
# too much.
PRIOR_EXPONENT = 0.5
# Added to the log score of background. Each state's probability is divided by a power of the state's frequency in the
# training frames (see `PRIOR_EXPONENT`). Background is frequent, so that division lowers its score relative to the
# other states, and this bias partly compensates.
BACKGROUND_LOG_BIAS = 0.3
# Number of recent frames (120 s) whose state probabilities `SegmentDecoder` retains. For a longer segment, the
# probabilities in `DecodedSegment` are computed from the retained frames only.
HISTORY_FRAME_COUNT = 120 * SPOTTING_FPS
# Two segments of the same static class (a sustained pose, such as sitting) are merged if their gap has fewer than this
# many frames (1 s).
MAX_STATIC_GAP_FRAME_COUNT = SPOTTING_FPS


class DecodedSegment(NamedTuple):
    """The frames from `first_frame` to `last_frame` inclusive, which the best Viterbi path spends in one chain.

    A chain is the sequence of states that models one class, with one state for each phase (consecutive part).

    `chain_probabilities` is the mean probability of every chain over those frames. `phase_peaks` is the maximum
    probability of each phase of the chain `chain_index`.
    """

    chain_index: int
    first_frame: int
    last_frame: int
    chain_probabilities: Array
    phase_peaks: Array


class SegmentDecoder:
    """Viterbi decoder for a scorer whose heads predict each frame at different lags.

    A head is one output of the scorer. At frame t, the head with lag k predicts the state of frame t - k. A frame's
    state probabilities are the mean over the heads that have predicted that frame so far.
    The probabilities are final once every head has predicted the frame.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.lags = scorer.lags
        self.phase_counts = scorer.phase_counts
        # `committed_search` has consumed only the frames whose probabilities are final, which means that the scorer has
        # predicted them at every lag in `lags`.
        self.committed_search = Viterbi(scorer.phase_counts, scorer.entry_costs, HISTORY_FRAME_COUNT)
        self.log_offsets = -PRIOR_EXPONENT * np.log(scorer.priors + 1e-4)
        self.log_offsets[0] += BACKGROUND_LOG_BIAS
        # Row i of `probability_sums` sums the scorer's predictions, over all `lags`, for frame
        # `buffer_start_frame + i`. At frame 0, lag k predicts frame -k, so `buffer_start_frame` starts negative.
        self.probability_sums = np.zeros((max(self.lags), len(scorer.priors)), np.float32)
        self.buffer_start_frame = -max(self.lags)
        self.frame_count = 0
        # `_current_search` is `committed_search` extended by the latest frames, which the scorer has not yet predicted
        # at every lag.
        self._current_search = self.committed_search
        self._best_state = 0
        self._last_emitted_frame = -1

    def append_scores(self, head_probabilities: Array) -> None:
        """Extend the search with `head_probabilities`, shape (n_frames, n_lags, n_states)."""
        new_frame_count = len(head_probabilities)
        retained_sums = self.probability_sums[-HISTORY_FRAME_COUNT:]
        new_sums = np.zeros((new_frame_count, retained_sums.shape[1]), np.float32)
        self.probability_sums = np.concatenate([retained_sums, new_sums])
        self.frame_count += new_frame_count
        self.buffer_start_frame = self.frame_count - len(self.probability_sums)
        for head_index, lag in enumerate(self.lags):
            buffer_rows = slice(len(retained_sums) - lag, len(self.probability_sums) - lag)
            self.probability_sums[buffer_rows] += head_probabilities[:, head_index]
        start_frame = self.committed_search.frame_count
        probabilities = self._compute_probabilities(start_frame, self.frame_count - min(self.lags))
        emission_scores = np.log(probabilities + PROBABILITY_FLOOR) + self.log_offsets
        final_frame_count = max(self.frame_count - max(self.lags) - start_frame, 0)
        self.committed_search.extend_paths(emission_scores[:final_frame_count])
        self._current_search = self.committed_search.copy_state()
        self._current_search.extend_paths(emission_scores[final_frame_count:])
        self._best_state = int(self._current_search.scores.argmax())

    def close(self) -> None:
        """End the stream, which constrains the best path to end in the last state of a chain."""
        search = self._current_search = self.committed_search
        self._best_state = int(search.last_states[search.scores[search.last_states].argmax()])

    def pop_completed_segments(self, end_timeout_frames: int | None) -> list[DecodedSegment]:
        """Return the unemitted segments that ended at least `end_timeout_frames` frames ago, or all if that is None."""
        # The path is traversed from the latest segment to the earliest. Once one segment is completed (`segments` is
        # non-empty), all remaining segments ended earlier, so they count as completed too.
        segments: list[DecodedSegment] = []
        for chain_index, first_frame, last_frame in self._iter_merged_path():
            is_static = self.phase_counts[chain_index] == 1
            if self._is_emitted(first_frame, last_frame, is_static):
                break
            frames_since_end = self._current_search.frame_count - 1 - last_frame
            if (
                end_timeout_frames is None
                or segments
                or frames_since_end >= max(end_timeout_frames, MAX_STATIC_GAP_FRAME_COUNT if is_static else 0)
            ):
                first_new_frame = max(first_frame, self._last_emitted_frame + 1)
                segments.append(self._make_segment(chain_index, first_new_frame, last_frame))
        if segments:
            self._last_emitted_frame = segments[0].last_frame
        return segments[::-1]

    def get_current_segment(self) -> tuple[DecodedSegment, float]:
        """Return the last segment of the best Viterbi path, and the completed fraction of its action, from 0 to 1.

        The segment's `chain_probabilities` and `phase_peaks` are computed from its last four frames only.
        """
        chain_index, first_frame, last_frame = next(self._current_search.iter_path(self._best_state))
        phase_count = self.phase_counts[chain_index]
        first_state = self._current_search.first_states[chain_index]
        phase_index = self._best_state - first_state
        # `progress` is the probability-weighted mean index of the current phase and its adjacent phases, scaled to the
        # range 0 to 1. A chain with one phase has a progress of 0 for background, and otherwise 1.
        phase_probabilities = self._compute_probabilities(last_frame, last_frame + 1)[0, first_state:][
            :phase_count
        ]
        phase_weights = phase_probabilities * (np.abs(np.arange(phase_count) - phase_index) <= 1) + 1e-9
        if phase_count > 1:
            progress = (phase_weights @ np.arange(phase_count) / phase_weights.sum()) / (phase_count - 1)
        else:
            progress = float(chain_index > 0)
        segment = self._make_segment(chain_index, max(first_frame, last_frame - 3), last_frame)
        return segment._replace(first_frame=first_frame), float(progress)

    def _compute_probabilities(self, start_frame: int, stop_frame: int) -> Array:
        """Return the state probabilities of the retained frames from `start_frame` up to `stop_frame`, exclusive."""
        buffer_start_frame = self.buffer_start_frame
        probability_sums = self.probability_sums[
            max(start_frame - buffer_start_frame, 0) : stop_frame - buffer_start_frame
        ]
        return probability_sums / probability_sums.sum(axis=1, keepdims=True)

    def _is_emitted(self, first_frame: int, last_frame: int, is_static: bool) -> bool:
        """Return whether a segment was already emitted, given that later frames may have shifted its boundaries.

        A segment of a non-static class counts as emitted if its midpoint is at or before `_last_emitted_frame`. A
        static segment that starts at or before `_last_emitted_frame` counts as emitted unless it ends more than
        `MAX_STATIC_GAP_FRAME_COUNT` frames after that frame.
        """
        if not is_static:
            return (first_frame + last_frame) / 2 <= self._last_emitted_frame
        tolerance_frame_count = MAX_STATIC_GAP_FRAME_COUNT if first_frame <= self._last_emitted_frame else 0
        return last_frame - tolerance_frame_count <= self._last_emitted_frame

    def _iter_merged_path(self) -> Iterator[tuple[int, int, int]]:
        """Yield (chain_index, first_frame, last_frame) of the best path's action segments, latest first.

        Consecutive segments of one static class are merged across gaps shorter than `MAX_STATIC_GAP_FRAME_COUNT`.
        """
        segments = (segment for segment in self._current_search.iter_path(self._best_state) if segment[0])
        segment = next(segments, None)
        while segment:
            chain_index, first_frame, last_frame = segment
            previous_segment = next(segments, None)
            if (
                previous_segment
                and previous_segment[0] == chain_index
                and self.phase_counts[chain_index] == 1
                and first_frame - previous_segment[2] < MAX_STATIC_GAP_FRAME_COUNT
            ):
                segment = (chain_index, previous_segment[1], last_frame)
            else:
                yield segment
                segment = previous_segment

    def _make_segment(self, chain_index: int, first_frame: int, last_frame: int) -> DecodedSegment:
        """Summarise the state probabilities from `first_frame` to `last_frame` as a segment."""
        probabilities = self._compute_probabilities(first_frame, last_frame + 1)
        first_states = self.committed_search.first_states
        first_state = first_states[chain_index]
        phase_peaks = probabilities[:, first_state : first_state + self.phase_counts[chain_index]].max(axis=0)
        chain_probabilities = np.add.reduceat(probabilities.mean(axis=0), first_states)
        return DecodedSegment(chain_index, first_frame, last_frame, chain_probabilities, phase_peaks)
