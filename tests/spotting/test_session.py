"""Behaviour that offline and online spotting share through `TrackSession`."""

import numpy as np
import pytest

from actionlet import Clip, DepthVideo, Recognizer, load_model, spot, spot_frames
from actionlet.datasets.synthetic import make_dataset
from actionlet.datasets.synthetic.renderer import CAMERA, RenderedFrames
from actionlet.spotting.evaluation import replay_recording


@pytest.fixture(params=["offline", "online"])
def predict_frames(request, fitted_model, recording, spot_feed, make_feed_lines):
    """Return a function that gives the per-frame predictions for `recording` as dictionaries."""

    def predict_offline_frames(threshold=None):
        threshold_kwargs = {} if threshold is None else {"threshold": threshold}
        return [vars(frame) for frame in spot_frames(fitted_model, recording, **threshold_kwargs)]

    def predict_online_frames(threshold=None):
        threshold_arguments = [] if threshold is None else ["--threshold", threshold]
        return spot_feed(make_feed_lines(recording), "--frames", *threshold_arguments).json

    return predict_offline_frames if request.param == "offline" else predict_online_frames


def test_spotting_detects_events_with_depth_only_model(ground_truth, recording, expected_labels, compute_f1):
    dataset = make_dataset(sorted(set(expected_labels)), subjects=4, takes=1, depth=True, fps=15, seed=3)
    model = Recognizer("depth").fit(dataset.clips, dataset.labels, dataset.subjects)
    # A 7-frame moving average reduces the tracker noise. `[4:-4:2]` drops the end frames, where `np.roll` wraps around,
    # and keeps every second frame to convert 30 fps to 15 fps.
    shifted_positions = [np.roll(recording.positions, shift, axis=0) for shift in range(-3, 4)]
    smoothed_positions = np.mean(shifted_positions, axis=0)[4:-4:2]
    depth_images = RenderedFrames(smoothed_positions, recording.skeleton)[:]
    depth_recording = Clip(depth=DepthVideo(depth_images, CAMERA, fps=15, start=recording.times[4]))
    assert compute_f1(ground_truth, spot(model, depth_recording)) >= 0.9
    assert compute_f1(ground_truth, replay_recording(model, depth_recording)) >= 0.9


@pytest.mark.parametrize("detect_events", [spot, replay_recording])
def test_spotting_detects_every_event_with_unix_times(fitted_model, ground_truth, compute_f1, detect_events):
    unix_time = 1.7e9
    recording = ground_truth.recording.replace(times=ground_truth.recording.times + unix_time)
    shifted_ground_truth = ground_truth._replace(recording=recording, spans=ground_truth.spans + unix_time)
    assert compute_f1(shifted_ground_truth, detect_events(fitted_model, recording)) == 1


def test_spotting_reuses_saved_frame_classifier(fitted_model, model_path, recording, monkeypatch):
    monkeypatch.setattr("actionlet.estimator.base.fit_frame_classifier", None)
    assert spot(load_model(model_path), recording) == spot(fitted_model, recording)


def test_frame_predictions_have_event_label_and_increasing_progress(predict_frames, ground_truth):
    frames = predict_frames()
    assert len(frames) == ground_truth.recording.n_frames
    assert frames[5]["label"] is None
    for label, (start, end) in zip(ground_truth.labels, ground_truth.spans, strict=True):
        correct_frames = [
            frame for frame in frames if start < frame["time"] < end and frame["label"] == label
        ]
        event_frame_count = 30 * (end - start)
        assert len(correct_frames) > 0.5 * event_frame_count
        times = [frame["time"] for frame in correct_frames]
        progress = [frame["progress"] for frame in correct_frames]
        assert np.corrcoef(times, progress)[0, 1] > 0.6


def test_frame_predictions_below_threshold_are_background(predict_frames):
    frames = predict_frames(threshold=1)
    assert {frame["label"] for frame in frames} == {None}
    # `threshold=1` rejects every event. A rejected event's frames get the label None (no action), and their
    # "probability" is 1 minus the action's probability. The frames of a confidently detected action therefore have a
    # low "probability".
    assert min(frame["probability"] for frame in frames) < 0.3
