"""Tests of reading joint positions from NumPy and MATLAB files."""

import numpy as np
import pytest
from scipy.io import savemat

from actionlet import InputError, load_clip


def assert_same_poses(clip, expected_clip):
    """Assert that both clips have the same skeleton and identical positions."""
    assert clip.skeleton == expected_clip.skeleton
    np.testing.assert_array_equal(clip.positions, expected_clip.positions)


@pytest.mark.parametrize("shape", [(12, 20, 3), (12, 60)])
def test_load_clip_reads_joints_from_npy(tmp_path, wave_clip, shape):
    np.save(tmp_path / "a.npy", wave_clip.positions.reshape(shape))
    assert_same_poses(load_clip(tmp_path / "a.npy"), wave_clip)


def test_load_clip_reads_joints_and_fps_from_npz(tmp_path, wave_clip):
    np.savez(tmp_path / "a.npz", keypoints=wave_clip.positions, joint_names=wave_clip.skeleton.joints, fps=25)
    clip = load_clip(tmp_path / "a.npz")
    assert_same_poses(clip, wave_clip)
    assert clip.fps == 25


def test_load_clip_reads_joints_from_mat_with_frame_axis_last(tmp_path, wave_clip):
    savemat(tmp_path / "a.mat", {"anything": wave_clip.positions.transpose(1, 2, 0)})
    assert_same_poses(load_clip(tmp_path / "a.mat"), wave_clip)


def test_load_clip_rejects_pickled_npy(tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match=r"pickle\.npy"):
        load_clip(tmp_path / "pickle.npy")
