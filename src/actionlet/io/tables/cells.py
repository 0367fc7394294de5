"""Parsing of numeric table cells in any locale: decimal commas, thousands separators and missing values."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from actionlet.core.errors import InputError
from actionlet.io.numeric_text import parse_number

# The lowercase spellings of a missing value.
_MISSING_VALUE_TOKENS = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", "<na>", "-nan(ind)"}
)
# An integer with thousands separators, such as "1,500", keyed by the separator.
_GROUPED_INTEGER_PATTERNS = {
    separator: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+") for separator in ".,"
}
# A space or an apostrophe that separates thousands, as in "1 500" or "1'500".
_DIGIT_GROUP_SEPARATOR_PATTERN = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}\b)")
# A number such as "0,5", whose comma cannot be a thousands separator.
_DECIMAL_COMMA_PATTERN = re.compile(r"(?<!\d)0,\d")
# A function that converts a cell to a number, or to None if the cell is invalid.
CellParser = Callable[[str], float | None]


def is_blank(cell: str) -> bool:
    """Test whether a cell denotes a missing value.

    Parameters
    ----------
    cell
        The cell's text, without surrounding whitespace.

    Returns
    -------
    bool
        True for an empty cell, and for a token such as "NA", "null" or "-" in any letter case.
    """
    return cell.lower() in _MISSING_VALUE_TOKENS


def detect_decimal_separator(cells: Iterable[str], path: Path) -> str:
    """Detect whether numbers are written with a decimal point or a decimal comma.

    Parameters
    ----------
    cells
        The numeric cells of a table.
    path
        The source file, for the error message.

    Returns
    -------
    str
        The decimal separator, "." or ",". It is "" if no cell determines the separator, or if the cells disagree.

    Raises
    ------
    InputError
        If a cell such as "1,500" is ambiguous, and no other cell determines the separator.
    """
    decimal_separators: set[str] = set()
    ambiguous_cell = ""
    for cell in cells:
        comma_index = cell.rfind(",")
        point_index = cell.rfind(".")
        if comma_index == point_index == -1:
            continue
        last_separator = "," if comma_index > point_index else "."
        has_both_separators = min(comma_index, point_index) >= 0
        if has_both_separators or not _GROUPED_INTEGER_PATTERNS[last_separator].fullmatch(cell):
            decimal_separators.add(last_separator)
        elif last_separator == ",":
            ambiguous_cell = cell
    if ambiguous_cell and not decimal_separators:
        raise InputError(
            f"{path}: the comma in {ambiguous_cell} could be a decimal separator or a thousands separator. "
            "Save the numbers with decimal points and no thousands separators."
        )
    return decimal_separators.pop() if len(decimal_separators) == 1 else ""


def make_number_parser(cells: Iterable[str], path: Path) -> Callable[[str, str], float]:
    """Create a parser for numbers with the decimal separator that `cells` use.

    Parameters
    ----------
    cells
        The numeric cells of a table.
    path
        The source file, for error messages.

    Returns
    -------
    callable
        A function of a cell and its source location. It returns NaN for a missing value, and raises
        `InputError` for any other cell that is not a number.
    """
    thousands_separator = {",": ".", ".": ",", "": ""}[detect_decimal_separator(cells, path)]

    def parse_numeric_cell(cell: str, source_location: str) -> float:
        """Parse `cell`. `source_location` is the prefix of the error message."""
        if is_blank(cell):
            return np.nan
        number_text = _DIGIT_GROUP_SEPARATOR_PATTERN.sub("", cell).replace("\N{MINUS SIGN}", "-")
        if thousands_separator:
            number_text = number_text.replace(thousands_separator, "")
        try:
            return float(number_text.replace(",", "."))
        except ValueError:
            return parse_number(cell, source_location)

    return parse_numeric_cell
