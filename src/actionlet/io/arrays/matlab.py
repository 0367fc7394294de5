"""The reader for MATLAB files, including version 7.3: benchmark recordings, and other arrays of joints or depth."""

import os
import struct
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip, DepthVideo
from actionlet.core.errors import InputError, format_list
from actionlet.io.arrays.shapes import extract_timing, get_timing_overrides, parse_joint_array
from actionlet.io.benchmarks.msr_depth import make_action3d_video
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.sentinels import mask_sentinel_positions
from actionlet.io.depth.clips import build_depth_clips, move_frame_axis_first
from actionlet.io.files import wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.paired_files import BENCHMARK_FILENAME_PATTERN

# The frame rate of the UTD-MHAD data set, which was recorded with a Kinect v1.
UTD_MHAD_FPS = 30.0
# The size of a MAT-file's header. Its last four bytes give the format version and the byte order.
_HEADER_BYTES = 128
# The size of the tag before each variable, which has its data type and its byte count as two uint32 values.
_TAG_BYTES = 8
# The `struct` byte order of a version 5 file, keyed by the last four bytes of its header.
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}


@dataclass(frozen=True)
class MatlabFrames:
    """A `DepthSource` that lazily reads a MATLAB variable of shape (height, width, n_frames).

    Attributes
    ----------
    path
        The MATLAB file.
    variable_name
        The variable that contains the frames.
    """

    path: Path
    variable_name: str

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape (n_frames, height, width). A two-dimensional variable is one frame."""
        stored_shape = _read_variable_shapes(self.path).get(self.variable_name)
        height, width, *frame_dimensions = stored_shape or _read_variable(self.path, self.variable_name).shape
        return (*(frame_dimensions or [1]), height, width)

    @property
    def requires_full_read(self) -> bool:
        """Whether reading any frame loads the entire variable, which is the case before version 7.3."""
        with wrap_read_errors(self.path, "a MATLAB file"):
            return not _is_hdf5(self.path)

    def __getitem__(self, frame_slice: slice) -> Array:
        frames = _read_variable(self.path, self.variable_name, frame_slice).transpose(2, 0, 1)
        if frame_slice == slice(0, None, 1):
            # All frames were read, so `frames.shape` is the value of the cached property `shape`. Storing it avoids
            # opening the file again when `shape` is accessed.
            self.__dict__["shape"] = frames.shape
        return frames


def read_matlab(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a skeleton or a depth video from a MATLAB file.

    Parameters
    ----------
    path
        A file of MSR-Action3D or UTD-MHAD, or a file with one array of joints or depth and optional timing variables.
    options
        Reader options.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    benchmark_match = BENCHMARK_FILENAME_PATTERN.fullmatch(path.name)
    utd_mhad_fps = options.fps or UTD_MHAD_FPS
    _check_not_truncated(path)
    match benchmark_match and benchmark_match["suffix"].lower():
        case "sdepth.mat":
            return [Clip(depth=make_action3d_video(MatlabFrames(path, "depth"), options.fps), name=str(path))]
        case "depth.mat":
            # In the UTD-MHAD data set, skeleton frame t corresponds to depth frame t + 2. The first skeleton frame is
            # at time 0, so the depth video's `start` time is minus two frame intervals.
            video = DepthVideo(MatlabFrames(path, "d_depth"), fps=utd_mhad_fps, start=-2 / utd_mhad_fps)
            return [Clip(depth=video, name=str(path))]
    variable_shapes = {} if benchmark_match else _read_variable_shapes(path)
    if benchmark_match or "d_skel" in variable_shapes:
        positions = mask_sentinel_positions(_read_variable(path, "d_skel").transpose(2, 0, 1))
        return [Clip(positions, "utd-mhad", utd_mhad_fps, name=str(path))]
    return _read_generic_file(path, variable_shapes, options)


def _read_generic_file(
    path: Path, variable_shapes: dict[str, tuple[int, ...]], options: ReadOptions
) -> list[Clip]:
    """Read a MATLAB file that is not from the data sets MSR-Action3D or UTD-MHAD.

    The shape of the variable that `_find_recording_variable` selects determines whether that variable is read as depth
    frames or as joint positions.
    """
    array_name = _find_recording_variable(path, variable_shapes)
    shape = variable_shapes[array_name]
    names_by_lowercase = {name.lower(): name for name in variable_shapes if name != array_name}

    def read_timing_variable(lowercase_name: str) -> Array | None:
        """Return the variable whose name in lower case is `lowercase_name`, or None if there is none."""
        if lowercase_name not in names_by_lowercase:
            return None
        return _read_variable(path, names_by_lowercase[lowercase_name])

    timing = extract_timing(read_timing_variable, shape, path)
    # A depth video has the shape (height, width, n_frames), whereas an array of joint positions has an axis of length 4
    # or less for the values of each joint (x, y, z and a score). Such a short axis therefore rules out depth, with one
    # exception: if the first two axes both exceed 100, the array is a depth video of at most 4 frames.
    is_depth = len(shape) == 3 and min(shape[:2]) > 4 and (shape[2] > 4 or min(shape[:2]) > 100)
    if is_depth:
        depth_source = move_frame_axis_first(path, MatlabFrames(path, array_name))
        return build_depth_clips(path, depth_source, options, timing=timing)
    array = _read_variable(path, array_name).reshape(shape)
    if len(shape) == 3 and shape[1] <= 4:
        # Axis 1 has length 4 or less, so it is assumed to hold the channels of each joint (x, y, z and a score). MATLAB
        # arrays conventionally have time on the last axis, so the shape is taken to be (n_joints, n_channels,
        # n_frames), and the frame axis is moved to the front.
        array = array.transpose(2, 0, 1)
    timing_overrides = get_timing_overrides(timing)
    tracks = [replace(track, **timing_overrides) for track in parse_joint_array(array, path, options)]
    return apply_conventions(tracks, options)


def _find_recording_variable(path: Path, variable_shapes: dict[str, tuple[int, ...]]) -> str:
    """Return the name of the variable that holds the depth frames or joint positions.

    That is the variable with three axes or, if there is none, the variable that is not a scalar or a vector. Raise
    `InputError` unless exactly one variable qualifies.
    """
    candidate_names = [name for name, shape in variable_shapes.items() if len(shape) == 3]
    if not candidate_names:
        candidate_names = [name for name, shape in variable_shapes.items() if min(shape, default=0) > 1]
    if len(candidate_names) != 1:
        raise InputError(
            f"{path}: expected exactly one array of depth frames or joint positions, "
            f"found {format_list(variable_shapes) or 'no variables'}."
        )
    return candidate_names[0]


def _is_hdf5(path: Path) -> bool:
    """Return whether `path` is a version 7.3 file, which is stored as HDF5."""
    from scipy.io.matlab import matfile_version

    return bool(matfile_version(path)[0] == 2)


def _check_not_truncated(path: Path) -> None:
    """Raise `InputError` if a variable of a version 5 file extends past the end of the file.

    Depth frames are read lazily, so truncation would otherwise be reported long after the file is loaded.
    """
    with wrap_read_errors(path, "a MATLAB file"), path.open("rb") as file:
        byte_order = _BYTE_ORDERS.get(file.read(_HEADER_BYTES)[_HEADER_BYTES - 4 :])
        file_byte_count = path.stat().st_size
        while byte_order and len(tag := file.read(_TAG_BYTES)) == _TAG_BYTES:
            _, variable_byte_count = struct.unpack(byte_order + "II", tag)
            if file.seek(variable_byte_count, os.SEEK_CUR) > file_byte_count:
                raise InputError(f"{path}: ends in the middle of a variable. The file may be truncated.")


def _read_variable_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Return each variable's shape in MATLAB's axis order, which is the reverse of the order in HDF5."""
    from scipy.io import whosmat

    with wrap_read_errors(path, "a MATLAB file"):
        if not _is_hdf5(path):
            return {name: shape for name, shape, _ in whosmat(path)}
        import h5py

        with h5py.File(path) as file:
            return {name: node.shape[::-1] for name, node in file.items() if isinstance(node, h5py.Dataset)}


def _read_variable(path: Path, variable_name: str, last_axis_slice: slice = slice(None)) -> Array:
    """Return a numeric variable in MATLAB's axis order, with at least three axes.

    From a version 7.3 file, only the elements in `last_axis_slice` are loaded.
    """
    from scipy.io import loadmat

    array = None
    with wrap_read_errors(path, "a MATLAB file"):
        if _is_hdf5(path):
            import h5py

            with h5py.File(path) as file:
                if variable_name in file:
                    array = np.atleast_3d(file[variable_name][last_axis_slice].T)
        elif (stored_array := loadmat(path).get(variable_name)) is not None:
            array = np.atleast_3d(stored_array)[..., last_axis_slice]
    if array is None or array.dtype.kind not in "uif" or not array.size:
        raise InputError(
            f"{path}: expected a non-empty numeric array named {variable_name}, "
            f"found {format_list(_read_variable_shapes(path)) or 'no variables'}."
        )
    return array
