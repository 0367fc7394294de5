"""Rendering of video frames for the studio's player, and live action detection on the browser's webcam frames."""

import io
import threading
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from actionlet.core import LAYOUTS, Array, DepthVideo
from actionlet.core.errors import InputError
from actionlet.estimator.base import ClipClassifier
from actionlet.io.options import ReadOptions
from actionlet.io.video import reader as video_reader
from actionlet.io.video.decoding import decode_frames
from actionlet.io.video.tracker import Tracker
from actionlet.io.video.world_coordinates import compute_world_poses
from actionlet.report.player import encode_depth_png, undo_mirroring
from actionlet.spotting.rescoring import DEFAULT_THRESHOLD
from actionlet.spotting.sources.camera import CameraSpotter

# Video is decoded and cached in chunks of this duration. A seek waits for one entire chunk, so chunks are short.
CHUNK_SECONDS = 2
# Colour frames are downscaled until neither side exceeds this size, which is about the player's width.
MAX_PREVIEW_SIDE_PIXELS = 640
# A webcam frame with a larger area than Full HD is rejected.
MAX_WEBCAM_FRAME_PIXELS = 1920 * 1080


def _compute_chunk_start(time_seconds: float) -> float:
    """Round `time_seconds` down to a multiple of `CHUNK_SECONDS`, the duration of video that is decoded at once."""
    return time_seconds // CHUNK_SECONDS * CHUNK_SECONDS


def render_depth_frame(video: DepthVideo, time_seconds: float) -> bytes:
    """Render one frame of a depth video in greyscale.

    Parameters
    ----------
    video
        The depth video.
    time_seconds
        The frame nearest to this time is rendered.

    Returns
    -------
    bytes
        The content of a PNG file.
    """
    chunk, frames = _read_depth_chunk(video, _compute_chunk_start(time_seconds))
    frame = frames[chunk.nearest_frames(time_seconds)]
    return encode_depth_png(undo_mirroring(frame[None], video), width_pixels=320)


@lru_cache(maxsize=4)
def _read_depth_chunk(video: DepthVideo, start_seconds: float) -> tuple[DepthVideo, Array]:
    """Return the `CHUNK_SECONDS` of `video` that begin at `start_seconds`, as a `DepthVideo` and as decoded frames.

    `DepthVideo.between` shifts the timestamps so that `start_seconds` becomes 0. The returned video has its `start`
    reset to `video.start`, which reverts that shift, so its timestamps match those of `video`.
    """
    chunk = video.between(start_seconds, start_seconds + CHUNK_SECONDS)
    return replace(chunk, start=video.start), chunk.read()


def render_color_frame(path: Path, time_seconds: float, options: ReadOptions) -> bytes:
    """Render one frame of a colour video with the tracked skeletons drawn on it.

    Rendering on the server makes playback independent of the codecs that the browser supports.

    Parameters
    ----------
    path
        The video file.
    time_seconds
        The frame nearest to this time is rendered.
    options
        The reader options, which select the landmarks to track and the sampling rate.

    Returns
    -------
    bytes
        The content of a JPEG file.
    """
    landmark_times, body_landmarks, hand_landmarks = video_reader.extract_landmarks(path, options)
    frames = _decode_color_chunk(path, _compute_chunk_start(time_seconds), path.stat().st_mtime_ns)
    if not frames:
        raise InputError(f"{path.name}: has no frame at {time_seconds:g} s.")
    frame_time, cached_image = min(frames, key=lambda frame: abs(frame[0] - time_seconds))
    image = cached_image.copy()
    draw_context = ImageDraw.Draw(image)
    frame_index = np.abs(landmark_times - frame_time).argmin()
    for landmarks, skeleton_name in ((body_landmarks, "mediapipe"), (hand_landmarks, "mediapipe-hand")):
        # `landmarks` are relative to the image's centre, in units of the image's height, so convert them to pixels.
        pixel_poses = landmarks[frame_index, :, :, :2] * image.height + np.array(image.size) / 2
        for pose in pixel_poses:
            if np.isfinite(pose).all():
                for edge in LAYOUTS[skeleton_name].edges:
                    draw_context.line(pose[list(edge)].ravel().tolist(), fill="white", width=2)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG")
    return buffer.getvalue()


@lru_cache(maxsize=3)
def _decode_color_chunk(path: Path, start_seconds: float, mtime_ns: int) -> list[tuple[float, Image.Image]]:
    """Return the timestamp and downscaled image of each frame in the `CHUNK_SECONDS` that begin at `start_seconds`.

    `mtime_ns` is only part of the cache key, so that a modified file is decoded again.
    """
    _, decoded_frames = decode_frames(path, 30, start_seconds)
    chunk_frames = takewhile(lambda frame: frame[0] <= start_seconds + CHUNK_SECONDS, decoded_frames)
    frames = [(time, Image.fromarray(pixels)) for time, pixels in chunk_frames]
    for _, image in frames:
        image.thumbnail((MAX_PREVIEW_SIDE_PIXELS, MAX_PREVIEW_SIDE_PIXELS))
    return frames


class LivePreviewSession:
    """Runs pose tracking and online spotting (action detection) on the webcam frames that the browser uploads.

    Parameters
    ----------
    model
        A fitted classifier.
    options
        The reader options, which select the landmarks to track.
    """

    def __init__(self, model: ClipClassifier, options: ReadOptions) -> None:
        self.spotter = CameraSpotter(model, options, DEFAULT_THRESHOLD, should_emit_frames=True)
        self.tracker = Tracker(self.spotter.targets)
        # Requests run in a thread pool, and `tracker` and `spotter` keep state between frames, so the lock lets only
        # one thread use them at a time.
        self._lock = threading.Lock()

    def process_frame(self, time_seconds: float, jpeg_content: bytes) -> dict[str, Any]:
        """Track the people in one frame, and pass their poses to the spotter.

        Parameters
        ----------
        time_seconds
            The frame's timestamp.
        jpeg_content
            The frame, of at most `MAX_WEBCAM_FRAME_PIXELS`.

        Returns
        -------
        dict
            The keys `isPersonDetected` and `results`. `results` lists the spotter's outputs as dictionaries: a `Frame`
            with the prediction for this frame, and an `Event` for each action that has ended.
        """
        image = Image.open(io.BytesIO(jpeg_content), formats=["JPEG"])
        if image.width * image.height > MAX_WEBCAM_FRAME_PIXELS:
            raise InputError(
                f"A webcam frame must have at most 1920 x 1080 pixels, got {image.width} x {image.height}."
            )
        with self._lock:
            landmarks = self.tracker.detect_landmarks(time_seconds, np.array(image.convert("RGB")))
            poses = compute_world_poses(landmarks)
            spotter_outputs = self.spotter.push_poses(time_seconds, poses)
            return {"isPersonDetected": len(poses) > 0, "results": list(map(asdict, spotter_outputs))}

    def close(self) -> None:
        """Wait until any running `process_frame` call has finished, and close the tracker."""
        with self._lock:
            self.tracker.close()
