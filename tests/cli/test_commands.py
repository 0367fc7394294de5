"""End-to-end tests of the commands, their flags and their error messages."""

import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from actionlet import Recognizer, save_model
from actionlet.cli.app import COMMANDS
from actionlet.datasets import loading
from actionlet.datasets.synthetic import write_dataset
from actionlet.io.tables.clip_table import write_table


@pytest.fixture(scope="module")
def dataset_directory(synthetic_dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dataset")
    write_dataset(synthetic_dataset, directory)
    return directory


@pytest.fixture(scope="module")
def held_out_clip_path(dataset_directory):
    return dataset_directory / "clips/kick_s4_t1.csv"


@pytest.fixture(scope="module")
def model_path(train_test_datasets, tmp_path_factory):
    train_dataset, _ = train_test_datasets
    path = tmp_path_factory.mktemp("model") / "model.actionlet"
    save_model(Recognizer().fit(train_dataset.clips, train_dataset.labels, train_dataset.subjects), path)
    return path


def test_demo_is_accurate_and_suggests_working_commands(run_cli, tmp_path):
    demo_output = run_cli("demo", "--out", tmp_path / "my demo").out
    accuracy_percent = float(re.search(r"Accuracy (\S+)%", demo_output)[1])
    assert accuracy_percent > 90
    suggested_lines = demo_output.split("Try next\n")[1].splitlines()
    command_results = [run_cli(*shlex.split(line, comments=True)[1:]) for line in suggested_lines]
    assert [result.status for result in command_results] == [0] * len(suggested_lines)
    assert "  wave  " in command_results[0].out


def test_train_on_selected_subjects_saves_model_that_classifies_held_out_clip(
    run_cli, dataset_directory, held_out_clip_path, tmp_path
):
    output_path = tmp_path / "model.actionlet"
    [summary] = run_cli("train", dataset_directory, "-o", output_path, "--subjects", "1,2,3", "--json").json
    assert summary["clips"] == 30
    [prediction] = run_cli("predict", output_path, held_out_clip_path, "--json").json
    assert prediction["path"] == str(held_out_clip_path)
    assert prediction["label"] == "kick"
    assert prediction["probability"] > 0.5


def test_predict_on_directory_prints_one_object_per_clip(run_cli, model_path, dataset_directory):
    assert len(run_cli("predict", model_path, dataset_directory, "--json").json) == 40


def test_info_on_model_lists_classes(run_cli, model_path):
    [summary] = run_cli("info", model_path, "--json").json
    assert "kick" in summary["classes"]


def test_info_on_dataset_counts_clips_per_subject(run_cli, dataset_directory):
    [summary] = run_cli("info", dataset_directory, "--json").json
    assert summary["subjects"] == dict.fromkeys("1234", 10)


def test_info_on_clip_reports_its_properties(run_cli, held_out_clip_path):
    [summary] = run_cli("info", held_out_clip_path, "--json").json
    expected_entries = {"joints": 20, "fps": 30, "people": 1, "has_depth": False}
    assert {key: summary[key] for key in expected_entries} == expected_entries


@pytest.mark.parametrize("arguments", [["info"], ["info", "--json"], ["convert"]], ids=" ".join)
def test_reader_note_names_flag_instead_of_python_argument(run_cli, held_out_clip_path, arguments):
    result = run_cli(*arguments, held_out_clip_path, "--fps", "10")
    output = result.out + result.err
    assert "--fps is ignored" in output
    assert "`" not in output


def test_evaluate_report_shows_dataset_note_once_with_flag(run_cli, synthetic_dataset, tmp_path, monkeypatch):
    dataset = replace(synthetic_dataset, notes=("Pass `fps` to override the frame rate.",))
    monkeypatch.setattr(loading, "read_dataset", lambda *args: dataset)
    report_path = tmp_path / "report.html"
    run_cli("evaluate", tmp_path, "--protocol", "odd-even", "--report", report_path)
    assert re.findall(r"Pass (\S+) to override", report_path.read_text("utf-8")) == ["--fps"]


def test_explain_on_too_long_clip_suggests_start_and_end(run_cli, model_path, synthetic_dataset, tmp_path):
    clip = synthetic_dataset.clips[0]
    write_table(clip.replace(positions=np.tile(clip.positions, (20, 1, 1))), tmp_path / "long.csv")
    assert "--start and --end" in run_cli("explain", model_path, tmp_path / "long.csv").out


def test_evaluate_json_has_documented_keys(run_cli, dataset_directory):
    [evaluation_summary] = run_cli(
        "evaluate", dataset_directory, "--train-subjects", "1,2,4", "--method", "fourier-svm", "--json"
    ).json
    expected_entries = {"accuracy": 1, "splits": 1, "n_train": 30, "n_test": 10}
    assert {key: evaluation_summary[key] for key in expected_entries} == expected_entries


@pytest.mark.parametrize(
    ("command_template", "expected_message"),
    [
        ("info {directory}/nothing.csv", "nothing.csv: no such file"),
        ("evaluate {directory} --protocol odd-evn", "Did you mean 'odd-even'"),
        ("evaluate {directory} --train-subjects 9", "no subject '9'"),
        ("evaluate {directory} --method magic", "--method must be one of"),
        ("evaluate {directory} --use both", "'skeleton,depth', got 'both'"),
        ("measure {directory}/clips/wave_s1_t1.csv --start 2 --end 1", "got --start 2 and --end 1"),
        ("measure {directory}/clips/wave_s1_t1.csv --start 50", "--start must be at most"),
        ("measure {directory}/clips/wave_s1_t1.csv -o out.xlsx", "--out must end in .csv or .html"),
        ("evaluate {directory} --use depth", "no clip has"),
        ("evaluate {directory} --folds many", "folds"),
        ("train {directory} -o {directory}/labels.csv", "not overwritten"),
        ("predict {directory}/labels.csv {directory}", "not an actionlet model"),
        ("demo --out {directory}", "already contains other files"),
    ],
)
def test_invalid_input_prints_error_and_exits_with_code_2(
    run_cli, dataset_directory, command_template, expected_message
):
    result = run_cli(*command_template.format(directory=dataset_directory).split())
    assert result.status == 2
    assert result.out == ""
    assert result.err.startswith("error: ")
    assert expected_message in result.err


@pytest.mark.parametrize("command_name", COMMANDS)
def test_command_help_has_no_python_markup(run_cli, command_name):
    result = run_cli(command_name, "--help")
    assert result.status == 0
    assert "`" not in result.out


def test_help_does_not_import_numpy():
    code = "import sys; from actionlet.cli import main; main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
