"""Benchmark whether explanations name the limb that moves, and whether they agree with the cost of freezing it.

Usage: python benchmarks/explanations.py [limbs] [methods] [captions]

Models are trained on the odd subjects, and explain the clips of the even subjects. The expected limbs and the costs are
computed here from class definitions, raw joint positions and `predict_proba`, without the explanation's code.
"""

import time
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from public_sets import (
    filter_available_datasets,
    format_percent,
    load_public_dataset,
    print_results_table,
    run_selected_benchmarks,
    split_odd_even,
)

from actionlet import ActionletEnsemble, FourierSVM, Recognizer, explain
from actionlet.explanation.class_profiles import compute_class_profiles

SIDES = ("left", "right")
# The (side, limb) of each class that is performed with one limb. The side is None if the class does not define it.
# In PRECOG's back_fist, the right wrist moves most in 45 of 47 clips. Its elbow_strike moves both arms equally.
MOVING_LIMBS = {
    "utd-mhad": dict.fromkeys(
        (
            "swipe left",
            "swipe right",
            "wave",
            "throw",
            "draw x",
            "draw circle clockwise",
            "draw circle counterclockwise",
            "draw triangle",
            "tennis swing",
            "knock",
            "catch",
        ),
        ("right", "arm"),
    ),
    "precog": {
        "left_punch": ("left", "arm"),
        "right_punch": ("right", "arm"),
        "back_fist": ("right", "arm"),
        "front_left_kick": ("left", "leg"),
        "front_right_kick": ("right", "leg"),
        "side_left_kick": ("left", "leg"),
        "side_right_kick": ("right", "leg"),
    },
    "msr-daily": dict.fromkeys(("drink", "eat", "call cellphone", "toss paper"), (None, "arm")),
}
# The joint at which each limb is attached, followed by the limb's own joints.
LIMB_JOINTS = {"arm": ("shoulder", "elbow", "wrist", "hand"), "leg": ("hip", "knee", "ankle", "foot")}
# The joints that the oracle freezes for each body part of a Kinect skeleton.
JOINTS_BY_PART = {
    f"the {side} {limb}": [f"{side}_{joint}" for joint in LIMB_JOINTS[limb][1:]]
    for side, limb in product(SIDES, LIMB_JOINTS)
} | {
    "the head": ["head"],
    "the trunk": ["neck", "spine", "pelvis", "left_shoulder", "right_shoulder", "left_hip", "right_hip"],
}


class ExplanationScores(NamedTuple):
    """The fractions of clips or of pairs of body parts for which explanations are correct.

    Attributes
    ----------
    named
        The sentence names the moving limb with its side. "Both arms" does not count.
    named_first
        The moving limb is the first body part in the sentence.
    top_part_agreement
        The body part with the largest weight is the one whose freezing costs the most.
    pair_agreement
        Two body parts' weights are in the same order as their costs.
    """

    named: float
    named_first: float
    top_part_agreement: float
    pair_agreement: float


def mirror_clip(clip):
    """Return the mirror image of the skeleton of `clip`."""
    return clip.replace(positions=clip.positions[:, clip.skeleton.mirror] * [-1, 1, 1], depth=None)


def measure_limb_motion(clip, side, limb):
    """Return the standard deviation over time, in metres, of a limb's joints relative to its shoulder or hip."""
    base_joint, *limb_joints = (clip.joint(f"{side}_{joint}") for joint in LIMB_JOINTS[limb])
    return np.sqrt(np.nanvar(limb_joints - base_joint, axis=1).sum(axis=1).mean())


def find_moving_limb(clip, side, limb, is_mirrored):
    """Return the name of the limb that moves in `clip`, whose class has the `side` and `limb` of `MOVING_LIMBS`."""
    if side is None:
        side = max(SIDES, key=lambda candidate_side: measure_limb_motion(clip, candidate_side, limb))
    elif is_mirrored:
        side = SIDES[1 - SIDES.index(side)]
    return f"the {side} {limb}"


def measure_freezing_costs(model, clip):
    """Return, for each body part, the probability that the predicted class loses when the part keeps its first pose."""
    frozen_clips = []
    for joint_names in JOINTS_BY_PART.values():
        positions = clip.positions.copy()
        for joint_index in clip.skeleton.find(joint_names):
            trajectory = positions[:, joint_index]
            trajectory[:] = trajectory[np.isfinite(trajectory[:, 0]).argmax()]
        frozen_clips.append(clip.replace(positions=positions))
    probabilities = model.predict_proba([clip, *frozen_clips])
    # The sum over the other classes keeps its precision where the predicted class's probability rounds to 1.
    rival_probabilities = np.delete(probabilities, probabilities[0].argmax(), axis=1).sum(axis=1)
    return dict(zip(JOINTS_BY_PART, rival_probabilities[1:] - rival_probabilities[0], strict=True))


def score_explanations(model, clips, expected_limbs):
    """Explain `clips`, and return the `ExplanationScores` and the median time of `explain` in seconds."""
    clip_scores = []
    elapsed_seconds = []
    for clip, expected_limb in zip(clips, expected_limbs, strict=True):
        start_time = time.process_time()
        explanation = explain(model, clip)
        elapsed_seconds.append(time.process_time() - start_time)
        weights = explanation.parts
        costs = measure_freezing_costs(model, clip)
        pair_agreements = [
            (weights[first_part] > weights[second_part]) == (costs[first_part] > costs[second_part])
            for first_part, second_part in combinations(costs, 2)
        ]
        clip_scores.append(
            (
                expected_limb in explanation.sentence,
                f"because of {expected_limb}" in explanation.sentence,
                max(weights, key=weights.get) == max(costs, key=costs.get),
                np.mean(pair_agreements),
            )
        )
    return ExplanationScores(*np.mean(clip_scores, axis=0)), np.median(elapsed_seconds)


def evaluate_limbs(estimator, dataset, moving_limbs, *, mirror_training, mirror_test):
    """Fit `estimator` on the odd subjects, and explain the even subjects' clips of the classes in `moving_limbs`.

    Returns the number of explained clips, their `ExplanationScores`, and the median time of `explain` in seconds.
    """
    training_set, test_set = split_odd_even(dataset)
    test_set = test_set.take(np.isin(test_set.labels, list(moving_limbs)))
    training_clips = list(map(mirror_clip, training_set.clips)) if mirror_training else training_set.clips
    test_clips = list(map(mirror_clip, test_set.clips)) if mirror_test else test_set.clips
    expected_limbs = [
        find_moving_limb(clip, *moving_limbs[label], is_mirrored=mirror_test)
        for clip, label in zip(test_clips, test_set.labels, strict=True)
    ]
    model = estimator.fit(training_clips, training_set.labels, training_set.subjects)
    return len(test_clips), *score_explanations(model, test_clips, expected_limbs)


def print_limb_table(title, dataset_names, conditions):
    """Print a row for each data set and each (estimator, mirror_training, mirror_test) of `conditions`."""
    rows = []
    for dataset_name, condition in product(filter_available_datasets(*dataset_names), conditions):
        estimator, mirror_training, mirror_test = condition
        clip_count, scores, seconds = evaluate_limbs(
            estimator,
            load_public_dataset(dataset_name),
            MOVING_LIMBS[dataset_name],
            mirror_training=mirror_training,
            mirror_test=mirror_test,
        )
        rows.append(
            (
                dataset_name,
                repr(estimator),
                "mirrored" if mirror_training else "original",
                "mirrored" if mirror_test else "original",
                clip_count,
                *map(format_percent, scores),
                f"{1000 * seconds:.0f}",
            )
        )
    score_columns = ("limb named %", "named first %", "top part agrees %", "pairs agree %", "CPU ms")
    print_results_table(title, ("data set", "model", "training", "test", "clips", *score_columns), rows)


def benchmark_limbs():
    """Print the scores of the default method, for each combination of original and mirrored clips."""
    conditions = product([Recognizer("skeleton")], (False, True), (False, True))
    print_limb_table("Explanations of one-limbed actions", MOVING_LIMBS, list(conditions))


def benchmark_methods():
    """Print the scores of the other methods and settings, which are trained on the original clips."""
    estimators = [
        Recognizer("skeleton", sides_matter=False),
        ActionletEnsemble("skeleton"),
        FourierSVM("skeleton"),
    ]
    conditions = product(estimators, [False], (False, True))
    print_limb_table("Explanations of other models", ("utd-mhad", "precog"), list(conditions))


def benchmark_captions():
    """Print the caption of each class, from a model of all subjects."""
    for dataset_name in filter_available_datasets(*MOVING_LIMBS):
        dataset = load_public_dataset(dataset_name)
        model = Recognizer("skeleton").fit(dataset.clips, dataset.labels, dataset.subjects)
        rows = [(profile.label, profile.description) for profile in compute_class_profiles(model)]
        print_results_table(f"Class captions of {dataset_name}", ("class", "caption"), rows)


if __name__ == "__main__":
    run_selected_benchmarks(
        {"limbs": benchmark_limbs, "methods": benchmark_methods, "captions": benchmark_captions}
    )
