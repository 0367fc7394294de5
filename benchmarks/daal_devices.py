"""Compare the speed and accuracy of DAAL across devices, training on the odd-numbered subjects of MSR-Action3D.

Usage: python benchmarks/daal_devices.py [DEVICE ...], for example `cuda cpu`

The environment variable PRESETS lists the presets, separated by spaces, and SEEDS sets the number of seeds. The times
exclude depth feature extraction, which runs on the CPU for every device.
"""

import os
import sys
import time

import numpy as np
from public_sets import format_percent, load_public_dataset, print_results_table, split_odd_even, time_call

from actionlet import DAAL
from actionlet.attributes.reader import load_published_table
from actionlet.evaluation.auxiliary_scores import compute_auxiliary_scores

PRESET_NAMES = os.environ.get("PRESETS", "compact paper").split()
SEED_COUNT = int(os.environ.get("SEEDS", "3"))
TABLE_HEADER = (
    "device",
    "seed",
    "fit s",
    "predict s",
    "activations %",
    "attributes %",
    "both %",
    "attribute mAP",
    "max probability difference from CPU",
)


def score_fitted_model(model, test_samples, test_labels):
    """Return the cells of the `TABLE_HEADER` columns from "predict s" onwards.

    As a side effect, `model.device` is set to "cpu", to compare the probabilities with those computed on the CPU.
    """
    start_time = time.perf_counter()
    probabilities = model.predict_proba(test_samples)
    predict_seconds = time.perf_counter() - start_time
    metrics_by_name = compute_auxiliary_scores(model, test_samples, test_labels)
    accuracies = [metrics_by_name[f"from_{evidence}"] for evidence in ("activations", "attributes", "both")]
    cpu_probabilities = model.set_params(device="cpu").predict_proba(test_samples)
    max_probability_difference = np.abs(cpu_probabilities - probabilities).max()
    return (
        f"{predict_seconds:.2f}",
        *map(format_percent, accuracies),
        f"{metrics_by_name['attribute_map']:.3f}",
        f"{max_probability_difference:.0e}",
    )


def main():
    """Print one table per preset, with a row for each device and seed."""
    train_set, test_set = split_odd_even(load_public_dataset("msr-action3d"))
    for preset_name in PRESET_NAMES:
        model = DAAL(preset=preset_name, attributes=load_published_table(train_set.name))
        train_samples = model.prepare(train_set.clips)
        test_samples = model.prepare(test_set.clips)
        rows = []
        for device in sys.argv[1:] or ["auto"]:
            for seed in range(SEED_COUNT):
                model.set_params(device=device, random_state=seed)
                fit_seconds = time_call(model.fit_prepared, train_set.clips, train_samples, train_set.labels)
                score_cells = score_fitted_model(model, test_samples, test_set.labels)
                rows.append((device, seed, f"{fit_seconds:.1f}", *score_cells))
        print_results_table(f"Preset {preset_name}", TABLE_HEADER, rows)


if __name__ == "__main__":
    main()
