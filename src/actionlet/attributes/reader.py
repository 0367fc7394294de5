"""Loading of attribute tables and relation graphs, from users' files and for the three data sets of DAAL."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from actionlet.attributes.table import AttributeTable, find_name_index, normalize_name
from actionlet.core import Array
from actionlet.core.errors import InputError, emit_warning, format_list
from actionlet.io.tables.sheet import Row, Sheet, find_sheet

# The prefix of each data set's file names in the `published` directory.
FILE_PREFIXES_BY_DATASET = {
    "MSR-Action3D": "msr-action3d",
    "UTKinect": "utkinect",
    "MSR Action Pairs": "action-pairs",
}
# Upper limit on a table's row count and on its column count, because the time to match names is quadratic in their
# number. For comparison, the largest included table has 30 attributes.
MAX_NAME_COUNT = 2000
# Headers of the column that holds the row names.
_NAME_COLUMN_KEYS = ("action", "actions", "class", "label", "attribute", "attributes")
# Headers of free-text columns, which are ignored.
_COMMENT_COLUMN_KEYS = ("note", "notes", "comment", "comments", "description")
# Cross symbols. They mean present in a table that has only crosses and empty cells, but absent in a table that also has
# a value such as a tick or 1 (see `_parse_attribute_matrix`).
_CROSS_SYMBOLS = ["✗", "✘", "❌", "\N{MULTIPLICATION SIGN}"]
# Space-separated cell values that mean present. A spreadsheet writes TRUE in the language of its locale.
_TRUE_TOKENS = (
    "1 +1 + x ✓ ✔ ✔️ ✅ ☑ √ y yes t true wahr vrai verdadero vero verdadeiro waar ja oui si sí sì sim"
)
# Space-separated cell values that mean absent, as an empty cell does.
_FALSE_TOKENS = "0 -1 - \N{EN DASH} ☐ n no f false falsch faux falso onwaar nein nee non não na n/a #n/a nan"
# Whether a cell means present (True) or absent (False), for each valid result of `_normalize_cell`.
_BOOLEANS_BY_TOKEN = {
    **dict.fromkeys([*_TRUE_TOKENS.split(), *_CROSS_SYMBOLS], True),
    **dict.fromkeys(["", *_FALSE_TOKENS.split()], False),
}


def load_published_table(dataset_name: str) -> AttributeTable | None:
    """Load the attribute table and relation graph that the package includes for a public data set.

    Parameters
    ----------
    dataset_name
        The `name` of a data set, such as "UTKinect".

    Returns
    -------
    AttributeTable or None
        None if `dataset_name` is not in `FILE_PREFIXES_BY_DATASET`.
    """
    if dataset_name not in FILE_PREFIXES_BY_DATASET:
        return None
    published_directory = Path(__file__).parent / "published"
    file_prefix = FILE_PREFIXES_BY_DATASET[dataset_name]
    attribute_table = load_attributes(
        published_directory / f"{file_prefix}-attributes.csv",
        published_directory / f"{file_prefix}-graph.csv",
    )
    return replace(attribute_table, name=f"the attribute table of {dataset_name}")


def load_attributes(
    path: str | Path, graph: str | Path | None = None, *, classes: Iterable[object] = ()
) -> AttributeTable:
    """Load a table that has one row per action and one column per attribute.

    Parameters
    ----------
    path
        A CSV file or a workbook, with 1 or x under the attributes that each action has.
    graph
        A file in which each row lists attributes that are all related to each other.
    classes
        The class labels, used to detect a transposed table. The table is read as transposed if more labels occur in
        the header than in the row names or, in a tie, if the column of row names is headed "attribute".

    Returns
    -------
    AttributeTable
        The table, with the relations from `graph`.

    Examples
    --------
    >>> table = load_attributes("attributes.csv")
    >>> table.attributes
    ('arm motion', 'leg motion', 'torso downward motion', 'repeated')
    >>> table.marks.shape  # (n_classes, n_attributes)
    (5, 4)
    """
    path = Path(path)
    sheet = find_sheet(path, _is_header, _is_followed_by_data_row)
    if sheet is None:
        raise InputError(
            f"{path}: expected a header of attribute names, then one row per action with 1 or x under its attributes."
        )
    if _is_name_header_missing(sheet):
        sheet = replace(sheet, header=["", *sheet.header])
    rows = [
        (line_number, cells)
        for line_number, cells in sheet.read_rows()
        if not cells[0].startswith("#") or any(cells[1:])
    ]
    name_column, value_columns = _classify_columns(sheet, rows)
    attribute_matrix = _parse_attribute_matrix(sheet, rows, value_columns, path)
    column_names = tuple(sheet.header[column] for column in value_columns)
    row_names = tuple(cells[name_column] for _, cells in rows)
    _validate_names(column_names, path)
    _validate_names(row_names, path)
    if _is_transposed(column_names, row_names, sheet.header[name_column], classes):
        attribute_table = AttributeTable(column_names, row_names, attribute_matrix.T, name=str(path))
    else:
        attribute_table = AttributeTable(row_names, column_names, attribute_matrix, name=str(path))
    return (
        attribute_table
        if graph is None
        else replace(attribute_table, relations=_load_relations(Path(graph), attribute_table))
    )


def _classify_columns(sheet: Sheet, rows: list[Row]) -> tuple[int, list[int]]:
    """Return the index of the column of row names, and the indices of the columns of boolean values."""
    cells_by_column = [[cells[column] for _, cells in rows] for column in range(len(sheet.header))]
    used_columns = [
        column for column, name in enumerate(sheet.header) if name or any(cells_by_column[column])
    ]
    text_columns = [column for column in used_columns if _is_mostly_text(cells_by_column[column])]
    row_number_columns = [column for column in used_columns if _is_row_numbering(cells_by_column[column])]
    comment_columns = [column for column in used_columns if sheet.column_keys[column] in _COMMENT_COLUMN_KEYS]

    # The row names are in a column with a known header, or else in a text column, or else in the first column.
    # Among several candidates, a column that only numbers the rows is the last choice.
    name_candidates = [column for column in used_columns if sheet.column_keys[column] in _NAME_COLUMN_KEYS]
    if not name_candidates:
        name_candidates = [column for column in text_columns if column not in comment_columns]
    name_candidates.sort(key=lambda column: column in row_number_columns)
    name_column = (name_candidates or used_columns)[0]

    excluded_columns = {name_column, *row_number_columns, *comment_columns}
    data_columns = [column for column in used_columns if column not in excluded_columns]
    value_columns = [column for column in data_columns if column not in text_columns]
    ignored_names = [
        sheet.header[column] for column in data_columns if column in text_columns and sheet.header[column]
    ]
    if value_columns and ignored_names:
        emit_warning(
            f"{sheet.path}: ignored the non-boolean columns {format_list(ignored_names)}. "
            "Use 1 or x for present, and 0 or an empty cell for absent."
        )
    if not (rows and value_columns):
        raise InputError(
            f"{sheet.path}: has no column of attribute values. "
            "Use 1 or x for present, and 0 or an empty cell for absent."
        )
    return name_column, value_columns


def _is_mostly_text(cells: list[str]) -> bool:
    """Return whether more than half of `cells` are not boolean values."""
    return 2 * _count_text_cells(cells) > len(cells)


def _count_text_cells(cells: list[str]) -> int:
    """Count the `cells` that are not boolean values."""
    return sum(_normalize_cell(cell) not in _BOOLEANS_BY_TOKEN for cell in cells)


def _is_row_numbering(cells: list[str]) -> bool:
    """Return whether `cells` are at least three consecutive integers that start at 0 or 1."""
    return len(cells) > 2 and any(
        cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1)
    )


def _validate_names(names: tuple[str, ...], path: Path) -> None:
    """Raise InputError if the row or column `names` have an empty name or a duplicate, or are too many."""
    if "" in names:
        raise InputError(f"{path}: has values in a row or column without a name.")
    if len(names) > MAX_NAME_COUNT:
        raise InputError(f"{path}: has {len(names)} rows or columns, and the limit is {MAX_NAME_COUNT}.")
    if len(set(names)) < len(names):
        duplicate_names = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise InputError(f"{path}: has duplicate row or column names: {format_list(duplicate_names)}.")


def _is_transposed(
    column_names: tuple[str, ...], row_names: tuple[str, ...], name_header: str, labels: Iterable[object]
) -> bool:
    """Return whether the columns are the classes. `name_header` is the header of the column of `row_names`."""
    normalized_labels = {normalize_name(label) for label in labels}
    column_match_count = len(normalized_labels & set(map(normalize_name, column_names)))
    row_match_count = len(normalized_labels & set(map(normalize_name, row_names)))
    if column_match_count != row_match_count:
        return column_match_count > row_match_count
    return normalize_name(name_header) in ("attribute", "attributes")


def _parse_attribute_matrix(sheet: Sheet, rows: list[Row], value_columns: list[int], path: Path) -> Array:
    """Convert the cells in `value_columns` to booleans, shape (n_rows, n_value_columns).

    `_CROSS_SYMBOLS` and the letter x are ambiguous. Both mean present, unless the table also has an unambiguous value
    for present, such as a tick or 1. In such a table, a cross symbol means absent. The letter x means absent there only
    if the table has hardly any other value for absent: the x cells and the unambiguously present cells must each be at
    least three times as many as the other absent cells.
    """
    is_present = np.array(
        [
            [_parse_boolean(cells[column], sheet.format_location(line_number)) for column in value_columns]
            for line_number, cells in rows
        ]
    )
    cell_tokens = np.array(
        [[_normalize_cell(cells[column]) for column in value_columns] for _, cells in rows]
    )
    is_cross = np.isin(cell_tokens, _CROSS_SYMBOLS)
    is_letter_x = cell_tokens == "x"
    is_unambiguously_present = is_present & ~is_cross & ~is_letter_x
    if not is_unambiguously_present.any():
        return is_present
    absent_count = (~is_present | is_cross).sum()
    if is_letter_x.any() and 3 * absent_count <= min(is_unambiguously_present.sum(), is_letter_x.sum()):
        emit_warning(f"{path}: uses another value for present, so x is read as absent.")
        return is_unambiguously_present
    return is_unambiguously_present | is_letter_x


def _normalize_cell(cell: str) -> str:
    """Return a number in its shortest form, so that "1,0" becomes "1", and any other text in lower case."""
    try:
        return f"{float(cell.replace(',', '.')):g}"
    except ValueError:
        return cell.lower()


def _parse_boolean(cell: str, source_location: str) -> bool:
    """Return whether `cell` means present. An invalid value raises an InputError that names `source_location`."""
    token = _normalize_cell(cell)
    if token not in _BOOLEANS_BY_TOKEN:
        raise InputError(
            f"{source_location}: expected 1 or x for present, and 0 or an empty cell for absent, got {cell[:40]!r}."
        )
    return _BOOLEANS_BY_TOKEN[token]


def _is_header(cells: list[str]) -> bool:
    """Return whether a row can be the header: it is not a comment, and has text after its first cell."""
    return not cells[0].startswith("#") and any(cells[1:])


def _is_name_header_missing(sheet: Sheet) -> bool:
    """Return whether the header is one cell shorter than the rows, as when R omits the header of the row names."""
    row_widths = {len(cells) if cells[-1] else 0 for _, cells in islice(sheet.iter_raw_rows(), 20)}
    return row_widths == {len(sheet.header) + 1} and sheet.column_keys[0] not in ("", *_NAME_COLUMN_KEYS)


def _is_followed_by_data_row(sheet: Sheet) -> bool:
    """Return whether the row below the candidate header has a name and mostly boolean values.

    The test rejects a title line above the table, because the row below a title is the header, which is text.
    """
    cells = next((cells for _, cells in sheet.iter_raw_rows()), [])
    text_cell_count = _count_text_cells(cells)
    if _is_name_header_missing(sheet):
        return text_cell_count == 1
    if sheet.delimiter == " ":
        # With a space as the delimiter, a title line also splits into cells, one per word, and can be mistaken for
        # `sheet.header`. To count as a data row, `cells` must therefore have the same length as `sheet.header`, and at
        # most one non-boolean cell (the row name).
        return len(cells) == len(sheet.header) and text_cell_count <= 1
    return len(cells) > 1 and not any(cells[len(sheet.header) :]) and text_cell_count <= (len(cells) + 1) // 2


def _load_relations(path: Path, attribute_table: AttributeTable) -> tuple[tuple[int, ...], ...]:
    """Load a graph file, and return the indices into `attribute_table.attributes` of the names in each row."""

    def contains_attribute_name(cells: list[str]) -> bool:
        """Return whether any of `cells` names an attribute of `attribute_table`."""
        return any(find_name_index(cell, attribute_table.attributes) is not None for cell in cells if cell)

    sheet = find_sheet(path, contains_attribute_name)
    if sheet is None:
        raise InputError(f"{path}: expected rows of related attributes, named as in {attribute_table.name}.")
    # A graph file has no header, so `sheet.header` holds the first row of related attributes.
    rows = [(sheet.first_line_number - 1, sheet.header), *sheet.iter_raw_rows()]
    return tuple(
        attribute_table.get_attribute_indices(filter(None, cells), sheet.format_location(line_number))
        for line_number, cells in rows
        if not cells[0].startswith("#")
    )
