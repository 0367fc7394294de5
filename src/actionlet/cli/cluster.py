"""The --scheduler option, which runs a command's parallel work on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from actionlet.core.errors import InputError, import_optional_dependency

# The time to wait for the scheduler to accept a connection.
_CONNECT_TIMEOUT_SECONDS = 10

SchedulerOption = Annotated[
    str | None,
    Parameter(help="The address of a Dask scheduler. Its workers must have the data at the same path."),
]


@contextmanager
def use_cluster(address: str | None, dataset_path: Path) -> Iterator[Path]:
    """Run joblib's parallel work on a Dask cluster inside the context.

    Parameters
    ----------
    address
        The scheduler's address. With None, the work stays on this machine.
    dataset_path
        The path of the data set.

    Yields
    ------
    Path
        `dataset_path`, made absolute for a cluster, whose workers may have another working directory.
    """
    if address is None:
        yield dataset_path
        return
    from joblib import parallel_config

    distributed = import_optional_dependency("distributed", "cluster", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {address}. Check --scheduler.") from error
    with client, parallel_config("dask", n_jobs=-1):
        yield dataset_path.absolute()
