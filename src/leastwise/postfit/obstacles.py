"""Why a combination of a model's coefficients has no estimate, or no standard error.

A combination is a row of multiples: of the intercept, and then of each slope.
"""

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.findings import NO_ERRORS
from leastwise.results import CoefficientRow, Result
from leastwise.support.wording import joined, quoted

Reasons = list[str | None]  # one for each combination, with None where nothing is amiss

HIDDEN_ROWS = "the saved model hides what under 5 training rows have to themselves"
UNSAFE = "the instruments are weak, so the usual tests and intervals are not safe"


def table_rows(result: Result) -> list[CoefficientRow]:
    """The table of coefficients, with a row for the intercept even if the model has none."""
    table = result.summary.coefficients
    if result.design.shows_intercept:
        return table
    return [CoefficientRow(term="", estimate=0.0, std_error=0.0, p_value=1.0), *table]


def why_not_estimable(result: Result, rows: Floats) -> Reasons:
    """For each combination, why the data cannot tell its value."""
    estimability = result.estimability
    reasons: Reasons = [None] * len(rows)
    if estimability is not None:
        for at in np.flatnonzero(estimability.unchecked_by(rows[:, 1:]).any(axis=1)):
            reasons[at] = f"may not be estimable: {HIDDEN_ROWS}"
        broken = estimability.broken_by(rows[:, 1:], intercepts=rows[:, 0])
        for at in np.flatnonzero(broken.any(axis=1)):
            is_tied = estimability.relations[broken[at]].any(axis=0)
            reasons[at] = f"not estimable: {_tie(result, is_tied)}"
    elif _lacks_its_relations(result):
        reason = "may not be estimable: an earlier release saved the model without its relations"
        reasons = [reason] * len(rows)
    for at in np.flatnonzero(~np.isfinite(rows).all(axis=1)):
        reasons[at] = "not estimable: a term has no value here"
    return reasons


def why_no_errors(result: Result, rows: Floats) -> Reasons:
    """For each combination, why the model's covariance does not reach it."""
    covariance = result.covariance
    if covariance is None:
        return [f"no standard error: {why_no_covariance(result)}"] * len(rows)
    is_hidden = np.count_nonzero(rows[:, 1:][:, list(covariance.withheld)], axis=1) > 0
    return [f"no standard error: {HIDDEN_ROWS}" if hidden else None for hidden in is_hidden]


def why_no_covariance(result: Result) -> str:
    """For a model that has none."""
    summary = result.summary
    if summary.penalty:
        return "the model was fitted with a penalty or --positive"
    if summary.has_finding(NO_ERRORS):
        return "there are too many ties, or too few rows, to measure the noise around this fit"
    if summary.std_errors is None:
        goal = "its optimum" if summary.loss else "the least-squares solution"
        return f"the fit stopped short of {goal}"
    if summary.statistics.get("degrees_of_freedom") and summary.has_finding("withheld"):
        return HIDDEN_ROWS
    return "the model has as many coefficients as rows"


def instrument_caution(result: Result) -> str | None:
    """Why the figures that every combination does get should be doubted."""
    return UNSAFE if result.summary.has_weak_instruments else None


def first_reasons(*by_precedence: Reasons) -> Reasons:
    """For each combination, the first of these that gives it one."""
    return [next(filter(None, reasons), None) for reasons in zip(*by_precedence, strict=True)]


def has_reason(reasons: Reasons) -> Mask:
    return np.array([reason is not None for reason in reasons], bool)


def _lacks_its_relations(result: Result) -> bool:
    """Whether it has redundant terms and no record of why, as in a file of format 1."""
    summary = result.summary
    return not summary.penalty and any(row.estimate is None for row in summary.coefficients)


def _tie(result: Result, is_tied: Mask) -> str:
    """The terms that have these slopes, and what ties them."""
    design = result.design
    members = zip(design.term_names, design.members, strict=True)
    names = [quoted(name) for name, slopes in members if is_tied[slopes].any()]
    if design.absorbed and is_tied.sum() == 1:
        return f"the fixed effects absorb {quoted(design.names[int(is_tied.argmax())])}"
    if design.absorbed:
        return f"the columns of {joined(names)} obey a relation once the effects are absorbed"
    if is_tied.sum() == 1:
        return f"{quoted(design.names[int(is_tied.argmax())])} is constant in the training rows"
    return f"the columns of {joined(names)} obey a relation in every training row"
