import re

import numpy as np
import pytest

from actionlet import (
    ActionletEnsemble,
    Clip,
    FourierSVM,
    InputError,
    Recognizer,
    explain,
    make_splits,
    save_model,
)
from actionlet.explanation.freezing import freeze_joints
from actionlet.io.tables.clip_table import write_table

RIGHT_LEG_JOINTS = {"right_knee", "right_ankle", "right_foot"}
RIGHT_ARM_JOINTS = {"right_elbow", "right_wrist", "right_hand"}


def get_first_clip(dataset, label):
    return dataset.take(dataset.labels == label).clips[0]


@pytest.mark.parametrize("estimator_class", [Recognizer, ActionletEnsemble, FourierSVM])
@pytest.mark.parametrize(
    ("label", "expected_joints"), [("kick", RIGHT_LEG_JOINTS), ("wave", RIGHT_ARM_JOINTS)]
)
def test_explain_ranks_joints_of_moving_limb_first(
    train_test_datasets, estimator_class, label, expected_joints
):
    train_dataset, test_dataset = train_test_datasets
    model = estimator_class().fit(train_dataset.clips, train_dataset.labels, train_dataset.subjects)
    explanation = explain(model, get_first_clip(test_dataset, label))
    top_joints = list(explanation.joints)[:3]
    assert len(expected_joints.intersection(top_joints)) >= 2
    assert explanation.prediction.label == label
    assert explanation.runner_up != label
    assert explanation.nearest[0].name.startswith(label)


@pytest.mark.parametrize("estimator_class", [Recognizer, ActionletEnsemble])
def test_compute_contributions_sums_to_log_odds_up_to_constant(train_test_datasets, estimator_class):
    train_dataset, test_dataset = train_test_datasets
    model = estimator_class().fit(train_dataset.clips, train_dataset.labels)
    _, contributions = model.model_.compute_contributions(model.sample(test_dataset.clips))
    residuals = np.log(model.predict_proba(test_dataset.clips)) - contributions.sum(axis=1)
    assert np.ptp(residuals[:, 0] - residuals[:, 1]) < 1e-3


def test_explain_gives_largest_weight_to_time_window_of_delayed_action(train_test_datasets):
    train_dataset, test_dataset = train_test_datasets
    kick_clip = get_first_clip(test_dataset, "kick")
    frame_indices = [0] * kick_clip.n_frames + list(range(kick_clip.n_frames))
    delayed_clip = kick_clip.replace(positions=kick_clip.positions[frame_indices])
    explanation = explain(Recognizer().fit(train_dataset.clips, train_dataset.labels), delayed_clip)
    top_window = max(explanation.moments, key=lambda time_window: time_window.weight)
    assert top_window.end > kick_clip.duration


def test_explain_top_joints_affect_probability_more_than_random_joints_on_utd_mhad(load_public_data):
    dataset = load_public_data("utd-mhad")
    rng = np.random.default_rng(0)
    train_mask = make_splits(dataset).masks[0]
    train_dataset = dataset.take(train_mask)
    test_dataset = dataset.take(np.flatnonzero(~train_mask)[::4])
    model = Recognizer("skeleton").fit(train_dataset.clips, train_dataset.labels, train_dataset.subjects)
    probability_drops = []
    for clip, label in zip(test_dataset.clips, test_dataset.labels, strict=True):
        ranked_joints = list(explain(model, clip).joints)
        top_ablation = freeze_joints(clip, ranked_joints[:5])
        random_ablations = [freeze_joints(clip, rng.permutation(ranked_joints)[:5]) for _ in range(4)]
        class_index = list(model.classes_).index(label)
        probabilities = model.predict_proba([clip, top_ablation, *random_ablations])[:, class_index]
        probability_drops.append(
            (probabilities[0] - probabilities[1], probabilities[0] - probabilities[2:].mean())
        )
    top_probability_drop, random_probability_drop = np.mean(probability_drops, axis=0)
    print(f"top quarter {top_probability_drop:.3f}, random quarter {random_probability_drop:.3f}")
    assert random_probability_drop > 0
    assert top_probability_drop >= 3 * random_probability_drop


def test_sentence_for_too_long_clip_names_no_flag(train_test_datasets):
    train_dataset, test_dataset = train_test_datasets
    kick_clip = get_first_clip(test_dataset, "kick")
    long_clip = kick_clip.replace(positions=np.tile(kick_clip.positions, (20, 1, 1)))
    explanation = explain(Recognizer().fit(train_dataset.clips, train_dataset.labels), long_clip)
    assert "far longer than any training clip" in explanation.sentence
    assert "--" not in explanation.sentence


def test_explain_command_sentence_span_contains_top_time_window(run_cli, train_test_datasets, tmp_path):
    train_dataset, _ = train_test_datasets
    model_path = tmp_path / "model.actionlet"
    clip_path = tmp_path / "clip.csv"
    save_model(
        Recognizer().fit(train_dataset.clips, train_dataset.labels, train_dataset.subjects), model_path
    )
    for clip in train_dataset.clips[::3]:
        write_table(clip, clip_path)
        output = run_cli("explain", model_path, clip_path).out
        span_start, span_end = map(float, re.search(r"between (\S+) and (\S+) s", output).groups())
        # The time windows are printed by descending weight, so the first match is the top window.
        window_start, window_end = map(float, re.search(r"% +(\S+) to (\S+) s", output).groups())
        assert window_start >= span_start - 0.06
        assert window_start < window_end
        assert window_end <= span_end + 0.06


def test_explain_rejects_number_as_clip():
    with pytest.raises(InputError, match="clip must be a Clip or a path, got int"):
        explain(Recognizer(), 1)


@pytest.mark.parametrize("frame_count", [1, 30])
def test_explain_motionless_clip_names_no_part_or_time(train_test_datasets, frame_count):
    train_dataset, test_dataset = train_test_datasets
    clip = test_dataset.clips[0]
    still_clip = Clip(np.repeat(clip.positions[:1], frame_count, axis=0), clip.skeleton, clip.fps)
    sentence = explain(Recognizer().fit(train_dataset.clips, train_dataset.labels), still_clip).sentence
    assert "the clip has no motion" in sentence
    assert "between" not in sentence


@pytest.mark.parametrize("label", ["wave", "kick"])
def test_explain_mirror_image_names_one_sided_class(train_test_datasets, label):
    train_dataset, test_dataset = train_test_datasets
    model = Recognizer().fit(train_dataset.clips, train_dataset.labels)
    clip = get_first_clip(test_dataset, label)
    mirrored_clip = Clip(clip.positions[:, list(clip.skeleton.mirror)] * [-1, 1, 1], clip.skeleton, clip.fps)
    assert re.search(f"mirror image of {label}, .*sides_matter=False", explain(model, mirrored_clip).sentence)
    assert "mirror image" not in explain(model, clip).sentence
