"""A fit's tables, each with its footnote: coefficients, whole terms, and errors."""

from collections.abc import Iterator, Sequence

from leastwise.design.model_matrix import INTERCEPT, Design
from leastwise.design.terms import Term, columns_of
from leastwise.diagnostics.generalisation import OVERFITTING_RATIO
from leastwise.figures import Metrics, Statistics
from leastwise.findings import MISSING_TERMS, NO_ERRORS
from leastwise.report import within
from leastwise.report.cells import (
    UNDEFINED,
    figures_line,
    interval_cell,
    interval_heading,
    set_name,
    share_cells,
    share_notes,
)
from leastwise.report.document import Element, Grid, footnote
from leastwise.results import CoefficientRow, Result, Summary
from leastwise.support.wording import counted, figure, joined, p_figure, t_figure

SIGNS_OF_A_POOR_FIT = ("overfitting", "underfitting", "missing_intercept", *MISSING_TERMS)


def coefficient_table(
    result: Result, shown: Sequence[CoefficientRow], *, with_shares: bool = False
) -> list[Element]:
    """These estimates, with their tests and intervals if the model has standard errors.

    `with_shares` is for a model in which each slope is a variable, whose shares go beside it.
    """
    summary = result.summary
    if not shown:
        return []
    table = [_coefficient_cells(summary, row) for row in shown]
    notes = [*method_notes(result), *_coefficient_notes(result.design, shown)]
    if summary.has_weak_instruments:
        notes.append("With weak instruments, these tests and intervals are not safe.")
    if with_shares:
        variables = dict(zip(result.design.names, summary.variables, strict=True))
        for cells, row in zip(table, shown, strict=True):
            cells |= share_cells(summary, variables.get(row.term))
        notes += share_notes(result)
    grid = Grid(header=list(table[0]), rows=[list(cells.values()) for cells in table])
    return [grid, *footnote(notes)]


def _coefficient_cells(summary: Summary, row: CoefficientRow) -> dict[str, str]:
    """By the heading of their column."""
    cells = {"Term": row.term, "Estimate": figure(row.estimate)}
    if not summary.std_errors:
        return cells | {"Standardised": figure(row.standardised)}
    return cells | {
        "Per SD": "" if row.term == INTERCEPT else figure(row.standardised),
        "Std. error": figure(row.std_error, 3),
        "t": t_figure(row.t_value),
        "p": p_figure(row.p_value),
        interval_heading(summary): interval_cell(row.ci_low, row.ci_high),
    }


def method_notes(result: Result) -> Iterator[str]:
    """What holds for every figure of the tables, whether or not the coefficients are shown."""
    yield from _standard_error_notes(result.summary)
    penalty = result.summary.penalty
    if penalty and (penalty["l1_ratio"] or penalty["positive"]):
        slopes = counted(len(result.design.matrix_columns), "slope")
        yield f"{penalty['nonzero']:,} of {slopes} are nonzero."
    yield from _box_cox_notes(result.design)


def _standard_error_notes(summary: Summary) -> Iterator[str]:
    statistics = summary.statistics
    degrees = statistics.get("degrees_of_freedom")
    if not (summary.std_errors and degrees) or summary.has_finding(NO_ERRORS):
        return
    freedom = f"{degrees:,.10g} degrees of freedom"
    after_clusters = ""
    if statistics.get("adjusted_tests"):
        freedom = "adjusted degrees of freedom"
        after_clusters = f", {freedom}"
    match summary.std_errors:
        case "cluster":
            yield f"Standard errors: clustered{_clusters(statistics)}{after_clusters}."
        case "cr3":
            clusters = _clusters(statistics)
            yield f"Standard errors: cluster jackknife (CR3){clusters}{after_clusters}."
        case "driscoll-kraay":
            lags = counted(statistics.get("lags", 0), "lag")
            time = statistics.get("time_column")
            yield f"Standard errors: Driscoll-Kraay, with {lags} of {time}."
        case "hac":
            yield f"Standard errors: HAC with {statistics.get('lags')} lags, {freedom}."
        case "hc0" | "hc1" as kind if summary.loss and "quantile" in summary.loss:
            yield f"Standard errors: kernel sandwich ({kind.upper()}), {freedom}."
        case kind:
            yield f"Standard errors: {kind.replace('hc', 'HC')}, {freedom}."


def _clusters(statistics: Statistics) -> str:
    """Such as " by firm and year, in 40 and 8 clusters". An older saved model has no columns."""
    ways = statistics.get("clustered_by")
    if not ways:
        return f", in {figure(statistics.get('clusters'))} clusters"
    return f" by {joined(ways)}, in {joined(f'{count:,}' for count in ways.values())} clusters"


def _coefficient_notes(design: Design, shown: Sequence[CoefficientRow]) -> Iterator[str]:
    """What a reader needs to interpret these coefficients: their baselines, and dates' units."""
    if baselines := shown_baselines(design, shown):
        phrases = (f"{column} = {level}" for column, level in baselines.items())
        yield f"Baselines: {', '.join(phrases)}."
    yield from date_notes(design, shown)


def shown_baselines(design: Design, shown: Sequence[CoefficientRow]) -> dict[str, str]:
    """The levels that these coefficients are measured from, by category."""
    names = set(design.names)
    used = {
        column
        for term in _terms_behind(design, shown)
        for column in design.encoding.categories(term)
    }
    return {
        column: level
        for column, level in design.baselines.items()
        if column in used and f"{column}[{level}]" not in names
    }


def date_notes(design: Design, shown: Sequence[CoefficientRow]) -> Iterator[str]:
    used = {column for term in _terms_behind(design, shown) for column in columns_of(term)}
    dates = [
        column
        for column, column_type in design.column_types.items()
        if column in used and column_type.kind == "date"
    ]
    if dates:
        yield f"{', '.join(dates)}: per day, counted from 1970-01-01."


def _terms_behind(design: Design, shown: Sequence[CoefficientRow]) -> list[Term]:
    shown_names = {row.term for row in shown}
    return [
        term
        for term, members in zip(design.encoding.terms, design.members, strict=True)
        if any(design.names[at] in shown_names for at in members)
    ]


def _box_cox_notes(design: Design) -> Iterator[str]:
    features = [factor for term in design.encoding.terms for factor in term]
    lambdas = {
        chain.column if chain.is_simple else chain.up_to(at).expression(): step.argument
        for factor in [design.encoding.target, *features]
        for chain in factor.chains()
        for at, step in enumerate(chain.steps)
        if step.fitted
    }
    for column, power in lambdas.items():
        yield f"Box-Cox lambda for {column}: {figure(power)}."


def term_table(summary: Summary) -> list[Element]:
    """A test of each term, with a category counting as one."""
    if not summary.terms:
        return []
    rows = [
        [term.term, str(term.degrees_of_freedom), t_figure(term.f_value), p_figure(term.p_value)]
        for term in summary.terms
    ]
    grid = Grid(header=["Whole term", "df", "F", "p"], rows=rows)
    note = "Type II tests: each term after all the others, except the products that contain it."
    return [grid, *footnote([note])]


def error_table(result: Result) -> list[Element]:
    """The error on the training rows, and on each set that was held out."""
    if result.summary.loss:
        from leastwise.report.loss_tables import loss_error_table

        return loss_error_table(result, result.summary.loss)
    header = ["Error", "Rows", "RMSE", "MAE", "RMSE of the mean", "R²"]
    if result.design.absorbed:
        target = result.encoding.target
        scale = f" in {target.outcome_name}" if target.is_transformed else ""
        header[-2:] = ["RMSE of the effects", f"Within R²{scale}"]
    rows = [_error_cells(name, metrics) for name, metrics in result.summary.metrics.items()]
    if result.design.absorbed and not result.summary.variables:  # it is its own baseline
        header = header[:-2]
        rows = [cells[:-2] for cells in rows]
    return [Grid(header=header, rows=rows), *footnote(_error_notes(result))]


def _error_cells(name: str, metrics: Metrics) -> list[str]:
    return [
        set_name(name, metrics),
        figure(metrics["rows"]),
        figure(metrics["rmse"]),
        figure(metrics.get("mae")),
        figure(metrics["baseline_rmse"]),
        UNDEFINED if metrics["r_squared"] is None else f"{metrics['r_squared']:.4f}",
    ]


def _error_notes(result: Result) -> Iterator[str]:
    summary = result.summary
    target = result.encoding.target
    if target.is_transformed:
        yield f"This table is in the units of {target.outcome_name}, and not of {target.name()}."

    if summary.absorbed:
        yield from within.error_notes(summary)

    was_tuned = summary.penalty and "chosen_by" in summary.penalty
    if was_tuned and "cv" in summary.metrics:
        yield "Each fold chose its own strength, so the tuning does not flatter this error."

    if sampled_rows := summary.statistics.get("sampled_rows"):
        yield f"MAE is estimated from {figure(sampled_rows)} sampled rows."

    if result.design.endogenous:
        yield "With instruments, R² may be negative, and is no measure of the model's worth."
    elif _generalises(summary):
        yield (
            "Held-out error is near training error and below that of the mean: "
            "no sign of over- or underfitting."
        )

    training = summary.metrics["train"]
    if "centred_r_squared" in training:
        centred = figure(training["centred_r_squared"], 6)
        yield f"With no intercept, this table's training R² is uncentred; centred, it is {centred}."


def _generalises(summary: Summary) -> bool:
    """Whether the validation rows show a sound fit. That no warning was given is not enough."""
    if any(finding.kind in SIGNS_OF_A_POOR_FIT for finding in summary.findings):
        return False
    validation = summary.metrics.get("validation")
    if validation is None or validation["rmse"] is None or not summary.statistics.get("beats_mean"):
        return False
    is_near = validation["rmse"] <= OVERFITTING_RATIO * (summary.metrics["train"]["rmse"] or 0)
    return is_near and validation["rmse"] < (validation["baseline_rmse"] or 0)


def statistics_line(result: Result) -> list[Element]:
    """The figures of a fit as a whole, on the fitted scale. Some kinds of fit have none."""
    if result.summary.loss:
        from leastwise.report.loss_tables import loss_statistics_line

        return loss_statistics_line(result, result.summary.loss)
    statistics = result.summary.statistics
    if "aic" not in statistics:
        return []
    figures = {}
    if "r_squared" in statistics:
        is_uncentred = "r_squared_kind" in statistics
        figures["R² (uncentred)" if is_uncentred else "R²"] = statistics["r_squared"]
    test = "F" if result.summary.std_errors == "classical" else "robust F"
    if result.design.absorbed:
        test += " of the slopes"
    figures |= {
        "adjusted R²": statistics.get("adjusted_r_squared"),
        "within R²": statistics.get("within_r_squared") if result.summary.variables else None,
        "residual SD": statistics.get("residual_std_error"),
        test: statistics.get("f_value"),
        "AIC": statistics.get("aic"),
        "BIC": statistics.get("bic"),
    }
    return figures_line(result, figures)
