"""Load MediaPipe's model bundles (ZIP archives of neural networks) from a local file, or download them from Google."""

import io
import os
import zipfile
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Literal

from actionlet.core.atomic import write_atomically
from actionlet.core.cache import get_cache_directory
from actionlet.core.errors import InputError, emit_warning
from actionlet.io.files import compute_file_digest, restrict_to_directory, wrap_read_errors

LandmarkerName = Literal["pose", "hand"]
# The neural network files that each model bundle, a ZIP archive, must contain. A landmarker is a MediaPipe model that
# detects the landmarks (joints) of a body or hand.
_REQUIRED_BUNDLE_MEMBERS: dict[LandmarkerName, set[str]] = {
    "pose": {"pose_detector.tflite", "pose_landmarks_detector.tflite"},
    "hand": {"hand_detector.tflite", "hand_landmarks_detector.tflite"},
}
_BASE_URL = "https://storage.googleapis.com/mediapipe-models"
MODEL_URLS = {
    "pose": f"{_BASE_URL}/pose_landmarker/pose_landmarker_full/float16/1/pose_landmarker_full.task",
    "hand": f"{_BASE_URL}/hand_landmarker/hand_landmarker/float16/1/hand_landmarker.task",
}
# The maximum size that is read from a download. Both bundles are smaller than 10 MB.
_MAX_DOWNLOAD_BYTES = 100 << 20
# The timeout of each blocking network operation during a download.
_DOWNLOAD_TIMEOUT_SECONDS = 30


def load_bundle(landmarker_name: LandmarkerName) -> bytes:
    """Load a MediaPipe model bundle.

    The bundle is the file named by ACTIONLET_POSE_MODEL or ACTIONLET_HAND_MODEL. If that variable is unset, the
    bundle is downloaded on first use and cached.

    Parameters
    ----------
    landmarker_name
        The model to load: "pose" or "hand".

    Returns
    -------
    bytes
        The content of the .task file.
    """
    if configured_path := os.environ.get(_get_environment_variable_name(landmarker_name)):
        path = Path(configured_path)
        # The studio (the labelling web app) restricts file reads to the directory that it serves. `path` is trusted,
        # because the user set it in an environment variable, so `restrict_to_directory(path)` allows reading `path`
        # even if it is outside that directory.
        with restrict_to_directory(path), wrap_read_errors(path, "a MediaPipe model"):
            content = path.read_bytes()
            _validate_bundle(content, landmarker_name, configured_path)
            return content
    filename = MODEL_URLS[landmarker_name].rpartition("/")[2]
    cache_path = get_cache_directory("models") / filename
    if not cache_path.exists():
        write_atomically(cache_path, _download_bundle(landmarker_name))
    return cache_path.read_bytes()


def compute_tracker_fingerprint() -> list[str]:
    """Identify the models and the MediaPipe version, for the key of the landmark cache.

    The version is read from the package metadata, because importing MediaPipe takes about a second.

    Returns
    -------
    list of str
        The digest of each user-specified bundle, followed by MediaPipe's version if it is installed.
    """
    fingerprint = []
    for landmarker_name in _REQUIRED_BUNDLE_MEMBERS:
        if configured_path := os.environ.get(_get_environment_variable_name(landmarker_name)):
            with restrict_to_directory(Path(configured_path)):
                fingerprint.append(compute_file_digest(Path(configured_path)))
    with suppress(PackageNotFoundError):
        fingerprint.append(distribution("mediapipe").version)
    return fingerprint


def _get_environment_variable_name(landmarker_name: LandmarkerName) -> str:
    """Return the name of the environment variable that holds the path of a user-specified bundle."""
    return f"ACTIONLET_{landmarker_name.upper()}_MODEL"


def _download_bundle(landmarker_name: LandmarkerName) -> bytes:
    """Download and validate a bundle, with a warning that tells the user about the network access."""
    from urllib.request import urlopen

    url = MODEL_URLS[landmarker_name]
    emit_warning(f"MediaPipe's {landmarker_name} model is downloaded once from {url}.")
    try:
        with urlopen(url, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_DOWNLOAD_BYTES)
            _validate_bundle(content, landmarker_name, url)
            return content
    except OSError as error:
        raise InputError(
            f"{url}: the download failed ({error}). "
            f"Download the file manually, and set {_get_environment_variable_name(landmarker_name)} to its path."
        ) from None


def _validate_bundle(content: bytes, landmarker_name: LandmarkerName, source_location: str) -> None:
    """Raise InputError unless `content` is a ZIP archive with all of `_REQUIRED_BUNDLE_MEMBERS[landmarker_name]`."""
    stream = io.BytesIO(content)
    member_names = set(zipfile.ZipFile(stream).namelist()) if zipfile.is_zipfile(stream) else set()
    if not member_names >= _REQUIRED_BUNDLE_MEMBERS[landmarker_name]:
        raise InputError(
            f"{source_location}: is not MediaPipe's {landmarker_name} landmarker, or is truncated."
        )
