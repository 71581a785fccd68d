"""A table as training data."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments, target_alone
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.moments import DenseMoments, merge_foldwise
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import limited_if_wide, moment_work
from leastwise.core.wide import WideMoments
from leastwise.design.bases.passes import learned_bases
from leastwise.design.cleaning import data_findings
from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import looks_back
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.learning import learn_encoder, learn_encoders
from leastwise.design.opening import open_and_specify
from leastwise.design.rows import reduce_each
from leastwise.design.sample import draw_sample
from leastwise.design.specification import Specification
from leastwise.design.terms import numeric_width
from leastwise.errors import OptionError
from leastwise.findings import Finding
from leastwise.fitting.effects.averages import measure_changes
from leastwise.fitting.validation.rounds import fold_plan
from leastwise.options import DataOptions, DescentOptions
from leastwise.support.frames import TableSource
from leastwise.support.process import runs_one_command
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan

T = TypeVar("T")

Anticipate = Callable[["TableData"], object]  # asks a first chunk for what a method will need

# These bound the memory of the rounds of cross-validation that share a read.
MOST_RELEARNED = 10
SHARED_READ_CELLS = 2_000_000  # of their moments

# Up to this much work, as in 4,000,000 rows of 20 columns, one pass in NumPy loses less time than
# loading numba would take.
COMPILED_FOR_ONE_PASS_FROM_WORK = 4_500_000_000


class TableData:
    """Implements `TrainingData`. Making one learns the encoder; moments are summed on demand."""

    def __init__(self, dataset: Dataset, encoder: FittedEncoder | None = None) -> None:
        """With no encoder given, it learns one from all the training rows."""
        specification = dataset.specification
        if dataset.formula.absorbed:
            from leastwise.fitting.data.absorbed import with_effects_out

            dataset, encoder = with_effects_out(dataset, encoder)
        self.dataset = dataset
        self.encoder = encoder or learn_encoder(dataset)
        encoding = self.encoder.encoding
        self.rows = dataset.rows(encoding.with_instruments)
        needed = [*encoding.variables, *dataset.formula.absorbed_columns]  # to predict
        self.column_types = {column: dataset.reader.column_types[column] for column in needed}
        self.derived = dataset.derived
        self.intercept = dataset.formula.intercept
        self.weights = specification.roles.weights
        self.weight_kind = dataset.options.weight_kind
        self.by_frequency = self.weight_kind == "frequency"
        self.counted_rows = None
        self.na = dataset.options.na
        self.where = dataset.options.where
        self.splitter = dataset.splitter
        self.folds: Sequence[ColumnMoments] = []
        self._summed_ahead: list[DenseMoments] | None = None
        self._tries_float64 = False  # even if the table is so small that it need not

    @classmethod
    def read(
        cls, source: TableSource, formula: str | None, options: DataOptions, anticipate: Anticipate
    ) -> "TableData":
        """Open a table. If it is large, the same read also measures what `anticipate` asks for."""
        scan, specification = open_and_specify(source, formula, options)
        if specification.formula.absorbed:
            return cls._read_absorbed(scan, specification, options, anticipate)
        if looks_back(specification.derived):  # one chunk cannot foretell lags
            return cls(Dataset(scan, specification, options))
        foreseen: list[Encoding] = []  # as the first chunk gave them

        def ask_ahead(data: TableData) -> None:
            foreseen.append(data.encoder.encoding)
            data._ask_ahead(anticipate)

        def first_passes(first_chunk: Scan) -> None:
            data = cls(Dataset(first_chunk, specification, options))
            if data.dataset.is_foretold_by_one_chunk:
                ask_ahead(data)
            elif learned_bases(data.encoder.encoding) and data.dataset.deals_folds_by_row:
                data._start_relearning()

        fuse_passes(scan, first_passes)
        dataset = Dataset(scan, specification, options)
        # Whatever the first chunk got wrong, of the folds or the columns, takes another read.
        has_new_folds = dataset.copies or not dataset.deals_folds_by_row
        if has_new_folds and not dataset.learns_numbers:
            fuse_passes(scan, lambda first_chunk: ask_ahead(cls(dataset.through(first_chunk))))
        data = cls(dataset)
        has_new_columns = foreseen and foreseen[-1] != data.encoder.encoding
        if has_new_columns or learned_bases(data.encoder.encoding):
            fuse_passes(scan, partial(data._passes_after_learning, anticipate))
        return data

    @classmethod
    def _read_absorbed(
        cls, scan: Scan, specification: Specification, options: DataOptions, anticipate: Anticipate
    ) -> "TableData":
        from leastwise.fitting.data.absorbed import check_method, has_known_moments, read_panel

        check_method(options)
        data = cls(*read_panel(scan, specification, options))
        if not has_known_moments(data.dataset):
            fuse_passes(scan, partial(data._passes_after_learning, anticipate))
        return data

    def _start_relearning(self) -> None:
        """Ask for what the rounds of cross-validation will first need, if they learn their own."""
        dataset = self.dataset
        rounds = fold_plan(range(self.splitter.training_folds), self.splitter)
        if 0 < len(rounds) <= MOST_RELEARNED and not dataset.learns_only_coordinates:
            learn_encoders(dataset, [one.training for one in rounds], self.encoder.encoding)

    def _passes_after_learning(self, anticipate: Anticipate, first_chunk: Scan) -> None:
        TableData(self.dataset.through(first_chunk), self.encoder)._ask_ahead(anticipate)

    def _ask_ahead(self, anticipate: Anticipate) -> None:
        """Ask for what the fit will need, now that the columns are known."""
        dataset = self.dataset
        if not dataset.learns_numbers or dataset.learns_only_coordinates or dataset.absorption:
            draw_sample(dataset.sources[:1], self.encoder.encoding)
        measure_changes(dataset, self.encoder.encoding)
        anticipate(self)

    @classmethod
    def relearned(
        cls,
        dataset: Dataset,
        fold_sets: list[list[int]],
        whole: Encoding,
        *,
        tries_float64: bool = False,
    ) -> Iterator["TableData"]:
        """As learned from each set of folds alone. Several share each read of a streamed table."""
        cells = dataset.fold_count * whole.width**2
        at_once = max(1, min(MOST_RELEARNED, SHARED_READ_CELLS // max(cells, 1)))
        for start in range(0, len(fold_sets), at_once):
            encoders = learn_encoders(dataset, fold_sets[start : start + at_once], whole)
            batch = [cls(dataset, encoder) for encoder in encoders]
            for data in batch:
                data._tries_float64 = tries_float64
            if len(batch) > 1 and not (dataset.scan.table.fits_in_memory or dataset.absorption):
                plans = [data._first_pass() for data in batch]
                summed = reduce_each([data.rows for data in batch], plans, merge_foldwise)
                for data, folds in zip(batch, summed, strict=True):
                    data._summed_ahead = folds
            yield from batch

    def _first_pass(self) -> Pass:
        plan = Pass.first(
            self.rows.shape, self.dataset.fold_count, may_be_precise=not self._tries_float64
        )
        compiled = plan.compiled and self._repays_numba
        return replace(plan, compiled=compiled, device=self._device, levels=self._large_category)

    @property
    def _repays_numba(self) -> bool:
        """A command loads it for one fit alone, and a streamed table often has just one pass."""
        is_streamed = not self.dataset.scan.table.fits_in_memory
        if self._large_category or not (runs_one_command.is_set() and is_streamed):
            return True
        return moment_work(*self.rows.shape) > COMPILED_FOR_ONE_PASS_FROM_WORK

    @property
    def _large_category(self) -> range | None:
        """The columns of the term with most levels, if it has many, and one column for each."""
        encoding = self.encoder.encoding
        if self.dataset.absorption or self.encoder.joint:
            return None
        candidates = [
            columns
            for term, columns in zip(encoding.terms, encoding.term_columns, strict=True)
            if len(columns) >= FEWEST_LEVELS and numeric_width(term) == 1
        ]
        return max(candidates, key=len, default=None)

    @property
    def _device(self) -> str | None:
        options = self.dataset.options
        return options.direct_device if isinstance(options, DescentOptions) else None

    def with_enough_precision(self, use: Callable[[Sequence[ColumnMoments]], T]) -> T:
        def keep_and_use(folds: Sequence[ColumnMoments]) -> T:
            self.folds = self._without_instruments(folds)
            return use(folds)

        if self.dataset.keeps_rows(self.encoder.encoding):
            return keep_and_use(self._wide_folds())
        if self.dataset.absorption:
            from leastwise.fitting.data.absorbed import with_precise_enough_moments

            return with_precise_enough_moments(self.dataset, keep_and_use)
        plan = self._first_pass()
        with limited_if_wide(self.dataset.options.threads, self.rows.shape[1]):
            return with_enough_precision(self.rows, keep_and_use, plan, self._summed_ahead)

    def _without_instruments(self, folds: Sequence[ColumnMoments]) -> Sequence[ColumnMoments]:
        if self.encoder.joint is None:
            return folds
        from leastwise.design.instruments import places_in_joint

        return [fold.select(places_in_joint(self.encoder.encoding)) for fold in folds]

    def _wide_folds(self) -> list[WideMoments]:
        block = Block.join(self.rows.reduce(_in_list, operator.add))
        if self._device:
            raise OptionError(
                "--device cannot be used with a penalty on more columns than rows. Leave it out, "
                "or give arrays on the device to lw.Ridge, lw.Lasso or lw.ElasticNet."
            )
        whole = WideMoments.of(block)
        return [
            whole.only(np.asarray(block.folds == fold)) for fold in range(self.dataset.fold_count)
        ]

    @cached_property
    def original_targets(self) -> Sequence[ColumnMoments]:
        target = self.encoder.encoding.target
        if not target.is_transformed:
            return [target_alone(fold.coarse()) for fold in self.folds]
        row_count, _ = self.rows.shape
        plan = Pass.first((row_count, 1), self.dataset.fold_count)
        return self.rows.reduce(_OriginalTarget(target.restore, plan), merge_foldwise)

    def findings(self) -> list[Finding]:
        return data_findings(self.dataset, self.encoder.joint or self.encoder)


@dataclass(frozen=True, slots=True)
class _OriginalTarget:
    """Sums the moments of a block's target alone, with its transform undone."""

    restore: Callable[[Floats], Floats]
    plan: Pass

    def __call__(self, block: Block) -> list[DenseMoments]:
        alone = Block(
            dense=block.dense[:, :0],
            targets=self.restore(block.with_effects(block.targets[:, 0]))[:, None],
            weights=block.weights,
            folds=block.folds,
        )
        return self.plan(alone)


def _in_list(block: Block) -> list[Block]:
    return [block]
