"""Rough moments, made to agree with the fit that the rows corrected, so that rows can be added.

With moments G̃ = G + E and products (G̃ + α) b, the first rows still give their own slopes b. Once
more rows have moved the slopes to b′, the rounding E acts on b′ − b only, and not on all of b′.
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.accumulators.plain import SLICE_ROWS, precise_product
from leastwise.core.arrays import Floats
from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import DenseMoments


@dataclass(frozen=True, slots=True)
class CorrectedFit:
    """A fit that is more accurate than the moments from which it began."""

    slopes: Floats  # features × targets
    levels: Floats  # the fitted targets at the features' origin, less the targets' own origin
    alpha: float
    has_intercept: bool
    is_slight: bool  # whether the moments' own error is about as small as a fit's may be

    def carried_into(self, moments: DenseMoments) -> DenseMoments:
        """The moments, with the targets' means and products that have this fit as their answer."""
        count = len(self.slopes)
        moments = moments.settled()
        cross = DoubleDouble.of(moments.cross).copy()
        offset = DoubleDouble.of(moments.offset).copy()
        slopes = DoubleDouble.of(self.slopes)

        products = _product(cross[:count, :count], slopes) + slopes * self.alpha
        if self.has_intercept:
            offset[count:] = _product(offset[:count, np.newaxis], slopes)[0] + self.levels
        else:
            mean = offset + moments.origin
            feature_means = mean[:count, np.newaxis]
            biases = _product(feature_means, slopes) - mean[count:]
            products = products + feature_means * biases * moments.weight

        cross[:count, count:] = products
        if moments.target_squares is None:
            cross[count:, :count] = DoubleDouble(products.high.T, products.low.T)
        return replace(moments, products=cross, offset=offset)


def _product(left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
    """leftᵀ right in double-double, since float64 would bring back the error that was corrected."""
    total = DoubleDouble.zeros(left.high.shape[1], right.high.shape[1])
    for start in range(0, len(left.high), SLICE_ROWS):
        cut = slice(start, start + SLICE_ROWS)
        total = total + precise_product(left[cut], right[cut])
    return total
