"""Benchmark the accuracy on colour video and two-person clips, and the speed of pose estimation in video.

Usage: python benchmarks/video.py [accuracy] [speed]

Without arguments, both benchmarks run.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import av
import numpy as np
from public_sets import (
    format_percent,
    get_dataset_directory,
    load_public_dataset,
    print_results_table,
    run_selected_benchmarks,
    time_call,
)

from actionlet import Recognizer, evaluate, load_clip, load_dataset
from actionlet.io.video.model_bundles import load_bundle
from actionlet.io.video.tracker import load_mediapipe


def benchmark_accuracy():
    """Print the accuracy on two video data sets and on SBU's two-person skeletons."""
    weizmann_dataset = load_public_dataset("videos/weizmann")
    classes, clip_counts = np.unique(weizmann_dataset.labels, return_counts=True)
    weizmann_subset = weizmann_dataset.take(np.isin(weizmann_dataset.labels, classes[clip_counts >= 4]))
    rows = []
    for dataset_name, dataset, protocol in (
        ("GMDCSA-24", load_public_dataset("videos/falls"), "leave-one-subject-out"),
        ("Weizmann", weizmann_subset, "leave-one-subject-out"),
        ("SBU", load_public_dataset("sbu"), "k-fold"),
    ):
        accuracies = [
            evaluate(Recognizer(random_state=seed), dataset, protocol).accuracy for seed in range(4)
        ]
        class_count = len(set(dataset.labels))
        rows.append((dataset_name, len(dataset), class_count, format_percent(np.mean(accuracies))))
    print_results_table("Mean of four seeds", ("data set", "clips", "classes", "accuracy %"), rows)


def run_mediapipe_baseline(video_path, model_bundle):
    """Decode a video and run MediaPipe's pose landmarker on every frame, discarding the results."""
    mediapipe = load_mediapipe()
    vision = mediapipe.tasks.vision
    options = vision.PoseLandmarkerOptions(
        mediapipe.tasks.BaseOptions(model_asset_buffer=model_bundle), vision.RunningMode.VIDEO
    )
    with vision.PoseLandmarker.create_from_options(options) as landmarker, av.open(video_path) as container:
        for frame in container.decode(video=0):
            pixels = np.ascontiguousarray(frame.to_ndarray(format="rgb24"))
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, pixels)
            landmarker.detect_for_video(image, round(1000 * frame.time))


def benchmark_reading_speed(model_bundle):
    """Print the time to read eight videos with MediaPipe directly, with `load_clip` and with `load_dataset`."""
    video_paths = sorted(get_dataset_directory("videos/falls").glob("*.mp4"))[:8]
    seconds_by_method = {}
    with tempfile.TemporaryDirectory() as directory:
        manifest_path = Path(directory, "labels.csv")
        manifest_path.write_text("path,label\n" + "".join(f"{path},a\n" for path in video_paths))
        seconds_by_method["MediaPipe baseline"] = sum(
            time_call(run_mediapipe_baseline, path, model_bundle) for path in video_paths
        )
        # Each loading function starts with an empty cache directory.
        os.environ["ACTIONLET_CACHE"] = f"{directory}/clip_cache"
        seconds_by_method["load_clip, sequential"] = sum(time_call(load_clip, path) for path in video_paths)
        os.environ["ACTIONLET_CACHE"] = f"{directory}/dataset_cache"
        seconds_by_method["load_dataset"] = time_call(load_dataset, manifest_path)
        seconds_by_method["load_dataset, cached"] = time_call(load_dataset, manifest_path)
    rows = [(method_name, f"{seconds:.2f}") for method_name, seconds in seconds_by_method.items()]
    print_results_table("Reading eight videos", ("method", "seconds"), rows)


def main():
    """Run the benchmarks that the command line selects."""
    # MediaPipe and its model are loaded first, so that the timings exclude them.
    load_mediapipe()
    model_bundle = load_bundle("pose")
    run_selected_benchmarks(
        {"accuracy": benchmark_accuracy, "speed": partial(benchmark_reading_speed, model_bundle)}
    )


if __name__ == "__main__":
    main()
