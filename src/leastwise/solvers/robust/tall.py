"""Huber's fit of many rows, in three passes.

A sample's fit is improved by one of Newton's steps on all the rows. Few of them can then change
side, of a corner of the loss or of the median size. The second pass keeps those and sums the rest,
which leaves a small problem. The third checks that no row moved far enough to matter, so that the
answer is exact. Portnoy and Koenker (1997) do the like for quantiles.
"""

from dataclasses import dataclass, replace
from functools import partial

from leastwise.core.arrays import Floats
from leastwise.core.losses import NORMAL_MEDIAN
from leastwise.solvers.robust.newton import LEAST_DAMPING, Minimum, minimise
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.scale_search import Found, ScaleSearch
from leastwise.solvers.robust.settled import Settled
from leastwise.solvers.robust.sides import Edges, sort_by_side
from leastwise.solvers.robust.stretches import HELD_CELLS, StreamedRows, Stretch

# The first fit is of so many rows for each coefficient, which leaves it a twentieth of a scale out.
ROWS_PER_COEFFICIENT = 500
TALL_FROM_ROWS = 20_000  # fewer are as quickly fitted whole
TALL_FROM_SAMPLES = 4  # likewise, counted in such samples
SCALE_ROWS = 50_000  # give the scale to half a percent

SAMPLE_TOLERANCE = 0.02  # no finer than the sample is like the whole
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
    """Enough rows for the first fit, and for the scale."""
    return rows.sample(max(SCALE_ROWS, ROWS_PER_COEFFICIENT * rows.basis.size))


@dataclass(frozen=True, slots=True)
class TallProblem:
    objective: Objective
    search: ScaleSearch
    sample: Stretch
    rows: StreamedRows

    def solve(self, point: Floats, scale: float) -> Found:
        """The exact answer or, with `converged` false, a good start from which to search for it."""
        found = self._fit_of_sample(point, scale)
        if not found.scale:
            return Found(point, scale, steps=0, converged=False)
        margin = min(MARGIN, HELD_CELLS / (KEPT_PER_MARGIN * self.rows.basis.rows * len(point)))
        found = found._replace(converged=False)
        for attempt in range(ATTEMPTS):
            minimum = self._minimum_near(found, is_first=attempt == 0)
            found = self._rescaled(found, minimum, by_sample=attempt == 0 and margin == MARGIN)
            reduced = self._reduced(found, margin)
            if reduced is None:
                break
            exact = self.search.run(reduced, found.point, found.scale)
            if exact.converged and self._is_within(margin, found, exact):
                return exact._replace(steps=found.steps + exact.steps)
        return found

    def _on(self, sample: Stretch) -> Objective:
        """The objective of a sample, with its share of the penalty."""
        ridge = self.objective.ridge
        if ridge is not None:
            ridge = ridge * (sample.observations / self.search.observations)
        return replace(self.objective, rows=sample, ridge=ridge)

    def _fit_of_sample(self, point: Floats, scale: float) -> Found:
        fewer = self.sample.thinned(ROWS_PER_COEFFICIENT * len(point))
        rough = replace(self.search, observations=fewer.observations, tolerance=SAMPLE_TOLERANCE)
        return rough.run(self._on(fewer), point, scale)

    def _minimum_near(self, found: Found, *, is_first: bool) -> Minimum:
        """Of all the rows, roughly, at this scale. From the sample's fit, one step usually does."""
        descend = partial(
            minimise,
            point=found.point,
            scale=found.scale,
            damping=LEAST_DAMPING,
            observations=self.search.observations,
            rounding=self.search.rounding.of_residual(found.point),
        )
        if is_first and (summed := self._reduced(found, margin=0.0)):
            minimum = descend(summed, tolerance=SHORT_STEP, most_steps=1)
            if minimum.converged:
                return minimum
        return descend(self.objective, tolerance=STEP_TOLERANCE)

    def _rescaled(self, found: Found, minimum: Minimum, *, by_sample: bool) -> Found:
        """The minimum, moved to the scale of its own residuals."""
        measured = self._on(self.sample) if by_sample else self.objective
        scale = self.search.rule(measured, minimum.point, found.scale) or found.scale
        point = minimum.point + (scale - found.scale) * minimum.tangent
        return Found(point, scale, steps=found.steps + 1, converged=False)

    def _reduced(self, found: Found, margin: float) -> Objective | None:
        """The objective with most rows summed. None if too many are left."""
        tuning = self.objective.loss.tuning
        places = (NORMAL_MEDIAN - margin, NORMAL_MEDIAN + margin, tuning - margin, tuning + margin)
        edges = Edges(*(place * found.scale for place in places))
        kept, sums = sort_by_side(self.rows, found.point, edges)
        if kept is None:
            return None
        return replace(self.objective, rows=Stretch.join(kept), settled=Settled(sums, found.point))

    def _is_within(self, margin: float, before: Found, after: Found) -> bool:
        """Whether every summed row must have kept its side."""
        step = after.point - before.point
        corner_move = self.objective.loss.tuning * abs(after.scale - before.scale)
        room = margin * before.scale - corner_move
        return room > 0 and self.rows.furthest_move(step) < room
