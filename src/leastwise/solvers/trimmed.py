"""Least trimmed squares: the fit whose smallest squared residuals have the least sum.

Rows outside the covered share cannot move it, however far they lie in the target or the features
(Rousseeuw, 1984). The search is that of Rousseeuw and Van Driessen (2006): many rough fits, each
improved by refitting to the rows nearest to it.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.order_statistics import MEDIAN_TO_DEVIATION
from leastwise.core.sampling import scrambled
from leastwise.solvers.solution import Solution

MOST_STARTS = 24  # of each of the two seeded kinds
FEWEST_STARTS = 4  # likewise
STEP_BUDGET = 1_000_000  # multiplications in one step from the starts of one kind
FIRST_STEPS = 1  # from every start
FINALISTS = 4
LAST_STEPS = 3  # from each finalist
CENTRAL_WITHIN = 3.0  # robust deviations of each column
MEDIAN_ROWS = 300  # enough for a column's median and spread

# A subset may lack a level. In the directions that it leaves open, this keeps to least squares.
RIDGE = 1e-10
DEPENDENT = 1e-12  # of the largest eigenvalue: a direction that the rows do not span


def least_trimmed_squares(features: Floats, targets: Floats, covered: int, seed: int) -> Solution:
    """The fit to the best `covered` rows that the search finds.

    Give a column of ones for an intercept, and multiply each row by the root of its precision
    weight. The fitted values depend only on the span of the columns, so not on their units, order
    or coding. The starts are drawn by position: sort the rows, if their order must not matter.
    """
    fits = trimmed_fits(features, targets, covered, seed, finalists=FINALISTS)
    return Solution(slopes=fits[0][:, None], intercepts=np.zeros(1))


def trimmed_fits(
    features: Floats, targets: Floats, covered: int, seed: int, finalists: int = 0
) -> Floats:
    """A row of slopes from each start, the best first; or from so many of the best, improved."""
    to_basis = _orthonormalising(features)
    basis = features @ to_basis
    least_squares = targets @ basis
    residuals = targets - basis @ least_squares

    fits = _fit_subsets(basis, residuals, _starts(basis, residuals, covered, seed))
    fits = _concentrated(basis, residuals, fits, covered, steps=FIRST_STEPS)
    if finalists:
        fits = _concentrated(basis, residuals, fits[:finalists], covered, steps=LAST_STEPS)
    return (least_squares + fits) @ to_basis.T


def central_rows(numeric: Floats, fewest: int) -> Mask:
    """The rows that are not far from the median of any column, or else the `fewest` nearest.

    A line through a distant cluster and a part of the other rows can fit so well that even a
    trimmed fit prefers it. So distant rows have no say until the others are seen to agree.
    """
    some = np.sort(numeric[:: math.ceil(len(numeric) / MEDIAN_ROWS)], axis=0)
    middle = len(some) // 2
    medians = some[middle]
    spreads = MEDIAN_TO_DEVIATION * np.sort(np.abs(some - medians), axis=0)[middle]
    distances = numeric - medians
    np.abs(distances, out=distances)
    distances /= np.where(spreads > 0, spreads, np.inf)  # a flag has no far values
    furthest = distances.max(axis=1, initial=0)
    return furthest <= max(CENTRAL_WITHIN, np.partition(furthest, fewest - 1)[fewest - 1])


def _orthonormalising(features: Floats) -> Floats:
    """A matrix that turns the features into orthonormal columns with the same span."""
    lengths = np.linalg.norm(features, axis=0)
    lengths[lengths == 0] = 1.0
    scaled = features / lengths
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    is_spanned = values > DEPENDENT * values.max(initial=0)
    return vectors[:, is_spanned] / np.sqrt(values[is_spanned]) / lengths[:, None]


def _starts(basis: Floats, residuals: Floats, covered: int, seed: int) -> Mask:
    """Subsets of the rows, of which one at least should be nearly free of outliers."""
    rows, width = basis.shape
    affordable = STEP_BUDGET // (rows * max(width, 1) ** 2)
    count = max(FEWEST_STARTS, min(affordable, MOST_STARTS))
    draws = scrambled(np.arange(count * rows), seed).reshape(count, rows)
    elemental = smallest(draws, width + 1)

    # With many columns, few such subsets are clean. But a cluster of outliers lies to one side of
    # the other rows, and any of its members points that way.
    points = np.column_stack([basis, residuals / (np.linalg.norm(residuals) or 1.0)])
    points -= points.mean(axis=0)
    towards_a_row = points[draws.argmin(axis=1)] @ points.T
    is_on_its_side = ~smallest(towards_a_row, covered)
    towards_its_side = (is_on_its_side @ points) @ points.T

    distances = np.einsum("ij,ij->i", points, points)
    rankings = np.vstack([towards_its_side, distances, np.abs(residuals), residuals, -residuals])
    return np.vstack([elemental, smallest(rankings, covered)])


def _concentrated(basis: Floats, targets: Floats, fits: Floats, covered: int, steps: int) -> Floats:
    """The fits after so many refits to their nearest rows, the best first. None gets worse."""
    for _ in range(steps):
        nearest = smallest(np.abs(targets - fits @ basis.T), covered)
        fits = _fit_subsets(basis, targets, nearest)
    squares = np.square(targets - fits @ basis.T)
    trimmed_sums = np.sort(squares, axis=1)[:, :covered].sum(axis=1)
    return fits[np.argsort(trimmed_sums, kind="stable")]


def smallest(values: Floats | Integers, count: int) -> Mask:
    """In each row of values, the `count` smallest, and any that tie with them."""
    last = min(count, values.shape[1]) - 1
    return values <= np.sort(values, axis=1)[:, last, None]


def _fit_subsets(basis: Floats, targets: Floats, subsets: Mask) -> Floats:
    """A row of least-squares coefficients for each subset."""
    count = len(subsets)
    rows, width = basis.shape
    columns = np.ascontiguousarray(basis.T)
    weights = subsets.astype(float)
    if width < count:  # then the rows' own products are the smaller array
        products = weights @ (columns[:, None] * columns).reshape(-1, rows).T
    else:
        products = (columns * weights[:, None]) @ basis
    products = products.reshape(count, width, width) + RIDGE * np.eye(width)
    with_targets = weights @ (columns * targets).T
    return np.linalg.solve(products, with_targets[..., None])[..., 0]
