"""A covariance without some slopes, written so that it holds no trace of them.

Many roots give the same covariance, and which one a fit has depends on all its rows. So the root is
written afresh, in a form that the remaining covariance alone determines.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.compact_rows import AnyRows, CompactRows, as_matrix
from leastwise.core.row_lengths import row_lengths
from leastwise.inference.covariance import Covariance
from leastwise.inference.row_bases import are_pivots, coupled_combinations

LEAST_SINGULAR_VALUE = 1e-15  # of the largest, for rows of unit length: less is rounding
UNCHANGED = 1e-11  # a singular value so near one is one, and its direction comes from rounding


def without_slopes(covariance: Covariance, withheld: Mask) -> Covariance:
    """The same variances for rows that are zero in these columns, from a new centre and root."""
    slope_roots = covariance.root[1:]
    lengths = covariance.slope_errors()
    stays_compact = np.zeros_like(withheld)
    if isinstance(slope_roots, CompactRows):
        stays_compact = are_pivots(slope_roots, lengths) & ~withheld
    at_zero = withheld | stays_compact
    known = np.flatnonzero(~at_zero & (lengths != 0))
    centre, mean_root = _recentred(covariance, at_zero, known)

    lower, axes = _unique_triangle(np.vstack([mean_root, as_matrix(slope_roots[known])]))
    triangle = np.zeros((len(covariance.root), len(known) + 1))
    triangle[np.append(0, known + 1), : lower.shape[1]] = lower
    root: AnyRows = triangle
    if isinstance(slope_roots, CompactRows) and stays_compact.any():
        root = _with_levels(triangle, axes, slope_roots[stays_compact], stays_compact)
    hidden = tuple(np.flatnonzero(withheld).tolist())
    return replace(covariance.without_reliance(), centre=centre, root=root, withheld=hidden)


def _recentred(covariance: Covariance, at_zero: Mask, known: Integers) -> tuple[Floats, Floats]:
    """The centre where the known slopes are uncorrelated with the mean, and the mean's row there.

    The old centre is the mean of all the rows, and the difference between the two would be the very
    row to hide.
    """
    slope_roots = covariance.root[1:]
    mean_root = covariance.root[0] - covariance.centre[at_zero] @ slope_roots[at_zero]
    known_roots = as_matrix(slope_roots[known])
    lengths = row_lengths(known_roots)
    multiples = np.linalg.lstsq(known_roots.T / lengths, mean_root, rcond=LEAST_SINGULAR_VALUE)[0]
    shift = multiples / lengths
    centre = np.zeros_like(covariance.centre)
    centre[known] = covariance.centre[known] - shift
    return centre, mean_root - shift @ known_roots


def _unique_triangle(rows: Floats) -> tuple[Floats, Floats]:
    """L and orthonormal Q with rows = L Qᵀ. With a positive diagonal, rows rowsᵀ determines L."""
    axes, upper = np.linalg.qr(rows.T)
    signs = np.copysign(1, upper.diagonal())
    return _unsigned_zeros(upper.T * signs), axes * signs


def _unsigned_zeros(values: Floats) -> Floats:
    """−0.0 would keep a sign that the hidden rows chose."""
    return values + 0.0


def _with_levels(triangle: Floats, axes: Floats, levels: CompactRows, is_level: Mask) -> AnyRows:
    """The levels' rows along the triangle's axes, and in new columns a symmetric root of the rest.

    Divided by their entries, that root is I + V (Σ − I) Vᵀ, for a coupled singular values Σ.
    """
    along_axes = levels @ axes
    rest = levels.plus(-along_axes, axes.T) / levels.entries[:, None]
    coupled = coupled_combinations(rest, np.ones(len(rest), bool))
    vectors, sizes, _ = np.linalg.svd(coupled.T @ rest, full_matrices=False)
    is_changed = np.abs(sizes - 1) > UNCHANGED
    vectors = coupled @ vectors[:, is_changed]
    # A singular vector's sign is arbitrary, and could betray the hidden rows.
    largest = np.abs(vectors).argmax(axis=0)
    vectors *= np.sign(vectors[largest, np.arange(len(largest))])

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
    return CompactRows(columns, entries, _unsigned_zeros(loadings), _unsigned_zeros(new_axes))
