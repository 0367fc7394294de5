"""Tests of the display table, and of the CSV and JSON output of the measure command."""

import csv

import numpy as np
import pytest
from posed_clips import make_posed_clip, make_pulse_train

from actionlet import Recognizer, measure, save_model
from actionlet.io.tables.clip_table import write_table
from actionlet.measurement.table import build_display_table
from actionlet.spotting.concatenation import concatenate_clips

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def kicks_path(train_test_datasets, tmp_path):
    """Write a recording of four kicks by a held-out subject."""
    _, test_dataset = train_test_datasets
    kick_clips = test_dataset.take(test_dataset.labels == "kick").clips
    recording, _ = concatenate_clips(kick_clips * 2, [1] * 4, 0.003, np.random.default_rng(0))
    write_table(recording, tmp_path / "kicks.csv")
    return tmp_path / "kicks.csv"


@pytest.fixture
def mistracked_path(tmp_path):
    """Write a recording of three repetitions, in the second of which the left knee exceeds the anatomical range."""
    peak_degrees = np.resize(np.repeat([90, 179, 90], 60), 195)
    write_table(
        make_posed_clip({"left_knee": peak_degrees * make_pulse_train(3, 30)}, 30), tmp_path / "knee.csv"
    )
    return tmp_path / "knee.csv"


def test_build_display_table_has_standard_headers_and_summary_rows():
    measurement = measure(make_posed_clip({"left_knee": 90 * make_pulse_train(2, 30)}, 30))
    header, *rows = build_display_table(measurement.repetitions)
    assert header[1:-1] == [
        "start",
        "seconds",
        "outward phase",
        "return phase",
        "left knee",
        "peak deg/s",
        "symmetry index",
        "smoothness",
    ]
    assert [row[0] for row in rows] == ["1", "2", "mean", "sd", "drift"]


def test_measure_command_with_model_labels_and_scores_repetitions(
    run_cli, train_test_datasets, kicks_path, tmp_path
):
    train_dataset, _ = train_test_datasets
    model_path = tmp_path / "model.actionlet"
    save_model(
        Recognizer().fit(train_dataset.clips, train_dataset.labels, train_dataset.subjects), model_path
    )
    records = run_cli("measure", kicks_path, "--model", model_path, "--json", "-o", tmp_path / "out.csv").json
    assert [record["label"] for record in records] == ["kick"] * 4
    assert all(record["form"]["score"] < 4 for record in records)
    csv_ranges = [float(row["right_knee_range"]) for row in read_csv_rows(tmp_path / "out.csv")]
    assert csv_ranges == [record["angles"]["right_knee"]["range"] for record in records]


def test_measure_command_overwrites_previous_output_file(run_cli, kicks_path, tmp_path):
    run_cli("measure", kicks_path, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").exists()
    assert "4 repetitions" in run_cli("measure", kicks_path, "-o", tmp_path / "out.csv").out


def test_measure_command_refuses_to_overwrite_recording(run_cli, kicks_path):
    assert "not overwritten" in run_cli("measure", kicks_path, "-o", kicks_path).err


def test_measure_command_flags_only_mistracked_repetition(run_cli, mistracked_path, tmp_path):
    result = run_cli("measure", mistracked_path, "-o", tmp_path / "out.csv", "--json")
    assert [record["mistracked"] for record in result.json] == [[], ["left_knee"], []]
    assert "left_knee exceeds the anatomical range in repetition 2 (at 2." in result.err
    remarks = [row["remark"] for row in read_csv_rows(tmp_path / "out.csv")]
    assert remarks == ["", "the tracking of left knee is wrong", ""]


def test_measure_command_with_start_flag_keeps_recording_times(run_cli, mistracked_path):
    [record] = run_cli("measure", mistracked_path, "--start", 4.2, "--json").json
    assert record["start"] == pytest.approx(4.5, abs=0.2)
