"""What a sandwich must know of absorbed effects, which have no columns among the regressors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.identity import Key
from leastwise.inference.sandwich.keyed_sums import Groups, KeyedSums, SumsByGroup, places_of

GLANCE_ROWS = 1000  # so many show most factors not to be nested, without reading the rest
WHOLE_LEVEL = 1 - 1e-10  # a cluster with this share of a level's weight has all of it


class AbsorbedLevels(NamedTuple):
    """One absorbed factor."""

    key: Key
    ids: Integers  # of its levels
    weights: Floats  # of each level's training rows

    def weights_of(self, ids: Integers) -> Floats:
        return self.weights[places_of(self.ids, ids)]

    def is_within(self, way: Key | None) -> bool:
        """Whether the columns alone show that every level lies within one of these clusters."""
        return way is not None and set(way) <= set(self.key)


@dataclass(frozen=True, slots=True, eq=False)
class Nesting:
    """Finds whether every level of a factor lies within one cluster."""

    pairs: KeyedSums | None  # of a level and its cluster; None once some level has two

    @classmethod
    def of(cls, levels: Integers, ids: Integers, clusters: Groups) -> "Nesting":
        """`levels` has each row's place among `ids`."""
        owners = np.full(len(ids), -1)
        for rows in (slice(GLANCE_ROWS), slice(None)):
            owners[levels[rows]] = clusters.codes[rows]
            if (owners[levels[rows]] != clusters.codes[rows]).any():
                return cls(None)
        is_used = owners >= 0
        pairs = np.column_stack([ids[is_used], clusters.ids[owners[is_used]]])
        return cls(KeyedSums((SumsByGroup(ids=pairs, sums=np.zeros((len(pairs), 0))),)))

    def merge(self, later: "Nesting") -> "Nesting":
        return Nesting(self.pairs.merge(later.pairs) if self.pairs and later.pairs else None)

    def holds(self, factor: AbsorbedLevels) -> bool:
        return self.pairs is not None and len(self.pairs.whole.ids) == len(factor.ids)


class Refit(NamedTuple):
    """What else a cluster takes with it, when the effects are estimated again without it."""

    ids: Integers  # the cluster of each row below
    rows: Floats  # their cross-products join the cluster's
    scores: Floats  # and these join its scores


@dataclass(frozen=True, slots=True, eq=False)
class SharedLevels:
    """Sums over the rows that a cluster has at each level of a factor."""

    cells: KeyedSums  # of w, w r and w x, for weight w, residual r and whitened regressors x

    @classmethod
    def of(cls, cells: Groups, weights: Floats, psi: Floats, whitened: Floats) -> "SharedLevels":
        """`cells` are the clusters crossed with the levels."""
        return cls(KeyedSums.of(cells, [weights, weights * psi, *(whitened.T * weights)]))

    def merge(self, later: "SharedLevels") -> "SharedLevels":
        return SharedLevels(self.cells.merge(later.cells))

    def refit(self, factor: AbsorbedLevels) -> Refit:
        """A level's other rows, of weight W, have the mean −Σ w x / W, which its effect takes.

        That costs the information (Σ w x)(Σ w x)ᵀ / W, and the score (Σ w x)(Σ w r) / W.
        """
        ids, sums = self.cells.whole
        of_levels = factor.weights_of(ids[:, 1])
        is_shared = sums[:, 0] < WHOLE_LEVEL * of_levels
        sums = sums[is_shared]
        elsewhere = of_levels[is_shared, None] - sums[:, :1]
        return Refit(
            ids=ids[is_shared, 0],
            rows=sums[:, 2:] / np.sqrt(elsewhere),
            scores=sums[:, 2:] * sums[:, 1:2] / elsewhere,
        )
