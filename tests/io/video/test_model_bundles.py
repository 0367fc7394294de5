import zipfile

import pytest

from actionlet import InputError
from actionlet.io.video import model_bundles


@pytest.fixture
def bundle_path(tmp_path):
    """Write a ZIP archive with the member names of MediaPipe's pose bundle."""
    path = tmp_path / "pose.task"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("pose_detector.tflite", bytes(1000))
        archive.writestr("pose_landmarks_detector.tflite", bytes(1000))
    return path


@pytest.fixture
def downloaded_content(bundle_path, tmp_path, monkeypatch):
    """Download `bundle_path` from a file URL into an empty cache with `load_bundle`, and return its content."""
    monkeypatch.delenv("ACTIONLET_POSE_MODEL", raising=False)
    monkeypatch.setenv("ACTIONLET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(model_bundles.MODEL_URLS, "pose", bundle_path.as_uri())
    with pytest.warns(UserWarning, match="downloaded once"):
        return model_bundles.load_bundle("pose")


def test_load_bundle_downloads_once_and_then_reads_cache(bundle_path, downloaded_content):
    expected_content = bundle_path.read_bytes()
    assert downloaded_content == expected_content
    # Truncate the file at the download URL, so that `load_bundle` can succeed only by reading the cache.
    bundle_path.write_bytes(expected_content[:1000])
    assert model_bundles.load_bundle("pose") == expected_content


def test_load_bundle_rejects_truncated_user_bundle_despite_valid_cache(
    bundle_path, downloaded_content, monkeypatch
):
    bundle_path.write_bytes(downloaded_content[:1000])
    monkeypatch.setenv("ACTIONLET_POSE_MODEL", str(bundle_path))
    with pytest.raises(InputError, match="is truncated"):
        model_bundles.load_bundle("pose")
