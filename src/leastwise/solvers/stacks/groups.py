"""A least-squares fit for every group: one pass, and another for doubtful groups or HC errors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.stacks.moments import StackedMoments, check_size, means_of
from leastwise.core.stacks.piles import GroupedRows, GroupSums, Piling, Summation, share_out
from leastwise.solvers.kernels.small_fits import new_table
from leastwise.solvers.kernels.stacks import factor_cells, solve_stack, unpack_factors
from leastwise.solvers.stacks.factors import Factors
from leastwise.solvers.stacks.fits import Settings, SmallFits, Status
from leastwise.solvers.stacks.robust import Influences


class _Solved(NamedTuple):
    fits: SmallFits
    factors: Floats  # a row for each group, if they are kept
    precision: Floats  # the relative rounding of each column
    classical_errors: Floats | None = None  # if those of the fits are robust


class FactorisedFits(NamedTuple):
    fits: SmallFits
    factors: Factors
    precision: Floats  # the relative rounding of each feature
    classical_errors: Floats | None = None  # if those of the fits are robust


@dataclass(frozen=True, kw_only=True)
class GroupsProblem:
    """In each group, minimise RSS + Σ ridge · slope², with features standardised in that group."""

    group_count: int
    features: tuple[int, ...]  # the columns of the blocks that get a slope
    intercept: bool = True
    centres_total: bool = False  # so that R² is about the mean, even with no intercept
    by_frequency: bool = False
    ridge: Floats | float = 0.0  # the strength, for all features or for each
    errors: str = "classical"  # or "hc0" to "hc3"; a penalised fit has none
    threads: int | None = None
    keeps_factors: bool = False  # HC errors keep them anyway

    def solve(self, rows: GroupedRows, stack: GroupSums | None = None) -> SmallFits:
        """A fit for each code from zero up to the count of groups. None is left DOUBTFUL.

        `stack` has the rows' moments, if they have been summed already.
        """
        return self._solve(rows, stack).fits

    def factorise(self, rows: GroupedRows, stack: GroupSums | None = None) -> FactorisedFits:
        """The same fits, with what it takes to predict from them."""
        fits, cells, precision, classical = replace(self, keeps_factors=True)._solve(rows, stack)
        factors = unpack_factors(cells, self._width, fits.weights, self.intercept)
        return FactorisedFits(
            fits=fits, factors=factors, precision=precision[:-1], classical_errors=classical
        )

    def _solve(self, rows: GroupedRows, stack: GroupSums | None) -> _Solved:
        check_size(self.group_count, self._width)
        solved, means = self._solve_coarsely(rows, stack)
        if len(means):
            self._settle_doubts(rows, solved, means)
        if not self._is_robust:
            return solved
        influences = Influences(
            kind=self.errors,
            width=self._width,
            factors=solved.factors,
            by_frequency=self.by_frequency,
        )
        sums = self._read(rows, influences, self.group_count).sums
        std_errors = influences.std_errors(sums, solved.fits)
        robust = solved.fits._replace(std_errors=std_errors)
        return solved._replace(fits=robust, classical_errors=solved.fits.std_errors)

    @property
    def _width(self) -> int:
        return len(self.features) + 1

    @property
    def _strengths(self) -> Floats:
        return np.full(len(self.features), self.ridge, float)

    @property
    def _is_robust(self) -> bool:
        return self.errors != "classical" and not self._strengths.any()

    def _solve_coarsely(self, rows: GroupedRows, stack: GroupSums | None) -> tuple[_Solved, Floats]:
        """The fits in float64, and the means of the groups that it leaves in doubt."""
        stack = stack or self._read(rows, StackedMoments(self._width), self.group_count)
        solved = self._solve_stack(stack, precise=False)
        doubtful = np.flatnonzero(solved.fits.statuses == Status.DOUBTFUL)
        return solved, means_of(stack.sums, doubtful, self._width)

    def _settle_doubts(self, rows: GroupedRows, solved: _Solved, means: Floats) -> None:
        """Sum the doubtful groups again in double-double, about their means, and refit them."""
        doubtful = np.flatnonzero(solved.fits.statuses == Status.DOUBTFUL)
        places = None
        if len(doubtful) < self.group_count:
            places = np.full(self.group_count, -1, np.int32)
            places[doubtful] = np.arange(len(doubtful))
        stack = self._read(rows, StackedMoments(self._width, means), len(doubtful), places)
        settled = self._solve_stack(stack, precise=True)
        for figures, settled_figures in zip(solved.fits, settled.fits, strict=True):
            figures[doubtful] = settled_figures
        if len(solved.factors):
            solved.factors[doubtful] = settled.factors

    def _read(
        self, rows: GroupedRows, summation: Summation, count: int, places: Integers | None = None
    ) -> GroupSums:
        piling = Piling(
            summation=summation,
            group_count=count,
            columns=(*self.features, -1),
            places=places,
            threads=self.threads,
        )
        return piling.read(rows)

    def _solve_stack(self, stack: GroupSums, *, precise: bool) -> _Solved:
        count = stack.sums.shape[1]
        strengths = self._strengths
        settings = Settings.of(
            strengths,
            intercept=self.intercept,
            by_frequency=self.by_frequency,
            centres_total=self.centres_total,
        )
        fits = SmallFits.unfilled(count, len(self.features) + self.intercept)
        kept = count if self._is_robust or self.keeps_factors else 0
        factors = np.empty((kept, factor_cells(self._width)))

        def solve(groups: range) -> None:
            table = new_table(stack.precision, strengths)
            low = np.zeros_like(table) if precise else None
            solve_stack(stack.sums, groups.start, groups.stop, table, low, settings, fits, factors)

        share_out(solve, count, stack.sums.size, self.threads)
        return _Solved(fits=fits, factors=factors, precision=stack.precision)
