"""Checks on output paths, which run before a command's work so that it cannot overwrite a user's data."""

from collections.abc import Sequence
from pathlib import Path

from actionlet.core.errors import InputError

# The length of the prefix of an existing CSV file that is searched for the expected header.
_HEADER_SEARCH_BYTES = 1000


def is_nonempty_path(path: Path) -> bool:
    """Test whether writing to a path could destroy data.

    Parameters
    ----------
    path
        The output path.

    Returns
    -------
    bool
        Whether `path` exists and its size is not zero.
    """
    return path.exists() and path.stat().st_size > 0


def has_html_suffix(path: Path) -> bool:
    """Test whether a path names an HTML file.

    Parameters
    ----------
    path
        The output path.

    Returns
    -------
    bool
        Whether the suffix is .html or .htm, in any case.
    """
    return path.suffix.lower() in (".html", ".htm")


def check_model_output_path(path: Path) -> None:
    """Raise InputError if `path` exists and is neither a model file nor an empty file.

    Parameters
    ----------
    path
        The path of the model file to write.
    """
    from actionlet.serialization.container import is_model_file

    if not path.exists() or is_model_file(path):
        return
    if not path.is_file() or is_nonempty_path(path):
        raise InputError(
            f"{path}: exists and is not a model file, so it is not overwritten. Choose another path."
        )


def check_html_output_path(path: Path | None) -> None:
    """Raise InputError if `path` does not have an HTML suffix.

    Parameters
    ----------
    path
        The path of the page to write, or None if no page is requested.
    """
    if path and not has_html_suffix(path):
        raise InputError(f"{path}: the output is HTML, so the file name must end in .html.")


def check_csv_output_path(path: Path | None, column_names: Sequence[str]) -> None:
    """Raise InputError unless `path` is a new or empty CSV file, or an earlier output of the same command.

    Parameters
    ----------
    path
        The path of the table to write, or None if no table is requested.
    column_names
        Consecutive column names of the output's header. An existing file counts as an earlier output if its first
        `_HEADER_SEARCH_BYTES` bytes contain these names, joined by commas.
    """
    if path is None:
        return
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the output is CSV, so the file name must end in .csv.")
    if not path.exists():
        return
    with path.open("rb") as file:
        leading_bytes = file.read(_HEADER_SEARCH_BYTES)
    if leading_bytes and ",".join(column_names).encode() not in leading_bytes:
        raise InputError(
            f"{path}: exists and has different columns, so it is not overwritten. Choose another path."
        )
