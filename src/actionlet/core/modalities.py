"""The input modalities of a clip: skeleton and depth."""

from collections.abc import Sequence

from actionlet.core.clip import Clip
from actionlet.core.errors import InputError

MODALITIES = ("skeleton", "depth")


def parse_modalities(use: str | Sequence[str] | None) -> tuple[str, ...]:
    """Validate and normalise the `use` argument of an estimator.

    Parameters
    ----------
    use
        Modality names, as a sequence or as text such as "skeleton,depth".

    Returns
    -------
    tuple of str
        The modalities in the order of `MODALITIES`. Empty if `use` is None.
    """
    modality_names = use.replace(",", " ").split() if isinstance(use, str) else use or ()
    requested_modalities = {name.lower() for name in modality_names}
    if unknown_modalities := requested_modalities - set(MODALITIES):
        raise InputError(
            f"`use` must be 'skeleton', 'depth' or 'skeleton,depth', got {min(unknown_modalities)!r}."
        )
    return tuple(modality for modality in MODALITIES if modality in requested_modalities)


def get_common_modalities(clips: Sequence[Clip]) -> tuple[str, ...]:
    """Return the modalities that every clip has.

    Parameters
    ----------
    clips
        The clips to inspect.

    Returns
    -------
    tuple of str
        At least one modality, in the order of `MODALITIES`.

    Raises
    ------
    InputError
        If no modality is present in every clip.
    """
    common_modalities = tuple(
        modality for modality in MODALITIES if all(modality in clip.sources for clip in clips)
    )
    if not common_modalities:
        depth_only_clip = next(clip for clip in clips if "skeleton" not in clip.sources)
        skeleton_only_clip = next(clip for clip in clips if "depth" not in clip.sources)
        raise InputError(
            f"the clips have no common modality: {depth_only_clip.name} has no skeleton "
            f"and {skeleton_only_clip.name} has no depth."
        )
    return common_modalities
