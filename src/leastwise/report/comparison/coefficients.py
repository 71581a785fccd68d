"""The coefficients of several models, matched by name, with long categories folded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from leastwise.design.model_matrix import INTERCEPT
from leastwise.design.terms import Term, columns_of
from leastwise.fitting.comparison.nesting import name_key
from leastwise.report.comparison.cells import (
    Cell,
    Row,
    figure_cell,
    number_cell,
    shared_style,
    stars_for,
)
from leastwise.results import CoefficientRow, Result
from leastwise.support.wording import UNDEFINED

MOST_LEVELS = 6  # coefficients of one term: a longer run of levels is there as a control
MOST_GAPS = 60  # five years of months: an event study that is any longer outgrows a page
ERROR_DIGITS = 2  # of a standard error; its estimate has as many decimals


@dataclass
class _Term:
    """A term of any of the models. `coefficients` has, for each name, those that have it."""

    name: str
    has_levels: bool
    most_shown: int = MOST_LEVELS  # of its levels' coefficients
    coefficients: dict[tuple[str, ...], dict[int, CoefficientRow]] = field(default_factory=dict)


class CoefficientRows(NamedTuple):
    rows: list[Row]
    folded: list[Row]  # one for each long term, saying which models have it
    shown: list[list[CoefficientRow]]  # for each model


def coefficient_rows(results: Sequence[Result], *, full: bool) -> CoefficientRows:
    """In the order in which the models bring the terms in, with the intercept last."""
    table = CoefficientRows(rows=[], folded=[], shown=[[] for _ in results])
    for term in _terms(results):
        if term.has_levels and len(term.coefficients) > term.most_shown and not full:
            users = set().union(*term.coefficients.values())
            cells = [Cell("Yes" if model in users else "No") for model in range(len(results))]
            table.folded.append(Row(f"{term.name} (levels)", cells))
            continue
        for by_model in term.coefficients.values():
            table.rows.extend(_estimate_rows([by_model.get(at) for at in range(len(results))]))
            for model, coefficient in by_model.items():
                table.shown[model].append(coefficient)
    return table


def _terms(results: Sequence[Result]) -> list[_Term]:
    terms: dict[tuple[tuple[str, ...], bool], _Term] = {}
    intercept = _Term(INTERCEPT, has_levels=False)
    for model, result in enumerate(results):
        design = result.design
        slopes = result.summary.coefficients[int(design.shows_intercept) :]
        if design.shows_intercept:
            intercept.coefficients.setdefault((), {})[model] = result.summary.coefficients[0]
        for factors, name, members in zip(
            design.encoding.terms, design.term_names, design.members, strict=True
        ):
            has_levels = bool(design.encoding.categories(factors))
            term = terms.setdefault((name_key(name), has_levels), _Term(name, has_levels))
            if _traces_a_gap(result, factors):
                term.most_shown = MOST_GAPS
            for slope in members:
                key = name_key(slopes[slope].term)
                term.coefficients.setdefault(key, {})[model] = slopes[slope]
    return [*terms.values(), intercept]


def _traces_a_gap(result: Result, term: Term) -> bool:
    """Whether it is a product beside absorbed effects, as an event study is, and so no control."""
    return bool(result.design.absorbed) and len(columns_of(term)) > 1


def _estimate_rows(coefficients: list[CoefficientRow | None]) -> Iterator[Row]:
    """One coefficient in each model that has it, and below that any standard errors."""
    present = [one for one in coefficients if one]
    estimates = [one.estimate for one in present]
    errors = [one.std_error for one in present if one.std_error is not None]
    style = shared_style([*estimates, *errors], errors or estimates, ERROR_DIGITS)
    yield Row(
        label=present[0].term,
        cells=[
            figure_cell(one.estimate, style, stars_for(one.p_value)) if one else Cell()
            for one in coefficients
        ],
    )
    if errors:
        yield Row(label="", cells=[_error_cell(one, style) for one in coefficients])


def _error_cell(coefficient: CoefficientRow | None, style: str) -> Cell:
    if coefficient is None or coefficient.estimate is None:
        return Cell()
    if coefficient.std_error is None:
        return Cell(f"({UNDEFINED})")
    return number_cell(f"({coefficient.std_error:{style}})")
