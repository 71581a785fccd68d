"""A table made ready to fit: read, selected, split, and able to learn an encoding from any training parts."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from leastwise.core.wide import is_wide
from leastwise.design.boxcox import with_lambdas
from leastwise.design.encoder import Encoding, Learned
from leastwise.design.formula import MAX_TERMS
from leastwise.design.levels import find_level, settle, spellings
from leastwise.design.row_filter import ZERO_WEIGHT, Placement
from leastwise.design.rows import TableRows
from leastwise.design.specification import Specification, read_and_select, replay
from leastwise.design.splits import by_group, by_time, plain_splitter
from leastwise.design.training_summary import Tallier, Tally, too_many_levels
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
        self.numeric = tuple(name for name in self.specification.features if not self.reader.is_category(name))
        self.imputes = options.missing == "impute"

        scored = [self.formula.target.column, *([roles["weights"]] if "weights" in roles else [])]
        required = tuple(dict.fromkeys([*scored, *(() if self.imputes else self.numeric)]))
        placement = Placement(self.reader, required, options.missing == "error", roles.get("weights"), self.splitter)
        timed = (*required, roles["time"]) if "time" in roles else required
        self.sources = [(scan, replace(placement, required=timed))]
        for name in ("validation", "test"):
            if (data := getattr(options, name)) is not None:
                readings = {column: self.reader.readings[column] for column in [*scored, *self.specification.features]}
                table = open_table(data, options, readings, f"the {name} frame")
                other, reader = replay(table, readings, Request(()), options)
                self.sources.append((other, replace(placement, reader=reader, splitter=getattr(self.splitter, name))))

    @property
    def part_count(self) -> int:
        """The training folds, then validation and test if any rows are held out."""
        return self.splitter.folds + (2 if len(self.sources) > 1 or any(self.splitter.shares[1:]) else 0)

    @property
    def paths(self) -> list[Path]:
        return [path for scan, _ in self.sources for path in scan.table.paths]

    @property
    def learns_numbers(self) -> bool:
        """Whether the columns' values depend on which rows train: then each fold must learn its own."""
        factors = [self.formula.target, *(factor for term in self.formula.terms for factor in term)]
        return self.imputes or any(step.fitted for factor in factors for step in factor.steps)

    def learn(self, folds: Collection[int] | None = None) -> Learned:
        """From these folds, or from all the training rows."""
        scan, placement = self.sources[0]
        folds = range(self.splitter.folds) if folds is None else folds
        training = tuple(part in folds for part in range(self.splitter.test + 1))
        crossed = [tuple(f.column for f in term if self.reader.is_category(f.column)) for term in self.formula.terms]
        categories = list(dict.fromkeys(column for columns in crossed for column in columns))
        crossings = tuple(dict.fromkeys([*((column,) for column in categories), *filter(None, crossed)]))
        tally = scan.reduce(
            Tallier(
                placement, training, (*self.numeric, self.formula.target.column), crossings, self.imputes, MAX_COLUMNS
            ),
            Tally.merge,
        )
        if not tally.training:
            raise self._no_rows(tally)

        levels, baselines = {}, {}
        for column in categories:
            counts, by_frequency = tally.levels[column,], self.options.weight_kind == "frequency"
            levels[column], baselines[column] = settle(counts, self.options.case_sensitive, by_frequency)
            if len(levels[column]) > MAX_COLUMNS:
                raise too_many_levels(column, MAX_COLUMNS)
            if (base := self.formula.categories.get(column)) is not None and len(folds) == self.splitter.folds:
                baselines[column] = find_level(column, base, levels[column], self.options.case_sensitive)
        fills = {
            name: span.total / span.weight if span.weight else 0.0
            for name, span in tally.spans.items()
            if self.imputes and name != self.formula.target.column
        }
        encoding = Encoding(self.formula.target, tuple(self.formula.terms), levels, fills, self.options.case_sensitive)
        self._check_size(encoding)
        return Learned(with_lambdas(encoding, scan, placement, training), baselines, tally)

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
        columns = sum(math.prod(len(encoding.levels[c]) for c in encoding.categories(term)) for term in encoding.terms)
        if columns > MAX_COLUMNS or encoding.width > 2 * MAX_COLUMNS:
            raise DataError(
                f"The model would have {max(columns, encoding.width):,} columns; the limit is {MAX_COLUMNS:,}, or "
                f"{MAX_TERMS:,} with a penalty and fewer rows than columns. Use fewer features, products or levels."
            )
        if self.part_count * 8 * encoding.width**2 > MAX_MOMENT_BYTES:
            most = MAX_MOMENT_BYTES // (8 * encoding.width**2) - 2
            raise OptionError(f"With {encoding.width:,} columns, the limit is {most} folds. Set --folds.")

    def _no_rows(self, tally: Tally) -> DataError:
        label = self.scan.table.label
        if not tally.read:
            return DataError(f"{label} has no rows of data.")
        if tally.used:
            return DataError(f"{label} has {counted(tally.used, 'usable row')}, too few to split. Leave out --split.")
        return DataError(
            f"No row of {label} can be used: {_causes(tally.dropped)}. Drop such columns, or try --missing impute."
        )

    def rows(self, encoding: Encoding) -> TableRows:
        roles = self.specification.roles
        return TableRows(self.sources, encoding, roles.get("cluster") or roles.get("group"))

    def findings(self, learned: Learned) -> list[Finding]:
        """What was done to the data."""
        tables, tally = [scan.table for scan, _ in self.sources], learned.tally
        findings = [note("assumed", message) for table in tables for message in table.notes()]
        findings += self._left_out
        held_out = [
            scan.reduce(Tallier(placement, (False,) * self.part_count, (), (), False, 0), Tally.merge)
            for scan, placement in self.sources[1:]
        ]
        for table, counts in zip(tables, [tally, *held_out], strict=True):
            if counts.dropped:
                findings.append(_dropped_finding(counts, "" if counts is tally else f" of {table.label}"))
        if filled := {name: span.missing for name, span in tally.spans.items() if span.missing}:
            cells = ", ".join(f"{count:,} in {quoted(name)}" for name, count in filled.items())
            findings.append(note("imputed", f"Filled missing numbers with the training rows' mean: {cells}.", *filled))
        for column in learned.encoding.levels:
            if merged := [
                names for names in spellings(tally.levels[column,], self.options.case_sensitive) if len(names) > 1
            ]:
                example = " and ".join(map(quoted, merged[0][:3]))
                more = f", and likewise {counted(len(merged) - 1, 'other')}" if len(merged) > 1 else ""
                message = f"In {quoted(column)}, {example} count as one level{more}. --case-sensitive keeps them apart."
                findings.append(note("merged_levels", message, column))
        return findings


def _dropped_finding(tally: Tally, where: str) -> Finding:
    message = f"Dropped {tally.read - tally.used:,} of {counted(tally.read, 'row')}{where}: {_causes(tally.dropped)}."
    by_column: dict[str, float] = {cause: count for cause, count in tally.dropped.items() if cause != ZERO_WEIGHT}
    level: Any = "warning" if 2 * tally.used < tally.read else "note"
    return Finding("dropped_rows", message, tuple(by_column), level, by_column)


def _causes(dropped: Counter[str]) -> str:
    causes = [
        f"{count:,} with zero weight" if cause == ZERO_WEIGHT else f"{count:,} with no {quoted(cause)}"
        for cause, count in dropped.most_common(6)
    ]
    return ", ".join(causes) + (f", and gaps in {counted(len(dropped) - 6, 'more column')}" if len(dropped) > 6 else "")
