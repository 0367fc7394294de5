"""Fixtures that the spotting tests share: a fitted model, and a recording of a held-out subject."""

import io
import json
import sys

import numpy as np
import pytest

from actionlet import Recognizer, save_model
from actionlet.spotting.concatenation import concatenate_clips
from actionlet.spotting.metrics import AnnotatedRecording, score_events

EVENT_LABELS = ("wave", "kick", "kick", "bow", "clap", "push")
# The pause after each event. The 0.3 s pause tests that two events with almost no gap are separated.
PAUSE_SECONDS = (2, 0.3, 2, 1, 2, 2)


@pytest.fixture(scope="session")
def fitted_model(train_test_datasets):
    training_dataset, _ = train_test_datasets
    return Recognizer().fit(training_dataset.clips, training_dataset.labels, training_dataset.subjects)


@pytest.fixture(scope="session")
def model_path(fitted_model, tmp_path_factory):
    """Save `fitted_model` together with its frame classifier, and return the path."""
    path = tmp_path_factory.mktemp("spotting") / "model.actionlet"
    save_model(fitted_model.fit_spotter(), path)
    return path


@pytest.fixture(scope="session")
def ground_truth(train_test_datasets):
    """Concatenate test clips of `EVENT_LABELS` into a recording with known events."""
    _, test_dataset = train_test_datasets
    clips = [
        test_dataset.take(test_dataset.labels == label).clips[index % 2]
        for index, label in enumerate(EVENT_LABELS)
    ]
    recording, spans = concatenate_clips(clips, PAUSE_SECONDS, 0.005, np.random.default_rng(0))
    return AnnotatedRecording(recording, spans, np.array(EVENT_LABELS))


@pytest.fixture(scope="session")
def recording(ground_truth):
    return ground_truth.recording


@pytest.fixture
def expected_labels():
    return list(EVENT_LABELS)


@pytest.fixture(scope="session")
def compute_f1():
    """Return a function that scores the events of one annotated recording, at a minimum IoU of 0.5."""
    return lambda ground_truth, events: score_events([ground_truth], [events], overlap=0.5)["f1"]


@pytest.fixture(scope="session")
def make_feed_lines():
    """Return a function that formats a clip as JSON lines, with its positions multiplied by `axis_scales`."""

    def format_feed_lines(clip, axis_scales=1):
        poses = (clip.positions * axis_scales).tolist()
        return [
            json.dumps({"time": time, "joints": dict(zip(clip.skeleton.joints, pose, strict=True))}) + "\n"
            for time, pose in zip(clip.times.tolist(), poses, strict=True)
        ]

    return format_feed_lines


@pytest.fixture
def spot_feed(run_cli, model_path, monkeypatch):
    """Return a function that runs `actionlet spot MODEL - --json` with `lines` as standard input."""

    def run_spot_command(lines, *cli_options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("".join(lines).encode())))
        return run_cli("spot", model_path, "-", "--json", *cli_options)

    return run_spot_command
