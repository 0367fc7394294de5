"""The processing that offline and online spotting share: chunks of one person's frames are converted to events."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.spotting.class_statistics import NO_CLASS_INDEX, compute_event_timing
from actionlet.spotting.coverage import MovementCoverage
from actionlet.spotting.decoder import HISTORY_FRAME_COUNT, DecodedSegment, SegmentDecoder
from actionlet.spotting.events import Event, Frame, make_background_frame, make_frame
from actionlet.spotting.frame_features import SPOTTING_FPS
from actionlet.spotting.protocol import SpottingClassifier
from actionlet.spotting.rescoring import DEFAULT_THRESHOLD, EventRescorer
from actionlet.spotting.scorers import DepthScorer, JointScorer, Scorer

# A track (one person's uninterrupted series of frames) ends when the person has had no valid frame for longer than this
# duration.
TRACK_TIMEOUT_SECONDS = 1.5
# Added to both ends of a segment, so that the clip classifier receives the start and end of the movement.
CLIP_PADDING_SECONDS = 0.1

# Returns the raw frames between a start and an end time in seconds, or None if there are too few valid frames.
type ClipExtractor = Callable[[float, float], Clip | None]


def check_fitted(model: SpottingClassifier) -> None:
    """Raise `InputError` unless `model` is fitted.

    Parameters
    ----------
    model
        A recogniser.
    """
    if not hasattr(model, "model_"):
        raise InputError(
            f"expected a fitted model, got a {type(model).__name__} that is not one. Call fit or load_model."
        )


def check_threshold(threshold: float) -> None:
    """Raise `InputError` unless `threshold` is from 0 to 1.

    Parameters
    ----------
    threshold
        Minimum probability of an event.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"`threshold` must be from 0 to 1, got {threshold}.")


class SpottingContext:
    """The model, adapted to the inputs of one recording or feed, and the settings for all people in it.

    Parameters
    ----------
    model
        A fitted recogniser. Its frame classifier is fitted if necessary.
    template_clip
        A clip with the same joints, axes and modalities as the recording or feed. The model is adapted to them.
    threshold
        Minimum probability of an event.
    """

    def __init__(self, model: SpottingClassifier, template_clip: Clip, threshold: float) -> None:
        check_fitted(model)
        check_threshold(threshold)
        self.model = model.suited_to(template_clip)
        self.threshold = threshold
        original_inputs = model.inputs_
        adapted_inputs = self.model.inputs_
        has_same_joints = (
            original_inputs.skeleton == adapted_inputs.skeleton
            and original_inputs.axis_count == adapted_inputs.axis_count
        )
        # The frame classifier does not use depth. If `suited_to` left the joints and axes unchanged, the frame
        # classifier of the original `model` still applies, so no new frame classifier is fitted.
        frame_model = model if has_same_joints else self.model
        self.frame_classifier = frame_model.fit_spotter().frame_classifier_
        self.timing = compute_event_timing(self.model.model_.training_set)
        self.depth_unit = template_clip.depth.unit if template_clip.depth else 1.0

    def create_scorer(self) -> Scorer:
        """Create the stateful frame scorer for one track."""
        return JointScorer(self.frame_classifier) if self.frame_classifier else DepthScorer(self.depth_unit)


class TrackSession:
    """The scorer, decoder and rescorer for one uninterrupted track of one person.

    Parameters
    ----------
    context
        The model and settings that all tracks share.
    person
        Identifier of the person.
    start_time
        Time of the track's first frame in seconds.
    end_timeout_seconds
        Delay from the end of a segment until its event is emitted. By default, online spotting uses a shorter delay
        than offline spotting.
    extract_clip
        Function that returns the raw frames of a segment, for the clip classifier.
    coverage
        Totals to which the track's movement is added.
    """

    def __init__(
        self,
        context: SpottingContext,
        *,
        person: str,
        start_time: float,
        end_timeout_seconds: float,
        extract_clip: ClipExtractor,
        coverage: MovementCoverage,
    ) -> None:
        self.context = context
        self.person = person
        self.start_time = start_time
        self.extract_clip = extract_clip
        self.coverage = coverage
        self.scorer = context.create_scorer()
        self.decoder = SegmentDecoder(self.scorer)
        self.rescorer = EventRescorer(context.model, context.timing, self.scorer.chain_classes)
        end_timeout_seconds = max(end_timeout_seconds, self.scorer.min_end_timeout_seconds)
        self.end_timeout_frames = max(round(end_timeout_seconds * SPOTTING_FPS), 1)
        # Whether the person moves in each recent resampled frame.
        self._is_moving: deque[bool] = deque(maxlen=HISTORY_FRAME_COUNT)
        # `process_frames` sets these to `times[-1:]` and `frames[-1:]`: the time and the data of the latest raw frame,
        # each with a first axis of length 1. Both arrays are empty until the first call.
        self._latest_times: Array = np.empty(0)
        self._latest_frames: Array = np.empty(0)
        # The index of the first frame, and the progress, of the latest action that `predict_current_frame` returned.
        self._previous_first_frame = -1
        self._previous_progress = 0.0
        # The previous segment, if it gave no event with a probability of at least `DEFAULT_THRESHOLD`.
        # `_classify_segments_with_merging` may merge that segment with the next segment.
        self._rejected_segment: DecodedSegment | None = None

    def count_due_frames(self, time: float) -> int:
        """Count the frames at `SPOTTING_FPS`, up to `time`, that have not been scored.

        Parameters
        ----------
        time
            Time of the latest raw frame in seconds.

        Returns
        -------
        int
            The number of resampled frames that `process_frames` would score.
        """
        elapsed_frame_count = int((time - self.start_time) * SPOTTING_FPS + 1e-3) + 1
        return elapsed_frame_count - self.decoder.frame_count

    def process_frames(self, times: Array, frames: Array) -> list[Event]:
        """Score and decode the track's next raw frames.

        Parameters
        ----------
        times
            Times in seconds, shape (n_frames,). `count_due_frames(times[-1])` must be at least 1.
        frames
            Positions of the model's joints, shape (n_frames, n_joints, n_axes). For a model without a skeleton,
            depth images of shape (n_frames, n_rows, n_columns).

        Returns
        -------
        list of Event
            The new events whose segments ended at least `end_timeout_seconds` ago.
        """
        self._latest_times = times[-1:]
        self._latest_frames = frames[-1:]
        self._score_frames(self.count_due_frames(times[-1]), times, frames)
        return self._convert_segments(self.decoder.pop_completed_segments(self.end_timeout_frames))

    def finish(self) -> list[Event]:
        """End the track, and return its remaining events."""
        # The scorer's predictions lag its input by up to `max(self.scorer.lags)` frames. The last raw frame is repeated
        # as padding, so that the track's last frames receive their predictions at every lag.
        self._score_frames(max(self.scorer.lags) + 1, self._latest_times + 1e-3, self._latest_frames)
        self.decoder.close()
        return self._convert_segments(self.decoder.pop_completed_segments(None))

    def predict_current_frame(self, time: float) -> Frame:
        """Predict the action in progress from the frames scored so far.

        Parameters
        ----------
        time
            Time of the returned frame in seconds.

        Returns
        -------
        Frame
            The action and its progress. Progress never decreases within one action.
        """
        if self.decoder.frame_count <= min(self.scorer.lags):
            return make_background_frame(time, self.person)
        segment, progress = self.decoder.get_current_segment()
        class_index = self.scorer.chain_classes[segment.chain_index]
        probability = float(segment.chain_probabilities[segment.chain_index])
        # `DepthScorer` detects movement (`chain_index` > 0) but assigns no class, so the clip classifier labels the
        # frames that the segment has so far.
        is_unlabeled_movement = segment.chain_index > 0 and class_index == NO_CLASS_INDEX
        if is_unlabeled_movement and (clip := self.extract_clip(*self._compute_span(segment))):
            class_probabilities = self.context.model.predict_proba([clip])[0]
            class_index = class_probabilities.argmax()
            probability = float(class_probabilities.max())
            progress = clip.duration / self.context.timing.durations.take(class_index, mode="clip")
        if class_index == NO_CLASS_INDEX:
            return make_background_frame(time, self.person, probability)
        # `progress` must not decrease within one action, but the decoder may revise `segment.first_frame` between
        # calls. The segment counts as the previously returned action if its first frame has shifted by less than half
        # of the segment's length.
        start_shift_frame_count = abs(segment.first_frame - self._previous_first_frame)
        if start_shift_frame_count < 0.5 * (segment.last_frame - segment.first_frame):
            progress = max(progress, self._previous_progress)
        label = self.context.model.classes_.tolist()[class_index]
        frame = make_frame(time, label, float(progress), probability, self.person, self.context.threshold)
        if frame.label is not None:
            self._previous_first_frame = segment.first_frame
            self._previous_progress = frame.progress
        return frame

    def _score_frames(self, frame_count: int, times: Array, frames: Array) -> None:
        """Resample the raw `frames` to the next `frame_count` frames at `SPOTTING_FPS`, and decode their scores."""
        query_times = self.start_time + (self.decoder.frame_count + np.arange(frame_count)) / SPOTTING_FPS
        head_probabilities, is_moving = self.scorer.score_frames(query_times, times, frames)
        self.decoder.append_scores(head_probabilities)
        self._is_moving.extend(is_moving.tolist())
        self.coverage.total_seconds += int(is_moving.sum()) / SPOTTING_FPS

    def _compute_span(self, segment: DecodedSegment) -> Array:
        """Return the start and end of `segment` in seconds, with half a frame interval added at each end."""
        return (
            self.start_time + np.array([segment.first_frame - 0.5, segment.last_frame + 0.5]) / SPOTTING_FPS
        )

    def _convert_segments(self, segments: list[DecodedSegment]) -> list[Event]:
        """Convert `segments` to events. If `scorer.splits_at_pauses` is True, also try merging nearby segments."""
        if self.scorer.splits_at_pauses:
            return self._classify_segments_with_merging(segments)
        return self._classify_segments(segments)

    def _classify_segments_with_merging(self, segments: list[DecodedSegment]) -> list[Event]:
        """Classify each segment, and retry two consecutive rejected segments as one merged segment.

        A segment is rejected if it gives no event with a probability of at least `DEFAULT_THRESHOLD`. Two segments are
        merged only if their gap is shorter than `TRACK_TIMEOUT_SECONDS`.
        """
        events = []
        for segment in segments:
            segment_events = self._classify_segments([segment])
            rejected_segment = self._rejected_segment
            if (
                not _has_confident_event(segment_events)
                and rejected_segment
                and segment.first_frame - rejected_segment.last_frame < TRACK_TIMEOUT_SECONDS * SPOTTING_FPS
            ):
                merged_segment = segment._replace(first_frame=rejected_segment.first_frame)
                merged_events = self._classify_segments([merged_segment])
                if _has_confident_event(merged_events):
                    segment_events = merged_events
            self._rejected_segment = None if _has_confident_event(segment_events) else segment
            events += segment_events
        return events

    def _classify_segments(self, segments: list[DecodedSegment]) -> list[Event]:
        """Rescore `segments`, and return the events that reach the threshold, limited to the track's time range."""
        valid_segments = []
        spans = []
        clips = []
        for segment in segments:
            span = self._compute_span(segment)
            if clip := self.extract_clip(span[0] - CLIP_PADDING_SECONDS, span[1] + CLIP_PADDING_SECONDS):
                valid_segments.append(segment)
                spans.append(span)
                clips.append(clip)
        if not valid_segments:
            return []
        events = []
        for event in self.rescorer.rescore_segments(valid_segments, spans, clips):
            start = max(event.start, self.start_time)
            end = min(event.end, float(self._latest_times[0]))
            if event.probability >= self.context.threshold and start < end:
                events.append(replace(event, start=round(start, 3), end=round(end, 3)))
            if event.probability >= DEFAULT_THRESHOLD:
                self.coverage.matched_seconds += self._compute_movement_seconds(start, end)
        return events

    def _compute_movement_seconds(self, start: float, end: float) -> float:
        """Return the duration of the person's movement between the times `start` and `end`."""
        frame_positions = (np.array([start, end]) - self.start_time) * SPOTTING_FPS
        frames_since_start, frames_since_end = self.decoder.frame_count - frame_positions
        is_moving = islice(reversed(self._is_moving), max(int(frames_since_end), 0), int(frames_since_start))
        return sum(is_moving) / SPOTTING_FPS


def _has_confident_event(events: list[Event]) -> bool:
    """Return whether any event's probability is at least `DEFAULT_THRESHOLD`."""
    return any(event.probability >= DEFAULT_THRESHOLD for event in events)
