"""Large decompositions on the device that a fit's rows are on.

They take and give NumPy matrices, so each solver is written once, and decides on the host.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats

if TYPE_CHECKING:
    from leastwise.core.devices.device import Device, DeviceArray

# A smaller matrix takes the host only milliseconds, which would not repay the two transfers.
DEVICE_FROM_WIDTH = 512

_working: ContextVar[Device | None] = ContextVar("device", default=None)


@contextmanager
def working_on(device: Device | None) -> Iterator[None]:
    """A context for a whole fit on this device, in which its large decompositions go there too."""
    token = _working.set(device)
    try:
        with device.computing() if device else nullcontext():
            yield
    finally:
        _working.reset(token)


def device_for(matrix: Floats) -> Device | None:
    """The device that should decompose this matrix, or None for the host."""
    return _working.get() if len(matrix) >= DEVICE_FROM_WIDTH else None


def cholesky_on(device: Device, gram: Floats) -> Floats | None:
    """The lower Cholesky factor, if there is one, laid out as LAPACK wants it."""
    lower = _lower_factor(device, gram)
    return None if lower is None else np.asfortranarray(device.download(lower))


def inverse_root_on(device: Device, gram: Floats) -> Floats | None:
    """The inverse of the upper Cholesky factor, if there is one.

    The standard has only a general inverse, but an upper triangle gives it nothing to pivot.
    """
    lower = _lower_factor(device, gram)
    return None if lower is None else device.download(device.xp.linalg.inv(lower.T))


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """A symmetric matrix's eigenvalues in rising order, and its eigenvectors."""
    device = device_for(matrix)
    if device is None:
        return np.linalg.eigh(matrix)
    values, vectors = device.xp.linalg.eigh(device.upload(matrix))
    return device.download(values), device.download(vectors)


def _lower_factor(device: Device, gram: Floats) -> DeviceArray | None:
    xp = device.xp
    try:
        lower = xp.linalg.cholesky(device.upload(gram))
    except getattr(xp.linalg, "LinAlgError", np.linalg.LinAlgError):
        return None
    # JAX and CuPy do not raise. They leave NaN, or a pivot that is not positive.
    return lower if device.download(xp.all(xp.linalg.diagonal(lower) > 0)) else None
