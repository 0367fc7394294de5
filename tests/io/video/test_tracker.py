import numpy as np
import pytest
from sample_videos import decode_all_images

from actionlet.io.video.tracker import Tracker, TrackingTargets

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")

BODY_WRIST_INDICES = [15, 16]


def test_detect_landmarks_finds_hands_near_body_wrists_in_real_video(public_data_directory):
    images = decode_all_images(public_data_directory / "videos/falls/s1_fall_13.mp4")[:32:2]
    nearest_wrist_distances = []
    with Tracker(TrackingTargets(body_count=1, hand_count=2)) as tracker:
        for frame_index, image in enumerate(images):
            landmarks = tracker.detect_landmarks(frame_index / 5, image)
            hand_wrists = landmarks.hands[:, 0, :2]
            body_wrists = landmarks.bodies[0, BODY_WRIST_INDICES, :2]
            wrist_distances = np.linalg.norm(hand_wrists[:, None] - body_wrists, axis=2)
            nearest_wrist_distances.append(wrist_distances.min(axis=1))
    assert np.isfinite(nearest_wrist_distances).sum() > 3
    assert np.nanmedian(nearest_wrist_distances) < 0.05
