"""A penalised fit at many strengths, and the choice among them by cross-validation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.penalty import Normalised, Penalty
from leastwise.core.wide import WideMoments
from leastwise.solvers.direct import solve_direct
from leastwise.solvers.spectral import Spectrum

MOST_SWEEPS = 10_000
SHORT_GAP = 1e-10


@dataclass(frozen=True, slots=True)
class Path:
    """A row for each strength."""

    slopes: Floats
    intercepts: Floats
    gaps: Floats  # bounds on the distance from the optimum, as a share of the target's variance
    sweeps: Integers

    def shortfall(self) -> str | None:
        if self.gaps.max() <= SHORT_GAP:
            return None
        return (
            f"Coordinate descent stopped after {self.sweeps.max():,} sweeps, short of the optimum by up to "
            f"{self.gaps.max():.1e} of the target's variance. Use a stronger penalty, or allow more sweeps."
        )


def solve_path(
    moments: Any, penalty: Penalty, strengths: Floats, most_sweeps: int = MOST_SWEEPS
) -> Path:
    """The strengths run from strongest to weakest."""
    problem, zeros = Normalised(moments, penalty), np.zeros(len(strengths))
    if not (penalty.l1_ratio or penalty.positive) and np.all(penalty.factors):
        return Path(
            *problem.to_own_units(Spectrum.of(problem).coefficients(strengths)),
            zeros,
            zeros.astype(int),
        )
    from leastwise.solvers.coordinate import coordinate_descent

    coefficients, gaps, sweeps = coordinate_descent(problem, strengths, most_sweeps)
    return Path(*problem.to_own_units(coefficients), gaps, sweeps)


def solve_at(
    moments: Any, penalty: Penalty, strength: float, most_sweeps: int = MOST_SWEEPS
) -> Path:
    """One solution. With more columns than rows, it is reached fastest by way of stronger penalties."""
    strengths = np.array([float(strength)])
    if (
        penalty.l1_ratio
        and moments.width > moments.rows
        and 0 < strength < (top := strongest(moments, penalty))
    ):
        strengths = np.geomspace(top, strength, min(40, 2 + int(8 * math.log10(top / strength))))
    path = solve_path(moments, penalty, strengths, most_sweeps)
    path = Path(
        path.slopes[-1:], path.intercepts[-1:], path.gaps[-1:], path.sweeps.max(keepdims=True)
    )
    return (
        path if strength or isinstance(moments, WideMoments) else _polished(moments, penalty, path)
    )


def _polished(moments: Any, penalty: Penalty, path: Path, may_retry: bool = True) -> Path:
    """With no penalty, the nonzero slopes are plain least squares, which the direct solver gets to every digit."""
    used = np.flatnonzero(path.slopes[0])
    exact = solve_direct(moments.select([*used, moments.width - 1]), np.zeros(1), penalty.intercept)
    if may_retry and exact.rank != len(
        used
    ):  # of the many answers, a vanishing ridge picks the shortest
        ridge = Penalty(0.0, False, penalty.intercept, penalty.positive)
        slight = 1e-7 * moments.deviations[used].min(keepdims=True) ** 2
        return _polished(moments, penalty, solve_path(moments, ridge, slight), may_retry=False)
    if penalty.positive and (exact.slopes < 0).any():
        return path
    slopes = np.zeros_like(path.slopes)
    slopes[0, used] = exact.slopes[:, 0]
    return replace(path, slopes=slopes, intercepts=exact.intercepts)


def strongest(moments: Any, penalty: Penalty) -> float:
    """The weakest strength that keeps every penalised slope at zero."""
    from leastwise.solvers.coordinate import coordinate_descent, correlations_left

    problem = Normalised(moments, penalty)
    free = (
        np.zeros((1, len(problem.l1)))
        if np.all(penalty.factors)
        else coordinate_descent(problem, np.array([1e100]), MOST_SWEEPS)[0]
    )
    used, penalised = np.flatnonzero(free), problem.l1 > 0
    left = correlations_left(problem, used, free[:, used])[0, penalised]
    return float(
        ((left if penalty.positive else np.abs(left)) / problem.l1[penalised]).max(initial=0)
    )


def iterated_paths(block: Block, intercept: bool, alphas: Floats) -> list[Path]:
    """Ridge on sparse rows, for each target, with each solution started from the last."""
    from leastwise.solvers.iterative import RowSystem

    system, paths = RowSystem(block, intercept), []
    for target in range(block.target_count):
        found: list[Any] = []
        for alpha in alphas:
            found.append(system.solve(target, alpha, found[-1][0] if found else None))
        slopes, intercepts, steps, converged = map(np.array, zip(*found, strict=True))
        paths.append(Path(slopes, intercepts, 1.0 - converged, steps))
    return paths


def held_out_errors(path: Path, held: Any) -> Floats:
    """The mean squared error at each strength."""
    return held.squared_errors(path.slopes, path.intercepts) / held.total_weight


class Curve(NamedTuple):
    """Held-out mean squared error against strength."""

    errors: Floats
    standard_errors: Floats

    @classmethod
    def over(cls, folds: Iterable[tuple[Floats, float]]) -> "Curve":
        """From each fold's errors and weight, as glmnet pools them."""
        errors, weights = map(np.array, zip(*folds, strict=True))
        mean = np.average(errors, axis=0, weights=weights)
        spread = np.average((errors - mean) ** 2, axis=0, weights=weights)
        return cls(mean, np.sqrt(spread / max(1, len(weights) - 1)))

    def choice(self, within_one_error: bool) -> int:
        """The minimum or, by the one-standard-error rule, the strongest penalty that is as good within the noise."""
        best = int(self.errors.argmin())
        return int(
            (
                self.errors <= self.errors[best] + within_one_error * self.standard_errors[best]
            ).argmax()
        )
