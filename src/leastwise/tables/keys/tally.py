"""The levels of a whole table, with sums for each, merged from those of its chunks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.ranking import added_at
from leastwise.tables.keys.integers import NO_LEVEL
from leastwise.tables.keys.levels import Coded, KeyLevels, union
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

# Pieces wait until they have so many levels in all, however few the first has.
FEWEST_MERGED_LEVELS = 1 << 20


def is_time_to_join(level_counts: Iterable[int], growth: int = 1) -> bool:
    """Whether the later pieces have outgrown the first. Joining only then keeps the work linear."""
    first, *waiting = level_counts
    return sum(waiting) > max(growth * first, FEWEST_MERGED_LEVELS)


class LevelSums(NamedTuple):
    levels: KeyLevels
    sums: Floats  # a row for each thing that is summed, and a column for each level


@dataclass(frozen=True, eq=False)
class Tally:
    """Pieces pile up, and are joined once they outgrow the first, so the work stays linear."""

    pieces: tuple[LevelSums, ...]

    @classmethod
    def of(cls, levels: KeyLevels, sums: Floats | None = None) -> "Tally":
        return cls((LevelSums(levels, np.zeros((0, len(levels))) if sums is None else sums),))

    @classmethod
    def of_rows(cls, coded: Coded, rows: Integers | None = None) -> "Tally":
        """The levels that these rows have, where None means all, and how many rows each has."""
        codes = coded.codes if rows is None else coded.codes[rows]
        if coded.blanks is not None:
            codes = codes[codes != NO_LEVEL]
        counts = np.bincount(codes, minlength=len(coded.levels))
        is_used = counts > 0
        return cls.of(coded.levels.only(is_used), counts[None, is_used].astype(np.float64))

    def merge(self, later: "Tally") -> "Tally":
        both = Tally(self.pieces + later.pieces)
        is_due = is_time_to_join(len(piece.levels) for piece in both.pieces)
        return Tally((both.whole,)) if is_due else both

    @cached_property
    def whole(self) -> LevelSums:
        """Every level once, in the order that they would have had in one chunk."""
        joined = union([piece.levels for piece in self.pieces])
        sums = self._added(joined.places, len(joined.levels))
        return LevelSums(levels=joined.levels, sums=sums.T)

    def sums_at(self, levels: KeyLevels) -> Floats:
        """A row of sums for each of these levels. Those of any other level are left out."""
        places = [levels.find(piece.levels) for piece in self.pieces]
        return self._added(places, len(levels) + 1)[:NO_LEVEL]

    def _added(self, places: list[Integers], level_count: int) -> Floats:
        return added_at(places, [piece.sums.T for piece in self.pieces], level_count)


@dataclass(frozen=True, slots=True)
class Counting:
    """Called on a chunk, it tallies the rows at each level of a key."""

    reader: Reader
    columns: tuple[str, ...]
    case_sensitive: bool

    def __call__(self, chunk: Chunk) -> Tally:
        return Tally.of_rows(self.reader.key(chunk, self.columns, self.case_sensitive))
