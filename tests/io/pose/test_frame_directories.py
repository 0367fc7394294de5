import numpy as np
from sample_files import make_openpose_json

from actionlet import load_clip


def test_read_frame_directory_preserves_openpose_identities_and_frame_gaps(tmp_path):
    base_pose = np.random.default_rng(0).uniform(100, 200, (25, 2))
    frame_numbers = [8, 9, 10, 12]
    for frame_number in frame_numbers:
        moving_pose = base_pose + frame_number
        stationary_pose = base_pose + 400
        # The order of the two people alternates, so they can only be identified by position.
        poses = [moving_pose, stationary_pose] if frame_number % 2 else [stationary_pose, moving_pose]
        (tmp_path / f"clip_{frame_number}_keypoints.json").write_text(make_openpose_json(*poses))
    clip = load_clip(tmp_path, fps=10)
    np.testing.assert_allclose(clip.times, [0, 0.1, 0.2, 0.4])
    nose_pixels = base_pose[0] + np.array(frame_numbers)[:, None]
    np.testing.assert_allclose(clip.joint("nose"), nose_pixels * [1, -1], atol=1e-3)
