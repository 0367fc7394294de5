import pytest

from actionlet.io.tables.clip_table import write_table


@pytest.fixture
def dataset_directory(synthetic_dataset, tmp_path):
    """Write 20 clips into 5 class directories, with paths such as "wave/wave s1 t1.csv", and return their root."""
    directory = tmp_path / "set"
    for clip, label in zip(synthetic_dataset.clips[::2], synthetic_dataset.labels[::2], strict=True):
        write_table(clip, directory / label / f"{clip.name}.csv")
    return directory
