"""What a model and a sweep have in common: they print, plot and write files in the same way."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from leastwise.errors import OptionError
from leastwise.findings import Finding
from leastwise.options import PageOptions
from leastwise.report.document import Element
from leastwise.support.files import PathLike, check_output, replacing
from leastwise.support.wording import quoted, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presentation(ABC):
    _inputs: Sequence[PathLike]  # never to be overwritten
    _command: str  # that repeats the run

    @abstractmethod
    def _brief(self, with_notes: bool) -> list[Element]: ...

    @abstractmethod
    def _page(self) -> list[Element]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @property
    @abstractmethod
    def findings(self) -> list[Finding]: ...

    @abstractmethod
    def _charts(self, data: Any) -> dict[str, Callable[..., "Figure"]]: ...

    def plot(self, kind: str, data: Any = None, **details: Any) -> "Figure":
        """One chart, as a matplotlib figure. A loaded model has no rows, so pass `data` for charts of rows."""
        from leastwise.report.charts.canvas import styled

        charts = self._charts(data)
        if kind not in charts:
            hint = suggestion(kind, charts) if charts else ""
            raise OptionError(
                f"There is no chart {quoted(kind)} here. {hint} After load, charts of rows need data=."
            )
        with styled():
            return charts[kind](**details)

    def save_charts(self, folder: PathLike, chart_format: str = "png", data: Any = None) -> None:
        """Write every chart into a folder, as "png" or "svg"."""
        from leastwise.report.charts.canvas import write_charts

        write_charts(
            self._charts(data),
            folder,
            PageOptions.of(chart_format=chart_format).chart_format,
            self._inputs,
        )

    def report(self, path: PathLike, data: Any = None) -> None:
        """Write one self-contained HTML page. After `load`, pass `data` to get the charts of rows."""
        from leastwise.report.page import page

        with replacing(path, [*self._inputs, *_paths(data)]) as draft:
            draft.write_bytes(page(self._page(), self._charts(data), self._command).encode())

    def _repr_html_(self) -> str:
        from leastwise.report.page import fragment

        return fragment(self._brief(with_notes=True))

    def _write(self, options: PageOptions) -> None:
        if options.report is not None:
            self.report(options.report)
        if options.charts is not None:
            self.save_charts(options.charts, options.chart_format)

    def __repr__(self) -> str:
        from leastwise.report.terminal import plain_text

        return plain_text(self._brief(with_notes=True))


def check_outputs(options: PageOptions, *sources: Any) -> None:
    """Before the work, so that a slip in a name costs no time."""
    outputs = [
        output for output in (getattr(options, "save", None), options.report) if output is not None
    ]
    for output in outputs:
        check_output(output, _paths(*sources))
    if len({os.path.realpath(output) for output in outputs}) < len(outputs):
        raise OptionError(
            f"The model and the report would both be written to {outputs[0]}. Give each its own name."
        )


def _paths(*sources: Any) -> list[PathLike]:
    return [source for source in sources if isinstance(source, str | os.PathLike)]
