"""Standard errors for noise that is correlated within groups (Liang and Zeger, 1986).

The meat is a multiple of Σ ssᵀ over G clusters, where s is a cluster's summed scores:

    cluster  G / (G − 1) · (n − 1) / (n − K), where K leaves out effects nested in the clusters
    cr3      (G − 1) / G, with (I − H)⁺ s for s, where H is the cluster's whitened cross-products

The second is the jackknife, which leaves out each cluster in turn (MacKinnon, Nielsen and Webb,
2023). The pseudo-inverse sets aside whatever cannot be estimated without the cluster.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import BLOCK_CELLS
from leastwise.errors import DataError
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import FULL_LEVERAGE, EstimatingEquations
from leastwise.inference.reliance import (
    HEAVY_LEVERAGE,
    MOST_KEPT_CELLS,
    Adjustment,
    HeavyUnits,
    Reliance,
)
from leastwise.inference.sandwich.cluster_rows import ClusterRows, SortedRows, order_of, runs
from leastwise.inference.sandwich.meat import ScoredRows, between_bread, with_lone_noise

# The plain estimator understates a variance by at most the largest leverage of a cluster.
EVEN_LEVERAGE = 0.05

MOST_JACKKNIFE_CELLS = 100_000_000  # it was asked for, so it may take more memory
DEPENDENT = 1e-9  # an eigenvalue of the levels' correlations: less is a relation among them

Keys = Integers | Floats  # the clusters' numbers, or their times


class Levels(NamedTuple):
    """The indicators of the terms that are made of categories alone."""

    columns: list[int]  # of the model matrix, baselines too
    terms: Integers  # the term of each
    cross: Floats  # their centred cross-products


class ClusterTotals(NamedTuple):
    """A row for each cluster."""

    scores: Floats
    levels: Floats  # how many of its rows are at each level
    sizes: Floats  # its rows
    leverages: Floats  # the trace of H

    def grouped(self, clusters: Integers) -> "ClusterTotals":
        """The rows of each cluster added together. Every cluster up to the last must occur."""
        order = order_of(clusters)
        starts, _ = runs(clusters[order])
        in_order = (values.take(order, axis=0) for values in self)
        return ClusterTotals(*(np.add.reduceat(values, starts) for values in in_order))


@dataclass(frozen=True, slots=True)
class ClusteredSandwich:
    kind: str  # "cluster", "cr3", or "auto" for either with adjusted tests
    levels: Levels
    needs_jackknife: bool = False  # whether "auto" must choose it, as it did for another model

    def cells_at_once(self, width: int) -> int:
        return BLOCK_CELLS  # merging sorts the keys, so it is best done seldom

    def meat(self, rows: ScoredRows) -> "ClusterSums":
        keys, clusters = _clusters_of(rows)
        weighted = rows.whitened * np.sqrt(rows.precisions * rows.frequencies)[:, None]
        of_rows = ClusterTotals(
            scores=rows.scores(),
            levels=rows.block.features()[:, self.levels.columns],
            sizes=np.ones(len(clusters)),
            leverages=np.einsum("ij,ij->i", weighted, weighted),
        )
        return self.sums(keys, of_rows.grouped(clusters), ClusterRows([weighted], clusters))

    def sums(self, keys: Keys, totals: ClusterTotals, rows: ClusterRows | None) -> "ClusterSums":
        """With the rows condensed once that halves them, and let go if even that is too many."""
        width = totals.scores.shape[1]
        needed_rows = np.minimum(totals.sizes, width).sum()
        is_jackknife = self.kind == "cr3" or self.needs_jackknife
        most_cells = MOST_JACKKNIFE_CELLS if is_jackknife else MOST_KEPT_CELLS
        if needed_rows * width > most_cells:
            rows = None
        if rows is None and is_jackknife:
            raise DataError(
                "There are too many clusters and columns for the jackknife. "
                "Use --std-errors cluster."
            )
        if rows and len(rows.clusters) > 2 * needed_rows + BLOCK_CELLS / width:
            condensed = rows.condensed(np.ones(len(keys), bool))
            rows = ClusterRows([condensed.rows], condensed.clusters)
        return ClusterSums(sandwich=self, keys=keys, totals=totals, rows=rows)


def _clusters_of(rows: ScoredRows) -> tuple[Keys, Integers]:
    """The sorted keys, and each row's place among them. With no clusters named, times serve."""
    identity = rows.identity
    if identity.clusters is None:
        assert identity.times is not None
        return np.unique(identity.times[rows.stretch], return_inverse=True)
    assert identity.cluster_keys is not None
    codes = identity.clusters[rows.stretch].astype(np.intp)
    is_used = np.bincount(codes, minlength=len(identity.cluster_keys)) > 0
    places = np.zeros(len(is_used), np.intp)
    keys, places[is_used] = np.unique(identity.cluster_keys[is_used], return_inverse=True)
    return keys, places[codes]


class _Leverages(NamedTuple):
    """Orthogonal rows for some of the clusters."""

    rows: Floats
    clusters: Integers
    values: Floats  # each row's leverage

    @classmethod
    def of(cls, kept: SortedRows) -> "_Leverages":
        rows, clusters = kept.orthogonal()
        return cls(rows=rows, clusters=clusters, values=np.einsum("ij,ij->i", rows, rows))

    def inflations(self) -> Floats:
        """1 / (1 − h), or zero for what the cluster alone decides."""
        return 1 / np.where(self.values > FULL_LEVERAGE, np.inf, 1 - self.values)


@dataclass(frozen=True)
class ClusterSums:
    sandwich: ClusteredSandwich
    keys: Keys
    totals: ClusterTotals
    rows: ClusterRows | None  # None if they would take too much memory

    def merge(self, later: "ClusterSums") -> "ClusterSums":
        keys, places = np.unique(np.append(self.keys, later.keys), return_inverse=True)
        both = ClusterTotals(*map(np.concatenate, zip(self.totals, later.totals, strict=True)))
        rows = None
        if self.rows and later.rows:
            clusters = np.append(self.rows.clusters, later.rows.clusters + len(self.keys))
            rows = ClusterRows(self.rows.pieces + later.rows.pieces, places[clusters])
        return self.sandwich.sums(keys, both.grouped(places), rows)

    @cached_property
    def kind(self) -> str:
        """For "auto": the plain estimator if no cluster matters much, and else the jackknife."""
        if self.sandwich.kind != "auto":
            return self.sandwich.kind
        leverages = self._heavy.values
        is_uneven = ((leverages > EVEN_LEVERAGE) & (leverages <= FULL_LEVERAGE)).any()
        return "cr3" if is_uneven or self.sandwich.needs_jackknife else "cluster"

    @property
    def is_unexamined(self) -> bool:
        """Whether some cluster may matter much, and the rows that would tell were let go."""
        return self.rows is None and self.totals.leverages.max() > EVEN_LEVERAGE

    def meat(self, equations: EstimatingEquations) -> Floats:
        meat = self._jackknife_meat() if self.kind == "cr3" else self._plain_meat(equations)
        is_textbook = self.sandwich.kind == "cluster"
        return meat if is_textbook else with_lone_noise(meat, self._lone, equations)

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        freedom = len(self.keys) - 1
        reliance = Reliance(
            bread_root=equations.bread.root,
            lone=self._lone,
            adjustment=self._adjustment() if self.sandwich.kind == "auto" else None,
            shows_lone_errors=self.sandwich.kind == "cluster",
        )
        covariance = between_bread(self.meat(equations), equations)
        return replace(
            covariance, degrees_of_freedom=float(freedom), rank=freedom, reliance=reliance
        )

    @property
    def _lone(self) -> Floats:
        """The directions that one cluster alone decides."""
        return self._heavy.rows[self._heavy.values > FULL_LEVERAGE]

    @cached_property
    def _heavy(self) -> _Leverages:
        least = FULL_LEVERAGE if self.sandwich.kind == "cluster" else HEAVY_LEVERAGE
        if self.sandwich.kind == "cr3":
            least = -np.inf
        return self._leverages_beyond(least)

    def _leverages_beyond(self, least: float) -> _Leverages:
        """Of the clusters whose leverages add up to more than this."""
        chosen = self.totals.leverages > least
        if self.rows is None or not chosen.any():
            return _Leverages(self.totals.scores[:0], np.zeros(0, np.intp), np.zeros(0))
        return _Leverages.of(self.rows.condensed(chosen))

    def _adjustment(self) -> Adjustment:
        heavy = self._heavy
        starts, _ = runs(heavy.clusters)
        units = HeavyUnits(rows=heavy.rows, inflations=heavy.inflations(), starts=starts)
        return Adjustment(most_freedom=len(self.keys) - 1, heavy=units if len(starts) else None)

    def _plain_meat(self, equations: EstimatingEquations) -> Floats:
        clusters = len(self.keys)
        freedom = equations.degrees_of_freedom + self._nested_coefficients()
        correction = clusters / (clusters - 1) * (equations.observations - 1) / freedom
        return self.totals.scores.T @ self.totals.scores * correction

    def _nested_coefficients(self) -> int:
        """Those of the terms whose every level lies within one cluster, less the constant."""
        levels = self.sandwich.levels
        is_spread = np.count_nonzero(self.totals.levels, axis=0) > 1
        deviations = np.sqrt(levels.cross.diagonal())
        nested = ~np.isin(levels.terms, levels.terms[is_spread]) & (deviations > 0)
        scales = np.outer(deviations[nested], deviations[nested])
        correlations = levels.cross[np.ix_(nested, nested)] / scales
        return int((np.linalg.eigvalsh(correlations) > DEPENDENT).sum())

    def _jackknife_meat(self) -> Floats:
        """For orthogonal rows x of leverage h, (I − H)⁺ s = s + Σ x (x·s) / (1 − h)."""
        leverages = self._heavy
        if len(np.unique(leverages.clusters)) < len(self.keys):
            leverages = self._leverages_beyond(-np.inf)
        scores = self.totals.scores.copy()
        projections = np.einsum("ij,ij->i", leverages.rows, scores[leverages.clusters])
        additions = leverages.rows * (projections * leverages.inflations())[:, None]
        starts, _ = runs(leverages.clusters)
        scores[leverages.clusters[starts]] += np.add.reduceat(additions, starts)
        return scores.T @ scores * (1 - 1 / len(self.keys))
