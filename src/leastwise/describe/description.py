"""A description of a table before modelling. A column that cannot be read is described too, with the reason."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.describe.digest import MOST_DISTINCT, SAMPLE_ROWS, Digest, Digester
from leastwise.design.selection import why_not_a_category
from leastwise.errors import DataError
from leastwise.findings import Finding, note
from leastwise.options import ExploreOptions
from leastwise.parallel.threads import single_threaded_blas
from leastwise.tables.cells.column_types import decide, likely_kind
from leastwise.tables.cells.text import MISSING_NAME, level_key
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Request

MOST_COLUMNS, LEVELS_LISTED = 2_000, 10


@dataclass(frozen=True, slots=True)
class Column:
    kind: str  # number, date, category, text or unreadable
    missing: int | None = None
    distinct: int | None = None  # None past the limit
    statistics: dict[str, float | None] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)  # the most frequent


@dataclass(frozen=True)
class Description:
    label: str
    rows: int
    target: str | None
    columns: dict[str, Column]
    correlated: list[str]  # the numeric columns
    correlations: Floats  # each over the rows that have both
    sample: dict[str, Any]
    findings: list[Finding]
    paths: Sequence[Path]
    frame_kind: str

    def with_target(self, name: str) -> float | None:
        if self.target not in self.correlated or name not in self.correlated:
            return None
        value = float(
            self.correlations[self.correlated.index(name), self.correlated.index(self.target)]
        )
        return None if np.isnan(value) else value

    def by_relevance(self, with_categories: bool) -> list[str]:
        """The columns worth drawing, those most correlated with the target first."""
        kinds = ("number", "date", "category")[: 2 + with_categories]
        varying = [
            name
            for name, column in self.columns.items()
            if column.kind in kinds and column.distinct not in (0, 1)
        ]
        return sorted(
            (name for name in varying if name != self.target),
            key=lambda name: -abs(self.with_target(name) or 0.3),
        )

    def to_dict(self) -> dict[str, Any]:
        columns = [
            {
                "name": name,
                "kind": column.kind,
                "missing": column.missing,
                "distinct": column.distinct,
                **column.statistics,
            }
            | ({"levels": column.levels} if column.levels else {})
            | (
                {"correlation": self.with_target(name)}
                if self.target and name in self.correlated
                else {}
            )
            for name, column in self.columns.items()
        ]
        matrix = [
            [None if np.isnan(value) else value for value in row]
            for row in self.correlations.tolist()
        ]
        findings = [
            {"kind": one.kind, "terms": list(one.terms), "message": one.message, "level": one.level}
            for one in self.findings
        ]
        target = {"target": self.target} if self.target else {}
        return {
            "rows": self.rows,
            **target,
            "columns": columns,
            "correlations": {"columns": self.correlated, "matrix": matrix},
            "findings": findings,
        }


def describe(data: Any, options: ExploreOptions) -> Description:
    table = open_table(
        data, options, [name for name in (options.target, *options.features) if name]
    )
    target, dropped = (
        options.target and table.find(options.target),
        set(map(table.find, options.drop)),
    )
    chosen = {target, *map(table.find, options.features or table.names)}
    names = tuple(
        name for name in table.names if name in chosen and (name == target or name not in dropped)
    )
    if len(names) > MOST_COLUMNS:
        raise DataError(
            f"{table.label} has {len(names):,} columns; the limit for explore is "
            f"{MOST_COLUMNS:,}. Choose some with --feature."
        )
    scan = Scan(
        table, Request(names, frozenset(map(table.find, options.categorical)) - {target}), options
    )
    with single_threaded_blas():
        fuse_passes(scan, lambda stand_in: _digest(stand_in, target))
        digester, digest, problems = _digest(scan, target)
    if not digest.rows:
        raise DataError(f"{table.label} has no rows of data.")

    counts, sums, squares, products = digest.sums
    with np.errstate(all="ignore"):  # a column with no values, or one value, has no such figures
        spreads = np.maximum(squares - sums**2 / counts, 0)
        correlations = ((products - sums * sums.T / counts) / np.sqrt(spreads * spreads.T)).clip(
            -1, 1
        )
        correlations[~(spreads * spreads.T > 0)] = np.nan
        means, deviations = (
            digester.origins + sums.diagonal() / counts.diagonal(),
            np.sqrt(spreads.diagonal() / (counts.diagonal() - 1)),
        )
    sample = dict(zip(digester.numeric + digester.categories, digest.sample, strict=True))
    columns = dict.fromkeys(names, Column("unreadable"))
    for at, name in enumerate(digester.numeric):
        present, distinct = sample[name][~np.isnan(sample[name])], len(digest.distinct[at])
        quartiles = np.quantile(present, [0.25, 0.5, 0.75]) if len(present) else [np.nan] * 3
        figures = (
            means[at],
            deviations[at],
            -digest.extremes[0, at],
            *quartiles,
            digest.extremes[1, at],
        )
        statistics = dict(
            zip(
                ("mean", "sd", "min", "q1", "median", "q3", "max"),
                (float(v) if np.isfinite(v) else None for v in figures),
                strict=True,
            )
        )
        missing = digest.rows - int(counts[at, at])
        columns[name] = Column(
            digester.reader.column_types[name].kind,
            missing,
            distinct if distinct <= MOST_DISTINCT else None,
            statistics,
        )
    for name, levels in zip(digester.categories, digest.levels, strict=True):
        columns[name] = _category(name, levels, digest.rows, options.case_sensitive)
    notes = table.notes() + [
        f"Quartiles and charts are from a sample of {len(digest.positions):,} rows."
    ] * (digest.rows > SAMPLE_ROWS)
    findings = [*(note("assumed", message) for message in notes), *problems]
    return Description(
        table.label,
        digest.rows,
        target,
        columns,
        list(digester.numeric),
        correlations,
        sample,
        findings,
        table.paths,
        table.frame_kind,
    )


def _digest(scan: Scan, target: str | None) -> tuple[Digester, Digest, list[Finding]]:
    column_types, problems, origins = {}, [], {}
    first = scan.first_chunk()
    for name, evidence in scan.evidence(scan.request.columns).items():
        try:
            kind = (
                "number"
                if name == target
                else "category"
                if name in scan.request.as_text
                else likely_kind(evidence)
            )
            column_type = decide(kind, name, evidence, scan.conventions)
            if kind != "category":
                values = (
                    Reader({name: column_type}, {name: name}, scan.options.na)
                    .numbers(first, name)
                    .values
                )
                origins[name] = (
                    float(np.median(early)) if len(early := values[~np.isnan(values)][:15]) else 0.0
                )
            column_types[name] = column_type
        except DataError as error:
            if name == target:
                raise
            problems.append(Finding("unreadable", str(error).replace("\n", " "), (name,)))
    reader = Reader(column_types, {name: name for name in column_types}, scan.options.na)
    digester = Digester(
        reader,
        tuple(origins),
        tuple(origins.values()),
        tuple(filter(reader.is_category, column_types)),
    )
    return digester, scan.reduce(digester, Digest.merge), problems


def _category(name: str, spellings: Counter[str], rows: int, case_sensitive: bool) -> Column:
    if len(spellings) > MOST_DISTINCT:  # counting stopped there
        return Column("text")
    levels, names = Counter[str](), dict[str, str]()
    for spelling, count in spellings.most_common():
        levels[names.setdefault(level_key(spelling, case_sensitive), spelling)] += count
    missing = levels.pop(MISSING_NAME, 0)
    if len(levels) > 1 and why_not_a_category(name, len(levels), rows):
        return Column("text", missing, len(levels))
    return Column("category", missing, len(levels), levels=dict(levels.most_common(LEVELS_LISTED)))
