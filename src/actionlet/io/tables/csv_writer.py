"""Formatting of rows as CSV that spreadsheets open without evaluating text as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# The start of a cell that a spreadsheet evaluates as a formula, after any apostrophes that already escape it.
_FORMULA_PATTERN = re.compile(r"'*[=+\-@\t\r]")


def escape_formula[Cell](cell: Cell) -> Cell | str:
    """Prevent a spreadsheet from evaluating a cell as a formula. `Sheet.read_rows` reverses this.

    Parameters
    ----------
    cell
        A value to write. Only strings are changed.

    Returns
    -------
    object
        `cell`, with a leading apostrophe if it starts like a formula.
    """
    return "'" + cell if isinstance(cell, str) and _FORMULA_PATTERN.match(cell) else cell


def format_csv(
    rows: Iterable[Sequence[object]], delimiter: str = ",", should_escape_formulas: bool = True
) -> str:
    """Format rows as CSV text.

    Parameters
    ----------
    rows
        The cells of each row.
    delimiter
        The character between cells.
    should_escape_formulas
        True to apply `escape_formula` to each cell, and False to write the cells unchanged.

    Returns
    -------
    str
        The rows, each terminated by a line feed.
    """
    csv_buffer = io.StringIO()
    csv.writer(csv_buffer, delimiter=delimiter, lineterminator="\n").writerows(
        map(escape_formula, row) if should_escape_formulas else row for row in rows
    )
    return csv_buffer.getvalue()
