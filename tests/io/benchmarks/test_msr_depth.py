"""Tests of the reader for MSR depth files."""

import numpy as np
import pytest
from msr_files import POSITIONS, encode_msr_depth, format_daily_activity_skeleton, write_file

from actionlet import load_clip, load_dataset


@pytest.mark.parametrize("has_body_ids", [False, True])
def test_load_clip_reads_millimeters_with_or_without_body_ids(tmp_path, has_body_ids):
    frames = np.random.default_rng(0).integers(1500, 4000, (3, 4, 5))
    path = write_file(tmp_path / "a01_s01_e01_depth.bin", encode_msr_depth(frames, has_body_ids=has_body_ids))
    video = load_clip(path).depth
    np.testing.assert_allclose(video.read() * video.unit, frames / 1000)


def test_load_dataset_distinguishes_action_pairs_from_daily_activity(tmp_path):
    skeleton_text = format_daily_activity_skeleton(POSITIONS[:, None])
    depth_content = encode_msr_depth(np.full((6, 4, 5), 2000))
    for action_number in (1, 2):
        write_file(tmp_path / f"a0{action_number}_s01_e03_skeleton.txt", skeleton_text)
        write_file(tmp_path / f"a0{action_number}_s01_e03_sdepth.bin", depth_content)
    dataset = load_dataset(tmp_path)
    assert list(dataset.labels) == ["pick up box", "put down box"]
    assert dataset.clips[0].depth.unit == 0.001


def test_action3d_bin_depth_matches_matlab_depth(public_data_directory):
    bin_path = next((public_data_directory / "samples/msr-bin").glob("*.bin"))
    matlab_path = next((public_data_directory / "msr-action3d").rglob(bin_path.stem + ".mat"))
    bin_video = load_clip(bin_path).depth
    matlab_video = load_clip(matlab_path).depth
    np.testing.assert_array_equal(bin_video.read() * bin_video.unit, matlab_video.read() * matlab_video.unit)
