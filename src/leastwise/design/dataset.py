"""A table made ready to fit: its columns typed and selected, and its rows split into folds.

`learning` finds, from its summaries, the encoding that turns the formula's terms into columns.
`Dataset.rows` gives the rows so encoded.
"""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from leastwise.core.wide import is_wide
from leastwise.design.bases.passes import has_fixed_span
from leastwise.design.derived.definitions import DerivedColumns, stored_columns
from leastwise.design.encoder import Encoding
from leastwise.design.folds.copies import Copies, find_copies
from leastwise.design.folds.splits import OneFold, Splitter, by_group, by_values, plain_splitter
from leastwise.design.parsing.formula import Formula
from leastwise.design.reading import derived_by, read_and_select, replay
from leastwise.design.row_filter import RowFilter, Source
from leastwise.design.rows import TableRows
from leastwise.design.size_limits import HELD_OUT_FOLDS, MAX_COLUMNS
from leastwise.design.specification import Specification
from leastwise.design.terms import columns_of, factors_of
from leastwise.design.training_summary import Summariser, TrainingSummary
from leastwise.design.where.chosen_rows import open_chosen_rows
from leastwise.errors import DataError
from leastwise.findings import Finding
from leastwise.options import DataOptions
from leastwise.support.files import change_stamp
from leastwise.support.frames import TableSource
from leastwise.tables.fusion import reduce_together
from leastwise.tables.ranges import have_same_numbers, was_edited
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.sources.subset import Subset
from leastwise.tables.table import Request

if TYPE_CHECKING:
    from leastwise.design.absorbed.panel import Panel
    from leastwise.design.absorbed.removal import Absorption

WIDE_FROM = 500  # up to this many columns the moments are cheap, however few the rows
MAX_KEPT_CELLS = 200_000_000  # bounds the memory of a fit that keeps its rows


class Dataset:
    """A training table and any held-out ones. An encoding can be learned from any of its folds."""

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
    selection_findings: list[Finding]  # on the columns that were left out
    panel: "Panel | None" = None  # the absorbed levels, once they have been found
    can_impute = True  # if not, no finding or error suggests it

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
        self.selection_findings = selection.findings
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
    def by_frequency(self) -> bool:
        """Whether a weight, if there are any, counts as so many rows."""
        return self.options.weight_kind == "frequency"

    @property
    def paths(self) -> list[Path]:
        """The files that the rows come from."""
        return [path for scan, _ in self.sources for path in scan.table.paths]

    @property
    def learns_numbers(self) -> bool:
        """Whether the columns' values depend on which rows train, so each fold learns its own."""
        factors = [self.formula.target, *factors_of(self.formula.joint_terms)]
        return self.imputes or any(factor.is_learned for factor in factors)

    @property
    def is_foretold_by_one_chunk(self) -> bool:
        """Whether the first chunk can show how the whole table will be encoded and dealt.

        It does not with learned numbers, or with folds by group, time or unit.
        """
        return self.deals_folds_by_row and not self.learns_numbers

    @property
    def deals_folds_by_row(self) -> bool:
        options = self.options
        return not (options.group or options.time or options.panel)

    @property
    def learns_only_coordinates(self) -> bool:
        """Whether the model's columns span the same functions, whichever rows they learn from."""
        formula = self.formula
        exogenous = [term for term in formula.joint_terms if term not in formula.endogenous]
        stages = ([(formula.target,), *formula.terms], exogenous)
        return not self.imputes and all(has_fixed_span(one, formula.intercept) for one in stages)

    def through(self, scan: Scan) -> "Dataset":
        """The same rows, with another scan of the training table."""
        other = copy(self)
        other.scan = scan
        other.sources = [Source(scan, self.sources[0].row_filter), *self.sources[1:]]
        return other

    @property
    def absorption(self) -> "Absorption | None":
        """The effects that are taken out of its rows, if any are."""
        return self.sources[0].row_filter.absorption

    def among(self, panel: "Panel") -> Self:
        """Only the rows whose absorbed levels are in the panel."""
        other = copy(self)
        other.panel = panel
        # A filter that need not change still matches the measures that were taken ahead of need.
        if panel.singletons or self.fold_count > self.splitter.training_folds:
            other.sources = [
                Source(scan, replace(row_filter, panel=panel)) for scan, row_filter in self.sources
            ]
        return other

    def absorbing(self, absorption: "Absorption | None") -> Self:
        """The same rows with these effects taken out or, given None, as the table has them."""
        other = copy(self)
        other.sources = [
            Source(scan, replace(row_filter, absorption=absorption))
            for scan, row_filter in self.sources
        ]
        return other

    def rows(self, encoding: Encoding) -> TableRows:
        """The usable rows of every table, as blocks of the model matrix."""
        return TableRows(sources=self.sources, encoding=encoding)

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

    def check_unchanged(
        self, remedy: str = "Fit it again, or give a table as data=.", *, reopens: bool = False
    ) -> None:
        """Before the training rows are used again, refuse a table that is not as it was.

        Where the fit holds a copy of the rows, their source matters only if a caller `reopens` it.
        """
        table = self.scan.table
        if reopens or not table.fits_in_memory:
            for path, stamp in zip(table.paths, self._stamps, strict=True):
                if change_stamp(path) != stamp:
                    raise DataError(f"{path} has changed since the fit. {remedy}")
        if table.paths or not table.fits_in_memory:
            return
        if reopens and isinstance(table, Subset):  # the scan holds copies of the chosen rows
            is_same = have_same_numbers(self.scan.chunks(), table.chunks(self.scan.request))
        else:
            is_same = not any(self.scan.map(was_edited))
        if not is_same:
            raise DataError(f"The training numbers have changed since the fit. {remedy}")

    # Setting up

    def _following_roles(self, splitter: Splitter) -> Splitter:
        """The splitter, made to follow the groups or the times if there are any."""
        roles = self.specification.roles
        if roles.kept_together is not None:
            return by_group(splitter, self.scan, self.reader, roles.kept_together)
        if roles.time is not None:
            from leastwise.design.folds.time_folds import by_time

            return by_time(splitter, self.scan, self.reader, roles.time, self.options.gap or 0)
        return splitter

    def _keep_copies_together(self) -> Copies | None:
        """Look for copied rows and, if there are any, deal the folds so that none is parted.

        Groups and units already say which rows belong together, and frequencies that rows repeat.
        """
        roles = self.specification.roles
        features = self.specification.features
        repeats_rows = roles.weights is not None and self.by_frequency
        if not features or roles.group or roles.panel or repeats_rows or self.formula.absorbed:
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
            case_sensitive=self.options.case_sensitive,
            absorbed=self.formula.absorbed,
            can_impute=self.can_impute,
        )
        # Only the training table's rows need a time, a group or a cluster.
        training_filter = replace(row_filter, groupings=roles.groupings)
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
        columns += self.formula.absorbed_columns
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
        factors = (factor for factor in factors_of(self.formula.joint_terms) if factor.steps)
        return [column for column in columns_of(factors) if self.reader.is_category(column)]

    # Summaries

    def category_columns(self) -> list[str]:
        return [name for name in self.specification.features if self.reader.is_category(name)]

    def _crossings(self) -> tuple[tuple[str, ...], ...]:
        """Each category alone, and then each set of categories that a term multiplies."""
        crossings: list[tuple[str, ...]] = [(column,) for column in self.category_columns()]
        for term in self.formula.joint_terms:
            plain = (factor.column for factor in term if not factor.steps)
            crossed = [column for column in plain if self.reader.is_category(column)]
            if crossed:
                crossings.append(tuple(crossed))
        return tuple(dict.fromkeys(crossings))

    def summarise(self, trainings: list[tuple[bool, ...]]) -> list[TrainingSummary]:
        """In one read, a summary for each of these, which say of each fold whether it trains."""
        summarisers = [self._summariser(training) for training in trainings]
        return reduce_together(self.scan, summarisers, TrainingSummary.merge)

    def _summariser(self, training: tuple[bool, ...]) -> Summariser:
        targets = self.specification.target_kinds.items()
        return Summariser(
            row_filter=self.sources[0].row_filter,
            training=training,
            numeric=(*self.numeric, *(name for name, kind in targets if kind != "category")),
            crossings=self._crossings(),
            sources=tuple(
                name for name in self.stored_features() if not self.reader.is_category(name)
            ),
            impute=self.imputes,
            max_levels=MAX_COLUMNS,
        )

    def stored_features(self) -> list[str]:
        """The table's own columns that the features are, or are derived from."""
        return stored_columns(self.specification.features, self.derived.definitions)
