"""Rows in whitened coordinates, and the sums of them that sandwiches are made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.compact_rows import CompactRows, as_matrix
from leastwise.core.row_lengths import squared_lengths
from leastwise.inference.covariance import Covariance
from leastwise.inference.sandwich.keyed_sums import Groups, column_sums


def whiten_stretches(
    bread: Covariance,
    block: Block,
    matrix_columns: Sequence[int],
    cuts: list[slice],
    *,
    compiled: bool,
) -> Iterator["WhitenedRows"]:
    """`compiled` says that the fit is large enough to have loaded numba."""
    if compiled and bread.suits_kernel(block):
        for padded, squares in bread.whiten_by_kernel(block, matrix_columns, cuts):
            yield _PaddedRows(padded, bread.root.shape[1], squares)
        return
    for cut in cuts:
        # Stored by column, narrow rows are much quicker for NumPy to scale and to sum.
        yield WhitenedRows(bread.whiten(block[cut], matrix_columns, order="F"))


class WhitenedRows:
    """A row for each observation, in coordinates where the bread is an identity."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def take(self, rows: Integers) -> Floats:
        return self.values[rows]

    @cached_property
    def squared_lengths(self) -> Floats:
        return squared_lengths(self.values)

    def drop_constant(self) -> None:
        """Absorbed effects hold the constant, so it has neither scores nor leverage of its own."""
        self.values[:, 0] = 0

    def square(self, scales: Floats) -> "Square":
        """Σ scale² xxᵀ. It may overwrite the rows."""
        scaled = np.multiply(self.values, scales[:, None], out=self.values)
        return scaled.T @ scaled

    def squares(self, scales: Floats | None, order: Integers, ends: Integers) -> Floats:
        """Σ scale² xxᵀ for each group, whose rows are listed in `order` up to its end."""
        width = self.values.shape[1]
        sizes = np.diff(ends, prepend=0)
        matrices = np.empty((len(ends), width, width))
        for size in set(sizes.tolist()):  # groups of one size are multiplied together
            is_alike = sizes == size
            places = order[ends[is_alike, None] - size + np.arange(size)]
            columns = self.values.T.take(places, axis=1)
            if scales is not None:
                columns *= scales[places]
            matrices[is_alike] = columns.transpose(1, 0, 2) @ columns.transpose(1, 2, 0)
        return matrices

    def sums(self, groups: Groups, sizes: Floats, leverages: Floats) -> Floats:
        """A row for each group: Σ size · x, and last the sum of its leverages."""
        return column_sums(groups, [*(self.values.T * sizes), leverages])


class CompactWhitenedRows(WhitenedRows):
    """They have no `values`, so they serve only a sandwich that `only_squares` its rows."""

    def __init__(self, rows: CompactRows) -> None:
        self._rows = rows

    @property
    def width(self) -> int:
        return self._rows.shape[1]

    def take(self, rows: Integers) -> Floats:
        return as_matrix(self._rows[rows])

    @cached_property
    def squared_lengths(self) -> Floats:
        return self._rows.squared_lengths()

    def drop_constant(self) -> None:
        self._rows = replace(self._rows, axes=self._rows.axes * (np.arange(self.width) > 0))

    def square(self, scales: Floats) -> "CompactSquare":
        return CompactSquare((self._rows * scales[:, None]).condensed())


@dataclass(frozen=True, slots=True)
class CompactSquare:
    """The matrix Σ xxᵀ of these rows."""

    rows: CompactRows

    def __add__(self, other: "Square") -> "CompactSquare":
        assert isinstance(other, CompactSquare), "one bread whitens every block alike"
        return CompactSquare(self.rows.above(other.rows).condensed())

    __radd__ = __add__

    def __mul__(self, factor: float) -> "CompactSquare":
        return CompactSquare(self.rows * factor**0.5)


Square = Floats | CompactSquare


class _PaddedRows(WhitenedRows):
    """Stored by row, in whole registers, for kernels."""

    def __init__(self, padded: Floats, width: int, squared_lengths: Floats) -> None:
        super().__init__(padded[:, :width])
        self.squared_lengths = squared_lengths
        self._padded = padded

    def drop_constant(self) -> None:
        self.squared_lengths = (self.squared_lengths - np.square(self.values[:, 0])).clip(0)
        super().drop_constant()

    def square(self, scales: Floats) -> Floats:
        return self.squares(scales, np.arange(len(scales)), np.array([len(scales)]))[0]

    def squares(self, scales: Floats | None, order: Integers, ends: Integers) -> Floats:
        from leastwise.core.kernels.scores import grouped_squares

        return grouped_squares(self._padded, self.values.shape[1], scales, order, ends)

    def sums(self, groups: Groups, sizes: Floats, leverages: Floats) -> Floats:
        from leastwise.core.kernels.compiling import read_only
        from leastwise.core.kernels.scores import add_scores

        sums = np.zeros((len(groups.ids), self.values.shape[1] + 1))
        codes = read_only(groups.codes, np.int64).view(np.uint64)
        add_scores(sums, codes, self._padded, read_only(sizes, np.float64), leverages)
        return sums
