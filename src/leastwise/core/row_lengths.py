"""The lengths and directions of a matrix's rows, whether or not it is compact."""

from typing import overload

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import AnyRows, CompactRows

SAFE_SQUARE = 1e-250  # a larger sum of squares has lost nothing to underflow


def squared_lengths(rows: AnyRows) -> Floats:
    """Each row's sum of squares."""
    if isinstance(rows, CompactRows):
        return rows.squared_lengths()
    return np.einsum("ij,ij->i", rows, rows)


def row_lengths(rows: AnyRows) -> Floats:
    """Even where their squares are beyond float64, as for a tiny target and a huge feature."""
    if isinstance(rows, CompactRows):
        return _scaled_lengths(rows, rows.bounds())
    squares = squared_lengths(rows)
    lengths = np.sqrt(squares)
    extreme = [
        at
        for at, square in enumerate(squares.tolist())
        if not SAFE_SQUARE < square < 1 / SAFE_SQUARE
    ]
    if extreme:
        chosen = rows[extreme]
        lengths[extreme] = _scaled_lengths(chosen, np.abs(chosen).max(axis=1, initial=0))
    return lengths


def _scaled_lengths(rows: AnyRows, sizes: Floats) -> Floats:
    _, exponents = np.frexp(sizes)
    scales = np.ldexp(1.0, exponents)  # powers of two, so that no digit changes
    return np.sqrt(squared_lengths(rows / scales[:, None])) * scales


@overload
def directions(rows: Floats) -> Floats: ...


@overload
def directions(rows: CompactRows) -> CompactRows: ...


def directions(rows: AnyRows) -> AnyRows:
    """Each row at unit length, or zero if it has none."""
    lengths = row_lengths(rows)
    return rows / np.where(lengths > 0, lengths, 1.0)[:, None]
