"""Reader options: settings such as the frame rate or the up axis, which come from a user, a model or a data set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Protocol

from actionlet.core.errors import InputError

# The command line imports this module to print its help, so it must not import NumPy, which is slow to load.
if TYPE_CHECKING:
    from actionlet.core.assumptions import Conventions


@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    """Reader options: the keyword arguments of `load_clip` and `load_dataset`, and the matching command-line flags.

    Parameters
    ----------
    fps
        Frames per second, for a file without timestamps. For colour video, the frame rate of pose tracking.
    skeleton
        A layout name or the joint names, for a file that does not name its joints.
    channels
        The channel order of each joint in an array or table without names, such as y,x,score. An _ skips a channel.
    image_size
        The image width and height, for coordinates normalised to 0..1. By default, inferred from body proportions.
    person
        The ID of the person to read from a file with several people. By default, the person with the most motion.
    units
        The unit of the positions: m, cm, mm, in, or image for no physical scale.
    up
        The file's up axis: y, -y, z, -z, x or -x.
    handedness
        The handedness of the file's axes: right or left. Unity's axes are left-handed.
    depth_unit
        Metres per unit of raw depth, such as 0.001 for millimetres.
    camera
        The depth camera's intrinsics fx, fy, cx and cy, in pixels.
    track
        What to track in colour video: body, bodies (two people), hand, hands, or body,hands.
    topic
        The depth image topic to read from a ROS bag.
    pattern
        A template that extracts the label or subject from each path, such as "{subject}/{label}" or "{subject}_*".
    """

    fps: float | None = None
    skeleton: str | Sequence[str] | None = None
    channels: str | None = None
    image_size: tuple[float, float] | None = None
    person: str | None = None
    units: str | None = None
    up: str | None = None
    handedness: str | None = None
    depth_unit: float | None = None
    camera: tuple[float, float, float, float] | None = None
    track: str | None = None
    topic: str | None = None
    pattern: str | None = None

    def __post_init__(self) -> None:
        for option_name in ("fps", "depth_unit"):
            option_value = getattr(self, option_name)
            if option_value is not None and not _is_positive_number(option_value):
                raise InputError(f"`{option_name}` must be a positive number, got {option_value!r}.")
        if self.image_size is not None and not _is_positive_pair(self.image_size):
            raise InputError(f"`image_size` must be a positive width and height, got {self.image_size!r}.")
        if self.channels is not None and not isinstance(self.channels, str):
            object.__setattr__(self, "channels", ",".join(self.channels))


class HasConventions(Protocol):
    """A fitted model that stores the conventions of its training files."""

    @property
    def conventions_(self) -> Conventions:
        """The assumptions that the training files share, keyed by the result of `compute_file_kind`."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions(ReadFlags):
    """The user's reader options, with the conventions that a file inherits from a model or a data set.

    Attributes
    ----------
    conventions
        The values, such as the up axis, to use for a file that does not specify them. The keys come from
        `compute_file_kind`, which groups files by the program that wrote them, their shape and their joint names.
    conventions_source
        The origin of `conventions`: a model's training files, or the other files of a data set.
    """

    conventions: Conventions = field(default_factory=dict)
    conventions_source: Literal["model", "data set"] = "data set"

    @classmethod
    def from_flags(cls, model: HasConventions | None = None, **flags: Any) -> ReadOptions:
        """Create options from keyword arguments and, optionally, a model's conventions.

        Parameters
        ----------
        model
            A fitted model whose conventions the files inherit.
        **flags
            The fields of `ReadFlags`.

        Returns
        -------
        ReadOptions
            The validated options.
        """
        if model is None:
            return cls(**flags)
        return cls(**flags, conventions=model.conventions_, conventions_source="model")


def _is_positive_number(value: object) -> bool:
    """Return whether `value` is a finite real number greater than zero."""
    return isinstance(value, Real) and 0 < float(value) < math.inf


def _is_positive_pair(value: Any) -> bool:
    """Return whether `value` is a sequence of two finite positive numbers."""
    return hasattr(value, "__len__") and len(value) == 2 and all(map(_is_positive_number, value))
