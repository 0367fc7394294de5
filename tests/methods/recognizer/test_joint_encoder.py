"""The symmetries of the joint features, their selection, and prediction from the selected features alone."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from actionlet import Clip, Recognizer, load_model
from actionlet.core import LAYOUTS, Skeleton
from actionlet.core.person_pairs import make_pair_skeleton
from actionlet.datasets.synthetic import make_dataset
from actionlet.features.filtering import RECOGNIZER_TRACK_SETTINGS
from actionlet.features.joint_sets import get_anatomical_joint_sets
from actionlet.features.joint_signals import compute_joint_signals
from actionlet.methods.recognizer.joint_encoder import (
    MIN_CODE_COUNT,
    SELECTED_FEATURE_COUNT,
    SIGNAL_GROUPS,
    build_joint_encoder,
)
from actionlet.pipeline.inputs import InputSpec
from actionlet.pipeline.preprocessing import PreprocessingSettings, preprocess_clips

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")

FRAME_COUNT = RECOGNIZER_TRACK_SETTINGS.frame_count
SERIALIZATION_DIRECTORY = Path(__file__).parents[2] / "serialization"
MARKER_SKELETON = Skeleton(tuple(f"marker {index}" for index in range(500)))
WHOLE_BODY_SKELETON = Skeleton(
    (
        *LAYOUTS["coco-17"].joints,
        *(f"{side}_{joint}" for side in ("left", "right") for joint in LAYOUTS["mediapipe-hand"].joints[1:]),
        *MARKER_SKELETON.joints[:76],
    )
)
SKELETONS = {
    "kinect": LAYOUTS["kinect-v1"],
    "coco": LAYOUTS["coco-17"],
    "hand": LAYOUTS["mediapipe-hand"],
    "two-people": make_pair_skeleton(LAYOUTS["coco-17"]),
    "133-joints": WHOLE_BODY_SKELETON,
    "500-joints": MARKER_SKELETON,
}


def build_encoder(skeleton, axis_count=3, sides_matter=True):
    joint_sets = tuple(get_anatomical_joint_sets(skeleton))
    return build_joint_encoder(skeleton, axis_count, FRAME_COUNT, joint_sets, sides_matter, 0)


def make_random_clips(rng, skeleton, axis_count=3, clip_count=2):
    """Return clips in which each joint makes a random walk from a random position."""
    shape = (clip_count, 30, len(skeleton), axis_count)
    positions = rng.normal(0, 0.03, shape).cumsum(axis=1) + rng.normal(0, 0.5, shape)[:, :1]
    return [Clip(clip_positions, skeleton, 30) for clip_positions in positions]


def make_random_samples(rng, skeleton, axis_count=3):
    settings = PreprocessingSettings(InputSpec(skeleton, axis_count, False), RECOGNIZER_TRACK_SETTINGS, None)
    return preprocess_clips(make_random_clips(rng, skeleton, axis_count), settings)


@pytest.mark.parametrize("axis_count", [2, 3])
@pytest.mark.parametrize("skeleton_name", SKELETONS)
def test_encode_of_mirror_image_negates_exactly_difference_blocks(skeleton_name, axis_count):
    skeleton = SKELETONS[skeleton_name]
    encoder = build_encoder(skeleton, axis_count, sides_matter=False)
    samples = make_random_samples(np.random.default_rng(0), skeleton, axis_count)
    mirrored_tracks = samples.tracks[:, :, skeleton.mirror] * np.float32([-1, 1, 1][:axis_count])
    features = encoder.encode(samples)
    mirrored_features = encoder.encode(replace(samples, tracks=mirrored_tracks))
    assert np.abs(features[:, 1::2]).max() > 0.5
    np.testing.assert_allclose(mirrored_features[:, ::2], features[:, ::2], atol=2e-3)
    np.testing.assert_allclose(mirrored_features[:, 1::2], -features[:, 1::2], atol=2e-3)
    np.testing.assert_allclose(encoder.mirror_features(features), mirrored_features, atol=2e-3)


@given(st.integers(0, 10_000), st.sampled_from(["kinect", "coco", "hand"]), st.floats(30, 330))
def test_rotation_about_vertical_changes_exactly_blocks_that_depend_on_heading(seed, skeleton_name, degrees):
    skeleton = SKELETONS[skeleton_name]
    encoder = build_encoder(skeleton)
    samples = make_random_samples(np.random.default_rng(seed), skeleton)
    # The rotation follows the normalisation, which would otherwise undo it.
    tracks = samples.normalize_tracks()
    rotation = Rotation.from_euler("y", degrees, degrees=True).as_matrix().astype(np.float32)
    features, rotated_features = (
        encoder.codebook.encode(
            compute_joint_signals(each_tracks, samples.timestamps, skeleton, encoder.signal_settings)
        )
        for each_tracks in (tracks, tracks @ rotation)
    )
    block_changes = np.abs(np.square(features) - np.square(rotated_features)).max(axis=(1, 2, 3, 4))
    ignores_heading = np.resize([group.ignores_heading for group in SIGNAL_GROUPS], len(block_changes))
    assert block_changes[ignores_heading].max() < 1e-4
    assert block_changes[~ignores_heading].min() > 1e-3


def select_codes(encoder, code_norms):
    """Return which codes `select_features` keeps if their coefficients have `code_norms`, shape (n_blocks, n_codes)."""
    feature_shape = encoder.codebook.feature_shape
    directions = np.random.default_rng(0).normal(size=(3, *feature_shape))
    directions /= np.sqrt(np.square(directions).sum(axis=(0, 2, 3), keepdims=True))
    coefficients = (directions * code_norms[:, None, None]).reshape(3, len(encoder.block_joint_sets), -1)
    feature_indices = encoder.select_features(coefficients)
    assert (np.diff(feature_indices) > 0).all()
    is_selected = np.isin(np.arange(np.prod(feature_shape)), feature_indices).reshape(feature_shape)
    np.testing.assert_array_equal(is_selected.any(axis=(1, 2)), is_selected.all(axis=(1, 2)))
    return is_selected.all(axis=(1, 2))


def get_code_budget(encoder):
    _, side_count, window_count, _ = encoder.codebook.feature_shape
    return SELECTED_FEATURE_COUNT // (side_count * window_count)


@given(st.integers(0, 10_000), st.sampled_from(list(SKELETONS)))
def test_select_features_keeps_largest_codes_of_blocks_with_enough_large_codes(seed, skeleton_name):
    encoder = build_encoder(SKELETONS[skeleton_name])
    block_count, _, _, code_count = encoder.codebook.feature_shape
    rng = np.random.default_rng(seed)
    code_norms = rng.random((block_count, code_count)) * rng.uniform(0.1, 1, (block_count, 1))
    code_budget = get_code_budget(encoder)
    ranked_codes = sorted(np.ndindex(code_norms.shape), key=lambda code: -code_norms[code])
    large_code_blocks = [block_index for block_index, _ in ranked_codes[:code_budget]]
    is_block_used = np.bincount(large_code_blocks, minlength=block_count) >= MIN_CODE_COUNT
    expected_codes = [code for code in ranked_codes if is_block_used[code[0]]][:code_budget]
    assert set(map(tuple, np.argwhere(select_codes(encoder, code_norms)))) == set(expected_codes)


def test_select_features_without_block_of_min_code_count_keeps_largest_codes():
    joint_sets = tuple((joint,) for joint in range(60))
    encoder = build_joint_encoder(MARKER_SKELETON, 3, FRAME_COUNT, joint_sets, True, 0)
    block_count, _, _, code_count = encoder.codebook.feature_shape
    code_budget = get_code_budget(encoder)
    assert code_budget <= block_count * (MIN_CODE_COUNT - 1)
    # The largest codes are spread evenly over the blocks.
    ranks = np.arange(block_count * code_count).reshape(code_count, block_count).T[::-1]
    np.testing.assert_array_equal(select_codes(encoder, 1 / (1 + ranks)), ranks < code_budget)


def assert_pruned_and_full_predictions_match(model, clips):
    """Compare `predict_proba`, which computes the selected features, with `decide`, which computes all."""
    expected_probabilities = model.decide(clips).probabilities
    np.testing.assert_allclose(model.predict_proba(clips), expected_probabilities, atol=2e-4)
    np.testing.assert_allclose(model.predict_proba(clips[:1]), expected_probabilities[:1], atol=2e-4)
    # Probabilities near 0 or 1 hide differences between the scores.
    samples = model.sample(clips)
    expected_scores = model.model_.score_samples(samples).scores
    np.testing.assert_allclose(model.model_.predict_scores(samples), expected_scores, atol=2e-4)


@pytest.mark.parametrize(
    ("skeleton", "axis_count", "class_count", "sides_matter"),
    [
        *(pytest.param(skeleton, 3, 3, True, id=name) for name, skeleton in SKELETONS.items()),
        pytest.param(SKELETONS["kinect"], 3, 1, True, id="one-class"),
        pytest.param(SKELETONS["coco"], 2, 3, True, id="2d"),
        pytest.param(SKELETONS["kinect"], 3, 3, False, id="body-without-sides"),
        pytest.param(SKELETONS["hand"], 3, 3, False, id="hand-without-sides"),
        pytest.param(Skeleton(("head", "left_wrist", "right_wrist")), 3, 3, True, id="three-joints"),
        pytest.param(Skeleton(("right_wrist",)), 3, 2, True, id="one-joint"),
    ],
)
def test_predict_proba_matches_decide(skeleton, axis_count, class_count, sides_matter):
    clips = make_random_clips(np.random.default_rng(0), skeleton, axis_count, clip_count=16)
    model = Recognizer(sides_matter=sides_matter).fit(clips[:12], np.arange(12) % class_count)
    assert np.count_nonzero(model.model_.classifiers[0].coefficients.any(axis=0)) <= SELECTED_FEATURE_COUNT
    assert_pruned_and_full_predictions_match(model, clips[10:])


@pytest.mark.parametrize("modalities", ["depth", "skeleton,depth"])
def test_predict_proba_with_depth_matches_decide(modalities):
    dataset = make_dataset(["wave", "kick"], subjects=3, takes=1, depth=True, fps=10)
    model = Recognizer(modalities).fit(dataset.clips[:4], dataset.labels[:4])
    assert_pruned_and_full_predictions_match(model, dataset.clips[4:])


@pytest.mark.parametrize(
    "name",
    [
        *(f"format1/{name}" for name in ("auto", "chunks", "one-class", "segments")),
        *(f"format2/{name}" for name in ("recognizer", "background", "two-people")),
    ],
)
def test_predict_proba_of_released_model_matches_decide(name):
    model = load_model(SERIALIZATION_DIRECTORY / f"{name}.actionlet")
    inputs = model.inputs_
    clips = make_random_clips(np.random.default_rng(0), inputs.skeleton, inputs.axis_count)
    assert_pruned_and_full_predictions_match(model, clips)


@pytest.mark.parametrize("skeleton_name", ["133-joints", "500-joints"])
def test_recognizer_with_many_joints_separates_classes_that_differ_in_one_joint(skeleton_name):
    skeleton = SKELETONS[skeleton_name]
    rng = np.random.default_rng(0)
    labels = np.arange(30) % 3
    moving_joints = skeleton.find(["right_wrist", "left_wrist", "right_ankle"]) or [0, 250, 499]
    positions = rng.normal(0, 0.5, (len(skeleton), 3)) + rng.normal(0, 0.002, (30, 20, len(skeleton), 3))
    for clip_positions, label in zip(positions, labels, strict=True):
        clip_positions[:, moving_joints[label], 1] += rng.uniform(0.5, 1) * np.hanning(20)
    clips = [Clip(clip_positions, skeleton, 15) for clip_positions in positions]
    assert Recognizer().fit(clips[:18], labels[:18]).score(clips[18:], labels[18:]) == 1
