"""The matrix products that compute the features of `actionlet.features.random_features`, which defines the terms."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from actionlet.core import Array

# The approximate number of responses (one value per code and frame) that are rectified and pooled at once. As float32
# they take 1.2 MB. Fewer would need more NumPy calls, and more would not stay in the CPU cache.
_BATCH_RESPONSE_COUNT = 300_000
# The approximate maximum number of codes in a stage, because the cost of `_Stage.norm_operator` is quadratic in it.
_MAX_STAGE_CODE_COUNT = 1024


class CodeBlock(NamedTuple):
    """Codes that read the same channels.

    Attributes
    ----------
    channel_indices
        Shape (n_block_channels,).
    scales
        The factor on each channel in the norm of the block's vector, shape (n_block_channels,).
    projections
        Shape (n_block_channels + 1, n_codes). The last row multiplies the norm.
    feature_indices
        The caller's index for each resulting feature, shape (n_windows, n_codes).
    """

    channel_indices: Array
    scales: Array
    projections: Array
    feature_indices: Array


class _Stage(NamedTuple):
    """Consecutive blocks whose responses are rectified and pooled together.

    Attributes
    ----------
    input_indices
        The channels of each block, each followed by a placeholder for the block's norm.
    norm_operator
        Maps the squares of those inputs to each block's squared norm, shape (n_blocks, n_inputs).
    norm_rows
        The positions of the placeholders, shape (n_blocks,).
    products
        For each block, its transposed projections, its slice of `input_indices`, and its slice of the stage's codes.
    code_range
        The stage's codes among those of all stages.
    """

    input_indices: Array
    norm_operator: Array
    norm_rows: Array
    products: list[tuple[Array, slice, slice]]
    code_range: slice


class CodeEvaluator:
    """The computation of the pooled responses of blocks with any numbers of channels and codes.

    Parameters
    ----------
    blocks
        The codes to compute.
    windows
        Weights for pooling over time, shape (n_windows, n_frames).
    channel_means
        Subtracted from the first `len(channel_means)` channels, or None.

    Attributes
    ----------
    feature_indices
        For each row that `compute_features` returns, its entry of `CodeBlock.feature_indices`.
    """

    def __init__(self, blocks: Sequence[CodeBlock], windows: Array, channel_means: Array | None) -> None:
        self._blocks = _merge_blocks(blocks)
        self._window_columns = windows[:, :, None]
        self._channel_means = channel_means
        self._stages_by_size: dict[int, tuple[list[_Stage], int]] = {}
        self.feature_indices = np.hstack([block.feature_indices for block in self._blocks]).ravel()

    def compute_features(self, channels: Array) -> Array:
        """Compute the square roots of the pooled responses.

        Parameters
        ----------
        channels
            Shape (n_channels, n_clips, n_frames).

        Returns
        -------
        ndarray
            Shape (n_features, n_clips), in the order of `feature_indices`.
        """
        _, clip_count, frame_count = channels.shape
        inputs = channels.reshape(len(channels), -1)
        if self._channel_means is not None:
            inputs = inputs[: len(self._channel_means)] - self._channel_means[:, None]
        window_count = len(self._window_columns)
        features = np.empty((window_count, len(self.feature_indices) // window_count, clip_count), np.float32)
        stages, buffer_row_count = self._get_stages(inputs.shape[1])
        response_buffer = np.empty((buffer_row_count, inputs.shape[1]), np.float32)
        # `np.maximum` is five times as fast with an array of zeros as with a scalar.
        zeros = _get_zeros(1 << response_buffer.size.bit_length())
        for input_indices, norm_operator, norm_rows, products, code_range in stages:
            stage_inputs = inputs.take(input_indices, axis=0)
            stage_inputs[norm_rows] = np.sqrt(norm_operator.dot(np.square(stage_inputs)))
            for projections, input_range, response_range in products:
                projections.dot(stage_inputs[input_range], response_buffer[response_range])
            responses = response_buffer[: code_range.stop - code_range.start].ravel()
            np.maximum(responses, zeros[: len(responses)], out=responses)
            # One matrix-vector product for each window is faster than a matrix product, which would copy `responses`.
            stage_features = features[:, code_range].reshape(window_count, -1, 1)
            np.matmul(responses.reshape(-1, frame_count), self._window_columns, out=stage_features)
        return np.sqrt(features, out=features).reshape(-1, clip_count)

    def _get_stages(self, column_count: int) -> tuple[list[_Stage], int]:
        """Return the cached stages for `column_count` frames, and the number of codes in the largest stage."""
        # Rounding down to a power of 2 limits the number of cache entries.
        max_code_count = min(
            1 << (_BATCH_RESPONSE_COUNT // column_count).bit_length() >> 1, _MAX_STAGE_CODE_COUNT
        )
        if max_code_count not in self._stages_by_size:
            stages = self._make_stages(max_code_count)
            code_counts = [stage.code_range.stop - stage.code_range.start for stage in stages]
            self._stages_by_size[max_code_count] = stages, max(code_counts)
        return self._stages_by_size[max_code_count]

    def _make_stages(self, max_code_count: int) -> list[_Stage]:
        """Split the blocks into stages, each of which ends with the block that reaches `max_code_count` codes."""
        stages = []
        first_block_index = first_code_index = 0
        code_ends = accumulate(block.projections.shape[1] for block in self._blocks)
        for block_end, code_end in enumerate(code_ends, 1):
            if code_end - first_code_index >= max_code_count or block_end == len(self._blocks):
                stages.append(
                    _make_stage(self._blocks[first_block_index:block_end], slice(first_code_index, code_end))
                )
                first_block_index, first_code_index = block_end, code_end
        return stages


def _make_stage(blocks: Sequence[CodeBlock], code_range: slice) -> _Stage:
    """Lay out the inputs and the responses of `blocks` one after another."""
    input_bounds = [0, *accumulate(len(block.projections) for block in blocks)]
    code_bounds = [0, *accumulate(block.projections.shape[1] for block in blocks)]
    input_indices = np.zeros(input_bounds[-1], np.intp)
    norm_operator = np.zeros((len(blocks), input_bounds[-1]), np.float32)
    products = []
    for block_index, block in enumerate(blocks):
        input_start, input_end = input_bounds[block_index : block_index + 2]
        input_indices[input_start : input_end - 1] = block.channel_indices
        norm_operator[block_index, input_start : input_end - 1] = np.square(block.scales)
        projections = np.ascontiguousarray(block.projections.T, np.float32)
        products.append(
            (projections, slice(input_start, input_end), slice(*code_bounds[block_index : block_index + 2]))
        )
    return _Stage(input_indices, norm_operator, np.array(input_bounds[1:]) - 1, products, code_range)


def _merge_blocks(blocks: Sequence[CodeBlock]) -> list[CodeBlock]:
    """Join the blocks that have the same channels and scales in any order, such as both legs and their mirror image."""
    blocks_by_input = defaultdict(list)
    for block in blocks:
        order = block.channel_indices.argsort()
        channel_indices, scales = block.channel_indices[order], block.scales[order]
        sorted_block = CodeBlock(
            channel_indices, scales, block.projections[[*order, -1]], block.feature_indices
        )
        blocks_by_input[channel_indices.tobytes(), scales.tobytes()].append(sorted_block)
    return [
        equal_blocks[0]._replace(
            projections=np.hstack([block.projections for block in equal_blocks]),
            feature_indices=np.hstack([block.feature_indices for block in equal_blocks]),
        )
        for equal_blocks in blocks_by_input.values()
    ]


@cache
def _get_zeros(size: int) -> Array:
    """Return a cached array of `size` zeros, which the caller must not modify. Unwritten pages take no memory."""
    return np.zeros(size, np.float32)
