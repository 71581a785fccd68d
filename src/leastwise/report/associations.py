"""Which terms matter most, and which way each goes with the target."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from leastwise.design.terms import Term
from leastwise.results import CoefficientRow, Result, TermSummary
from leastwise.support.wording import figure, joined


class Direction(Enum):
    HIGHER = auto()
    LOWER = auto()
    VARYING = auto()  # no one slope tells it: a category, a product, or a column used twice
    ABSENT = auto()


@dataclass(frozen=True, slots=True)
class Association:
    """A term, and what the fit found about it."""

    name: str
    term: Term
    coefficients: list[CoefficientRow]
    p_value: float | None
    share: float | None  # of R²
    has_one_slope: bool  # it is one numeric column, which no other term uses

    @property
    def is_estimated(self) -> bool:
        return any(row.estimate is not None for row in self.coefficients)

    @property
    def is_nonzero(self) -> bool:
        return any(row.estimate for row in self.coefficients)

    @property
    def importance(self) -> float:
        """The share of R² or, where there is none, the sum of squared standardised effects."""
        if self.share is not None:
            return self.share
        effects = [row.standardised or 0 for row in self.coefficients]
        return sum(effect * effect for effect in effects)


def ranked_associations(result: Result) -> list[Association]:
    """The terms that have an estimate, the most important first."""
    design = result.design
    slopes = slope_rows(result)
    summaries = result.summary.terms or [_untested(name) for name in design.term_names]
    terms = dict(zip(design.term_names, design.encoding.terms, strict=True))
    uses = Counter(factor.column for term in design.encoding.terms for factor in term)

    associations = []
    for summary, positions in zip(summaries, design.members, strict=True):
        term = terms[summary.term]
        is_one_number = len(term) == 1 and design.encoding.is_numeric(term)
        association = Association(
            name=summary.term,
            term=term,
            coefficients=[slopes[position] for position in positions],
            p_value=summary.p_value,
            share=summary.share,
            has_one_slope=is_one_number and uses[term[0].column] == 1,
        )
        associations.append(association)
    estimated = [association for association in associations if association.is_estimated]
    return sorted(estimated, key=lambda association: -association.importance)


def slope_rows(result: Result) -> list[CoefficientRow]:
    """The table of coefficients without the intercept."""
    rows = result.summary.coefficients
    return rows[1:] if result.design.intercept else rows


def _untested(name: str) -> TermSummary:
    return TermSummary(term=name, degrees_of_freedom=0, f_value=None, p_value=None, share=None)


def direction_sentence(result: Result, ranked: list[Association]) -> str:
    """One sentence on which way every term goes."""
    names: dict[Direction, list[str]] = {direction: [] for direction in Direction}
    for association in ranked:
        names[_direction(result, association)].append(association.name)
    target = result.design.encoding.target
    claims = _claims(names, target.column, was_tested=bool(result.summary.terms))
    sentence = "; ".join(claims) or "no term has an estimate"
    if len(set(result.design.term_names)) > 1:
        return f"With the other terms held equal, {sentence}."
    return f"{sentence}."


def slope_sentences(result: Result, ranked: list[Association]) -> list[str]:
    """A sentence for each term whose association one slope can tell."""
    return [
        _slope_sentence(result, association)
        for association in ranked
        if _direction(result, association) in (Direction.HIGHER, Direction.LOWER)
    ]


def _direction(result: Result, association: Association) -> Direction:
    if association.p_value is None:
        is_absent = not association.is_nonzero
    else:
        is_absent = association.p_value >= 1 - result.summary.confidence
    if is_absent:
        return Direction.ABSENT
    if not association.has_one_slope:
        return Direction.VARYING
    slope = association.coefficients[0].estimate or 0
    return Direction.HIGHER if slope > 0 else Direction.LOWER


def _claims(names: dict[Direction, list[str]], target: str, *, was_tested: bool) -> list[str]:
    """With no tests to go by, the claims can speak only of the model, and not of the evidence."""
    claims = []
    for direction, word in ((Direction.HIGHER, "higher"), (Direction.LOWER, "lower")):
        terms = names[direction]
        if terms and was_tested:
            claims.append(f"{_with_verb(terms, 'is', 'are')} associated with {word} {target}")
        elif terms:
            claims.append(f"the model predicts {word} {target} for more of {joined(terms)}")

    if varying := names[Direction.VARYING]:
        verb = "also varies" if claims else "varies"
        claims.append(f"{target} {verb} with {joined(varying)}")

    absent = names[Direction.ABSENT]
    if absent and was_tested:
        claims.append(f"{_with_verb(absent, 'shows', 'show')} no evidence of an association")
    elif absent:
        claims.append(f"{_with_verb(absent, 'is', 'are')} set to zero")
    return claims


def _with_verb(names: list[str], singular: str, plural: str) -> str:
    verb = singular if len(names) == 1 else plural
    return f"{joined(names)} {verb}"


def _slope_sentence(result: Result, association: Association) -> str:
    design = result.design
    factor = association.term[0]
    slope = association.coefficients[0]
    is_in_days = design.column_types[factor.column].kind == "date" and not factor.steps
    unit = "day" if is_in_days else "unit"
    sentence = (
        f"Each {unit} of {association.name} goes with a change of "
        f"{figure(slope.estimate, 3)} in {design.encoding.target.name()}"
    )
    if slope.ci_low is not None:
        limits = f"{figure(slope.ci_low, 3)} to {figure(slope.ci_high, 3)}"
        sentence += f" ({100 * result.summary.confidence:g}% interval {limits})"
    if slope.standardised:
        sentence += f", or {figure(slope.standardised, 3)} per standard deviation"
    return sentence + "."
