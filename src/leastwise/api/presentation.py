"""What a model, many fits, a sweep and an exploration share: how they print, plot and write."""

import inspect
import os
import sys
import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from leastwise.errors import NotConvergedWarning, OptionError
from leastwise.findings import Finding
from leastwise.options import ChartFormat, PageOptions
from leastwise.report.document import Element
from leastwise.support.files import PathLike, check_output, replacing
from leastwise.support.frames import TableSource
from leastwise.support.wording import quoted, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ChartMakers = dict[str, Callable[..., "Figure"]]  # by the chart's name


class Presentation(ABC):
    """A result that can be shown. A subclass supplies its data, its text and its charts."""

    def __init__(self, *, inputs: Sequence[PathLike], command: str) -> None:
        self._inputs = inputs  # never to be overwritten
        self._command = command  # repeats the run

    @property
    @abstractmethod
    def findings(self) -> list[Finding]:
        """What was done to the data, and what deserves a second look."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""

    @abstractmethod
    def _brief(self, *, with_notes: bool) -> list[Element]:
        """The text for a terminal or a notebook."""

    @abstractmethod
    def _page(self) -> list[Element]:
        """The text of the report."""

    @abstractmethod
    def _charts(self, data: TableSource | None) -> ChartMakers:
        """The charts that apply. Those of rows show `data`, if there is any."""

    def plot(self, kind: str, data: TableSource | None = None, **details: object) -> "Figure":
        """One chart, as a matplotlib figure. After `load`, charts of rows need `data`."""
        charts = self._charts(data)
        if kind not in charts:
            hint = suggestion(kind, charts) if charts else ""
            raise OptionError(
                f"There is no chart {quoted(kind)} here. {hint} "
                "After load, charts of rows need data=."
            )
        return draw(kind, charts[kind], details)

    def save_charts(
        self,
        folder: PathLike,
        chart_format: ChartFormat | None = "png",
        data: TableSource | None = None,
    ) -> None:
        """Write every chart into a folder, as "png" or "svg"."""
        from leastwise.report.charts.canvas import write_charts

        charts = self._charts(data)
        settings = PageOptions.of(chart_format=chart_format)
        write_charts(charts, folder, settings.chart_format, self._inputs)

    def report(self, path: PathLike, data: TableSource | None = None) -> None:
        """Write one self-contained HTML page. After `load`, charts of rows need `data`."""
        from leastwise.report.page import page

        with replacing(path, [*self._inputs, *paths_among([data])]) as draft:
            html = page(self._page(), self._charts(data), self._command)
            draft.write_bytes(html.encode())

    def _repr_html_(self) -> str:
        from leastwise.report.page import fragment

        return fragment(self._brief(with_notes=True))

    def __repr__(self) -> str:
        from leastwise.report.terminal import plain_text

        return plain_text(self._brief(with_notes=True))


def draw(kind: str, make: Callable[..., "Figure"], details: dict[str, object]) -> "Figure":
    """One chart, in our style, with the details that the user gave."""
    from leastwise.report.charts.canvas import styled

    known = list(inspect.signature(make).parameters)
    for name in details:
        if name not in known:
            hint = suggestion(name, known) if known else "Leave it out."
            raise OptionError(f"The chart {quoted(kind)} has no option {quoted(name)}. {hint}")
    with styled():
        return make(**details)


def brief_without_notes(result: Presentation) -> list[Element]:
    """The text of `print(result)`, for a caller that shows the notes elsewhere."""
    return result._brief(with_notes=False)


def warn_of_shortfalls(findings: Sequence[Finding]) -> None:
    """Raise a Python warning for each solver that fell short."""
    for finding in findings:
        if finding.kind == "not_converged":
            warnings.warn(finding.message, NotConvergedWarning, stacklevel=_own_frames() + 1)


def _own_frames() -> int:
    """How many of the calls that led here are this package's, so that a warning can skip them."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    modules = (frame.f_globals.get("__name__", "") for frame in frames)
    return len(list(takewhile(lambda name: name.startswith("leastwise."), modules)))


def write_pages(result: Presentation, options: PageOptions) -> None:
    """Write the report and the charts, if the options ask for them."""
    if options.report is not None:
        result.report(options.report)
    if options.charts is not None:
        result.save_charts(options.charts, options.chart_format)


def check_outputs(
    sources: Sequence[TableSource | None],
    *,
    report: PathLike | None,
    save: PathLike | None = None,
    residuals: PathLike | None = None,
    table: PathLike | None = None,
) -> None:
    """Refuse outputs that cannot be written, before any work is done."""
    outputs = {"model": save, "report": report, "residuals": residuals, "table": table}
    written: dict[str, str] = {}  # what goes to each file
    for name, output in outputs.items():
        if output is None:
            continue
        check_output(output, paths_among(sources))
        first = written.setdefault(os.path.realpath(output), name)
        if first != name:
            raise OptionError(
                f"The {first} and the {name} would both be written to {outputs[first]}. "
                "Give each its own name."
            )
    if table is not None:
        from leastwise.tables.writing import table_suffix

        table_suffix(table)


def paths_among(sources: Sequence[TableSource | None]) -> list[PathLike]:
    """The sources that are files, which no output may overwrite."""
    return [source for source in sources if isinstance(source, str | os.PathLike)]
