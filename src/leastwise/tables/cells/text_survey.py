"""The evidence of a column of text: each distinct cell is tried in every style."""

from collections import Counter

import numpy as np
import polars as pl

from leastwise.core.arrays import Mask
from leastwise.tables.cells.dates import DATE_WORDS, FIRST_COMPACT_DATE, ORDERS
from leastwise.tables.cells.durations import MAY_BE_DURATION
from leastwise.tables.cells.evidence import (
    DATE_STYLES,
    NUMBER_STYLES,
    STRAY_WORDS_AT_MOST,
    Affix,
    Ambiguity,
    Evidence,
)
from leastwise.tables.cells.numbers import CURRENCY
from leastwise.tables.cells.parsing import BOOLEANS, parsed_dates, parsed_durations, parsed_numbers
from leastwise.tables.cells.periods import (
    FIRST_COMPACT_MONTH,
    LAST_COMPACT_MONTH,
    Months,
    parse_compact_months,
    parse_seasons,
)
from leastwise.tables.cells.suffixes import Suffixed
from leastwise.tables.cells.text import MISSING_MARK, MISSING_NUMBER, Text
from leastwise.tables.cells.traits import (
    LABELS_AT_MOST,
    Trait,
    Traits,
    short_values,
    traits_of_capitals,
    traits_of_digits,
)
from leastwise.tables.table import Cell, Chunk

# Only the commonest affixes of a chunk are kept, because free text can have thousands.
AFFIXES_KEPT = 20

# A quick look that spares a column of plain labels the full parsers.
_MAY_BE_NUMBER_OR_DATE = (
    rf"^(?:\P{{L}}|{CURRENCY}|(?i:{DATE_WORDS}))"  # no letter first, but a currency's or a date's,
    r".*\d"  # and a digit later;
    r"|^\d|^PT\d"  # or a digit first, or a duration of ISO 8601;
    rf"|{MISSING_MARK}"  # or a mark that is missing only among numbers
)
_FULL_YEAR = r"\d{4}"
_YEAR_AND_WORD = r"^(?:18|19|20)\d\d ?\p{L}"  # 2019 JAN and 2019M2 also read as numbers with units
_NO_TIME_OF_DAY = r"^(?:2[5-9]|[3-9]\d|\d{3,}):|[.,]"  # over 24 first, or a fraction last


class TextSurvey:
    """Tries a column of text in every style. Each mask has one entry for each distinct cell."""

    def __init__(self, chunk: Chunk, name: str, na: tuple[str, ...], *, has_unit: bool) -> None:
        self.chunk = chunk
        self.name = name
        self.na = na
        self.has_unit = has_unit
        self.suffixed = Suffixed()
        self.months = Months()
        self.text = Text.of(chunk, name)
        self.filled = ~self.text.is_missing(MISSING_NUMBER, na)
        no_cell = np.zeros(len(self.filled), bool)
        self.fits: dict[str, Mask] = dict.fromkeys(NUMBER_STYLES + DATE_STYLES, no_cell)
        self.ambiguous: dict[Ambiguity, Mask] = {}
        self.affixes: Counter[Affix] = Counter()
        self.affix_cells: dict[Affix, Cell] = {}
        self.traits: dict[Trait, Mask] = {}
        self.spellings = pl.Series(dtype=pl.String)  # the filled cells, if any may be a number

    def evidence(self) -> Evidence:
        self.fits["boolean"] = self.text.is_among(BOOLEANS)
        self.traits |= traits_of_capitals(self.text, self.filled, self.na)
        if self._may_hold_numbers_or_dates():
            self.traits["mark"] = self.filled & self.text.matches(MISSING_MARK)
            self.filled = self.filled & ~self.traits["mark"]
            self.spellings = self.text.distinct.filter(self.filled)
            self.traits |= traits_of_digits(self.text, self.filled, self.name)
            self._try_numbers_and_dates()
        return self._summary()

    def _may_hold_numbers_or_dates(self) -> bool:
        if self.text.are_words(self.filled):
            return False
        return bool(self.text.matches(_MAY_BE_NUMBER_OR_DATE)[self.filled].any())

    def _try_numbers_and_dates(self) -> None:
        numbers = parsed_numbers(self.chunk, self.name)
        with_point = numbers["."].to_numpy()
        with_comma = numbers[","].to_numpy()
        self.suffixed = Suffixed.of(self.text.distinct, numbers)
        candidates = self.filled
        if not (self.has_unit or self.suffixed.are_measurements):
            candidates = candidates & ~numbers["may_be_code"].to_numpy()
        self.fits["."] = candidates & ~np.isnan(with_point)
        self.fits[","] = candidates & ~np.isnan(with_comma)
        self.fits["number"] = self.fits["."] | self.fits[","]
        self.ambiguous["number"] = self.fits["."] & self.fits[","] & (with_point != with_comma)

        # Zero is the same in every unit, and is often written without one.
        is_nonzero = np.fmax(with_point, with_comma) != 0
        self._count_affixes(numbers, self.fits["number"] & is_nonzero)
        self.traits["footnote"] = self.fits["number"] & numbers["has_footnote"].to_numpy()
        self.traits["spaced unit"] = self.fits["number"] & numbers["is_spaced"].to_numpy()
        if self.text.matches(MAY_BE_DURATION).any():
            self._try_durations(is_zero=self.fits["number"] & ~is_nonzero)

        # A column of numbers is not worth parsing as dates, unless they all look like some.
        has_other_cells = (self.filled & ~self.fits["number"]).any()
        values = np.fmin(with_point, with_comma)[self.filled]
        if ((values >= FIRST_COMPACT_MONTH) & (values <= LAST_COMPACT_MONTH)).all():
            days = parse_compact_months(self.text.distinct)
            self.fits["yyyymm"] = ~np.isnan(days)
            self.months = Months.of(days[self.filled], self.name)
        if has_other_cells or (values >= FIRST_COMPACT_DATE).all() or self._may_be_periods():
            self._try_dates()

    def _may_be_periods(self) -> bool:
        has_units = any(affix.unit for affix in self.affixes)
        return has_units and bool(self.text.matches(_YEAR_AND_WORD)[self.filled].all())

    def _try_durations(self, is_zero: Mask) -> None:
        durations = parsed_durations(self.chunk, self.name)
        is_duration = self.filled & durations["days"].is_not_null().to_numpy()
        has_two_fields = is_duration & durations["sixtieths"].is_not_null().to_numpy()
        self.fits["duration"] = is_duration | is_zero
        self.traits["compound duration"] = is_duration & durations["is_compound"].to_numpy()
        self.traits["two fields"] = has_two_fields
        self.traits["minutes first"] = has_two_fields & self.text.matches(_NO_TIME_OF_DAY)

    def _count_affixes(self, numbers: pl.DataFrame, chosen: Mask) -> None:
        if not chosen.any():
            return
        commonest = (
            numbers.with_row_index("code")
            .with_columns(rows=self.text.counts)
            .filter(chosen)
            .group_by("currency", "unit", maintain_order=True)
            .agg(pl.first("code"), pl.sum("rows"))
            .sort("rows", descending=True, maintain_order=True)
            .head(AFFIXES_KEPT)
        )
        for currency, unit, code, rows in commonest.rows():
            affix = Affix(currency=currency, unit=unit)
            self.affixes[affix] = rows
            self.affix_cells[affix] = self.text.first_with_code(code, self.chunk, self.name)

    def _try_dates(self) -> None:
        days = parsed_dates(self.chunk, self.name)
        for order in ORDERS:
            self.fits[order] = self.filled & ~np.isnan(days[order])
        self.fits["date"] = np.any([self.fits[order] for order in ORDERS], axis=0)
        self.fits["season"] = ~np.isnan(parse_seasons(self.text.distinct))
        has_full_year = self.text.matches(_FULL_YEAR)
        self.ambiguous["short year"] = self.fits["date"] & ~has_full_year
        self.ambiguous["date"] = self.fits["dmy"] & self.fits["mdy"] & (days["dmy"] != days["mdy"])

    def _summary(self) -> Evidence:
        fits: Counter[str] = Counter()
        misfit_codes = {}
        for style, is_fit in self.fits.items():
            fits[style] = self.text.count_rows(self.filled & is_fit)
            is_misfit = self.filled & ~is_fit
            if is_misfit.any():
                misfit_codes[style] = int(is_misfit.argmax())
        cells = {  # most styles fail on the same cell
            code: self.text.first_with_code(code, self.chunk, self.name)
            for code in set(misfit_codes.values())
        }
        ambiguous = {kind: self._first(mask) for kind, mask in self.ambiguous.items() if mask.any()}
        is_word = self.filled
        for style in self.fits.keys() & {"number", "date", "duration", "season"}:
            is_word = is_word & ~self.fits[style]
        first_words = np.flatnonzero(is_word)[: STRAY_WORDS_AT_MOST + 1]
        return Evidence(
            rows=self.chunk.count,
            filled=self.text.count_rows(self.filled),
            fits=fits,
            misfits={style: cells[code] for style, code in misfit_codes.items()},
            ambiguous=ambiguous,
            affixes=self.affixes,
            affix_cells=self.affix_cells,
            words=frozenset(self.text.distinct[code] for code in first_words.tolist()),
            suffixed=self.suffixed,
            is_declared=self.chunk.series(self.name).dtype != pl.String,
            traits=self._traits(),
            months=self.months,
        )

    def _traits(self) -> Traits:
        found = {trait: mask for trait, mask in self.traits.items() if mask.any()}
        counts = Counter({trait: self.text.count_rows(mask) for trait, mask in found.items()})
        cells = {trait: self._first(mask) for trait, mask in found.items()}
        if self.spellings.is_empty():
            return Traits(counts=counts, cells=cells)
        return Traits(
            counts=counts,
            cells=cells,
            spellings=frozenset(self.spellings.head(LABELS_AT_MOST + 1)),
            widths=frozenset(self.spellings.str.len_chars().unique()),
            short_values=short_values(self.spellings),
        )

    def _first(self, chosen: Mask) -> Cell:
        return self.text.first(chosen, self.chunk, self.name)
