"""Tests of `Recognizer` on synthetic and public data sets."""

from dataclasses import replace

import numpy as np
import pytest
from perturbations import PERTURBATIONS
from synthetic_rooms import add_room_background

from actionlet import Clip, DepthVideo, Recognizer, evaluate, load_model, make_splits, save_model
from actionlet.datasets.splits import Splits
from actionlet.datasets.synthetic import OBJECT_ACTIONS, make_dataset


def map_clips(dataset, transform_clip):
    """Return a copy of `dataset` with `transform_clip` applied to each clip."""
    return replace(dataset, clips=[transform_clip(clip) for clip in dataset.clips])


def select_joints(clip, joint_names, axis_count=3, rename_joint=str):
    """Return a clip that has only `joint_names` and the first `axis_count` axes."""
    positions = clip.positions[:, clip.skeleton.find(joint_names), :axis_count]
    return Clip(positions, [rename_joint(name) for name in joint_names], clip.fps)


def mirror_clip(clip):
    """Return the left-right mirror image of the skeleton and the depth video of `clip`."""
    video = replace(clip.depth, source=clip.depth.read()[:, :, ::-1])
    return clip.replace(positions=clip.positions[:, clip.skeleton.mirror] * [-1, 1, 1], depth=video)


def sum_joint_weight(actionlets, joint_name):
    """Return the total weight of the `actionlets` that contain `joint_name`."""
    return sum(actionlet.weight for actionlet in actionlets if joint_name in actionlet.joints)


@pytest.fixture(scope="module")
def depth_dataset():
    """Return clips with skeleton and depth, whose depth frames are already in memory."""
    dataset = make_dataset(["wave", "clap", "kick", "push", "pull"], subjects=4, takes=2, depth=True, fps=10)
    return map_clips(dataset, lambda clip: clip.replace(depth=replace(clip.depth, source=clip.depth.read())))


@pytest.mark.parametrize(
    "transform_clip",
    [
        lambda clip: select_joints(clip, clip.skeleton.joints, axis_count=2),
        lambda clip: select_joints(clip, clip.skeleton.joints[2:12]),
        lambda clip: select_joints(
            clip, clip.skeleton.joints, rename_joint=lambda name: f"marker {name[::-1]}"
        ),
        lambda clip: select_joints(clip, ["right_wrist", "right_ankle"]),
    ],
    ids=["2D", "upper body", "unknown names", "two joints"],
)
def test_recognizer_is_accurate_on_nonstandard_skeletons(synthetic_dataset, transform_clip):
    assert evaluate(Recognizer(), map_clips(synthetic_dataset, transform_clip)).accuracy >= 0.9


def test_recognizer_classifies_finger_flexion_on_hand_skeleton():
    rng = np.random.default_rng(0)
    flexion_amplitudes = np.sin(np.linspace(0, np.pi, 25))[:, None, None]
    rest_pose = rng.normal(0, 0.05, (21, 3))
    # Joint 0 is the wrist, and each finger has four consecutive joints after it.
    finger_index_by_joint = (np.arange(21) - 1) // 4
    labels = np.arange(24) % 4
    clips = []
    for finger_index in labels:
        displacements = (
            flexion_amplitudes * (finger_index_by_joint == finger_index)[:, None] * [0, -0.04, 0.02]
        )
        noise = rng.normal(0, 0.002, displacements.shape)
        clips.append(Clip(rest_pose + displacements + noise, "mediapipe-hand"))
    assert Recognizer().fit(clips[:8], labels[:8]).score(clips[8:], labels[8:]) == 1


@pytest.mark.parametrize("modality", ["skeleton", "depth"])
def test_recognizer_distinguishes_mirror_images_by_default(depth_dataset, modality):
    right_clips = depth_dataset.take(depth_dataset.labels == "wave").clips
    left_clips = [mirror_clip(clip) for clip in right_clips]
    model = Recognizer(modality).fit([right_clips[0], left_clips[1]], ["right", "left"])
    assert list(model.predict(right_clips[2:] + left_clips[2:])) == ["right"] * 6 + ["left"] * 6


@pytest.mark.parametrize("modality", ["skeleton", "depth"])
def test_recognizer_is_mirror_invariant_if_sides_matter_is_false(depth_dataset, modality):
    clip = depth_dataset.take(depth_dataset.labels == "wave").clips[0]
    model = Recognizer(modality, sides_matter=False).fit(depth_dataset.clips, depth_dataset.labels)
    probabilities, mirror_probabilities = model.predict_proba([clip, mirror_clip(clip)])
    np.testing.assert_allclose(probabilities, mirror_probabilities, atol=0.03)


def test_recognizer_distinguishes_actions_that_differ_only_in_speed(synthetic_dataset):
    fast_clips = synthetic_dataset.take(synthetic_dataset.labels == "wave").clips
    slow_clips = [clip.replace(fps=12) for clip in fast_clips]
    labels = [0] * 4 + [1] * 4
    model = Recognizer().fit(fast_clips[:4] + slow_clips[:4], labels)
    assert model.score(fast_clips[4:] + slow_clips[4:], labels) > 0.8


def test_recognizer_distinguishes_static_poses(synthetic_dataset):
    rng = np.random.default_rng(0)

    def make_static_clip(clip):
        pose = clip.positions[clip.n_frames * 3 // 5]
        return clip.replace(positions=pose + rng.normal(0, 0.005, clip.positions.shape))

    assert evaluate(Recognizer(), map_clips(synthetic_dataset, make_static_clip)).accuracy >= 0.9


def test_recognizer_is_accurate_with_imbalanced_classes():
    dataset = make_dataset(["push", "pull", "clap"], subjects=10, takes=3)
    majority_rows = np.flatnonzero(dataset.of_subjects(range(1, 8)) & (dataset.labels != "pull")).tolist()
    # The clips are ordered by class, with 30 per class (10 subjects, 3 takes). Row 30 is thus the first "pull" clip,
    # and it is the only training clip of its class.
    training_set = dataset.take([*majority_rows, 30])
    test_set = dataset.take(dataset.of_subjects([8, 9, 10]))
    model = Recognizer().fit(training_set.clips, training_set.labels, training_set.subjects)
    assert model.score(test_set.clips, test_set.labels) >= 0.9


def test_recognizer_gives_lower_fusion_weight_to_uninformative_modality(depth_dataset):
    shuffled_videos = iter(np.random.default_rng(0).permutation([clip.depth for clip in depth_dataset.clips]))
    dataset = map_clips(depth_dataset, lambda clip: clip.replace(depth=next(shuffled_videos)))
    model = Recognizer().fit(dataset.clips, dataset.labels, dataset.subjects)
    skeleton_weight, depth_weight = model.model_.fusion_weights
    assert skeleton_weight > depth_weight
    assert evaluate(Recognizer(), dataset).accuracy == 1


def test_recognizer_distinguishes_objects_in_hand_with_depth():
    datasets = [
        make_dataset(OBJECT_ACTIONS, subjects=6, takes=2, depth=True, fps=10, seed=seed) for seed in range(3)
    ]
    assert np.mean([evaluate(Recognizer(), dataset).accuracy for dataset in datasets]) >= 0.95


def test_recognizer_trained_on_silhouettes_is_accurate_with_room_background(depth_dataset, tmp_path):
    model_path = tmp_path / "model.actionlet"
    save_model(Recognizer("depth").fit(depth_dataset.clips[::2], depth_dataset.labels[::2]), model_path)
    test_clips = [
        Clip(depth=add_room_background(clip.depth, seed))
        for seed, clip in enumerate(depth_dataset.clips[1::2])
    ]
    assert load_model(model_path).score(test_clips, depth_dataset.labels[1::2]) >= 0.9


@pytest.mark.parametrize(
    "depth_frames", [np.zeros((5, 24, 32)), np.full((1, 24, 32), 2000), np.full((9, 1, 1), np.nan)]
)
def test_predict_proba_is_finite_for_depth_without_person(depth_dataset, depth_frames):
    model = Recognizer("depth").fit(depth_dataset.clips[::4], depth_dataset.labels[::4])
    assert np.isfinite(model.predict_proba([Clip(depth=DepthVideo(depth_frames))])).all()


def test_actionlet_weights_are_higher_for_discriminative_joints():
    leg_dataset = make_dataset(["kick", "sit down", "stand up"])
    arm_dataset = make_dataset(["wave", "clap"])
    leg_actionlets = Recognizer().fit(leg_dataset.clips, leg_dataset.labels).actionlets_
    arm_actionlets = Recognizer().fit(arm_dataset.clips, arm_dataset.labels).actionlets_
    assert sum(actionlet.weight for actionlet in leg_actionlets) == pytest.approx(1)
    assert sum_joint_weight(leg_actionlets, "left_knee") > 3 * sum_joint_weight(arm_actionlets, "left_knee")


@pytest.mark.parametrize(
    ("dataset_name", "modality", "min_accuracy"),
    [
        ("msr-action3d", "skeleton", 0.935),
        ("msr-action3d", "depth", 0.93),
        ("utd-mhad", "skeleton", 0.975),
        ("utkinect", "skeleton", 0.955),
        ("msr-daily", "skeleton", 0.76),
    ],
)
def test_recognizer_is_accurate_and_calibrated_on_public_datasets(
    load_public_data, dataset_name, modality, min_accuracy
):
    dataset = load_public_data(dataset_name)
    evaluation = evaluate(Recognizer(modality), dataset, make_splits(dataset, "all-halves", splits=10))
    assert evaluation.accuracy >= min_accuracy
    assert evaluation.calibration_error <= 0.05


def test_recognizer_loses_at_most_two_points_on_perturbed_clips(load_public_data):
    dataset = load_public_data("utd-mhad")
    rng = np.random.default_rng(0)
    training_mask = make_splits(dataset).masks[0]
    training_set = dataset.take(training_mask)
    test_set = dataset.take(~training_mask)
    model = Recognizer("skeleton").fit(training_set.clips, training_set.labels, training_set.subjects)
    baseline_accuracy = model.score(test_set.clips, test_set.labels)
    for perturbation_name, perturb_clip in PERTURBATIONS.items():
        perturbed_clips = [perturb_clip(clip, rng) for clip in test_set.clips]
        assert model.score(perturbed_clips, test_set.labels) >= baseline_accuracy - 0.02, perturbation_name


@pytest.mark.parametrize(("manifest_name", "min_accuracy"), [("labels.csv", 0.95), ("labels28.csv", 0.925)])
def test_recognizer_is_accurate_on_official_shrec17_split(load_public_data, manifest_name, min_accuracy):
    dataset = load_public_data(f"shrec17/{manifest_name}")
    splits = Splits("official", "", [dataset.columns["split"] == "train"])
    # One seed's accuracy varies by about 0.3 percentage points.
    accuracies = [evaluate(Recognizer(random_state=seed), dataset, splits).accuracy for seed in range(5)]
    assert np.mean(accuracies) >= min_accuracy
