"""The training data that a model stores, for refitting, for explanations and for action spotting in recordings."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import field
from msgspec.structs import replace

from actionlet.core import Array, Clip, Record
from actionlet.core.assumptions import Assumption
from actionlet.pipeline.clip_summary import ClipSummary
from actionlet.pipeline.inputs import InputSpec, select_joints
from actionlet.pipeline.preprocessing import DepthExtractor, Samples

# The maximum total number of joint coordinates in the `BackgroundRecording` objects that a model stores. It corresponds
# to about half an hour of 25 joints in 3D at `BACKGROUND_FPS`.
MAX_BACKGROUND_COORDINATES = 4_000_000
# Background recordings with a higher frame rate are subsampled to about this rate.
BACKGROUND_FPS = 30
# The duration before a recording's first annotated segment, and after its last, that is used as background (frames
# without an action). Frames further away are excluded, because they may contain unannotated actions.
BACKGROUND_MARGIN_SECONDS = 2.0


class BackgroundRecording(Record, frozen=True):
    """The annotated interval of a long recording. All frames outside its segments are background.

    Attributes
    ----------
    positions
        Joint positions, shape (n_frames, n_joints, n_axes).
    times
        The time of each frame in seconds, shape (n_frames,).
    spans
        The start and end time of each action segment in seconds, shape (n_segments, 2).
    class_indices
        The class of each segment, shape (n_segments,).
    """

    positions: Array
    times: Array
    spans: Array
    class_indices: Array = field(name="classes")


class TrainingSet[DepthT: DepthExtractor](Record, frozen=True):
    """Preprocessed training clips with their labels and metadata.

    Attributes
    ----------
    samples
        The preprocessed clips.
    class_indices
        The class of each clip, shape (n_clips,).
    subjects
        The subject of each clip, or None if unknown.
    background_recordings
        The long recordings that the clips were cut from, and the clips of the background class.
    has_frequent_occlusion
        Whether many of the clips had a large fraction of their joints missing in every frame, as determined by
        `actionlet.estimator.adaptation.has_frequent_occlusion`.
    features
        The encoded clips, which replace `samples.depth_features` if those are too large to store. Otherwise None.
    conventions
        For each `Clip.file_kind` among the training clips, the assumptions (such as the up axis) with which those
        files were read.
    background_index
        The index of the background class, which represents the absence of an action, or None.
    sample_weights
        The positive weight of each clip in the training loss, shape (n_clips,), or None for weights of 1.
    clip_summary
        The count, skeleton and frame rate of the original clips, or None if the model file does not store them.
    """

    samples: Samples[DepthT]
    class_indices: Array = field(name="classes")
    subjects: list[str] | None
    background_recordings: list[BackgroundRecording] = field(name="contexts")
    has_frequent_occlusion: bool = field(default=False, name="often_hidden")
    features: Array | None = None
    conventions: dict[str, tuple[Assumption, ...]] = field(default_factory=dict)
    background_index: int | None = field(default=None, name="background")
    sample_weights: Array | None = None
    clip_summary: ClipSummary | None = None

    @cached_property
    def has_single_person_clips(self) -> bool:
        """Whether a two-person training set has a clip of one person, which is stored as two identical skeletons."""
        person_poses, partner_poses = np.split(self.samples.tracks[:, 0], 2, axis=1)
        # The filters of `clean_tracks` may round equal coordinates differently in different columns.
        tolerances = 64 * np.spacing(np.abs(person_poses).max(axis=(1, 2), keepdims=True))
        return bool((np.abs(person_poses - partner_poses) <= tolerances).all(axis=(1, 2)).any())

    def select_rows(self, rows: Array) -> TrainingSet:
        """Select a subset of the clips.

        Parameters
        ----------
        rows
            Clip indices, which may repeat.

        Returns
        -------
        TrainingSet
            A copy of those clips, with all background recordings and without `features`.
        """
        subjects = self.subjects and [self.subjects[row] for row in rows]
        samples = self.samples.copy_rows(rows)
        return replace(
            self,
            samples=samples,
            class_indices=self.class_indices[rows],
            subjects=subjects,
            features=None,
            sample_weights=None if self.sample_weights is None else self.sample_weights[rows],
        )

    def restrict_inputs(self, inputs: InputSpec) -> TrainingSet:
        """Discard the joints, axes and modalities that are not in `inputs`.

        Parameters
        ----------
        inputs
            A subset of this training set's inputs.

        Returns
        -------
        TrainingSet
            The restricted clips. A reduction from 3D to 2D appends a mirrored copy of each clip, and discards the
            background recordings.
        """
        samples = self.samples
        clip_count = len(samples)
        joint_indices = samples.skeleton.find(inputs.skeleton.joints) if inputs.skeleton else []
        depth_features = samples.depth_features if inputs.has_depth else np.empty((clip_count, 0))
        if depth_features.ndim == 4:
            # Four-dimensional depth features are local occupancy patterns, shape (n_clips, n_frames, n_joints,
            # n_bins), so their joints must be selected too.
            depth_features = depth_features[:, :, joint_indices]
        restricted_samples = replace(
            samples,
            preprocessing=replace(samples.preprocessing, inputs=inputs),
            tracks=samples.tracks[:, :, joint_indices, : inputs.axis_count],
            depth_features=depth_features,
        )
        restricted_set = TrainingSet(
            samples=restricted_samples,
            class_indices=self.class_indices,
            subjects=self.subjects,
            background_recordings=[],
            background_index=self.background_index,
            sample_weights=self.sample_weights,
        )
        if inputs.axis_count == samples.tracks.shape[3]:
            restricted_recordings = [
                replace(recording, positions=recording.positions[:, joint_indices])
                for recording in self.background_recordings
            ]
            return replace(restricted_set, background_recordings=restricted_recordings)
        if not joint_indices:
            return restricted_set
        # A 2D clip may come from a mirrored image, so the model is trained on both orientations of each clip.
        augmented_set = restricted_set.select_rows(np.tile(np.arange(clip_count), 2))
        augmented_set.samples.tracks[clip_count:, ..., 0] *= -1
        return augmented_set


def extract_background_recordings(
    clips: Sequence[Clip], class_indices: Array, inputs: InputSpec, background_index: int | None
) -> list[BackgroundRecording]:
    """Collect the recordings that the training clips were cut from, and the clips of the background class.

    Parameters
    ----------
    clips
        The training clips.
    class_indices
        The class of each clip, shape (n_clips,).
    inputs
        The joints and axes to extract. Without a skeleton, the result is empty.
    background_index
        The index of the background class, or None.

    Returns
    -------
    list of BackgroundRecording
        The recordings, truncated to a total of `MAX_BACKGROUND_COORDINATES`.
    """
    if not inputs.skeleton:
        return []
    segments_by_recording = _group_segments_by_recording(clips, class_indices, background_index)
    recordings = list(segments_by_recording)
    background_recordings = []
    remaining_coordinate_count = MAX_BACKGROUND_COORDINATES
    # The recordings are visited in random order, so that reaching `MAX_BACKGROUND_COORDINATES` does not remove the
    # last classes of a data set that is sorted by class.
    for recording_index in np.random.default_rng(0).permutation(len(recordings)):
        recording = recordings[recording_index]
        segments = np.array(segments_by_recording[recording])
        start_times, end_times, segment_classes = segments.T
        is_action = segment_classes != background_index
        # If every annotated segment of `recording` has the background (no action) class, the frames before and after
        # the segments may contain unannotated actions, so `margin_seconds` is 0 and those frames are excluded.
        margin_seconds = BACKGROUND_MARGIN_SECONDS if is_action.any() else 0.0
        annotated_clip = recording.during(
            start_times.min() - margin_seconds, end_times.max() + margin_seconds
        )
        frame_step = max(round(annotated_clip.fps / BACKGROUND_FPS), 1)
        positions = select_joints(annotated_clip, inputs)[::frame_step]
        max_frame_count = remaining_coordinate_count // positions[0].size
        times = annotated_clip.times[::frame_step][:max_frame_count]
        if len(times) and (is_in_range := start_times < times[-1]).any():
            action_segments = segments[is_in_range & is_action]
            background_recording = BackgroundRecording(
                positions=positions[: len(times)].copy(),
                times=times,
                spans=action_segments[:, :2],
                class_indices=action_segments[:, 2].astype(int),
            )
            background_recordings.append(background_recording)
            remaining_coordinate_count -= background_recording.positions.size
    return background_recordings


def _group_segments_by_recording(
    clips: Sequence[Clip], class_indices: Array, background_index: int | None
) -> dict[Clip, list[tuple[float, float, int]]]:
    """Map each source recording to the (start time, end time, class index) of the `clips` that were cut from it.

    A background clip that was not cut from a recording is treated as a recording with one segment.
    """
    segments_by_recording: dict[Clip, list[tuple[float, float, int]]] = defaultdict(list)
    for clip, class_index in zip(clips, class_indices, strict=True):
        if clip.origin or class_index == background_index:
            recording, start_time, end_time = clip.origin or (clip, clip.times[0], clip.times[-1])
            segments_by_recording[recording].append((start_time, end_time, class_index))
    for recording, segments in list(segments_by_recording.items()):
        # The frames between a recording's segments are later used as examples of background (no action). If all
        # `segments` have the background class, those frames may contain unannotated actions, so each segment becomes a
        # separate recording, which excludes them.
        if len(segments) > 1 and all(class_index == background_index for *_, class_index in segments):
            del segments_by_recording[recording]
            segments_by_recording |= {recording.during(*segment[:2]): [segment] for segment in segments}
    return segments_by_recording
