"""A depth source for videos that are stored as one file per frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError


@dataclass(frozen=True)
class FrameFiles:
    """A depth source that reads frame files on demand. Slicing it returns uint16 frames.

    Attributes
    ----------
    files
        One file per frame, in chronological order.
    read_image
        The function that reads one file as an array of shape (height, width).
    """

    files: tuple[Path, ...]
    read_image: Callable[[Path], Array]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape (n_frames, height, width), with the resolution of the first file."""
        return (len(self.files), *self.read_image(self.files[0]).shape)

    def __getitem__(self, frame_slice: slice) -> Array:
        files = self.files[frame_slice]
        frames = np.empty((len(files), *self.shape[1:]), np.uint16)
        for frame, file in zip(frames, files, strict=True):
            image = self.read_image(file)
            if image.shape != frame.shape:
                raise InputError(
                    f"{file}: has shape {image.shape}, but the first frame has shape {frame.shape}."
                )
            frame[:] = image
        return frames
