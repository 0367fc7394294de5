"""Conversion of spreadsheet workbooks to CSV text, so that workbooks and text files share one parser."""

import csv
import io
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from actionlet.io.files import wrap_read_errors


def iter_worksheets_as_csv(path: Path) -> Iterator[str]:
    """Convert each worksheet of a workbook to CSV text.

    Parameters
    ----------
    path
        An Excel or OpenDocument workbook.

    Yields
    ------
    str
        One worksheet, including its leading empty rows and columns.
    """
    from python_calamine import CalamineWorkbook

    with wrap_read_errors(path, "a workbook"), CalamineWorkbook.from_path(path) as workbook:
        for worksheet_name in workbook.sheet_names:
            worksheet = workbook.get_sheet_by_name(worksheet_name, load_merged_cells=False)
            rows = worksheet.to_python(skip_empty_area=False)
            csv_buffer = io.StringIO()
            csv.writer(csv_buffer).writerows(map(_convert_to_displayed_value, row) for row in rows)
            yield csv_buffer.getvalue()


def _convert_to_displayed_value(cell: object) -> object:
    """Convert a duration to H:MM:SS and an integral float to an int, as a spreadsheet displays them."""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    # A workbook stores every number as a float, so the label 1 is read as 1.0.
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
