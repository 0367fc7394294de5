"""Reproduce the tables and figures of the Actionlet Ensemble paper (Wang et al. 2012).

Usage: python benchmarks/actionlet_paper.py

The odd-numbered subjects are the training set, unless a table's title names another protocol.
"""

import logging
from dataclasses import replace

import numpy as np
from dtaidistance import dtw_ndim
from hmmlearn.hmm import GaussianHMM
from public_sets import (
    filter_available_datasets,
    format_percent,
    load_public_dataset,
    make_odd_subject_mask,
    print_results_table,
    split_odd_even,
)

from actionlet import ActionletEnsemble, FourierSVM, evaluate, make_splits
from actionlet.features import normalise
from actionlet.features.interpolation import interpolate_missing


def compute_pose_sequences(clips):
    """Return each clip's normalised poses, centred per frame, shape (n_frames, n_joints * n_axes)."""
    sequences = []
    for clip in clips:
        positions = interpolate_missing(clip.positions, clip.times)
        track = normalise(positions[None], clip.skeleton)[0]
        centered_track = track - track.mean(axis=1, keepdims=True)
        sequences.append(centered_track.reshape(len(track), -1).astype(float))
    return sequences


def score_dtw(train_set, test_set):
    """Return the accuracy of a nearest-neighbour classifier under dynamic time warping."""
    train_clip_count = len(train_set)
    sequences = compute_pose_sequences(train_set.clips + test_set.clips)
    train_test_block = ((0, train_clip_count), (train_clip_count, len(sequences)))
    distances = dtw_ndim.distance_matrix_fast(sequences, block=train_test_block)[
        :train_clip_count, train_clip_count:
    ]
    return np.mean(train_set.labels[distances.argmin(axis=0)] == test_set.labels)


def score_hmm(train_set, test_set):
    """Return the accuracy of a maximum-likelihood classifier with one Gaussian hidden Markov model per class."""
    classes = np.unique(train_set.labels)
    test_sequences = compute_pose_sequences(test_set.clips)
    log_likelihoods = []
    for label in classes:
        class_sequences = compute_pose_sequences(train_set.take(train_set.labels == label).clips)
        model = GaussianHMM(5, covars_prior=0.5, transmat_prior=1.1, n_iter=10, random_state=0)
        model.fit(np.concatenate(class_sequences), [len(sequence) for sequence in class_sequences])
        log_likelihoods.append([model.score(sequence) for sequence in test_sequences])
    return np.mean(classes[np.argmax(log_likelihoods, axis=0)] == test_set.labels)


def score_fourier_svm(train_set, test_set):
    """Return the accuracy on `test_set` of a skeleton-only `FourierSVM` that is fitted on `train_set`."""
    model = FourierSVM("skeleton").fit(train_set.clips, train_set.labels, train_set.subjects)
    return model.score(test_set.clips, test_set.labels)


def add_position_noise(dataset, std_meters, rng):
    """Return a copy of `dataset` with Gaussian noise added to the joint positions."""
    noisy_clips = [
        clip.replace(positions=clip.positions + rng.normal(0, std_meters, clip.positions.shape))
        for clip in dataset.clips
    ]
    return replace(dataset, clips=noisy_clips)


def shift_frames(dataset, frame_offset):
    """Return a copy of `dataset` with each clip's poses shifted circularly by `frame_offset` frames."""
    shifted_clips = [
        clip.replace(positions=np.roll(clip.positions, frame_offset, axis=0)) for clip in dataset.clips
    ]
    return replace(dataset, clips=shifted_clips)


def reproduce_table_1(dataset):
    """Print the published and measured accuracy of `ActionletEnsemble` and the baselines on MSR-Action3D."""
    train_set, test_set = split_odd_even(dataset)
    default_evaluation = evaluate(ActionletEnsemble("skeleton"), dataset)
    paper_mkl_evaluation = evaluate(ActionletEnsemble("skeleton", loss="hinge", max_weight=1), dataset)
    rows = [
        ("Recurrent network", 42.5, "-"),
        ("Dynamic time warping (dtaidistance)", 54, format_percent(score_dtw(train_set, test_set))),
        ("Hidden Markov model (hmmlearn)", 63, format_percent(score_hmm(train_set, test_set))),
        ("Action graph", 74.7, "-"),
        ("Actionlet Ensemble", 88.2, format_percent(default_evaluation.accuracy)),
        ("  with the paper's MKL", 88.2, format_percent(paper_mkl_evaluation.accuracy)),
    ]
    print_results_table("Table 1: accuracy on MSR-Action3D, %", ("method", "published", "measured"), rows)


def compare_modalities(dataset):
    """Print the accuracy with joint features, local occupancy patterns (LOP) and both."""
    splits = make_splits(dataset, "all-halves", splits=30)
    splits.masks.insert(0, make_odd_subject_mask(dataset))
    rows = []
    for feature_name, modalities in (("joints", "skeleton"), ("LOP", "depth"), ("both", "skeleton,depth")):
        cells = []
        for estimator_class in (ActionletEnsemble, FourierSVM):
            accuracies = evaluate(estimator_class(modalities), dataset, splits).accuracies
            cells.append(f"{format_percent(accuracies[0])} ({format_percent(accuracies[1:].mean())})")
        rows.append((feature_name, *cells))
    print_results_table(
        "Accuracy on MSR-Action3D by feature, %: odd-even (mean of 30 half splits)",
        ("feature", "ensemble", "SVM"),
        rows,
    )


def reproduce_figure_5(dataset):
    """Print the robustness of the Fourier temporal pyramid and the HMM to noise and temporal misalignment."""
    train_set, test_set = split_odd_even(dataset)
    rng = np.random.default_rng(0)
    perturbed_splits = {}
    for std_meters in (0.01, 0.02, 0.05, 0.1):
        perturbed_splits[f"noise {std_meters} m"] = (
            add_position_noise(train_set, std_meters, rng),
            add_position_noise(test_set, std_meters, rng),
        )
    for frame_offset in (1, 2, 5, 10):
        perturbed_splits[f"shift {frame_offset} frames"] = (shift_frames(train_set, frame_offset), test_set)
    baseline_accuracies = {scorer: scorer(train_set, test_set) for scorer in (score_fourier_svm, score_hmm)}
    rows = []
    for perturbation_name, perturbed_split in perturbed_splits.items():
        relative_accuracies = [
            scorer(*perturbed_split) / baseline_accuracy
            for scorer, baseline_accuracy in baseline_accuracies.items()
        ]
        rows.append((perturbation_name, *map(format_percent, relative_accuracies)))
    print_results_table(
        "Figure 5: accuracy relative to unperturbed data, %", ("perturbation", "pyramid", "HMM"), rows
    )


def reproduce_table_2_and_figure_8(dataset):
    """Print the accuracy of each method on DailyActivity3D, and the recall of each class."""
    has_depth = all(clip.depth for clip in dataset.clips)
    ensemble_evaluation = evaluate(ActionletEnsemble(), dataset)
    svm_evaluation = evaluate(FourierSVM(), dataset)
    feature_names = "joints and LOP" if has_depth else "joints only"
    lop_cell = format_percent(evaluate(FourierSVM("depth"), dataset).accuracy) if has_depth else "no depth"
    accuracy_rows = [
        ("Dynamic time warping", 54, format_percent(score_dtw(*split_odd_even(dataset)))),
        ("LOP only", 42.5, lop_cell),
        ("Joints only", 68, format_percent(evaluate(FourierSVM("skeleton"), dataset).accuracy)),
        (f"SVM on the pyramid ({feature_names})", 78, format_percent(svm_evaluation.accuracy)),
        (f"Actionlet Ensemble ({feature_names})", 85.75, format_percent(ensemble_evaluation.accuracy)),
    ]
    print_results_table(
        "Table 2: accuracy on DailyActivity3D, %", ("method", "published", "measured"), accuracy_rows
    )
    class_score_pairs = zip(ensemble_evaluation.by_class, svm_evaluation.by_class, strict=True)
    recall_rows = [
        (ensemble_score.label, format_percent(ensemble_score.recall), format_percent(svm_score.recall))
        for ensemble_score, svm_score in class_score_pairs
    ]
    print_results_table("Figure 8: recall on DailyActivity3D, %", ("class", "ensemble", "SVM"), recall_rows)


def main():
    """Print the tables for MSR-Action3D and for DailyActivity3D, skipping a data set that is unavailable."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    if filter_available_datasets("msr-action3d"):
        dataset = load_public_dataset("msr-action3d")
        reproduce_table_1(dataset)
        compare_modalities(dataset)
        reproduce_figure_5(dataset)
    if filter_available_datasets("msr-daily"):
        reproduce_table_2_and_figure_8(load_public_dataset("msr-daily"))


if __name__ == "__main__":
    main()
