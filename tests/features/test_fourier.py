import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionlet import InputError
from actionlet.features import fourier_pyramid


@given(st.integers(0, 10_000), st.integers(1, 31))
def test_fourier_pyramid_is_invariant_to_circular_shift_only_at_top_level(seed, shift_frame_count):
    series = np.random.default_rng(seed).normal(size=(1, 32, 5))
    features = fourier_pyramid(series)
    shifted_features = fourier_pyramid(np.roll(series, shift_frame_count, axis=1))
    np.testing.assert_allclose(features[:, :8], shifted_features[:, :8], atol=1e-9)
    assert not np.allclose(features[:, 8:], shifted_features[:, 8:])


def test_fourier_pyramid_matches_fft_of_each_segment():
    series = np.random.default_rng(0).normal(size=(3, 32, 4))
    expected_magnitudes = []
    for segment_count in (1, 2, 4):
        for segment in np.split(series, segment_count, axis=1):
            frame_count = segment.shape[1]
            expected_magnitudes.append(
                np.abs(np.fft.fft(segment, axis=1))[:, : frame_count // 4] / frame_count
            )
    np.testing.assert_allclose(
        fourier_pyramid(series), np.concatenate(expected_magnitudes, axis=1), atol=1e-9
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"levels": 0}, "levels must be at least 1, got 0"),
        ({"keep": 1.5}, "keep must be .* got 1.5"),
        ({"levels": 5}, "levels=5 needs at least 16 frames, got 8"),
    ],
)
def test_fourier_pyramid_rejects_invalid_parameter(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fourier_pyramid(np.zeros((1, 8, 2)), **options)
