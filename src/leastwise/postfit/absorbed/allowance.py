"""One figure that lets a saved model give intervals for new rows, never narrower than the fit's.

The exact variance of a fitted mean takes each level's column effects e, and which levels share
rows. A saved model holds neither. But with R the slopes' root and c their centre,
|(x − c − e) R|² ≤ 2 |(x − c) R|² + 2 |e R|², and a bound on the last term serves every level. So
does a bound on what the smaller factors add to the variance of the effects.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.row_lengths import row_lengths
from leastwise.inference.covariance import Covariance
from leastwise.postfit.absorbed import precision_of
from leastwise.postfit.absorbed.rows import RowEffects
from leastwise.results import Result

# Of the noise's variance. It keeps the intervals of ordinary rows within a tenth of the fit's own.
MOST_ALLOWANCE = 0.1


def allowance_for(result: Result) -> float | None:
    """The two bounds together, rounded up to one digit. None if they would be too loose to use."""
    covariance = result.covariance
    if covariance is None or covariance.withheld or result.summary.weights:
        return None
    precision = precision_of(result)
    if precision is None:
        return None
    reach = sum(
        row_lengths(factor.column_effects @ covariance.root[1:]).max()
        for factor in result.fixed_effects or ()
        if factor.column_effects is not None
    )
    noise_variance = covariance.typical_noise_variance
    allowance = 2 * reach**2 + noise_variance * precision.most_from_others()
    return _rounded_up(allowance) if allowance <= MOST_ALLOWANCE * noise_variance else None


def bounded_variances(
    result: Result, block: Block, absorbed: RowEffects, covariance: Covariance
) -> Floats:
    """At least the variance of each row's fitted mean."""
    effects = absorbed.effects
    assert effects.allowance is not None
    features = block.features(result.design.matrix_columns)
    level_rows = effects.factors[effects.largest].rows[absorbed.codes[effects.largest]]
    of_level = covariance.typical_noise_variance / level_rows
    return 2 * covariance.slope_variances(features) + of_level + effects.allowance


def _rounded_up(figure: float) -> float:
    if not figure:
        return 0.0
    unit = 10.0 ** math.floor(math.log10(figure))
    return float(np.ceil(figure / unit) * unit)
