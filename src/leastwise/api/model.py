"""`Model`: what a fit gives, and all that can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import polars as pl

from leastwise.api.keywords import PredictKeywords, ResidualKeywords, TableKeywords
from leastwise.api.presentation import (
    ChartMakers,
    Presentation,
    draw,
)
from leastwise.core.arrays import Floats
from leastwise.findings import Finding
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.options import (
    Adjustment,
    ExportFormat,
    PredictOptions,
    ResidualOptions,
    TableOptions,
)
from leastwise.parallel.forks import safe_after_fork
from leastwise.report.document import Element
from leastwise.results import CoefficientRow, Result, VariableRow
from leastwise.support.files import PathLike, replacing
from leastwise.support.frames import Frame, TableSource, reopenable
from leastwise.tables.sources.frames import as_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leastwise.postfit.effects.population import Population

COEFFICIENT_SCHEMA = {field.name: pl.Float64() for field in fields(CoefficientRow)} | {
    "term": pl.String()
}
VARIABLE_SCHEMA = {field.name: pl.Float64() for field in fields(VariableRow)} | {
    "variable": pl.String(),
    "degrees_of_freedom": pl.Int64(),
    "direction": pl.String(),
    "level": pl.String(),
    "compared_with": pl.String(),
}
WEIGHT_SCHEMA = {
    "row": pl.Int64(),
    "file": pl.String(),
    "residual": pl.Float64(),
    "weight": pl.Float64(),
}


class Model(Presentation):
    """A fitted linear model, with its evaluation. Make one with `fit` or `load`.

    Printing it gives what `leastwise fit` prints. Its frames are of the same kind as the table that
    was fitted, such as pandas, and otherwise they are polars frames.
    """

    def __init__(
        self,
        result: DeferredResult,
        provenance: Provenance,
        command: str = "",
        *,
        full: bool = False,
    ) -> None:
        super().__init__(inputs=provenance.paths + provenance.loaded_from, command=command)
        self._deferred = result
        self._provenance = provenance
        self._prints_in_full = full

    @property
    def _result(self) -> Result:
        return self._deferred.whole

    @property
    def _without_variables(self) -> Result:
        """The result, perhaps still without its tables of variables and terms."""
        return self._deferred.so_far

    @property
    def coefficients(self) -> Frame:
        """A frame with a row for each coefficient, in the data's own units.

        Its columns are `term`, `estimate`, `std_error`, `t_value`, `p_value`, `ci_low`, `ci_high`,
        `standardised` (the change for one standard deviation of the term) and `vif`. A redundant
        term has no estimate, and a penalised fit has no errors or tests.
        """
        return self._table(self._without_variables.summary.coefficients, COEFFICIENT_SCHEMA)

    @property
    def fixed_effects(self) -> Frame:
        """A frame of `factor`, `level`, `effect` and `rows`, or None if nothing is absorbed.

        The first factor's effects hold the intercept. In each other factor the first level has an
        effect of zero, as does the first in each further set that no rows link to the rest.
        """
        if self._without_variables.fixed_effects is None:
            return None
        from leastwise.postfit.absorbed.table import effects_frame

        return as_frame(effects_frame(self._without_variables), self._provenance.frame_kind)

    @property
    def covariance(self) -> Floats:
        """A square array in the order of `coefficients`, with NaN for those that have no error."""
        from leastwise.postfit.combinations import covariance_matrix

        return covariance_matrix(self._without_variables)

    @property
    def variables(self) -> Frame:
        """A frame with a row for each column used: its test, effect, direction and share of R².

        The test is of every term that uses the `variable`, and is under `degrees_of_freedom`,
        `f_value` and `p_value`. `effect` is its average slope on the fitted scale or, for two
        levels, that of `level` against `compared_with`. The other columns are `effect_std_error`,
        `effect_low`, `effect_high`, `standardised`, `direction`, `share` and `unique_share`.
        """
        return self._table(self._result.summary.variables, VARIABLE_SCHEMA)

    @property
    def answers(self) -> dict[str, str]:
        """The sentences that answer five questions about the model.

        Their keys are "relation", "direction", "importance", "linearity" and "prediction".
        """
        from leastwise.report.answers import answer_texts

        return answer_texts(self._result)

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """The errors under "train" and, where they apply, "cv", "validation" and "test".

        Each has `rows`, `rmse`, `mae`, `r_squared` and `baseline_rmse`, in the target's own units.
        Robust and quantile fits add their own `loss`.
        """
        return self._without_variables.to_dict()["metrics"]

    @property
    def findings(self) -> list[Finding]:
        """What was done to the data, and what deserves a second look."""
        return list(self._without_variables.summary.findings)

    @property
    def down_weighted(self) -> Frame:
        """After a Huber or MM fit, the `row`, `file`, `residual` and `weight` of the lightest rows.

        They are up to 100 of those with a weight under 0.5, the furthest first. It is None for
        other fits, with `no_checks`, and after `load`.
        """
        found = self._without_variables.summary.down_weighted
        if found is None:
            return None
        return as_frame(pl.DataFrame(found["rows"], WEIGHT_SCHEMA), self._provenance.frame_kind)

    @property
    def history(self) -> Frame:
        """After descent, a frame of each epoch's RMSE and `distance` from the optimum, or None."""
        descent = self._without_variables.summary.descent
        if descent is None:
            return None
        return as_frame(pl.DataFrame(descent["history"]), self._provenance.frame_kind)

    def summary(self, *, full: bool = False) -> str:
        """What `leastwise fit` prints, and its notes. With `full`, no table is folded."""
        from leastwise.report import fit_text, terminal

        return terminal.plain_text(fit_text.summary_text(self._result, with_notes=True, full=full))

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise fit --json` prints."""
        return self._result.to_dict() | {"answers": self.answers}

    def test(self, hypothesis: str | Sequence[str]) -> Frame:
        """One row: the F test of linear restrictions, such as "a = b, c = 0", all together.

        It has `f_value`, `degrees_of_freedom`, `p_value`, and a `note` if there is no test.
        """
        from leastwise.postfit.hypotheses.answers import hypothesis_frame

        return as_frame(
            hypothesis_frame(self._without_variables, hypothesis), self._provenance.frame_kind
        )

    def estimate(self, combination: str) -> Frame:
        """One row: a sum of coefficients, such as "a + 2 * a:b", with its test and its interval."""
        from leastwise.postfit.hypotheses.answers import estimate_frame

        return as_frame(
            estimate_frame(self._without_variables, combination), self._provenance.frame_kind
        )

    @safe_after_fork
    def effects(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        data: TableSource | None = None,
    ) -> Frame:
        """A number's average slope, or each level's average difference from the baseline.

        `by` names columns whose groups get a row each, and `at`, such as {"age": [30, 60]}, sets
        variables in every row. The average is over the training rows, or else those of `data`.
        """
        from leastwise.postfit.effects.slopes import average_effects

        population = self._population(data)
        return self._frame(average_effects(population, variable, by, at), population)

    @safe_after_fork
    def means(
        self,
        variables: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        data: TableSource | None = None,
    ) -> Frame:
        """The adjusted mean of each level, or combination of levels, as R's emmeans gives it.

        Other numbers are at their means, and other categories' levels count equally, except for
        those that `by` divides the means by, or that `at` sets.
        """
        from leastwise.postfit.effects.means import adjusted_means

        population = self._population(data)
        return self._frame(adjusted_means(population, variables, by, at), population)

    @safe_after_fork
    def contrasts(
        self,
        variables: str | Sequence[str],
        adjust: Adjustment = "tukey",
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        data: TableSource | None = None,
    ) -> Frame:
        """The difference between each pair of `means`, adjusted by "tukey", "holm" or "none".

        `by`, `at` and `data` are as for `means`. A pair that is not estimable has a `note`.
        """
        from leastwise.postfit.effects.contrasts import pairwise_contrasts

        population = self._population(data)
        return self._frame(pairwise_contrasts(population, variables, adjust, by, at), population)

    @safe_after_fork
    def predict(
        self, data: TableSource, interval: float | None = None, **options: Unpack[PredictKeywords]
    ) -> Frame:
        """A frame of the same kind as `data`, with a `prediction` and a `note` for each row.

        Columns are matched by name, and predictions are in the target's own units. A row that lacks
        a number or has a new level gets an empty prediction, and its `note` says why.

        `interval`, such as 0.95, adds `lower` and `upper`. The other options are those of
        `leastwise predict`. With `output`, the rows are written there as they are made, and nothing
        is returned.
        """
        from leastwise.postfit.prediction.table import deliver_predictions, predictions

        settings = PredictOptions.of(interval=interval, **options)
        return deliver_predictions(
            partial(predictions, self._without_variables), data, settings, self._inputs
        )

    @safe_after_fork
    def residuals(
        self, data: TableSource | None = None, **options: Unpack[ResidualKeywords]
    ) -> Frame:
        """A frame with a row for each row of `data` or, without it, of the training table.

        It has `fitted` and `residual`, on the fitted scale; `leverage`, `studentised` and
        `cooks_distance`, for the rows that trained the model; and a `note`. In place of those
        three, Huber and MM fits have `scaled` and `robustness_weight`, and a quantile has none.
        With `output`, the rows are written there as they are made, and nothing is returned.
        """
        from leastwise.postfit.residuals.table import residuals

        settings = ResidualOptions.of(**options)
        return residuals(self._without_variables, self._provenance, data, settings, self._inputs)

    @safe_after_fork
    def design_matrix(self, data: TableSource, **reading: Unpack[TableKeywords]) -> Floats:
        """The numeric terms of these rows: a column for each coefficient but the intercept."""
        from leastwise.postfit.design_matrix import design_matrix

        return design_matrix(self._without_variables, data, TableOptions.of(**reading))

    def plot(self, kind: str, data: TableSource | None = None, **details: object) -> "Figure":
        """One chart, as a matplotlib figure. After `load`, charts of rows need `data`.

        The kinds are "effects", "shares", "predicted", "residuals", "qq", "leverage" and
        "partial_residuals". There are also "history" after descent, "path" and "error_curve" after
        tuning a penalty, and "weights" after a Huber or MM fit.

        "feature" and "effect" take a variable as `feature`. "effect" also takes `by` and `at`, as
        `effects` does.
        """
        if kind != "effect":
            return super().plot(kind, data, **details)
        from leastwise.report.charts.effect import effect

        return draw(kind, partial(effect, self._population(data)), details)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `load` and `leastwise predict`.

        The file holds no rows, and leaves out figures from which a row that the fit singles out
        could be worked out. It does hold the names of levels and the knots of a spline.
        """
        from leastwise.saving.model import encode_model
        from leastwise.saving.privacy import shareable

        with replacing(path, self._provenance.paths) as draft:
            without_rows = shareable(self._result, self._provenance)
            draft.write_bytes(encode_model(without_rows))

    @overload
    def export(
        self, to: Literal["sql"], output: PathLike | None = None, *, dialect: str | None = None
    ) -> str: ...

    @overload
    def export(
        self, to: ExportFormat, output: PathLike | None = None, *, dialect: str | None = None
    ) -> Any: ...

    def export(
        self, to: ExportFormat, output: PathLike | None = None, *, dialect: str | None = None
    ) -> Any:
        """The model as "sql" (text), or as an object of "onnx", "torch" or "keras".

        It is also written to `output`, if there is one. SQL reads the raw columns, and `dialect`
        names its engine, such as "postgres" or "mysql". The others take `design_matrix`, and give
        a column of predictions.
        """
        from leastwise.export import export

        return export(self._result, to, output, self._inputs, dialect)

    def _table(self, rows: Sequence[object], schema: Mapping[str, pl.DataType]) -> Frame:
        """A frame of these fields of the rows, of the same kind as the training table."""
        columns = [
            pl.Series(name, [getattr(row, name) for row in rows], dtype)
            for name, dtype in schema.items()
        ]
        return as_frame(pl.DataFrame(columns), self._provenance.frame_kind)

    def _population(self, data: TableSource | None) -> "Population":
        from leastwise.postfit.effects.population import Population

        return Population(self._result, self._provenance.dataset, data)

    def _frame(self, table: pl.DataFrame, population: "Population") -> Frame:
        """Of the same kind as any table that was given, or else as the training table."""
        return as_frame(table, population.given_kind or self._provenance.frame_kind)

    def _brief(self, *, with_notes: bool) -> list[Element]:
        from leastwise.report import fit_text

        return fit_text.summary_text(self._result, with_notes=with_notes, full=self._prints_in_full)

    def _page(self) -> list[Element]:
        from leastwise.report import fit_text

        return fit_text.page(self._result)

    def _charts(self, data: TableSource | None) -> ChartMakers:
        from leastwise.postfit.residuals.sample import sampled_residuals
        from leastwise.report.charts.effect import requested_charts
        from leastwise.report.charts.fit import fit_charts

        data = reopenable(data)
        rows = self._provenance.residuals
        if data is not None:
            rows = sampled_residuals(self._result, data)
        charts = fit_charts(self._result, rows)
        return charts | requested_charts(self._population(data))
