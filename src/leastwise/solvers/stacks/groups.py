"""A least-squares fit for every group: one pass, and others for doubtful groups and residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.stacks.moments import StackedMoments, check_size, means_of
from leastwise.core.stacks.piles import GroupedRows, GroupSums, Piling, Summation, share_out
from leastwise.solvers.kernels.small_fits import new_table
from leastwise.solvers.kernels.stacks import factor_cells, solve_stack, unpack_factors
from leastwise.solvers.stacks.factors import Factors
from leastwise.solvers.stacks.fits import Settings, SmallFits, Status
from leastwise.solvers.stacks.robust import Influences, NoiseEvidence, pull_units


class _Solved(NamedTuple):
    fits: SmallFits
    factors: Floats  # a row of cells for each group
    precision: Floats  # the relative rounding of each column


class FactorisedFits(NamedTuple):
    """Every group's fit, and what it takes to predict from it."""

    fits: SmallFits
    factors: Factors
    precision: Floats  # the relative rounding of each feature
    classical_errors: Floats | None = None  # if those of the fits are robust
    evidence: NoiseEvidence | None = None  # if the errors are yet to be chosen


@dataclass(frozen=True, kw_only=True)
class GroupsProblem:
    """In each group, minimise RSS + Σ ridge · slope², with features standardised in that group."""

    group_count: int
    features: tuple[int, ...]  # the columns of the blocks that get a slope
    intercept: bool = True
    centres_total: bool = False  # so that R² is about the mean, even with no intercept
    by_frequency: bool = False
    ridge: Floats | float = 0.0  # the strength, for all features or for each
    errors: str = "classical"  # or "hc0" to "hc3", or "auto" for the evidence to choose by
    threads: int | None = None

    def factorise(self, rows: GroupedRows, stack: GroupSums | None = None) -> FactorisedFits:
        """A fit for each code from zero up to the count of groups. None is left DOUBTFUL.

        `stack` has the rows' moments, if they have been summed already.
        """
        check_size(self.group_count, self._width)
        solved, means = self._solve_coarsely(rows, stack)
        if len(means):
            self._settle_doubts(rows, solved, means)

        fits = solved.fits
        classical_errors = None
        evidence = None
        if self._needs_residuals:
            influences = self._influences(solved)
            sums = self._read(rows, influences, self.group_count).sums
            if self.errors == "auto":
                evidence = influences.evidence(sums, fits)
            else:
                classical_errors = fits.std_errors
                fits = fits._replace(std_errors=influences.std_errors(sums, fits))
        return FactorisedFits(
            fits=fits,
            factors=unpack_factors(solved.factors, self._width, fits.weights, self.intercept),
            precision=solved.precision[:-1],
            classical_errors=classical_errors,
            evidence=evidence,
        )

    @property
    def _width(self) -> int:
        return len(self.features) + 1

    @property
    def _strengths(self) -> Floats:
        return np.full(len(self.features), self.ridge, float)

    @property
    def _needs_residuals(self) -> bool:
        """A penalised fit has no errors."""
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
        solved.factors[doubtful] = settled.factors

    def _influences(self, solved: _Solved) -> Influences:
        is_auto = self.errors == "auto"
        return Influences(
            kind="hc3" if is_auto else self.errors,
            width=self._width,
            factors=solved.factors,
            by_frequency=self.by_frequency,
            pull_units=pull_units(solved.fits, self._width) if is_auto else None,
        )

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
        factors = np.empty((count, factor_cells(self._width)))

        def solve(groups: range) -> None:
            table = new_table(stack.precision, strengths)
            low = np.zeros_like(table) if precise else None
            solve_stack(stack.sums, groups.start, groups.stop, table, low, settings, fits, factors)

        share_out(solve, count, stack.sums.size, self.threads)
        return _Solved(fits=fits, factors=factors, precision=stack.precision)
