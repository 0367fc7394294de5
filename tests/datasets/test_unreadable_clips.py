import pytest

from actionlet import load_dataset
from actionlet.datasets.entries import UnreadableClipsError


def test_load_dataset_suggests_skip_bad_when_other_clips_are_readable(dataset_directory):
    (dataset_directory / "wave/wave s1 t1.csv").write_text("")
    with pytest.raises(UnreadableClipsError, match="pass `skip_bad=True` to skip it"):
        load_dataset(dataset_directory)


def test_load_dataset_does_not_suggest_skip_bad_when_no_clip_is_readable(dataset_directory):
    for path in dataset_directory.rglob("*.csv"):
        path.write_text("")
    with pytest.raises(UnreadableClipsError, match="20 clips cannot be read") as error:
        load_dataset(dataset_directory)
    assert "skip_bad" not in str(error.value)
