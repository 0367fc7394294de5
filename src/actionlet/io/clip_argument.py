"""The conversion of a public function's argument, which is a clip or its path, to a `Clip`."""

from os import PathLike
from pathlib import Path

from actionlet.core import Clip
from actionlet.core.errors import InputError
from actionlet.io.options import HasConventions


def resolve_clip(clip: Clip | str | PathLike[str], model: HasConventions | None) -> Clip:
    """Return a `Clip` unchanged, or read a path as `load_clip(path, model=model)` does.

    Parameters
    ----------
    clip
        A clip or its path.
    model
        The fitted model whose conventions a file inherits, or None.

    Returns
    -------
    Clip
        The clip.
    """
    if isinstance(clip, Clip):
        return clip
    if not isinstance(clip, str | PathLike):
        raise InputError(
            f"clip must be a Clip or a path, got {type(clip).__name__}. "
            "For an array of joint positions, pass Clip(array, skeleton, fps)."
        )
    # The readers are imported on demand, because they are slow to import and a `Clip` does not need them.
    from actionlet.io.registry import load_clip

    return load_clip(Path(clip), model=model)
