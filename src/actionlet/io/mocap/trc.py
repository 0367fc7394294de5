"""Reader for TRC files of marker positions, as written by Motion Analysis and OpenSim."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.markers import split_marker_tracks
from actionlet.io.conventions.producers import SPORTS2D_PIXELS, TRC
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.conventions.scale import METERS_PER_UNIT
from actionlet.io.files import make_frame_count_error
from actionlet.io.numeric_text import parse_count, parse_number
from actionlet.io.options import ReadOptions
from actionlet.io.tables.sheet import Sheet, find_sheet, normalize_column_name

# The length to which each metadata line is truncated before parsing.
_MAX_METADATA_LINE_CHARACTERS = 1000
# The largest standard deviation of the y coordinates of the markers that is plausible in metres. The limit is well
# above the height of a person, so `_has_pixel_coordinates` treats a larger value as evidence of pixels.
_MAX_HEIGHT_STD_METERS = 5


def read_trc(path: Path, options: ReadOptions) -> list[Clip]:
    """Read the markers of a TRC file.

    Parameters
    ----------
    path
        The TRC file.
    options
        Reader options, which override the file's conventions.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    sheet = find_sheet(path, _is_header_row)
    if sheet is None or len(sheet.title_lines) < 2:
        raise InputError(
            f"{path}: expected TRC metadata lines, followed by a header that starts with Frame# and Time."
        )
    metadata = _parse_metadata(sheet)
    marker_names = [name for name in sheet.header[2:] if name]
    coordinate_rows = _read_coordinate_rows(sheet, marker_names) if marker_names else np.empty(0)
    declared_frame_count = parse_count(metadata.get("numframes", "1"), str(path), "a frame count")
    if len(coordinate_rows) < max(declared_frame_count, 1):
        raise make_frame_count_error(path, declared_frame_count, len(coordinate_rows))
    fps = parse_number(metadata["datarate"].replace(",", "."), str(path)) if "datarate" in metadata else None
    declared_units = metadata.get("units", "").lower()
    positions = np.reshape(coordinate_rows, (len(coordinate_rows), -1, 3))
    # Sports2D, a program that estimates poses from video, declares the unit "m" even when it writes pixel
    # coordinates.
    if declared_units == "m" and _has_pixel_coordinates(positions):
        units = None
        producer = SPORTS2D_PIXELS
    else:
        units = declared_units if declared_units in METERS_PER_UNIT else None
        producer = TRC
    track = RawTrack(path, positions, marker_names, fps=fps, units=units, producer=producer)
    return apply_conventions(split_marker_tracks(track), options)


def _is_header_row(cells: list[str]) -> bool:
    """Return whether `cells` is the row of marker names, which starts with Frame# and Time."""
    return [normalize_column_name(cell) for cell in cells[:2]] == ["frame", "time"]


def _parse_metadata(sheet: Sheet) -> dict[str, str]:
    """Parse the two lines above the header, which hold keys such as DataRate and their values."""
    key_cells, value_cells = csv.reader(
        [line[:_MAX_METADATA_LINE_CHARACTERS] for line in sheet.title_lines[-2:]],
        delimiter=sheet.delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE,
    )
    # Empty cells are dropped, because some writers align the values with repeated tabs.
    metadata_keys = [normalize_column_name(cell) for cell in key_cells if cell]
    metadata_values = [cell.strip() for cell in value_cells if cell.strip()]
    return dict(zip(metadata_keys, metadata_values, strict=False))


def _read_coordinate_rows(sheet: Sheet, marker_names: list[str]) -> Array:
    """Read the marker coordinates, shape (n_frames, 3 * n_markers), in file units."""
    column_names = ["frame", "time", *(f"{marker} {axis}" for marker in marker_names for axis in "xyz")]
    # The first body line holds the axis labels (X1, Y1, Z1), and is skipped.
    stripped_lines = (line.rstrip() for line in sheet.body_lines[1:])
    # Some programs omit the cells of missing markers at the end of a row, and some append an empty cell. Trailing
    # whitespace, including tabs, was stripped above, and each line is now padded with empty cells to one cell per
    # entry of `column_names`.
    delimiter = sheet.delimiter
    delimiter_count = len(column_names) - 1
    padded_lines = [line + delimiter * (delimiter_count - line.count(delimiter)) for line in stripped_lines]
    data_sheet = replace(
        sheet, header=column_names, body_lines=padded_lines, first_line_number=sheet.first_line_number + 1
    )
    return data_sheet.read_numeric_columns(range(2, len(column_names)))


def _has_pixel_coordinates(positions: Array) -> bool:
    """Return whether the marker `positions` are 2D pixel coordinates instead of metres.

    That is assumed if z is always zero and the standard deviation of y exceeds `_MAX_HEIGHT_STD_METERS`.
    """
    has_nonzero_z = (np.abs(positions[..., 2]) > 0).any()
    return bool(not has_nonzero_z and np.nanstd(positions[..., 1]) > _MAX_HEIGHT_STD_METERS)
