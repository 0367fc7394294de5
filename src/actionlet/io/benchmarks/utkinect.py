"""Readers for the UTKinect data set.

Each recording contains several actions, and is stored as one text file of joints and one XML file per depth frame.
"""

import re
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip, DepthVideo
from actionlet.core.errors import InputError
from actionlet.io.conventions.sentinels import mask_sentinel_positions
from actionlet.io.depth.frame_files import FrameFiles
from actionlet.io.files import make_natural_sort_key, read_lines, read_text, wrap_read_errors
from actionlet.io.numeric_text import parse_number_rows
from actionlet.io.options import ReadOptions

# The rate at which the frame numbers in UTKinect's files increase, inferred from the subjects' walking speed. Frame
# number 0 is time 0, so that skeletons, labels and depth share one clock.
FRAME_COUNTER_HZ = 60.0
# Metres per raw depth value. The Kinect SDK stores the depth in millimetres multiplied by 8, because the lowest three
# bits of each value contain the index of the tracked person.
DEPTH_UNIT_METERS = 0.001 / 8
# The number of joints that a Kinect v1 sensor tracks per body.
JOINT_COUNT = 20


def read_utkinect_skeleton(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a UTKinect skeleton file.

    Parameters
    ----------
    path
        A file such as joints_s01_e01.txt. Each row has a frame number, and x, y and z for each joint.
    options
        Unused. It is part of the signature that all readers share.

    Returns
    -------
    list of Clip
        One clip, which spans the entire recording.
    """
    rows = parse_number_rows(read_lines(path), path, column_count=1 + 3 * JOINT_COUNT)
    # Some frame numbers occur twice with nearly the same positions, so only the first row with each frame number is
    # used.
    frame_numbers, first_row_indices = np.unique(rows[:, 0], return_index=True)
    positions = mask_sentinel_positions(rows[first_row_indices, 1:].reshape(-1, JOINT_COUNT, 3))
    return [Clip(positions, "kinect-v1", times=frame_numbers / FRAME_COUNTER_HZ, name=str(path))]


def read_utkinect_depth(directory: Path, options: ReadOptions) -> list[Clip]:
    """Read a UTKinect depth recording. Its frames are loaded lazily.

    Parameters
    ----------
    directory
        A directory of files such as depthImg250.xml, where 250 is the frame number.
    options
        Unused. It is part of the signature that all readers share.

    Returns
    -------
    list of Clip
        One clip with depth and no skeleton.
    """
    frame_paths = sorted(directory.glob("depthImg*.xml"), key=make_natural_sort_key)
    with wrap_read_errors(directory, "UTKinect depth"):
        frame_numbers = [int(frame_path.stem.removeprefix("depthImg")) for frame_path in frame_paths]
        timestamps = np.array(frame_numbers) / FRAME_COUNTER_HZ
    source = FrameFiles(tuple(frame_paths), _read_depth_frame)
    video = DepthVideo(source, unit=DEPTH_UNIT_METERS, fps=15.0, stamps=timestamps)
    return [Clip(depth=video, name=str(directory))]


def _read_depth_frame(path: Path) -> Array:
    """Read an OpenCV XML matrix as a uint16 image of shape (height, width)."""
    text_by_tag = dict(re.findall(r"<(width|height|data)>([^<]*)</", read_text(path)))
    if len(text_by_tag) < 3:
        raise InputError(f"{path}: expected an OpenCV matrix with width, height and data.")
    with wrap_read_errors(path, "an OpenCV matrix"):
        pixels = np.array(text_by_tag["data"].split(), dtype=np.uint16)
        return pixels.reshape(int(text_by_tag["height"]), int(text_by_tag["width"]))
