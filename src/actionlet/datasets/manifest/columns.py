"""Mapping of a manifest's header to the standard column names, such as "File Name" to "path"."""

import re
from collections.abc import Container

from actionlet.io.tables.cells import is_blank
from actionlet.io.tables.sheet import Sheet, normalize_column_name

# The optional word before "start" or "end", as in "segment_start".
_TIME_PREFIX_PATTERN = r"((t|time|frame|segment|seg|clip|event|action|rep)_?)?"
# A unit such as "_in_seconds", or a time format such as "_mm_ss".
_TIME_UNIT_PATTERN = (
    r"_(in_)?(s|secs?|seconds?|ms|msec|millis\w*|min|minutes?|frames?)"
    r"|(_hh?)?(_mm?|_min)?_(ss|sec)(_ms|_msec)?"
)
# The optional words after "start", "end" or "duration", as in "start_time_ms".
_TIME_SUFFIX_PATTERN = rf"(_?time(stamp)?)?({_TIME_UNIT_PATTERN})?"
# For each standard column name, the regular expression that matches its synonyms in a normalised header.
COLUMN_NAME_PATTERNS = {
    "path": r"(file|clip|recording)_?(path|name)?|skeleton",
    "label": r"labels|class|action|activity|gesture|exercise|movement",
    "subject": r"(subject|participant|performer|actor)(_?id)?",
    "start": rf"{_TIME_PREFIX_PATTERN}(start|begin|onset|from|in){_TIME_SUFFIX_PATTERN}|t0|t_?min|first_frame",
    "end": rf"{_TIME_PREFIX_PATTERN}(end|stop|offset|finish|to|until|out){_TIME_SUFFIX_PATTERN}|t1|t_?max|last_frame",
    "duration": rf"duration{_TIME_SUFFIX_PATTERN}",
    "depth": r"depth_(path|file)",
    "person": "person",
}
# Column names that may denote a segment's start or end but also have other meanings. Such a column is parsed as a time
# only if the manifest has at least two of the columns start, end and duration.
_AMBIGUOUS_TIME_COLUMN_PATTERN = re.compile(r"(from|to|in|out|onset|offset|t0|t1|t_?min|t_?max)(_.*)?")


def resolve_manifest_columns(header: list[str], excluded_indices: Container[int] = ()) -> dict[str, int]:
    """Find the index of each standard column in `header`.

    If several columns match, the order of preference is: the standard name itself, then a name without "frame",
    then a name with "file", then the leftmost column.

    Parameters
    ----------
    header
        The cells of the header row.
    excluded_indices
        The indices of columns to ignore, such as those from `find_non_numeric_columns`.

    Returns
    -------
    dict
        The column index for each key of `COLUMN_NAME_PATTERNS` that the manifest has.
    """
    column_keys = [
        "" if column_index in excluded_indices else normalize_column_name(cell)
        for column_index, cell in enumerate(header)
    ]
    column_indices: dict[str, int] = {}
    for column_name, synonym_pattern in COLUMN_NAME_PATTERNS.items():
        ranked_matches = [
            ((column_key != column_name, "frame" in column_key, "file" not in column_key), column_index)
            for column_index, column_key in enumerate(column_keys)
            if column_key == column_name or re.fullmatch(synonym_pattern, column_key)
        ]
        if ranked_matches:
            _, column_indices[column_name] = min(ranked_matches)
    # In a manifest with a duration column and no start column, "offset" is the start of a segment and not its end.
    has_offset = "end" in column_indices and column_keys[column_indices["end"]].startswith("offset")
    if has_offset and "duration" in column_indices and "start" not in column_indices:
        column_indices["start"] = column_indices.pop("end")
    time_column_names = column_indices.keys() & {"start", "end", "duration"}
    if len(time_column_names) == 1:
        time_column_name = time_column_names.pop()
        if _AMBIGUOUS_TIME_COLUMN_PATTERN.fullmatch(column_keys[column_indices[time_column_name]]):
            del column_indices[time_column_name]
    if "start" not in column_indices:
        column_indices.pop("duration", None)
    return column_indices


def find_non_numeric_columns(sheet: Sheet) -> set[int]:
    """Find the columns that are named like times but contain text, such as a "from" column with the value "sit".

    Parameters
    ----------
    sheet
        The manifest.

    Returns
    -------
    set of int
        The indices of the columns whose names match `_AMBIGUOUS_TIME_COLUMN_PATTERN`, and whose cells are not all blank
        and contain no digit.
    """
    non_numeric_indices = set()
    for column_index, column_key in enumerate(sheet.column_keys):
        if _AMBIGUOUS_TIME_COLUMN_PATTERN.fullmatch(column_key):
            column_cells = [
                cells[column_index] for _, cells in sheet.read_rows() if not is_blank(cells[column_index])
            ]
            if column_cells and not re.search(r"\d", "".join(column_cells)):
                non_numeric_indices.add(column_index)
    return non_numeric_indices
