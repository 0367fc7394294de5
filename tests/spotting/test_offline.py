import numpy as np
import pytest

from actionlet import ActionletEnsemble, FourierSVM, Recognizer, spot
from actionlet.datasets.synthetic import make_dataset
from actionlet.spotting.concatenation import concatenate_clips


@pytest.mark.parametrize("estimator_class", [Recognizer, ActionletEnsemble, FourierSVM])
def test_spot_detects_every_event_with_each_estimator(
    train_test_datasets, ground_truth, expected_labels, compute_f1, estimator_class
):
    training_dataset, _ = train_test_datasets
    model = estimator_class().fit(training_dataset.clips, training_dataset.labels, training_dataset.subjects)
    events = spot(model, ground_truth.recording)
    assert [event.label for event in events] == expected_labels
    assert compute_f1(ground_truth, events) == 1


@pytest.mark.parametrize("time_scale", [0.5, 3])
def test_spot_detects_every_event_at_different_speeds(fitted_model, recording, expected_labels, time_scale):
    scaled_recording = recording.replace(times=time_scale * recording.times)
    assert [event.label for event in spot(fitted_model, scaled_recording)] == expected_labels


def test_spot_warns_when_most_movement_matches_no_action(fitted_model):
    unknown_clips = make_dataset(["sit down"], subjects=8, takes=1).clips
    recording, _ = concatenate_clips(unknown_clips, [1] * 8, 0.003, np.random.default_rng(0))
    with pytest.warns(UserWarning, match="match no action"):
        spot(fitted_model, recording)
