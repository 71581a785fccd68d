"""The first appearance of each distinct cell in a long column, by a hash table in NumPy.

Where cells are many, polars takes several times as long to give each row its place among them.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers

FEWEST_SLOTS = 1 << 16  # so that the last few cells seldom need another round


class Appearances(NamedTuple):
    """Row i equals the row `firsts[codes[i]]`."""

    firsts: Integers  # rising
    codes: Integers


def first_appearances(cells: pl.Series) -> Appearances:
    """Nulls are equal to each other. Rows that repeat the one above are not looked up."""
    cells = cells.to_physical()
    starts = np.flatnonzero(np.append(True, cells[1:].ne_missing(cells[:-1]).to_numpy()))
    if 2 * len(starts) > len(cells):
        return _by_hashing(cells)
    firsts, codes = _by_hashing(cells.gather(starts))
    lengths = np.diff(starts, append=len(cells))
    return Appearances(firsts=starts[firsts], codes=codes.repeat(lengths))


def _by_hashing(cells: pl.Series) -> Appearances:
    """The first row to claim a slot keeps it. Rows that differ from it try again, by a new hash."""
    rows = np.arange(len(cells), dtype=np.int32)
    originals = np.empty_like(rows)
    waiting = rows
    seed = 0
    while len(waiting):
        slot_count = max(FEWEST_SLOTS, 2 << len(waiting).bit_length())
        slots = cells.hash(seed).to_numpy().view(np.int64) & (slot_count - 1)
        owners = np.full(slot_count, len(waiting), np.int32)
        np.minimum.at(owners, slots, rows[: len(waiting)])
        claimants = owners.take(slots)
        originals[waiting] = waiting.take(claimants)
        differs = cells.ne_missing(cells.gather(claimants))
        waiting = waiting[differs.to_numpy()]
        cells = cells.filter(differs)
        seed += 1
    is_first = originals == rows
    places = np.cumsum(is_first, dtype=np.int32) - 1
    return Appearances(firsts=np.flatnonzero(is_first), codes=places.take(originals))
