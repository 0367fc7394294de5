"""Tests of how a table's column names are mapped to joints and axes."""

import pytest
from sample_files import make_wide_rows
from table_helpers import assert_clips_match, write_and_load_table

from actionlet.core.joint_names import standardize_joint_names


def format_kinect_name(joint):
    """Convert a joint name such as left_wrist to Kinect's spelling, WristLeft."""
    return "".join(word.title() for word in joint.split("_")[::-1])


@pytest.mark.parametrize(
    "format_column_name",
    [
        lambda joint, axis: f"{format_kinect_name(joint)}{axis.upper()}",
        lambda joint, axis: f"{format_kinect_name(joint)}.Position.{axis.upper()}",
        lambda joint, axis: f"{joint.upper()} ({axis})",
        lambda joint, axis: f"{axis}_{joint}",
        lambda joint, axis: f"{joint}_{axis} (m)",
        lambda joint, axis: f"{joint}{axis}".replace("_", ""),
        lambda joint, axis: f"{joint}_p{axis}",
    ],
)
def test_load_clip_accepts_any_column_naming_scheme(tmp_path, wave_clip, format_column_name):
    header, *rows = make_wide_rows(wave_clip, format_column_name)
    indexed_rows = [[row_index, *row] for row_index, row in enumerate(rows)]
    assert_clips_match(write_and_load_table(tmp_path, [["index", *header], *indexed_rows]), wave_clip)


@pytest.mark.parametrize(
    "spelling",
    ["WristLeft", "left_wrist", "LWrist", "mixamorig:LeftHand", "WRIST_LEFT", "wrist.L", "Left Wrist"],
)
def test_standardize_joint_names_recognizes_wrist_spellings(spelling):
    assert standardize_joint_names([spelling, "tail tip"]) == ("left_wrist", "tail_tip")


def test_load_clip_infers_layout_of_numbered_joints(tmp_path, wave_clip):
    rows = make_wide_rows(wave_clip, lambda joint, axis: f"{axis}{wave_clip.skeleton.index[joint]}")
    assert_clips_match(write_and_load_table(tmp_path, rows), wave_clip)


def test_load_clip_uses_generic_names_if_numbered_joints_match_no_layout(tmp_path, wave_clip):
    rows = make_wide_rows(
        wave_clip, lambda joint, axis: f"j{wave_clip.skeleton.index[joint] * 7 % 20}_{axis}"
    )
    assert write_and_load_table(tmp_path, rows).skeleton.joints[0] == "joint_0"


@pytest.mark.parametrize(
    "extra_column_name", ["activity", "sex", "Hz", "body", "height (cm)", "width_px", "gaze_x"]
)
@pytest.mark.parametrize("name_template", ["{}_{}", "{}{}"])
def test_load_clip_ignores_unrelated_column(tmp_path, wave_clip, extra_column_name, name_template):
    header, *rows = make_wide_rows(
        wave_clip, lambda joint, axis: name_template.format(format_kinect_name(joint), axis.upper())
    )
    extended_rows = [[*header, extra_column_name], *([*row, 1] for row in rows)]
    assert_clips_match(write_and_load_table(tmp_path, extended_rows), wave_clip)


@pytest.mark.parametrize(
    ("position_template", "rotation_template"),
    [("{}Pos{}", "{}Rot{}"), ("{}_{}", "{}_r{}"), ("{}_{}", "{}_euler_{}")],
)
def test_load_clip_ignores_rotation_columns(tmp_path, wave_clip, position_template, rotation_template):
    position_rows = make_wide_rows(
        wave_clip, lambda joint, axis: position_template.format(format_kinect_name(joint), axis)
    )
    rotation_rows = make_wide_rows(
        wave_clip,
        lambda joint, axis: rotation_template.format(format_kinect_name(joint), axis),
        positions=90 * wave_clip.positions,
    )
    rows = [
        position_row + rotation_row[1:]
        for position_row, rotation_row in zip(position_rows, rotation_rows, strict=True)
    ]
    assert_clips_match(write_and_load_table(tmp_path, rows), wave_clip)
