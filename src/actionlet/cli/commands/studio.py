"""The studio command."""

import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from actionlet.cli.options import DEFAULT_READ_FLAGS, ReaderOptionGroup, build_read_options
from actionlet.cli.output import print_line
from actionlet.core.errors import import_optional_dependency


def run_studio(
    directory: Annotated[Path, Parameter(name="FOLDER")],
    /,
    *,
    port: int = 8765,
    read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS,
) -> None:
    """Annotate recordings, train a model and correct its predictions in the browser.

    Parameters
    ----------
    directory
        A directory of recordings. The annotations are saved in its labels.csv.
    port
        The local port to listen on. 0 selects a free port.
    """
    for module_name in ("fastapi", "uvicorn", "filelock"):
        import_optional_dependency(module_name, "studio", "The studio")
    from actionlet.studio.server import run_server
    from actionlet.studio.workspace import Workspace

    with suppress(KeyboardInterrupt):
        run_server(Workspace(directory, build_read_options(read_flags)), port, _print_and_open_url)


def _print_and_open_url(url: str) -> None:
    """Print the server's `url`, and open it in a browser if stdout is a terminal."""
    print_line(f"The studio is at {url} (press Ctrl-C to stop)")
    sys.stdout.flush()
    if sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
