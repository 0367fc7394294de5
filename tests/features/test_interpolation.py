import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionlet.features.interpolation import interpolate_missing


@given(st.integers(0, 10_000))
def test_interpolate_missing_matches_numpy_interp_for_uneven_times(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.01, 0.2, 20))
    positions = rng.normal(5, 1, (20, 3, 2))
    is_missing = rng.random((20, 3)) < 0.5
    is_missing[rng.integers(20)] = False
    filled_positions = interpolate_missing(np.where(is_missing[..., None], np.nan, positions), times)
    for joint_index, is_valid in enumerate(~is_missing.T):
        expected_y = np.interp(times, times[is_valid], positions[is_valid, joint_index, 1])
        assert filled_positions[:, joint_index, 1] == pytest.approx(expected_y)


@given(st.integers(0, 10_000))
def test_interpolate_missing_with_clip_starts_matches_numpy_interp_of_each_clip(seed):
    rng = np.random.default_rng(seed)
    clip_times = [np.cumsum(rng.uniform(0.01, 0.2, length)) for length in rng.choice([1, 2, 3, 12], 6)]
    times = np.concatenate(clip_times)
    clip_ends = np.cumsum([len(each_times) for each_times in clip_times]).tolist()
    clip_starts = [0, *clip_ends[:-1]]
    positions = rng.normal(5, 1, (len(times), 3, 2))
    positions[rng.random((len(times), 3)) < rng.choice([0.1, 0.5, 0.9])] = np.nan
    original_positions = positions.copy()

    expected_positions = positions.copy()
    for frames in map(slice, clip_starts, clip_ends, strict=True):
        for joint_index, axis in np.ndindex(3, 2):
            values = expected_positions[frames, joint_index, axis]
            is_valid = ~np.isnan(values)
            if is_valid.any():
                values[:] = np.interp(times[frames], times[frames][is_valid], values[is_valid])

    np.testing.assert_allclose(interpolate_missing(positions, times, clip_starts), expected_positions)
    np.testing.assert_array_equal(positions, original_positions)
