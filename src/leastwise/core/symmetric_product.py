"""BLAS's product of a matrix with itself, added in place and free of the interpreter's lock.

NumPy's cannot add to a matrix, and fills in the other triangle each time. SciPy's Python wrapper
holds the lock. So this calls the routine that SciPy exports for compiled code.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_blas

from leastwise.core.arrays import Floats

ARGUMENT_COUNT = 10  # of ?syrk, all of them pointers
MIRROR_ROWS = 64  # a band of so many rows stays in cache while it is transposed


def add_lower_square(sums: Floats, rows: Floats) -> None:
    """sums += rowsᵀ rows, on and below the diagonal. Both are float64, or both float32."""
    count, width = rows.shape
    assert sums.shape == (width, width)
    assert sums.dtype == rows.dtype
    assert sums.flags.c_contiguous
    assert rows.flags.forc
    # Fortran sees a row-major array as its transpose, and so its lower triangle as the upper.
    is_row_major = rows.flags.c_contiguous
    one = np.ones(1, sums.dtype)
    _routine({np.float64: "dsyrk", np.float32: "ssyrk"}[sums.dtype.type])(
        b"U",
        b"N" if is_row_major else b"T",
        _integer(width),
        _integer(count),
        one.ctypes.data,
        rows.ctypes.data,
        _integer(width if is_row_major else count),
        one.ctypes.data,
        sums.ctypes.data,
        _integer(width),
    )


def mirror_lower(sums: Floats) -> None:
    """Copy the lower triangle to the upper, which holds zeros."""
    for start in range(0, len(sums), MIRROR_ROWS):
        band = slice(start, start + MIRROR_ROWS)
        sums[:start, band] = sums[band, :start].T
        sums[band, band] += np.tril(sums[band, band], -1).T


def _integer(value: int) -> object:
    """A pointer to the value. Little-endian, it reads the same to a BLAS of 64-bit integers."""
    return (ctypes.c_int * 2)(value, 0)


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = cython_blas.__pyx_capi__[name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * ARGUMENT_COUNT)(address)
