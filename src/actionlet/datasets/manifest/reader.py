"""Detection and reading of manifests.

A manifest is a table with the columns path and label, and optionally subject, start, end, depth and person.
"""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import pairwise, product
from pathlib import Path, PureWindowsPath

import numpy as np

from actionlet.core.errors import InputError, format_list
from actionlet.datasets.entries import DatasetEntry, DatasetIndex, RecordingKey
from actionlet.datasets.manifest.columns import find_non_numeric_columns, resolve_manifest_columns
from actionlet.datasets.manifest.times import TimeSpanParser
from actionlet.io.paired_files import find_paired_file
from actionlet.io.tables.cells import is_blank
from actionlet.io.tables.sheet import TABLE_SUFFIXES, Sheet, find_sheet
from actionlet.io.timestamps import parse_time_string

# The names under which a manifest is found in a directory.
MANIFEST_FILENAME_PATTERN = re.compile(r"(labels|manifest)\.(csv|tsv|xlsx|xls|ods)", re.I)
# A path in a manifest that has more characters than this is rejected as invalid, without a file system lookup.
MAX_PATH_CHARACTER_COUNT = 1000


def read_manifest_sheet(path: Path) -> Sheet | None:
    """Read the table in `path` whose header has a path column and a label column.

    Parameters
    ----------
    path
        A delimited text file or a spreadsheet.

    Returns
    -------
    Sheet or None
        None if the file has no such header.
    """
    return find_sheet(path, lambda header: {"path", "label"} <= resolve_manifest_columns(header).keys())


def is_manifest(path: Path) -> bool:
    """Return whether `path` is a manifest.

    Parameters
    ----------
    path
        Any path. It need not exist.

    Returns
    -------
    bool
        True for a table that matches `MANIFEST_FILENAME_PATTERN` or has a path column and a label column.
    """
    if not path.is_file() or path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    return bool(MANIFEST_FILENAME_PATTERN.fullmatch(path.name)) or read_manifest_sheet(path) is not None


def find_manifest(directory: Path) -> Path | None:
    """Find the file in `directory` whose name matches `MANIFEST_FILENAME_PATTERN`.

    Parameters
    ----------
    directory
        The directory. Its subdirectories are not searched.

    Returns
    -------
    Path or None
        None if there is no such file.

    Raises
    ------
    InputError
        If there are several.
    """
    manifest_paths = sorted(
        path for path in directory.iterdir() if MANIFEST_FILENAME_PATTERN.fullmatch(path.name)
    )
    if len(manifest_paths) > 1:
        raise InputError(
            f"{directory}: contains both {manifest_paths[0].name} and {manifest_paths[1].name}. "
            "Pass the path of the manifest to use."
        )
    return manifest_paths[0] if manifest_paths else None


def index_manifest(path: Path) -> DatasetIndex:
    """Read a manifest as the index of a data set.

    Parameters
    ----------
    path
        The manifest.

    Returns
    -------
    DatasetIndex
        One entry for each row.
    """
    sheet = read_manifest_sheet(path)
    if sheet is None:
        raise InputError(
            f"{path}: found no header with the columns path and label. A data set must be a directory or a manifest."
        )
    entries = parse_manifest_entries(sheet)
    return DatasetIndex(name=str(path), entries=entries, notes=_check_repeated_recordings(entries, path))


def _check_repeated_recordings(entries: list[DatasetEntry], manifest_path: Path) -> tuple[str, ...]:
    """Check for recordings that have several rows without an end time, and return at most one note.

    Such rows are usually segments whose time columns have unrecognised names. If `_find_segment_columns` finds such
    columns, `InputError` is raised. Otherwise a note is returned if the rows of one recording have different labels.
    """
    open_ended_entries: dict[RecordingKey, list[DatasetEntry]] = {}
    for entry in entries:
        _, end = entry.span
        if entry.label and end is None:
            open_ended_entries.setdefault(entry.recording_key, []).append(entry)
    notes = []
    for recording_entries in open_ended_entries.values():
        if len(recording_entries) < 2:
            continue
        message = f"{manifest_path}: has several rows for {recording_entries[0].path.name} with no end time."
        if column_names := _find_segment_columns(recording_entries):
            raise InputError(
                f"{message} If the columns {format_list(column_names)} are segment times, "
                "rename them to start and end, with values in seconds."
            )
        if len({entry.label for entry in recording_entries}) > 1:
            notes.append(f"{message} Segments require the columns start and end.")
    return tuple(notes[:1])


def _find_segment_columns(entries: list[DatasetEntry]) -> tuple[str, ...]:
    """Return the names of two columns whose values form non-overlapping intervals, or () if there are none.

    `entries` are the rows of one recording. The candidate (start, end) pairs are every two adjacent columns of
    `DatasetEntry.columns` other than "subject", and the manifest's start column combined with each of those columns.
    """
    # Appending the unit "s" makes a cell that is only a number parse as seconds.
    times_by_column = {
        name: [
            parse_time_string(entry.columns[name]) or parse_time_string(entry.columns[name] + "s")
            for entry in entries
        ]
        for name in entries[0].columns
        if name != "subject"
    }
    candidate_pairs = [*pairwise(times_by_column), *product(["start"], times_by_column)]
    times_by_column["start"] = [entry.span[0] for entry in entries]
    for column_names in candidate_pairs:
        candidate_spans = np.array([times_by_column[name] for name in column_names], dtype=float).T
        start_times, end_times = candidate_spans[candidate_spans[:, 0].argsort()].T
        if (start_times < end_times).all() and (end_times[:-1] <= start_times[1:]).all():
            return column_names
    return ()


def parse_manifest_entries(sheet: Sheet) -> list[DatasetEntry]:
    """Parse the rows of a manifest.

    Parameters
    ----------
    sheet
        The manifest. Relative paths in it are resolved against its directory.

    Returns
    -------
    list of DatasetEntry
        One entry for each row, including rows with an empty label.
    """
    column_indices = resolve_manifest_columns(sheet.header, find_non_numeric_columns(sheet))
    rows = sheet.read_rows()
    for name in ("path", "label"):
        # `find_column` is called only because it raises `InputError` for a duplicate column.
        sheet.find_column(name)
    header_names = {
        column_index: column_key for column_index, column_key in enumerate(sheet.column_keys) if column_key
    }
    standard_names = {column_index: name for name, column_index in column_indices.items()}
    column_names = header_names | standard_names
    span_parser = TimeSpanParser(sheet, rows, column_indices)
    resolve_path = _make_path_resolver(sheet.path.parent)
    entries = []
    for line_number, cells in rows:
        # Cells are normalised to NFC so that the composed and decomposed Unicode forms of an accented letter compare
        # equal. The "path" and "depth" cells are left unchanged, because a file name on disk may be in either form.
        cells_by_column = {
            name: cells[column_index]
            if name in ("path", "depth")
            else unicodedata.normalize("NFC", cells[column_index])
            for column_index, name in column_names.items()
            if name not in ("start", "end")
        }
        source_location = sheet.format_location(line_number)
        if not cells_by_column["path"]:
            raise InputError(f"{source_location}: the path column is empty.")
        span, reinterpreted_span = span_parser.parse_spans(cells, source_location)
        path = resolve_path(cells_by_column.pop("path"))
        label = cells_by_column.pop("label")
        depth_cell = cells_by_column.pop("depth", "")
        person = cells_by_column.get("person", "")
        entries.append(
            DatasetEntry(
                path=path,
                label=label,
                columns=cells_by_column,
                depth_path=find_paired_file(path) if is_blank(depth_cell) else resolve_path(depth_cell),
                span=span,
                person=None if is_blank(person) else person,
                reinterpreted_span=reinterpreted_span,
            )
        )
    # Missing values in both time columns are how R and pandas write the row of a whole recording. If other rows give
    # segments of the same recording, they denote a segment that was not annotated instead.
    segmented_recordings = {entry.recording_key for entry in entries if entry.span != (None, None)}
    for (line_number, cells), entry in zip(rows, entries, strict=True):
        if entry.span == (None, None) and entry.recording_key in segmented_recordings:
            span_parser.reject_missing_times(cells, sheet.format_location(line_number), ["start", "end"])
    return entries


def _make_path_resolver(directory: Path) -> Callable[[str], Path]:
    """Create a cached function that resolves a manifest's paths against `directory`.

    The function accepts both slashes and backslashes as separators. If a path does not exist as written, the function
    ignores case and Unicode normalisation form, so that a manifest written on Windows or macOS also works on Linux.
    """

    def normalize_name(name: str) -> str:
        """Return `name` case-folded and in NFC form."""
        return unicodedata.normalize("NFC", name).casefold()

    @cache
    def list_children(parent_path: Path) -> dict[str, Path]:
        """Return the contents of `parent_path` by normalised name, or {} if it is not a directory."""
        if not parent_path.is_dir():
            return {}
        return {normalize_name(child_path.name): child_path for child_path in parent_path.iterdir()}

    def resolve_child(parent_path: Path, name: str) -> Path:
        """Return the child of `parent_path` that matches `name`, or `parent_path / name` if none does."""
        return list_children(parent_path).get(normalize_name(name), parent_path / name)

    @cache
    def resolve_path(path_text: str) -> Path:
        """Return the file that `path_text` refers to, or a path that does not exist if there is none."""
        if "\0" in path_text or len(path_text) > MAX_PATH_CHARACTER_COUNT:
            raise InputError(f"{directory}: its manifest contains an invalid path: {path_text[:40]!r}.")
        windows_path = PureWindowsPath(path_text)
        if os.path.exists(directory / path_text):  # noqa: PTH110
            return directory / path_text
        # An absolute path from another machine may end in a path relative to `directory`, so the leading components of
        # `windows_path` are dropped one by one. The file's parent directory, unless it is the root, is never dropped,
        # because the file name alone may match an unrelated file.
        start_indices = range(1, max(len(windows_path.parts) - 1, 2)) if windows_path.anchor else [0]
        for start_index in start_indices:
            candidate_path = directory
            for name in windows_path.parts[start_index:]:
                candidate_path = resolve_child(candidate_path, name)
            if os.path.exists(candidate_path):  # noqa: PTH110
                return candidate_path
        if windows_path.anchor and normalize_name(windows_path.parent.name) == normalize_name(
            directory.resolve().name
        ):
            return resolve_child(directory, windows_path.name)
        return directory / windows_path.as_posix()

    return resolve_path
