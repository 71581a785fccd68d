"""Orthonormal bases for some rows of a covariance's root, as joint tests need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.compact_rows import AnyRows, CompactRows, as_matrix, times_transposed
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.row_lengths import row_lengths
from leastwise.core.triangular import solve_upper

DEPENDENT_BELOW = 1e-13  # what is left of a row of unit length, once the others are taken out
LONGEST_TAIL = 1e3  # shrinking a longer one would cancel more than three digits
LEAST_PIVOT = 1e-3  # of its row's length: dividing by a smaller entry would cost three digits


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
    """A basis for rows [0, T, T E] with T upper triangular, as one term has in a classical root.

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
        if np.abs(triangle.diagonal() / lengths).min() < DEPENDENT_BELOW:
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


@dataclass(frozen=True)
class CompactBasis:
    """A basis for compact rows of a root.

    A pivot is a row with a sizeable entry. Divided by their entries, the rows are S = P + L A,
    where P has a single one in each pivot's row. Combinations that are orthogonal to L, and to A's
    columns at those ones, are orthonormal already. The few others are `coupled`, and only they are
    decomposed.
    """

    scaled: CompactRows
    scales: Floats
    is_pivot: Mask  # the other rows are divided by their lengths, and are all coupled
    coupled: Floats  # orthonormal columns, each with a multiple for each scaled row
    of_coupled: DecomposedBasis

    @classmethod
    def of(cls, rows: CompactRows, lengths: Floats) -> "CompactBasis | None":
        """None if the rows are not independent."""
        is_pivot = are_pivots(rows, lengths)
        scales = np.where(is_pivot, rows.entries, lengths)
        scaled = rows / scales[:, None]
        coupled = coupled_combinations(scaled, is_pivot)
        coupled_rows = coupled.T @ scaled
        coupled_lengths = row_lengths(coupled_rows)
        if coupled_lengths.min() < DEPENDENT_BELOW:
            return None
        of_coupled = _decomposed(coupled_rows, coupled_lengths)
        if of_coupled is None:
            return None
        return cls(
            scaled=scaled, scales=scales, is_pivot=is_pivot, coupled=coupled, of_coupled=of_coupled
        )

    @cached_property
    def rows(self) -> CompactRows:
        pivots = self.scaled.entries_only() * self.is_pivot[:, None]
        return pivots.plus(self.coupled, self.of_coupled.rows - self.coupled.T @ pivots)

    def multiples(self) -> Floats:
        return self.whiten(np.eye(len(self.scales)))

    def whiten(self, values: Floats) -> Floats:
        scaled = (values.T / self.scales).T
        in_coupled = self.coupled.T @ scaled
        uncoupled = scaled - self.coupled @ in_coupled
        return uncoupled + self.coupled @ self.of_coupled.whiten(in_coupled)

    def whiten_compact(self, values: CompactRows) -> CompactRows:
        scaled = values / self.scales[:, None]
        whitened = replace(scaled, loadings=self.whiten(values.loadings))
        in_coupled = self.coupled.T @ scaled.entries_only()
        return whitened.plus(self.coupled, self.of_coupled.whiten(in_coupled) - in_coupled)

    def project(self, vectors: Floats) -> Floats:
        return self.rows @ vectors.T


def are_pivots(rows: CompactRows, lengths: Floats) -> Mask:
    """The rows that may be divided by their entries."""
    return np.abs(rows.entries) > LEAST_PIVOT * lengths


def coupled_combinations(rows: CompactRows, is_pivot: Mask) -> Floats:
    """Orthonormal multiples of some rows whose entries at the pivots are one.

    Any multiples that are orthogonal to these take nothing from the axes, or from the other rows,
    and make a row that is orthogonal to the axes.
    """
    pivots = rows[is_pivot]
    of_pivots, _ = np.linalg.qr(np.hstack([pivots.loadings, pivots.axes.T[pivots.columns]]))
    on_every_row = np.zeros((len(rows), of_pivots.shape[1]))
    on_every_row[is_pivot] = of_pivots
    each_other = np.arange(len(rows))[:, None] == np.flatnonzero(~is_pivot)
    return np.hstack([on_every_row, each_other])


Basis = DecomposedBasis | TriangularBasis | CompactBasis


def whiten_rows(basis: Basis, rows: AnyRows) -> AnyRows:
    """The rows in the basis's coordinates. Compact ones stay so, if the basis is compact too."""
    if isinstance(basis, CompactBasis) and isinstance(rows, CompactRows):
        return basis.whiten_compact(rows)
    return basis.whiten(as_matrix(rows))


def project_on_each(bases: list[Basis], vectors: AnyRows) -> list[AnyRows]:
    """vectors @ rows.T for each. Small bases share one product, which reads the vectors once."""
    if isinstance(vectors, CompactRows):
        return [times_transposed(vectors, basis.rows) for basis in bases]
    small = [basis.rows for basis in bases if isinstance(basis, DecomposedBasis)]
    if len(small) < 2:
        return [basis.project(vectors).T for basis in bases]
    ends = np.cumsum([len(rows) for rows in small])
    of_small = iter(np.split(np.vstack(small) @ vectors.T, ends[:-1]))
    return [
        next(of_small).T if isinstance(basis, DecomposedBasis) else basis.project(vectors).T
        for basis in bases
    ]


def orthonormal_basis(rows: AnyRows) -> Basis | None:
    """None if there are no rows, or they are not independent."""
    lengths = row_lengths(rows)
    if not len(rows) or not lengths.all():
        return None
    if len(rows) >= FEWEST_LEVELS:
        if isinstance(rows, CompactRows):
            return CompactBasis.of(rows, lengths)
        if basis := TriangularBasis.of(rows, lengths):
            return basis
    return _decomposed(as_matrix(rows), lengths)


def _decomposed(rows: Floats, lengths: Floats) -> DecomposedBasis | None:
    unit_rows = rows / lengths[:, None]
    if len(rows) == 1:  # much quicker than a decomposition
        return DecomposedBasis(rows=unit_rows, triangle=np.ones((1, 1)), lengths=lengths)
    columns, triangle = np.linalg.qr(unit_rows.T)
    if len(triangle) < len(rows) or np.abs(triangle.diagonal()).min() < DEPENDENT_BELOW:
        return None
    return DecomposedBasis(rows=columns.T, triangle=triangle.T, lengths=lengths)
