"""The coordinates in which descent moves. They change its route, never its objective."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import Rows
from leastwise.core.wide import WideMoments
from leastwise.options import ScaleKind

KINDS_BY_RANGE = ("minmax", "mean")


class Extremes(NamedTuple):
    """Each feature's least and greatest value."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, block: Block) -> "Extremes":
        if not len(block):
            features = block.width - 1
            return cls(low=np.full(features, np.inf), high=np.full(features, -np.inf))
        if block.sparse:
            columns = block.sparse.to_scipy()
            return cls(
                low=columns.min(axis=0).toarray().ravel(),
                high=columns.max(axis=0).toarray().ravel(),
            )
        return cls(
            low=block.dense.min(axis=0).astype(float),
            high=block.dense.max(axis=0).astype(float),
        )

    def merge(self, other: "Extremes") -> "Extremes":
        return Extremes(low=np.minimum(self.low, other.low), high=np.maximum(self.high, other.high))


def extremes_for(kind: ScaleKind, rows: Rows, earlier: Extremes | None) -> Extremes | None:
    """The extremes of these rows and of earlier ones. A kind that needs none reads nothing."""
    if kind not in KINDS_BY_RANGE:
        return None
    extremes = rows.reduce(Extremes.of, Extremes.merge)
    return extremes if earlier is None else extremes.merge(earlier)


@dataclass(frozen=True, slots=True)
class Scaling:
    """z = (x − centre) · factor. The "weights" are the intercept, then a slope for each z."""

    centre: Floats
    factor: Floats  # zero for a redundant column, which takes no part
    has_intercept: bool

    @classmethod
    def of(
        cls,
        kind: ScaleKind,
        moments: ColumnMoments,
        extremes: Extremes | None,
        *,
        kept: Mask,
        has_intercept: bool,
    ) -> "Scaling":
        """The scaling of this kind, from the training rows.

        "standard" is (x − mean) / standard deviation, "mean" is (x − mean) / range, "minmax" is
        (x − least) / range, and "none" is x.
        """
        mean = rounded(moments.mean)[:-1]
        if kind == "standard":
            centre = mean
            spread = (moments if has_intercept else moments.about_zero()).deviations[:-1]
        elif kind in KINDS_BY_RANGE:
            assert extremes is not None
            centre = extremes.low if kind == "minmax" else mean
            spread = extremes.high - extremes.low
        else:
            centre = np.zeros(len(kept))
            spread = np.ones(len(kept))

        if not has_intercept:  # a model through the origin cannot be centred, only stretched
            centre = np.zeros_like(centre)
        divisor = np.where(spread > 0, spread, 1.0)
        return cls(centre=centre, factor=kept / divisor, has_intercept=has_intercept)

    @property
    def intercept_column(self) -> float:
        """The value that the first weight multiplies, in every row."""
        return 1.0 if self.has_intercept else 0.0

    @property
    def spread(self) -> Floats:
        """1 / factor, or zero for a redundant column."""
        return np.divide(1.0, self.factor, out=np.zeros(len(self.factor)), where=self.factor > 0)

    def apply(self, block: Block) -> Floats:
        """The scaled rows, after a column for the intercept."""
        scaled = np.full((len(block), len(self.factor) + 1), self.intercept_column)
        np.multiply(block.features() - self.centre, self.factor, out=scaled[:, 1:])
        return scaled

    def mean_row(self, moments: DenseMoments | WideMoments) -> Floats:
        """The weighted mean of the scaled rows, with the intercept's column first."""
        centred = (moments.origin[:-1] - self.centre) + rounded(moments.offset)[:-1]
        return np.append(self.intercept_column, centred * self.factor)

    def to_coefficients(self, weights: Floats) -> tuple[Floats, float]:
        """The slopes and the intercept, in the data's own units."""
        slopes = weights[1:] * self.factor
        intercept = float(weights[0] - self.centre @ slopes)
        return slopes, intercept

    def to_weights(self, slopes: Floats, intercept: float) -> Floats:
        """The inverse of `to_coefficients`."""
        return np.append(intercept + self.centre @ slopes, slopes * self.spread)

    def largest_square(self, block: Block) -> float:
        """The greatest weighted squared length of a scaled row."""
        squares = self._squared_lengths(block) + self.intercept_column
        if block.weights is not None:
            squares = squares * block.weights
        return float(squares.max(initial=0))

    def _squared_lengths(self, block: Block) -> Floats:
        """Σ z² for each row."""
        squared_factor = self.factor**2
        if not block.sparse:
            return (block.dense - self.centre) ** 2 @ squared_factor
        # (x − c)² = x (x − 2c) + c², and the first part is zero wherever x is.
        columns = block.sparse.columns
        values = block.sparse.values
        entries = values * (values - 2 * self.centre[columns]) * squared_factor[columns]
        return block.sparse.row_sums(entries) + self.centre**2 @ squared_factor
