"""A prediction for each row of a table, from its group's fit or from its group's latest window."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.rows import stretches
from leastwise.errors import OptionError
from leastwise.fits_result import FitsResult, Shortfall
from leastwise.options import PredictOptions
from leastwise.postfit.many.lines import PlacedRows
from leastwise.postfit.new_rows import open_new_rows
from leastwise.postfit.prediction.intervals import relative_weights
from leastwise.postfit.prediction.notes import Notes, note_missing_history, notes_on_inputs
from leastwise.postfit.prediction.original_units import flag_beyond_range, in_original_units
from leastwise.postfit.prediction.table import OUTPUT_COLUMNS, asked_level, prediction_frame
from leastwise.postfit.row_tables import RowTable
from leastwise.support.frames import TableSource
from leastwise.support.wording import joined, quoted
from leastwise.tables.keys.integers import NO_LEVEL
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

STRETCH_CELLS = 1 << 20  # each row gathers its group's factor, so rows are taken a few at a time
HOLDS_ON_AVERAGE = "where noise is uneven, the interval holds only on average over a group's rows"


def predictions_by_key(result: FitsResult, data: TableSource, options: PredictOptions) -> RowTable:
    """A prediction and a note for each row, after any columns that are kept."""
    level = asked_level(options)
    if level is not None:
        _check_interval(result, options.interval_kind)
    if options.back_transform == "mean" and result.design.encoding.target.is_transformed:
        raise OptionError(
            "--back-transform mean needs each group's residuals, which many fits do not keep. "
            "Use median, or use fit with --where on the rows of one group."
        )
    latest = result.latest
    rows = open_new_rows(
        latest.design,
        data,
        options,
        keep=options.keep,
        with_weights=level is not None,
        if_present=latest.lookup.time_types,
        is_mapped_once=True,
    )
    predictor = GroupPredictor(
        result=replace(latest, keys=pl.DataFrame()),  # which a worker does not need
        reader=rows.reader,
        level=level,
        is_for_mean=options.interval_kind == "mean",
    )
    return RowTable(rows.scan, predictor, rows.kept, reserved=OUTPUT_COLUMNS)


def _check_interval(result: FitsResult, kind: str) -> None:
    if result.windows:
        raise OptionError(
            "Rolling fits give no interval, since one window cannot tell how far the relation "
            "will drift. The errors of their forecasts show how far predictions miss."
        )
    if kind == "conformal":
        raise OptionError(
            "A conformal interval needs held-out rows, and a fit for each group holds none out. "
            "Use --interval-kind row or mean."
        )
    if result.std_error_kind is None:
        raise OptionError("A penalty leaves these fits no errors, so they can give no interval.")
    if kind == "mean" and result.std_error_kind != "classical":
        raise OptionError(
            f"These fits have {result.std_error_kind} errors, which allow for uneven noise, and an "
            "interval for the mean would assume that it is even. Fit with --std-errors classical."
        )


@dataclass(frozen=True)
class GroupPredictor:
    """Gives a chunk's predictions as a frame."""

    result: FitsResult  # with one fit for each group
    reader: Reader
    level: float | None
    is_for_mean: bool

    def __call__(self, chunk: Chunk) -> pl.DataFrame:
        design = self.result.design
        block = design.encoding.encode(chunk, self.reader, with_target=False)
        is_unseen = block.uses(design.is_unseen)
        notes = notes_on_inputs(chunk, self.reader, design, is_unseen)
        fits = self._find_fits(chunk, notes)
        rows = np.flatnonzero((fits != NO_LEVEL) & ~is_unseen)
        fitted, margins = self._evaluate(chunk, block, rows, fits, notes)
        note_missing_history(notes, fitted, chunk, self.reader)
        if self.result.windows:
            self._note_look_ahead(chunk, fits, fitted, notes)

        columns = {"prediction": fitted}
        if self.level is not None:
            self._note_missing_intervals(fits, np.isnan(margins) & ~np.isnan(fitted), notes)
            if self.result.std_error_kind != "classical":
                notes.add(~np.isnan(margins + fitted), HOLDS_ON_AVERAGE)
            columns["lower"] = fitted - margins
            columns["upper"] = fitted + margins
        target = design.encoding.target
        if not target.is_transformed:
            return prediction_frame(columns, notes)
        restored = in_original_units(columns, target, target.restore, interval_kind=None)
        sizes = np.nan_to_num(self.result.residual_std_error[fits])
        if design.intercept:
            sizes += np.abs(np.nan_to_num(self.result.coefficients[fits, 0]))
        flag_beyond_range(columns, restored, target, sizes, notes)
        return prediction_frame(restored, notes)

    @property
    def _whose(self) -> str:
        """What a note calls the rows that a fit was made from."""
        return "the latest window" if self.result.windows else "its group"

    def _find_fits(self, chunk: Chunk, notes: Notes) -> Integers:
        """Each row's fit, or NO_LEVEL and a note if it has none."""
        result = self.result
        fits: Integers = np.zeros(chunk.count, np.int32)
        if result.lookup.levels is not None:
            coded = self.reader.key(chunk, result.by, result.design.encoding.case_sensitive)
            codes = result.lookup.levels.codes_of(coded)
            fits = np.where(codes == NO_LEVEL, NO_LEVEL, result.lookup.fits[codes])
            is_blank = coded.codes == NO_LEVEL
            names = list(map(quoted, result.by))
            notes.add(is_blank, f"{' or '.join(names)} is missing")
            notes.add((fits == NO_LEVEL) & ~is_blank, f"no group has this {joined(names)}")

        lacks_fit = (fits != NO_LEVEL) & ~result.has_estimates[fits]
        is_withheld = lacks_fit & result.has(Shortfall.WITHHELD, fits)
        notes.add(is_withheld, f"{self._whose} has so few rows that the saved file hides its fit")
        notes.add(lacks_fit & ~is_withheld, f"{self._whose} has no fit")
        return np.where(lacks_fit, NO_LEVEL, fits)

    def _evaluate(
        self, chunk: Chunk, block: Block, rows: Integers, fits: Integers, notes: Notes
    ) -> tuple[Floats, Floats]:
        """The fitted values of these rows, and their intervals' half widths. The rest are NaN."""
        result = self.result
        columns = list(result.design.matrix_columns)
        precision = block.column_precision()[columns]
        fitted = np.full(len(block), np.nan)
        leverages = fitted.copy()
        typical_weights = np.ones(len(block))
        is_broken = np.zeros(len(block), bool)
        is_unchecked = is_broken.copy()
        for cut in stretches(len(rows), block.width + len(columns) ** 2, STRETCH_CELLS):
            some = rows[cut]
            features = block.take(some).features()[:, columns].astype(float, copy=False)
            placed = PlacedRows(result, fits=fits[some], features=features, precision=precision)
            fitted[some] = placed.fitted()
            is_broken[some], is_unchecked[some] = placed.check_relations()
            if self.level is not None:
                leverages[some] = placed.leverages()
                typical_weights[some] = placed.typical_weights()

        fitted[is_broken] = np.nan
        notes.add(
            is_broken,
            f"not estimable: no row of {self._whose} had such a level, value or combination",
        )
        if result.windows:  # a saved window always hides its relations, so a guess would be usual
            fitted[is_unchecked] = np.nan
        notes.add(
            is_unchecked,
            "may not be estimable: to hide a few rows, the saved file lacks a relation",
        )
        return fitted, self._margins(chunk, fits, leverages, typical_weights)

    def _margins(
        self, chunk: Chunk, fits: Integers, leverages: Floats, typical_weights: Floats
    ) -> Floats:
        """t s √h for the mean, and t s √(h + 1 / w) for a new row of weight w."""
        if self.level is None:
            return leverages
        from scipy import special  # loading it takes longer than a small prediction

        variances = leverages
        if not self.is_for_mean:
            column = self.result.design.weights
            shares = relative_weights(chunk, self.reader, column, typical_weights)
            variances = leverages + 1 / (shares * typical_weights)
        freedoms, places = np.unique(self.result.degrees_of_freedom[fits], return_inverse=True)
        critical_values = special.stdtrit(freedoms, (1 + self.level) / 2)[places]
        return critical_values * self.result.residual_std_error[fits] * np.sqrt(variances)

    def _note_missing_intervals(self, fits: Integers, lacks_interval: Mask, notes: Notes) -> None:
        is_hidden = self.result.has(Shortfall.ERRORS_WITHHELD, fits)
        notes.add(lacks_interval & is_hidden, "no interval: the saved file hides it, to hide rows")
        notes.add(lacks_interval & ~is_hidden, "no interval: its group has no rows to spare")

    def _note_look_ahead(self, chunk: Chunk, fits: Integers, fitted: Floats, notes: Notes) -> None:
        """A prediction is a forecast only if its row comes after every row of the window."""
        windows = self.result.windows
        assert windows
        if windows.time is None:
            return
        last_times = self.result.lookup.last_times
        assert last_times is not None
        times = np.full(chunk.count, np.nan)
        if windows.time in self.reader.column_types:
            times = self.reader.numbers(chunk, windows.time).values
        is_predicted = ~np.isnan(fitted)
        name = quoted(windows.time)
        notes.add(
            is_predicted & (times <= last_times[fits]),
            f"not a forecast: the latest window reaches this {name}, or a later one",
        )
        notes.add(
            is_predicted & np.isnan(times),
            f"{name} is missing, so the latest window may hold later rows",
        )
