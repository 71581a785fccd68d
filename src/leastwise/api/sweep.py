"""`sweep`, and the `Sweep` that it returns."""

from typing import Any, Unpack

import polars as pl

from leastwise.api.keywords import SweepKeywords
from leastwise.api.model import Model
from leastwise.api.presentation import ChartMakers, Presentation, check_outputs, write_pages
from leastwise.errors import OptionError
from leastwise.findings import Finding
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.options import SweepOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.report.command import repeating_command
from leastwise.report.document import Element
from leastwise.support.frames import Frame, TableSource
from leastwise.sweep_result import SweepResult
from leastwise.tables.sources.frames import as_frame


class Sweep(Presentation):
    """The runs of a grid of batch sizes and learning rates. Make one with `sweep`.

    The kinds that `plot` draws are "heatmap", "total_time", "largest_rates",
    "epochs_by_batch_size", "time_by_batch_size", "epochs_by_rate", "time_by_rate", and those of the
    best model.
    """

    def __init__(
        self, result: SweepResult, provenance: Provenance, command: str, *, full: bool
    ) -> None:
        super().__init__(inputs=provenance.paths, command=command)
        self._result = result
        self._provenance = provenance
        self._prints_in_full = full

    @property
    def findings(self) -> list[Finding]:
        """The findings of the best run or, if no run finished, of the direct solution."""
        fitted = self._result.result
        return list(fitted.summary.findings)

    @property
    def runs(self) -> Frame:
        """A frame with a row for each run: its status, epochs, time and RMSE."""
        runs = pl.DataFrame(self.to_dict()["runs"], infer_schema_length=None)
        return as_frame(runs, self._provenance.frame_kind)

    @property
    def history(self) -> Frame:
        """A frame with a row for each epoch of each run."""
        rows = []
        for run in self._result.runs:
            settings = {"batch_size": run["batch_size"], "learning_rate": run["learning_rate"]}
            rows += [settings | epoch._asdict() for epoch in run["history"]]
        return as_frame(pl.DataFrame(rows), self._provenance.frame_kind)

    @property
    def best(self) -> dict[str, Any] | None:
        """The best run, with its test error and coefficients. None if no run finished."""
        return self.to_dict()["best"]

    @property
    def model(self) -> Model:
        """The `Model` that the best run reached. It raises `OptionError` if no run finished."""
        if self._result.best is None:
            raise OptionError(
                "No run finished, so there is no best model. Try smaller rates or more epochs."
            )
        result = DeferredResult(self._result.result)
        return Model(result, self._provenance, full=self._prints_in_full)

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise sweep --json` prints."""
        return self._result.to_dict()

    def _brief(self, *, with_notes: bool) -> list[Element]:
        from leastwise.report import sweep_text

        return sweep_text.summary_text(
            self._result, with_notes=with_notes, full=self._prints_in_full
        )

    def _page(self) -> list[Element]:
        from leastwise.report import sweep_text

        return sweep_text.page(self._result)

    def _charts(self, data: TableSource | None) -> ChartMakers:
        from leastwise.report.charts.sweep import sweep_charts

        charts = sweep_charts(self._result)
        if self._result.best is None:
            return charts
        return charts | self.model._charts(data)


@safe_after_fork
def sweep(data: TableSource, formula: str | None = None, **options: Unpack[SweepKeywords]) -> Sweep:
    """Run gradient descent for every pair of `batch_sizes` and `learning_rates`.

    The data, the formula and the other options are as for `fit`. Unless they say otherwise, the
    rows are split 70/15/15, and each run stops once its validation RMSE is at most 1.001 times the
    direct solution's.
    """
    from leastwise.fitting.sweep import sweep_table

    settings = SweepOptions.of(**options)
    sources = [data, settings.validation, settings.test]
    check_outputs(sources, report=settings.report, save=settings.save)
    with connected(settings.scheduler, settings.threads):
        result, provenance = sweep_table(data, formula, settings)
    command = repeating_command("sweep", data, formula, settings)
    swept = Sweep(result, provenance, command, full=settings.full)
    write_pages(swept, settings)
    if settings.save is not None and swept.best:
        swept.model.save(settings.save)
    return swept
