"""Reader for depth video that is stored as a directory of 16-bit PNG images."""

import json
import re
from pathlib import Path

import numpy as np

from actionlet.core import Array, Camera, Clip
from actionlet.core.errors import InputError, format_list
from actionlet.io.depth.clips import build_depth_clips
from actionlet.io.depth.frame_files import FrameFiles
from actionlet.io.files import list_visible_files, make_natural_sort_key, read_text, wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import RelativeTimes, Timing, convert_to_seconds

# A file stem that ends in a decimal timestamp, such as "depth_12.345". The tools of the TUM RGB-D data set and of
# RealSense cameras write such names.
_TIMESTAMP_STEM_PATTERN = re.compile(r"(?:\D*[\W_])?(?P<timestamp>[0-9]+\.[0-9]+)")
# A name such as take_1.0001.png matches `_TIMESTAMP_STEM_PATTERN`, although 0001 is a frame counter. As a timestamp,
# the number would advance by only 0.0001 s per frame. Numbers are therefore used as timestamps only if their range
# exceeds `_MIN_FRAME_INTERVAL_SECONDS` per file.
_MIN_FRAME_INTERVAL_SECONDS = 0.002


def read_png_directory(directory: Path, options: ReadOptions) -> list[Clip]:
    """Read a directory of 16-bit PNG images as depth video.

    Parameters
    ----------
    directory
        The directory. Frames are ordered by the timestamps in their file names, or else in natural sort order.
    options
        Reader options, which override the intrinsics file.

    Returns
    -------
    list of Clip
        One clip.
    """
    files, times = _sort_by_timestamp(_list_depth_files(directory), directory)
    intrinsics_path = find_intrinsics_file(directory)
    # The Open3D library writes the images to a subdirectory named "depth", and the intrinsics file to its parent.
    if intrinsics_path is None and directory.name == "depth":
        intrinsics_path = find_intrinsics_file(directory.parent)
    camera, meters_per_unit, fps = (
        _read_intrinsics_file(intrinsics_path) if intrinsics_path else (None, None, None)
    )
    timing = Timing(times.seconds, times.start_seconds) if times else Timing(fps=fps)
    source = FrameFiles(tuple(files), _read_depth_image)
    return build_depth_clips(directory, source, options, camera, meters_per_unit, timing)


def find_intrinsics_file(directory: Path) -> Path | None:
    """Find the JSON file of camera intrinsics in a directory.

    Parameters
    ----------
    directory
        The directory to search, without its subdirectories.

    Returns
    -------
    Path or None
        The first file whose name ends in "intrinsic.json" or "intrinsics.json", or None if there is none.
    """
    for file in list_visible_files(directory):
        if re.fullmatch(r"(?i).*intrinsics?\.json", file.name):
            return file
    return None


def _list_depth_files(directory: Path) -> list[Path]:
    """List the PNG files in natural sort order (2.png before 10.png).

    If `directory` has several image sequences, such as depth_1.png and ir_1.png, only the sequence with "depth" in
    its name is listed.
    """
    png_files = [file for file in list_visible_files(directory) if file.suffix.lower() == ".png"]
    png_files.sort(key=make_natural_sort_key)
    # The file stems of one image sequence differ only in their numbers, so "depth_12" gives the sequence name
    # "depth_#".
    sequence_name_by_file = {file: re.sub(r"[0-9.]+", "#", file.stem.lower()) for file in png_files}
    sequence_names = set(sequence_name_by_file.values())
    if len(sequence_names) <= 1:
        return png_files
    depth_sequence_names = [name for name in sequence_names if "depth" in name]
    if len(depth_sequence_names) != 1:
        raise InputError(
            f"{directory}: contains several image sequences ({format_list(sorted(sequence_names))}). "
            "Keep only one in the directory."
        )
    return [file for file in png_files if sequence_name_by_file[file] == depth_sequence_names[0]]


def _sort_by_timestamp(files: list[Path], directory: Path) -> tuple[list[Path], RelativeTimes | None]:
    """Sort `files` by the timestamps in their names, and return them with their times.

    The times are None if a name has no timestamp, or if the numbers in the names are frame counters.
    """
    timestamp_by_file = {
        file: float(match["timestamp"])
        for file in files
        if (match := _TIMESTAMP_STEM_PATTERN.fullmatch(file.stem))
    }
    if len(timestamp_by_file) != len(files):
        return files, None
    sorted_files = sorted(files, key=timestamp_by_file.__getitem__)
    timestamps = np.array(sorted(timestamp_by_file.values()))
    times = convert_to_seconds(timestamps, "", [], source_location=directory)
    if times and times.seconds[-1] > _MIN_FRAME_INTERVAL_SECONDS * len(files):
        return sorted_files, times
    return sorted_files, None


def _read_depth_image(path: Path) -> Array:
    """Read a 16-bit greyscale image, shape (height, width)."""
    from PIL import Image

    with wrap_read_errors(path, "an image"), Image.open(path) as image:
        if not image.mode.startswith("I"):
            raise InputError(
                f"{path}: expected a 16-bit greyscale depth image, found image mode {image.mode}."
            )
        return np.asarray(image)


def _read_intrinsics_file(path: Path) -> tuple[Camera, float | None, float | None]:
    """Read the camera, metres per depth value and frame rate. The unit and the frame rate are None if absent."""
    with wrap_read_errors(path, "camera intrinsics"):
        intrinsics_by_key = json.loads(read_text(path))
        if "intrinsic_matrix" in intrinsics_by_key:
            # Open3D stores the 3 x 3 camera matrix in column-major order.
            fx, fy, cx, cy = (float(intrinsics_by_key["intrinsic_matrix"][index]) for index in (0, 4, 6, 7))
        else:
            # The principal point is named either (cx, cy) or (ppx, ppy).
            intrinsic_keys = (
                "fx",
                "fy",
                "cx" if "cx" in intrinsics_by_key else "ppx",
                "cy" if "cy" in intrinsics_by_key else "ppy",
            )
            fx, fy, cx, cy = (float(intrinsics_by_key[key]) for key in intrinsic_keys)
        # Open3D's depth_scale is in units per metre, such as 1000, and RealSense's is in metres per unit, such as
        # 0.001. A `depth_scale` above 1 is therefore assumed to be in units per metre, and is inverted.
        depth_scale = float(intrinsics_by_key.get("depth_scale") or 0)
        meters_per_unit = 1 / depth_scale if depth_scale > 1 else depth_scale
        return Camera(fx, fy, cx, cy, mirrored=False), meters_per_unit or None, intrinsics_by_key.get("fps")
