"""The rows of statistics under the coefficients. To add one, add a function to `STATISTICS`."""

from collections.abc import Iterator

from leastwise.design.terms import key_name
from leastwise.figures import Statistics
from leastwise.findings import NO_ERRORS
from leastwise.fitting.comparison.records import ComparedModel, ComparisonResult
from leastwise.report.comparison.cells import Cell, Row, count_cell, figure_cell, number_cell
from leastwise.report.comparison.instruments import instrument_rows
from leastwise.report.comparison.losses import error_row, held_out_loss_rows, loss_fit_rows
from leastwise.report.comparison.sentences import has_test
from leastwise.support.wording import UNDEFINED, figure, p_figure, t_figure

KIND_NAMES = {
    "classical": "classical",
    "cluster": "clustered",
    "cr3": "CR3",
    "driscoll-kraay": "Driscoll-Kraay",
}
# A quantile's errors come from the noise's density at the fit, and not from squared residuals.
QUANTILE_KIND_NAMES = KIND_NAMES | {"hc0": "kernel", "hc1": "kernel (HC1)"}


def statistic_rows(comparison: ComparisonResult) -> list[Row]:
    """A row in which no model has a figure is left out."""
    rows = (row for rows_of in STATISTICS for row in rows_of(comparison))
    return [row for row in rows if any(cell.text not in ("", UNDEFINED) for cell in row.cells)]


def _absorbed(comparison: ComparisonResult) -> Iterator[Row]:
    absorbed = [model.result.design.absorbed for model in comparison.models]
    for key in dict.fromkeys(key for keys in absorbed for key in keys):
        cells = [Cell("Yes" if key in keys else "No") for keys in absorbed]
        yield Row(f"Effects of {key_name(key)}", cells)


def _std_error_name(model: ComparedModel) -> str:
    summary = model.result.summary
    kind = summary.std_errors
    if kind is None or summary.has_finding(NO_ERRORS):
        return UNDEFINED
    names = KIND_NAMES if model.aim.quantile is None else QUANTILE_KIND_NAMES
    return names.get(kind, kind.upper())


def _std_errors(comparison: ComparisonResult) -> Iterator[Row]:
    yield Row("Standard errors", [Cell(_std_error_name(model)) for model in comparison.models])
    statistics = [model.result.summary.statistics for model in comparison.models]
    yield Row("Clustered by", [Cell(", ".join(one.get("clustered_by", ()))) for one in statistics])
    yield Row("Clusters", [_clusters(one) for one in statistics])
    yield Row("Time", [Cell(one.get("time_column", "")) for one in statistics])
    yield Row("Lags", [count_cell(one.get("lags")) for one in statistics])


def _clusters(statistics: Statistics) -> Cell:
    counts = statistics.get("clustered_by", {}).values()
    if len(counts) < 2:
        return count_cell(statistics.get("clusters"))
    return Cell(" and ".join(f"{count:,}" for count in counts))


def _penalty(comparison: ComparisonResult) -> Iterator[Row]:
    penalties = [model.result.summary.penalty for model in comparison.models]
    kinds = [Cell(one["kind"] or "positive") if one else Cell() for one in penalties]
    yield Row("Penalty", kinds)
    strengths = [
        number_cell(figure(one["strength"], 3)) if one and one["kind"] else Cell()
        for one in penalties
    ]
    yield Row("Strength", strengths)


def _rows(comparison: ComparisonResult) -> Iterator[Row]:
    weights = [model.result.summary.weights for model in comparison.models]
    yield Row("Weights", [Cell(one["column"] if one else "") for one in weights])
    yield Row("Rows", [count_cell(model.rows) for model in comparison.models])


def _fit(comparison: ComparisonResult) -> Iterator[Row]:
    yield Row("R²", _statistic_cells(comparison, "r_squared", "z.3f"))
    yield Row("Adjusted R²", _statistic_cells(comparison, "adjusted_r_squared", "z.3f"))
    yield Row("Within R²", _statistic_cells(comparison, "within_r_squared", "z.3f"))
    yield Row("AIC", [figure_cell(model.aic, "z,.1f") for model in comparison.models])


def _held_out(comparison: ComparisonResult) -> Iterator[Row]:
    yield error_row("Held-out RMSE", [model.held_out_rmse for model in comparison.models])


def _nested_tests(comparison: ComparisonResult) -> Iterator[Row]:
    tests = [model.nested if has_test(model) else None for model in comparison.models]
    yield Row("Tested against", [Cell(one.against if one else "") for one in tests])
    yield Row(
        "Restrictions", [count_cell(one.test.degrees_of_freedom if one else None) for one in tests]
    )
    yield Row("F", [number_cell(t_figure(one.test.f_value)) if one else Cell() for one in tests])
    yield Row("p", [number_cell(p_figure(one.test.p_value)) if one else Cell() for one in tests])


def _statistic_cells(comparison: ComparisonResult, name: str, style: str) -> list[Cell]:
    """Least squares' shares of variation, which an instrumented fit is not judged by."""
    results = (model.result for model in comparison.models)
    values = (
        None if one.design.endogenous or one.summary.loss else one.summary.statistics.get(name)
        for one in results
    )
    return [figure_cell(one if isinstance(one, int | float) else None, style) for one in values]


STATISTICS = (
    _absorbed,
    instrument_rows,
    _std_errors,
    _penalty,
    _rows,
    _fit,
    loss_fit_rows,
    _held_out,
    held_out_loss_rows,
    _nested_tests,
)
