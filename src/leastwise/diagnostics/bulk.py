"""The bulk of the sample: its rows without any outliers, and a fit that they have not bent.

Patterns in the residuals are judged there, so that one fault is not reported as several.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.diagnostics.curved_search import allowing_for_curves
from leastwise.diagnostics.forward_search import LEAST_BOUND, ForwardSearch
from leastwise.diagnostics.heteroscedasticity import NoiseCurve, find_heteroscedasticity
from leastwise.diagnostics.residuals import Residuals, robust_deviation
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.solvers.trimmed import central_rows, least_trimmed_squares

COVERED = 0.6  # of the rows, by the trimmed fit: so up to two fifths may be outliers
SURELY_WITHIN = 2.5  # robust deviations of the trimmed fit: the search starts from these rows
LEAST_FREEDOM = 2  # one row can then be left out, and the noise still be estimated
INFLATED = 1.1  # the model's noise variance over the sample's, if it has outliers elsewhere
FEWEST_ON_A_SIDE = 0.2  # of the far rows, for them to look like wide noise and not like a cluster
COPY_DECIMALS = 9  # of their range: the fitted values of copies agree to so many

# These bound the cost.
MOST_COLUMNS = 400  # for any search
MOST_TRIMMED_COLUMNS = 60  # a wider search starts from least squares
TRIMMED_ROWS = 300  # or so many for each column:
TRIMMED_ROWS_PER_COLUMN = 8


class Bulk(NamedTuple):
    residuals: Residuals  # of its rows, from a fit to them alone
    noise_variance: float  # in a row of weight one


def find_bulk(residuals: Residuals, equations: EstimatingEquations, table_rows: int) -> Bulk | None:
    """None if the model's own fit serves: no row stands apart, in the sample or beyond it."""
    rank = equations.bread.rank
    if not 0 < rank <= MOST_COLUMNS:
        return None
    rows, copied_from = _distinct_rows(residuals)
    if len(rows) - rank < LEAST_FREEDOM:
        return None
    roots = np.sqrt(residuals.precisions[rows])
    basis = residuals.whitened.take(rows, axis=0)
    is_used = equations.bread.used_directions()
    if not is_used.all():
        basis = basis[:, is_used]
    basis *= roots[:, None]
    search = ForwardSearch(
        basis=basis,
        targets=residuals.targets[rows] * roots,
        table_rows=table_rows,
        least_variance=residuals.least_variance,
    )
    block = residuals.sample.block
    numeric = block.dense.T.take(rows, axis=1).T  # it is stored by column
    central = central_rows(numeric, fewest=_covered(len(rows), rank))
    kept = search.grow(_core(search, central, residuals.adjusted[rows]))
    if not kept.all():
        kept = allowing_for_curves(search, kept, numeric, central, roots)
    if not kept.all():
        kept = _allowing_for_uneven_noise(search, kept, residuals, rows, copied_from)
    if not kept.all() and not _is_a_bulk(kept, residuals.targets[rows]):
        kept[:] = True
    is_whole = len(residuals) == table_rows
    if kept.all() and (is_whole or not _has_outliers_elsewhere(search, equations)):
        return None
    return _refit(residuals, kept[copied_from])


def _distinct_rows(residuals: Residuals) -> tuple[Integers, Integers]:
    """The rows in order of their targets, without copies; and each row's place among those.

    So the table's order does not matter, and copies do not pass for rows that agree.
    """
    targets = residuals.targets
    order = np.argsort(targets)
    is_new = np.diff(targets[order], prepend=-np.inf) > 0
    if not is_new.all():
        fitted = residuals.fitted
        fitted = np.round((fitted - fitted.min()) / (np.ptp(fitted) or 1.0), COPY_DECIMALS)
        order = np.lexsort([fitted, targets])
        is_new[1:] |= np.diff(fitted[order]) != 0
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def _core(search: ForwardSearch, central: Mask, adjusted: Floats) -> Mask:
    """The rows that lie near a fit that outliers cannot move, or else near least squares."""
    width = search.basis.shape[1]
    if width > MOST_TRIMMED_COLUMNS:
        return np.abs(adjusted) <= LEAST_BOUND * robust_deviation(adjusted[adjusted != 0])
    rows = np.flatnonzero(central)
    most = max(TRIMMED_ROWS, TRIMMED_ROWS_PER_COLUMN * width)
    some = rows[:: math.ceil(len(rows) / most)]
    trimmed = least_trimmed_squares(
        search.basis[some], search.targets[some], covered=_covered(len(some), width), seed=0
    )
    sizes = np.abs(search.targets - search.basis @ trimmed.slopes[:, 0])
    last_covered = np.sort(sizes[rows])[_covered(len(rows), width) - 1]
    return central & (sizes <= max(last_covered, SURELY_WITHIN * robust_deviation(sizes[rows])))


def _covered(rows: int, width: int) -> int:
    return max(math.ceil(COVERED * rows), (rows + width + 1) // 2)


def _is_a_bulk(kept: Mask, sorted_targets: Floats) -> bool:
    """Most of the rows, but not just those that share one target, such as zero."""
    targets = sorted_targets[kept]
    return kept.mean() > 0.5 and np.mean(targets == targets[len(targets) // 2]) <= 0.5


def _allowing_for_uneven_noise(
    search: ForwardSearch, kept: Mask, residuals: Residuals, rows: Integers, copied_from: Integers
) -> Mask:
    """Also keep the rows that are within the bound for the noise where they lie."""
    uneven = find_heteroscedasticity(_refit(residuals, kept[copied_from]).residuals)
    if uneven is None:
        share_above = np.mean(search.fit(kept).residuals[~kept] > 0)
        if FEWEST_ON_A_SIDE <= share_above <= 1 - FEWEST_ON_A_SIDE:
            uneven = find_heteroscedasticity(residuals)
    if uneven is None:
        return kept
    driver = uneven.driver.predict(residuals.sample.block)[rows]

    def noise(errors: Floats, so_far: Mask) -> Floats:
        return NoiseCurve.of(driver[so_far], errors[so_far]).times_usual(driver)

    return search.grow(kept, noise)


def _has_outliers_elsewhere(search: ForwardSearch, equations: EstimatingEquations) -> bool:
    """Whether the model has clearly more noise than a fit to the sample alone."""
    fit = search.fit(np.ones(len(search.targets), bool))
    return equations.noise_variance * fit.freedom > INFLATED * fit.residual_sum


def _refit(residuals: Residuals, kept: Mask) -> Bulk:
    """Least squares on these rows of the sample."""
    bread = residuals.bread
    assert bread
    rows = np.flatnonzero(kept)
    roots = np.sqrt(residuals.weights[rows])
    basis = residuals.whitened[rows] * roots[:, None]
    targets = residuals.targets[rows] * roots
    search = ForwardSearch(basis, targets, table_rows=len(rows), least_variance=0.0)
    fit = search.fit(np.ones(len(rows), bool))

    at_centre, *by_column = bread.root @ fit.slopes
    slopes = np.zeros_like(residuals.coefficients.slopes)
    slopes[residuals.matrix_columns] = by_column
    intercept = float(at_centre - bread.centre @ by_column)
    refitted = replace(
        residuals,
        sample=residuals.sample.take(rows),
        coefficients=residuals.coefficients._replace(slopes=slopes, intercept=intercept),
    )
    freedom = max(refitted.observations - bread.rank, 1)
    root = bread.root @ search.inverse_root()
    refitted = replace(refitted, bread=replace(bread, root=root, degrees_of_freedom=freedom))
    variance = max(fit.residual_sum / freedom, residuals.least_variance)
    return Bulk(residuals=refitted, noise_variance=variance)
