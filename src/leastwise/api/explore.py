"""`explore`, and the `Exploration` that it returns."""

from typing import Any, Unpack

import polars as pl

from leastwise.api.keywords import ColumnName, ExploreKeywords
from leastwise.api.presentation import ChartMakers, Presentation, check_outputs, write_pages
from leastwise.describe.description import Description
from leastwise.describe.table import describe
from leastwise.findings import Finding
from leastwise.options import ExploreOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.report import table_text
from leastwise.report.command import repeating_command
from leastwise.report.document import Element
from leastwise.support.frames import Frame, TableSource
from leastwise.tables.sources.frames import as_frame


class Exploration(Presentation):
    """A table, described column by column. Make one with `explore`.

    The kinds that `plot` draws are "features", "correlations" and "scatter_matrix".
    """

    def __init__(self, description: Description, command: str) -> None:
        super().__init__(inputs=description.paths, command=command)
        self._description = description

    @property
    def columns(self) -> Frame:
        """A frame with a row for each column: its kind, counts and summary statistics."""
        rows = [
            {name: value for name, value in row.items() if name != "levels"}
            for row in self.to_dict()["columns"]
        ]
        return as_frame(pl.DataFrame(rows, infer_schema_length=None), self._description.frame_kind)

    @property
    def correlations(self) -> Frame:
        """A frame with a row and a column for each numeric column, both in the same order."""
        names = self._description.correlated
        columns = dict(zip(names, self._description.correlations, strict=True))
        return as_frame(pl.DataFrame(columns), self._description.frame_kind, index=names)

    @property
    def findings(self) -> list[Finding]:
        """What was assumed in reading the table, and which columns could not be read."""
        return list(self._description.findings)

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise explore --json` prints."""
        return self._description.to_dict()

    def _brief(self, *, with_notes: bool) -> list[Element]:
        return table_text.brief(self._description, with_notes=with_notes)

    def _page(self) -> list[Element]:
        return table_text.page(self._description)

    def _charts(self, data: TableSource | None) -> ChartMakers:
        from leastwise.report.charts.table import table_charts

        return table_charts(self._description)


@safe_after_fork
def explore(
    data: TableSource, target: ColumnName | None = None, **options: Unpack[ExploreKeywords]
) -> Exploration:
    """Describe a table: each column's kind, gaps and statistics, and the correlations.

    With a `target`, each column is also set against it. The data and the reading options are as
    for `fit`.
    """
    settings = ExploreOptions.of(target=target, **options)
    check_outputs([data], report=settings.report)
    with connected(settings.scheduler, settings.threads):
        description = describe(data, settings)
    explored = Exploration(description, repeating_command("explore", data, None, settings))
    write_pages(explored, settings)
    return explored
