"""A covariance without some slopes, written so that it holds no trace of them.

Many roots give the same covariance, and which one a fit has depends on all its rows. So the root is
written afresh, in a form that the remaining covariance alone determines.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.compact_rows import AnyRows, CompactRows, as_matrix
from leastwise.core.row_lengths import row_lengths
from leastwise.inference.covariance import Covariance
from leastwise.inference.row_bases import DEPENDENT_BELOW, are_pivots, coupled_combinations

UNCHANGED = 1e-11  # a singular value so near one is one, and its direction comes from rounding


def without_slopes(covariance: Covariance, withheld: Mask) -> Covariance:
    """The same variances for rows that are zero in these columns, from a new centre and root.

    The old centre is the mean of all the rows, and would give away the very row to hide.
    """
    slope_roots = covariance.root[1:]
    lengths = covariance.slope_errors()
    stays_compact = np.zeros_like(withheld)
    if isinstance(slope_roots, CompactRows):
        stays_compact = are_pivots(slope_roots, lengths) & ~withheld
    at_zero = withheld | stays_compact
    known = np.flatnonzero(~at_zero & (lengths != 0))
    slopes = _Slopes.of(as_matrix(slope_roots[known]))
    mean_root = covariance.root[0] - covariance.centre[at_zero] @ slope_roots[at_zero]
    centre = np.zeros_like(covariance.centre)
    centre[known], mean_root = slopes.recentred(covariance.centre[known], mean_root)

    written, axes = slopes.written_with(mean_root)
    dense = np.zeros((len(covariance.root), written.shape[1]))
    dense[np.append(known + 1, 0)] = _unsigned_zeros(written)
    root: AnyRows = dense
    if isinstance(slope_roots, CompactRows) and stays_compact.any():
        root = _with_levels(dense, axes, slope_roots[stays_compact], stays_compact)
    hidden = tuple(np.flatnonzero(withheld).tolist())
    return replace(covariance.without_reliance(), centre=centre, root=root, withheld=hidden)


class _Slopes(NamedTuple):
    """Some slopes' rows of a root. At unit length they are U Σ Vᵀ, with no Σ that is rounding."""

    rows: Floats
    lengths: Floats
    combinations: Floats  # U
    sizes: Floats  # Σ
    axes: Floats  # Vᵀ

    @classmethod
    def of(cls, rows: Floats) -> "_Slopes":
        lengths = row_lengths(rows)
        is_used = rows.any(axis=0)  # few are, where clusters are few
        unit_rows = rows[:, is_used] / lengths[:, None]
        combinations, sizes, used_axes = np.linalg.svd(unit_rows, full_matrices=False)
        rank = int(np.count_nonzero(sizes > DEPENDENT_BELOW * sizes.max(initial=0)))
        axes = np.zeros((rank, rows.shape[1]))
        axes[:, is_used] = used_axes[:rank]
        signs = _signs_of_largest(combinations[:, :rank])
        return cls(
            rows=rows,
            lengths=lengths,
            combinations=combinations[:, :rank] * signs,
            sizes=sizes[:rank],
            axes=axes * signs[:, None],
        )

    @property
    def are_independent(self) -> bool:
        return len(self.sizes) == len(self.rows)

    def recentred(self, centre: Floats, mean_root: Floats) -> tuple[Floats, Floats]:
        """The centre where the mean is uncorrelated with these slopes, and the mean's row there.

        If they are dependent, as with fewer clusters than slopes, many centres would do. This is
        then the one nearest to zero, since the one nearest to the old centre would still show it.
        """
        shift = self.combinations @ (self.axes @ mean_root / self.sizes) / self.lengths
        centre = centre - shift
        if not self.are_independent:
            in_combinations = (centre * self.lengths) @ self.combinations
            centre = self.combinations @ in_combinations / self.lengths
        return centre, mean_root - shift @ self.rows

    def written_with(self, mean_root: Floats) -> tuple[Floats, Floats]:
        """These rows and then the mean's, along orthonormal axes that their covariance determines.

        Also those axes, as columns. Independent rows make a triangle with a positive diagonal.
        """
        spanning = self.rows if self.are_independent else self.axes
        axes, upper = np.linalg.qr(np.vstack([spanning, mean_root]).T)
        signs = np.copysign(1, upper.diagonal())
        axes *= signs
        if self.are_independent:
            return upper.T * signs, axes
        return np.vstack([self.rows, mean_root]) @ axes, axes


def _signs_of_largest(vectors: Floats) -> Floats:
    """For each column. A singular vector's own sign is arbitrary, and could betray hidden rows."""
    return np.array([np.sign(vector[np.abs(vector).argmax()]) for vector in vectors.T])


def _unsigned_zeros(values: Floats) -> Floats:
    """−0.0 would keep a sign that the hidden rows chose."""
    return values + 0.0


def _with_levels(dense: Floats, axes: Floats, levels: CompactRows, is_level: Mask) -> AnyRows:
    """The levels' rows along the dense rows' axes, and in new columns a symmetric root of the rest.

    Divided by their entries, that root is I + V (Σ − I) Vᵀ, for a few singular values Σ.
    """
    along_axes = levels @ axes
    rest = levels.plus(-along_axes, axes.T) / levels.entries[:, None]
    coupled = coupled_combinations(rest, np.ones(len(rest), bool))
    vectors, sizes, _ = np.linalg.svd(coupled.T @ rest, full_matrices=False)
    is_changed = np.abs(sizes - 1) > UNCHANGED
    vectors = coupled @ vectors[:, is_changed]
    vectors *= _signs_of_largest(vectors)

    rows, first = dense.shape
    places = 1 + np.flatnonzero(is_level)
    columns = np.zeros(rows, np.intp)
    columns[places] = first + np.arange(len(levels))
    entries = np.zeros(rows)
    entries[places] = np.abs(levels.entries)
    loadings = np.pad(dense, ((0, 0), (0, vectors.shape[1])))
    loadings[places, :first] = along_axes
    loadings[places, first:] = entries[places, None] * vectors * (sizes[is_changed] - 1)
    on_new_columns = np.pad(vectors.T, ((0, 0), (first, 0)))
    new_axes = np.vstack([np.eye(first, first + len(levels)), on_new_columns])
    return CompactRows(columns, entries, _unsigned_zeros(loadings), _unsigned_zeros(new_axes))
