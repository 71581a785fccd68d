"""The levels of the absorbed keys that train the model, once the singletons are gone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.rows import COMPILED_FROM_ROWS
from leastwise.design.row_filter import RowFilter, Source, take_rows, training_rows
from leastwise.design.terms import Key
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import group_totals
from leastwise.solvers.absorption.singletons import find_singletons
from leastwise.tables.keys.integers import CODE
from leastwise.tables.keys.levels import Coded, KeyLevels
from leastwise.tables.keys.tally import Tally, is_time_to_join
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

# Joining renumbers every row, so it waits until the later pieces have so many times the levels.
GROWTH_BEFORE_JOINING = 4


@dataclass(frozen=True, eq=False)
class Panel:
    """Each tuple has an entry for each key, and every level has training rows."""

    keys: tuple[Key, ...]
    levels: tuple[KeyLevels, ...]
    rows: tuple[Integers, ...]  # of each level
    weights: tuple[Floats, ...]  # the sum of those rows' weights
    factors: Factors | None  # each training row's levels, which a single key does without
    singletons: int  # how many rows were dropped
    case_sensitive: bool

    @property
    def effect_count(self) -> int:
        """As fixest counts them: the levels, less one for each key after the first."""
        return sum(map(len, self.levels)) - (len(self.keys) - 1)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights[0].sum())

    @cached_property
    def is_large(self) -> bool:
        """Whether it has enough rows to repay loading numba."""
        return bool(self.rows[0].sum() >= COMPILED_FROM_ROWS)

    def codes(self, chunk: Chunk, reader: Reader, rows: Integers | None = None) -> list[Integers]:
        """For each key, the levels of these rows of a chunk. An unknown level is negative."""
        codes = [
            levels.codes_of(reader.key(chunk, key, self.case_sensitive))
            for key, levels in zip(self.keys, self.levels, strict=True)
        ]
        return [take_rows(of_key, rows) for of_key in codes]

    def lacks_level(self, chunk: Chunk, reader: Reader) -> Mask:
        """The rows with a level that is not among these."""
        return np.logical_or.reduce([of_key < 0 for of_key in self.codes(chunk, reader)])

    def __getstate__(self) -> dict[str, object]:
        """Workers look levels up, and have no use for the codes of every row."""
        return vars(self) | {"factors": None}


def find_panel(source: Source, training: tuple[bool, ...], by_frequency: bool) -> Panel:
    """In one read. `training` says, for each fold, whether it trains."""
    scan, row_filter = source
    if len(row_filter.absorbed) == 1:
        tally = scan.reduce(_LevelCounter(row_filter, training), Tally.merge)
        return _from_counts(row_filter, tally, by_frequency)
    pieces = scan.reduce(_RowCoder(row_filter, training), _pile_up)
    return _from_codes(row_filter, _joined(pieces), by_frequency)


# One key


@dataclass(frozen=True, slots=True)
class _LevelCounter:
    """Counts each level's training rows, and sums their weights."""

    row_filter: RowFilter
    training: tuple[bool, ...]

    def __call__(self, chunk: Chunk) -> Tally:
        (piece,) = _RowCoder(self.row_filter, self.training)(chunk)
        (coded,) = piece.keys
        rows = group_totals(coded.codes, len(coded.levels))
        weights = rows
        if piece.weights is not None:
            weights = group_totals(coded.codes, len(coded.levels), piece.weights)
        return Tally.of(coded.levels, np.array([rows, weights]))


def _from_counts(row_filter: RowFilter, tally: Tally, by_frequency: bool) -> Panel:
    levels, (rows, weights) = tally.whole
    is_singleton = rows == 1
    if by_frequency:  # one row may stand for several
        is_singleton &= weights <= 1
    is_kept = (rows > 0) & ~is_singleton
    return Panel(
        keys=row_filter.absorbed,
        levels=(levels.only(is_kept),),
        rows=(rows[is_kept].astype(np.int64),),
        weights=(weights[is_kept],),
        factors=None,
        singletons=int(is_singleton.sum()),
        case_sensitive=row_filter.case_sensitive,
    )


# Several keys


class _CodedRows(NamedTuple):
    keys: list[Coded]
    weights: Floats | None

    @property
    def level_count(self) -> int:
        return sum(len(coded.levels) for coded in self.keys)


@dataclass(frozen=True, slots=True)
class _RowCoder:
    """Gives the codes and weights of a chunk's training rows."""

    row_filter: RowFilter
    training: tuple[bool, ...]

    def __call__(self, chunk: Chunk) -> list[_CodedRows]:
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        keys = [
            Coded(coded.levels, take_rows(coded.codes, rows))
            for coded in self.row_filter.absorbed_keys(chunk)
        ]
        return [_CodedRows(keys, weights)]


def _pile_up(first: list[_CodedRows], second: list[_CodedRows]) -> list[_CodedRows]:
    """Each piece has its own list of levels, so they are joined once those outgrow the first's."""
    pieces = first + second
    is_due = is_time_to_join((piece.level_count for piece in pieces), GROWTH_BEFORE_JOINING)
    return [_joined(pieces)] if is_due else pieces


def _joined(pieces: list[_CodedRows]) -> _CodedRows:
    if len(pieces) == 1:
        return pieces[0]
    keys = [Coded.join(of_key) for of_key in zip(*(piece.keys for piece in pieces), strict=True)]
    weights = [piece.weights for piece in pieces if piece.weights is not None]
    return _CodedRows(keys, np.concatenate(weights) if weights else None)


def _from_codes(row_filter: RowFilter, coded: _CodedRows, by_frequency: bool) -> Panel:
    factors = Factors.of(
        codes=[key.codes for key in coded.keys],
        level_counts=[len(key.levels) for key in coded.keys],
        weights=coded.weights,
    )
    frequencies = np.ceil(coded.weights) if by_frequency and coded.weights is not None else None
    is_weighted = factors.weights is not None  # its totals are then no counts of rows
    is_singleton = np.zeros(0, bool)
    if is_weighted or any(1 in totals for totals in factors.totals):
        is_singleton = find_singletons(factors.codes, factors.level_counts, frequencies)
    if is_singleton.any():
        factors = factors.take(~is_singleton)
    are_kept = [totals > 0 for totals in factors.totals]
    if not all(is_kept.all() for is_kept in are_kept):
        factors = _renumbered(factors, are_kept)
    rows = factors.totals if factors.weights is None else tuple(map(np.bincount, factors.codes))
    return Panel(
        keys=row_filter.absorbed,
        levels=tuple(key.levels.only(kept) for key, kept in zip(coded.keys, are_kept, strict=True)),
        rows=tuple(of_key.astype(np.int64) for of_key in rows),
        weights=factors.totals,
        factors=factors,
        singletons=int(is_singleton.sum()),
        case_sensitive=row_filter.case_sensitive,
    )


def _renumbered(factors: Factors, are_kept: list[Mask]) -> Factors:
    """Without the levels that have no rows."""
    numbers = [np.cumsum(is_kept, dtype=CODE) - 1 for is_kept in are_kept]
    return Factors.of(
        codes=[new.take(old) for new, old in zip(numbers, factors.codes, strict=True)],
        level_counts=[int(is_kept.sum()) for is_kept in are_kept],
        weights=factors.weights,
    )
