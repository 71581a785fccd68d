"""Linearity: would a curved term or a product lower the leave-one-out error?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, quote_name
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.added_terms import AddedTerms, Improvement
from leastwise.support.wording import figure, p_phrase, quoted

WORTHWHILE_GAIN = 0.02  # of RMSE
SPARE_ROWS = 10  # beyond the number of slopes
LONGEST_FORMULA = 110  # characters, to be written out in a message

# These bound the cost. Numeric terms are tried in the order of their effects.
MOST_ROWS = 2_500
MOST_COLUMNS = 400
MOST_CURVED = 60
MOST_CROSSED = 12  # with each other
MOST_CROSSED_WITH_CATEGORIES = 5
MOST_CATEGORIES = 6
MOST_LEVELS = 12


@dataclass(frozen=True, slots=True)
class _NumericTerm:
    factor: Factor
    effect: float  # per standard deviation
    values: Floats
    standardised: Floats


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A term that the model might lack."""

    term: str
    claim: str
    columns: tuple[str, ...]
    values: Floats


def can_check_linearity(residuals: Residuals) -> bool:
    slopes = len(residuals.matrix_columns)
    has_leverages = residuals.bread is not None
    return has_leverages and slopes <= MOST_COLUMNS and len(residuals) >= slopes + SPARE_ROWS


def check_linearity(design: Design, residuals: Residuals) -> Iterator[Finding]:
    """The best curved term and the best product, each if it is significant and worthwhile."""
    rows = slice(None, None, math.ceil(len(residuals) / MOST_ROWS))
    trial = AddedTerms(residuals.whitened[rows], residuals.raw[rows], residuals.weights[rows])
    numeric = list(_numeric_terms(design, residuals, rows))
    strongest = sorted(numeric, key=lambda term: -term.effect)

    curves = [curve for term in strongest[:MOST_CURVED] for curve in _curves(term, design)]
    yield from _best("curvature", design, trial, singles=curves, groups=[])

    crossed = {term.factor for term in strongest[:MOST_CROSSED]}
    products = [
        _product(first.factor, second.factor, first.standardised * second.standardised)
        for first, second in combinations([term for term in numeric if term.factor in crossed], 2)
    ]
    slopes_by_level = [
        _product(category, term.factor, indicators * term.standardised[:, None])
        for category, indicators in _categories(design, residuals, rows).items()
        for term in strongest[:MOST_CROSSED_WITH_CATEGORIES]
    ]
    yield from _best("interaction", design, trial, singles=products, groups=slopes_by_level)


def _numeric_terms(design: Design, residuals: Residuals, rows: slice) -> Iterator[_NumericTerm]:
    """The terms of one numeric factor that vary."""
    encoding = design.encoding
    block = residuals.sample.block
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        if len(term) > 1 or not encoding.is_numeric(term):
            continue
        values = np.ascontiguousarray(block.dense[rows, columns.start - block.sparse_width])
        deviation = values.std()
        if deviation:
            yield _NumericTerm(
                factor=term[0],
                effect=abs(residuals.coefficients.slopes[columns.start]) * deviation,
                values=values,
                standardised=(values - values.mean()) / deviation,
            )


def _categories(design: Design, residuals: Residuals, rows: slice) -> dict[Factor, Floats]:
    """The indicator columns of the first few categories that have few levels."""
    levels = design.encoding.levels
    small = [
        (term[0], slopes)
        for term, slopes in zip(design.encoding.terms, design.members, strict=True)
        if len(term) == 1 and 0 < len(levels.get(term[0].column, ())) <= MOST_LEVELS
    ]
    return {
        factor: residuals.features[rows][:, slopes] for factor, slopes in small[:MOST_CATEGORIES]
    }


def _curves(term: _NumericTerm, design: Design) -> list[_Candidate]:
    """A square, a cube and a logarithm, of a column that is not transformed already."""
    if term.factor.steps:
        return []
    column = term.factor.column
    name = quote_name(column)
    squares = term.standardised * term.standardised
    curves = {f"{name}^2": squares, f"powers({name}, 3)": squares * term.standardised}
    if term.values.min() > 0 and design.column_types[column].kind == "number":
        curves[f"log({name})"] = np.log(term.values / term.values.mean())
    claim = f"The relation with {quoted(column)} is curved"
    return [
        _Candidate(term=text, claim=claim, columns=(column,), values=values)
        for text, values in curves.items()
    ]


def _product(first: Factor, second: Factor, values: Floats) -> _Candidate:
    return _Candidate(
        term=f"{first.name(in_formula=True)}:{second.name(in_formula=True)}",
        claim=f"The slope of {quoted(second.name())} changes with {quoted(first.name())}",
        columns=(first.column, second.column),
        values=values,
    )


def _best(
    kind: str,
    design: Design,
    trial: AddedTerms,
    singles: list[_Candidate],
    groups: list[_Candidate],
) -> Iterator[Finding]:
    """A finding for the best of the candidates: `singles` add one column, and `groups` several."""
    candidates = singles + groups
    if not candidates:
        return
    stacked = np.array([single.values for single in singles]).reshape(-1, len(trial.residuals))
    significant = trial.significant(stacked, [group.values for group in groups], ALARM_RATE)
    worthwhile = [one for one in significant if one.after < (1 - WORTHWHILE_GAIN) * one.before]
    if worthwhile:
        best = min(worthwhile, key=lambda one: one.after)
        yield _finding(kind, design, candidates[best.candidate], best)


def _finding(kind: str, design: Design, candidate: _Candidate, found: Improvement) -> Finding:
    formula = f"{design.formula} + {candidate.term}"
    gain = 1 - found.after / found.before
    step = f"Try: {formula}" if len(formula) <= LONGEST_FORMULA else "Try adding it to the formula."
    target = design.encoding.target
    scale = f" of {target.name()}" if target.steps else ""
    message = (
        f"{candidate.claim}: adding {candidate.term} lowers the leave-one-out RMSE{scale} by "
        f"{gain:.0%}, from {figure(found.before)} to {figure(found.after)} "
        f"({p_phrase(found.p_value)}). {step}"
    )
    evidence = {
        "gain": gain,
        "rmse": found.before,
        "rmse_with_term": found.after,
        "p_value": found.p_value,
    }
    return Finding(kind, message, terms=candidate.columns, evidence=evidence, formula=formula)
