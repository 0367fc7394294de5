import numpy as np
import pytest
from bvh_reference import read_bvh_joints
from posed_clips import ANGLE_NAMES, make_posed_clip, make_pulse_train

from actionlet import load_clip, measure
from actionlet.measurement.curves import compute_angle_curves

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


@pytest.mark.parametrize("angle_name", ANGLE_NAMES)
def test_measure_recovers_known_angle_at_any_fps_and_yaw(angle_name):
    if "shoulder" in angle_name:
        peak_degrees = 150
    elif angle_name.endswith(("abduction", "ankle", "lean")):
        peak_degrees = 40
    else:
        peak_degrees = 110
    for fps, yaw_degrees in ((15, 70), (30, 200), (240, -45)):
        measurement = measure(
            make_posed_clip({angle_name: peak_degrees * make_pulse_train(3, fps)}, fps, yaw_degrees)
        )
        assert len(measurement) == 3
        for repetition in measurement:
            angle_statistics = repetition.angles[angle_name]
            assert angle_statistics["min"] == pytest.approx(0, abs=2)
            assert angle_statistics["max"] == pytest.approx(peak_degrees, abs=2)
            assert angle_statistics["range"] == pytest.approx(peak_degrees, abs=2)
            assert angle_statistics["peak_speed"] == pytest.approx(peak_degrees * np.pi / 1.5, rel=0.05)
            static_angle_names = repetition.angles.keys() - {angle_name}
            assert all(repetition.angles[name]["range"] < 2 for name in static_angle_names)
            assert repetition.duration == pytest.approx(1.5, abs=0.25)
            assert repetition.time_out == pytest.approx(repetition.time_back, abs=0.15)


def test_compute_angle_curves_matches_knee_and_elbow_rotations_of_real_bvh(public_data_directory):
    path = public_data_directory / "samples/cmu/02_01.bvh"
    curves = compute_angle_curves(load_clip(path))
    bvh_joints = read_bvh_joints(path)
    bvh_joint_names = {"left_knee": "LeftLeg", "right_knee": "RightLeg", "left_elbow": "LeftForeArm"}
    for angle_name, bvh_joint_name in bvh_joint_names.items():
        expected_degrees = np.degrees(bvh_joints[bvh_joint_name].local_rotation.magnitude())
        error_degrees = np.abs(curves.degrees[:, curves.names.index(angle_name)] - expected_degrees)
        # The first 10 frames are skipped because the file begins with one calibration frame (a T-pose), which the
        # low-pass filter spreads over the following frames.
        assert error_degrees[10:].max() < 3


def test_measure_reports_shoulder_flexion_beyond_180_degrees():
    repetition, _ = measure(make_posed_clip({"left_shoulder_flexion": 195 * make_pulse_train(2, 30)}, 30))
    assert repetition.angles["left_shoulder_flexion"]["range"] == pytest.approx(195, abs=2)


@pytest.fixture
def side_view_clip():
    """Return two repetitions in 2D, viewed from the side. The right wrist is missing during the second."""
    pulses = make_pulse_train(2, 30)
    clip = make_posed_clip({"left_knee": 90 * pulses, "left_hip_flexion": 50 * pulses}, 30, yaw_degrees=90)
    clip.positions[70:, clip.skeleton.index["right_wrist"]] = np.nan
    return clip.replace(positions=clip.positions[..., :2])


def test_measure_reports_image_plane_angles_for_2d_clip(side_view_clip):
    measurement = measure(side_view_clip)
    assert measurement.in_picture
    assert measurement[0].angles["left_hip"]["max"] == pytest.approx(50, abs=2)
    assert "left_hip_abduction" not in measurement[0].angles


def test_measure_omits_angle_from_repetition_with_missing_joint(side_view_clip):
    complete_repetition, occluded_repetition = measure(side_view_clip)
    assert "right_elbow" in complete_repetition.angles
    assert "right_elbow" not in occluded_repetition.angles
