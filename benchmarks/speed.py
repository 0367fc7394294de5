"""Measure the time and peak memory of every command and estimator, on synthetic data that was not used for tuning.

Usage: python benchmarks/speed.py [commands] [library] [readers] [scaling] [solver] [depth] [pages] [ntu]

Without arguments, all benchmarks run. To compare `train` with MiniRocket, set PEER_PYTHON to an interpreter that has
aeon installed. That comparison, `depth` and `pages` require MSR-Action3D. `pages` also requires the `test` extra and
Chromium. `solver` requires SHREC'17.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.io
from public_sets import (
    format_percent,
    get_dataset_directory,
    load_public_dataset,
    print_results_table,
    split_odd_even,
    time_call,
)
from scipy.spatial.transform import Rotation

import actionlet
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.io.tables.clip_table import write_table
from actionlet.pipeline import ridge
from actionlet.spotting.concatenation import concatenate_clips

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import sample_files

# The baseline for `actionlet train`: it reads the skeletons of MSR-Action3D and fits MiniRocket.
MINIROCKET_SCRIPT = """import glob, re, sys, numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
paths = sorted(glob.glob(sys.argv[1] + "/**/*skeleton3D.txt", recursive=True))
clips = [np.loadtxt(path)[:, :3].reshape(-1, 60) for path in paths]
X = np.array([clip[np.linspace(0, len(clip) - 1, 32).astype(int)].T for clip in clips])
MiniRocketClassifier(n_jobs=-1).fit(X, np.array([re.findall("a(..)_s", path)[-1] for path in paths]))"""
# JavaScript that seeks the studio's player `seekCount` times, once per animation frame.
SCRUB_SCRIPT = """async seekCount => {
  const {player} = await import("./actions.js");
  for (let seekIndex = 0; seekIndex < seekCount; seekIndex++) {
    player.seekToFrame(seekIndex * 359);
    await new Promise(requestAnimationFrame);
  }
}"""
# The number of seeks in `SCRUB_SCRIPT`. Each seek advances by 359 frames, so 300 seeks cover nearly all of a recording
# of `FRAMES_PER_HOUR` frames.
SEEK_COUNT = 300
# The number of frames in one hour at 30 frames per second.
FRAMES_PER_HOUR = 108_000
ACTIONLET_COMMAND = (sys.executable, "-m", "actionlet")
PROFILE_HEADER = ("operation", "cold s", "warm s", "peak MB")


def profile_process(*command):
    """Run `command` three times, and return the table cells for its cold time, best warm time and peak memory.

    The cold time is that of the first run, and the warm time is the minimum of the other two. The peak memory is the
    last run's `ru_maxrss`, which a subprocess inherits, so it is never below the memory use of this benchmark process.
    """
    run_seconds = []
    for _ in range(3):
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, exit_status, resource_usage = os.wait4(process.pid, 0)
        run_seconds.append(time.perf_counter() - start_time)
        assert exit_status == 0, command
    return f"{run_seconds[0]:.2f}", f"{min(run_seconds[1:]):.2f}", resource_usage.ru_maxrss // 1024


def profile_call(function, *args):
    """Call `function` three times, and return the cold seconds, the warm seconds and the peak megabytes.

    The cold time is that of the first call, and the warm time is the minimum of the first two calls. Memory is traced
    only in the third call, so that tracing does not affect the times.
    """
    cold_seconds = time_call(function, *args)
    warm_seconds = time_call(function, *args)
    tracemalloc.start()
    function(*args)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return cold_seconds, min(cold_seconds, warm_seconds), peak_bytes / 2**20


def format_row(row_label, values):
    """Format a table row with three significant digits, or with no decimals for values of 100 or more."""
    return (row_label, *(f"{value:.3g}" if value < 100 else f"{value:.0f}" for value in values))


def make_continuous_recording(dataset, action_count):
    """Concatenate `action_count` random clips of subject 1, each followed by a pause of two seconds."""
    clip_indices = np.random.default_rng(0).choice(np.flatnonzero(dataset.subjects == "1"), action_count)
    clips = [dataset.clips[clip_index] for clip_index in clip_indices]
    recording, _ = concatenate_clips(clips, [2] * action_count, 0.005, np.random.default_rng(0))
    return recording


def benchmark_commands(directory):
    """Print the time and peak memory of each command, including the start-up of its process."""
    dataset = make_dataset(12, subjects=8, takes=2, seed=5)
    model_path = directory / "model"
    clip_path = directory / "clips/action_1_s1_t1.csv"
    recording_path = directory / "minute.csv"
    write_dataset(dataset, directory)
    write_table(make_continuous_recording(dataset, 15), recording_path)
    rows = [("baseline: import scikit-learn", *profile_process(sys.executable, "-c", "import sklearn"))]
    for command_line in (
        "--help",
        f"train {directory} -o {model_path}",
        f"info {clip_path}",
        f"convert {clip_path}",
        f"predict {model_path} {clip_path}",
        f"predict {model_path} {directory}",
        f"explain {model_path} {clip_path}",
        f"spot {model_path} {recording_path}",
        f"measure {recording_path}",
        f"measure {recording_path} --model {model_path}",
        f"evaluate {directory}",
        f"evaluate {directory} --report {directory}/report.html",
        f"demo --out {directory}/demo",
    ):
        row_label = command_line.replace(str(directory), ".")
        rows.append((row_label, *profile_process(*ACTIONLET_COMMAND, *command_line.split())))
    if "PEER_PYTHON" in os.environ:
        msr_directory = get_dataset_directory("msr-action3d")
        train_command = (*ACTIONLET_COMMAND, "train", msr_directory, "--use", "skeleton", "-o", model_path)
        minirocket_command = (os.environ["PEER_PYTHON"], "-c", MINIROCKET_SCRIPT, msr_directory)
        rows.append(("train on MSR-Action3D skeletons", *profile_process(*train_command)))
        rows.append(("baseline: fit MiniRocket on the same files", *profile_process(*minirocket_command)))
    print_results_table(f"Commands as processes, on {len(dataset)} clips", PROFILE_HEADER, rows)


def benchmark_library(directory):
    """Print the time and peak memory of each estimator's operations, at two data set sizes."""
    model_path = directory / "model"
    for take_count in (1, 10):
        dataset = make_dataset(12, subjects=8, takes=take_count, seed=6)
        rows = []
        for estimator_class in (actionlet.Recognizer, actionlet.ActionletEnsemble, actionlet.FourierSVM):
            model = estimator_class()
            operations = {
                "prepare": partial(model.prepare, dataset.clips),
                "fit": partial(model.fit, dataset.clips, dataset.labels, dataset.subjects),
                "predict all": partial(model.predict, dataset.clips),
                "predict one": partial(model.predict, dataset.clips[:1]),
                "save": partial(actionlet.save_model, model, model_path),
                "load": partial(actionlet.load_model, model_path),
                "explain": partial(actionlet.explain, model, dataset.clips[0]),
            }
            for operation_name, operation in operations.items():
                row_label = f"{estimator_class.__name__} {operation_name}"
                rows.append(format_row(row_label, profile_call(operation)))
        title = f"Library calls, on {len(dataset)} clips (see benchmarks/peers.py for baselines)"
        print_results_table(title, PROFILE_HEADER, rows)


def make_bvh_text(clip):
    """Return BVH text for 25 nested joints, whose rotation angles are the coordinate values of `clip.positions`."""
    frames = clip.positions.reshape(clip.n_frames, -1)
    motion = "\n".join(" ".join(f"{angle:.4f}" for angle in frame) for frame in frames)
    hierarchy = "".join(
        f"JOINT j{joint_index}\n{{\nOFFSET 0 1 0\nCHANNELS 3 Zrotation Xrotation Yrotation\n"
        for joint_index in range(25)
    )
    return f"HIERARCHY\n{hierarchy}{'}' * 25}\nMOTION\nFrames: {clip.n_frames}\nFrame Time: 0.01\n{motion}"


def extract_numeric_table(text):
    """Return the numbers of `text`, with their formatting unchanged, as a rectangular table for `numpy.loadtxt`."""
    token_rows = [line.replace(",", " ").split() for line in text.splitlines()]
    # The first 0.5% of the lines are skipped, to exclude the file's header.
    numeric_rows = [
        [token for token in tokens if token.lstrip("-")[:1].isdigit()]
        for tokens in token_rows[len(token_rows) // 200 :]
    ]
    column_count = max(map(len, numeric_rows))
    cells = [cell for row in numeric_rows for cell in row]
    return "\n".join(
        " ".join(cells[start_index : start_index + column_count])
        for start_index in range(0, len(cells) - column_count, column_count)
    )


def benchmark_readers(directory):
    """Print the time to read each text format, relative to `numpy.loadtxt` on the same numbers."""
    clip = make_continuous_recording(make_dataset(4, subjects=1, takes=1, skeleton="kinect-v2"), 80)
    clip = clip.replace(positions=clip.positions, fps=30)
    texts_by_filename = {
        "wide.csv": sample_files.format_csv_rows(sample_files.make_wide_rows(clip)),
        "long.csv": sample_files.format_csv_rows(sample_files.make_long_rows(clip)),
        "headerless.csv": sample_files.format_csv_rows(sample_files.make_wide_rows(clip)[1:]),
        "a.trc": sample_files.make_trc_text(clip, clip.skeleton.joints),
        "a.bvh": make_bvh_text(clip),
        "a.skeleton": sample_files.make_ntu_text(clip.positions),
        "a01_s01_e01_skeleton3D.txt": "".join(
            f"{x:.6f} {y:.6f} {z:.6f} 1\n" for x, y, z in clip.positions[:, :20].reshape(-1, 3)
        ),
    }
    if "ACTIONLET_DATA" in os.environ:
        cmu_directory = get_dataset_directory("samples/cmu")
        shutil.copy(cmu_directory / "02.asf", directory)
        *header_lines, frames_text = (cmu_directory / "02_01.amc").read_text().split("\n", 3)
        texts_by_filename["02.amc"] = "\n".join([*header_lines, frames_text * 27])
    baseline_path = directory / "baseline"
    rows = []
    for filename, text in texts_by_filename.items():
        path = directory / filename
        path.write_text(text)
        baseline_path.write_text(extract_numeric_table(text))
        reader_seconds = min(time_call(actionlet.load_clip, path) for _ in range(3))
        loadtxt_seconds = min(time_call(np.loadtxt, baseline_path) for _ in range(3))
        rows.append(format_row(filename, (reader_seconds, loadtxt_seconds, reader_seconds / loadtxt_seconds)))
    header = ("file", "load_clip s", "loadtxt s", "ratio")
    print_results_table(f"Readers, on {clip.n_frames} frames", header, rows)


def fit_recognizer(dataset):
    """Fit a new default recogniser on `dataset`."""
    return actionlet.Recognizer().fit(dataset.clips, dataset.labels, dataset.subjects)


def benchmark_fit_scaling(directory):
    """Print how the time and peak memory of `Recognizer.fit` grow with ten times as many clips."""
    dataset = make_dataset(20, subjects=25, takes=60, seed=7)

    @cache
    def profile_subset_fit(clip_count):
        """Return the warm seconds and peak megabytes of a fit on `clip_count` evenly spaced clips."""
        subset = dataset.take(np.linspace(0, len(dataset) - 1, clip_count).astype(int))
        _, warm_seconds, peak_megabytes = profile_call(fit_recognizer, subset)
        return warm_seconds, peak_megabytes

    rows = []
    for clip_count in (80, 200, 300, 500, 1000, 2000, 3000):
        seconds, megabytes = profile_subset_fit(clip_count)
        tenfold_seconds, tenfold_megabytes = profile_subset_fit(10 * clip_count)
        time_values = (seconds, tenfold_seconds, tenfold_seconds / seconds)
        memory_values = (megabytes, tenfold_megabytes, tenfold_megabytes / megabytes)
        rows.append(format_row(clip_count, time_values + memory_values))
    header = ("clips", "s", "s at 10x", "ratio", "MB", "MB at 10x", "ratio")
    print_results_table("Recognizer.fit with ten times as many clips", header, rows)


def benchmark_ridge_solvers(directory):
    """Print the accuracy and fit time with the exact and the iterative solver, on SHREC'17 and rotated copies of it."""
    rng = np.random.default_rng(0)

    def rotate_clip(clip):
        """Rotate `clip` by about 9 degrees around each axis."""
        rotation = Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix()
        return clip.replace(positions=clip.positions @ rotation)

    rows = []
    for manifest_name, copy_count in product(("labels.csv", "labels28.csv"), (1, 3)):
        dataset = load_public_dataset(f"shrec17/{manifest_name}")
        train_set, test_set = (dataset.take(dataset.columns["split"] == name) for name in ("train", "test"))
        clips = [*train_set.clips, *map(rotate_clip, list(train_set.clips) * (copy_count - 1))]
        labels, subjects = np.tile(train_set.labels, copy_count), np.tile(train_set.subjects, copy_count)
        row = [len(set(labels)), len(clips)]
        for max_exact_order in (len(clips), 0):
            model = actionlet.Recognizer()
            with (
                patch.object(ridge, "MAX_EXACT_ORDER", max_exact_order),
                patch.object(ridge, "MAX_PRELIMINARY_EXACT_ORDER", max_exact_order),
            ):
                fit_seconds = time_call(model.fit, clips, labels, subjects)
            row += [format_percent(model.score(test_set.clips, test_set.labels)), f"{fit_seconds:.1f}"]
        rows.append(row)
    header = ("classes", "clips", "exact %", "exact s", "iterative %", "iterative s")
    print_results_table("Ridge solvers on SHREC'17", header, rows)


def benchmark_depth_features(directory):
    """Print the time of a fit with depth features, and the time that only reading the depth files takes."""
    train_set, _ = split_odd_even(load_public_dataset("msr-action3d"))
    # A warm-up fit on a few clips excludes imports and JIT compilation from the cold time.
    actionlet.Recognizer().fit(train_set.clips[::100], train_set.labels[::100])
    loadmat_seconds = sum(time_call(scipy.io.loadmat, clip.depth.source.path) for clip in train_set.clips)
    rows = [
        format_row("fit", profile_call(fit_recognizer, train_set)),
        format_row("baseline: loadmat", (loadmat_seconds, loadmat_seconds, 0)),
    ]
    title = f"{len(train_set)} clips of MSR-Action3D with depth (warm runs read the feature cache)"
    print_results_table(title, PROFILE_HEADER, rows)


def profile_studio(page, workspace_directory):
    """Run `actionlet studio`, and return the seconds until `page` shows the timeline, and the seeks per second."""
    command = [*ACTIONLET_COMMAND, "studio", workspace_directory, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            start_time = time.perf_counter()
            page.goto(url)
            page.wait_for_selector("#timeline")
            load_seconds = time.perf_counter() - start_time
            return load_seconds, SEEK_COUNT / time_call(page.evaluate, SCRUB_SCRIPT, SEEK_COUNT)
        finally:
            server.kill()


def benchmark_pages(directory):
    """Print the write time and size of an evaluation report, and the studio's speed on a one-hour recording."""
    from playwright.sync_api import sync_playwright

    evaluation = actionlet.evaluate(actionlet.Recognizer(), load_public_dataset("msr-action3d"))
    report_path = directory / "report.html"
    write_seconds = time_call(actionlet.write_report, evaluation, report_path)
    workspace_directory = directory / "workspace"
    recording = make_continuous_recording(make_dataset(12, subjects=1, takes=1, skeleton="kinect-v2"), 1000)
    recording = recording.replace(positions=recording.positions[:FRAMES_PER_HOUR], fps=30)
    write_table(recording, workspace_directory / "hour.csv")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        studio_profiles = [profile_studio(page, workspace_directory) for _ in range(3)]
    load_seconds, scrub_fps = np.median(studio_profiles, axis=0)
    rows = [
        format_row("MSR-Action3D report: write time, s", [write_seconds]),
        format_row("MSR-Action3D report: size, MB", [report_path.stat().st_size / 2**20]),
        format_row(f"studio: median load time of {FRAMES_PER_HOUR:,} frames, s", [load_seconds]),
        format_row("studio: median scrubbing rate, frames per second", [scrub_fps]),
    ]
    print_results_table("HTML pages", ("metric", "value"), rows)


def benchmark_ntu_scale(directory):
    """Print the fit time, peak memory and model size for a synthetic data set of the size of NTU RGB+D."""
    import resource

    dataset = make_dataset(60, subjects=40, takes=24, skeleton="kinect-v2", seed=8)
    model = actionlet.Recognizer()
    fit_seconds = time_call(model.fit, dataset.clips, dataset.labels, dataset.subjects)
    model_path = directory / "model"
    actionlet.save_model(model, model_path)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print_results_table(
        "Synthetic data set of the size of NTU RGB+D",
        ("clips", "fit s", "peak MB, including the clips", "model MB"),
        [(len(dataset), f"{fit_seconds:.0f}", peak_megabytes, model_path.stat().st_size // 2**20)],
    )


def main():
    """Run the benchmarks that the command line selects, each with a temporary directory and an empty cache."""
    benchmarks_by_name = {
        "commands": benchmark_commands,
        "library": benchmark_library,
        "readers": benchmark_readers,
        "scaling": benchmark_fit_scaling,
        "solver": benchmark_ridge_solvers,
        "depth": benchmark_depth_features,
        "pages": benchmark_pages,
        "ntu": benchmark_ntu_scale,
    }
    for name in sys.argv[1:] or benchmarks_by_name:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["ACTIONLET_CACHE"] = f"{directory}/.cache"
            benchmarks_by_name[name](Path(directory))


if __name__ == "__main__":
    main()
