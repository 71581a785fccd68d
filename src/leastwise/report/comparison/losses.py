"""What a table of models says of their losses, if any is not the squared one."""

from collections.abc import Iterator

from leastwise.figures import SET_ASIDE
from leastwise.fitting.comparison.records import Aim, ComparedModel, ComparisonResult
from leastwise.report.comparison.cells import Cell, Row, figure_cell, shared_style

ERROR_DIGITS = 4  # enough to tell close models apart

HEADINGS = {"squared": "squared", "huber": "Huber", "mm": "MM"}


def loss_name(aim: Aim) -> str:
    """Such as "Huber" or "quantile 0.9"."""
    return HEADINGS.get(aim.loss) or f"quantile {aim.quantile:.10g}"


def has_other_loss(comparison: ComparisonResult) -> bool:
    return comparison.aims != [Aim()]


def loss_heading(comparison: ComparisonResult) -> list[Row]:
    """The row that goes above the coefficients."""
    if not has_other_loss(comparison):
        return []
    return [Row("Loss", [Cell(loss_name(model.aim)) for model in comparison.models])]


def loss_fit_rows(comparison: ComparisonResult) -> Iterator[Row]:
    """The figures that stand in for R² and the noise."""
    summaries = [model.result.summary for model in comparison.models]
    for label, kind in (("Robust R²", "robust"), ("R¹", "quantile")):
        statistics = (summary.statistics for summary in summaries)
        shares = [
            one.get("r_squared") if one.get("r_squared_kind") == kind else None
            for one in statistics
        ]
        yield Row(label, [figure_cell(share, "z.3f") for share in shares])
    losses = [summary.loss for summary in summaries]
    yield error_row("Scale", [loss.get("scale") if loss else None for loss in losses])
    set_aside = [loss.get("rows_set_aside") if loss else None for loss in losses]
    yield Row("Rows set aside", [figure_cell(count, ",") for count in set_aside])


def held_out_loss_rows(comparison: ComparisonResult) -> Iterator[Row]:
    models = comparison.models
    yield error_row("Held-out median error", [_error_if(one, "huber", "mm") for one in models])
    yield error_row("Held-out pinball loss", [_error_if(one, "quantile") for one in models])
    shares = [one.held_out.get("share_below") if one.held_out else None for one in models]
    yield Row("Held-out share below", [figure_cell(share, ".3f") for share in shares])


def _error_if(model: ComparedModel, *losses: str) -> float | None:
    return model.held_out_error if model.aim.loss in losses else None


def error_row(label: str, errors: list[float | None]) -> Row:
    style = shared_style(errors, errors, ERROR_DIGITS)
    return Row(label, [figure_cell(error, style) for error in errors])


def loss_notes(comparison: ComparisonResult) -> Iterator[str]:
    kinds = {aim.loss for aim in comparison.aims}
    if kinds & {"huber", "mm"}:
        yield (
            "Huber and MM fits model the typical value. A row is set aside if its robustness "
            f"weight is below {SET_ASIDE:.2f}."
        )
    if "quantile" in kinds:
        yield "R¹ is the share of a constant's pinball loss that a quantile's model saves."
    if len(comparison.aims) > 1:
        yield "Shares of variation and held-out errors can be compared only under one loss."
