"""Dense codes for whole numbers, by a table of their range wherever that is small enough."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import stretches

CODE = np.int32

# A table with up to so many places for each number is quicker than hashing or sorting them.
MOST_PLACES_PER_NUMBER = 8


class Ranked(NamedTuple):
    """Number i is `distinct[codes[i]]`."""

    distinct: Integers  # rising
    codes: Integers


class RangeTable(NamedTuple):
    """Some numbers whose range is small, and those among it that occur."""

    numbers: Integers
    distinct: Integers  # rising
    origin: int  # where a table of their range starts

    @classmethod
    def of(cls, numbers: Integers) -> "RangeTable | None":
        """None if there are no numbers, or if they are too scattered."""
        numbers = numbers.astype(np.int64, copy=False)
        if not len(numbers):
            return None
        low = int(numbers.min())
        high = int(numbers.max())
        most_places = MOST_PLACES_PER_NUMBER * len(numbers)
        if high - low >= most_places:
            return None
        origin = 0 if low >= 0 and high < most_places else low  # zero spares a pass
        is_present = np.zeros(high - origin + 1, bool)
        is_present[numbers - origin if origin else numbers] = True
        present = np.flatnonzero(is_present)
        return cls(numbers=numbers, distinct=present + origin if origin else present, origin=origin)

    def codes(self, places: Integers | None = None) -> Integers:
        """Each number's place among the distinct ones, or the place that is given for it."""
        if places is None:
            if has_no_gaps(self.distinct):
                return self.counted_from(int(self.distinct[0]))
            places = np.arange(len(self.distinct), dtype=CODE)
        present = self.distinct - self.origin
        table = np.empty(present[-1] + 1, CODE)
        table[present] = places
        return table.take(self.numbers - self.origin if self.origin else self.numbers)

    def counted_from(self, first: int) -> Integers:
        """Each number's place among all the whole numbers from this one on."""
        codes = np.empty(len(self.numbers), CODE)
        return np.subtract(self.numbers, first, out=codes, casting="unsafe")


def has_no_gaps(distinct: Integers) -> bool:
    """Whether rising numbers, of which there must be some, count up in ones."""
    return int(distinct[-1]) - int(distinct[0]) + 1 == len(distinct)


def _by_sorting(numbers: Integers) -> Ranked:
    return Ranked(*np.unique(numbers, return_inverse=True))


def rank(numbers: Integers, if_scattered: Callable[[Integers], Ranked] = _by_sorting) -> Ranked:
    """The distinct numbers, and each number's place among them."""
    numbers = numbers.astype(np.int64, copy=False)
    if not len(numbers):
        return Ranked(distinct=numbers, codes=np.zeros(0, CODE))
    table = RangeTable.of(numbers)
    return if_scattered(numbers) if table is None else Ranked(table.distinct, table.codes())


def is_a_run(places: Integers) -> bool:
    """Whether they count up in ones, as where a table is sorted by a key, or nothing is new."""
    return len(places) > 0 and places[0] >= 0 and bool((np.diff(places) == 1).all())


def added_at(places: Sequence[Integers], pieces: Sequence[Floats], count: int) -> Floats:
    """So many rows of sums. Each piece adds its rows at its own places, which are distinct."""
    sums = np.zeros((count, pieces[0].shape[1]))
    for own, piece in zip(places, pieces, strict=True):
        if is_a_run(own):
            sums[own[0] : own[-1] + 1] += piece
        else:
            for cut in stretches(*piece.shape):  # each copy stays in cache
                sums[own[cut]] = sums.take(own[cut], axis=0) + piece[cut]
    return sums
