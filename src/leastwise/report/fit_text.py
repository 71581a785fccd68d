"""A fit as a document: a brief one for the terminal, and a whole page."""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.figures import DescentRecord, PenaltyRecord
from leastwise.report.answers import answers
from leastwise.report.document import Charts, Element, Paragraph, remarks
from leastwise.report.fit_tables import coefficient_table, error_table, statistics_line, term_table
from leastwise.results import Result, Summary
from leastwise.support.wording import counted, figure

LONGEST_FORMULA = 200  # characters: two lines of a terminal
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
ROW_CHARTS = ("predicted", "residuals", "qq", "leverage", "feature", "partial_residuals")


def brief(result: Result, with_notes: bool) -> list[Element]:
    """What the terminal and a notebook show."""
    summary = result.summary
    elements: list[Element] = [Paragraph(_short_formula(result.design), "title")]
    elements += [Paragraph(sentence) for sentence in _method_sentences(summary)]
    elements += _answers_with_details(result)
    elements += coefficient_table(result)
    if any(term.degrees_of_freedom > 1 for term in summary.terms):
        elements += term_table(summary)  # otherwise it would repeat the coefficients' tests
    elements += error_table(result)
    elements += statistics_line(summary.statistics)
    elements += remarks(summary.findings, "warning")
    if with_notes:
        elements += remarks(summary.findings, "note")
    return elements


def page(result: Result) -> list[Element]:
    """The answers first, then the evidence, then what was done to the data."""
    summary = result.summary
    target = result.design.encoding.target
    return [
        Paragraph(f"What is associated with {target.column}?", "title"),
        Paragraph(_short_formula(result.design), "aside"),
        *(Paragraph(sentence, "aside") for sentence in _method_sentences(summary)),
        *_answers_with_details(result),
        *_warnings_section(summary),
        Paragraph("Effects", "heading"),
        *coefficient_table(result),
        *term_table(summary),
        Charts(heading="", names=("effects", "shares")),
        Paragraph("Errors", "heading"),
        *error_table(result),
        *statistics_line(summary.statistics),
        Charts(heading="", names=ROW_CHARTS),
        Charts(heading="How it was fitted", names=("history", "path", "error_curve")),
        Paragraph("What was done to the data", "heading"),
        Paragraph(f"{counted(summary.rows['read'], 'row')} read, {summary.rows['used']:,} used."),
        *remarks(summary.findings, "note"),
    ]


def _answers_with_details(result: Result) -> Iterator[Paragraph]:
    for answer in answers(result):
        yield Paragraph(answer.text, lead=answer.question)
        for detail in answer.details:
            yield Paragraph(detail, "detail")


def _warnings_section(summary: Summary) -> list[Element]:
    warnings = remarks(summary.findings, "warning")
    if not warnings:
        return []
    return [Paragraph("What deserves a second look", "heading"), *warnings]


def _short_formula(design: Design) -> str:
    """The formula, cut after a whole term if it is long."""
    if len(design.formula) <= LONGEST_FORMULA:
        return design.formula
    start, _, _ = design.formula[:LONGEST_FORMULA].rpartition(" + ")
    return f"{start} + … ({len(design.encoding.terms)} terms)"


def _method_sentences(summary: Summary) -> Iterator[str]:
    """How the model was fitted, and to what."""
    training_rows = summary.metrics["train"]["rows"]
    sentence = f"{_method_name(summary.penalty)} on {counted(training_rows, 'row')}"
    if summary.weights:
        sentence += f", with {summary.weights['kind']} weights from {summary.weights['column']}"
    yield f"{sentence}."
    if summary.penalty and "chosen_by" in summary.penalty:
        yield f"The strength {STRENGTH_RULES[summary.penalty['chosen_by']]}."
    if summary.descent:
        yield _descent_sentence(summary.descent, training_rows)


def _method_name(penalty: PenaltyRecord | None) -> str:
    name = "Least squares"
    if not penalty:
        return name
    if kind := penalty["kind"]:
        name = kind.capitalize().replace("-", " ")
        if kind == "elastic-net":
            name += f" (l1 ratio {penalty['l1_ratio']:g})"
        name += f" at strength {figure(penalty['strength'], 3)}"
    if penalty["positive"]:
        name += " with no negative slope"
    return name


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
