"""Conversion of decoded segments to events.

The clip classifier scores each segment as a trimmed clip. Its result is combined with the frame scores and with the
neighbouring events to give the event's label and probability.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from actionlet.core import Array, Clip
from actionlet.spotting.class_statistics import MAX_SET_GAP_SECONDS, NO_CLASS_INDEX, EventTiming
from actionlet.spotting.decoder import DecodedSegment
from actionlet.spotting.events import Event
from actionlet.spotting.protocol import SpottingClassifier

# Default minimum probability of a reported event. At 0.5, a reported event is more likely true than false.
DEFAULT_THRESHOLD = 0.5
# `EventRescorer` chooses a segment's class from one logit for each class. This is the weight, in that logit, of the
# class's mean per-frame probability over the segment.
FRAME_WEIGHT = 4.0
# Weight of the clip classifier's log probability for a class, in the logits from which `EventRescorer` chooses a
# segment's class. The other term of each logit has the weight `FRAME_WEIGHT`.
CLIP_WEIGHT = 0.35
# Maximum number of earlier events, and of later events, in the median duration to which `_compute_log_duration_ratios`
# compares an event's duration.
NEIGHBOR_COUNT = 3


class EventFeatures(NamedTuple):
    """The inputs, or the weights, of the logistic model that gives an event's probability.

    A set is a series of events whose gaps are shorter than `MAX_SET_GAP_SECONDS`.

    Attributes
    ----------
    log_mean_phase_peak, log_min_phase_peak
        Logarithms of the mean and the minimum of `DecodedSegment.phase_peaks`, which has the highest probability that
        each phase (consecutive part) of the action reaches in the segment.
    log_clip_probability
        Logarithm of the clip classifier's probability for the event's class.
    log_novelty
        Logarithm of the segment's dissimilarity from the trained classes (`Prediction.novelty`).
    log_class_count
        Logarithm of the number of action classes that the decoder distinguishes, excluding background.
    log_duration_ratio
        `min(log(duration / median_duration), 0)` times `EventTiming.repeat_probability`, where `median_duration` is the
        median over the event and up to `NEIGHBOR_COUNT` events on each side in the same set.
    neighbor_support
        `max(p - 1 / n_classes, 0)` times `EventTiming.repeat_probability`, where `p` is the probability of the event's
        class given only the other events in the set.
    annotated_fraction
        Fraction of the untrimmed training recordings that events cover.
    has_background_class
        1 if the model has a background class, and otherwise 0.
    bias
        The constant term.
    """

    log_mean_phase_peak: float = 0.0
    log_min_phase_peak: float = 0.0
    log_clip_probability: float = 0.0
    log_novelty: float = 0.0
    log_class_count: float = 0.0
    log_duration_ratio: float = 0.0
    neighbor_support: float = 0.0
    annotated_fraction: float = 0.0
    has_background_class: float = 0.0
    bias: float = 1.0


# An event's logit is the dot product of its features and `SKELETON_WEIGHTS`, for a model with a skeleton.
# docs/spotting.md describes how the weights were tuned.
SKELETON_WEIGHTS = EventFeatures(
    log_mean_phase_peak=1.2,
    log_min_phase_peak=0.4,
    log_novelty=-1.0,
    log_class_count=0.8,
    log_duration_ratio=5.0,
    neighbor_support=4.5,
    annotated_fraction=1.6,
    has_background_class=0.8,
    bias=0.5,
)
# The weights for a depth-only model. Its frame scorer (`DepthScorer`) detects movement but not classes, so an event's
# probability depends only on the clip classifier's probability and novelty.
DEPTH_WEIGHTS = EventFeatures(log_clip_probability=1.0, log_novelty=-2.0, bias=2.5)


class EventRescorer:
    """Assign labels and probabilities to one person's segments.

    The rescorer retains the latest events between calls, because the events of a set (a series of events with gaps
    shorter than `MAX_SET_GAP_SECONDS`) tend to have the same class.

    Parameters
    ----------
    model
        The fitted clip classifier.
    timing
        Event statistics of the model's training set.
    chain_classes
        Class index of each decoder chain (the sequence of states that models one class), shape (n_chains,). It is
        `NO_CLASS_INDEX` for background, and for the movement chain of `DepthScorer`.
    """

    def __init__(self, model: SpottingClassifier, timing: EventTiming, chain_classes: Array) -> None:
        self.model = model
        self.timing = timing
        self.chain_classes = chain_classes
        self.weights = SKELETON_WEIGHTS if model.inputs_.skeleton else DEPTH_WEIGHTS
        self._recent_spans: deque[Array] = deque(maxlen=NEIGHBOR_COUNT)
        # Unnormalised class probabilities of the latest segment, given that segment and all earlier ones.
        self._forward_probabilities = np.ones(len(model.classes_))

    def rescore_segments(
        self, segments: Sequence[DecodedSegment], spans: Sequence[Array], clips: Sequence[Clip]
    ) -> list[Event]:
        """Convert the person's next segments to events.

        Parameters
        ----------
        segments
            Decoded segments in chronological order.
        spans
            Start and end of each segment in seconds, each of shape (2,).
        clips
            The raw frames of each segment.

        Returns
        -------
        list of Event
            One event, of any probability, for each segment that is not classified as background.
        """
        # `model.sample` fills in briefly missing joints. Passing `clips` directly to `model.decide` could instead
        # refit the model without those joints.
        clip_probabilities, novelties = self.model.decide(self.model.sample(clips))
        frame_scores = self._compute_frame_scores(segments)
        logits = CLIP_WEIGHT * np.log(clip_probabilities + 1e-4) + FRAME_WEIGHT * frame_scores
        likelihoods = softmax(logits, axis=-1)
        recent_span_count = len(self._recent_spans)
        all_spans = np.array([*self._recent_spans, *spans])
        gap_seconds = all_spans[1:, 0] - all_spans[:-1, 1]
        is_set_continuation = np.r_[False, gap_seconds < MAX_SET_GAP_SECONDS]
        durations = np.ptp(all_spans, axis=1)
        log_duration_ratios = _compute_log_duration_ratios(durations, is_set_continuation)[recent_span_count:]
        class_priors = self._run_forward_backward(likelihoods, is_set_continuation[recent_span_count:])
        background_index = self.model.model_.training_set.background_index
        chance_probability = 1 / class_priors.shape[1]
        repeat_probability = self.timing.repeat_probability
        events = []
        for row, segment in enumerate(segments):
            class_index = int((likelihoods[row] * class_priors[row]).argmax())
            if class_index == background_index:
                continue
            # The constants added inside `np.log` bound each logarithm from below. Otherwise, one input near zero would
            # dominate the weighted sum of `event_features`, which is the logit of the event's probability.
            event_features = EventFeatures(
                log_mean_phase_peak=np.log(segment.phase_peaks.mean() + 0.01),
                log_min_phase_peak=np.log(segment.phase_peaks.min() + 0.005),
                log_clip_probability=np.log(clip_probabilities[row, class_index] + 0.01),
                log_novelty=np.log(novelties[row] + 0.05),
                log_class_count=np.log(len(self.chain_classes) - 1),
                log_duration_ratio=repeat_probability * log_duration_ratios[row],
                neighbor_support=repeat_probability
                * max(class_priors[row, class_index] - chance_probability, 0),
                annotated_fraction=self.timing.annotated_fraction,
                has_background_class=background_index is not None,
            )
            # A zero-shot class is defined by attributes and has no training clips, so it has no `timing.margins` row.
            margins = self.timing.margins[class_index] if class_index < len(self.timing.margins) else 0
            start, end = (spans[row] + margins).tolist()
            events.append(
                Event(
                    label=self.model.classes_.tolist()[class_index],
                    start=start,
                    end=end,
                    probability=float(expit(np.dot(event_features, self.weights))),
                    person=clips[row].person,
                    novelty=float(novelties[row]),
                )
            )
        self._recent_spans.extend(spans)
        return events

    def _run_forward_backward(self, likelihoods: Array, is_set_continuation: Array) -> Array:
        """Return each segment's class probabilities given only the other segments, shape (n_segments, n_classes).

        The classes of consecutive segments are modelled as a Markov chain. If `is_set_continuation` is True for a
        segment, it copies the previous segment's class with probability `timing.repeat_probability`. In all other
        cases, its class is drawn uniformly. The forward pass continues from the previous call.
        """
        class_count = likelihoods.shape[1]

        def apply_transition(probabilities: Array, row: int) -> Array:
            """Apply the Markov transition between segments `row - 1` and `row` to unnormalised `probabilities`."""
            repeat_probability = self.timing.repeat_probability * is_set_continuation[row]
            return (
                repeat_probability * probabilities / probabilities.sum()
                + (1 - repeat_probability) / class_count
            )

        forward_messages = np.empty_like(likelihoods)
        for row, segment_likelihoods in enumerate(likelihoods):
            forward_messages[row] = apply_transition(self._forward_probabilities, row)
            self._forward_probabilities = forward_messages[row] * segment_likelihoods
        backward_messages = np.ones_like(likelihoods)
        for row in range(len(likelihoods) - 1, 0, -1):
            backward_messages[row - 1] = apply_transition(backward_messages[row] * likelihoods[row], row)
        return forward_messages * backward_messages / np.vecdot(forward_messages, backward_messages)[:, None]

    def _compute_frame_scores(self, segments: Sequence[DecodedSegment]) -> Array:
        """Return each class's mean frame probability in each segment, shape (n_segments, n_classes).

        A class that is not in `chain_classes`, such as a zero-shot class, has no frame probabilities. It gets the
        segment's highest `chain_probabilities` value, excluding background.
        """
        chain_probabilities = np.array([segment.chain_probabilities for segment in segments])
        max_action_probabilities = chain_probabilities[:, 1:].max(axis=1, keepdims=True)
        class_scores = max_action_probabilities.repeat(len(self.model.classes_), axis=1)
        has_class = self.chain_classes != NO_CLASS_INDEX
        class_scores[:, self.chain_classes[has_class]] = chain_probabilities[:, has_class]
        background_index = self.model.model_.training_set.background_index
        if has_class.any() and background_index is not None:
            class_scores[:, background_index] = chain_probabilities[:, 0]
        return class_scores


def _compute_log_duration_ratios(durations: Array, is_set_continuation: Array) -> Array:
    """Return `min(log(duration / median_duration), 0)` for each of `durations`.

    `median_duration` is the median over the event and up to `NEIGHBOR_COUNT` events on each side in the same set. A new
    set starts at each event for which `is_set_continuation` is False.
    """
    set_indices = np.cumsum(~is_set_continuation)
    event_indices = np.arange(len(durations))
    is_same_set = set_indices[:, None] == set_indices
    is_neighbor = is_same_set & (np.abs(event_indices[:, None] - event_indices) <= NEIGHBOR_COUNT)
    median_durations = [np.median(durations[neighbor_mask]) for neighbor_mask in is_neighbor]
    return np.minimum(np.log(durations / median_durations), 0)
