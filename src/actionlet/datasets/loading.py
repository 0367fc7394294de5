"""Loading of a data set: detection of its layout (manifest, benchmark or class directories), then reading."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from actionlet.core.errors import InputError, emit_warning, format_list
from actionlet.datasets.benchmarks.ntu import NTU_FILENAME_PATTERN, index_ntu_dataset
from actionlet.datasets.benchmarks.numbered_files import index_numbered_files
from actionlet.datasets.benchmarks.utkinect import index_utkinect_dataset
from actionlet.datasets.class_directories import (
    MAX_DIRECTORY_DEPTH,
    apply_path_pattern,
    index_directory,
    is_recording,
    iter_recording_paths,
)
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.entries import DatasetEntry, DatasetIndex, read_entries
from actionlet.datasets.manifest.reader import find_manifest, index_manifest, is_manifest
from actionlet.datasets.path_labels import AmbiguousClassDirectoryError
from actionlet.datasets.summary import find_similar_labels
from actionlet.io.files import is_hidden
from actionlet.io.options import ReadOptions
from actionlet.io.paired_files import BENCHMARK_FILENAME_PATTERN, find_paired_file
from actionlet.io.registry import detect_format
from actionlet.io.tables.sheet import TABLE_SUFFIXES

# The limit on the number of files that `_list_files` lists. The largest supported benchmark, NTU RGB+D 120, has 114,480
# clips, so a directory that exceeds the limit is assumed to have been specified by mistake.
MAX_FILE_COUNT = 2_000_000
# Matches the file names of every supported public benchmark except NTU RGB+D: the three MSR data sets, UTD-MHAD and
# UTKinect.
_NON_NTU_FILENAME_PATTERN = re.compile(
    rf"{BENCHMARK_FILENAME_PATTERN.pattern}|joints_s\d+_e\d+\.txt|actionLabel.*\.txt", re.I
)


def load_dataset(path: str | Path, *, skip_bad: bool = False, **options: Any) -> Dataset:
    """Load a data set of labelled clips.

    Parameters
    ----------
    path
        A benchmark's directory as downloaded, a directory with one subdirectory per class, a manifest, or a
        directory that contains a manifest.
    skip_bad
        Whether to skip unreadable files instead of raising an error.
    **options
        The reader options of `ReadFlags`, such as `pattern`.

    Returns
    -------
    Dataset
        The clips. Its `notes` report what was skipped or assumed, and each note is also emitted as a warning.

    Examples
    --------
    >>> data = load_dataset("recordings/")
    >>> len(data.clips), data.labels[:2].tolist(), data.subjects[:2].tolist()
    (20, ['wave', 'wave'], ['1', '2'])
    """
    dataset = read_dataset(Path(path), ReadOptions.from_flags(**options), skip_bad)
    for note in dataset.notes:
        emit_warning(note)
    return dataset


def read_dataset(path: Path, options: ReadOptions, skip_bad: bool) -> Dataset:
    """Read the labelled clips of a data set, without emitting its notes as warnings.

    Parameters
    ----------
    path
        A manifest or a directory, as for `load_dataset`.
    options
        The reader options for all files.
    skip_bad
        Whether to skip unreadable files instead of raising an error.

    Returns
    -------
    Dataset
        The labelled clips. Unlabelled recordings are listed in its notes.
    """
    dataset_index = index_dataset(path, options.pattern)
    labeled_entries = [entry for entry in dataset_index.entries if entry.label]
    if not labeled_entries:
        raise InputError(
            f"{path}: contains no labelled recordings. "
            "Put the recordings in one subdirectory per class, or fill in the label column of labels.csv."
        )
    notes = list(dataset_index.notes)
    labeled_paths = {entry.path for entry in labeled_entries}
    unlabeled_filenames = [
        entry.path.name for entry in dataset_index.entries if entry.path not in labeled_paths
    ]
    if unlabeled_filenames:
        notes.append(f"Skipped recordings that have no label: {format_list(unlabeled_filenames)}.")
    notes += [
        f"These labels differ only in case or spaces: {format_list(map(repr, similar_labels))}."
        for similar_labels in find_similar_labels(entry.label for entry in labeled_entries)
    ]
    return read_entries(
        replace(dataset_index, entries=labeled_entries, notes=tuple(notes)), options, skip_bad
    )


def index_dataset(path: Path, pattern: str | None = None) -> DatasetIndex:
    """Detect the layout of a data set and list its entries.

    Parameters
    ----------
    path
        A manifest or a directory, as for `load_dataset`.
    pattern
        A path pattern such as "{subject}/{label}". A pattern or a manifest disables benchmark detection.

    Returns
    -------
    DatasetIndex
        All entries, including unlabelled ones.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or directory.")
    if path.is_file():
        if path.suffix.lower() not in TABLE_SUFFIXES and detect_format(path):
            raise InputError(
                f"{path}: is a single recording, but a data set must be a directory or a manifest. "
                "Put the file in a subdirectory that is named after its class, or list it in labels.csv."
            )
        return apply_path_pattern(index_manifest(path), path.parent, pattern)
    if pattern or find_manifest(path):
        return index_directory(path, pattern)
    return _index_benchmark(path) or index_directory(path, pattern)


def is_dataset(path: Path) -> bool:
    """Return whether `path` is a data set and not a single recording.

    Parameters
    ----------
    path
        A file or a directory.

    Returns
    -------
    bool
        True for a manifest, and for a directory that `detect_format` does not recognise as a single recording, such as
        a sequence of frame files.
    """
    return detect_format(path) is None if path.is_dir() else is_manifest(path)


def load_clips(paths: Sequence[Path], options: ReadOptions, skip_bad: bool = False) -> Dataset:
    """Load recordings and data sets together, for prediction.

    Each file is read independently, so that its prediction does not depend on the other files.

    Parameters
    ----------
    paths
        Recordings, manifests or data set directories. At least one is required.
    options
        The reader options for all files.
    skip_bad
        Whether to skip unreadable files instead of raising an error.

    Returns
    -------
    Dataset
        The clips of all paths. Unlabelled clips have the label "".
    """
    entries: list[DatasetEntry] = []
    notes: tuple[str, ...] = ()
    for path in paths:
        if is_dataset(path):
            dataset_index = _index_for_prediction(path)
            entries += dataset_index.entries
            notes += dataset_index.notes
        else:
            entries.append(_make_unlabeled_entry(path))
    combined_index = DatasetIndex(name=str(paths[0]), entries=entries, notes=notes)
    return read_entries(combined_index, options, skip_bad, use_consensus=False)


def _index_for_prediction(path: Path) -> DatasetIndex:
    """Index a data set. If its class directories are ambiguous, omit the labels, which prediction does not need."""
    try:
        return index_dataset(path)
    except AmbiguousClassDirectoryError:
        recording_paths = iter_recording_paths(path, skipped_paths=[])
        return DatasetIndex(name=str(path), entries=list(map(_make_unlabeled_entry, recording_paths)))


def _make_unlabeled_entry(path: Path) -> DatasetEntry:
    """Create the entry for an entire recording and its paired depth file, if it has one."""
    return DatasetEntry(path=path, label="", depth_path=find_paired_file(path))


def _index_benchmark(directory: Path) -> DatasetIndex | None:
    """Index `directory` as a downloaded public benchmark, or return None if it is not one.

    Files for which `_has_benchmark_name` is true must outnumber the other recordings, so that a user's own data set
    with a few such file names is not detected as a benchmark.
    """
    paths = _list_files(directory)
    non_benchmark_paths = [path for path in paths if not _has_benchmark_name(path)]
    benchmark_file_count = len(paths) - len(non_benchmark_paths)
    if not benchmark_file_count:
        return None
    unrelated_recording_names = [path.name for path in non_benchmark_paths if is_recording(path)]
    if len(unrelated_recording_names) >= benchmark_file_count:
        return None
    dataset_index = (
        index_numbered_files(directory, paths)
        or index_utkinect_dataset(directory, paths)
        or index_ntu_dataset(paths)
    )
    if dataset_index and unrelated_recording_names:
        note = f"Skipped files that are not part of {dataset_index.name}: {format_list(unrelated_recording_names)}."
        return replace(dataset_index, notes=(*dataset_index.notes, note))
    return dataset_index


def _has_benchmark_name(path: Path) -> bool:
    """Return whether `path` follows the naming scheme of a supported benchmark."""
    return bool(_NON_NTU_FILENAME_PATTERN.fullmatch(path.name) or NTU_FILENAME_PATTERN.fullmatch(path.stem))


def _list_files(directory: Path) -> list[Path]:
    """List the files that are not hidden, down to `MAX_DIRECTORY_DEPTH` levels below `directory`."""
    paths: list[Path] = []
    for parent_directory, subdirectory_names, filenames in os.walk(directory, followlinks=True):
        is_at_max_depth = len(Path(parent_directory).relative_to(directory).parts) >= MAX_DIRECTORY_DEPTH
        # The NTU RGB+D benchmark stores each depth video as a directory of images, millions in total. Such a directory
        # is listed in `filenames` as one recording, and is not traversed.
        filenames += [name for name in subdirectory_names if NTU_FILENAME_PATTERN.fullmatch(name)]
        # `os.walk` descends only into the names that remain in `subdirectory_names`.
        if is_at_max_depth:
            subdirectory_names.clear()
        subdirectory_names[:] = sorted(
            name
            for name in subdirectory_names
            if not NTU_FILENAME_PATTERN.fullmatch(name) and not is_hidden(name)
        )
        paths += [Path(parent_directory, name) for name in sorted(filenames) if not is_hidden(name)]
        if len(paths) > MAX_FILE_COUNT:
            raise InputError(f"{directory}: exceeds the limit of {MAX_FILE_COUNT} files.")
    return paths
