"""The curves and products that a model might lack.

None is a term that the model has, and none comes without its lower terms. So what they add does
not depend on a baseline, on units or on the order of the terms.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Step
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.residuals import Residuals
from leastwise.support.wording import quoted

# These bound the cost. The terms with the largest effects are tried.
MOST_CURVED = 60
MOST_CROSSED = 12  # with each other
MOST_CROSSED_WITH_CATEGORIES = 5
MOST_CATEGORIES = 6
MOST_LEVELS = 12  # of a category; and the most columns that a product of two may add


class Candidate(NamedTuple):
    term: str  # as a formula writes it
    claim: str
    columns: tuple[str, ...]
    values: Floats  # a row for each column that it adds to the model matrix
    replaces: tuple[Factor, Factor] | None = None  # a term that it spans, and the one to put there
    tries: int = 1  # that it counts as, when p-values are corrected for their number


class _Curve(NamedTuple):
    """The fields of a `Candidate` that differ among the curves of one number."""

    term: str
    values: Floats
    tries: int


class MainEffect(NamedTuple):
    """A term of one factor, which is not a power."""

    factor: Factor
    is_category: bool
    effect: float  # the deviation of what it adds to the fitted values
    values: Floats  # a row for each level but one; or for each column of the number, as it is
    scaled: Floats  # the same, with a number brought near zero and to a deviation of one


def main_effects(design: Design, residuals: Residuals, rows: Integers | slice) -> list[MainEffect]:
    """Those that vary over these rows, in the formula's order."""
    encoding = design.encoding
    found = []
    for term, slopes in zip(encoding.terms, design.members, strict=True):
        factor = term[0]
        levels = len(encoding.levels[factor.column]) if encoding.is_category(factor) else 0
        if len(term) > 1 or not slopes or levels > MOST_LEVELS or _is_power(factor):
            continue
        values = np.ascontiguousarray(residuals.features[rows, slopes[0] : slopes[-1] + 1].T)
        if levels:
            scaled = values[len(values) - levels + 1 :]
        elif (deviations := values.std(axis=1, keepdims=True)).all():
            # Without an intercept, a shift would change what a square or a product adds.
            origins = values.mean(axis=1, keepdims=True) if design.intercept else 0.0
            scaled = (values - origins) / deviations
        else:
            continue
        own = residuals.coefficients.slopes[[design.matrix_columns[slope] for slope in slopes]]
        # In several terms, a variable's own slope depends on an origin or a baseline.
        is_in_several = len(encoding.variables[factor.column]) > 1
        main_effect = MainEffect(
            factor=factor,
            is_category=bool(levels),
            effect=math.inf if is_in_several else float((own @ values).std()),
            values=scaled if levels else values,
            scaled=scaled,
        )
        found.append(main_effect)
    return [one for one in found if len(one.values)]


def curves(
    effects: list[MainEffect], design: Design, ranges: dict[str, ColumnRange]
) -> list[Candidate]:
    """`ranges` are those of the training rows."""
    positive = {column for column, values in ranges.items() if values.low > 0}
    numbers = [one for one in effects if not (one.is_category or one.factor.is_curve)]
    return [
        Candidate(
            term=curve.term,
            claim=f"The relation with {quoted(one.factor.name())} is curved",
            columns=one.factor.columns,
            values=curve.values,
            tries=curve.tries,
        )
        for one in strongest(numbers, MOST_CURVED)
        for curve in _curves_of(one, design, one.factor.column in positive)
    ]


def products(effects: list[MainEffect], design: Design) -> list[Candidate]:
    """Of two numbers, of a category and a number, and of two small categories."""
    numbers = [one for one in effects if not one.is_category]
    categories = strongest([one for one in effects if one.is_category], MOST_CATEGORIES)
    crossed_with_categories = strongest(numbers, MOST_CROSSED_WITH_CATEGORIES)
    pairs = [
        *combinations(strongest(numbers, MOST_CROSSED), 2),
        *((category, number) for category in categories for number in crossed_with_categories),
        *combinations(categories, 2),
    ]
    present = {frozenset(term) for term in design.encoding.terms}
    return [
        _product(first, second)
        for first, second in pairs
        if set(first.factor.columns).isdisjoint(second.factor.columns)
        and len(first.values) * len(second.values) <= MOST_LEVELS
        and frozenset((first.factor, second.factor)) not in present
    ]


def _is_power(factor: Factor) -> bool:
    """Whether it is a square, a cube or the like."""
    return any(step.function == "power" and (step.argument or 0) > 1 for step in factor.steps)


def strongest(effects: list[MainEffect], count: int) -> list[MainEffect]:
    """So many of the largest effects, in the order given."""
    ranked = sorted(effects, key=lambda one: (-one.effect, one.factor.name()))
    chosen = {one.factor for one in ranked[:count]}
    return [one for one in effects if one.factor in chosen]


def _curves_of(effect: MainEffect, design: Design, is_positive: bool) -> Iterator[_Curve]:
    """The next power or two and, of a positive column as it stands, the logarithm.

    Each comes with its count of tries. The logarithm's is added to the cube's, whether or not it
    can be tried, so that no p-value depends on the column's origin.
    """
    encoding = design.encoding
    factor = effect.factor
    terms = [encoding.terms[at] for at in encoding.variables[factor.column]]
    square = factor.then(Step("power", 2.0))
    cube = factor.then(Step("power", 3.0))
    squares = effect.scaled * effect.scaled
    cubes = squares * effect.scaled
    if (square,) not in terms:
        yield _Curve(square.name(in_formula=True), squares, tries=1)
    if factor.steps:
        return

    name = factor.name(in_formula=True)
    if (cube,) not in terms:
        if (square,) in terms:
            yield _Curve(cube.name(in_formula=True), cubes, tries=2)
        else:
            yield _Curve(f"powers({name}, 3)", np.concatenate([squares, cubes]), tries=2)
    is_number = design.column_types[factor.column].kind == "number"  # and not a date
    has_logarithm = (factor.then(Step("log")),) in terms
    if is_number and is_positive and not has_logarithm:
        unit = effect.values.mean() if design.intercept else 1.0
        tries = 1 if (cube,) in terms else 0
        yield _Curve(f"log({name})", np.log(effect.values / unit), tries=tries)


def _product(first: MainEffect, second: MainEffect) -> Candidate:
    values = first.scaled[:, None] * second.scaled
    quantity = "effect" if second.is_category else "slope"
    return Candidate(
        term=f"{first.factor.name(in_formula=True)}:{second.factor.name(in_formula=True)}",
        claim=(
            f"The {quantity} of {quoted(second.factor.name())} changes with "
            f"{quoted(first.factor.name())}"
        ),
        columns=(*first.factor.columns, *second.factor.columns),
        values=values.reshape(-1, values.shape[-1]),
    )
