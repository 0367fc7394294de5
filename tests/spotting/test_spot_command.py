"""The `actionlet spot` command: its output files, background classes and behaviour as a subprocess."""

import json
import select
import signal
import socket
import subprocess
import sys

import pytest
from pythonosc.osc_message import OscMessage

from actionlet import Recognizer, load_dataset, spot
from actionlet.datasets.synthetic import write_dataset
from actionlet.io.tables.clip_table import write_table


@pytest.fixture
def recording_path(recording, tmp_path):
    path = tmp_path / "long.csv"
    write_table(recording, path)
    return path


@pytest.fixture
def dataset_directory(synthetic_dataset, tmp_path):
    directory = tmp_path / "dataset"
    write_dataset(synthetic_dataset, directory)
    return directory


@pytest.fixture
def background_model_path(run_cli, dataset_directory, tmp_path):
    """Train a model whose background class is "kick", and return its path."""
    path = tmp_path / "background.actionlet"
    run_cli("train", dataset_directory, "--subjects", "1,2,3", "--background", "kick", "-o", path)
    return path


def wait_until_readable(stream, timeout_seconds):
    """Return whether `stream` has data within `timeout_seconds`."""
    readable_streams, _, _ = select.select([stream], [], [], timeout_seconds)
    return bool(readable_streams)


def test_spot_output_is_loadable_manifest(run_cli, model_path, recording_path, expected_labels, tmp_path):
    cli_result = run_cli("spot", model_path, recording_path, "-o", tmp_path / "events" / "labels.csv")
    assert "kick: 2" in cli_result.out
    assert load_dataset(tmp_path / "events").labels.tolist() == expected_labels


def test_spot_refuses_to_overwrite_manifest(run_cli, model_path, recording_path, tmp_path):
    arguments = ("spot", model_path, recording_path, "-o", tmp_path / "events" / "labels.csv")
    run_cli(*arguments)
    assert "may contain corrected annotations" in run_cli(*arguments).err


def test_training_on_spot_output_treats_removed_events_as_background(
    run_cli, model_path, recording, recording_path, tmp_path
):
    run_cli("spot", model_path, recording_path, "-o", tmp_path / "events" / "labels.csv")
    dataset = load_dataset(tmp_path / "events")
    dataset_without_bows = dataset.take(dataset.labels != "bow")
    retrained_model = Recognizer().fit(dataset_without_bows.clips, dataset_without_bows.labels)
    assert [event.label for event in spot(retrained_model, recording)] == dataset_without_bows.labels.tolist()


def test_spot_writes_manifest_when_stdout_is_closed(model_path, recording_path, expected_labels, tmp_path):
    command = [sys.executable, "-m", "actionlet", "spot", model_path, recording_path.name, "-o", "labels.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert load_dataset(tmp_path / "labels.csv").labels.tolist() == expected_labels


def test_spot_omits_background_class(run_cli, background_model_path, recording_path, expected_labels):
    events = run_cli("spot", background_model_path, recording_path, "--json").json
    assert [event["label"] for event in events] == [label for label in expected_labels if label != "kick"]
    assert all(0 < event["novelty"] < 3 for event in events)


def test_spot_with_threshold_of_one_prints_no_events(run_cli, background_model_path, recording_path):
    assert not run_cli("spot", background_model_path, recording_path, "--json", "--threshold", 1).json


def test_predict_reports_background_class_as_unknown(
    run_cli, synthetic_dataset, background_model_path, tmp_path
):
    clip_path = tmp_path / "kick.csv"
    write_table(synthetic_dataset.take(synthetic_dataset.labels == "kick").clips[0], clip_path)
    assert not run_cli("predict", background_model_path, clip_path, "--json").json[0]["known"]


def test_train_rejects_background_label_absent_from_dataset(run_cli, dataset_directory, tmp_path):
    cli_result = run_cli("train", dataset_directory, "--background", "x", "-o", tmp_path / "model.actionlet")
    assert "must be one of the labels" in cli_result.err


def test_spot_sends_feed_events_over_osc(spot_feed, make_feed_lines, recording):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(5)
        _, port = listener.getsockname()
        spot_feed(make_feed_lines(recording), "--osc", port)
        message = OscMessage(listener.recv(1000))
    assert message.address == "/actionlet/event"
    assert message.params[0] == "wave"


@pytest.mark.parametrize("termination", ["Ctrl-C", "closed pipe"])
def test_spot_flushes_feed_events_immediately_and_exits_cleanly(
    model_path, make_feed_lines, recording, termination
):
    lines = make_feed_lines(recording)
    # The first 170 lines (one per frame) include the whole first event of `recording`, a wave.
    initial_line_count = 170
    command = [sys.executable, "-E", "-m", "actionlet", "spot", model_path, "-", "--json"]
    with subprocess.Popen(
        command,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdin.writelines(lines[:initial_line_count])
        process.stdin.flush()
        assert wait_until_readable(process.stdout, timeout_seconds=120)
        assert json.loads(process.stdout.readline())["label"] == "wave"
        if termination == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.wait(30)
        else:
            process.stdout.close()
        _, stderr = process.communicate("".join(lines[initial_line_count:]), timeout=60)
        assert stderr == ""
        assert process.returncode == 0


def test_spot_flushes_pending_event_when_feed_stalls(model_path, make_feed_lines, ground_truth):
    first_event_end = ground_truth.spans[0, 1]
    lines = make_feed_lines(ground_truth.recording.during(0, first_event_end))
    command = [sys.executable, "-m", "actionlet", "spot", model_path, "-", "--json"]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.writelines(lines)
        process.stdin.flush()
        assert wait_until_readable(process.stdout, timeout_seconds=60)
        assert json.loads(process.stdout.readline())["label"] == "wave"
