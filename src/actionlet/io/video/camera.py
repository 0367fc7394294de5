"""Estimate poses from a webcam in real time. Frames that arrive during pose estimation are dropped."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, Queue
from typing import Any

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError, import_optional_dependency
from actionlet.io.video.tracker import Tracker, TrackingTargets
from actionlet.io.video.world_coordinates import compute_world_poses

# The maximum time to wait for the capture thread to exit when iteration stops.
_THREAD_JOIN_TIMEOUT_SECONDS = 2


def iter_camera_poses(camera_index: int, targets: TrackingTargets) -> Iterator[tuple[float, Array]]:
    """Yield the poses in a webcam's most recent frame, until the camera stops delivering frames.

    Parameters
    ----------
    camera_index
        OpenCV's device index.
    targets
        The number of bodies and hands to detect.

    Yields
    ------
    time_seconds : float
        The time since the capture started.
    poses : ndarray
        Joint positions in metres, shape (n_people, n_joints, 3).
    """
    cv2 = import_optional_dependency("cv2", "video", "Reading from a camera")
    with Tracker(targets) as tracker:
        capture = cv2.VideoCapture(camera_index)
        if not capture.isOpened():
            raise InputError(
                f"camera:{camera_index}: the camera does not exist, or this program has no permission to use it."
            )
        for time_seconds, bgr_image in iter_latest_frames(capture):
            rgb_image = np.ascontiguousarray(bgr_image[..., ::-1])
            yield time_seconds, compute_world_poses(tracker.detect_landmarks(time_seconds, rgb_image))


def iter_latest_frames(capture: Any) -> Iterator[tuple[float, Array]]:
    """Yield a camera's most recent frame, dropping those that the consumer is too slow for.

    A background thread reads frames continuously. Otherwise unread frames would accumulate in the camera driver's
    buffer, and latency would increase.

    Parameters
    ----------
    capture
        An open `cv2.VideoCapture`. It is released when iteration stops.

    Yields
    ------
    time_seconds : float
        The time at which the frame was read, since the capture started.
    image : ndarray
        The BGR image, shape (height, width, 3).
    """
    frame_queue: Queue[tuple[float, Array] | None] = Queue()
    start_seconds = time.monotonic()
    stop_event = threading.Event()

    def capture_frames() -> None:
        """Keep only the newest frame in `frame_queue`, and enqueue None at the end of the stream."""
        try:
            while not stop_event.is_set():
                _, image = capture.read()
                if image is None:
                    break
                with suppress(Empty):
                    frame_queue.get_nowait()
                frame_queue.put((time.monotonic() - start_seconds, image))
        finally:
            capture.release()
            frame_queue.put(None)

    capture_thread = threading.Thread(target=capture_frames, daemon=True)
    capture_thread.start()
    try:
        yield from iter(frame_queue.get, None)
    finally:
        stop_event.set()
        capture_thread.join(_THREAD_JOIN_TIMEOUT_SECONDS)
