"""Standard errors for a panel whose rows share noise both within units and within times.

The covariance is that of clustering by unit plus that of clustering by time. Leaving out the usual
subtraction of the rows' own keeps it positive, and errs on the large side (Davezies,
D'Haultfœuille and Guyonvarch, 2021).
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.clustered import DEPENDENT, ClusteredSandwich, ClusterSums
from leastwise.inference.sandwich.meat import ScoredRows, between_bread


@dataclass(frozen=True, slots=True)
class UnitsAndTimesSandwich:
    one_way: ClusteredSandwich

    def cells_at_once(self, width: int) -> int:
        return self.one_way.cells_at_once(width)

    def meat(self, rows: ScoredRows) -> "SumsBothWays":
        without_units = rows._replace(
            whitened=rows.whitened.copy(),  # the scores are written over it
            identity=rows.identity._replace(clusters=None),
        )
        return SumsBothWays.of(self.one_way.meat(rows), by_time=self.one_way.meat(without_units))


@dataclass(frozen=True)
class SumsBothWays(ClusterSums):
    """The sums by unit, with those by time beside them."""

    by_time: ClusterSums

    @classmethod
    def of(cls, by_unit: ClusterSums, by_time: ClusterSums) -> "SumsBothWays":
        return cls(
            sandwich=by_unit.sandwich,
            keys=by_unit.keys,
            totals=by_unit.totals,
            rows=by_unit.rows,
            by_time=by_time,
        )

    def merge(self, later: ClusterSums) -> "SumsBothWays":
        assert isinstance(later, SumsBothWays)
        return self.of(super().merge(later), by_time=self.by_time.merge(later.by_time))

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        """Its tests have the degrees of freedom of the way that has fewer clusters."""
        both = [super().covariance(equations), self.by_time.covariance(equations)]
        summed = between_bread(self.meat(equations) + self.by_time.meat(equations), equations)
        fewer = min(both, key=lambda one: one.degrees_of_freedom)
        assert fewer.reliance
        lone = np.vstack([one.reliance.lone for one in both if one.reliance])
        _, lengths, directions = np.linalg.svd(lone, full_matrices=False)
        reliance = fewer.reliance._replace(lone=directions[lengths**2 > DEPENDENT])
        return replace(fewer, root=summed.root, reliance=reliance)
