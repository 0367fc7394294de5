"""The results of spotting: events and per-frame predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from actionlet.core import Array


@dataclass(frozen=True)
class Event:
    """One detected occurrence of an action.

    Attributes
    ----------
    label
        The predicted class.
    start, end
        Times in seconds, on the clock of the recording or feed.
    probability
        Confidence that this action took place, from 0 to 1.
    person
        Identifier of the person who performed the action.
    reported
        Time in seconds at which a live feed emitted the event, or None for a recording.
    novelty
        Dissimilarity of the event's frames from the trained classes, as in `Prediction.novelty`. Values above 1
        indicate an unknown action.
    """

    label: Any
    start: float
    end: float
    probability: float
    person: str = "1"
    reported: float | None = None
    novelty: float = 0.0


@dataclass(frozen=True)
class Frame:
    """The prediction for one person in one frame.

    Attributes
    ----------
    time
        Time in seconds, on the clock of the recording or feed.
    label
        The class of the action in progress, or None for background.
    progress
        Completed fraction of the action, from 0 to 1. It is 1 throughout a static pose, and 0 for background.
    probability
        Confidence in `label`, from 0 to 1.
    person
        Identifier of the person.
    """

    time: float
    label: Any
    progress: float
    probability: float
    person: str = "1"


def compute_temporal_iou(start: float, end: float, spans: Array) -> Array:
    """Compute the intersection over union of one time interval with each of `spans`.

    Parameters
    ----------
    start, end
        Boundaries of the interval in seconds.
    spans
        Start and end times in seconds, shape (n_spans, 2).

    Returns
    -------
    ndarray
        Values from 0 to 1, shape (n_spans,).
    """
    intersections = np.maximum(np.minimum(end, spans[:, 1]) - np.maximum(start, spans[:, 0]), 0)
    unions = end - start + spans[:, 1] - spans[:, 0] - intersections
    return intersections / (unions + 1e-9)


def make_frame(
    time: float, label: Any, progress: float, probability: float, person: str, threshold: float
) -> Frame:
    """Create the prediction for a frame of an action, subject to a probability threshold.

    Parameters
    ----------
    time, label, progress, probability, person
        The fields of `Frame`. `progress` is clipped to [0, 1].
    threshold
        Minimum `probability` for the frame to have `label`.

    Returns
    -------
    Frame
        A frame of the action or, if `probability` is below `threshold`, a background frame whose probability is
        `1 - probability`.
    """
    if probability < threshold:
        return make_background_frame(time, person, 1 - probability)
    return Frame(time, label, progress=min(max(progress, 0.0), 1.0), probability=probability, person=person)


def make_background_frame(time: float, person: str, probability: float = 1.0) -> Frame:
    """Create the prediction for a frame without an action.

    Parameters
    ----------
    time, person, probability
        The fields of `Frame`.

    Returns
    -------
    Frame
        A frame whose `label` is None and whose `progress` is 0.
    """
    return Frame(time, label=None, progress=0.0, probability=probability, person=person)
