"""Rows measured from their means, where a column lies far from zero for its spread.

Near 10⁹, float64 rounds a mean or a fitted value by 10⁻⁷. If the column's spread is about 1, a
sandwich that took its residuals and whitened rows from those would keep only seven digits.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.compact_rows import AnyRows
from leastwise.core.double_double import DoubleDouble, rounded
from leastwise.core.moments import DenseMoments

FAR = 1e4  # standard deviations from zero: a nearer mean costs under four digits


class FarMeans(NamedTuple):
    """The mean of each feature, and last of the target, in two parts."""

    nearest: Floats  # in float64
    remainders: Floats  # what the rounding left out

    @classmethod
    def of(cls, moments: ColumnMoments) -> "FarMeans | None":
        """None if no column is far from zero."""
        if not isinstance(moments, DenseMoments):
            return None
        sizes = np.abs(rounded(moments.mean))
        deviations = moments.deviations
        if not ((sizes / FAR > deviations) & (deviations > 0)).any():
            return None
        means = DoubleDouble.of(moments.origin) + moments.offset
        return cls(nearest=means.high, remainders=means.low)

    def combine(self, features: Block, targets: Floats, combination: Floats) -> Floats:
        """For each row, a combination of its departures from the means, the target's last."""
        first_dense = features.sparse_width
        shifted = replace(features, dense=features.dense - self.nearest[first_dense:-1])
        from_features = shifted.times(combination[:-1])
        from_target = (targets - self.nearest[-1]) * combination[-1]
        shifted_means = self.remainders.copy()
        shifted_means[:first_dense] += self.nearest[:first_dense]  # levels stay sparse
        return from_features + from_target - shifted_means @ combination

    def residuals(self, block: Block, slopes: Floats) -> Floats:
        """Of the fit that has these slopes and passes through the means."""
        return self.combine(block, block.targets[:, 0], np.append(-slopes, 1.0))

    def whitened_rounding(self, slope_roots: AnyRows) -> Floats:
        """How far the features' rounded means are from the true ones, in whitened coordinates."""
        return -self.remainders[:-1] @ slope_roots
