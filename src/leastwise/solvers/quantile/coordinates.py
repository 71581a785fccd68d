"""The columns that the solver works on: those kept, moved near zero, and then the intercept's.

They are not rotated or rescaled, so ties and zeros in the data stay exact. The simplex method
needs neither: a change of units changes none of its steps.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.double_double import rounded
from leastwise.core.sampling import scrambled

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from leastwise.core.moments import ColumnMoments

Matrix: TypeAlias = "Floats | csr_array"

FAR = 8  # standard deviations; a mean that is nearer to zero costs no digit worth a subtraction
SPARSE_FROM_WIDTH = 100  # fewer sparse columns are quicker as dense ones
SPARSE_BELOW_SHARE = 0.05  # of the cells, above which dense products are quicker
SLOPES_TILT = 1e-3  # beside the mean fitted value, the slopes matter only to break its ties


@dataclass(frozen=True, slots=True)
class Coordinates:
    """The arrays have an entry for each of a block's features."""

    kept: Mask
    intercept: bool
    origin: Floats
    target_origin: float
    means: Floats  # from the origin; zeros without an intercept
    deviations: Floats  # about those means

    @classmethod
    def of(cls, moments: "ColumnMoments", kept: Mask, *, intercept: bool) -> "Coordinates":
        if not intercept:
            moments = moments.about_zero()
        means = rounded(moments.mean)
        deviations = moments.deviations
        origin = _round_origin(means, deviations)
        return cls(
            kept=kept,
            intercept=intercept,
            origin=origin[:-1],
            target_origin=float(origin[-1]),
            means=(means - origin)[:-1],
            deviations=deviations[:-1],
        )

    def with_unmoved(self, count: int) -> "Coordinates":
        """With the first so many columns left where they are, as sparse ones must be."""
        moves = np.where(np.arange(len(self.kept)) < count, self.origin, 0.0)
        return replace(self, origin=self.origin - moves, means=self.means + moves)

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.kept)) + self.intercept

    @property
    def sizes(self) -> Floats:
        """The root mean square of each of the solver's columns."""
        return self.gather(np.hypot(self.means, self.deviations), 1.0)

    @property
    def tilt(self) -> Floats:
        """Of several optima, the one with the least product with this is chosen.

        That is the lowest on average, as a sample's quantile is usually defined. The tilt follows
        the columns' units and origins, so the choice does not depend on them.
        """
        arbitrary = 1 + scrambled(np.arange(len(self.kept)), seed=0) / 2.0**64
        return self.gather(self.means + SLOPES_TILT * arbitrary * self.deviations, 1.0)

    def gather(self, of_features: Floats, of_intercept: float) -> Floats:
        """A number for each of the solver's columns."""
        kept = of_features[self.kept]
        return np.append(kept, of_intercept) if self.intercept else kept

    def scatter(self, values: Floats) -> tuple[Floats, float]:
        """The reverse of `gather`, with zeros for the columns that the solver lacks."""
        of_features = np.zeros(len(self.kept))
        of_features[self.kept] = values[: len(values) - self.intercept]
        return of_features, float(values[-1]) if self.intercept else 0.0

    def inward(self, fit: Coefficients) -> Floats:
        """A fit's coefficients on the solver's columns."""
        level = fit.intercept + self.origin @ fit.slopes - self.target_origin
        return self.gather(fit.slopes, level)

    def outward(self, coefficients: Floats) -> tuple[Floats, float]:
        """The slopes and the intercept on a block's own columns."""
        slopes, level = self.scatter(coefficients)
        return slopes, (self.target_origin - self.origin @ slopes) + level

    def shifted(self, block: Block) -> Block:
        """The block's features, target and weights, from the origin and in float64."""
        origin = self.origin[block.sparse_width :]
        dense = block.dense.astype(np.float64, copy=False)
        targets = block.targets.astype(np.float64, copy=False)
        return Block(
            dense=dense - origin if origin.any() else dense,
            targets=targets - self.target_origin if self.target_origin else targets,
            weights=block.weights,
            sparse=block.sparse,
        )

    def matrix(self, shifted: Block) -> Matrix:
        """The solver's columns of a shifted block."""
        if not shifted.sparse or shifted.sparse_width < SPARSE_FROM_WIDTH:
            return self._with_ones(shifted.features(), self.kept)
        from scipy import sparse

        is_kept = self.kept[: shifted.sparse_width]
        dense = self._with_ones(shifted.dense, self.kept[shifted.sparse_width :])
        columns = shifted.sparse.to_scipy()[:, np.flatnonzero(is_kept)]
        matrix = sparse.hstack([columns, sparse.csr_array(dense)], format="csr", dtype=np.float64)
        is_sparse = matrix.nnz < SPARSE_BELOW_SHARE * len(shifted) * self.width
        return matrix if is_sparse else matrix.toarray(order="F")

    def _with_ones(self, features: Floats, kept: Mask) -> Floats:
        """Stored column by column, which makes products with a vector several times quicker."""
        count = np.count_nonzero(kept)
        matrix = np.ones((len(features), count + self.intercept), order="F")
        matrix[:, :count] = features if kept.all() else features[:, kept]
        return matrix


def as_dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _round_origin(means: Floats, deviations: Floats) -> Floats:
    """Zero, or else near the mean and with so few digits that subtracting it is exact."""
    _, exponents = np.frexp(deviations)
    unit = np.ldexp(0.5, exponents)
    near_mean = np.where(deviations > 0, np.rint(means / unit) * unit, means)
    return np.where(np.abs(means) > FAR * deviations, near_mean, 0.0)
