"""Argument parsing, and the conversion of exceptions to an error message and an exit code."""

import io
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from actionlet import __version__
from actionlet.cli.commands.add_class import run_add_class
from actionlet.cli.commands.convert import run_convert
from actionlet.cli.commands.demo import run_demo
from actionlet.cli.commands.evaluate import run_evaluate
from actionlet.cli.commands.explain import run_explain
from actionlet.cli.commands.info import run_info
from actionlet.cli.commands.measure import run_measure
from actionlet.cli.commands.predict import run_predict
from actionlet.cli.commands.spot import run_spot
from actionlet.cli.commands.studio import run_studio
from actionlet.cli.commands.train import run_train
from actionlet.cli.commands.zero_shot import run_zero_shot
from actionlet.cli.output import print_diagnostic, redirect_warnings, show_progress_bars
from actionlet.core.errors import InputError

# The function of each command, in the order in which --help lists the commands.
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": run_demo,
    "info": run_info,
    "train": run_train,
    "predict": run_predict,
    "evaluate": run_evaluate,
    "spot": run_spot,
    "measure": run_measure,
    "explain": run_explain,
    "studio": run_studio,
    "zero-shot": run_zero_shot,
    "add-class": run_add_class,
    "convert": run_convert,
}
# The exit code of a command that printed an error message.
_ERROR_EXIT_CODE = 2


def run_command(arguments: Sequence[str] | None) -> int:
    """Parse `arguments` and run the command, reporting invalid input as one message without a traceback.

    Parameters
    ----------
    arguments
        The command-line arguments, without the program name. None means `sys.argv[1:]`.

    Returns
    -------
    int
        The exit code: 0 for success, or 2 after an error message.
    """
    _configure_stdout_encoding()
    app = _build_app()
    try:
        with show_progress_bars(), redirect_warnings():
            exit_code = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print_diagnostic(str(error), "error")
        return _ERROR_EXIT_CODE
    except MemoryError:
        print_diagnostic("out of memory. Use fewer or shorter recordings.", "error")
        return _ERROR_EXIT_CODE
    except BrokenPipeError:
        # The process that reads stdout, such as `head`, has closed the pipe. Python flushes stdout again at exit, so
        # stdout is redirected to `os.devnull` to avoid a second BrokenPipeError.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print_diagnostic(f"{error.filename}: {error.strerror}." if error.filename else str(error), "error")
        return _ERROR_EXIT_CODE
    return exit_code or 0


def _configure_stdout_encoding() -> None:
    """Make stdout escape the characters that it cannot encode, and use UTF-8 unless it is a terminal."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output that is redirected to a file, such as the CSV of `spot --csv`, must be UTF-8 for actionlet to read it
        # back. On Windows, a redirected stdout would default to the locale's code page.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _build_app() -> App:
    """Create the argument parser, with every command of `COMMANDS` registered."""
    app = App(
        name="actionlet",
        help="Recognise human actions in skeleton, depth and colour video recordings.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        result_action="return_value",
    )
    for command_index, (command_name, command_function) in enumerate(COMMANDS.items()):
        app.command(command_function, name=command_name, sort_key=command_index)
    return app
