"""One pass that keeps the rows that may change side, and sums the others."""

from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.solvers.robust.settled import Sums
from leastwise.solvers.robust.stretches import HELD_CELLS, StreamedRows, Stretch

MOST_KEPT_CELLS = 2 * HELD_CELLS  # twice what the margins are chosen to keep


class Edges(NamedTuple):
    """Sizes of residuals, in ascending order. Those within either pair are kept."""

    under_median: float
    over_median: float
    under_corner: float
    over_corner: float


class Sides(NamedTuple):
    kept: list[Stretch] | None  # None if they are too many, as ties can make them
    sums: Sums

    def merge(self, other: "Sides") -> "Sides":
        sums = Sums(*map(add, self.sums, other.sums))
        if self.kept is None or other.kept is None:
            return Sides(kept=None, sums=sums)
        kept = self.kept + other.kept
        cells = sum(piece.design.size for piece in kept)
        return Sides(kept=kept if cells <= MOST_KEPT_CELLS else None, sums=sums)


def sort_by_side(rows: StreamedRows, point: Floats, edges: Edges) -> Sides:
    def of_block(block: Block) -> Sides:
        is_plain = not block.sparse and rows.basis.root is None and block.dense.dtype == np.float64
        if rows.is_compiled and is_plain:
            return _by_kernel(rows, point, edges, block)
        return rows.reduce_block(block, partial(sides_of, point, edges), Sides.merge)

    return rows.rows.reduce(of_block, Sides.merge)


def sides_of(point: Floats, edges: Edges, stretch: Stretch) -> Sides:
    """The same for one stretch."""
    residuals = stretch.residuals(point)
    sizes = np.abs(residuals)
    below = sizes < edges.under_median
    inside = below | ((sizes >= edges.over_median) & (sizes < edges.under_corner))
    beyond = sizes >= edges.over_corner
    inside_weights = inside.astype(np.float64)
    near = residuals * inside_weights
    beyond_count = stretch.count(beyond)
    sums = Sums(
        cross=stretch.cross_products(inside_weights),
        products=stretch.column_sums(near),
        squares=float(stretch.counted(near) @ near),
        signed=stretch.column_sums(np.copysign(beyond.astype(np.float64), residuals)),
        beyond=beyond_count,
        below=stretch.count(below),
        observations=stretch.count(inside) + beyond_count,
    )
    return Sides(kept=[stretch.take(np.flatnonzero(~(inside | beyond)))], sums=sums)


def _by_kernel(rows: StreamedRows, point: Floats, edges: Edges, block: Block) -> Sides:
    from leastwise.core.kernels.compiling import read_only
    from leastwise.core.kernels.lanes import aligned_zeros
    from leastwise.solvers.kernels.huber_sides import MARKS, RUN, add_sides

    basis = rows.basis
    size = basis.size
    products = np.zeros((size + 1, size + 1))
    totals = np.zeros(size + 3)  # the signed sums, and then three counts
    is_kept = np.empty(len(block), bool)
    add_sides(
        read_only(block.dense),
        read_only(block.targets[:, 0], np.float64),
        read_only(np.zeros(0) if block.weights is None else block.weights, np.float64),
        rows.by_frequency,
        basis.columns,
        np.append(basis.origin, basis.target_origin),
        np.array(point),
        tuple(map(float, edges)),
        aligned_zeros(size + 1, RUN),
        aligned_zeros(MARKS, RUN),
        products,
        totals,
        is_kept,
    )
    inside, below, beyond = totals[size:]
    sums = Sums(
        cross=products[:size, :size],
        products=products[size, :size],
        squares=products[size, size],
        signed=totals[:size],
        beyond=beyond,
        below=below,
        observations=inside + beyond,
    )
    return Sides(kept=[rows.stretch_of(block.take(np.flatnonzero(is_kept)))], sums=sums)
