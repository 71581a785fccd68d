"""A fit's tables, each with its footnote: coefficients, whole terms, and errors."""

from collections.abc import Iterable, Iterator

from leastwise.design.model_matrix import INTERCEPT, Design
from leastwise.diagnostics.generalisation import OVERFITTING_RATIO
from leastwise.figures import Metrics, Statistics
from leastwise.report.document import Element, Grid, Paragraph
from leastwise.results import CoefficientRow, Result, Summary
from leastwise.support.wording import counted, figure, p_figure, t_figure

MOST_PENALISED_ROWS = 60  # a penalised model may have thousands of coefficients
UNDEFINED = "–"
SET_NAMES = {
    "train": "training",
    "cv": "cross-validation",
    "validation": "validation",
    "test": "test",
}


def coefficient_table(result: Result) -> list[Element]:
    """The estimates, with their tests and intervals if the model has standard errors."""
    summary = result.summary
    shown = _shown_coefficients(summary)
    if summary.std_errors:
        interval = f"{100 * summary.confidence:g}% interval"
        header = ["Term", "Estimate", "Per SD", "Std. error", "t", "p", interval]
        rows = [_inference_cells(row) for row in shown]
    else:
        header = ["Term", "Estimate", "Standardised"]
        rows = [[row.term, figure(row.estimate), figure(row.standardised)] for row in shown]
    notes = _coefficient_notes(result, omitted=len(summary.coefficients) - len(shown))
    return [Grid(header=header, rows=rows), *_footnote(notes)]


def _shown_coefficients(summary: Summary) -> list[CoefficientRow]:
    """All of them or, of a long penalised model, the largest that are not zero, in their order."""
    rows = summary.coefficients
    if not summary.penalty or len(rows) <= MOST_PENALISED_ROWS:
        return rows
    by_size = sorted(rows, key=lambda row: -abs(row.standardised or row.estimate or 0))
    largest = by_size[:MOST_PENALISED_ROWS]
    return [row for row in rows if row in largest and row.estimate]


def _inference_cells(row: CoefficientRow) -> list[str]:
    interval = f"{figure(row.ci_low, 3)} to {figure(row.ci_high, 3)}"
    return [
        row.term,
        figure(row.estimate),
        "" if row.term == INTERCEPT else figure(row.standardised),
        figure(row.std_error, 3),
        t_figure(row.t_value),
        p_figure(row.p_value),
        UNDEFINED if row.ci_low is None else interval,
    ]


def _coefficient_notes(result: Result, omitted: int) -> Iterator[str]:
    if omitted:
        yield f"{omitted:,} smaller or zero terms are in the JSON."
    yield from _standard_error_notes(result.summary)
    penalty = result.summary.penalty
    if penalty and (penalty["l1_ratio"] or penalty["positive"]):
        slopes = counted(len(result.design.matrix_columns), "slope")
        yield f"{penalty['nonzero']:,} of {slopes} are nonzero."
    yield from _design_notes(result.design)


def _standard_error_notes(summary: Summary) -> Iterator[str]:
    statistics = summary.statistics
    degrees = statistics.get("degrees_of_freedom")
    if not (summary.std_errors and degrees):
        return
    freedom = f"{degrees:,.10g} degrees of freedom"
    match summary.std_errors:
        case "cluster":
            yield f"Standard errors: in {figure(statistics.get('clusters'))} clusters."
        case "hac":
            yield f"Standard errors: HAC with {statistics.get('lags')} lags, {freedom}."
        case kind:
            yield f"Standard errors: {kind.replace('hc', 'HC')}, {freedom}."


def _design_notes(design: Design) -> Iterator[str]:
    """What a reader needs to interpret the coefficients: baselines, dates and Box-Cox's lambdas."""
    names = set(design.names)
    baselines = [
        f"{column} = {level}"
        for column, level in design.baselines.items()
        if f"{column}[{level}]" not in names
    ]
    if baselines:
        yield f"Baselines: {', '.join(baselines)}."

    dates = [
        column for column, column_type in design.column_types.items() if column_type.kind == "date"
    ]
    if dates:
        yield f"{', '.join(dates)}: per day, counted from 1970-01-01."

    features = [factor for term in design.encoding.terms for factor in term]
    lambdas = {
        factor.column: step.argument
        for factor in [design.encoding.target, *features]
        for step in factor.steps
        if step.fitted
    }
    for column, power in lambdas.items():
        yield f"Box-Cox lambda for {column}: {figure(power)}."


def term_table(summary: Summary) -> list[Element]:
    """A test and a share of R² for each term, with a category counting as one."""
    if not summary.terms:
        return []
    rows = [
        [
            term.term,
            str(term.degrees_of_freedom),
            figure(term.f_value),
            p_figure(term.p_value),
            UNDEFINED if term.share is None else f"{term.share:.3f}",
        ]
        for term in summary.terms
    ]
    return [Grid(header=["Whole term", "df", "F", "p", "Share of R²"], rows=rows)]


def error_table(result: Result) -> list[Element]:
    """The error on the training rows, and on each set that was held out."""
    header = ["Error", "Rows", "RMSE", "MAE", "RMSE of the mean", "R²"]
    rows = [_error_cells(name, metrics) for name, metrics in result.summary.metrics.items()]
    return [Grid(header=header, rows=rows), *_footnote(_error_notes(result))]


def _error_cells(name: str, metrics: Metrics) -> list[str]:
    label = SET_NAMES[name]
    if "folds" in metrics:
        label = f"{metrics['folds']}-fold {label}"
    return [
        label,
        figure(metrics["rows"]),
        figure(metrics["rmse"]),
        figure(metrics.get("mae")),
        figure(metrics["baseline_rmse"]),
        UNDEFINED if metrics["r_squared"] is None else f"{metrics['r_squared']:.4f}",
    ]


def _error_notes(result: Result) -> Iterator[str]:
    summary = result.summary
    target = result.design.encoding.target
    if target.steps:
        yield f"Errors are in the units of {target.column}."

    was_tuned = summary.penalty and "chosen_by" in summary.penalty
    if was_tuned and "cv" in summary.metrics:
        yield "Each fold chose its own strength, so the tuning does not flatter this error."

    if sampled_rows := summary.statistics.get("sampled_rows"):
        yield f"MAE is estimated from {figure(sampled_rows)} sampled rows."

    if _generalises(summary):
        yield (
            "Held-out error is near training error and below that of the mean: "
            "no sign of over- or underfitting."
        )

    training = summary.metrics["train"]
    if "centred_r_squared" in training:
        centred = figure(training["centred_r_squared"], 6)
        yield f"With no intercept, training R² is uncentred; centred, it is {centred}."


def statistics_line(statistics: Statistics) -> list[Element]:
    """The figures of a least-squares fit as a whole. Other fits have none."""
    if "aic" not in statistics:
        return []
    figures = {
        "Adjusted R²": statistics.get("adjusted_r_squared"),
        "residual SD": statistics.get("residual_std_error"),
        "F": statistics.get("f_value"),
        "AIC": statistics.get("aic"),
        "BIC": statistics.get("bic"),
    }
    notes = [", ".join(f"{name} {figure(value)}" for name, value in figures.items()) + "."]
    if statistics.get("shares") == "sampled":
        notes.append("Shares are from sampled orders of the terms.")
    return _footnote(notes)


def _footnote(sentences: Iterable[str]) -> list[Element]:
    """The sentences as one aside, or nothing if there are none."""
    text = " ".join(sentences)
    return [Paragraph(text, "aside")] if text else []


def _generalises(summary: Summary) -> bool:
    """Whether the validation rows show a sound fit. That no warning was given is not enough."""
    if any(finding.kind in ("overfitting", "underfitting") for finding in summary.findings):
        return False
    validation = summary.metrics.get("validation")
    if validation is None or validation["rmse"] is None or not summary.statistics.get("beats_mean"):
        return False
    is_near = validation["rmse"] <= OVERFITTING_RATIO * (summary.metrics["train"]["rmse"] or 0)
    return is_near and validation["rmse"] < (validation["baseline_rmse"] or 0)
