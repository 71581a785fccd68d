"""A sweep in words and tables."""

from leastwise.report import fit_text
from leastwise.report.document import Charts, Element, Grid, Paragraph
from leastwise.support.wording import counted, duration, figure
from leastwise.sweep_result import SweepResult, SweepRun, ranks_by_error

RMSE_DIGITS = 6  # enough to tell a run that converged from the direct solution

HOW_RUNS_ARE_TIMED = (
    "Each time is the run's epochs times the measured length of an epoch of one such fit, "
    "run alone."
)
OVERVIEW_CHARTS = ("heatmap", "total_time", "largest_rates")
CURVE_CHARTS = ("epochs_by_batch_size", "time_by_batch_size", "epochs_by_rate", "time_by_rate")


def summary_text(sweep: SweepResult, *, with_notes: bool, full: bool) -> list[Element]:
    """What the terminal shows: the runs, the verdict, and the best run's model."""
    elements = [*_every_run(sweep), _largest_rates(sweep), _verdict(sweep)]
    if sweep.best is not None:
        elements += fit_text.summary_text(sweep.result, with_notes=with_notes, full=full)
    return elements


def page(sweep: SweepResult) -> list[Element]:
    """The whole report, with its charts."""
    encoding = sweep.result.encoding
    elements: list[Element] = [
        Paragraph(f"Batch sizes and learning rates for {encoding.target.outcome_name}", "title"),
        _verdict(sweep),
        _largest_rates(sweep),
        Charts("", OVERVIEW_CHARTS),
        Charts("Learning curves", CURVE_CHARTS),
        Paragraph("Every run", "heading"),
        *_every_run(sweep),
    ]
    if sweep.best is not None:
        _title, *model = fit_text.page(sweep.result)
        elements += [Paragraph("The best run's model", "heading"), *model]
    return elements


def _verdict(sweep: SweepResult) -> Paragraph:
    """Which run is best, and by what measure."""
    if sweep.best is None:
        advice = "No run finished. Try smaller rates, larger batches or more epochs."
        return Paragraph(advice, "warning")

    best = sweep.runs[sweep.best]
    merit = "lowest error" if ranks_by_error(sweep.stop) else "fastest to converge"
    text = (
        f"Best ({merit}): batch size {best['batch_size']:,} at rate {best['learning_rate']:g}, "
        f"in {counted(best['epochs'], 'epoch')} and {duration(best['seconds'])}."
    )
    metrics = sweep.result.summary.metrics
    if "test" in metrics:
        text += f" Its test RMSE is {figure(metrics['test']['rmse'])}."
    return Paragraph(text)


def _every_run(sweep: SweepResult) -> list[Element]:
    """A table with a row for each run, and a last row for the direct solution."""
    header = ["Batch", "Rate", "Status", "Epochs", "Time", "Training RMSE"]
    direct_row = ["direct", "", "", "", "", figure(sweep.direct["train_rmse"], RMSE_DIGITS)]
    if "validation_rmse" in sweep.direct:
        header.append("Validation RMSE")
        direct_row.append(figure(sweep.direct["validation_rmse"], RMSE_DIGITS))
    rows = [_run_row(run) for run in sweep.runs]
    return [Grid(header, [*rows, direct_row]), Paragraph(HOW_RUNS_ARE_TIMED, "aside")]


def _run_row(run: SweepRun) -> list[str]:
    row = [
        f"{run['batch_size']:,}",
        f"{run['learning_rate']:g}",
        run["status"].replace("_", " "),
        f"{run['epochs']:,}",
        duration(run["seconds"]),
        figure(run["train_rmse"], RMSE_DIGITS),
    ]
    if "validation_rmse" in run:
        row.append(figure(run["validation_rmse"], RMSE_DIGITS))
    return row


def largest_rate_heading(sweep: SweepResult) -> str:
    """A run that never stops early finishes if it is stable, whether or not it converges."""
    return "Largest stable rate" if sweep.stop == "never" else "Largest rate that converges"


def _largest_rates(sweep: SweepResult) -> Grid:
    """A table of the largest rate at which each batch size finished."""
    rows = [
        [f"{size:,}", f"{rate:g}" if rate else "none"] for size, rate in sweep.largest_rates.items()
    ]
    return Grid(["Batch", largest_rate_heading(sweep)], rows)
