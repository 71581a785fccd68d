"""Redundant features, found by a precise pass over only the few columns that are in doubt.

Float64 moments cannot tell a redundant column from a nearly redundant one, but they do show which
columns are involved. If those prove to be exactly related, the rest needs no more precision.
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble, Numbers
from leastwise.core.factorisation import factorise
from leastwise.core.moments import PRECISE_EPSILON, DenseMoments, merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.rows import ArrayRows, moment_work

# With less work than this, a precise pass over every column is as quick.
SEPARATE_FROM_WORK = 20_000_000
MOST_DOUBTFUL_SHARE = 0.5  # of the features; a pass over more would save too little
GLANCE_SHARE = 1 / 32  # of the rows: enough to show, at little cost, that no relation is exact


@dataclass(frozen=True, slots=True)
class Redundancy:
    """Exact relations among the features, in a model with an intercept."""

    kept: Mask
    relations: Floats  # as in `Factorisation`
    related: Integers  # the features that were summed precisely
    means: Numbers  # of those

    @classmethod
    def among(
        cls, doubtful: Integers | None, moments: DenseMoments, rows: ArrayRows
    ) -> "Redundancy | None":
        """The relations among these columns. None if there are none, or a search would not pay."""
        block = rows.block
        count = block.width - block.target_count
        is_plain = not (block.sparse or moments.is_precise) and moments.target_squares is None
        if doubtful is None or not is_plain or moment_work(*rows.shape) < SEPARATE_FROM_WORK:
            return None
        features = doubtful[doubtful < count]
        if not 0 < len(features) <= MOST_DOUBTFUL_SHARE * count:
            return None

        glance = ArrayRows(block[: int(GLANCE_SHARE * len(block))], rows.threads)
        for some_rows in (glance, rows):
            precise = _precise_moments(some_rows, features, moments.precision[features])
            found = factorise(precise, targets=0)
            if found.kept.all():
                return None
        kept = np.ones(count, bool)
        kept[features] = found.kept
        relations = np.zeros((len(found.relations), count))
        relations[:, features] = found.relations
        return cls(kept=kept, relations=relations, related=features, means=precise.mean)

    @property
    def is_slight(self) -> bool:
        """With the relations carried into them, the moments are as good as any fit's."""
        return True

    def carried_into(self, moments: DenseMoments) -> DenseMoments:
        """The moments, with each redundant column's products made from those of its relation.

        Their rounding then cancels in the relation, so later rows can break it by however little.
        """
        count = len(self.kept)
        combinations = np.zeros((len(self.relations), moments.width))
        combinations[:, :count] = -self.relations * self.kept
        places = np.arange(moments.width)
        places[np.flatnonzero(~self.kept)] = moments.width + np.arange(len(combinations))
        cross = moments.cross_products()
        symmetric = (cross + cross.T) / 2  # centring rounded the two triangles differently
        moments = replace(moments, products=symmetric).settled()
        rebuilt = moments.extended(combinations).select(places)

        related = self.related
        offset = DoubleDouble.of(moments.offset).copy()
        offset[related] = self.means - moments.origin[related]
        error = moments.error.copy()
        error[related] = PRECISE_EPSILON * moments.sums_of_squares[related]
        return replace(moments, products=rebuilt.products, offset=offset, error=error)


def _precise_moments(rows: ArrayRows, features: Integers, precision: Floats) -> DenseMoments:
    """The moments of these features alone, in double-double."""
    plan = Pass(fold_count=1, precise=(True,) * len(features), compiled=True)

    def measure(block: Block) -> list[DenseMoments]:
        columns = block.dense[:, features]
        return plan(
            replace(block, dense=columns, targets=block.targets[:, :0], precision=precision)
        )

    (moments,) = rows.reduce(measure, merge_foldwise)
    return moments
