"""The reader for the text skeletons of MSR-Action3D, DailyActivity3D and Action Pairs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from actionlet.core import Array, Camera, Clip
from actionlet.core.errors import InputError
from actionlet.io.conventions.sentinels import mask_sentinel_positions
from actionlet.io.files import make_frame_count_error, read_nonempty_lines
from actionlet.io.numeric_text import parse_count, parse_number_rows
from actionlet.io.options import ReadOptions
from actionlet.io.tracking import associate_detections

# The number of joints per body in the data sets MSR-Action3D, DailyActivity3D and Action Pairs.
JOINT_COUNT = 20
# The frame rate of MSR-Action3D, which its files do not declare.
ACTION3D_FPS = 15.0
# The frame rate of DailyActivity3D and Action Pairs, which their files do not declare.
DAILY_ACTIVITY_FPS = 30.0
# Raw depth units per metre in the MSR-Action3D skeleton files that store screen coordinates (pixel column, pixel row,
# raw depth). The value was fitted to the files that store the same clips in metres.
SCREEN_DEPTH_UNITS_PER_METER = 250
# An MSR-Action3D skeleton file in which most z values exceed this limit is read as screen coordinates (pixel column,
# pixel row, raw depth) instead of metres.
_MAX_DEPTH_METERS = 50
# The limit on a valid pixel coordinate. A larger coordinate in a file is the result of an integer overflow, and its
# joint is treated as missing.
_MAX_COORDINATE_PIXELS = 1e4
# The number of text rows per body in a DailyActivity3D file, in which each joint has a row in metres followed by a
# row in screen coordinates.
_ROWS_PER_BODY = 2 * JOINT_COUNT
# The limit on the bodies in one DailyActivity3D frame.
_MAX_BODIES_PER_FRAME = 6


def read_msr_skeleton(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a skeleton file of MSR-Action3D, DailyActivity3D or Action Pairs.

    All three data sets use the same file name pattern, so the format is detected from the file's first line.

    Parameters
    ----------
    path
        A file whose name ends in _skeleton.txt or _skeleton3D.txt.
    options
        Reader options. Only `fps` is used.

    Returns
    -------
    list of Clip
        One clip per person, in metres.
    """
    lines, line_numbers = read_nonempty_lines(path)
    # The files of the data sets DailyActivity3D and Action Pairs start with a line of two values: a frame count and a
    # joint count. The files of MSR-Action3D have no header.
    if lines and len(lines[0].split()) == 2:
        return _parse_daily_activity(lines, line_numbers, path, options)
    return [_parse_action3d(lines, line_numbers, path, options)]


def _parse_action3d(lines: list[str], line_numbers: Sequence[int], path: Path, options: ReadOptions) -> Clip:
    """Parse MSR-Action3D's rows of x, y, z and confidence, which are in metres or in screen coordinates."""
    # The second call to `parse_number_rows` passes `used_column_count=3`, which does not check the row width. This
    # first call checks that the first and last rows have four numbers, and its result is discarded.
    parse_number_rows(
        lines[:1] + lines[-1:], path, column_count=4, line_numbers=[*line_numbers[:1], *line_numbers[-1:]]
    )
    # The fourth column, the confidence, is skipped because it is near 0 for some accurately tracked joints.
    rows = parse_number_rows(lines, path, column_count=4, line_numbers=line_numbers, used_column_count=3)
    if len(rows) % JOINT_COUNT:
        raise InputError(
            f"{path}: expected {JOINT_COUNT} rows per frame, but the last frame has {len(rows) % JOINT_COUNT}. "
            "The file may be truncated."
        )
    positions = mask_sentinel_positions(rows.reshape(-1, JOINT_COUNT, 3))
    z = positions[..., 2]
    if (z > _MAX_DEPTH_METERS).sum() > (z <= _MAX_DEPTH_METERS).sum():
        positions = _convert_screen_to_world(positions)
    return Clip(positions, "msr-action3d", options.fps or ACTION3D_FPS, name=str(path))


def _convert_screen_to_world(screen_positions: Array) -> Array:
    """Convert (pixel column, pixel row, raw depth) on the last axis to metres. Invalid joints become NaN."""
    pixel_x, pixel_y, raw_depth = np.moveaxis(screen_positions, -1, 0)
    has_overflow = (np.abs(pixel_x) > _MAX_COORDINATE_PIXELS) | (np.abs(pixel_y) > _MAX_COORDINATE_PIXELS)
    z = np.where(has_overflow | (raw_depth <= 0), np.nan, raw_depth / SCREEN_DEPTH_UNITS_PER_METER)
    # `pixel_x` and `pixel_y` are measured from the corner of the image, whereas `Camera` measures from the centre of
    # the first pixel, so 0.5 is subtracted.
    return Camera.kinect(320, 240).unproject(pixel_x - 0.5, pixel_y - 0.5, z)


def _parse_daily_activity(
    lines: list[str], line_numbers: Sequence[int], path: Path, options: ReadOptions
) -> list[Clip]:
    """Parse the DailyActivity3D format, whose bodies have no IDs, into one clip per person."""
    world_line_indices, body_counts = _index_daily_activity_frames(lines, line_numbers, path)
    rows = parse_number_rows(
        [lines[line_index] for line_index in world_line_indices],
        path,
        column_count=4,
        line_numbers=[line_numbers[line_index] for line_index in world_line_indices],
    )
    detections = mask_sentinel_positions(rows[:, :3].reshape(-1, JOINT_COUNT, 3))
    positions_per_person = associate_detections(np.split(detections, np.cumsum(body_counts)[:-1]), path)
    fps = options.fps or DAILY_ACTIVITY_FPS
    return [
        Clip(positions, "kinect-v1", fps, name=str(path), person=str(person_number))
        for person_number, positions in enumerate(positions_per_person, 1)
    ]


def _index_daily_activity_frames(
    lines: list[str], line_numbers: Sequence[int], path: Path
) -> tuple[list[int], list[int]]:
    """Return the indices of the lines with world coordinates, and the number of bodies in each frame.

    After the header, each frame is a line with its row count, followed by that many rows.
    """
    header_location = f"{path}, line {line_numbers[0]}"
    frame_count, joint_count = (parse_count(cell, header_location, "a count") for cell in lines[0].split())
    if joint_count != JOINT_COUNT:
        raise InputError(f"{header_location}: expected {JOINT_COUNT} joints, found {joint_count}.")
    world_line_indices: list[int] = []
    body_counts = []
    line_index = 1
    for frame_index in range(frame_count):
        if line_index >= len(lines):
            raise make_frame_count_error(path, frame_count, frame_index)
        source_location = f"{path}, line {line_numbers[line_index]}"
        row_count = parse_count(lines[line_index], source_location, "a row count")
        next_frame_start = line_index + 1 + row_count
        if next_frame_start > len(lines):
            raise make_frame_count_error(path, frame_count, frame_index)
        body_count, extra_row_count = divmod(row_count, _ROWS_PER_BODY)
        if extra_row_count or body_count > _MAX_BODIES_PER_FRAME:
            raise InputError(
                f"{source_location}: expected {_ROWS_PER_BODY} rows for each of at most "
                f"{_MAX_BODIES_PER_FRAME} bodies, found {row_count} rows."
            )
        world_line_indices.extend(range(line_index + 1, next_frame_start, 2))
        body_counts.append(body_count)
        line_index = next_frame_start
    if line_index < len(lines):
        raise InputError(
            f"{path}, line {line_numbers[line_index]}: unexpected data after the {frame_count} frames "
            "that the header declares."
        )
    return world_line_indices, body_counts
