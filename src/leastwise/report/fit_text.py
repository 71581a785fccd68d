"""A fit in words and tables."""

from collections.abc import Iterator
from dataclasses import replace

from leastwise.design.model_matrix import INTERCEPT
from leastwise.report.answers import answers
from leastwise.report.document import Charts, Element, Grid, Paragraph, remarks
from leastwise.results import Result
from leastwise.support.wording import counted, figure, p_figure, t_figure

SET_NAMES = {
    "train": "training",
    "cv": "cross-validation",
    "validation": "validation",
    "test": "test",
}
CHOICES = {
    "cv": "has the least cross-validated error",
    "cv-1se": "is the greatest whose cross-validated error is within a standard error of the least",
    "validation": "has the least validation error",
}
LONGEST_FORMULA, LONGEST_TABLE = 200, 60


def heading(result: Result) -> Iterator[Paragraph]:
    summary, formula = result.summary, result.design.formula
    if len(formula) > LONGEST_FORMULA:
        formula = f"{formula[:LONGEST_FORMULA].rpartition(' + ')[0]} + … ({len(result.design.encoding.terms)} terms)"
    method, penalty = "Least squares", summary.penalty or {}
    if penalty.get("kind"):
        mix = f" (l1 ratio {penalty['l1_ratio']:g})" if penalty["kind"] == "elastic-net" else ""
        method = f"{penalty['kind'].capitalize().replace('-', ' ')}{mix} at strength {figure(penalty['strength'], 3)}"
    if penalty.get("positive"):
        method += " with no negative slope"
    weighted = (
        f", with {summary.weights['kind']} weights from {summary.weights['column']}"
        if summary.weights
        else ""
    )
    yield Paragraph(formula, "title")
    yield Paragraph(
        f"{method} on {counted(int(summary.metrics['train']['rows'] or 0), 'row')}{weighted}."
    )
    if "chosen_by" in penalty:
        yield Paragraph(f"The strength {CHOICES[penalty['chosen_by']]}.")
    if descent := summary.descent:
        batches = (
            "full batches"
            if descent["batch_size"] == summary.metrics["train"]["rows"]
            else f"batches of {descent['batch_size']:,}"
        )
        pace = f"{batches} at rate {descent['learning_rate']:.3g}" + (
            f", momentum {descent['momentum']:.3g}" if descent["momentum"] else ""
        )
        ending = {
            "converged": "converged in",
            "completed": "ran for",
            "epoch_limit": "did not converge in",
        }[descent["status"]]
        distance = (
            ""
            if descent["distance"] is None
            else f", {figure(descent['distance'], 2)} standard errors from the optimum"
        )
        setting = f"{descent['backend']}; {'adapting, and ending on ' * descent['adapted']}{pace}"
        yield Paragraph(
            f"Descent ({setting}) {ending} {counted(descent['epochs'], 'epoch')}{distance}."
        )


def coefficients(result: Result) -> Iterator[Element]:
    summary, rows = result.summary, []
    shown = summary.coefficients
    if summary.penalty and len(shown) > LONGEST_TABLE:
        largest = sorted(shown, key=lambda entry: -abs(entry.standardised or entry.estimate or 0))[
            :LONGEST_TABLE
        ]
        shown = [entry for entry in shown if entry in largest and entry.estimate]
    for entry in shown:
        row = [
            entry.term,
            figure(entry.estimate),
            "" if entry.term == INTERCEPT and summary.std_errors else figure(entry.standardised),
        ]
        if summary.std_errors:
            span = (
                "–"
                if entry.ci_low is None
                else f"{figure(entry.ci_low, 3)} to {figure(entry.ci_high, 3)}"
            )
            row += [
                figure(entry.std_error, 3),
                t_figure(entry.t_value),
                p_figure(entry.p_value),
                span,
            ]
        rows.append(row)
    inference = ["Per SD", "Std. error", "t", "p", f"{100 * summary.confidence:g}% interval"]
    yield Grid(["Term", "Estimate", *(inference if summary.std_errors else ["Standardised"])], rows)
    asides = [
        f"{len(summary.coefficients) - len(shown):,} smaller or zero terms are in the JSON."
    ] * (shown != summary.coefficients)
    if asides := asides + list(_asides(result)):
        yield Paragraph(" ".join(asides), "aside")


def _asides(result: Result) -> Iterator[str]:
    summary, design = result.summary, result.design
    if summary.std_errors and (degrees := summary.statistics.get("degrees_of_freedom")):
        details = {
            "hac": f"HAC with {summary.statistics.get('lags')} lags",
            "cluster": f"in {figure(summary.statistics.get('clusters'))} clusters",
        }
        kind = details.get(summary.std_errors) or summary.std_errors.replace("hc", "HC")
        yield f"Standard errors: {kind}" + (
            f", {degrees:,.10g} degrees of freedom." if summary.std_errors != "cluster" else "."
        )
    if summary.penalty and (summary.penalty["l1_ratio"] or summary.penalty["positive"]):
        yield f"{summary.penalty['nonzero']:,} of {counted(len(design.matrix_columns), 'slope')} are nonzero."
    names = set(design.names)
    if baselines := [
        f"{column} = {level}"
        for column, level in design.baselines.items()
        if f"{column}[{level}]" not in names
    ]:
        yield f"Baselines: {', '.join(baselines)}."
    if dates := [
        column for column, column_type in design.column_types.items() if column_type.kind == "date"
    ]:
        yield f"{', '.join(dates)}: per day, counted from 1970-01-01."
    factors = [
        design.encoding.target,
        *(factor for term in design.encoding.terms for factor in term),
    ]
    for column, power in {
        f.column: step.argument for f in factors for step in f.steps if step.fitted
    }.items():
        yield f"Box-Cox lambda for {column}: {figure(power)}."


def errors(result: Result) -> Iterator[Element]:
    metrics, target, rows = result.summary.metrics, result.design.encoding.target, []
    for name, figures in metrics.items():
        label = (
            f"{figures['folds']}-fold {SET_NAMES[name]}" if "folds" in figures else SET_NAMES[name]
        )
        r_squared = "–" if figures["r_squared"] is None else f"{figures['r_squared']:.4f}"
        rows.append(
            [
                label,
                figure(figures["rows"]),
                figure(figures["rmse"]),
                figure(figures.get("mae")),
                figure(figures["baseline_rmse"]),
                r_squared,
            ]
        )
    yield Grid(["Error", "Rows", "RMSE", "MAE", "RMSE of the mean", "R²"], rows)
    asides = [f"Errors are in the units of {target.column}."] if target.steps else []
    if "cv" in metrics and "chosen_by" in (result.summary.penalty or {}):
        asides.append(
            "Each fold chose its own strength, so the tuning does not flatter this error."
        )
    if sampled := result.summary.statistics.get("sampled_rows"):
        asides.append(f"MAE is estimated from {figure(sampled)} sampled rows.")
    held = metrics.get("validation")
    if held and not any(finding.kind.endswith("fitting") for finding in result.summary.findings):
        asides.append(
            "Held-out error is near training error and below that of the mean: no sign of over- or underfitting."
        )
    if "centred_r_squared" in metrics["train"]:
        centred = figure(metrics["train"]["centred_r_squared"], 6)
        asides.append(f"With no intercept, training R² is uncentred; centred, it is {centred}.")
    if asides:
        yield Paragraph(" ".join(asides), "aside")


def term_table(result: Result) -> Iterator[Element]:
    if terms := result.summary.terms:
        rows = [
            [
                term.term,
                str(term.degrees_of_freedom),
                figure(term.f_value),
                p_figure(term.p_value),
                "–" if term.share is None else f"{term.share:.3f}",
            ]
            for term in terms
        ]
        yield Grid(["Whole term", "df", "F", "p", "Share of R²"], rows)


def statistics(result: Result) -> Iterator[Element]:
    figures = result.summary.statistics
    if "aic" in figures:
        names = {
            "adjusted_r_squared": "Adjusted R²",
            "residual_std_error": "residual SD",
            "f_value": "F",
            "aic": "AIC",
            "bic": "BIC",
        }
        sampled = " Shares are from sampled orders of the terms." * (
            figures.get("shares") == "sampled"
        )
        yield Paragraph(
            ", ".join(f"{name} {figure(figures.get(key))}" for key, name in names.items())
            + f".{sampled}",
            "aside",
        )


def answer_blocks(result: Result, with_details: bool) -> Iterator[Element]:
    for answer in answers(result):
        yield Paragraph(answer.text, lead=answer.question)
        yield from (Paragraph(detail, "detail") for detail in answer.details if with_details)


def brief(result: Result, with_notes: bool) -> list[Element]:
    """What the terminal and a notebook show."""
    findings, has_categories = (
        result.summary.findings,
        any(term.degrees_of_freedom > 1 for term in result.summary.terms),
    )
    return [
        *heading(result),
        *answer_blocks(result, with_details=False),
        *coefficients(result),
        *(term_table(result) if has_categories else ()),
        *errors(result),
        *statistics(result),
        *remarks(findings, "warning"),
        *(remarks(findings, "note") if with_notes else ()),
    ]


def page(result: Result) -> list[Element]:
    """The answers first, then the evidence, then what was done to the data."""
    summary, (formula, *method) = result.summary, heading(result)
    warnings = remarks(summary.findings, "warning")
    return [
        Paragraph(f"What is associated with {result.design.encoding.target.column}?", "title"),
        *(replace(line, style="aside") for line in (formula, *method)),
        *answer_blocks(result, with_details=True),
        *[Paragraph("What deserves a second look", "heading")] * bool(warnings),
        *warnings,
        Paragraph("Effects", "heading"),
        *coefficients(result),
        *term_table(result),
        Charts("", ("effects", "shares")),
        Paragraph("Errors", "heading"),
        *errors(result),
        *statistics(result),
        Charts("", ("predicted", "residuals", "qq", "leverage", "feature", "partial_residuals")),
        Charts("How it was fitted", ("history", "path", "error_curve")),
        Paragraph("What was done to the data", "heading"),
        Paragraph(f"{counted(summary.rows['read'], 'row')} read, {summary.rows['used']:,} used."),
        *remarks(summary.findings, "note"),
    ]
