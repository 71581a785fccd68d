"""The fitted surface, seen along one variable at a time."""

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.double_double import rounded
from leastwise.design.derivatives import changes, contributions
from leastwise.design.points import Points
from leastwise.design.rare_columns import FEWEST_ROWS
from leastwise.design.terms import Factor
from leastwise.figures import defined
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.effects.averages import ChangeTotals, average_from_means
from leastwise.inference.hypotheses import Combinations, Estimates
from leastwise.shapes import Amount

GRID_VALUES = 9  # of each number, where saved moments have only its range
MOST_GRID_POINTS = 10_000  # as many as a sample of real rows would have
RARE_SHARE = 0.1  # of the rows that the average level has
COUNT_DECIMALS = 6  # a count that was worked out from a share is whole to so many
SAME_VARIANCE = 1e-9  # relative: a smaller difference is rounding


class Effect(NamedTuple):
    """A change in the fitted target, with its standard error and interval if it has them."""

    value: float
    std_error: float | None
    low: float | None
    high: float | None

    @classmethod
    def among(cls, estimates: Estimates, at: int) -> "Effect":
        return cls(
            value=float(estimates.values[at]),
            std_error=defined(estimates.std_errors[at]),
            low=defined(estimates.lows[at]),
            high=defined(estimates.highs[at]),
        )

    @property
    def amount(self) -> Amount:
        return Amount(value=self.value, low=self.low, high=self.high)

    @property
    def may_be_zero(self) -> bool:
        if self.low is None or self.high is None:
            return self.value == 0
        return self.low <= 0 <= self.high


def rows_at_quantiles(values: Floats, weights: Floats, quantiles: Floats) -> Integers:
    """The row at each weighted quantile of the values."""
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / weights.sum()
    return order[np.searchsorted(shares, quantiles)]


class Surface:
    """A "change" is a row of the model matrix's width: times the slopes, it is an effect."""

    def __init__(
        self, analysis: Analysis, measured: ChangeTotals | None, confidence: float
    ) -> None:
        self.analysis = analysis
        self.confidence = confidence
        self.encoding = analysis.design.encoding
        self.slopes = analysis.estimate.coefficients.slopes
        self._estimate = analysis.estimate
        self._training = analysis.data.encoder.summary
        self.ranges = self._training.ranges
        self._measured = measured  # None for saved moments, or if every variable is plain

    @property
    def has_rows(self) -> bool:
        """Whether `points` are real rows, and so can be averaged over."""
        return self._measured is not None

    def average_change(self, by: Factor) -> Floats | None:
        """Over all the training rows. None if it is infinite, or needs rows that are gone."""
        if self._measured and by in self._measured.totals:
            average = self._measured.totals[by] / self._measured.weight
            return average if np.isfinite(average).all() else None
        return average_from_means(self.encoding, by, self._means)

    def mean_change(self, points: Points, by: Factor) -> Floats:
        """Over those of these points where the change is finite."""
        found = changes(self.encoding, points, by)
        is_finite = np.isfinite(found.entries).all(axis=1)
        found.entries[~is_finite] = 0.0
        return found.total(points.weights) / (points.weights @ is_finite or 1.0)

    def mean_row_at(self, points: Points, variable: str, level: int) -> Floats:
        """The variable's part of the mean row, if every point had this level."""
        at_level = contributions(self.encoding, points.setting(variable, level), variable)
        return at_level.total(points.weights) / points.weights.sum()

    def is_estimable(self, rows: Floats) -> Mask:
        """For each change: whether the data determine its effect."""
        design = self._estimate.design
        is_estimable = np.count_nonzero(rows[:, design.is_unseen], axis=1) == 0
        if estimability := self.analysis.estimability:
            on_slopes = rows[:, self._matrix_columns]
            is_estimable &= estimability.holds_for(on_slopes, with_intercept=False)
        return is_estimable

    def effects(self, rows: Floats) -> Estimates:
        """The effect of each change, with its interval."""
        combinations = Combinations.of_rows(rows[:, self._matrix_columns])
        return self.analysis.wald.estimate(combinations, self.confidence)

    def clear_signs(self, rows: Floats) -> Floats:
        """Of each change's effect, or zero if its interval holds zero. With no tests, as fitted."""
        effects = self.effects(rows)
        is_clear = self.is_estimable(rows)
        if self.analysis.has_tests:
            is_clear &= (effects.lows > 0) | (effects.highs < 0)
        return np.where(is_clear, np.sign(effects.values), 0.0)

    def effect(self, change: Floats) -> Effect | None:
        """The effect of one change, or None if the data do not determine it."""
        if not self.is_estimable(change[None])[0]:
            return None
        return Effect.among(self.effects(change[None]), 0)

    def average_effect(self, by: Factor, sign: float) -> Effect | None:
        average = self.average_change(by)
        return None if average is None else self.effect(sign * average)

    @cached_property
    def plain_effects(self) -> dict[str, Effect]:
        """The slope of each number that is a term and nothing more: there may be thousands."""
        encoding = self.encoding
        members = self._estimate.design.members
        slopes = {
            variable: members[terms[0]][0]
            for variable, terms in encoding.variables.items()
            if variable not in encoding.levels and encoding.is_plain(variable)
        }
        combinations = Combinations(list(slopes.values()))
        estimates = self.analysis.wald.estimate(combinations, self.confidence)
        return {variable: Effect.among(estimates, at) for at, variable in enumerate(slopes)}

    def points(self, variable: str) -> Points | None:
        """Sampled rows or, with none left, a grid over the variable and its partners."""
        if self._measured:
            return self._measured.points
        names = [variable, *self.encoding.partners(variable)]
        axes = [self._grid_values(name) for name in names]
        if math.prod(map(len, axes)) > MOST_GRID_POINTS:
            return None
        columns = map(np.array, zip(*product(*axes), strict=True))
        values = dict(zip(names, columns, strict=True))
        return Points(values, np.ones(len(values[variable])))

    def level_weights(self, variable: str) -> Floats:
        """Each level's share of the training rows."""
        counts = self._training.levels[variable,]
        sizes = counts.weight if self.analysis.data.by_frequency else counts.rows
        weights = np.zeros(len(self.encoding.levels[variable]))
        for (name,), count in sizes.items():
            weights[self.encoding.code(variable, name)] += count
        return weights / weights.sum()

    def common_levels(self, variable: str) -> Integers:
        """The levels to quote, since the extremes among rare ones are mostly noise.

        The bar is lowered until two levels pass it.
        """
        rows = self.level_weights(variable) * self._estimate.moments.rows
        for least in (max(FEWEST_ROWS, RARE_SHARE * rows.mean()), FEWEST_ROWS):
            common = np.flatnonzero(rows.round(COUNT_DECIMALS) >= least)
            if len(common) > 1:
                return common
        return np.arange(len(rows))

    def deviation(self, variable: str) -> float | None:
        """The standard deviation of a number, or of two levels counted as 0 and 1."""
        if variable in self.encoding.levels:
            return math.sqrt(self.level_weights(variable).prod())
        found = self._mean_and_deviation(variable)
        return found[1] if found else None

    def is_binary(self, variable: str) -> bool:
        """Whether a number is always 0 or 1, which alone gives it a variance of m (1 − m)."""
        values = self.ranges[variable]
        found = self._mean_and_deviation(variable) if (values.low, values.high) == (0, 1) else None
        if found is None:
            return False
        mean, deviation = found
        return math.isclose(deviation**2, mean * (1 - mean), rel_tol=SAME_VARIANCE)

    def _mean_and_deviation(self, variable: str) -> tuple[float, float] | None:
        """From the moments if the number is a term, and otherwise from the sampled rows."""
        column = self._own_columns.get(variable)
        if column is not None:
            return float(self._means[column]), float(self.analysis.column_deviations[column])
        if self._measured is None:
            return None
        points = self._measured.points
        mean = np.average(points.values[variable], weights=points.weights)
        variance = np.average((points.values[variable] - mean) ** 2, weights=points.weights)
        return float(mean), math.sqrt(variance)

    def _grid_values(self, variable: str) -> Floats:
        if variable in self.encoding.levels:
            return np.arange(len(self.encoding.levels[variable]))
        values = self.ranges[variable]
        return np.linspace(values.low, values.high, GRID_VALUES)

    @cached_property
    def _matrix_columns(self) -> Integers:
        return np.array(self._estimate.matrix_columns, np.intp)

    @cached_property
    def _own_columns(self) -> dict[str, int]:
        """The model matrix's column for each number that is a term as it stands."""
        encoding = self.encoding
        return {
            term[0].column: columns.start
            for term, columns in zip(encoding.terms, encoding.term_columns, strict=True)
            if term == (Factor(term[0].column),) and encoding.is_numeric(term)
        }

    @cached_property
    def _means(self) -> Floats:
        return rounded(self._estimate.all_moments.mean)[:-1]
