"""Tests that a file with an ambiguous unit or up axis is read like the majority of its data set's files."""

import numpy as np

from actionlet import load_clip, load_dataset
from actionlet.io.tables.clip_table import write_table


def test_load_dataset_converts_left_handed_file_despite_right_handed_majority(synthetic_dataset, tmp_path):
    original_clip = synthetic_dataset.clips[0]
    mirrored_clip = original_clip.replace(positions=original_clip.positions * [-1, 1, 1])
    for clip_index, clip in enumerate([mirrored_clip, *synthetic_dataset.clips[1:9]]):
        write_table(clip, tmp_path / "wave" / f"{clip_index}.csv")
    assert load_clip(tmp_path / "wave/0.csv").get_assumption("handedness").value == "left"
    np.testing.assert_allclose(load_dataset(tmp_path).clips[0].positions, original_clip.positions, atol=1e-5)


def test_load_dataset_applies_consensus_skeleton_to_distorted_array(synthetic_dataset, tmp_path):
    (tmp_path / "wave").mkdir()
    distortion_factors = np.random.default_rng(0).uniform(0, 9, (20, 3))
    np.save(tmp_path / "wave/0.npy", synthetic_dataset.clips[0].positions * distortion_factors)
    for clip_index in range(1, 4):
        np.save(tmp_path / f"wave/{clip_index}.npy", synthetic_dataset.clips[clip_index].positions)
    expected_skeleton = synthetic_dataset.clips[0].skeleton
    assert load_clip(tmp_path / "wave/0.npy").skeleton != expected_skeleton
    assert {clip.skeleton for clip in load_dataset(tmp_path).clips} == {expected_skeleton}
