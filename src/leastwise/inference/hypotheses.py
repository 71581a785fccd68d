"""Estimates of combinations of the slopes, and tests that several such are zero together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, overload

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.core.compact_rows import AnyRows, CompactRows, as_matrix, times_transposed
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.row_lengths import directions, row_lengths, squared_lengths
from leastwise.inference.covariance import Covariance, combined_root
from leastwise.inference.row_bases import Basis, orthonormal_basis, whiten_rows

# Inverting a robust covariance inflates F by about q / freedom, for q combinations: here by 2%.
FREEDOM_TO_INVERT = 50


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

    @classmethod
    def each_of(cls, count: int) -> "Combinations":
        """Each of so many slopes by itself."""
        return cls(list(range(count)))

    def __len__(self) -> int:
        return len(self.positions if self.multiples is None else self.multiples)

    @overload
    def apply(self, by_slope: Floats) -> Floats: ...

    @overload
    def apply(self, by_slope: CompactRows) -> AnyRows: ...

    def apply(self, by_slope: AnyRows) -> AnyRows:
        """The combinations of a vector, or of a matrix's rows, with one for each slope."""
        is_long_run = len(self.positions) >= FEWEST_LEVELS and (np.diff(self.positions) == 1).all()
        if is_long_run and len(by_slope.shape) > 1:  # a view, since a copy could be very large
            chosen = by_slope[self.positions[0] : self.positions[-1] + 1]
        else:
            chosen = by_slope[self.positions]
        return chosen if self.multiples is None else self.multiples @ chosen

    def root_of(self, root: AnyRows) -> AnyRows:
        """Their own covariance's root, from that of the mean and the slopes."""
        chosen = Combinations(self.positions).apply(root[1:])
        return chosen if self.multiples is None else combined_root(self.multiples, chosen)

    def recombined(self, multiples: Floats) -> "Combinations":
        """Combinations of these combinations."""
        own = self.multiples
        return Combinations(self.positions, multiples if own is None else multiples @ own)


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
    freedoms: Floats  # the degrees of freedom of each one's t


@dataclass(frozen=True)
class Wald:
    """Tests and intervals from the slopes and their covariance, of whichever kind."""

    slopes: Floats
    covariance: Covariance | None

    def estimate(self, combinations: Combinations, level: float) -> Estimates:
        values = combinations.apply(self.slopes)
        return self._estimates(values, combinations.root_of, level)

    def coefficients(self, intercept: float, level: float) -> Estimates:
        """Of the intercept, and then of each slope."""

        def intercept_row(root: AnyRows) -> Floats:
            assert self.covariance
            return self.covariance.of_intercept(root)[None]

        of_intercept = self._estimates(np.array([intercept]), intercept_row, level)
        of_slopes = self._estimates(self.slopes, lambda root: root[1:], level)
        return Estimates(*map(np.append, of_intercept, of_slopes))

    def combined(self, intercept: float, rows: Floats, constants: Floats) -> "Wald":
        """The tests of some combinations, which are rows @ [intercept, *slopes] + constants."""
        values = rows @ np.append(intercept, self.slopes) + constants
        covariance = self.covariance
        if covariance is None:
            return Wald(values, None)
        centred = rows.copy()  # the intercept is the mean at the centre, less centre @ slopes
        centred[:, 1:] -= np.outer(rows[:, 0], covariance.centre)

        def of_rows(root: AnyRows) -> Floats:
            return np.vstack([np.zeros(root.shape[1]), combined_root(centred, root)])

        reliance = covariance.reliance
        if reliance:
            reliance = reliance._replace(bread_root=of_rows(reliance.bread_root))
        thin = covariance.thin
        if thin:
            thin = thin._replace(bread_root=of_rows(thin.bread_root))
        of_values = replace(
            covariance,
            centre=np.zeros(len(rows)),
            root=of_rows(covariance.root),
            withheld=(),
            reliance=reliance,
            thin=thin,
        )
        return Wald(values, of_values)

    def lone_slopes(self) -> Mask:
        """Those that rest on one cluster or one time, and so get no test."""
        reliance = self.covariance.reliance if self.covariance else None
        if reliance is None or not len(reliance.lone):
            return np.zeros(len(self.slopes), bool)
        return reliance.is_lone(directions(reliance.bread_root[1:]))

    def thin_slopes(self) -> Mask:
        """Those that a few rows decide, and so get no test."""
        thin = self.covariance.thin if self.covariance else None
        if thin is None:
            return np.zeros(len(self.slopes), bool)
        return thin.decide(directions(thin.bread_root[1:]))

    def test(self, combinations: Combinations) -> FTest:
        """That they are all zero: F = bᵀ V⁻¹ b / q, for q combinations b with covariance V.

        Any part of the hypothesis that a few rows decide is left out, and q is so much the less.
        """
        thin = self.covariance.thin if self.covariance else None
        basis = orthonormal_basis(combinations.apply(thin.bread_root[1:])) if thin else None
        if thin and basis:
            undecided = thin.undecided(as_matrix(basis.rows))
            if not len(undecided):
                return FTest(len(combinations))
            if len(undecided) < len(combinations):
                combinations = combinations.recombined(undecided @ basis.multiples())
        return self._test(combinations)

    def test_all(self) -> FTest:
        """That every slope is zero."""
        return self.test(Combinations.each_of(len(self.slopes)))

    def _test(self, combinations: Combinations) -> FTest:
        """By Wald's test, or by the pooled one if the covariance is too rough to invert."""
        count = len(combinations)
        covariance = self.covariance
        if covariance is None:
            return FTest(count)
        reliance = covariance.reliance
        if reliance is None:
            return self._wald_test(combinations, covariance.degrees_of_freedom)
        basis = orthonormal_basis(combinations.apply(reliance.bread_root[1:]))
        if basis is None or reliance.is_lone(basis.rows).any():
            return FTest(count)
        if reliance.adjustment is None:
            return self._wald_test(combinations, covariance.degrees_of_freedom)
        freedom = reliance.adjustment.joint_freedom(basis.rows)
        if may_invert(count, freedom):
            test = self._wald_test(combinations, freedom)
            # Levels with no noise, as where a rare event never happens, leave nothing to invert.
            if count == 1 or test.f_value is not None:
                return test
        return self._pooled_test(combinations, basis, freedom)

    def test_beyond(self, larger: Combinations, smaller: Combinations) -> FTest:
        """What the larger hypothesis adds to one that it implies, as in R's car::Anova (type II).

        The combinations tested are those of the larger that are uncorrelated with the smaller.
        Where tests are adjusted, that is judged by the bread, which has no noise in it.
        """
        count = len(larger) - len(smaller)
        if not len(smaller):
            return self.test(larger)
        covariance = self.covariance
        if covariance is None or count < 1:
            return FTest(max(count, 0))
        root = covariance.root
        if covariance.reliance and covariance.reliance.adjustment:
            root = covariance.reliance.bread_root
        elif len(larger) > covariance.rank:
            return FTest(count)
        basis = orthonormal_basis(larger.apply(root[1:]))
        other_roots = directions(as_matrix(smaller.apply(root[1:])))
        if basis is None or not other_roots.any(axis=1).all():
            return FTest(count)
        # In an orthonormal basis for the larger, the smaller's complement is what SVD leaves last.
        complement = np.linalg.svd(basis.project(other_roots).T)[2][len(smaller) :]
        return self.test(larger.recombined(complement @ basis.multiples()))

    def _estimates(
        self, values: Floats, combine: Callable[[AnyRows], AnyRows], level: float
    ) -> Estimates:
        """`combine` takes the values' own rows from the root of any covariance."""
        covariance = self.covariance
        if covariance is None:
            unknown = np.full(len(values), np.nan)
            return t_estimates(values, unknown, unknown, level)
        errors = row_lengths(combine(covariance.root))
        freedom: Floats | float = covariance.degrees_of_freedom
        if reliance := covariance.reliance:
            unit_rows = directions(combine(reliance.bread_root))
            if reliance.adjustment:
                freedom = reliance.adjustment.freedom_of_each(unit_rows)
            is_lone = reliance.is_lone(unit_rows)
            freedom = np.where(is_lone, np.nan, freedom)
            if not reliance.shows_lone_errors:
                errors[is_lone] = np.nan
        if thin := covariance.thin:
            is_thin = thin.decide(directions(as_matrix(combine(thin.bread_root))))
            freedom = np.where(is_thin, np.nan, freedom)
            errors[is_thin] = np.nan
        return t_estimates(values, errors, freedom, level)

    def _wald_test(self, combinations: Combinations, freedom: float) -> FTest:
        assert self.covariance
        count = len(combinations)
        if count > self.covariance.rank:
            return FTest(count)
        distance = squared_distance(combinations, self.slopes, self.covariance)
        return FTest(count) if distance is None else f_test(distance / count, count, freedom)

    def _pooled_test(self, combinations: Combinations, basis: Basis, freedom: float) -> FTest:
        """The sum of squares that they explain, over what the robust covariance expects of it.

        This inverts no estimate. It is the ANOVA-type statistic of Brunner, Dette and Munk (1997):
        uneven variances take degrees of freedom from both sides of F, as in Box (1954).
        """
        assert self.covariance
        count = len(combinations)
        values = basis.whiten(combinations.apply(self.slopes))
        roots = whiten_rows(basis, combinations.apply(self.covariance.root[1:]))
        variances = times_transposed(roots, roots)
        expected = variances.trace()
        if not expected:
            return FTest(count)
        f_value = float(values @ values / expected)
        p_value = special.fdtrc(*pooled_freedoms(variances, freedom, self.covariance.rank), f_value)
        return FTest(count, f_value, float(p_value))


def pooled_freedoms(variances: AnyRows, freedom: float, rank: int) -> tuple[float, float]:
    """Both sides' degrees of freedom, for a pooled test of values with this covariance."""
    tested = 1 / squared_lengths(variances / variances.trace()).sum()
    evenness = min(1.0, tested / min(len(variances), rank))
    return tested, max(1.0, freedom * evenness)


def t_estimates(values: Floats, errors: Floats, freedom: Floats | float, level: float) -> Estimates:
    """Student's test of each value against zero, and its interval."""
    t_values = values / np.where(errors > 0, errors, np.nan)
    margins = special.stdtrit(freedom, (1 + level) / 2) * errors
    return Estimates(
        values=values,
        std_errors=errors,
        p_values=2 * special.stdtr(freedom, -np.abs(t_values)),
        lows=values - margins,
        highs=values + margins,
        freedoms=np.full(len(values), freedom, np.float64),
    )


def may_invert(count: int, freedom: float) -> bool:
    """Whether an adjusted test of so many combinations is Wald's, and not the pooled one."""
    return count == 1 or freedom >= FREEDOM_TO_INVERT * count


def squared_distance(
    combinations: Combinations, slopes: Floats, covariance: Covariance
) -> float | None:
    """bᵀ V⁻¹ b, or None if V is singular. With the bread as V, it is a sum of squares."""
    basis = orthonormal_basis(combinations.root_of(covariance.root))
    if basis is None:
        return None
    whitened = basis.whiten(combinations.apply(slopes))
    return float(whitened @ whitened)


def f_test(f_value: float, tested: int, residual: float) -> FTest:
    """The upper tail of F, with so many degrees of freedom tested and so many left."""
    return FTest(tested, f_value, float(special.fdtrc(tested, residual, f_value)))
