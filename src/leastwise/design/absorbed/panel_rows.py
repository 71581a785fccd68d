"""Rows of a panel in memory, as they are in the table, with each row's absorbed levels.

Evaluation and the checks learn the effects again from some of these rows. So a sample takes whole
units, which are the levels of the largest factor, and not rows here and there.
"""

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.sampling import lots
from leastwise.design.absorbed.panel import Panel
from leastwise.design.encoder import Encoding
from leastwise.design.fingerprints import cell_hashes
from leastwise.design.folds import copies
from leastwise.design.row_filter import RowFilter, Source, table_positions, take_rows
from leastwise.design.sample import Sample
from leastwise.design.terms import Key
from leastwise.solvers.absorption.factors import Factors
from leastwise.tables.keys.integers import ranked
from leastwise.tables.table import Chunk

FEWEST_UNITS = 50  # where so many would be too many rows, each gives only some of its rows
SEED = 0x9A7E1  # unlike those that deal the folds


class FactorSize(NamedTuple):
    """An absorbed factor, by its size."""

    key: Key
    size: int


def factors_by_size(panel: Panel) -> list[FactorSize]:
    """The largest first."""
    factors = map(FactorSize, panel.keys, map(len, panel.levels))
    return sorted(factors, key=lambda factor: -factor.size)


class Thinning(NamedTuple):
    """Which rows of a panel to take: a share of the units, and a share of each one's rows."""

    unit: Key
    of_units: float
    of_rows: float

    @classmethod
    def to(cls, share: float, unit: FactorSize) -> "Thinning":
        """To about this share of all the rows."""
        share = min(share, 1.0)
        of_units = min(max(share, FEWEST_UNITS / unit.size), 1.0)
        return cls(unit=unit.key, of_units=of_units, of_rows=share / of_units)

    @property
    def takes_all(self) -> bool:
        return self.of_units == self.of_rows == 1


@dataclass(frozen=True, eq=False)
class PanelRows:
    sample: Sample  # with no effects taken out
    factors: Factors

    def __len__(self) -> int:
        return len(self.sample.block)

    def take(self, rows: Integers) -> "PanelRows":
        return PanelRows(sample=self.sample.take(rows), factors=self.factors.take(rows))

    @cached_property
    def units(self) -> Integers:
        """Each row's level of the largest factor."""
        return self.factors.codes[int(np.argmax(self.factors.level_counts))]

    def copies(self) -> copies.Copies | None:
        """Judged from the first units, since the copies of a row are all in its unit."""
        if not len(self):
            return None
        is_whole = self.sample.is_whole and len(self) <= copies.MOST_ROWS
        last_unit = np.searchsorted(np.cumsum(np.bincount(self.units)), copies.MOST_ROWS)
        some = self.take(np.flatnonzero(self.units <= last_unit))
        return copies.judge_copies(some._cells(), is_whole)

    def distinct_rows(self) -> Integers:
        """The first of each set of equal rows."""
        _, first_rows = np.unique(cell_hashes(self._cells()).sum(axis=0), return_index=True)
        return np.sort(first_rows)

    def _cells(self) -> Floats:
        """A row for each column that copies agree in, and last the target."""
        times = self.sample.identity.times
        labels = [*self.factors.codes] if times is None else [*self.factors.codes, times]
        return np.vstack([*labels, columns_with_target(self.sample.block).T])


def columns_with_target(block: Block) -> Floats:
    return np.hstack([block.features(), block.targets])


def gather_panel(
    sources: list[Source], encoding: Encoding, keys: tuple[Key, ...], thinning: Thinning
) -> PanelRows:
    """The same rows however the tables are read. With no keys, all the rows share one level."""
    pieces: list[_Piece] = []
    for scan, row_filter in sources:
        gatherer = _Gatherer(encoding=encoding, row_filter=row_filter, keys=keys, thinning=thinning)
        pieces += scan.reduce(gatherer, operator.add)
    sample = Sample.join([piece.sample for piece in pieces])
    ids = [np.concatenate(of_key) for of_key in zip(*(piece.ids for piece in pieces), strict=True)]
    if not keys:
        ids = [np.zeros(len(sample.block), np.int64)]
    levels = [ranked(of_key) for of_key in ids]
    factors = Factors.of(
        codes=[of_key.codes for of_key in levels],
        level_counts=[len(of_key.distinct) for of_key in levels],
        weights=sample.block.weights,
    )
    return PanelRows(sample=sample, factors=factors)


class _Piece(NamedTuple):
    sample: Sample
    ids: list[Integers]  # for each key, a number that stands for each row's level in any chunk


@dataclass(frozen=True, slots=True)
class _Gatherer:
    encoding: Encoding
    row_filter: RowFilter
    keys: tuple[Key, ...]
    thinning: Thinning

    def __call__(self, chunk: Chunk) -> list[_Piece]:
        usable = self.row_filter(chunk)
        if not self.thinning.takes_all:
            usable = usable.take(self._chosen(chunk, usable.rows))
        rows = usable.rows
        encoded = self.encoding.encode(chunk, self.row_filter.reader, rows)
        block = replace(encoded, weights=usable.weights, folds=usable.folds)
        sample = Sample(
            block=block,
            identity=self.row_filter.identity(chunk, rows),
            positions=table_positions(chunk, rows),
            groups=self._groups(chunk, rows, len(block)),
            table_rows=chunk.first + chunk.count,
            is_whole=self.thinning.takes_all,
        )
        return [_Piece(sample=sample, ids=[self._ids(chunk, key, rows) for key in self.keys])]

    def _chosen(self, chunk: Chunk, rows: Integers | None) -> Integers:
        """The places, among these rows, of those that the thinning takes."""
        thinning = self.thinning
        units = self.row_filter.key(chunk, *thinning.unit)
        is_taken = _lots(units.levels.ids) <= thinning.of_units
        is_chosen = np.append(is_taken, False).take(take_rows(units.codes, rows))
        if thinning.of_rows < 1:
            is_chosen &= _lots(~table_positions(chunk, rows)) <= thinning.of_rows
        return np.flatnonzero(is_chosen)

    def _ids(self, chunk: Chunk, key: Key, rows: Integers | None) -> Integers:
        coded = self.row_filter.key(chunk, *key)
        return coded.levels.ids.take(take_rows(coded.codes, rows))

    def _groups(self, chunk: Chunk, rows: Integers | None, count: int) -> Floats:
        groupings = self.row_filter.groupings
        return _lots(self._ids(chunk, groupings[-1:], rows)) if groupings else np.zeros(count)


def _lots(numbers: Integers) -> Floats:
    return lots(numbers, SEED)
