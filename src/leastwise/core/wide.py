"""Moments for data too wide for a cross-product matrix.

The rows are kept, and products are made on demand.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from leastwise.core.accumulators.plain import write_shifted
from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import CENTRE_ROWS, NotFiniteError, provisional_centre
from leastwise.core.sparse_columns import SparseColumns

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from leastwise.core.devices.block import DeviceBlock
    from leastwise.core.devices.matrix import DeviceMatrix

_Matrix: TypeAlias = "Floats | csr_array | DeviceMatrix"

WIDE_FROM_COLUMNS = 128  # below this, a cross-product matrix is cheap however few the rows
WIDE_SPARSE_FROM_COLUMNS = 2_000  # from here, sparse rows are cheaper to keep than their matrix
MAX_MOMENT_COLUMNS = 10_000  # their cross-product matrix takes 800 MB
MAX_COPIED_CELLS = 1 << 27  # of wide data, whose dense copy then takes a gigabyte

# A sum of squares within this multiple of its arithmetic error counts as zero.
ERROR_MARGIN = 1024


def is_wide(
    rows: int,
    columns: int,
    *,
    sparse: bool = False,
    from_columns: int = WIDE_FROM_COLUMNS,
    most_cells: float = math.inf,
) -> bool:
    """Whether the rows are cheaper to keep than their cross-product matrix.

    Rows that are kept sparse are judged by their width alone. Dense ones need more columns than
    rows, more than `from_columns`, and no more than `most_cells` in all.
    """
    if sparse:
        return columns > WIDE_SPARSE_FROM_COLUMNS
    return columns > max(rows, from_columns) and rows * columns <= most_cells


@dataclass(frozen=True)
class _Table:
    """A block's columns less an origin, transposed, so that each lies together in memory."""

    values: _Matrix  # columns × rows
    origin: Floats
    precision: Floats

    @classmethod
    def of(cls, block: "Block | DeviceBlock", *, keep_sparse: bool) -> "_Table":
        if not isinstance(block, Block):
            return cls._on_device(block)
        precision = block.column_precision()
        block, sparse_shifts = block.with_full_columns_shifted()
        origin = provisional_centre(block)
        if block.sparse and keep_sparse:
            values = _sparse_transpose(block, block.sparse, origin)
        else:
            values = _dense_transpose(block, origin)
        origin[: block.sparse_width] = sparse_shifts
        return cls(values=values, origin=origin, precision=precision)

    @classmethod
    def _on_device(cls, block: "DeviceBlock") -> "_Table":
        from leastwise.core.devices.wide import shifted_transpose

        origin = provisional_centre(block.sample(CENTRE_ROWS))
        values = shifted_transpose(block, origin)
        return cls(values=values, origin=origin, precision=block.precision)

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.values, "nnz")

    @cached_property
    def squares(self) -> _Matrix:
        return self.values * self.values


def _dense_transpose(block: Block, origin: Floats) -> Floats:
    values = np.empty((block.width, len(block)))
    with np.errstate(invalid="ignore"):  # what is not finite is found from the squares
        write_shifted(block, origin, out=values)
    return values


def _sparse_transpose(block: Block, sparse_columns: SparseColumns, origin: Floats) -> "csr_array":
    from scipy import sparse

    shifted = np.hstack([block.dense, block.targets]) - origin[block.sparse_width :]
    pieces = [sparse_columns.to_scipy().T.tocsr(), sparse.csr_array(shifted.T)]
    return sparse.vstack(pieces, format="csr", dtype=np.float64)


@dataclass(frozen=True)
class WideMoments:
    """`ColumnMoments` from the rows themselves.

    A set of rows is a vector of weights on one shared table, so folds and merges copy no rows.
    """

    table: _Table
    weights: Floats  # of every row of the table; zero leaves one out
    columns: Integers  # places in the table
    centred: bool = True  # on the means; otherwise on zero

    @classmethod
    def of(cls, block: "Block | DeviceBlock", *, keep_sparse: bool = False) -> "WideMoments":
        """The moments of all the block's rows and columns."""
        weights = block.weights if isinstance(block, Block) else block.labels().weights
        whole = cls(
            table=_Table.of(block, keep_sparse=keep_sparse),
            weights=np.ones(len(block)) if weights is None else weights,
            columns=np.arange(block.width),
        )
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(whole._shifted_squares.sum())
        if not is_finite:
            raise NotFiniteError("The data holds NaN or infinity, or values too large to square.")
        return whole

    def only(self, counts: Floats) -> "WideMoments":
        """The moments with each row counted so many times."""
        return replace(self, weights=self.weights * counts)

    def merge(self, other: "WideMoments") -> "WideMoments":
        return replace(self, weights=self.weights + other.weights)

    def select(self, columns: Sequence[int] | Integers) -> "WideMoments | DenseMoments":
        """The moments of these columns. Those of a single column are dense."""
        chosen = replace(self, columns=self.columns[np.asarray(columns, np.intp)])
        return chosen.stored() if len(columns) == 1 else chosen

    def stored(self) -> DenseMoments:
        """The same moments as a matrix, which needs no rows."""
        return DenseMoments(
            rows=self.rows,
            weight=np.float64(self.total_weight),
            origin=self.origin,
            offset=self.offset,
            products=self.sums_of_squares[:, None] if self.width == 1 else self.cross_products(),
            error=self.error,
            precise=np.zeros(self.width, bool),
            precision=self.precision,
        )

    def compacted(self) -> "WideMoments":
        """The same moments on a table of their own, so that other columns cost them nothing."""
        table = _Table(
            values=self.table.values[self.columns], origin=self.origin, precision=self.precision
        )
        return replace(self, table=table, columns=np.arange(self.width))

    @property
    def is_precise(self) -> bool:
        return False

    def coarse(self) -> "WideMoments":
        return self

    def about_zero(self) -> "WideMoments":
        return replace(self, centred=False)

    @property
    def width(self) -> int:
        return len(self.columns)

    @cached_property
    def rows(self) -> int:
        return int(np.count_nonzero(self.weights))

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def origin(self) -> Floats:
        return self.table.origin[self.columns]

    @cached_property
    def offset(self) -> Floats:
        """The step from the origin to the point that the columns are centred on."""
        return self._shifted_mean if self.centred else -self.origin

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @cached_property
    def sums_of_squares(self) -> Floats:
        """Σ w (z − offset)² = Σ w z² + W · offset · (offset − 2 z̄), for each shifted column z."""
        centring = self.total_weight * self.offset * (self.offset - 2 * self._shifted_mean)
        squares = self._shifted_squares + centring
        return np.where(squares > ERROR_MARGIN * self.error, squares, 0.0)

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.sums_of_squares / self.total_weight)

    @property
    def precision(self) -> Floats:
        return self.table.precision[self.columns]

    @property
    def error(self) -> Floats:
        return EPSILON * self._shifted_squares

    @property
    def noise(self) -> Floats:
        return self.total_weight * (self.precision * self.mean) ** 2

    @cached_property
    def _shifted_mean(self) -> Floats:
        return self._weighted_sums(self.table.values) / (self.total_weight or 1.0)

    @cached_property
    def _shifted_squares(self) -> Floats:
        return self._weighted_sums(self.table.squares)

    def _weighted_sums(self, values: _Matrix) -> Floats:
        if self.width == 1:
            return values[self.columns] @ self.weights
        return (values @ self.weights)[self.columns]  # quicker than copying many columns out

    def combine(self, which: Integers | slice, coefficients: Floats) -> Floats:
        """XB: these centred columns, in every row, times one or more columns of coefficients."""
        values = self.table.values
        centring = self.offset[which] @ coefficients
        if not isinstance(which, slice):
            return values[self.columns[which]].T @ coefficients - centring
        # A slice takes most of the columns, so padding with zeros is quicker than copying them.
        padded = np.zeros((values.shape[0], *coefficients.shape[1:]))
        padded[self.columns[which]] = coefficients
        return values.T @ padded - centring

    def correlate(self, vectors: Floats) -> Floats:
        """XᵀWV: every centred column's weighted product with each of these vectors of rows."""
        weighted = (vectors.T * self.weights).T
        products = (weighted.T @ self.table.values.T).T
        centring = np.multiply.outer(self.offset, weighted.sum(axis=0))
        return products[self.columns] - centring

    def centred_rows(self, which: Integers | slice) -> Floats:
        """(√W X)ᵀ as a dense array: these centred columns, without the rows of zero weight."""
        values = self.table.values[self.columns[which]]
        used = np.flatnonzero(self.weights)
        if len(used) < len(self.weights):
            values = values[:, used]
        if not isinstance(values, np.ndarray):
            values = values.toarray()
        values -= self.offset[which, None]
        values *= np.sqrt(self.weights[used])
        return values

    def cross_block(self, which: Integers) -> Floats:
        """XᵀWX: the cross-products of these centred columns."""
        if not self.table.is_sparse:
            centred = self.centred_rows(which)
            return centred @ centred.T
        # Centring would fill sparse columns in, so their products are centred afterwards.
        values = cast("csr_array", self.table.values)[self.columns[which]]
        products = (values.multiply(self.weights).tocsr() @ values.T).toarray()
        mean = self._shifted_mean[which]
        gap = self.offset[which] - mean
        centring = np.outer(gap, gap) - np.outer(mean, mean)
        return products + self.total_weight * centring

    def cross_products(self) -> Floats:
        return self.cross_block(np.arange(self.width))

    def squared_errors(self, slopes: Floats, intercepts: Floats) -> Floats:
        features = np.flatnonzero(slopes.any(axis=0))
        used = np.append(features, self.width - 1)
        combinations = np.vstack([-slopes[:, features].T, np.ones(len(slopes))])
        biases = self.mean[used] @ combinations - intercepts
        residuals = self.combine(used, combinations) + biases
        return self.weights @ residuals**2

    def squared_error(self, slopes: Floats, intercept: float) -> float:
        (error,) = self.squared_errors(slopes[None], np.array([intercept]))
        return float(error)
