"""From the moments of a table's slots to a line through them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.doubled import rounded
from leastwise.core.factorisation import Factorisation, factorise, standardised_ridge
from leastwise.core.moments import Moments
from leastwise.errors import OptionError
from leastwise.options import ModelOptions
from leastwise.stats.scores import Line
from leastwise.tables.dataset import Learned
from leastwise.tables.design import coded_slots


class Estimate(NamedTuple):
    line: Line
    slots: list[int]  # those with a coefficient
    moments: Moments  # of those slots and the target
    factorisation: Factorisation
    sizes: Floats  # of every slot
    strength: float


def check_penalty(options: ModelOptions) -> None:
    if (options.penalty is None) != (options.strength is None):
        raise OptionError("--penalty and --strength go together.")


@dataclass(frozen=True)
class Problem:
    learned: Learned
    intercept: bool
    options: ModelOptions

    @property
    def baselines(self) -> dict[str, str]:
        return {} if self.options.penalty else self.learned.baselines

    @cached_property
    def _coded(self) -> list[int]:
        return coded_slots(self.learned.encoding, self.intercept, self.baselines)

    def solve(self, training: Moments, residuals: bool = False) -> Estimate:
        sizes = self._sizes(training)
        slots = [slot for slot in self._coded if sizes[slot]]
        moments, strength = training.select([*slots, training.width - 1]), self.options.strength or 0.0
        ridge = standardised_ridge(moments, strength)
        fit = factorise(moments if self.intercept else moments.about_zero(), 1, ridge, residuals=residuals)
        line = self.line(slots, fit.slopes[:, 0], float(fit.intercepts[0]), sizes)
        return Estimate(line, slots, moments, fit, sizes, strength)

    def as_seen_by(self, estimate: Estimate, held: Moments) -> Moments:
        """Held-out moments in the estimate's own columns. A new level counts as the mix of levels that trained."""
        columns = [*estimate.slots, held.width - 1]
        if not held.error[:-1][estimate.line.unseen].any():
            return held.select(columns)
        mixing = np.eye(held.width)
        for owned in self._categorical_slots:
            if (sizes := estimate.sizes[owned]).any():
                mixing[owned, owned][sizes == 0] = sizes / sizes.sum()
        mixing, seen = mixing[:, columns], held.select(columns)
        offset = rounded(held.offset) @ mixing  # the origin of a sparse column is zero
        return replace(seen, offset=offset, cross=mixing.T @ rounded(held.cross) @ mixing, weight=held.total_weight)

    @property
    def _categorical_slots(self) -> list[slice]:
        return [slice(slots.start, slots.stop) for slots in self.learned.encoding.slots if len(slots) > 1]

    def _sizes(self, training: Moments) -> Floats:
        """Each slot's sum of squares, which for a level is its weight. A numeric slot is never empty."""
        sizes = (training.sums_of_squares + training.total_weight * rounded(training.mean) ** 2)[:-1]
        sizes[[slots.start for slots in self.learned.encoding.slots if len(slots) == 1]] = 1.0
        return sizes

    def line(self, slots: list[int], slopes: Floats, intercept: float, sizes: Floats) -> Line:
        """A level that the training rows lack gets its term's mean effect, so that every row can be scored."""
        everywhere, unseen = np.zeros(len(sizes)), sizes == 0
        everywhere[slots] = slopes
        for owned in self._categorical_slots:
            if sizes[owned].any():
                everywhere[owned][unseen[owned]] = np.average(everywhere[owned], weights=sizes[owned])
        return Line(everywhere, intercept, unseen)
