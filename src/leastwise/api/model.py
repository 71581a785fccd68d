"""`Model`, and the two ways to get one: `fit` and `load`."""

import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from leastwise.api.presentation import Presentation, check_outputs
from leastwise.core.arrays import Floats
from leastwise.errors import NotConvergedWarning
from leastwise.figures import Metrics
from leastwise.findings import Finding
from leastwise.fitting.entry import fit_table
from leastwise.fitting.fitted import Provenance
from leastwise.options import FitOptions, PredictOptions, TableOptions
from leastwise.parallel.dask_tasks import connected, is_dask
from leastwise.parallel.forks import safe_after_fork
from leastwise.parallel.threads import thread_count
from leastwise.postfit import predict as prediction
from leastwise.report.command import repeating_command
from leastwise.report.document import Element
from leastwise.results import Result
from leastwise.saving.privacy import shareable
from leastwise.support.files import PathLike, replacing
from leastwise.tables.sources.frames import as_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(Presentation):
    """A fitted linear model, with its evaluation. Make one with `fit` or `load`."""

    def __init__(self, result: Result, provenance: Provenance, command: str = "") -> None:
        self._result, self._provenance, self._inputs, self._command = (
            result,
            provenance,
            provenance.paths,
            command,
        )

    @property
    def coefficients(self) -> Any:
        """A frame with a row for each term, in the data's own units."""
        rows = [asdict(entry) for entry in self._result.summary.coefficients]
        schema = {name: pl.String if name == "term" else pl.Float64 for name in rows[0]}
        return as_frame(pl.DataFrame(rows, schema), self._provenance.frame_kind)

    @property
    def metrics(self) -> dict[str, Metrics]:
        """RMSE and R² under "train" and, where they apply, "cv", "validation" and "test"."""
        return self.to_dict()["metrics"]

    @property
    def findings(self) -> list[Finding]:
        """What was done to the data, and what deserves a second look."""
        return list(self._result.summary.findings)

    @property
    def history(self) -> Any:
        """After descent, a frame with a row for each epoch. Otherwise None."""
        descent = self._result.summary.descent
        return descent and as_frame(pl.DataFrame(descent["history"]), self._provenance.frame_kind)

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise fit --json` prints."""
        return self._result.to_dict()

    @safe_after_fork
    def predict(self, data: Any, interval: float | None = None, **options: Any) -> Any:
        """A frame of the same kind as `data`, with a row for each of its rows: `prediction` and `note`.

        `interval`, such as 0.95, adds `lower` and `upper`. The other options are those of `leastwise predict`.
        With `output`, the rows are written there as they are made, and nothing is returned.
        """
        settings = PredictOptions.of(interval=interval, **options)
        if settings.output is not None:
            prediction.write_predictions(self._result, data, settings, self._provenance.paths)
            return None
        if is_dask(data):
            return prediction.lazy_predictions(self._result, data, settings)
        with connected(settings.scheduler, thread_count(settings.threads)):
            table, frames = prediction.predictions(self._result, data, settings)
            index = data.index if table.frame_kind == "pandas" else None
            return as_frame(pl.concat(frames, rechunk=False), table.frame_kind, index)

    @safe_after_fork
    def design_matrix(self, data: Any, **reading: Any) -> Floats:
        """The numeric terms of these rows: a column for each coefficient but the intercept."""
        return prediction.design_matrix(self._result, data, TableOptions.of(**reading))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. The file holds no rows, and nothing from which one can be worked out."""
        from leastwise.saving.model import encode_model

        with replacing(path, self._provenance.paths) as draft:
            draft.write_bytes(encode_model(shareable(self._result, self._provenance.rare)))

    def export(self, to: str, output: PathLike | None = None) -> Any:
        """The model as "sql" (text), "onnx", "torch" or "keras", also written to `output` if one is given.

        SQL reads the raw columns. The others take `design_matrix`, and give a column of predictions.
        """
        from leastwise.export import export

        return export(self._result, to, output, self._inputs)

    def _brief(self, with_notes: bool) -> list[Element]:
        from leastwise.report import fit_text

        return fit_text.brief(self._result, with_notes)

    def _charts(self, data: Any) -> dict[str, Callable[..., "Figure"]]:
        from leastwise.report.charts.fit import fit_charts

        rows = (
            self._provenance.residuals
            if data is None
            else prediction.residuals_of(self._result, data)
        )
        return fit_charts(self._result, rows)

    def _page(self) -> list[Element]:
        from leastwise.report import fit_text

        return fit_text.page(self._result)


@safe_after_fork
def fit(data: Any, formula: str | None = None, **options: Any) -> Model:
    """Fit, evaluate and explain a linear model.

    `data` is a path, an address, or a pandas, polars or Arrow frame. Say what to explain with `target=`,
    or with a formula such as "sales ~ youtube * facebook". Every option of `leastwise fit` is a keyword,
    with underscores; those that repeat are lists (`features`, `drop`, `categorical`, `na`).
    """
    settings = FitOptions.of(**options)
    check_outputs(settings, data, settings.validation, settings.test)
    with connected(settings.scheduler, thread_count(settings.threads)):
        model = Model(
            *fit_table(data, formula, settings), repeating_command("fit", data, formula, settings)
        )
    for finding in model.findings:
        if finding.kind == "not_converged":
            warnings.warn(finding.message, NotConvergedWarning, stacklevel=2)
    model._write(settings)
    if settings.save is not None:
        model.save(settings.save)
    return model


def load(path: PathLike) -> Model:
    """Open a model that `Model.save` wrote, in this or any earlier release."""
    from leastwise.saving.model import read_model

    return Model(read_model(path), Provenance())
