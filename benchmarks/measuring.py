"""Benchmark repetition counting and form scoring on the public data sets.

Usage: python benchmarks/measuring.py [counts] [sides] [form] [hour]

Without arguments, all benchmarks run.
"""

import csv
import time
import warnings

import numpy as np
from public_sets import (
    format_percent,
    get_dataset_directory,
    load_public_dataset,
    print_results_table,
    run_selected_benchmarks,
)
from sklearn.metrics import roc_auc_score

from actionlet import InputError, Recognizer, load_clip, measure
from actionlet.core.errors import ActionletWarning
from actionlet.core.geometry import mirror_poses
from actionlet.spotting.evaluation import collect_source_recordings

# The number of repetitions in each recording of UI-PRMD, a public data set of rehabilitation exercises.
UI_PRMD_REPETITION_COUNT = 10
# The number of frames in one hour at 30 frames per second.
FRAMES_PER_HOUR = 108_000


def count_repetitions(path):
    """Count the repetitions in a file. A file that is rejected, or has no person in it, counts as 0."""
    try:
        return len(measure(path))
    except InputError:
        return 0


def read_true_counts(directory):
    """Read the (path, repetition count) pairs from the counts.csv in `directory`."""
    rows = csv.DictReader((directory / "counts.csv").read_text().splitlines())
    return [(directory / row["path"], int(row["count"])) for row in rows]


def format_count_accuracies(absolute_errors):
    """Format the percentages of counts that are exact, and that are within one of the true count."""
    absolute_errors = np.asarray(absolute_errors)
    return format_percent(np.mean(absolute_errors == 0)), format_percent(np.mean(absolute_errors <= 1))


def benchmark_counting():
    """Print the accuracy of repetition counting without a model."""
    ui_prmd_paths = sorted(get_dataset_directory("ui-prmd/sets").glob("*.csv"))
    annotations_by_dataset = {
        "UI-PRMD": [(path, UI_PRMD_REPETITION_COUNT) for path in ui_prmd_paths],
        "RepCount": read_true_counts(get_dataset_directory("repcount")),
        "QUVA videos": read_true_counts(get_dataset_directory("videos/repetitions")),
    }
    rows = []
    for dataset_name, annotations in annotations_by_dataset.items():
        true_counts = np.array([true_count for _, true_count in annotations])
        predicted_counts = np.array([count_repetitions(path) for path, _ in annotations])
        absolute_errors = np.abs(predicted_counts - true_counts)
        mean_relative_error = (absolute_errors / np.maximum(true_counts, 1)).mean()
        accuracy_cells = format_count_accuracies(absolute_errors)
        rows.append((dataset_name, len(annotations), *accuracy_cells, f"{mean_relative_error:.3f}"))
    header = ("data set", "recordings", "exact %", "within one %", "mean relative error")
    print_results_table("Repetition counting without a model", header, rows)


def benchmark_side_switching():
    """Print the counting accuracy on exercises that switch between the left and right sides of the body.

    Each test recording combines a one-sided UI-PRMD recording with its mirror image, either by concatenating the two or
    by mirroring every second repetition.
    """
    sequential_errors = []
    alternating_errors = []
    for recording, spans, labels in collect_source_recordings(load_public_dataset("ui-prmd/correct.csv")):
        # Squats and sit-to-stands are left-right symmetric, so they have no left and right variants and are skipped.
        if labels[0] in ("deep_squat", "sit_to_stand"):
            continue
        positions = recording.positions
        mirrored_positions = mirror_poses(positions, recording.skeleton.mirror)
        # `mirror_poses` negates x, which moves the body's initial mean x coordinate from x0 to -x0. Adding 2 * x0 moves
        # it back to x0.
        mirrored_positions[..., 0] += 2 * np.nanmean(positions[0, :, 0])
        is_odd_repetition = np.searchsorted(spans[1:, 0], recording.times, "right") % 2 == 1
        sequential_clip = recording.replace(
            positions=np.concatenate([positions, mirrored_positions]), fps=recording.fps
        )
        alternating_clip = recording.replace(
            positions=np.where(is_odd_repetition[:, None, None], mirrored_positions, positions)
        )
        sequential_errors.append(abs(len(measure(sequential_clip)) - 2 * UI_PRMD_REPETITION_COUNT))
        alternating_errors.append(abs(len(measure(alternating_clip)) - UI_PRMD_REPETITION_COUNT))
    rows = [
        ("ten per side, sequential", len(sequential_errors), *format_count_accuracies(sequential_errors)),
        ("five per side, alternating", len(alternating_errors), *format_count_accuracies(alternating_errors)),
    ]
    header = ("order", "recordings", "exact %", "within one %")
    print_results_table("Repetition counting with a change of side", header, rows)


def benchmark_form_scoring():
    """Print how well `repetition.form.score` separates UI-PRMD's incorrect repetitions from correct ones, as AUROC.

    The recordings are not cut into repetitions beforehand, so the result includes the errors of segmentation.
    """
    dataset = load_public_dataset("ui-prmd/labels.csv")
    is_correct = dataset.columns["form"] == "correct"
    is_odd_subject = dataset.subjects.astype(int) % 2 == 1
    # `model_scores` and `reference_scores` hold an (is_incorrect, form score) pair for each detected repetition.
    model_scores = []
    reference_scores = []
    for train_mask in (is_odd_subject, ~is_odd_subject):
        train_set = dataset.take(is_correct & train_mask)
        model = Recognizer().fit(train_set.clips, train_set.labels, train_set.subjects)
        correct_sources = collect_source_recordings(dataset.take(is_correct & ~train_mask))
        incorrect_sources = collect_source_recordings(dataset.take(~is_correct & ~train_mask))
        for correct_source, incorrect_source in zip(correct_sources, incorrect_sources, strict=True):
            correct_recording, spans, _ = correct_source
            incorrect_recording = incorrect_source.recording
            assert correct_recording.name == incorrect_recording.name.replace("incorrect", "correct")
            # `reference_clip` holds the first three repetitions of `correct_recording`. `remaining_clip` holds the
            # later ones, so that no repetition is scored against a reference that contains that repetition.
            reference_clip = correct_recording.during(0, spans[2, 1])
            remaining_clip = correct_recording.during(spans[3, 0], spans[-1, 1])
            for is_incorrect, recording, non_reference_clip in (
                (False, correct_recording, remaining_clip),
                (True, incorrect_recording, incorrect_recording),
            ):
                for repetition in measure(recording, model):
                    model_scores.append((is_incorrect, repetition.form.score))
                for repetition in measure(non_reference_clip, reference=reference_clip):
                    reference_scores.append((is_incorrect, repetition.form.score))
    rows = []
    for reference_name, labeled_scores in (
        ("correct repetitions of other subjects", model_scores),
        ("three correct repetitions of the same subject", reference_scores),
    ):
        true_labels, form_scores = zip(*labeled_scores, strict=True)
        rows.append((reference_name, f"{roc_auc_score(true_labels, form_scores):.3f}"))
    print_results_table("UI-PRMD: detection of incorrect repetitions", ("reference", "AUROC"), rows)


def benchmark_long_recording():
    """Print the time that `measure` takes on one recording of UI-PRMD, tiled to a duration of one hour."""
    clip = load_clip(get_dataset_directory("ui-prmd/sets/deep_squat_s01_correct.csv"))
    tiled_positions = np.resize(clip.positions, (FRAMES_PER_HOUR, *clip.positions.shape[1:]))
    long_recording = clip.replace(positions=tiled_positions, fps=30)
    start_time = time.perf_counter()
    repetition_count = len(measure(long_recording))
    elapsed_seconds = time.perf_counter() - start_time
    print_results_table(
        "One hour at 30 frames per second",
        ("repetitions", "seconds"),
        [(repetition_count, f"{elapsed_seconds:.1f}")],
    )


def main():
    """Run the benchmarks that the command line selects."""
    warnings.simplefilter("ignore", ActionletWarning)
    run_selected_benchmarks(
        {
            "counts": benchmark_counting,
            "sides": benchmark_side_switching,
            "form": benchmark_form_scoring,
            "hour": benchmark_long_recording,
        }
    )


if __name__ == "__main__":
    main()
