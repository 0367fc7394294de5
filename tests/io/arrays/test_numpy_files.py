"""Tests of the readers for `.npy` and `.npz` files."""

from itertools import permutations

import numpy as np
import pytest
from table_helpers import assert_clips_match

from actionlet import load_clip
from actionlet.io.tables.clip_table import write_table


@pytest.mark.parametrize("axis_order", list(permutations(range(3))))
@pytest.mark.parametrize(("filename", "save_array"), [("clip.npy", np.save), ("clip.npz", np.savez)])
def test_load_clip_infers_axis_order(tmp_path, wave_clip, axis_order, filename, save_array):
    save_array(tmp_path / filename, wave_clip.positions.transpose(axis_order))
    assert_clips_match(load_clip(tmp_path / filename, fps=25), wave_clip)


@pytest.mark.parametrize("person_count", [1, 2])
def test_load_clip_reads_graph_network_axis_order(tmp_path, wave_clip, person_count):
    positions_per_person = np.array([wave_clip.positions, 0 * wave_clip.positions][:person_count])
    np.save(tmp_path / "clip.npy", positions_per_person.swapaxes(0, 3))
    assert_clips_match(load_clip(tmp_path / "clip.npy", fps=25), wave_clip)


def test_load_clip_reads_archive_with_quaternions_and_times(tmp_path, wave_clip):
    quaternions = np.ones((12, 20, 4))
    np.savez(tmp_path / "clip.npz", poses=np.dstack([wave_clip.positions, quaternions]), t=wave_clip.times)
    assert_clips_match(load_clip(tmp_path / "clip.npz"), wave_clip)


@pytest.mark.parametrize(
    ("depth_start_seconds", "expected_offset_seconds"), [(99.8, -0.2), (100.1, 0.1), (0, 0)]
)
def test_load_clip_synchronizes_depth_archive_with_skeleton(
    tmp_path, wave_clip, depth_start_seconds, expected_offset_seconds
):
    write_table(wave_clip.replace(times=wave_clip.times + 100), tmp_path / "clip.csv")
    np.savez(
        tmp_path / "clip.npz", depth=np.ones((12, 12, 12), "u2"), times=depth_start_seconds + wave_clip.times
    )
    assert load_clip(tmp_path / "clip.csv").depth.times[0] == pytest.approx(expected_offset_seconds)
