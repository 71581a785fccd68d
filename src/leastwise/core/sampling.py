"""Seeded choices of rows that depend on their positions alone, so chunking cannot change them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leastwise.core.arrays import Floats, Integers, Mask

# 2⁶⁴ over the golden ratio. Its multiples, modulo 2⁶⁴, spread as evenly as any can.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# Large and odd, so that neighbouring seeds start far apart.
_SEED_STRIDE = 0xD1342543DE82EF95

_HALF_WORD = np.uint64(32)


def scrambled(numbers: Integers, seed: int) -> Integers:
    """The SplitMix64 hash of each number. The shifts and multipliers are that generator's own."""
    start = np.uint64(seed * _SEED_STRIDE % 2**64)
    mixed = numbers.astype(np.uint64)
    mixed += start
    mixed *= _GOLDEN
    mixed += _GOLDEN
    mixed ^= mixed >> np.uint64(30)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def as_fractions(hashes: Integers) -> Floats:
    """Each 64-bit hash as a number from 0 to 1."""
    return hashes / 2.0**64


def lots(numbers: Integers, seed: int) -> Floats:
    """A seeded draw from 0 to 1 for each number. Equal numbers get equal draws."""
    return as_fractions(scrambled(numbers, seed))


def spread_out(numbers: Integers) -> Integers:
    """A hash of unsigned numbers that costs one multiplication, and serves to put them in order."""
    return numbers * _GOLDEN


def deal(hand: Integers, first: int, count: int, seed: int) -> Integers:
    """Labels for `count` positions from `first` on.

    Each run of len(hand) positions gets the labels in the hand, cut at a random place. So every
    label has its exact share, even of ten rows, and no period in the data lines up with a label.
    """
    size = len(hand)
    first_run, skipped = divmod(first, size)
    last_run = (first + count) // size
    runs = np.arange(first_run, last_run + 1)
    cuts = _below(size, scrambled(runs, seed))
    rotations = sliding_window_view(np.concatenate([hand, hand]), size).copy()
    labels = rotations.take(cuts, axis=0).ravel()
    return labels[skipped : skipped + count]


def _below(limit: int, hashes: Integers) -> Integers:
    """Scale 64-bit hashes to whole numbers below the limit, without a division."""
    fractions = hashes >> _HALF_WORD  # of 2³²
    scaled = (fractions * np.uint64(limit)) >> _HALF_WORD
    return scaled.astype(np.intp)


def spread_evenly(counts: list[int]) -> Integers:
    """A hand with so many of each label, whose every stretch is as near those shares as can be."""
    labels = np.repeat(np.arange(len(counts), dtype=np.int16), counts)
    places = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return labels[np.argsort(places, kind="stable")]


def in_sample(positions: Integers, size: int, total: int) -> Mask:
    """Mark about `size` of `total` positions, evenly spread.

    A larger total marks a subset of the same positions.
    """
    if total <= size:
        return np.ones(len(positions), bool)
    threshold = np.uint64(2**64 * size // total)
    return positions.astype(np.uint64) * _GOLDEN < threshold
