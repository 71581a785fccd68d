"""How kernels are compiled: once, cached on disk, and free of the interpreter's lock."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from leastwise.core.sparse_columns import SparseColumns

# Kernels allocate nothing, so they need no reference counts: those are atomic, and stall threads that share an array.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, nogil=True, **_OPTIONS)


def step(function: Callable[..., Any]) -> Any:
    """For what only kernels call: with no entry from Python, it compiles in half the time."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def named(name: str, function: Any) -> Any:
    """For closures of one definition. Cached code links by name, so each needs its own, or one may run for another."""
    function.__name__ = function.__qualname__ = name
    return function


def read_only(array: Any, dtype: Any = None) -> Any:
    """A view that compiles alike whether or not the caller's array may be written. A dtype makes it packed."""
    view = (array if dtype is None else np.ascontiguousarray(array, dtype)).view()
    view.setflags(write=False)
    return view


def sparse_arguments(sparse: SparseColumns) -> tuple[Any, Any, Any]:
    return (
        read_only(sparse.starts, np.int64),
        read_only(sparse.columns, np.int32),
        read_only(sparse.values, np.float64),
    )
