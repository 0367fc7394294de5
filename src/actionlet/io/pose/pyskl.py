"""Convert in-memory annotations of the action recognition toolkits PYSKL and MMAction2 to clips.

Both toolkits store annotations in pickle files, which this package never opens.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Clip
from actionlet.core.errors import InputError
from actionlet.io.conventions.conversion import apply_conventions
from actionlet.io.conventions.producers import PYSKL
from actionlet.io.conventions.raw_track import RawTrack
from actionlet.io.conventions.sentinels import mask_sentinel_positions
from actionlet.io.options import ReadOptions
from actionlet.io.tracking import associate_detections, select_person


def clip_from_pyskl(annotation: Mapping[str, Any], **options: Any) -> Clip:
    """Convert one PYSKL or MMAction2 annotation to a clip.

    Parameters
    ----------
    annotation
        A mapping with `keypoint`, shape (n_people, n_frames, n_joints, 2 or 3). The optional `keypoint_score` has
        shape (n_people, n_frames, n_joints), and the optional `frame_dir` becomes the clip's name.
    **options
        Reader options, such as `fps`. See `ReadFlags`.

    Returns
    -------
    Clip
        The person selected by the `person` option, or by default the person who moves most.

    Examples
    --------
    >>> annotation = {"frame_dir": "S001A001", "keypoint": clip.positions[None]}
    >>> converted_clip = clip_from_pyskl(annotation, fps=25)
    >>> print(converted_clip.name, converted_clip.fps, converted_clip.positions.shape[1:])
    S001A001 25.0 (20, 3)
    """
    path = Path(str(annotation.get("frame_dir", "annotation")))
    read_options = ReadOptions.from_flags(**options)
    keypoints = np.asarray(annotation.get("keypoint"), dtype=float)
    if keypoints.ndim != 4 or not keypoints.size:
        raise InputError(
            f"{path}: keypoint must have shape (n_people, n_frames, n_joints, 2 or 3), got {keypoints.shape}."
        )
    score_shape = keypoints.shape[:3]
    keypoint_scores = annotation.get("keypoint_score")
    if keypoint_scores is None:
        keypoint_scores = np.ones(score_shape)
    if np.shape(keypoint_scores) != score_shape:
        raise InputError(
            f"{path}: keypoint_score must have shape {score_shape}, got {np.shape(keypoint_scores)}."
        )
    scored_keypoints = np.concatenate(
        [mask_sentinel_positions(keypoints), np.asarray(keypoint_scores)[..., None]], axis=3
    )
    # Each frame lists its people in order of score, so axis 0 of `keypoints` does not identify a person across
    # frames. Poses without a valid joint are dropped, and `associate_detections` matches the rest across frames by
    # proximity.
    detections_by_frame = [
        poses[np.isfinite(poses[..., 0]).any(axis=1)] for poses in scored_keypoints.swapaxes(0, 1)
    ]
    tracks = [
        RawTrack(
            path,
            positions=person_keypoints[..., :-1],
            confidence=np.nan_to_num(person_keypoints[..., -1]),
            person=str(person_number),
            producer=PYSKL,
        )
        for person_number, person_keypoints in enumerate(associate_detections(detections_by_frame, path), 1)
    ]
    return select_person(apply_conventions(tracks, read_options), read_options.person)
