import json

import numpy as np
import pytest
from sample_files import make_azure_json

from actionlet import load_clip


def load_json_frames(path, frames):
    """Write `frames` to `path` as JSON, and load the file."""
    path.write_text(json.dumps(frames))
    return load_clip(path)


@pytest.fixture
def hand_landmarks():
    """Return the 21 MediaPipe landmarks of an upright hand in normalised image coordinates, with a visibility of 0."""
    points = [[0.5, 0.8, 0.0]]
    for finger_index in range(5):
        is_thumb = finger_index == 0
        x = 0.5 + 0.03 * (finger_index - 2)
        base_y = 0.74 if is_thumb else 0.66
        points += [[x, base_y - 0.06 * joint_index, 0.01] for joint_index in range(4)]
    return [{"x": x, "y": y, "z": z, "visibility": 0} for x, y, z in points]


def test_read_pose_json_reads_azure_kinect_export(tmp_path, wave_clip):
    (tmp_path / "a.json").write_text(make_azure_json(wave_clip))
    clip = load_clip(tmp_path / "a.json")
    np.testing.assert_allclose(clip.positions, wave_clip.positions, atol=1e-5)
    assert clip.skeleton == wave_clip.skeleton
    assert clip.fps == 25
    assert clip.person == "3"


def test_read_pose_json_reads_mediapipe_hand_and_drops_empty_frame(tmp_path, hand_landmarks):
    clip = load_json_frames(tmp_path / "a.json", [hand_landmarks, [], hand_landmarks])
    assert clip.skeleton.name == "mediapipe-hand"
    assert clip.units == "image"
    assert clip.n_frames == 2
    assert clip.missing == 0
    assert clip.joint("middle_4")[0, 1] > clip.joint("wrist")[0, 1]


def test_read_pose_json_accepts_hand_list_and_coordinate_lists(tmp_path, hand_landmarks):
    path = tmp_path / "a.json"
    expected_positions = load_json_frames(path, [hand_landmarks, [], hand_landmarks]).positions
    coordinate_lists = [[landmark[axis] for axis in "xyz"] for landmark in hand_landmarks]
    for frame in ([hand_landmarks], coordinate_lists):
        np.testing.assert_array_equal(
            load_json_frames(path, [frame, [], frame]).positions, expected_positions
        )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("filename", ["a.jsonl", "A.JSONL"])
def test_read_pose_json_accepts_json_lines_with_blank_lines_in_any_encoding(
    tmp_path, synthetic_dataset, filename, encoding
):
    clip = synthetic_dataset.clips[0]
    poses = np.nan_to_num(clip.positions, nan=1).tolist()
    lines = [json.dumps({"joints": dict(zip(clip.skeleton.joints, pose, strict=True))}) for pose in poses]
    (tmp_path / filename).write_bytes(("\r\n\r\n".join(lines) + "\r\n\r\n").encode(encoding))
    np.testing.assert_allclose(load_clip(tmp_path / filename).positions, poses)
