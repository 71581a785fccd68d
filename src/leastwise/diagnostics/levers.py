"""Levers: does one row, far from the others in a numeric term, set that term's slope?

Such a row pulls the fit to itself, so its residual is small whether or not it is right.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers
from leastwise.core.compact_rows import as_matrix
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.design.model_matrix import Design
from leastwise.design.terms import columns_of
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.influence import is_flag_for_one_row
from leastwise.diagnostics.suspects import Suspect, Suspects
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.support.wording import figure, quoted

# Shares of all that is known of a slope, which come from one row.
MOST = 0.9  # enough, if the evidence for the slope goes with the row
NEARLY_ALL = 0.995  # enough by itself; the top of a tenfold series of dilutions has 0.992

LEVER_RATE = 0.4 * ALARM_RATE  # of so high a leverage, were the features normal
LEVEL = 0.95  # at which a slope is shown
MOST_REPORTED = 3


class Lever(NamedTuple):
    """A row of high leverage."""

    row: Suspect  # its size is its leverage
    whitened: Floats  # times the root of its precision
    residual: float  # likewise


class _LeveredSlope(NamedTuple):
    """A slope that one row sets."""

    position: int
    fitted: float
    without: float  # that row
    error_without: float


def least_leverage(equations: EstimatingEquations) -> float:
    """One that is high, and that chance seldom gives: among a few rows, some row always is far.

    With normal features, (h − 1/n) / (1 − 1/n) has a beta distribution (Belsley, Kuh and Welsch,
    1980).
    """
    rows = equations.observations
    slopes = max(equations.bread.rank - 1, 1)
    rest = special.betaincinv(equations.degrees_of_freedom / 2, slopes / 2, LEVER_RATE / rows)
    return float(np.clip(1 - rest * (1 - 1 / rows), MOST, FULL_LEVERAGE))


def check_levers(
    levers: tuple[Lever, ...],
    design: Design,
    ranges: dict[str, ColumnRange],
    slopes: Floats,
    equations: EstimatingEquations,
    is_least_squares: bool = True,
) -> Iterator[Finding]:
    """`equations` are those of least squares, whatever the fit's loss."""
    if not levers:
        return
    numeric = np.array(_numeric_slopes(design, ranges), np.intp)
    numeric = numeric[equations.bread.slope_errors()[numeric] > 0]
    findings = [
        _finding(lever, levered, design, is_least_squares)
        for lever in levers
        if (levered := _levered_slope(lever, numeric, slopes, equations))
    ]
    yield from findings[:MOST_REPORTED]


def _numeric_slopes(design: Design, ranges: dict[str, ColumnRange]) -> list[int]:
    """Those of numeric terms, but not of a flag for one row, nor of a baseline level's slope."""
    encoding = design.encoding
    by_level = {
        frozenset(encoding.numeric_factors(term))
        for term in encoding.terms
        if not encoding.is_numeric(term)
    }
    flags = {column for column, values in ranges.items() if is_flag_for_one_row(values)}
    return [
        slope
        for slope, term in design.numeric_slopes.items()
        if frozenset(term) not in by_level and flags.isdisjoint(columns_of(term))
    ]


def _levered_slope(
    lever: Lever, numeric: Integers, slopes: Floats, fit: EstimatingEquations
) -> _LeveredSlope | None:
    """The slope that owes most to the row, if that is enough. The row is left out by formula."""
    if not len(numeric):
        return None
    room = 1 - min(lever.row.size, FULL_LEVERAGE)
    roots = as_matrix(fit.bread.root[1:][numeric])
    pulls = roots @ lever.whitened
    variances = np.einsum("ij,ij->i", roots, roots)
    variances_without = variances + pulls**2 / room
    shares = 1 - variances / variances_without
    at = int(shares.argmax())
    if shares[at] < MOST:
        return None

    slope = slopes[numeric[at]]
    slope_without = slope - pulls[at] * lever.residual / room
    sum_without = max(fit.residual_sum - lever.residual**2 / room, 0.0)
    noise_without = sum_without / (fit.degrees_of_freedom - 1)
    error = np.sqrt(variances[at]) * np.sqrt(fit.noise_variance)  # their product may overflow
    error_without = float(np.sqrt(variances_without[at]) * np.sqrt(noise_without))
    critical = fit.bread.critical_value(LEVEL)
    is_shown = abs(slope) > critical * error
    is_shown_without = abs(slope_without) > critical * error_without
    if shares[at] < NEARLY_ALL and (is_shown_without or not is_shown):
        return None
    return _LeveredSlope(
        position=int(numeric[at]),
        fitted=float(slope),
        without=float(slope_without),
        error_without=error_without,
    )


def _finding(lever: Lever, slope: _LeveredSlope, design: Design, is_least_squares: bool) -> Finding:
    leverage = lever.row.size
    if leverage >= FULL_LEVERAGE:
        effect = "The fit passes through it, whether or not it is right"
    elif not is_least_squares:  # the slope without it is only a rough one
        effect = "The fit follows it, whether or not it is right"
    else:
        effect = (
            f"The slope is {figure(slope.fitted, 3)}; without that row it would be "
            f"{figure(slope.without, 3)}, with a standard error of "
            f"{figure(slope.error_without, 2)}"
        )
    term = design.names[slope.position]
    row = Suspects(count=1, worst=[lever.row])
    message = (
        f"Influential: {row.named()} sets the slope of {quoted(term)}, with a leverage of "
        f"{leverage:.3f}. {effect}. Check it, or add rows like it."
    )
    evidence = {"count": 1, "leverage": leverage}
    return Finding("influential", message, terms=(term,), evidence=evidence, rows=row.numbers)
