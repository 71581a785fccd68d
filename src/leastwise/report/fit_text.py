"""A fit in words and tables."""

from collections.abc import Iterator

from leastwise.report.blocks import Block, Grid, Paragraph
from leastwise.results import Result
from leastwise.wording import counted, figure, p_figure, t_figure

SET_NAMES = {"train": "training", "cv": "cross-validation", "validation": "validation", "test": "test"}
LONGEST_FORMULA = 200


def heading(result: Result) -> Iterator[Block]:
    summary, formula = result.summary, result.design.formula
    if len(formula) > LONGEST_FORMULA:
        formula = f"{formula[:LONGEST_FORMULA].rpartition(' + ')[0]} + … ({len(result.design.encoding.terms)} terms)"
    method = "Least squares"
    if summary.penalty:
        method = f"{str(summary.penalty['kind']).capitalize()} at strength {figure(summary.penalty['strength'], 3)}"
    weighted = f", with {summary.weights['kind']} weights from {summary.weights['column']}" if summary.weights else ""
    yield Paragraph(formula, "title")
    yield Paragraph(f"{method} on {counted(int(summary.metrics['train']['rows'] or 0), 'row')}{weighted}.")
    if descent := summary.descent:
        batches = (
            "full batches"
            if descent["batch_size"] == summary.metrics["train"]["rows"]
            else f"batches of {descent['batch_size']:,}"
        )
        pace = f"{batches} at rate {descent['learning_rate']:.3g}" + (
            f", momentum {descent['momentum']:.3g}" if descent["momentum"] else ""
        )
        ending = {"converged": "converged in", "completed": "ran for", "epoch_limit": "did not converge in"}[
            descent["status"]
        ]
        distance = (
            ""
            if descent["distance"] is None
            else f", {figure(descent['distance'], 2)} standard errors from the optimum"
        )
        setting = f"{descent['backend']}; {'adapting, and ending on ' * descent['adapted']}{pace}"
        yield Paragraph(f"Descent ({setting}) {ending} {counted(descent['epochs'], 'epoch')}{distance}.")


def coefficients(result: Result) -> Iterator[Block]:
    summary, rows = result.summary, []
    for entry in summary.coefficients:
        row = [entry.term, figure(entry.estimate)]
        if summary.std_errors:
            span = "–" if entry.ci_low is None else f"{figure(entry.ci_low, 3)} to {figure(entry.ci_high, 3)}"
            row += [figure(entry.std_error, 3), t_figure(entry.t_value), p_figure(entry.p_value), span]
        else:
            row.append(figure(entry.standardised))
        rows.append(row)
    inference = ["Std. error", "t", "p", f"{100 * summary.confidence:g}% interval"]
    yield Grid(["Term", "Estimate", *(inference if summary.std_errors else ["Standardised"])], rows)
    if asides := list(_asides(result)):
        yield Paragraph(" ".join(asides), "aside")


def _asides(result: Result) -> Iterator[str]:
    summary, design = result.summary, result.design
    if summary.std_errors and (degrees := summary.statistics.get("degrees_of_freedom")):
        yield f"Standard errors: {summary.std_errors}, {degrees:,.10g} degrees of freedom."
    names = set(design.names)
    if baselines := [
        f"{column} = {level}" for column, level in design.baselines.items() if f"{column}[{level}]" not in names
    ]:
        yield f"Baselines: {', '.join(baselines)}."
    if dates := [column for column, reading in design.readings.items() if reading.kind == "date"]:
        yield f"{', '.join(dates)}: per day, counted from 1970-01-01."
    factors = [design.encoding.target, *(factor for term in design.encoding.terms for factor in term)]
    for column, power in {f.column: step.argument for f in factors for step in f.steps if step.fitted}.items():
        yield f"Box-Cox lambda for {column}: {figure(power)}."


def errors(result: Result) -> Iterator[Block]:
    metrics, target, rows = result.summary.metrics, result.design.encoding.target, []
    for name, figures in metrics.items():
        label = f"{figures['folds']}-fold {SET_NAMES[name]}" if "folds" in figures else SET_NAMES[name]
        r_squared = "–" if figures["r_squared"] is None else f"{figures['r_squared']:.4f}"
        rows.append(
            [
                label,
                figure(figures["rows"]),
                figure(figures["rmse"]),
                figure(figures["baseline_rmse"]),
                r_squared,
            ]
        )
    yield Grid(["Error", "Rows", "RMSE", "RMSE of the mean", "R²"], rows)
    asides = [f"Errors are in the units of {target.column}."] if target.steps else []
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


def findings(result: Result, level: str) -> Iterator[Block]:
    return (Paragraph(finding.message, finding.level) for finding in result.summary.findings if finding.level == level)


def brief(result: Result, with_notes: bool) -> list[Block]:
    """What the terminal and a notebook show."""
    notes = findings(result, "note") if with_notes else ()
    return [*heading(result), *coefficients(result), *errors(result), *findings(result, "warning"), *notes]
