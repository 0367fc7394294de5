import re

import numpy as np
from bvh_reference import read_bvh_joints
from sample_files import SAMPLE_BVH_TEXT

from actionlet import load_clip


def load_bvh_text(path, text):
    """Write `text` to `path`, and load it in centimetres."""
    path.write_text(text)
    return load_clip(path, units="cm")


def test_read_bvh_matches_precomputed_positions(tmp_path):
    clip = load_bvh_text(tmp_path / "a.bvh", SAMPLE_BVH_TEXT)
    assert clip.skeleton.joints == ("pelvis", "spine", "head")
    assert clip.fps == 25
    expected_positions_cm = [[10, 90, -5], [-10, 90, -4], [-50, 90, -6]]
    np.testing.assert_allclose(100 * clip.positions[1], expected_positions_cm, atol=1e-3)


def test_read_bvh_drops_name_prefix_and_floor_root(tmp_path):
    floor_root_text = SAMPLE_BVH_TEXT.replace(
        "ROOT Hips", "ROOT Root {\nOFFSET 0 0 0\nCHANNELS 0\nJOINT Hips"
    )
    floor_root_text = floor_root_text.replace("MOTION", "}\nMOTION")
    prefixed_text = re.sub("(ROOT|JOINT) ", r"\1 Character1_", floor_root_text)
    clip = load_bvh_text(tmp_path / "a.bvh", prefixed_text)
    expected_clip = load_bvh_text(tmp_path / "b.bvh", SAMPLE_BVH_TEXT)
    assert clip.skeleton.joints == ("pelvis", "spine", "head")
    np.testing.assert_array_equal(clip.positions, expected_clip.positions)


def test_read_bvh_matches_reference_reader_on_real_file(public_data_directory):
    path = public_data_directory / "samples/bvh/A_test.bvh"
    expected_positions_cm = [joint.world_position[700] for joint in read_bvh_joints(path).values()]
    np.testing.assert_allclose(100 * load_clip(path).positions[700], expected_positions_cm, atol=0.05)
