"""`Fits`: a fit for every group, or for every window."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import polars as pl

from leastwise.api.keywords import PredictKeywords
from leastwise.api.presentation import ChartMakers, Presentation, write_pages
from leastwise.errors import OptionError
from leastwise.findings import Finding
from leastwise.fits_result import FitsResult
from leastwise.fitting.provenance import Provenance
from leastwise.options import FitsOutputOptions, PredictOptions
from leastwise.parallel.forks import safe_after_fork
from leastwise.report.document import Element
from leastwise.report.many import frames
from leastwise.support.files import PathLike, replacing
from leastwise.support.frames import Frame, TableSource
from leastwise.tables.kept import in_frame_like
from leastwise.tables.sources.frames import as_frame
from leastwise.tables.writing import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leastwise.fitting.many.summary.records import FitsSummary


class Fits(Presentation):
    """Many fits of one formula. Make them with `fit_groups` or `fit_rolling`.

    Its frames have a row for each group or, for rolling fits, for each row of the table. `len`
    counts them. What a fit cannot give is empty, and the `note` in `statistics` says why.
    """

    def __init__(self, result: FitsResult, provenance: Provenance, command: str = "") -> None:
        super().__init__(inputs=[*provenance.paths, *provenance.loaded_from], command=command)
        self._result = result
        self._provenance = provenance

    def __len__(self) -> int:
        return len(self._result)

    @property
    def formula(self) -> str:
        """A formula that would give these terms again."""
        return self._result.design.formula

    @property
    def findings(self) -> list[Finding]:
        """What was done to the data, and what deserves a second look."""
        return list(self._result.findings)

    @property
    def coefficients(self) -> Frame:
        """A frame with a row for each fit: the keys, and then each term's estimate."""
        return self._as_frame(frames.coefficient_frame(self._result))

    @property
    def std_errors(self) -> Frame:
        """A frame like `coefficients`, of their standard errors."""
        return self._as_frame(frames.std_error_frame(self._result))

    @property
    def statistics(self) -> Frame:
        """A frame of the keys, `rows`, `r_squared`, `residual_std_error` and `note`."""
        return self._as_frame(frames.statistics_frame(self._result))

    @property
    def forecasts(self) -> Frame:
        """A frame of the keys and `forecast`, from the window that ends before each row's time.

        Only rolling fits have it, and it is not saved. Otherwise it raises `OptionError`.
        """
        if self._result.windows is None:
            raise OptionError("Only rolling fits have forecasts. For groups, use predict.")
        if self._result.is_loaded:
            raise OptionError(
                "Saved fits hold no forecasts, which would give rows away. Fit again."
            )
        return self._as_frame(frames.forecast_frame(self._result))

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        from leastwise.fitting.many.summary.summarise import json_record

        return json_record(self._result, self._summary)

    def plot(  # type: ignore[override]
        self, term: str | None = None, *, group: object = None
    ) -> "Figure":
        """A term's sorted estimates or, for rolling fits, its path. By default, the first slope's.

        `group` is a key, or a list of keys, to show alone. With several key columns, it is a tuple.
        """
        from leastwise.report.charts.canvas import styled
        from leastwise.report.charts.many import term_chart

        with styled():
            return term_chart(self._result, self._summary, term, group)

    @cached_property
    def _summary(self) -> "FitsSummary":
        from leastwise.fitting.many.summary.summarise import summarise

        return summarise(self._result)

    @safe_after_fork
    def predict(
        self, data: TableSource, interval: float | None = None, **options: Unpack[PredictKeywords]
    ) -> Frame:
        """As `Model.predict`, with each row predicted by the fit of its own group.

        Rolling fits use each group's latest window, and note the rows that are not later than it.
        """
        from leastwise.postfit.many.predict import predictions_by_key
        from leastwise.postfit.prediction.table import deliver_predictions

        settings = PredictOptions.of(interval=interval, **options)
        predict = partial(predictions_by_key, self._result)
        return deliver_predictions(predict, data, settings, self._inputs)

    def save(self, path: PathLike) -> None:
        """Write each group's fit, or latest window, without what would give a row away."""
        from leastwise.saving.fits import encode_fits
        from leastwise.saving.privacy.fits import shareable

        with replacing(path, self._provenance.paths) as draft:
            draft.write_bytes(encode_fits(shareable(self._result, self._provenance)))

    @classmethod
    def load(cls, path: PathLike) -> "Fits":
        """Open fits that `save` wrote, as `lw.load` does."""
        from leastwise.saving.fits import read_fits

        return cls(read_fits(path), Provenance(loaded_from=(Path(path).absolute(),)))

    def export(self, to: str, output: PathLike | None = None, **options: object) -> NoReturn:
        """Raise `OptionError`, since only a single `Model` can be exported."""
        from leastwise.api.model_file import NO_EXPORT_OF_FITS

        raise OptionError(NO_EXPORT_OF_FITS)

    def _as_frame(self, frame: pl.DataFrame) -> Frame:
        """The frame, which starts with the keys, as one of the caller's kind."""
        own_keys = self._provenance.own_keys
        if own_keys is None:
            return as_frame(frame, self._provenance.frame_kind)
        names = frame.columns[: self._result.keys.width]
        return in_frame_like(own_keys, frame, {name: at for at, name in enumerate(names)})

    def _whole_table(self) -> pl.DataFrame:
        return frames.whole_table(self._result)

    def _brief(self, *, with_notes: bool) -> list[Element]:
        from leastwise.report.many.text import summary_text

        return summary_text(self._result, self._summary, with_notes=with_notes)

    def _page(self) -> list[Element]:
        from leastwise.report.many.text import page

        return page(self._result, self._summary, list(self._charts(None)))

    def _charts(self, data: TableSource | None) -> ChartMakers:
        from leastwise.report.charts.many import term_charts

        if data is not None:
            raise OptionError("The charts of many fits show no rows. Leave data out.")
        return term_charts(self._result, self._summary)


def write_outputs(fits: Fits, options: FitsOutputOptions) -> None:
    """Write the table, the fits, the report and the charts, if the options ask for them."""
    if options.output is not None:
        write_table(iter([fits._whole_table()]), options.output, fits._inputs)
    if options.save is not None:
        fits.save(options.save)
    write_pages(fits, options)
