"""Dense codes for whole numbers, by a table of their range wherever that is small enough."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Integers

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
