import json
import time

import numpy as np
import pytest
from sample_videos import decode_all_images

from actionlet import save_model
from actionlet.io.video.camera import iter_latest_frames

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


class FakeVideoCapture:
    """A substitute for `cv2.VideoCapture` that returns the RGB `images` as BGR, in real time at `fps`."""

    def __init__(self, images, fps):
        self.images = iter(images)
        self.fps = fps
        self.is_released = False

    def isOpened(self):  # noqa: N802
        return True

    def read(self):
        time.sleep(1 / self.fps)
        image = next(self.images, None)
        if image is None:
            return False, None
        return True, image[..., ::-1]

    def release(self):
        self.is_released = True


def test_iter_latest_frames_drops_stale_frames_for_slow_consumer():
    # Each image is one pixel whose value is its frame index.
    capture = FakeVideoCapture([np.full((1, 1, 3), frame_index) for frame_index in range(60)], fps=200)
    received_frame_indices = []
    for _, image in iter_latest_frames(capture):
        received_frame_indices.append(image.max())
        time.sleep(0.05)
    assert received_frame_indices == sorted(received_frame_indices)
    assert received_frame_indices[-1] == 59
    assert len(received_frame_indices) < 40
    assert capture.is_released


def test_spot_command_detects_fall_from_camera(
    public_data_directory, fall_recognizer, run_cli, tmp_path, monkeypatch
):
    cv2 = pytest.importorskip("cv2", exc_type=ImportError)
    capture = FakeVideoCapture(
        decode_all_images(public_data_directory / "videos/falls/s1_fall_13.mp4"), fps=30
    )
    monkeypatch.setattr(cv2, "VideoCapture", lambda camera_index: capture, raising=False)
    model_path = tmp_path / "falls.actionlet"
    save_model(fall_recognizer.fit_spotter(), model_path)
    cli_result = run_cli("spot", model_path, "camera:0", "--json", "--threshold", 0.1)
    assert "fall" in [json.loads(line)["label"] for line in cli_result.out.splitlines()]
