"""Tests that parallel maps distribute their items, and behave like serial maps otherwise."""

import json
import math
import subprocess
import sys
import threading

import numpy as np
import pytest
from joblib import cpu_count

from actionlet import load_model
from actionlet.core import parallel
from actionlet.core.parallel import map_in_parallel
from actionlet.core.progress import use_progress_listener
from actionlet.datasets.synthetic import make_dataset, write_dataset

# These timeouts expire only if a test would otherwise hang.
SYNCHRONIZATION_TIMEOUT_SECONDS = 30
SUBPROCESS_TIMEOUT_SECONDS = 120

requires_multiple_cores = pytest.mark.skipif(cpu_count() < 2, reason="one core gives only one worker")
requires_fork = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
parametrize_start_method = pytest.mark.parametrize(
    "start_method", [pytest.param("fork", marks=requires_fork), "spawn"]
)

# A script prefix that makes `map_in_parallel` use worker processes for any number of items. `sys.argv[1]` is the
# process start method: "fork" or "spawn".
FORCE_WORKERS_SCRIPT = """
import math, sys
from actionlet.core import parallel

parallel.MIN_ITEMS_TO_FORK = 0 if sys.argv[1] == "fork" else math.inf
parallel.MIN_ITEMS_TO_SPAWN = 0 if sys.argv[1] == "spawn" else math.inf
"""
SQUARE_ITEMS_SCRIPT = f"""
import json, os, time
from pathlib import Path

parent_pid = os.getpid()
pid_directory = Path(sys.argv[2])

def wait_for_second_worker():
    # Without this wait, the first worker to start could process all items.
    pid_file = pid_directory / str(os.getpid())
    if os.getpid() == parent_pid or pid_file.exists():
        return
    pid_file.touch()
    deadline = time.monotonic() + {SYNCHRONIZATION_TIMEOUT_SECONDS}
    while len(list(pid_directory.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)

def compute_square(item):
    wait_for_second_worker()
    return item**2, os.getpid()

squares, pids = zip(*parallel.map_in_parallel(compute_square, range(100), holds_gil=True))
print(json.dumps(dict(squares=squares, pids=pids, parent_pid=parent_pid)))
"""
RAISE_IN_WORKER_SCRIPT = """
import json, os
from actionlet.core.errors import InputError

def reject_item_50(item):
    if item == 50:
        raise InputError("invalid item", os.getpid())

try:
    parallel.map_in_parallel(reject_item_50, range(100), holds_gil=True)
except InputError as error:
    print(json.dumps(dict(message=error.args[0], worker_pid=error.args[1], parent_pid=os.getpid())))
"""
RUN_COMMAND_SCRIPT = """
import os
from actionlet.cli import main

parent_pid = os.getpid()

def print_path_opened_in_worker(event, arguments):
    if event == "open" and os.getpid() != parent_pid:
        os.write(1, f"worker opened {arguments[0]}\\n".encode())

sys.addaudithook(print_path_opened_in_worker)
sys.exit(main(sys.argv[2:]))
"""


def run_with_workers(script, start_method, *arguments):
    """Run `FORCE_WORKERS_SCRIPT` and then `script` in a new interpreter.

    The pytest process may have several threads, and `map_in_parallel` does not fork workers from such a process.
    """
    process = subprocess.run(
        [sys.executable, "-c", FORCE_WORKERS_SCRIPT + script, start_method, *arguments],
        capture_output=True,
        text=True,
        timeout=SUBPROCESS_TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, process.stderr
    return process


@requires_multiple_cores
def test_map_in_parallel_uses_several_threads():
    # `barrier` blocks each call of `get_thread_id` until both calls are running.
    barrier = threading.Barrier(2, timeout=SYNCHRONIZATION_TIMEOUT_SECONDS)

    def get_thread_id(item):
        barrier.wait()
        return threading.get_ident()

    thread_ids = map_in_parallel(get_thread_id, range(2))
    assert len(set(thread_ids)) == 2


@requires_multiple_cores
def test_map_in_parallel_keeps_order_when_first_item_finishes_late():
    last_item_started = threading.Event()

    def compute_square(item):
        if item == 0:
            assert last_item_started.wait(SYNCHRONIZATION_TIMEOUT_SECONDS)
        elif item == 9:
            last_item_started.set()
        return item**2

    assert map_in_parallel(compute_square, range(10)) == [item**2 for item in range(10)]


def test_map_in_parallel_raises_exception_of_worker_thread():
    with pytest.raises(ZeroDivisionError):
        map_in_parallel(lambda divisor: 1 / divisor, [2, 1, 0, 3])


@requires_multiple_cores
def test_map_in_parallel_raises_exception_of_first_failed_item_when_later_item_fails_earlier():
    later_item_failed = threading.Event()

    def raise_error(item):
        if item == 0:
            later_item_failed.wait(SYNCHRONIZATION_TIMEOUT_SECONDS)
        later_item_failed.set()
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"):
        map_in_parallel(raise_error, range(4))


@pytest.mark.parametrize(
    ("row_count", "task_name", "expected_sizes"),
    [(39, "", [39]), (40, "", [20, 20]), (100, "", [26, 26, 26, 22]), (100, "Task", [100])],
)
def test_map_batches_splits_single_batch_for_idle_workers(monkeypatch, row_count, task_name, expected_sizes):
    monkeypatch.setattr(parallel, "_get_worker_count", lambda: 4)
    batch_sizes = parallel.map_batches(lambda rows: len(range(row_count)[rows]), row_count, 100, task_name)
    assert batch_sizes == expected_sizes


@pytest.mark.parametrize("holds_gil", [False, True])
def test_map_in_parallel_reports_progress_of_every_item(holds_gil):
    progress_reports = []
    with use_progress_listener(lambda *report: progress_reports.append(report)):
        map_in_parallel(abs, range(3), "Task", holds_gil=holds_gil)
    assert progress_reports == [("Task", completed_count, 3) for completed_count in range(4)]


def test_map_in_parallel_runs_nested_map_in_calling_worker():
    def is_nested_map_serial(item):
        return set(map_in_parallel(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    assert map_in_parallel(is_nested_map_serial, range(2)) == [True, True]


@requires_multiple_cores
@parametrize_start_method
def test_map_in_parallel_runs_gil_bound_items_in_several_processes_and_keeps_order(start_method, tmp_path):
    script_report = json.loads(run_with_workers(SQUARE_ITEMS_SCRIPT, start_method, tmp_path).stdout)
    worker_pids = set(script_report["pids"])
    assert script_report["parent_pid"] not in worker_pids
    assert len(worker_pids) >= 2
    assert script_report["squares"] == [item**2 for item in range(100)]


@requires_multiple_cores
@parametrize_start_method
def test_map_in_parallel_raises_exception_of_worker_process(start_method):
    output = run_with_workers(RAISE_IN_WORKER_SCRIPT, start_method).stdout
    assert output, "the caller received no exception"
    script_report = json.loads(output)
    assert script_report["message"] == "invalid item"
    assert script_report["worker_pid"] != script_report["parent_pid"]


@requires_multiple_cores
@requires_fork
def test_train_with_forked_readers_matches_serial_model_and_names_bad_file(run_cli, tmp_path, monkeypatch):
    data_directory = tmp_path / "data"
    table_paths = write_dataset(make_dataset(4, subjects=9, takes=3, fps=8), data_directory)
    malformed_path = table_paths[70]
    malformed_path.write_text("")
    arguments = ["train", data_directory, "--skip-bad", "-o"]

    process = run_with_workers(RUN_COMMAND_SCRIPT, "fork", *arguments, tmp_path / "forked")
    # The empty file `table_paths[70]` is rejected without being opened, so no "worker opened" line names it. The lines
    # for the adjacent files show that worker processes read this part of the data set.
    assert f"worker opened {table_paths[69]}" in process.stdout
    assert f"worker opened {table_paths[71]}" in process.stdout
    assert malformed_path.name in process.stderr

    monkeypatch.setattr(parallel, "MIN_ITEMS_TO_FORK", math.inf)
    monkeypatch.setattr(parallel, "MIN_ITEMS_TO_SPAWN", math.inf)
    assert run_cli(*arguments, tmp_path / "serial").status == 0
    clips = make_dataset(4, subjects=1, takes=1).clips
    forked_probabilities = load_model(tmp_path / "forked").predict_proba(clips)
    serial_probabilities = load_model(tmp_path / "serial").predict_proba(clips)
    assert np.allclose(forked_probabilities, serial_probabilities, atol=1e-5)
