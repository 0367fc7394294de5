"""Benchmark zero-shot recognition with the published attribute names, and with anonymised names.

Usage: python benchmarks/zero_shot.py

The anonymised names (a0, a1, ...) show the scores when no information can be derived from an attribute's name.
"""

from dataclasses import replace

from public_sets import filter_available_datasets, format_percent, load_public_dataset, print_results_table

from actionlet import Recognizer, zero_shot
from actionlet.attributes.reader import load_published_table

# The table header of each accuracy in `ZeroShot.summary`.
ACCURACY_HEADERS = {
    "accuracy": "pair accuracy %",
    "old_accuracy": "seen accuracy %",
    "new_accuracy": "unseen accuracy %",
    "harmonic_mean": "harmonic mean %",
}


def main():
    """Print the zero-shot scores for each data set and each kind of attribute name."""
    rows = []
    for dataset_name in filter_available_datasets("msr-action3d", "utkinect"):
        dataset = load_public_dataset(dataset_name)
        published_table = load_published_table(dataset.name)
        anonymized_names = tuple(f"a{index}" for index in range(len(published_table.attributes)))
        anonymized_table = replace(published_table, attributes=anonymized_names)
        for table_name, attribute_table in (("published", published_table), ("anonymised", anonymized_table)):
            metrics_by_name = zero_shot(Recognizer(), dataset, attribute_table).summary()
            accuracy_cells = [format_percent(metrics_by_name[key]) for key in ACCURACY_HEADERS]
            rows.append(
                (
                    dataset_name,
                    table_name,
                    metrics_by_name["pairs"],
                    f"{metrics_by_name['attribute_map']:.3f}",
                    *accuracy_cells,
                )
            )
    header = ("data set", "attribute names", "pairs", "unseen mAP", *ACCURACY_HEADERS.values())
    print_results_table("Zero-shot recognition", header, rows)


if __name__ == "__main__":
    main()
