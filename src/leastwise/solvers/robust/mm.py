"""MM estimation (Yohai, 1987): a bisquare fit at the scale of an S estimate, and downhill of it.

The S estimate withstands half the rows being wild, and the second step makes it 95% as efficient as
least squares on normal noise. The constants are those of R's MASS::rlm(method = "MM").
"""

from dataclasses import dataclass
from operator import add

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.losses import BREAKDOWN_TUNING, Bisquare
from leastwise.core.rows import Rows
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.fit import MOST_SCALES, as_solution, prepare
from leastwise.solvers.robust.newton import minimise
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.rounding import Rounding
from leastwise.solvers.robust.s_estimate.levels import SAME_PLACE, Categories
from leastwise.solvers.robust.s_estimate.points import (
    MOST_SCALE_STEPS,
    SCALE_TOLERANCE,
    newton_scale,
    room_left,
)
from leastwise.solvers.robust.s_estimate.sample import Sample, draw_sample
from leastwise.solvers.robust.s_estimate.search import Candidate, Search, as_point, loss_share
from leastwise.solvers.robust.scale_search import Found, ScaleSearch
from leastwise.solvers.robust.stretches import StreamedRows, Stretch, Stretches
from leastwise.solvers.solution import Solution

SAMPLE_ROWS = 4_000  # for the search, and besides, for each column:
MOST_ROWS_PER_COLUMN = 20
FEWEST_ROWS_PER_COLUMN = 4
SAMPLE_CELLS = 1_000_000  # for those further rows, unless that would leave too few

# With 40% of a level's rows wild, a sample of so many has a wild majority once in 400 times.
ROWS_PER_LEVEL = 200
MOST_LEVEL_ROWS = 400_000  # of all the levels together

NEARLY_AS_GOOD = 1.1  # a sample cannot tell the order of scales within this factor
MOST_REFINED = 3  # on all the rows

# In scales. The last step is still taken. Any finer would be lost in the rounding of a level that
# lies at a code such as 999999999.
TOLERANCE = 1e-6


def solve_mm(
    rows: Rows, basis: Basis, loss: Bisquare, *, by_frequency: bool, seed: int
) -> Solution:
    """The MM fit, and its S scale. A scale of 0 says that it passes through most rows exactly.

    It takes no warm start. The loss has several minima, so a start from a fit to more rows would
    let held-out rows choose among them.
    """
    sample = _search_sample(StreamedRows(rows, basis, by_frequency), seed)
    basis = sample.recentred(basis)
    streamed = StreamedRows(rows, basis, by_frequency)
    stretches, glance = prepare(streamed)
    observations = basis.observations(by_frequency)
    rounding = Rounding.of(glance, basis)
    if observations <= basis.size or not rounding.usual_target:
        exact = Found(basis.point(basis.least_squares), scale=0.0, steps=0, converged=True)
        return as_solution(basis, exact)

    all_rows = _AllRows(streamed, stretches, observations, rounding)
    categories = Categories.of(sample, basis)
    candidates = [Candidate(point=np.zeros(0), scale=rounding.usual_target)]
    if basis.size:
        candidates = Search(sample, categories, basis, observations).candidates(seed)
    start = all_rows.s_estimate(candidates[:1] if sample.is_whole else candidates)
    if categories.runs and not sample.is_whole:
        # The search saw few rows of each level, and may have sided with the wild ones.
        per_level = min(ROWS_PER_LEVEL, MOST_LEVEL_ROWS // basis.size)
        sample = draw_sample(streamed, SAMPLE_ROWS, per_level, seed)
        categories = Categories.of(sample, basis)
        start = all_rows.with_levels_placed(start, sample, categories)
    if not start.scale:
        return rounding.without_dust(as_solution(basis, start))

    found = all_rows.downhill(start, loss)
    return as_solution(basis, all_rows.with_levels_rescued(found, loss, sample, categories))


def _search_sample(rows: StreamedRows, seed: int) -> Sample:
    """The rows on which the S estimate is sought, with as many for each column as fit."""
    affordable = SAMPLE_CELLS // max(rows.basis.size, 1) ** 2
    per_column = min(max(affordable, FEWEST_ROWS_PER_COLUMN), MOST_ROWS_PER_COLUMN)
    return draw_sample(rows, SAMPLE_ROWS, per_column, seed).in_order()


@dataclass(frozen=True, slots=True)
class _AllRows:
    """Takes what the search finds in a sample, and settles it on all the rows."""

    streamed: StreamedRows
    stretches: Stretches
    observations: float
    rounding: Rounding

    def s_estimate(self, candidates: list[Candidate]) -> Found:
        """The least scale that the best few candidates lead to."""
        limit = NEARLY_AS_GOOD * candidates[0].scale
        refined = [self._refined(one) for one in candidates[:MOST_REFINED] if one.scale <= limit]
        return min(refined, key=lambda found: found.scale)

    def with_levels_placed(self, found: Found, sample: Sample, categories: Categories) -> Found:
        """With each level moved to its best place, unless that raises the scale."""
        scale = found.scale or self.rounding.least_scale(found.point)
        move = self.level_move(found.point, scale, sample, categories, least=SAME_PLACE)
        if not move.any():
            return found
        moved = self._refined(Candidate(found.point + move, scale))
        return moved if moved.scale <= found.scale else found

    def with_levels_rescued(
        self, found: Found, loss: Bisquare, sample: Sample, categories: Categories
    ) -> Found:
        """With any level moved to rows that now have no weight, if that lowers the loss.

        The S loss is so narrow that two wild rows of a level, if they agree closely, can outweigh
        four sound ones.
        """
        scale = found.scale * loss.tuning / BREAKDOWN_TUNING  # makes the S loss as wide as this one
        move = self.level_move(found.point, scale, sample, categories, least=BREAKDOWN_TUNING)
        objective = Objective(self.stretches, loss)
        if not move.any() or objective.gain(found.point, found.scale, move) <= 0:
            return found
        return self.downhill(found._replace(point=found.point + move), loss)

    def level_move(
        self, point: Floats, scale: float, sample: Sample, categories: Categories, least: float
    ) -> Floats:
        """The step that takes each level to its best place, if that is `least` scales away."""
        if not categories.runs:
            return np.zeros(len(point))
        residuals = self.streamed.stretch_of(sample.block).residuals(point)
        change = categories.to_best_places(residuals, sample.counts, scale, least)
        return as_point(change, self.streamed.basis)

    def downhill(self, start: Found, loss: Bisquare) -> Found:
        """The nearest minimum of the loss, at the start's scale."""
        minimum = minimise(
            Objective(self.stretches, loss),
            start.point,
            start.scale,
            damping=1.0,
            observations=self.observations,
            rounding=self.rounding.of_residual(start.point),
            tolerance=TOLERANCE,
        )
        converged = start.converged and minimum.converged
        return Found(minimum.point, start.scale, minimum.steps, converged)

    def _refined(self, candidate: Candidate) -> Found:
        search = ScaleSearch(
            rule=self._s_scale,
            observations=self.observations,
            rounding=self.rounding,
            most_steps=MOST_SCALES,
            tolerance=TOLERANCE,
        )
        objective = Objective(self.stretches, Bisquare(BREAKDOWN_TUNING))
        return search.run(objective, candidate.point, candidate.scale)

    def _s_scale(self, objective: Objective, point: Floats, scale: float) -> float:
        """The scale of a point's residuals, as `Points.scales` finds it, from a scale near it."""
        wanted = loss_share(self.observations, len(point))
        least = self.rounding.least_scale(point) / 2

        def measure(stretch: Stretch) -> Floats:
            room = room_left(stretch.residuals(point), scale)
            weights = stretch.counted(room * room)
            return np.array([weights.sum(), weights @ room])

        for _ in range(MOST_SCALE_STEPS):
            mean_squares, mean_cubes = objective.rows.reduce(measure, add) / self.observations
            before = scale
            scale = max(float(newton_scale(scale, mean_squares, mean_cubes, wanted)), least)
            if abs(scale - before) < SCALE_TOLERANCE * before:
                break
        return scale
