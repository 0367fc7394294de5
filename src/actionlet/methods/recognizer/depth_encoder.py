"""The default recogniser's depth features, computed from the edge histograms of `depth_histograms`."""

from functools import lru_cache
from typing import ClassVar

import numpy as np
from msgspec import field

from actionlet.core import Array, Record
from actionlet.core.parallel import map_batches
from actionlet.features.depth_projection import VIEWS, mirror_histograms
from actionlet.features.random_features import Codebook, make_gaussian_windows, make_random_projections
from actionlet.pipeline.preprocessing import Samples

# The names of the feature blocks (groups of features that share one weight) of `DepthEncoder`: one block of moving-edge
# histograms for each view, two of random projections of those histograms, and one of the histogram of the mean image's
# edges.
BLOCK_NAMES = (*(f"{view} view" for view in VIEWS), "changing edges", "changing edges", "shape")
# The relative weight of each feature block in the ridge regression, in the order of `BLOCK_NAMES`. The weights are
# fixed, not learned from labels.
BLOCK_PRIOR = np.array([1, 1, 1, 1.5, 1.5, 0.5])
# The shape of one time step's histogram of moving edges: (views, rows, columns, signs of change, orientations).
MOTION_HISTOGRAM_SHAPE = (3, 4, 4, 2, 8)
# The shape of the histogram of the mean image's edges: (views, rows, columns, orientations).
STATIC_HISTOGRAM_SHAPE = (3, 8, 8, 8)
# The bins in one spatial cell of a motion histogram: 2 signs of change times 8 orientations.
_BINS_PER_CELL = 16
# The factor on a motion histogram's time derivative. In the output of `_compute_quadrant_signals`, a histogram has a
# norm of 1 and its derivative typically has a norm of about 0.2, so a factor of 5 gives both the same scale.
DERIVATIVE_GAIN = 5
# The numbers of random projections and of time windows in each block of random features. Their product is the
# block's feature count.
_PROJECTION_COUNT = 512
_PROJECTION_WINDOW_COUNT = 3
# The number of clips that are encoded together, small enough for their histograms to fit in the CPU cache.
_CLIP_BATCH_SIZE = 16


class DepthEncoder(Record, frozen=True, eq=False, tag="depth-codes"):
    """An encoder from edge histograms to the feature blocks of `BLOCK_NAMES`.

    All blocks have 1536 features: 6 windows of 256 bins for a view, 3 windows of 512 random projections, and
    1536 bins of static edges.

    Attributes
    ----------
    codebook
        The random projections of the motion histograms and their time derivatives.
    sides_matter
        If True, a clip and its mirror image get different features. If False, each histogram is summed with the
        histogram of the mirror image.
    view_window_count
        The number of time windows over which each view's motion histograms are pooled.
    contrast_exponent
        The strength of local contrast normalisation. The bins of a spatial cell are divided by a local total (the
        cell's sum plus the view's mean cell sum) to this power, which amplifies cells with weak motion.
    """

    codebook: Codebook
    sides_matter: bool
    view_window_count: int = field(default=6, name="view_windows")
    contrast_exponent: float = field(default=0.4, name="contrast")

    depends_on_labels: ClassVar[bool] = False

    def encode(self, samples: Samples) -> Array:
        """Return the features, shape (n_clips, n_blocks, n_features), in the order of `BLOCK_NAMES`."""
        batch_features = map_batches(
            lambda rows: self._encode_batch(samples.depth_features[rows]), len(samples), _CLIP_BATCH_SIZE
        )
        return np.concatenate(batch_features)

    def mirror_features(self, features: Array) -> Array:
        """Return the mirror images' features. The random features, which cannot be derived, are left unchanged."""
        clip_count = len(features)
        view_count, *cell_shape = MOTION_HISTOGRAM_SHAPE
        view_histograms = features[:, :view_count].reshape(clip_count, view_count, -1, *cell_shape)
        static_histograms = features[:, -1].reshape(clip_count, *STATIC_HISTOGRAM_SHAPE)
        mirrored_views = mirror_histograms(view_histograms.swapaxes(1, 2), 2).swapaxes(1, 2)
        mirrored_features = features.copy()
        mirrored_features[:, :view_count] = mirrored_views.reshape(clip_count, view_count, -1)
        mirrored_features[:, -1] = mirror_histograms(static_histograms, 1).reshape(clip_count, -1)
        return mirrored_features

    def compute_part_scores(
        self, samples: Samples, features: Array, coefficients: Array
    ) -> tuple[list, Array]:
        """Return the block names and their contributions to the scores, shape (n_clips, n_blocks, n_classes)."""
        block_names = [(f"depth: {name}",) for name in BLOCK_NAMES]
        return block_names, np.einsum("nbf,cbf->nbc", features, coefficients)

    def _encode_batch(self, descriptors: Array) -> Array:
        """Compute the feature blocks from `descriptors`, the square roots of each clip's flattened histograms."""
        clip_count = len(descriptors)
        motion_histograms, static_histograms = np.split(
            np.square(descriptors, dtype=np.float32), [-np.prod(STATIC_HISTOGRAM_SHAPE)], axis=1
        )
        motion_histograms = motion_histograms.reshape(clip_count, -1, *MOTION_HISTOGRAM_SHAPE)
        static_histograms = static_histograms.reshape(clip_count, *STATIC_HISTOGRAM_SHAPE)
        if not self.sides_matter:
            motion_histograms = motion_histograms + mirror_histograms(motion_histograms, 2)
            static_histograms = static_histograms + mirror_histograms(static_histograms, 1)
        view_blocks = self._compute_view_blocks(motion_histograms)
        code_features = self.codebook.encode(_compute_quadrant_signals(motion_histograms))
        projection_blocks = np.moveaxis(code_features, -1, 0).reshape(clip_count, len(code_features), -1)
        static_block = np.sqrt(static_histograms).reshape(clip_count, 1, -1)
        return np.concatenate([view_blocks, projection_blocks, static_block], axis=1)

    def _compute_view_blocks(self, motion_histograms: Array) -> Array:
        """Pool each view's histograms over time and normalise their contrast, as (n_clips, n_views, n_features)."""
        clip_count, step_count, view_count = motion_histograms.shape[:3]
        histograms_by_view = motion_histograms.reshape(clip_count, step_count, view_count, -1).swapaxes(1, 2)
        windows = make_gaussian_windows(step_count, self.view_window_count)
        pooled_histograms = (windows @ histograms_by_view).reshape(clip_count, view_count, -1, _BINS_PER_CELL)
        cell_totals = pooled_histograms.sum(axis=3, keepdims=True)
        local_totals = cell_totals + cell_totals.mean(axis=2, keepdims=True)
        view_totals = cell_totals.sum(axis=2, keepdims=True)
        exponent = self.contrast_exponent
        pooled_histograms /= (local_totals + 1e-9) ** exponent * view_totals ** (1 - exponent) + 1e-9
        return np.sqrt(pooled_histograms).reshape(clip_count, view_count, -1)


def _compute_quadrant_signals(motion_histograms: Array) -> Array:
    """Pool the cells of each view into quadrants, and append the time derivative of the result.

    The histogram of each time step has unit norm. The result has shape (n_channels, n_clips, n_steps).
    """
    row_pair_sums = motion_histograms[:, :, :, ::2] + motion_histograms[:, :, :, 1::2]
    quadrant_sums = row_pair_sums[:, :, :, :, ::2] + row_pair_sums[:, :, :, :, 1::2]
    quadrant_sums = quadrant_sums.reshape(*motion_histograms.shape[:2], -1)
    bin_fractions = quadrant_sums / (quadrant_sums.sum(axis=2, keepdims=True) + 1e-9)
    signals = np.sqrt(bin_fractions).transpose(2, 0, 1)
    return np.concatenate([signals, np.gradient(signals, axis=2)])


@lru_cache(maxsize=4)
def build_depth_encoder(step_count: int, sides_matter: bool, seed: int) -> DepthEncoder:
    """Build a depth encoder with random projections. The result is cached.

    Parameters
    ----------
    step_count
        The number of time steps in a clip's motion histograms.
    sides_matter
        If True, a clip and its mirror image get different features. If False, they get the same features.
    seed
        The seed of the random projections.

    Returns
    -------
    DepthEncoder
        The encoder, which needs no fitting.
    """
    # Pooling 4 x 4 cells into 2 x 2 quadrants leaves a quarter of the bins.
    bin_count = np.prod(MOTION_HISTOGRAM_SHAPE) // 4
    channel_scales = np.repeat(np.array([1, DERIVATIVE_GAIN], np.float32), bin_count)
    channel_indices = np.arange(2 * bin_count)
    # The two blocks of random features read the same channels, through different projections.
    block_scales = [channel_scales, channel_scales]
    codebook = Codebook(
        channel_indices=[channel_indices, channel_indices],
        scales=block_scales,
        projections=make_random_projections(block_scales, _PROJECTION_COUNT, seed),
        windows=make_gaussian_windows(step_count, _PROJECTION_WINDOW_COUNT),
    )
    return DepthEncoder(codebook, sides_matter)
