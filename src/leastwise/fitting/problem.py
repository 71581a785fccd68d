"""From the moments of a table's slots to a line through them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.doubled import rounded
from leastwise.core.factorisation import Factorisation, factorise, is_constant
from leastwise.core.moments import Moments
from leastwise.errors import OptionError
from leastwise.options import FitOptions
from leastwise.stats.scores import Line
from leastwise.tables.dataset import Learned
from leastwise.tables.design import coded_slots


class Estimate(NamedTuple):
    line: Line
    slots: list[int]  # those with a coefficient
    moments: Moments  # of those slots and the target
    factorisation: Factorisation


def check_penalty(options: FitOptions) -> None:
    if (options.penalty is None) != (options.strength is None):
        raise OptionError("--penalty and --strength go together.")


@dataclass(frozen=True)
class Problem:
    learned: Learned
    intercept: bool
    options: FitOptions

    @property
    def baselines(self) -> dict[str, str]:
        return {} if self.options.penalty else self.learned.baselines

    @cached_property
    def _coded(self) -> list[int]:
        return coded_slots(self.learned.encoding, self.intercept, self.baselines)

    def solve(self, training: Moments, residuals: bool = False) -> Estimate:
        sizes = self._sizes(training)
        unseen = sizes == 0
        slots = [slot for slot in self._coded if not unseen[slot]]
        moments = training.select([*slots, training.width - 1])
        ridge = (self.options.strength or 0.0) * (moments.sums_of_squares * ~is_constant(moments))[:-1]
        fit = factorise(moments if self.intercept else moments.about_zero(), 1, ridge, residuals=residuals)
        line = self._line(slots, fit.slopes[:, 0], float(fit.intercepts[0]), sizes, unseen)
        return Estimate(line, slots, moments, fit)

    def _sizes(self, training: Moments) -> Floats:
        """Each slot's sum of squares, which for a level is its weight. A numeric slot is never empty."""
        sizes = (training.sums_of_squares + training.total_weight * rounded(training.mean) ** 2)[:-1]
        sizes[[slots.start for slots in self.learned.encoding.slots if len(slots) == 1]] = 1.0
        return sizes

    def _line(self, slots: list[int], slopes: Floats, intercept: float, sizes: Floats, unseen: Mask) -> Line:
        """A level that the training rows lack gets its term's mean effect, so that every row can be scored."""
        everywhere = np.zeros(len(sizes))
        everywhere[slots] = slopes
        for owned in (slice(r.start, r.stop) for r in self.learned.encoding.slots if len(r) > 1):
            if sizes[owned].any():
                everywhere[owned][unseen[owned]] = np.average(everywhere[owned], weights=sizes[owned])
        return Line(everywhere, intercept, unseen)
