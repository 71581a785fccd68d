"""Linearity: would a curved term or a product lower the leave-one-out error?"""

import math
import shlex
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.model_matrix import Design
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.candidate_bases import wider_bases
from leastwise.diagnostics.candidate_terms import Candidate, curves, main_effects, products
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.added_terms import AddedTerms, Improvement
from leastwise.support.wording import figure, p_phrase

WORTHWHILE_GAIN = 0.02  # of RMSE
GAIN_FOR_A_BASIS = 0.06  # over a power or a logarithm, which is easier to read than a spline
WORTH_A_NOTE = 0.025  # a p-value too large for a warning, and too small to call the model linear
SPARE_ROWS = 10  # beyond the number of slopes
LONGEST_FORMULA = 110  # characters, to be written out in a message

# These bound the cost.
MOST_ROWS = 2_500
MOST_COLUMNS = 400


def can_try_terms(residuals: Residuals) -> bool:
    slopes = len(residuals.matrix_columns)
    return slopes <= MOST_COLUMNS and len(residuals) >= slopes + SPARE_ROWS


def can_check_linearity(residuals: Residuals) -> bool:
    has_leverages = residuals.bread is not None
    return has_leverages and can_try_terms(residuals) and not residuals.lacks_intercept


def check_linearity(
    design: Design,
    residuals: Residuals,
    ranges: dict[str, ColumnRange],
    in_time: bool,
    loss_flags: str = "",
) -> Iterator[Finding]:
    """The best curved term and the best product, each if it is significant and worthwhile.

    `in_time` says that the rows have times, or are in time order. `loss_flags` are those of
    a fit by another loss than the square, whose `residuals` are its scores.
    """
    rows = rows_to_try(residuals)
    trial = start_trial(residuals.whitened[rows], residuals, rows, in_time)
    yield from check_added_terms(design, residuals, rows, trial, ranges, loss_flags)


def check_added_terms(
    design: Design,
    residuals: Residuals,
    rows: Integers | slice,
    trial: AddedTerms,
    ranges: dict[str, ColumnRange],
    loss_flags: str = "",
) -> Iterator[Finding]:
    """The same, for a `trial` that has been started on these rows."""
    effects = main_effects(design, residuals, rows)
    bends = [*curves(effects, design, ranges), *wider_bases(effects, design)]
    yield from _best("curvature", design, trial, bends, loss_flags)
    yield from _best("interaction", design, trial, products(effects, design), loss_flags)


def start_trial(
    columns: Floats, residuals: Residuals, rows: Integers | slice, in_time: bool
) -> AddedTerms:
    """A fit to these rows, whose model the `columns` span."""
    groups = residuals.sample.groups[rows]
    return AddedTerms(
        columns=columns,
        residuals=residuals.raw[rows],
        weights=residuals.weights[rows],
        in_time=in_time,
        groups=groups if groups.any() else None,
    )


def rows_to_try(residuals: Residuals) -> Integers | slice:
    """Evenly spaced, and in time order if they have times."""
    spaced = slice(None, None, math.ceil(len(residuals) / MOST_ROWS))
    times = residuals.sample.identity.times
    return spaced if times is None else np.argsort(times, kind="stable")[spaced]


def _best(
    kind: str, design: Design, trial: AddedTerms, candidates: list[Candidate], loss_flags: str
) -> Iterator[Finding]:
    """A finding for the best of the candidates. One that adds several columns must earn them."""

    def handicapped_error(found: Improvement) -> float:
        candidate = candidates[found.candidate]
        if candidate.replaces:
            return found.after * (1 + GAIN_FOR_A_BASIS)
        is_single = len(candidate.values) == 1
        return found.after if is_single else found.after * (1 + WORTHWHILE_GAIN)

    if not candidates:
        return
    counts = [one.tries for one in candidates]
    significant = trial.significant([one.values for one in candidates], WORTH_A_NOTE, counts)
    worthwhile = [one for one in significant if is_worthwhile(one)]
    if not worthwhile:
        return
    clear = [one for one in worthwhile if one.p_value < ALARM_RATE]
    best = min(clear or worthwhile, key=handicapped_error)
    candidate = candidates[best.candidate]
    if clear:
        yield _finding(kind, design, candidate, best, loss_flags)
    else:
        doubt = candidate._replace(claim="The evidence is weak, but a term may be missing")
        yield replace(_finding("possible_term", design, doubt, best, loss_flags), level="note")


def is_worthwhile(found: Improvement) -> bool:
    return found.after < (1 - WORTHWHILE_GAIN) * found.before


def _finding(
    kind: str, design: Design, candidate: Candidate, found: Improvement, loss_flags: str
) -> Finding:
    in_formula = design.derived.in_formula
    suggested = in_formula(candidate.term)
    replaced = None
    if candidate.replaces:
        old, new = candidate.replaces
        replaced = in_formula(old.name(in_formula=True))
        terms = tuple((new,) if term == (old,) else term for term in design.encoding.terms)
        formula = replace(design, encoding=replace(design.encoding, terms=terms)).formula
        change = f"using {suggested} in place of {replaced}"
        advice = advice_to_try(formula, loss_flags, otherwise="Try that in the formula.")
    else:
        formula = design.formula_with(suggested)
        change = f"adding {suggested}"
        advice = advice_to_try(formula, loss_flags)
    return Finding(
        kind=kind,
        message=f"{candidate.claim}: {change} {written_gain(found, design, loss_flags)}. {advice}",
        terms=candidate.columns,
        evidence=evidence_of(found, loss_flags),
        formula=formula,
        suggested_term=suggested,
        replaced_term=replaced,
    )


def written_gain(found: Improvement, design: Design, loss_flags: str) -> str:
    """What adding the term does, as the rest of a sentence."""
    if loss_flags:
        return f"improves the fit (score test, {p_phrase(found.p_value)})"
    target = design.encoding.target
    scale = f" of {target.name()}" if target.is_transformed else ""
    return (
        f"lowers the leave-one-out RMSE{scale} by {_gain(found):.0%}, "
        f"from {figure(found.before)} to {figure(found.after)} ({p_phrase(found.p_value)})"
    )


def advice_to_try(
    formula: str, loss_flags: str, otherwise: str = "Try adding it to the formula."
) -> str:
    """A sentence with the formula to try, or `otherwise` if that is too long to write out."""
    if len(formula) > LONGEST_FORMULA:
        return otherwise
    return f"Try: {shlex.quote(formula)} {loss_flags}" if loss_flags else f"Try: {formula}"


def _gain(found: Improvement) -> float:
    return 1 - found.after / found.before


def evidence_of(found: Improvement, loss_flags: str) -> dict[str, float]:
    if loss_flags:  # the errors are those of predicting the scores
        return {"gain": _gain(found), "p_value": found.p_value}
    return {
        "gain": _gain(found),
        "rmse": found.before,
        "rmse_with_term": found.after,
        "p_value": found.p_value,
    }
