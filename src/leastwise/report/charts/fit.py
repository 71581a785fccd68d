"""The list of one model's charts."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from leastwise.diagnostics.residuals import Residuals
from leastwise.report.charts import learning, penalty
from leastwise.report.charts.residuals import row_charts
from leastwise.report.charts.variables import variable_charts
from leastwise.results import Result


def fit_charts(result: Result, rows: Residuals | None) -> dict[str, Callable[..., Figure]]:
    """The charts that apply to this model, by name. Without rows, only those that need none."""
    summary = result.summary
    charts = variable_charts(result)
    if rows is not None:
        charts |= row_charts(result, rows)
    if summary.descent and summary.descent["history"]:
        charts["history"] = partial(learning.history, summary.descent)
    if summary.penalty and "path" in summary.penalty:
        charts["path"] = partial(penalty.coefficient_path, summary.penalty)
        charts["error_curve"] = partial(penalty.error_curve, summary.penalty)
    return charts
