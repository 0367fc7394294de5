"""Tests of the errors for malformed benchmark files."""

import numpy as np
import pytest
from msr_files import (
    POSITIONS,
    encode_msr_depth,
    format_action3d_skeleton,
    format_daily_activity_skeleton,
    write_file,
)

from actionlet import InputError, load_clip, load_dataset


@pytest.fixture
def directory_with_invalid_file(tmp_path):
    """Return a data set directory with one valid file, and one file of all-zero positions (no person detected)."""
    write_file(tmp_path / "a01_s01_e01_skeleton3D.txt", format_action3d_skeleton())
    write_file(tmp_path / "a02_s01_e01_skeleton3D.txt", format_action3d_skeleton(0 * POSITIONS))
    return tmp_path


@pytest.mark.parametrize(
    ("filename", "content", "expected_message"),
    [
        ("a01_s01_e01_skeleton3D.txt", "", "is empty"),
        ("a01_s01_e01_skeleton3D.txt", "\n \n", "no frames"),
        ("a01_s01_e01_skeleton3D.txt", format_action3d_skeleton()[:-12], "truncated"),
        ("a01_s01_e01_skeleton3D.txt", format_action3d_skeleton() + "1 2 3 4\n", "truncated"),
        ("a01_s01_e01_skeleton3D.txt", "<html>\n", "line 1: expected a number"),
        (
            "a01_s01_e01_skeleton.txt",
            format_daily_activity_skeleton(POSITIONS[:, None], declared_frame_count=10**11),
            "declares",
        ),
        (
            "a01_s01_e01_sdepth.bin",
            encode_msr_depth(np.ones((2, 3, 4)), declared_frame_count=2**31 - 1),
            "declares",
        ),
        ("a01_s01_e01_sdepth.bin", b"%PDF-1.4 and so on", "does not start with"),
        ("a1_s1_t1_skeleton.mat", b"not MATLAB" * 30, "cannot be read as a MATLAB file"),
        ("holiday.jpg", b"\xff\xd8", "not a recording"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_load_clip_error_names_file_and_cause(tmp_path, filename, content, expected_message):
    with pytest.raises(InputError, match=f"{filename}.*{expected_message}"):
        load_clip(write_file(tmp_path / filename, content))


def test_load_dataset_rejects_invalid_file(directory_with_invalid_file):
    with pytest.raises(InputError, match=r"a02_s01_e01.*no person was detected"):
        load_dataset(directory_with_invalid_file)


def test_load_dataset_with_skip_bad_skips_and_notes_invalid_file(directory_with_invalid_file):
    dataset = load_dataset(directory_with_invalid_file, skip_bad=True)
    assert len(dataset) == 1
    assert "a02_s01_e01" in dataset.notes[0]
