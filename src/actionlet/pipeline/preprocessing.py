"""Conversion of clips to arrays of a fixed shape. A clip's result depends neither on labels nor on other clips."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np
from msgspec import field
from msgspec.structs import replace

from actionlet.core import Array, Clip, DepthVideo, Record, Skeleton
from actionlet.core.errors import InputError, format_list
from actionlet.core.parallel import map_batches
from actionlet.features.filtering import TrackSettings, clean_tracks
from actionlet.features.normalization import normalise
from actionlet.pipeline.inputs import InputSpec, select_joints

# The approximate number of input frames in one call of `clean_tracks`. A larger batch would exceed the CPU cache, and
# with smaller ones the threads would wait more often for the global interpreter lock.
_BATCH_FRAME_COUNT = 16_000


class DepthExtractor(Protocol):
    """A method's depth preprocessing. Implementations are msgspec structs, which model files can store."""

    def extract_features(self, videos: Sequence[DepthVideo], samples: Samples) -> Array:
        """Reduce each depth video to an array of a fixed shape.

        Parameters
        ----------
        videos
            The depth video of each clip.
        samples
            The same clips, with their tracks already preprocessed.

        Returns
        -------
        ndarray
            Shape (n_clips, ...).
        """


class PreprocessingSettings[DepthT: DepthExtractor | None](Record, frozen=True):
    """The settings that determine how a clip is preprocessed.

    Attributes
    ----------
    inputs
        The joints, axes and modalities to extract.
    track_settings
        The filtering, resampling and normalisation of the joint positions.
    depth_extractor
        The depth preprocessing, which is applied only if `inputs.has_depth`.
    """

    inputs: InputSpec
    track_settings: TrackSettings = field(name="tracks")
    depth_extractor: DepthT = field(name="depth")


class Samples[DepthT: DepthExtractor | None](Record, frozen=True):
    """Preprocessed clips, with one row for each clip. The arrays of an unused modality have rows of size 0.

    Attributes
    ----------
    preprocessing
        The settings that produced the arrays.
    names
        The name of each clip.
    time_ranges
        The start and end time of each clip in seconds, shape (n_clips, 2).
    tracks
        Filtered and resampled joint positions, shape (n_clips, n_frames, n_joints, n_axes).
    timestamps
        The time of each frame of `tracks` in seconds, shape (n_clips, n_frames).
    depth_features
        The output of the depth extractor, shape (n_clips, ...).
    """

    preprocessing: PreprocessingSettings[DepthT]
    names: list[str]
    time_ranges: Array = field(name="extents")
    tracks: Array
    timestamps: Array
    depth_features: Array = field(name="depth")

    # Whether `encode_with` caches its results, so that it is faster than computing a subset of the features.
    has_feature_cache: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.names)

    @property
    def skeleton(self) -> Skeleton:
        """The joints of `tracks`. Valid only if the inputs include a skeleton."""
        skeleton = self.preprocessing.inputs.skeleton
        assert skeleton is not None
        return skeleton

    def normalize_tracks(self) -> Array:
        """Return `tracks` with normalised translation, orientation and scale."""
        return normalise(self.tracks, self.skeleton, self.preprocessing.track_settings)

    def select_rows(self, rows: Array | slice) -> Samples:
        """Select a subset of the clips. A subclass may override this to share its feature cache with the subset.

        Parameters
        ----------
        rows
            Clip indices or a slice.

        Returns
        -------
        Samples
            The selected clips, in the order of `rows`.
        """
        return self.copy_rows(rows)

    def copy_rows(self, rows: Array | slice) -> Samples:
        """Select a subset of the clips as a base-class instance, without a subclass's feature cache.

        Parameters
        ----------
        rows
            Clip indices, which copy the arrays, or a slice, which creates views.

        Returns
        -------
        Samples
            The selected clips, in the order of `rows`.
        """
        return Samples(
            preprocessing=self.preprocessing,
            names=self.names[rows] if isinstance(rows, slice) else [self.names[row] for row in rows],
            time_ranges=self.time_ranges[rows],
            tracks=self.tracks[rows],
            timestamps=self.timestamps[rows],
            depth_features=self.depth_features[rows],
        )

    def encode_with(self, encoder: Encoder) -> Array:
        """Compute the features of these clips. A subclass may override this to cache them.

        Parameters
        ----------
        encoder
            The encoder to apply.

        Returns
        -------
        ndarray
            Shape (n_clips, ...).
        """
        return encoder.encode(self)


class Encoder(Protocol):
    """A mapping from samples to features. Implementations are msgspec structs, which model files can store."""

    # Whether the encoder was trained on labels, so that its features are valid for one training split only.
    depends_on_labels: ClassVar[bool]

    def encode(self, samples: Samples) -> Array:
        """Compute the features of each clip, independently of the other clips.

        Parameters
        ----------
        samples
            The preprocessed clips.

        Returns
        -------
        ndarray
            Shape (n_clips, ...).
        """


def preprocess_clips(clips: Sequence[Clip], settings: PreprocessingSettings) -> Samples:
    """Filter and resample the joint positions of clips, and extract their depth features.

    Parameters
    ----------
    clips
        At least one clip. Lengths and frame rates may differ.
    settings
        The inputs to extract, and how to process them.

    Returns
    -------
    Samples
        One row for each clip.

    Raises
    ------
    InputError
        If a clip lacks one of `settings.inputs`.
    """
    inputs = settings.inputs
    clip_count = len(clips)
    videos = [clip.depth for clip in clips if clip.depth]
    if inputs.has_depth and len(videos) < clip_count:
        names_without_depth = [clip.name for clip in clips if clip.depth is None]
        raise InputError(f"{format_list(names_without_depth, 3)}: no depth video, which this model requires.")
    clip_times = [clip.times for clip in clips]
    frame_count = settings.track_settings.frame_count if inputs.skeleton else 0
    joint_count = len(inputs.skeleton or ())
    tracks = np.empty((clip_count, frame_count, joint_count, inputs.axis_count), np.float32)
    timestamps = np.empty((clip_count, frame_count))

    def fill_tracks(rows: slice) -> None:
        """Write the preprocessed joint positions of `clips[rows]` to `tracks` and `timestamps`."""
        raw_tracks = [(select_joints(clip, inputs), clip.times, clip.fps) for clip in clips[rows]]
        tracks[rows], timestamps[rows] = clean_tracks(raw_tracks, settings.track_settings)

    if inputs.skeleton:
        input_frame_count = sum(map(len, clip_times))
        batch_size = _BATCH_FRAME_COUNT * clip_count // input_frame_count + 1
        map_batches(fill_tracks, clip_count, batch_size)
    samples = Samples(
        preprocessing=settings,
        names=[clip.name for clip in clips],
        time_ranges=np.array([(times[0], times[-1]) for times in clip_times]),
        tracks=tracks,
        timestamps=timestamps,
        depth_features=np.empty((clip_count, 0)),
    )
    if not inputs.has_depth:
        return samples
    return replace(samples, depth_features=settings.depth_extractor.extract_features(videos, samples))
