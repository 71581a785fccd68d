"""The rows of a covariance's root: their lengths, their directions, and a basis for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.triangular import solve_upper

SINGULAR = 1e-13  # of a correlation matrix's root: below this, its rows are not independent
SAFE_SQUARE = 1e-250  # a larger sum of squares has lost nothing to underflow
LONGEST_TAIL = 1e3  # shrinking a longer one would cancel more than three digits


class DecomposedBasis(NamedTuple):
    """Orthonormal rows that span what some other rows do."""

    rows: Floats
    triangle: Floats  # the original rows, at unit length, are triangle @ rows
    lengths: Floats  # of the original rows

    def multiples(self) -> Floats:
        """Of the original rows, that make these."""
        return np.linalg.inv(self.triangle) / self.lengths

    def whiten(self, values: Floats) -> Floats:
        """From a value, or a row of them, for each original row, one for each of these."""
        scaled = (values.T / self.lengths).T
        return scaled if len(self.rows) == 1 else np.linalg.solve(self.triangle, scaled)

    def project(self, vectors: Floats) -> Floats:
        """rows @ vectors.T"""
        return self.rows @ vectors.T


@dataclass(frozen=True)
class TriangularBasis:
    """The same for rows [0, T, T E] with T upper triangular, as one term has in a classical root.

    The basis is (I + E Eᵀ)^-½ [0, I, E]. E is narrow, so nothing here takes the cube of the rows.
    """

    start: int  # T's first column
    triangle: Floats  # T
    tail: Floats  # E
    axes: Floats  # its left singular vectors
    sizes: Floats  # its singular values

    @classmethod
    def of(cls, rows: Floats, lengths: Floats) -> "TriangularBasis | None":
        """None if the rows have another form, or a decomposition would be more accurate."""
        firsts = (rows != 0).argmax(axis=1)
        if (np.diff(firsts) != 1).any():
            return None
        start = int(firsts[0])
        _, triangle, later = np.split(rows, [start, start + len(rows)], axis=1)
        if np.abs(triangle.diagonal() / lengths).min() < SINGULAR:
            return None
        tail = solve_upper(triangle, later) if later.size else later
        axes, sizes, _ = np.linalg.svd(tail, full_matrices=False)
        if sizes.max(initial=0) > LONGEST_TAIL:
            return None
        return cls(start=start, triangle=triangle, tail=tail, axes=axes, sizes=sizes)

    @cached_property
    def rows(self) -> Floats:
        count = len(self.tail)
        return self._shrunk(np.hstack([np.zeros((count, self.start)), np.eye(count), self.tail]))

    def multiples(self) -> Floats:
        return self.whiten(np.eye(len(self.tail)))

    def whiten(self, values: Floats) -> Floats:
        return self._shrunk(solve_upper(self.triangle, values))

    def project(self, vectors: Floats) -> Floats:
        _, own, later = np.split(vectors.T, [self.start, self.start + len(self.tail)])
        return self._shrunk(own + self.tail @ later if later.size else own)

    def _shrunk(self, values: Floats) -> Floats:
        """(I + E Eᵀ)^-½ @ values"""
        if not len(self.sizes):
            return values
        changes = 1 / np.hypot(1, self.sizes) - 1
        return values + (self.axes * changes) @ (self.axes.T @ values)


Basis = DecomposedBasis | TriangularBasis


def project_on_each(bases: list[Basis], vectors: Floats) -> list[Floats]:
    """Each one's `project`. Small bases share one product, which reads the vectors once."""
    small = [basis.rows for basis in bases if isinstance(basis, DecomposedBasis)]
    if len(small) < 2:
        return [basis.project(vectors) for basis in bases]
    ends = np.cumsum([len(rows) for rows in small])
    of_small = iter(np.split(np.vstack(small) @ vectors.T, ends[:-1]))
    return [
        next(of_small) if isinstance(basis, DecomposedBasis) else basis.project(vectors)
        for basis in bases
    ]


def squared_lengths(rows: Floats) -> Floats:
    """Of whitened rows, these are their leverages."""
    return np.einsum("ij,ij->i", rows, rows)


def row_lengths(rows: Floats) -> Floats:
    """Even where their squares are beyond float64, as for a tiny target and a huge feature."""
    squares = squared_lengths(rows)
    lengths = np.sqrt(squares)
    extreme = [
        at
        for at, square in enumerate(squares.tolist())
        if not SAFE_SQUARE < square < 1 / SAFE_SQUARE
    ]
    if extreme:
        lengths[extreme] = _scaled_lengths(rows[extreme])
    return lengths


def _scaled_lengths(rows: Floats) -> Floats:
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
    if len(rows) >= FEWEST_LEVELS and (basis := TriangularBasis.of(rows, lengths)):
        return basis
    unit_rows = rows / lengths[:, None]
    if len(rows) == 1:  # much quicker than a decomposition
        return DecomposedBasis(rows=unit_rows, triangle=np.ones((1, 1)), lengths=lengths)
    columns, triangle = np.linalg.qr(unit_rows.T)
    if len(triangle) < len(rows) or np.abs(triangle.diagonal()).min() < SINGULAR:
        return None
    return DecomposedBasis(rows=columns.T, triangle=triangle.T, lengths=lengths)
