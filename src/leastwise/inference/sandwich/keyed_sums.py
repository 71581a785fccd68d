"""Sums for each group of rows, which merge across blocks without sorting the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.ranking import added_at, rank

# A few pieces with so many groups are best joined once, when the last has come.
MANY_GROUPS = 10_000
FEW_PIECES = 4


class Groups(NamedTuple):
    """Row i is in the group `ids[codes[i]]`. Every group has some row."""

    ids: Integers  # a row for each group, and a column for each of the keys that make it
    codes: Integers

    @classmethod
    def of_codes(cls, codes: Integers, ids: Integers) -> "Groups":
        """From places among ids that need not all be used."""
        codes = codes.astype(np.intp)  # or NumPy would convert them for every sum
        is_used = np.zeros(len(ids), bool)
        is_used[codes] = True
        if not is_used.all():
            codes = (np.cumsum(is_used) - 1).take(codes)
            ids = ids[is_used]
        return cls(ids=ids[:, None], codes=codes)

    @classmethod
    def of_ids(cls, ids: Integers) -> "Groups":
        """From the id of each row."""
        distinct, codes = rank(ids)
        return cls(ids=distinct[:, None], codes=codes.astype(np.intp))

    @classmethod
    def of_times(cls, times: Floats) -> "Groups":
        """A time's id is its bits."""
        distinct = np.unique(times).astype(np.float64) + 0.0  # which makes −0.0 into 0.0
        return cls(ids=distinct.view(np.int64)[:, None], codes=np.searchsorted(distinct, times))

    def only(self, rows: Mask) -> "Groups":
        """Those of some rows, for groups of one key."""
        return Groups.of_codes(self.codes[rows], self.ids[:, 0])

    def crossed(self, other: "Groups") -> "Groups":
        """The combinations that occur."""
        pairs = Groups.of_ids(self.codes * len(other.ids) + other.codes)
        own, theirs = np.divmod(pairs.ids[:, 0], len(other.ids))
        ids = np.hstack([self.ids.take(own, axis=0), other.ids.take(theirs, axis=0)])
        return Groups(ids=ids, codes=pairs.codes)


class SumsByGroup(NamedTuple):
    """The ids and the sums, each with a row for each group."""

    ids: Integers
    sums: Floats


@dataclass(frozen=True, eq=False)
class KeyedSums:
    """Pieces are joined only once they outgrow the first, so that merging takes linear time."""

    pieces: tuple[SumsByGroup, ...]

    @classmethod
    def of(cls, groups: Groups, columns: Sequence[Floats]) -> "KeyedSums":
        """The sums of each of these columns, which have a value for every row."""
        return cls.of_sums(groups, column_sums(groups, columns))

    @classmethod
    def of_sums(cls, groups: Groups, sums: Floats) -> "KeyedSums":
        return cls((SumsByGroup(ids=groups.ids, sums=sums),))

    @property
    def cells(self) -> int:
        return sum(piece.sums.size for piece in self.pieces)

    @property
    def fewest_groups(self) -> int:
        """There are at least so many, which is known without joining the pieces."""
        return max(len(piece.ids) for piece in self.pieces)

    def merge(self, later: "KeyedSums") -> "KeyedSums":
        both = KeyedSums(self.pieces + later.pieces)
        first, *waiting = (len(piece.ids) for piece in both.pieces)
        is_due = sum(waiting) > first and (first < MANY_GROUPS or len(waiting) >= FEW_PIECES)
        return KeyedSums((both.whole,)) if is_due else both

    @cached_property
    def whole(self) -> SumsByGroup:
        """Every group once."""
        first, *others = self.pieces
        if all(np.array_equal(piece.ids, first.ids) for piece in others):
            return SumsByGroup(first.ids, sum((piece.sums for piece in others), first.sums))
        ids = np.concatenate([piece.ids for piece in self.pieces])
        groups = crossing(map(Groups.of_ids, ids.T))
        ends = np.cumsum([len(piece.ids) for piece in self.pieces])
        places = np.split(groups.codes, ends[:-1])
        sums = added_at(places, [piece.sums for piece in self.pieces], len(groups.ids))
        return SumsByGroup(ids=groups.ids, sums=sums)


def column_sums(groups: Groups, columns: Sequence[Floats]) -> Floats:
    """A row for each group, with its sum of each column."""
    sums = np.empty((len(groups.ids), len(columns)), order="F")
    for total, column in zip(sums.T, columns, strict=True):
        total[:] = np.bincount(groups.codes, column, len(total))
    return sums


def crossing(ways: Iterable[Groups]) -> Groups:
    """The groups of rows that are together in every one of these ways."""
    return reduce(Groups.crossed, ways)


def places_of(ids: Integers, wanted: Integers) -> Integers:
    """Where each wanted id is among some distinct ids, which must include it."""
    distinct, codes = rank(np.append(ids, wanted))
    places = np.zeros(len(distinct), np.intp)
    places[codes[: len(ids)]] = np.arange(len(ids))
    return places.take(codes[len(ids) :])
