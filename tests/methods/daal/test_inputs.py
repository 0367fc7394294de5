"""Tests of DAAL's input representations."""

import numpy as np
import pytest

from actionlet.methods.daal.inputs import compute_joint_offsets, compute_motion_maps


@pytest.fixture
def views():
    return np.random.default_rng(0).random((9, 1, 4, 4))


def test_compute_joint_offsets_matches_equation_9():
    track = np.random.default_rng(0).normal(size=(39, 20, 2))
    joint_offsets = compute_joint_offsets(track, anchor_index=1)
    expected_offsets = [track[7] - track[6], track[7] - track[0], track[7] - track[7, 1]]
    assert joint_offsets.shape == (120, 39)
    np.testing.assert_allclose(joint_offsets[:, 7], np.ravel(expected_offsets))


def test_compute_motion_maps_with_one_segment_is_invariant_to_time_reversal(views):
    np.testing.assert_allclose(compute_motion_maps(views), compute_motion_maps(views[::-1]))


def test_compute_motion_maps_swaps_two_segments_under_time_reversal(views):
    forward_maps = compute_motion_maps(views, segment_count=2)
    reversed_maps = compute_motion_maps(views[::-1], segment_count=2)
    np.testing.assert_allclose(forward_maps, reversed_maps[:, ::-1])
