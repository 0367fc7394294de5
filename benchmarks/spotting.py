"""Benchmark action spotting on the public data sets.

Usage: python benchmarks/spotting.py [events] [counts] [falls] [swipes] [states] [live] [memory]

Without arguments, all benchmarks run.
"""

import sys
import time
import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
import psutil
from public_sets import (
    format_percent,
    get_dataset_directory,
    load_public_dataset,
    make_odd_subject_mask,
    print_results_table,
    run_selected_benchmarks,
    split_odd_even,
)
from threadpoolctl import threadpool_limits

from actionlet import Recognizer, Spotter, evaluate_spotting, make_splits, spot, spot_frames
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.benchmarks.utkinect import index_utkinect_segments
from actionlet.datasets.dataset import Dataset
from actionlet.datasets.entries import read_entries
from actionlet.io.options import ReadOptions
from actionlet.spotting.concatenation import concatenate_clips
from actionlet.spotting.evaluation import collect_source_recordings, filter_by_probability, spot_test_clips
from actionlet.spotting.offline import extract_segment

# The minimum event probabilities at which detection and false alarm rates are reported.
PROBABILITY_THRESHOLDS = (0.3, 0.5, 0.7)
# The frame rate of the simulated live streams.
STREAM_FPS = 30
FRAMES_PER_MINUTE = 60 * STREAM_FPS
FRAMES_PER_HOUR = 60 * FRAMES_PER_MINUTE


def load_corrected_utkinect():
    """Load UTKinect with the segments of samples/utkinect-actionLabel-corrected.txt instead of its own label file."""
    labels_path = get_dataset_directory("samples") / "utkinect-actionLabel-corrected.txt"
    directory = get_dataset_directory("utkinect")
    dataset_index = index_utkinect_segments(labels_path, directory, list(directory.rglob("*.txt")))
    return read_entries(dataset_index, ReadOptions(), False)


def make_two_fold_masks(dataset):
    """Return two training masks: one of the odd subjects and one of the even subjects."""
    is_odd_subject = make_odd_subject_mask(dataset)
    return [is_odd_subject, ~is_odd_subject]


def fit_recognizer(dataset):
    """Fit the default recogniser on the skeletons of `dataset`."""
    return Recognizer("skeleton").fit(dataset.clips, dataset.labels, dataset.subjects)


def benchmark_event_detection():
    """Print the event F1, frame accuracy, false alarm rate and delay of action detection, offline and live."""
    rows = []
    for dataset_name, dataset in (
        ("precog", load_public_dataset("precog")),
        ("utkinect", load_corrected_utkinect()),
        ("utd-mhad", load_public_dataset("utd-mhad")),
    ):
        splits = replace(make_splits(dataset, "odd-even"), masks=make_two_fold_masks(dataset))
        metrics_by_mode = evaluate_spotting(Recognizer("skeleton"), dataset, splits)
        for mode in ("recorded", "live"):
            metric_values = [
                metrics_by_mode[mode][key]
                for key in ("f1", "frame_accuracy", "false_alarms_per_minute", "delay")
            ]
            rows.append(
                (dataset_name, mode, *("" if value is None else f"{value:.3f}" for value in metric_values))
            )
    header = ("data set", "mode", "F1", "frame accuracy", "false alarms per minute", "delay s")
    print_results_table("Event detection at an IoU of 0.5, two-fold cross-subject", header, rows)


def benchmark_event_counts():
    """Print the percentage of UI-PRMD's recordings whose sequence of detected labels equals the true sequence."""
    dataset = load_public_dataset("ui-prmd/labels.csv")
    is_correct = dataset.columns["form"] == "correct"
    accuracy_cells = defaultdict(list)
    for train_mask in make_two_fold_masks(dataset):
        model = fit_recognizer(dataset.take(is_correct & train_mask))
        for condition, form_mask, time_scale in (
            ("correct form", is_correct, 1),
            ("incorrect form", ~is_correct, 1),
            ("a third of the speed", is_correct, 3),
            ("twice the speed", is_correct, 0.5),
        ):
            exact_matches = []
            for recording, _, true_labels in collect_source_recordings(dataset.take(form_mask & ~train_mask)):
                events = spot(model, recording.replace(times=time_scale * recording.times))
                exact_matches.append([event.label for event in events] == true_labels.tolist())
            accuracy_cells[condition].append(format_percent(np.mean(exact_matches)))
    print_results_table(
        "UI-PRMD: recordings with exactly ten correctly labelled events, %",
        ("condition", "trained on odd subjects", "trained on even subjects"),
        [(condition, *cells) for condition, cells in accuracy_cells.items()],
    )


def benchmark_fall_detection():
    """Print the recall and false alarm count of online fall detection, with daily activity as background."""
    dataset = load_public_dataset("falls/events_and_adl.csv")
    splits = make_splits(dataset, "leave-one-subject-out")
    spotting_results = spot_test_clips(Recognizer(background="adl"), dataset, splits)
    has_fall = np.array([len(recording.spans) > 0 for recording in spotting_results.recordings])
    rows = []
    for threshold in PROBABILITY_THRESHOLDS:
        alarm_counts = np.array(
            [len(filter_by_probability(threshold, events)) for events in spotting_results.online_events]
        )
        recall = (alarm_counts[has_fall] > 0).mean()
        rows.append((threshold, format_percent(recall), alarm_counts[~has_fall].sum()))
    header = ("threshold", "recall %", "false alarms in 12 minutes")
    print_results_table("Online fall detection", header, rows)


def benchmark_swipe_detection():
    """Print the recall of a model trained on SHREC'17's four swipes, and its false positive rate on other gestures."""
    dataset = load_public_dataset("shrec17")
    is_swipe = np.isin(dataset.labels, ["swipe_up", "swipe_down", "swipe_left", "swipe_right"])
    train_mask = dataset.columns["split"] == "train"
    model = fit_recognizer(dataset.take(is_swipe & train_mask))
    test_set = dataset.take(~train_mask)
    is_test_swipe = is_swipe[~train_mask]
    events_per_clip = [spot(model, clip, 0) for clip in test_set.clips]
    rows = []
    for threshold in PROBABILITY_THRESHOLDS:
        has_true_label = []
        has_event = []
        for true_label, events in zip(test_set.labels, events_per_clip, strict=True):
            predicted_labels = [event.label for event in filter_by_probability(threshold, events)]
            has_true_label.append(true_label in predicted_labels)
            has_event.append(len(predicted_labels) > 0)
        recall = np.array(has_true_label)[is_test_swipe].mean()
        false_positive_rate = np.array(has_event)[~is_test_swipe].mean()
        rows.append((threshold, format_percent(recall), format_percent(false_positive_rate)))
    header = ("threshold", "recall %", "false positive rate on other gestures %")
    print_results_table("SHREC'17: a model of four swipes", header, rows)


def make_posture_dataset():
    """Label UTKinect's frames between sitDown and standUp as sitting, and those before and after as standing."""
    action_dataset = load_corrected_utkinect()
    clips = []
    labels = []
    subjects = []
    for subject in np.unique(action_dataset.subjects):
        subject_dataset = action_dataset.take(action_dataset.subjects == subject)
        for recording, spans, action_labels in collect_source_recordings(subject_dataset):
            sit_down_start, sit_down_end = spans[action_labels == "sitDown"][0]
            stand_up_start, stand_up_end = spans[action_labels == "standUp"][0]
            for label, start_time, end_time in (
                ("standing", spans.min(), sit_down_start),
                ("sitting", sit_down_end, stand_up_start),
                ("standing", stand_up_end, spans.max()),
            ):
                if extract_segment(recording, start_time, end_time):
                    clips.append(recording.between(start_time, end_time))
                    labels.append(label)
                    subjects.append(subject)
    return Dataset("states", clips, labels, {"subject": subjects})


def benchmark_posture_states():
    """Print the frame accuracy of the states sitting and standing on UTKinect."""
    dataset = make_posture_dataset()
    matches_by_label = defaultdict(list)
    for train_mask in make_two_fold_masks(dataset):
        model = fit_recognizer(dataset.take(train_mask))
        test_set = dataset.take(~train_mask)
        for clip, true_label in zip(test_set.clips, test_set.labels, strict=True):
            recording, start_time, end_time = clip.origin
            matches_by_label[true_label] += [
                frame.label == true_label
                for frame in spot_frames(model, recording)
                if start_time <= frame.time <= end_time
            ]
    rows = [
        (label, len(matches), format_percent(np.mean(matches))) for label, matches in matches_by_label.items()
    ]
    print_results_table("UTKinect: posture states", ("state", "frames", "frame accuracy %"), rows)


def prepare_live_streams():
    """Return a recogniser trained on UTD-MHAD, and the pose sequences `active_poses` and `idle_poses`.

    `active_poses` concatenates the clips of a held-out subject. `idle_poses` repeats the first of those poses for ten
    minutes, with Gaussian noise.
    """
    train_set, test_set = split_odd_even(load_public_dataset("utd-mhad"))
    rng = np.random.default_rng(0)
    model = fit_recognizer(train_set).fit_spotter()
    clips = test_set.take(rng.permutation(np.flatnonzero(test_set.subjects == "2"))).clips
    recording, _ = concatenate_clips(clips, rng.uniform(1, 3, len(clips)), 0.003, rng)
    active_poses = recording.positions
    idle_poses = active_poses[0] + rng.normal(0, 0.01, (10 * FRAMES_PER_MINUTE, *active_poses.shape[1:]))
    return model, active_poses, idle_poses


def benchmark_live_latency():
    """Print the throughput and latency of `Spotter.push` on one core."""
    model, active_poses, idle_poses = prepare_live_streams()
    rows = []
    for stream_name, poses in (("an action every 4 s", active_poses), ("ten minutes idle", idle_poses)):
        spotter = Spotter(model)
        latency_seconds = []
        event_count = 0
        with threadpool_limits(1):
            for frame_index, pose in enumerate(poses):
                start_time = time.perf_counter()
                event_count += len(spotter.push(frame_index / STREAM_FPS, pose))
                latency_seconds.append(time.perf_counter() - start_time)
        real_time_multiple = len(poses) / STREAM_FPS / sum(latency_seconds)
        p99_latency_ms = 1000 * np.quantile(latency_seconds, 0.99)
        rows.append((stream_name, event_count, f"{real_time_multiple:.0f}", f"{p99_latency_ms:.1f}"))
    print_results_table(
        f"Online spotting at {STREAM_FPS} frames per second, on one core",
        ("stream", "events", "times real time", "99th percentile latency ms"),
        rows,
    )


def benchmark_live_memory():
    """Print the memory use over eight simulated hours. Every ten minutes a new person appears and moves for 30 s."""
    model, active_poses, idle_poses = prepare_live_streams()
    spotter = Spotter(model)
    rows = []
    for frame_number in range(1, 8 * FRAMES_PER_HOUR + 1):
        person_id, pose_index = divmod(frame_number, len(idle_poses))
        poses = active_poses if pose_index < 30 * STREAM_FPS else idle_poses
        spotter.push(frame_number / STREAM_FPS, poses[pose_index], person_id)
        if frame_number % FRAMES_PER_HOUR == 0:
            resident_megabytes = psutil.Process().memory_info().rss // 2**20
            rows.append((frame_number // FRAMES_PER_HOUR, sys.getallocatedblocks(), resident_megabytes))
    header = ("hour", "allocated Python blocks", "resident MB")
    print_results_table("Memory over 8 simulated hours", header, rows)


def main():
    """Run the benchmarks that the command line selects."""
    warnings.simplefilter("ignore", ActionletWarning)
    run_selected_benchmarks(
        {
            "events": benchmark_event_detection,
            "counts": benchmark_event_counts,
            "falls": benchmark_fall_detection,
            "swipes": benchmark_swipe_detection,
            "states": benchmark_posture_states,
            "live": benchmark_live_latency,
            "memory": benchmark_live_memory,
        }
    )


if __name__ == "__main__":
    main()
