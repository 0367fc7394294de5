"""Tests of headers that span several lines, or that are not aligned with the data."""

import numpy as np
from sample_files import format_csv_rows, make_wide_rows
from table_helpers import assert_clips_match, write_and_load_table

from actionlet import load_clip


def make_joint_label_cells(clip):
    """Return each joint name three times, once per axis."""
    return [joint for joint in clip.skeleton.joints for _ in "xyz"]


def test_load_clip_merges_two_line_header(tmp_path, wave_clip):
    header_rows = [["bodyparts", *make_joint_label_cells(wave_clip)], ["coords", *"xyz" * 20]]
    data_rows = [[frame_index, *row[1:]] for frame_index, row in enumerate(make_wide_rows(wave_clip)[1:])]
    assert_clips_match(write_and_load_table(tmp_path, header_rows + data_rows, fps=25), wave_clip)


def test_load_clip_merges_pandas_multiindex_header(tmp_path, wave_clip):
    header_rows = [["", *make_joint_label_cells(wave_clip)], ["", *"xyz" * 20], ["time", *[""] * 60]]
    assert_clips_match(write_and_load_table(tmp_path, header_rows + make_wide_rows(wave_clip)[1:]), wave_clip)


def test_load_clip_reads_numpy_comment_header(tmp_path, wave_clip):
    header, *rows = make_wide_rows(wave_clip)
    np.savetxt(tmp_path / "numpy.txt", rows, header=" ".join(header))
    assert_clips_match(load_clip(tmp_path / "numpy.txt"), wave_clip)


def test_load_clip_reads_r_header_with_unnamed_row_numbers(tmp_path, wave_clip):
    header, *rows = make_wide_rows(wave_clip)
    header_line = " ".join(f'"{column_name}"' for column_name in header) + "\n"
    numbered_rows = [[row_number, *row] for row_number, row in enumerate(rows, 1)]
    assert_clips_match(
        write_and_load_table(tmp_path, header_line + format_csv_rows(numbered_rows, " ")), wave_clip
    )


def test_load_clip_treats_unit_row_as_header(tmp_path, wave_clip):
    header, *rows = make_wide_rows(wave_clip)
    unit_row = ["s", *"m" * 60]
    assert_clips_match(write_and_load_table(tmp_path, [header, unit_row, *rows]), wave_clip)
