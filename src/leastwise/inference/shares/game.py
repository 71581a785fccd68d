"""What the variables explain, as they are added in some order.

Work is counted in steps, each about a nanosecond of one core, and never read from a clock.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.inference.shares.blocks import ROUNDING, TermColumns, orthonormal_blocks

# If a combination of the columns is shorter than this, cross-products keep under half their digits.
NEARLY_SINGULAR = 1e-4
# A ridge of this many roundings for each column gets a Cholesky factor past exact relations.
RIDGE_ROUNDINGS = 4
# Matrices are factorised together in batches of this many cells, which stay in cache.
BATCH_CELLS = 2**15
# From this size, they are quicker one at a time, since LAPACK then works on them in place.
SINGLY_FROM_COLUMNS = 48
# A QR factorisation takes about this many times as long as Cholesky's.
QR_SLOWNESS = 8
# Putting the columns in order takes this many steps for each column and each variable.
SORTING_STEPS = 25.0
# A matrix of any size takes this many steps, in calls to NumPy.
CALL_STEPS = 1500


@dataclass(frozen=True)
class Game:
    """A set of variables explains the target's projection on the blocks made only of them."""

    count: int  # of variables
    blocks: list[TermColumns]  # orthonormal, each within itself
    target: Floats  # its squared length is R²
    has_relations: bool  # whether some blocks span directions of others
    is_well_conditioned: bool  # whether, apart from those, cross-products are accurate enough

    @classmethod
    def of(cls, count: int, blocks: list[TermColumns], target: Floats) -> "Game":
        """From any blocks that together span the whole model."""
        orthonormal = orthonormal_blocks(blocks)
        columns = np.hstack([block.columns for block in orthonormal])
        rank, width = columns.shape
        return cls(
            count=count,
            blocks=orthonormal,
            target=target,
            has_relations=width > rank,
            is_well_conditioned=_is_well_conditioned(columns),
        )

    def among(self, variables: list[int]) -> "Game":
        """The game of these variables alone, numbered in this order."""
        blocks = [
            block._replace(variables=frozenset(map(variables.index, block.variables)))
            for block in self.blocks
            if block.variables.issubset(variables)
        ]
        return replace(self, count=len(variables), blocks=blocks)

    @cached_property
    def widths(self) -> Integers:
        """Of each block."""
        return np.array([block.columns.shape[1] for block in self.blocks])

    @cached_property
    def cross_products(self) -> Floats:
        """Of the columns and then the target, with a slight ridge if there are relations."""
        vectors = self._vectors
        cross = vectors.T @ vectors
        if self.has_relations:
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
        sorting = SORTING_STEPS * (self.widths.sum() + self.count)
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
        if chosen.shape[1] >= SINGLY_FROM_COLUMNS:
            return np.array([_last_row_of_factor(cross, order) for order in chosen])
        matrices = cross.take(chosen[:, :, None] * len(cross) + chosen[:, None, :])
        return np.linalg.cholesky(matrices)[:, -1, :-1]

    @cached_property
    def _vectors(self) -> Floats:
        """The columns, and then the target."""
        return np.column_stack([*(block.columns for block in self.blocks), self.target])

    @cached_property
    def _ridged(self) -> Floats:
        """The columns and the target, with rows that outweigh the rounding in any relations."""
        vectors = self._vectors
        if not self.has_relations:
            return vectors
        width = vectors.shape[1]
        return np.vstack([vectors, 10 * ROUNDING * np.eye(width - 1, width)])

    @cached_property
    def _variables_of_blocks(self) -> Integers:
        """A row for each block, padded by repeating its variables."""
        most = max(len(block.variables) for block in self.blocks)
        return np.array([(list(block.variables) * most)[:most] for block in self.blocks])


def _last_row_of_factor(cross: Floats, order: Integers) -> Floats:
    """Of Cholesky's lower factor of the cross-products in this order, up to its diagonal."""
    from scipy.linalg import lapack

    matrix = cross.take(order, axis=0).take(order, axis=1, mode="wrap")
    lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return np.array(lower[-1, :-1])


def _is_well_conditioned(columns: Floats) -> bool:
    """Whether no direction of the model is nearly missing from all the columns."""
    try:
        np.linalg.cholesky(columns @ columns.T - NEARLY_SINGULAR**2 * np.eye(len(columns)))
    except np.linalg.LinAlgError:
        return False
    return True


def order_work(columns: Floats, rows: int = 0) -> Floats:
    """The steps to gather and factorise a matrix of so many columns, square unless it is taller."""
    cells = columns * np.maximum(columns, rows)
    steps_per_cell = 5.5 + columns / 100  # measured: to gather it, and to factorise it
    return CALL_STEPS + cells * steps_per_cell
