from dataclasses import replace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from actionlet import Dataset, InputError, Recognizer, evaluate_spotting, make_splits
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.benchmarks.utkinect import index_utkinect_segments
from actionlet.datasets.entries import read_entries
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.io.options import ReadOptions
from actionlet.spotting.concatenation import concatenate_clips


@pytest.fixture(scope="module")
def trimmed_dataset():
    return make_dataset(["wave", "kick", "bow"], subjects=3, takes=1)


@pytest.fixture(scope="module")
def segmented_dataset(trimmed_dataset):
    """Return the clips of `trimmed_dataset` as segments of one recording per subject."""
    dataset = trimmed_dataset.take(np.argsort(trimmed_dataset.subjects, kind="stable"))
    segments = []
    for subject in np.unique(dataset.subjects):
        clips = dataset.take(dataset.subjects == subject).clips
        recording, spans = concatenate_clips(clips, [1] * len(clips), 0.003, np.random.default_rng(0))
        segments += [recording.between(*span) for span in spans]
    return replace(dataset, clips=segments)


def rotate_upside_down(clips):
    return [clip.replace(positions=clip.positions * [-1, -1, 1]) for clip in clips]


def test_evaluate_command_with_spot_flag_scores_concatenated_clips(run_cli, synthetic_dataset, tmp_path):
    write_dataset(synthetic_dataset, tmp_path)
    [metrics_by_name] = run_cli("evaluate", tmp_path, "--train-subjects", "1,2,3", "--spot", "--json").json
    assert metrics_by_name["spotting"]["joined"]
    assert metrics_by_name["spotting"]["live"]["f1"] > 0.8


def test_evaluate_spotting_meets_f1_and_delay_bounds_on_untrimmed_utkinect(public_data_directory):
    labels_path = public_data_directory / "samples/utkinect-actionLabel-corrected.txt"
    dataset_directory = public_data_directory / "utkinect"
    dataset_index = index_utkinect_segments(
        labels_path, dataset_directory, list(dataset_directory.rglob("*.txt"))
    )
    dataset = read_entries(dataset_index, ReadOptions(), False)
    metrics_by_name = evaluate_spotting(Recognizer(), dataset, make_splits(dataset))
    assert metrics_by_name["recorded"]["f1"] >= 0.7
    assert metrics_by_name["live"]["f1"] >= 0.7
    assert metrics_by_name["live"]["delay"] < 0.6


def test_evaluate_spotting_with_pipeline_matches_transformed_dataset(trimmed_dataset):
    splits = make_splits(trimmed_dataset, train_subjects=[1, 2])
    transformed_dataset = replace(trimmed_dataset, clips=rotate_upside_down(trimmed_dataset.clips))
    pipeline = make_pipeline(FunctionTransformer(rotate_upside_down), Recognizer())
    expected_scores = evaluate_spotting(Recognizer(), transformed_dataset, splits)
    assert evaluate_spotting(pipeline, trimmed_dataset, splits) == expected_scores


def test_evaluate_spotting_applies_pipeline_to_test_recordings(segmented_dataset):
    pipeline = make_pipeline(FunctionTransformer(rotate_upside_down), Recognizer())
    scores = evaluate_spotting(
        pipeline, segmented_dataset, make_splits(segmented_dataset, train_subjects=[1, 2])
    )
    assert not scores["joined"]
    assert scores["recorded"]["f1"] > 0.75


def test_evaluate_spotting_rejects_pipeline_that_trims_recordings(segmented_dataset):
    transformer = FunctionTransformer(lambda clips: [clip.between(0.5, np.inf) for clip in clips])
    splits = make_splits(segmented_dataset, train_subjects=[1, 2])
    with pytest.raises(InputError, match="changed its time range"):
        evaluate_spotting(make_pipeline(transformer, Recognizer()), segmented_dataset, splits)


def test_evaluate_command_reports_false_alarms_on_test_set_of_background(run_cli, trimmed_dataset, tmp_path):
    dataset = trimmed_dataset.take((trimmed_dataset.subjects != "3") | (trimmed_dataset.labels == "bow"))
    write_dataset(dataset, tmp_path / "set")
    arguments = ("evaluate", tmp_path / "set", "--train-subjects", "1,2", "--spot", "--background", "bow")
    [summary] = run_cli(*arguments, "--json", "--report", tmp_path / "report.html").json
    assert summary["spotting"]["live"]["f1"] is None
    assert summary["spotting"]["live"]["missed"] == 0
    assert "F1 at an IoU" not in (tmp_path / "report.html").read_text()
    assert "false alarms per minute" in run_cli(*arguments).out


def test_evaluate_spotting_neither_trains_on_nor_scores_duplicate_segment(segmented_dataset, monkeypatch):
    duplicated_segment = segmented_dataset.clips[0]
    test_clip = duplicated_segment.replace(times=duplicated_segment.times + 1)
    dataset = Dataset(
        "set",
        [*segmented_dataset.clips, test_clip],
        [*segmented_dataset.labels, segmented_dataset.labels[0]],
        {"subject": [*segmented_dataset.subjects, "4"]},
    )
    training_clips = []
    fit = Recognizer.fit

    def record_clips_and_fit(estimator, clips, *arguments, **options):
        training_clips.extend(clips)
        return fit(estimator, clips, *arguments, **options)

    monkeypatch.setattr(Recognizer, "fit", record_clips_and_fit)
    with pytest.warns(ActionletWarning, match="duplicates"):
        splits = make_splits(dataset, train_subjects=[1, 2, 3])
    scores = evaluate_spotting(Recognizer(), dataset, splits)
    assert sum(counts["true"] for counts in scores["recorded"]["counts"].values()) == 1
    assert len(training_clips) == 8
    assert duplicated_segment.origin[0] not in [clip.origin[0] for clip in training_clips if clip.origin]
