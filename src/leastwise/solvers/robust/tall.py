"""Huber's fit of many rows, in three passes.

A sample's fit is improved by one of Newton's steps on all the rows. Few of them can then change
side, of a corner of the loss or of the median size. The second pass keeps those and sums the rest,
which leaves a small problem. The third checks that no row moved far enough to matter, so that the
answer is exact. Portnoy and Koenker (1997) do the like for quantiles.
"""

from dataclasses import dataclass, replace
from operator import sub

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.losses import NORMAL_MEDIAN
from leastwise.solvers.robust.newton import LEAST_DAMPING, minimise
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.scale_search import Found, ScaleSearch
from leastwise.solvers.robust.settled import Settled, Sums
from leastwise.solvers.robust.sides import Edges, sides_of, sort_by_side
from leastwise.solvers.robust.stretches import HELD_CELLS, StreamedRows, Stretch

# The first fit is of so many rows for each coefficient, which leaves it a twentieth of a scale out.
ROWS_PER_COEFFICIENT = 500
FEWEST_SAMPLED = 4000  # which give the scale to 2%
TALL_FROM_ROWS = 20_000  # fewer are as quickly fitted whole
TALL_FROM_SAMPLES = 4  # likewise, counted in such samples

SAMPLE_TOLERANCE = 0.01  # no finer than the sample is like the whole
SHORT_STEP = 0.2  # in scales: one of Newton's steps that is no longer can be trusted
STEP_TOLERANCE = 1e-3  # of the steps that are taken otherwise
ATTEMPTS = 3  # since each brings the scale nearer

# A row is kept if its size is within this many scales of a corner or of the median.
MARGIN = 0.03
KEPT_PER_MARGIN = 2.5  # the share of rows that this keeps is about so many margins


def is_tall(rows: int, size: int) -> bool:
    """Whether a sample can give a good start for so many coefficients, and fits in memory."""
    sample_rows = ROWS_PER_COEFFICIENT * size
    is_worthwhile = rows >= max(TALL_FROM_ROWS, TALL_FROM_SAMPLES * sample_rows)
    return is_worthwhile and 0 < sample_rows * size <= HELD_CELLS


def sample_of(rows: StreamedRows) -> Stretch:
    """Some rows, which together stand for as many observations as all of them."""
    sample = rows.sample(max(FEWEST_SAMPLED, ROWS_PER_COEFFICIENT * rows.basis.size))
    multiple = rows.basis.observations(rows.by_frequency) / sample.observations
    return replace(sample, counts=sample.counted(np.full(len(sample), multiple)))


@dataclass(frozen=True, slots=True)
class TallProblem:
    objective: Objective
    search: ScaleSearch
    sample: Stretch
    rows: StreamedRows

    def solve(self, point: Floats, scale: float) -> Found:
        """The exact answer or, with `converged` false, a good start from which to search for it."""
        rough = replace(self.search, tolerance=SAMPLE_TOLERANCE)
        of_sample = rough.run(replace(self.objective, rows=self.sample), point, scale)
        if not of_sample.scale:
            return Found(point, scale, steps=0, converged=False)
        margin = min(MARGIN, HELD_CELLS / (KEPT_PER_MARGIN * self.rows.basis.rows * len(point)))
        found = self._after_one_step(of_sample) or self._after_steps(of_sample)
        for attempt in range(ATTEMPTS):
            if attempt or margin < MARGIN:
                found = self._after_steps(found)
            kept, sums = sort_by_side(self.rows, found.point, self._edges(found.scale, margin))
            if kept is None:
                break
            settled = Settled(sums, found.point)
            reduced = replace(self.objective, rows=Stretch.join(kept), settled=settled)
            exact = self.search.run(reduced, found.point, found.scale)
            if exact.converged and self._is_within(margin, found, exact):
                return exact._replace(steps=found.steps + exact.steps)
            if exact.converged and abs(exact.scale - found.scale) < SHORT_STEP * found.scale:
                found = exact._replace(steps=found.steps, converged=False)
        return found

    def _after_one_step(self, found: Found) -> Found | None:
        """From one pass, if Newton's step is short. None if it is not.

        Near this point, all the rows are like the sample plus what their sums exceed its sums by.
        """
        edges = self._edges(found.scale, margin=0.0)
        of_all = sort_by_side(self.rows, found.point, edges).sums
        of_sample = sides_of(found.point, edges, self.sample).sums
        excess = Settled(Sums(*map(sub, of_all, of_sample)), found.point)
        corrected = replace(self.objective, rows=self.sample, settled=excess)
        moved = self._moved(corrected, found, tolerance=SHORT_STEP, most_steps=1)
        if moved is None:
            return None
        search = replace(self.search, tolerance=STEP_TOLERANCE)
        closer = search.run(corrected, moved.point, moved.scale)
        is_better = closer.converged and closer.scale > 0
        return closer._replace(steps=moved.steps, converged=False) if is_better else moved

    def _after_steps(self, found: Found) -> Found:
        """From as many passes as they take, and the exact scale of the residuals."""
        moved = self._moved(self.objective, found, tolerance=STEP_TOLERANCE)
        return moved or found._replace(converged=False)

    def _moved(
        self, objective: Objective, found: Found, *, tolerance: float, most_steps: int | None = None
    ) -> Found | None:
        """To the minimum at this scale, and then to the scale of that minimum's residuals."""
        minimum = minimise(
            objective,
            found.point,
            found.scale,
            damping=LEAST_DAMPING,
            observations=self.search.observations,
            rounding=self.search.rounding.of_residual(found.point),
            tolerance=tolerance,
            most_steps=most_steps,
        )
        scale = self.search.rule(objective, minimum.point, found.scale)
        if not (minimum.converged and scale > 0):
            return None
        point = minimum.point + (scale - found.scale) * minimum.tangent
        return Found(point, scale, steps=found.steps + 1, converged=False)

    def _edges(self, scale: float, margin: float) -> Edges:
        tuning = self.objective.loss.tuning
        return Edges(
            under_median=(NORMAL_MEDIAN - margin) * scale,
            over_median=(NORMAL_MEDIAN + margin) * scale,
            under_corner=(tuning - margin) * scale,
            over_corner=(tuning + margin) * scale,
        )

    def _is_within(self, margin: float, before: Found, after: Found) -> bool:
        """Whether every summed row must have kept its side."""
        step = after.point - before.point
        corner_move = self.objective.loss.tuning * abs(after.scale - before.scale)
        room = margin * before.scale - corner_move
        return room > 0 and self.rows.furthest_move(step) < room
