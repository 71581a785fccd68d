"""Autocorrelation: does each residual resemble the one before it?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.design.sample import RUN
from leastwise.diagnostics.residuals import Residuals, robust_deviation
from leastwise.diagnostics.thresholds import ALARM_RATE, FEWEST_ROWS
from leastwise.findings import Finding
from leastwise.support.wording import p_phrase, quoted

MARKED_CORRELATION = 0.2
FEWEST_PAIRS = 10  # short series need HAC errors as much as long ones, but get no warning
CLIPPED_AT = 4  # robust deviations, which normal noise all but never reaches
NEIGHBOURS_WITHIN = 2  # rows, so that one dropped row does not part them

TRY_TIME = "Random folds may flatter a forecast: try --time"


class Autocorrelation(NamedTuple):
    value: float = 0.0
    p_value: float = 1.0
    length: int = 0  # of the series, in rows or times

    @property
    def is_marked(self) -> bool:
        return abs(self.value) > MARKED_CORRELATION and self.p_value < ALARM_RATE

    @property
    def is_worth_a_warning(self) -> bool:
        return self.is_marked and self.length >= FEWEST_ROWS


def measure_autocorrelation(residuals: Residuals) -> Autocorrelation:
    """At lag one, in the order of the time column or else of the rows.

    Rows of one time count as one, by their sum, so their order does not matter.
    """
    sample = residuals.sample
    values = without_extremes(residuals.adjusted)
    are_neighbours = np.diff(sample.positions) <= NEIGHBOURS_WITHIN
    times = sample.identity.times
    if times is None:
        found = _at_lag_one(values, are_neighbours)
        if found.value < -MARKED_CORRELATION:
            return _beyond_the_fit(found, residuals, are_neighbours)
        return found

    _, periods, counts = np.unique(times, return_inverse=True, return_counts=True)
    sums = np.bincount(periods, values) / np.sqrt(counts)
    steps = np.diff(periods)
    if sample.is_whole or (steps < 0).any():  # then a period's neighbour is the next in time
        return _at_lag_one(sums, np.ones(len(sums) - 1, bool))
    # Long periods are sampled without a gap, even if the rows on their borders are not.
    is_long = counts > RUN
    return _at_lag_one(sums, are_neighbours[steps > 0] | is_long[1:] | is_long[:-1])


def without_extremes(residuals: Floats) -> Floats:
    """Clipped, so that a few outliers neither make a correlation nor hide one, and centred."""
    centred = residuals - np.median(residuals)
    limit = CLIPPED_AT * robust_deviation(centred[centred != 0])
    clipped = centred.clip(-limit, limit)
    return clipped - clipped.mean()


def _at_lag_one(residuals: Floats, are_neighbours: Mask) -> Autocorrelation:
    earlier = residuals[:-1][are_neighbours]
    later = residuals[1:][are_neighbours]
    scale = np.linalg.norm(earlier) * np.linalg.norm(later)
    if len(earlier) < FEWEST_PAIRS or not scale:
        return Autocorrelation()
    value = float(earlier @ later / scale)
    return Autocorrelation(
        value=value, p_value=_p_value(value, len(earlier)), length=len(residuals)
    )


def _p_value(excess: float, pairs: int) -> float:
    """Under independence, the correlation of n pairs is near normal, with variance 1 / n."""
    return float(2 * special.ndtr(-abs(excess) * np.sqrt(pairs)))


def _beyond_the_fit(
    found: Autocorrelation, residuals: Residuals, are_neighbours: Mask
) -> Autocorrelation:
    """A negative correlation, tested against what the fit alone would make of independent noise.

    The residuals of rows i and j correlate at −hᵢⱼ / √((1 − hᵢ)(1 − hⱼ)), for the hat matrix h.
    That is −1 for the two rows of one level, which are neighbours in a sorted table.
    """
    if residuals.bread is None:
        return found
    scaled = residuals.whitened * residuals.adjustments[:, None]
    correlations = -np.einsum("ij,ij->i", scaled[:-1], scaled[1:])[are_neighbours]
    expected = correlations.mean() / residuals.is_free.mean()
    excess = min(found.value - min(expected, 0.0), 0.0)
    return found._replace(p_value=_p_value(excess, len(correlations)))


def autocorrelation_finding(
    found: Autocorrelation, clock: str | None, std_errors: str | None, has_time_folds: bool
) -> Finding:
    """`clock` is a column that puts the rows in time order, if one is known."""
    sentences = [
        f"The residuals are autocorrelated: neighbouring rows' correlate at {found.value:.2f} "
        f"({p_phrase(found.p_value)})."
    ]
    if std_errors == "hac":
        sentences.append("Standard errors are HAC, to allow for it.")
    elif std_errors == "driscoll-kraay":
        sentences.append("Standard errors are Driscoll and Kraay's, to allow for it.")
    elif std_errors:
        sentences.append(
            "If the rows are in time order, use --std-errors hac; "
            "if they come in groups, --cluster."
        )
    if not has_time_folds:
        sentences.append(f"{TRY_TIME} {quoted(clock) if clock else 'COL'}.")
    evidence = {"autocorrelation": found.value, "p_value": found.p_value}
    return Finding("autocorrelation", " ".join(sentences), evidence=evidence)


def without_clock(finding: Finding) -> Finding:
    """Without the name of the column of times that it suggests, which the model may not use."""
    before, advice, _ = finding.message.partition(TRY_TIME)
    return replace(finding, message=f"{before}{advice} COL.") if advice else finding
