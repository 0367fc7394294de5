"""When a recording contains several people, the readers select the one who moves most."""

import numpy as np
import pytest
from sample_files import make_ntu_text

from actionlet import clip_from_pyskl, load_clip
from actionlet.datasets.synthetic import make_dataset


@pytest.fixture
def two_person_positions():
    """Return the positions of a stationary person and of a kicking person, shape (2, n_frames, 25, 3)."""
    kick_clip = make_dataset(["kick"], subjects=1, takes=1, skeleton="kinect-v2").clips[0]
    moving_positions = np.nan_to_num(kick_clip.positions)
    stationary_positions = np.broadcast_to(moving_positions[0] + 1, moving_positions.shape)
    return np.array([stationary_positions, moving_positions])


def assert_is_moving_person(clip, two_person_positions):
    """Assert that `clip` lists both people, and has the Kinect v2 joints of the second."""
    assert clip.skeleton.name == "kinect-v2"
    assert len(clip.people) == 2
    np.testing.assert_allclose(np.nan_to_num(clip.positions), two_person_positions[1], atol=1e-5)


def test_load_clip_selects_moving_person_in_ntu_file(tmp_path, two_person_positions):
    (tmp_path / "a.skeleton").write_text(make_ntu_text(*two_person_positions))
    assert_is_moving_person(load_clip(tmp_path / "a.skeleton"), two_person_positions)


def test_clip_from_pyskl_selects_moving_person(two_person_positions):
    assert_is_moving_person(clip_from_pyskl({"keypoint": two_person_positions}), two_person_positions)
