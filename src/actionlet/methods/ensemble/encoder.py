"""Fourier Temporal Pyramids of pairwise joint positions and of Local Occupancy Patterns.

See Wang et al. 2012, sections 3.1 to 3.3.
"""

from typing import ClassVar

import numpy as np
from msgspec import field

from actionlet.core import Array, Record
from actionlet.core.geometry import compute_squared_distances, normalize_vectors
from actionlet.core.parallel import map_batches
from actionlet.features.fourier import fourier_pyramid
from actionlet.features.pairwise import build_pair_incidence_matrix, pairwise_positions
from actionlet.pipeline.preprocessing import Samples

# The number of clips that are encoded together, small enough for the intermediate arrays to fit in the CPU cache.
_CLIP_BATCH_SIZE = 8
# The number of channel groups (the features of one joint pair or of one joint) that `compute_distances` processes
# together, small enough for the intermediate arrays to fit in the CPU cache.
_GROUP_BATCH_SIZE = 16


class PyramidEncoder(Record, frozen=True):
    """An encoder from joint tracks and occupancy patterns to Fourier Temporal Pyramids.

    There are up to three feature types, in this order: the direction between each pair of joints, the time
    derivative of that direction, and the occupancy pattern around each joint. The channels of a feature type form
    one group for each pair or joint.

    Attributes
    ----------
    levels
        The number of pyramid levels.
    frequency_fraction
        The number of Fourier coefficients that are retained for each time segment of the pyramid, as a fraction of
        the segment's frame count.
    uses_joints
        Whether the directions between joints and their time derivatives are included.
    """

    levels: int
    frequency_fraction: float = field(name="keep")
    uses_joints: bool = field(name="on_joints")

    depends_on_labels: ClassVar[bool] = False

    def encode(self, samples: Samples) -> Array:
        """Return the features, shape (n_clips, n_channels, n_coefficients)."""
        batch_features = map_batches(
            lambda rows: self._encode_batch(samples.select_rows(rows)), len(samples), _CLIP_BATCH_SIZE
        )
        return np.concatenate(batch_features)

    def _encode_batch(self, samples: Samples) -> Array:
        """Return the square roots of the Fourier Temporal Pyramid magnitudes of a batch of clips.

        The pyramids are computed from the time series of each feature type that `PyramidEncoder` lists.
        """
        series_by_type = []
        if self.uses_joints:
            directions = normalize_vectors(pairwise_positions(samples.normalize_tracks()))
            derivatives = np.gradient(directions, axis=1)
            derivatives /= np.sqrt(np.square(derivatives).mean(axis=(1, 2, 3), keepdims=True)) + 1e-4
            # Fourier magnitudes discard the sign, so positive and negative derivatives get separate channels.
            rectified_derivatives = np.concatenate(
                [derivatives.clip(min=0), (-derivatives).clip(min=0)], axis=3
            )
            series_by_type += [directions, rectified_derivatives]
        if samples.depth_features.size:
            series_by_type.append(samples.depth_features.astype(np.float32) / 255)
        channels = np.concatenate(
            [series.reshape(*series.shape[:2], -1) for series in series_by_type], axis=2
        )
        fourier_magnitudes = fourier_pyramid(channels, self.levels, self.frequency_fraction)
        # The square root prevents the large zero-frequency terms from dominating the distances.
        return np.ascontiguousarray(np.sqrt(fourier_magnitudes).mT)

    def compute_distances(self, features: Array, other_features: Array, reference_samples: Samples) -> Array:
        """Compute the squared distances between two sets of clips, for each feature type and joint.

        The distance for a joint is the sum over the channel groups that involve that joint.

        Parameters
        ----------
        features
            A result of `encode`, shape (n_clips, n_channels, n_coefficients).
        other_features
            A result of `encode`, shape (n_other_clips, n_channels, n_coefficients).
        reference_samples
            Any samples with the same preprocessing. Only their numbers of joints, axes and bins are read.

        Returns
        -------
        ndarray
            Shape (n_feature_types, n_joints, n_clips, n_other_clips).
        """
        joint_count, axis_count = reference_samples.tracks.shape[2:]
        # A group is the channels of one joint pair or of one joint. For each feature type, `channel_layouts` holds a
        # matrix of shape (n_joints, n_groups) that marks the joints of each group, and the number of channels in a
        # group.
        channel_layouts = []
        if self.uses_joints:
            pair_incidence = build_pair_incidence_matrix(joint_count)
            channel_layouts += [(pair_incidence, axis_count), (pair_incidence, 2 * axis_count)]
        if reference_samples.depth_features.size:
            bin_count = reference_samples.depth_features.shape[3]
            channel_layouts.append((np.eye(joint_count, dtype=np.float32), bin_count))
        distances = np.zeros(
            (len(channel_layouts), joint_count, len(features), len(other_features)), np.float32
        )
        channel_start = 0
        for type_distances, (incidence_matrix, channels_per_group) in zip(
            distances, channel_layouts, strict=True
        ):
            for group_start in range(0, incidence_matrix.shape[1], _GROUP_BATCH_SIZE):
                batch_incidence = incidence_matrix[:, group_start : group_start + _GROUP_BATCH_SIZE]
                group_count = batch_incidence.shape[1]
                channel_slice = slice(channel_start, channel_start + group_count * channels_per_group)
                group_distances = compute_squared_distances(
                    features[:, channel_slice].reshape(len(features), group_count, -1),
                    other_features[:, channel_slice].reshape(len(other_features), group_count, -1),
                )
                type_distances += np.tensordot(batch_incidence, group_distances, axes=1)
                channel_start = channel_slice.stop
        return distances
