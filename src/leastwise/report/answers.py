"""The analyst's questions, answered in plain sentences. They speak of association, never of cause."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from leastwise.results import CoefficientRow, Result, TermSummary
from leastwise.support.wording import figure, joined, p_phrase

MOST_SENTENCES = 10
HELD_OUT = {
    "test": "On the test rows",
    "cv": "Under cross-validation",
    "validation": "On the validation rows",
}


class Answer(NamedTuple):
    question: str
    text: str
    details: tuple[str, ...] = ()  # for a page; the terminal's tables already hold them


def answers(result: Result) -> list[Answer]:
    if not result.design.matrix_columns:
        return [_prediction(result)]
    return [
        _relation(result),
        _direction(result),
        *_importance(result),
        *_linearity(result),
        _prediction(result),
    ]


def _percent(share: Any) -> str:
    return (
        f"{share:.0%}"
        if 0.095 < abs(share) < 0.99
        else f"{share:.1%}"
        if share < 0.9995
        else "over 99.9%"
    )


def _held_out(result: Result) -> tuple[str, dict[str, Any]] | None:
    return next(
        (
            (name, result.summary.metrics[name])
            for name in HELD_OUT
            if name in result.summary.metrics
        ),
        None,
    )


def _relation(result: Result) -> Answer:
    summary, target = result.summary, result.design.encoding.target.column
    r_squared = summary.metrics["train"].get(
        "centred_r_squared", summary.metrics["train"]["r_squared"]
    )
    p_value: Any = summary.statistics.get("f_p_value")
    if r_squared is None:
        return Answer(
            "Is there a relation?", f"There is nothing to explain: {target} does not vary."
        )
    strength = f"The model accounts for {_percent(max(0.0, float(r_squared)))} of the variation in {target}"
    if p_value is not None:
        verdict = "Yes." if p_value < 1 - summary.confidence else "There is no evidence of one."
        return Answer(
            "Is there a relation?", f"{verdict} {strength} (F test, {p_phrase(p_value)})."
        )
    held = _held_out(result)
    if held is None or held[1]["rmse"] is None:
        return Answer(
            "Is there a relation?", f"{strength} on its own rows. None were held out to confirm it."
        )
    if held[1]["rmse"] < held[1]["baseline_rmse"]:
        return Answer(
            "Is there a relation?", f"Yes. {strength}, and beats the mean on held-out rows."
        )
    return Answer(
        "Is there a relation?",
        f"There is no evidence of one. {strength}, but does not beat the mean on held-out rows.",
    )


def _ranked(result: Result) -> list[tuple[TermSummary, list[CoefficientRow]]]:
    """Terms and their coefficients, by share of R² or, where there are no shares, by standardised size."""
    design, slopes = result.design, result.summary.coefficients[result.design.intercept :]
    terms = result.summary.terms or [
        TermSummary(name, 0, None, None, None) for name in design.term_names
    ]
    pairs = [
        (term, [slopes[at] for at in members])
        for term, members in zip(terms, design.members, strict=True)
    ]
    pairs = [(term, own) for term, own in pairs if any(entry.estimate is not None for entry in own)]
    return sorted(
        pairs,
        key=lambda pair: (
            -(
                pair[0].share
                or sum((entry.standardised or 0) ** 2 for entry in pair[1])
                * (pair[0].share is None)
            )
        ),
    )


def _direction(result: Result) -> Answer:
    design, summary, target = result.design, result.summary, result.design.encoding.target
    used = [factor.column for term in design.encoding.terms for factor in term]
    structure = dict(zip(design.term_names, design.encoding.terms, strict=True))
    groups: dict[str, list[str]] = {"higher": [], "lower": [], "varying": [], "none": []}
    details = []
    for term, own in _ranked(result):
        factors, entry = structure[term.term], own[0]
        is_plain = (
            len(factors) == 1
            and used.count(factors[0].column) == 1
            and not design.encoding.categories(factors)
        )
        is_absent = (
            term.p_value >= 1 - summary.confidence
            if term.p_value is not None
            else not any(one.estimate for one in own)
        )
        group = (
            "none"
            if is_absent
            else "varying"
            if not is_plain
            else "higher"
            if (entry.estimate or 0) > 0
            else "lower"
        )
        groups[group].append(term.term)
        if group in ("higher", "lower"):
            unit = (
                "day"
                if design.column_types[factors[0].column].kind == "date" and not factors[0].steps
                else "unit"
            )
            limits = f"{figure(entry.ci_low, 3)} to {figure(entry.ci_high, 3)}"
            span = (
                ""
                if entry.ci_low is None
                else f" ({100 * summary.confidence:g}% interval {limits})"
            )
            spread = (
                f", or {figure(entry.standardised, 3)} per standard deviation"
                if entry.standardised
                else ""
            )
            details.append(
                f"Each {unit} of {term.term} goes with a change of "
                f"{figure(entry.estimate, 3)} in {target.name()}{span}{spread}."
            )

    def subject(group: str, one: str, many: str) -> str:
        return f"{joined(groups[group])} {one if len(groups[group]) == 1 else many}"

    # With no tests to go by, the sentence can speak only of the model, and not of the evidence.
    claims = []
    for way in (way for way in ("higher", "lower") if groups[way]):
        if summary.terms:
            claims.append(f"{subject(way, 'is', 'are')} associated with {way} {target.column}")
        else:
            claims.append(
                f"the model predicts {way} {target.column} for more of {joined(groups[way])}"
            )
    claims += [
        f"{target.column} {'also ' * bool(claims)}varies with {joined(groups['varying'])}"
    ] * bool(groups["varying"])
    if groups["none"] and summary.terms:
        claims.append(f"{subject('none', 'shows', 'show')} no evidence of an association")
    elif groups["none"]:
        claims.append(f"{subject('none', 'is', 'are')} set to zero")
    text = (
        "With the other terms held equal, " * (len(structure) > 1)
        + ("; ".join(claims) or "no term has an estimate")
        + "."
    )
    return Answer("In which direction?", text, tuple(details[:MOST_SENTENCES]))


def _importance(result: Result) -> Iterator[Answer]:
    ranked = [term for term, own in _ranked(result) if any(entry.estimate for entry in own)]
    if len(ranked) < 2:
        return
    if whole := sum(term.share or 0 for term in ranked):
        first, *rest = (
            f"{term.term} ({_percent((term.share or 0) / whole)}" for term in ranked[:3]
        )
        yield Answer(
            "What matters most?",
            f"{first} of what is explained), then {joined(name + ')' for name in rest)}.",
        )
    elif any(entry.standardised for entry in result.summary.coefficients):
        names = [term.term for term in ranked[:3]]
        yield Answer(
            "What matters most?",
            f"{names[0]}, then {joined(names[1:])}, by effect per standard deviation.",
        )


def _linearity(result: Result) -> Iterator[Answer]:
    found = [finding for finding in result.summary.findings if finding.formula]
    if found:
        best = max(found, key=lambda finding: finding.evidence["gain"])
        term = (best.formula or "").removeprefix(f"{result.design.formula} + ")
        yield Answer(
            "Is it linear?",
            f"No. Adding {term} would lower the held-out error by {best.evidence['gain']:.0%}.",
        )
    elif result.summary.statistics.get("checked_linearity"):
        yield Answer(
            "Is it linear?",
            "As far as can be seen: no curved term or product would lower the error much.",
        )


def _prediction(result: Result) -> Answer:
    if (held := _held_out(result)) is None:
        return Answer("How well will it predict?", "Not known, since no rows were held out.")
    name, figures = held
    text = (
        f"{HELD_OUT[name]} its RMSE is {figure(figures['rmse'])}, against "
        f"{figure(figures['baseline_rmse'])} for predicting the mean."
    )
    if figures.get("coverage") is not None:
        kind = (
            "conformal"
            if result.summary.statistics.get("interval_kind") == "conformal"
            else "classical"
        )
        text += f" Its 95% intervals ({kind}) cover {figures['coverage']:.0%} of held-out rows."
    return Answer("How well will it predict?", text)
