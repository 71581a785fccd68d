"""Curves that a power or a logarithm cannot follow: a spline, or a wider poly or spline.

Each takes the place of a term that it spans, so it is tested by the columns that it adds.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.bases.columns import Basis, NaturalSpline, straight_line
from leastwise.design.bases.learners import PolynomialLearner, Unlearnable, spline_through
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Step
from leastwise.diagnostics.candidate_terms import Candidate, MainEffect, strongest
from leastwise.support.wording import quoted

MOST_WIDENED = 8  # the terms with the largest effects; it bounds the cost
FIRST_SPLINE = 4  # columns. Doubling them keeps the knots, and adds one between each two
WIDEST_SPLINE = 16
FURTHER_DEGREES = 2  # of a poly: one odd and one even
HIGHEST_DEGREE = 6
VALUES_PER_COLUMN = 3  # with fewer distinct values, the curve would just join their means
LEAST_GAP = 1e-9  # of a deviation, since values that are recovered from a basis are rounded


def wider_bases(effects: list[MainEffect], design: Design) -> list[Candidate]:
    """None without an intercept, since a basis spans the term that it replaces only with one."""
    if not design.intercept:
        return []
    # A product would be left without its lower term.
    in_products = {factor for term in design.encoding.terms if len(term) > 1 for factor in term}
    numbers = [one for one in effects if not one.is_category and one.factor not in in_products]
    candidates = (_wider(one) for one in strongest(numbers, MOST_WIDENED))
    return [candidate for candidate in candidates if candidate]


def _wider(effect: MainEffect) -> Candidate | None:
    factor = effect.factor
    inner = factor
    values = effect.values[0]
    if factor.basis:
        inner = factor.inner
        constant, multiples = straight_line(factor.basis)
        values = constant + multiples @ effect.values
    step = _wider_step(factor)
    if step is None:
        return None
    added = _added_by(step, values, effect)
    if added is None:
        return None
    wider = inner.then(step)
    how = "curved" if factor.width == 1 else f"more curved than {factor.name()} allows"
    return Candidate(
        term=wider.name(in_formula=True),
        claim=f"The relation with {quoted(inner.name())} is {how}",
        columns=inner.columns,
        values=added,
        replaces=(factor, wider),
    )


def _wider_step(factor: Factor) -> Step | None:
    if factor.width == 1:
        return Step("spline", float(FIRST_SPLINE))
    step = factor.steps[-1]
    if step.function == "spline":
        width = 2 * factor.width
        return Step("spline", float(width)) if width <= WIDEST_SPLINE else None
    degree = factor.width + FURTHER_DEGREES
    return replace(step, argument=float(degree), basis=None) if degree <= HIGHEST_DEGREE else None


def _added_by(step: Step, values: Floats, effect: MainEffect) -> Floats | None:
    """A row for each direction that the step adds, as the sampled values foretell its basis."""
    in_order = np.sort(values)
    least_gap = LEAST_GAP * values.std()
    distinct = 1 + np.count_nonzero(np.diff(in_order) > least_gap)
    if distinct < VALUES_PER_COLUMN * step.width:
        return None
    basis: Basis | Unlearnable
    if step.function != "spline":
        learner = PolynomialLearner(step.width)
        basis = learner.conclude(learner.summarise(values, None))
    else:
        ranks = np.arange(step.width + 1) * (len(values) - 1) / step.width
        knots = np.interp(ranks, np.arange(len(values)), in_order)
        present = effect.factor.basis
        if isinstance(present, NaturalSpline):
            knots[:: step.width // (len(present.knots) - 1)] = present.knots
            knots.sort()
        is_tied = np.diff(knots) < least_gap
        if is_tied.any():  # all the rows might then have more ties than a spline can take
            return None
        if effect.factor.width == 1:
            return _bends(values, knots)
        basis = spline_through(knots)
    if isinstance(basis, Unlearnable):
        return None
    return _beyond(basis.columns(values), effect.scaled)


def _bends(values: Floats, knots: Floats) -> Floats:
    """What a natural spline adds to a straight line, as orthonormal rows.

    Every fit tries these, and truncated cubes span them for a fraction of the cost of R's basis.
    """
    span = knots[-1] - knots[0]
    past_knots = np.maximum(values - knots[:-1, None], 0) / span
    cubes = past_knots**2 * past_knots * (span / (knots[-1] - knots[:-1, None]))
    columns = np.vstack([np.ones_like(values), past_knots[0], cubes[:-1] - cubes[-1]])
    return np.linalg.qr(columns.T)[0].T[2:]


def _beyond(columns: Floats, present: Floats) -> Floats:
    """A row for each direction that these columns add to a constant and the `present` rows."""
    centred = columns - columns.mean(axis=0)
    remainders = centred - present.T @ np.linalg.lstsq(present.T, centred)[0]
    _, vectors = np.linalg.eigh(remainders.T @ remainders)
    return vectors[:, len(present) :].T @ remainders.T
