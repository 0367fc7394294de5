"""The index of a data set, and the reading of its entries into clips.

An index (`DatasetIndex`) lists the path, label and metadata of each clip. The code for each data set layout, such as a
manifest or class directories, only builds an index. `read_entries` reads the files of any index.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.assumptions import AmbiguousConventionError
from actionlet.core.errors import (
    InputError,
    NoPersonDetectedError,
    NotARecordingError,
    emit_warning,
    format_list,
)
from actionlet.core.parallel import map_in_parallel
from actionlet.datasets import consensus
from actionlet.datasets.dataset import Dataset
from actionlet.io.files import get_allowed_root, make_natural_sort_key, restrict_to_directory
from actionlet.io.options import ReadOptions
from actionlet.io.registry import read_clip
from actionlet.io.video.reader import is_video_file

# The maximum number of per-file errors that the message of an `UnreadableClipsError` lists.
MAX_REPORTED_ERROR_COUNT = 10
# `_check_time_unit` suspects that segment times are in minutes only if every segment ends within this fraction of its
# recording's duration. Times in minutes that are read as seconds are 60 times too small, so they all lie in the first
# 1/60 of the recording. The fraction 1/50 adds a margin.
MAX_MISREAD_END_FRACTION = 1 / 50
# If every segment of a data set ends within the first `MAX_MISREAD_END_FRACTION` of its recording, and the segments'
# median duration is below this value, which is implausibly short for an action, `_check_time_unit` reports that the
# times appear to be in minutes.
MIN_SEGMENT_SECONDS = 0.2
# `_check_time_unit` suspects that segment times are in minutes if the median segment duration is below a threshold.
# This value replaces the default threshold, `MIN_SEGMENT_SECONDS`, if all times could be in minutes.seconds notation,
# where 1.05 means 1 min 5 s.
MIN_CLOCK_NOTATION_SEGMENT_SECONDS = 1.0
# The time by which a segment may extend past the end of its recording before its times are considered wrong.
END_TOLERANCE_SECONDS = 1

# The path, depth path and person of a recording. The recording is read only once for all entries with the same key.
RecordingKey = tuple[Path, Path | None, str | None]
# The start and end of a segment in seconds. None stands for the start or the end of the recording.
TimeSpan = tuple[float | None, float | None]


@dataclass(frozen=True)
class DatasetEntry:
    """The location and metadata of one clip, which is a recording or a segment of one.

    Attributes
    ----------
    path
        The recording.
    label
        The class, or "" if it is unknown.
    columns
        Metadata by column name, such as "subject".
    depth_path
        The depth video that is paired with the recording, if any.
    span
        The start and end of the segment in seconds.
    person
        The person to select if the recording has several.
    can_skip_non_recording
        Whether the file is skipped if it is not a recording. True for a text file that was found in a directory
        and not specified by the user.
    reinterpreted_span
        The alternative to `span` if a spreadsheet may have converted minutes:seconds to hours:minutes, such as 0:21 to
        0:21:00. None if the manifest's times are unambiguous. See `TimeSpanParser.parse_spans`.
    """

    path: Path
    label: str
    columns: dict[str, str] = field(default_factory=dict)
    depth_path: Path | None = None
    span: TimeSpan = (None, None)
    person: str | None = None
    can_skip_non_recording: bool = False
    reinterpreted_span: TimeSpan | None = None

    @property
    def recording_key(self) -> RecordingKey:
        """The key that all segments of the same recording and person share."""
        return self.path, self.depth_path, self.person


@dataclass(frozen=True)
class DatasetIndex:
    """The entries of a data set whose recordings have not been read yet.

    Attributes
    ----------
    name
        The name of the data set.
    entries
        One entry for each clip.
    notes
        Messages about what was skipped or assumed during indexing.
    protocol
        The default evaluation protocol.
    should_skip_empty
        Whether a clip in which no person is detected is skipped instead of raising an error.
    """

    name: str
    entries: list[DatasetEntry]
    notes: tuple[str, ...] = ()
    protocol: str = "k-fold"
    should_skip_empty: bool = False


class UnreadableClipsError(InputError):
    """Some clips of a data set cannot be read.

    Parameters
    ----------
    error_messages
        One message for each unreadable clip.
    has_readable_clips
        Whether any other clip was read, so that skipping the unreadable ones would help.
    """

    def __init__(self, error_messages: Sequence[str], has_readable_clips: bool) -> None:
        super().__init__(error_messages, has_readable_clips)
        self.has_readable_clips = has_readable_clips
        self.error_messages = error_messages

    @property
    def summary(self) -> str:
        """The error messages without the advice to pass `skip_bad`, for callers that do not offer that argument."""
        error_count = len(self.error_messages)
        if error_count == 1:
            return self.error_messages[0]
        lines = [f"{error_count} clips cannot be read:", *self.error_messages[:MAX_REPORTED_ERROR_COUNT]]
        if error_count > MAX_REPORTED_ERROR_COUNT:
            lines.append("...")
        return "\n  ".join(lines)

    def __str__(self) -> str:
        if not self.has_readable_clips:
            return self.summary
        if len(self.error_messages) == 1:
            return f"{self.summary} Fix or remove it, or pass `skip_bad=True` to skip it."
        return f"{self.summary}\nFix or remove them, or pass `skip_bad=True` to skip them."


def read_entries(
    dataset_index: DatasetIndex, options: ReadOptions, skip_bad: bool, *, use_consensus: bool = True
) -> Dataset:
    """Read the clips of an index. A recording with several segments is read only once for all of them.

    Parameters
    ----------
    dataset_index
        The entries to read.
    options
        The reader options for all files.
    skip_bad
        Whether to skip an unreadable clip and report it in the notes, instead of raising an error.
    use_consensus
        Whether conventions, such as units and up axis, are decided by a vote among the files with the same
        `Clip.file_kind`. If False, each file is read independently.

    Returns
    -------
    Dataset
        The clips, in the order of the entries.

    Raises
    ------
    UnreadableClipsError
        If a clip is unreadable and either `skip_bad` is False or no clip is readable.
    """
    recordings = _read_recordings(dataset_index.entries, options, use_consensus)
    _check_time_unit(dataset_index, recordings)
    loaded_entries = []
    clips = []
    error_messages: list[str] = []
    skip_messages: list[str] = []
    for entry in dataset_index.entries:
        try:
            recording = recordings[entry.recording_key]
            if isinstance(recording, InputError):
                raise recording
            clips.append(_extract_clip(recording, entry))
            loaded_entries.append(entry)
        except InputError as error:
            if _is_expected_error(error, entry, dataset_index):
                skip_messages.append(str(error))
            else:
                error_messages.append(str(error))
    # All segments of an unreadable recording report the same error, so duplicates are removed.
    error_messages = list(dict.fromkeys(error_messages))
    if error_messages and not (skip_bad and clips):
        raise UnreadableClipsError(error_messages, has_readable_clips=bool(clips))
    if not clips:
        raise InputError(f"{dataset_index.name}: contains no recordings.")
    skip_notes = [f"Skipped {message}" for message in error_messages + skip_messages]
    return Dataset(
        name=dataset_index.name,
        clips=clips,
        labels=np.array([entry.label for entry in loaded_entries]),
        columns=_build_columns(loaded_entries),
        notes=(*dataset_index.notes, *skip_notes, *_describe_assumed_frame_rates(loaded_entries, clips)),
        protocol=dataset_index.protocol,
    )


def _is_expected_error(error: InputError, entry: DatasetEntry, dataset_index: DatasetIndex) -> bool:
    """Return whether `read_entries` skips `entry` after `error` even if its argument `skip_bad` is False.

    With `entry.can_skip_non_recording`, that applies to a `NotARecordingError`. Otherwise it applies to a
    `NoPersonDetectedError` if `dataset_index.should_skip_empty` is set.
    """
    if entry.can_skip_non_recording:
        return isinstance(error, NotARecordingError)
    return dataset_index.should_skip_empty and isinstance(error, NoPersonDetectedError)


def _check_time_unit(dataset_index: DatasetIndex, recordings: dict[RecordingKey, Clip | InputError]) -> None:
    """Raise `InputError` if the segment times appear to be in minutes instead of seconds.

    That is the case if the segments are implausibly short and all end near the start of their recordings.
    """
    segment_spans = []
    for entry in dataset_index.entries:
        start, end = entry.span
        recording = recordings[entry.recording_key]
        if start is not None and end is not None and isinstance(recording, Clip):
            if end > MAX_MISREAD_END_FRACTION * recording.times[-1]:
                return
            segment_spans.append((start, end))
    if not segment_spans:
        return
    median_duration = np.median(np.diff(segment_spans))
    # In minutes.seconds notation, the digits after the point are the seconds, 00 to 59, as in 1.05 for 1 min 5 s.
    # `decimal_digit_pairs` is the fractional part of each time multiplied by 100, so it must be an integer below 60.
    decimal_digit_pairs = np.round(100 * np.array(segment_spans), 3) % 100
    is_clock_notation = np.isin(decimal_digit_pairs, range(60)).all()
    min_duration = MIN_CLOCK_NOTATION_SEGMENT_SECONDS if is_clock_notation else MIN_SEGMENT_SECONDS
    if median_duration < min_duration:
        raise InputError(
            f"{dataset_index.name}: the median segment duration is {median_duration:.2f} s and all segments are at "
            "the start of their recordings, so start and end appear to be in minutes. "
            "Write 1:05 or 65 for one minute and five seconds."
        )


def _build_columns(entries: list[DatasetEntry]) -> dict[str, Array]:
    """Build a string array, shape (n_entries,), for each metadata column that has a non-empty value."""
    column_names = dict.fromkeys(name for entry in entries for name, value in entry.columns.items() if value)
    columns = {name: np.array([entry.columns.get(name, "") for entry in entries]) for name in column_names}
    if "subject" in columns:
        columns["subject"] = _normalize_subjects(columns["subject"].tolist())
    return columns


def _normalize_subjects(subjects: list[str]) -> Array:
    """Replace identifiers that differ only in case or leading zeros with the spelling that occurs first.

    "Ana" and "ana" are one person, as are "1" and "01", and must not be in both the training and the test set.
    """
    spelling_by_sort_key: dict[tuple[tuple[int, str], ...], str] = {}
    canonical_spellings = {
        subject: spelling_by_sort_key.setdefault(tuple(make_natural_sort_key(subject)), subject)
        for subject in dict.fromkeys(subjects)
    }
    return np.array([canonical_spellings[subject] for subject in subjects])


def _describe_assumed_frame_rates(entries: list[DatasetEntry], clips: list[Clip]) -> list[str]:
    """Return one note for each default frame rate that was used, with the files that it applies to."""
    # Each inner dict is an ordered set of file names.
    filenames_by_fps: dict[str, dict[str, None]] = {}
    for entry, clip in zip(entries, clips, strict=True):
        fps_assumption = clip.get_assumption("fps")
        if fps_assumption and fps_assumption.source == "default":
            filenames_by_fps.setdefault(fps_assumption.value, {})[entry.path.name] = None
    return [
        f"Found no timestamps in {format_list(filenames, 3)}, so {fps} fps is assumed (`fps` overrides this)."
        for fps, filenames in filenames_by_fps.items()
    ]


def _read_recordings(
    entries: Sequence[DatasetEntry], options: ReadOptions, use_consensus: bool
) -> dict[RecordingKey, Clip | InputError]:
    """Read each distinct recording of `entries`, and return its clip or its error.

    With `use_consensus`, the files then vote on conventions such as the units and the up axis, in the order of
    `consensus.RESOLUTION_STAGES`. After each vote, the files whose result could change (`consensus.should_reread_file`)
    are read again with the majority's values.
    """
    recording_keys = list(dict.fromkeys(entry.recording_key for entry in entries))
    recordings = _read_in_parallel(recording_keys, options)
    if not use_consensus:
        return recordings
    conventions = dict(options.conventions)
    for assumption_kinds in consensus.RESOLUTION_STAGES:
        read_results = {
            key: read_result
            for key, read_result in recordings.items()
            if isinstance(read_result, Clip | AmbiguousConventionError)
        }
        stage_conventions = consensus.compute_consensus(list(read_results.values()), assumption_kinds)
        for file_kind, assumptions in stage_conventions.items():
            conventions[file_kind] = conventions.get(file_kind, ()) + assumptions
        options = replace(options, conventions=conventions)
        keys_to_reread = [
            key
            for key, read_result in read_results.items()
            if consensus.should_reread_file(read_result, stage_conventions)
        ]
        recordings |= _read_in_parallel(keys_to_reread, options)
    return recordings


def _read_in_parallel(
    recording_keys: list[RecordingKey], options: ReadOptions
) -> dict[RecordingKey, Clip | InputError]:
    """Read recordings in parallel, and return the clip or the error for each key."""
    read_results = map_in_parallel(
        partial(_read_recording, options, allowed_root=get_allowed_root()),
        recording_keys,
        "Reading",
        holds_gil=not any(is_video_file(path) for path, _, _ in recording_keys),
    )
    return dict(zip(recording_keys, read_results, strict=True))


def _read_recording(
    options: ReadOptions, recording_key: RecordingKey, allowed_root: Path | None = None
) -> Clip | InputError:
    """Read one recording. An `InputError` is returned instead of raised, so that the other files are still read."""
    path, depth_path, person = recording_key
    try:
        # `allowed_root` is the only directory from which the caller may read. A worker process does not inherit that
        # restriction, so the worker applies the restriction again.
        with restrict_to_directory(allowed_root) if allowed_root else nullcontext():
            return read_clip(path, depth_path, replace(options, person=person) if person else options)
    except InputError as error:
        return error


def _extract_clip(recording: Clip, entry: DatasetEntry) -> Clip:
    """Slice the segment of `entry` from `recording`, or raise `NoPersonDetectedError` if all its joints are NaN."""
    start, end = _resolve_span(recording, entry)
    clip = recording
    if end is not None and end > recording.times[-1] + END_TOLERANCE_SECONDS:
        emit_warning(
            f"{recording.name}: a segment extends past the end of the recording at {recording.times[-1]:.1f} s. "
            "Check that start and end are in seconds."
        )
    if entry.span != (None, None):
        clip = recording.between(start or 0.0, recording.times[-1] if end is None else end)
    if clip.missing == 1:
        raise NoPersonDetectedError(clip.name)
    return clip


def _resolve_span(recording: Clip, entry: DatasetEntry) -> TimeSpan:
    """Choose between `entry.span` and `entry.reinterpreted_span`.

    Excel saves a typed 0:21 (21 s) as 00:21:00 (21 min). If a time in `entry.span` is past the end of `recording`, that
    span cannot be correct, so `entry.reinterpreted_span` is returned. Otherwise both spans are possible, and
    `InputError` is raised. An entry without a `reinterpreted_span` always gives `entry.span`.
    """
    if entry.reinterpreted_span is None:
        return entry.span
    if max(time or 0 for time in entry.span) > recording.times[-1] + END_TOLERANCE_SECONDS:
        return entry.reinterpreted_span
    raise InputError(
        f"{recording.name}: all times in its manifest are whole minutes, which is ambiguous because Excel converts "
        "minutes:seconds such as 0:21 to hours:minutes. Specify start and end in seconds."
    )
