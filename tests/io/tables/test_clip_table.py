"""Tests of the coordinate conventions, missing values, people and errors of clip tables."""

import numpy as np
import pytest
from sample_files import format_csv_rows, make_long_rows, make_wide_rows, to_rounded_list
from table_helpers import assert_clips_match, write_and_load_table

from actionlet import InputError, load_clip, load_dataset
from actionlet.io.tables.clip_table import write_table


def insert_second_person(rows, time_offset_seconds):
    """Insert after each data row a copy that is 2 m away on every axis and `time_offset_seconds` later."""
    header, *data_rows = rows
    interleaved_rows = [header]
    for seconds, *coordinates in data_rows:
        interleaved_rows.append([seconds, *coordinates])
        interleaved_rows.append([seconds + time_offset_seconds, *to_rounded_list(np.add(coordinates, 2))])
    return interleaved_rows


@pytest.fixture
def lying_wave(wave_clip):
    """Return `wave_clip`, rotated by 90 degrees about the x axis so that the person is lying down."""
    rotated_positions = (wave_clip.positions - [0, 0, 3])[..., [0, 2, 1]] * [1, -1, 1]
    return wave_clip.replace(positions=np.add(rotated_positions, [0, -1, 3]))


@pytest.mark.parametrize(
    "transform_positions",
    [
        lambda positions: 1000 * positions * [-1, -1, 1],
        lambda positions: 1000 * positions * [1, -1, 1],
        lambda positions: 100 * (positions[..., [0, 2, 1]] * [1, -1, 1]),
        lambda positions: positions[..., [0, 2, 1]] * [-1, -1, 1],
        lambda positions: positions * [-1, 1, 1] / 0.0254,
    ],
    ids=["Azure's axes", "y down, left-handed", "z up in cm", "z up, left-handed", "left-handed inches"],
)
def test_load_clip_infers_units_and_axes_from_poses(tmp_path, wave_clip, transform_positions):
    file_positions = transform_positions(wave_clip.positions.astype(float))
    clip = write_and_load_table(tmp_path, make_wide_rows(wave_clip, positions=file_positions))
    assert_clips_match(clip, wave_clip)
    assert clip.units == "metres"
    assert len(clip.notes) >= 2


def test_load_clip_options_override_inferred_conventions(tmp_path, wave_clip):
    clip = write_and_load_table(tmp_path, make_wide_rows(wave_clip), units="cm", up="-y", handedness="left")
    np.testing.assert_allclose(clip.positions, wave_clip.positions * [0.01, -0.01, 0.01], atol=1e-6)


def test_load_clip_does_not_rotate_lying_person(tmp_path, lying_wave):
    assert_clips_match(write_and_load_table(tmp_path, make_wide_rows(lying_wave)), lying_wave)


def test_load_dataset_infers_axes_of_lying_person_from_other_files(tmp_path, wave_clip, lying_wave):
    for label, clip in (("stand", wave_clip), ("lie", lying_wave)):
        write_table(clip.replace(positions=clip.positions * [-1, -1, 1]), tmp_path / "set" / label / "1.csv")
    assert_clips_match(load_dataset(tmp_path / "set").clips[0], lying_wave)


def test_load_clip_masks_unconfident_empty_sentinel_and_omitted_joints(tmp_path, wave_clip):
    rows = make_long_rows(wave_clip)
    x_column = rows[0].index("X")
    coordinate_columns = slice(x_column, x_column + 3)
    rows[1][rows[0].index("Confidence")] = 0.0
    rows[2][x_column] = ""
    rows[3][coordinate_columns] = [0, 0, 0]
    rows[5][coordinate_columns] = [-1, -1, -1]
    rows[6][coordinate_columns] = [-999, -999, -999]
    del rows[4]
    assert np.isnan(write_and_load_table(tmp_path, rows).positions[0, :, 1]).sum() == 6


def test_load_clip_selects_moving_person_unless_person_is_specified(run_cli, tmp_path, wave_clip):
    static_clip = wave_clip.replace(positions=wave_clip.positions[[0] * 12] + [2, 0, 0])
    rows = make_long_rows(static_clip, "ann") + make_long_rows(wave_clip, "bo")[1:]
    assert_clips_match(write_and_load_table(tmp_path, rows), wave_clip, should_compare_times=False)
    summary = run_cli("info", tmp_path / "clip.csv", "--json").json[0]
    assert summary["people"] == 2
    assert summary["person"] == "bo"
    assert_clips_match(
        load_clip(tmp_path / "clip.csv", person="ann"), static_clip, should_compare_times=False
    )


@pytest.mark.parametrize(
    ("corrupt_rows", "expected_message"),
    [
        (lambda rows: format_csv_rows(rows)[:-30], r"line 13: expected 61 values.*truncated"),
        (lambda rows: [row[:5] + row[6:] for row in rows], "no y column for spine"),
        (lambda rows: [*rows[:3], ["0.5", "abc", *rows[3][2:]]], "line 4: expected a number, found 'abc'"),
        (lambda rows: rows + rows[1:], "two recordings"),
        (lambda rows: insert_second_person(rows, time_offset_seconds=0), "person column"),
        (
            lambda rows: insert_second_person(rows, time_offset_seconds=0.001),
            "alternate between different people",
        ),
        (lambda rows: rows[:1], "no frames"),
    ],
)
def test_load_clip_rejects_malformed_table(tmp_path, wave_clip, corrupt_rows, expected_message):
    with pytest.raises(InputError, match=f"clip.csv.*{expected_message}"):
        write_and_load_table(tmp_path, corrupt_rows(make_wide_rows(wave_clip)))
