"""The command-line interface.

Each command has a module in `commands`, and imports NumPy and the other slow dependencies inside its function, so
that `--help` starts quickly.
"""

import atexit
import gc
from collections.abc import Sequence

# The shell convention for a process that SIGINT ended: 128 plus the signal number.
_INTERRUPTED_EXIT_CODE = 130
# The number of object allocations minus deallocations that triggers a garbage collection. The value is high enough to
# suppress the collections that would otherwise run while scikit-learn is imported.
_GC_THRESHOLD_ALLOCATIONS = 1_000_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command in this process.

    Parameters
    ----------
    arguments
        The command-line arguments, without the program name. By default, `sys.argv[1:]`.

    Returns
    -------
    int
        The exit code: 0 for success, 2 for invalid input, or 130 after Ctrl-C.
    """
    # Importing the parser takes a noticeable time, so the import is inside the `try` that handles Ctrl-C.
    try:
        from actionlet.cli.app import run_command

        return run_command(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED_EXIT_CODE


def run_program() -> int:
    """Configure the garbage collector for a short-lived process, run `main` and return its exit code."""
    # Importing scikit-learn creates many objects, and the garbage collector spends about 0.3 s scanning them. The high
    # threshold avoids the scans during the import, and `gc.freeze` excludes the objects from the scan at exit.
    gc.set_threshold(_GC_THRESHOLD_ALLOCATIONS)
    atexit.register(gc.freeze)
    return main()
