"""Each cluster's whitened cross-products, kept as a matrix or as rows, whichever is smaller.

The eigenvalues of a cluster's cross-products are its leverages: each is the share that the cluster
holds of all that is known about one combination of the coefficients.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.row_lengths import squared_lengths
from leastwise.inference.sandwich.keyed_sums import Groups, KeyedSums, SumsByGroup, places_of
from leastwise.inference.sandwich.whitened_rows import WhitenedRows


class LabelledRows(NamedTuple):
    rows: Floats
    ids: Integers  # of each row's cluster


@dataclass(frozen=True, slots=True, eq=False)
class ClusterRows:
    """A cluster may have both a matrix and rows, until they are condensed."""

    short: tuple[LabelledRows, ...]
    tall: KeyedSums  # the matrices, flattened

    @classmethod
    def of(
        cls,
        rows: WhitenedRows,
        clusters: Groups,
        tall_ids: Integers | None = None,
        scales: Floats | None = None,
    ) -> "ClusterRows":
        """A cluster gets a matrix if it has more rows than columns, or is among `tall_ids`.

        Each row is first multiplied by its scale.
        """
        width = rows.values.shape[1]
        ids = clusters.ids[:, 0]
        sizes = np.bincount(clusters.codes, minlength=len(ids))
        is_tall = sizes > width
        if tall_ids is not None:
            is_tall |= np.isin(ids, tall_ids)
        in_tall = is_tall.take(clusters.codes)
        places = np.flatnonzero(in_tall)
        ends = np.cumsum(sizes[is_tall])
        matrices = rows.squares(scales, places[order_of(clusters.codes[places])], ends)
        tall = SumsByGroup(ids=clusters.ids[is_tall], sums=matrices.reshape(len(ends), width**2))
        others = np.flatnonzero(~in_tall)
        other_rows = rows.values[others]
        if scales is not None:
            other_rows *= scales[others, None]
        short = LabelledRows(rows=other_rows, ids=ids[clusters.codes[others]])
        return cls(short=(short,), tall=KeyedSums((tall,)))

    @property
    def cells(self) -> int:
        return self.tall.cells + sum(piece.rows.size for piece in self.short)

    def merge(self, later: "ClusterRows") -> "ClusterRows":
        """Condensed whenever the rows have doubled, so that merging takes linear time."""
        both = ClusterRows(short=self.short + later.short, tall=self.tall.merge(later.tall))
        first, *waiting = (len(piece.ids) for piece in both.short)
        return both.condensed() if sum(waiting) > first else both

    def condensed(self) -> "ClusterRows":
        """With each cluster as one matrix or as rows, in one piece."""
        rows = np.vstack([piece.rows for piece in self.short])
        clusters = Groups.of_ids(np.concatenate([piece.ids for piece in self.short]))
        tall = self.tall.whole
        of_rows = ClusterRows.of(WhitenedRows(rows), clusters, tall_ids=tall.ids[:, 0])
        pieces = [tall, *(piece for piece in of_rows.tall.pieces if len(piece.ids))]
        return ClusterRows(short=of_rows.short, tall=KeyedSums((KeyedSums(tuple(pieces)).whole,)))

    def orthogonal(self, ids: Integers, least: float) -> "OrthogonalRows":
        """Of the clusters that may have a leverage beyond `least`. `ids` numbers them."""
        condensed = self.condensed()
        pieces = [
            _rows_of_matrices(condensed.tall.whole, condensed.short[0].rows.shape[1], least),
            *_rotated(condensed.short[0], least),
        ]
        clusters = places_of(ids, np.concatenate([piece.ids for piece in pieces]))
        order = order_of(clusters)
        rows = np.vstack([piece.rows for piece in pieces]).take(order, axis=0)
        return OrthogonalRows(rows=rows, clusters=clusters[order])


class OrthogonalRows(NamedTuple):
    """Rows in the order of their clusters. Their squared lengths are the leverages."""

    rows: Floats
    clusters: Integers

    @property
    def leverages(self) -> Floats:
        return squared_lengths(self.rows)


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


def _rows_of_matrices(tall: SumsByGroup, width: int, least: float) -> LabelledRows:
    matrices = tall.sums.reshape(len(tall.ids), width, width)
    matrices = np.ascontiguousarray(matrices)
    chosen = _largest_at_most(matrices) > least
    values, vectors = np.linalg.eigh(matrices[chosen])
    rows = vectors.swapaxes(1, 2) * np.sqrt(values.clip(0))[:, :, None]
    return LabelledRows(rows=rows.reshape(-1, width), ids=tall.ids[chosen, 0].repeat(width))


def _rotated(short: LabelledRows, least: float) -> Iterator[LabelledRows]:
    order = order_of(Groups.of_ids(short.ids).codes)
    starts, sizes = runs(short.ids[order])
    for size in np.unique(sizes):  # clusters of one size are decomposed together
        places = order[starts[sizes == size, None] + np.arange(size)]
        stacked = short.rows[places]
        products = stacked @ stacked.swapaxes(1, 2)
        chosen = _largest_at_most(products) > least
        _, vectors = np.linalg.eigh(products[chosen])
        rows = vectors.swapaxes(1, 2) @ stacked[chosen]
        ids = short.ids[places[chosen].ravel()]
        yield LabelledRows(rows=rows.reshape(len(ids), short.rows.shape[1]), ids=ids)


def _largest_at_most(matrices: Floats) -> Floats:
    """(Σ λ⁴)^¼ bounds each one's largest eigenvalue, for much less than it costs to find it."""
    squares = matrices @ matrices
    return np.einsum("gij,gij->g", squares, squares) ** 0.25
