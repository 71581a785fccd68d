"""The rows of a panel, as far as its effects depend on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.solvers.absorption.groups import group_sums, group_totals


@dataclass(frozen=True, eq=False)
class Factors:
    """Each row's level of each factor, and its weight. A level may have no rows."""

    codes: tuple[Integers, ...]  # for each factor, from 0 to below its count of levels
    level_counts: tuple[int, ...]
    weights: Floats | None  # positive

    @classmethod
    def of(
        cls, codes: Sequence[Integers], level_counts: Sequence[int], weights: Floats | None = None
    ) -> "Factors":
        """The factors of the rows that have any weight. Contiguous int32 codes are not copied."""
        factors = cls(
            codes=tuple(np.ascontiguousarray(of_factor, np.int32) for of_factor in codes),
            level_counts=tuple(level_counts),
            weights=None if weights is None else np.ascontiguousarray(weights, np.float64),
        )
        if factors.weights is None or factors.weights.all():
            return factors
        return factors.take(factors.weights > 0)

    @property
    def row_count(self) -> int:
        return len(self.codes[0])

    @cached_property
    def totals(self) -> tuple[Floats, ...]:
        """For each factor, the weight of each level."""
        return tuple(
            group_totals(codes, count, self.weights)
            for codes, count in zip(self.codes, self.level_counts, strict=True)
        )

    def sums_of(self, values: Floats) -> list[Floats]:
        """For each factor, the weighted sum of each column in each level."""
        return [
            group_sums(codes, count, values, self.weights)
            for codes, count in zip(self.codes, self.level_counts, strict=True)
        ]

    def take(self, rows: Mask | Integers) -> "Factors":
        """Some of the rows, such as those outside a fold, with the same numbering of levels."""
        return Factors(
            codes=tuple(codes[rows] for codes in self.codes),
            level_counts=self.level_counts,
            weights=None if self.weights is None else self.weights[rows],
        )
