"""A table made ready to fit: its columns typed and selected, and its rows split into folds.

`Dataset.learn` gives the encoding that turns the formula's terms into columns (see `encoder`), and
`Dataset.rows` gives the rows so encoded.
"""

import math
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from leastwise.core.wide import is_wide
from leastwise.design import cleaning
from leastwise.design.bases.passes import has_fixed_span, is_only_scaled, with_bases
from leastwise.design.boxcox import with_lambdas
from leastwise.design.derived.definitions import DerivedColumns, stored_columns
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.folds.copies import Copies, find_copies
from leastwise.design.folds.splits import OneFold, Splitter, by_group, by_values, plain_splitter
from leastwise.design.folds.time_folds import by_time
from leastwise.design.levels import Category, find_level, settle
from leastwise.design.parsing.formula import MAX_TERMS, Formula
from leastwise.design.reading import derived_by, read_and_select, replay
from leastwise.design.row_filter import IN_GAP, RowFilter, Source
from leastwise.design.rows import TableRows
from leastwise.design.specification import Specification
from leastwise.design.storage import Storage, merge_storage
from leastwise.design.target_signs import check_target_signs
from leastwise.design.terms import columns_of, numeric_width
from leastwise.design.training_summary import Summariser, TrainingSummary, too_many_levels
from leastwise.design.where.chosen_rows import open_chosen_rows
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.options import DataOptions
from leastwise.support.files import change_stamp
from leastwise.support.frames import TableSource
from leastwise.support.wording import counted
from leastwise.tables.fusion import reduce_together
from leastwise.tables.names import untidy_names
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Request

MAX_COLUMNS = 5_000  # the moments take the square of this in memory, and the cube in time
MAX_MOMENT_BYTES = 2 << 30  # for the moments of all the folds together
WIDE_FROM = 500  # up to this many columns the moments are cheap, however few the rows
MAX_KEPT_CELLS = 200_000_000  # bounds the memory of a fit that keeps its rows
FLOAT64_BYTES = 8
HELD_OUT_FOLDS = 2  # validation and test


class Dataset:
    """A training table and any held-out ones. It can learn an encoding from any of its folds."""

    scan: Scan  # of the training table
    reader: Reader  # likewise
    derived: DerivedColumns
    options: DataOptions
    specification: Specification
    formula: Formula
    splitter: Splitter
    numeric: tuple[str, ...]  # the features that are not categories
    imputes: bool
    sources: list[Source]  # the training table, then any that are held out
    copies: Copies | None  # of rows, in the training table

    def __init__(self, scan: Scan, asked: Specification, options: DataOptions) -> None:
        splitter = plain_splitter(options)  # first, to refuse bad options before any reading
        selection = read_and_select(scan, asked)
        self.scan = scan
        self.reader = selection.reader
        self.derived = derived_by(selection.reader)
        self.options = options
        self.specification = selection.specification
        self.formula = selection.specification.formula
        self.splitter = self._following_roles(splitter)
        self.numeric = tuple(
            name for name in self.specification.features if not self.reader.is_category(name)
        )
        self.imputes = options.missing == "impute"
        self.sources = self._open_sources()
        self.copies = self._keep_copies_together()
        self._selection_findings = selection.findings
        self._stamps = [change_stamp(path) for path in scan.table.paths]

    @property
    def fold_count(self) -> int:
        """The training folds, then validation and test if any rows are held out."""
        if len(self.sources) > 1 or self.splitter.shares.holds_out:
            return self.splitter.training_folds + HELD_OUT_FOLDS
        return self.splitter.training_folds

    @property
    def is_training(self) -> tuple[bool, ...]:
        """For each fold, whether the final fit trains on it."""
        return tuple(fold < self.splitter.training_folds for fold in range(self.splitter.test + 1))

    @property
    def paths(self) -> list[Path]:
        """The files that the rows come from."""
        return [path for scan, _ in self.sources for path in scan.table.paths]

    @property
    def learns_numbers(self) -> bool:
        """Whether the columns' values depend on which rows train, so each fold learns its own."""
        features = (factor for term in self.formula.terms for factor in term)
        factors = [self.formula.target, *features]
        return self.imputes or any(factor.is_learned for factor in factors)

    @property
    def is_foretold_by_one_chunk(self) -> bool:
        """One chunk cannot foretell learned numbers, or folds by group, time or unit."""
        return self.deals_folds_by_row and not self.learns_numbers

    @property
    def deals_folds_by_row(self) -> bool:
        options = self.options
        return not (options.group or options.time or options.panel)

    @property
    def learns_only_coordinates(self) -> bool:
        """Whether the model's columns span the same functions, whichever rows they learn from."""
        formula = self.formula
        terms = [(formula.target,), *formula.terms]
        return not self.imputes and has_fixed_span(terms, formula.intercept)

    def through(self, scan: Scan) -> "Dataset":
        """The same rows, with another scan of the training table."""
        other = copy(self)
        other.scan = scan
        other.sources = [Source(scan, self.sources[0].row_filter), *self.sources[1:]]
        return other

    def learn(self) -> FittedEncoder:
        """The levels, baselines, means, lambdas and bases of all the training rows."""
        (encoder,) = self.learn_each([range(self.splitter.training_folds)])
        return encoder

    def learn_each(
        self, fold_sets: Sequence[Collection[int]], whole: Encoding | None = None
    ) -> list[FittedEncoder]:
        """The same for each of these sets of folds, which share their reads of the table.

        A set that has too few values for a basis takes that of the `whole`.
        """
        folds = range(self.splitter.test + 1)
        trainings = [tuple(fold in chosen for fold in folds) for chosen in fold_sets]
        encoders = list(map(self._learn_from, trainings, self._summarise(trainings)))
        encodings = [one.encoding for one in encoders]
        if whole and is_only_scaled(whole.target, self.formula.intercept):
            encodings = [replace(one, target=whole.target) for one in encodings]  # so errors add up
        encodings = with_bases(
            encodings,
            trainings,
            self.sources[0],
            by_frequency=self.options.weight_kind == "frequency",
            whole=whole,
        )
        return [
            replace(one, encoding=encoding)
            for one, encoding in zip(encoders, encodings, strict=True)
        ]

    def _learn_from(self, training: tuple[bool, ...], measured: TrainingSummary) -> FittedEncoder:
        """All but the bases. `training` says, for each fold, whether it trains."""
        scan, row_filter = self.sources[0]
        summary = self._completed(measured)
        check_target_signs(self.formula.target, summary)

        # One fold's training rows may lack the baseline that the user asked for.
        is_whole = sum(training) == self.splitter.training_folds
        categories = {
            column: self._settle_category(column, summary, use_asked_baseline=is_whole)
            for column in self._category_columns()
        }
        encoding = Encoding(
            target=self.formula.target,
            terms=tuple(self.formula.terms),
            levels={column: category.levels for column, category in categories.items()},
            fills=self._fills(summary),
            case_sensitive=self.options.case_sensitive,
        )
        self._check_size(encoding)
        return FittedEncoder(
            encoding=with_lambdas(encoding, scan, row_filter, training),
            baselines={column: category.baseline for column, category in categories.items()},
            declared={
                column: asked
                for column, asked in self.formula.categories.items()
                if column in categories
            },
            summary=summary,
        )

    def rows(self, encoding: Encoding) -> TableRows:
        """The usable rows of every table, as blocks of the model matrix."""
        cluster = self.specification.roles.clustering
        return TableRows(sources=self.sources, encoding=encoding, cluster=cluster)

    def required_columns(self) -> tuple[str, ...]:
        """Those that a row must have a value in, to be used in any of the tables."""
        required = self._scoring_columns()
        if not self.imputes:
            required += self.numeric
        required += self._compared_categories()
        return tuple(dict.fromkeys(required))

    def keeps_rows(self, encoding: Encoding) -> bool:
        """With a penalty and more columns than rows, the rows are smaller than their moments."""
        rows = sum(scan.table.rows for scan, _ in self.sources)
        wide = is_wide(rows, encoding.width, from_columns=WIDE_FROM, most_cells=MAX_KEPT_CELLS)
        return wide and bool(self.options.penalty)

    def findings(self, encoder: FittedEncoder) -> list[Finding]:
        """What was assumed about the data, and what was done to it."""
        findings = [
            note("assumed", message) for scan, _ in self.sources for message in scan.table.notes()
        ]
        findings += cleaning.excluded_rows(self.scan.table)
        findings += self._selection_findings
        findings += self._period_notes()
        findings += cleaning.dropped_rows(encoder.summary.apart_from_gaps(), self.numeric)
        findings += self._gap_notes(encoder.summary)
        for scan, row_filter in self.sources[1:]:
            counter = Summariser(row_filter=row_filter, training=(False,) * self.fold_count)
            counts = scan.reduce(counter, TrainingSummary.merge)
            # The finding is saved with the model, so it does not name the file.
            is_test = row_filter.splitter == OneFold(self.splitter.test)
            label = "the test table" if is_test else "the validation table"
            findings += cleaning.excluded_rows(scan.table, label)
            findings += cleaning.dropped_rows(counts, self.numeric, label)
        findings += cleaning.imputed_numbers(encoder.summary)
        findings += cleaning.merged_levels(encoder)
        findings += cleaning.unknown_levels(encoder.encoding)
        return findings

    def _period_notes(self) -> list[Finding]:
        if not self.derived.looks_back:
            return []
        from leastwise.design.derived.history import period_note

        return [period_note(self.derived)]

    def _gap_notes(self, summary: TrainingSummary) -> list[Finding]:
        """What --gap left out, and where it could not apply."""
        if not self.options.gap:
            return []
        periods = counted(self.options.gap, "period")
        sentences = []
        if self.splitter.stretches:
            sentences.append(f"Each fold was predicted without the {periods} before it.")
        if self.splitter.gaps:
            rows = counted(summary.dropped[IN_GAP], "row")
            sentences.append(
                f"Left out {rows}, to keep a gap of {periods} before each held-out part of the "
                "split."
            )
        if len(self.sources) > 1:
            sentences.append("No gap is kept before the rows of a separate table.")
        return [note("gap", " ".join(sentences))]

    def check_unchanged(self, remedy: str = "Fit it again, or give a table as data=.") -> None:
        """Before the training table is read again, refuse a file that is not as it was."""
        for path, stamp in zip(self.scan.table.paths, self._stamps, strict=True):
            if change_stamp(path) != stamp:
                raise DataError(f"{path} has changed since the fit. {remedy}")

    # Setting up

    def _following_roles(self, splitter: Splitter) -> Splitter:
        """The splitter, made to follow the groups or the times if there are any."""
        roles = self.specification.roles
        if roles.kept_together is not None:
            return by_group(splitter, self.scan, self.reader, roles.kept_together)
        if roles.time is not None:
            return by_time(splitter, self.scan, self.reader, roles.time, self.options.gap or 0)
        return splitter

    def _keep_copies_together(self) -> Copies | None:
        """Look for copied rows and, if there are any, deal the folds so that none is parted.

        Groups and units already say which rows belong together, and frequencies that rows repeat.
        """
        roles = self.specification.roles
        features = self.specification.features
        repeats_rows = roles.weights is not None and self.options.weight_kind == "frequency"
        if not features or roles.group or roles.panel or repeats_rows:
            return None
        time = [] if roles.time is None else [roles.time]
        columns = (*sorted({*features, *time}), *self.specification.target_kinds)
        scan, row_filter = self.sources[0]
        copies = find_copies(self.sources[0], columns)
        if copies and roles.time is None:  # rows of one time share a fold already
            prints = copies.prints if copies.is_whole else None
            self.splitter = by_values(self.splitter, columns, prints)
            self.sources[0] = Source(scan, replace(row_filter, splitter=self.splitter))
        return copies

    def _open_sources(self) -> list[Source]:
        roles = self.specification.roles
        row_filter = RowFilter(
            reader=self.reader,
            required=self.required_columns(),
            refuse_missing=self.options.missing == "error",
            weights=roles.weights,
            splitter=self.splitter,
        )
        # Only the training table's rows need a time, a group or a cluster.
        training_filter = replace(
            row_filter, groupings=roles.groupings, case_sensitive=self.options.case_sensitive
        )
        if roles.time is not None:
            training_filter = replace(training_filter, required=(*row_filter.required, roles.time))
        sources = [Source(self.scan, training_filter)]

        held_out = (
            ("validation", self.options.validation, self.splitter.validation),
            ("test", self.options.test, self.splitter.test),
        )
        for name, data, fold in held_out:
            if data is not None:
                scan, reader = self._open_held_out(data, label=f"the {name} frame")
                held_out_filter = replace(row_filter, reader=reader, splitter=OneFold(fold))
                sources.append(Source(scan, held_out_filter))
        return sources

    def _open_held_out(self, data: TableSource, label: str) -> tuple[Scan, Reader]:
        columns = [*self._scoring_columns(), *self.specification.features]
        column_types = {column: self.reader.column_types[column] for column in columns}
        stored = self.derived.stored_types(column_types)
        table = open_chosen_rows(data, self.options, stored, label, like=self.scan.table)
        return replay(table, column_types, Request(columns=()), self.options, self.derived)

    def _scoring_columns(self) -> list[str]:
        """The target and any weights, without which a row can be neither fitted nor scored."""
        targets = columns_of(self.specification.targets)
        weights = self.specification.roles.weights
        return [*targets] if weights is None else [*targets, weights]

    def _compared_categories(self) -> list[str]:
        """Those in comparisons, which have no answer where the level is missing."""
        factors = (factor for term in self.formula.terms for factor in term if factor.steps)
        return [column for column in columns_of(factors) if self.reader.is_category(column)]

    # Learning

    def _category_columns(self) -> list[str]:
        return [name for name in self.specification.features if self.reader.is_category(name)]

    def _crossings(self) -> tuple[tuple[str, ...], ...]:
        """Each category alone, and then each set of categories that a term multiplies."""
        crossings: list[tuple[str, ...]] = [(column,) for column in self._category_columns()]
        for term in self.formula.terms:
            plain = (factor.column for factor in term if not factor.steps)
            crossed = [column for column in plain if self.reader.is_category(column)]
            if crossed:
                crossings.append(tuple(crossed))
        return tuple(dict.fromkeys(crossings))

    def _summarise(self, trainings: list[tuple[bool, ...]]) -> list[TrainingSummary]:
        summarisers = [self._summariser(training) for training in trainings]
        return reduce_together(self.scan, summarisers, TrainingSummary.merge)

    def _summariser(self, training: tuple[bool, ...]) -> Summariser:
        targets = self.specification.target_kinds.items()
        return Summariser(
            row_filter=self.sources[0].row_filter,
            training=training,
            numeric=(*self.numeric, *(name for name, kind in targets if kind != "category")),
            crossings=self._crossings(),
            sources=tuple(name for name in self._sources() if not self.reader.is_category(name)),
            impute=self.imputes,
            max_levels=MAX_COLUMNS,
        )

    def _sources(self) -> list[str]:
        """The table's own columns that the features are, or are derived from."""
        return stored_columns(self.specification.features, self.derived.definitions)

    def _completed(self, summary: TrainingSummary) -> TrainingSummary:
        """Checked, and with the table's own headers."""
        scan = self.scan
        if not summary.training:
            raise cleaning.no_training_rows(summary.apart_from_gaps(), scan.table.label)
        untidy = untidy_names(scan.table.header)
        headers = {name: Storage(header=untidy[name]) for name in self._sources() if name in untidy}
        return replace(summary, storage=merge_storage(summary.storage, headers))

    def _settle_category(
        self, column: str, summary: TrainingSummary, *, use_asked_baseline: bool
    ) -> Category:
        case_sensitive = self.options.case_sensitive
        by_frequency = self.options.weight_kind == "frequency"
        category = settle(summary.levels[(column,)], case_sensitive, by_frequency)
        if len(category.levels) > MAX_COLUMNS:
            raise too_many_levels(column, MAX_COLUMNS)
        asked = self.formula.categories.get(column)
        if asked is None or not use_asked_baseline:
            return category
        baseline = find_level(column, asked, category.levels, case_sensitive)
        return category._replace(baseline=baseline)

    def _fills(self, summary: TrainingSummary) -> dict[str, float]:
        """What stands in for a missing number, in each numeric feature."""
        if not self.imputes:
            return {}
        return {name: summary.ranges[name].mean for name in self.numeric}

    def _check_size(self, encoding: Encoding) -> None:
        """Refuse a model whose moments would take too much memory."""
        if self.keeps_rows(encoding) and encoding.width <= MAX_TERMS:
            return
        # The user's count of columns leaves out those kept for unseen levels.
        columns = sum(
            math.prod(len(encoding.levels[column]) for column in encoding.categories(term))
            * numeric_width(term)
            for term in encoding.terms
        )
        if columns > MAX_COLUMNS or encoding.width > 2 * MAX_COLUMNS:
            raise DataError(
                f"The model would have {max(columns, encoding.width):,} columns; "
                f"the limit is {MAX_COLUMNS:,}, or {MAX_TERMS:,} with a penalty and fewer rows "
                "than columns. Use fewer features, products or levels."
            )
        bytes_per_fold = FLOAT64_BYTES * encoding.width**2
        if self.fold_count * bytes_per_fold > MAX_MOMENT_BYTES:
            most_folds = MAX_MOMENT_BYTES // bytes_per_fold - HELD_OUT_FOLDS
            raise OptionError(
                f"With {encoding.width:,} columns, the limit is {most_folds} folds. Set --folds."
            )
