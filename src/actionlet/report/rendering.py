"""Rendering of Jinja templates to self-contained HTML files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from actionlet.core.atomic import write_atomically

_PACKAGE_DIRECTORY = Path(__file__).parent
# Matches the leading directories of an absolute POSIX or Windows path within a sentence. The last directory and the
# file name are not matched: in "/home/ana/data/a.csv", the match is "/home/ana/".
_PATH_PREFIX_PATTERN = re.compile(r"(?<![^\s(])([A-Za-z]:)?[/\\]([^\s/\\]+[/\\])*(?=[^\s/\\]+[/\\][^\s/\\])")


def write_page(template_name: str, path: str | Path, notes: Sequence[str], **context: Any) -> None:
    """Render a template with its scripts and styles inlined, and write it atomically.

    Parameters
    ----------
    template_name
        A file name in the `templates` directory.
    path
        The output file.
    notes
        Warnings to show at the top of the page. Duplicates are dropped, and absolute paths in them are truncated.
    **context
        The template's variables. Every template needs `title`, and `payload` with the JSON data for its script.
    """
    context["notes"] = [_PATH_PREFIX_PATTERN.sub("", note) for note in dict.fromkeys(notes)]
    loader = FileSystemLoader([_PACKAGE_DIRECTORY / "templates", _PACKAGE_DIRECTORY / "static"])
    environment = Environment(loader=loader, autoescape=True)
    environment.filters |= {"format_percent": _format_percent, "truncate_path": truncate_path}
    html = environment.get_template(template_name).render(context)
    write_atomically(path, html.encode(errors="replace"))


def truncate_path(path: str) -> str:
    """Remove the leading directories of a path, so that a page shared with others does not disclose them.

    Parameters
    ----------
    path
        A file path, or the name of a clip or data set.

    Returns
    -------
    str
        The last two components of `path`, joined by "/".
    """
    return "/".join(Path(path).parts[-2:])


def _format_percent(fraction: float, decimal_count: int = 0) -> str:
    """Format `fraction` as a percentage, such as "25%" for 0.25."""
    return f"{fraction:.{decimal_count}%}"
