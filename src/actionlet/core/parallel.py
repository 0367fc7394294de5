"""Mapping a function over many items: in threads, or through joblib in processes or on a cluster."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import cache, partial
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed
from joblib.parallel import LokyBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from actionlet.core import Array
from actionlet.core.fork_backend import ForkBackend, can_fork
from actionlet.core.progress import track_progress

# The maximum number of worker threads or processes. Each worker may hold an entire depth video, so this limit bounds
# the memory use.
MAX_WORKER_COUNT = 8
# The minimum item counts for which `map_in_parallel` starts worker processes, by forking or, if `can_fork` is false, by
# spawning new interpreters, which is slower. With fewer items, starting the processes takes more time than they save.
# Both thresholds were measured by loading data sets on two cores.
MIN_ITEMS_TO_FORK = 100
MIN_ITEMS_TO_SPAWN = 3000
# The number of items that are sent to a forked worker in one message. Larger batches reduce the inter-process
# communication overhead, and smaller batches distribute the items more evenly among the workers.
FORK_BATCH_SIZE = 8
# The minimum number of rows of a square matrix for which `allow_blas_threads` lets BLAS (the linear algebra library)
# use several threads. BLAS threads busy-wait after each call, and for a smaller matrix that wait takes more CPU time
# than the operation itself.
MIN_THREADED_BLAS_ORDER = 3000
# The minimum number of elements of the right matrix for which `multiply_in_parallel` uses threads. A product of this
# size takes about 2 ms, and starting the threads takes about 0.5 ms.
MIN_THREADED_PRODUCT_SIZE = 2_000_000
# `map_batches` makes batches down to this fraction of their target size, if some workers would otherwise be idle. In
# smaller batches, starting the threads and waiting for the global interpreter lock take more time than is saved.
MIN_BATCH_FRACTION = 0.2

_thread_state = threading.local()


def map_in_parallel[T, R](
    function: Callable[[T], R], items: Sequence[T], task_name: str = "", *, holds_gil: bool = False
) -> list[R]:
    """Apply `function` to each item in parallel. A call made from a worker runs serially.

    Parameters
    ----------
    function
        Must be picklable if `holds_gil` is true.
    items
        The arguments, one for each call.
    task_name
        The title under which progress is reported, or "" for a short task. With "", no progress is reported and any
        backend set by `joblib.parallel_config` is ignored, because sending the items to that backend would take longer
        than processing them locally.
    holds_gil
        Whether `function` is mostly Python code, such as text parsing. Such code holds the global interpreter lock
        (GIL), so it runs in parallel only in separate processes, not in threads.

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    if len(items) < 2 or _is_in_worker():
        return [function(item) for item in items]
    uses_configured_backend = bool(task_name) and has_configured_backend()
    if uses_configured_backend or holds_gil:
        if uses_configured_backend:
            joblib_runner, call_worker = Parallel(return_as="generator"), _call_as_cluster_worker
        else:
            joblib_runner, call_worker = _make_process_runner(len(items)), _call_as_worker
        results = joblib_runner(delayed(call_worker)(function, item) for item in items)
        return list(_track_if_named(results, task_name, len(items)))
    with open_thread_pool() as map_in_threads:
        return list(_track_if_named(map_in_threads(function, items), task_name, len(items)))


@contextmanager
def open_thread_pool() -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]]:
    """Start worker threads that serve many short maps. In a worker, the maps run serially instead.

    Yields
    ------
    callable
        A function with the interface of the built-in `map`. Its result must be consumed inside the context.
    """
    if _is_in_worker():
        yield map
        return
    # Use `ThreadPoolExecutor` instead of joblib's threading backend. That backend polls for results every 10 ms, and a
    # map often needs less than 10 ms for all of its items.
    caller_context = copy_context()

    def call_in_context(function: Callable[[Any], Any], item: Any) -> Any:
        """Call `function` as a worker, with the context variables of the thread that opened the pool."""
        return caller_context.copy().run(_call_as_worker, function, item)

    # The calling thread is one of the workers.
    thread_count = _get_worker_count() - 1
    with limit_blas_to_one_thread(), ThreadPoolExecutor(thread_count or 1) as thread_pool:
        map_items = partial(_map_with_calling_thread, thread_pool) if thread_count else map
        yield lambda function, items: map_items(partial(call_in_context, function), list(items))


def _map_with_calling_thread[T, R](
    thread_pool: ThreadPoolExecutor, function: Callable[[T], R], items: Sequence[T]
) -> Iterator[R]:
    """Yield the results in order. While the next one is pending, process items that `thread_pool` has not started."""
    futures = [thread_pool.submit(function, item) for item in items]
    unchecked_indices = iter(range(len(items)))
    try:
        for result_index in range(len(items)):
            while not futures[result_index].done() and (index := next(unchecked_indices, None)) is not None:
                if futures[index].cancel():
                    futures[index] = _call_into_future(function, items[index])
            yield futures[result_index].result()
    finally:
        for future in futures:
            future.cancel()


def _call_into_future[T, R](function: Callable[[T], R], item: T) -> Future[R]:
    """Call `function` in this thread, and store its result or exception, so that the first failed item raises."""
    future: Future[R] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:
        future.set_exception(error)
    return future


def has_configured_backend() -> bool:
    """Return whether `joblib.parallel_config` has selected a backend, such as a cluster, for `map_in_parallel`."""
    return not isinstance(get_active_backend()[0], LokyBackend)


def _make_process_runner(item_count: int) -> Parallel:
    """Return a `joblib.Parallel` that runs `item_count` calls in worker processes.

    The calls run serially instead if `item_count` is below `MIN_ITEMS_TO_FORK` or, where `can_fork` is false, below
    `MIN_ITEMS_TO_SPAWN`.
    """
    worker_count = _get_worker_count()
    if item_count >= MIN_ITEMS_TO_FORK and worker_count > 1 and can_fork():
        return Parallel(worker_count, ForkBackend(), return_as="generator", batch_size=FORK_BATCH_SIZE)
    return Parallel(worker_count if item_count >= MIN_ITEMS_TO_SPAWN else 1, return_as="generator")


def _track_if_named[T](items: Iterable[T], task_name: str, item_count: int) -> Iterable[T]:
    """Report the progress of iterating over `items`, unless `task_name` is empty."""
    return track_progress(items, task_name, item_count) if task_name else items


def map_batches[R](
    function: Callable[[slice], R], row_count: int, batch_size: int, task_name: str = ""
) -> list[R]:
    """Apply `function` to consecutive batches of rows in parallel.

    Parameters
    ----------
    function
        Receives the slice that selects one batch.
    row_count
        The total number of rows.
    batch_size
        The target number of rows in a batch. It is reduced so that the workers get equal numbers of batches, and
        then rounded up to an even number. Fewer rows than that are split only as `MIN_BATCH_FRACTION` allows.
    task_name
        As for `map_in_parallel`.

    Returns
    -------
    list
        The result for each batch, in row order.
    """
    # A named task has long items, whose own maps use all workers if there is only one batch.
    min_batch_size = batch_size if task_name else math.ceil(MIN_BATCH_FRACTION * batch_size)
    if row_count <= batch_size and (row_count < 2 * min_batch_size or _is_in_worker()):
        return [function(slice(None))]
    worker_count = _get_worker_count()
    batch_count = math.ceil(row_count / (batch_size * worker_count)) * worker_count
    if row_count <= batch_size:
        batch_count = min(batch_count, row_count // min_batch_size)
    # Round the batch size up to an even number, for a `function` that multiplies its batch by a matrix. BLAS (the
    # linear algebra library) processes an even number of rows at a time, so an odd batch size leaves a partial block.
    balanced_batch_size = math.ceil(row_count / (2 * batch_count)) * 2
    batch_slices = [
        slice(start, start + balanced_batch_size) for start in range(0, row_count, balanced_batch_size)
    ]
    return map_in_parallel(function, batch_slices, task_name)


def make_partitions(index_count: int) -> list[slice]:
    """Split a range of indices into consecutive parts, one per worker.

    Parameters
    ----------
    index_count
        The length of the range. It must be positive.

    Returns
    -------
    list of slice
        The parts, in index order.
    """
    partition_size = math.ceil(index_count / _get_worker_count())
    return [slice(start, start + partition_size) for start in range(0, index_count, partition_size)]


def multiply_in_parallel(left_matrix: Array, right_matrix: Array) -> Array:
    """Compute `left_matrix @ right_matrix`, with one block of columns per worker if `right_matrix` is large.

    Parameters
    ----------
    left_matrix
        Shape (n_rows, n).
    right_matrix
        Shape (n, n_columns).

    Returns
    -------
    ndarray
        Shape (n_rows, n_columns).
    """
    if right_matrix.size < MIN_THREADED_PRODUCT_SIZE:
        return left_matrix @ right_matrix
    column_blocks = map_in_parallel(
        lambda columns: left_matrix @ right_matrix[:, columns], make_partitions(right_matrix.shape[1])
    )
    return np.concatenate(column_blocks, axis=1)


def limit_blas_to_one_thread() -> AbstractContextManager[object]:
    """Return a context manager that limits BLAS to one thread, for work that is already parallel.

    Idle BLAS threads busy-wait, which takes CPU time from the workers.
    """
    if _is_in_worker():
        return nullcontext()
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


def allow_blas_threads(matrix_order: int) -> AbstractContextManager[object]:
    """Let BLAS use all available cores, up to `MAX_WORKER_COUNT`, for an operation on a large square matrix.

    Parameters
    ----------
    matrix_order
        The number of rows of the matrix.

    Returns
    -------
    context manager
        The context manager has no effect if `matrix_order` is below `MIN_THREADED_BLAS_ORDER`, or in a worker of
        `map_in_parallel`, because the other workers already use the other cores.
    """
    if matrix_order < MIN_THREADED_BLAS_ORDER or _is_in_worker():
        return nullcontext()
    return _get_threadpool_controller().limit(limits=_get_worker_count(), user_api="blas")


def _is_in_worker() -> bool:
    """Return whether the current thread is processing an item of `map_in_parallel`."""
    return getattr(_thread_state, "is_worker", False)


def _call_as_worker[T, R](function: Callable[[T], R], item: T) -> R:
    """Call `function` with the current thread marked as a worker, so that nested maps run serially."""
    _thread_state.is_worker = True
    try:
        return function(item)
    finally:
        _thread_state.is_worker = False


def _call_as_cluster_worker[T, R](function: Callable[[T], R], item: T) -> R:
    """Call `function` through `_call_as_worker`, with BLAS limited to one thread.

    The limit is set here because a limit set by the caller of `map_in_parallel` does not apply in another process.
    """
    with limit_blas_to_one_thread():
        return _call_as_worker(function, item)


@cache
def _get_worker_count() -> int:
    """Return the number of available cores, up to `MAX_WORKER_COUNT`."""
    return min(cpu_count(), MAX_WORKER_COUNT)


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    """Return a cached controller of the native thread pools."""
    return ThreadpoolController()
