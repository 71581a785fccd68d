"""Moments for data too wide for a cross-product matrix: the rows are kept, and products are made on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import NotFiniteError, provisional_centre

WIDE_FROM_COLUMNS = 128  # below this, a cross-product matrix is cheap however few the rows
MAX_MOMENT_COLUMNS = 10_000
WIDE_SPARSE_FROM_COLUMNS = 2_000


def is_wide(rows: int, columns: int) -> bool:
    return columns > max(rows, WIDE_FROM_COLUMNS)


@dataclass(frozen=True)
class _Table:
    """Every row, less an origin, with a row of this table for each column. Dense, or SciPy sparse."""

    values: Any
    origin: Floats
    precision: Floats

    @cached_property
    def squares(self) -> Any:
        return self.values * self.values


@dataclass(frozen=True)
class WideMoments:
    """Stands in for `Moments`. A set of rows is a vector of weights, so parts and their merges copy nothing."""

    table: _Table
    weights: Floats
    columns: Integers
    centred: bool = True

    @classmethod
    def of(cls, block: Block, keep_sparse: bool = False) -> "WideMoments":
        precision, (block, shifts) = block.column_precision(), block.with_full_columns_shifted()
        origin = provisional_centre(block)
        if block.sparse and keep_sparse:
            from scipy import sparse

            stored = np.hstack([block.dense, block.targets]) - origin[block.sparse_width :]
            values = sparse.vstack(
                [block.sparse.to_scipy().T.tocsr(), sparse.csr_array(stored.T)], "csr", np.float64
            )
        else:
            values, features = np.empty((block.width, len(block))), block.features()
            with np.errstate(invalid="ignore"):
                np.subtract(
                    features.T, origin[: features.shape[1], None], out=values[: features.shape[1]]
                )
                values[features.shape[1] :] = (block.targets - origin[features.shape[1] :]).T
        weights = np.ones(len(block)) if block.weights is None else block.weights
        origin[: block.sparse_width] = shifts
        whole = cls(_Table(values, origin, precision), weights, np.arange(block.width))
        with np.errstate(all="ignore"):
            if not np.isfinite(whole._shifted_squares.sum()):
                raise NotFiniteError(
                    "The data holds NaN or infinity, or values too large to square."
                )
        return whole

    def only(self, counts: Floats) -> "WideMoments":
        """With each row counted so many times."""
        return replace(self, weights=self.weights * counts)

    def merge(self, other: "WideMoments") -> "WideMoments":
        return replace(self, weights=self.weights + other.weights)

    def select(self, columns: Sequence[int] | Integers) -> Any:
        chosen = replace(self, columns=self.columns[np.asarray(columns, np.intp)])
        if len(columns) == 1:
            cross, precise = chosen.sums_of_squares[:, None], np.zeros(1, bool)
            figures = chosen.origin, chosen.offset, cross, chosen.error, precise, chosen.precision
            return DenseMoments(self.rows, np.float64(self.total_weight), *figures)
        return chosen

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

    def _sums(self, values: Any) -> Floats:
        if self.width == 1:
            return values[self.columns] @ self.weights
        return (values @ self.weights)[self.columns]

    @cached_property
    def _shifted_mean(self) -> Floats:
        return self._sums(self.table.values) / (self.total_weight or 1.0)

    @cached_property
    def _shifted_squares(self) -> Floats:
        return self._sums(self.table.squares)

    @cached_property
    def origin(self) -> Floats:
        return self.table.origin[self.columns]

    @property
    def precision(self) -> Floats:
        return self.table.precision[self.columns]

    @cached_property
    def offset(self) -> Floats:
        """From the origin to the point that the columns are centred on."""
        return self._shifted_mean if self.centred else -self.origin

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @cached_property
    def sums_of_squares(self) -> Floats:
        squares = self._shifted_squares + self.total_weight * self.offset * (
            self.offset - 2 * self._shifted_mean
        )
        return np.where(squares > 1024 * self.error, squares, 0.0)

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.sums_of_squares / self.total_weight)

    @property
    def error(self) -> Floats:
        return EPSILON * self._shifted_squares

    @property
    def noise(self) -> Floats:
        return self.total_weight * (self.precision * self.mean) ** 2

    def combine(self, which: Integers | slice, coefficients: Floats) -> Floats:
        """For each column of coefficients, that combination of these centred columns, in every row."""
        values = self.table.values
        if not isinstance(which, slice):
            return values[self.columns[which]].T @ coefficients - self.offset[which] @ coefficients
        everywhere = np.zeros((values.shape[0], *coefficients.shape[1:]))
        everywhere[self.columns[which]] = coefficients
        return values.T @ everywhere - self.offset[which] @ coefficients

    def correlate(self, vectors: Floats) -> Floats:
        """Every centred column's weighted product with each of these vectors of rows."""
        weighted = (vectors.T * self.weights).T
        return (weighted.T @ self.table.values.T).T[self.columns] - np.multiply.outer(
            self.offset, weighted.sum(axis=0)
        )

    def centred_rows(self, which: Integers | slice) -> Floats:
        """These columns, as rows of a dense table, centred and scaled by √weight, without the weightless rows."""
        values, used = self.table.values[self.columns[which]], np.flatnonzero(self.weights)
        values = values if len(used) == len(self.weights) else values[:, used]
        values = values if isinstance(values, np.ndarray) else values.toarray()
        values -= self.offset[which, None]
        return np.multiply(values, np.sqrt(self.weights[used]), out=values)

    def cross_block(self, which: Integers) -> Floats:
        if isinstance(self.table.values, np.ndarray):
            values = self.centred_rows(which)
            return values @ values.T
        values, offset, mean = (
            self.table.values[self.columns[which]],
            self.offset[which],
            self._shifted_mean[which],
        )
        correction = np.outer(offset - mean, offset - mean) - np.outer(mean, mean)
        return (
            values.multiply(self.weights).tocsr() @ values.T
        ).toarray() + self.total_weight * correction

    def squared_errors(self, slopes: Floats, intercepts: Floats) -> Floats:
        """As for `Moments`."""
        used = np.append(np.flatnonzero(slopes.any(axis=0)), self.width - 1)
        combinations = np.vstack([-slopes[:, used[:-1]].T, np.ones(len(slopes))])
        residuals = self.combine(used, combinations) + (self.mean[used] @ combinations - intercepts)
        return self.weights @ residuals**2

    def squared_error(self, slopes: Floats, intercept: float) -> float:
        return float(self.squared_errors(slopes[None], np.array([intercept]))[0])
