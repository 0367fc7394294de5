"""Fixtures shared by all tests."""

import json
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from actionlet import load_dataset
from actionlet.cli import main
from actionlet.datasets.synthetic import make_dataset

pytest_plugins = ["browser_fixtures"]

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data_directory():
    """Return the directory of public data sets, or skip the test if `ACTIONLET_DATA` is not set."""
    if not os.environ.get("ACTIONLET_DATA"):
        pytest.skip("set ACTIONLET_DATA to the directory of public data sets")
    return Path(os.environ["ACTIONLET_DATA"])


@pytest.fixture(scope="session")
def load_public_data(public_data_directory):
    """Return a memoised function that loads a public data set by its relative path."""
    return cache(lambda relative_path: load_dataset(public_data_directory / relative_path))


@pytest.fixture(scope="session")
def synthetic_dataset():
    """Return a synthetic data set of 40 clips: five classes, four subjects and two takes."""
    return make_dataset(["wave", "clap", "kick", "bow", "push"], subjects=4, takes=2)


@pytest.fixture(scope="session")
def train_test_datasets(synthetic_dataset):
    """Split the synthetic data set into a training set (subjects 1 to 3) and a test set (subject 4)."""
    training_mask = synthetic_dataset.of_subjects([1, 2, 3])
    return synthetic_dataset.take(training_mask), synthetic_dataset.take(~training_mask)


class CommandResult(NamedTuple):
    """The outcome of one command.

    Attributes
    ----------
    status
        The exit status.
    out, err
        The text written to stdout and to stderr.
    """

    status: int
    out: str
    err: str

    @property
    def json(self):
        """The JSON value of each line of stdout. The command must have succeeded."""
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs the command line in this process and returns a `CommandResult`."""

    def run_command(*arguments):
        exit_status = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        return CommandResult(status=exit_status, out=output.out, err=output.err)

    return run_command


@pytest.fixture(autouse=True, scope="session")
def isolated_cache(tmp_path_factory):
    """Redirect the on-disk cache to a temporary directory, so that tests do not use the user's cache."""
    os.environ["ACTIONLET_CACHE"] = str(tmp_path_factory.mktemp("cache"))
