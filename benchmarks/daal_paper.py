"""Reproduce the tables and figures of the DAAL paper with the compact preset.

Usage: python benchmarks/daal_paper.py [simulation] [recognition] [regularizers]

Without arguments, all benchmarks run: simulation (Figure 4), recognition (Tables 2 to 4) and regularizers (Table 1
and Figure 5). The environment variable PAIRS sets the number of class pairs that are held out for zero-shot tests.
"""

import os
from collections import defaultdict

import numpy as np
from public_sets import (
    filter_available_datasets,
    format_percent,
    load_public_dataset,
    print_results_table,
    run_selected_benchmarks,
    split_odd_even,
)

from actionlet import DAAL, AttributeLearner, evaluate
from actionlet.attributes.learner import REGULARIZERS
from actionlet.attributes.matching import compute_mean_average_precision, compute_signature_similarities
from actionlet.attributes.reader import load_published_table

# The number of held-out class pairs that the zero-shot scores average over.
PAIR_COUNT = int(os.environ.get("PAIRS", "20"))
# The number of random seeds that the recognition accuracies average over.
SEED_COUNT = 3
# The DAAL paper's Tables 2 to 4: the accuracy in % when clips are classified from the network's activations, from the
# detected attributes, and from both.
PUBLISHED_ACCURACIES = {
    "msr-action3d": (92.3, 87.18, 93.4),
    "utkinect": (86.87, 78.79, 87.88),
    "msr-pairs": (98.89, 87.22, 99.44),
}
# The DAAL paper's Table 1, with one comma-separated group for each of `REGULARIZERS` in order. A group holds the
# attribute mAP (mean average precision) on trained classes, the attribute mAP on held-out classes, and the zero-shot
# accuracy in %.
PUBLISHED_REGULARIZER_SCORES = {
    "msr-action3d": ".4057 .4913 50.27, .8283 .5105 67.82, .4291 .4794 49.48, .9356 .5236 70.81, .9667 .5356 72.03",
    "utkinect": ".4880 .3620 53.40, .9473 .4293 80.94, .6085 .3989 73.07, .9051 .4329 81.53, .9687 .4304 81.89",
    "msr-pairs": ".5305 .5254 55.89, .9894 .6414 93.28, .5590 .5809 81.82, .9985 .6405 93.27, .9994 .6426 94.69",
}


def get_published_scores(dataset_name):
    """Return the DAAL paper's three scores for each of `REGULARIZERS`, as strings.

    The scores are the mean average precision of attribute detection on trained classes, the same on held-out classes,
    and the zero-shot accuracy.
    """
    score_rows = PUBLISHED_REGULARIZER_SCORES[dataset_name].split(",")
    return dict(zip(REGULARIZERS, map(str.split, score_rows), strict=True))


def benchmark_recognition():
    """Print the DAAL paper's Tables 2 to 4: the accuracy from network activations, detected attributes and both."""
    for dataset_name in filter_available_datasets(*PUBLISHED_ACCURACIES):
        dataset = load_public_dataset(dataset_name)
        attribute_table = load_published_table(dataset.name)
        metrics_per_seed = [
            evaluate(DAAL(attributes=attribute_table, random_state=seed), dataset).side_scores
            for seed in range(SEED_COUNT)
        ]
        mean_metrics = {
            key: np.mean([seed_metrics[key] for seed_metrics in metrics_per_seed])
            for key in metrics_per_seed[0]
        }
        rows = [
            (evidence, published_accuracy, format_percent(mean_metrics[f"from_{evidence}"]))
            for evidence, published_accuracy in zip(
                ("activations", "attributes", "both"), PUBLISHED_ACCURACIES[dataset_name], strict=True
            )
        ]
        published_seen_map, _, _ = get_published_scores(dataset_name)["graph"]
        rows.append(("attribute mAP", published_seen_map, f"{mean_metrics['attribute_map']:.3f}"))
        print_results_table(
            f"Tables 2 to 4: {dataset_name}, mean of {SEED_COUNT} seeds",
            ("evidence", "published", "measured"),
            rows,
        )


def predict_attribute_scores(regularizer, attribute_table, train_features, train_labels, test_features):
    """Fit attribute detectors, and return their scores for `test_features`, shape (n_clips, n_attributes).

    A score is near 1 for a present attribute and near 0 for an absent attribute.
    """
    attribute_matrix = attribute_table.for_classes(train_labels).marks
    feature_means = train_features.mean(axis=0)
    learner = AttributeLearner(regularizer, graph=attribute_table.graph, groups=attribute_table.groups)
    learner.fit(train_features - feature_means, attribute_matrix)
    return learner.decision_function(test_features - feature_means) / 2 + attribute_matrix.mean(axis=0)


def evaluate_seen_classes(dataset, attribute_table):
    """Return the mean average precision of attribute detection for each of `REGULARIZERS`.

    The detectors are trained on the odd-numbered subjects, with all classes, and tested on the even-numbered subjects.
    """
    train_set, test_set = split_odd_even(dataset)
    model = DAAL().fit(train_set.clips, train_set.labels)
    train_features = model.transform(train_set.clips)
    test_features = model.transform(test_set.clips)
    true_attributes = attribute_table.for_classes(test_set.labels).marks
    map_by_regularizer = {}
    for regularizer in REGULARIZERS:
        attribute_scores = predict_attribute_scores(
            regularizer, attribute_table, train_features, train_set.labels, test_features
        )
        map_by_regularizer[regularizer] = compute_mean_average_precision(true_attributes, attribute_scores)
    return map_by_regularizer


def score_held_out_pair(attribute_scores, true_labels, attribute_table, pair_indices):
    """Return the mean average precision of `attribute_scores`, and the accuracy of classifying clips by them.

    Each clip is assigned to one of the two held-out classes, which are the rows `pair_indices` of `attribute_table`.
    """
    training_signatures = np.delete(attribute_table.marks, pair_indices, axis=0)
    similarities = compute_signature_similarities(
        attribute_scores, attribute_table.marks[pair_indices], training_signatures
    )
    predicted_labels = np.array(attribute_table.classes)[pair_indices][similarities.argmax(axis=1)]
    attribute_map = compute_mean_average_precision(
        attribute_table.for_classes(true_labels).marks, attribute_scores
    )
    return attribute_map, np.mean(predicted_labels == true_labels)


def evaluate_unseen_classes(dataset, attribute_table):
    """Return the attribute mAP and zero-shot accuracy of each variant, averaged over held-out class pairs.

    Each of `REGULARIZERS` is a variant that uses all activations. If `dataset` has depth, two more variants use the
    "graph" regulariser on a subset of the activations: "1D" on those computed from the joints, and "2D" on those
    computed from the depth motion maps.
    """
    model = DAAL(preset=DAAL().for_zero_shot())
    samples = model.prepare(dataset.clips)
    variants = {regularizer: (regularizer, slice(None)) for regularizer in REGULARIZERS}
    if samples.depth_features.size:
        joint_activation_count = model.preset.joints.activations
        variants["1D"] = ("graph", slice(joint_activation_count))
        variants["2D"] = ("graph", slice(joint_activation_count, None))
    scores_by_variant = defaultdict(list)
    for pair_indices in np.random.default_rng(0).permutation(attribute_table.valid_pairs())[:PAIR_COUNT]:
        is_held_out = np.isin(dataset.labels, np.array(attribute_table.classes)[pair_indices])
        train_indices = np.flatnonzero(~is_held_out)
        test_indices = np.flatnonzero(is_held_out)
        train_set = dataset.take(train_indices)
        model.fit_prepared(train_set.clips, samples.select_rows(train_indices), train_set.labels)
        activations = model.transform(samples)
        for variant_name, (regularizer, feature_slice) in variants.items():
            train_features = activations[train_indices, feature_slice]
            test_features = activations[test_indices, feature_slice]
            attribute_scores = predict_attribute_scores(
                regularizer, attribute_table, train_features, train_set.labels, test_features
            )
            scores_by_variant[variant_name].append(
                score_held_out_pair(
                    attribute_scores, dataset.labels[test_indices], attribute_table, pair_indices
                )
            )
    return {
        variant_name: np.mean(pair_scores, axis=0) for variant_name, pair_scores in scores_by_variant.items()
    }


def benchmark_regularizers():
    """Print Table 1, which compares the regularisers, and Figure 5, which compares joint and depth activations."""
    for dataset_name in filter_available_datasets(*PUBLISHED_REGULARIZER_SCORES):
        dataset = load_public_dataset(dataset_name)
        attribute_table = load_published_table(dataset.name)
        seen_maps = evaluate_seen_classes(dataset, attribute_table)
        unseen_scores = evaluate_unseen_classes(dataset, attribute_table)
        regularizer_rows = []
        for regularizer, published_cells in get_published_scores(dataset_name).items():
            unseen_map, accuracy = unseen_scores[regularizer]
            measured_cells = (f"{seen_maps[regularizer]:.3f}", f"{unseen_map:.3f}", format_percent(accuracy))
            cells = map("{} ({})".format, measured_cells, published_cells, strict=True)
            regularizer_rows.append((regularizer, *cells))
        print_results_table(
            f"Table 1: {dataset_name}, {PAIR_COUNT} pairs (published values in parentheses)",
            ("regulariser", "seen mAP", "unseen mAP", "zero-shot accuracy %"),
            regularizer_rows,
        )
        stream_rows = [
            (stream_name, format_percent(unseen_scores[variant_name][1]))
            for stream_name, variant_name in (("1D", "1D"), ("2D", "2D"), ("all", "graph"))
            if variant_name in unseen_scores
        ]
        print_results_table(f"Figure 5: {dataset_name}", ("stream", "zero-shot accuracy %"), stream_rows)


def simulate_graph_penalty():
    """Print the DAAL paper's Figure 4: the correlations between the weight vectors of five attribute detectors.

    The detectors are fitted to independent random attributes on 1000 random features. Any correlation beyond chance is
    therefore caused by the graph penalty, which makes the weights of attributes that `adjacency` links similar.
    """
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, 1000))
    attribute_matrix = rng.random((100, 5)) > 0.5
    adjacency = np.zeros((5, 5))
    for i, j in ((0, 1), (0, 2), (1, 2), (2, 3)):
        adjacency[i, j] = adjacency[j, i] = 1
    correlation_matrices = [
        np.corrcoef(AttributeLearner(graph=adjacency, beta=beta).fit(features, attribute_matrix).weights_.T)
        for beta in (0, 1, 100)
    ]
    rows = []
    for i, j in zip(*np.triu_indices(5, 1), strict=True):
        correlation_cells = [f"{correlations[i, j]:.2f}" for correlations in correlation_matrices]
        rows.append((f"{i + 1} and {j + 1}", "yes" if adjacency[i, j] else "no", *correlation_cells))
    print_results_table(
        "Figure 4 (synthetic): correlation of weights",
        ("attributes", "adjacent", "no graph", "beta 1", "beta 100"),
        rows,
    )


def main():
    """Run the benchmarks that the command line selects."""
    run_selected_benchmarks(
        {
            "simulation": simulate_graph_penalty,
            "recognition": benchmark_recognition,
            "regularizers": benchmark_regularizers,
        }
    )


if __name__ == "__main__":
    main()
