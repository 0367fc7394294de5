"""Progress reporting for long loops. Nothing is reported unless a caller installs a listener."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A listener receives the task name, the number of completed items and the total number of items.
ProgressListener = Callable[[str, int, int], None]

_current_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


@contextmanager
def use_progress_listener(listener: ProgressListener | None) -> Iterator[None]:
    """Install a progress listener for the duration of a `with` block.

    Parameters
    ----------
    listener
        Called with `(task_name, completed_count, total_count)` for each step. None disables reporting.
    """
    token = _current_listener.set(listener)
    try:
        yield
    finally:
        _current_listener.reset(token)


def track_progress[T](items: Iterable[T], task_name: str, total_count: int) -> Iterator[T]:
    """Iterate over `items`, and report progress to the current listener.

    Parameters
    ----------
    items
        The items of the loop.
    task_name
        The title under which progress is reported.
    total_count
        The number of items, which may be an estimate.

    Yields
    ------
    object
        Each item, unchanged.
    """
    listener = _current_listener.get()
    if listener is None:
        yield from items
        return
    listener(task_name, 0, total_count)
    try:
        for completed_count, item in enumerate(items, 1):
            yield item
            # A listener treats `completed_count == total_count` as the end of the task. `total_count` may be an
            # underestimate, so that call is left to the `finally` block, which runs when the loop ends.
            if completed_count < total_count:
                listener(task_name, completed_count, total_count)
    finally:
        listener(task_name, total_count, total_count)
