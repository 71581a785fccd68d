"""The values at given ranks, exactly and in bounded memory, whatever the order of the rows.

A float's bits can be made an integer key that sorts as the float does. A `Tally` counts the keys,
less as many of their last bits as it takes to keep it small. If any were dropped, another pass
counts only the bins that hold the ranks. Two passes settle some tens of millions of rows.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers

MOST_BINS = 1 << 15  # half a megabyte
MAGNITUDE = np.int64(2**63 - 1)  # every bit but the sign
MEDIAN_TO_DEVIATION = 1.4826  # for the absolute values of normal noise
SLACK = 1e-13  # of the total weight, since the sum of fractional weights depends on their order


@dataclass(frozen=True, slots=True)
class Tally:
    """The weight in each bin of keys."""

    bins: Integers  # ascending
    weights: Floats
    dropped_bits: int  # with none, each bin is one value

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Tally":
        if weights is None:
            return _binned(_keys(np.sort(values)), None, dropped_bits=0)
        order = np.argsort(values)
        return _binned(_keys(values[order]), weights[order], dropped_bits=0)

    def merge(self, other: "Tally") -> "Tally":
        dropped_bits = max(self.dropped_bits, other.dropped_bits)
        both = (self, other)
        bins = np.concatenate([one.bins >> (dropped_bits - one.dropped_bits) for one in both])
        order = np.argsort(bins, kind="stable")  # which is quick on two sorted runs
        return _binned(bins[order], np.append(self.weights, other.weights)[order], dropped_bits)

    def locate(self, ranks: Floats) -> "Ranks":
        """Where these ranks are. The smallest value has every rank up to its own weight."""
        return self._ranks_in(self._places(ranks), ranks)

    def narrow(self, ranks: "Ranks") -> "Ranks":
        """Where the ranks are, if this is the tally of the values that their bins hold."""
        totals = np.cumsum(self.weights)
        wider_bins = self.bins >> (ranks.dropped_bits - self.dropped_bits)
        firsts = np.searchsorted(wider_bins, ranks.bins)
        lasts = np.searchsorted(wider_bins, ranks.bins, side="right") - 1
        here = (totals - self.weights)[firsts] + ranks.within
        places = np.searchsorted(totals, here - SLACK * totals[-1]).clip(firsts, lasts)
        return self._ranks_in(places, here)

    def median(self) -> float:
        """Exact while each bin is one value. Otherwise each bin stands for its middle value."""
        totals = np.cumsum(self.weights)
        halves = totals[-1] * np.array([0.5 - SLACK, 0.5 + SLACK])  # an even count has two middles
        return float(self._middles(np.searchsorted(totals, halves)).mean())

    def near(self, ranks: Floats) -> Floats:
        """The values at these ranks, as exactly as `median` has its own."""
        return self._middles(self._places(ranks))

    def _middles(self, places: Integers) -> Floats:
        keys = self.bins[places] << self.dropped_bits
        return _flipped(keys + (1 << self.dropped_bits) // 2).view(np.float64)

    def _places(self, ranks: Floats) -> Integers:
        totals = np.cumsum(self.weights)
        return np.searchsorted(totals, ranks - SLACK * totals[-1]).clip(max=len(totals) - 1)

    def _ranks_in(self, places: Integers, ranks: Floats) -> "Ranks":
        before = np.cumsum(self.weights) - self.weights
        return Ranks(
            bins=tuple(self.bins[places].tolist()),
            within=tuple((ranks - before[places]).tolist()),
            dropped_bits=self.dropped_bits,
        )


@dataclass(frozen=True, slots=True)
class Ranks:
    """For each of some ranks: the bin that it is in, and its rank within that."""

    bins: tuple[int, ...]
    within: tuple[float, ...]
    dropped_bits: int

    def values(self) -> Floats | None:
        """None until each bin is one value."""
        return None if self.dropped_bits else _flipped(np.array(self.bins)).view(np.float64)

    def tally(self, values: Floats, weights: Floats | None) -> Tally:
        """Of those values that are in these bins."""
        bins = _keys(values) >> self.dropped_bits
        is_held = np.zeros(len(values), bool)
        for wanted in set(self.bins):
            is_held |= bins == wanted
        return Tally.of(values[is_held], None if weights is None else weights[is_held])


def _keys(values: Floats) -> Integers:
    return _flipped((values + 0.0).view(np.int64))  # the sum makes −0 into 0


def _flipped(bits: Integers) -> Integers:
    """With the order of the negative ones reversed. It is its own inverse."""
    return bits ^ ((bits >> 63) & MAGNITUDE)


def _binned(keys: Integers, weights: Floats | None, dropped_bits: int) -> Tally:
    """Ascending keys, less the fewest further bits that leave no more than `MOST_BINS` bins."""
    if not len(keys):
        return Tally(bins=keys, weights=np.zeros(0), dropped_bits=dropped_bits)
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    further = 0
    if len(differences) >= MOST_BINS:
        further = int(np.partition(differences, -MOST_BINS)[-MOST_BINS]).bit_length()
    starts = np.append(0, 1 + np.flatnonzero(differences >= 1 << further))
    if weights is None:
        totals = np.diff(starts, append=len(keys)).astype(np.float64)
    else:
        totals = np.add.reduceat(weights, starts)
    return Tally(bins=keys[starts] >> further, weights=totals, dropped_bits=dropped_bits + further)
