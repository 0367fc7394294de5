"""`CodeEvaluator` and `Codebook` agree with a loop over the formula in the docstring of `random_features`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionlet.features.code_evaluator import CodeBlock, CodeEvaluator
from actionlet.features.random_features import Codebook, make_gaussian_windows, make_random_projections

CHANNEL_COUNT = 8
FRAME_COUNT = 5


def compute_pooled_responses(channels, channel_indices, scales, projections, windows):
    """Return the squares of one block's features, shape (n_windows, n_codes, n_clips), in float64."""
    _, clip_count, frame_count = channels.shape
    pooled_responses = np.zeros((len(windows), projections.shape[1], clip_count))
    for frame_index in range(frame_count):
        vectors = channels[channel_indices, :, frame_index].astype(float)
        norms = np.linalg.norm(scales[:, None] * vectors, axis=0)
        for code_index, (*direction, negated_threshold) in enumerate(projections.T):
            responses = np.maximum(np.dot(direction, vectors) + negated_threshold * norms, 0)
            pooled_responses[:, code_index] += np.outer(windows[:, frame_index], responses)
    return pooled_responses


def assert_features_match(features, expected_pooled_responses):
    """Compare before the square root, which would amplify the rounding error of a response near 0."""
    np.testing.assert_allclose(np.square(features), expected_pooled_responses, rtol=1e-4, atol=1e-5)


def make_random_inputs(rng, block_count):
    """Return each block's channel indices and scales. Some blocks permute or rescale the inputs of an earlier one."""
    inputs = []
    for _ in range(block_count):
        channel_indices = rng.permutation(CHANNEL_COUNT)[: rng.integers(1, CHANNEL_COUNT + 1)]
        scales = rng.uniform(0.5, 2, len(channel_indices)).astype(np.float32)
        if inputs and rng.random() < 0.5:
            channel_indices, scales = inputs[rng.integers(len(inputs))]
            order = rng.permutation(len(scales))
            channel_indices, scales = (
                channel_indices[order],
                scales[order] * np.float32(rng.choice([1, 1, 2])),
            )
        inputs.append((channel_indices, scales))
    return inputs


def make_random_blocks(rng, code_counts, window_count):
    """Return one `CodeBlock` for each of `code_counts`, with shuffled feature indices."""
    feature_indices = rng.permutation(window_count * sum(code_counts)).reshape(window_count, -1)
    block_feature_indices = np.split(feature_indices, np.cumsum(code_counts)[:-1], axis=1)
    return [
        CodeBlock(
            channel_indices, scales, make_random_projections([scales], indices.shape[1], rng)[0], indices
        )
        for (channel_indices, scales), indices in zip(
            make_random_inputs(rng, len(code_counts)), block_feature_indices, strict=True
        )
    ]


def assert_evaluator_matches_formula(evaluator, blocks, windows, channels):
    expected = np.empty((sum(block.feature_indices.size for block in blocks), channels.shape[1]))
    for *block_arrays, feature_indices in blocks:
        expected[feature_indices] = compute_pooled_responses(channels, *block_arrays, windows)
    assert sorted(evaluator.feature_indices) == list(range(len(expected)))
    assert_features_match(evaluator.compute_features(channels), expected[evaluator.feature_indices])


@given(st.integers(0, 10_000))
def test_code_evaluator_with_ragged_blocks_matches_formula(seed):
    rng = np.random.default_rng(seed)
    windows = make_gaussian_windows(FRAME_COUNT, rng.integers(1, 4))
    blocks = make_random_blocks(rng, rng.integers(1, 9, rng.integers(1, 8)), len(windows))
    channels = rng.standard_normal((CHANNEL_COUNT, rng.integers(1, 4), FRAME_COUNT), np.float32)
    assert_evaluator_matches_formula(CodeEvaluator(blocks, windows, None), blocks, windows, channels)


# The batch sizes give stages of several blocks, of one block, and of fewer than one code before rounding up.
@pytest.mark.parametrize(
    ("code_counts", "clip_counts"),
    [([300, 1, 250, 600, 7], [1, 300, 2]), ([3, 1, 2, 5], [1, 9000, 70_000, 1])],
)
def test_code_evaluator_matches_formula_for_successive_batch_sizes(code_counts, clip_counts):
    rng = np.random.default_rng(0)
    windows = make_gaussian_windows(FRAME_COUNT, 2)
    blocks = make_random_blocks(rng, code_counts, len(windows))
    evaluator = CodeEvaluator(blocks, windows, None)
    for clip_count in clip_counts:
        channels = rng.standard_normal((CHANNEL_COUNT, clip_count, FRAME_COUNT), np.float32)
        assert_evaluator_matches_formula(evaluator, blocks, windows, channels)


def make_random_codebook(rng, is_mirrored, is_centered):
    channel_indices, scales = map(list, zip(*make_random_inputs(rng, rng.integers(1, 6)), strict=True))
    mirror_map = np.array([1, 0, 3, 2, 5, 4, 6, 7]), np.float32([-1, -1, 1, 1, 1, 1, -1, 1])
    return Codebook(
        channel_indices=channel_indices,
        scales=scales,
        projections=make_random_projections(scales, rng.integers(1, 7), rng),
        windows=make_gaussian_windows(FRAME_COUNT, rng.integers(1, 4)),
        mirror_map=mirror_map if is_mirrored else None,
        channel_means=rng.standard_normal(CHANNEL_COUNT, np.float32) if is_centered else None,
    )


def compute_codebook_responses(codebook, channels):
    """Return the squares of the features, shape (*feature_shape, n_clips), by mirroring the centred channels."""
    if codebook.channel_means is not None:
        channels = channels - codebook.channel_means[:, None, None]
    sides = [channels]
    if codebook.mirror_map:
        mirrored_indices, signs = codebook.mirror_map
        sides.append(channels[mirrored_indices] * signs[:, None, None])
    blocks = zip(codebook.channel_indices, codebook.scales, codebook.projections, strict=True)
    return np.array(
        [[compute_pooled_responses(side, *block, codebook.windows) for side in sides] for block in blocks]
    )


@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_codebook_encode_matches_formula(seed, is_mirrored, is_centered):
    rng = np.random.default_rng(seed)
    codebook = make_random_codebook(rng, is_mirrored, is_centered)
    channels = rng.standard_normal((CHANNEL_COUNT, 3, FRAME_COUNT), np.float32)
    original_channels = channels.copy()
    assert_features_match(codebook.encode(channels), compute_codebook_responses(codebook, original_channels))
    np.testing.assert_array_equal(channels, original_channels)


@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_make_evaluator_computes_exactly_selected_codes(seed, is_mirrored, is_centered):
    rng = np.random.default_rng(seed)
    codebook = make_random_codebook(rng, is_mirrored, is_centered)
    block_count, _, _, code_count = codebook.feature_shape
    is_selected = rng.random((block_count, code_count)) < rng.random((block_count, 1))
    is_selected.flat[rng.integers(is_selected.size)] = True
    channels = rng.standard_normal((CHANNEL_COUNT, 3, FRAME_COUNT), np.float32)

    evaluator = codebook.make_evaluator(is_selected)

    expected_indices = np.flatnonzero(np.broadcast_to(is_selected[:, None, None], codebook.feature_shape))
    np.testing.assert_array_equal(np.sort(evaluator.feature_indices), expected_indices)
    expected = compute_codebook_responses(codebook, channels).reshape(-1, 3)
    assert_features_match(evaluator.compute_features(channels), expected[evaluator.feature_indices])
