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
DISTINCT_DECIMALS = 9  # of a deviation, since values that are recovered from a basis are rounded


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
    distinct = np.unique(np.round((values - values.mean()) / values.std(), DISTINCT_DECIMALS))
    if step is None or len(distinct) < VALUES_PER_COLUMN * step.width:
        return None
    basis = _basis_for(step, values, factor.basis)
    if isinstance(basis, Unlearnable):
        return None
    wider = inner.then(step)
    how = "curved" if factor.width == 1 else f"more curved than {factor.name()} allows"
    return Candidate(
        term=wider.name(in_formula=True),
        claim=f"The relation with {quoted(inner.name())} is {how}",
        columns=inner.columns,
        values=_beyond(basis.columns(values), effect.scaled),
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


def _basis_for(step: Step, values: Floats, present: Basis | None) -> Basis | Unlearnable:
    """As the sampled values foretell it."""
    if step.function != "spline":
        learner = PolynomialLearner(step.width)
        return learner.conclude(learner.summarise(values, None))
    knots = np.quantile(values, np.linspace(0, 1, step.width + 1))
    if isinstance(present, NaturalSpline):
        knots[:: step.width // (len(present.knots) - 1)] = present.knots
        knots.sort()
    is_tied = np.diff(knots) < 10.0**-DISTINCT_DECIMALS * values.std()
    if is_tied.any():  # all the rows might then have more ties than a spline can take
        return Unlearnable(reason="has tied knots", fix="")
    return spline_through(knots)


def _beyond(columns: Floats, present: Floats) -> Floats:
    """A row for each direction that these columns add to a constant and the `present` rows."""
    centred = columns - columns.mean(axis=0)
    remainders = centred - present.T @ np.linalg.lstsq(present.T, centred)[0]
    _, vectors = np.linalg.eigh(remainders.T @ remainders)
    return vectors[:, len(present) :].T @ remainders.T
