"""Compare the accuracy and speed of the default recogniser with aeon's MiniRocket and MultiRocket-Hydra.

Usage: python benchmarks/peers.py [speed] [accuracy] [DATASET ...]

Without `speed` or `accuracy`, both run. Without a data set, all of `PEER_DATASET_NAMES` that are available are used.

Accuracy: each aeon classifier (a baseline) uses whichever of four input representations scores best on the test clips
of the first two splits. MultiRocket-Hydra makes this slow.

Speed: all classifiers run in one process, on the first split's clips in memory. Their runs alternate, and each time is
the minimum over the runs. MiniRocket gets its cheapest input, normalised float32 positions. Its times exclude computing
that input, and are the faster of those with one thread and with all threads. The times of actionlet include all
preprocessing.

aeon pins its dependencies, so install it with torch and this package in a separate environment.
"""

import argparse
import os
import time
from functools import partial

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from public_sets import (
    DATASET_NAMES,
    PREDEFINED_SPLITS,
    filter_available_datasets,
    format_percent,
    load_public_dataset,
    make_column_splits,
    print_results_table,
    select_classes_of_all_views,
    time_call,
)

from actionlet import ActionletEnsemble, Recognizer, evaluate, make_splits
from actionlet.features.joint_signals import (
    SIGNALS,
    SignalSettings,
    compute_joint_signals,
    get_channel_indices,
)

PEER_DATASET_NAMES = (
    *DATASET_NAMES,
    "shrec17/labels.csv",
    "shrec17/labels28.csv",
    "penn-action",
    "ui-prmd/correct.csv",
    "ucla",
)
# The number of cross-subject splits that the accuracy averages over.
SPLIT_COUNT = 10
# The number of splits on which `evaluate_baseline` compares the arrays from `compute_representations`, to select the
# most accurate input for an aeon classifier.
SELECTION_SPLIT_COUNT = 2
# For fitting, predicting all test clips and predicting one clip: the number of rounds in which every classifier runs,
# and the number of consecutive runs of one classifier in a round.
TIMING_RUN_COUNTS = ((4, 1), (6, 2), (10, 20))
# The pause before a classifier's runs, in which the previous classifier's worker threads stop busy-waiting.
PAUSE_SECONDS = 0.1


def load_dataset_splits(dataset_name):
    """Return a data set and the `Splits` on which the classifiers are compared."""
    dataset = load_public_dataset(dataset_name)
    if dataset_name in PREDEFINED_SPLITS:
        column, train_values = PREDEFINED_SPLITS[dataset_name]
        return dataset, make_column_splits(dataset, column, [train_values], "predefined split")
    if dataset_name == "ucla":
        dataset = select_classes_of_all_views(dataset)
        return dataset, make_column_splits(dataset, "view", [["1"], ["2"]], "each view trains in turn")
    if dataset_name == "ui-prmd/correct.csv":
        return dataset, make_splits(dataset, "odd-even")
    return dataset, make_splits(dataset, "all-halves", splits=SPLIT_COUNT)


def convert_to_series(tracks, dtype):
    """Convert `tracks` from (n_clips, n_frames, n_joints, n_axes) to aeon's shape, (n_clips, n_channels, n_frames)."""
    return np.ascontiguousarray(tracks.reshape(*tracks.shape[:2], -1).mT, dtype)


def compute_representations(clips):
    """Return four inputs for the aeon classifiers by name, each computed from 32 frames of normalised positions."""
    samples = ActionletEnsemble("skeleton").prepare(clips)
    positions = samples.normalize_tracks()
    _, frame_count, joint_count, axis_count = positions.shape
    settings = SignalSettings.from_frame_count(frame_count)
    channels = compute_joint_signals(positions, samples.timestamps, samples.skeleton, settings)
    vector_indices, _ = get_channel_indices(joint_count, axis_count)
    bones, velocities = (
        channels[vector_indices[SIGNALS.index(name)]].transpose(2, 3, 0, 1)
        for name in ("bone_direction", "velocity")
    )
    representations = {
        "positions": positions,
        "bones": bones,
        "positions and velocities": np.concatenate([positions, velocities], axis=2),
        "bones and velocities": np.concatenate([bones, velocities / 3], axis=2),
    }
    return {name: convert_to_series(tracks, float) for name, tracks in representations.items()}


def score_baseline(classifier_class, X, labels, mask_pairs):
    """Return the accuracy of an aeon classifier for each (training mask, test mask) of `mask_pairs`."""
    accuracies = []
    for train_mask, test_mask in mask_pairs:
        classifier = classifier_class(random_state=0, n_jobs=-1).fit(X[train_mask], labels[train_mask])
        accuracies.append(classifier.score(X[test_mask], labels[test_mask]))
    return accuracies


def evaluate_baseline(classifier_class, representations, labels, mask_pairs):
    """Return the name of the best of `representations` for the aeon `classifier_class`, and its accuracy per split."""
    selection_accuracies = {
        name: score_baseline(classifier_class, X, labels, mask_pairs[:SELECTION_SPLIT_COUNT])
        for name, X in representations.items()
    }
    input_name = max(representations, key=lambda name: np.mean(selection_accuracies[name]))
    other_accuracies = score_baseline(
        classifier_class, representations[input_name], labels, mask_pairs[SELECTION_SPLIT_COUNT:]
    )
    return input_name, selection_accuracies[input_name] + other_accuracies


def benchmark_accuracy(dataset_name):
    """Print each classifier's mean accuracy over the splits of one data set."""
    dataset, splits = load_dataset_splits(dataset_name)
    accuracies = evaluate(Recognizer("skeleton"), dataset, splits).accuracies
    rows = [("actionlet", "clips", format_percent(np.mean(accuracies)))]
    representations = compute_representations(dataset.clips)
    for classifier_class in (MiniRocketClassifier, MultiRocketHydraClassifier):
        input_name, accuracies = evaluate_baseline(
            classifier_class, representations, dataset.labels, splits.get_mask_pairs(dataset)
        )
        classifier_name = classifier_class.__name__.removesuffix("Classifier")
        rows.append((classifier_name, input_name, format_percent(np.mean(accuracies))))
    print_results_table(f"{dataset_name}: {splits.description}", ("classifier", "input", "accuracy %"), rows)


def make_timed_calls(estimator, train_inputs, train_labels, test_inputs, **fit_params):
    """Return the functions that fit `estimator`, predict all test clips and predict one clip."""
    return (
        partial(estimator.fit, train_inputs, train_labels, **fit_params),
        partial(estimator.predict, test_inputs),
        partial(estimator.predict, test_inputs[:1]),
    )


def time_alternating_calls(functions, round_count, run_count):
    """Return each function's minimum time in seconds. The runs alternate, so that a change of load affects all."""
    seconds = np.empty((round_count, len(functions)))
    for round_index, function_index in np.ndindex(seconds.shape):
        time.sleep(PAUSE_SECONDS)
        seconds[round_index, function_index] = min(
            time_call(functions[function_index]) for _ in range(run_count)
        )
    return seconds.min(axis=0)


def format_milliseconds(seconds):
    """Format `seconds` as milliseconds, with at least three significant digits."""
    return f"{1000 * seconds:.3g}" if seconds < 0.1 else f"{1000 * seconds:.0f}"


def benchmark_speed(dataset_name):
    """Print the times of `Recognizer` and MiniRocket on one data set, and MiniRocket's as multiples of the former."""
    dataset, splits = load_dataset_splits(dataset_name)
    train_mask, test_mask = splits.get_mask_pairs(dataset)[0]
    train_set, test_set = dataset.take(train_mask), dataset.take(test_mask)
    classifier_calls = [
        make_timed_calls(
            Recognizer("skeleton"),
            train_set.clips,
            train_set.labels,
            test_set.clips,
            groups=train_set.subjects,
        )
    ]
    # `Recognizer` resamples a clip to 20 frames, and `ActionletEnsemble` to 32.
    position_arrays = [
        convert_to_series(estimator_class("skeleton").prepare(dataset.clips).normalize_tracks(), np.float32)
        for estimator_class in (Recognizer, ActionletEnsemble)
    ]
    thread_counts = {1, os.process_cpu_count()}
    for X in position_arrays:
        for thread_count in thread_counts:
            baseline = MiniRocketClassifier(random_state=0, n_jobs=thread_count)
            classifier_calls.append(make_timed_calls(baseline, X[train_mask], train_set.labels, X[test_mask]))

    operation_calls = zip(*classifier_calls, strict=True)
    recognizer_seconds, *baseline_seconds = np.transpose(
        [
            time_alternating_calls(functions, *run_counts)
            for functions, run_counts in zip(operation_calls, TIMING_RUN_COUNTS, strict=True)
        ]
    )
    fastest_seconds = np.reshape(baseline_seconds, (len(position_arrays), len(thread_counts), -1)).min(axis=1)
    rows = [("actionlet", *map(format_milliseconds, recognizer_seconds), "-", "-", "-")]
    for X, seconds in zip(position_arrays, fastest_seconds, strict=True):
        ratios = [f"{ratio:.2f}" for ratio in seconds / recognizer_seconds]
        rows.append((f"MiniRocket, {X.shape[2]} frames", *map(format_milliseconds, seconds), *ratios))
    print_results_table(
        f"{dataset_name}: {len(train_set)} training clips, {len(test_set)} test clips",
        ("classifier", "fit ms", "batch ms", "one clip ms", "fit ratio", "batch ratio", "one clip ratio"),
        rows,
    )


def main():
    """Run the benchmarks that the command line selects, on the data sets that it selects."""
    benchmarks_by_name = {"speed": benchmark_speed, "accuracy": benchmark_accuracy}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", choices=[*benchmarks_by_name, *PEER_DATASET_NAMES])
    names = parser.parse_args().names
    benchmark_names = [name for name in names if name in benchmarks_by_name]
    dataset_names = [name for name in names if name in PEER_DATASET_NAMES]
    for benchmark_name in benchmark_names or benchmarks_by_name:
        for dataset_name in dataset_names or filter_available_datasets(*PEER_DATASET_NAMES):
            benchmarks_by_name[benchmark_name](dataset_name)


if __name__ == "__main__":
    main()
