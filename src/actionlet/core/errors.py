"""The exceptions and warnings that are shown to users, and functions that format their messages."""

import importlib
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from types import ModuleType


class InputError(ValueError):
    """A file or an argument is invalid. The message names the file or argument, and states what was expected."""


class NotARecordingError(InputError):
    """A text or JSON file contains data other than a recording."""


class NoPersonDetectedError(InputError):
    """The recording named `source` is a valid file, but the pose tracker detected no person in it."""

    def __init__(self, source: object, reason: str = "no person was detected in any frame") -> None:
        # `source` and `reason` are stored in `self.args`, from which pickle rebuilds the error when a worker process
        # returns the error to its parent.
        super().__init__(str(source), reason)

    def __str__(self) -> str:
        source, reason = self.args
        return f"{source}: {reason}."


class ActionletWarning(UserWarning):
    """The category of this library's warnings about an input or a result."""


def emit_warning(message: str) -> None:
    """Issue an `ActionletWarning`, attributed to the caller of the function that calls `emit_warning`.

    Parameters
    ----------
    message
        The text of the warning.
    """
    warnings.warn(message, ActionletWarning, stacklevel=3)


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Format a sentence that suggests a correction for a misspelt name.

    Parameters
    ----------
    name
        The unknown name.
    choices
        The valid names.

    Returns
    -------
    str
        " Did you mean ...?" with a leading space, or "" if no choice is similar to `name`.
    """
    close_matches = get_close_matches(name, list(choices), n=1)
    return f" Did you mean {close_matches[0]!r}?" if close_matches else ""


def format_list(items: Iterable[object], limit: int = 8) -> str:
    """Format items as a comma-separated list for a message.

    Parameters
    ----------
    items
        The values, which are converted with `str`.
    limit
        The maximum number of items to show.

    Returns
    -------
    str
        The list, ending in "and N more" if it was truncated.
    """
    item_texts = [str(item) for item in items]
    truncation_suffix = f" and {len(item_texts) - limit} more" if len(item_texts) > limit else ""
    return ", ".join(item_texts[:limit]) + truncation_suffix


def import_optional_dependency(module_name: str, extra_name: str, feature_description: str) -> ModuleType:
    """Import a module that only an extra of this package installs.

    Parameters
    ----------
    module_name
        The absolute name of the module.
    extra_name
        The extra (the optional dependency group in pyproject.toml) that installs the module.
    feature_description
        The feature that needs the module, as the subject of the error message.

    Returns
    -------
    ModuleType
        The imported module.

    Raises
    ------
    InputError
        If the import fails. The message gives the installation command.
    """
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise InputError(
            f"{feature_description} needs {module_name.split('.')[0]}. "
            f'Install it from the actionlet source directory with: pip install ".[{extra_name}]"'
        ) from error
