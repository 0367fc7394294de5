"""Tests of `--scheduler`, on a local Dask cluster of two worker processes."""

import os
import signal
import threading

import pytest
from distributed import Client, LocalCluster

from actionlet.datasets.synthetic import make_dataset, write_dataset

# `kill_worker_during_evaluation` waits until the scheduler has received this many tasks, so that the worker is killed
# while the evaluation is running.
TASK_COUNT_BEFORE_KILL = 20


@pytest.fixture
def evaluate_arguments(tmp_path, monkeypatch):
    """Write a depth data set, and return the command that evaluates it with the cache disabled."""
    monkeypatch.setenv("ACTIONLET_CACHE_MB", "0")
    dataset = make_dataset(["lift ball", "lift tray", "push"], subjects=5, takes=1, depth=True, fps=8)
    write_dataset(dataset, tmp_path)
    return "evaluate", tmp_path, "--protocol", "all-halves", "--json"


@pytest.fixture
def client(evaluate_arguments):
    """Start a cluster after `evaluate_arguments` has set the environment that its workers inherit."""
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def get_executed_task_counts(client):
    """Return the number of tasks that each worker has executed."""
    return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def assert_results_match(cluster_result, local_result):
    expected_calibration_error = pytest.approx(local_result["calibration_error"], abs=1e-6)
    assert cluster_result == local_result | {"calibration_error": expected_calibration_error}


def test_evaluate_on_cluster_uses_every_worker_and_matches_local_result(run_cli, evaluate_arguments, client):
    [local_result] = run_cli(*evaluate_arguments).json
    assert get_executed_task_counts(client) == [0, 0]
    [cluster_result] = run_cli(*evaluate_arguments, "--scheduler", client.cluster.scheduler_address).json
    assert min(get_executed_task_counts(client)) > 0
    assert_results_match(cluster_result, local_result)


def test_evaluate_on_cluster_matches_local_result_when_worker_is_killed(run_cli, evaluate_arguments, client):
    [local_result] = run_cli(*evaluate_arguments).json
    worker_pid = next(iter(client.run(os.getpid).values()))
    evaluation_finished = threading.Event()
    worker_killed = threading.Event()

    def kill_worker_during_evaluation():
        while not evaluation_finished.wait(0.01):
            if client.cluster.scheduler.n_tasks >= TASK_COUNT_BEFORE_KILL:
                os.kill(worker_pid, signal.SIGKILL)
                worker_killed.set()
                return

    kill_thread = threading.Thread(target=kill_worker_during_evaluation)
    kill_thread.start()
    try:
        [cluster_result] = run_cli(*evaluate_arguments, "--scheduler", client.cluster.scheduler_address).json
        assert worker_killed.is_set()
    finally:
        evaluation_finished.set()
        kill_thread.join()
    assert_results_match(cluster_result, local_result)
