"""Persistent noise: within a unit, does each residual resemble the one before it?"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from leastwise.design.terms import Key, key_name
from leastwise.diagnostics.autocorrelation import Autocorrelation, without_extremes
from leastwise.diagnostics.thresholds import FEWEST_ROWS
from leastwise.diagnostics.within.residuals import WithinResiduals
from leastwise.findings import Finding
from leastwise.inference.next_period import next_period_inflation
from leastwise.support.wording import p_phrase, quoted


def measure_persistence(residuals: WithinResiduals) -> Autocorrelation | None:
    """For rows that are in order within each unit. None unless it is marked.

    Taking out the mean of T independent values makes any two correlate at −1 / (T − 1). So only
    the excess over that counts, and a unit of two rows shows nothing.
    """
    units = residuals.units
    has_more_than_two = np.bincount(units)[units] > 2
    earlier = np.flatnonzero((units[1:] == units[:-1]) & has_more_than_two[1:])
    if len(earlier) < FEWEST_ROWS:
        return None
    later = earlier + 1
    values = without_extremes(residuals.adjusted)
    squares = (values[earlier] ** 2 + values[later] ** 2) / 2
    leverages = residuals.effect_leverages
    odds = np.sqrt(leverages / np.maximum(1 - leverages, leverages / len(units)))
    excesses = values[earlier] * values[later] + odds[earlier] * odds[later] * squares
    if not excesses.any():
        return None
    excess = float(excesses.sum() / squares.sum())
    p_value = float(special.ndtr(-excesses.sum() / np.linalg.norm(excesses)))
    found = Autocorrelation(value=excess, p_value=p_value)
    return found if excess > 0 and found.is_marked else None


def inflation_by_persistence(residuals: WithinResiduals) -> float | None:
    """The factor for the variance of a prediction for the next period. None if none is needed."""
    if measure_persistence(residuals) is None:
        return None
    values = without_extremes(residuals.raw * np.sqrt(residuals.precisions))
    return next_period_inflation(values, residuals.units)


def check_persistence(residuals: WithinResiduals, unit: Key) -> Iterator[Finding]:
    """For standard errors that do not allow for it."""
    if found := measure_persistence(residuals):
        name = quoted(key_name(unit))
        message = (
            f"The noise persists within each level of {name}: neighbouring rows' residuals "
            f"correlate by {found.value:.2f} more than taking out the effects explains "
            f"({p_phrase(found.p_value)}). The standard errors do not allow for it. "
            f"Use --cluster {quoted(unit[0])}."
        )
        evidence = {"autocorrelation": found.value, "p_value": found.p_value}
        yield Finding("autocorrelation", message, evidence=evidence)
