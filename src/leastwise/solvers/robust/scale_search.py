"""The scale at which the fit's own residuals have that scale.

Reweighting fits and measures in turn, and nears that scale ever more slowly. Here it is the root
of `measured − scale`, found by secants. For Huber's loss that function is straight between the
scales at which a row changes side, so the last secant is exact.

The fit at a scale that is about to be left need not be exact. So a rough approach comes first, with
one or two of Newton's steps at each scale. It only supplies the start of the exact search.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from leastwise.core.arrays import Floats
from leastwise.solvers.robust.newton import LEAST_DAMPING, TOLERANCE, minimise
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.rounding import Rounding
from leastwise.solvers.robust.scales import ScaleRule

# A secant may pass over the root that reweighting would reach. So it changes the scale by no more
# than a factor, which is the square of the last one, within these bounds.
LEAST_REACH = 2.0
MOST_REACH = 1000.0

# In the approach, a fit ends with a step that is no longer than the last change of scale.
LONGEST_LAST_STEP = 0.03  # in scales: what a longer one leaves could mislead the secant
NEAR_ENOUGH = 1e-4  # after a smaller relative change of scale, an exact fit is about as quick
MOST_ROUGH_SCALES = 8  # five are usual


class Found(NamedTuple):
    point: Floats
    scale: float
    steps: int
    converged: bool


class Trial(NamedTuple):
    scale: float
    excess: float  # of the measured scale


class _Start(NamedTuple):
    """Where to look next, and what is known so far."""

    point: Floats
    scale: float
    last: Trial | None = None
    steps: int = 0


@dataclass(frozen=True, slots=True)
class ScaleSearch:
    rule: ScaleRule
    observations: float
    rounding: Rounding
    most_steps: int
    tolerance: float = TOLERANCE  # of the scale and of the fitted values, in scales

    def run(self, objective: Objective, point: Floats, scale: float) -> Found:
        """From a point and a positive scale. The scale found is 0 if most rows fit exactly."""
        return self._search(objective, self._approach(objective, _Start(point, scale)))

    def _approach(self, objective: Objective, start: _Start) -> _Start:
        """Follow the secants through rough fits, for as long as those near the root."""
        change = math.inf
        most_steps = min(MOST_ROUGH_SCALES, self.most_steps // 2)
        while start.steps < most_steps and change > max(NEAR_ENOUGH, self.tolerance):
            point, scale, last, steps = start
            minimum = minimise(
                objective,
                point,
                scale,
                damping=LEAST_DAMPING,
                observations=self.observations,
                rounding=self.rounding.of_residual(point),
                tolerance=min(change, LONGEST_LAST_STEP),
            )
            trial = Trial(scale=scale, excess=self.rule(objective, minimum.point, scale) - scale)
            is_nearing = abs(trial.excess) < (abs(last.excess) if last else math.inf)
            next_scale = _next_scale(trial, last, 0.0, math.inf)
            if not (is_nearing and next_scale > self.rounding.least_scale(minimum.point)):
                return start._replace(last=None)
            point = minimum.point + (next_scale - scale) * minimum.tangent
            start = _Start(point, next_scale, last=trial, steps=steps + 1)
            change = abs(next_scale / scale - 1)
        return start

    def _search(self, objective: Objective, start: _Start) -> Found:
        """Close in on the root through exact fits, which alone can bracket it."""
        point, scale, last, rough_steps = start
        low = 0.0
        high = math.inf
        damping = LEAST_DAMPING
        for steps in range(rough_steps + 1, self.most_steps + 1):
            error = self.rounding.of_residual(point)
            minimum = minimise(
                objective,
                point,
                scale,
                damping=damping,
                observations=self.observations,
                rounding=error,
                tolerance=self.tolerance,
            )
            point = minimum.point
            damping = minimum.damping
            if not minimum.converged:
                return Found(point, scale, steps, converged=False)

            trial = Trial(scale=scale, excess=self.rule(objective, point, scale) - scale)
            if math.isnan(trial.excess):
                return Found(point, scale, steps, converged=False)
            least = self.rounding.least_scale(point)
            if scale <= least and trial.excess <= error:
                return Found(point - scale * minimum.tangent, 0.0, steps, converged=True)
            if trial.excess > 0:
                low = scale
            else:
                high = scale
            precision = self.tolerance * scale + (error if scale > least else 0.0)
            if min(abs(trial.excess), high - low) <= precision:
                return Found(point, scale, steps, converged=True)

            scale = max(_next_scale(trial, last, low, high), least / 2)
            point = point + (scale - trial.scale) * minimum.tangent
            last = trial
        return Found(point, scale, self.most_steps, converged=False)


def _next_scale(trial: Trial, last: Trial | None, low: float, high: float) -> float:
    """The secant's root where that can be trusted. The true root is between `low` and `high`."""
    measured = trial.scale + trial.excess
    if last is None or last.scale == trial.scale:
        return measured
    slope = (trial.excess - last.excess) / (trial.scale - last.scale)
    # A secant that does not fall has no root on the side that the excess points to.
    root = trial.scale - trial.excess / slope if slope < 0 else trial.excess * math.inf
    if low > 0 and high < math.inf:
        is_nearing = abs(trial.excess) < abs(last.excess) / 2
        return root if low < root < high and is_nearing else math.sqrt(low) * math.sqrt(high)

    change = max(trial.scale / last.scale, last.scale / trial.scale)
    reach = max(LEAST_REACH, min(change, math.sqrt(MOST_REACH)) ** 2)
    lowest = min(measured, trial.scale / reach)
    highest = max(measured, trial.scale * reach)
    return min(max(root, lowest), highest)
