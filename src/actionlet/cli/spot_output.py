"""The output of the spot command: events or frames as a table, CSV or JSON, and the manifest file."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from actionlet.cli.output import print_csv_row, print_json, print_line

if TYPE_CHECKING:
    from actionlet.spotting.events import Event, Frame

type OutputFormat = Literal["table", "csv", "json"]
type ResultCallback = Callable[[Event | Frame], None]

# The attributes of `Event` and `Frame` that are output. They are also the CSV columns and the JSON keys.
_EVENT_FIELDS = ("label", "start", "end", "probability", "person")
_FRAME_FIELDS = ("time", "label", "progress", "probability", "person")
# The tables have fixed column widths, because a live feed's rows are printed before the later rows are known.
_EVENT_TABLE_HEADER = "    start       end  confidence  person  label"
_EVENT_ROW_TEMPLATE = "{start:9.2f} {end:9.2f}  {probability:10.0%}  {person:6}  {label}"
_FRAME_TABLE_HEADER = "     time  progress  confidence  person  label"
_FRAME_ROW_TEMPLATE = "{time:9.2f}  {progress:8.0%}  {probability:10.0%}  {person:6}  {label}"
# The number of decimal digits to which times, probabilities and other scores are rounded.
_DECIMAL_DIGIT_COUNT = 4


class SpottingPrinter:
    """Print spotting results one at a time, as they become available.

    Parameters
    ----------
    should_print_frames
        If True, print one row per frame. If False, print one row per event.
    output_format
        The format of the rows. The CSV output of events is a valid manifest (a table of paths, time ranges and labels
        that `load_dataset` reads).
    recording_path
        The recording, for the manifest's path column.
    depth_path
        The recording's separate depth video, if any, for the manifest's depth column.
    """

    def __init__(
        self,
        should_print_frames: bool,
        output_format: OutputFormat,
        recording_path: Path,
        depth_path: Path | None,
    ) -> None:
        self.should_print_frames = should_print_frames
        self._output_format = output_format
        # A live source, such as "-" or "camera:0", is not a file and has no absolute path.
        self._path_cell = str(recording_path.absolute() if recording_path.exists() else recording_path)
        self._depth_cell = str(depth_path.absolute()) if depth_path else None
        self._event_counts: Counter[str] = Counter()
        self._is_header_printed = False

    def print_results(self, results: Iterable[Event | Frame], send_result: ResultCallback) -> None:
        """Print results, preceded by the header on the first call.

        Parameters
        ----------
        results
            The events and frames. If `should_print_frames` is set, events are counted but not printed.
        send_result
            A function that is called with each result before it is printed.
        """
        from actionlet.spotting.events import Event

        if not self._is_header_printed:
            self._print_header()
            self._is_header_printed = True
        for result in results:
            send_result(result)
            if isinstance(result, Event):
                self._event_counts[str(result.label)] += 1
                if not self.should_print_frames:
                    novelty = round(result.novelty, _DECIMAL_DIGIT_COUNT)
                    self._print_row(_get_fields(result, _EVENT_FIELDS), _EVENT_ROW_TEMPLATE, novelty=novelty)
            else:
                self._print_row(_get_fields(result, _FRAME_FIELDS), _FRAME_ROW_TEMPLATE)

    def print_summary(self) -> None:
        """Print the number of events of each class, if the output format is "table"."""
        if self._output_format == "table":
            summary = ", ".join(
                f"{label}: {event_count}" for label, event_count in self._event_counts.most_common()
            )
            print_line("\n" + (summary or "No events."))

    def _print_header(self) -> None:
        """Print the column names. JSON output has no header."""
        if self._output_format == "table":
            print_line(_FRAME_TABLE_HEADER if self.should_print_frames else _EVENT_TABLE_HEADER)
        elif self._output_format == "csv" and self.should_print_frames:
            print_csv_row(_FRAME_FIELDS)
        elif self._output_format == "csv":
            print_csv_row(_build_manifest_header(has_depth=self._depth_cell is not None))

    def _print_row(self, fields: dict[str, object], row_template: str, **json_only_fields: float) -> None:
        """Print one result's `fields`, and flush stdout so that a consumer of a live feed receives them at once."""
        if self._output_format == "json":
            print_json(**fields, **json_only_fields)
        elif self._output_format == "csv" and self.should_print_frames:
            print_csv_row(list(fields.values()))
        elif self._output_format == "csv":
            print_csv_row(_build_manifest_row(fields, self._path_cell, self._depth_cell))
        else:
            cells = {name: "-" if value is None else value for name, value in fields.items()}
            print_line(row_template.format_map(cells))
        sys.stdout.flush()


def write_manifest(
    events: list[Event], manifest_path: Path, recording_path: Path, depth_path: Path | None
) -> None:
    """Write events as a manifest, with paths relative to the manifest's directory.

    Parameters
    ----------
    events
        The events, one per row.
    manifest_path
        The CSV file to write.
    recording_path
        The recording that contains the events.
    depth_path
        The recording's separate depth video, if any.
    """
    from actionlet.core.atomic import write_atomically
    from actionlet.io.tables.csv_writer import format_csv

    manifest_directory = manifest_path.resolve().parent
    path_cell = _format_relative_path(recording_path, manifest_directory)
    depth_cell = _format_relative_path(depth_path, manifest_directory) if depth_path else None
    header = _build_manifest_header(has_depth=depth_cell is not None)
    rows = [_build_manifest_row(_get_fields(event, _EVENT_FIELDS), path_cell, depth_cell) for event in events]
    write_atomically(manifest_path, format_csv([header, *rows]).encode())


def _format_relative_path(path: Path, base_directory: Path) -> str:
    """Return `path` relative to `base_directory` if that is possible, and otherwise as an absolute path."""
    # On Windows, `relpath` raises ValueError for a path on another drive.
    with suppress(ValueError):
        return os.path.relpath(path.resolve(), base_directory)
    return str(path.resolve())


def _build_manifest_header(has_depth: bool) -> list[object]:
    """Return the column names of a manifest of events, with a "depth" column if `has_depth` is True."""
    header: list[object] = ["path", *_EVENT_FIELDS]
    return [*header, "depth"] if has_depth else header


def _build_manifest_row(
    event_fields: dict[str, object], path_cell: str, depth_cell: str | None
) -> list[object]:
    """Return one event's cells, in the column order of `_build_manifest_header`."""
    row = [path_cell, *event_fields.values()]
    return row if depth_cell is None else [*row, depth_cell]


def _get_fields(result: Event | Frame, field_names: tuple[str, ...]) -> dict[str, object]:
    """Return the attributes `field_names` of `result`, with the numeric ones rounded."""
    return {
        name: getattr(result, name)
        if name in ("label", "person")
        else round(getattr(result, name), _DECIMAL_DIGIT_COUNT)
        for name in field_names
    }
