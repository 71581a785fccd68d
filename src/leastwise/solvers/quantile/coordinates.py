"""The columns that the solver works on: those kept, moved near zero, and then the intercept's.

They are not whitened, so ties and zeros in the data stay exact. A change of units changes no step
of the simplex method, and only a column that is nearly redundant would cost it digits. Such a
column gives way to what remains of it after the earlier ones.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation
from leastwise.core.sampling import lots

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "Floats | csr_array"

FAR = 8  # standard deviations; a mean that is nearer to zero costs no digit worth a subtraction
NEARLY_REDUNDANT = 1e-4  # the share of a column's length that the earlier ones leave
SPARSE_FROM_WIDTH = 100  # fewer sparse columns are quicker as dense ones
SPARSE_BELOW_SHARE = 0.05  # of the cells, above which dense products are quicker


class Remainder(NamedTuple):
    """A dense column plus multiples of the earlier ones, less an origin of its own."""

    column: int
    multiples: Floats  # of every feature; zero from `column` on
    origin: float

    def of(self, block: Block) -> Floats:
        """Summed a column at a time, since BLAS may round two copies of a row differently."""
        first = block.sparse_width
        values = block.dense[:, self.column - first].copy()
        for column in range(self.column - first):
            values += self.multiples[first + column] * block.dense[:, column]
        if block.sparse:
            values += block.sparse.row_sums(
                block.sparse.values * self.multiples[block.sparse.columns]
            )
        return values - self.origin


@dataclass(frozen=True, slots=True)
class Coordinates:
    """The arrays have an entry for each of a block's features."""

    kept: Mask
    intercept: bool
    origin: Floats
    target_origin: float
    average: Floats  # the mean row, from the origin
    deviations: Floats  # about `means`
    root: Floats | None = None  # whitens the centred features, where their rank is known
    remainders: tuple[Remainder, ...] = ()

    @classmethod
    def of(
        cls, moments: ColumnMoments, factorisation: Factorisation | None, *, intercept: bool
    ) -> "Coordinates":
        """Without a factorisation, every feature is kept."""
        average = rounded(moments.mean)
        if not intercept:
            moments = moments.about_zero()
        deviations = moments.deviations
        origin = _round_origin(rounded(moments.mean), deviations)
        root = None
        if factorisation:
            root = factorisation.triangular_root * np.sqrt(moments.total_weight)
        return cls(
            kept=factorisation.kept if factorisation else np.ones(moments.width - 1, bool),
            intercept=intercept,
            origin=origin[:-1],
            target_origin=float(origin[-1]),
            deviations=deviations[:-1],
            average=(average - origin)[:-1],
            root=root,
        )

    @property
    def means(self) -> Floats:
        """What least squares centres the features on."""
        return self.average if self.intercept else np.zeros(len(self.kept))

    @property
    def nearly_redundant(self) -> Integers:
        if self.root is None:
            return np.zeros(0, np.intp)
        return np.flatnonzero(self.root.diagonal() * self.deviations * NEARLY_REDUNDANT > 1)

    def beside_sparse(self, count: int) -> "Coordinates":
        """With the remainders in place, and the first so many columns left as they are."""
        moves = np.where(np.arange(len(self.kept)) < count, self.origin, 0.0)
        unmoved = replace(self, origin=self.origin - moves, average=self.average + moves)
        columns = self.nearly_redundant
        return unmoved._with_remainders(columns[columns >= count])

    def _with_remainders(self, columns: Integers) -> "Coordinates":
        if self.root is None or not len(columns):
            return self
        combinations = np.eye(len(self.kept))
        combinations[:, columns] = self.root[:, columns] / self.root[columns, columns]
        deviations = self.deviations.copy()
        deviations[columns] = 1 / self.root[columns, columns]
        origins = _round_origin(self.means @ combinations[:, columns], deviations[columns])
        average = self.average @ combinations
        average[columns] -= origins
        root = np.linalg.solve(combinations, self.root)
        multiples = np.triu(combinations, 1).T[columns]
        remainders = tuple(map(Remainder, columns, multiples, origins))
        return replace(
            self, average=average, deviations=deviations, root=root, remainders=remainders
        )

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.kept)) + self.intercept

    @property
    def sizes(self) -> Floats:
        """The root mean square of each of the solver's columns."""
        return self.gather(np.hypot(self.means, self.deviations), 1.0)

    @property
    def tilts(self) -> Floats:
        """Of several optima, the one with the least product with the first row is chosen.

        That is the lowest on average, as a sample's quantile is usually defined. The second row
        decides between fits that are equally low. Neither depends on units or origins.
        """
        arbitrary = 1 + lots(np.arange(len(self.kept)), seed=0)
        of_slopes = self.gather(arbitrary * self.deviations, 0.0)
        return np.array([self.gather(self.average, 1.0), of_slopes])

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
        slopes = fit.slopes.copy()
        for remainder in reversed(self.remainders):
            level += slopes[remainder.column] * remainder.origin
            slopes -= slopes[remainder.column] * remainder.multiples
        return self.gather(slopes, level)

    def outward(self, coefficients: Floats) -> tuple[Floats, float]:
        """The slopes and the intercept on a block's own columns."""
        slopes, level = self.scatter(coefficients)
        for remainder in self.remainders:
            level -= slopes[remainder.column] * remainder.origin
            slopes += slopes[remainder.column] * remainder.multiples
        return slopes, (self.target_origin - self.origin @ slopes) + level

    def shifted(self, block: Block) -> Block:
        """The block's features, target and weights, from the origin and in float64."""
        origin = self.origin[block.sparse_width :]
        dense = block.dense.astype(np.float64, copy=False)
        targets = block.targets.astype(np.float64, copy=False)
        shifted = Block(
            dense=dense - origin if origin.any() or self.remainders else dense,
            targets=targets - self.target_origin if self.target_origin else targets,
            weights=block.weights,
            sparse=block.sparse,
        )
        for remainder in reversed(self.remainders):  # each needs the earlier columns as they were
            shifted.dense[:, remainder.column - block.sparse_width] = remainder.of(shifted)
        return shifted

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
