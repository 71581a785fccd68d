"""Copied rows: does the table repeat whole rows, more than its values would coincide by chance?

Ratings, counts and designed experiments repeat rows innocently. They also hold near misses: rows
that differ in just one column. Copies come without near misses, or all come in the same multiple.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.sampling import spread_out
from leastwise.design.fingerprints import cell_hashes, cell_numbers
from leastwise.design.row_filter import RowFilter, Source, take_rows
from leastwise.tables.table import Chunk

FEWEST_COPIES = 0.05  # of the rows: fewer hardly change an error or a p-value
CHANCE = 0.002  # that rows which merely coincide pass either test for copies

# A large table is judged from the rows whose keys hash lowest. Copies share a key, so they are
# sampled together however far apart they lie.
MOST_ROWS = 2_000
MOST_CELLS = 25_000
LEAST_ROWS = 200  # however wide the table
KEY_COLUMNS = 3  # hashing every column of every row would take longer than the fit
CEILING_MARGIN = 2  # so many times the sample's rows are expected to have keys below the ceiling
CEILING_BELOW_SHARE = 0.05  # of the rows: a higher ceiling would save next to nothing


class Copies(NamedTuple):
    share: float  # of the rows, that repeat an earlier one
    is_whole: bool  # whether every row was looked at
    prints: Integers  # the fingerprints of the distinct rows that were


class _KeyedRows(NamedTuple):
    keys: Integers
    numbers: Floats  # a row for each column of the table
    table_rows: int  # how many usable rows these were chosen from


def find_copies(source: Source, columns: tuple[str, ...]) -> Copies | None:
    """`columns` are those that copies agree in: the features, and last the target."""
    sampled = _sample(source, _KeySampler(source.row_filter, columns))
    is_whole = len(sampled.keys) == sampled.table_rows
    numbers = sampled.numbers if is_whole else _with_complete_keys(sampled)
    return judge_copies(numbers, is_whole)


def _sample(source: Source, sampler: "_KeySampler") -> _KeyedRows:
    """Keys spread evenly, so in a long frame the lowest nearly always lie below a known ceiling."""
    table = source.scan.table
    share = CEILING_MARGIN * sampler.size / max(table.rows, 1)
    if table.fits_in_memory and share < CEILING_BELOW_SHARE:
        hopeful = replace(sampler, ceiling=int(share * 2**64))
        sampled = source.scan.reduce(hopeful, hopeful.merge)
        if len(sampled.keys) == sampler.size:
            return sampled
    return source.scan.reduce(sampler, sampler.merge)


def judge_copies(numbers: Floats, is_whole: bool) -> Copies | None:
    """Of some rows that include all their copies. `numbers` has a row for each column."""
    hashes = cell_hashes(numbers)
    prints, first_rows, counts = np.unique(
        hashes.sum(axis=0), return_index=True, return_counts=True
    )
    rows = int(counts.sum())
    if rows - len(prints) <= FEWEST_COPIES * rows:
        return None
    if not (_come_in_multiples(counts) or _lack_near_misses(hashes[:, first_rows], counts)):
        return None
    return Copies(share=1 - len(prints) / rows, is_whole=is_whole, prints=prints)


def _come_in_multiples(counts: Integers) -> bool:
    """Whether the whole table is repeated. By chance, at most half of all counts are even."""
    return bool(np.gcd.reduce(counts) > 1 and 0.5 ** len(counts) < CHANCE)


def _lack_near_misses(hashes: Integers, counts: Integers) -> bool:
    """A sign test: do repeated rows with no near miss outnumber the near misses in the target?

    If the target has noise, rows that share their features differ in it more often than not.
    `hashes` are those of the distinct rows' cells.
    """
    without_each_column = hashes.sum(axis=0) - hashes
    has_near_miss = np.array([_is_shared(prints) for prints in without_each_column])
    isolated = np.count_nonzero((counts > 1) & ~has_near_miss.any(axis=0))
    mixed = len(np.unique(without_each_column[-1][has_near_miss[-1]]))
    return bool(isolated and special.bdtrc(isolated - 1, isolated + mixed, 0.5) < CHANCE)


def _is_shared(prints: Integers) -> Mask:
    _, places, counts = np.unique(prints, return_inverse=True, return_counts=True)
    return counts[places] > 1


def _with_complete_keys(sampled: _KeyedRows) -> Floats:
    """The sample ends among the rows of its highest key, so those go, unless there is no other."""
    is_complete = sampled.keys < sampled.keys.max()
    return sampled.numbers[:, is_complete] if is_complete.any() else sampled.numbers


@dataclass(frozen=True, slots=True)
class _KeySampler:
    """Keeps the usable rows with the lowest keys, and of equal keys the earliest."""

    row_filter: RowFilter
    columns: tuple[str, ...]
    ceiling: int | None = None  # rows with higher keys are passed over

    @property
    def size(self) -> int:
        return min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // len(self.columns)))

    def __call__(self, chunk: Chunk) -> _KeyedRows:
        reader = self.row_filter.reader
        usable = self.row_filter(chunk).rows
        keys = take_rows(self._keys(chunk), usable)
        if self.ceiling is None:
            chosen = _lowest(keys, self.size)
        else:
            low_enough = np.flatnonzero(keys <= np.uint64(self.ceiling))
            chosen = low_enough[_lowest(keys[low_enough], self.size)]
        rows = chosen if usable is None else usable[chosen]
        numbers = [cell_numbers(chunk, reader, column)[rows] for column in self.columns]
        return _KeyedRows(keys[chosen], numbers=np.array(numbers, np.float64), table_rows=len(keys))

    def merge(self, first: _KeyedRows, second: _KeyedRows) -> _KeyedRows:
        keys = np.concatenate([first.keys, second.keys])
        chosen = _lowest(keys, self.size)
        return _KeyedRows(
            keys=keys[chosen],
            numbers=np.hstack([first.numbers, second.numbers]).take(chosen, axis=1),
            table_rows=first.table_rows + second.table_rows,
        )

    def _keys(self, chunk: Chunk) -> Integers:
        """A hash of a few features, numbers if there are any, since those take the most values.

        The target has no part in it, so that near misses in the target are sampled together too.
        """
        reader = self.row_filter.reader
        features = self.columns[:-1]
        keyed = [column for column in features if not reader.is_category(column)] or features
        stride = max(1, len(keyed) // KEY_COLUMNS)
        mixture = np.ones(chunk.count)
        for column in keyed[::stride][:KEY_COLUMNS]:
            mixture += cell_numbers(chunk, reader, column)
            mixture *= np.pi  # so that no two columns can trade values, and all the bits are used
        return spread_out(mixture.view(np.uint64))


def _lowest(keys: Integers, count: int) -> Integers:
    """The places of the lowest keys. Equal keys keep their order."""
    if len(keys) <= count:
        return np.arange(len(keys))
    highest = np.partition(keys, count - 1)[count - 1]
    places = np.flatnonzero(keys <= highest)
    is_below = keys[places] < highest
    return np.concatenate([places[is_below], places[~is_below]])[:count]
