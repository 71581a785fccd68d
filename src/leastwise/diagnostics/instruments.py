"""Instruments: are they strong enough for the usual tests, and do they agree with one another?"""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.design.terms import columns_of, term_name
from leastwise.figures import FirstStage, InstrumentTests, Interval
from leastwise.findings import OVERIDENTIFICATION, WEAK_INSTRUMENTS, Finding, note
from leastwise.support.wording import figure, joined, p_phrase, percentage, quoted

# From this first-stage F up, a t test at 5% rejects a true null in under 8% of runs, however strong
# the endogeneity. The familiar 10 allows 15% with one instrument, and far more with many.
SAFE_F = 30.0
SAFE_F_PER_SPARE = 5.0  # each instrument beyond those that are needed adds to the bias
DISAGREEMENT_RATE = 0.01  # of warnings, when every instrument is valid


def strength(stage: FirstStage) -> float | None:
    """The first-stage F or, with several endogenous terms, the one given the others."""
    return stage.get("conditional_f_value", stage["f_value"])


def check_strength(
    stages: list[FirstStage], tests: InstrumentTests, confidence: float
) -> Iterator[Finding]:
    spare = stages[0]["degrees_of_freedom"] - len(stages)
    needed = SAFE_F + SAFE_F_PER_SPARE * spare
    weak = [stage for stage in stages if (strength(stage) or 0.0) < needed]
    if not weak:
        return
    names = tuple(stage["term"] for stage in weak)
    subject = joined(map(quoted, names))
    f_values = [value for value in map(strength, weak) if value is not None]
    least = min(f_values, default=None)
    evidence = {"needed": needed}
    if least is None:
        grounds = f"may be weak for {subject}: these standard errors allow no first-stage F"
    else:
        evidence["f_value"] = least
        kind = "conditional first-stage F" if len(stages) > 1 else "first-stage F"
        grounds = (
            f"are weak for {subject}: the {kind} is {figure(least, 3)}, and the usual tests need "
            f"{needed:g}"
        )
    sentences = [
        f"The instruments {grounds}.",
        "So the coefficients' standard errors, p-values and intervals are not safe.",
    ]
    if "confidence_set" in tests:
        allowed = written_set(tests["confidence_set"])
        level = percentage(confidence)
        sentences.append(f"The {level} Anderson-Rubin set, which is safe, {allowed}.")
    advice = "stronger instruments, fewer of them" if spare else "stronger instruments"
    sentences.append(f"Try {advice} or more rows.")
    yield Finding(WEAK_INSTRUMENTS, " ".join(sentences), terms=names, evidence=evidence)


def written_set(pieces: list[Interval]) -> str:
    """What an Anderson-Rubin set holds, as a predicate."""
    if not pieces:
        return "is empty"
    values = ", and ".join(map(_written_piece, pieces))
    is_bounded = pieces[0]["low"] is not None and pieces[-1]["high"] is not None
    return f"runs {values}" if is_bounded else f"is unbounded: every value {values}".strip()


def _written_piece(piece: Interval) -> str:
    low = figure(piece["low"], 3)
    high = figure(piece["high"], 3)
    if piece["low"] is None:
        return "" if piece["high"] is None else f"up to {high}"
    return f"from {low} up" if piece["high"] is None else f"from {low} to {high}"


def check_agreement(tests: InstrumentTests, *, are_weak: bool) -> Iterator[Finding]:
    """Weak instruments mislead this test too, so then no slope at all must suit them."""
    test = tests.get("overidentification")
    if test is None or test["p_value"] is None or test["statistic"] is None:
        return
    if test["p_value"] >= DISAGREEMENT_RATE or (are_weak and tests.get("confidence_set") != []):
        return
    message = (
        f"The instruments disagree ({test['name']} test, {p_phrase(test['p_value'])}): some of "
        "them are not valid, or the effect differs among the rows that each one moves. The test "
        "cannot say which. Fit again with only those that you can best defend, or add the "
        "variable through which one of them acts."
    )
    evidence = {"statistic": test["statistic"], "p_value": test["p_value"]}
    yield Finding(OVERIDENTIFICATION, message, evidence=evidence)


def check_uninstrumented(design: Design) -> Iterator[Finding]:
    """A curve or product of an endogenous variable is endogenous too."""
    used = map(columns_of, design.endogenous)
    endogenous = {columns[0] for columns in used if len(columns) == 1}
    names = tuple(
        term_name(term)
        for term in design.encoding.terms
        if term not in design.endogenous and not endogenous.isdisjoint(columns_of(term))
    )
    if names:
        message = (
            f"Taken as exogenous, though made from an endogenous variable: "
            f"{joined(map(quoted, names))}. That biases every slope. Move each such term after "
            "the |, and give it an instrument, such as the same curve or product of another."
        )
        yield Finding("uninstrumented", message, terms=names)


def unchecked_note(*, are_weak: bool, has_effects: bool) -> Finding:
    """The checks that assume least squares, and those that need an estimate to rely on."""
    skipped = ["linearity", "overfitting", "underfitting", "influential rows"]
    if are_weak:
        skipped += ["outliers", "collinearity"]
    instruments = "weak instruments" if are_weak else "instruments"
    if has_effects:
        skipped += ["patterns in the noise", "codes for missing"]
        instruments += " and absorbed effects"
    return note(
        "not_checked",
        f"Not checked with {instruments}: {joined(skipped, len(skipped))}.",
    )
