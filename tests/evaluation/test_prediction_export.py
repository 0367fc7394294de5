"""Tests of the CSV output of the evaluate and predict commands."""

import csv

import numpy as np
import pytest

from actionlet import Recognizer, save_model
from actionlet.datasets.synthetic import write_dataset

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


@pytest.fixture
def dataset_directory(synthetic_dataset, tmp_path):
    write_dataset(synthetic_dataset, tmp_path / "dataset")
    return tmp_path / "dataset"


def test_evaluate_command_writes_predictions_that_match_accuracy(
    run_cli, synthetic_dataset, dataset_directory, tmp_path
):
    predictions_path = tmp_path / "predictions.csv"
    [evaluation_summary] = run_cli(
        "evaluate", dataset_directory, "--predictions", predictions_path, "--json"
    ).json
    rows = list(csv.DictReader(predictions_path.read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(synthetic_dataset)
    assert np.mean([row["true"] == row["predicted"] for row in rows]) == evaluation_summary["accuracy"]


def test_predict_command_prints_one_csv_row_per_clip(run_cli, synthetic_dataset, dataset_directory, tmp_path):
    model_path = tmp_path / "model.actionlet"
    save_model(Recognizer().fit(synthetic_dataset.clips, synthetic_dataset.labels), model_path)
    rows = csv.DictReader(run_cli("predict", model_path, dataset_directory, "--csv").out.splitlines())
    assert [row["label"] for row in rows] == synthetic_dataset.labels.tolist()
