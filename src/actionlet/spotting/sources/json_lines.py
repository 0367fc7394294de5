"""Reader of a live feed with one JSON object per frame.

A line has the form `{"time": 1.5, "person": 1, "joints": {"left_wrist": [x, y, z], ...}}`.
"""

import json
import threading
from collections.abc import Iterator
from queue import Empty, Queue
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import emit_warning
from actionlet.spotting.session import TRACK_TIMEOUT_SECONDS

# Maximum length of a line (1 MiB). For comparison, 1,000 named joints at 100 bytes each take 100 kB.
MAX_LINE_BYTES = 1 << 20
# Capacity of the queue of unprocessed lines. While the queue is full, no input is read, so a process that writes lines
# faster than they are processed is blocked.
MAX_QUEUED_LINE_COUNT = 64
# Keys that may hold a frame's time, in order of precedence.
TIME_KEYS = (
    "time",
    "timestamp",
    "time_ms",
    "timestamp_ms",
    "timestamp_us",
    "timestamp_usec",
    "timestamp_ns",
    "t",
)


class FeedLine(NamedTuple):
    """One parsed line of a feed, in the feed's units and coordinates.

    Attributes
    ----------
    line_number
        Position in the feed, starting at 1.
    time
        The value of `time_key`, or NaN if the line has no time.
    time_key
        The entry of `TIME_KEYS` that the line uses, or an empty string if it has no time.
    person
        Identifier of the person.
    joint_names
        The name of each row of `positions`. It is empty if the line gives its joints as a list.
    positions
        Joint positions, shape (n_joints, 2) or (n_joints, 3), or None if nobody is in view.
    """

    line_number: int
    time: float
    time_key: str
    person: str
    joint_names: tuple[str, ...]
    positions: Array | None


def read_feed_lines(source: BinaryIO) -> Iterator[FeedLine | None]:
    """Parse JSON lines as they arrive. An invalid line is skipped with a warning.

    Parameters
    ----------
    source
        A binary stream, such as standard input.

    Yields
    ------
    FeedLine or None
        Each valid line, and None whenever no line has arrived for `TRACK_TIMEOUT_SECONDS`.
    """
    for line_number, raw_line in _iter_raw_lines(source):
        try:
            if raw_line is None:
                yield None
            elif raw_line.strip():
                yield _parse_line(raw_line, line_number)
        except (ValueError, TypeError, RecursionError, OverflowError) as error:
            emit_warning(f"Skipped line {line_number}: {error}")


def _parse_line(raw_line: bytes, line_number: int) -> FeedLine:
    """Parse one non-empty line. Invalid input raises one of the errors that `read_feed_lines` catches."""
    if len(raw_line) >= MAX_LINE_BYTES:
        raise ValueError(f"the line exceeds the size limit of {MAX_LINE_BYTES >> 20} MB.")
    frame = json.loads(raw_line)
    if not isinstance(frame, dict) or not frame.keys() & {*TIME_KEYS, "joints", "positions"}:
        raise ValueError('expected a JSON object with the keys "time" and "joints".')
    time_key = next((key for key in TIME_KEYS if frame.get(key) is not None), "")
    joints = frame.get("joints", frame.get("positions")) or {}
    joint_names = tuple(joints) if isinstance(joints, dict) else ()
    joint_coordinates = [_parse_point(point) for point in (joints.values() if joint_names else joints)]
    # The first joint that has coordinates sets the number of axes. Values after the third are ignored.
    axis_count = next((min(len(point), 3) for point in joint_coordinates if point), 0)
    positions = None
    if axis_count:
        missing_point = [np.nan] * axis_count
        positions = np.array([point[:axis_count] or missing_point for point in joint_coordinates], np.float64)
        if positions.ndim != 2 or axis_count < 2:
            raise ValueError(f"expected 2 or 3 coordinates per joint, got joints of shape {positions.shape}.")
    return FeedLine(
        line_number=line_number,
        time=float(frame[time_key]) if time_key else np.nan,
        time_key=time_key,
        person=str(frame.get("person", 1)),
        joint_names=joint_names,
        positions=positions,
    )


def _parse_point(point: Any) -> list[Any]:
    """Return the coordinates of a joint given as a list or as an object with x, y and z. JSON null gives []."""
    if isinstance(point, dict):
        return [point[axis] for axis in "xyz" if axis in point]
    return list(point or ())


def _iter_raw_lines(source: BinaryIO) -> Iterator[tuple[int, bytes | None]]:
    """Yield (line_number, line), where `line` is None if no input has arrived for `TRACK_TIMEOUT_SECONDS`.

    A thread does the reading, because that is the only portable way to wait on a pipe with a timeout.
    """
    line_queue: Queue[bytes] = Queue(MAX_QUEUED_LINE_COUNT)

    def enqueue_lines() -> None:
        """Put each line of `source` in `line_queue`, followed by an empty bytes value that signals the end."""
        try:
            while line := source.readline(MAX_LINE_BYTES):
                # An overlong line is truncated to `MAX_LINE_BYTES`, and the remainder is read and discarded.
                chunk = line
                while len(chunk) == MAX_LINE_BYTES and not chunk.endswith(b"\n"):
                    chunk = source.readline(MAX_LINE_BYTES)
                line_queue.put(line)
        finally:
            line_queue.put(b"")

    threading.Thread(target=enqueue_lines, daemon=True).start()
    line_number = 0
    while True:
        try:
            line = line_queue.get(timeout=TRACK_TIMEOUT_SECONDS)
        except Empty:
            yield line_number, None
            continue
        if not line:
            return
        line_number += 1
        yield line_number, line
