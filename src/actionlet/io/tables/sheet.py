"""Parsing of tables with various delimiters and decimal separators, lines above the header, and empty rows."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress, repeat
from operator import itemgetter
from pathlib import Path

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError
from actionlet.io.files import read_text, wrap_read_errors
from actionlet.io.numeric_text import make_row_width_error
from actionlet.io.tables.cells import (
    _DECIMAL_COMMA_PATTERN,
    CellParser,
    make_number_parser,
)
from actionlet.io.tables.csv_writer import _FORMULA_PATTERN
from actionlet.io.tables.workbook import iter_worksheets_as_csv

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
# The number of leading rows that are searched for a header. Motion capture programs write about 12 rows of metadata
# (title rows) above the header.
MAX_TITLE_ROWS = 100
_DELIMITERS = ",;\t| "

# A row's 1-based line number in the file, and its cells.
Row = tuple[int, list[str]]


@dataclass
class Sheet:
    """A table's header and its unparsed lines. A worksheet is stored as the equivalent CSV text.

    Attributes
    ----------
    path
        The source file.
    header
        The column names, without surrounding whitespace.
    delimiter
        The character between cells.
    title_lines
        The lines above the header.
    header_line
        The unparsed line of the header.
    body_lines
        The lines below the header, with their line terminators.
    first_line_number
        The 1-based line number of `body_lines[0]` in the file.
    """

    path: Path
    header: list[str]
    delimiter: str
    title_lines: list[str]
    header_line: str
    body_lines: list[str]
    first_line_number: int

    @cached_property
    def column_keys(self) -> list[str]:
        """The column names, as `normalize_column_name` returns them."""
        return [normalize_column_name(column_name) for column_name in self.header]

    @cached_property
    def column_count(self) -> int:
        """The number of columns, excluding trailing columns without a name."""
        return max(column_number for column_number, column_name in enumerate(self.header, 1) if column_name)

    def find_column(self, *candidate_keys: str) -> int | None:
        """Find a column by its normalised name.

        Parameters
        ----------
        *candidate_keys
            Normalised column names, in order of preference.

        Returns
        -------
        int or None
            The column index of the first candidate in `column_keys`, or None if there is none.

        Raises
        ------
        InputError
            If several columns have that name.
        """
        for column_key in candidate_keys:
            if self.column_keys.count(column_key) > 1:
                raise InputError(f"{self.path}: has more than one column named {column_key}.")
            if column_key in self.column_keys:
                return self.column_keys.index(column_key)
        return None

    def format_location(self, line_number: int) -> str:
        """Format a source location for an error message.

        Parameters
        ----------
        line_number
            A 1-based line number in the file.

        Returns
        -------
        str
            The path and the line number, such as "labels.csv, line 3".
        """
        return f"{self.path}, line {line_number}"

    def iter_raw_rows(self) -> Iterator[Row]:
        """Yield the line number and the cells of each non-empty row, without checking its length."""
        csv_reader = csv.reader(self.body_lines, delimiter=self.delimiter, skipinitialspace=True)
        with wrap_read_errors(self.path, "a table"):
            for row in csv_reader:
                cells = [cell.strip() for cell in row]
                # A file that was concatenated from several files repeats its header, so rows equal to `self.header`
                # are skipped.
                if any(cells) and cells != self.header:
                    yield self.first_line_number - 1 + csv_reader.line_num, cells

    def read_rows(self) -> list[Row]:
        """Return the non-empty rows as text, with one cell per header column.

        The leading apostrophe that `escape_formula` adds to a cell is removed.
        """
        rows = []
        header_length = len(self.header)
        for line_number, cells in self.iter_raw_rows():
            if any(cells[header_length:]):
                raise make_row_width_error(
                    self.format_location(line_number), header_length, len(cells), is_last_row=False
                )
            cells = [cell[1:] if cell[:1] == "'" and _FORMULA_PATTERN.match(cell) else cell for cell in cells]
            # Editors omit the empty cells at the end of a row, so a short row is padded.
            rows.append((line_number, (cells + [""] * header_length)[:header_length]))
        return rows

    def read_numeric_columns(
        self, column_indices: Sequence[int], cell_parsers: Mapping[int, CellParser] | None = None
    ) -> Array:
        """Parse columns as numbers.

        Parameters
        ----------
        column_indices
            The columns to parse, in the order of the result.
        cell_parsers
            A parser for each column that contains text instead of numbers, by column index.

        Returns
        -------
        ndarray
            Shape (n_rows, len(column_indices)), with NaN for missing values.
        """
        cell_parsers = cell_parsers or {}
        if not cell_parsers and (parsed_values := self._parse_with_loadtxt(column_indices)) is not None:
            return parsed_values
        numeric_cells = (
            cells[column_index]
            for _, cells in self._iter_validated_rows()
            for column_index in column_indices
            if column_index not in cell_parsers
        )
        parse_numeric_cell = make_number_parser(numeric_cells, self.path)
        parsed_rows = (
            [
                cell_parsers[column_index](cells[column_index])
                if column_index in cell_parsers
                else parse_numeric_cell(cells[column_index], self.format_location(line_number))
                for column_index in column_indices
            ]
            for line_number, cells in self._iter_validated_rows()
        )
        return np.fromiter(parsed_rows, np.dtype((np.float64, (len(column_indices),))))

    def read_text_column(self, column_index: int) -> list[str]:
        """Read one column as text.

        Parameters
        ----------
        column_index
            The column to read.

        Returns
        -------
        list of str
            One cell for each row that `read_numeric_columns` returns, in the same order.
        """
        lines = self._rectangular_lines
        if lines and not self._has_quotes:
            split_lines = map(str.split, lines, repeat(self.delimiter), repeat(column_index + 1))
            return list(map(str.strip, map(itemgetter(column_index), split_lines)))
        return [cells[column_index] for _, cells in self._iter_validated_rows()]

    @cached_property
    def _has_quotes(self) -> bool:
        """Whether any body line contains a double quote."""
        return any(map(str.__contains__, self.body_lines, repeat('"')))

    @cached_property
    def _rectangular_lines(self) -> list[str]:
        """The non-empty body lines, for the fast paths that split lines without the `csv` module.

        The list is empty if a line's delimiter count differs from the header's, if the header is repeated,
        or if the delimiter is a space.
        """
        delimiter = self.delimiter
        stripped_lines = map(str.strip, self.body_lines, repeat(delimiter + " \t\r\n"))
        lines = list(compress(self.body_lines, stripped_lines))
        delimiter_counts = set(map(str.count, lines, repeat(delimiter)))
        is_rectangular = delimiter_counts == {len(self.header) - 1} and self.header_line not in lines[1:]
        return lines if is_rectangular and delimiter != " " else []

    def _iter_validated_rows(self) -> Iterator[Row]:
        """Yield the non-empty rows. Raise `InputError` for a row with too few or too many cells."""
        for line_number, cells in self.iter_raw_rows():
            if len(cells) < self.column_count or any(cells[len(self.header) :]):
                following_lines = self.body_lines[line_number - self.first_line_number + 1 :]
                is_last_row = not any(line.strip() for line in following_lines)
                raise make_row_width_error(
                    self.format_location(line_number), self.column_count, len(cells), is_last_row
                )
            yield line_number, cells

    def _parse_with_loadtxt(self, column_indices: Sequence[int]) -> Array | None:
        """Parse columns with `np.loadtxt`, or return None if they need the slower per-cell parser."""
        lines = self._rectangular_lines
        if not lines:
            return None
        if self.delimiter != "," and any("," in line for line in lines):
            # Commas are converted to decimal points only if they cannot be thousands separators: no line contains a
            # point, and a number such as "0,5" occurs.
            if any("." in line for line in lines) or not _DECIMAL_COMMA_PATTERN.search("".join(lines[:50])):
                return None
            lines = [line.replace(",", ".") for line in lines]
        with suppress(ValueError):
            return np.loadtxt(
                _fill_empty_cells(lines, self.delimiter),
                delimiter=self.delimiter,
                usecols=column_indices,
                ndmin=2,
                comments=None,
                quotechar='"',
            )
        return None


def _fill_empty_cells(lines: list[str], delimiter: str) -> list[str]:
    """Write "nan" in each empty cell that follows a delimiter, because `np.loadtxt` rejects empty cells."""
    empty_cell = delimiter * 2
    nan_cell = f"{delimiter}nan{delimiter}"
    empty_cell_endings = (delimiter, delimiter + "\n", delimiter + "\r\n", delimiter + "\r")
    # Adjacent empty cells share a delimiter, so one call of `replace` fills only every second cell.
    return [
        (line.rstrip("\r\n") + delimiter).replace(empty_cell, nan_cell).replace(empty_cell, nan_cell)
        if empty_cell in line or line.endswith(empty_cell_endings)
        else line
        for line in lines
    ]


@lru_cache(maxsize=4096)
def normalize_column_name(column_name: str) -> str:
    """Convert a column name to a key that is independent of case, spacing and punctuation.

    Parameters
    ----------
    column_name
        The name as the file spells it, such as "Start time (s)".

    Returns
    -------
    str
        Its lowercase words joined by underscores, such as "start_time_s".
    """
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", column_name).casefold()))


def find_sheet(
    path: Path, is_header: Callable[[list[str]], bool], is_valid_sheet: Callable[[Sheet], bool] = bool
) -> Sheet | None:
    """Find a table in a file, by testing each of its first `MAX_TITLE_ROWS` lines with each delimiter.

    Parameters
    ----------
    path
        A text file or a workbook. The worksheets of a workbook are searched in order.
    is_header
        A predicate that tests whether the cells of a line are the header.
    is_valid_sheet
        A predicate that can reject the table under a matching header. By default every table is accepted.

    Returns
    -------
    Sheet or None
        The first table that satisfies both predicates, or None.
    """
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    for text in iter_worksheets_as_csv(path) if is_workbook else [read_text(path)]:
        lines = text.splitlines(keepends=True)
        for line_index, line in enumerate(lines[:MAX_TITLE_ROWS]):
            for delimiter in _rank_delimiters(line):
                with wrap_read_errors(path, "a table"):
                    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                header = [cell.strip() for cell in cells]
                if any(header) and is_header(header):
                    sheet = Sheet(
                        path=path,
                        header=header,
                        delimiter=delimiter,
                        title_lines=lines[:line_index],
                        header_line=line,
                        body_lines=lines[line_index + 1 :],
                        first_line_number=line_index + 2,
                    )
                    if is_valid_sheet(sheet):
                        return sheet
    return None


def _rank_delimiters(line: str) -> list[str]:
    """Return the delimiters that occur in `line` by descending frequency, with the space always last."""
    delimiters = (delimiter for delimiter in _DELIMITERS if delimiter in line)
    return sorted(delimiters, key=lambda delimiter: (delimiter == " ", -line.count(delimiter)))
