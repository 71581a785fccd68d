"""What outliers do to the slopes of least squares, and which loss would resist them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.diagnostics.leaving_out import RowSet
from leastwise.diagnostics.outliers import check_outliers, outliers_to_name
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.row_screen import UnusualRows
from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.support.wording import figure, quoted

HIGH_LEVERAGE = 2.5  # times the mean: Huber's loss does not resist rows that are so far out
MANY = 0.05  # of the rows: so many that hide each other pull Huber's fit too
SLIGHT = 0.1  # standard errors: a smaller move is not worth its figures
ALSO_NAMED_FROM = 1.0  # standard errors, for a slope other than the one that moves most
MOST_NAMED = 3  # slopes, so that the sentence stays short
DIGITS = range(3, 10)  # the fewest of these that tell two slopes apart


def check_outliers_with_advice(
    analysis: Analysis, unusual: UnusualRows, residuals: Residuals, *, can_change_loss: bool
) -> Iterator[Finding]:
    design = analysis.design
    equations = analysis.std_errors.equations
    outliers = outliers_to_name(unusual.outliers, unusual.apart_from_bulk)
    for finding in check_outliers(unusual.outliers, unusual.apart_from_bulk, design, residuals):
        if outliers.together is None or equations is None:
            yield finding
            continue
        without = outliers.together.slopes_without(analysis.estimate.slopes, equations)
        sentences = [_moves(analysis, without, "these rows" if outliers.count > 1 else "this row")]
        if can_change_loss:
            sentences.append(_offer(unusual, outliers.together, equations))
        yield replace(finding, message=" ".join([finding.message, *filter(None, sentences)]))


def _moves(analysis: Analysis, without: Floats, rows: str) -> str:
    """The slopes that would move furthest, for their standard errors."""
    estimate = analysis.estimate
    covariance = analysis.covariance
    if covariance is None:
        return ""
    errors = covariance.slope_errors()
    is_told = np.isfinite(without) & (errors > 0)
    if analysis.estimability:
        is_told &= ~analysis.estimability.relations.any(axis=0)
    if not is_told.any():
        return ""
    moves = np.where(is_told, np.abs(without - estimate.slopes), 0) / np.where(is_told, errors, 1)
    opening = f"Without {rows}{_proviso(analysis)},"
    if moves.max() < SLIGHT:
        slight = f"{opening} no slope would move by a tenth of its standard error."
        return slight if is_told.all() else ""

    first, *others = np.argsort(-moves, kind="stable")[:MOST_NAMED]
    names = estimate.design.names
    noun = "slope" if first in estimate.design.numeric_slopes else "coefficient"
    pair = _pair(without[first], estimate.slopes[first])
    clauses = [f"the {noun} of {quoted(names[first])} would be {pair}"]
    for at in others:
        if moves[at] >= ALSO_NAMED_FROM:
            pair = _pair(without[at], estimate.slopes[at])
            clauses.append(f"that of {quoted(names[at])} would be {pair}")
    return f"{opening} {'; '.join(clauses)}."


def _proviso(analysis: Analysis) -> str:
    """A refit would also learn its knots, scales or filled values afresh."""
    dataset = analysis.data.dataset
    return ", and with the same columns" if dataset and dataset.learns_numbers else ""


def _pair(without: float, slope: float) -> str:
    for digits in DIGITS:
        new = figure(float(without), digits)
        old = figure(float(slope), digits)
        if new != old:
            break
    return f"{new}, not {old}"


def _offer(unusual: UnusualRows, together: RowSet, equations: EstimatingEquations) -> str:
    """Huber's loss is quicker, and enough for a few rows that are odd only in the target."""
    observations = equations.observations
    is_far_out = together.mean_leverage > HIGH_LEVERAGE * equations.bread.rank / observations
    are_masked = unusual.apart_from_bulk.count > unusual.outliers.count
    are_many = together.observations >= MANY * observations
    needs_mm = is_far_out or (are_masked and (are_many or not unusual.outliers.count))
    return f"For a fit that resists such rows, use --loss {'mm' if needs_mm else 'huber'}."
