"""An on-disk cache of arrays, with least-recently-used eviction."""

import hashlib
import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from actionlet.core import Array
from actionlet.core.atomic import write_atomically
from actionlet.core.errors import InputError

# The size limit of each cache directory if the environment variable `ACTIONLET_CACHE_MB` is not set.
# In the cache of features computed from depth video, 2000 MB holds the features of about 25,000 clips.
DEFAULT_CACHE_LIMIT_MEGABYTES = 2000


def get_cache_directory(name: str) -> Path:
    """Return the directory of one cache, without creating it.

    Parameters
    ----------
    name
        The name of the cache, such as "depth".

    Returns
    -------
    Path
        A subdirectory of `ACTIONLET_CACHE`, or of the platform's user cache directory if that is not set.
    """
    return Path(os.environ.get("ACTIONLET_CACHE") or user_cache_path("actionlet")) / name


def get_cache_limit_bytes() -> int:
    """Return the size limit of each cache directory, from `ACTIONLET_CACHE_MB`. A limit of 0 disables caching."""
    limit_megabytes = os.environ.get("ACTIONLET_CACHE_MB", str(DEFAULT_CACHE_LIMIT_MEGABYTES))
    if not limit_megabytes.isdecimal():
        raise InputError(f"ACTIONLET_CACHE_MB must be a non-negative integer, got {limit_megabytes!r}.")
    return int(limit_megabytes) * 2**20


def load_or_compute(
    directory: Path, key: str, compute: Callable[[], list[Array]]
) -> tuple[list[Array], bool]:
    """Load the arrays cached under `key`, or compute and store them.

    A corrupt entry counts as a cache miss, and a failure to store the arrays is ignored.

    Parameters
    ----------
    directory
        The cache directory.
    key
        Text that identifies everything on which the arrays depend.
    compute
        Returns the arrays. It is called on a cache miss, and if caching is disabled.

    Returns
    -------
    arrays : list of ndarray
        The cached or computed arrays.
    is_cache_miss : bool
        Whether `directory` may have grown, so that `trim_cache` is needed. False if caching is disabled.
    """
    if not get_cache_limit_bytes():
        return compute(), False
    # The file is in NPZ format but has the suffix .arrays. If the cache is inside a data set's directory, a file named
    # .npz would be loaded as a recording.
    entry_path = directory / f"{hashlib.sha256(key.encode()).hexdigest()[:40]}.arrays"
    with (
        suppress(OSError, ValueError, EOFError, BadZipFile),
        np.load(io.BytesIO(entry_path.read_bytes())) as archive,
    ):
        arrays = list(archive.values())
        # Update the modification time, because `trim_cache` deletes the entries with the oldest time first.
        with suppress(OSError):
            entry_path.touch()
        return arrays, False
    arrays = compute()
    buffer = io.BytesIO()
    np.savez(buffer, *arrays)
    with suppress(InputError):
        write_atomically(entry_path, buffer.getvalue())
    return arrays, True


def trim_cache(directory: Path) -> None:
    """Delete the least recently used entries until the cache is within its size limit.

    Parameters
    ----------
    directory
        The cache directory. Files whose names start with "." are ignored, because they are the temporary files of
        `write_atomically`.
    """
    remaining_bytes = get_cache_limit_bytes()
    with suppress(OSError):
        file_stats = {path: path.stat() for path in directory.glob("[!.]*")}
        for path in sorted(file_stats, key=lambda path: -file_stats[path].st_mtime_ns):
            remaining_bytes -= file_stats[path].st_size
            if remaining_bytes < 0:
                path.unlink()
