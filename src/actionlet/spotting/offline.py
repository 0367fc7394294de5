"""Offline spotting: detection of events in a complete recording."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.parallel import limit_blas_to_one_thread
from actionlet.core.progress import track_progress
from actionlet.io.clip_argument import resolve_clip
from actionlet.pipeline.inputs import select_joints
from actionlet.spotting.class_statistics import find_static_classes
from actionlet.spotting.coverage import MovementCoverage
from actionlet.spotting.events import Event, Frame, make_background_frame, make_frame
from actionlet.spotting.protocol import SpottingClassifier
from actionlet.spotting.rescoring import DEFAULT_THRESHOLD
from actionlet.spotting.session import (
    TRACK_TIMEOUT_SECONDS,
    SpottingContext,
    TrackSession,
    check_fitted,
    check_threshold,
)

# Duration of the joint positions that are processed at once.
JOINT_CHUNK_SECONDS = 60.0
# Duration of the depth video that is processed at once. Depth images take far more memory than joint positions.
DEPTH_CHUNK_SECONDS = 4.0
# Delay from the end of a segment until its event is emitted. Latency does not matter offline, so the delay is long
# enough that later frames are unlikely to change how the segment is decoded.
END_TIMEOUT_SECONDS = 4.0
# A warning is emitted if the movement outside all events exceeds both this duration and the movement inside events.
MIN_UNMATCHED_SECONDS = 5.0


def spot(
    model: SpottingClassifier, recording: Clip | str | Path, threshold: float = DEFAULT_THRESHOLD
) -> list[Event]:
    """Detect the events of one person in a recording.

    Parameters
    ----------
    model
        A fitted recogniser.
    recording
        A clip of any length, or its path.
    threshold
        Minimum probability of a returned event.

    Returns
    -------
    list of Event
        The events in chronological order, with times in seconds on the clock of `recording`.

    Examples
    --------
    >>> [event.label for event in spot(model, load_clip("long.csv"))]
    ['wave', 'kick']
    """
    check_fitted(model)
    recording = resolve_clip(recording, model)
    context = SpottingContext(model, recording, threshold)
    model_inputs = context.model.inputs_
    positions = select_joints(recording, model_inputs) if model_inputs.skeleton else None
    times = recording.times if model_inputs.skeleton or not recording.depth else recording.depth.times
    if positions is None:
        valid_rows = np.arange(len(times))
        chunk_seconds = DEPTH_CHUNK_SECONDS
    else:
        valid_rows = np.flatnonzero(~np.isnan(positions[..., 0]).all(axis=1))
        chunk_seconds = JOINT_CHUNK_SECONDS
    # A gap of more than `TRACK_TIMEOUT_SECONDS` between valid frames starts a new track, as it does in a live feed.
    track_start_indices = np.flatnonzero(np.diff(times[valid_rows]) > TRACK_TIMEOUT_SECONDS) + 1
    events = []
    coverage = MovementCoverage()
    with limit_blas_to_one_thread():
        for track_rows in np.split(valid_rows, track_start_indices):
            session = TrackSession(
                context,
                person=recording.person,
                start_time=float(times[track_rows[0]]),
                end_timeout_seconds=END_TIMEOUT_SECONDS,
                extract_clip=partial(extract_segment, recording),
                coverage=coverage,
            )
            row_chunks = _split_into_chunks(track_rows, times, chunk_seconds)
            for chunk_rows in track_progress(row_chunks, "Spotting", len(row_chunks)):
                raw_frames = (
                    _read_depth_images(recording, chunk_rows) if positions is None else positions[chunk_rows]
                )
                events += session.process_frames(times[chunk_rows], raw_frames)
            events += session.finish()
    coverage.warn_if_unmatched(recording.name, MIN_UNMATCHED_SECONDS)
    return events


def spot_frames(
    model: SpottingClassifier, recording: Clip | str | Path, threshold: float = DEFAULT_THRESHOLD
) -> list[Frame]:
    """Predict the action and its progress for each frame of a recording.

    Parameters
    ----------
    model
        A fitted recogniser.
    recording
        A clip of any length, or its path.
    threshold
        Minimum probability of an event for its frames to have a label.

    Returns
    -------
    list of Frame
        One prediction for each frame of `recording`.

    Examples
    --------
    >>> frames = spot_frames(model, load_clip("long.csv"))
    >>> frames[0].label is None
    True
    >>> sorted({frame.label for frame in frames if frame.label})
    ['kick', 'wave']
    """
    check_fitted(model)
    recording = resolve_clip(recording, model)
    events = spot(model, recording, threshold=0)
    return convert_events_to_frames(events, recording, model, threshold)


def convert_events_to_frames(
    events: Sequence[Event], recording: Clip, model: SpottingClassifier, threshold: float
) -> list[Frame]:
    """Convert detected events to per-frame predictions.

    Parameters
    ----------
    events
        The events of `recording`, including those whose probability is below `threshold`.
    recording
        The recording, which supplies the frame times and the person.
    model
        The fitted recogniser that detected `events`. Frames of its static classes (sustained poses) have a progress of
        1.
    threshold
        Minimum probability of an event for its frames to have a label. The frames of a less probable event are
        background, with a probability of 1 minus the event's probability.

    Returns
    -------
    list of Frame
        One prediction for each frame of `recording`.
    """
    check_threshold(threshold)
    static_labels = []
    if events and model.inputs_.skeleton:
        is_static = find_static_classes(model.model_.training_set)
        static_labels = model.classes_[np.flatnonzero(is_static)].tolist()
    times = recording.times.tolist()
    frames = [make_background_frame(time, recording.person) for time in times]
    for event in events:
        # Event times are rounded to milliseconds, so the search has a tolerance of 1 ms.
        start_row, stop_row = np.searchsorted(recording.times, [event.start - 1e-3, event.end + 1e-3])
        for row in range(start_row, stop_row):
            elapsed_fraction = (times[row] - event.start) / (event.end - event.start)
            progress = 1.0 if event.label in static_labels else elapsed_fraction
            frames[row] = make_frame(
                times[row], event.label, progress, event.probability, recording.person, threshold
            )
    return frames


def extract_segment(recording: Clip, start: float, end: float) -> Clip | None:
    """Extract a time interval of a recording, if it can be classified.

    Parameters
    ----------
    recording
        A clip of any length.
    start, end
        Times in seconds, on the clock of `recording`.

    Returns
    -------
    Clip or None
        The segment, or None if it has fewer than two frames or all of its joint positions are missing.
    """
    frame_count = np.ptp(np.searchsorted(recording.times, [start, end]))
    if frame_count < 2:
        return None
    segment = recording.between(start, end)
    return segment if segment.missing < 1 else None


def _split_into_chunks(rows: Array, times: Array, chunk_seconds: float) -> list[Array]:
    """Split `rows` into chunks of equal size, whose mean duration is at most `chunk_seconds`."""
    chunk_count = int(np.ptp(times[rows]) / chunk_seconds) + 1
    return np.array_split(rows, min(chunk_count, len(rows)))


def _read_depth_images(recording: Clip, rows: Array) -> Array:
    """Read the depth images of `recording` at the consecutive indices `rows`."""
    assert recording.depth is not None
    start, end = recording.depth.times[rows[[0, -1]]]
    return recording.depth.between(start, end).read()
