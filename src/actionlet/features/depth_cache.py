"""Disk cache of depth features, keyed on the video's content, the feature settings and the package version."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from actionlet import __version__
from actionlet.core import Array, DepthVideo
from actionlet.core.cache import get_cache_directory, get_cache_limit_bytes, load_or_compute, trim_cache
from actionlet.core.parallel import map_in_parallel
from actionlet.io.files import compute_file_digest


def load_or_compute_depth_features(
    compute_descriptor: Callable[[DepthVideo], Array],
    settings_key: str,
    videos: Sequence[DepthVideo],
    tracks: Array,
) -> Array:
    """Load the features of each video from the cache, and compute those that are not cached.

    If the cache then exceeds its size limit, the least recently used entries are deleted.

    Parameters
    ----------
    compute_descriptor
        Function that computes the feature vector of one video.
    settings_key
        Text that identifies the settings of `compute_descriptor`. It is part of the cache key.
    videos
        One depth video per clip.
    tracks
        Joint positions, shape (n_clips, n_frames, n_joints, n_axes). With 3 axes, the positions bound the region
        that is searched for the person.

    Returns
    -------
    ndarray
        Shape (n_clips, n_features).
    """
    if tracks.shape[3] == 3:
        joint_positions = tracks.reshape(len(tracks), -1, 3)
        lower_bounds, upper_bounds = np.quantile(joint_positions, [0.01, 0.99], axis=1).round(2).tolist()
        videos = [
            replace(video, joint_bounds=(lower_bound, upper_bound))
            for video, lower_bound, upper_bound in zip(videos, lower_bounds, upper_bounds, strict=True)
        ]
    cache_directory = get_cache_directory("depth") if get_cache_limit_bytes() else None
    get_descriptor = partial(_load_or_compute_descriptor, compute_descriptor, settings_key, cache_directory)
    descriptors, is_new_entry = zip(*map_in_parallel(get_descriptor, videos, "Depth features"), strict=True)
    if cache_directory and any(is_new_entry):
        trim_cache(cache_directory)
    return np.array(descriptors)


def _load_or_compute_descriptor(
    compute_descriptor: Callable[[DepthVideo], Array],
    settings_key: str,
    cache_directory: Path | None,
    video: DepthVideo,
) -> tuple[Array, bool]:
    """Return the descriptor of `video`, and whether a new entry was written to `cache_directory`."""
    fingerprint = _compute_video_fingerprint(video) if cache_directory else None
    if cache_directory is None or fingerprint is None:
        return compute_descriptor(video), False
    cache_key = f"{__version__} {settings_key} {fingerprint}"
    [descriptor], is_new_entry = load_or_compute(
        cache_directory, cache_key, lambda: [compute_descriptor(video)]
    )
    return descriptor, is_new_entry


def _compute_video_fingerprint(video: DepthVideo) -> str | None:
    """Return text that identifies the frames and geometry of `video`, or None if it is not stored in files."""
    source = video.source
    paths = (
        source.files[slice(*video.window)] if hasattr(source, "files") else [getattr(source, "path", None)]
    )
    if not all(path and path.is_file() for path in paths):
        return None
    source_options = {name: value for name, value in vars(source).items() if isinstance(value, str | int)}
    video_geometry = (video.camera, video.unit, video.window, video.joint_bounds)
    file_digests = [compute_file_digest(path) for path in paths if path]
    return repr((source_options, video_geometry, file_digests))
