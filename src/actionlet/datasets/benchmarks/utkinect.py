"""Indexing of UTKinect, which has twenty long recordings and a label file with the frame range of each action."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from actionlet.core.errors import InputError
from actionlet.datasets.entries import DatasetEntry, DatasetIndex
from actionlet.io.benchmarks.utkinect import FRAME_COUNTER_HZ
from actionlet.io.files import read_lines
from actionlet.io.numeric_text import parse_number
from actionlet.io.paired_files import find_paired_file

# A line of the label file that names a recording, such as "s01_e01".
_RECORDING_LINE_PATTERN = re.compile(r"s(?P<subject>\d+)_e\d+", re.I)
# A line of the label file that defines a segment of the preceding recording, such as "walk: 252 390".
_SEGMENT_LINE_PATTERN = re.compile(r"(?P<label>.+?)\s*:\s*(?P<start_frame>\S+)\s+(?P<end_frame>\S+)")


def index_utkinect_dataset(directory: Path, paths: Sequence[Path]) -> DatasetIndex | None:
    """Index UTKinect from its label file, actionLabel.txt.

    Parameters
    ----------
    directory
        The root of the data set.
    paths
        The files under `directory`.

    Returns
    -------
    DatasetIndex or None
        None if `paths` does not include the label file.
    """
    labels_path = next((path for path in paths if path.name.lower() == "actionlabel.txt"), None)
    return index_utkinect_segments(labels_path, directory, paths) if labels_path else None


def index_utkinect_segments(labels_path: Path, directory: Path, paths: Sequence[Path]) -> DatasetIndex:
    """Index the segments that a UTKinect label file lists.

    Parameters
    ----------
    labels_path
        A file in the format of actionLabel.txt.
    directory
        The root of the data set. A skeleton file that is not in `paths` is expected in its subdirectory "joints".
    paths
        The files under `directory`.

    Returns
    -------
    DatasetIndex
        One entry for each segment. A segment whose frame numbers are NaN is skipped with a note.
    """
    paths_by_name = {path.name: path for path in paths}
    entries = []
    notes = []
    recording_name = ""
    subject = ""
    for line_number, line in enumerate(read_lines(labels_path), 1):
        source_location = f"{labels_path}, line {line_number}"
        if recording_match := _RECORDING_LINE_PATTERN.fullmatch(line.strip()):
            recording_name = recording_match[0]
            subject = str(int(recording_match["subject"]))
        elif (segment_match := _SEGMENT_LINE_PATTERN.fullmatch(line.strip())) and recording_name:
            label = segment_match["label"]
            start_seconds = parse_number(segment_match["start_frame"], source_location) / FRAME_COUNTER_HZ
            end_seconds = parse_number(segment_match["end_frame"], source_location) / FRAME_COUNTER_HZ
            if math.isnan(start_seconds + end_seconds):
                notes.append(
                    f"Skipped {label} in {recording_name}: its frame range in {labels_path.name} is NaN."
                )
                continue
            filename = f"joints_{recording_name.lower()}.txt"
            path = paths_by_name.get(filename, directory / "joints" / filename)
            depth_path = find_paired_file(path)
            if depth_path and not path.exists():
                # Without a skeleton file, the depth video is the recording.
                path = depth_path
                depth_path = None
            entries.append(
                DatasetEntry(
                    path=path,
                    label=label,
                    columns={"subject": subject},
                    depth_path=depth_path,
                    span=(start_seconds, end_seconds),
                )
            )
        elif line.strip():
            raise InputError(
                f"{source_location}: expected a line like 's01_e01' or 'walk: 252 390', found {line[:40]!r}."
            )
    return DatasetIndex(name="UTKinect", entries=entries, notes=tuple(notes), protocol="odd-even")
