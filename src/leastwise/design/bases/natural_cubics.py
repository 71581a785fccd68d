"""From a spline's knots to the cubic that each column of R's `splines::ns` is, piece by piece.

Its columns are combinations of the B-splines, but for the first, that have no curvature at either
boundary. Entries that are zero in theory are zero exactly, so that no column is made of rounding.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers

ORDER = 4  # the coefficients of a cubic


def natural_cubics(knots: Floats) -> Floats:
    """Pieces × columns × powers of the distance from the piece's knot, with a line at each end."""
    padded = np.concatenate([knots[:1].repeat(ORDER - 1), knots, knots[-1:].repeat(ORDER - 1)])
    starts = np.flatnonzero(np.diff(padded) > 0)
    inner = _b_splines(padded, starts)
    last_width = knots[-1] - padded[starts[-1]]

    below = inner[0] * [1, 1, 0, 0]
    above = np.zeros_like(below)
    above[-1, 0] = 1.0
    above[-2:, 1] = np.array([-3.0, 3.0]) / last_width

    curvatures = np.zeros((len(below), 2))  # halved, at each boundary
    curvatures[:, 0] = inner[0, :, 2]
    curvatures[-3:, 1] = inner[-1, -3:, 2] + 3 * last_width * inner[-1, -3:, 3]
    pieces = np.array([below, *inner, above])
    return np.einsum("pbk,bc->pck", pieces[:, 1:], _null_space(curvatures[1:]))


def _b_splines(padded: Floats, starts: Integers) -> Floats:
    """From each of these knots to the next, each B-spline's cubic (Cox and de Boor)."""
    origins = padded[starts, None, None]
    splines = np.zeros((len(starts), len(padded) - 1, ORDER))
    splines[np.arange(len(starts)), starts, 0] = 1.0
    for degree in range(1, ORDER):
        lows = padded[:-degree, None]
        highs = padded[degree:, None]
        shares = splines / np.where(highs > lows, highs - lows, np.inf)
        times_offset = shares[..., np.arange(ORDER) - 1]  # the highest power is still zero
        rising = (origins - lows) * shares + times_offset
        falling = (highs - origins) * shares - times_offset
        splines = rising[:, :-1] + falling[:, 1:]
    return splines


def _null_space(constraints: Floats) -> Floats:
    """What is orthogonal to these columns, by the very reflections that R's `qr` would choose."""
    size, count = constraints.shape
    reflected = np.hstack([constraints / np.abs(constraints).max(axis=0), np.eye(size)])
    for at in range(count):
        normal = reflected[at:, at] / np.linalg.norm(reflected[at:, at])
        if normal[0] < 0:
            normal = -normal
        normal[0] += 1
        reflected[at:] -= np.outer(normal, normal @ reflected[at:] / normal[0])
    return reflected[count:, count:].T
