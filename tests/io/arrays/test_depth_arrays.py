"""Tests of reading depth video from NumPy and MATLAB files."""

import h5py
import numpy as np
import pytest
from sample_depth import SAMPLE_DEPTH_MM, assert_equals_sample_depth
from scipy.io import savemat

from actionlet import load_clip

# The sample video in MATLAB's conventional axis order, (height, width, n_frames).
FRAME_AXIS_LAST_DEPTH_MM = SAMPLE_DEPTH_MM.transpose(1, 2, 0)


@pytest.fixture
def hdf5_mat_path(tmp_path):
    """Write the sample video as a MATLAB 7.3 file, which is HDF5 after a 512-byte header."""
    path = tmp_path / "v73.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        # MATLAB stores arrays in column-major order and HDF5 in row-major order, which reverses the axes. A MATLAB
        # array of shape (height, width, n_frames) is therefore written as (n_frames, width, height).
        file["frames"] = SAMPLE_DEPTH_MM.transpose(0, 2, 1)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


@pytest.mark.parametrize("frames", [SAMPLE_DEPTH_MM, SAMPLE_DEPTH_MM / 1000], ids=["millimeters", "meters"])
def test_load_clip_infers_depth_unit_of_npy(tmp_path, frames):
    np.save(tmp_path / "a.npy", frames)
    assert_equals_sample_depth(load_clip(tmp_path / "a.npy").depth)


def test_load_clip_reads_depth_from_npz_with_frame_axis_last(tmp_path):
    np.savez(tmp_path / "from matlab.npz", depth=FRAME_AXIS_LAST_DEPTH_MM)
    assert_equals_sample_depth(load_clip(tmp_path / "from matlab.npz").depth)


@pytest.mark.parametrize(
    "variables",
    [{"frames": FRAME_AXIS_LAST_DEPTH_MM, "fps": 30}, {"frames": SAMPLE_DEPTH_MM}],
    ids=["frame_axis_last", "frame_axis_first"],
)
def test_load_clip_infers_frame_axis_of_mat(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables)
    assert_equals_sample_depth(load_clip(tmp_path / "a.mat").depth)


def test_load_clip_reads_depth_from_hdf5_mat(hdf5_mat_path):
    assert_equals_sample_depth(load_clip(hdf5_mat_path).depth)


def test_convert_command_preserves_depth_of_hdf5_mat(run_cli, tmp_path, hdf5_mat_path):
    assert run_cli("convert", hdf5_mat_path, "-o", tmp_path / "converted.npz").status == 0
    assert_equals_sample_depth(load_clip(tmp_path / "converted.npz").depth)
