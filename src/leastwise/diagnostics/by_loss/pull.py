"""Pull: do outliers that are far out in their features move a Huber or quantile fit?

These losses bound how hard a row pulls, but not the length of its lever. Such a row may draw the
fit to itself, so it is found by its distance from the bulk of the rows, and not by its residual.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Mask
from leastwise.core.row_lengths import directions
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.bulk import Bulk
from leastwise.diagnostics.by_loss.scores import Scores
from leastwise.diagnostics.outliers import BulkRule
from leastwise.diagnostics.suspects import Suspects
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.support.wording import figure, percentile, quoted

TIMES_MEAN_LEVERAGE = 2  # the usual mark of a row that is far out in its features
REDUNDANT_BELOW = 1e-13  # of the largest singular value, once some rows are left out


class Pull(NamedTuple):
    rows: Suspects
    imbalance: float  # see `imbalance_of`
    slope: int  # the position of the one that has moved most
    fitted: float  # its value
    in_bulk: float  # and that of least squares on the bulk


def for_far_rows(rule: BulkRule, bulk: Bulk) -> BulkRule:
    """The same rule, for only the rows of high leverage."""
    mean_leverage = rule.bread.rank / bulk.residuals.observations
    return rule._replace(least_leverage=TIMES_MEAN_LEVERAGE * mean_leverage)


def imbalance_of(scores: Scores, kept: Mask) -> float:
    """How far these rows' own optimum is from the fit, in squared standard errors.

    It is the score test that they have the fit's coefficients.
    """
    roots = np.sqrt(scores.weights[kept])
    pulls = scores.raw[kept] * roots
    columns = scores.whitened[kept] * roots[:, None]
    columns = directions(columns.T).T
    along_columns = columns @ np.linalg.lstsq(columns, pulls, rcond=REDUNDANT_BELOW)[0]
    observations = scores.weights[kept].sum() if scores.by_frequency else kept.sum()
    return float(observations * (along_columns @ along_columns) / (pulls @ pulls or 1.0))


def find_pull(
    suspects: Suspects, rule: BulkRule, scores: Scores, design: Design, is_whole: bool
) -> Pull | None:
    """None unless the other rows would move the fit by about a standard error in each coefficient.

    They must do so too without every row of high leverage, outlying or not. Otherwise the long
    tail of skewed noise would pass for a pull.
    """
    slope_errors = rule.bread.slope_errors()
    numeric = [
        slope
        for term, slopes in zip(design.encoding.terms, design.members, strict=True)
        for slope in slopes
        if design.encoding.numeric_factors(term) and slope_errors[slope]
    ]
    if not (suspects.count and numeric):
        return None
    block = scores.sample.block
    is_trusted = np.ones(len(scores), bool)
    is_trusted[rule.far_rows(block)[0]] = False
    leverages = scores.precisions * rule.bread.mean_variances(block, rule.matrix_columns)
    imbalance = imbalance_of(scores, is_trusted)
    rank = rule.bread.rank
    least = rank if is_whole else special.chdtri(rank, ALARM_RATE)  # a sample differs by chance
    if imbalance <= least or imbalance_of(scores, leverages < rule.least_leverage) <= least:
        return None

    fitted = scores.coefficients.slopes[rule.matrix_columns]
    in_bulk = rule.coefficients.slopes[rule.matrix_columns]
    shifts = np.abs(fitted - in_bulk)[numeric] / slope_errors[numeric]
    slope = numeric[int(shifts.argmax())]
    return Pull(
        rows=suspects,
        imbalance=imbalance,
        slope=slope,
        fitted=float(fitted[slope]),
        in_bulk=float(in_bulk[slope]),
    )


def try_mm(quantile: float | None) -> str:
    """The way out, for a Huber fit or for one of this quantile."""
    if quantile is None:
        return "Try --loss mm in place of --loss huber."
    return (
        f"Try --loss mm instead, though it fits the typical value, not the {percentile(quantile)}."
    )


def pull_finding(found: Pull, design: Design, quantile: float | None) -> Finding:
    are_many = found.rows.count > 1
    lies = "They are" if are_many else "It is"
    moves = "they move" if are_many else "it moves"
    term = design.names[found.slope]
    message = (
        f"Influential: {found.rows.named()}. {lies} far out in the features and off the other "
        f"rows' line, and this loss does not resist that: {moves} the fit by more than its "
        f"uncertainty. The slope of {quoted(term)} is {figure(found.fitted, 3)}, where least "
        f"squares without any outliers gives {figure(found.in_bulk, 3)}. {try_mm(quantile)}"
    )
    evidence = {
        "count": found.rows.count,
        "score_statistic": found.imbalance,
        "slope": found.fitted,
        "slope_without": found.in_bulk,
    }
    return Finding(
        "influential", message, terms=(term,), evidence=evidence, rows=found.rows.numbers
    )
