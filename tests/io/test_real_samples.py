"""Plausibility checks on real sample files in all skeleton formats."""

import numpy as np

from actionlet import load_clip
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.io.conventions.axes import infer_handedness


def test_load_clip_returns_upright_human_sized_right_handed_poses_for_real_samples(public_data_directory):
    paths = [
        path
        for path in (public_data_directory / "samples").glob("*/*")
        if path.suffix not in (".asf", ".bin")
    ]
    assert len(paths) >= 12
    for path in paths:
        clip = load_clip(path)
        pose_statistics = PoseStatistics(clip.positions, clip.skeleton)
        # For image coordinates, z is dropped, so that `up_vectors` is computed from x and y only.
        if clip.units == "image":
            up_vectors = PoseStatistics(clip.positions[..., :2], clip.skeleton).up_vectors
        else:
            up_vectors = pose_statistics.up_vectors
        assert np.nanmedian(up_vectors[:, 1]) > 0.6, path
        is_pose_estimator_output = "pose" in path.name + path.parent.name
        if is_pose_estimator_output:
            assert clip.units == "image", path
        else:
            assert 0.8 < pose_statistics.scale < 1.2, path
        if clip.positions.shape[2] != 2:
            assert infer_handedness(pose_statistics).value == "right", path
