"""Tests of the C3D and TRC readers, which both convert markers to joints."""

import ezc3d
import numpy as np
import pytest
from sample_files import make_trc_text

from actionlet import Clip, load_clip

MARKER_BY_AXIAL_JOINT = {"head": "LFHD", "neck": "C7", "spine": "T10", "pelvis": "SACR"}
# In a file, each limb marker name has the prefix L (left) or R (right), as in LSHO.
MARKER_BY_LIMB_JOINT = {
    "shoulder": "SHO",
    "elbow": "ELB",
    "wrist": "WRA",
    "hand": "FIN",
    "hip": "ASI",
    "knee": "KNE",
    "ankle": "ANK",
    "foot": "TOE",
}


def get_marker_names(clip):
    """Return a marker name for each joint of `clip`."""
    marker_names = []
    for joint in clip.skeleton.joints:
        if joint in MARKER_BY_AXIAL_JOINT:
            marker_names.append(MARKER_BY_AXIAL_JOINT[joint])
        else:
            side, _, limb_joint = joint.partition("_")
            marker_names.append(side[0].upper() + MARKER_BY_LIMB_JOINT[limb_joint])
    return marker_names


def write_trc(path, clip, marker_names):
    """Write `clip` as a TRC file, and return `path`."""
    path.write_text(make_trc_text(clip, marker_names))
    return path


def assert_joints_match(clip, expected_clip):
    """Assert that `clip` has 25 fps, and the positions of `expected_clip` for four joints."""
    assert clip.fps == 25
    for joint in ("left_wrist", "right_knee", "right_foot", "head"):
        np.testing.assert_allclose(clip.joint(joint), expected_clip.joint(joint), atol=1e-5)


@pytest.fixture
def occluded_clip(wave_clip):
    """Return `wave_clip` with NaN for the last joint of the last frame, so that its TRC file ends with empty cells."""
    positions = wave_clip.positions.copy()
    positions[11, 19] = np.nan
    return wave_clip.replace(positions=positions)


@pytest.fixture
def two_person_trc_path(tmp_path, wave_clip):
    """Write a TRC file with the markers of Ana, those of Ben offset by 1.5 m, and 20 unlabelled markers."""
    labeled_names = [
        f"{person}:{marker}" for person in ("Ana", "Ben") for marker in get_marker_names(wave_clip)
    ]
    unlabeled_names = [f"*{index}" for index in range(20)]
    unlabeled_positions = np.random.default_rng(0).normal(size=wave_clip.positions.shape)
    positions = np.concatenate([wave_clip.positions, wave_clip.positions + 1.5, unlabeled_positions], axis=1)
    return write_trc(tmp_path / "a.trc", Clip(positions, fps=25), labeled_names + unlabeled_names)


def test_read_trc_converts_markers_to_joints(tmp_path, occluded_clip):
    path = write_trc(tmp_path / "a.trc", occluded_clip, get_marker_names(occluded_clip))
    assert_joints_match(load_clip(path), occluded_clip)


def test_read_c3d_converts_markers_to_joints(tmp_path, occluded_clip):
    c3d_file = ezc3d.c3d()
    point_parameters = c3d_file["parameters"]["POINT"]
    point_parameters["RATE"]["value"] = [25]
    point_parameters["UNITS"]["value"] = ["mm"]
    point_parameters["LABELS"]["value"] = [f"Kim:{marker}" for marker in get_marker_names(occluded_clip)]
    z_up_positions_mm = 1000 * occluded_clip.positions[..., [0, 2, 1]] * [1, -1, 1]
    # The C3D writer ezc3d takes points as (x, y, z, 1), shape (4, n_markers, n_frames).
    c3d_file["data"]["points"] = np.concatenate([z_up_positions_mm.T, np.ones((1, 20, 12))])
    c3d_file.write(str(tmp_path / "a.c3d"))
    assert_joints_match(load_clip(tmp_path / "a.c3d"), occluded_clip)


def test_read_trc_separates_people_by_marker_prefix(two_person_trc_path, wave_clip):
    clip = load_clip(two_person_trc_path, person="Ben")
    assert clip.people == ("Ana", "Ben")
    np.testing.assert_allclose(clip.joint("head"), wave_clip.joint("head") + 1.5, atol=1e-5)


def test_read_trc_gives_same_skeleton_for_colon_and_underscore_prefixes(
    tmp_path, two_person_trc_path, wave_clip
):
    underscore_path = write_trc(
        tmp_path / "b.trc", wave_clip, [f"Ana_{marker}" for marker in get_marker_names(wave_clip)]
    )
    assert load_clip(underscore_path).skeleton == load_clip(two_person_trc_path, person="Ben").skeleton


def test_read_c3d_reads_more_than_65535_frames_at_fractional_rate(tmp_path):
    frame_count = 66_000
    c3d_file = ezc3d.c3d()
    parameters = c3d_file["parameters"]
    parameters["POINT"]["RATE"]["value"] = [59.94]
    parameters["POINT"]["LABELS"]["value"] = ["a"]
    parameters["ANALOG"]["RATE"]["value"] = [599.4]
    parameters["ANALOG"]["LABELS"]["value"] = ["f"]
    c3d_file["data"]["points"] = np.ones((4, 1, frame_count))
    c3d_file["data"]["points"][0, 0] = np.arange(frame_count)
    c3d_file["data"]["analogs"] = np.ones((1, 1, 10 * frame_count))
    c3d_file.write(str(tmp_path / "a.c3d"))
    clip = load_clip(tmp_path / "a.c3d", units="m", up="y")
    assert clip.fps == pytest.approx(59.94, abs=0.01)
    assert clip.positions[frame_count - 1, 0, 0] == frame_count - 1
