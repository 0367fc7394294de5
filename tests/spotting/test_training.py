"""What the frame classifier learns from different kinds of training set."""

import numpy as np
import pytest

from actionlet import Clip, Recognizer, spot
from actionlet.features.interpolation import interpolate_missing
from actionlet.spotting.concatenation import concatenate_clips
from actionlet.spotting.evaluation import replay_recording
from actionlet.spotting.metrics import AnnotatedRecording


def select_clips(dataset, label):
    return dataset.take(dataset.labels == label).clips


def make_static_clip(clip, duration_seconds, seed):
    """Return a noisy 30 fps clip of the pose in `clip` that differs most from its first pose."""
    poses = interpolate_missing(clip.positions, clip.times)
    peak_pose = poses[np.abs(poses - poses[0]).sum(axis=(1, 2)).argmax()]
    noise = np.random.default_rng(seed).normal(0, 0.005, (30 * duration_seconds, *peak_pose.shape))
    return Clip(peak_pose + noise, clip.skeleton)


def test_spot_detects_events_after_training_on_one_clip_per_class(
    train_test_datasets, ground_truth, compute_f1
):
    training_dataset, _ = train_test_datasets
    _, first_rows = np.unique(training_dataset.labels, return_index=True)
    one_shot_dataset = training_dataset.take(first_rows)
    model = Recognizer().fit(one_shot_dataset.clips, one_shot_dataset.labels)
    assert compute_f1(ground_truth, spot(model, ground_truth.recording)) >= 0.8


def test_spot_with_one_class_model_detects_only_that_class(
    train_test_datasets, ground_truth, recording, compute_f1
):
    training_dataset, _ = train_test_datasets
    kick_dataset = training_dataset.take(training_dataset.labels == "kick")
    model = Recognizer().fit(kick_dataset.clips, kick_dataset.labels, kick_dataset.subjects)
    is_kick = ground_truth.labels == "kick"
    kick_ground_truth = AnnotatedRecording(
        recording, ground_truth.spans[is_kick], ground_truth.labels[is_kick]
    )
    assert compute_f1(kick_ground_truth, spot(model, recording)) == 1


@pytest.mark.parametrize("dynamic_labels", [["kick", "bow"], []], ids=["with dynamic classes", "only class"])
def test_spotting_reports_long_static_pose_as_one_event(train_test_datasets, dynamic_labels):
    training_dataset, test_dataset = train_test_datasets
    static_clips = [
        make_static_clip(clip, duration_seconds=2, seed=seed)
        for seed, clip in enumerate(select_clips(training_dataset, "wave"))
    ]
    dynamic_dataset = training_dataset.take(np.isin(training_dataset.labels, dynamic_labels))
    model = Recognizer().fit(
        [*static_clips, *dynamic_dataset.clips],
        ["hand raised"] * len(static_clips) + dynamic_dataset.labels.tolist(),
    )
    kick_clip = select_clips(test_dataset, "kick")[0]
    long_static_clip = make_static_clip(select_clips(test_dataset, "wave")[0], duration_seconds=40, seed=0)
    recording, spans = concatenate_clips(
        [kick_clip, long_static_clip, kick_clip], [0.5, 0.5, 1], 0.005, np.random.default_rng(0)
    )
    for events in (spot(model, recording), replay_recording(model, recording)):
        [static_event] = [event for event in events if event.label == "hand raised"]
        assert [static_event.start, static_event.end] == pytest.approx(spans[1], abs=1)


def test_fit_keeps_background_recording_when_trimmed_clips_add_class(
    train_test_datasets, ground_truth, recording
):
    training_dataset, _ = train_test_datasets
    segment_labels = ["wave", "kick", "kick"]
    segments = [recording.between(*span) for span in ground_truth.spans[:3]]
    trimmed_dataset = training_dataset.take(training_dataset.labels == "push")
    model = Recognizer().fit([*segments, *trimmed_dataset.clips], [*segment_labels, *trimmed_dataset.labels])
    events = spot(model, recording.during(0, ground_truth.spans[3, 0]))
    assert [event.label for event in events] == segment_labels
    assert len(model.model_.training_set.background_recordings) == 1
