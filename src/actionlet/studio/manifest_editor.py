"""Row-level edits of a manifest: the table, such as labels.csv, that lists recordings and their labels.

Every edit takes a file lock and rereads the manifest before writing, so concurrent edits do not overwrite each other.
"""

import codecs
import hashlib
import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from actionlet.core.atomic import write_atomically
from actionlet.core.cache import get_cache_directory
from actionlet.core.errors import InputError
from actionlet.datasets.entries import DatasetEntry
from actionlet.datasets.manifest.columns import find_non_numeric_columns, resolve_manifest_columns
from actionlet.datasets.manifest.reader import find_manifest, parse_manifest_entries, read_manifest_sheet
from actionlet.datasets.manifest.times import get_numeric_time_cells
from actionlet.io.tables.cells import detect_decimal_separator
from actionlet.io.tables.csv_writer import escape_formula, format_csv
from actionlet.io.tables.sheet import WORKBOOK_SUFFIXES, Sheet, normalize_column_name
from actionlet.io.timestamps import parse_time_unit

# The length limit of the `label`, `subject` and `person` of a `Segment`. It rejects accidentally pasted long text.
MAX_FIELD_CHARACTERS = 200


@dataclass(frozen=True)
class Segment:
    """One row of the manifest: a labelled time span of a recording.

    Attributes
    ----------
    path
        The recording's path, relative to the manifest's directory unless the recording is outside that directory.
    label
        The class. It is empty in a row that holds only metadata of the recording.
    start, end
        The time span in seconds. None means the start or the end of the recording.
    subject
        The identifier of the performer, or "".
    person
        The identifier of the tracked person in a recording of several people, or "".
    raw_cells
        The row's text in the file, by column name, so that an undo restores it exactly. It is empty for a new or
        edited segment, and is ignored in comparisons.
    """

    path: str
    label: str
    start: float | None = None
    end: float | None = None
    subject: str = ""
    person: str = ""
    raw_cells: dict[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class SegmentChange:
    """The insertion, update or deletion of one manifest row.

    Attributes
    ----------
    before
        The existing row, or None to insert a row.
    after
        The new content, or None to delete the row.
    """

    before: Segment | None = None
    after: Segment | None = None


class ManifestEditor:
    """Reads and edits the manifest of a directory, preserving its format and any additional columns.

    Parameters
    ----------
    directory
        The directory of recordings. It need not contain a manifest yet.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        # The lock is a file, because several studio processes may edit the same directory.
        self._lock = FileLock(get_cache_directory("locks") / hashlib.sha256(bytes(directory)).hexdigest())

    @property
    def path(self) -> Path:
        """The existing manifest, or the labels.csv that the first edit creates."""
        return find_manifest(self.directory) or self.directory / "labels.csv"

    def read_entries(self) -> list[DatasetEntry]:
        """Read the manifest's rows as data set entries."""
        return parse_manifest_entries(self._read_sheet())

    def read_segments(self) -> list[Segment]:
        """Read the manifest's rows as segments that include their `raw_cells`."""
        sheet = self._read_sheet()
        return [
            self._build_segment(entry, raw_cells=dict(zip(sheet.header, cells, strict=False)))
            for entry, (_, cells) in zip(parse_manifest_entries(sheet), sheet.iter_raw_rows(), strict=True)
        ]

    def format_relative_path(self, path: Path) -> str:
        """Format a path as it appears in `Segment.path`.

        Parameters
        ----------
        path
            The path of a recording.

        Returns
        -------
        str
            `path` with forward slashes, relative to `directory` if `path` is inside `directory`.
        """
        return (path.relative_to(self.directory) if path.is_relative_to(self.directory) else path).as_posix()

    def apply_changes(self, changes: list[SegmentChange]) -> None:
        """Apply changes to the manifest atomically: if any change fails, the file is not modified.

        Parameters
        ----------
        changes
            The row insertions, updates and deletions, which are applied in list order.

        Raises
        ------
        InputError
            If the manifest is a workbook, a `before` row is not in the manifest, or an `after` row is invalid.
        """
        with self._lock:
            path = self.path
            if path.suffix.lower() in WORKBOOK_SUFFIXES:
                raise InputError(
                    f"{path.name}: the studio does not write workbooks. Replace it with a CSV file named labels.csv."
                )
            original_content = _read_optional_file(path)
            sheet = self._read_sheet()
            edited_table = self._build_edited_table(sheet, changes)
            csv_text = format_csv(edited_table, sheet.delimiter, should_escape_formulas=False)
            content = ("".join(sheet.title_lines) + csv_text).encode()
            if _read_optional_file(path) != original_content:
                raise InputError(f"{path.name}: was modified by another program during the save. Try again.")
            # Without a byte order mark, Excel decodes UTF-8 as Windows-1252, which corrupts non-ASCII characters. ASCII
            # is identical in both encodings, so ASCII `content` needs no mark.
            write_atomically(path, content if content.isascii() else codecs.BOM_UTF8 + content)

    def _build_edited_table(self, sheet: Sheet, changes: list[SegmentChange]) -> list[list[str]]:
        """Return the header and the rows of `sheet` with `changes` applied."""
        header = list(sheet.header)
        # A text cell that resembles a spreadsheet formula is escaped with a leading apostrophe, as in '=A1.
        # `iter_raw_rows` keeps that apostrophe, whereas `read_rows` removes it. Copying the raw cells therefore writes
        # both real formulas and escaped text back unchanged.
        rows = [cells[: len(sheet.header)] for _, cells in sheet.iter_raw_rows()]
        non_numeric_columns = find_non_numeric_columns(sheet)
        decimal_separator = _infer_decimal_separator(sheet, non_numeric_columns)
        # `segments[i]` is the parsed form of `rows[i]`, or None while a new row is being inserted.
        segments: list[Segment | None] = [
            self._build_segment(entry, raw_cells={}) for entry in parse_manifest_entries(sheet)
        ]
        for change in changes:
            if change.before is None:
                existing_rows = list(zip(segments, rows, strict=True))
                rows.append(_create_row(change.after, header, existing_rows, non_numeric_columns))
                segments.append(None)
                row_index = len(rows) - 1
            elif change.before in segments:
                row_index = segments.index(change.before)
            else:
                raise InputError(
                    f"The segment {change.before.label} was changed elsewhere. The page now shows the current rows."
                )
            if change.after:
                _validate_segment(change.after)
                _update_row(
                    rows[row_index],
                    header,
                    before=segments[row_index],
                    after=change.after,
                    decimal_separator=decimal_separator,
                    non_numeric_columns=non_numeric_columns,
                )
                segments[row_index] = change.after
            else:
                del rows[row_index], segments[row_index]
        return [header, *(_pad_row(row, len(header)) for row in rows)]

    def _read_sheet(self) -> Sheet:
        """Read the manifest. A missing or empty file gives a sheet with the default header and no rows."""
        path = self.path
        if not path.exists() or not path.stat().st_size:
            return Sheet(
                path,
                header=["path", "label", "start", "end"],
                delimiter=",",
                title_lines=[],
                header_line="",
                body_lines=[],
                first_line_number=2,
            )
        if (sheet := read_manifest_sheet(path)) is None:
            raise InputError(f"{path.name}: has no header with the columns path and label.")
        return sheet

    def _build_segment(self, entry: DatasetEntry, raw_cells: dict[str, str]) -> Segment:
        """Convert `entry` to a segment. Times are rounded to milliseconds, like `roundTime` in static/store.js."""
        start, end = (None if time is None else round(time, 3) for time in entry.span)
        return Segment(
            path=self.format_relative_path(entry.path),
            label=entry.label,
            start=start,
            end=end,
            subject=entry.columns.get("subject", ""),
            person=entry.person or "",
            raw_cells=raw_cells,
        )


def _read_optional_file(path: Path) -> bytes | None:
    """Return the content of `path`, or None if it does not exist."""
    return path.read_bytes() if path.exists() else None


def _pad_row(row: list[str], column_count: int) -> list[str]:
    """Return a copy of `row`, extended with empty cells to `column_count`."""
    return row + [""] * (column_count - len(row))


def _validate_segment(segment: Segment) -> None:
    """Raise InputError unless `segment` has finite, ordered times and short, printable text fields."""
    for field_name, time in (("start", segment.start), ("end", segment.end)):
        if time is not None and not math.isfinite(time):
            raise InputError(f"A segment's {field_name} must be finite, got {time}.")
    if segment.start is not None and segment.end is not None and segment.end < segment.start:
        raise InputError(
            f"A segment must end after it starts, got start {segment.start:g} s and end {segment.end:g} s."
        )
    for field_name in ("label", "subject", "person"):
        text = getattr(segment, field_name)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise InputError(
                f"A segment's {field_name} must have at most {MAX_FIELD_CHARACTERS} characters, got {len(text)}."
            )
        if not text.isprintable():
            raise InputError(f"A segment's {field_name} must be one line of printable text, got {text!r}.")


def _infer_decimal_separator(sheet: Sheet, non_numeric_columns: set[int]) -> str:
    """Return the decimal separator of the times in `sheet`.

    New times must use the same separator: if any row has a decimal comma, the manifest reader treats the period
    as a thousands separator, and parses 1.250 as 1250.
    """
    column_indices = resolve_manifest_columns(sheet.header, non_numeric_columns)
    time_cells = get_numeric_time_cells(sheet.read_rows(), column_indices)
    has_period = any("." in cell for cell in time_cells)
    default_separator = "," if sheet.delimiter == ";" and not has_period else "."
    return detect_decimal_separator(time_cells, sheet.path) or default_separator


def _create_row(
    segment: Segment | None,
    header: list[str],
    existing_rows: list[tuple[Segment | None, list[str]]],
    non_numeric_columns: set[int],
) -> list[str]:
    """Return the initial cells of the row to insert for `segment`.

    If `segment` has `raw_cells`, it is a deleted row that an undo restores, and those cells are returned. Otherwise,
    a cell is copied from the `existing_rows` of the same recording if they have exactly one distinct non-empty value
    in that column, such as the path of the depth video. The label, times and probability are never copied.
    """
    if segment and segment.raw_cells:
        return [segment.raw_cells.get(column_name, "") for column_name in header]
    recording_rows = [
        (existing_segment.label, _pad_row(row, len(header)))
        for existing_segment, row in existing_rows
        if existing_segment and segment and existing_segment.path == segment.path
    ]
    # An unlabelled row holds the metadata of the entire recording. If the recording has such rows, values are inherited
    # only from them, and the labelled rows are ignored.
    metadata_rows = [row for label, row in recording_rows if not label]
    source_rows = metadata_rows or [row for _, row in recording_rows]
    per_segment_columns = {
        column_index
        for field_name, column_index in resolve_manifest_columns(header, non_numeric_columns).items()
        if field_name in ("label", "start", "end", "duration")
    }
    cells = []
    for column_index, column_name in enumerate(header):
        distinct_values = {row[column_index] for row in source_rows} - {""}
        # `actionlet spot` writes a "probability" column, which describes one segment and must not be inherited.
        is_per_segment = (
            column_index in per_segment_columns or normalize_column_name(column_name) == "probability"
        )
        cells.append(distinct_values.pop() if len(distinct_values) == 1 and not is_per_segment else "")
    return cells


def _update_row(
    row: list[str],
    header: list[str],
    *,
    before: Segment | None,
    after: Segment,
    decimal_separator: str,
    non_numeric_columns: set[int],
) -> None:
    """Write the fields that differ between `before` and `after` to `row`, in the manifest's time unit.

    A column that is needed and missing is appended to `header`. `row` and `header` are modified in place.
    """
    changed_fields = {
        field_name: getattr(after, field_name)
        for field_name in ("path", "label", "start", "end", "subject", "person")
        if not before or after.raw_cells or getattr(after, field_name) != getattr(before, field_name)
    }
    column_indices = resolve_manifest_columns(header, non_numeric_columns)
    if "duration" in column_indices and changed_fields.keys() & {"start", "end"} and after.start is not None:
        changed_fields["duration"] = None if after.end is None else after.end - after.start
        if "end" not in column_indices:
            changed_fields.pop("end", None)
    for field_name, value in changed_fields.items():
        if field_name not in column_indices and value not in (None, ""):
            header.append(field_name)
            column_indices = resolve_manifest_columns(header, non_numeric_columns)
        if (column_index := column_indices.get(field_name)) is None:
            continue
        row[:] = _pad_row(row, len(header))
        column_name = header[column_index]
        if column_name in after.raw_cells:
            row[column_index] = after.raw_cells[column_name]
        elif isinstance(value, str):
            text = value if field_name == "path" else unicodedata.normalize("NFC", value.strip())
            row[column_index] = escape_formula(text)
        else:
            row[column_index] = _format_time_cell(value, column_name, decimal_separator)


def _format_time_cell(time_seconds: float | None, column_name: str, decimal_separator: str) -> str:
    """Format `time_seconds` in the unit that `column_name` declares, which defaults to seconds."""
    if time_seconds is None:
        return ""
    seconds_per_unit = parse_time_unit(normalize_column_name(column_name)) or 1
    # A thousands separator is followed by exactly three digits, so the manifest reader could parse "1.250" as 1250.
    # With four decimals, as in "1.2500", the separator can only be a decimal separator.
    return f"{time_seconds / seconds_per_unit:.4f}".replace(".", decimal_separator)
