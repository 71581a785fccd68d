"""Seeded choices of rows that depend on their positions alone, so that chunking cannot change them."""

import numpy as np

from leastwise.core.arrays import Integers, Mask

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def scrambled(numbers: Integers, seed: int) -> Integers:
    """The SplitMix64 hash of each number."""
    mixed = (
        numbers.astype(np.uint64) + np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    ) * _GOLDEN + _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def deal(hand: Integers, first: int, count: int, seed: int) -> Integers:
    """Labels for the positions from `first` on. Each run of len(hand) gets the hand, cut at a random place.

    So every label has its exact share, even of ten rows, and no period in the data lines up with a label.
    """
    size = len(hand)
    runs = np.arange(first // size, (first + count) // size + 1)
    cuts = (scrambled(runs, seed) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)
    rotations = np.lib.stride_tricks.sliding_window_view(np.concatenate([hand, hand]), size).copy()
    return rotations.take(cuts.astype(np.intp), axis=0).ravel()[first % size :][:count]


def spread_evenly(counts: list[int]) -> Integers:
    """A hand with so many of each label, in which every stretch is as near to those shares as can be."""
    places = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return np.repeat(np.arange(len(counts), dtype=np.int16), counts)[
        np.argsort(places, kind="stable")
    ]


def in_sample(positions: Integers, size: int, total: int) -> Mask:
    """Marks about `size` of `total` positions, evenly spread. A larger total marks a subset of the same."""
    if total <= size:
        return np.ones(len(positions), bool)
    return positions.astype(np.uint64) * _GOLDEN < np.uint64(2**64 * size // total)
