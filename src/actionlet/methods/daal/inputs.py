"""DAAL's three input representations: joint offsets, depth motion maps and the depth volume (appendix A.1)."""

from collections.abc import Sequence

import numpy as np
from msgspec import field

from actionlet.core import Array, DepthVideo, Record
from actionlet.features.depth_cache import load_or_compute_depth_features
from actionlet.features.depth_projection import render_person_views
from actionlet.features.depth_segmentation import DepthSegmentationSettings, segment_person
from actionlet.methods.daal.presets import Preset
from actionlet.pipeline.preprocessing import Samples


def compute_joint_offsets(tracks: Array, anchor_index: int) -> Array:
    """Compute each joint's offsets from the previous frame, the first frame and the anchor joint (equation 9).

    Parameters
    ----------
    tracks
        Joint positions, shape (..., n_frames, n_joints, n_axes).
    anchor_index
        The index of the anchor joint.

    Returns
    -------
    ndarray
        The three offsets in that order, shape (..., 3 * n_joints * n_axes, n_frames).
    """
    first_pose = tracks[..., :1, :, :]
    previous_frame_offsets = np.diff(tracks, axis=-3, prepend=first_pose)
    first_frame_offsets = tracks - first_pose
    anchor_offsets = tracks - tracks[..., anchor_index, None, :]
    joint_offsets = np.stack([previous_frame_offsets, first_frame_offsets, anchor_offsets], axis=-3)
    return joint_offsets.reshape(*joint_offsets.shape[:-3], -1).swapaxes(-1, -2)


def compute_motion_maps(views: Array, segment_count: int = 1) -> Array:
    """Compute depth motion maps: sums of absolute frame differences (Yang, Zhang and Tian 2012).

    Parameters
    ----------
    views
        The rendered views of a depth video, shape (n_frames, n_views, n_rows, n_columns).
    segment_count
        The number of time segments of equal length, each of which gets a map.

    Returns
    -------
    ndarray
        Shape (n_views, segment_count, n_rows, n_columns). The maps of each view are scaled to a maximum of 1.
    """
    frame_differences = np.abs(np.diff(views, axis=0))
    segments = np.array_split(frame_differences, segment_count)
    motion_maps = np.stack([segment.sum(axis=0) for segment in segments], axis=1)
    return motion_maps / (motion_maps.max(axis=(1, 2, 3), keepdims=True) + 1e-6)


def resample_depth_volume(views: Array, frame_count: int, motion_fraction: float = 0.0) -> Array:
    """Resample a video to a fixed number of frames by linear interpolation.

    Parameters
    ----------
    views
        The rendered views of a depth video, shape (n_frames, ...).
    frame_count
        The number of output frames.
    motion_fraction
        The spacing of the output frames. At 0 they are separated by equal durations, and at 1 by equal sums of
        absolute frame differences. Other values blend the two spacings.

    Returns
    -------
    ndarray
        Shape (frame_count, ...).
    """
    motion_energies = np.abs(np.diff(views, axis=0)).sum(axis=tuple(range(1, views.ndim))) + 1e-9
    progress_increments = motion_fraction * motion_energies / motion_energies.sum() + (
        1 - motion_fraction
    ) / max(len(motion_energies), 1)
    cumulative_progress = np.append(0, np.cumsum(progress_increments))
    fractional_indices = np.interp(
        np.linspace(0, cumulative_progress[-1], frame_count), cumulative_progress, np.arange(len(views))
    )
    lower_indices = fractional_indices.astype(int)
    upper_indices = np.minimum(lower_indices + 1, len(views) - 1)
    upper_weights = (fractional_indices % 1).astype(views.dtype).reshape(-1, *[1] * (views.ndim - 1))
    return (1 - upper_weights) * views[lower_indices] + upper_weights * views[upper_indices]


class MotionMapExtractor(Record, frozen=True, tag="motion-maps"):
    """An extractor of the inputs of DAAL's depth networks: the motion maps and the depth volume.

    Attributes
    ----------
    preset
        The sizes of the maps and of the volume.
    segmentation
        The settings for separating the person from the background.
    motion_fraction
        The spacing of the volume's frames, as in `resample_depth_volume`. It is unused if `preset.as_paper`.
    """

    preset: Preset
    segmentation: DepthSegmentationSettings = field(default=DepthSegmentationSettings(), name="person")
    motion_fraction: float = field(default=0.8, name="motion_share")

    @property
    def descriptor_size(self) -> int:
        """The number of values that `compute_descriptor` returns."""
        preset = self.preset
        volume_size = preset.volume_frames * preset.volume_size**2 if preset.volume else 0
        return preset.view_count * (sum(preset.levels) * preset.map_size**2 + volume_size)

    def extract_features(self, videos: Sequence[DepthVideo], samples: Samples) -> Array:
        """Return the descriptors of `videos`, shape (n_clips, n_values), using the disk cache."""
        return load_or_compute_depth_features(self.compute_descriptor, repr(self), videos, samples.tracks)

    def compute_descriptor(self, video: DepthVideo) -> Array:
        """Compute the network inputs of one video.

        Parameters
        ----------
        video
            The depth video of one clip.

        Returns
        -------
        ndarray
            The flattened motion maps of each pyramid level, followed by the volume if the preset has one.
            Shape (n_values,), float16.
        """
        preset = self.preset
        point_cloud = segment_person(video, self.segmentation)
        map_views = render_person_views(point_cloud, preset.map_size)[:, : preset.view_count]
        network_inputs = [compute_motion_maps(map_views, level) for level in preset.levels]
        if preset.volume and preset.as_paper:
            network_inputs.append(resample_depth_volume(map_views, preset.volume_frames))
        elif preset.volume:
            volume_views = render_person_views(point_cloud, preset.volume_size)
            volume = resample_depth_volume(volume_views, preset.volume_frames + 1, self.motion_fraction)
            network_inputs.append(np.diff(volume, axis=0).swapaxes(0, 1))
        return np.concatenate([array.ravel() for array in network_inputs]).astype(np.float16)
