"""What the rows of a panel share their noise with: their unit, their time, or both.

Clustering both ways would give the variance V(units) + V(times) − V(rows) (Cameron, Gelbach and
Miller, 2011). One way is enough if it comes near that for every variable.
"""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import as_matrix
from leastwise.diagnostics.autocorrelation import Autocorrelation
from leastwise.diagnostics.residuals import Residuals
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.standard_errors.classical_doubts import (
    HARMFUL_RATIO,
    influences,
    shares_noise_within_times,
)
from leastwise.fitting.standard_errors.records import SharedBy


def find_shared_noise(
    estimate: Estimate, residuals: Residuals, autocorrelation: Autocorrelation
) -> SharedBy:
    """The units, unless the sample shows that clustering by them would not do.

    Noise that the units share, and that lasts from one time to the next, needs HAC errors.
    """
    sample = residuals.sample
    if sample.is_whole and np.ptp(sample.groups) == 0:  # a lone unit is an ordinary series
        return "times"
    times = sample.identity.times
    if times is None or not shares_noise_within_times(residuals):
        return "units"
    rows = residuals.informative_rows
    effects = influences(estimate, residuals)
    scores = [as_matrix(effect).T * residuals.adjusted[rows] for effect in effects]
    by_row = np.array([np.square(each).sum() for each in scores])
    by_unit = _variances(scores, sample.groups[rows])
    by_time = _variances(scores, times[rows])
    both_ways = by_unit + by_time - by_row
    if (both_ways <= HARMFUL_RATIO * by_unit).all():
        return "units"
    need_only_times = (both_ways <= HARMFUL_RATIO * by_time).all()
    return "times" if need_only_times and autocorrelation.is_marked else "both"


def _variances(scores: list[Floats], clusters: Floats) -> Floats:
    """For each variable, the sum of its squared scores, once they are added up within clusters."""
    _, codes = np.unique(clusters, return_inverse=True)
    return np.array(
        [sum(np.square(np.bincount(codes, row)).sum() for row in each) for each in scores]
    )
