"""What the variables explain, as they are added in some order.

Columns are vectors in an orthonormal basis of the whole model, so their number of rows is its rank.
Work is counted in steps, each about a nanosecond of one core, and never read from a clock.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers

# What remains of a column that others span exactly is shorter than this share of it.
ROUNDING = 1e-11
# If a combination of the columns is shorter than this, cross-products keep under half their digits.
NEARLY_SINGULAR = 1e-4
# A ridge of this many roundings for each column gets a Cholesky factor past exact relations.
RIDGE_ROUNDINGS = 4
# Matrices are factorised together in batches of this many cells, which stay in cache.
BATCH_CELLS = 2**15
# A QR factorisation takes about this many times as long as Cholesky's.
QR_SLOWNESS = 8


class Block(NamedTuple):
    """The columns of the terms that are made of just these variables."""

    variables: frozenset[int]
    columns: Floats  # each divided by the size that its rounding is relative to
    is_independent: bool  # whether none of them was redundant in the whole model


def orthonormal_blocks(blocks: list[Block]) -> list[Block]:
    """An orthonormal basis of what each block adds to the blocks that always come with it.

    That changes no set's span. But it leaves no trace of coding, units or origin, nor of the
    collinearity of powers and products.
    """
    done: list[Block] = []
    for block in sorted(blocks, key=lambda block: len(block.variables)):
        lower = [other for other in done if other.variables < block.variables]
        is_independent = all(other.is_independent for other in [block, *lower])
        remainder = block.columns
        if lower:
            spanned = _basis(np.hstack([other.columns for other in lower]), is_independent)
            for _ in range(2):  # the second time removes the rounding of the first
                remainder = remainder - spanned @ (spanned.T @ remainder)
        done.append(Block(block.variables, _basis(remainder, is_independent), is_independent))
    return [block for block in done if block.columns.size]


def _basis(columns: Floats, is_independent: bool) -> Floats:
    if not is_independent:
        directions, lengths, _ = np.linalg.svd(columns, full_matrices=False)
        return directions[:, lengths > ROUNDING]
    if columns.shape[1] == 1:
        return columns / np.linalg.norm(columns)
    return np.linalg.qr(columns)[0]


@dataclass(frozen=True)
class Game:
    """A set of variables explains the target's projection on the blocks made only of them."""

    count: int  # of variables
    blocks: list[Block]  # orthonormal, each within itself
    target: Floats  # its squared length is R²

    @cached_property
    def widths(self) -> Integers:
        """Of each block."""
        return np.array([block.columns.shape[1] for block in self.blocks])

    @cached_property
    def is_well_conditioned(self) -> bool:
        """Whether cross-products are accurate enough. Exact relations do not count against it."""
        columns = self._columns
        try:
            np.linalg.cholesky(columns @ columns.T - NEARLY_SINGULAR**2 * np.eye(len(columns)))
        except np.linalg.LinAlgError:
            return False
        return True

    @cached_property
    def cross_products(self) -> Floats:
        """Of the columns and then the target, with a slight ridge if there are relations."""
        vectors = np.column_stack([self._columns, self.target])
        cross = vectors.T @ vectors
        if self._has_relations:
            cross += RIDGE_ROUNDINGS * len(cross) * EPSILON * np.eye(len(cross))
        cross[-1, -1] += 1.0  # decides no projection, and lets an exact fit be factorised
        return cross

    def gains(self, positions: Integers, depth: int) -> Floats:
        """What is added to R² at each of the first `depth` positions of each order.

        An order is a row of `positions`, which gives each variable's position in it.
        """
        arrivals = self._arrivals(positions)
        columns = np.argsort(arrivals, axis=1, kind="stable")
        counts = np.count_nonzero(arrivals < depth, axis=1)
        projections = np.zeros((len(positions), counts.max()))
        for count in set(counts.tolist()) - {0}:
            alike = np.flatnonzero(counts == count)
            batch_size = 1 + BATCH_CELLS // count**2
            for start in range(0, len(alike), batch_size):
                batch = alike[start : start + batch_size]
                projections[batch, :count] = self._projections(columns[batch, :count])

        orders = np.arange(len(positions))[:, None]
        cells = orders * self.count + arrivals[orders, columns[:, : counts.max()]]
        gains = np.bincount(cells.ravel(), projections.ravel() ** 2, positions.size)
        return gains.reshape(positions.shape)[:, :depth]

    def work(self, positions: Integers, depth: int) -> float:
        """The steps that `gains` takes."""
        counts = np.count_nonzero(self._arrivals(positions) < depth, axis=1).astype(float)
        sorting = 10.0 * self.widths.sum()
        if self.is_well_conditioned:
            return float(np.sum(sorting + order_work(counts)))
        return float(np.sum(sorting + QR_SLOWNESS * order_work(counts, len(self._ridged))))

    def _arrivals(self, positions: Integers) -> Integers:
        """For each order and column, the position of the last of the column's variables."""
        short = positions.astype(np.int16)  # which NumPy sorts in linear time
        return short[:, self._variables_of_blocks].max(axis=2).repeat(self.widths, axis=1)

    def _projections(self, columns: Integers) -> Floats:
        """For each row of columns, the target's length along what each adds to those before it."""
        chosen = np.column_stack([columns, np.full(len(columns), self.widths.sum())])
        if not self.is_well_conditioned:
            matrices = self._ridged.T[chosen].transpose(0, 2, 1)
            triangles = np.asarray(np.linalg.qr(matrices, mode="r"))
            return triangles[:, : columns.shape[1], -1]
        cross = self.cross_products
        matrices = cross.take(chosen[:, :, None] * len(cross) + chosen[:, None, :])
        return np.linalg.cholesky(matrices)[:, -1, :-1]

    @cached_property
    def _columns(self) -> Floats:
        return np.hstack([block.columns for block in self.blocks])

    @property
    def _has_relations(self) -> bool:
        return bool(self.widths.sum() > len(self.target))

    @cached_property
    def _ridged(self) -> Floats:
        """The columns and the target, with rows that outweigh the rounding in any relations."""
        vectors = np.column_stack([self._columns, self.target])
        if not self._has_relations:
            return vectors
        width = vectors.shape[1]
        return np.vstack([vectors, 10 * ROUNDING * np.eye(width - 1, width)])

    @cached_property
    def _variables_of_blocks(self) -> Integers:
        """A row for each block, padded by repeating its variables."""
        most = max(len(block.variables) for block in self.blocks)
        return np.array([(list(block.variables) * most)[:most] for block in self.blocks])


def order_work(columns: Floats, rows: int = 0) -> Floats:
    """The steps to gather and factorise a matrix of so many columns, square unless it is taller."""
    cells = columns * np.maximum(columns, rows)
    return 500 + cells * (6 + columns / 80)
