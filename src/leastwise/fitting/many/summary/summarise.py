"""From the arrays of many fits to their summary."""

import math
from typing import Any

import msgspec
import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.fits_result import FitsResult, Rolling, Shortfall
from leastwise.fitting.many.summary import series
from leastwise.fitting.many.summary.group_tests import group_tests, in_doubt, keys_of, why_untested
from leastwise.fitting.many.summary.records import (
    FitsSummary,
    GroupTest,
    ListedFit,
    Range,
    TermSummary,
    WindowSummary,
)
from leastwise.results import finding_records

MOST_LISTED = 12  # groups, which then fit on a screen with the answers
QUARTILES = (0, 0.25, 0.5, 0.75, 1)


def summarise(result: FitsResult) -> FitsSummary:
    """Windows are never compared: they share rows, so they are not independent."""
    windows = result.windows
    is_counted = np.ones(len(result), bool)
    if windows and windows.is_distinct is not None:
        is_counted = windows.is_distinct
    is_fitted = result.has_estimates & is_counted
    ranged: Mask | Integers = is_fitted
    untested = None
    tests = {}
    window_summary = None
    if windows is None:
        groups = len(result)
        current: Integers = np.arange(groups)
        untested = why_untested(result)
        tests = {} if untested else _tests(result)
    else:
        groups = len(windows.edges) - 1
        current = series.latest_fits(windows, is_fitted)
        ranged = current if result.by else series.settled(result.rows, result, windows, is_fitted)
        unsettled = 0 if result.by else int(is_fitted.sum() - ranged.sum())
        window_summary = _window_summary(windows, unsettled)
    if windows is not None and groups <= MOST_LISTED:
        current = series.in_order_of_keys(result, current)

    terms = [
        TermSummary(term=term, range=_range(result.coefficients[:, at][ranged]), test=tests.get(at))
        for at, term in enumerate(result.terms)
    ]
    listed = current.tolist() if groups <= MOST_LISTED else []
    return FitsSummary(
        fits=int(np.count_nonzero(is_counted)),
        fitted=int(np.count_nonzero(is_fitted)),
        groups=groups,
        median_rows=_median(result.rows[is_fitted]),
        median_r_squared=_median(result.r_squared[is_fitted]),
        shortfalls=_reasons(result, is_fitted),
        unfitted=_reasons(result, is_counted & ~is_fitted),
        terms=terms,
        listed=[_listed_fit(result, fit) for fit in listed],
        untested=untested,
        noise=result.noise,
        windows=window_summary,
    )


def json_record(result: FitsResult, summary: FitsSummary) -> dict[str, Any]:
    """What `--json` prints. An empty figure is null, and what does not apply is absent."""
    record = {
        "formula": result.design.formula,
        "by": result.by,
        "rows": result.row_counts,
        "std_errors": result.std_error_kind,
        "weights": result.weights,
        "ridge_strength": result.ridge_strength,
        "where": result.where,
        "baselines": result.design.baselines,
        **vars(summary),
    }
    decoded = msgspec.json.decode(msgspec.json.encode(record, enc_hook=float))
    given = {name: value for name, value in decoded.items() if value not in (None, {}, [])}
    return given | {"findings": finding_records(result.findings)}


def _tests(result: FitsResult) -> dict[int, GroupTest]:
    persistent = result.noise.persistent if result.noise else []
    return {
        at: in_doubt(test) if result.terms[at] in persistent else test
        for at, test in group_tests(result).items()
    }


def _window_summary(windows: Rolling, unsettled: int) -> WindowSummary:
    return WindowSummary(
        window=windows.window,
        half_life=windows.half_life,
        min_rows=windows.min_rows,
        time=windows.time,
        unsettled=unsettled,
        forecast_error=windows.forecast_error,
    )


def _range(estimates: Floats) -> Range | None:
    known = np.sort(estimates[~np.isnan(estimates)])  # faster than selecting five places
    if not len(known):
        return None
    lowest, lower, median, upper, highest = (_quantile(known, share) for share in QUARTILES)
    return Range(
        fits=len(known),
        lowest=lowest,
        lower_quartile=lower,
        median=median,
        upper_quartile=upper,
        highest=highest,
    )


def _quantile(ascending: Floats, share: float) -> float:
    place = share * (len(ascending) - 1)
    return float(np.interp(place % 1, (0, 1), ascending[[math.floor(place), math.ceil(place)]]))


def _median(values: Floats) -> float | None:
    found = _range(values)
    return found.median if found else None


def _reasons(result: FitsResult, among: Mask) -> dict[str, int]:
    counts = {str(one.name).lower(): np.count_nonzero(result.has(one) & among) for one in Shortfall}
    return {name: int(count) for name, count in counts.items() if count}


def _listed_fit(result: FitsResult, fit: int) -> ListedFit:
    time = result.windows.time if result.windows and not result.is_loaded else None
    return ListedFit(
        group=keys_of(result, fit),
        time=None if time is None else result.keys[time][fit],
        rows=int(result.rows[fit]),
        r_squared=float(result.r_squared[fit]),
        coefficients=dict(zip(result.terms, result.coefficients[fit].tolist(), strict=True)),
        std_errors=dict(zip(result.terms, result.std_errors[fit].tolist(), strict=True)),
    )
