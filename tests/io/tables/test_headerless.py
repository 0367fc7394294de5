"""Tests of tables whose columns have no names."""

from sample_files import make_wide_rows
from table_helpers import assert_clips_match, write_and_load_table


def make_numbered_rows(clip):
    """Return one row per frame with a 1-based row number, the time and the coordinates."""
    return [[row_number, *row] for row_number, row in enumerate(make_wide_rows(clip)[1:], 1)]


def test_load_clip_infers_layout_without_header(tmp_path, wave_clip):
    assert_clips_match(write_and_load_table(tmp_path, make_wide_rows(wave_clip)[1:]), wave_clip)


def test_load_clip_skips_leading_row_number_column(tmp_path, wave_clip):
    assert_clips_match(write_and_load_table(tmp_path, make_numbered_rows(wave_clip)), wave_clip)


def test_load_clip_skips_pandas_column_numbers(tmp_path, wave_clip):
    rows = [["", *range(61)], *make_numbered_rows(wave_clip)]
    assert_clips_match(write_and_load_table(tmp_path, rows), wave_clip)
