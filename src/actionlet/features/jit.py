"""Just-in-time compilation of pixel loops. Importing numba is slow, so only depth processing imports this module."""

from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function with numba, and cache its machine code on disk if possible.

    Caching is skipped if neither the installation directory nor the home directory is writable.

    Parameters
    ----------
    function
        Function that numba can compile in nopython mode.

    Returns
    -------
    callable
        The compiled function. It releases the GIL, and handles division by zero as NumPy does.
    """
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:
        return numba.njit(function, nogil=True, error_model="numpy")
