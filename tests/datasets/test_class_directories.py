"""Tests of the loading of directory trees with one subdirectory per class."""

import numpy as np
import pytest

from actionlet import InputError, load_dataset
from actionlet.io.tables.clip_table import write_table

NON_RECORDING_PATHS = (
    ".DS_Store",
    "README.md",
    "wave/README.txt",
    "wave/Thumbs.db",
    "wave/todo.txt",
    "kick/photo.png",
    "kick/settings.json",
)


@pytest.fixture
def mixed_directory(dataset_directory):
    """Return `dataset_directory` with added files that are not recordings."""
    for relative_path in NON_RECORDING_PATHS:
        (dataset_directory / relative_path).write_text('{"some": "words"}')
    return dataset_directory


def test_load_dataset_skips_non_recording_files(mixed_directory):
    dataset = load_dataset(mixed_directory)
    assert len(dataset) == 20
    assert len(set(dataset.labels)) == 5
    assert dataset.subjects is None


def test_evaluate_command_reports_skipped_files_and_optimistic_score(run_cli, mixed_directory):
    cli_result = run_cli("evaluate", mixed_directory)
    assert cli_result.status == 0
    assert "optimistic" in cli_result.err
    assert "todo.txt" in cli_result.err


def test_load_dataset_rejects_invalid_csv_in_class_directory(dataset_directory):
    (dataset_directory / "wave/broken.csv").write_text("some,words")
    with pytest.raises(InputError, match=r"broken\.csv"):
        load_dataset(dataset_directory)


def test_load_dataset_reads_numbered_note_file_as_recording(dataset_directory, synthetic_dataset):
    (dataset_directory / "note").mkdir()
    np.save(dataset_directory / "note/note_1.npy", synthetic_dataset.clips[0].positions)
    assert "note" in load_dataset(dataset_directory).labels


def test_load_dataset_combines_manifest_with_class_directories(dataset_directory, synthetic_dataset):
    initial_clip_count = len(load_dataset(dataset_directory))
    write_table(synthetic_dataset.clips[0], dataset_directory / "long.csv")
    (dataset_directory / "labels.csv").write_text("path,label\nlong.csv,wave\n")
    assert len(load_dataset(dataset_directory)) == initial_clip_count + 1


def test_load_dataset_with_empty_manifest_loads_only_class_directories(dataset_directory, synthetic_dataset):
    initial_clip_count = len(load_dataset(dataset_directory))
    write_table(synthetic_dataset.clips[0], dataset_directory / "long.csv")
    (dataset_directory / "labels.csv").write_text("path,label\n")
    assert len(load_dataset(dataset_directory)) == initial_clip_count
