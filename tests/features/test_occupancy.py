import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from actionlet import Camera
from actionlet.features import local_occupancy
from actionlet.features.occupancy import compute_occupancy_counts


def compute_wall_occupancy(joint_depth_meters):
    """Return the occupancy pattern of a joint that is 50 mm in front of a flat wall."""
    depth_frames = np.full((1, 240, 320), 1000 * joint_depth_meters + 50, np.uint16)
    joint_positions = np.array([[[0.0, 0, joint_depth_meters]]])
    return local_occupancy(depth_frames, joint_positions, Camera.kinect(320, 240))


@given(st.integers(0, 10_000), st.booleans())
def test_compute_occupancy_counts_matches_histogram_of_point_cloud(seed, is_mirrored):
    rng = np.random.default_rng(seed)
    camera = Camera(60.0, 55.0, 21.0, 14.5, is_mirrored)
    depth_frames = rng.integers(900, 1600, (2, 30, 40)).astype(np.uint16)
    depth_frames[rng.random(depth_frames.shape) <= 0.2] = 0
    joint_positions = rng.uniform([-0.4, -0.3, 1.0], [0.4, 0.3, 1.5], (2, 3, 3))
    rotation = Rotation.from_euler("y", rng.uniform(-3, 3)).as_matrix()
    point_counts = compute_occupancy_counts(
        depth_frames, joint_positions, camera, bin_counts=(3, 4, 2), cube_size_meters=0.5, rotation=rotation
    )
    signed_fx = 60 if is_mirrored else -60
    for frame_index in range(2):
        row_indices, column_indices = np.nonzero(depth_frames[frame_index])
        z = depth_frames[frame_index, row_indices, column_indices] / 1000
        points = np.stack([(column_indices - 21) * z / signed_fx, (14.5 - row_indices) * z / 55, z], axis=1)
        for joint_index in range(3):
            point_offsets = (points - joint_positions[frame_index, joint_index]) @ rotation
            expected_counts, _ = np.histogramdd(point_offsets, (3, 4, 2), [(-0.25, 0.25)] * 3)
            np.testing.assert_array_equal(point_counts[frame_index, joint_index], expected_counts)
    assert point_counts.sum() > 0


def test_local_occupancy_of_wall_fills_one_layer_of_bins():
    occupancy = compute_wall_occupancy(2)
    assert (occupancy > 0.99).sum() == 36
    assert (occupancy == 0.5).sum() == 108


def test_local_occupancy_of_wall_is_independent_of_distance():
    np.testing.assert_allclose(compute_wall_occupancy(2), compute_wall_occupancy(4), atol=0.01)
