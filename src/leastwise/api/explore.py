"""`explore`, and the `Exploration` that it returns."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from leastwise.api.presentation import Presentation, check_outputs
from leastwise.describe.description import Description
from leastwise.describe.table import describe
from leastwise.findings import Finding
from leastwise.options import ExploreOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.parallel.threads import thread_count
from leastwise.report import table_text
from leastwise.report.command import repeating_command
from leastwise.report.document import Element
from leastwise.tables.sources.frames import as_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Exploration(Presentation):
    """A table, described column by column."""

    def __init__(self, description: Description, command: str) -> None:
        self._description, self._inputs, self._command = description, description.paths, command

    @property
    def columns(self) -> Any:
        """A frame with a row for each column: its kind, counts and summary statistics."""
        rows = [
            {name: value for name, value in row.items() if name != "levels"}
            for row in self.to_dict()["columns"]
        ]
        return as_frame(pl.DataFrame(rows, infer_schema_length=None), self._description.frame_kind)

    @property
    def correlations(self) -> Any:
        """A frame with a row and a column for each numeric column, the rows in the order of the columns."""
        table = self._description
        return as_frame(
            pl.DataFrame(dict(zip(table.correlated, table.correlations, strict=True))),
            table.frame_kind,
            table.correlated,
        )

    @property
    def findings(self) -> list[Finding]:
        return list(self._description.findings)

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise explore --json` prints."""
        return self._description.to_dict()

    def _brief(self, with_notes: bool) -> list[Element]:
        return table_text.brief(self._description, with_notes)

    def _page(self) -> list[Element]:
        return table_text.page(self._description)

    def _charts(self, data: Any) -> dict[str, Callable[..., "Figure"]]:
        from leastwise.report.charts.table import table_charts

        return table_charts(self._description)


@safe_after_fork
def explore(data: Any, target: str | None = None, **options: Any) -> Exploration:
    """Describe a table: each column's kind, gaps and statistics, the correlations, and each against the `target`.

    The data and the reading options are as for `fit`.
    """
    settings = ExploreOptions.of(target=target, **options)
    check_outputs(settings, data)
    with connected(settings.scheduler, thread_count(settings.threads)):
        explored = Exploration(
            describe(data, settings), repeating_command("explore", data, None, settings)
        )
    explored._write(settings)
    return explored
