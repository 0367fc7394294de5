"""Tests of the reader for MATLAB files."""

import numpy as np
import pytest
from scipy.io import savemat
from table_helpers import assert_clips_match

from actionlet import InputError, load_clip


def test_load_clip_reads_fps_variable_and_ignores_translation_vector(tmp_path, wave_clip):
    savemat(tmp_path / "clip.mat", {"joints": wave_clip.positions, "FPS": 25, "fs": 2000, "t": [0, 0, 1]})
    assert_clips_match(load_clip(tmp_path / "clip.mat"), wave_clip)


def test_load_clip_lists_variables_if_skeleton_variable_is_missing(tmp_path):
    path = tmp_path / "a1_s1_t1_skeleton.mat"
    savemat(path, {"d_iner": np.ones((5, 6))})
    with pytest.raises(InputError, match="d_iner"):
        load_clip(path)
