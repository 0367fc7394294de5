"""Tests of the inference of labels, subjects and splits from ambiguous directory names."""

import pytest

from actionlet import InputError, load_dataset
from actionlet.io.tables.clip_table import write_table


def write_nested_dataset(directory, clip, outer_names):
    """Write `clip` into the class directories "squat" and "lunge" under each of `outer_names`."""
    for outer_name in outer_names:
        for label in ("squat", "lunge"):
            write_table(clip, directory / outer_name / label / "1.csv")


@pytest.mark.parametrize("subject", ["Dev", "Val", "Test"])
def test_load_dataset_reports_ambiguous_levels_when_subject_has_split_name(
    subject, synthetic_dataset, tmp_path
):
    write_nested_dataset(tmp_path, synthetic_dataset.clips[0], ["Ana", "Ben", subject])
    with pytest.raises(InputError, match="the classes may be"):
        load_dataset(tmp_path)


def test_ambiguous_levels_error_names_pattern_flag_on_command_line(run_cli, synthetic_dataset, tmp_path):
    write_nested_dataset(tmp_path, synthetic_dataset.clips[0], ["Ana", "Ben"])
    assert (
        '--pattern "{label}/{subject}" or --pattern "{subject}/{label}"' in run_cli("evaluate", tmp_path).err
    )


@pytest.mark.parametrize("test_split_names", [["eval"], ["test1", "test2"]])
def test_load_dataset_accepts_alternative_test_split_names(test_split_names, synthetic_dataset, tmp_path):
    write_nested_dataset(tmp_path, synthetic_dataset.clips[0], ["train", *test_split_names])
    assert set(load_dataset(tmp_path).labels) == {"squat", "lunge"}


def test_load_dataset_treats_numbered_test_directories_without_train_as_classes(synthetic_dataset, tmp_path):
    for subdirectory in ("Test 1/s1", "Test 1/s2", "Test 2/s1", "Test 2/s2"):
        write_table(synthetic_dataset.clips[0], tmp_path / subdirectory / "1.csv")
    dataset = load_dataset(tmp_path)
    assert set(dataset.labels) == {"Test 1", "Test 2"}
    assert set(dataset.subjects) == {"s1", "s2"}


def test_load_dataset_treats_sibling_of_train_and_test_as_split(synthetic_dataset, tmp_path):
    write_nested_dataset(tmp_path, synthetic_dataset.clips[0], ["train", "test", "extra"])
    dataset = load_dataset(tmp_path)
    assert set(dataset.labels) == {"squat", "lunge"}
    assert set(dataset.columns["split"]) == {"train", "test", "extra"}
