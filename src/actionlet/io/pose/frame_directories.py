"""Reader for a directory with one pose file per frame: JSON, NumPy arrays or Ultralytics YOLO text labels."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from actionlet.core import Array, Clip
from actionlet.core.errors import InputError, format_list
from actionlet.io.arrays.shapes import parse_joint_array
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import YOLO
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.files import list_visible_files, read_lines, wrap_read_errors
from actionlet.io.options import ReadOptions
from actionlet.io.pose import pose_json
from actionlet.io.pose.detections import Detection, DetectionFrame, build_raw_tracks

# Matches the name of a file that holds one frame, such as walk_0012_keypoints.json. The three capture groups are the
# video name (walk_), the frame number (0012) and a constant suffix (_keypoints.json).
FRAME_FILENAME_PATTERN = r"(.*?)([0-9]{1,15})(\D*\.(?:json|npy|txt))"
# `is_frame_sequence` treats a file larger than `_MAX_FRAME_BYTES` as a complete clip without parsing it, because the
# poses of a single frame need far less than 1 MiB.
_MAX_FRAME_BYTES = 1 << 20
# The maximum `n_joints` and `n_channels` for which a 2D array is treated as one frame of shape (n_joints,
# n_channels).
_MAX_FRAME_JOINT_COUNT = 599
_MAX_FRAME_CHANNEL_COUNT = 4
# The shape that the MoveNet pose estimator outputs for one frame, with 17 joints of (y, x, score).
_MOVENET_FRAME_SHAPE = (1, 1, 17, 3)

# A label line of the YOLO pose estimator starts with the class index and the four values of the bounding box.
_YOLO_PREFIX_COLUMN_COUNT = 5
_YOLO_KEYPOINT_COUNT = 17
# Maps each valid number of columns in a label line to the number of channels per keypoint: 2 (x, y) or 3 (x, y,
# score). The keypoints are followed by 0 to 2 optional columns: a detection confidence and a track ID.
_YOLO_CHANNEL_COUNT_BY_COLUMN_COUNT = {
    _YOLO_PREFIX_COLUMN_COUNT + _YOLO_KEYPOINT_COUNT * channel_count + trailing_column_count: channel_count
    for channel_count in (2, 3)
    for trailing_column_count in range(3)
}


def is_frame_sequence(files: list[Path]) -> bool:
    """Return whether numbered files are single frames, as opposed to clips such as wave_1.npy and wave_2.npy.

    Parameters
    ----------
    files
        One or more files that match `FRAME_FILENAME_PATTERN`. Only the first in sort order is inspected.

    Returns
    -------
    bool
        True if the inspected file holds one frame, and False if it holds several or cannot be read.
    """
    first_file = min(files)
    if first_file.name.lower().endswith("_keypoints.json"):
        return True
    try:
        if len(files) < 2 or first_file.stat().st_size > _MAX_FRAME_BYTES:
            return False
        with wrap_read_errors(first_file, "a frame"):
            if first_file.suffix.lower() == ".json":
                document, template_track = pose_json.load_document(first_file)
                return len(pose_json.parse_frames(document, template_track)) == 1
            if first_file.suffix.lower() == ".npy":
                return _is_frame_shape(np.load(first_file, mmap_mode="r").squeeze().shape)
            return bool(_read_yolo_detections(first_file))
    except InputError, OSError:
        return False


def read_frame_directory(directory: Path, options: ReadOptions) -> list[Clip]:
    """Read a directory of per-frame pose files as one recording.

    Parameters
    ----------
    directory
        The directory. Its file names give the frame numbers, so missing files become gaps in time.
    options
        Reader options, which override the files' conventions.

    Returns
    -------
    list of Clip
        One clip per person.
    """
    file_by_frame_number = _find_frame_files(directory)
    files = list(file_by_frame_number.values())
    frame_numbers = np.array(list(file_by_frame_number)) - min(file_by_frame_number)
    if files[0].suffix.lower() == ".npy":
        array_tracks = parse_joint_array(_stack_frame_arrays(files, directory), directory, options)
        tracks = [replace(track, frame_numbers=frame_numbers) for track in array_tracks]
        return apply_conventions(tracks, options)
    frames = []
    # `template_track` holds the metadata that `build_raw_tracks` copies into every track. The initial value is for the
    # text files of the YOLO pose estimator. For JSON files, it is replaced by the result of `load_document`.
    template_track = RawTrack(directory, np.empty(0), producer=YOLO)
    for frame_number, file in zip(frame_numbers.tolist(), files, strict=True):
        with wrap_read_errors(file, "one frame of poses"):
            if file.suffix.lower() == ".txt":
                frames.append(DetectionFrame(frame_number, _read_yolo_detections(file)))
            else:
                document, template_track = pose_json.load_document(file)
                file_frames = pose_json.parse_frames(document, template_track) if document else []
                frames += [frame._replace(frame_number=frame_number) for frame in file_frames]
    return apply_conventions(build_raw_tracks(frames, replace(template_track, path=directory)), options)


def _is_frame_shape(shape: tuple[int, ...]) -> bool:
    """Return whether `shape` is that of one pose, either flattened or (n_joints, n_channels)."""
    if len(shape) == 2:
        joint_count, channel_count = shape
        return joint_count <= _MAX_FRAME_JOINT_COUNT and channel_count <= _MAX_FRAME_CHANNEL_COUNT
    return len(shape) == 1


def _stack_frame_arrays(files: list[Path], directory: Path) -> Array:
    """Load one NumPy array per frame, and stack them along a new first axis."""
    with wrap_read_errors(directory, "one NumPy array per frame"):
        frames = np.stack([np.load(file) for file in files])
    # `parse_joint_array` recognises the output of the MoveNet pose estimator by its axes of length 1, so frames of
    # `_MOVENET_FRAME_SHAPE` are not squeezed. For any other shape, the axes of length 1 are removed from each frame.
    if frames.shape[1:] == _MOVENET_FRAME_SHAPE:
        return frames
    return frames.reshape(len(frames), *frames[0].squeeze().shape)


def _find_frame_files(directory: Path) -> dict[int, Path]:
    """Map frame numbers, in ascending order, to the files that have the directory's most common suffix."""
    match_by_file = {
        file: match
        for file in list_visible_files(directory)
        if (match := re.fullmatch(FRAME_FILENAME_PATTERN, file.name, re.I | re.S))
    }
    suffix_counts = Counter(match[3].lower() for match in match_by_file.values())
    [(most_common_suffix, _)] = suffix_counts.most_common(1)
    video_names = set()
    numbered_files = []
    for file, match in match_by_file.items():
        video_name, frame_number, suffix = match.groups()
        if suffix.lower() == most_common_suffix:
            video_names.add(video_name)
            numbered_files.append((int(frame_number), file))
    if len(video_names) > 1:
        raise InputError(
            f"{directory}: contains the frames of several videos ({format_list(sorted(video_names))}). "
            "Move each video to a separate directory."
        )
    return dict(sorted(numbered_files))


def _read_yolo_detections(path: Path) -> list[Detection]:
    """Read a YOLO pose label file, which has one line per person. Keypoints without a score get a score of 1."""
    detections = []
    for line in filter(str.strip, read_lines(path)):
        cells = line.split()
        if len(cells) not in _YOLO_CHANNEL_COUNT_BY_COLUMN_COUNT or cells[0] != "0":
            raise InputError(
                f"{path}: expected a YOLO label with class 0, a bounding box and {_YOLO_KEYPOINT_COUNT} keypoints, "
                f"found {len(cells)} values."
            )
        channel_count = _YOLO_CHANNEL_COUNT_BY_COLUMN_COUNT[len(cells)]
        keypoint_end_index = _YOLO_PREFIX_COLUMN_COUNT + _YOLO_KEYPOINT_COUNT * channel_count
        keypoint_cells = cells[_YOLO_PREFIX_COLUMN_COUNT:keypoint_end_index]
        points: Array = np.array(keypoint_cells, float).reshape(_YOLO_KEYPOINT_COUNT, channel_count)
        if channel_count == 2:
            points = np.column_stack([points, np.ones(_YOLO_KEYPOINT_COUNT)])
        # The optional last column is either a confidence, which is a fraction, or a track ID, which is an integer
        # that identifies the person across frames. A cell that consists only of digits is taken to be a track ID.
        has_track_id = len(cells) > keypoint_end_index and cells[-1].isdecimal()
        detections.append(Detection(points, has_scores=True, person_id=cells[-1] if has_track_id else None))
    return detections
