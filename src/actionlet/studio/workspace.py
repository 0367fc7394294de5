"""Access to the recordings and annotations in the directory that the studio serves."""

import itertools
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from actionlet.core import Clip
from actionlet.core.arguments import convert_arguments_to_flags
from actionlet.core.atomic import write_atomically
from actionlet.core.errors import InputError
from actionlet.datasets.class_directories import index_directory, iter_recording_paths
from actionlet.datasets.entries import DatasetEntry
from actionlet.datasets.manifest.reader import find_manifest, is_manifest
from actionlet.datasets.path_labels import AmbiguousClassDirectoryError
from actionlet.io.options import ReadOptions
from actionlet.io.paired_files import find_paired_file
from actionlet.io.registry import read_clip
from actionlet.studio.manifest_editor import ManifestEditor, SegmentChange

# The page rounds times to milliseconds, which can move a segment's start or end just outside its recording.
# `_check_times` accepts times that are outside by at most this tolerance.
TIME_TOLERANCE_SECONDS = 1e-3


class Workspace:
    """A directory of recordings and its manifest. A recording is identified by its path relative to `directory`.

    Parameters
    ----------
    directory
        An existing directory.
    options
        The options with which every recording is read.
    """

    def __init__(self, directory: Path, options: ReadOptions) -> None:
        if not directory.is_dir():
            raise InputError(f"{directory}: is not a directory.")
        self.directory = directory.resolve()
        self.options = options
        self.manifest_editor = ManifestEditor(self.directory)
        self._read_cached_clip = lru_cache(maxsize=2)(self._read_clip)

    def contains_path(self, path: Path) -> bool:
        """Check whether a path is inside the workspace.

        Parameters
        ----------
        path
            Any path. It need not exist.

        Returns
        -------
        bool
            True if `path` is inside `directory` after symbolic links are resolved.
        """
        return path.resolve().is_relative_to(self.directory)

    def format_message(self, message: str) -> str:
        """Adapt a library error or note for the page.

        Parameters
        ----------
        message
            The library's text, which may contain absolute paths and Python argument names.

        Returns
        -------
        str
            The text with paths relative to the workspace, and with argument names converted to flags, because the
            studio is configured on the command line.
        """
        return convert_arguments_to_flags(message.replace(f"{self.directory}/", ""))

    def list_recordings(self) -> list[str]:
        """List the relative paths of the existing recordings, except files that are a manifest row's `depth_path`."""
        entries = self.manifest_editor.read_entries()
        depth_paths = {entry.depth_path for entry in entries}
        paths = [*iter_recording_paths(self.directory, []), *(entry.path for entry in entries)]
        return [
            self.manifest_editor.format_relative_path(path)
            for path in dict.fromkeys(paths)
            if path not in depth_paths and self.contains_path(path) and path.exists()
        ]

    def list_labeled_entries(self) -> list[DatasetEntry]:
        """List the entries that `actionlet train` would use.

        These are the labelled manifest rows, and the files that are labelled by the name of their directory.
        """
        manifest_path = self.manifest_editor.path
        if not manifest_path.exists() or (is_manifest(manifest_path) and manifest_path.stat().st_size):
            with suppress(AmbiguousClassDirectoryError):
                entries = index_directory(self.directory, self.options.pattern).entries
                return [entry for entry in entries if entry.label]
        return [entry for entry in self.manifest_editor.read_entries() if entry.label]

    def get_state(self) -> dict[str, Any]:
        """Return the `WorkspaceState` of static/store.js without `model`, plus the manifest's rows as `segments`."""
        segments = self.manifest_editor.read_segments()
        recording_paths = self.list_recordings()
        manifest_paths = {segment.path for segment in segments}
        label_by_path = {
            self.manifest_editor.format_relative_path(entry.path): entry.label
            for entry in self.list_labeled_entries()
            if entry.span == (None, None)
        }
        return {
            "directoryName": self.directory.name,
            "manifestName": self.manifest_editor.path.name if find_manifest(self.directory) else None,
            "recordingPaths": recording_paths,
            "missingPaths": sorted(manifest_paths - set(recording_paths)),
            "directoryLabels": {
                path: label for path, label in label_by_path.items() if path not in manifest_paths
            },
            "segments": [asdict(segment) for segment in segments],
        }

    def resolve_path(self, relative_path: str) -> Path:
        """Validate a recording's path that the browser sent.

        Parameters
        ----------
        relative_path
            The recording's path within the workspace.

        Returns
        -------
        Path
            The absolute path.

        Raises
        ------
        InputError
            If the path does not exist or leads outside the workspace.
        """
        path = self.directory / relative_path
        if "\0" in relative_path or not self.contains_path(path) or not path.exists():
            raise InputError(f"{relative_path}: is not a recording in this directory.")
        return path

    def load_recording(self, relative_path: str) -> Clip:
        """Load a recording with the depth video and the person that its manifest rows specify.

        Parameters
        ----------
        relative_path
            The recording's path within the workspace.

        Returns
        -------
        Clip
            The entire recording. It is cached until the file is modified.
        """
        path = self.resolve_path(relative_path)
        entries = [entry for entry in self.manifest_editor.read_entries() if entry.path == path]
        depth_path = next((entry.depth_path for entry in entries if entry.depth_path), None)
        paired_path = depth_path or find_paired_file(path)
        if paired_path and not self.contains_path(paired_path):
            paired_path = None
        person = next((entry.person for entry in entries if entry.person), self.options.person)
        return self._read_cached_clip(path, paired_path, person, path.stat().st_mtime_ns)

    def apply_changes(self, changes: list[SegmentChange]) -> None:
        """Check that new paths exist and new times lie within their recordings, then edit the manifest atomically.

        Parameters
        ----------
        changes
            The row insertions, updates and deletions, which are applied in list order.
        """
        recording_paths = set(self.list_recordings())
        for change in changes:
            before, after = change.before, change.after
            # `after` is None for a deletion. `after.raw_cells`, a row's original text in the manifest, is non-empty
            # only when an undo restores that row. Neither change adds a new path or time, so neither is validated.
            if after is None or after.raw_cells:
                continue
            # An unchanged path is not checked, so the rows of a missing recording remain editable.
            is_path_changed = before is None or before.path != after.path
            if is_path_changed and after.path not in recording_paths:
                raise InputError(f"{after.path}: is not a recording in this directory.")
            if before is None or (before.start, before.end) != (after.start, after.end):
                self._check_times(after.path, [time for time in (after.start, after.end) if time is not None])
        self.manifest_editor.apply_changes(changes)

    def save_webcam_recording(self, content: bytes, extension: str) -> str:
        """Save a video in the workspace under an unused file name.

        Parameters
        ----------
        content
            The bytes of the video file.
        extension
            The file name's extension, without the dot.

        Returns
        -------
        str
            The file name, such as "take-1.webm".
        """
        candidate_names = (f"take-{take_number}.{extension}" for take_number in itertools.count(1))
        file_name = next(name for name in candidate_names if not (self.directory / name).exists())
        write_atomically(self.directory / file_name, content)
        return file_name

    def _check_times(self, relative_path: str, times: list[float]) -> None:
        """Raise InputError if any of `times`, in seconds, is outside the recording at `relative_path`."""
        if not times:
            return
        clip = self.load_recording(relative_path)
        min_time = min(clip.times[0], 0)
        max_time = clip.times[-1] + 1 / clip.fps
        if max(times) > max_time + TIME_TOLERANCE_SECONDS or min(times) < min_time - TIME_TOLERANCE_SECONDS:
            raise InputError(
                f"{relative_path}: a segment must lie within the recording, which spans {clip.times[0]:.2f} to "
                f"{max_time:.2f} s, got {min(times):.2f} to {max(times):.2f} s."
            )

    def _read_clip(self, path: Path, paired_path: Path | None, person: str | None, mtime_ns: int) -> Clip:
        """Read a recording.

        `mtime_ns` is unused here. It is part of the key of `_read_cached_clip`, so that a modified file is read again.
        """
        return read_clip(path, paired_path, replace(self.options, person=person))
