"""Which levels are connected by rows, and so which effects can be estimated.

Take two factors' levels as the nodes of a graph, and the rows as its edges. Within a connected
component, a constant can move from one factor's effects to the other's and change no fitted value
(Abowd, Creecy and Kramarz, 2002).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from leastwise.core.arrays import Integers, Mask
from leastwise.solvers.absorption.factors import Factors

NO_ROWS = -1  # the component of a level that has none
FIRST_STRETCH = 16_384  # rows: enough to connect a few levels, such as years, and stop there


@dataclass(frozen=True, slots=True)
class Components:
    """The connected components of two factors' levels, numbered from zero."""

    first: int  # the factors' positions
    second: int
    of_first: Integers  # each level's component
    of_second: Integers
    count: int

    def reversed(self) -> "Components":
        return Components(
            first=self.second,
            second=self.first,
            of_first=self.of_second,
            of_second=self.of_first,
            count=self.count,
        )


@dataclass(frozen=True, slots=True)
class Linkage:
    """The components of every pair of factors."""

    is_present: tuple[Mask, ...]  # for each factor, the levels that have rows
    pairs: tuple[Components, ...]

    @classmethod
    def of(cls, factors: Factors) -> "Linkage":
        positions = range(len(factors.codes))
        return cls(
            is_present=tuple(totals > 0 for totals in factors.totals),
            pairs=tuple(find_components(factors, *pair) for pair in combinations(positions, 2)),
        )

    @property
    def nominal_count(self) -> int:
        """The effects, intercept included, as fixest counts them by default.

        That is the levels, less one for each factor after the first. It exceeds the rank where a
        pair of factors is disconnected, as when one is nested in the other.
        """
        return self._level_count - (len(self.is_present) - 1)

    @property
    def rank(self) -> int:
        """The levels, less the constants that can move between pairs of factors.

        For up to two factors this is exact, and is fixest's count under `K.exact`. For more it is
        too high if a relation needs three of them at once, as age = year − cohort does.
        """
        return self._level_count - sum(pair.count for pair in self.spanning_pairs())

    @property
    def _level_count(self) -> int:
        return sum(int(np.count_nonzero(is_present)) for is_present in self.is_present)

    def spanning_pairs(self) -> list[Components]:
        """The pairs with the most components that join all the factors without a cycle.

        The constants that move within them are independent of each other. Each pair is turned so
        that its second factor is the one that it adds to the tree, which grows from factor 0.
        """
        turned = [*self.pairs, *(pair.reversed() for pair in self.pairs)]
        joined = {0}
        tree = []
        while len(joined) < len(self.is_present):
            from_tree = [pair for pair in turned if pair.first in joined]
            leaving = [pair for pair in from_tree if pair.second not in joined]
            branch = max(leaving, key=lambda pair: pair.count)
            tree.append(branch)
            joined.add(branch.second)
        return tree

    def is_estimable(self, codes: Sequence[Integers]) -> Mask:
        """Which new rows have levels that are all known, and pair by pair in one component.

        A negative code is an unknown level.
        """
        is_estimable = np.ones(len(codes[0]), bool)
        known = [np.maximum(of_rows, 0) for of_rows in codes]
        for of_rows, levels, is_present in zip(codes, known, self.is_present, strict=True):
            is_estimable &= (of_rows >= 0) & is_present[levels]
        for pair in self.pairs:
            if pair.count > 1:
                of_first = pair.of_first[known[pair.first]]
                is_estimable &= of_first == pair.of_second[known[pair.second]]
        return is_estimable


def find_components(factors: Factors, first: int, second: int) -> Components:
    """The components of two of the factors."""
    smaller, larger = sorted((first, second), key=factors.level_counts.__getitem__)
    is_present = factors.totals[smaller] > 0
    roots, partners = _connect(
        factors.codes[smaller], is_present, factors.codes[larger], factors.level_counts[larger]
    )
    is_root = is_present & (roots == np.arange(len(roots)))
    numbers = np.cumsum(is_root, dtype=np.int32) - 1
    labels = {
        smaller: np.where(is_present, numbers[roots], NO_ROWS),
        larger: np.where(factors.totals[larger] > 0, numbers[roots][partners], NO_ROWS),
    }
    return Components(
        first=first,
        second=second,
        of_first=labels[first],
        of_second=labels[second],
        count=int(np.count_nonzero(is_root)),
    )


def _connect(
    codes: Integers, is_present: Mask, other_codes: Integers, other_count: int
) -> tuple[Integers, Integers]:
    """The lowest level in each level's component, and a level that each of the other's meets.

    The rows are read in stretches that double, until all the levels are connected.
    """
    roots: Integers = np.arange(len(is_present), dtype=np.int32)
    lowest = np.argmax(is_present)
    partners = np.full(other_count, lowest, np.int32)
    is_met = np.zeros(other_count, bool)
    start = 0
    while start < len(codes) and (roots[is_present] != lowest).any():
        rows = slice(start, 2 * start + FIRST_STRETCH)
        others = other_codes[rows].astype(np.intp)
        earlier = partners.copy()  # a level keeps the partner that an earlier stretch gave it
        partners[others] = codes[rows]
        np.copyto(partners, earlier, where=is_met)
        is_met[others] = True
        roots = join_nodes(roots, codes[rows], partners.take(others))
        start = rows.stop
    return roots, partners


def join_nodes(roots: Integers, left: Integers, right: Integers) -> Integers:
    """The roots once each left node is joined to its right one, by hooking and pointer jumping."""
    while True:
        apart = np.flatnonzero(left != right)
        if not len(apart):
            return roots
        left = roots.take(left.take(apart))
        right = roots.take(right.take(apart))
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(jumped := roots.take(roots), roots):
            roots = jumped
