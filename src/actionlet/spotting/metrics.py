"""Detection metrics that compare spotted events with annotated ground truth."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.spotting.events import Event, compute_temporal_iou


class AnnotatedRecording(NamedTuple):
    """An untrimmed recording with its true events.

    Attributes
    ----------
    recording
        The recording.
    spans
        Start and end of each true event in seconds, shape (n_events, 2).
    labels
        Class of each true event, shape (n_events,).
    """

    recording: Clip
    spans: Array
    labels: Array


class EventMatch(NamedTuple):
    """The result of matching one detected event with the ground truth.

    Attributes
    ----------
    event
        The detected event.
    true_end
        End of the matched true event in seconds, or None for a false alarm.
    """

    event: Event
    true_end: float | None


def score_events(
    recordings: Sequence[AnnotatedRecording], events_by_recording: Sequence[Sequence[Event]], overlap: float
) -> dict[str, Any]:
    """Compute detection metrics, pooled over all recordings.

    Parameters
    ----------
    recordings
        The recordings, with their ground truth.
    events_by_recording
        The detected events of each recording.
    overlap
        Minimum temporal intersection over union for a detected event to match a true event of its class.

    Returns
    -------
    dict
        - `f1`, `precision`, `recall`: event-level scores.
        - `map`: mean average precision over the classes that have true events.
        - `missed`, `false_alarms`, `false_alarms_per_minute`: unmatched true and detected events.
        - `exact_counts`: fraction of recordings in which every class has the correct number of events.
        - `frame_accuracy`: fraction of frames with the correct class, including background.
        - `delay`: median seconds from the end of a true event to its report, or None for offline events.
        - `counts`: numbers of `true` and detected (`found`) events for each class that has true events.

        Without any true event, `f1`, `precision`, `recall` and `map` cannot be measured, and are None.
    """
    if not recordings:
        raise InputError("recordings must contain at least one recording to score, got none.")
    recording_event_pairs = list(zip(recordings, events_by_recording, strict=True))
    matches = [
        match
        for ground_truth, events in recording_event_pairs
        for match in _match_events(ground_truth, events, overlap)
    ]
    true_counts_by_label = Counter(
        label for ground_truth in recordings for label in ground_truth.labels.tolist()
    )
    # For each class, whether each detected event is a true positive, in order of decreasing probability.
    ranked_hits_by_label = defaultdict(list)
    for event, true_end in sorted(matches, key=lambda match: -match.event.probability):
        ranked_hits_by_label[event.label].append(true_end is not None)
    report_delays = [
        event.reported - true_end
        for event, true_end in matches
        if true_end is not None and event.reported is not None
    ]
    hit_count = sum(match.true_end is not None for match in matches)
    false_alarm_count = len(matches) - hit_count
    total_minutes = sum(ground_truth.recording.duration for ground_truth in recordings) / 60
    average_precisions = [
        _compute_average_precision(ranked_hits_by_label[label], true_count)
        for label, true_count in true_counts_by_label.items()
    ]
    true_event_count = true_counts_by_label.total()
    return {
        "f1": 2 * hit_count / (len(matches) + true_event_count) if true_event_count else None,
        "precision": hit_count / max(len(matches), 1) if true_event_count else None,
        "recall": hit_count / true_event_count if true_event_count else None,
        "map": float(np.mean(average_precisions)) if true_event_count else None,
        "false_alarms_per_minute": false_alarm_count / total_minutes,
        "missed": true_event_count - hit_count,
        "false_alarms": false_alarm_count,
        "exact_counts": float(np.mean(list(starmap(_has_exact_counts, recording_event_pairs)))),
        "frame_accuracy": float(
            np.concatenate(list(starmap(_compare_frame_labels, recording_event_pairs))).mean()
        ),
        "delay": float(np.median(report_delays)) if report_delays else None,
        "counts": {
            str(label): {"true": true_count, "found": len(ranked_hits_by_label[label])}
            for label, true_count in true_counts_by_label.items()
        },
    }


def _match_events(
    ground_truth: AnnotatedRecording, events: Sequence[Event], overlap: float
) -> Iterator[EventMatch]:
    """Match `events` greedily, in order of decreasing probability.

    Each event is matched to the unmatched true event of its class with the highest intersection over union (IoU), if
    that IoU is at least `overlap`.
    """
    is_unmatched = np.ones(len(ground_truth.spans), bool)
    for event in sorted(events, key=lambda event: -event.probability):
        is_candidate = is_unmatched & (ground_truth.labels == event.label)
        ious = compute_temporal_iou(event.start, event.end, ground_truth.spans) * is_candidate
        if ious.max(initial=0) < overlap - 1e-6:
            yield EventMatch(event, true_end=None)
        else:
            true_index = ious.argmax()
            is_unmatched[true_index] = False
            yield EventMatch(event, true_end=ground_truth.spans[true_index, 1])


def _compute_average_precision(is_hit: list[bool], true_event_count: int) -> float:
    """Return the average precision of `is_hit`, which is in order of decreasing probability.

    Each true event that was not detected contributes a precision of 0.
    """
    precisions = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
    return float(np.sum(precisions * is_hit)) / true_event_count


def _has_exact_counts(ground_truth: AnnotatedRecording, events: Sequence[Event]) -> bool:
    """Return whether every class has as many detected events as true events."""
    return Counter(event.label for event in events) == Counter(ground_truth.labels.tolist())


def _compare_frame_labels(ground_truth: AnnotatedRecording, events: Sequence[Event]) -> Array:
    """Return whether each frame's predicted label equals its true label. Background has the label None."""
    times = ground_truth.recording.times

    def find_frame_slice(start: float, end: float) -> slice:
        """Return the frames whose times are from `start` to `end`, inclusive."""
        return slice(np.searchsorted(times, start), np.searchsorted(times, end, "right"))

    true_labels = np.full(len(times), None)
    for label, span in zip(ground_truth.labels.tolist(), ground_truth.spans, strict=True):
        true_labels[find_frame_slice(*span)] = label
    predicted_labels = np.full(len(times), None)
    for event in events:
        predicted_labels[find_frame_slice(event.start, event.end)] = event.label
    return true_labels == predicted_labels
