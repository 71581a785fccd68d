"""The coordinates in which descent moves. They change its route, never its objective."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import Rows


@dataclass(frozen=True, slots=True)
class Scaling:
    """z = (x − centre) · factor. Weights are the intercept, then a slope for each z."""

    centre: Floats
    factor: Floats  # zero for a redundant column, which takes no part
    intercept: bool

    @classmethod
    def of(
        cls, kind: str, moments: DenseMoments, kept: Mask, intercept: bool, extremes: Floats
    ) -> "Scaling":
        """From the training rows. A line through the origin cannot be centred, so it is only stretched."""
        centre = rounded(moments.mean)[:-1]
        spread = (moments if intercept else moments.about_zero()).deviations[:-1]
        if kind == "none":
            centre, spread = np.zeros(len(kept)), np.ones(len(kept))
        elif kind != "standard":
            negated_low, high = extremes
            centre, spread = -negated_low if kind == "minmax" else centre, high + negated_low
        return cls(centre * intercept, kept / np.where(spread > 0, spread, 1.0), intercept)

    def apply(self, block: Block) -> Floats:
        """The scaled rows, after a column for the intercept."""
        scaled = np.full((len(block), len(self.factor) + 1), float(self.intercept))
        np.multiply(block.features() - self.centre, self.factor, out=scaled[:, 1:])
        return scaled

    def to_coefficients(self, weights: Floats) -> tuple[Floats, float]:
        """Slopes and intercept in the data's own units."""
        slopes = weights[1:] * self.factor
        return slopes, float(weights[0] - self.centre @ slopes)

    def to_weights(self, slopes: Floats, intercept: float) -> Floats:
        return np.append(intercept + self.centre @ slopes, slopes * self.spread)

    @property
    def spread(self) -> Floats:
        return np.divide(1.0, self.factor, out=np.zeros(len(self.factor)), where=self.factor > 0)

    def largest_square(self, block: Block) -> float:
        """The greatest weighted squared length of a scaled row."""
        squares = self.factor**2
        if block.sparse:
            at, values = block.sparse.columns, block.sparse.values
            lengths = (
                block.sparse.row_sums(values * (values - 2 * self.centre[at]) * squares[at])
                + self.centre**2 @ squares
            )
        else:
            lengths = (block.dense - self.centre) ** 2 @ squares
        return float(
            ((lengths + self.intercept) * (1.0 if block.weights is None else block.weights)).max(
                initial=0
            )
        )


def extremes_of(rows: Rows, kind: str, earlier: Floats | None = None) -> Floats:
    """What the kinds of scaling that go by range need to know. The others read nothing."""
    if kind not in ("minmax", "mean"):
        return np.zeros((2, 0))
    extremes: Floats = rows.reduce(_extremes, np.maximum)
    return extremes if earlier is None else np.maximum(extremes, earlier)


def _extremes(block: Block) -> Floats:
    """Each column's least value, negated so that both merge by taking the larger, and its greatest."""
    if not len(block):
        return np.full((2, block.width - 1), -np.inf)
    if block.sparse:
        columns = block.sparse.to_scipy()
        return np.array(
            [-columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()]
        )
    return np.array([-block.dense.min(axis=0).astype(float), block.dense.max(axis=0)])
