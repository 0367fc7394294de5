"""Per-class statistics of a training set: event timing, static classes and mirror classes.

A static class is a sustained pose, such as sitting. Unlike a movement, it has no phases (consecutive parts) and no
typical duration. The mirror class of a class is the class that its clips show when left and right are swapped.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from actionlet.core import Array
from actionlet.core.geometry import mirror_poses
from actionlet.features.interpolation import interpolate_poses
from actionlet.pipeline.model import Model
from actionlet.pipeline.preprocessing import Samples
from actionlet.pipeline.training_set import TrainingSet

# The class index of background, and of anything else that has no class.
NO_CLASS_INDEX = -1
# A clip's deviation is the largest standard deviation of any joint's position over the middle half of the clip, in
# trunk sizes (see `compute_trunk_size`). A class is static (a sustained pose) if the median deviation of its clips is
# below this value.
MAX_STATIC_DEVIATION_TRUNK_SIZES = 0.12
# A class has no consistent trajectory if the mean correlation between its clips' movements is below this value.
MIN_TRAJECTORY_CORRELATION = 0.2
# A class whose clips correlate less than `MIN_TRAJECTORY_CORRELATION` is static (a sustained pose) if its median clip
# duration exceeds this value, regardless of the amount of movement.
MIN_STATIC_DURATION_SECONDS = 4.0
# Class B is the mirror class of class A if more than this fraction of the mirrored clips of A are predicted as B.
MIN_MIRROR_VOTE_FRACTION = 0.6
# Two events belong to the same set of repetitions if the gap between the events is shorter than this duration.
MAX_SET_GAP_SECONDS = 3.0
# Maximum offset between a clip's start or end and the start or end of the movement in the clip. A longer offset is
# treated as a pause that is not part of the action.
MAX_MARGIN_SECONDS = 0.5
# Maximum number of clips that `find_mirror_classes` mirrors and classifies. A subset suffices, because finding the most
# frequent prediction for a class needs only a few of its clips.
_MAX_MIRRORED_CLIP_COUNT = 400


class EventTiming(NamedTuple):
    """Statistics of the duration and order of the events in a training set.

    Attributes
    ----------
    durations
        Median duration of each class's movement in seconds, shape (n_classes,).
    margins
        Offsets in seconds from the start and end of the movement to the start and end of the annotated clip, shape
        (n_classes, 2).
    repeat_probability
        Probability that an event is followed by another of the same class.
    annotated_fraction
        Fraction of the untrimmed recordings' duration that events cover, or 0 without such recordings.
    """

    durations: Array
    margins: Array
    repeat_probability: float
    annotated_fraction: float


def compute_event_timing(training_set: TrainingSet) -> EventTiming:
    """Estimate the duration, margins and repeat probability of events.

    Parameters
    ----------
    training_set
        The training clips, and any untrimmed recordings that they were cut from.

    Returns
    -------
    EventTiming
        The statistics, with one row for each class index up to the largest in `training_set`.
    """
    samples = training_set.samples
    recordings = training_set.background_recordings
    movement_spans = samples.timestamps[:, [0, -1]] if samples.timestamps.size else samples.time_ranges
    class_count = training_set.class_indices.max() + 1
    class_masks = [training_set.class_indices == class_index for class_index in range(class_count)]
    durations = np.array(
        [np.median(np.ptp(movement_spans[class_mask], axis=1)) for class_mask in class_masks]
    )
    # A trimmed clip usually starts shortly before its movement and ends shortly after it.
    clip_margins = samples.time_ranges - movement_spans
    margins = np.array([np.median(clip_margins[class_mask], axis=0) for class_mask in class_masks])
    margins = margins.clip(-MAX_MARGIN_SECONDS, MAX_MARGIN_SECONDS)
    # `repeat_probability` is the mean of `repeat_indicators`, to which each pair of consecutive events in a recording
    # adds True if both events have the same class. Trimmed clips have no order and add nothing. The list starts with
    # three entries of the prior probability 0.3, so that the mean is defined even without recordings.
    repeat_indicators = [0.3] * 3
    for recording in recordings:
        # The frame classifier is trained on the annotated start and end times in `recording`, so for the classes in
        # `recording.class_indices`, its detected boundaries need no offset (`margins`) to match the annotations.
        margins[recording.class_indices] = 0
        ordered_classes = recording.class_indices[recording.spans[:, 0].argsort()]
        repeat_indicators += (ordered_classes[1:] == ordered_classes[:-1]).tolist()
    annotated_seconds = sum(np.ptp(recording.spans, axis=1).sum() for recording in recordings)
    recorded_seconds = sum(np.ptp(recording.times) for recording in recordings) + 1e-9
    return EventTiming(
        durations=np.maximum(durations, 0.1),
        margins=margins,
        repeat_probability=float(np.mean(repeat_indicators)),
        annotated_fraction=min(annotated_seconds / recorded_seconds, 1.0),
    )


def find_static_classes(training_set: TrainingSet) -> Array:
    """Determine which classes are sustained poses rather than movements.

    Parameters
    ----------
    training_set
        Training clips with joint tracks. The first 50 clips of each class are used.

    Returns
    -------
    ndarray
        True for each static class, shape (n_classes,).
    """
    is_static = []
    for class_index in range(training_set.class_indices.max() + 1):
        class_rows = np.flatnonzero(training_set.class_indices == class_index)[:50]
        is_static.append(_is_static_class(training_set.samples.select_rows(class_rows)))
    return np.array(is_static)


def _is_static_class(samples: Samples) -> bool:
    """Return whether `samples`, which are clips of one class, show a sustained pose."""
    tracks = samples.normalize_tracks()
    durations = np.ptp(samples.time_ranges, axis=1)
    middle_half_times = samples.time_ranges[:, :1] + durations[:, None] * np.linspace(0.25, 0.75, 9)
    poses = np.array(
        [
            interpolate_poses(query_times, timestamps, track)
            for query_times, timestamps, track in zip(
                middle_half_times, samples.timestamps, tracks, strict=True
            )
        ]
    )
    joint_deviations = np.sqrt(poses.var(axis=1).sum(axis=2))
    median_deviation = np.median(joint_deviations.max(axis=1))
    is_motionless = median_deviation < MAX_STATIC_DEVIATION_TRUNK_SIZES
    is_uncorrelated = _compute_trajectory_correlation(tracks) < MIN_TRAJECTORY_CORRELATION
    has_small_movement = median_deviation < 3 * MAX_STATIC_DEVIATION_TRUNK_SIZES
    has_long_clips = np.median(durations) > MIN_STATIC_DURATION_SECONDS
    return bool(is_motionless or (is_uncorrelated and (has_small_movement or has_long_clips)))


def _compute_trajectory_correlation(tracks: Array) -> float:
    """Return the mean correlation over all pairs of clips in `tracks`, or 1 for fewer than three clips."""
    centered_trajectories = (tracks - tracks.mean(axis=1, keepdims=True)).reshape(len(tracks), -1)
    centered_trajectories /= np.linalg.norm(centered_trajectories, axis=1, keepdims=True) + 1e-9
    correlations = (centered_trajectories @ centered_trajectories.T)[np.triu_indices(len(tracks), 1)]
    return float(correlations.mean()) if len(correlations) > 2 else 1.0


def find_mirror_classes(model: Model) -> Array:
    """Find the class of each class's mirror image, such as a left punch for a right punch.

    Parameters
    ----------
    model
        A fitted model with a skeleton. It classifies mirrored copies of its training clips.

    Returns
    -------
    ndarray
        Index of each class's mirror class, or `NO_CLASS_INDEX` if it has none, shape (n_classes,).
    """
    training_set = model.training_set
    mirror_indices = training_set.samples.skeleton.mirror
    mirror_classes = np.full(len(model.classes), NO_CLASS_INDEX)
    if mirror_indices == tuple(range(len(mirror_indices))):
        return mirror_classes
    shuffled_rows = np.random.default_rng(0).permutation(len(training_set.class_indices))
    training_subset = training_set.select_rows(shuffled_rows[:_MAX_MIRRORED_CLIP_COUNT])
    mirrored_samples = replace(
        training_subset.samples, tracks=mirror_poses(training_subset.samples.tracks, mirror_indices)
    )
    predicted_classes = _predict_known_classes(model, mirrored_samples)
    for class_index in np.unique(training_subset.class_indices):
        mirrored_predictions = predicted_classes[training_subset.class_indices == class_index]
        candidate_classes, vote_counts = np.unique(mirrored_predictions, return_counts=True)
        if vote_counts.max() > MIN_MIRROR_VOTE_FRACTION * vote_counts.sum():
            mirror_classes[class_index] = candidate_classes[vote_counts.argmax()]
    return mirror_classes


def find_boundary_states(model: Model, is_static: Array) -> Array:
    """Find the static class, such as standing, of each training clip's first and last pose.

    Parameters
    ----------
    model
        A fitted model with a skeleton.
    is_static
        Result of `find_static_classes`, shape (n_classes,).

    Returns
    -------
    ndarray
        Class indices, shape (n_clips, 2). A pose that matches no static class has `NO_CLASS_INDEX`.
    """
    samples = model.training_set.samples
    class_indices = model.training_set.class_indices
    boundary_states = np.full((len(samples), 2), NO_CLASS_INDEX)
    if is_static.any() and not is_static.all():
        frame_count = samples.tracks.shape[1]
        for boundary_index in (0, -1):
            constant_tracks = samples.tracks[:, [boundary_index] * frame_count]
            predicted_classes = _predict_known_classes(model, replace(samples, tracks=constant_tracks))
            boundary_states[:, boundary_index] = np.where(
                is_static[predicted_classes], predicted_classes, NO_CLASS_INDEX
            )
    is_static_clip = is_static[class_indices]
    boundary_states[is_static_clip] = class_indices[is_static_clip, None]
    return boundary_states


def _predict_known_classes(model: Model, samples: Samples) -> Array:
    """Return each sample's predicted class index, or `NO_CLASS_INDEX` if its novelty exceeds 1."""
    if model.training_set.features is not None or samples.depth_features.size:
        # The model uses depth features. The callers mirror `samples.tracks` or fill it with one repeated pose, but
        # cannot modify the depth features in the same way, so no class is predicted.
        return np.full(len(samples), NO_CLASS_INDEX)
    _, class_scores, compute_novelty = model.score_samples(samples)
    return np.where(compute_novelty() <= 1, class_scores.argmax(axis=1), NO_CLASS_INDEX)
