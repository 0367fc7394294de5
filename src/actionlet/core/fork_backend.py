"""A joblib backend whose workers are forked, so that they start with every module already imported.

joblib's own process backends first launch new Python interpreters, either as the workers or as the helper process that
tracks shared resources. That start-up adds 0.3 to 0.5 s, which this backend avoids.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.process import BaseProcess
from typing import Any, cast

from joblib import ParallelBackendBase


def can_fork() -> bool:
    """Return whether this process can safely fork workers."""
    # Forking is unsafe while other threads run: a lock that one of those threads holds stays locked forever in the
    # child, which does not inherit the thread. Forking is also unsafe on macOS, whose system libraries do not support
    # it. `multiprocessing` does not allow a daemon process to have children.
    is_single_threaded = threading.active_count() == 1
    return sys.platform == "linux" and is_single_threaded and not multiprocessing.current_process().daemon


class ForkBackend(ParallelBackendBase):
    """A joblib backend that runs calls in a `ProcessPoolExecutor`. Its methods override `ParallelBackendBase`."""

    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Return `n_jobs`, which must be positive."""
        return n_jobs

    def configure(self, n_jobs: int = 1, *args: Any, **kwargs: Any) -> int:
        """Fork `n_jobs` workers, and return their number."""
        self._executor = ProcessPoolExecutor(n_jobs, multiprocessing.get_context("fork"), _initialize_worker)
        # The executor forks its workers on the first `submit`, so submit a no-op, `int()`, now. Forking must happen
        # before any other thread starts, such as the thread of a progress bar.
        self._executor.submit(int)
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        """Schedule `func`, and pass its future to `callback` when it completes."""
        future = self._executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        """Return the result of a completed `future`, or raise its exception."""
        return future.result()

    def terminate(self) -> None:
        """Cancel pending calls, and wait for the workers to exit."""
        self._executor.shutdown(cancel_futures=True)


def _initialize_worker() -> None:
    """Make this worker ignore SIGINT (Ctrl-C), which the parent process handles, and exit when the parent exits."""

    def exit_after_parent() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_after_parent, daemon=True).start()
