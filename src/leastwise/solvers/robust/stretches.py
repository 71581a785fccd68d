"""Rows in a basis' coordinates, a few thousand at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.passes import COMPILED_FROM_WORK
from leastwise.core.rows import Rows, moment_work, stretches
from leastwise.core.sampling import as_fractions, spread_out
from leastwise.solvers.robust.basis import Basis

if TYPE_CHECKING:
    from scipy.sparse import csr_array

T = TypeVar("T")

HELD_CELLS = 1 << 22  # 32 megabytes: no more rows than this are copied into the basis and kept
STRETCH_CELLS = 1 << 17  # a megabyte: fewer would not repay the calls into NumPy
COMPILED_UP_TO_WIDTH = 32  # with more columns, BLAS is as quick
SPARSE_FROM_WIDTH = 64  # fewer sparse columns are quicker as dense ones


@dataclass(frozen=True, slots=True)
class Stretch:
    """Some rows, each multiplied by the root of its precision. None has a weight of zero."""

    design: "Floats | csr_array"  # a column for each coordinate
    targets: Floats
    counts: Floats | None  # how many observations each row stands for, if not one
    compiled: bool = False  # whether a kernel may find the cross-products

    @classmethod
    def join(cls, pieces: list["Stretch"]) -> "Stretch":
        first = pieces[0]
        if len(pieces) == 1:
            return first
        designs = [piece.design for piece in pieces]
        counts = [piece.counts for piece in pieces if piece.counts is not None]
        if isinstance(first.design, np.ndarray):
            design = np.concatenate([design.T for design in designs], axis=1).T
        else:
            from scipy import sparse

            design = sparse.vstack(designs, format="csr")
        return cls(
            design=design,
            targets=np.concatenate([piece.targets for piece in pieces]),
            counts=np.concatenate(counts) if counts else None,
            compiled=first.compiled,
        )

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Integers) -> "Stretch":
        design = self.design
        is_dense = isinstance(design, np.ndarray)  # and stored by columns, which is kept
        return Stretch(
            design=design.T.take(rows, axis=1).T if is_dense else design[rows],
            targets=self.targets[rows],
            counts=None if self.counts is None else self.counts[rows],
            compiled=self.compiled,
        )

    def thinned(self, size: int) -> "Stretch":
        """No more than so many of the rows, evenly spread."""
        return self if len(self) <= size else self.take(_spread(size, len(self)))

    @property
    def observations(self) -> float:
        return len(self) if self.counts is None else float(self.counts.sum())

    def count(self, rows: Mask) -> float:
        """How many observations these rows stand for."""
        return int(np.count_nonzero(rows)) if self.counts is None else float(self.counts @ rows)

    def residuals(self, point: Floats) -> Floats:
        return self.targets - self.design.dot(point)  # @ is slow on one column

    def counted(self, values: Floats) -> Floats:
        """Each row's value, times the observations that the row stands for."""
        return values if self.counts is None else values * self.counts

    def column_sums(self, values: Floats) -> Floats:
        """Σ value · row, over the observations."""
        return self.counted(values) @ self.design

    def cross_products(self, weights: Floats) -> Floats:
        """Σ weight · row rowᵀ, over the observations."""
        weights = self.counted(weights)
        if not isinstance(self.design, np.ndarray):
            return (self.design.T @ self.design.multiply(weights[:, None])).toarray()
        if self.compiled:
            return _compiled_products(self.design, weights)
        if weights.min(initial=0) < 0:
            return self.design.T @ (self.design * weights[:, None])
        weighted = self.design * np.sqrt(weights)[:, None]
        return weighted.T @ weighted  # which BLAS does in half the time

    def reduce(self, measure: Callable[["Stretch"], T], merge: Callable[[T, T], T]) -> T:
        """Rows that are held in memory are a single stretch."""
        return measure(self)


class Stretches(Protocol):
    """A `Stretch` in memory, or `StreamedRows`."""

    def reduce(self, measure: Callable[[Stretch], T], merge: Callable[[T, T], T]) -> T:
        """Measure every stretch, and merge the results in a fixed order."""


@dataclass(frozen=True, slots=True)
class StreamedRows:
    """Rows that are read again, and put in the basis' coordinates, for every pass."""

    rows: Rows
    basis: Basis
    by_frequency: bool

    def reduce(self, measure: Callable[[Stretch], T], merge: Callable[[T, T], T]) -> T:
        return self.rows.reduce(lambda block: self.reduce_block(block, measure, merge), merge)

    def reduce_block(
        self, block: Block, measure: Callable[[Stretch], T], merge: Callable[[T, T], T]
    ) -> T:
        stored_width = block.width - (block.sparse_width if self._stays_sparse(block) else 0)
        cells = max(STRETCH_CELLS, self.basis.size**2)
        cuts = stretches(len(block), stored_width, cells)
        return reduce(merge, (measure(self.stretch_of(block[cut])) for cut in cuts))

    def furthest_move(self, step: Floats) -> float:
        """The most that a step moves any residual. It needs no shifted copy of the rows."""
        basis = self.basis
        slopes = basis.coefficients(step).slopes
        height = step[-1] - slopes[basis.columns] @ basis.origin if basis.intercept else 0.0

        def measure(block: Block) -> float:
            moves = np.abs(block.times(slopes) + height)
            if block.weights is not None:
                moves *= block.weights > 0 if self.by_frequency else np.sqrt(block.weights)
            return float(moves.max(initial=0))

        rounding = EPSILON * basis.size * (np.abs(slopes[basis.columns]) @ np.abs(basis.origin))
        return self.rows.reduce(measure, max) + float(rounding)

    def held(self) -> Stretch:
        """All the rows at once."""
        return Stretch.join(self.rows.reduce(lambda block: [self.stretch_of(block)], list.__add__))

    def sample(self, size: int) -> Stretch:
        """About so many rows, evenly spread."""
        share = min(1.0, size / self.basis.rows)

        def of_block(block: Block) -> list[Stretch]:
            places = _spread(math.ceil(share * len(block)), len(block))
            return [self.stretch_of(block.take(places))]

        return Stretch.join(self.rows.reduce(of_block, list.__add__))

    def stretch_of(self, block: Block) -> Stretch:
        if block.weights is not None and not block.weights.all():
            block = block.take(np.flatnonzero(block.weights))
        design = self._sparse_design(block) if self._stays_sparse(block) else self._design(block)
        targets = np.subtract(block.targets[:, 0], self.basis.target_origin, dtype=np.float64)
        stretch = Stretch(design=design, targets=targets, counts=None, compiled=self.is_compiled)
        if block.weights is None:
            return stretch
        if self.by_frequency:
            return replace(stretch, counts=block.weights)
        roots = np.sqrt(block.weights)
        design = design * roots[:, None]
        if not isinstance(design, np.ndarray):
            design = design.tocsr()
        return replace(stretch, design=design, targets=targets * roots)

    @property
    def is_compiled(self) -> bool:
        """Only where the rows are so many that their moments have loaded numba already."""
        size = self.basis.size
        return (
            size <= COMPILED_UP_TO_WIDTH and moment_work(self.basis.rows, size) > COMPILED_FROM_WORK
        )

    def _design(self, block: Block) -> Floats:
        basis = self.basis
        features = block.features()
        count = len(basis.columns)
        if count < basis.width:
            features = features[:, basis.columns]
        design = np.empty((basis.size, len(block))).T
        design[:, count:] = 1.0
        np.subtract(features.T, basis.origin[:, None], out=design.T[:count])
        if basis.root is not None:
            design[:, :count] = design[:, :count] @ basis.root
        return design

    def _stays_sparse(self, block: Block) -> bool:
        basis = self.basis
        if block.sparse_width < SPARSE_FROM_WIDTH or basis.root is not None:
            return False
        is_sparse = basis.columns < block.sparse_width
        return not basis.origin[is_sparse].any()

    def _sparse_design(self, block: Block) -> "csr_array":
        from scipy import sparse

        assert block.sparse is not None
        basis = self.basis
        count = int(np.searchsorted(basis.columns, block.sparse_width))
        levels = block.sparse.to_scipy()[:, basis.columns[:count]]
        dense = block.dense[:, basis.columns[count:] - block.sparse_width] - basis.origin[count:]
        ones = np.ones((len(block), int(basis.intercept)))
        others = sparse.csr_array(np.hstack([dense, ones]))
        return sparse.hstack([levels, others], format="csr", dtype=np.float64)


def _compiled_products(design: Floats, weights: Floats) -> Floats:
    from leastwise.solvers.kernels.weighted_products import add_weighted_products

    sums = np.zeros((design.shape[1],) * 2)
    add_weighted_products(np.ascontiguousarray(design.T), weights[None], sums)
    return sums


def _spread(count: int, total: int) -> Integers:
    """So many of the places up to a total: evenly, though in no step that a period could match."""
    edges = np.arange(count + 1) * total // max(count, 1)
    fractions = as_fractions(spread_out(np.arange(count, dtype=np.uint64)))
    return edges[:-1] + (fractions * np.diff(edges)).astype(np.intp)
