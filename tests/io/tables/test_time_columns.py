"""Tests of how a table's time column is selected and converted to seconds."""

import numpy as np
import pytest
from sample_files import make_long_rows, make_wide_rows
from table_helpers import assert_clips_match, write_and_load_table


def format_time_across_midnight(seconds):
    """Format `seconds` on a 24-hour clock that reaches midnight at 0.2 s."""
    if seconds < 0.19:
        return f"31/12/2026 23:59:{59.8 + seconds:06.3f}"
    return f"01/01/2027 00:00:{abs(seconds - 0.2):06.3f}"


def format_time_across_1_pm(seconds):
    """Format `seconds` on a 12-hour clock whose hour wraps from 12 to 1 at 0.2 s."""
    if seconds < 0.19:
        return f"1/4/2024 12:59:{59.8 + seconds:06.3f} PM"
    return f"1/4/2024 1:00:{abs(seconds - 0.2):06.3f} PM"


@pytest.fixture
def repeated_wave(wave_clip):
    """Return `wave_clip` repeated eight times at 25 fps, so that the timestamps span several whole seconds."""
    return wave_clip.replace(positions=np.tile(wave_clip.positions, (8, 1, 1)), fps=25)


@pytest.mark.parametrize(
    ("column_name", "format_timestamp"),
    [
        ("Timestamp", lambda seconds: 1.7e12 + round(1000 * seconds)),
        ("timestamp", lambda seconds: round(1e6 * seconds)),
        ("time", lambda seconds: round(1e7 * seconds)),
        ("Time (ms)", lambda seconds: 1000 * seconds),
        ("time", lambda seconds: f"10:15:{seconds:06.3f}"),
        ("time", format_time_across_midnight),
        ("datetime", lambda seconds: f"2026-03-01T10:15:{seconds:06.3f}"),
        ("Time", lambda seconds: f"01-Jan-2024 10:15:{seconds:06.3f}"),
        ("Time", format_time_across_1_pm),
        ("time", lambda seconds: f"0 days 00:00:{seconds:06.3f}"),
        ("time", lambda seconds: f"10:15:00:{1000 * seconds:03.0f}"),
        ("Time", lambda seconds: f"{seconds:g} sec"),
        ("time", lambda seconds: 0.5 + seconds / 86_400),
        ("elapsed", lambda seconds: seconds),
        ("Zeit", lambda seconds: seconds),
    ],
)
def test_load_clip_converts_irregular_timestamps_to_seconds(
    tmp_path, wave_clip, column_name, format_timestamp
):
    irregular_clip = wave_clip.replace(times=wave_clip.times + 0.3 * (np.arange(12) > 6))
    header, *rows = make_wide_rows(irregular_clip)
    data_rows = [[format_timestamp(seconds), *coordinates] for seconds, *coordinates in rows]
    clip = write_and_load_table(tmp_path, [[column_name, *header[1:]], *data_rows])
    assert_clips_match(clip, irregular_clip)


@pytest.mark.parametrize("column_name", ["DeltaTime", "detect_time", "time_step", "start_time", "tempo"])
def test_load_clip_ignores_time_like_column_that_does_not_increase(tmp_path, wave_clip, column_name):
    header, *data_rows = make_wide_rows(wave_clip)
    is_constant = column_name == "start_time"
    column_values = np.zeros(12) if is_constant else np.random.default_rng(0).uniform(0.01, 0.02, 12)
    rows = [
        [column_name, "ElapsedTime", *header[1:]],
        *([value, *row] for value, row in zip(column_values.tolist(), data_rows, strict=True)),
    ]
    assert_clips_match(write_and_load_table(tmp_path, rows), wave_clip)
    rows_without_elapsed_time = [[row[0], *row[2:]] for row in rows]
    assert_clips_match(write_and_load_table(tmp_path, rows_without_elapsed_time, fps=25), wave_clip)


def test_load_clip_groups_long_rows_with_individual_timestamps(tmp_path, wave_clip):
    header, *rows = make_long_rows(wave_clip)
    timestamped_rows = []
    for row_index, row in enumerate(rows):
        frame_index, joint_index = divmod(row_index, 20)
        timestamped_rows.append([100 + frame_index / 25 + joint_index * 2e-6, *row])
    assert_clips_match(write_and_load_table(tmp_path, [["timestamp", *header], *timestamped_rows]), wave_clip)


def test_load_clip_interpolates_integer_second_timestamps(tmp_path, repeated_wave):
    header, *rows = make_wide_rows(repeated_wave)
    data_rows = [[int(1.7e9 + 0.61 + seconds), *coordinates] for seconds, *coordinates in rows]
    assert_clips_match(write_and_load_table(tmp_path, [header, *data_rows]), repeated_wave)


def test_load_clip_infers_fps_of_timecodes(tmp_path, repeated_wave):
    header, *rows = make_wide_rows(repeated_wave)
    data_rows = [
        [f"00:00:{frame_index // 25:02}:{frame_index % 25:02}", *row[1:]]
        for frame_index, row in enumerate(rows)
    ]
    assert_clips_match(write_and_load_table(tmp_path, [header, *data_rows]), repeated_wave)


def test_load_clip_notes_default_fps_without_time_column(tmp_path, wave_clip):
    rows = [row[1:] for row in make_wide_rows(wave_clip)]
    assert "30 fps is assumed" in write_and_load_table(tmp_path, rows).notes[0]


def test_load_clip_uses_fps_option_without_time_column(tmp_path, wave_clip):
    rows = [row[1:] for row in make_wide_rows(wave_clip)]
    assert write_and_load_table(tmp_path, rows, fps=50).fps == 50
