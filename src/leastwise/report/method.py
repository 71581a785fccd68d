"""How a model was fitted, and to what."""

from collections.abc import Iterator

from leastwise.figures import DescentRecord
from leastwise.report.instruments import instrumented_sentence
from leastwise.report.kinds import wording_of
from leastwise.results import Result, Summary
from leastwise.support.wording import counted, figure, joined

STRENGTH_RULES = {
    "cv": "has the least cross-validated error",
    "cv-1se": "is the greatest whose cross-validated error is within a standard error of the least",
    "validation": "has the least validation error",
}
DESCENT_ENDINGS = {
    "converged": "converged in",
    "completed": "ran for",
    "epoch_limit": "did not converge in",
}


def method_sentences(result: Result) -> Iterator[str]:
    summary = result.summary
    training_rows = summary.metrics["train"]["rows"]
    sentence = f"{wording_of(result).method_name()} on {counted(training_rows, 'row')}"
    if summary.where:
        sentence += f" where {summary.where}"
    if summary.absorbed:
        sentence += f", {_absorbing_phrase(summary)}"
    if summary.weights:
        sentence += f", with {summary.weights['kind']} weights from {summary.weights['column']}"
    yield f"{sentence}."
    if result.design.endogenous:
        yield instrumented_sentence(result.design)
    if summary.penalty and "chosen_by" in summary.penalty:
        yield f"The strength {STRENGTH_RULES[summary.penalty['chosen_by']]}."
    if summary.descent:
        yield _descent_sentence(summary.descent, training_rows)


def _absorbing_phrase(summary: Summary) -> str:
    factors = (f"{one['factor']} ({counted(one['levels'], 'level')})" for one in summary.absorbed)
    return f"absorbing {joined(factors)}"


def _descent_sentence(descent: DescentRecord, training_rows: int) -> str:
    batch_size = descent["batch_size"]
    batches = "full batches" if batch_size == training_rows else f"batches of {batch_size:,}"
    settings = f"{batches} at rate {descent['learning_rate']:.3g}"
    if descent["momentum"]:
        settings += f", momentum {descent['momentum']:.3g}"
    if descent["adapted"]:
        settings = f"adapting, and ending on {settings}"

    outcome = f"{DESCENT_ENDINGS[descent['status']]} {counted(descent['epochs'], 'epoch')}"
    if descent["distance"] is not None:
        outcome += f", {figure(descent['distance'], 2)} standard errors from the optimum"
    return f"Descent ({descent['backend']}; {settings}) {outcome}."
