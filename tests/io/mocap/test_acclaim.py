import numpy as np
import pytest
from sample_files import SAMPLE_AMC_TEXT, SAMPLE_ASF_TEXT
from scipy.spatial.transform import Rotation

from actionlet import ActionletEnsemble, InputError, Recognizer, evaluate, load_clip, make_splits

SIDES = ("left", "right")


@pytest.fixture
def amc_path(tmp_path):
    path = tmp_path / "07_01.amc"
    path.write_text(SAMPLE_AMC_TEXT)
    return path


def test_read_acclaim_rejects_amc_without_asf(amc_path):
    with pytest.raises(InputError, match="no matching ASF skeleton"):
        load_clip(amc_path)


def test_read_acclaim_matches_precomputed_positions_with_prefix_named_asf(tmp_path, amc_path):
    (tmp_path / "07.asf").write_text(SAMPLE_ASF_TEXT)
    (tmp_path / "0.asf").write_text("another actor")
    spine_inches = load_clip(amc_path).joint("spine") / 0.0254
    np.testing.assert_allclose(spine_inches, [[0, 10, 0], [110, 0, 0]], atol=1e-3)


def test_read_acclaim_matches_bvh_of_same_cmu_trial(public_data_directory):
    amc_clip = load_clip(public_data_directory / "samples/cmu/02_01.amc")
    bvh_clip = load_clip(public_data_directory / "samples/cmu/02_01.bvh")
    leg_joints = [f"{side}_{joint}" for side in SIDES for joint in ("hip", "knee", "ankle", "foot")]
    for joint in ["pelvis", "spine", *leg_joints]:
        # `bvh_clip` has one more frame at the start than `amc_clip`, so its first frame is skipped.
        distances_meters = np.linalg.norm(amc_clip.joint(joint) - bvh_clip.joint(joint)[1:], axis=1)
        assert distances_meters.max() < 0.01, joint


def test_read_acclaim_matches_c3d_of_same_cmu_trial_after_rigid_alignment(public_data_directory):
    amc_clip = load_clip(public_data_directory / "samples/cmu/02_01.amc")
    c3d_clip = load_clip(public_data_directory / "samples/cmu/02_01.c3d")
    limb_joints = [f"{side}_{joint}" for side in SIDES for joint in ("wrist", "knee", "ankle")]
    amc_points = np.concatenate([amc_clip.joint(joint) for joint in limb_joints])
    c3d_points = np.concatenate([c3d_clip.joint(joint) for joint in limb_joints])
    _, residual_norm = Rotation.align_vectors(
        amc_points - amc_points.mean(0), c3d_points - c3d_points.mean(0)
    )
    rms_error_meters = residual_norm / len(amc_points) ** 0.5
    assert rms_error_meters < 0.1


@pytest.mark.parametrize(("model", "min_accuracy"), [(Recognizer(), 0.97), (ActionletEnsemble(), 0.9)])
def test_evaluate_reaches_minimum_accuracy_on_hdm05(load_public_data, model, min_accuracy):
    dataset = load_public_data("hdm05")
    splits = make_splits(dataset, train_subjects=["bd", "bk", "dg"])
    assert evaluate(model, dataset, splits).accuracy >= min_accuracy
