"""The bulk of the sample: its rows without any outliers, and a fit that they have not bent.

Patterns in the residuals are judged there, so that one fault is not reported as several.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.diagnostics.forward_search import LEAST_BOUND, RIDGE, ForwardSearch
from leastwise.diagnostics.heteroscedasticity import NoiseCurve, find_heteroscedasticity
from leastwise.diagnostics.residuals import Residuals, robust_deviation
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.solvers.trimmed import least_trimmed_squares

COVERED = 0.6  # of the rows, by the trimmed fit: so up to two fifths may be outliers
SURELY_WITHIN = 2.5  # robust deviations of the trimmed fit: the search starts from these rows
LEAST_FREEDOM = 2  # one row can then be left out, and the noise still be estimated
INFLATED = 1.1  # the model's noise variance over the sample's, if it has outliers elsewhere
CURVED_BELOW = 0.01  # as a p-value; a curve that is not real only makes the search more wary
FEWEST_ON_A_SIDE = 0.2  # of the far rows, for them to look like wide noise and not like a cluster

# These bound the cost.
MOST_COLUMNS = 400  # for any search
MOST_TRIMMED_COLUMNS = 60  # a wider search starts from least squares
TRIMMED_ROWS = 300  # or so many for each column:
TRIMMED_ROWS_PER_COLUMN = 8
MOST_BENT_COLUMNS = 12  # with more numeric columns, only the fitted values are tried for a curve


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
    search = ForwardSearch(
        basis=residuals.whitened[rows][:, equations.bread.root.any(axis=0)] * roots[:, None],
        targets=residuals.targets[rows] * roots,
        table_rows=table_rows,
        least_variance=residuals.least_variance,
    )
    kept = search.grow(_core(search, residuals.adjusted[rows]))
    if np.ptp(residuals.targets[rows][kept]) == 0:  # a common value, such as zero, is not a fit
        return None
    if not kept.all():
        kept = _allowing_for_patterns(search, kept, residuals, rows, copied_from)
    if kept.all() and not _has_outliers_elsewhere(residuals, equations, table_rows):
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
        fitted = np.round((fitted - fitted.min()) / (np.ptp(fitted) or 1.0), 9)
        order = np.lexsort([fitted, targets])
        is_new[1:] |= np.diff(fitted[order]) != 0
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def _core(search: ForwardSearch, adjusted: Floats) -> Mask:
    """The rows that lie near a fit that outliers cannot move, or else near least squares."""
    rows, width = search.basis.shape
    if width > MOST_TRIMMED_COLUMNS:
        return np.abs(adjusted) <= LEAST_BOUND * robust_deviation(adjusted[adjusted != 0])
    most = max(TRIMMED_ROWS, TRIMMED_ROWS_PER_COLUMN * width)
    some = slice(None, None, math.ceil(rows / most))
    targets = search.targets[some]
    trimmed = least_trimmed_squares(search.basis[some], targets, _covered(len(targets), width), 0)
    sizes = np.abs(search.targets - search.basis @ trimmed.slopes[:, 0])
    last_covered = np.sort(sizes)[_covered(rows, width) - 1]
    return sizes <= max(last_covered, SURELY_WITHIN * robust_deviation(sizes))


def _covered(rows: int, width: int) -> int:
    return max(math.ceil(COVERED * rows), (rows + width + 1) // 2)


def _allowing_for_patterns(
    search: ForwardSearch, kept: Mask, residuals: Residuals, rows: Integers, copied_from: Integers
) -> Mask:
    """Also keep the rows that a curve among the kept ones, or uneven noise, would explain."""
    fit = search.fit(kept)
    share_above = np.mean(fit.residuals[~kept] > 0)
    is_two_sided = FEWEST_ON_A_SIDE <= share_above <= 1 - FEWEST_ON_A_SIDE
    roots = np.sqrt(residuals.precisions[rows])
    fitted = (search.targets - fit.residuals) / roots
    numeric = residuals.sample.block.dense[rows]
    if numeric.shape[1] > MOST_BENT_COLUMNS:
        numeric = numeric[:, :0]
    curved = _with_curves(search, kept, np.column_stack([fitted, numeric]), roots)
    if curved:
        search = curved
        kept = search.grow(kept)
    if kept.all():
        return kept

    uneven = find_heteroscedasticity(_refit(residuals, kept[copied_from]).residuals)
    if uneven is None and is_two_sided:
        uneven = find_heteroscedasticity(residuals)
    if uneven is None:
        return kept
    driver = uneven.driver.predict(residuals.sample.block)[rows]

    def noise(errors: Floats, so_far: Mask) -> Floats:
        return NoiseCurve.of(driver[so_far], errors[so_far]).times_usual(driver)

    return search.grow(kept, noise)


def _with_curves(
    search: ForwardSearch, kept: Mask, columns: Floats, roots: Floats
) -> ForwardSearch | None:
    """The search with these columns' squares and cubes, if the kept rows call for them."""
    deviations = columns[kept].std(axis=0)
    varies = deviations > 0
    standardised = (columns - columns[kept].mean(axis=0))[:, varies] / deviations[varies]
    squares = standardised * standardised
    curves = np.column_stack([squares, squares * standardised]) * roots[:, None]

    # Only the directions that are new among the kept rows count as columns.
    straight = search.fit(kept)
    size = np.square(curves[kept]).sum()
    curves -= search.basis @ (straight.inverse @ (search.basis[kept].T @ curves[kept]))
    values, vectors = np.linalg.eigh(curves[kept].T @ curves[kept])
    curves = curves @ vectors[:, values > np.sqrt(RIDGE) * size]
    added = curves.shape[1]
    if not 0 < added < straight.freedom:
        return None
    length = np.linalg.norm(search.basis) / np.sqrt(search.basis.shape[1])
    curved = search.with_columns(curves * length / np.linalg.norm(curves, axis=0))
    bent = curved.fit(kept)
    variance = max(bent.residual_sum / bent.freedom, search.least_variance)
    f_value = (straight.residual_sum - bent.residual_sum) / added / variance
    return curved if special.fdtrc(added, bent.freedom, f_value) < CURVED_BELOW else None


def _has_outliers_elsewhere(
    residuals: Residuals, equations: EstimatingEquations, table_rows: int
) -> bool:
    """Whether all the rows together are clearly noisier than the sampled ones."""
    if len(residuals) == table_rows:
        return False
    own_variance = residuals.weights @ residuals.raw**2 / residuals.observations
    return bool(equations.noise_variance > INFLATED * own_variance)


def _refit(residuals: Residuals, kept: Mask) -> Bulk:
    """Least squares on these rows of the sample."""
    bread = residuals.bread
    assert bread
    rows = np.flatnonzero(kept)
    roots = np.sqrt(residuals.weights[rows])
    basis = residuals.whitened[rows] * roots[:, None]
    search = ForwardSearch(basis, residuals.targets[rows] * roots, len(rows), least_variance=0.0)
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
