"""A table made ready to fit: read, selected, split, and able to learn an encoding from any training parts."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from leastwise.core.wide import is_wide
from leastwise.design.boxcox import with_lambdas
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.formula import MAX_TERMS
from leastwise.design.levels import find_level, settle, spellings
from leastwise.design.row_filter import ZERO_WEIGHT, RowFilter
from leastwise.design.rows import TableRows
from leastwise.design.specification import Specification, read_and_select, replay
from leastwise.design.splits import by_group, by_time, plain_splitter
from leastwise.design.training_summary import Summariser, TrainingSummary, too_many_levels
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.options import DataOptions
from leastwise.support.wording import counted, quoted
from leastwise.tables.scan import Scan
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Request

MAX_COLUMNS, MAX_MOMENT_BYTES = 5_000, 2 << 30
WIDE_FROM, MAX_KEPT_CELLS = 500, 200_000_000


class Dataset:
    def __init__(self, scan: Scan, asked: Specification, options: DataOptions) -> None:
        self.scan, self.options, self.splitter = scan, options, plain_splitter(options)
        self.reader, self.specification, self._left_out = read_and_select(scan, asked)
        self.formula, roles = self.specification.formula, self.specification.roles
        if "group" in roles:
            self.splitter = by_group(self.splitter, scan, self.reader, roles["group"])
        if "time" in roles:
            self.splitter = by_time(self.splitter, scan, self.reader, roles["time"])
        self.numeric = tuple(
            name for name in self.specification.features if not self.reader.is_category(name)
        )
        self.imputes = options.missing == "impute"

        scored = [self.formula.target.column, *([roles["weights"]] if "weights" in roles else [])]
        required = tuple(dict.fromkeys([*scored, *(() if self.imputes else self.numeric)]))
        row_filter = RowFilter(
            self.reader, required, options.missing == "error", roles.get("weights"), self.splitter
        )
        timed = (*required, roles["time"]) if "time" in roles else required
        self.sources = [(scan, replace(row_filter, required=timed))]
        for name in ("validation", "test"):
            if (data := getattr(options, name)) is not None:
                column_types = {
                    column: self.reader.column_types[column]
                    for column in [*scored, *self.specification.features]
                }
                table = open_table(data, options, column_types, f"the {name} frame")
                other, reader = replay(table, column_types, Request(()), options)
                self.sources.append(
                    (
                        other,
                        replace(row_filter, reader=reader, splitter=getattr(self.splitter, name)),
                    )
                )

    @property
    def fold_count(self) -> int:
        """The training folds, then validation and test if any rows are held out."""
        return self.splitter.training_folds + (
            2 if len(self.sources) > 1 or any(self.splitter.shares[1:]) else 0
        )

    @property
    def paths(self) -> list[Path]:
        return [path for scan, _ in self.sources for path in scan.table.paths]

    @property
    def learns_numbers(self) -> bool:
        """Whether the columns' values depend on which rows train: then each fold must learn its own."""
        factors = [self.formula.target, *(factor for term in self.formula.terms for factor in term)]
        return self.imputes or any(step.fitted for factor in factors for step in factor.steps)

    def learn(self, folds: Collection[int] | None = None) -> FittedEncoder:
        """From these folds, or from all the training rows."""
        scan, row_filter = self.sources[0]
        folds = range(self.splitter.training_folds) if folds is None else folds
        training = tuple(fold in folds for fold in range(self.splitter.test + 1))
        crossed = [
            tuple(f.column for f in term if self.reader.is_category(f.column))
            for term in self.formula.terms
        ]
        categories = list(dict.fromkeys(column for columns in crossed for column in columns))
        crossings = tuple(
            dict.fromkeys([*((column,) for column in categories), *filter(None, crossed)])
        )
        summary = scan.reduce(
            Summariser(
                row_filter,
                training,
                (*self.numeric, self.formula.target.column),
                crossings,
                self.imputes,
                MAX_COLUMNS,
            ),
            TrainingSummary.merge,
        )
        if not summary.training:
            raise self._no_rows(summary)

        levels, baselines = {}, {}
        for column in categories:
            counts, by_frequency = summary.levels[column,], self.options.weight_kind == "frequency"
            levels[column], baselines[column] = settle(
                counts, self.options.case_sensitive, by_frequency
            )
            if len(levels[column]) > MAX_COLUMNS:
                raise too_many_levels(column, MAX_COLUMNS)
            if (base := self.formula.categories.get(column)) is not None and len(
                folds
            ) == self.splitter.training_folds:
                baselines[column] = find_level(
                    column, base, levels[column], self.options.case_sensitive
                )
        fills = {
            name: column_range.total / column_range.weight if column_range.weight else 0.0
            for name, column_range in summary.ranges.items()
            if self.imputes and name != self.formula.target.column
        }
        encoding = Encoding(
            self.formula.target,
            tuple(self.formula.terms),
            levels,
            fills,
            self.options.case_sensitive,
        )
        self._check_size(encoding)
        return FittedEncoder(with_lambdas(encoding, scan, row_filter, training), baselines, summary)

    def keeps_rows(self, encoding: Encoding) -> bool:
        """With a penalty and more columns than rows, the rows themselves are smaller than their moments."""
        rows = sum(scan.table.rows for scan, _ in self.sources)
        return (
            bool(self.options.penalty)
            and encoding.width > WIDE_FROM
            and is_wide(rows, encoding.width)
            and rows * encoding.width <= MAX_KEPT_CELLS
        )

    def _check_size(self, encoding: Encoding) -> None:
        if self.keeps_rows(encoding) and encoding.width <= MAX_TERMS:
            return
        columns = sum(
            math.prod(len(encoding.levels[c]) for c in encoding.categories(term))
            for term in encoding.terms
        )
        if columns > MAX_COLUMNS or encoding.width > 2 * MAX_COLUMNS:
            raise DataError(
                f"The model would have {max(columns, encoding.width):,} columns; the limit is {MAX_COLUMNS:,}, or "
                f"{MAX_TERMS:,} with a penalty and fewer rows than columns. Use fewer features, products or levels."
            )
        if self.fold_count * 8 * encoding.width**2 > MAX_MOMENT_BYTES:
            most = MAX_MOMENT_BYTES // (8 * encoding.width**2) - 2
            raise OptionError(
                f"With {encoding.width:,} columns, the limit is {most} folds. Set --folds."
            )

    def _no_rows(self, summary: TrainingSummary) -> DataError:
        label = self.scan.table.label
        if not summary.read:
            return DataError(f"{label} has no rows of data.")
        if summary.used:
            return DataError(
                f"{label} has {counted(summary.used, 'usable row')}, too few to split. Leave out --split."
            )
        return DataError(
            f"No row of {label} can be used: {_causes(summary.dropped)}. Drop such columns, or try --missing impute."
        )

    def rows(self, encoding: Encoding) -> TableRows:
        roles = self.specification.roles
        return TableRows(self.sources, encoding, roles.get("cluster") or roles.get("group"))

    def findings(self, encoder: FittedEncoder) -> list[Finding]:
        """What was done to the data."""
        tables, summary = [scan.table for scan, _ in self.sources], encoder.summary
        findings = [note("assumed", message) for table in tables for message in table.notes()]
        findings += self._left_out
        held_out = [
            scan.reduce(
                Summariser(row_filter, (False,) * self.fold_count, (), (), False, 0),
                TrainingSummary.merge,
            )
            for scan, row_filter in self.sources[1:]
        ]
        for table, counts in zip(tables, [summary, *held_out], strict=True):
            if counts.dropped:
                findings.append(
                    _dropped_finding(counts, "" if counts is summary else f" of {table.label}")
                )
        if filled := {
            name: column_range.missing
            for name, column_range in summary.ranges.items()
            if column_range.missing
        }:
            cells = ", ".join(f"{count:,} in {quoted(name)}" for name, count in filled.items())
            findings.append(
                note(
                    "imputed",
                    f"Filled missing numbers with the training rows' mean: {cells}.",
                    *filled,
                )
            )
        for column in encoder.encoding.levels:
            if merged := [
                names
                for names in spellings(summary.levels[column,], self.options.case_sensitive)
                if len(names) > 1
            ]:
                example = " and ".join(map(quoted, merged[0][:3]))
                more = (
                    f", and likewise {counted(len(merged) - 1, 'other')}" if len(merged) > 1 else ""
                )
                message = f"In {quoted(column)}, {example} count as one level{more}. --case-sensitive keeps them apart."
                findings.append(note("merged_levels", message, column))
        return findings


def _dropped_finding(summary: TrainingSummary, where: str) -> Finding:
    message = f"Dropped {summary.read - summary.used:,} of {counted(summary.read, 'row')}{where}: {_causes(summary.dropped)}."
    by_column: dict[str, float] = {
        cause: count for cause, count in summary.dropped.items() if cause != ZERO_WEIGHT
    }
    level: Any = "warning" if 2 * summary.used < summary.read else "note"
    return Finding("dropped_rows", message, tuple(by_column), level, by_column)


def _causes(dropped: Counter[str]) -> str:
    causes = [
        f"{count:,} with zero weight"
        if cause == ZERO_WEIGHT
        else f"{count:,} with no {quoted(cause)}"
        for cause, count in dropped.most_common(6)
    ]
    return ", ".join(causes) + (
        f", and gaps in {counted(len(dropped) - 6, 'more column')}" if len(dropped) > 6 else ""
    )
