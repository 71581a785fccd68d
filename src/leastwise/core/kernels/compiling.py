"""How kernels are compiled: once, cached on disk, and free of the interpreter's lock."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numpy.typing import DTypeLike

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sparse_columns import SparseColumns

F = TypeVar("F", bound=Callable[..., object])

# The starts, columns and values of `SparseColumns`, as a plain tuple for numba.
SparseArrays: TypeAlias = tuple[Integers, Integers, Floats]

_OPTIONS = {
    "error_model": "numpy",  # no test for zero before each division
    "no_cfunc_wrapper": True,  # nothing calls them from C
    # Kernels allocate nothing, so they need no reference counts. Those are atomic, and stall
    # threads that share an array.
    "_nrt": False,
}


def kernel(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile a function that Python calls. numba takes its types from each call's arguments."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        compiled._cache = _KernelCache(function)
    return compiled


class _KernelCache(FunctionCache):
    """numba's cache on disk, which loads a kernel without first setting the compiler up.

    That would take longer than importing numba. Of all it sets up, compiled code needs only the
    allocator, which kernels never call.
    """

    def load_overload(self, signature: object, target_context: object) -> object:
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, target_context)
        except AttributeError:  # both methods are private, so a later numba may lack them
            return super().load_overload(signature, target_context)


def step(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile a function that only kernels call, in half the time, with no entry from Python."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: Callable[..., object]) -> Callable[..., Any]:
    """A `step` that becomes part of its caller, so that loops of a known length are unrolled."""
    return numba.njit(
        function,
        no_cpython_wrapper=True,
        forceinline=True,
        pipeline_class=_OptimisedLater,
        **_OPTIONS,
    )


class _OptimisedLater(Compiler):
    """Leaves a function to be optimised with its caller, which saves doing so at every level.

    Alone, its loops would be arranged for long runs, and could no longer be unrolled. A numba that
    names this stage otherwise just optimises as usual.
    """

    def define_pipelines(self) -> object:
        library = self.state.targetctx.codegen().create_library(self.state.func_id.func_qualname)
        library.enable_object_caching()
        library._optimize_final_module = lambda: None
        self.state.library = library
        return super().define_pipelines()


def named(name: str, function: F) -> F:
    """Give a closure a name of its own.

    Cached code links by name, so of two closures of one definition, one might run for the other.
    """
    function.__name__ = name
    function.__qualname__ = name
    return function


def read_only(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A view that compiles alike whether or not the caller's array may be written.

    Given a dtype, it is also contiguous and of that dtype, which may take a copy.
    """
    if dtype is not None:
        array = np.ascontiguousarray(array, dtype)
    view = array.view()
    view.setflags(write=False)
    return view


def sparse_arguments(sparse: SparseColumns) -> SparseArrays:
    """Sparse columns in the one set of types that kernels are compiled for."""
    return (
        read_only(sparse.starts, np.int64),
        read_only(sparse.columns, np.int32),
        read_only(sparse.values, np.float64),
    )
