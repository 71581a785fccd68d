"""The analyst's questions, answered in plain sentences.

They speak of association, never of cause.
"""

from typing import NamedTuple

from leastwise.report.associations import (
    Association,
    direction_sentence,
    ranked_associations,
    slope_sentences,
)
from leastwise.results import Result, Summary
from leastwise.support.wording import figure, joined, p_phrase

MOST_DETAILS = 10  # the table of coefficients has the rest
MOST_RANKED = 3  # terms named as mattering most

# The sets of held-out rows, the one to quote first.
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
    """Each question that this model can answer, in the order in which they are read."""
    prediction = Answer("How well will it predict?", _prediction(result.summary))
    if not result.design.matrix_columns:
        return [prediction]

    ranked = ranked_associations(result)
    details = tuple(slope_sentences(result, ranked)[:MOST_DETAILS])
    candidates = [
        Answer("Is there a relation?", _relation(result)),
        Answer("In which direction?", direction_sentence(result, ranked), details=details),
        Answer("What matters most?", _importance(result.summary, ranked)),
        Answer("Is it linear?", _linearity(result)),
        prediction,
    ]
    return [answer for answer in candidates if answer.text]


def _relation(result: Result) -> str:
    """Judged by the F test or, where there is none, by the error on held-out rows."""
    summary = result.summary
    target = result.design.encoding.target
    training = summary.metrics["train"]
    r_squared = training.get("centred_r_squared", training["r_squared"])
    if r_squared is None:
        return f"There is nothing to explain: {target.column} does not vary."
    explained = _percent(max(0.0, r_squared))
    strength = f"The model accounts for {explained} of the variation in {target.column}"

    p_value = summary.statistics.get("f_p_value")
    if p_value is not None:
        verdict = "Yes." if p_value < 1 - summary.confidence else "There is no evidence of one."
        return f"{verdict} {strength} (F test, {p_phrase(p_value)})."

    beats_the_mean = _beats_the_mean(summary)
    if beats_the_mean is None:
        return f"{strength} on its own rows. None were held out to confirm it."
    if beats_the_mean:
        return f"Yes. {strength}, and beats the mean on held-out rows."
    return f"There is no evidence of one. {strength}, but does not beat the mean on held-out rows."


def _beats_the_mean(summary: Summary) -> bool | None:
    """Whether the held-out error is below that of predicting the mean. None if it is not known."""
    name = _held_out_set(summary)
    if name is None:
        return None
    rmse = summary.metrics[name]["rmse"]
    baseline_rmse = summary.metrics[name]["baseline_rmse"]
    if rmse is None or baseline_rmse is None:
        return None
    return rmse < baseline_rmse


def _importance(summary: Summary, ranked: list[Association]) -> str:
    """The leading terms. Empty if there are not two to compare, or nothing to compare them by."""
    nonzero = [association for association in ranked if association.is_nonzero]
    if len(nonzero) < 2:
        return ""
    first, *others = nonzero[:MOST_RANKED]

    explained = sum(association.share or 0 for association in nonzero)
    if explained:

        def share(association: Association) -> str:
            return _percent((association.share or 0) / explained)

        rest = joined(f"{other.name} ({share(other)})" for other in others)
        return f"{first.name} ({share(first)} of what is explained), then {rest}."

    if any(row.standardised for row in summary.coefficients):
        rest = joined(other.name for other in others)
        return f"{first.name}, then {rest}, by effect per standard deviation."
    return ""


def _linearity(result: Result) -> str:
    """The term that would help most, if one would. Empty if linearity was not checked."""
    summary = result.summary
    suggestions = [finding for finding in summary.findings if finding.formula]
    best = max(suggestions, key=lambda finding: finding.evidence["gain"], default=None)
    if best and best.formula:
        term = best.formula.removeprefix(f"{result.design.formula} + ")
        return f"No. Adding {term} would lower the held-out error by {best.evidence['gain']:.0%}."
    if summary.statistics.get("checked_linearity"):
        return "As far as can be seen: no curved term or product would lower the error much."
    return ""


def _prediction(summary: Summary) -> str:
    name = _held_out_set(summary)
    if name is None:
        return "Not known, since no rows were held out."
    metrics = summary.metrics[name]
    text = (
        f"{HELD_OUT[name]} its RMSE is {figure(metrics['rmse'])}, against "
        f"{figure(metrics['baseline_rmse'])} for predicting the mean."
    )
    coverage = metrics.get("coverage")
    if coverage is not None:
        is_conformal = summary.statistics.get("interval_kind") == "conformal"
        kind = "conformal" if is_conformal else "classical"
        text += f" Its 95% intervals ({kind}) cover {coverage:.0%} of held-out rows."
    return text


def _held_out_set(summary: Summary) -> str | None:
    return next((name for name in HELD_OUT if name in summary.metrics), None)


def _percent(share: float) -> str:
    """A whole percentage, but with a decimal near the ends, and never rounded up to 100%."""
    if 0.095 < abs(share) < 0.99:
        return f"{share:.0%}"
    if share < 0.9995:
        return f"{share:.1%}"
    return "over 99.9%"
