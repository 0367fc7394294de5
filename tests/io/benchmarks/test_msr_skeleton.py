"""Tests of the reader for MSR skeleton files."""

import shutil

import numpy as np
from msr_files import POSITIONS, format_action3d_skeleton, format_daily_activity_skeleton, write_file

from actionlet import load_clip


def test_load_clip_masks_all_zero_action3d_frame(tmp_path):
    positions = POSITIONS.copy()
    positions[2] = 0
    clip = load_clip(write_file(tmp_path / "a01_s01_e01_skeleton3D.txt", format_action3d_skeleton(positions)))
    assert np.isnan(clip.positions[2]).all()
    assert clip.fps == 15
    np.testing.assert_allclose(clip.joint("head")[3], POSITIONS[3, 19], atol=1e-6)


def test_load_clip_tracks_daily_activity_bodies_whose_order_changes(tmp_path):
    static_pose = POSITIONS[0] + [5, 0, 0]
    poses_per_frame = [
        [POSITIONS[0], static_pose],
        [static_pose, POSITIONS[1]],
        [],
        [POSITIONS[3], static_pose],
    ]
    path = write_file(tmp_path / "a01_s01_e01_skeleton.txt", format_daily_activity_skeleton(poses_per_frame))
    clip = load_clip(path)
    assert len(clip.people) == 2
    assert np.isnan(clip.positions[2]).all()
    np.testing.assert_allclose(clip.positions[[0, 1, 3]], POSITIONS[[0, 1, 3]], atol=1e-6)


def test_action3d_screen_coordinates_match_world_coordinates(public_data_directory, tmp_path):
    world_path = next((public_data_directory / "msr-action3d").rglob("a05_s02_e01_skeleton3D.txt"))
    screen_path = shutil.copy(
        next((public_data_directory / "msr-action3d").rglob("a05_s02_e01_skeleton.txt")), tmp_path
    )
    errors_meters = np.abs(load_clip(screen_path).positions - load_clip(world_path).positions)
    assert np.nanmedian(errors_meters) < 0.005
