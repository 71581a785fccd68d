"""Dense codes for a key's whole numbers, some of which may stand for no level."""

import numpy as np
import polars as pl

from leastwise.core import ranking
from leastwise.core.arrays import Integers
from leastwise.core.ranking import MOST_PLACES_PER_NUMBER, Ranked, has_no_gaps, is_a_run, rank
from leastwise.tables.cells.appearances import first_appearances

# The code of a row whose key is blank, or is not among the levels that it was looked up in.
NO_LEVEL = -1
CODE = ranking.CODE


def ranked(numbers: Integers) -> Ranked:
    """The distinct numbers, and each number's place among them."""
    return rank(numbers, if_scattered=_ranked_by_hashing)


def _ranked_by_hashing(numbers: Integers) -> Ranked:
    firsts, codes = first_appearances(pl.Series(numbers))
    distinct = numbers.take(firsts)
    order = np.argsort(distinct)
    return Ranked(distinct=distinct.take(order), codes=places_in(order).take(codes))


def places_in(order: Integers) -> Integers:
    """Where each of 0, 1, 2 and so on comes in this order."""
    places = np.empty(len(order), CODE)
    places[order] = np.arange(len(order), dtype=CODE)
    return places


def recoded(codes: Integers, places: Integers) -> Integers:
    """`places[codes]`, where NO_LEVEL stays as it is."""
    if is_a_run(places) and codes.min(initial=0) != NO_LEVEL:
        return codes + CODE(places[0]) if places[0] else codes.astype(CODE, copy=False)
    return np.append(places, NO_LEVEL).astype(CODE).take(codes)


def places_among(distinct: Integers, numbers: Integers) -> Integers:
    """The place of each number among some that are distinct and rising, or NO_LEVEL."""
    if not len(distinct):
        return np.full(len(numbers), NO_LEVEL, CODE)
    low = int(distinct[0])
    high = int(distinct[-1])
    if has_no_gaps(distinct):
        if len(numbers) and low <= numbers.min() and numbers.max() <= high:
            return (numbers - low).astype(CODE)
        nearest = numbers.clip(low, high) - low
    elif high - low < MOST_PLACES_PER_NUMBER * len(numbers):
        places = np.zeros(high - low + 1, CODE)
        places[distinct - low] = np.arange(len(distinct), dtype=CODE)
        nearest = places.take(numbers.clip(low, high) - low)
    else:
        nearest = np.searchsorted(distinct[:-1], numbers)
    return np.where(distinct.take(nearest) == numbers, nearest.astype(CODE), NO_LEVEL)
