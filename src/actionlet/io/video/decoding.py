"""Decode colour video to timestamped RGB images, applying its rotation tag and pixel aspect ratio."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError, import_optional_dependency
from actionlet.io.files import wrap_read_errors

# The maximum length of an image's longer side. Larger images are downscaled to save processing time. MediaPipe itself
# resizes the region around each person to 256 x 256 pixels, so a higher resolution adds little detail.
MAX_IMAGE_SIDE_PIXELS = 1280
# A video with more pixels per frame is rejected. 8K video (7680 x 4320) is within the limit.
MAX_FRAME_PIXELS = 8192 * 8192
# Decoding raises InputError at the first frame that is more than `MAX_DURATION_HOURS` after the start of the video.
MAX_DURATION_HOURS = 12
# The fraction of a video's declared duration that may be missing before the video is reported as truncated.
MAX_MISSING_DURATION_FRACTION = 0.05
# The missing time that is tolerated in addition to `MAX_MISSING_DURATION_FRACTION`, because the last frame of
# variable-frame-rate video can have a long duration.
_LAST_FRAME_TOLERANCE_SECONDS = 0.5
# If only the container declares a duration, that duration may include audio that continues after the last video
# frame. `_get_declared_duration` subtracts `_AUDIO_OVERRUN_SECONDS` per audio stream to allow for that audio.
_AUDIO_OVERRUN_SECONDS = 0.5
# The frame rate that is assumed for a stream that declares none.
_FALLBACK_FPS = 30
# A frame is sampled if at least `_MIN_SAMPLING_INTERVAL_FRACTION` / `sampling_fps` seconds have passed since the
# previous sampled frame. The fraction is below 1 to tolerate rounded timestamps. For example, when 30 fps video is
# sampled at 15 fps, every second frame is due after 66.7 ms, and is still sampled if its timestamp gives 66 ms.
_MIN_SAMPLING_INTERVAL_FRACTION = 0.8
# The container formats that FFmpeg may open. FFmpeg detects the format from the file's content, and formats outside
# this list, such as playlists, could refer to other files or network hosts.
_ALLOWED_CONTAINER_FORMATS = "mov,avi,matroska"


def decode_frames(
    path: Path, sampling_fps: float, start_seconds: float = 0.0
) -> tuple[int, Iterator[tuple[float, Array]]]:
    """Validate a video's header, and return a lazy iterator over its sampled frames.

    Parameters
    ----------
    path
        The video file.
    sampling_fps
        The approximate number of frames to yield per second. A video with a lower frame rate yields every frame.
    start_seconds
        The time at which decoding starts, relative to the first frame.

    Returns
    -------
    estimated_frame_count : int
        The declared duration multiplied by `sampling_fps`, for progress reporting.
    frames : iterator of (float, ndarray)
        Each frame's time in seconds since the first frame, and its RGB image, shape (height, width, 3).

    Raises
    ------
    InputError
        If the file is not a video. The iterator raises it if the video is corrupt, truncated or too long.
    """
    av = import_optional_dependency("av", "video", "Reading colour video")
    with (
        wrap_read_errors(path, "a video"),
        path.open("rb") as file,
        _open_container(av, file, path) as container,
    ):
        duration_seconds = _get_declared_duration(container, _select_video_stream(container, path))
    estimated_frame_count = max(round(duration_seconds * sampling_fps), 1)
    return estimated_frame_count, _iter_sampled_frames(av, path, sampling_fps, start_seconds)


def _iter_sampled_frames(
    av: Any, path: Path, sampling_fps: float, start_seconds: float
) -> Iterator[tuple[float, Array]]:
    """Yield the time in seconds and the RGB image of each sampled frame, and then check for truncation."""
    with (
        wrap_read_errors(path, "a video"),
        path.open("rb") as file,
        _open_container(av, file, path) as container,
    ):
        stream = _select_video_stream(container, path)
        frame_interval_seconds = 1 / float(stream.average_rate or stream.guessed_rate or _FALLBACK_FPS)
        first_timestamp = None
        next_sample_seconds = start_seconds
        # The time of the last decoded frame, or -1 before the first frame is decoded.
        time_seconds = -1.0
        if start_seconds:
            first_timestamp = next(container.decode(stream)).time or 0.0
            container.seek(int((first_timestamp + start_seconds) / stream.time_base), stream=stream)
        try:
            for frame_index, frame in enumerate(container.decode(stream)):
                timestamp = frame_index * frame_interval_seconds if frame.time is None else frame.time
                if first_timestamp is None:
                    first_timestamp = timestamp
                time_seconds = timestamp - first_timestamp
                if time_seconds > MAX_DURATION_HOURS * 3600:
                    raise InputError(f"{path}: exceeds the maximum duration of {MAX_DURATION_HOURS} hours.")
                if time_seconds >= next_sample_seconds:
                    next_sample_seconds = time_seconds + _MIN_SAMPLING_INTERVAL_FRACTION / sampling_fps
                    yield time_seconds, _convert_to_rgb_image(frame, float(stream.sample_aspect_ratio or 1))
        except av.FFmpegError:
            raise InputError(f"{path}: is corrupt or truncated after {max(time_seconds, 0):.1f} s.") from None
        _check_duration(
            path, time_seconds + frame_interval_seconds, _get_declared_duration(container, stream)
        )


def _open_container(av: Any, file: Any, path: Path) -> Any:
    """Open the binary `file` as a PyAV container, accepting only `_ALLOWED_CONTAINER_FORMATS`."""
    try:
        return av.open(file, options={"format_whitelist": _ALLOWED_CONTAINER_FORMATS})
    except av.FFmpegError:
        raise InputError(
            f"{path}: is not a video, or is truncated. An MP4 file whose recording was interrupted has no index."
        ) from None


def _select_video_stream(container: Any, path: Path) -> Any:
    """Return the container's first video stream, after checking its resolution."""
    # The cover art of an audio file is stored as a video stream with the `attached_pic` flag, and is excluded.
    video_streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & stream.disposition.attached_pic
    ]
    if not video_streams:
        if container.streams.audio:
            raise InputError(f"{path}: has audio, but no video stream.")
        raise InputError(f"{path}: has no video stream.")
    width = video_streams[0].codec_context.width
    height = video_streams[0].codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        raise InputError(
            f"{path}: the resolution {width} x {height} exceeds the limit of {MAX_FRAME_PIXELS} pixels."
        )
    return video_streams[0]


def _convert_to_rgb_image(frame: Any, pixel_aspect_ratio: float) -> Array:
    """Convert a PyAV frame to an upright RGB image with square pixels, within `MAX_IMAGE_SIDE_PIXELS`."""
    width = frame.width * pixel_aspect_ratio
    height = frame.height
    resize_factor = min(MAX_IMAGE_SIDE_PIXELS / max(width, height), 1)
    image = frame.to_ndarray(
        format="rgb24", width=round(width * resize_factor), height=round(height * resize_factor)
    )
    # A video may be stored sideways, as phones do for portrait video. `frame.rotation` is the anticlockwise angle in
    # degrees that makes the frame upright, and `np.rot90` also rotates anticlockwise.
    quarter_turn_count = round(frame.rotation / 90)
    return np.ascontiguousarray(np.rot90(image, quarter_turn_count))


def _get_declared_duration(container: Any, stream: Any) -> float:
    """Return the duration of the video stream in seconds, according to the file's header."""
    if stream.frames and stream.average_rate and container.format.name == "avi":
        return float(stream.frames / stream.average_rate)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Matroska declares only `container.duration`, in microseconds. Audio may last longer than video, so
    # `_AUDIO_OVERRUN_SECONDS` is subtracted per audio stream.
    return (container.duration or 0) / 1e6 - _AUDIO_OVERRUN_SECONDS * len(container.streams.audio)


def _check_duration(path: Path, decoded_seconds: float, declared_seconds: float) -> None:
    """Raise InputError if the video is truncated, given the duration `declared_seconds` in its header.

    `decoded_seconds` may be lower by up to `MAX_MISSING_DURATION_FRACTION` of `declared_seconds`, plus
    `_LAST_FRAME_TOLERANCE_SECONDS`.
    """
    min_seconds = declared_seconds * (1 - MAX_MISSING_DURATION_FRACTION) - _LAST_FRAME_TOLERANCE_SECONDS
    if decoded_seconds < min_seconds:
        raise InputError(
            f"{path}: the header declares {declared_seconds:.1f} s, but the video ends after "
            f"{max(decoded_seconds, 0):.1f} s. The file appears to be truncated."
        )
