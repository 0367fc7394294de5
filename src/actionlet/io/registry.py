"""The registry of file formats, format detection, and the functions that load one recording."""

import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import InputError
from actionlet.io.arrays import matlab, numpy_files
from actionlet.io.benchmarks import msr_depth, msr_skeleton, ntu, utkinect
from actionlet.io.depth import matroska, png_directory, rosbag
from actionlet.io.files import list_visible_files, make_out_of_memory_error
from actionlet.io.mocap import acclaim, bvh, c3d, mvnx, trc
from actionlet.io.options import HasConventions, ReadOptions
from actionlet.io.paired_files import find_paired_file
from actionlet.io.pose import frame_directories, pose_format, pose_json
from actionlet.io.tables import clip_table
from actionlet.io.tracking import attach_other_people, select_person
from actionlet.io.video import reader as video_reader

# A regular expression for the optional suffix of a compressed file.
_GZIP_SUFFIX = r"(\.gz)?"


class Format(NamedTuple):
    """A recording format that is stored as a single file or as a directory of files.

    Attributes
    ----------
    name
        The format's name.
    pattern
        A case-insensitive regular expression for the file name. For a directory format, it matches the member files.
    reader
        The function that reads a path and returns one clip per person.
    is_single_recording
        For a directory format, a predicate that tests whether the files that match `pattern` form one recording.
        The built-in `bool` serves as a predicate that accepts any non-empty list. None for a single-file format.
    """

    name: str
    pattern: str
    reader: Callable[[Path, ReadOptions], list[Clip]]
    is_single_recording: Callable[[list[Path]], bool] | None = None

    def is_filename_match(self, filename: str) -> bool:
        """Test a file name against `pattern`.

        Parameters
        ----------
        filename
            The name, without its directory.

        Returns
        -------
        bool
            True if the entire name matches, ignoring case.
        """
        return bool(re.fullmatch(f"(?is){self.pattern}", filename))


# The first matching format is used, so specific patterns precede general ones.
FORMATS = (
    Format("MSR skeleton", r".*_skeleton(3d)?\.txt", msr_skeleton.read_msr_skeleton),
    Format("UTKinect joints", r"joints_s\d+_e\d+\.txt", utkinect.read_utkinect_skeleton),
    Format("table", rf".*\.((csv|tsv|txt){_GZIP_SUFFIX}|xlsx|xlsm|xls|ods)", clip_table.read_clip_table),
    Format("JSON", rf".*\.jsonl?{_GZIP_SUFFIX}", pose_json.read_pose_json),
    Format("pose-format", rf".*\.pose{_GZIP_SUFFIX}", pose_format.read_pose_format),
    Format("NTU RGB+D", rf".*\.skeleton{_GZIP_SUFFIX}", ntu.read_ntu_skeleton),
    Format("BVH", rf".*\.bvh{_GZIP_SUFFIX}", bvh.read_bvh),
    Format("Acclaim", rf".*\.amc{_GZIP_SUFFIX}", acclaim.read_acclaim),
    Format("C3D", rf".*\.c3d{_GZIP_SUFFIX}", c3d.read_c3d),
    Format("TRC", rf".*\.trc{_GZIP_SUFFIX}", trc.read_trc),
    Format("MVNX", rf".*\.mvnx{_GZIP_SUFFIX}", mvnx.read_mvnx),
    Format("MATLAB", r".*\.mat", matlab.read_matlab),
    Format("NumPy array", rf".*\.npy{_GZIP_SUFFIX}", numpy_files.read_npy),
    Format("NumPy archive", r".*\.npz", numpy_files.read_npz),
    Format("MSR depth", r".*\.bin", msr_depth.read_msr_depth),
    Format("colour video", video_reader.VIDEO_FILENAME_PATTERN, video_reader.read_video),
    Format("Matroska", r".*\.mkv", matroska.read_matroska),
    Format("ROS bag", r".*\.(bag|db3|mcap)", rosbag.read_rosbag),
    Format("ROS 2 bag", r".*\.(db3|mcap)|metadata\.yaml", rosbag.read_rosbag, rosbag.is_single_bag),
    Format("UTKinect depth", r"depthImg\d+\.xml", utkinect.read_utkinect_depth, bool),
    Format(
        "frames",
        frame_directories.FRAME_FILENAME_PATTERN,
        frame_directories.read_frame_directory,
        frame_directories.is_frame_sequence,
    ),
    Format("PNG depth", r".*\.png", png_directory.read_png_directory, bool),
)
# A directory exported by the Open3D library is detected by its `depth` subdirectory and its file of camera
# intrinsics, so this format has an empty file name pattern.
_OPEN3D_FORMAT = Format(
    "Open3D", "", lambda directory, options: png_directory.read_png_directory(directory / "depth", options)
)


def detect_format(path: Path) -> Format | None:
    """Detect the format of a recording from its file name, or from the entries of its directory.

    Parameters
    ----------
    path
        A file or directory. A directory matches a format in `FORMATS` only if at least half of its visible entries
        match the format's `pattern`.

    Returns
    -------
    Format or None
        The first matching format, or None if `path` is not one recording in a known format.
    """
    if not path.is_dir():
        filename = path.name
        for file_format in FORMATS:
            if not file_format.is_single_recording and file_format.is_filename_match(filename):
                return file_format
        return None
    if (path / "depth").is_dir() and png_directory.find_intrinsics_file(path):
        return _OPEN3D_FORMAT
    entry_paths = list_visible_files(path)
    for file_format in FORMATS:
        if entry_paths and _is_directory_match(entry_paths, file_format):
            return file_format
    return None


def _is_directory_match(entry_paths: list[Path], file_format: Format) -> bool:
    """Return whether the directory with the entries `entry_paths` is one recording in `file_format`."""
    if not file_format.is_single_recording:
        return False
    member_paths = {path for path in entry_paths if file_format.is_filename_match(path.name)}
    if 2 * len(member_paths) < len(entry_paths):
        return False
    # Entries that do not match `file_format` are allowed, unless one is a subdirectory or a recording in a known
    # format. Files with the suffix .txt or .json are assumed to be notes or settings, and are not tested.
    extra_paths = (
        path
        for path in entry_paths
        if path not in member_paths and path.suffix.lower() not in (".txt", ".json")
    )
    if any(path.is_dir() or detect_format(path) for path in extra_paths):
        return False
    return file_format.is_single_recording(list(member_paths))


def read_people(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a recording with the reader of its format. A separate depth or skeleton file is not merged in.

    Parameters
    ----------
    path
        A file, or a directory that contains one recording.
    options
        Reader options. `options.person` does not filter the result.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or directory.")
    file_format = detect_format(path)
    if path.suffix.lower() == ".asf":
        raise InputError(f"{path}: defines a skeleton but no motion. Pass the corresponding AMC file.")
    if file_format is None and path.is_dir():
        raise InputError(
            f"{path}: is a directory that does not contain the frames of one recording. Pass its files instead."
        )
    if file_format is None:
        raise InputError(f"{path}: is not a recording in a known format. See docs/formats.md for the list.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path}: is empty.")
    try:
        # A corrupt number in the file may overflow in the reader's arithmetic before it is replaced with NaN, so
        # NumPy's floating-point warnings are suppressed.
        with np.errstate(all="ignore"):
            return file_format.reader(path, options)
    except MemoryError:
        raise make_out_of_memory_error(path) from None


def read_clip(path: Path, paired_path: Path | None, options: ReadOptions) -> Clip:
    """Read one person from a recording, and combine the skeleton and the depth video of `path` and `paired_path`.

    Parameters
    ----------
    path
        A skeleton or depth recording.
    paired_path
        The depth recording if `path` has the skeleton, the skeleton recording if `path` has the depth, or None.
    options
        Reader options. `options.person` selects the person.

    Returns
    -------
    Clip
        The person's clip. It has both a skeleton and depth if `paired_path` is given.
    """
    clip = select_person(read_people(path, options), options.person)
    if paired_path is None:
        return clip
    paired_clip = select_person(read_people(paired_path, options), None if clip.skeleton else options.person)
    skeleton_clip, depth_clip = (clip, paired_clip) if clip.skeleton else (paired_clip, clip)
    if skeleton_clip.skeleton is None or depth_clip.depth is None:
        raise InputError(f"{path} and {paired_path}: expected one skeleton and one depth video.")
    depth = depth_clip.depth
    if skeleton_clip.clock_start is not None and depth_clip.clock_start is not None:
        # `clock_start` is the time at which a file starts on its own clock. If the time ranges of the two files
        # overlap, they are assumed to share a clock, and `depth` is shifted by `offset_seconds`. Otherwise
        # `depth.start` is unchanged.
        offset_seconds = depth_clip.clock_start - skeleton_clip.clock_start
        if -depth.times[-1] < offset_seconds < skeleton_clip.times[-1]:
            depth = replace(depth, start=depth.start + offset_seconds)
    return skeleton_clip.replace(depth=depth, name=clip.name, notes=skeleton_clip.notes + depth_clip.notes)


def load_clip(
    path: str | Path, depth: str | Path | None = None, *, model: HasConventions | None = None, **options: Any
) -> Clip:
    """Load one recording in any supported format.

    Parameters
    ----------
    path
        A file, or a directory with one file per frame.
    depth
        The depth video of a skeleton file. By default it is found by name: a benchmark's depth file, or the
        `.npz` file with the same stem as a `.csv` file.
    model
        A fitted model. Conventions that the file does not specify are inherited from the model's training files.
    **options
        The fields of `ReadFlags`, such as `fps` or `up`.

    Returns
    -------
    Clip
        The recording, with right-handed axes and y up. Positions are in metres if the data has a physical scale.

    Raises
    ------
    InputError
        If the file cannot be read, or if one of its conventions is ambiguous and no option specifies it.

    Examples
    --------
    >>> load_clip("new.csv").positions.shape  # (n_frames, n_joints, n_axes)
    (99, 20, 3)
    """
    if not isinstance(path, str | PathLike):
        raise InputError(
            f"path must be a str or a Path, got {type(path).__name__}. Use `Clip` for an array of joint positions."
        )
    path = Path(path)
    paired_path = Path(depth) if depth else find_paired_file(path)
    return read_clip(path, paired_path, ReadOptions.from_flags(model, **options))


def load_people(path: Path, depth: Path | None, options: ReadOptions) -> list[Clip]:
    """Load every person in a recording, combined with the matching depth or skeleton file if there is one.

    Parameters
    ----------
    path
        A file, or a directory that contains one recording.
    depth
        The depth video of a skeleton file, or None to find it by name.
    options
        Reader options. If `options.person` is set, only that person is loaded.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    clips = read_people(path, options)
    paired_path = depth or find_paired_file(path)
    if options.person is not None:
        clips = [select_person(clips, options.person)]
    else:
        clips = [attach_other_people(clip, clips) for clip in clips]
    if paired_path is None:
        return clips
    if not clips[0].skeleton:
        return [read_clip(path, paired_path, options)]
    return [read_clip(path, paired_path, replace(options, person=clip.person)) for clip in clips]
