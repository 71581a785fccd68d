"""The search for the S estimate, among rows that are held in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.s_estimate.levels import Categories
from leastwise.solvers.robust.s_estimate.points import Balance, Points
from leastwise.solvers.robust.s_estimate.refining import Fits, settled
from leastwise.solvers.robust.s_estimate.regions import nearest_half, regions
from leastwise.solvers.robust.s_estimate.sample import Sample, thinned
from leastwise.solvers.robust.s_estimate.starts import affordable, rough_fits
from leastwise.solvers.robust.scales import median_of
from leastwise.solvers.trimmed import central_rows

SCREENING_ROWS = 400  # on which the many starts are tried, and besides:
SCREENING_ROWS_PER_COLUMN = 5
MOST_FINALISTS = 12
FEWEST_FINALISTS = 2
FINALIST_BUDGET = 2_000_000  # multiplications in one step
ROUGHLY_SETTLED = 1e-4  # the fall in the scale in one step, while levels may yet be moved
MOST_ROUNDS = 8  # of placing the levels and refining the fit
MANY_LEVELS = 40  # past this, no subset has a sound row of each: only M-S starts are tried
SWEPT_STARTS = 2
FAR_WEIGHT = 1e-3  # of a row that is far in its numeric columns, in its level's median
ROUNDING = 256 * EPSILON  # of a usual target: a smaller scale comes from the arithmetic


class Candidate(NamedTuple):
    """A local minimum of the scale."""

    point: Floats  # in the basis' coordinates
    scale: float


class Search:
    """Fast-S, with M-S starts and a search of each level where there are categories."""

    def __init__(
        self, sample: Sample, categories: Categories, basis: Basis, observations: float
    ) -> None:
        self.basis = basis
        self.categories = categories
        is_numeric = ~self.categories.is_level
        centred = sample.block.features(basis.columns) - basis.origin
        targets = sample.block.targets[:, 0].astype(np.float64)

        # Sets of rows that may be free of outliers, judged by the numeric columns.
        varying = centred[:, is_numeric]
        self.nearest = nearest_half(varying)
        self.central = central_rows(varying, fewest=len(centred) // 2 + 1)
        self.regions = np.vstack([self.central, regions(varying, targets)])

        if basis.intercept:
            centred = np.column_stack([centred, np.ones(len(centred))])
            is_numeric = np.append(is_numeric, True)
        columns = centred * sample.roots[:, None]
        self.is_numeric = is_numeric
        self.numeric = columns[:, is_numeric]
        self.balance = Balance.of(columns)
        self.points = Points(
            basis=columns @ self.balance.to_slopes,
            targets=(targets - basis.target_origin) * sample.roots,
            counts=sample.counts,
            loss_share=loss_share(observations, basis.size),
            least_scale=_least_scale(targets * sample.roots),
        )

    def candidates(self, seed: int) -> list[Candidate]:
        """The distinct minima that the best starts lead to, the least first."""
        fits = _finalists(self.points, self._starts(seed))
        if self.categories.runs:
            fits = self._with_levels_placed(fits)
        fits = _finalists(self.points, settled(self.points, fits))
        slopes = fits.coefficients @ self.balance.to_slopes.T
        return [
            Candidate(point=as_point(one, self.basis), scale=float(scale))
            for one, scale in zip(slopes, fits.scales, strict=True)
        ]

    def _starts(self, seed: int) -> Fits:
        swept = self._swept_starts(seed) if self.categories.runs else None
        if swept is not None and self.categories.is_level.sum() > MANY_LEVELS:
            return Fits.ranked(self.points, swept)
        by_level = SCREENING_ROWS_PER_COLUMN * self.categories.shares(self.points.counts)
        return self._rough_fits(self.points, seed, known=swept, more_chances=by_level)

    def _rough_fits(
        self,
        points: Points,
        seed: int,
        known: Floats | None = None,
        more_chances: Floats | float = 0.0,
    ) -> Fits:
        """From many starts, which are tried on a few of the rows."""
        size = SCREENING_ROWS + SCREENING_ROWS_PER_COLUMN * points.width
        if len(points) <= 2 * size:
            return rough_fits(points, self.regions, seed, known)
        rows, counts = thinned(points.counts, size * points.shares + more_chances, seed)
        some = points.take(rows, counts)
        fits = rough_fits(some, self.regions[:, rows], seed, known)
        return Fits.ranked(points, fits.coefficients, near=fits.scales)

    def _swept_starts(self, seed: int) -> Floats:
        """M-S starts (Maronna and Yohai, 2000): levels by medians, and slopes from what is left."""
        points = self.points
        starts = []
        best = np.zeros(self.numeric.shape[1])
        for is_near in (self.nearest, self.central):
            counts = points.counts * np.where(is_near, 1.0, FAR_WEIGHT)
            found = self._slopes_within_levels(best, counts, seed)
            best = found[0]
            for slopes in found:
                residuals = points.targets - self.numeric @ slopes
                start, _ = self.categories.to_medians(residuals, counts)
                start[self.is_numeric] += slopes
                starts.append(start)
        return np.array(starts) @ self.balance.from_slopes.T

    def _slopes_within_levels(self, guess: Floats, counts: Floats, seed: int) -> Floats:
        """The best few for the numeric columns, once every level's medians are taken out."""
        varying = len(guess) - self.basis.intercept
        if not varying:
            return guess[None]
        swept = self.numeric.copy()
        for column in swept.T[:varying]:
            column[:] = self.categories.to_medians(column, counts)[1]
        _, left = self.categories.to_medians(self.points.targets - self.numeric @ guess, counts)
        to_slopes = Balance.of(swept).to_slopes
        within = replace(self.points, basis=swept @ to_slopes, targets=left)
        best = self._rough_fits(within, seed).best(SWEPT_STARTS)
        return guess + best.coefficients @ to_slopes.T

    def _with_levels_placed(self, fits: Fits) -> Fits:
        """Refined in turn level by level and as a whole, until no level has a better place."""
        points = self.points
        for done in range(MOST_ROUNDS):
            pairs = zip(points.residuals(fits.coefficients), fits.scales, strict=True)
            changes = np.array(
                [self.categories.to_best_places(one, points.counts, scale) for one, scale in pairs]
            )
            if done and not changes.any():
                break
            placed = fits.coefficients + changes @ self.balance.from_slopes.T
            fits = settled(points, Fits.ranked(points, placed, fits.scales), ROUGHLY_SETTLED)
            fits = fits.best(max(len(fits.scales) // 2, 1), apart=ROUGHLY_SETTLED)
        return fits


def as_point(slopes: Floats, basis: Basis) -> Floats:
    """Slopes on the shifted columns, and then any constant, in the basis' coordinates."""
    if basis.root is None:
        return slopes
    count = len(basis.columns)
    return np.append(np.linalg.solve(basis.root, slopes[:count]), slopes[count:])


def loss_share(observations: float, coefficients: int) -> float:
    """The mean loss at the right scale: a half, less a share for the coefficients, as in R."""
    return (1 - coefficients / observations) / 2


def _finalists(points: Points, fits: Fits) -> Fits:
    return fits.best(affordable(points, FINALIST_BUDGET, FEWEST_FINALISTS, MOST_FINALISTS))


def _least_scale(targets: Floats) -> float:
    sizes = np.abs(targets[targets != 0])
    return ROUNDING * median_of(sizes, None) if len(sizes) else ROUNDING
