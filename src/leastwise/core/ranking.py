"""Dense codes for whole numbers, by a table of their range wherever that is small enough."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers

CODE = np.int32

# A table with up to so many places for each number is quicker than hashing or sorting them.
MOST_PLACES_PER_NUMBER = 8


class Ranked(NamedTuple):
    """Number i is `distinct[codes[i]]`."""

    distinct: Integers  # rising
    codes: Integers


def _by_sorting(numbers: Integers) -> Ranked:
    return Ranked(*np.unique(numbers, return_inverse=True))


def rank(numbers: Integers, if_scattered: Callable[[Integers], Ranked] = _by_sorting) -> Ranked:
    """The distinct numbers, and each number's place among them."""
    numbers = numbers.astype(np.int64, copy=False)
    if not len(numbers):
        return Ranked(distinct=numbers, codes=np.zeros(0, CODE))
    low = int(numbers.min())
    high = int(numbers.max())
    most_places = MOST_PLACES_PER_NUMBER * len(numbers)
    if high - low >= most_places:
        return if_scattered(numbers)
    origin = 0 if low >= 0 and high < most_places else low  # zero spares a pass
    offsets = numbers - origin if origin else numbers
    is_present = np.zeros(high - origin + 1, bool)
    is_present[offsets] = True
    present = np.flatnonzero(is_present)
    places = np.empty(len(is_present), CODE)
    places[present] = np.arange(len(present), dtype=CODE)
    return Ranked(distinct=present + origin, codes=places.take(offsets))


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
            sums[own] = sums.take(own, axis=0) + piece
    return sums
