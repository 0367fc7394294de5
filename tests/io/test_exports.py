"""Tests of `load_clip` on files in the export formats of other programs.

Each skeleton file in `small-exports` has six frames of a synthetic person who faces the camera and raises the
right hand.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from actionlet import load_clip
from actionlet.core.errors import InputError
from actionlet.core.pose_statistics import PoseStatistics
from actionlet.features.depth_segmentation import DepthSegmentationSettings, segment_person
from actionlet.io.conventions.axes import infer_handedness

SMALL_EXPORTS_DIRECTORY = Path(__file__).with_name("small-exports")


class ExportCase(NamedTuple):
    """The expected properties of a file in `small-exports`.

    Attributes
    ----------
    axis_count
        The number of coordinates per joint, 2 or 3.
    units
        "image" or "metres".
    file_fps
        The frame rate that the file's header or timestamps specify, or None if it has neither.
    default_fps
        The frame rate that must be assumed if `file_fps` is None. The default of 30 is from docs/formats.md.
    person_count
        The number of people in the file.
    """

    axis_count: int
    units: str
    file_fps: float | None = None
    default_fps: float = 30
    person_count: int = 1


# The trailing comment of an entry names the field or line of the file from which `file_fps` was taken, so the
# expected value is independent of the reader under test.
EXPORT_CASES = {
    "alphapose-results.json": ExportCase(2, "image"),
    "body25b": ExportCase(2, "image"),
    "dlc_human.csv": ExportCase(2, "image"),
    "dlc_multi.csv": ExportCase(2, "image", person_count=2),
    "mediapipe_landmark_id.csv": ExportCase(2, "image"),
    "mmpose_results.json": ExportCase(2, "image"),
    "movenet_yx_score.npy": ExportCase(2, "image"),
    "openpose_other_names": ExportCase(2, "image"),
    # The SBU Kinect data set was recorded at 15 fps, so its file format has a `default_fps` of 15 instead of 30.
    "sbu_skeleton_pos.txt": ExportCase(2, "image", default_fps=15, person_count=2),
    "sleap_two_tracks.csv": ExportCase(2, "image", person_count=2),
    "sports2d_px.trc": ExportCase(2, "image", file_fps=60),  # DataRate
    "stgcn_ctvm.npy": ExportCase(2, "image"),
    "yolo_labels": ExportCase(2, "image"),
    "yolo_xyn_conf.npy": ExportCase(2, "image"),
    "holistic_frames": ExportCase(3, "image"),
    "mediapipe_hand_visibility_0.csv": ExportCase(3, "image"),
    "mediapipe_named.json": ExportCase(3, "image"),
    "mediapipe_pose_and_hands.csv": ExportCase(3, "image", file_fps=30),  # timestamp, in steps of 1/30 s
    "mediapipe_ragged.csv": ExportCase(3, "image", file_fps=50),  # Time (ms), in steps of 20
    "mediapipe_xyz_rows.csv": ExportCase(3, "image"),
    "bts_davis.c3d": ExportCase(3, "metres", file_fps=100),  # C3D header
    "cad60.txt": ExportCase(3, "metres"),
    "captury.csv": ExportCase(3, "metres"),
    "h36m_y_down.npy": ExportCase(3, "metres"),
    "kard_realworld.txt": ExportCase(3, "metres"),
    "labels2.c3d": ExportCase(3, "metres", file_fps=100),  # C3D header
    "motive_from_zero.c3d": ExportCase(3, "metres", file_fps=100),  # C3D header
    "motive_skeleton.csv": ExportCase(3, "metres", file_fps=120),  # Export Frame Rate
    "opensim_double_tabs.trc": ExportCase(3, "metres", file_fps=100),  # DataRate
    "opensim_no_ankle.trc": ExportCase(3, "metres", file_fps=60),  # DataRate
    "qualisys_seated.tsv": ExportCase(3, "metres", file_fps=100),  # FREQUENCY
    "smpl_22.npy": ExportCase(3, "metres"),
    "vicon_nexus.csv": ExportCase(3, "metres", file_fps=100),  # line 2
    "xsens.mvnx": ExportCase(3, "metres", file_fps=60),  # frameRate
    "zed_bodies.json": ExportCase(3, "metres", file_fps=10),  # timestamp, in steps of 1e8 ns
}


def is_fps_assumed(clip):
    """Return whether the frame rate of `clip` is a default, rather than read from its file."""
    fps_assumption = clip.get_assumption("fps")
    return fps_assumption is not None and fps_assumption.source == "default"


@pytest.mark.parametrize("filename", EXPORT_CASES)
def test_load_clip_reads_shape_units_and_people_of_export(filename):
    expected_properties = EXPORT_CASES[filename]
    clip = load_clip(SMALL_EXPORTS_DIRECTORY / filename)
    assert clip.n_frames == 6
    assert clip.positions.shape[2] == expected_properties.axis_count
    assert clip.units == expected_properties.units
    assert clip.missing == 0
    assert len(clip.people) == expected_properties.person_count


@pytest.mark.parametrize("filename", [filename for filename, case in EXPORT_CASES.items() if case.file_fps])
def test_load_clip_reads_fps_specified_by_export(filename):
    clip = load_clip(SMALL_EXPORTS_DIRECTORY / filename)
    assert clip.fps == pytest.approx(EXPORT_CASES[filename].file_fps, abs=0.01)
    assert not is_fps_assumed(clip)


@pytest.mark.parametrize(
    "filename", [filename for filename, case in EXPORT_CASES.items() if not case.file_fps]
)
def test_load_clip_assumes_default_fps_for_export_without_timing(filename):
    clip = load_clip(SMALL_EXPORTS_DIRECTORY / filename)
    assert clip.fps == EXPORT_CASES[filename].default_fps
    assert is_fps_assumed(clip)


@pytest.mark.parametrize("filename", EXPORT_CASES)
def test_load_clip_converts_export_to_canonical_coordinates(filename):
    expected_properties = EXPORT_CASES[filename]
    clip = load_clip(SMALL_EXPORTS_DIRECTORY / filename)
    pose_statistics = PoseStatistics(clip.positions, clip.skeleton)
    assert pose_statistics.up_vectors[:, 1].min() > 0.7
    if expected_properties.units == "metres":
        assert 0.8 < pose_statistics.scale < 1.25
    if expected_properties.axis_count == 2:
        assert (clip.joint("left_shoulder")[:, 0] > clip.joint("right_shoulder")[:, 0]).all()
    else:
        assert infer_handedness(pose_statistics).value != "left"
    if {"left_wrist", "right_wrist"} <= set(clip.skeleton.joints):
        assert np.ptp(clip.joint("right_wrist")[:, 1]) > np.ptp(clip.joint("left_wrist")[:, 1])


def test_load_clip_maps_toe_marker_to_foot_not_ankle():
    skeleton = load_clip(SMALL_EXPORTS_DIRECTORY / "opensim_no_ankle.trc").skeleton
    assert "left_foot" in skeleton
    assert "left_ankle" not in skeleton


def test_load_clip_distinguishes_body_25b_from_body_25():
    assert load_clip(SMALL_EXPORTS_DIRECTORY / "body25b").skeleton.joints[1] == "left_eye"


def test_load_clip_rejects_header_with_too_few_columns():
    with pytest.raises(InputError, match="line 2: expected 97 values, found 133"):
        load_clip(SMALL_EXPORTS_DIRECTORY / "mediapipe_short_header.csv")


def test_load_clip_reads_fps_and_depth_unit_of_open3d_export():
    depth_video = load_clip(SMALL_EXPORTS_DIRECTORY / "open3d_export").depth
    assert depth_video.fps == 15
    assert depth_video.read().max() * depth_video.unit == pytest.approx(2)


def test_segment_person_ignores_depth_dropout_on_far_wall():
    depth_video = load_clip(SMALL_EXPORTS_DIRECTORY / "depth_far_wall").depth
    points = segment_person(depth_video, DepthSegmentationSettings()).points
    assert np.ptp(points[:, 0]) < 1
    assert np.allclose(points[:, 2], 3.6, atol=0.05)


def test_segment_person_finds_both_people_in_real_depth_video(public_data_directory):
    depth_video = load_clip(public_data_directory / "exports/ntu_depth_raw").depth
    points = segment_person(depth_video, DepthSegmentationSettings()).points
    # `min_corner` and `max_corner` delimit the bounding box of the two people, in metres.
    min_corner = np.array([-0.6, -0.65, 3.3])
    max_corner = np.array([0.55, 1.0, 4.1])
    distances_to_box = np.linalg.norm(points - points.clip(min_corner, max_corner), axis=1)
    assert (distances_to_box < 0.3).mean() > 0.95
    assert 0.3 < (points[:, 0] > 0).mean() < 0.7


def test_load_clip_matches_indexed_frame_counts_and_fps_of_real_exports(public_data_directory):
    index_rows = [
        line.split("\t")
        for line in (public_data_directory / "exports/INDEX.tsv").read_text().splitlines()[1:]
    ]
    rejected_filenames = []
    for filename, _, ground_truth, *_ in index_rows:
        try:
            clip = load_clip(public_data_directory / "exports" / filename)
        except InputError:
            rejected_filenames.append(filename)
            continue
        # `ground_truth` is "frames/points/fps". An unknown field is absent or not a number.
        expected_frame_count, _, expected_fps = (ground_truth + "//").split("/")[:3]
        if expected_frame_count.isdecimal():
            assert clip.n_frames == int(expected_frame_count), filename
        if expected_fps.isdecimal() and not is_fps_assumed(clip) and not clip.depth:
            # The file from the ZED stereo camera lacks about one frame in eight (12.5%), so its `clip.fps` may be up
            # to 13% below the nominal `expected_fps`.
            relative_tolerance = 0.13 if "zed" in filename else 0.01
            assert clip.fps == pytest.approx(int(expected_fps), rel=relative_tolerance), filename
    assert rejected_filenames == [
        "mp_mv.json",  # Its joint names are incorrect.
        "mp_class_x1_v1.csv",  # Its header has too few columns.
        "ezc3d_Optotrak.c3d",  # It is truncated.
        "ezc3d_C3DRotationExample.c3d",  # It contains no points.
    ]
