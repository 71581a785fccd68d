"""The rows of a covariance's root: their lengths, their directions, and a basis for them."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats

SINGULAR = 1e-13  # of a correlation matrix's root: below this, its rows are not independent
SAFE_SQUARE = 1e-250  # a larger sum of squares has lost nothing to underflow


class Basis(NamedTuple):
    """Orthonormal rows that span what some other rows do."""

    rows: Floats
    triangle: Floats  # the original rows, at unit length, are triangle @ rows
    lengths: Floats  # of the original rows

    def multiples(self) -> Floats:
        """Of the original rows, that make these."""
        return np.linalg.inv(self.triangle) / self.lengths

    def whiten(self, values: Floats) -> Floats:
        """From a value for each original row, one for each of these."""
        scaled = values / self.lengths
        return scaled if len(self.rows) == 1 else np.linalg.solve(self.triangle, scaled)


def row_lengths(rows: Floats) -> Floats:
    """Even where their squares are beyond float64, as for a tiny target and a huge feature."""
    squares = np.einsum("ij,ij->i", rows, rows)
    if all(SAFE_SQUARE < square < 1 / SAFE_SQUARE for square in squares.tolist()):
        return np.sqrt(squares)
    _, exponents = np.frexp(np.abs(rows).max(axis=1, initial=0))
    scales = np.ldexp(1.0, exponents)  # powers of two, so that no digit changes
    return np.linalg.norm(rows / scales[:, None], axis=1) * scales


def directions(rows: Floats) -> Floats:
    """Each row at unit length, or zero if it has none."""
    lengths = row_lengths(rows)
    return rows / np.where(lengths > 0, lengths, 1.0)[:, None]


def orthonormal_basis(rows: Floats) -> Basis | None:
    """None if there are no rows, or they are not independent."""
    lengths = row_lengths(rows)
    if not len(rows) or not lengths.all():
        return None
    unit_rows = rows / lengths[:, None]
    if len(rows) == 1:  # much quicker than a decomposition
        return Basis(rows=unit_rows, triangle=np.ones((1, 1)), lengths=lengths)
    columns, triangle = np.linalg.qr(unit_rows.T)
    if len(triangle) < len(rows) or np.abs(triangle.diagonal()).min() < SINGULAR:
        return None
    return Basis(rows=columns.T, triangle=triangle.T, lengths=lengths)
