"""Reader for C3D files of marker positions."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import InputError
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.markers import split_marker_tracks
from actionlet.io.conventions.producers import C3D
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.conventions.scale import METERS_PER_UNIT
from actionlet.io.files import make_frame_count_error, read_bytes, wrap_read_errors
from actionlet.io.options import ReadOptions

# C3D stores quantities computed by a biomechanical model, such as joint angles, as points alongside the markers. Each
# parameter below, in the file's POINT group, lists the labels of such points, so that they can be excluded.
_MODEL_OUTPUT_PARAMETERS = (
    "ANGLES",
    "FORCES",
    "MOMENTS",
    "POWERS",
    "SCALARS",
    "REACTIONS",
    "MODELED_MARKERS",
)
# The header stores the last frame number in 16 bits. If that number exceeds 65535 (0xFFFF), the field holds 65535.
_MAX_HEADER_FRAME_NUMBER = 0xFFFF
# The size of a C3D block. The header gives the start of the frame data as a 1-based block number.
_BLOCK_SIZE_BYTES = 512


def read_c3d(path: Path, options: ReadOptions) -> list[Clip]:
    """Read the markers of a C3D file, ignoring analogue signals and computed quantities such as joint angles.

    Parameters
    ----------
    path
        The C3D file.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    reader_class = _create_reader_class()
    content = read_bytes(path)
    # The c3d package warns about valid files, such as those without analogue data.
    with wrap_read_errors(path, "a C3D file"), warnings.catch_warnings(action="ignore"):
        reader = reader_class(content)
        if not reader.point_used:
            raise InputError(
                f"{path}: contains no 3D points. Joint positions cannot be computed from rotations and forces alone."
            )
        declared_frame_count = reader.frame_count
        fps = float(reader.point_rate)
        labels = _read_point_strings(reader, "LABELS")
        declared_units = "".join(_read_point_strings(reader, "UNITS")).lower()
        model_output_labels = {
            label
            for parameter_name in _MODEL_OUTPUT_PARAMETERS
            for label in _read_point_strings(reader, parameter_name)
        }
        # Columns 0 to 2 of `points` are x, y and z. Column 3 is the residual (the reconstruction error), which is
        # negative for a missing marker.
        positions = np.array(
            [np.where(points[:, 3:4] < 0, np.nan, points[:, :3]) for _, points, _ in reader.read_frames()]
        )
    if len(positions) < max(declared_frame_count, 1):
        raise make_frame_count_error(path, declared_frame_count, len(positions))
    point_labels = labels[: positions.shape[1]]
    marker_indices = [index for index, label in enumerate(point_labels) if label not in model_output_labels]
    marker_names = [labels[index] for index in marker_indices]
    units = declared_units if declared_units in METERS_PER_UNIT else None
    track = RawTrack(
        path, positions[:, marker_indices], marker_names, fps=fps or None, units=units, producer=C3D
    )
    return apply_conventions(split_marker_tracks(track), options)


def _create_reader_class() -> type[Any]:
    """Create a subclass of `c3d.Reader`. It is defined in a function so that `c3d` is imported lazily."""
    import c3d

    class PatchedReader(c3d.Reader):
        """A reader of in-memory C3D data, with workarounds for files that `c3d.Reader` rejects or misreads."""

        def __init__(self, content: bytes) -> None:
            self._file_size_bytes = len(content)
            super().__init__(io.BytesIO(content))

        @property
        def first_frame(self) -> int:
            """The first frame number, as a signed integer.

            OptiTrack's Motive software numbers frames from 0. `c3d.Reader` computes `first_frame - 1`, which would
            underflow for such a file if the value were an unsigned NumPy integer.
            """
            return int(super().first_frame)

        @property
        def analog_rate(self) -> np.float64:
            """The analogue sampling rate in Hz, recomputed from the point rate.

            `c3d.Reader` requires the analogue rate to equal `point_rate` (the marker frame rate) times the number of
            analogue samples per frame. The stored rates are rounded to float32, so a valid pair such as 59.94 Hz and
            599.4 Hz can fail that check. The product is therefore returned instead of the stored rate.
            """
            return np.float64(self.point_rate) * self.header.analog_per_frame

        def get_analog_transform(self) -> tuple[int, int]:
            """Return a scale of 1 and an offset of 0.

            `read_c3d` discards analogue data, so the values do not matter. The override avoids the method of
            `c3d.Reader`, which fails on a file with a single analogue channel.
            """
            return 1, 0

        @property
        def last_frame(self) -> int:
            """The last frame number.

            The header stores this number in 16 bits. If the stored number is the maximum, 65535, the true number may be
            higher, and is computed from the file size.
            """
            frame_number = int(super().last_frame)
            if frame_number != _MAX_HEADER_FRAME_NUMBER:
                # `c3d.Reader` uses the frame count in the parameter POINT:FRAMES as the last frame number, which is
                # correct only if frames are numbered from 1. If they are numbered from 0, `frame_number` is 1 higher
                # than `header.last_frame`, and is decremented.
                is_off_by_one = self.first_frame == 0 and frame_number == int(self.header.last_frame) + 1
                return frame_number - 1 if is_off_by_one else frame_number
            values_per_frame = 4 * int(self.point_used) + self.header.analog_count
            # Values are stored as float32 if `point_scale` is negative, and otherwise as int16.
            bytes_per_value = 4 if self.point_scale < 0 else 2
            data_size_bytes = self._file_size_bytes - _BLOCK_SIZE_BYTES * (self.header.data_block - 1)
            stored_frame_count = data_size_bytes // (values_per_frame * bytes_per_value)
            return max(frame_number, int(self.first_frame) + stored_frame_count - 1)

    return PatchedReader


def _read_point_strings(reader: Any, parameter_name: str) -> list[str]:
    """Read a string parameter of the POINT group.

    A parameter holds at most 255 entries, so longer lists continue under a numeric suffix: LABELS, LABELS2, LABELS3.
    """
    parameter_strings: list[str] = []
    for chunk_number in range(1, 256):
        suffix = str(chunk_number) if chunk_number > 1 else ""
        parameter = reader.get(f"POINT:{parameter_name}{suffix}")
        if parameter is None or not parameter.total_bytes:
            break
        if len(parameter.dimensions) < 2:
            parameter_strings.append(parameter.string_value)
        else:
            parameter_strings.extend(parameter.string_array.ravel())
    return [string.strip(" \0") for string in parameter_strings]
