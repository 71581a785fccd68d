"""That a saved model's parts fit its design, and that its figures are possible."""

from leastwise.design.terms import term_name
from leastwise.saving.encoding import restore_encoding
from leastwise.saving.schemas import model as schema
from leastwise.saving.validation.absorbed import validate_absorbed
from leastwise.saving.validation.derived import validate_derived
from leastwise.saving.validation.encoding import (
    require_categories,
    require_numeric,
    validate_encoding,
)
from leastwise.saving.validation.instruments import validate_instruments
from leastwise.saving.validation.loss import validate_loss
from leastwise.saving.validation.rules import (
    require,
    require_ascending,
    require_between,
    require_counts,
    require_indices,
    require_length,
    require_not_negative,
    require_positive,
)
from leastwise.saving.validation.variables import validate_variables
from leastwise.support.wording import quoted


def validate_model(model: schema.Model) -> None:
    validate_design(model.design)
    slope_count = len(model.design.slots)
    require_length("slopes", model.slopes, slope_count)
    if model.uncertainty:
        _validate_uncertainty(model.uncertainty, slope_count)
    if model.conformal:
        _validate_conformal(model.conformal)
    if model.smearing:
        _validate_smearing(model.smearing)
    if model.estimability:
        _validate_estimability(model.estimability, slope_count)
    if model.absorbed:
        validate_absorbed(model)
    _validate_summary(model.summary, model.design, has_absorbed=bool(model.absorbed))
    validate_instruments(model.summary, model.design)
    validate_loss(model)


def validate_design(design: schema.Design) -> None:
    validate_encoding(design.encoding, design.readings)
    validate_derived(design.derived, design.readings)
    encoding = restore_encoding(design.encoding)
    require_indices("slots", design.slots, encoding.width)
    require_indices("unseen", design.unseen, encoding.width)
    require(set(design.slots).isdisjoint(design.unseen), "`slots` and `unseen` share a column")

    for column, level in design.baselines.items():
        is_level = level in encoding.levels.get(column, ())
        require(is_level, f"the baseline {quoted(level)} is not a level of {quoted(column)}")

    require_categories("declared", design.declared, design.encoding)
    require_numeric("limits", design.limits, design.readings)
    for column, limits in design.limits.items():
        require_ascending(f"limits.{column}", limits)
    require_positive("design.typical_weight", design.typical_weight)
    if names := design.array_columns:
        require(len(set(names)) == len(names), "`array_columns` repeats a name")
        require(set(design.readings) <= set(names), "`array_columns` lacks a column of the model")


def _validate_uncertainty(uncertainty: schema.Uncertainty, slope_count: int) -> None:
    require_length("centre", uncertainty.centre, slope_count)
    if uncertainty.compact_root:
        require_length("root", uncertainty.root, 0)
        _validate_compact_root(uncertainty.compact_root, slope_count + 1)
    else:
        require_length("root", uncertainty.root, slope_count + 1)
        _require_rectangular("root", uncertainty.root)
    require_not_negative("uncertainty.degrees_of_freedom", [uncertainty.degrees_of_freedom])
    require_not_negative("row_variance", [uncertainty.row_variance])
    require_positive("uncertainty.typical_weight", uncertainty.typical_weight)
    require_counts("rank", [uncertainty.rank])  # with clusters, it may exceed `slope_count`
    require_indices("withheld", uncertainty.withheld, slope_count)
    if uncertainty.even_freedom is not None:
        require_positive("even_freedom", uncertainty.even_freedom)


def _validate_compact_root(root: schema.CompactRoot, rows: int) -> None:
    require_length("compact_root.columns", root.columns, rows)
    require_length("compact_root.entries", root.entries, rows)
    require_length("compact_root.loadings", root.loadings, rows)
    require(root.axes, "`compact_root.axes` is empty")
    _require_rectangular("compact_root.axes", root.axes)
    for loadings in root.loadings:
        require_length("compact_root.loadings", loadings, len(root.axes))
    require_between("compact_root.columns", root.columns, 0, len(root.axes[0]) - 1)
    filled = [column for column, entry in zip(root.columns, root.entries, strict=True) if entry]
    require(len(set(filled)) == len(filled), "two entries of `compact_root` share a column")


def _require_rectangular(field: str, rows: list[list[schema.Figure]]) -> None:
    require(len({len(row) for row in rows}) == 1, f"the rows of `{field}` differ in length")


def _validate_conformal(conformal: schema.Conformal) -> None:
    require(conformal.knots, "`knots` is empty")
    require_ascending("knots", conformal.knots)
    require_length("scales", conformal.scales, len(conformal.knots))
    require_not_negative("scales", conformal.scales)
    require(None not in conformal.levels, "`conformal.levels` holds a null")
    require_between("conformal.levels", conformal.levels, 0, 1)
    require_ascending("conformal.levels", conformal.levels)
    require_length("quantiles", conformal.quantiles, len(conformal.levels))
    if conformal.lower is None:
        require_not_negative("quantiles", conformal.quantiles)
        return
    require_length("conformal.lower", conformal.lower, len(conformal.levels))
    for ends in zip(conformal.lower, conformal.quantiles, strict=True):
        require_ascending("conformal.lower", ends)


def _validate_estimability(estimability: schema.Estimability, slope_count: int) -> None:
    require(estimability.relations, "`relations` is empty")
    for relation in estimability.relations:
        require_length("relations", relation, slope_count)
        require(set(relation) != {0}, "a relation has no columns")
    require_length("constants", estimability.constants, len(estimability.relations))
    require_length("slacks", estimability.slacks, len(estimability.relations))
    require_not_negative("slacks", estimability.slacks)
    require_positive("tolerance", estimability.tolerance)


def _validate_smearing(smearing: schema.Smearing) -> None:
    require_length("smearing.weights", smearing.weights, len(smearing.nodes))
    require(round(sum(smearing.weights), 3) == 1, "`smearing.weights` do not add up to 1")


def validate_row_counts(rows: schema.RowCounts) -> None:
    require_counts("rows", [rows["read"], rows["used"], rows["dropped"]])
    require(rows["read"] == rows["used"] + rows["dropped"], "the counts in `rows` do not add up")


def _validate_summary(summary: schema.Summary, design: schema.Design, has_absorbed: bool) -> None:
    validate_row_counts(summary.rows)
    require(0 < summary.confidence < 1, "`confidence` is not between 0 and 1")

    shows_intercept = design.intercept and not has_absorbed
    _validate_coefficients(summary.coefficients, len(design.slots) + shows_intercept)
    _validate_terms(summary.terms, design)
    validate_variables(summary, design)
    require("train" in summary.metrics, "`metrics` lacks `train`")
    for name, metrics in summary.metrics.items():
        _validate_metrics(f"metrics.{name}", metrics)
    for finding in summary.findings:
        if finding.formula:
            has_gain = finding.evidence.get("gain") is not None
            require(has_gain, "a finding suggests a formula, but gives no `gain`")
    _validate_statistics(summary.statistics)
    if summary.penalty:
        _validate_penalty(summary.penalty, len(design.slots))
    if summary.descent:
        _validate_descent(summary.descent)


def _validate_coefficients(rows: list[schema.Coefficient], count: int) -> None:
    require_length("coefficients", rows, count)
    require_not_negative("coefficients.std_error", [row.std_error for row in rows])
    require_not_negative("coefficients.vif", [row.vif for row in rows])
    require_between("coefficients.p_value", [row.p_value for row in rows], 0, 1)


def _validate_terms(terms: list[schema.Term], design: schema.Design) -> None:
    if not terms:  # a model without tests has none
        return
    names = [term_name(term) for term in restore_encoding(design.encoding).terms]
    saved_names = [_as_in_format_1(term.term) for term in terms]
    is_same = saved_names == list(map(_as_in_format_1, names))
    require(is_same, "`summary.terms` are not the design's terms")
    require_counts("terms.degrees_of_freedom", [term.degrees_of_freedom for term in terms])
    require_not_negative("terms.f_value", [term.f_value for term in terms])
    require_not_negative("terms.share", [term.share for term in terms])
    require_between("terms.p_value", [term.p_value for term in terms], 0, 1)


def _as_in_format_1(name: str) -> str:
    """That format wrote "+ -" as "- " anywhere in a shifted term, even within a column's name."""
    return name.replace("+ -", "- ")


def _validate_metrics(field: str, metrics: schema.Metrics) -> None:
    require_counts(field, [metrics["rows"], metrics.get("folds"), metrics.get("unscored_rows")])
    rmses = [metrics.get("mean_rmse"), metrics["rmse"], metrics["baseline_rmse"]]
    require_not_negative(field, rmses)
    require_not_negative(field, [metrics.get("mae"), metrics.get("coverage")])


def _validate_statistics(statistics: schema.Statistics) -> None:
    require_counts("lags", [statistics.get("lags")])
    require_counts("clusters", [statistics.get("clusters")])
    require_counts("clustered_by", list(statistics.get("clustered_by", {}).values()))
    require_counts("sampled_rows", [statistics.get("sampled_rows")])
    require_not_negative("statistics.degrees_of_freedom", [statistics.get("degrees_of_freedom")])
    require_not_negative("residual_std_error", [statistics.get("residual_std_error")])
    require_not_negative("statistics.f_value", [statistics.get("f_value")])
    require_not_negative("next_period_inflation", [statistics.get("next_period_inflation")])
    require_between("f_p_value", [statistics.get("f_p_value")], 0, 1)


def _validate_penalty(penalty: schema.Penalty, slope_count: int) -> None:
    require_not_negative("strength", [penalty["strength"]])
    require_between("l1_ratio", [penalty["l1_ratio"]], 0, 1)
    require_between("nonzero", [penalty["nonzero"]], 0, slope_count)
    if "path" in penalty:
        _validate_path(penalty["path"])


def _validate_path(path: schema.PenaltyPath) -> None:
    require(path["strengths"], "`path.strengths` is empty")
    require_not_negative("path.strengths", path["strengths"])
    length = len(path["strengths"])
    errors = {"rmse": path["rmse"], "rmse_low": path["rmse_low"], "rmse_high": path["rmse_high"]}
    for name, curve in errors.items():
        require_length(f"path.{name}", curve, length)
        require_not_negative(f"path.{name}", curve)
    require_length("path.nonzero", path["nonzero"], length)
    require_counts("path.nonzero", path["nonzero"])
    for name, slopes in path["standardised"].items():
        require_length(f"path.standardised.{name}", slopes, length)


def _validate_descent(descent: schema.Descent) -> None:
    """The rate and momentum are not checked: a line search may have left either below zero."""
    require_counts("descent", [descent["epochs"], descent["batch_size"]])
    require_not_negative("descent", [descent["distance"], descent["direct_train_rmse"]])
    require_not_negative("descent", [descent.get("direct_validation_rmse")])

    history = descent["history"]
    if not history:  # it is left out to hide rare rows
        return
    require_length("history", history, descent["epochs"])
    require_counts("history.epoch", [epoch["epoch"] for epoch in history])
    for epoch in history:
        require(epoch.keys() == history[0].keys(), "the epochs of `history` differ in their fields")
        require_not_negative("history", [epoch["train_rmse"], epoch.get("validation_rmse")])
        require_not_negative("history", [epoch["seconds"], epoch["distance"]])
