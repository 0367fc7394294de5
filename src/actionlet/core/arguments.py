"""References to arguments in messages that both the library and the command line show.

The library's messages name Python arguments in backticks, such as `skip_bad=True`. Before it prints a message, the
command-line interface converts each such reference to a flag, such as --skip-bad.
"""

import re

# The arguments that are also command-line flags. Any other text in backticks, such as a user's label, stays as it is.
FLAG_ARGUMENTS = (
    "attributes",
    "background",
    "camera",
    "channels",
    "depth_unit",
    "device",
    "folds",
    "fps",
    "handedness",
    "hold_out",
    "image_size",
    "method",
    "model",
    "overlap",
    "pairs",
    "pattern",
    "person",
    "port",
    "preset",
    "protocol",
    "reference",
    "skeleton",
    "skip_bad",
    "splits",
    "threshold",
    "topic",
    "track",
    "train_subjects",
    "units",
    "up",
    "use",
)
_ARGUMENT_REFERENCE = re.compile(rf"""`({"|".join(FLAG_ARGUMENTS)})(?:=(?:True|"([^"`]*)"))?`""")


def convert_arguments_to_flags(message: str) -> str:
    """Rewrite the argument references in `message` as command-line flags.

    Parameters
    ----------
    message
        Text that may contain a name of `FLAG_ARGUMENTS` in backticks: alone, as `name=True` or as `name="value"`.

    Returns
    -------
    str
        The text with each reference in the form that a shell accepts.

    Examples
    --------
    >>> convert_arguments_to_flags('Pass `up="-y"`, `skip_bad=True` or `image_size`.')
    'Pass --up -y, --skip-bad or --image-size.'
    """

    def format_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        flag = "--" + name.replace("_", "-")
        if value is None:
            return flag
        return f"{flag} {value}" if re.fullmatch(r"[\w,.+-]+", value) else f'{flag} "{value}"'

    return _ARGUMENT_REFERENCE.sub(format_flag, message)
