import numpy as np

from actionlet.io.video.tracker import LandmarkResult, TrackingTargets
from actionlet.io.video.world_coordinates import compute_world_poses, get_target_skeleton

RIGHT_WRIST_INDEX = 16


def test_compute_world_poses_attaches_hand_to_nearest_wrist():
    rng = np.random.default_rng(0)
    bodies = rng.uniform(0.2, 1, (1, 33, 6))
    hands = rng.uniform(0.2, 1, (2, 21, 6))
    # The first hand is at the body's right wrist in the image, and the second is not detected.
    hands[0, 0, :2] = bodies[0, RIGHT_WRIST_INDEX, :2]
    hands[1] = np.nan
    skeleton = get_target_skeleton(TrackingTargets(body_count=1, hand_count=2))
    [pose] = compute_world_poses(LandmarkResult(bodies, hands))
    np.testing.assert_allclose(pose[skeleton.index["right_hand"]], pose[skeleton.index["right_wrist"]])
    assert np.isnan(pose[skeleton.index["left_index_4"]]).all()
