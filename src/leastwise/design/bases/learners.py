"""How each basis is learned from the values that it is applied to: as R does, but chunk by chunk.

A learner summarises each chunk's values. From the merged summary it concludes with a basis, or
with another learner if that takes a further pass. Weights here count rows.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.order_statistics import Ranks, Tally
from leastwise.core.quadrature import GaussRule
from leastwise.design.bases.columns import NaturalSpline, Polynomials, Standardisation
from leastwise.support.wording import counted

MOST_TIED_KNOTS = 2  # a third would leave the curve with no slope there, and a fourth with a jump
NUDGE = 1 / 8  # of the way to the next knot: how far R moves one that falls on a boundary


class Unlearnable(NamedTuple):
    """Why the values give no basis."""

    reason: str  # completes "... cannot be fitted: in the training rows, x"
    fix: str


@dataclass(frozen=True, slots=True)
class ScaleLearner:
    """The mean and the standard deviation, with n − 1 as its divisor."""

    def summarise(self, values: Floats, weights: Floats | None) -> GaussRule:
        return GaussRule.of(values, weights, size=2)

    def conclude(self, rule: GaussRule) -> Standardisation | Unlearnable:
        rows = rule.weights.sum()
        if len(rule.points) < 2:
            return Unlearnable(reason="has only one value", fix="Leave it out.")
        if rows <= 1:
            return Unlearnable(reason="counts as one row or less", fix="Check the weights.")
        centres, norms = rule.recurrence()
        deviation = float(norms[1]) * math.sqrt(rows / (rows - 1))
        return Standardisation(mean=float(centres[0]), deviation=deviation)


@dataclass(frozen=True, slots=True)
class PolynomialLearner:
    """Polynomials that are orthogonal over the rows, each with a sum of squares of 1."""

    degree: int

    def summarise(self, values: Floats, weights: Floats | None) -> GaussRule:
        return GaussRule.of(values, weights, size=self.degree + 1)

    def conclude(self, rule: GaussRule) -> Polynomials | Unlearnable:
        if len(rule.points) <= self.degree:
            return _too_few_values(len(rule.points), columns=self.degree)
        centres, norms = rule.recurrence()
        if not norms.all():
            return Unlearnable(reason="is too uneven for that degree", fix="Use a lower one.")
        return Polynomials(
            centres=tuple(centres[:-1].tolist()),
            couplings=(0.0, *norms[1:-1].tolist()),
            norms=tuple(norms.tolist()),
        )


@dataclass(frozen=True, slots=True)
class SplineLearner:
    """Knots at the least and greatest values, and at evenly spaced quantiles (R's type 7)."""

    columns: int
    # After the first pass: where the values on each side of each knot are, and how far it is
    # from the one to the other.
    ranks: Ranks | None = None
    fractions: tuple[float, ...] = ()

    def summarise(self, values: Floats, weights: Floats | None) -> Tally:
        return self.ranks.tally(values, weights) if self.ranks else Tally.of(values, weights)

    def conclude(self, tally: Tally) -> "NaturalSpline | SplineLearner | Unlearnable":
        if self.ranks:
            return self._with(tally.narrow(self.ranks), np.array(self.fractions))
        if not tally.dropped_bits and len(tally.bins) <= self.columns:
            return _too_few_values(len(tally.bins), self.columns)
        rows = tally.weights.sum()
        inner = 1 + (rows - 1) * (np.arange(1, self.columns) * (1 / self.columns))
        places = np.array([0.0, *inner, math.ceil(rows) + 1])  # the ends, whatever their weights
        ranks = np.append(np.floor(places), np.ceil(places)).clip(max=rows)
        return self._with(tally.locate(ranks), places % 1)

    def _with(
        self, ranks: Ranks, fractions: Floats
    ) -> "NaturalSpline | SplineLearner | Unlearnable":
        values = ranks.values()
        if values is None:
            return SplineLearner(self.columns, ranks=ranks, fractions=tuple(fractions.tolist()))
        below, above = values.reshape(2, -1)
        between = (1 - fractions) * below + fractions * above
        return spline_through(between.clip(below, above))


Learner = ScaleLearner | PolynomialLearner | SplineLearner


def spline_through(quantiles: Floats) -> NaturalSpline | Unlearnable:
    """With these as its knots, but for inner ones on a boundary, which move in as R's do."""
    low = quantiles[0]
    high = quantiles[-1]
    inner = quantiles[1:-1].copy()
    for boundary in (low, high):
        is_on_it = inner == boundary
        if is_on_it.any() and not is_on_it.all():
            others = inner[~is_on_it]
            nearest = others.min() if boundary == low else others.max()
            inner[is_on_it] += (nearest - boundary) * NUDGE
    knots = np.array([low, *inner, high])

    places, counts = np.unique(knots, return_counts=True)
    allowed = np.where((places == low) | (places == high), 1, MOST_TIED_KNOTS)
    if (counts > allowed).any():
        values, ties = np.unique(quantiles, return_counts=True)
        at = ties.argmax()
        return Unlearnable(
            reason=f"is {values[at]:g} so often that {ties[at]} knots fall there",
            fix="Use fewer degrees of freedom, or poly().",
        )
    spline = NaturalSpline(tuple(knots.tolist()))
    if not spline.is_in_range:
        return Unlearnable(reason="is too large or too small to cube", fix="Change its units.")
    return spline


def _too_few_values(count: int, columns: int) -> Unlearnable:
    return Unlearnable(
        reason=f"has only {counted(count, 'distinct value')}, and it takes {columns + 1}",
        fix=f"Use {count - 1} in place of {columns}." if count > 1 else "Leave it out.",
    )
