"""The system that is left once the largest factor is taken out.

Call that factor's levels units, whatever they are. With D their weights, C the weight that each
shares with each other level, and G the weight that those share among themselves, the other
factors' effects solve (G − Cᵀ D⁻¹ C) β = t − Cᵀ D⁻¹ s, where s and t are the group sums. The other
factors' levels are numbered in one sequence, factor after factor.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Protocol, TypeAlias

from leastwise.core.arrays import Floats
from leastwise.solvers.absorption.factors import Factors

LinearMap: TypeAlias = Callable[[Floats], Floats]  # of arrays of other levels × columns


@dataclass(frozen=True, slots=True)
class Roles:
    """Which factor holds the units, and where the others lie in the reduced system."""

    unit: int
    others: dict[int, slice]
    size: int

    @classmethod
    def of(cls, factors: Factors) -> "Roles":
        counts = factors.level_counts
        unit = counts.index(max(counts))
        others = [factor for factor in range(len(counts)) if factor != unit]
        bounds = list(accumulate((counts[factor] for factor in others), initial=0))
        places = [slice(start, stop) for start, stop in pairwise(bounds)]
        return cls(unit=unit, others=dict(zip(others, places, strict=True)), size=bounds[-1])


@dataclass(frozen=True, slots=True)
class Preconditioner:
    """An approximate inverse of the reduced matrix."""

    apply: LinearMap
    # It gives way to a stronger one if it seems to need more steps than this. The last has None.
    patience: int | None


class ReducedSystem(Protocol):
    def times(self, effects: Floats) -> Floats:
        """The reduced matrix times the other factors' effects."""

    def fit_units(self, unit_sums: Floats, effects: Floats) -> tuple[Floats, Floats]:
        """The units' effects given the others', and the other levels' sums of that whole fit."""

    def preconditioners(self) -> Iterator[Preconditioner]:
        """Those to try in turn, each made only when it is asked for."""
