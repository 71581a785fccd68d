"""A hash of each row's values. It finds copies, and breaks ties whatever the order of the rows."""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.sampling import as_fractions, scrambled, spread_out

HALF_WORD = np.uint64(32)


def fingerprints_of(block: Block) -> Integers:
    """64 bits for each row's features and target."""
    keys = scrambled(np.arange(block.width), seed=1)
    totals = _mixed(block.targets[:, 0], keys[-1])
    totals += _mixed(block.dense, keys[block.sparse_width : -1]).sum(axis=1, dtype=np.uint64)
    if block.sparse:
        entries = _mixed(block.sparse.values, keys[block.sparse.columns])
        running = np.append(np.uint64(0), np.cumsum(entries))
        totals += np.diff(running[block.sparse.starts])
    return scrambled(totals, seed=2)


def nudges_of(fingerprints: Integers) -> Floats:
    """Where each target is moved by a vanishing amount, so that no tie remains: -1/2 to 1/2."""
    return as_fractions(fingerprints) - 0.5


def copies_among(fingerprints: Integers) -> tuple[Integers, Integers]:
    """One row of each kind, in order of fingerprint; and each row's place among those."""
    kinds, places = np.unique(fingerprints, return_inverse=True)
    rows = np.empty(len(kinds), np.intp)
    rows[places] = np.arange(len(places))
    return rows, places


def _mixed(values: Floats, keys: Integers) -> Integers:
    """Each value's bits, mixed with its column's key. A zero gives zero, stored or not."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # the sum makes −0 into 0
    bits ^= bits >> HALF_WORD
    bits *= keys | np.uint64(1)
    bits ^= bits >> HALF_WORD
    return spread_out(bits)
