"""The forward search, carried on along a curve: the end of a bend is not a group of outliers."""

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.diagnostics.forward_search import ForwardSearch

CURVED_BELOW = 0.01  # as a p-value; a curve that is not real only makes the search more wary
ACCOUNTED_FOR = 0.85  # of the squared error that the other central rows add to a straight fit
FREEDOM_PER_BENT_COLUMN = 8  # so that its two curves leave enough to judge the noise
NEW_DIRECTION = 1e-6  # of the curves' sum of squares; a flag's square, say, adds nothing
MOST_BENT_COLUMNS = 12  # with more numeric columns, only the fitted values are tried for a curve


def allowing_for_curves(
    search: ForwardSearch, kept: Mask, numeric: Floats, central: Mask, roots: Floats
) -> Mask:
    """Also keep the rows that squares and cubes, of the fit or of a column, account for.

    A curve can reach any distant cluster, so only central rows can show one. If the kept rows
    are curved, though, they foretell nothing of distant rows.
    """
    straight = search.fit(kept)
    columns = ((search.targets - straight.residuals) / roots)[:, None]
    if numeric.shape[1] <= min(MOST_BENT_COLUMNS, straight.freedom / FREEDOM_PER_BENT_COLUMN):
        columns = np.column_stack([columns, numeric])
    curves = _new_directions(_squares_and_cubes(columns, kept) * roots[:, None], search, kept)
    added = curves.shape[1]
    if not 0 < added < straight.freedom:
        return kept
    curved = search.with_columns(curves)
    bent = curved.fit(kept)
    variance = max(bent.residual_sum / bent.freedom, search.least_variance)
    f_value = (straight.residual_sum - bent.residual_sum) / added / variance
    is_curved = special.fdtrc(added, bent.freedom, f_value) < CURVED_BELOW

    near = kept | central
    straight_sum = search.fit(near).residual_sum
    excess = straight_sum - straight.residual_sum
    if straight_sum - curved.fit(near).residual_sum > ACCOUNTED_FOR * excess:
        kept = near
    if not is_curved:
        return kept
    return curved.grow(kept) | ~central


def _squares_and_cubes(columns: Floats, kept: Mask) -> Floats:
    deviations = columns[kept].std(axis=0)
    varies = deviations > 0
    standardised = (columns - columns[kept].mean(axis=0))[:, varies] / deviations[varies]
    squares = standardised * standardised
    return np.column_stack([squares, squares * standardised])


def _new_directions(columns: Floats, search: ForwardSearch, kept: Mask) -> Floats:
    """What these columns add to the search's own in the kept rows, at the size of its own."""
    basis = search.basis
    size = np.square(columns[kept]).sum()
    columns = columns - basis @ (search.fit(kept).inverse @ (basis[kept].T @ columns[kept]))
    values, vectors = np.linalg.eigh(columns[kept].T @ columns[kept])
    directions = columns @ vectors[:, values > NEW_DIRECTION * size]
    return directions * np.linalg.norm(basis, axis=0).max() / np.linalg.norm(directions, axis=0)
