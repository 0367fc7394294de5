"""Indexing of a directory tree of recordings.

Labels and subjects come from manifests where there are any, and otherwise from directory names or a path pattern.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from actionlet.core.errors import format_list
from actionlet.datasets.entries import DatasetEntry, DatasetIndex
from actionlet.datasets.manifest.reader import (
    MANIFEST_FILENAME_PATTERN,
    find_manifest,
    index_manifest,
    is_manifest,
)
from actionlet.datasets.path_labels import extract_pattern_fields, infer_directory_fields
from actionlet.io.files import is_hidden, make_natural_sort_key
from actionlet.io.paired_files import find_paired_file, is_paired_depth_file
from actionlet.io.registry import detect_format

# The number of directory levels to search for recordings: enough for split/subject/class/file. The limit also ends the
# recursion in a cycle of symbolic links.
MAX_DIRECTORY_DEPTH = 4
# The names of documentation and metadata files. "note", "attributes" and "graph" match only without a digit, because
# a name such as note_1.csv may be a recording of the class "note".
_METADATA_FILENAME_PATTERN = re.compile(
    r"(read_?me|licen[cs]e|changelog)([\W_].*)?|(notes?|attributes|graph)([\W_]\D*)?", re.I
)


def is_recording(path: Path) -> bool:
    """Return whether `path` has a supported format and is not named like a documentation file.

    Parameters
    ----------
    path
        A file, or a directory that may contain one file per frame.

    Returns
    -------
    bool
        True if `path` is a candidate recording. It may still fail to parse.
    """
    return not _METADATA_FILENAME_PATTERN.fullmatch(path.name) and detect_format(path) is not None


def iter_recording_paths(
    directory: Path,
    skipped_paths: list[Path],
    excluded_paths: Container[Path] = (),
    max_depth: int = MAX_DIRECTORY_DEPTH,
) -> Iterator[Path]:
    """Iterate recursively over the recordings in `directory`, in natural sort order.

    Hidden files, manifests, ASF skeleton definitions and depth files that are paired with a skeleton are omitted.

    Parameters
    ----------
    directory
        The directory to search.
    skipped_paths
        An output list, to which paths in no supported format are appended.
    excluded_paths
        Paths to omit, such as those that a manifest lists.
    max_depth
        The number of levels to search. With 1, subdirectories are not searched.

    Yields
    ------
    Path
        A file, or a directory with one file per frame.
    """
    for path in sorted(directory.iterdir(), key=make_natural_sort_key):
        if path in excluded_paths:
            continue
        if (
            is_hidden(path.name)
            or path.suffix.lower() == ".asf"
            or MANIFEST_FILENAME_PATTERN.fullmatch(path.name)
        ):
            continue
        # A directory whose files a manifest lists holds separate recordings, not the frames of one recording.
        if is_recording(path) and not _contains_any_path(path, excluded_paths):
            if not is_paired_depth_file(path):
                yield path
        elif path.is_dir() and max_depth > 1:
            yield from iter_recording_paths(path, skipped_paths, excluded_paths, max_depth - 1)
        else:
            skipped_paths.append(path)


def index_directory(directory: Path, pattern: str | None) -> DatasetIndex:
    """Index the recordings in `directory`, including those that its manifests list.

    Parameters
    ----------
    directory
        The root of the data set. It and each of its subdirectories may contain a manifest.
    pattern
        A path pattern such as "{subject}/{label}", or None. If the pattern contains {label}, `infer_directory_fields`
        is not used to infer labels, subjects and splits.

    Returns
    -------
    DatasetIndex
        The manifests' entries, then the other recordings. A recording whose class is unknown has the label "".

    Raises
    ------
    AmbiguousClassDirectoryError
        If the class names could be the directory names at either of two nesting depths.
    """
    skipped_paths: list[Path] = []
    root_manifest_path = find_manifest(directory)
    manifest_indexes = [index_manifest(root_manifest_path)] if root_manifest_path else []
    recording_paths = list(
        iter_recording_paths(directory, skipped_paths, _collect_indexed_paths(manifest_indexes))
    )
    manifest_indexes += _index_nested_manifests(directory, recording_paths)
    manifest_entries = [entry for manifest_index in manifest_indexes for entry in manifest_index.entries]
    listed_paths = _collect_indexed_paths(manifest_indexes)
    unlisted_paths = [
        path
        for path in recording_paths
        if path not in listed_paths and not ("label" in path.name.lower() and is_manifest(path))
    ]

    has_label_pattern = bool(pattern and "{label}" in pattern)
    if has_label_pattern or not _should_infer_labels(directory, unlisted_paths, manifest_entries):
        path_fields: list[dict[str, str]] = [{} for _ in unlisted_paths]
    else:
        manifest_labels = {entry.label for entry in manifest_entries}
        path_fields = infer_directory_fields(directory, unlisted_paths, manifest_labels)
    unlisted_entries = [
        DatasetEntry(
            path=path,
            label=fields.pop("label", ""),
            columns=fields,
            depth_path=find_paired_file(path),
            can_skip_non_recording=path.suffix.lower() in (".txt", ".json"),
        )
        for path, fields in zip(unlisted_paths, path_fields, strict=True)
    ]

    notes = [note for manifest_index in manifest_indexes for note in manifest_index.notes]
    if skipped_paths and not manifest_entries:
        relative_paths = [path.relative_to(directory) for path in skipped_paths]
        notes.append(f"Skipped files that are not recordings: {format_list(relative_paths)}.")
    has_train_test_split = {"train", "test"} <= {fields.get("split") for fields in path_fields}
    if has_train_test_split:
        notes.append(
            "The directories train and test are both loaded. "
            "Evaluation uses train as the training set and the other directories as the test set."
        )
    dataset_index = DatasetIndex(
        name=str(root_manifest_path or directory),
        entries=manifest_entries + unlisted_entries,
        notes=tuple(notes),
        protocol="train-test" if has_train_test_split else "k-fold",
    )
    return apply_path_pattern(dataset_index, directory, pattern)


def apply_path_pattern(dataset_index: DatasetIndex, directory: Path, pattern: str | None) -> DatasetIndex:
    """Fill in each entry's empty label and columns with the fields that `pattern` extracts from its path.

    Parameters
    ----------
    dataset_index
        The index to update. An entry's non-empty label and columns take precedence over the extracted fields.
    directory
        The root of the data set, relative to which paths are matched.
    pattern
        A path pattern such as "{subject}/{label}", or None.

    Returns
    -------
    DatasetIndex
        The updated index, or `dataset_index` itself if `pattern` is None.
    """
    if pattern is None:
        return dataset_index
    entries = []
    for entry in dataset_index.entries:
        pattern_fields = extract_pattern_fields(
            pattern, entry.path, directory, is_required=not entry.can_skip_non_recording
        )
        pattern_label = pattern_fields.pop("label", "")
        non_empty_columns = {name: value for name, value in entry.columns.items() if value}
        columns = entry.columns | pattern_fields | non_empty_columns
        entries.append(replace(entry, label=entry.label or pattern_label, columns=columns))
    return replace(dataset_index, entries=entries)


def _contains_any_path(directory: Path, paths: Container[Path]) -> bool:
    """Return whether `directory` is a directory with one of `paths` as a direct child."""
    return directory.is_dir() and any(child_path in paths for child_path in directory.iterdir())


def _index_nested_manifests(directory: Path, recording_paths: list[Path]) -> list[DatasetIndex]:
    """Index the manifest of each subdirectory of `directory` that is an ancestor of a recording."""
    subdirectories = {
        parent for path in recording_paths for parent in path.parents if directory in parent.parents
    }
    return [
        index_manifest(manifest_path)
        for subdirectory in sorted(subdirectories)
        if (manifest_path := find_manifest(subdirectory))
    ]


def _collect_indexed_paths(dataset_indexes: list[DatasetIndex]) -> set[Path]:
    """Return the recording paths and depth paths of all entries of `dataset_indexes`."""
    return {
        path
        for dataset_index in dataset_indexes
        for entry in dataset_index.entries
        for path in (entry.path, entry.depth_path)
        if path
    }


def _should_infer_labels(
    directory: Path, unlisted_paths: list[Path], manifest_entries: list[DatasetEntry]
) -> bool:
    """Return whether to take the labels of `unlisted_paths` from their directory names.

    `unlisted_paths` are the recordings that no manifest lists. In a data set with a manifest, directories may be named
    after subjects or dates instead of classes. The directories count as classes in three cases: no manifest entry has a
    label; a directory is named after a manifest label; or at least two directory names occur only in `unlisted_paths`
    and no directory is named after a manifest subject.
    """

    def get_directory_names(path: Path) -> set[str]:
        """Return the case-folded names of the directories between the root and `path`."""
        return {name.casefold() for name in path.parts[len(directory.parts) : -1]}

    labeled_entries = [entry for entry in manifest_entries if entry.label]
    if not labeled_entries:
        return True
    labels = {entry.label.casefold() for entry in labeled_entries}
    subjects = {entry.columns.get("subject", "").casefold() for entry in manifest_entries}
    unlisted_directory_names = {name for path in unlisted_paths for name in get_directory_names(path)}
    listed_directory_names = {name for entry in labeled_entries for name in get_directory_names(entry.path)}
    directory_names = unlisted_directory_names | listed_directory_names
    if labels & directory_names:
        return True
    return len(unlisted_directory_names - listed_directory_names) > 1 and subjects.isdisjoint(directory_names)
