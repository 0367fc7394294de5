"""Merging a model's stored training set with further clips."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec.structs import replace

from actionlet.core import Array, Clip
from actionlet.core.assumptions import Conventions
from actionlet.pipeline.clip_summary import MAX_FPS_RATIO, ClipSummary
from actionlet.pipeline.inputs import InputSpec, select_joints
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.training_set import (
    BACKGROUND_MARGIN_SECONDS,
    BackgroundRecording,
    extract_background_recordings,
)

# Two preprocessed clips are copies if no value differs by more than this fraction of their largest magnitude. It allows
# for float32 rounding, which depends on the other clips of a batch, and is far below the noise of any tracker.
COPY_TOLERANCE_FRACTION = 2e-5
# The index that stands for a missing row or class.
NO_INDEX = -1


def find_stored_rows(samples: Samples, stored_samples: Samples) -> Array:
    """Find the clips that a model already stores, by their content, since files may have been moved or renamed.

    Parameters
    ----------
    samples
        Clips that are preprocessed with the settings of `stored_samples`.
    stored_samples
        The stored clips.

    Returns
    -------
    ndarray
        For each clip, the row of its copy in `stored_samples`, or `NO_INDEX`, shape (n_clips,). No row occurs twice.
    """
    values, stored_values = (
        (clip_set.tracks if clip_set.tracks.size else clip_set.depth_features).reshape(len(clip_set), -1)
        for clip_set in (samples, stored_samples)
    )
    # The means of two rows differ by no more than their values do, so only rows with close means are compared.
    stored_means = stored_values.mean(axis=1, dtype=np.float64)
    is_unmatched = np.ones(len(stored_values), bool)
    stored_rows = np.full(len(values), NO_INDEX)
    for row, clip_values in enumerate(values):
        clip_values = clip_values.astype(np.float64)
        tolerance = COPY_TOLERANCE_FRACTION * np.abs(clip_values).max()
        is_candidate = is_unmatched & (np.abs(stored_means - clip_values.mean()) <= tolerance)
        for stored_row in np.flatnonzero(is_candidate):
            if np.abs(stored_values[stored_row] - clip_values).max() <= tolerance:
                stored_rows[row] = stored_row
                is_unmatched[stored_row] = False
                break
    return stored_rows


def order_merged_rows(stored_count: int, stored_rows: Array) -> Array:
    """Choose the rows of the merged training set. Their order matters, because it determines the held-out folds.

    Parameters
    ----------
    stored_count
        The number of stored clips.
    stored_rows
        The result of `find_stored_rows`, shape (n_new_clips,).

    Returns
    -------
    ndarray
        Indices into the stored clips followed by the new clips. A new clip replaces its stored copy, and the other new
        clips come last. If every stored clip is replaced, the new clips keep their order.
    """
    new_rows = stored_count + np.arange(len(stored_rows))
    is_copy = stored_rows != NO_INDEX
    if is_copy.sum() == stored_count:
        return new_rows
    merged_rows = np.arange(stored_count)
    merged_rows[stored_rows[is_copy]] = new_rows[is_copy]
    return np.concatenate([merged_rows, new_rows[~is_copy]])


def concatenate_samples(first: Samples, second: Samples) -> Samples:
    """Concatenate two sets of clips that were preprocessed with the same settings.

    Parameters
    ----------
    first, second
        The clips.

    Returns
    -------
    Samples
        The rows of `first`, and then those of `second`.
    """
    arrays = {
        name: np.concatenate([getattr(first, name), getattr(second, name)])
        for name in ("time_ranges", "tracks", "timestamps", "depth_features")
    }
    return Samples(preprocessing=first.preprocessing, names=first.names + second.names, **arrays)


def merge_conventions(stored_conventions: Conventions, new_conventions: Conventions) -> dict[str, tuple]:
    """Add to a model's conventions those for which it has no value.

    Parameters
    ----------
    stored_conventions, new_conventions
        The assumptions for each kind of file.

    Returns
    -------
    dict
        The assumptions for each kind of file. Those of `stored_conventions` take precedence.
    """
    merged_conventions = dict(stored_conventions)
    for file_kind, assumptions in new_conventions.items():
        stored_assumptions = stored_conventions.get(file_kind, ())
        stored_kinds = {assumption.kind for assumption in stored_assumptions}
        merged_conventions[file_kind] = stored_assumptions + tuple(
            assumption for assumption in assumptions if assumption.kind not in stored_kinds
        )
    return merged_conventions


def merge_summaries(stored_summary: ClipSummary, new_summary: ClipSummary, clip_count: int) -> ClipSummary:
    """Summarise the union of two sets of clips.

    Parameters
    ----------
    stored_summary, new_summary
        The summaries of the two sets.
    clip_count
        The size of the union.

    Returns
    -------
    ClipSummary
        The skeleton and the frame rate of `stored_summary`, each only if the new clips have it too.
    """
    stored_fps, new_fps = stored_summary.fps, new_summary.fps
    is_common_fps = (
        stored_fps and new_fps and max(stored_fps / new_fps, new_fps / stored_fps) <= MAX_FPS_RATIO
    )
    return ClipSummary(
        clip_count=clip_count,
        skeleton=stored_summary.skeleton if stored_summary.skeleton == new_summary.skeleton else None,
        fps=stored_fps if is_common_fps else None,
    )


def merge_background_recordings(
    stored_recordings: Sequence[BackgroundRecording],
    class_map: Array,
    clips: Sequence[Clip],
    class_indices: Array,
    inputs: InputSpec,
    background_index: int | None,
) -> list[BackgroundRecording]:
    """Combine a model's background recordings with those of further clips.

    A stored recording from which a new clip was cut is extracted again, with its stored and its new segments. Otherwise
    each copy would label the segments of the other copy as background for the spotter.

    Parameters
    ----------
    stored_recordings
        The model's recordings, restricted to `inputs`.
    class_map
        The new index of each stored class, or `NO_INDEX` if it no longer exists, shape (n_stored_classes,).
    clips
        The new clips.
    class_indices
        The class of each new clip, shape (n_clips,).
    inputs
        The joints and axes to extract.
    background_index
        The new index of the background class, or None.

    Returns
    -------
    list of BackgroundRecording
        The stored recordings, and then the new ones.
    """
    if not inputs.skeleton:
        return []
    spans_by_source: dict[Clip, list[tuple[float, float]]] = {}
    for clip in clips:
        origin, start, end = clip.origin or (clip, clip.times[0], clip.times[-1])
        spans_by_source.setdefault(origin, []).append((start, end))
    sources = _find_source_recordings(stored_recordings, list(spans_by_source), inputs)
    retained_recordings = []
    stored_segments: list[tuple[Clip, int]] = []
    for recording, source in zip(stored_recordings, sources, strict=True):
        segment_classes = class_map[recording.class_indices]
        is_action = segment_classes != background_index
        recording = replace(
            recording, spans=recording.spans[is_action], class_indices=segment_classes[is_action]
        )
        if source is None:
            retained_recordings.append(recording)
        elif len(recording.spans):
            stored_segments += _list_remaining_segments(
                recording, source, spans_by_source[source], background_index
            )
        elif not any(
            start < recording.times[-1] and recording.times[0] < end for start, end in spans_by_source[source]
        ):
            retained_recordings.append(recording)
    new_segments = zip(clips, class_indices.tolist(), strict=True)
    segments, segment_classes = zip(*chain(stored_segments, new_segments), strict=True)
    return [
        *(recording for recording in retained_recordings if NO_INDEX not in recording.class_indices),
        *extract_background_recordings(segments, np.array(segment_classes), inputs, background_index),
    ]


def _find_source_recordings(
    stored_recordings: Sequence[BackgroundRecording], candidates: list[Clip], inputs: InputSpec
) -> list[Clip | None]:
    """Return for each stored recording the candidate that has the same poses at the same times, if any."""
    sources: list[Clip | None] = [None] * len(stored_recordings)
    if not stored_recordings:
        return sources
    first_times = np.array([recording.times[0] for recording in stored_recordings])
    first_poses = np.array([recording.positions[0] for recording in stored_recordings])
    for candidate in candidates:
        positions = select_joints(candidate, inputs)
        poses = positions.take(np.searchsorted(candidate.times, first_times), axis=0, mode="clip")
        for index in np.flatnonzero(np.isclose(poses, first_poses, equal_nan=True).all(axis=(1, 2))).tolist():
            recording = stored_recordings[index]
            frame_indices = np.searchsorted(candidate.times, recording.times)
            if np.allclose(
                positions.take(frame_indices, axis=0, mode="clip"), recording.positions, equal_nan=True
            ):
                sources[index] = candidate
    return sources


def _list_remaining_segments(
    recording: BackgroundRecording,
    source: Clip,
    new_spans: list[tuple[float, float]],
    background_index: int | None,
) -> list[tuple[Clip, int]]:
    """Cut from `source` the segments of `recording` that are not among `new_spans`, each with its class index."""
    segments = [
        (source.between(start, end), class_index)
        for (start, end), class_index in zip(
            recording.spans.tolist(), recording.class_indices.tolist(), strict=True
        )
        if class_index != NO_INDEX and not np.isclose(new_spans, (start, end), rtol=0).all(axis=1).any()
    ]
    # A recording does not store its segments of the background class. One segment over the annotated interval stands
    # for them, so that the interval does not shrink.
    start = recording.times[0] + BACKGROUND_MARGIN_SECONDS
    end = recording.times[-1] - BACKGROUND_MARGIN_SECONDS
    if background_index is not None and ((start <= recording.times) & (recording.times <= end)).any():
        segments.append((source.between(start, end), background_index))
    return segments
