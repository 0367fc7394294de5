"""Measure the accuracy of the default recogniser on the public data sets.

Usage: python benchmarks/accuracy.py [sets] [held-back] [one-shot] [views] [disturbed] [rooms] [steps]

Without arguments, all benchmarks run. A half split trains on half of the subjects and tests on the other half.
The figures for a single split, one-shot learning and views are means over `SEEDS`.
"""

from dataclasses import replace
from functools import partial
from timeit import repeat

import numpy as np
from perturbations import PERTURBATIONS
from public_sets import (
    PREDEFINED_SPLITS,
    filter_available_datasets,
    format_percent,
    load_public_dataset,
    make_column_splits,
    print_results_table,
    run_selected_benchmarks,
    select_classes_of_all_views,
    split_odd_even,
)
from synthetic_rooms import add_room_background

from actionlet import ActionletEnsemble, Recognizer, evaluate, make_splits
from actionlet.methods.ensemble.mining import select_mined_sets
from actionlet.methods.ensemble.mkl import compute_mkl_weights
from actionlet.methods.recognizer.estimator import select_anatomical_sets
from actionlet.pipeline.steps import get_prior_weights

# For each data set, the combinations of modalities to evaluate, as values of the estimator's `use` parameter.
MODALITIES_BY_DATASET = {
    "msr-action3d": ("skeleton", "depth", "skeleton,depth"),
    "utd-mhad": ("skeleton", "skeleton,depth"),
    "utkinect": ("skeleton",),
    "msr-daily": ("skeleton",),
}
# The number of train-test splits that the ablation and robustness benchmarks average over. Each split trains on half of
# the subjects and tests on the other half.
SPLIT_COUNT = 10
# The values of `random_state` that a single split's figures average over, because one seed can move them by points.
SEEDS = range(5)


def evaluate_seeds(dataset, splits, modalities=None):
    """Return the accuracy and the calibration error of `Recognizer` on `splits`, each as a mean over `SEEDS`."""
    evaluations = (evaluate(Recognizer(modalities, random_state=seed), dataset, splits) for seed in SEEDS)
    return np.mean(
        [(evaluation.accuracy, evaluation.calibration_error) for evaluation in evaluations], axis=0
    )


def benchmark_cross_subject_splits():
    """Print the cross-subject accuracy for each data set and combination of modalities."""
    rows = []
    for dataset_name in filter_available_datasets(*MODALITIES_BY_DATASET):
        dataset = load_public_dataset(dataset_name)
        for modalities in MODALITIES_BY_DATASET[dataset_name]:
            subset = dataset.using(modalities.split(","))
            rows.append(evaluate_half_splits(dataset_name, modalities, subset))
        # `subset` holds the clips of the last combination of modalities. If clips without depth were excluded from it,
        # a skeleton-only row on `subset` is added, so that the modalities are compared on the same clips.
        if len(subset) < len(dataset):
            rows.append(evaluate_half_splits(dataset_name, "skeleton", subset))
    header = ("data set", "modalities", "clips", "all halves", "odd-even", "first half", "calibration error")
    print_results_table("Cross-subject accuracy, %", header, rows)


def evaluate_half_splits(dataset_name, modalities, dataset):
    """Return a table row with the mean accuracy over all half splits, and the odd-even and first-half accuracies.

    The "odd-even" split trains on the odd-numbered subjects, and the "first-half" split on the first half of the
    subjects. A half split is any split that trains on half of the subjects and tests on the rest. The last cell is
    `Evaluation.calibration_error` over all half splits.
    """
    evaluation = evaluate(Recognizer(modalities), dataset, make_splits(dataset, "all-halves"))
    accuracies = [evaluation.accuracy]
    for protocol in ("odd-even", "first-half"):
        accuracy, _ = evaluate_seeds(dataset, make_splits(dataset, protocol), modalities)
        accuracies.append(accuracy)
    calibration_error = f"{evaluation.calibration_error:.3f}"
    return (dataset_name, modalities, len(dataset), *map(format_percent, accuracies), calibration_error)


def benchmark_predefined_splits():
    """Print the accuracy on data sets with a predefined split. HDM05 and Penn Action were never used for tuning."""
    rows = []
    for dataset_name, (column, train_values) in PREDEFINED_SPLITS.items():
        dataset = load_public_dataset(dataset_name)
        accuracy, calibration_error = evaluate_seeds(
            dataset, make_column_splits(dataset, column, [train_values])
        )
        rows.append((dataset_name, len(dataset), format_percent(accuracy), f"{calibration_error:.3f}"))
    print_results_table("Predefined splits", ("data set", "clips", "accuracy %", "calibration error"), rows)


def benchmark_camera_views():
    """Print the accuracy on one camera of Northwestern-UCLA after training on the other. View 2 lacks two classes."""
    full_dataset = load_public_dataset("ucla")
    shared_dataset = select_classes_of_all_views(full_dataset)
    rows = []
    for dataset, train_view in ((shared_dataset, "1"), (shared_dataset, "2"), (full_dataset, "1")):
        accuracy, calibration_error = evaluate_seeds(
            dataset, make_column_splits(dataset, "view", [[train_view]])
        )
        rows.append(
            (train_view, len(set(dataset.labels)), format_percent(accuracy), f"{calibration_error:.3f}")
        )
    header = ("training view", "training classes", "accuracy %", "calibration error")
    print_results_table("Accuracy on the other view of ucla", header, rows)


def make_ablated_class(estimator_class, **step_overrides):
    """Return a subclass of `estimator_class` with some steps of its joint feature pipeline replaced.

    Each keyword in `step_overrides` replaces that field of the named tuple that `get_joint_steps` returns.
    """

    class AblatedEstimator(estimator_class):
        def get_joint_steps(self):
            return super().get_joint_steps()._replace(**step_overrides)

    return AblatedEstimator


def benchmark_pipeline_ablations():
    """Print the accuracy and fit time of `Recognizer` and `ActionletEnsemble` with one step replaced at a time."""
    mine_joint_sets = partial(select_mined_sets, cost=10, min_confidence=-1, max_ambiguity=-2, per_class=1)
    compute_kernel_weights = partial(compute_mkl_weights, loss="squared", cost=10, max_weight=0.05)
    ablation_variants = {
        "Recognizer": (Recognizer, {}),
        "  with no learned weights": (Recognizer, {"compute_weights": get_prior_weights}),
        "  with MKL weights": (Recognizer, {"compute_weights": compute_kernel_weights}),
        "  with mined sets": (Recognizer, {"select_joint_sets": mine_joint_sets}),
        "ActionletEnsemble": (ActionletEnsemble, {}),
        "  with equal weights": (ActionletEnsemble, {"compute_weights": get_prior_weights}),
        "  with anatomical sets": (ActionletEnsemble, {"select_joint_sets": select_anatomical_sets}),
    }
    dataset_names = filter_available_datasets(*MODALITIES_BY_DATASET, "precog")
    datasets = [load_public_dataset(dataset_name) for dataset_name in dataset_names]
    timing_dataset, _ = split_odd_even(datasets[0])
    rows = []
    for variant_name, (estimator_class, step_overrides) in ablation_variants.items():
        ablated_class = make_ablated_class(estimator_class, **step_overrides)
        accuracies = [compute_mean_accuracy(ablated_class("skeleton"), dataset) for dataset in datasets]
        estimator = ablated_class("skeleton")
        fit_estimator = partial(
            estimator.fit, timing_dataset.clips, timing_dataset.labels, timing_dataset.subjects
        )
        fit_seconds = min(repeat(fit_estimator, number=1))
        rows.append((variant_name, *map(format_percent, accuracies), f"{fit_seconds:.2f}"))
    header = ("variant", *dataset_names, f"fit time on {dataset_names[0]}, s")
    print_results_table("Ablation of pipeline steps: accuracy, %", header, rows)


def compute_mean_accuracy(estimator, dataset):
    """Return the mean accuracy of `estimator` on `SPLIT_COUNT` splits that each train on half of the subjects."""
    return evaluate(estimator, dataset, make_splits(dataset, "all-halves", splits=SPLIT_COUNT)).accuracy


def benchmark_one_shot_learning():
    """Print the accuracy on the other subjects after training on one clip per class from a single subject."""
    dataset = load_public_dataset("utd-mhad")
    samples = Recognizer("skeleton").prepare(dataset.clips)
    accuracies = []
    for subject in np.unique(dataset.subjects):
        subject_indices = np.flatnonzero(dataset.subjects == subject)
        test_indices = np.flatnonzero(dataset.subjects != subject)
        _, first_indices = np.unique(dataset.labels[subject_indices], return_index=True)
        train_set = dataset.take(subject_indices[first_indices])
        for seed in SEEDS:
            model = Recognizer("skeleton", random_state=seed).fit(train_set.clips, train_set.labels)
            accuracies.append(model.score(samples.select_rows(test_indices), dataset.labels[test_indices]))
    print_results_table(
        "One-shot learning from a single subject",
        ("data set", "mean accuracy %"),
        [("utd-mhad", format_percent(np.mean(accuracies)))],
    )


def compute_accuracy_changes(dataset, modalities, perturbed_clip_lists):
    """Return the mean change in test accuracy that each list in `perturbed_clip_lists` causes.

    Each list holds a perturbed copy of every clip of `dataset`. The model is always trained on unperturbed clips, and
    the change is relative to its accuracy on the unperturbed test clips.
    """
    model = Recognizer(modalities)
    original_samples = model.prepare(dataset.clips)
    sample_variants = [original_samples, *(model.prepare(clips) for clips in perturbed_clip_lists)]
    accuracies = []
    for train_mask, test_mask in make_splits(dataset, "all-halves", splits=SPLIT_COUNT).get_mask_pairs(
        dataset
    ):
        train_indices = np.flatnonzero(train_mask)
        test_indices = np.flatnonzero(test_mask)
        train_set = dataset.take(train_indices)
        train_samples = original_samples.select_rows(train_indices)
        model.fit_prepared(train_set.clips, train_samples, train_set.labels, train_set.subjects)
        test_labels = dataset.labels[test_indices]
        accuracies.append(
            [model.score(samples.select_rows(test_indices), test_labels) for samples in sample_variants]
        )
    mean_accuracies = np.mean(accuracies, axis=0)
    return mean_accuracies[1:] - mean_accuracies[0]


def benchmark_perturbations():
    """Print the change in accuracy when each of `PERTURBATIONS` is applied to the test clips."""
    rng = np.random.default_rng(0)
    dataset_names = filter_available_datasets("msr-action3d", "utd-mhad")
    columns = []
    for dataset_name in dataset_names:
        dataset = load_public_dataset(dataset_name)
        perturbed_clip_lists = [
            [perturb_clip(clip, rng) for clip in dataset.clips] for perturb_clip in PERTURBATIONS.values()
        ]
        accuracy_changes = compute_accuracy_changes(dataset, "skeleton", perturbed_clip_lists)
        columns.append([format_percent(accuracy_change) for accuracy_change in accuracy_changes])
    print_results_table(
        "Change in accuracy with perturbed test clips, percentage points",
        ("perturbation", *dataset_names),
        zip(PERTURBATIONS, *columns, strict=True),
    )


def benchmark_synthetic_rooms():
    """Print the change in depth-only accuracy when the test silhouettes have a synthetic room as background."""
    dataset = load_public_dataset("msr-action3d")
    room_clips = [
        clip.replace(depth=add_room_background(clip.depth, seed)) for seed, clip in enumerate(dataset.clips)
    ]
    silhouette_accuracy = compute_mean_accuracy(Recognizer("depth"), dataset)
    room_accuracy = compute_mean_accuracy(Recognizer("depth"), replace(dataset, clips=room_clips))
    (accuracy_change,) = compute_accuracy_changes(dataset, "depth", [room_clips])
    rows = [
        ("silhouettes", format_percent(accuracy_change)),
        ("other rooms", format_percent(room_accuracy - silhouette_accuracy)),
    ]
    print_results_table(
        "Change in depth-only accuracy in synthetic rooms, percentage points",
        ("trained on", "msr-action3d"),
        rows,
    )


def main():
    """Run the benchmarks that the command line selects."""
    run_selected_benchmarks(
        {
            "sets": benchmark_cross_subject_splits,
            "held-back": benchmark_predefined_splits,
            "one-shot": benchmark_one_shot_learning,
            "views": benchmark_camera_views,
            "disturbed": benchmark_perturbations,
            "rooms": benchmark_synthetic_rooms,
            "steps": benchmark_pipeline_ablations,
        }
    )


if __name__ == "__main__":
    main()
