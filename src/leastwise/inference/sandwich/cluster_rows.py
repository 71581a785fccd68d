"""Each cluster's whitened features, kept in no more rows than their cross-products need.

The eigenvalues of a cluster's cross-products are its leverages: each is the share that the cluster
holds of all that is known about one combination of the coefficients.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask


class ClusterRows(NamedTuple):
    """Rows in any order. They lie in pieces, so that a merge copies none."""

    pieces: list[Floats]
    clusters: Integers  # of each row, through all the pieces

    def condensed(self, chosen: Mask) -> "SortedRows":
        """The chosen clusters' cross-products, each in no more rows than there are columns."""
        order = order_of(self.clusters)
        order = order[chosen[self.clusters[order]]]
        rows = np.vstack(self.pieces).take(order, axis=0)
        clusters = self.clusters[order]
        is_kept = np.ones(len(rows), bool)
        starts, sizes = runs(clusters)
        is_tall = sizes > rows.shape[1]
        for start, size in zip(starts[is_tall], sizes[is_tall], strict=True):
            root = _root_of_cross_products(rows[start : start + size])
            rows[start : start + len(root)] = root
            is_kept[start + len(root) : start + size] = False
        return SortedRows(rows=rows.compress(is_kept, axis=0), clusters=clusters[is_kept])


class SortedRows(NamedTuple):
    """Rows in the order of their clusters."""

    rows: Floats
    clusters: Integers

    def orthogonal(self) -> "SortedRows":
        """The same cross-products from orthogonal rows, whose squared lengths are the leverages."""
        rotated = np.empty_like(self.rows)
        starts, sizes = runs(self.clusters)
        for size in np.unique(sizes):  # clusters of one size are decomposed together
            places = starts[sizes == size, None] + np.arange(size)
            stacked = self.rows[places]
            _, vectors = np.linalg.eigh(stacked @ stacked.swapaxes(1, 2))
            rotated[places] = vectors.swapaxes(1, 2) @ stacked
        return SortedRows(rows=rotated, clusters=self.clusters)


def order_of(clusters: Integers) -> Integers:
    """The stable order of these numbers. NumPy sorts short integers in linear time."""
    shortest = np.min_scalar_type(clusters.max(initial=0))
    return np.argsort(clusters.astype(shortest), kind="stable")


def runs(values: Integers | Floats) -> tuple[Integers, Integers]:
    """Where each run of equal values starts, and how long it is."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    starts = np.flatnonzero(is_first)
    return starts, np.diff(starts, append=len(values))


def _root_of_cross_products(rows: Floats) -> Floats:
    """By Cholesky's method with pivoting, since one cluster seldom has full rank."""
    from scipy.linalg import lapack

    triangle, pivots, rank, _ = lapack.dpstrf(rows.T @ rows)
    return np.triu(triangle[:rank]).take(pivots.argsort(), axis=1)
