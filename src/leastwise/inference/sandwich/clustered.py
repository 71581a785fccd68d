"""Standard errors for noise that is correlated within groups (Liang and Zeger, 1986)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import BLOCK_CELLS
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.meat import ScoredRows, between_bread


@dataclass(frozen=True, slots=True)
class ClusterSums:
    """Each cluster's scores, summed. The meat is the sum of their outer products."""

    keys: NDArray[np.str_]
    sums: Floats

    @classmethod
    def of(cls, keys: NDArray[np.str_], codes: Integers, scores: Floats) -> "ClusterSums":
        """Row i belongs to the cluster keys[codes[i]]. Keys may repeat."""
        used, places_in_used = np.unique(codes, return_inverse=True)
        distinct, places_in_distinct = np.unique(keys[used], return_inverse=True)
        clusters = places_in_distinct[places_in_used]
        sums = [np.bincount(clusters, column, len(distinct)) for column in scores.T]
        return cls(keys=distinct, sums=np.column_stack(sums))

    def merge(self, later: "ClusterSums") -> "ClusterSums":
        keys = np.append(self.keys, later.keys)
        return ClusterSums.of(keys, np.arange(len(keys)), np.vstack([self.sums, later.sums]))

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        """With the correction G / (G − 1) · (n − 1) / (n − p) of Stata and statsmodels."""
        clusters = len(self.keys)
        correction = (
            clusters / (clusters - 1) * (equations.observations - 1) / equations.degrees_of_freedom
        )
        covariance = between_bread(self.sums.T @ self.sums * correction, equations)
        return replace(covariance, degrees_of_freedom=float(clusters - 1), rank=clusters - 1)


@dataclass(frozen=True, slots=True)
class ClusteredSandwich:
    def cells_at_once(self, width: int) -> int:
        return BLOCK_CELLS  # merging sorts the keys, so it is best done seldom

    def meat(self, rows: ScoredRows) -> ClusterSums:
        identity = rows.identity
        assert identity.clusters is not None
        assert identity.cluster_keys is not None
        return ClusterSums.of(identity.cluster_keys, identity.clusters[rows.stretch], rows.scores())
