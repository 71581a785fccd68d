"""The cells and notes that a fit's tables have in common."""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.figures import Metrics
from leastwise.report.losses import r_squared_name
from leastwise.results import Result, Summary, VariableRow
from leastwise.support.wording import UNDEFINED, figure, percentage

SET_NAMES = {
    "train": "training",
    "cv": "cross-validation",
    "validation": "validation",
    "test": "test",
}


def set_name(name: str, metrics: Metrics) -> str:
    """Of a set of rows, in a table of errors."""
    return f"{metrics['folds']}-fold {SET_NAMES[name]}" if "folds" in metrics else SET_NAMES[name]


def interval_heading(summary: Summary) -> str:
    return f"{percentage(summary.confidence)} interval"


def interval_cell(low: float | None, high: float | None) -> str:
    return UNDEFINED if low is None else f"{figure(low, 3)} to {figure(high, 3)}"


def effect_step(design: Design, variable: str, *, is_between_levels: bool) -> str:
    """What a variable's effect is a change for."""
    if is_between_levels:
        return "between the two levels"
    return "per day" if design.column_types[variable].kind == "date" else "per unit"


def has_shares(summary: Summary) -> bool:
    return any(row.share is not None for row in summary.variables)


def has_unique_shares(summary: Summary) -> bool:
    return any(row.unique_share is not None for row in summary.variables)


def share_cells(summary: Summary, row: VariableRow | None) -> dict[str, str]:
    """By heading, whichever shares the fit has. They are blank for a row that is no variable."""
    cells = {}
    if has_shares(summary):
        cells["Share"] = _share_figure(row.share) if row else ""
    if has_unique_shares(summary):
        cells["Unique"] = _share_figure(row.unique_share) if row else ""
    return cells


def _share_figure(share: float | None) -> str:
    return UNDEFINED if share is None else f"{share:z.3f}"


def share_notes(result: Result) -> Iterator[str]:
    """What the columns of `share_cells` mean."""
    summary = result.summary
    target = result.encoding.target
    name = r_squared_name(result)
    r_squared = f"the {name} of {target.name()}" if target.is_transformed else name
    if has_shares(summary):
        is_sampled = summary.statistics.get("shares") == "sampled"
        shares = "Shares, from sampled orders," if is_sampled else "Shares"
        note = f"{shares} add up to {r_squared}"
        if has_unique_shares(summary):
            note += "; Unique is what it loses without the variable"
        yield f"{note}."
    elif has_unique_shares(summary):
        yield f"Unique is what {r_squared} loses without the variable."
