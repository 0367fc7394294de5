"""Utilities that the benchmarks share: loading the public data sets, timing, and printing result tables."""

import os
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

import actionlet
from actionlet.cli.output import print_table
from actionlet.datasets.splits import Splits

# The Kinect data sets, which are evaluated on cross-subject splits.
DATASET_NAMES = ("msr-action3d", "utd-mhad", "utkinect", "msr-daily")
# For each data set with a predefined split, the column that defines the split, and its values for the training clips.
PREDEFINED_SPLITS = {
    "shrec17/labels.csv": ("split", ["train"]),
    "shrec17/labels28.csv": ("split", ["train"]),
    "hdm05": ("subject", ["bd", "bk", "dg"]),
    "penn-action": ("subject", ["train"]),
}


def get_dataset_directory(name):
    """Return the path of `name` under the directory that ACTIONLET_DATA names."""
    if "ACTIONLET_DATA" not in os.environ:
        raise SystemExit("ACTIONLET_DATA is not set. Set it to the directory of the public data sets.")
    return Path(os.environ["ACTIONLET_DATA"], name)


def filter_available_datasets(*names):
    """Return the `names` that exist under ACTIONLET_DATA."""
    return [name for name in names if get_dataset_directory(name).exists()]


@cache
def load_public_dataset(name):
    """Load a data set from ACTIONLET_DATA, and cache it for the rest of the process."""
    return actionlet.load_dataset(get_dataset_directory(name))


def make_odd_subject_mask(dataset):
    """Return the training mask of the odd-even protocol, shape (n_clips,)."""
    return actionlet.make_splits(dataset, "odd-even").masks[0]


def split_odd_even(dataset):
    """Split `dataset` into a training set of the odd subjects and a test set of the even subjects."""
    [(train_mask, test_mask)] = actionlet.make_splits(dataset, "odd-even").get_mask_pairs(dataset)
    return dataset.take(train_mask), dataset.take(test_mask)


def make_column_splits(dataset, column, train_value_lists, description=""):
    """Return one split for each of `train_value_lists`, which trains on the clips with those values of `column`."""
    train_masks = [np.isin(dataset.columns[column], train_values) for train_values in train_value_lists]
    return Splits("predefined", description, train_masks)


def select_classes_of_all_views(dataset):
    """Return the clips of the classes that occur with every value of the column "view"."""
    views = dataset.columns["view"]
    labels = set.intersection(*(set(dataset.labels[views == view]) for view in np.unique(views)))
    return dataset.take(np.isin(dataset.labels, list(labels)))


def time_call(function, *args, **kwargs):
    """Call `function` once, and return the elapsed wall-clock time in seconds."""
    start_time = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start_time


def format_percent(fraction):
    """Format `fraction` as a percentage with one decimal, or as "-" if it is None."""
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def print_results_table(title, header, rows):
    """Print a table under `title`, and flush it so that a redirected run shows its progress."""
    print(f"\n{title}")
    print_table([header, *rows], "  ")
    sys.stdout.flush()


def run_selected_benchmarks(benchmarks_by_name):
    """Call the benchmarks that the command line names, or all of them if it names none."""
    for name in sys.argv[1:] or benchmarks_by_name:
        benchmarks_by_name[name]()
