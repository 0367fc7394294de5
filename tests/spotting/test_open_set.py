"""Rejection, by their novelty score, of clips whose class is not in the training set.

Spotting uses the same novelty score to compute the probability of an event.
"""

import numpy as np

from actionlet import Recognizer, make_splits
from actionlet.datasets.synthetic import make_dataset
from actionlet.io.tables.clip_table import write_table


def test_recognize_with_one_class_model_accepts_only_that_class(train_test_datasets):
    training_dataset, test_dataset = train_test_datasets
    kick_dataset = training_dataset.take(training_dataset.labels == "kick")
    model = Recognizer().fit(kick_dataset.clips, kick_dataset.labels, kick_dataset.subjects)
    is_known = [prediction.known for prediction in model.recognize(test_dataset.clips)]
    assert is_known == (test_dataset.labels == "kick").tolist()


def test_predict_command_reports_unknown_class(run_cli, model_path, tmp_path):
    clip_path = tmp_path / "sit_down.csv"
    write_table(make_dataset(["sit down"], subjects=1, takes=1).clips[0], clip_path)
    [prediction] = run_cli("predict", model_path, clip_path, "--json").json
    assert not prediction["known"]
    assert prediction["novelty"] > 1
    assert "unknown" in run_cli("predict", model_path, clip_path).out


def test_novelty_rejects_held_out_classes_of_utd_mhad(load_public_data):
    dataset = load_public_data("utd-mhad")
    is_training = make_splits(dataset).masks[0]
    held_out_labels = np.unique(dataset.labels)[::4]
    is_known_class = ~np.isin(dataset.labels, held_out_labels)
    training_dataset = dataset.take(is_training & is_known_class)
    model = Recognizer("skeleton").fit(
        training_dataset.clips, training_dataset.labels, training_dataset.subjects
    )
    is_accepted = model.decide(dataset.take(~is_training).clips).novelty <= 1
    is_known_test_clip = is_known_class[~is_training]
    assert is_accepted[is_known_test_clip].mean() >= 0.88
    assert is_accepted[~is_known_test_clip].mean() <= 0.3
