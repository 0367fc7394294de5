import os
import socket
import sys

import numpy as np
import pytest
from sample_videos import decode_all_images, make_noise_images, write_video

from actionlet import InputError, load_clip
from actionlet.io.video import reader as video_reader

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


def test_recognize_gives_same_label_for_rotated_and_padded_video(
    public_data_directory, fall_recognizer, tmp_path
):
    images = decode_all_images(public_data_directory / "videos/falls/s1_fall_13.mp4")
    rotated_images = [np.rot90(image) for image in images]
    padded_images = [np.pad(image, [(388, 388), (0, 0), (0, 0)]) for image in images]
    rotated_path = write_video(tmp_path / "rotated.mov", rotated_images, rotation_degrees=-90)
    padded_path = write_video(tmp_path / "padded.mp4", padded_images)
    # Decoding applies the rotation tag, which restores the original image up to compression error.
    assert np.abs(decode_all_images(rotated_path)[0].astype(int) - images[0]).mean() < 5
    predictions = fall_recognizer.recognize([load_clip(rotated_path), load_clip(padded_path)])
    assert [prediction.label for prediction in predictions] == ["fall", "fall"]
    assert [prediction.known for prediction in predictions] == [True, True]


def test_read_video_returns_meters_with_y_up_at_default_sampling_rate(public_data_directory):
    clip = load_clip(public_data_directory / "videos/falls/s4_fall_01.mp4")
    trunk_lengths = np.linalg.norm(clip.joint("left_shoulder") - clip.joint("left_hip"), axis=1)
    assert 0.35 < np.nanmedian(trunk_lengths) < 0.65
    # The person falls, so the nose must end up well below its initial height.
    nose_heights = clip.joint("nose")[:, 1]
    valid_nose_heights = nose_heights[np.isfinite(nose_heights)]
    assert valid_nose_heights[0] - valid_nose_heights.min() > 0.4
    assert clip.fps == pytest.approx(15, abs=1)


def test_read_video_works_offline_and_reuses_cached_landmarks_after_rename(
    public_data_directory, tmp_path, monkeypatch
):
    path = write_video(
        tmp_path / "a.mp4", decode_all_images(public_data_directory / "videos/weizmann/eli_jack.mp4")[:12]
    )
    monkeypatch.setattr(socket, "socket", None)
    uncached_clip = load_clip(path)
    monkeypatch.setattr(video_reader, "Tracker", None)
    cached_clip = load_clip(path.rename(tmp_path / "b.MP4"))
    np.testing.assert_array_equal(cached_clip.positions, uncached_clip.positions)


def test_read_video_rejects_video_without_person(tmp_path):
    if not os.environ.get("ACTIONLET_POSE_MODEL"):
        pytest.skip("set ACTIONLET_POSE_MODEL to the path of MediaPipe's pose landmarker")
    path = write_video(tmp_path / "a.mp4", make_noise_images(10))
    with pytest.raises(InputError, match=r"a\.mp4: no person was detected"):
        load_clip(path)


def test_read_video_reports_install_command_when_pyav_is_missing(tmp_path, monkeypatch):
    (tmp_path / "a.mp4").write_bytes(b"x")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r'pip install "\.\[video\]"'):
        load_clip(tmp_path / "a.mp4")
