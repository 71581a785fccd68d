"""What `scale`, `poly` and `spline` compute, once they have learned from the training rows.

Each basis is a few plain numbers, from which it can be saved or written in another language. Its
`columns` and `derivatives` have a row for each value. `learners` finds the numbers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.bases.natural_cubics import natural_cubics

STRETCH_ROWS = 16_384  # of a spline at a time, so that its working arrays stay in cache
MOST_DECADES = 90  # above or below 1, of the distance between knots, whose cube must be a float


@dataclass(frozen=True, slots=True)
class Standardisation:
    """(x − mean) / deviation."""

    mean: float
    deviation: float

    def columns(self, values: Floats) -> Floats:
        return ((values - self.mean) / self.deviation)[:, None]

    def derivatives(self, values: Floats) -> Floats:
        return np.full((len(values), 1), 1 / self.deviation)


@dataclass(frozen=True, slots=True)
class Polynomials:
    """The columns p₁, p₂, … of a recurrence that starts from p₋₁ = 0 and p₀ = 1 / norms[0]:

        pₖ₊₁ = ((x − centres[k]) pₖ − couplings[k] pₖ₋₁) / norms[k + 1]

    Orthonormal polynomials obey one, and so do the plain powers.
    """

    centres: tuple[float, ...]  # one for each column
    couplings: tuple[float, ...]  # likewise
    norms: tuple[float, ...]  # and one more

    @classmethod
    def raw(cls, degree: int) -> "Polynomials":
        """x, x², x³ and so on."""
        return cls(centres=(0.0,) * degree, couplings=(0.0,) * degree, norms=(1.0,) * (degree + 1))

    def columns(self, values: Floats) -> Floats:
        return self._recurrence(values, first=1 / self.norms[0])

    def derivatives(self, values: Floats) -> Floats:
        """By the product rule, they obey the same recurrence with pₖ added."""
        constant = np.full(len(values), 1 / self.norms[0])
        return self._recurrence(values, first=0.0, added=[constant, *self.columns(values).T])

    def _recurrence(
        self, values: Floats, first: float, added: list[Floats] | None = None
    ) -> Floats:
        columns = np.empty((len(values), len(self.centres)), order="F")
        previous: Floats | float = 0.0
        current: Floats | float = first
        for degree, following in enumerate(columns.T):
            np.subtract(values, self.centres[degree], out=following)
            following *= current
            following -= self.couplings[degree] * previous
            if added:
                following += added[degree]
            following /= self.norms[degree + 1]
            previous = current
            current = following
        return columns


@dataclass(frozen=True)
class NaturalSpline:
    """The basis of R's `splines::ns`: cubic between the knots, and straight beyond the outer two.

    A value is in piece i if i of the `breaks` are at or below it. There, column j is the sum over
    k of cubics[i, j, k] (x − origins[i])ᵏ.
    """

    knots: tuple[float, ...]  # ascending, with both boundaries; an inner one may come twice

    @property
    def is_in_range(self) -> bool:
        """Whether float64 can hold its cubics."""
        return bool((np.abs(np.log10(np.diff(self.breaks))) < MOST_DECADES).all())

    @cached_property
    def breaks(self) -> Floats:
        return np.unique(self.knots)

    @cached_property
    def origins(self) -> Floats:
        return np.append(self.breaks[0], self.breaks)

    @cached_property
    def cubics(self) -> Floats:
        """Pieces × columns × powers, from the constant up."""
        return natural_cubics(np.array(self.knots))

    def columns(self, values: Floats) -> Floats:
        return self._piecewise(self.cubics, values)

    def derivatives(self, values: Floats) -> Floats:
        return self._piecewise(self.cubics[:, :, 1:] * [1, 2, 3], values)

    def _piecewise(self, coefficients: Floats, values: Floats) -> Floats:
        """By Horner's rule."""
        by_column = np.ascontiguousarray(coefficients.transpose(1, 2, 0)[:, ::-1])
        columns = np.empty((len(values), len(by_column)), order="F")
        for start in range(0, len(values), STRETCH_ROWS):
            rows = slice(start, start + STRETCH_ROWS)
            is_past = values[rows] >= self.breaks[:, None]  # quicker than a search, for so few
            pieces = is_past.sum(axis=0, dtype=np.uint8).astype(np.intp)
            offsets = values[rows] - self.origins.take(pieces)
            for column, (highest, *lower) in zip(columns[rows].T, by_column, strict=True):
                highest.take(pieces, out=column, mode="clip")
                for of_pieces in lower:
                    column *= offsets
                    column += of_pieces.take(pieces, mode="clip")
        return columns


Basis = Standardisation | Polynomials | NaturalSpline


def straight_line(basis: Basis) -> tuple[float, Floats]:
    """The constant, and the multiples of the columns, that add up to the value itself."""
    match basis:
        case Standardisation():
            return basis.mean, np.array([basis.deviation])
        case Polynomials():
            multiples = np.zeros(len(basis.centres))
            multiples[0] = basis.norms[0] * basis.norms[1]
            return basis.centres[0], multiples
        case NaturalSpline():  # whose columns are all zero at the first knot
            low = basis.knots[0]
            places = np.union1d(basis.breaks, (basis.breaks[:-1] + basis.breaks[1:]) / 2)
            return low, np.linalg.lstsq(basis.columns(places), places - low)[0]


def as_columns(values: Floats) -> Floats:
    """A factor's or a term's values as a matrix. Those that have one column come as a vector."""
    return values[:, None] if values.ndim == 1 else values


def row_product(first: Floats, second: Floats) -> Floats:
    """Each column of the first times each of the second, whose column changes fastest."""
    if first.ndim == second.ndim == 1:
        return first * second
    products = as_columns(first).T[:, None] * as_columns(second).T
    return np.concatenate(products).T
