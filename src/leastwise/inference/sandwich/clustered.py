"""Standard errors for noise that is correlated within clusters, in one way or several.

The plain meat of one way is Σ ssᵀ, where s is a cluster's summed scores (Liang and Zeger, 1986).
Several ways add theirs, less those of each pair's crossing, plus that of all three (Cameron,
Gelbach and Miller, 2011). As in R's fixest, each is multiplied by G / (G − 1) · (n − 1) / (n − K),
for the fewest clusters G of any way, where K leaves out effects that are nested in some way's
clusters. The jackknife takes the place of a way's plain meat, but never of a crossing's
(MacKinnon, Nielsen and Webb, 2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import BLOCK_CELLS
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.reliance import LEAST_LONE_SHARE, Adjustment, Reliance
from leastwise.inference.sandwich.keyed_sums import Groups, KeyedSums, column_sums, crossing
from leastwise.inference.sandwich.meat import ScoredRows, between_bread, with_lone_noise
from leastwise.inference.sandwich.mending import at_least_each, is_indefinite, mended, outside
from leastwise.inference.sandwich.one_way import NEARLY_FULL_LEVERAGE, Way, WaySums

DEPENDENT = 1e-9  # an eigenvalue of the levels' correlations: less is a relation among them


class Indicators(NamedTuple):
    """The indicators of the terms that are made of categories alone."""

    columns: list[int]  # of the model matrix, baselines too
    terms: Integers  # the term of each
    cross: Floats  # their centred cross-products


@dataclass(frozen=True, slots=True)
class ClusteredSandwich:
    """Sums the scores by cluster, for each way and for each crossing of ways."""

    ways: tuple[Way, ...]  # all of one kind
    levels: Indicators
    only_squares: ClassVar[bool] = False

    @property
    def kind(self) -> str:
        return self.ways[0].kind

    def cells_at_once(self, width: int) -> int:
        return BLOCK_CELLS  # each stretch has a sum for every one of its clusters

    def meat(self, rows: ScoredRows) -> "ClusterSums":
        if self.ways[0].absorbed:
            rows.whitened.drop_constant()
        sizes = rows.psi
        leverages = rows.whitened.squared_lengths
        if (weights := rows.weights) is not None:
            sizes = sizes * weights
            leverages = leverages * weights
        summed = partial(rows.whitened.sums, sizes=sizes, leverages=leverages)
        indicators: list[Floats] = []
        if self.levels.columns:
            indicators.extend(rows.block[rows.stretch].features().T[self.levels.columns])

        def totals(groups: Groups) -> KeyedSums:
            sums = summed(groups)
            if indicators:
                sums = np.hstack([sums, column_sums(groups, indicators)])
            return KeyedSums.of_sums(groups, sums)

        clusters = [_clusters_of(rows, way) for way in self.ways]
        pairs = zip(self.ways, clusters, strict=True)
        crossings = (
            crossing(some)
            for count in range(2, len(clusters) + 1)
            for some in combinations(clusters, count)
        )
        return ClusterSums(
            sandwich=self,
            ways=tuple(way.measure(rows, groups, totals(groups)) for way, groups in pairs),
            crossings=tuple(
                KeyedSums.of_sums(groups, summed(groups)[:, :-1]) for groups in crossings
            ),
        )

    def examining(self, meats: Sequence["ClusterSums"], rows: float) -> "ClusteredSandwich | None":
        """The sandwich for another read, if any of its meats passed over some heavy clusters."""
        ways = list(self.ways)
        for at, sums in enumerate(zip(*(meat.ways for meat in meats), strict=True)):
            if any(one.passed_over_heavy for one in sums):
                examined = np.concatenate([one.to_examine(rows) for one in sums])
                ways[at] = replace(ways[at], examined=examined)
        is_needed = any(way.examined is not None for way in ways)
        return replace(self, ways=tuple(ways)) if is_needed else None


def _clusters_of(rows: ScoredRows, way: Way) -> Groups:
    if way.key is not None:
        return Groups.of_codes(*rows.coded(way.key))
    assert rows.identity.times is not None
    return Groups.of_times(rows.identity.times[rows.stretch])


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """The meat of clustered errors, as sums that are squared only once every row is in."""

    sandwich: ClusteredSandwich
    ways: tuple[WaySums, ...]
    crossings: tuple[KeyedSums, ...]  # the scores, by each combination of two or more ways

    def merge(self, later: "ClusterSums") -> "ClusterSums":
        return ClusterSums(
            sandwich=self.sandwich,
            ways=tuple(map(WaySums.merge, self.ways, later.ways)),
            crossings=tuple(map(KeyedSums.merge, self.crossings, later.crossings)),
        )

    @property
    def kind(self) -> str:
        return "cr3" if any(way.is_jackknife for way in self.ways) else "cluster"

    @property
    def fewest_clusters(self) -> int:
        return min(map(len, self.ways))

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        freedom = self.fewest_clusters - 1
        adjustment = None
        if self.sandwich.kind == "auto":
            heavy = tuple(units for way in self.ways if (units := way.heavy_units()))
            adjustment = Adjustment(most_freedom=freedom, heavy=heavy)
        is_exact = all(way.is_exact for way in self.ways)
        reliance = Reliance(
            bread_root=equations.bread.root,
            lone=self._lone(),
            adjustment=adjustment,
            shows_lone_errors=self.sandwich.kind == "cluster",
            least_lone_share=LEAST_LONE_SHARE if is_exact else 1 - NEARLY_FULL_LEVERAGE,
        )
        covariance = between_bread(self._meat(equations, reliance.lone), equations)
        return replace(
            covariance, degrees_of_freedom=float(freedom), rank=freedom, reliance=reliance
        )

    def needs_mending(self, equations: EstimatingEquations) -> bool:
        """Whether the textbook's formula gives a negative variance to something that has a test."""
        if not self.crossings:
            return False
        of_ways, total = self._meats(equations)
        return is_indefinite(outside(total, self._lone()), of_ways)

    def _meat(self, equations: EstimatingEquations, lone: Floats) -> Floats:
        of_ways, meat = self._meats(equations)
        if self.crossings and self.sandwich.kind == "auto":
            meat = at_least_each(outside(meat, lone), [outside(one, lone) for one in of_ways])
        elif self.crossings and is_indefinite(meat, of_ways):
            meat = mended(outside(meat, lone), of_ways)
        return meat if self.sandwich.kind == "cluster" else with_lone_noise(meat, lone, equations)

    def _meats(self, equations: EstimatingEquations) -> tuple[list[Floats], Floats]:
        """That of each way alone, and that of them all."""
        clusters = self.fewest_clusters
        correction = clusters / (clusters - 1) * (equations.observations - 1)
        correction /= self._residual_freedom(equations)
        of_ways = [
            way.jackknife_meat() if way.is_jackknife else way.scores.T @ way.scores * correction
            for way in self.ways
        ]
        total = np.sum(of_ways, axis=0)
        for ids, scores in (sums.whole for sums in self.crossings):
            sign = 1 if ids.shape[1] % 2 else -1
            total += sign * correction * scores.T @ scores
        return of_ways, total

    def _lone(self) -> Floats:
        """Orthonormal rows, for the directions that one cluster of some way alone decides."""
        stacked = np.vstack([way.lone for way in self.ways])
        _, lengths, directions = np.linalg.svd(stacked, full_matrices=False)
        return directions[lengths**2 > DEPENDENT]

    def _residual_freedom(self, equations: EstimatingEquations) -> float:
        """n − K, where an absorbed factor that is not nested counts for all its levels but one."""
        absorbed = self.sandwich.ways[0].absorbed
        if not absorbed:
            return equations.degrees_of_freedom + self._nested_coefficients()
        counted = [
            factor
            for factor in absorbed
            if all(factor.key in way.crossing_factors for way in self.ways)
        ]
        if len(counted) == len(absorbed):
            return equations.degrees_of_freedom
        slopes = self.ways[0].total_leverage
        coefficients = 1 + slopes + sum(len(factor.ids) - 1 for factor in counted)
        return max(equations.observations - coefficients, equations.degrees_of_freedom)

    def _nested_coefficients(self) -> int:
        """Those of the terms whose every level lies within one cluster, less the constant."""
        levels = self.sandwich.levels
        nested = np.zeros(len(levels.columns), bool)
        for way in self.ways:
            is_spread = np.count_nonzero(way.level_counts, axis=0) > 1
            nested |= ~np.isin(levels.terms, levels.terms[is_spread])
        deviations = np.sqrt(levels.cross.diagonal())
        nested &= deviations > 0
        scales = np.outer(deviations[nested], deviations[nested])
        correlations = levels.cross[np.ix_(nested, nested)] / scales
        return int((np.linalg.eigvalsh(correlations) > DEPENDENT).sum())
