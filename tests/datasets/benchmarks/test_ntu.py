"""Tests of loading and splitting a synthetic data set in the format of NTU RGB+D."""

import numpy as np
import pytest
from sample_files import make_ntu_text

from actionlet import Recognizer, evaluate, load_dataset, make_splits
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import make_dataset


@pytest.fixture(scope="module")
def ntu_dataset(tmp_path_factory):
    """Load a data set of two actions, three subjects and three cameras, plus one file that contains no person."""
    directory = tmp_path_factory.mktemp("ntu")
    source_dataset = make_dataset(["wave", "kick"], subjects=3, takes=3, skeleton="kinect-v2", fps=8)
    for clip_index, (clip, subject) in enumerate(
        zip(source_dataset.clips, source_dataset.subjects, strict=True)
    ):
        camera_id = clip_index % 3 + 1
        action_id = 23 + clip_index // 9
        path = directory / f"S001C00{camera_id}P00{subject}R001A0{action_id}.skeleton"
        path.write_text(make_ntu_text(np.nan_to_num(clip.positions)))
    (directory / "S002C001P001R001A023.skeleton").write_text("2\n0\n0\n")
    with pytest.warns(ActionletWarning):
        return load_dataset(directory)


def test_load_dataset_parses_labels_from_ntu_file_names(ntu_dataset):
    assert set(ntu_dataset.labels) == {"A023", "A024"}


def test_load_dataset_reports_ntu_file_without_bodies(ntu_dataset):
    assert "S002C001" in ntu_dataset.notes[0]


def test_make_splits_defaults_to_ntu_cross_subject_protocol(ntu_dataset):
    training_mask = make_splits(ntu_dataset).masks[0]
    assert set(ntu_dataset.subjects[training_mask]) == {"1", "2"}


def test_make_splits_cross_view_holds_out_camera_1(ntu_dataset):
    training_mask = make_splits(ntu_dataset, "cross-view").masks[0]
    assert set(ntu_dataset.columns["camera"][~training_mask]) == {"1"}


def test_evaluate_classifies_all_synthetic_ntu_clips_correctly(ntu_dataset):
    assert evaluate(Recognizer(), ntu_dataset).accuracy == 1
