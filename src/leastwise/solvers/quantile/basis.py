"""A basis: as many independent rows as there are coefficients, which a vertex passes through."""

import math

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.error_free import two_product
from leastwise.core.factorisation import NUMPY_WIDTH
from leastwise.solvers.quantile.coordinates import as_dense
from leastwise.solvers.quantile.programme import NoOptimum, Point, Programme

SHORTLIST = 2  # times as many rows as are needed, which hold a basis unless a column is rare
RUNNER_UP = 1e-2  # how much a row counts for, if it is not among the very nearest
LEAST_PREFERENCE = 1e-5  # any less, and a near row's rounding could pass for independence
INDEPENDENT = 1e-7  # the share of a pivot's column that shows it to be more than rounding
SETTLED = 1e-10  # of a coefficient; the correction after one so small would be lost in rounding
MOST_REFINEMENTS = 4  # each gains as many digits as the first solve had
REFINED_NOISE = 1e3 * EPSILON**2  # what refinement leaves of a coefficient that is really zero


def basis_near(programme: Programme, residuals: Floats) -> Integers:
    """Independent rows with small residuals, by elimination in which those make larger pivots."""
    width = programme.width
    order = np.argsort(np.abs(residuals), kind="stable")
    if len(order) < width:
        raise NoOptimum
    ranks = np.arange(1, len(order) + 1)
    preference = np.maximum(RUNNER_UP * (width / ranks) ** 2, LEAST_PREFERENCE)
    preference[:width] = 1.0
    for count in (SHORTLIST * width, len(order)):
        rows = as_dense(programme.matrix[order[:count]]) * preference[:count, None]
        sizes = np.abs(rows).max(axis=0)
        chosen, pivots = _pivot_rows(rows)
        if (np.abs(pivots) > INDEPENDENT * sizes).all():
            break
    return order[chosen]


def basis_of(programme: Programme, point: Point) -> Integers | None:
    """The rows of a vertex, if it is one and the programme has them all."""
    if point.basis is None:
        return None
    rows = np.flatnonzero(np.isin(programme.fingerprints, point.basis))
    return rows if len(rows) == programme.width else None


def inverse_of(rows: Floats) -> Floats:
    try:
        return np.linalg.inv(rows)
    except np.linalg.LinAlgError:
        raise NoOptimum from None


def through(
    programme: Programme, basis: Integers, inverse: Floats, slack: float
) -> tuple[Floats, Floats]:
    """The coefficients that fit these rows, to their last digit; and their blur.

    The blur is how far rounding in the data could have moved each (Skeel, 1979). Nearly collinear
    columns move together, so no more is allowed than would change a row by its own rounding.
    """
    rows = as_dense(programme.matrix[basis])
    targets = programme.targets[basis]
    coefficients = inverse @ targets
    magnitudes = np.abs(rows)
    terms = magnitudes @ np.abs(coefficients)
    sensitivity = np.abs(inverse) @ terms
    for _ in range(MOST_REFINEMENTS):
        correction = inverse @ _exact_residuals(rows, targets, coefficients)
        coefficients = coefficients + correction
        coefficients[np.abs(coefficients) <= REFINED_NOISE * sensitivity] = 0.0
        if (np.abs(correction) <= SETTLED * np.abs(coefficients)).all():
            break
    ceiling = terms.max() / np.maximum(magnitudes.max(axis=0), programme.column_sizes)
    blur = np.maximum(np.minimum(sensitivity, ceiling), np.abs(coefficients))
    return coefficients, slack * EPSILON * blur


def _exact_residuals(rows: Floats, targets: Floats, coefficients: Floats) -> Floats:
    products, lost = two_product(rows, -coefficients)
    terms = np.column_stack([targets, products, lost.sum(axis=1)])
    return np.array([math.fsum(row) for row in terms.tolist()])


def _pivot_rows(rows: Floats) -> tuple[Integers, Floats]:
    """The row that partial pivoting takes for each column, and its pivot. It overwrites `rows`."""
    width = rows.shape[1]
    if width > NUMPY_WIDTH:
        from scipy.linalg import lapack

        factors, swaps, _ = lapack.dgetrf(rows, overwrite_a=True)
        order = np.arange(len(rows))
        for place, other in enumerate(swaps):
            order[[place, other]] = order[[other, place]]
        return order[:width], factors.diagonal()
    chosen = np.zeros(width, np.intp)
    pivots = np.zeros(width)
    for column in range(width):
        chosen[column] = np.abs(rows[:, column]).argmax()
        pivot_row = rows[chosen[column]]
        pivots[column] = pivot_row[column]
        if not pivots[column]:
            break
        rows -= np.outer(rows[:, column] / pivots[column], pivot_row)
    return chosen, pivots
