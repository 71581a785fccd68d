"""Coordinates in which neither the columns' units nor their origins matter."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import DenseMoments

# Columns whose variances are inflated by more than this are whitened, at the cost of a product.
# The others are only shifted, and leave half of float64's digits for the solver's steps.
WHITENED_FROM_INFLATION = 1e7

# An origin this near the mean costs few digits, and lets a sparse column keep its zeros.
NEAR_DEVIATIONS = 100


@dataclass(frozen=True, slots=True)
class Basis:
    """The columns that least squares kept, each shifted to the midst of its values.

    A point has a multiple for each of them and then, if there is an intercept, for a column of
    ones. It predicts the target less `target_origin`.
    """

    width: int  # how many features a block has
    columns: Integers  # those of them that are kept, in ascending order
    origin: Floats  # of each kept column
    lengths: Floats  # likewise: the root of its sum of squares
    target_origin: float
    intercept: bool
    root: Floats | None  # which whitens the kept columns, if they are too much alike
    relations: Floats  # for each redundant feature, a combination of features that is constant
    redundant: Integers
    means: Floats  # of every feature; zero without an intercept
    least_squares: Coefficients
    rows: int  # those that have a weight
    total_weight: float

    @classmethod
    def of(
        cls, moments: ColumnMoments, factorisation: Factorisation, *, intercept: bool
    ) -> "Basis":
        """From the moments of a block's features and target, and their least-squares fit."""
        if not intercept:
            moments = moments.about_zero()
        width = moments.width - 1
        kept = factorisation.kept
        origin = _midst(moments)
        root = factorisation.triangular_root[np.ix_(kept, kept)]
        lengths = np.sqrt(moments.sums_of_squares[:-1][kept])
        inflation = np.square(root * lengths[:, None]).sum(axis=1)

        return cls(
            width=width,
            columns=np.flatnonzero(kept),
            origin=origin[:-1][kept],
            lengths=lengths,
            target_origin=float(origin[-1]),
            intercept=intercept,
            root=root if inflation.max(initial=0) > WHITENED_FROM_INFLATION else None,
            relations=factorisation.relations,
            redundant=np.flatnonzero(~kept),
            means=rounded(moments.mean)[:-1],
            least_squares=Coefficients(
                slopes=factorisation.slopes[:, 0],
                intercept=float(factorisation.intercepts[0]),
                unseen=np.zeros(width, bool),
            ),
            rows=moments.rows,
            total_weight=moments.total_weight,
        )

    def observations(self, by_frequency: bool) -> float:
        return self.total_weight if by_frequency else self.rows

    @property
    def size(self) -> int:
        """How many coordinates a point has."""
        return len(self.columns) + self.intercept

    def point(self, fit: Coefficients) -> Floats:
        """A fit in these coordinates. Any slope on a redundant feature passes to the others."""
        moved = fit.slopes[self.redundant] @ self.relations
        slopes = (fit.slopes - moved)[self.columns]
        height = fit.intercept + moved @ self.means + slopes @ self.origin - self.target_origin
        if self.root is not None:
            slopes = np.linalg.solve(self.root, slopes)
        return np.append(slopes, height) if self.intercept else slopes

    def coefficients(self, point: Floats) -> Coefficients:
        """A point as a slope for each of a block's features, and an intercept."""
        kept_slopes = self.kept_slopes(point)
        slopes = np.zeros(self.width)
        slopes[self.columns] = kept_slopes
        intercept = 0.0
        if self.intercept:
            intercept = float(point[-1] + (self.target_origin - kept_slopes @ self.origin))
        return Coefficients(slopes=slopes, intercept=intercept, unseen=np.zeros(self.width, bool))

    def kept_slopes(self, points: Floats) -> Floats:
        """The slopes on the kept columns, of a point or of each column of points."""
        multiples = points[: len(self.columns)]
        return multiples if self.root is None else self.root @ multiples


def _midst(moments: ColumnMoments) -> Floats:
    """The moments' own origin, which resists a wild value, unless it is far from the mean."""
    mean = rounded(moments.mean)
    if not isinstance(moments, DenseMoments):
        return mean
    is_near = np.abs(moments.origin - mean) <= NEAR_DEVIATIONS * moments.deviations
    return np.where(is_near, moments.origin, mean)
