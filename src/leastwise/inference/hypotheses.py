"""Estimates of combinations of the slopes, and tests that several such are zero together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.inference.covariance import Covariance

SINGULAR = 1e-13  # of a correlation matrix's root: below this, the test is not defined


@dataclass(frozen=True, slots=True)
class Combinations:
    """Linear combinations of some of the slopes: a row of `multiples` each."""

    positions: list[int]  # among the slopes
    multiples: Floats | None = None  # None for each of those slopes by itself

    @classmethod
    def of_rows(cls, rows: Floats) -> "Combinations":
        """From rows that have a multiple for every slope."""
        used = np.flatnonzero(rows.any(axis=0))
        return cls(used.tolist(), rows[:, used])

    def __len__(self) -> int:
        return len(self.positions if self.multiples is None else self.multiples)

    def apply(self, by_slope: Floats) -> Floats:
        """The combinations of a vector, or of a matrix's rows, with one for each slope."""
        chosen = by_slope[self.positions]
        return chosen if self.multiples is None else self.multiples @ chosen

    def as_rows(self, slopes: int) -> Floats:
        """With a multiple for each of so many slopes."""
        rows = np.zeros((len(self), slopes))
        rows[:, self.positions] = np.eye(len(self)) if self.multiples is None else self.multiples
        return rows


class FTest(NamedTuple):
    """The figures are None where the hypothesis cannot be tested."""

    degrees_of_freedom: int
    f_value: float | None = None
    p_value: float | None = None


class Estimates(NamedTuple):
    """One of each for each combination, with NaN for what cannot be said."""

    values: Floats
    std_errors: Floats
    p_values: Floats
    lows: Floats
    highs: Floats


@dataclass(frozen=True)
class Wald:
    """Tests and intervals from the slopes and their covariance, of whichever kind."""

    slopes: Floats
    covariance: Covariance | None

    def estimate(self, combinations: Combinations, level: float) -> Estimates:
        values = combinations.apply(self.slopes)
        covariance = self.covariance
        if covariance is None:
            unknown = np.full(len(values), np.nan)
            return Estimates(values, unknown, unknown, unknown, unknown)
        errors = np.linalg.norm(combinations.apply(covariance.root[1:]), axis=1)
        margins = covariance.critical_value(level) * errors
        return Estimates(
            values=values,
            std_errors=errors,
            p_values=covariance.p_values(values / np.where(errors > 0, errors, np.nan)),
            lows=values - margins,
            highs=values + margins,
        )

    def test(self, combinations: Combinations) -> FTest:
        """That they are all zero: F = bᵀ V⁻¹ b / q, for q combinations b with covariance V."""
        count = len(combinations)
        if self.covariance is None or count > self.covariance.rank:
            return FTest(count)
        distance = squared_distance(combinations, self.slopes, self.covariance)
        if distance is None:
            return FTest(count)
        return f_test(distance / count, count, self.covariance.degrees_of_freedom)

    def test_beyond(self, larger: Combinations, smaller: Combinations) -> FTest:
        """What the larger hypothesis adds to one that it implies, as in R's car::Anova (type II).

        The combinations tested are those of the larger that are uncorrelated with the smaller.
        """
        count = len(larger) - len(smaller)
        if not len(smaller):
            return self.test(larger)
        if self.covariance is None or count < 1:
            return FTest(max(count, 0))
        roots = _unit_rows(larger.apply(self.covariance.root[1:]))
        other_roots = _unit_rows(smaller.apply(self.covariance.root[1:]))
        if roots is None or other_roots is None or len(larger) > self.covariance.rank:
            return FTest(count)
        # In an orthonormal basis for the larger, the smaller's complement is what SVD leaves last.
        basis, triangle = np.linalg.qr(roots.rows.T)
        if np.abs(triangle.diagonal()).min() < SINGULAR:
            return FTest(count)
        complement = np.linalg.svd(other_roots.rows @ basis)[2][len(smaller) :]
        multiples = np.linalg.solve(triangle, complement.T).T / roots.lengths
        if larger.multiples is not None:
            multiples = multiples @ larger.multiples
        return self.test(Combinations(larger.positions, multiples))


class _UnitRows(NamedTuple):
    rows: Floats
    lengths: Floats


def _unit_rows(roots: Floats) -> _UnitRows | None:
    """None if there are no rows, or one has no length."""
    lengths = np.linalg.norm(roots, axis=1)
    if not len(lengths) or not lengths.all():
        return None
    return _UnitRows(roots / lengths[:, None], lengths)


def squared_distance(
    combinations: Combinations, slopes: Floats, covariance: Covariance
) -> float | None:
    """bᵀ V⁻¹ b, or None if V is singular. With the bread as V, it is a sum of squares."""
    roots = _unit_rows(combinations.apply(covariance.root[1:]))
    if roots is None:
        return None
    whitened = combinations.apply(slopes) / roots.lengths
    if len(whitened) > 1:
        triangle = np.asarray(np.linalg.qr(roots.rows.T, mode="r"))
        if len(triangle) < len(whitened) or np.abs(triangle.diagonal()).min() < SINGULAR:
            return None
        whitened = np.linalg.solve(triangle.T, whitened)
    return float(whitened @ whitened)


def f_test(f_value: float, tested: int, residual: float) -> FTest:
    """The upper tail of F, with so many degrees of freedom tested and so many left."""
    return FTest(tested, f_value, float(special.fdtrc(tested, residual, f_value)))
