"""Terminal output. Results go to stdout. Progress bars, warnings and errors go to stderr."""

import json
import re
import sys
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from actionlet.core.arguments import convert_arguments_to_flags
from actionlet.core.errors import ActionletWarning
from actionlet.core.progress import use_progress_listener

# Control characters other than tab and newline, and surrogates. They are replaced on output, so that a label or a
# file name cannot inject terminal escape sequences.
_UNSAFE_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# The maximum number of distinct warnings that `redirect_warnings` stores for deduplication. The limit bounds memory
# use, because `spot` on a live feed can emit new warnings indefinitely.
_MAX_DEDUPLICATED_WARNING_COUNT = 1000
# The number of most recent diagnostics that `get_warnings` returns.
_MAX_RECENT_DIAGNOSTIC_COUNT = 50

_recent_diagnostics: deque[str] = deque(maxlen=_MAX_RECENT_DIAGNOSTIC_COUNT)


def print_line(text: str = "") -> None:
    """Print text to stdout, with control characters replaced by question marks.

    Parameters
    ----------
    text
        The text to print. Newlines and tabs are preserved.
    """
    print(_UNSAFE_CHARACTER_PATTERN.sub("?", text))


def print_diagnostic(text: str, severity: str = "note") -> None:
    """Print a warning or an error to stderr, and record it for `get_warnings`.

    Parameters
    ----------
    text
        The message. A Python argument name in backticks, such as `fps`, is converted to its flag, such as --fps.
    severity
        The prefix of the printed line: "note" or "error".
    """
    text = convert_arguments_to_flags(text)
    print(_UNSAFE_CHARACTER_PATTERN.sub("?", f"{severity}: {text}"), file=sys.stderr)
    _recent_diagnostics.append(text)


def get_warnings() -> list[str]:
    """Return the most recent diagnostics of the current command, for inclusion in an HTML page."""
    return list(_recent_diagnostics)


def print_json(**fields: Any) -> None:
    """Print one JSON object on one line, and flush stdout.

    Parameters
    ----------
    **fields
        The object's keys and values, which may include NumPy arrays and scalars.
    """
    nonstandard_json = json.dumps(fields, default=lambda value: value.tolist())
    # Standard JSON has no NaN or infinity, so `parse_constant` converts such undefined scores to null.
    finite_fields = json.loads(nonstandard_json, parse_constant=lambda _: None)
    print(json.dumps(finite_fields), flush=True)


def print_csv_row(row: Sequence[object]) -> None:
    """Print one row of CSV.

    Parameters
    ----------
    row
        The cell values.
    """
    from actionlet.io.tables.csv_writer import format_csv

    print_line(format_csv([row]).rstrip("\n"))


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print a table with left-aligned columns.

    Parameters
    ----------
    rows
        The rows, including any header. All have the same length.
    indent
        The prefix of each line.
    """
    text_rows = [[str(cell) for cell in row] for row in rows]
    column_widths = [max(map(len, column)) for column in zip(*text_rows, strict=True)]
    for row in text_rows:
        padded_cells = (cell.ljust(width) for cell, width in zip(row, column_widths, strict=True))
        print_line(indent + "  ".join(padded_cells).rstrip())


def format_count(item_count: int, noun: str) -> str:
    """Format a count with a noun in the singular or the plural.

    Parameters
    ----------
    item_count
        The number of items.
    noun
        A singular noun whose plural ends in -s or -es.

    Returns
    -------
    str
        Text such as "1 clip" or "3 classes".
    """
    plural_noun = noun + ("es" if noun.endswith("s") else "s")
    return f"{item_count} {noun if item_count == 1 else plural_noun}"


@contextmanager
def redirect_warnings() -> Iterator[None]:
    """Print each distinct Python warning inside the context once, as a diagnostic without its source location."""
    printed_messages: set[str] = set()
    _recent_diagnostics.clear()

    def show_warning(warning: Warning | str, *args: object, **kwargs: object) -> None:
        """Print `warning` unless it is a duplicate. This replaces `warnings.showwarning`."""
        message = str(warning)
        if message in printed_messages:
            return
        if len(printed_messages) < _MAX_DEDUPLICATED_WARNING_COUNT:
            printed_messages.add(message)
        print_diagnostic(message)

    with warnings.catch_warnings(action="always", category=ActionletWarning):
        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield


@contextmanager
def show_progress_bars() -> Iterator[None]:
    """Show a progress bar for each running task inside the context, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task_ids: dict[str, TaskID] = {}

    def update_progress(task_name: str, completed_count: int, total_count: int) -> None:
        """Create or update the task's bar, and remove it when the task completes."""
        if task_name not in task_ids:
            task_ids[task_name] = progress.add_task(task_name, total=total_count)
            progress.start()
        progress.update(task_ids[task_name], completed=completed_count, total=total_count)
        if completed_count == total_count:
            progress.remove_task(task_ids.pop(task_name))
        if not task_ids:
            progress.stop()

    try:
        with use_progress_listener(update_progress):
            yield
    finally:
        if task_ids:
            progress.stop()
