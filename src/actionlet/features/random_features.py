"""Sparse random features of blocks of channels, pooled over time.

A channel is a scalar time series, and a block is a group of channels, such as the signals of a set of joints. In one
frame, a block's channels form a vector v. A code is a random direction w with a threshold t, and its response is
max(w . v - t |v|, 0). The response is positive only if the angle between v and w is small enough, so it detects a
specific combination of the block's channels. The features are the square roots of each code's responses summed in a
few Gaussian time windows.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from msgspec import field

from actionlet.core import Array, Record
from actionlet.features.code_evaluator import CodeBlock, CodeEvaluator

# Range of the threshold t in the module docstring. For a random direction w, the standard deviation of w . v is |v|, so
# t is in standard deviations. A code with a higher threshold responds to a narrower range of angles.
PROJECTION_THRESHOLD_RANGE = (1.0, 1.8)


class Codebook(Record, frozen=True):
    """The random projections and time windows that encode each block (group of scalar time series, or channels).

    Each column of a block's projection matrix is one code: a random direction and a threshold. The module docstring
    defines how a code's response is computed.

    Attributes
    ----------
    channel_indices
        For each block, the indices of its channels, shape (n_block_channels,).
    scales
        For each block, the factors that are applied to its channels before the norm of its vector is computed.
    projections
        For each block, a matrix of shape (n_block_channels + 1, n_codes). The last row holds the negated
        thresholds, and multiplies the norm.
    windows
        Weights for pooling over time, shape (n_windows, n_frames).
    mirror_map
        The index and the sign of each channel's counterpart in the mirror image. None disables mirroring.
    channel_means
        Subtracted from the channels before encoding, shape (n_channels,). None disables centring.
    """

    channel_indices: list[Array] = field(name="rows")
    scales: list[Array]
    projections: list[Array] = field(name="cones")
    windows: Array
    mirror_map: tuple[Array, Array] | None = field(default=None, name="mirror")
    channel_means: Array | None = field(default=None, name="centre")

    @property
    def feature_shape(self) -> tuple[int, int, int, int]:
        """(n_blocks, n_sides, n_windows, n_codes). n_sides is 2 with a `mirror_map`, and otherwise 1."""
        side_count = 2 if self.mirror_map else 1
        return len(self.projections), side_count, len(self.windows), self.projections[0].shape[1]

    def encode(self, channels: Array) -> Array:
        """Compute the features of every code.

        Parameters
        ----------
        channels
            Shape (n_channels, n_clips, n_frames).

        Returns
        -------
        ndarray
            Shape (*feature_shape, n_clips). Side 0 has the clips, and side 1 their mirror images.
        """
        features = self._evaluator.compute_features(channels).take(self._feature_order, axis=0)
        return features.reshape(*self.feature_shape, -1)

    def make_evaluator(self, is_selected: Array) -> CodeEvaluator:
        """Prepare the computation of a subset of the codes.

        Parameters
        ----------
        is_selected
            Whether to compute each code, shape (n_blocks, n_codes).

        Returns
        -------
        CodeEvaluator
            Its `feature_indices` are flat indices into `feature_shape`.
        """
        feature_indices = np.arange(np.prod(self.feature_shape)).reshape(self.feature_shape)
        code_blocks = []
        for block_index in np.flatnonzero(is_selected.any(axis=1)):
            channel_indices, scales = self.channel_indices[block_index], self.scales[block_index]
            projections = self.projections[block_index][:, is_selected[block_index]]
            side_indices = feature_indices[block_index][..., is_selected[block_index]]
            code_blocks.append(CodeBlock(channel_indices, scales, projections, side_indices[0]))
            if self.mirror_map:
                # Projecting the mirror image equals projecting the clip's opposite channels with reflected directions.
                opposite_indices, signs = (values[channel_indices] for values in self.mirror_map)
                reflected_projections = projections * np.append(signs, np.float32(1))[:, None]
                code_blocks.append(
                    CodeBlock(opposite_indices, scales, reflected_projections, side_indices[1])
                )
        return CodeEvaluator(code_blocks, self.windows, self.channel_means)

    @cached_property
    def _evaluator(self) -> CodeEvaluator:
        """The evaluator of all codes."""
        block_count, _, _, code_count = self.feature_shape
        return self.make_evaluator(np.ones((block_count, code_count), bool))

    @cached_property
    def _feature_order(self) -> Array:
        """The permutation that sorts the output of `_evaluator` into the order of `feature_shape`."""
        return self._evaluator.feature_indices.argsort()


def make_random_projections(
    scales: Sequence[Array],
    code_count: int,
    seed: int,
    threshold_range: tuple[float, float] = PROJECTION_THRESHOLD_RANGE,
) -> list[Array]:
    """Draw the `projections` of a `Codebook`.

    Parameters
    ----------
    scales
        For each block, the factor of each of its channels, shape (n_block_channels,).
    code_count
        Number of codes per block.
    seed
        Seed of the random directions.
    threshold_range
        Thresholds of the first and the last code, in standard deviations of a projection. The others are evenly
        spaced between them.

    Returns
    -------
    list of ndarray
        For each block, shape (n_block_channels + 1, code_count): the directions times `scales`, and then a row of
        negated thresholds.
    """
    rng = np.random.default_rng(seed)
    projections = []
    for block_scales in scales:
        channel_count = len(block_scales)
        random_directions = rng.standard_normal((channel_count, code_count), dtype=np.float32)
        random_directions *= np.sqrt(channel_count) / np.linalg.norm(random_directions, axis=0)
        # A direction w responds to an input v only if w . v > threshold * |v|. Since |w| is sqrt(channel_count), w . v
        # is at most sqrt(channel_count) * |v|, so a threshold of sqrt(channel_count) or more is never exceeded.
        # `max_threshold` keeps the thresholds below that value when `channel_count` is small.
        max_threshold = 0.7 * np.sqrt(channel_count)
        thresholds = np.minimum(np.linspace(*threshold_range, code_count), max_threshold).astype(np.float32)
        projections.append(np.vstack([random_directions * block_scales[:, None], -thresholds]))
    return projections


@lru_cache(maxsize=8)
def make_gaussian_windows(sample_count: int, window_count: int) -> Array:
    """Make the weights that pool evenly spaced samples into overlapping Gaussian windows.

    Parameters
    ----------
    sample_count
        Number of samples, such as frames.
    window_count
        Number of windows.

    Returns
    -------
    ndarray
        The result of `evaluate_gaussian_windows`, shape (window_count, sample_count), divided by
        `sample_count / window_count`.
    """
    sample_positions = (np.arange(sample_count) + 0.5) / sample_count
    return evaluate_gaussian_windows(sample_positions, window_count) * np.float32(window_count / sample_count)


def evaluate_gaussian_windows(positions: Array, window_count: int) -> Array:
    """Evaluate Gaussian windows that are evenly spaced from 0 to 1, and cross at two thirds of their height.

    Parameters
    ----------
    positions
        Values from 0 to 1, shape (n_positions,).
    window_count
        Number of windows.

    Returns
    -------
    ndarray
        Shape (window_count, n_positions). Each window is 1 at its centre.
    """
    center_offsets = positions * window_count - np.arange(window_count)[:, None] - 0.5
    return np.exp(-0.5 * (center_offsets / 0.55) ** 2).astype(np.float32)
