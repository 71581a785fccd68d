"""The description of a table, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.figures import defined
from leastwise.findings import Finding

# A column with no correlation to show, such as a category, ranks as a modestly related one.
ASSUMED_CORRELATION = 0.3


@dataclass(frozen=True, slots=True)
class Column:
    kind: Literal["number", "date", "category", "text", "unreadable"]
    missing: int | None = None
    distinct: int | None = None  # None if there are too many to count
    statistics: dict[str, float | None] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)  # the most frequent, with their counts

    @property
    def varies(self) -> bool:
        return self.distinct not in (0, 1)


@dataclass(frozen=True)
class Description:
    label: str
    rows: int
    target: str | None
    columns: dict[str, Column]
    correlated: list[str]  # the numeric columns
    correlations: Floats  # each over the rows that have both
    sample: dict[str, np.ndarray]
    findings: list[Finding]
    paths: Sequence[Path]
    frame_kind: str
    where: str | None  # the condition that chose the rows

    def with_target(self, name: str) -> float | None:
        """A column's correlation with the target, or None where there is none."""
        if self.target not in self.correlated or name not in self.correlated:
            return None
        row = self.correlated.index(name)
        column = self.correlated.index(self.target)
        return defined(self.correlations[row, column])

    def by_relevance(self, with_categories: bool) -> list[str]:
        """The columns worth drawing, those most correlated with the target first."""
        kinds = {"number", "date", "category"} if with_categories else {"number", "date"}
        drawable = [
            name
            for name, column in self.columns.items()
            if column.kind in kinds and column.varies and name != self.target
        ]
        return sorted(drawable, key=self._relevance, reverse=True)

    def to_dict(self) -> dict[str, Any]:
        """Fields that do not apply are absent."""
        record: dict[str, Any] = {"rows": self.rows}
        if self.target:
            record["target"] = self.target
        if self.where:
            record["where"] = self.where
        record["columns"] = [self._column_record(name) for name in self.columns]
        matrix = [[defined(value) for value in row] for row in self.correlations.tolist()]
        record["correlations"] = {"columns": self.correlated, "matrix": matrix}
        record["findings"] = [_finding_record(finding) for finding in self.findings]
        return record

    def _relevance(self, name: str) -> float:
        correlation = self.with_target(name)
        return ASSUMED_CORRELATION if correlation is None else abs(correlation)

    def _column_record(self, name: str) -> dict[str, object]:
        column = self.columns[name]
        record: dict[str, object] = {
            "name": name,
            "kind": column.kind,
            "missing": column.missing,
            "distinct": column.distinct,
            **column.statistics,
        }
        if column.levels:
            record["levels"] = column.levels
        if self.target and name in self.correlated:
            record["correlation"] = self.with_target(name)
        return record


def _finding_record(finding: Finding) -> dict[str, object]:
    return {
        "kind": finding.kind,
        "terms": list(finding.terms),
        "message": finding.message,
        "level": finding.level,
    }
