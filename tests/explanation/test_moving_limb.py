"""Tests that an explanation names the limb that moves, and ranks body parts by the cost of freezing them."""

import re

import numpy as np
import pytest
from explanations import MOVING_LIMBS, evaluate_limbs, measure_freezing_costs, mirror_clip
from msgspec.structs import replace

from actionlet import ActionletEnsemble, Clip, FourierSVM, Recognizer, explain
from actionlet.datasets.synthetic import make_dataset

LIMB_BY_LABEL = {"wave": "arm", "kick": "leg"}


def fit_model(estimator, dataset):
    return estimator.fit(dataset.clips, dataset.labels, dataset.subjects)


def get_clips(dataset, label):
    return dataset.take(dataset.labels == label).clips


def make_finger_clip(finger, rng):
    """Return a clip of one hand that bends `finger`."""
    fingers = ("thumb", "index", "middle", "ring", "pinky")
    joint_names = ["wrist", *(f"{name}_{number}" for name in fingers for number in range(1, 5))]
    pose = [
        (0, 0, 0),
        *((0.02 * column - 0.04, 0.06 + 0.02 * row, 0) for column in range(5) for row in range(4)),
    ]
    positions = pose + rng.normal(0, 0.001, (40, 21, 3))
    first_index = joint_names.index(f"{finger}_1")
    bend_meters = rng.uniform(0.015, 0.02) * np.outer(np.sin(np.linspace(0, np.pi, 40)), range(4))
    positions[:, first_index : first_index + 4] += bend_meters[..., None] * [0, -0.5, 1]
    return Clip(positions, joint_names)


@pytest.mark.parametrize("mirror_test", [False, True])
@pytest.mark.parametrize("dataset_name", ["utd-mhad", "precog"])
def test_sentence_names_moving_limb_in_97_percent_of_real_clips(load_public_data, dataset_name, mirror_test):
    _, scores, _ = evaluate_limbs(
        Recognizer("skeleton"),
        load_public_data(dataset_name),
        MOVING_LIMBS[dataset_name],
        mirror_training=False,
        mirror_test=mirror_test,
    )
    assert scores.named >= 0.97
    assert scores.top_part_agreement >= 0.99
    assert scores.pair_agreement >= 0.99


@pytest.mark.parametrize(
    "estimator",
    [Recognizer(), Recognizer(sides_matter=False), ActionletEnsemble(), FourierSVM()],
    ids=repr,
)
def test_explain_names_moving_limb_and_orders_parts_by_freezing_cost(train_test_datasets, estimator):
    train_dataset, test_dataset = train_test_datasets
    model = fit_model(estimator, train_dataset)
    for label, limb in LIMB_BY_LABEL.items():
        for clip in get_clips(test_dataset, label):
            for side, side_clip in (("right", clip), ("left", mirror_clip(clip))):
                explanation = explain(model, side_clip)
                costs = measure_freezing_costs(model, side_clip)
                assert f"the {side} {limb}" in explanation.sentence
                assert list(explanation.parts) == sorted(costs, key=costs.get, reverse=True)


def test_explain_ranks_actionlet_of_moving_arm_above_its_mirror_image(train_test_datasets):
    train_dataset, test_dataset = train_test_datasets
    model = fit_model(Recognizer(sides_matter=False), train_dataset)
    weights = dict(explain(model, mirror_clip(get_clips(test_dataset, "wave")[0])).actionlets)
    assert weights["left_wrist", "left_hand"] > 2 * abs(weights["right_wrist", "right_hand"])


def test_explain_keeps_parts_distinct_when_probability_rounds_to_one(train_test_datasets):
    train_dataset, test_dataset = train_test_datasets
    model = fit_model(Recognizer(), train_dataset)
    model.model_ = replace(model.model_, calibration=100 * np.eye(len(model.classes_)))
    explanation = explain(model, get_clips(test_dataset, "kick")[0])
    assert explanation.prediction.probability == 1
    assert len(set(explanation.parts.values())) == len(explanation.parts)
    assert "because of the right leg between" in explanation.sentence


def test_sentence_of_unknown_action_names_moving_limb(train_test_datasets):
    train_dataset, test_dataset = train_test_datasets
    model = fit_model(Recognizer(), train_dataset.take(train_dataset.labels != "kick"))
    sentence = explain(model, get_clips(test_dataset, "kick")[0]).sentence
    assert sentence.startswith("Unknown action: the nearest class is")
    assert "the right leg" in sentence


@pytest.mark.parametrize(("label", "limb"), LIMB_BY_LABEL.items())
def test_explain_of_one_class_model_names_moving_limb(train_test_datasets, label, limb):
    train_dataset, test_dataset = train_test_datasets
    model = fit_model(Recognizer(), train_dataset.take(train_dataset.labels == label))
    assert (
        f"because of the right {limb} between" in explain(model, get_clips(test_dataset, label)[0]).sentence
    )


def test_explain_of_hand_names_moving_finger():
    rng = np.random.default_rng(0)
    labels = ["index", "middle", "pinky"] * 6
    model = Recognizer().fit([make_finger_clip(label, rng) for label in labels], labels)
    for label in model.classes_:
        assert (
            f"because of the {label} finger between" in explain(model, make_finger_clip(label, rng)).sentence
        )


def test_explain_of_two_person_model_names_only_people_who_are_present(synthetic_dataset):
    solo_clips = [*get_clips(synthetic_dataset, "wave"), *get_clips(synthetic_dataset, "kick")]
    pair_clips = [
        clip.replace(
            others=[clip.replace(positions=mirror_clip(clip).positions + np.array([1, 0, 0]), person="2")]
        )
        for clip in [*get_clips(synthetic_dataset, "push"), *get_clips(synthetic_dataset, "bow")] * 2
    ]
    labels = np.repeat(["wave", "kick", "push", "bow", "push", "bow"], 8)
    model = Recognizer().fit([*solo_clips, *pair_clips], labels)
    assert "the other person's left arm" in explain(model, pair_clips[0]).parts
    solo_explanation = explain(model, solo_clips[0])
    assert "because of the right arm between" in solo_explanation.sentence
    assert not any("other person" in body_part for body_part in solo_explanation.parts)
    assert all("partner_" in joint_names[-1] for joint_names, _ in solo_explanation.actionlets)


@pytest.mark.parametrize(("use", "expected_limbs"), [(None, ["the right arm"]), ("depth", [])])
def test_sentence_names_depth_video_when_only_object_differs(use, expected_limbs):
    dataset = make_dataset(["lift ball", "lift tray"], subjects=5, takes=1, depth=True, fps=10)
    is_training_clip = dataset.of_subjects([1, 2, 3, 4])
    model = fit_model(Recognizer(use), dataset.take(is_training_clip))
    for clip in dataset.take(~is_training_clip).clips:
        sentence = explain(model, clip).sentence
        assert "because of the depth video" in sentence
        assert re.findall(r"the \w+ (?:arm|leg)", sentence) == expected_limbs
