"""Tests of the commands that inspect, convert and train on the files of a data set."""

import shutil

import numpy as np
import pytest

from actionlet import load_clip
from actionlet.io.tables.clip_table import write_table


def test_info_command_reports_duplicates_and_similar_labels(run_cli, dataset_directory):
    (dataset_directory / "Wave ").mkdir()
    shutil.copy(dataset_directory / "wave/wave s1 t1.csv", dataset_directory / "Wave /copy.csv")
    summary = run_cli("info", dataset_directory, "--json").json[0]
    assert summary["similar_labels"] == [["wave", "Wave "]]
    assert summary["classes"]["kick"] == 4
    assert [len(clip_names) for clip_names in summary["duplicates"]] == [2]
    assert "copy.csv" in run_cli("info", dataset_directory).out


def test_train_command_warns_when_one_file_reduces_joints_and_axes(
    run_cli, dataset_directory, synthetic_dataset, tmp_path
):
    clip = synthetic_dataset.clips[0]
    reduced_clip = clip.replace(positions=clip.positions[:, :19, :2], skeleton=clip.skeleton.joints[:19])
    write_table(reduced_clip, dataset_directory / "wave/reduced.csv")
    cli_result = run_cli("train", dataset_directory, "-o", tmp_path / "model")
    assert "Only the 19 joints" in cli_result.err
    assert "some are 2D" in cli_result.err


def test_convert_command_writes_table_in_standard_coordinates(run_cli, synthetic_dataset, tmp_path):
    array_path = tmp_path / "a.npy"
    table_path = tmp_path / "a.csv"
    np.save(array_path, synthetic_dataset.clips[0].positions * [-1000, -1000, 1000])
    assert run_cli("convert", array_path, "-o", table_path).status == 0
    assert table_path.read_text() == run_cli("convert", array_path).out
    np.testing.assert_allclose(
        load_clip(table_path).positions, synthetic_dataset.clips[0].positions, atol=1e-5
    )


def test_convert_command_refuses_to_overwrite_input(run_cli, dataset_directory):
    table_path = dataset_directory / "wave/wave s1 t1.csv"
    assert "overwritten" in run_cli("convert", table_path, table_path).err


@pytest.mark.parametrize("output_name", ["labels.csv", "kick/kick s1 t1.csv"])
def test_convert_command_refuses_to_overwrite_dataset_file(run_cli, dataset_directory, output_name):
    (dataset_directory / "labels.csv").write_text("path,label")
    cli_result = run_cli(
        "convert", dataset_directory / "wave/wave s1 t1.csv", "-o", dataset_directory / output_name
    )
    assert "overwritten" in cli_result.err


def test_convert_command_accepts_negative_up_axis(run_cli, dataset_directory):
    assert run_cli("convert", dataset_directory / "wave/wave s1 t1.csv", "--up", "-y").status == 0
