"""Runs the examples in the package's docstrings, and checks their output."""

import doctest
import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import actionlet
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.io.tables.clip_table import write_table
from actionlet.spotting.concatenation import concatenate_clips

PACKAGE_DIRECTORY = Path(actionlet.__file__).parent
MODULE_NAMES = [
    ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts)
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
ATTRIBUTE_TABLE = """action,arm motion,leg motion,torso downward motion,repeated
wave,1,0,0,1
kick,0,1,0,0
bow,0,0,1,0
push,1,0,0,0
sit down,0,1,1,0
"""


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """Return a directory with the input files that the docstrings' examples read."""
    directory = tmp_path_factory.mktemp("examples")
    dataset = make_dataset(["wave", "kick", "bow", "push", "sit down"], subjects=4, takes=1)
    write_dataset(dataset, directory / "recordings")
    write_table(dataset.clips[0], directory / "new.csv")
    wave_clips, kick_clips = (dataset.take(dataset.labels == label).clips for label in ("wave", "kick"))
    for file_name, clips in {
        "long.csv": [wave_clips[0], kick_clips[0]],
        "kicks.csv": [kick_clips[0]] * 3,
    }.items():
        recording, _ = concatenate_clips(clips, [1] * len(clips), 0.003, np.random.default_rng(0))
        write_table(recording, directory / file_name)
    (directory / "attributes.csv").write_text(ATTRIBUTE_TABLE)
    model = actionlet.Recognizer(attributes=actionlet.load_attributes(directory / "attributes.csv"))
    actionlet.save_model(
        model.fit(dataset.clips, dataset.labels, dataset.subjects).fit_spotter(),
        directory / "moves.actionlet",
    )
    return directory


@pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")
@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_docstring_examples_print_documented_output(module_name, example_directory, tmp_path, monkeypatch):
    if module_name.startswith("actionlet.methods.daal"):
        pytest.importorskip("torch")
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "work"))
    namespace = {name: getattr(actionlet, name) for name in actionlet.__all__} | {
        "np": np,
        "data": actionlet.load_dataset("recordings"),
        "model": actionlet.load_model("moves.actionlet"),
        "clip": actionlet.load_clip("new.csv"),
    }
    doctest_results = doctest.testmod(
        importlib.import_module(module_name),
        extraglobs=namespace,
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
    )
    assert doctest_results.attempted > 0
    assert doctest_results.failed == 0
