"""Moving each level of a category by itself, which a search among whole fits is too coarse to do.

A random subset seldom has a sound row of every level, and reweighting cannot bring back a level
whose rows all have no weight. But levels share no rows, so each can be placed apart from the rest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.s_estimate.points import room_left
from leastwise.solvers.robust.s_estimate.sample import Sample, are_flags

Entries = tuple[Integers, Floats]  # the rows in which a column is not zero, and its values there

PLACES = (np.arange(9) + 0.5) / 9  # the quantiles of a level at which it is tried
PLACE_STEPS = 2  # of reweighting from each, so that it competes with a place that is refined
LEAST_GAIN = 1e-6  # of one observation's loss: a level is not moved between places that tie
SHARE_ROUNDING = 1e-6  # a running sum of shares may fall so far short of a quantile that it meets
SAME_PLACE = 0.25  # in scales: refining the whole fit will make so short a move
MEDIAN_SWEEPS = 2  # through several categories, since each one's medians depend on the others


@dataclass(frozen=True)
class Levels:
    """Columns of which no row has more than one: a category's levels, or their slopes."""

    rows: Integers
    codes: Integers  # of each of those rows' column, from 0 without a gap
    values: Floats  # in that column
    columns: Integers  # of each code, but for a baseline, whose code is the last

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def medians(self, residuals: Floats, counts: Floats) -> Floats:
        """How far to move each level, to the median of its residuals."""
        return self._quantiles(residuals[self.rows], counts[self.rows], np.array([0.5]))[0]

    def best_moves(self, residuals: Floats, counts: Floats, scale: float, least: float) -> Floats:
        """How far each level is from its place of least loss; or zero, within `least` scales."""
        own = residuals[self.rows]
        counts = counts[self.rows]
        moves = np.vstack([np.zeros(self.count), self._quantiles(own, counts, PLACES)])
        for _ in range(PLACE_STEPS):
            left = own - moves[:, self.codes] * self.values
            weights = room_left(left, scale) ** 2 * (counts * self.values)
            totals = self._sums(weights * self.values)
            moves += self._sums(weights * left) / np.where(totals > 0, totals, 1.0)
        room = room_left(own - moves[:, self.codes] * self.values, scale)
        merits = self._sums(room * room * room * counts)  # each level's count, less its loss
        best = (merits >= merits.max(axis=0) - LEAST_GAIN).argmax(axis=0)
        step = moves[best, np.arange(self.count)]
        is_elsewhere = np.abs(step - moves[0]) * self._typical_values > least * scale
        return np.where(is_elsewhere, step, 0.0)

    def move(self, moves: Floats, residuals: Floats, change: Floats) -> None:
        """Take the moves from the residuals, and add them to the slopes and the last constant."""
        residuals[self.rows] -= moves[self.codes] * self.values
        change[self.columns] += moves[: len(self.columns)]
        if self.count > len(self.columns):
            change[self.columns] -= moves[-1]
            change[-1] += moves[-1]

    @cached_property
    def _typical_values(self) -> Floats:
        return np.bincount(self.codes, np.abs(self.values)) / np.bincount(self.codes)

    def _quantiles(self, own: Floats, counts: Floats, shares: Floats) -> Floats:
        """For each share and level, that quantile of the moves that would fit one row exactly."""
        moves = own / self.values
        order = np.lexsort([moves, self.codes])
        totals = np.bincount(self.codes, counts)
        # Each level's rows fill the stretch from its code to the next.
        running = np.cumsum((counts / totals[self.codes])[order])
        wanted = np.arange(self.count) + shares[:, None] - SHARE_ROUNDING
        return moves[order[np.searchsorted(running, wanted)]]

    def _sums(self, entries: Floats) -> Floats:
        """For each row of entries, their sum in each level."""
        cells = self.codes + self.count * np.arange(len(entries))[:, None]
        return np.bincount(cells.ravel(), entries.ravel()).reshape(len(entries), self.count)


class Categories(NamedTuple):
    """A sample's levels. Their changes are to the slopes of x − origin, and then the constant."""

    runs: list[Levels]
    is_level: Mask  # for each column
    size: int  # of a change

    @classmethod
    def of(cls, sample: Sample, basis: Basis) -> "Categories":
        """Sparse columns count as levels, and so do any that mostly have one value."""
        block = sample.block
        is_dense = basis.columns >= block.sparse_width
        dense = sample.dense(basis) - basis.origin[is_dense]
        is_level = ~is_dense
        is_mostly_zero = 2 * np.count_nonzero(dense, axis=0) < len(dense)
        is_level[is_dense] = are_flags(dense) | is_mostly_zero

        entries = list(_sparse_entries(block, basis.columns[~is_dense]))
        for column in dense.T[is_level[is_dense]]:
            entries.append((np.flatnonzero(column), column[column != 0]))
        runs = _runs(zip(np.flatnonzero(is_level), entries, strict=True), len(block))
        return cls(
            runs=[_levels_of(run, sample.roots, basis.intercept) for run in runs],
            is_level=is_level,
            size=basis.size,
        )

    def to_medians(self, residuals: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The change that moves each level to its median, and the residuals that it leaves."""
        residuals = residuals.copy()
        change = np.zeros(self.size)
        for levels in self.runs * min(MEDIAN_SWEEPS, len(self.runs)):
            levels.move(levels.medians(residuals, counts), residuals, change)
        return change, residuals

    def to_best_places(
        self, residuals: Floats, counts: Floats, scale: float, least: float = SAME_PLACE
    ) -> Floats:
        """The change that moves each level to its place of least loss, at this scale."""
        residuals = residuals.copy()
        change = np.zeros(self.size)
        for levels in self.runs:
            levels.move(levels.best_moves(residuals, counts, scale, least), residuals, change)
        return change

    def shares(self, counts: Floats) -> Floats:
        """The largest share that each row has of any of its levels."""
        shares = np.zeros(len(counts))
        for levels in self.runs:
            own = counts[levels.rows]
            of_level = own / np.bincount(levels.codes, own)[levels.codes]
            shares[levels.rows] = np.maximum(shares[levels.rows], of_level)
        return shares


def _sparse_entries(block: Block, columns: Integers) -> Iterator[Entries]:
    """Those of each of these sparse columns in turn."""
    if sparse := block.sparse:
        rows = np.repeat(np.arange(len(block)), np.diff(sparse.starts))
        order = np.argsort(sparse.columns, kind="stable")
        order = order[sparse.values[order] != 0]
        edges = np.searchsorted(sparse.columns[order], [columns, columns + 1])
        for start, stop in edges.T:
            yield rows[order[start:stop]], sparse.values[order[start:stop]]


def _runs(columns: Iterable[tuple[int, Entries]], row_count: int) -> list[dict[int, Entries]]:
    """Consecutive columns that share no rows."""
    runs: list[dict[int, Entries]] = []
    is_taken = np.ones(row_count, bool)
    for column, (rows, values) in columns:
        if not len(rows):
            continue
        if is_taken[rows].any():
            runs.append({})
            is_taken[:] = False
        runs[-1][column] = rows, values
        is_taken[rows] = True
    return runs


def _levels_of(run: dict[int, Entries], roots: Floats, intercept: bool) -> Levels:
    """With an intercept, the rows that a run of flags leaves out are a level too: its baseline."""
    rows = np.concatenate([rows for rows, _ in run.values()])
    values = np.concatenate([values for _, values in run.values()])
    codes = np.repeat(np.arange(len(run)), [len(rows) for rows, _ in run.values()])
    if intercept and (values == 1).all():
        left_out = np.flatnonzero(np.bincount(rows, minlength=len(roots)) == 0)
        codes = np.append(codes, np.full(len(left_out), len(run)))
        rows = np.append(rows, left_out)
        values = np.ones(len(rows))
    return Levels(rows=rows, codes=codes, values=values * roots[rows], columns=np.array(list(run)))
