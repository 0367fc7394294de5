"""Measure how often three injected label errors all rank among the top ten candidates of `find_label_errors`.

Usage: python benchmarks/planted_labels.py
"""

from dataclasses import replace

import numpy as np
from public_sets import load_public_dataset, print_results_table

from actionlet import Recognizer, evaluate
from actionlet.evaluation.label_errors import find_label_errors

# The number of trials per data set. Each trial corrupts a new random choice of labels.
TRIAL_COUNT = 20


def run_label_noise_trial(dataset, rng):
    """Corrupt three random labels, and return whether all three clips are among the top ten candidates."""
    corrupted_indices = rng.choice(len(dataset), 3, replace=False)
    labels = dataset.labels.copy()
    labels[corrupted_indices] = [
        rng.choice(np.setdiff1d(labels, [true_label])) for true_label in labels[corrupted_indices]
    ]
    evaluation = evaluate(Recognizer("skeleton"), replace(dataset, labels=labels))
    top_candidates = find_label_errors(evaluation)[:10]
    return set(corrupted_indices) <= {candidate.clip_index for candidate in top_candidates}


def main():
    """Print the number of successful trials for each data set."""
    rng = np.random.default_rng(0)
    rows = []
    for dataset_name in ("utd-mhad", "msr-action3d"):
        dataset = load_public_dataset(dataset_name)
        success_count = sum(run_label_noise_trial(dataset, rng) for _ in range(TRIAL_COUNT))
        rows.append((dataset_name, success_count))
    print_results_table(
        f"Trials out of {TRIAL_COUNT} that detect all three label errors", ("data set", "trials"), rows
    )


if __name__ == "__main__":
    main()
