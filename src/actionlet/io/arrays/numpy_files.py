"""Readers for NumPy's `.npy` and `.npz` files with a skeleton, depth or both, and the writer for depth archives."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from actionlet.core import Array, Camera, Clip, DepthVideo
from actionlet.core.atomic import write_atomically
from actionlet.core.errors import InputError, format_list
from actionlet.io.arrays.shapes import extract_timing, get_timing_overrides, is_depth_array, parse_joint_array
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.depth.clips import build_depth_clips, move_frame_axis_first
from actionlet.io.files import is_gzip_file, read_bytes, wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.timestamps import Timing

# The limit on an archive's uncompressed size. Its arrays are loaded entirely, and must fit in a laptop's memory.
MAX_ARCHIVE_BYTES = 8 << 30
# The names under which an `.npz` archive may store its positions, joint names and confidence scores, each tuple in
# order of preference.
_POSITION_KEYS = (
    "positions",
    "keypoints",
    "keypoint",
    "joints",
    "skeleton",
    "poses",
    "pose",
    "points",
    "data",
)
_JOINT_NAME_KEYS = ("joint_names", "names", "joints", "skeleton")
_CONFIDENCE_KEYS = ("scores", "keypoint_scores", "keypoint_score", "confidence", "visibility")


@dataclass(frozen=True)
class NumpyFrames:
    """A `DepthSource` that lazily reads a NumPy file.

    Attributes
    ----------
    path
        An `.npy` file, which is memory-mapped, or an `.npz` archive, whose array is decompressed on each access.
    archive_key
        The array's name in the archive, or "" for an `.npy` file.
    shape
        The array's shape.
    """

    path: Path
    archive_key: str
    shape: tuple[int, ...]

    def __getitem__(self, frame_slice: slice) -> Array:
        with wrap_read_errors(self.path, "a NumPy file"):
            if not self.archive_key:
                return np.array(np.load(self.path, mmap_mode="r")[frame_slice])
            with np.load(self.path) as archive:
                return archive[self.archive_key][frame_slice]


def read_npy(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a NumPy array of joint positions or depth frames.

    Parameters
    ----------
    path
        An `.npy` file, optionally compressed with gzip.
    options
        Reader options.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    with wrap_read_errors(path, "a NumPy array of numbers"):
        is_compressed = is_gzip_file(path)
        array = np.load(io.BytesIO(read_bytes(path))) if is_compressed else np.load(path, mmap_mode="r")
        if is_depth_array(array.shape, array.dtype.kind, lambda: array):
            depth_source = array if is_compressed else NumpyFrames(path, archive_key="", shape=array.shape)
            return build_depth_clips(path, move_frame_axis_first(path, depth_source), options)
        return apply_conventions(parse_joint_array(array, path, options), options)


def read_npz(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a NumPy archive of joint positions, depth frames or both.

    Parameters
    ----------
    path
        An `.npz` file. It may also contain times, joint names, confidence scores and camera intrinsics.
    options
        Reader options.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    with (
        wrap_read_errors(path, "a NumPy archive of numbers"),
        zipfile.ZipFile(path) as zip_file,
        np.load(path) as archive,
    ):
        if sum(member.file_size for member in zip_file.infolist()) > MAX_ARCHIVE_BYTES:
            raise InputError(f"{path}: exceeds the limit of {MAX_ARCHIVE_BYTES >> 30} GB when decompressed.")
        headers_by_key = {key: _read_array_header(zip_file, key) for key in archive.files}
        shapes_by_key = {key: shape for key, (shape, _) in headers_by_key.items()}
        depth_keys = [
            key
            for key, (shape, dtype_kind) in headers_by_key.items()
            if key == "depth" or is_depth_array(shape, dtype_kind, partial(archive.get, key))
        ]
        position_keys = _find_position_keys(shapes_by_key, depth_keys)
        if max(len(depth_keys), len(position_keys)) != 1:
            raise InputError(
                f"{path}: expected one array named positions or depth, "
                f"found {format_list(shapes_by_key) or 'no arrays'}."
            )
        recording_shape = shapes_by_key[(position_keys or depth_keys)[0]]
        timing = extract_timing(partial(_find_array, archive), recording_shape, path)
        depth_clips = []
        if depth_keys:
            frames = NumpyFrames(path, archive_key=depth_keys[0], shape=shapes_by_key[depth_keys[0]])
            depth_clips = _read_archive_depth(archive, frames, timing, options)
        if not position_keys:
            return depth_clips
        clips = _read_archive_skeletons(archive, position_keys[0], path, timing, options)
        return [clip.replace(depth=depth_clips[0].depth) for clip in clips] if depth_clips else clips


def _read_array_header(zip_file: zipfile.ZipFile, key: str) -> tuple[tuple[int, ...], str]:
    """Return the shape and the dtype kind of the array `key`, without decompressing its data."""
    with zip_file.open(f"{key}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype.kind


def _find_position_keys(shapes_by_key: dict[str, tuple[int, ...]], depth_keys: list[str]) -> list[str]:
    """Return the names of the arrays in an `.npz` archive that may hold joint positions.

    The result is the first name in `_POSITION_KEYS` whose array has at least two axes or, if there is none, the names
    of all arrays with at least three axes. Names in `depth_keys` are excluded in both cases.
    """
    for key in _POSITION_KEYS:
        if len(shapes_by_key.get(key, ())) > 1 and key not in depth_keys:
            return [key]
    return [key for key, shape in shapes_by_key.items() if len(shape) > 2 and key not in depth_keys]


def _read_archive_depth(
    archive: Mapping[str, Array], frames: NumpyFrames, timing: Timing, options: ReadOptions
) -> list[Clip]:
    """Build a depth clip from `frames` and the metadata in `archive`.

    The optional metadata arrays are "camera" (the intrinsics), "unit" (metres per depth value) and "start" (the time of
    the first frame).
    """
    camera_values = archive["camera"].tolist() if "camera" in archive else []
    camera = None
    if camera_values:
        camera = Camera(
            fx=camera_values[0],
            fy=camera_values[1],
            cx=camera_values[2],
            cy=camera_values[3],
            mirrored=any(camera_values[4:]),
        )
    depth_unit = float(archive["unit"].item()) if "unit" in archive else None
    depth_source = move_frame_axis_first(frames.path, frames)
    clips = build_depth_clips(frames.path, depth_source, options, camera, depth_unit, timing)
    if "start" in archive and clips[0].depth:
        video = replace(clips[0].depth, start=float(archive["start"]))
        return [clips[0].replace(depth=video, clock_start=None)]
    return clips


def _read_archive_skeletons(
    archive: Mapping[str, Array], position_key: str, path: Path, timing: Timing, options: ReadOptions
) -> list[Clip]:
    """Return the clips of the array `position_key`, using joint names and confidence scores if `archive` has them."""
    joint_name_array = _find_array(archive, *_JOINT_NAME_KEYS, dtype_kinds="US")
    joint_names = None if joint_name_array is None else joint_name_array.astype(str).tolist()
    tracks = parse_joint_array(archive[position_key], path, options)
    confidence = _find_array(archive, *_CONFIDENCE_KEYS)
    if confidence is not None and len(tracks) == 1 and confidence.shape == tracks[0].positions.shape[:2]:
        tracks = [replace(tracks[0], confidence=confidence)]
    timing_overrides = get_timing_overrides(timing)
    tracks = [replace(track, skeleton=joint_names or track.skeleton, **timing_overrides) for track in tracks]
    return apply_conventions(tracks, options)


def _find_array(archive: Mapping[str, Array], *keys: str, dtype_kinds: str = "uif") -> Array | None:
    """Return the first array named in `keys` whose dtype kind is in `dtype_kinds`, or None."""
    for key in keys:
        if key in archive and (array := archive[key]).dtype.kind in dtype_kinds:
            return array
    return None


def encode_depth_archive(video: DepthVideo) -> bytes:
    """Encode a depth video as a compressed NumPy archive that `read_npz` can read.

    Parameters
    ----------
    video
        The video. Its frames, intrinsics, unit and timing are stored, but not its lens distortion.

    Returns
    -------
    bytes
        The content of an `.npz` file.
    """
    archive_buffer = io.BytesIO()
    times = video.times
    np.savez_compressed(
        archive_buffer,
        depth=video.read(),
        camera=astuple(video.lens)[:5],
        unit=video.unit,
        fps=video.fps,
        times=times,
        start=times[0],
    )
    return archive_buffer.getvalue()


def write_depth(video: DepthVideo, path: str | Path) -> None:
    """Write a depth video as a compressed NumPy archive.

    Parameters
    ----------
    video
        The video.
    path
        The output `.npz` file, which is replaced atomically.
    """
    write_atomically(path, encode_depth_archive(video))
