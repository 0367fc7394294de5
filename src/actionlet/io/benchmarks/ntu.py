"""The reader for the `.skeleton` files of NTU RGB+D."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import InputError, NoPersonDetectedError
from actionlet.io.conventions.sentinels import mask_sentinel_positions
from actionlet.io.files import read_nonempty_lines
from actionlet.io.numeric_text import parse_count, parse_number_rows
from actionlet.io.options import ReadOptions
from actionlet.io.tracking import check_person_count, merge_track_fragments

# The number of joints that a Kinect v2 sensor tracks per body.
JOINT_COUNT = 25
# The frame rate of a Kinect v2.
NTU_FPS = 30.0


def read_ntu_skeleton(path: Path, options: ReadOptions) -> list[Clip]:
    """Read an NTU RGB+D skeleton file.

    Parameters
    ----------
    path
        The `.skeleton` file, optionally compressed with gzip.
    options
        Reader options. Only `fps` is used.

    Returns
    -------
    list of Clip
        One clip per person. If the sensor assigned a person a new ID, `merge_track_fragments` joins the two tracks.
    """
    lines, line_numbers = read_nonempty_lines(path)
    start_indices_by_person = _index_bodies(lines, line_numbers, path)
    if not start_indices_by_person:
        raise NoPersonDetectedError(path)
    check_person_count(len(start_indices_by_person), path)
    fps = options.fps or NTU_FPS
    clips = []
    for person_id, start_indices_by_frame in start_indices_by_person.items():
        line_indices = [
            line_index
            for start_index in start_indices_by_frame.values()
            for line_index in range(start_index, start_index + JOINT_COUNT)
        ]
        rows = parse_number_rows(
            [lines[line_index] for line_index in line_indices],
            path,
            column_count=12,
            line_numbers=[line_numbers[line_index] for line_index in line_indices],
            used_column_count=3,
        )
        positions = mask_sentinel_positions(rows.reshape(-1, JOINT_COUNT, 3))
        times = np.array(list(start_indices_by_frame)) / fps
        clips.append(Clip(positions, "kinect-v2", fps, times=times, name=str(path), person=person_id))
    return merge_track_fragments(clips)


def _index_bodies(lines: list[str], line_numbers: Sequence[int], path: Path) -> dict[str, dict[int, int]]:
    """Return the index in `lines` of each body's first joint, by person ID and then by frame index.

    The file starts with a frame count, and each frame with a body count. Each body has a line that starts with
    its ID, a line with its joint count, and one line per joint.
    """

    def parse_count_line(line_index: int, description: str) -> int:
        """Parse the integer in `lines[line_index]`. `description` names it in error messages."""
        if line_index >= len(lines):
            raise InputError(
                f"{path}: expected {description}, found the end of the file. It may be truncated."
            )
        return parse_count(lines[line_index], f"{path}, line {line_numbers[line_index]}", description)

    start_indices_by_person: dict[str, dict[int, int]] = {}
    line_index = 1
    for frame_index in range(parse_count_line(0, "a frame count")):
        body_count = parse_count_line(line_index, "a body count")
        line_index += 1
        for _ in range(body_count):
            joint_count = parse_count_line(line_index + 1, "a joint count")
            start_index = line_index + 2
            if joint_count != JOINT_COUNT or start_index + JOINT_COUNT > len(lines):
                raise InputError(
                    f"{path}, line {line_numbers[line_index + 1]}: expected {JOINT_COUNT} joints after this line. "
                    "The file may be truncated."
                )
            person_id = lines[line_index].split()[0]
            start_indices_by_person.setdefault(person_id, {})[frame_index] = start_index
            line_index = start_index + JOINT_COUNT
    return start_indices_by_person
