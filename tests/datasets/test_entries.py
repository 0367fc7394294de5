"""Tests of the errors and notes that result from reading the clips that a data set lists, such as manifest rows."""

import numpy as np
import pytest

from actionlet import InputError, load_dataset
from actionlet.io.tables.clip_table import write_table
from actionlet.spotting.concatenation import concatenate_clips


@pytest.fixture
def recording_directory(synthetic_dataset, tmp_path):
    """Return a directory with a.csv, a recording of eight actions with pauses of 6 s."""
    recording, _ = concatenate_clips(synthetic_dataset.clips[:8], [6] * 8, 0.003, np.random.default_rng(0))
    write_table(recording, tmp_path / "a.csv")
    return tmp_path


def write_segment_manifest(directory, duration_seconds, separator):
    """Write a manifest of two segments of a.csv, with `separator` between the minutes and the seconds."""
    rows = [
        f"a.csv,{label},0{separator}{start:02},0{separator}{start + duration_seconds:02}\n"
        for label, start in (("wave", 2), ("clap", 29))
    ]
    (directory / "labels.csv").write_text("path,label,start,end\n" + "".join(rows))


@pytest.mark.parametrize("duration_seconds", [5, 25])
def test_load_dataset_rejects_times_in_minutes_dot_seconds(duration_seconds, recording_directory):
    write_segment_manifest(recording_directory, duration_seconds, separator=".")
    with pytest.raises(InputError, match="appear to be in minutes"):
        load_dataset(recording_directory, skip_bad=True)


@pytest.mark.parametrize("duration_seconds", [5, 25])
def test_load_dataset_parses_times_in_minutes_colon_seconds(duration_seconds, recording_directory):
    write_segment_manifest(recording_directory, duration_seconds, separator=":")
    durations = [clip.duration for clip in load_dataset(recording_directory).clips]
    assert durations == pytest.approx([duration_seconds] * 2, abs=0.1)


def test_load_dataset_reports_assumed_frame_rate(dataset_directory, synthetic_dataset):
    np.save(dataset_directory / "wave/array.npy", synthetic_dataset.clips[0].positions)
    expected_note = "Found no timestamps in array.npy, so 30 fps is assumed (`fps` overrides this)."
    assert load_dataset(dataset_directory).notes[-1] == expected_note


def test_load_dataset_merges_subjects_that_differ_in_case(dataset_directory):
    manifest_path = dataset_directory / "labels.csv"
    manifest_path.write_text("path,label,subject\nwave/wave s1 t1.csv,wave,Ana\nkick/kick s1 t1.csv,kick,ana")
    assert load_dataset(manifest_path).subjects.tolist() == ["Ana", "Ana"]
