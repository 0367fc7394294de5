"""Segmentation of a recording into repetitions, their measurement, and the statistics of each set.

A set is the repetitions of one exercise in a recording, as grouped by `Measurement.sets`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError, NoPersonDetectedError, emit_warning, format_list
from actionlet.features.filtering import FORM_TRACK_SETTINGS
from actionlet.io.clip_argument import resolve_clip
from actionlet.measurement.angles import has_image_coordinates
from actionlet.measurement.curves import Curves, compute_angle_curves
from actionlet.measurement.form import Form, assess_form
from actionlet.measurement.quality_checks import iter_quality_warnings
from actionlet.measurement.repetitions import Repetition, measure_repetition
from actionlet.measurement.segmentation import find_repetitions
from actionlet.measurement.sides import assign_sides
from actionlet.pipeline.inputs import find_common_inputs
from actionlet.pipeline.preprocessing import PreprocessingSettings, preprocess_clips

if TYPE_CHECKING:
    from actionlet.estimator.base import ClipClassifier

# The maximum number of angles that a table or a page displays.
MAX_DISPLAYED_ANGLE_COUNT = 4
# An angle is displayed only if its mean range of motion is at least this fraction of the largest mean range of any
# angle.
MIN_DISPLAYED_RANGE_FRACTION = 0.4
# The maximum time without a tracked joint in a repetition. A repetition with a longer gap is discarded, because the gap
# could hide a complete repetition.
MAX_TRACKING_GAP_SECONDS = 1.5


class Spread(NamedTuple):
    """The statistics of one metric over a set of repetitions, in the metric's unit.

    Attributes
    ----------
    mean
        The arithmetic mean.
    deviation
        The sample standard deviation, or 0 for a single repetition.
    drift
        The change from the first repetition to the last along the least-squares line, or 0 for a single repetition.
    """

    mean: float
    deviation: float
    drift: float


@dataclass(frozen=True, eq=False)
class Measurement(Sequence[Repetition]):
    """The sequence of the measured repetitions of one recording.

    Attributes
    ----------
    recording
        The clip that was measured.
    repetitions
        The repetitions, in chronological order.
    curves
        The joint angles and angular velocities over the entire recording.
    in_picture
        True if the angles are measured in the 2D image plane, and False if they are 3D angles.
    """

    recording: Clip
    repetitions: list[Repetition]
    curves: Curves
    in_picture: bool

    def __len__(self) -> int:
        return len(self.repetitions)

    def __getitem__(self, index: Any) -> Any:
        return self.repetitions[index]

    def sets(self) -> dict[Any, list[Repetition]]:
        """Group the repetitions into exercise sets, with one set per label.

        An exercise that changes sides has one set per side, with a key such as "kick, left side".
        """
        repetitions_by_set: dict[Any, list[Repetition]] = {}
        for repetition in self.repetitions:
            set_name = repetition.label
            if repetition.side:
                side_name = f"{repetition.side} side"
                set_name = side_name if set_name is None else f"{set_name}, {side_name}"
            repetitions_by_set.setdefault(set_name, []).append(repetition)
        return repetitions_by_set

    def summary(self) -> dict[Any, dict[str, Spread]]:
        """Return the statistics of each metric of `Repetition.numbers`, keyed by set and then by metric."""
        return {name: compute_set_statistics(repetitions) for name, repetitions in self.sets().items()}


def measure(
    recording: Clip | str | Path,
    # The annotation is quoted because `inspect.signature` cannot resolve a name imported under TYPE_CHECKING.
    model: "ClipClassifier | None" = None,  # noqa: UP037
    reference: Clip | str | Path | None = None,
) -> Measurement:
    """Segment a recording into repetitions, and measure each one.

    Parameters
    ----------
    recording
        A clip with a skeleton, or its path. For a file that needs options such as `up`, call `load_clip` first.
    model
        A fitted estimator that detects and labels the repetitions. Its training examples are the default reference for
        form. If None, the repetitions are segmented by the periodicity of the motion.
    reference
        A recording of correct repetitions, such as the patient's own, against which form is scored.

    Returns
    -------
    Measurement
        The repetitions in chronological order. It is empty if none is detected.

    Examples
    --------
    >>> repetitions = measure("kicks.csv")
    >>> len(repetitions)
    3
    >>> round(repetitions[0].angles["right_hip_flexion"]["range"], -1)
    100.0
    """
    if model is not None:
        from actionlet.spotting.session import check_fitted

        check_fitted(model)
    clip = _load_skeleton_clip(recording, model)
    labels, spans = _detect_repetitions(clip, model)
    curves = compute_angle_curves(clip)
    repetition_clips = [clip.during(*span) for span in spans]
    sides = assign_sides(repetition_clips, labels)
    forms: Sequence[Form | None] = [None] * len(repetition_clips)
    if reference is not None:
        reference_clip = _load_skeleton_clip(reference, model)
        forms = _assess_against_reference(
            repetition_clips, labels, reference_clip, model, is_two_sided=any(sides)
        )
    elif model is not None and repetition_clips:
        forms = _assess_against_training_set(repetition_clips, labels, model.suited_to(clip))
    turning_times = map(_find_turning_time, repetition_clips)
    repetitions = [
        measure_repetition(curves, label=label, span=span, turning_time=turning_time, form=form, side=side)
        for label, span, turning_time, form, side in zip(
            labels, spans, turning_times, forms, sides, strict=True
        )
    ]
    unlabeled_clips = [] if model else repetition_clips
    for message in iter_quality_warnings(curves, repetitions, unlabeled_clips):
        emit_warning(f"{clip.name}: {message}")
    return Measurement(clip, repetitions, curves, in_picture=has_image_coordinates(clip))


def compute_set_statistics(repetitions: Sequence[Repetition]) -> dict[str, Spread]:
    """Compute the mean, standard deviation and drift of each metric over a set.

    Parameters
    ----------
    repetitions
        The repetitions of one set, in chronological order.

    Returns
    -------
    dict
        The statistics of each metric of `Repetition.numbers`, over the repetitions that have that metric.
    """
    metric_rows = [repetition.numbers() for repetition in repetitions]
    statistics_by_metric = {}
    for metric_name in dict.fromkeys(name for row in metric_rows for name in row):
        metric_values = np.array([row[metric_name] for row in metric_rows if metric_name in row])
        has_multiple_values = len(metric_values) > 1
        deviation = metric_values.std(ddof=1 if has_multiple_values else 0)
        drift = (
            np.polyfit(np.linspace(0, 1, len(metric_values)), metric_values, 1)[0]
            if has_multiple_values
            else 0
        )
        statistics_by_metric[metric_name] = Spread(
            float(metric_values.mean()), float(deviation), float(drift)
        )
    return statistics_by_metric


def select_dominant_angles(repetitions: Sequence[Repetition]) -> list[str]:
    """Select the angles with the largest mean range of motion, for display.

    Parameters
    ----------
    repetitions
        The repetitions of one set.

    Returns
    -------
    list of str
        At most `MAX_DISPLAYED_ANGLE_COUNT` angle names, sorted so that a joint's left and right angles are adjacent.
    """
    angle_names = dict.fromkeys(name for repetition in repetitions for name in repetition.angles)
    mean_ranges = {
        name: np.mean([repetition.angles.get(name, {}).get("range", 0) for repetition in repetitions])
        for name in angle_names
    }
    largest_range_angle_names = sorted(angle_names, key=lambda name: -mean_ranges[name])[
        :MAX_DISPLAYED_ANGLE_COUNT
    ]
    min_range = (
        MIN_DISPLAYED_RANGE_FRACTION * mean_ranges[largest_range_angle_names[0]]
        if largest_range_angle_names
        else 0
    )
    displayed_angle_names = [name for name in largest_range_angle_names if mean_ranges[name] >= min_range]
    return sorted(displayed_angle_names, key=lambda name: (name.partition("_")[2], name))


def _load_skeleton_clip(recording: Clip | str | Path, model: ClipClassifier | None) -> Clip:
    """Load `recording` if it is a path, and check that it has at least one valid joint position."""
    clip = resolve_clip(recording, model)
    if clip.positions is None:
        raise InputError(f"{clip.name}: has no skeleton, which measurement requires.")
    if clip.missing == 1:
        raise NoPersonDetectedError(clip.name)
    return clip


def _detect_repetitions(clip: Clip, model: ClipClassifier | None) -> tuple[list[Any], Array]:
    """Return the labels and the (n_repetitions, 2) start and end times of the repetitions in `clip`.

    Without `model`, every label is None. A repetition that contains a tracking gap is discarded with a warning.
    """
    if model is None:
        spans = find_repetitions(clip)
        labels = [None] * len(spans)
    else:
        from actionlet.spotting.offline import spot

        events = spot(model, clip)
        labels = [event.label for event in events]
        spans = np.reshape([(event.start, event.end) for event in events], (-1, 2))
    assert clip.positions is not None
    valid_times = clip.times[np.isfinite(clip.positions[..., 0]).any(axis=1)]
    tracked_mask = np.array([_is_span_tracked(valid_times, span) for span in spans], bool)
    if discarded_starts := [f"{start:.1f}" for start in spans[~tracked_mask, 0]]:
        emit_warning(
            f"{clip.name}: tracking is lost in the repetition starting at {format_list(discarded_starts)} s, "
            "which is excluded from the count."
        )
    tracked_labels = [label for label, is_tracked in zip(labels, tracked_mask, strict=True) if is_tracked]
    return tracked_labels, spans[tracked_mask]


def _is_span_tracked(valid_times: Array, span: Array) -> bool:
    """Return whether the person is tracked throughout `span`, a start and an end time in seconds.

    `valid_times` are the times of the tracked frames. `span` must contain at least two of them, and no interval longer
    than `MAX_TRACKING_GAP_SECONDS` without one.
    """
    span_times = valid_times[slice(*np.searchsorted(valid_times, span))]
    gap_seconds = np.diff([span[0], *span_times, span[1]])
    return len(span_times) > 1 and bool(gap_seconds.max() <= MAX_TRACKING_GAP_SECONDS)


def _find_turning_time(repetition_clip: Clip) -> float:
    """Return the time, in seconds, of the pose that is furthest from the initial pose."""
    assert repetition_clip.positions is not None
    # `initial_pose` is the element-wise maximum of the first two frames, which are nearly equal. `fmax` ignores NaN, so
    # a joint that is missing in one of those frames takes its position from the other.
    initial_pose = np.fmax.reduce(repetition_clip.positions[:2])
    squared_distances = np.nansum((repetition_clip.positions - initial_pose) ** 2, axis=(1, 2))
    return float(repetition_clip.times[squared_distances.argmax()])


def _assess_against_training_set(
    repetition_clips: list[Clip], labels: list[Any], model: ClipClassifier
) -> list[Form | None]:
    """Score each repetition's form against the training examples of its class. A depth-only model gives None."""
    forms: list[Form | None] = [None] * len(repetition_clips)
    if not model.inputs_.skeleton:
        return forms
    training_set = model.model_.training_set
    for class_index, class_label in enumerate(model.model_.classes):
        if repetition_indices := [index for index, label in enumerate(labels) if label == class_label]:
            class_row_indices = np.flatnonzero(training_set.class_indices == class_index)
            reference_samples = training_set.samples.select_rows(class_row_indices)
            repetition_samples = model.sample([repetition_clips[index] for index in repetition_indices])
            class_forms = assess_form(repetition_samples, reference_samples, allow_mirroring=True)
            for index, form in zip(repetition_indices, class_forms, strict=True):
                forms[index] = form
    return forms


def _assess_against_reference(
    repetition_clips: list[Clip],
    labels: list[Any],
    reference: Clip,
    model: ClipClassifier | None,
    is_two_sided: bool,
) -> list[Form | None]:
    """Score each repetition's form against the repetitions of `reference` that have the same label.

    `is_two_sided` is True if the measured exercise switches between the left and right sides. If so, or if `reference`
    switches sides, a repetition may also match the mirror image of `reference`.
    """
    if repetition_clips:
        _check_same_dimensionality(repetition_clips[0], reference)
    reference_labels, reference_spans = _detect_repetitions(reference, model)
    if not len(reference_spans):
        raise InputError(f"{reference.name}: no repetition was found in this reference.")
    forms: list[Form | None] = [None] * len(repetition_clips)
    for class_label in dict.fromkeys(labels):
        repetition_indices = [index for index, label in enumerate(labels) if label == class_label]
        reference_clips = [
            reference.during(*span)
            for span, label in zip(reference_spans, reference_labels, strict=True)
            if label == class_label
        ]
        if not reference_clips:
            emit_warning(f"{reference.name}: has no repetition of {class_label}, so its form is not scored.")
            continue
        reference_clip_count = len(reference_clips)
        class_clips = [repetition_clips[index] for index in repetition_indices]
        clips = [clip.replace(others=()) for clip in (*reference_clips, *class_clips)]
        inputs = find_common_inputs(clips, uses_skeleton=True, uses_depth=False)
        settings = PreprocessingSettings(inputs, FORM_TRACK_SETTINGS, depth_extractor=None)
        samples = preprocess_clips(clips, settings)
        reference_samples = samples.select_rows(slice(reference_clip_count))
        repetition_samples = samples.select_rows(slice(reference_clip_count, None))
        allow_mirroring = is_two_sided or any(
            assign_sides(reference_clips, [class_label] * reference_clip_count)
        )
        class_forms = assess_form(repetition_samples, reference_samples, allow_mirroring)
        for index, form in zip(repetition_indices, class_forms, strict=True):
            forms[index] = form
    return forms


def _check_same_dimensionality(clip: Clip, reference: Clip) -> None:
    """Raise `InputError` if one clip has 2D image coordinates and the other has 3D coordinates."""
    if has_image_coordinates(clip) != has_image_coordinates(reference):
        clip_2d, clip_3d = (clip, reference) if has_image_coordinates(clip) else (reference, clip)
        raise InputError(
            f"{clip_2d.name}: has 2D image coordinates and {clip_3d.name} has 3D coordinates, so their form cannot be "
            "compared. Record the reference in the same way as the recording."
        )
