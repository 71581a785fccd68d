"""A fit in words and tables."""

from collections.abc import Iterator

from leastwise.report.blocks import Block, Grid, Paragraph
from leastwise.results import Result
from leastwise.wording import counted, figure, p_figure, t_figure

SET_NAMES = {"train": "training", "cv": "cross-validation", "validation": "validation", "test": "test"}
CHOICES = {
    "cv": "has the least cross-validated error",
    "cv-1se": "is the greatest whose cross-validated error is within a standard error of the least",
    "validation": "has the least validation error",
}
LONGEST_FORMULA, LONGEST_TABLE = 200, 60


def heading(result: Result) -> Iterator[Block]:
    summary, formula = result.summary, result.design.formula
    if len(formula) > LONGEST_FORMULA:
        formula = f"{formula[:LONGEST_FORMULA].rpartition(' + ')[0]} + … ({len(result.design.encoding.terms)} terms)"
    method, penalty = "Least squares", summary.penalty or {}
    if penalty.get("kind"):
        mix = f" (l1 ratio {penalty['l1_ratio']:g})" if penalty["kind"] == "elastic-net" else ""
        method = f"{penalty['kind'].capitalize().replace('-', ' ')}{mix} at strength {figure(penalty['strength'], 3)}"
    if penalty.get("positive"):
        method += " with no negative slope"
    weighted = f", with {summary.weights['kind']} weights from {summary.weights['column']}" if summary.weights else ""
    yield Paragraph(formula, "title")
    yield Paragraph(f"{method} on {counted(int(summary.metrics['train']['rows'] or 0), 'row')}{weighted}.")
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
    shown = summary.coefficients
    if summary.penalty and len(shown) > LONGEST_TABLE:
        largest = sorted(shown, key=lambda entry: -abs(entry.standardised or entry.estimate or 0))[:LONGEST_TABLE]
        shown = [entry for entry in shown if entry in largest and entry.estimate]
    for entry in shown:
        row = [entry.term, figure(entry.estimate)]
        if summary.std_errors:
            span = "–" if entry.ci_low is None else f"{figure(entry.ci_low, 3)} to {figure(entry.ci_high, 3)}"
            row += [figure(entry.std_error, 3), t_figure(entry.t_value), p_figure(entry.p_value), span]
        else:
            row.append(figure(entry.standardised))
        rows.append(row)
    inference = ["Std. error", "t", "p", f"{100 * summary.confidence:g}% interval"]
    yield Grid(["Term", "Estimate", *(inference if summary.std_errors else ["Standardised"])], rows)
    asides = [f"{len(summary.coefficients) - len(shown):,} smaller or zero terms are in the JSON."] * (
        shown != summary.coefficients
    )
    if asides := asides + list(_asides(result)):
        yield Paragraph(" ".join(asides), "aside")


def _asides(result: Result) -> Iterator[str]:
    summary, design = result.summary, result.design
    if summary.std_errors and (degrees := summary.statistics.get("degrees_of_freedom")):
        yield f"Standard errors: {summary.std_errors}, {degrees:,.10g} degrees of freedom."
    if summary.penalty and (summary.penalty["l1_ratio"] or summary.penalty["positive"]):
        yield f"{summary.penalty['nonzero']:,} of {counted(len(design.slots), 'slope')} are nonzero."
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
    if "cv" in metrics and "chosen_by" in (result.summary.penalty or {}):
        asides.append("Each fold chose its own strength, so the tuning does not flatter this error.")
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
