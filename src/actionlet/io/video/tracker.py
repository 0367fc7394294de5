"""Detect body and hand landmarks in consecutive video frames with MediaPipe."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError, import_optional_dependency
from actionlet.io.tracking import HAND_LANDMARK_COUNT
from actionlet.io.video.model_bundles import load_bundle

# The number of landmarks that MediaPipe's pose landmarker returns per body.
BODY_LANDMARK_COUNT = 33
# The number of values per landmark, which `LandmarkResult` describes.
LANDMARK_CHANNEL_COUNT = 6
_STDERR_FILE_DESCRIPTOR = 2
# Redirecting standard error affects the whole process, so only one thread at a time may initialise a tracker.
_INITIALIZATION_LOCK = threading.Lock()
_load_cached_bundle = cache(load_bundle)


class TrackingTargets(NamedTuple):
    """The maximum number of bodies and hands to detect.

    MediaPipe follows each body or hand from the previous frame, and searches the whole image only while it has found
    fewer than `body_count` or `hand_count`. A count above the number visible therefore causes that slow search on
    every frame.

    Attributes
    ----------
    body_count
        The maximum number of bodies.
    hand_count
        The maximum number of hands.
    """

    body_count: int
    hand_count: int


# The accepted values of the `track` option. `parse_tracking_targets` sorts the words of its argument before the
# lookup, so the words of a key such as "body,hands" must be in alphabetical order.
TARGETS_BY_NAME = {
    "body": TrackingTargets(body_count=1, hand_count=0),
    "bodies": TrackingTargets(body_count=2, hand_count=0),
    "hand": TrackingTargets(body_count=0, hand_count=1),
    "hands": TrackingTargets(body_count=0, hand_count=2),
    "body,hands": TrackingTargets(body_count=1, hand_count=2),
}


class LandmarkResult(NamedTuple):
    """The landmarks of one frame. A requested body or hand that was not detected is filled with NaN.

    Each landmark has six channels. In both coordinate systems, x points right and y points down.

    - 0 and 1: image x and y, relative to the image centre, in units of the image height.
    - 2 to 4: world x, y and z, relative to the centre of the body or hand, in metres.
    - 5: visibility, from 0 to 1.

    Attributes
    ----------
    bodies
        Shape (body_count, 33, 6).
    hands
        Shape (hand_count, 21, 6).
    """

    bodies: Array
    hands: Array


def parse_tracking_targets(name: str) -> TrackingTargets:
    """Parse the value of the `track` option.

    Parameters
    ----------
    name
        A key of `TARGETS_BY_NAME`. Its words may be in any case and order, separated by commas or spaces.

    Returns
    -------
    TrackingTargets
        The number of bodies and hands to detect.
    """
    normalized_name = ",".join(sorted(name.lower().replace(",", " ").split()))
    if normalized_name not in TARGETS_BY_NAME:
        raise InputError(f"`track` must be one of {', '.join(map(repr, TARGETS_BY_NAME))}, got {name!r}.")
    return TARGETS_BY_NAME[normalized_name]


class Tracker(ExitStack):
    """A context manager that runs MediaPipe's landmarkers on consecutive frames.

    The landmarkers keep state between frames, so each video or camera needs a separate instance.

    Parameters
    ----------
    targets
        The number of bodies and hands to detect.
    """

    def __init__(self, targets: TrackingTargets) -> None:
        super().__init__()
        self.targets = targets
        self._mediapipe = load_mediapipe()
        self._last_timestamp_ms = -1
        self._pose_landmarker = None
        self._hand_landmarker = None
        tasks = self._mediapipe.tasks
        vision = tasks.vision
        # MediaPipe 0.10.14 calls a deprecated protobuf function for every result. The filter hides the resulting
        # warning.
        warnings.filterwarnings("ignore", r"SymbolDatabase\.GetPrototype")
        # The bundles are loaded before standard error is suppressed, so that a download warning is visible.
        with _INITIALIZATION_LOCK:
            pose_bundle = _load_cached_bundle("pose") if targets.body_count else None
            hand_bundle = _load_cached_bundle("hand") if targets.hand_count else None
        with _INITIALIZATION_LOCK, _suppress_native_stderr():
            if targets.body_count:
                pose_options = vision.PoseLandmarkerOptions(
                    base_options=tasks.BaseOptions(model_asset_buffer=pose_bundle),
                    running_mode=vision.RunningMode.VIDEO,
                    num_poses=targets.body_count,
                )
                self._pose_landmarker = self.enter_context(
                    vision.PoseLandmarker.create_from_options(pose_options)
                )
            if targets.hand_count:
                hand_options = vision.HandLandmarkerOptions(
                    base_options=tasks.BaseOptions(model_asset_buffer=hand_bundle),
                    running_mode=vision.RunningMode.VIDEO,
                    num_hands=targets.hand_count,
                )
                self._hand_landmarker = self.enter_context(
                    vision.HandLandmarker.create_from_options(hand_options)
                )
            # MediaPipe's networks initialise and write log messages on their first frame, so a blank 8 x 8 image is
            # processed while standard error is suppressed.
            self.detect_landmarks(-1, np.zeros((8, 8, 3), np.uint8))

    def detect_landmarks(self, timestamp_seconds: float, image: Array) -> LandmarkResult:
        """Detect the landmarks in the next frame.

        Parameters
        ----------
        timestamp_seconds
            The frame's time since the start of the video.
        image
            A contiguous uint8 RGB image, shape (height, width, 3).

        Returns
        -------
        LandmarkResult
            The landmarks of each body and hand in `targets`.
        """
        mediapipe_image = self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, image)
        # MediaPipe requires strictly increasing timestamps, so `timestamp_ms` is at least 1 above the previous value.
        # `__init__` passes `timestamp_seconds` = -1 for a blank frame, so 1 s is added to every timestamp to keep
        # `timestamp_ms` non-negative.
        timestamp_ms = max(round(1000 * (timestamp_seconds + 1)), self._last_timestamp_ms + 1)
        self._last_timestamp_ms = timestamp_ms
        aspect_ratio = image.shape[1] / image.shape[0]
        body_shape = (self.targets.body_count, BODY_LANDMARK_COUNT, LANDMARK_CHANNEL_COUNT)
        hand_shape = (self.targets.hand_count, HAND_LANDMARK_COUNT, LANDMARK_CHANNEL_COUNT)
        bodies = np.full(body_shape, np.nan, np.float32)
        hands = np.full(hand_shape, np.nan, np.float32)
        if self._pose_landmarker:
            pose_result = self._pose_landmarker.detect_for_video(mediapipe_image, timestamp_ms)
            _copy_landmarks(
                bodies, pose_result.pose_landmarks, pose_result.pose_world_landmarks, aspect_ratio
            )
        if self._hand_landmarker:
            hand_result = self._hand_landmarker.detect_for_video(mediapipe_image, timestamp_ms)
            _copy_landmarks(hands, hand_result.hand_landmarks, hand_result.hand_world_landmarks, aspect_ratio)
        return LandmarkResult(bodies, hands)


def _copy_landmarks(
    destination: Array, image_landmarks: list[Any], world_landmarks: list[Any], aspect_ratio: float
) -> None:
    """Copy MediaPipe's landmarks, one list per detection, into `destination`, in the format of `LandmarkResult`."""
    for landmark_rows, image_points, world_points in zip(
        destination, image_landmarks, world_landmarks, strict=False
    ):
        landmark_rows[:] = [
            (
                (image_point.x - 0.5) * aspect_ratio,
                image_point.y - 0.5,
                world_point.x,
                world_point.y,
                world_point.z,
                image_point.visibility or 1,
            )
            for image_point, world_point in zip(image_points, world_points, strict=True)
        ]


@cache
def load_mediapipe() -> ModuleType:
    """Import MediaPipe, substituting an empty module for OpenCV if that cannot be imported."""
    try:
        import cv2  # noqa: F401
    except ImportError:
        # MediaPipe imports OpenCV only for drawing, and OpenCV fails to load on a server without libGL.
        sys.modules["cv2"] = ModuleType("cv2")
    return import_optional_dependency("mediapipe", "video", "Reading colour video")


@contextmanager
def _suppress_native_stderr() -> Iterator[None]:
    """Redirect the standard error file descriptor to the null device.

    MediaPipe's C++ code logs about a dozen lines directly to the descriptor, and has no option to disable them.
    """
    sys.stderr.flush()
    saved_descriptor = os.dup(_STDERR_FILE_DESCRIPTOR)
    try:
        with open(os.devnull, "wb") as null_device:  # noqa: PTH123
            os.dup2(null_device.fileno(), _STDERR_FILE_DESCRIPTOR)
            yield
    finally:
        os.dup2(saved_descriptor, _STDERR_FILE_DESCRIPTOR)
        os.close(saved_descriptor)
