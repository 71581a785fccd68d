"""A covariance without some slopes, written so that it holds no trace of them.

Many roots give the same covariance, and which one a fit has depends on all its rows. So the root is
written afresh, in a form that the remaining covariance alone determines.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.compact_rows import CompactRows, Rows, as_matrix
from leastwise.inference.covariance import Covariance
from leastwise.inference.row_bases import are_pivots, few_combinations

SINGULAR = 1e-15  # of the largest singular value of some rows of unit length: less is rounding
UNCHANGED = 1e-11  # a singular value so near one is one, and its direction comes from rounding


def without_slopes(covariance: Covariance, withheld: Mask) -> Covariance:
    """The same variances for rows that are zero in these columns.

    The centre moves to where the remaining covariance alone puts it. The old centre is the mean
    of all the rows, and the difference between the two would be the very row to hide.
    """
    slope_roots = covariance.root[1:]
    lengths = covariance.slope_errors()
    is_level = np.zeros_like(withheld)  # those that stay compact, and get a centre of zero
    if isinstance(slope_roots, CompactRows):
        is_level = are_pivots(slope_roots, lengths) & ~withheld
    at_zero = withheld | is_level
    mean_root = covariance.root[0] - covariance.centre[at_zero] @ slope_roots[at_zero]
    known = np.flatnonzero(~at_zero & (lengths != 0))
    known_roots = as_matrix(slope_roots[known])
    lengths = lengths[known]
    shift = np.linalg.lstsq(known_roots.T / lengths, mean_root, rcond=SINGULAR)[0] / lengths
    centre = np.zeros_like(covariance.centre)
    centre[known] = covariance.centre[known] - shift

    # A triangle with a positive diagonal is the one root that the covariance alone determines.
    axes, upper = np.linalg.qr(np.vstack([mean_root - shift @ known_roots, known_roots]).T)
    signs = np.copysign(1, upper.diagonal())
    triangle = np.zeros((len(covariance.root), len(known) + 1))
    triangle[np.append(0, known + 1), : len(upper)] = upper.T * signs + 0.0  # −0.0 keeps a sign
    root: Rows = triangle
    if isinstance(slope_roots, CompactRows) and is_level.any():
        root = _with_levels(triangle, axes * signs, slope_roots[is_level], is_level)
    hidden = tuple(np.flatnonzero(withheld).tolist())
    return replace(covariance.without_reliance(), centre=centre, root=root, withheld=hidden)


def _with_levels(triangle: Floats, axes: Floats, levels: CompactRows, is_level: Mask) -> Rows:
    """The levels' rows along the triangle's axes, and in new columns a symmetric root of the rest.

    Divided by their entries, that root is I + V (Σ − I) Vᵀ, for a few singular values Σ.
    """
    along_axes = levels @ axes
    rest = levels.plus(-along_axes, axes.T) / levels.entries[:, None]
    few = few_combinations(rest, np.ones(len(rest), bool))
    vectors, sizes, _ = np.linalg.svd(few.T @ rest, full_matrices=False)
    is_changed = np.abs(sizes - 1) > UNCHANGED
    vectors = few @ vectors[:, is_changed]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])

    rows, first = triangle.shape
    places = 1 + np.flatnonzero(is_level)
    columns = np.zeros(rows, np.intp)
    columns[places] = first + np.arange(len(levels))
    entries = np.zeros(rows)
    entries[places] = np.abs(levels.entries)
    loadings = np.pad(triangle, ((0, 0), (0, vectors.shape[1])))
    loadings[places, :first] = along_axes
    loadings[places, first:] = entries[places, None] * vectors * (sizes[is_changed] - 1)
    on_new_columns = np.pad(vectors.T, ((0, 0), (first, 0)))
    new_axes = np.vstack([np.eye(first, first + len(levels)), on_new_columns])
    return CompactRows(columns, entries, loadings + 0.0, new_axes + 0.0)
