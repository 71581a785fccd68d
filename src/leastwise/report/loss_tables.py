"""The tables of a Huber, MM or quantile fit: its errors, and the rows that it down-weights."""

from collections.abc import Iterator

from leastwise.figures import LOSS_NAMES, DownWeighted, LossRecord, Metrics
from leastwise.report.cells import UNDEFINED, figures_line, set_name
from leastwise.report.document import Element, Grid, footnote
from leastwise.report.losses import fits_from_zero, r_squared_name
from leastwise.results import Result
from leastwise.support.wording import counted, figure

MOST_BRIEF_ROWS = 8  # of the down-weighted rows, in a terminal


def loss_error_table(result: Result, loss: LossRecord) -> list[Element]:
    """The error on each set of rows, by the fit's own loss."""
    table = [_error_cells(name, one, loss) for name, one in result.summary.metrics.items()]
    grid = Grid(header=list(table[0]), rows=[list(cells.values()) for cells in table])
    return [grid, *footnote(_error_notes(result, loss))]


def _error_cells(name: str, metrics: Metrics, loss: LossRecord) -> dict[str, str]:
    """By the heading of their column."""
    cells = {
        "Error": set_name(name, metrics),
        "Rows": figure(metrics["rows"]),
        LOSS_NAMES[loss["kind"]].capitalize(): figure(metrics.get("loss")),
        "Loss of a constant": figure(metrics.get("baseline_loss")),
    }
    if "quantile" in loss:
        share = metrics.get("share_below")
        cells["Rows below"] = UNDEFINED if share is None else f"{share:.1%}"
    else:
        cells["Median error"] = figure(metrics.get("median_error"))
    return cells | {"MAE": figure(metrics.get("mae"))}


def _error_notes(result: Result, loss: LossRecord) -> Iterator[str]:
    target = result.encoding.target
    if loss.get("scale"):
        yield "The losses are of errors divided by the scale of the noise."
    if target.is_transformed:
        others = "MAE is" if "quantile" in loss else "the median error and MAE are"
        units = f"in the units of {target.outcome_name}"
        yield f"Losses are for {target.name()}, but {others} {units}."
    if sampled_rows := result.summary.statistics.get("sampled_rows"):
        yield f"MAE is estimated from {figure(sampled_rows)} sampled rows."


def loss_statistics_line(result: Result, loss: LossRecord) -> list[Element]:
    """The figures of the fit as a whole, on the fitted scale."""
    statistics = result.summary.statistics
    r_squared = r_squared_name(result)
    if fits_from_zero(result):
        r_squared += " (from zero)"
    figures = {
        r_squared: statistics.get("r_squared"),
        "scale of the noise": loss.get("scale"),
        "Wald F": statistics.get("f_value"),
    }
    return figures_line(result, figures)


def down_weighted_table(result: Result, found: DownWeighted, *, full: bool) -> list[Element]:
    """The rows that count least. In brief, none if they are many and no more than noise."""
    if not found["count"]:
        return footnote(["No row has a weight under 0.5."])
    shown = found["rows"] if full else found["rows"][:MOST_BRIEF_ROWS]
    if not (full or found["outliers"]) and found["count"] > MOST_BRIEF_ROWS:
        return footnote(
            [_how_many(found), "None is clearly an outlier. --full lists the lightest."]
        )

    rows = [
        [
            f"{row['row']} of {row['file']}" if row["file"] else str(row["row"]),
            figure(row["residual"]),
            f"{row['weight']:.3f}",
        ]
        for row in shown
    ]
    target = result.encoding.target
    residual = f"Residual in {target.name()}" if target.is_transformed else "Residual"
    is_exact = result.summary.loss and result.summary.loss.get("scale") == 0
    notes = [_how_many_off_fit(found) if is_exact else _how_many(found)]
    if len(shown) < found["count"]:
        notes.append(f"These are the {len(shown)} furthest.")
    if len(shown) < len(found["rows"]):
        notes.append("--full lists more.")
    return [Grid(header=["Down-weighted row", residual, "Weight"], rows=rows), *footnote(notes)]


def _how_many_off_fit(found: DownWeighted) -> str:
    return f"With a scale of zero, any row off the fit has no weight: {found['count']:,} in all."


def _how_many(found: DownWeighted) -> str:
    verb = "has" if found["count"] == 1 else "have"
    expected = found["expected"]
    by_chance = f"about {expected:,.0f}" if expected >= 1 else "less than one"
    return (
        f"{counted(found['count'], 'row')} {verb} a weight under 0.5, out of a full 1. "
        f"Normal noise would give {by_chance}."
    )
