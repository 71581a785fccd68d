"""The sums of one way of clustering, and what they show of the clusters that matter most.

Every cluster has its summed scores s, and the trace of H, its whitened cross-products. H itself is
kept only where it may be needed. The jackknife's meat is (G − 1) / G · Σ ttᵀ over G clusters, with
t = (I − H)⁺ s (MacKinnon, Nielsen and Webb, 2023). The pseudo-inverse sets aside whatever cannot
be estimated without the cluster.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.identity import Key
from leastwise.errors import DataError
from leastwise.inference.reliance import HEAVY_LEVERAGE, MOST_KEPT_CELLS, HeavyUnits
from leastwise.inference.sandwich.absorbed import AbsorbedLevels, Nesting, Refit, SharedLevels
from leastwise.inference.sandwich.cluster_rows import ClusterRows, OrthogonalRows, runs
from leastwise.inference.sandwich.keyed_sums import Groups, KeyedSums, places_of
from leastwise.inference.sandwich.meat import ScoredRows
from leastwise.inference.sandwich.whitened_rows import WhitenedRows

# The plain estimator understates a variance by at most the largest leverage of a cluster.
EVEN_LEVERAGE = 0.05

MOST_JACKKNIFE_CELLS = 100_000_000  # it was asked for, so it may take more memory

# Several absorbed factors are each refitted only once without a cluster, which leaves a little.
NEARLY_FULL_LEVERAGE = 0.99
# One of two equal clusters has half the leverage, and takes the rest with the effects.
LEAST_LONE_TRACE = 0.25


class Detail(NamedTuple):
    """What it takes to leave a cluster out."""

    rows: ClusterRows
    shared: tuple[SharedLevels, ...]  # for each of the way's `other_factors`

    @property
    def cells(self) -> int:
        return self.rows.cells + sum(levels.cells.cells for levels in self.shared)

    def merge(self, later: "Detail") -> "Detail":
        shared = tuple(map(SharedLevels.merge, self.shared, later.shared))
        return Detail(rows=self.rows.merge(later.rows), shared=shared)


@dataclass(frozen=True, slots=True, eq=False)
class Way:
    """One way of clustering the rows."""

    key: Key | None  # None for the rows' times
    kind: str  # "cluster", "cr3", or "auto" for either with adjusted tests
    needs_jackknife: bool  # whether it was asked for, or "auto" chose it for another model
    absorbed: tuple[AbsorbedLevels, ...] = ()
    examined: Integers | None = None  # the ids of the clusters that an earlier read found heavy

    @property
    def other_factors(self) -> list[AbsorbedLevels]:
        """Those that only the rows can show to be nested in the clusters."""
        return [factor for factor in self.absorbed if not factor.is_within(self.key)]

    @property
    def least_leverage(self) -> float:
        """The trace of H beyond which a cluster is heavy, and so must be examined."""
        if self.kind != "cluster":
            return HEAVY_LEVERAGE
        return LEAST_LONE_TRACE if self.other_factors else FULL_LEVERAGE

    def measure(self, rows: ScoredRows, clusters: Groups, totals: KeyedSums) -> "WaySums":
        """`totals` are each cluster's scores, its leverage, and its rows in any categories."""
        width = rows.whitened.values.shape[1]
        detail = self._detail(rows, clusters) if self._wants_detail(totals, width) else None
        nestings = tuple(
            Nesting.of(*rows.coded(factor.key), clusters) for factor in self.other_factors
        )
        return self.sums(totals, width, detail, nestings)

    def sums(
        self, totals: KeyedSums, width: int, detail: Detail | None, nestings: tuple[Nesting, ...]
    ) -> "WaySums":
        """Without the detail, if it is no longer wanted or has grown too large."""
        most_cells = MOST_JACKKNIFE_CELLS if self.needs_jackknife else MOST_KEPT_CELLS
        if detail and detail.cells > most_cells:
            detail = detail._replace(rows=detail.rows.condensed())
        if detail and (detail.cells > most_cells or not self._wants_detail(totals, width)):
            detail = None
        if detail is None and self.needs_jackknife:
            raise DataError(
                "There are too many clusters and columns for the jackknife. "
                "Use --std-errors cluster."
            )
        return WaySums(way=self, totals=totals, width=width, detail=detail, nestings=nestings)

    def _wants_detail(self, totals: KeyedSums, width: int) -> bool:
        """The traces add up to the width, so among few clusters some are sure to be heavy."""
        are_few = totals.fewest_groups * self.least_leverage <= width
        return are_few or self.needs_jackknife or self.examined is not None

    def _detail(self, rows: ScoredRows, clusters: Groups) -> Detail:
        chosen: Mask | slice = slice(None)
        whitened = rows.whitened
        if self.examined is not None:
            chosen = np.isin(clusters.ids[:, 0], self.examined)[clusters.codes]
            clusters = clusters.only(chosen)
            whitened = WhitenedRows(whitened.values[chosen])
        weights = (rows.precisions * rows.frequencies)[chosen]
        shared = []
        for factor in self.other_factors:
            codes, ids = rows.coded(factor.key)
            cells = clusters.crossed(Groups.of_codes(codes[chosen], ids))
            shared.append(SharedLevels.of(cells, weights, rows.psi[chosen], whitened.values))
        roots = None if rows.block.weights is None else np.sqrt(weights)
        return Detail(rows=ClusterRows.of(whitened, clusters, scales=roots), shared=tuple(shared))


@dataclass(frozen=True, eq=False)
class WaySums:
    """One way's sums over some rows. Its length is their number of clusters."""

    way: Way
    totals: KeyedSums
    width: int
    detail: Detail | None
    nestings: tuple[Nesting, ...]  # for each of the way's `other_factors`

    def __len__(self) -> int:
        return len(self._ids)

    def merge(self, later: "WaySums") -> "WaySums":
        detail = self.detail.merge(later.detail) if self.detail and later.detail else None
        nestings = tuple(map(Nesting.merge, self.nestings, later.nestings))
        return self.way.sums(self.totals.merge(later.totals), self.width, detail, nestings)

    @property
    def scores(self) -> Floats:
        return self.totals.whole.sums[:, : self.width]

    @property
    def level_counts(self) -> Floats:
        """How many rows each cluster has at each level of the model's categories."""
        return self.totals.whole.sums[:, self.width + 1 :]

    @cached_property
    def crossing_factors(self) -> set[Key]:
        """The absorbed factors that have some level in more than one cluster."""
        pairs = zip(self.way.other_factors, self.nestings, strict=True)
        return {factor.key for factor, nesting in pairs if not nesting.holds(factor)}

    @property
    def is_exact(self) -> bool:
        """Whether leaving out a cluster here is the same as fitting the model again without it."""
        return len(self.way.absorbed) < 2 or not self.crossing_factors

    @property
    def passed_over_heavy(self) -> bool:
        """Whether another read could examine some. If all are heavy, they were too large."""
        is_heavy = self._traces > self.way.least_leverage
        return bool(self.detail is None and is_heavy.any() and not is_heavy.all())

    def to_examine(self, rows: float) -> Integers:
        """The ids of the heavy clusters, or of all if the jackknife may be needed and they fit."""
        may_be_uneven = self.way.kind == "auto" and self._traces.max() > EVEN_LEVERAGE
        most_cells = rows * self.width * (1 + 2 * len(self.nestings))
        if may_be_uneven and most_cells <= MOST_KEPT_CELLS:
            return self._ids
        return self._ids[self._traces > self.way.least_leverage]

    @property
    def total_leverage(self) -> int:
        """It is the number of coefficients, without any absorbed effects."""
        return round(self._traces.sum())

    @property
    def is_unexamined(self) -> bool:
        """Whether some cluster may matter much, and the rows that would tell were let go."""
        may_matter = max(EVEN_LEVERAGE, self.way.least_leverage)
        return self.detail is None and self._traces.max() > may_matter

    @cached_property
    def is_jackknife(self) -> bool:
        """For "auto": the plain estimator if no cluster matters much, and else the jackknife."""
        if self.way.needs_jackknife or self.way.kind == "cluster":
            return self.way.needs_jackknife
        leverages = self._heavy.leverages
        return bool(((leverages > EVEN_LEVERAGE) & (leverages <= self._full_leverage)).any())

    @property
    def lone(self) -> Floats:
        """The directions that one cluster alone decides."""
        leverages = self._heavy.leverages
        is_lone = leverages > self._full_leverage
        return self._heavy.rows[is_lone] / np.sqrt(leverages[is_lone, None])

    def heavy_units(self) -> HeavyUnits | None:
        """A cluster's share of an estimate leaves out what it would take with the effects."""
        heavy = self._heavy
        starts, _ = runs(heavy.clusters)
        if not len(starts):
            return None
        rows = heavy.rows
        if self._refits:
            with_effects = np.bincount(heavy.clusters, heavy.leverages)[heavy.clusters]
            rows = rows * np.sqrt(self._traces[heavy.clusters] / with_effects)[:, None]
        return HeavyUnits(rows=rows, inflations=self._inflations(heavy), starts=starts)

    def jackknife_meat(self) -> Floats:
        """For orthogonal rows x of leverage h, (I − H)⁺ s = s + Σ x (x·s) / (1 − h)."""
        scores = self.scores.copy()
        for refit in self._refits:
            np.add.at(scores, places_of(self._ids, refit.ids), refit.scores)
        every = self._beyond(0.0)
        projections = np.einsum("ij,ij->i", every.rows, scores[every.clusters])
        additions = every.rows * (projections * self._inflations(every))[:, None]
        starts, _ = runs(every.clusters)
        scores[every.clusters[starts]] += np.add.reduceat(additions, starts)
        return scores.T @ scores * (1 - 1 / len(self))

    @property
    def _ids(self) -> Integers:
        return self.totals.whole.ids[:, 0]

    @property
    def _traces(self) -> Floats:
        return self.totals.whole.sums[:, self.width]

    @property
    def _full_leverage(self) -> float:
        return FULL_LEVERAGE if self.is_exact else NEARLY_FULL_LEVERAGE

    def _inflations(self, rows: OrthogonalRows) -> Floats:
        """1 / (1 − h), or zero for what the cluster alone decides."""
        leverages = rows.leverages
        return 1 / np.where(leverages > self._full_leverage, np.inf, 1 - leverages)

    @cached_property
    def _refits(self) -> list[Refit]:
        if self.detail is None:
            return []
        pairs = zip(self.way.other_factors, self.detail.shared, strict=True)
        return [
            shared.refit(factor) for factor, shared in pairs if factor.key in self.crossing_factors
        ]

    @cached_property
    def _heavy(self) -> OrthogonalRows:
        return self._beyond(self.way.least_leverage)

    def _beyond(self, least: float) -> OrthogonalRows:
        """Of the examined clusters that may have more leverage than this."""
        if self.detail is None:
            return OrthogonalRows(rows=self.scores[:0], clusters=np.zeros(0, np.intp))
        kept = self.detail.rows
        for refit in self._refits:
            kept = kept.merge(ClusterRows.of(WhitenedRows(refit.rows), Groups.of_ids(refit.ids)))
        return kept.orthogonal(self._ids, least)
