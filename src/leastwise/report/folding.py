"""Which rows of a long model's tables the terminal shows, and what it says of the rest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leastwise.design.terms import Term, columns_of
from leastwise.report.cells import has_shares, has_unique_shares
from leastwise.report.directions import ranked
from leastwise.results import CoefficientRow, Result, VariableRow
from leastwise.support.wording import counted, joined

MOST_COEFFICIENTS = 25  # about a small terminal's height
FEWEST_LEADING = 8  # variables that are shown, however little room there is
SHORT_TABLE = 12  # rows: so few are not worth folding, nor ranking
MOST_CHARTED = 20  # more variables would make a chart, or the table above it, taller than a screen


class Folded(NamedTuple):
    """The coefficients to show, and a phrase for each sort that is left out."""

    rows: list[CoefficientRow]
    omitted: list[str]


class _Slope(NamedTuple):
    row: CoefficientRow
    term: Term
    term_name: str
    is_one_of_many: bool  # whether its term has a category of three or more levels


def in_reading_order(result: Result) -> list[VariableRow]:
    """The variables as the formula has them or, if they are many, the leading ones first."""
    variables = result.summary.variables
    return variables if len(variables) <= SHORT_TABLE else ranked(result)


def leading_variables(result: Result, room: int) -> list[VariableRow]:
    """The variables for a table that should have about `room` rows at most."""
    rows = in_reading_order(result)
    if len(rows) <= max(room, SHORT_TABLE):
        return rows
    return rows[: max(room, FEWEST_LEADING)]


def ranking_measure(result: Result) -> str:
    """What puts one variable ahead of another."""
    if has_shares(result.summary):
        return "share"
    if has_unique_shares(result.summary):
        return "unique share"
    has_sizes = any(shape.size for shape in result.summary.shapes.values())
    return "size" if has_sizes else "name"  # an early file format saved no sizes


def fold_coefficients(result: Result) -> Folded:
    """All of them if they are few. Otherwise one sort after another is left out, until few are.

    First go a penalty's zeros, and then the levels of categories.
    """
    summary = result.summary
    if len(summary.coefficients) <= MOST_COEFFICIENTS:
        return Folded(rows=summary.coefficients, omitted=[])

    slopes = list(_slopes_with_terms(result))
    omitted = []
    zeros = sum(slope.row.estimate == 0 for slope in slopes)
    if summary.penalty and zeros:
        omitted.append(f"{counted(zeros, 'coefficient')} of zero")
        slopes = [slope for slope in slopes if slope.row.estimate != 0]

    of_levels = [slope for slope in slopes if slope.is_one_of_many]
    if len(slopes) > SHORT_TABLE and of_levels:
        terms = dict.fromkeys(slope.term_name for slope in of_levels)
        omitted.append(f"{counted(len(of_levels), 'coefficient')} of {joined(terms, 3)}")
        slopes = [slope for slope in slopes if not slope.is_one_of_many]

    if 0 < len(slopes) <= SHORT_TABLE:
        return Folded(rows=_after_intercept(result, slopes), omitted=omitted)
    return _without_long_tail(result, slopes)


def _without_long_tail(result: Result, slopes: list[_Slope]) -> Folded:
    """Only the leading variables' curves and products: a plain slope is its variable's effect."""
    summary = result.summary
    leaders = {row.variable for row in ranked(result)[:FEWEST_LEADING]}
    shaped = {name for name in leaders if not result.encoding.is_plain(name)}
    slopes = [slope for slope in slopes if not shaped.isdisjoint(columns_of(slope.term))]
    if not slopes:
        return Folded(rows=[], omitted=[f"all {len(summary.coefficients):,} coefficients"])
    rows = _after_intercept(result, slopes[:SHORT_TABLE])
    rest = len(summary.coefficients) - len(rows)
    return Folded(rows=rows, omitted=[counted(rest, "other coefficient")])


def _after_intercept(result: Result, slopes: list[_Slope]) -> list[CoefficientRow]:
    intercept = result.summary.coefficients[: int(result.design.shows_intercept)]
    return [*intercept, *(slope.row for slope in slopes)]


def _slopes_with_terms(result: Result) -> Iterator[_Slope]:
    design = result.design
    encoding = design.encoding
    rows = result.summary.coefficients[int(design.shows_intercept) :]
    for term, name, members in zip(encoding.terms, design.term_names, design.members, strict=True):
        has_many = any(len(encoding.levels[column]) > 2 for column in encoding.categories(term))
        for at in members:
            yield _Slope(row=rows[at], term=term, term_name=name, is_one_of_many=has_many)


def shows_every_effect(result: Result, shown: Sequence[CoefficientRow]) -> bool:
    """Whether these coefficients say all that the variables' effects would."""
    design = result.design
    encoding = design.encoding
    if not all(map(encoding.is_plain, encoding.variables)):
        return False
    names = {row.term for row in shown}
    for row in result.summary.variables:
        (term,) = encoding.variables[row.variable]
        own = [design.names[at] for at in design.members[term]]
        # With no baseline, two levels have a coefficient each, and the effect is their difference.
        if row.effect is not None and (len(own) != 1 or own[0] not in names):
            return False
    return True
