"""Evaluation of offline and online spotting on the test recordings of each split."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from actionlet.core import Array, Clip
from actionlet.core.errors import ActionletWarning, InputError
from actionlet.core.labels import is_background
from actionlet.core.person_pairs import is_pair_skeleton, make_pair_clip
from actionlet.core.progress import track_progress
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.splits import Splits
from actionlet.spotting.concatenation import concatenate_clips
from actionlet.spotting.events import Event
from actionlet.spotting.metrics import AnnotatedRecording, score_events
from actionlet.spotting.offline import spot
from actionlet.spotting.online import Spotter
from actionlet.spotting.protocol import SpottingClassifier
from actionlet.spotting.rescoring import DEFAULT_THRESHOLD

# Range of the random pauses between concatenated test clips.
PAUSE_RANGE_SECONDS = (1.0, 3.0)
# Standard deviation of the noise in the pauses between test clips, so that the joints are not perfectly still.
PAUSE_NOISE_METERS = 0.003
# Probability thresholds at which missed events and false alarms are counted.
REPORTED_THRESHOLDS = (0.1, 0.3, DEFAULT_THRESHOLD, 0.7, 0.9)


class SpottingResults(NamedTuple):
    """The test recordings of all splits, and the events that were detected in them.

    Attributes
    ----------
    recordings
        The test recordings, with their ground truth.
    offline_events
        For each recording, the events that `spot` detects at a threshold of 0.
    online_events
        For each recording, the events that a `Spotter` detects at a threshold of 0.
    has_concatenated_clips
        True if the data set has trimmed clips of actions, which are concatenated for testing.
    """

    recordings: list[AnnotatedRecording]
    offline_events: list[list[Event]]
    online_events: list[list[Event]]
    has_concatenated_clips: bool

    def compute_scores(self, overlap: float) -> dict[str, Any]:
        """Score the offline and online events against the ground truth.

        Parameters
        ----------
        overlap
            Minimum temporal intersection over union for a detected event to match a true event.

        Returns
        -------
        dict
            The scores, as `evaluate_spotting` returns them.
        """
        return {
            "overlap": overlap,
            "joined": self.has_concatenated_clips,
            "recorded": _score_at_thresholds(self.recordings, self.offline_events, overlap),
            "live": _score_at_thresholds(self.recordings, self.online_events, overlap),
        }


def evaluate_spotting(
    model: SpottingClassifier | Pipeline, data: Dataset, splits: Splits, overlap: float = 0.5, seed: int = 0
) -> dict[str, Any]:
    """Score offline and online spotting, pooled over all splits.

    Segments are tested in the recordings that they were cut from. Trimmed clips are first concatenated into one
    recording per subject, with pauses between them. A background clip is a recording without events.

    Parameters
    ----------
    model
        A recogniser, or a `Pipeline` that transforms clips and ends in one. A clone of it is fitted for each split.
        The transformers are applied to each whole test recording, also for the online scores.
    data
        Labelled clips, from `load_dataset`.
    splits
        Training and test splits of `data`, from `make_splits`.
    overlap
        Minimum temporal intersection over union for a detected event to match a true event.
    seed
        Random seed for the order of concatenated clips and the pauses between them.

    Returns
    -------
    dict
        `recorded` (offline) and `live` (online) each hold scores such as `f1`, `precision`, `recall` and `map`.
        `joined` is True if trimmed clips were concatenated, and `overlap` repeats the argument. If the test clips are
        all background, the four scores are None, and `false_alarms_per_minute` is still measured.

    Examples
    --------
    >>> scores = evaluate_spotting(Recognizer(), data, make_splits(data))
    >>> list(scores)
    ['overlap', 'joined', 'recorded', 'live']
    >>> scores["live"]["f1"] > 0.5
    True
    """
    check_overlap(overlap)
    if not isinstance(data, Dataset):
        raise InputError(f"data must be a Dataset, as returned by load_dataset, got {type(data).__name__}.")
    if not isinstance(splits, Splits):
        raise InputError(f"splits must be the result of make_splits, got {type(splits).__name__}.")
    return spot_test_clips(model, data, splits, seed).compute_scores(overlap)


def check_overlap(overlap: float) -> None:
    """Raise `InputError` unless `overlap` is greater than 0 and at most 1.

    Parameters
    ----------
    overlap
        A threshold on temporal intersection over union.
    """
    if not 0 < overlap <= 1:
        raise InputError(f"`overlap` must be greater than 0 and at most 1, got {overlap}.")


def spot_test_clips(
    model: SpottingClassifier | Pipeline, dataset: Dataset, splits: Splits, seed: int = 0
) -> SpottingResults:
    """Fit a clone of `model` for each split, and spot events in that split's test recordings.

    Parameters
    ----------
    model
        A recogniser, or a `Pipeline` that ends in one. It need not be fitted.
    dataset
        Labelled clips.
    splits
        Training and test splits of `dataset`.
    seed
        Random seed for the order of concatenated clips and the pauses between them.

    Returns
    -------
    SpottingResults
        The test recordings of all splits, with their offline and online events.

    Raises
    ------
    InputError
        If one recording has both training and test segments in a split.
    """
    estimator = model[-1] if isinstance(model, Pipeline) else model
    if not hasattr(estimator, "fit_spotter"):
        raise InputError(
            f"model must be a ClipClassifier, or a Pipeline that ends in one, got {type(estimator).__name__}."
        )
    is_action = ~is_background(dataset.labels, estimator.background)
    is_trimmed_action = np.array([clip.origin is None for clip in dataset.clips]) & is_action
    spotting_results = SpottingResults(
        recordings=[],
        offline_events=[],
        online_events=[],
        has_concatenated_clips=bool(is_trimmed_action.any()),
    )
    rng = np.random.default_rng(seed)
    for is_training, is_test in splits.get_mask_pairs(dataset):
        test_recordings = collect_source_recordings(
            dataset.take(is_test & ~is_trimmed_action), estimator.background
        )
        training_dataset = _select_training_clips(dataset, is_training, is_test, test_recordings)
        fitted_model, transform_clips = _fit_clone(model, training_dataset)
        test_recordings = [_transform_recording(recording, transform_clips) for recording in test_recordings]
        trimmed_dataset = dataset.take(is_test & is_trimmed_action)
        trimmed_clips = transform_clips(trimmed_dataset.clips)
        if is_pair_skeleton(fitted_model.inputs_.skeleton):
            trimmed_clips = list(map(make_pair_clip, trimmed_clips))
        test_recordings += _concatenate_clips_by_subject(replace(trimmed_dataset, clips=trimmed_clips), rng)
        with catch_warnings(action="ignore", category=ActionletWarning):
            for test_recording in track_progress(test_recordings, "Recordings", len(test_recordings)):
                spotting_results.recordings.append(test_recording)
                spotting_results.offline_events.append(
                    spot(fitted_model, test_recording.recording, threshold=0)
                )
                spotting_results.online_events.append(
                    replay_recording(fitted_model, test_recording.recording, threshold=0)
                )
    return spotting_results


def _select_training_clips(
    dataset: Dataset, is_training: Array, is_test: Array, test_recordings: Sequence[AnnotatedRecording]
) -> Dataset:
    """Return a split's training clips, none of which has an `origin` that contains the frames of a test clip."""
    training_dataset = dataset.take(is_training)
    training_recordings = {clip.origin[0] for clip in training_dataset.clips if clip.origin}
    for test_recording in test_recordings:
        if test_recording.recording in training_recordings:
            raise InputError(
                f"{dataset.name}: the recording {test_recording.recording.name} has segments in both the "
                "training set and the test set. Assign one subject to each recording."
            )
    # A segment that is in neither set is a duplicate of a test clip. The spotter would learn its frames as background,
    # so the other segments of its recording are used as trimmed clips.
    excluded_recordings = {
        clip.origin[0] for clip in dataset.take(~is_training & ~is_test).clips if clip.origin
    }
    for clip_index, clip in enumerate(training_dataset.clips):
        if clip.origin and clip.origin[0] in excluded_recordings:
            training_dataset.clips[clip_index] = trimmed_clip = copy.copy(clip)
            trimmed_clip.origin = None
    return training_dataset


def _fit_clone(
    model: SpottingClassifier | Pipeline, dataset: Dataset
) -> tuple[SpottingClassifier, Callable[[list[Clip]], list[Clip]]]:
    """Fit a clone of `model`. Return its final estimator, and a function that applies its transformers to clips."""
    pipeline = clone(model if isinstance(model, Pipeline) else make_pipeline(model))
    final_step_name, estimator = pipeline.steps[-1]
    pipeline.fit(dataset.clips, dataset.labels, **{f"{final_step_name}__groups": dataset.subjects})
    return (
        estimator,
        lambda clips: list(pipeline[:-1].transform(clips)) if clips and len(pipeline) > 1 else clips,
    )


def _transform_recording(
    ground_truth: AnnotatedRecording, transform_clips: Callable[[list[Clip]], list[Clip]]
) -> AnnotatedRecording:
    """Apply a pipeline's transformers to a recording. They must keep its time range, to which its events refer."""
    recording = ground_truth.recording
    [transformed_recording] = transform_clips([recording])
    time_range, transformed_range = recording.times[[0, -1]], transformed_recording.times[[0, -1]]
    # Resampling may move the first and the last frame by up to one frame interval.
    if np.abs(transformed_range - time_range).max() > 1.5 / min(recording.fps, transformed_recording.fps):
        raise InputError(
            f"{recording.name}: the pipeline changed its time range from {time_range.round(2).tolist()} s to "
            f"{transformed_range.round(2).tolist()} s, so its annotations no longer apply."
        )
    return ground_truth._replace(recording=transformed_recording)


def _score_at_thresholds(
    recordings: Sequence[AnnotatedRecording], events_by_recording: Sequence[Sequence[Event]], overlap: float
) -> dict[str, Any]:
    """Return the scores at `DEFAULT_THRESHOLD`, with the error counts at each of `REPORTED_THRESHOLDS`."""
    metrics_by_threshold = {}
    for threshold in REPORTED_THRESHOLDS:
        accepted_events = [filter_by_probability(threshold, events) for events in events_by_recording]
        metrics_by_threshold[threshold] = score_events(recordings, accepted_events, overlap)
    error_counts = [
        {
            "threshold": threshold,
            "missed": metrics_by_name["missed"],
            "false_alarms": metrics_by_name["false_alarms"],
        }
        for threshold, metrics_by_name in metrics_by_threshold.items()
    ]
    return metrics_by_threshold[DEFAULT_THRESHOLD] | {"thresholds": error_counts}


def filter_by_probability(threshold: float, events: Sequence[Event]) -> list[Event]:
    """Select the events whose probability is at least `threshold`.

    Parameters
    ----------
    threshold
        Minimum probability.
    events
        Detected events.

    Returns
    -------
    list of Event
        The selected events, in their original order.
    """
    return [event for event in events if event.probability >= threshold]


def replay_recording(
    model: SpottingClassifier, recording: Clip, threshold: float = DEFAULT_THRESHOLD
) -> list[Event]:
    """Push a recording through a `Spotter` frame by frame, as a live feed would.

    Parameters
    ----------
    model
        A fitted recogniser.
    recording
        A clip of any length.
    threshold
        Minimum probability of a returned event.

    Returns
    -------
    list of Event
        The events in the order in which they were emitted, each with its `reported` time.
    """
    if is_pair_skeleton(model.inputs_.skeleton):
        recording = make_pair_clip(recording)
    depth_video = recording.depth if model.inputs_.has_depth else None
    spotter = Spotter(
        model,
        recording.skeleton,
        axes=None if recording.positions is None else recording.positions.shape[2],
        depth=bool(depth_video),
        camera=depth_video.lens if depth_video else None,
        depth_unit=depth_video.unit if depth_video else 1,
        threshold=threshold,
    )
    none_per_frame = [None] * recording.n_frames
    depth_images = (
        depth_video.read()[depth_video.nearest_frames(recording.times)] if depth_video else none_per_frame
    )
    poses = none_per_frame if recording.positions is None else recording.positions
    events = []
    for time, pose, depth_image in zip(recording.times.tolist(), poses, depth_images, strict=True):
        events += spotter.push(time, pose, depth=depth_image)
    return events + spotter.finish()


def collect_source_recordings(dataset: Dataset, background: object = None) -> list[AnnotatedRecording]:
    """Group segments by the recording that they were cut from.

    Parameters
    ----------
    dataset
        Segments of untrimmed recordings. A background clip without an `origin` is a recording by itself.
    background
        Label of the background class, whose segments are not events.

    Returns
    -------
    list of AnnotatedRecording
        Each recording, with its action segments as the ground truth.
    """
    origins = [clip.origin or (clip, 0.0, 0.0) for clip in dataset.clips]
    action_rows_by_recording: dict[Clip, list[int]] = defaultdict(list)
    for row, is_action in enumerate(~is_background(dataset.labels, background)):
        # The lookup precedes the `is_action` test so that the `defaultdict` also creates an entry, with no rows, for a
        # recording that has only background.
        action_rows = action_rows_by_recording[origins[row][0]]
        if is_action:
            action_rows.append(row)
    recordings = []
    for recording, action_rows in action_rows_by_recording.items():
        spans = np.reshape([origins[row][1:] for row in action_rows], (-1, 2))
        recordings.append(AnnotatedRecording(recording, spans, dataset.labels[action_rows]))
    return recordings


def _concatenate_clips_by_subject(dataset: Dataset, rng: np.random.Generator) -> list[AnnotatedRecording]:
    """Concatenate each subject's trimmed clips into one recording, in random order and with random pauses."""
    if any(clip.skeleton is None or clip.skeleton != dataset.clips[0].skeleton for clip in dataset.clips):
        raise InputError(
            f"{dataset.name}: trimmed clips can be concatenated only if all have the same skeleton. "
            "Use segments of untrimmed recordings instead."
        )
    subjects = np.zeros(len(dataset)) if dataset.subjects is None else dataset.subjects
    recordings = []
    for subject in np.unique(subjects):
        subject_dataset = dataset.take(rng.permutation(np.flatnonzero(subjects == subject)))
        pause_seconds = rng.uniform(*PAUSE_RANGE_SECONDS, len(subject_dataset)).tolist()
        recording, spans = concatenate_clips(subject_dataset.clips, pause_seconds, PAUSE_NOISE_METERS, rng)
        recordings.append(AnnotatedRecording(recording, spans, subject_dataset.labels))
    return recordings
