"""The group sums of the model matrix, from which its effects are solved. They merge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.passes import provisional_centre
from leastwise.design.absorbed.panel import Panel
from leastwise.design.absorbed.removal import LevelEffects, remainders
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter, Source, take_rows, training_rows
from leastwise.design.rows import usable_runs
from leastwise.solvers.absorption.groups import group_means, group_sums, group_totals, take_out
from leastwise.tables.keys.tally import LevelSums, Tally
from leastwise.tables.table import Chunk

ORIGIN_ROWS = 1_000  # the first so many give a point among the data to sum about


class GroupSums(NamedTuple):
    """Weighted sums over the training rows. The target is the last column."""

    tallies: list[Tally]  # for each key: of each column and last, if `within` is kept, of weights
    squares: Floats
    precision: Floats  # the relative rounding that each column carries from the table
    # For a single key, the cross-products about the means that each piece of its tally has.
    within: Floats | None

    def merge(self, later: "GroupSums") -> "GroupSums":
        tallies = list(map(Tally.merge, self.tallies, later.tallies))
        within = None
        if self.within is not None and later.within is not None:
            within = self.within + later.within
            if len(tallies[0].pieces) == 1:  # they have just been joined
                pieces = self.tallies[0].pieces + later.tallies[0].pieces
                within += _between(pieces, tallies[0].pieces[0])
        return GroupSums(
            tallies=tallies,
            squares=self.squares + later.squares,
            precision=np.maximum(self.precision, later.precision),
            within=within,
        )

    def within_levels(self) -> Floats | None:
        """The cross-products about each level's means, if they were kept."""
        if self.within is None:
            return None
        (tally,) = self.tallies
        return self.within + _between(tally.pieces, tally.whole)


def _between(pieces: Sequence[LevelSums], whole: LevelSums) -> Floats:
    """Σ w ddᵀ, where d is a level's mean in one piece less its mean in them all.

    Joining the pieces adds this to their cross-products, so nothing is ever subtracted from those.
    """
    means = group_means(whole.sums[:-1].T, whole.sums[-1])
    between = np.zeros((means.shape[1], means.shape[1]))
    for levels, sums in pieces:
        gaps = group_means(sums[:-1].T, sums[-1]) - means[whole.levels.find(levels)]
        between += _cross_products(gaps, sums[-1])
    return between


def _cross_products(values: Floats, weights: Floats | None) -> Floats:
    return values.T @ (values if weights is None else values * weights[:, None])


@dataclass(frozen=True, eq=False)
class RoughEffects:
    """A first round of effects, which are taken out of the rows before they are summed again."""

    panel: Panel
    effects: LevelEffects


class _Run(NamedTuple):
    """Some consecutive training rows of a chunk."""

    block: Block
    codes: list[Integers]  # for each key, among the chunk's own levels
    in_panel: list[Integers]  # and among the panel's, if there are rough effects


class _RunSums(NamedTuple):
    sums: tuple[Floats, ...]
    squares: Floats
    precision: Floats

    def merge(self, later: "_RunSums") -> "_RunSums":
        return _RunSums(
            sums=tuple(map(np.add, self.sums, later.sums)),
            squares=self.squares + later.squares,
            precision=np.maximum(self.precision, later.precision),
        )


@dataclass(frozen=True, slots=True)
class GroupSummer:
    """Gives a chunk's `GroupSums`, by the chunk's own levels, so it need not wait for the panel."""

    encoding: Encoding
    row_filter: RowFilter
    training: tuple[bool, ...]
    origin: tuple[float, ...]
    rough: RoughEffects | None = None
    compiled: bool = field(default=False, compare=False)  # a stream's count of rows is a guess
    keeps_within: bool = False  # which spares a single key's moments a read of their own

    def __call__(self, chunk: Chunk) -> GroupSums:
        keys = self.row_filter.absorbed_keys(chunk)
        level_counts = [len(key.levels) for key in keys]
        of_runs = (self._sum(run, level_counts) for run in self._runs(chunk))
        sums, squares, precision = reduce(_RunSums.merge, of_runs)
        within = None
        if self.keeps_within:
            totals = self._level_weights(chunk)
            within = self._within(chunk, group_means(sums[0], totals))
            sums = (np.column_stack([sums[0], totals]),)
        tallies = [Tally.of(key.levels, of_key.T) for key, of_key in zip(keys, sums, strict=True)]
        return GroupSums(tallies=tallies, squares=squares, precision=precision, within=within)

    def _runs(self, chunk: Chunk) -> Iterator[_Run]:
        reader = self.row_filter.reader
        keys = self.row_filter.absorbed_keys(chunk)
        for usable in usable_runs(chunk, self.encoding, self.row_filter):
            rows, weights = training_rows(usable, self.training)
            yield _Run(
                block=replace(self.encoding.encode(chunk, reader, rows), weights=weights),
                codes=[take_rows(key.codes, rows) for key in keys],
                in_panel=self.rough.panel.codes(chunk, reader, rows) if self.rough else [],
            )

    def _sum(self, run: _Run, level_counts: list[int]) -> _RunSums:
        block = run.block
        origin = np.array(self.origin)
        rough = self.rough
        if self.compiled and not rough:
            from leastwise.solvers.absorption.whole_rows import shifted_sums

            sums, squares = shifted_sums(block, origin, run.codes, level_counts)
        else:
            values = remainders(block, run.in_panel, origin, rough.effects if rough else None)
            pairs = zip(run.codes, level_counts, strict=True)
            sums = tuple(group_sums(own, count, values, block.weights) for own, count in pairs)
            weighted = values if block.weights is None else values * block.weights[:, None]
            squares = np.einsum("ij,ij->j", weighted, values)
        return _RunSums(sums=sums, squares=squares, precision=block.column_precision())

    def _level_weights(self, chunk: Chunk) -> Floats:
        (key,) = self.row_filter.absorbed_keys(chunk)
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        return group_totals(take_rows(key.codes, rows), len(key.levels), weights)

    def _within(self, chunk: Chunk, means: Floats) -> Floats:
        within = np.zeros((len(self.origin), len(self.origin)))
        for run in self._runs(chunk):
            values = remainders(run.block, [], np.array(self.origin), rough=None)
            within += _cross_products(take_out(values, run.codes, [means]), run.block.weights)
        return within


def first_origin(source: Source, encoding: Encoding) -> tuple[float, ...]:
    """A point among the first rows, so that sums about it keep the digits of a far column."""
    scan, row_filter = source
    chunk = scan.first_chunk()
    usable = row_filter(chunk).rows
    rows = np.arange(min(chunk.count, ORIGIN_ROWS)) if usable is None else usable[:ORIGIN_ROWS]
    return tuple(provisional_centre(encoding.encode(chunk, row_filter.reader, rows)).tolist())
