"""A sample of bounded size, in which the rows near a fit are certain and far ones are unlikely.

Each row has a lot from 0 to 1, and is drawn if that is below its chance: the greater of its floor
and cutoff / remoteness. Lowering the cutoff thins a draw, so the draws of blocks can be merged.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.solvers.quantile.fingerprints import copies_among


class Draw(NamedTuple):
    rows: Block
    fingerprints: Integers
    weights: Floats
    is_above: Mask
    remoteness: Floats
    floors: Floats
    keys: Floats  # the cutoff above which each row is drawn
    cutoff: float

    @property
    def chances(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.clip(self.cutoff / self.remoteness, self.floors, 1.0)

    def join(self, other: "Draw") -> "Draw":
        return Draw(
            rows=Block.join([self.rows, other.rows]),
            fingerprints=np.append(self.fingerprints, other.fingerprints),
            weights=np.append(self.weights, other.weights),
            is_above=np.append(self.is_above, other.is_above),
            remoteness=np.append(self.remoteness, other.remoteness),
            floors=np.append(self.floors, other.floors),
            keys=np.append(self.keys, other.keys),
            cutoff=min(self.cutoff, other.cutoff),
        )

    def thinned(self, size: int) -> "Draw":
        places, cutoff = drawn_by(self.keys, size, self.cutoff)
        return self._take(places)._replace(cutoff=cutoff)

    def without_copies(self) -> "Draw":
        """With one row of each kind and side, which has the weight of them all."""
        rows, places = copies_among(self.fingerprints + self.is_above)
        weights = np.bincount(places, self.weights, len(rows))
        return self._take(rows)._replace(weights=weights)

    def weighted_rows(self) -> Block:
        return replace(self.rows, weights=self.weights)

    def _take(self, places: Integers) -> "Draw":
        return Draw(
            rows=self.rows.take(places),
            fingerprints=self.fingerprints[places],
            weights=self.weights[places],
            is_above=self.is_above[places],
            remoteness=self.remoteness[places],
            floors=self.floors[places],
            keys=self.keys[places],
            cutoff=self.cutoff,
        )


def drawn_by(keys: Floats, size: int, cutoff: float = np.inf) -> tuple[Integers, float]:
    """The places of the keys below the cutoff, once that is low enough to leave only so many."""
    if np.count_nonzero(keys < cutoff) > size:
        cutoff = float(np.partition(keys, size)[size])
    return np.flatnonzero(keys < cutoff), cutoff
