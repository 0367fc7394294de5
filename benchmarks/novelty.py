"""Benchmark novelty detection on held-out subjects, and the effect of giving subjects on uneven training sets.

Usage: python benchmarks/novelty.py [classes] [splits] [precog] [static] [uneven] [prior]

A clip is accepted if its novelty score is at most 1, and is otherwise rejected as belonging to no known class.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from public_sets import (
    filter_available_datasets,
    format_percent,
    load_public_dataset,
    print_results_table,
    run_selected_benchmarks,
)
from sklearn.metrics import recall_score, roc_auc_score

from actionlet import Recognizer
from actionlet.core.geometry import mirror_poses
from actionlet.evaluation.feature_cache import prepare_cached_samples

# The number of classes to exclude from training: about a quarter of each data set's classes.
HELD_OUT_CLASS_COUNTS = {"utd-mhad": 7, "msr-action3d": 5, "utkinect": 3, "msr-daily": 4}
# The same for the data sets that only `benchmark_random_splits` and `benchmark_prior_limits` use.
EXTRA_HELD_OUT_CLASS_COUNTS = {"precog": 2, "ucla": 3, "ui-prmd/correct.csv": 3, "shrec17/labels.csv": 4}
# The values of `condition` for which `evaluate_held_out_classes` trains on half of the subjects, with and without
# passing the subject IDs to the estimator.
MULTI_SUBJECT_CONDITIONS = ("subjects given", "no subjects")
# The values of `condition` for which `evaluate_held_out_classes` trains on one subject: on all of that subject's clips,
# or on one clip per class.
SINGLE_SUBJECT_CONDITIONS = ("one subject", "one-shot")
TRAINING_CONDITIONS = MULTI_SUBJECT_CONDITIONS + SINGLE_SUBJECT_CONDITIONS
# A class is one-sided if the wrist and ankle of one side move more than those of the other in
# `MIN_SAME_SIDE_FRACTION` of its clips, and `MIN_MOTION_RATIO` times as much in the median clip.
MIN_SAME_SIDE_FRACTION = 0.95
MIN_MOTION_RATIO = 2


class NoveltyScores(NamedTuple):
    """The AUROC, and the fractions of correct decisions on known, held-out and mirrored one-sided clips."""

    auroc: float
    acceptance_rate: float
    rejection_rate: float
    mirror_rejection_rate: float | None

    def format_cells(self):
        """Return the scores as the cells of a table row."""
        return f"{self.auroc:.3f}", *map(format_percent, self[1:])


SCORE_HEADER = ("AUROC", "known accepted %", "held-out rejected %", "mirror images rejected %")


def mirror_clip(clip):
    """Return the mirror image of `clip`, without its depth video."""
    return clip.replace(positions=mirror_poses(clip.positions, clip.skeleton.mirror), depth=None)


def compute_motion_ratio(clip):
    """Return the standard deviation of the right wrist and ankle, relative to the hips, over that of the left."""
    hip_indices = clip.skeleton.find(["left_hip", "right_hip"])
    if not hip_indices:
        return 1.0
    offsets = clip.positions - clip.positions[:, hip_indices].mean(axis=1, keepdims=True)
    left_variance, right_variance = (
        np.nanvar(offsets[:, clip.skeleton.find([f"{side}_wrist", f"{side}_ankle"])], axis=0).sum()
        for side in ("left", "right")
    )
    return np.sqrt(right_variance / left_variance)


def find_one_sided_labels(dataset):
    """Return the labels whose clips move one side, and whose mirror images thus belong to no class of `dataset`.

    The result is empty if classes of both sides exist, because one may be the mirror image of another.
    """
    log_ratios = np.log([compute_motion_ratio(clip) for clip in dataset.clips])
    labels_by_side = {}
    for label in np.unique(dataset.labels):
        class_ratios = log_ratios[dataset.labels == label]
        median_ratio = np.median(class_ratios)
        is_consistent = np.mean(class_ratios * median_ratio > 0) >= MIN_SAME_SIDE_FRACTION
        if is_consistent and abs(median_ratio) >= np.log(MIN_MOTION_RATIO):
            labels_by_side.setdefault(median_ratio > 0, []).append(label)
    return labels_by_side.popitem()[1] if len(labels_by_side) == 1 else []


@cache
def prepare_dataset(dataset_name):
    """Return a data set, its samples, a mask of its one-sided clips, and the samples of all mirror images or None."""
    dataset = load_public_dataset(dataset_name)
    samples = prepare_cached_samples(Recognizer("skeleton"), dataset.clips)
    is_one_sided = np.isin(dataset.labels, find_one_sided_labels(dataset))
    if not is_one_sided.any():
        return dataset, samples, is_one_sided, None
    mirrored_clips = [mirror_clip(clip) for clip in dataset.clips]
    return dataset, samples, is_one_sided, prepare_cached_samples(Recognizer("skeleton"), mirrored_clips)


def fit_on_rows(dataset_name, rows, subjects):
    """Fit a recogniser on the clips at `rows`. `subjects` has one entry for each clip of the data set, or is None."""
    dataset, samples, _, _ = prepare_dataset(dataset_name)
    train_set = dataset.take(rows)
    groups = None if subjects is None else subjects[rows]
    return Recognizer("skeleton").fit_prepared(
        train_set.clips, samples.select_rows(rows), train_set.labels, groups
    )


def make_subject_masks(subjects, condition, split_seed):
    """Return the training mask of each draw: of one subject, of the odd subjects, or of a random half if seeded."""
    unique_subjects = np.unique(subjects)
    if condition in SINGLE_SUBJECT_CONDITIONS:
        return [subjects == subject for subject in unique_subjects] * 2
    if split_seed is None:
        return [subjects.astype(int) % 2 == 1] * 10
    rng = np.random.default_rng(split_seed)
    return [np.isin(subjects, rng.permutation(unique_subjects)[::2]) for _ in range(20)]


def compute_draw_novelties(dataset_name, held_out_class_count, condition, split_seed=None):
    """Yield for each random draw of held-out classes the novelty of known, held-out and mirrored one-sided clips.

    All subjects outside the training set are tested. `split_seed` is that of `make_subject_masks`.
    """
    dataset, samples, is_one_sided, mirrored_samples = prepare_dataset(dataset_name)
    rng = np.random.default_rng(0)
    for is_train_subject in make_subject_masks(dataset.subjects, condition, split_seed):
        held_out_classes = rng.choice(np.unique(dataset.labels), held_out_class_count, replace=False)
        train_rows = np.flatnonzero(is_train_subject & ~np.isin(dataset.labels, held_out_classes))
        if condition == "one-shot":
            train_rows = train_rows[np.unique(dataset.labels[train_rows], return_index=True)[1]]
        subjects = dataset.subjects if condition == "subjects given" else None
        model = fit_on_rows(dataset_name, train_rows, subjects)
        test_rows = np.flatnonzero(~is_train_subject)
        novelty = model.decide(samples.select_rows(test_rows)).novelty
        is_known = np.isin(dataset.labels[test_rows], model.classes_)
        mirrored_rows = test_rows[is_known & is_one_sided[test_rows]]
        mirror_novelty = np.empty(0)
        if len(mirrored_rows):
            mirror_novelty = model.decide(mirrored_samples.select_rows(mirrored_rows)).novelty
        yield novelty[is_known], novelty[~is_known], mirror_novelty


def evaluate_held_out_classes(dataset_name, held_out_class_count, condition, split_seed=None):
    """Return the `NoveltyScores` of `compute_draw_novelties`, as means over the draws."""
    draw_scores = []
    mirror_rejection_rates = []
    for known, held_out, mirrored in compute_draw_novelties(
        dataset_name, held_out_class_count, condition, split_seed
    ):
        auroc = roc_auc_score([False] * len(known) + [True] * len(held_out), np.r_[known, held_out])
        draw_scores.append((auroc, np.mean(known <= 1), np.mean(held_out > 1)))
        if len(mirrored):
            mirror_rejection_rates.append(np.mean(mirrored > 1))
    mirror_rejection_rate = np.mean(mirror_rejection_rates) if mirror_rejection_rates else None
    return NoveltyScores(*np.mean(draw_scores, axis=0), mirror_rejection_rate)


def evaluate_precog_sides(condition):
    """Train on PRECOG's right-sided classes, and return the rates of accepted right and rejected left test clips."""
    dataset, samples, _, _ = prepare_dataset("precog")
    is_left, is_right = (np.strings.find(dataset.labels.astype(str), side) >= 0 for side in ("left", "right"))
    draw_rates = []
    for is_train_subject in make_subject_masks(dataset.subjects, condition, split_seed=0):
        train_rows = np.flatnonzero(is_train_subject & is_right)
        if not len(train_rows):
            continue
        if condition == "one-shot":
            train_rows = train_rows[np.unique(dataset.labels[train_rows], return_index=True)[1]]
        model = fit_on_rows("precog", train_rows, dataset.subjects if condition == "subjects given" else None)
        novelty = model.decide(samples).novelty
        is_tested = ~is_train_subject & np.isin(
            np.strings.replace(dataset.labels.astype(str), "left", "right"), model.classes_
        )
        draw_rates.append(
            (np.mean(novelty[is_tested & is_right] <= 1), np.mean(novelty[is_tested & is_left] > 1))
        )
    return np.mean(draw_rates, axis=0)


def evaluate_uneven_set(dataset_name, layout, seed):
    """Train with two random classes from one group only, and compare the results with and without the groups.

    With the `layout` "one site", the training subjects form two groups. With "one subject", each is a group.

    Returns
    -------
    tuple of float
        The two classes' recall without groups and with groups, the largest loss of recall of any class, and the
        acceptance rate of the two classes' clips with groups.
    """
    dataset, samples, _, _ = prepare_dataset(dataset_name)
    rng = np.random.default_rng(seed)
    labels = np.unique(dataset.labels)
    train_subjects = rng.permutation(np.unique(dataset.subjects))[: round(0.6 * len(set(dataset.subjects)))]
    groups = np.isin(dataset.subjects, train_subjects[::2]) if layout == "one site" else dataset.subjects
    is_first_group = groups == groups[dataset.subjects == train_subjects[0]][0]
    rare_labels = rng.choice(np.unique(dataset.labels[is_first_group]), 2, replace=False)
    is_train_subject = np.isin(dataset.subjects, train_subjects)
    train_rows = np.flatnonzero(is_train_subject & (is_first_group | ~np.isin(dataset.labels, rare_labels)))
    test_rows = np.flatnonzero(~is_train_subject)
    test_labels = dataset.labels[test_rows]
    recalls = []
    for subjects in (None, groups):
        model = fit_on_rows(dataset_name, train_rows, subjects)
        probabilities, novelty = model.decide(samples.select_rows(test_rows))
        predicted_labels = model.classes_[probabilities.argmax(axis=1)]
        recalls.append(
            recall_score(test_labels, predicted_labels, labels=labels, average=None, zero_division=0)
        )
    rare_recalls = np.array(recalls)[:, np.isin(labels, rare_labels)].mean(axis=1)
    rare_acceptance_rate = np.mean(novelty[np.isin(test_labels, rare_labels)] <= 1)
    return *rare_recalls, (recalls[0] - recalls[1]).max(), rare_acceptance_rate


def measure_static_pose_acceptance(dataset, jitter_meters):
    """Return the acceptance rate of clips that repeat one pose of a held-out subject for two seconds.

    A clip is accepted if the model does not reject it as belonging to no known class.
    """
    rng = np.random.default_rng(0)
    is_odd_subject = dataset.subjects.astype(int) % 2 == 1
    static_clips = []
    for clip in dataset.take(~is_odd_subject).clips:
        valid_frame_indices = np.flatnonzero(~np.isnan(clip.positions).all(axis=(1, 2)))
        pose = clip.positions[rng.choice(valid_frame_indices)]
        noise = rng.normal(0, jitter_meters, (60, *pose.shape))
        static_clips.append(clip.replace(positions=pose + noise, fps=30, depth=None))
    train_set = dataset.take(is_odd_subject)
    model = Recognizer("skeleton").fit(train_set.clips, train_set.labels, train_set.subjects)
    return np.mean(model.decide(static_clips).novelty <= 1)


def benchmark_held_out_classes():
    """Print the novelty detection scores with about a quarter of the classes held out, and with one class trained."""
    rows = []
    for dataset_name in filter_available_datasets(*HELD_OUT_CLASS_COUNTS):
        class_count = len(set(load_public_dataset(dataset_name).labels))
        trials = [(HELD_OUT_CLASS_COUNTS[dataset_name], condition) for condition in TRAINING_CONDITIONS]
        trials += [(class_count - 1, condition) for condition in MULTI_SUBJECT_CONDITIONS]
        rows += [
            (dataset_name, *trial, *evaluate_held_out_classes(dataset_name, *trial).format_cells())
            for trial in trials
        ]
    header = ("data set", "held-out classes", "training", *SCORE_HEADER)
    print_results_table("Novelty detection of held-out classes", header, rows)


def benchmark_random_splits():
    """Print the scores with subjects given, over random halves of the subjects instead of the odd ones."""
    class_counts = HELD_OUT_CLASS_COUNTS | EXTRA_HELD_OUT_CLASS_COUNTS
    rows = [
        (name, *evaluate_held_out_classes(name, class_counts[name], "subjects given", 1).format_cells())
        for name in filter_available_datasets(*class_counts)
    ]
    print_results_table("Novelty detection over 20 random splits", ("data set", *SCORE_HEADER), rows)


def benchmark_precog_sides():
    """Print how a model of PRECOG's right-sided classes treats real clips of either side."""
    if filter_available_datasets("precog"):
        rows = [
            (condition, *map(format_percent, evaluate_precog_sides(condition)))
            for condition in TRAINING_CONDITIONS
        ]
        header = ("training", "right accepted %", "left rejected %")
        print_results_table("PRECOG, trained on the right-sided classes", header, rows)


def benchmark_uneven_sets():
    """Print the effect of giving groups when one group alone recorded two of the classes, over five draws."""
    rows = []
    for dataset_name in filter_available_datasets("shrec17/labels.csv", "ucla", "msr-daily", "utd-mhad"):
        for layout in ("one site", "one subject"):
            draws = np.array([evaluate_uneven_set(dataset_name, layout, seed) for seed in range(5)])
            rates = draws.mean(axis=0)
            rates[2] = draws[:, 2].max()
            rows.append((dataset_name, layout, *map(format_percent, rates)))
    header = (
        "data set",
        "recorded by",
        "recall %",
        "with groups %",
        "largest loss of any class",
        "accepted %",
    )
    print_results_table("Two classes that only one group recorded", header, rows)


def benchmark_prior_limits():
    """Print the factor on the prior limits at which 92% of new subjects' clips would be accepted.

    After a change to the features, multiply both limits of the recogniser's `PRIOR_LIMIT_FORMULA` by about the
    median of these factors.
    """
    class_counts = HELD_OUT_CLASS_COUNTS | EXTRA_HELD_OUT_CLASS_COUNTS
    rows = []
    for dataset_name in filter_available_datasets(*class_counts):
        draws = compute_draw_novelties(dataset_name, class_counts[dataset_name], "one-shot")
        novelty = np.concatenate([known for known, _, _ in draws])
        # A factor on both limits divides the novelty by its square.
        rows.append((dataset_name, f"{np.sqrt(np.quantile(novelty, 0.92)):.3f}"))
    print_results_table("Factor on the prior limits, with one clip per class", ("data set", "factor"), rows)


def benchmark_static_poses():
    """Print the acceptance rate of static poses, with and without tracker noise."""
    rows = []
    for dataset_name in filter_available_datasets(*HELD_OUT_CLASS_COUNTS):
        dataset = load_public_dataset(dataset_name)
        acceptance_rates = [
            measure_static_pose_acceptance(dataset, jitter_meters) for jitter_meters in (0, 0.01)
        ]
        rows.append((dataset_name, *map(format_percent, acceptance_rates)))
    print_results_table("Acceptance rate of static poses, %", ("data set", "no jitter", "1 cm jitter"), rows)


if __name__ == "__main__":
    run_selected_benchmarks(
        {
            "classes": benchmark_held_out_classes,
            "splits": benchmark_random_splits,
            "precog": benchmark_precog_sides,
            "static": benchmark_static_poses,
            "uneven": benchmark_uneven_sets,
            "prior": benchmark_prior_limits,
        }
    )
