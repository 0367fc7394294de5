"""Measure how the time and peak memory of each command grow with a tenfold larger synthetic input.

Usage: python benchmarks/scaling.py [SUBSTRING ...]

Each command runs as a subprocess at three input sizes. With arguments, only the commands that contain a SUBSTRING run.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from multiprocessing import Process
from pathlib import Path

from public_sets import print_results_table

CLASS_COUNT = 12
SUBJECT_COUNT = 8
ATTRIBUTE_COUNT = 12
# The number of clips per class and subject, at each input size.
TAKE_COUNTS = (1, 10, 100)
# The length of the recording at each input size. The largest is two hours at 30 frames per second.
FRAME_COUNTS = (2160, 21_600, 216_000)
# SET, MODEL and LONG are placeholders for the data set, model and recording of each input size.
# `small` is a model that is trained on the smallest data set, and `other` is an output that no command reads.
COMMAND_TEMPLATES = (
    "train SET -o MODEL --attributes attributes.csv",
    "train SET -o other --method actionlet",
    "train SET -o other --method fourier-svm",
    "evaluate SET",
    "evaluate SET --report report.html",
    "evaluate SET --spot --protocol odd-even",
    "zero-shot SET --attributes attributes.csv --pairs 3",
    "add-class MODEL new a0 a1 -o other",
    "info SET",
    "predict small SET",
    "explain MODEL set0/clips/action_1_s1_t1.csv",
    "info LONG",
    "convert LONG",
    "predict small LONG",
    "explain small LONG",
    "spot small LONG",
    "spot small LONG --frames",
    "measure LONG",
    "measure LONG --model small -o measured.html",
)


def write_inputs(directory):
    """Write the input files of `COMMAND_TEMPLATES` to `directory`.

    They are a random attribute table, a model file named "small", one data set for each of `TAKE_COUNTS`, and one
    recording for each of `FRAME_COUNTS`.
    """
    # `main` runs this function in a child process. The imports are local so that only that child loads them, and the
    # parent's peak memory stays low.
    import numpy as np
    from speed import make_continuous_recording

    from actionlet import Recognizer, save_model
    from actionlet.datasets.synthetic import make_dataset, write_dataset
    from actionlet.io.tables.clip_table import write_table

    attribute_matrix = np.random.default_rng(0).integers(2, size=(CLASS_COUNT, ATTRIBUTE_COUNT))
    header = ["action", *(f"a{attribute_index}" for attribute_index in range(ATTRIBUTE_COUNT))]
    rows = [
        [f"action {class_number}", *map(str, signature)]
        for class_number, signature in enumerate(attribute_matrix, 1)
    ]
    (directory / "attributes.csv").write_text("\n".join(map(",".join, [header, *rows])))
    datasets = [make_dataset(CLASS_COUNT, SUBJECT_COUNT, take_count, seed=7) for take_count in TAKE_COUNTS]
    save_model(Recognizer().fit(datasets[0].clips, datasets[0].labels).fit_spotter(), directory / "small")
    recording = make_continuous_recording(datasets[1], 2000)
    for size_index, (dataset, frame_count) in enumerate(zip(datasets, FRAME_COUNTS, strict=True)):
        write_dataset(dataset, directory / f"set{size_index}")
        truncated_recording = recording.replace(positions=recording.positions[:frame_count], fps=30)
        write_table(truncated_recording, directory / f"long{size_index}.csv")


def profile_command(command_template, size_index, directory):
    """Return a command's elapsed seconds and peak megabytes, or None if its exit status is not 0."""
    paths_by_placeholder = {
        "SET": f"set{size_index}",
        "MODEL": f"model{size_index}",
        "LONG": f"long{size_index}.csv",
    }
    arguments = [paths_by_placeholder.get(token, token) for token in command_template.split()]
    command = [sys.executable, "-m", "actionlet", *arguments]
    start_time = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, exit_status, resource_usage = os.wait4(process.pid, 0)
    if exit_status != 0:
        return None
    return time.perf_counter() - start_time, resource_usage.ru_maxrss / 1024


def format_growth_cells(smaller_profile, larger_profile):
    """Format the time and memory of `larger_profile`, each followed by its ratio to that of `smaller_profile`."""
    if smaller_profile is None or larger_profile is None:
        return "failed", "", "", ""
    baseline_seconds, baseline_megabytes = smaller_profile
    seconds, megabytes = larger_profile
    return (
        f"{seconds:.1f}",
        f"{seconds / baseline_seconds:.1f}",
        f"{megabytes:.0f}",
        f"{megabytes / baseline_megabytes:.1f}",
    )


def main():
    """Profile the selected commands at each input size, and print one table."""
    substrings = sys.argv[1:]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        # A subprocess inherits the initial value of its peak memory (`ru_maxrss`) from its parent. Generating the
        # inputs in the parent would therefore inflate every command's result, so `writer_process` generates them.
        writer_process = Process(target=write_inputs, args=[Path(directory)])
        writer_process.start()
        writer_process.join()
        for command_template in COMMAND_TEMPLATES:
            if substrings and not any(substring in command_template for substring in substrings):
                continue
            profiles = [
                profile_command(command_template, size_index, directory)
                for size_index in range(len(TAKE_COUNTS))
            ]
            row = [command_template]
            for smaller_profile, larger_profile in pairwise(profiles):
                row += format_growth_cells(smaller_profile, larger_profile)
            print(*row, file=sys.stderr)
            rows.append(row)
    header = ["command"]
    for scale in ("10x", "100x"):
        header += [f"{scale}: {metric}" for metric in ("s", "ratio", "MB", "ratio")]
    title = f"Scaling from {CLASS_COUNT * SUBJECT_COUNT} clips or {FRAME_COUNTS[0]} frames"
    print_results_table(title, header, rows)


if __name__ == "__main__":
    main()
