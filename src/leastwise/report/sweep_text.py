"""A sweep in words and tables."""

from collections.abc import Iterator

from leastwise.report import fit_text
from leastwise.report.document import Charts, Element, Grid, Paragraph
from leastwise.results import SweepResult
from leastwise.support.wording import counted, duration, figure

TIMING = "Each time is the run's epochs times the measured length of an epoch of one such fit, run alone."


def verdict(sweep: SweepResult) -> Iterator[Element]:
    if sweep.best is None:
        yield Paragraph(
            "No run finished. Try smaller rates, larger batches or more epochs.", "warning"
        )
        return
    best, metrics = sweep.runs[sweep.best], sweep.result.summary.metrics
    merit = "lowest error" if sweep.stop in ("never", "patience") else "fastest to converge"
    tested = f" Its test RMSE is {figure(metrics['test']['rmse'])}." if "test" in metrics else ""
    yield Paragraph(
        f"Best ({merit}): batch size {best['batch_size']:,} at rate {best['learning_rate']:g}, in "
        f"{counted(best['epochs'], 'epoch')} and {duration(best['seconds'])}.{tested}"
    )


def runs(sweep: SweepResult) -> Iterator[Element]:
    errors = [name for name in ("train_rmse", "validation_rmse") if name in sweep.direct]
    rows = [
        [
            f"{run['batch_size']:,}",
            f"{run['learning_rate']:g}",
            run["status"].replace("_", " "),
            f"{run['epochs']:,}",
            duration(run["seconds"]),
        ]
        + [figure(run[name], 6) for name in errors]
        for run in sweep.runs
    ]
    rows.append(["direct", "", "", "", "", *(figure(sweep.direct[name], 6) for name in errors)])
    yield Grid(
        [
            "Batch",
            "Rate",
            "Status",
            "Epochs",
            "Time",
            *["Training RMSE", "Validation RMSE"][: len(errors)],
        ],
        rows,
    )
    yield Paragraph(TIMING, "aside")


def largest_rates(sweep: SweepResult) -> Iterator[Element]:
    rows = [
        [f"{size:,}", f"{rate:g}" if rate else "none"] for size, rate in sweep.largest_rates.items()
    ]
    yield Grid(
        [
            "Batch",
            "Largest rate that converges" if sweep.stop != "never" else "Largest stable rate",
        ],
        rows,
    )


def brief(sweep: SweepResult, with_notes: bool) -> list[Element]:
    model = fit_text.brief(sweep.result, with_notes) if sweep.best is not None else []
    return [*runs(sweep), *largest_rates(sweep), *verdict(sweep), *model]


def page(sweep: SweepResult) -> list[Element]:
    curves = ("epochs_by_batch_size", "time_by_batch_size", "epochs_by_rate", "time_by_rate")
    model = (
        [Paragraph("The best run's model", "heading"), *fit_text.page(sweep.result)[1:]]
        if sweep.best is not None
        else []
    )
    return [
        Paragraph(
            f"Batch sizes and learning rates for {sweep.result.design.encoding.target.column}",
            "title",
        ),
        *verdict(sweep),
        *largest_rates(sweep),
        Charts("", ("heatmap", "total_time", "largest_rates")),
        Charts("Learning curves", curves),
        Paragraph("Every run", "heading"),
        *runs(sweep),
        *model,
    ]
