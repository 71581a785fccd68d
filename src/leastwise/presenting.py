"""What a model and a sweep have in common: they print, plot and write files in the same way."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from leastwise.errors import OptionError
from leastwise.files import PathLike, check_output
from leastwise.options import OutputOptions
from leastwise.report.blocks import Block
from leastwise.wording import quoted, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presentation(ABC):
    _inputs: Sequence[PathLike]  # never to be overwritten

    @abstractmethod
    def _brief(self, with_notes: bool) -> list[Block]: ...

    @abstractmethod
    def _charts(self, data: Any) -> dict[str, Callable[..., "Figure"]]: ...

    def plot(self, kind: str, data: Any = None, **details: Any) -> "Figure":
        """One chart, as a matplotlib figure. A loaded model has no rows, so pass `data` for charts of rows."""
        from leastwise.report.charts.canvas import styled

        charts = self._charts(data)
        if kind not in charts:
            hint = suggestion(kind, charts) if charts else ""
            raise OptionError(f"There is no chart {quoted(kind)} here. {hint} After load, charts of rows need data=.")
        with styled():
            return charts[kind](**details)

    def save_charts(self, folder: PathLike, chart_format: str = "png", data: Any = None) -> None:
        """Write every chart into a folder, as "png" or "svg"."""
        from leastwise.report.charts.canvas import write_charts

        write_charts(self._charts(data), folder, OutputOptions.of(chart_format=chart_format).chart_format, self._inputs)

    def _write(self, options: OutputOptions) -> None:
        if options.charts is not None:
            self.save_charts(options.charts, options.chart_format)

    def __repr__(self) -> str:
        from leastwise.report.terminal import plain_text

        return plain_text(self._brief(with_notes=True))


def check_outputs(options: OutputOptions, *sources: Any) -> None:
    """Before the work, so that a slip in a name costs no time."""
    inputs = [source for source in sources if isinstance(source, str | os.PathLike)]
    if options.save is not None:
        check_output(options.save, inputs)
