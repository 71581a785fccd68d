"""`sweep`, and the `Sweep` that it returns."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from leastwise.api.model import Model
from leastwise.api.presentation import Presentation, check_outputs
from leastwise.errors import OptionError
from leastwise.findings import Finding
from leastwise.fitting.fitted import Provenance
from leastwise.options import SweepOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.parallel.threads import thread_count
from leastwise.report.command import repeating_command
from leastwise.report.document import Element
from leastwise.results import SweepResult
from leastwise.tables.sources.frames import as_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sweep(Presentation):
    """The runs of a grid of batch sizes and learning rates."""

    def __init__(self, result: SweepResult, provenance: Provenance, command: str) -> None:
        self._result, self._provenance, self._inputs, self._command = (
            result,
            provenance,
            provenance.paths,
            command,
        )

    @property
    def findings(self) -> list[Finding]:
        return list(self._result.result.summary.findings)

    @property
    def runs(self) -> Any:
        """A frame with a row for each run: its status, epochs, time and RMSE."""
        return as_frame(
            pl.DataFrame(self.to_dict()["runs"], infer_schema_length=None),
            self._provenance.frame_kind,
        )

    @property
    def history(self) -> Any:
        """A frame with a row for each epoch of each run."""
        rows = [
            {
                "batch_size": run["batch_size"],
                "learning_rate": run["learning_rate"],
                **epoch._asdict(),
            }
            for run in self._result.runs
            for epoch in run["history"]
        ]
        return as_frame(pl.DataFrame(rows), self._provenance.frame_kind)

    @property
    def best(self) -> dict[str, Any] | None:
        """The best run, with its test error and coefficients. None if no run finished."""
        return self.to_dict()["best"]

    @property
    def model(self) -> Model:
        """The model that the best run reached."""
        if self._result.best is None:
            raise OptionError(
                "No run finished, so there is no best model. Try smaller rates or more epochs."
            )
        return Model(self._result.result, self._provenance)

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise sweep --json` prints."""
        return self._result.to_dict()

    def _brief(self, with_notes: bool) -> list[Element]:
        from leastwise.report import sweep_text

        return sweep_text.brief(self._result, with_notes)

    def _page(self) -> list[Element]:
        from leastwise.report import sweep_text

        return sweep_text.page(self._result)

    def _charts(self, data: Any) -> dict[str, Callable[..., "Figure"]]:
        from leastwise.report.charts.learning import sweep_charts

        return sweep_charts(self._result) | (
            self.model._charts(data) if self._result.best is not None else {}
        )


@safe_after_fork
def sweep(data: Any, formula: str | None = None, **options: Any) -> Sweep:
    """Run gradient descent for every pair of `batch_sizes` and `learning_rates`.

    The data, the formula and the other options are as for `fit`. Unless they say otherwise, the rows are split
    70/15/15, and each run stops once its validation RMSE is within 1.001 of the direct solution's.
    """
    from leastwise.fitting.sweep import sweep_table

    settings = SweepOptions.of(**options)
    check_outputs(settings, data, settings.validation, settings.test)
    with connected(settings.scheduler, thread_count(settings.threads)):
        swept = Sweep(
            *sweep_table(data, formula, settings),
            repeating_command("sweep", data, formula, settings),
        )
    swept._write(settings)
    if settings.save is not None and swept.best:
        swept.model.save(settings.save)
    return swept
