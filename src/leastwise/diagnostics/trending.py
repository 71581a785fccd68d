"""Trending series: could the fit be no more than two series that wander over the same time?

Unrelated random walks seem strongly related (Granger and Newbold, 1974). A relation between such
series is believed if its residuals keep returning to zero, or if it also holds in differences.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, columns_of, key_name
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.inference.unit_roots import dickey_fuller, engle_granger_bound, is_stationary
from leastwise.support.wording import joined, quoted

FEWEST_TIMES = 12  # fewer cannot show that residuals persist
PERSISTENCE_LEVEL = 0.025  # of the test that residuals persist, which is cautious on short series
DIFFERENCES_LEVEL = 0.01  # each series that passes by chance is taken for related
SHARED_BY_TIME = 0.5  # of the residuals' variance; with less, the fit rests on rows of one time
EVEN_WITHIN = 0.1  # of their mean: steps that vary less are even, as the lengths of months are


class _Series(NamedTuple):
    """The sampled rows in time order, with those of one time averaged."""

    residuals: Floats
    target: Floats
    features: Floats  # a column for each numeric term


def check_trending(design: Design, residuals: Residuals) -> Iterator[Finding]:
    """For rows that have times, or are in time order."""
    numeric = design.numeric_slopes
    series = _in_time_order(residuals, list(numeric)) if numeric else None
    if series is None or not _persists(series.residuals):
        return
    times = len(series.target)
    statistic = dickey_fuller(series.residuals)
    if statistic < engle_granger_bound(len(numeric), times) or is_stationary(series.target):
        return
    wanders = np.array([np.ptp(one) > 0 and not is_stationary(one) for one in series.features.T])
    bound = engle_granger_bound(int(wanders.sum()), times)
    if not wanders.any() or statistic < bound:
        return

    is_confirmed = _p_values_in_differences(series) < DIFFERENCES_LEVEL / wanders.sum()
    terms = list(numeric.values())
    confirmed = {name for at in np.flatnonzero(is_confirmed) for name in columns_of(terms[at])}
    wandering = {name for at in np.flatnonzero(wanders) for name in columns_of(terms[at])}
    doubtful = [name for name in design.encoding.variables if name in wandering - confirmed]
    if doubtful:
        yield _finding(design, doubtful, statistic, bound)


def _in_time_order(residuals: Residuals, slopes: list[int]) -> _Series | None:
    """None if the rows are not mainly one series."""
    columns = np.column_stack([residuals.raw, residuals.targets, residuals.features[:, slopes]])
    times = residuals.sample.identity.times
    if times is not None:
        order = np.argsort(times, kind="stable")
        _, starts, counts = np.unique(times[order], return_index=True, return_counts=True)
        columns = np.add.reduceat(columns[order], starts) / counts[:, None]
    if len(columns) < FEWEST_TIMES or columns[:, 0].var() <= SHARED_BY_TIME * residuals.raw.var():
        return None
    return _Series(residuals=columns[:, 0], target=columns[:, 1], features=columns[:, 2:])


def _persists(residuals: Floats) -> bool:
    """Whether each residual resembles the last, by more than chance."""
    centred = residuals - residuals.mean()
    correlation = centred[1:] @ centred[:-1] / (centred @ centred)
    bias = 2 / len(centred)  # fitting a trend lowers the correlation by about this much
    z_value = (correlation + bias) * math.sqrt(len(centred))
    return bool(special.ndtr(-z_value) < PERSISTENCE_LEVEL)


def _p_values_in_differences(series: _Series) -> Floats:
    """Of each feature, when the target's changes are fitted on the features' changes.

    A constant allows for drift, unless a feature such as the year rises evenly and stands for it.
    """
    target = np.diff(series.target)
    changes = np.diff(series.features, axis=0)
    lengths = np.linalg.norm(changes, axis=0)
    changes = changes / np.where(lengths > 0, lengths, 1.0)
    rises_evenly = changes.std(axis=0) < EVEN_WITHIN * np.abs(changes.mean(axis=0))
    if not rises_evenly.any():
        changes = np.column_stack([changes, np.full(len(target), len(target) ** -0.5)])

    inverse = np.linalg.pinv(changes)
    slopes = inverse @ target
    errors = target - changes @ slopes
    freedom = len(target) - changes.shape[1]
    if freedom < 1:
        return np.ones(len(lengths))
    variances = np.square(inverse).sum(axis=1) * (errors @ errors) / freedom
    f_values = slopes**2 / np.where(variances > 0, variances, np.inf)
    return special.fdtrc(1, freedom, f_values)[: len(lengths)]


def _differenced(design: Design, doubtful: list[str]) -> str:
    """An example of a formula in differences: the target on one of the series that wander."""
    encoding = design.encoding
    feature = encoding.factors_using(doubtful[0])[0]
    if feature.is_learned or feature.is_curve:  # diff() takes neither
        feature = Factor(doubtful[0])
    target = encoding.target
    if target.is_learned:
        target = Factor(target.column)
    sides = (f"diff({factor.expression(in_formula=True)})" for factor in (target, feature))
    parts = [" ~ ".join(sides)]
    if design.absorbed:
        parts.append(" + ".join(key_name(key, in_formula=True) for key in design.absorbed))
    return design.derived.in_formula(" | ".join(parts))


def _finding(design: Design, doubtful: list[str], statistic: float, bound: float) -> Finding:
    target = design.encoding.target.outcome_name
    example = f"as in {_differenced(design, doubtful)}"
    if design.endogenous:
        example = "with diff() around the target, each term and each instrument"
    message = (
        f"{joined(map(quoted, [target, *doubtful]))} trend or wander over time, and the residuals "
        f"are not shown to return to zero (Engle-Granger statistic {statistic:.2f}, where "
        f"{bound:.2f} or less would show it). Unrelated series often fit as well, so R² and the "
        f"p-values are no evidence. Fit the differences instead, {example}."
    )
    evidence = {"statistic": statistic, "critical_value": bound}
    return Finding("trending", message, terms=tuple(doubtful), evidence=evidence)
