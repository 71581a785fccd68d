"""What a column's cells could be. Evidence merges, so a cell far down a file counts like one at the top."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Mask
from leastwise.tables.cells.dates import DATE_WORDS, ORDERS, compact_dates, parse_dates
from leastwise.tables.cells.numbers import CURRENCY, parse_numbers
from leastwise.tables.cells.text import MISSING_NUMBER, Text
from leastwise.tables.table import Cell, Chunk

BOOLEANS = {"true": 1.0, "false": 0.0}
INFINITIES = ["inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞"]
# A quick look that spares a column of plain labels the full parsers.
_MAY_BE_NUMBER_OR_DATE = rf"^(?:\P{{L}}|{CURRENCY}|(?i:{DATE_WORDS})).*\d|^\d"
CODES_AT_MOST = (
    12  # more distinct cells than this, like 12psi, 31psi…, are measurements and not codes
)


@dataclass(frozen=True, slots=True)
class Evidence:
    """The styles are "number", ".", ",", "date", each order of a date's fields, and "boolean"."""

    rows: int = 0
    filled: int = 0
    fits: Counter[str] = field(default_factory=Counter)  # cells that fit each style
    misfits: dict[str, Cell] = field(default_factory=dict)  # the first that does not
    doubles: dict[str, Cell] = field(
        default_factory=dict
    )  # the first "number", "date" or "short year" with two meanings
    affixes: Counter[tuple[str, str]] = field(
        default_factory=Counter
    )  # (currency, unit) of nonzero numbers
    affix_cells: dict[tuple[str, str], Cell] = field(default_factory=dict)
    words: int = 0  # at least this many distinct cells are neither numbers nor dates
    unusable: str = ""  # a dtype that cannot be a feature
    is_declared: bool = False  # a category, by its dtype

    def merge(self, later: "Evidence") -> "Evidence":
        return Evidence(
            self.rows + later.rows,
            self.filled + later.filled,
            self.fits + later.fits,
            later.misfits | self.misfits,
            later.doubles | self.doubles,
            self.affixes + later.affixes,
            later.affix_cells | self.affix_cells,
            max(self.words, later.words),
            self.unusable or later.unusable,
            self.is_declared or later.is_declared,
        )

    def all_fit(self, style: str) -> bool:
        return self.fits[style] == self.filled


def is_text(column: object) -> bool:
    return isinstance(column, pl.Series) and column.dtype in (pl.String, pl.Categorical, pl.Enum)


def native_numbers(chunk: Chunk, name: str) -> Floats:
    """A column that is not text, as an array, with NaN for null. Plain numbers are not copied."""
    column = chunk.columns[name]
    if isinstance(column, np.ndarray):
        return column
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().to_numpy() / 86_400e6
    if column.dtype == pl.Time:
        return column.to_physical().to_numpy() / 3600e9
    is_plain = column.dtype.is_float() or (column.dtype.is_integer() and column.dtype != pl.Int128)
    return (column if is_plain else column.cast(pl.Float64)).to_numpy()


def parsed_numbers(chunk: Chunk, name: str) -> pl.DataFrame:
    if ("numbers", name) not in chunk.derived:
        chunk.derived["numbers", name] = parse_numbers(Text.of(chunk, name).distinct)
    return chunk.derived["numbers", name]


def parsed_dates(chunk: Chunk, name: str) -> dict[str, Floats]:
    if ("dates", name) not in chunk.derived:
        chunk.derived["dates", name] = parse_dates(Text.of(chunk, name).lowered)
    return chunk.derived["dates", name]


def gather(chunk: Chunk, name: str, na: tuple[str, ...]) -> Evidence:
    column = chunk.columns[name]
    if is_text(column):
        return _from_text(chunk, name, na)
    filled, styles = chunk.count, ["number", ".", ","]
    if isinstance(column, pl.Series):
        if not (
            column.dtype.is_numeric()
            or column.dtype.is_temporal()
            or column.dtype in (pl.Boolean, pl.Null)
        ):
            return Evidence(unusable=str(column.dtype.base_type()))
        filled -= column.null_count()
        if column.dtype in (pl.Date, pl.Datetime, pl.Boolean):
            styles = ["boolean"] if column.dtype == pl.Boolean else ["date", *ORDERS]
            return Evidence(chunk.count, filled, Counter(dict.fromkeys(styles, filled)))
    if _are_compact_dates(chunk, name):
        styles += ["date", *ORDERS]
    return Evidence(
        chunk.count,
        filled,
        Counter(dict.fromkeys(styles, filled)),
        affixes=Counter({("", ""): filled}),
    )


def _are_compact_dates(chunk: Chunk, name: str) -> bool:
    first = chunk.columns[name][0] if chunk.count else 0
    if isinstance(first, int | float | np.number) and abs(float(first)) < 19000101:
        return False
    numbers = native_numbers(chunk, name).astype(float)
    numbers = numbers[np.isfinite(numbers)]
    return bool(len(numbers)) and not any(
        np.isnan(compact_dates(some)).any() for some in (numbers[:8], numbers)
    )


def _from_text(chunk: Chunk, name: str, na: tuple[str, ...]) -> Evidence:
    text = Text.of(chunk, name)
    filled = ~text.is_missing(MISSING_NUMBER, na)
    nothing = np.zeros(len(filled), bool)
    fits: dict[str, Mask] = dict.fromkeys(["number", ".", ",", "date", *ORDERS], nothing)
    fits["boolean"] = text.lowered.is_in(list(BOOLEANS)).to_numpy()
    doubles, affixes, affix_cells = {}, Counter[tuple[str, str]](), {}
    if text.distinct.str.contains(_MAY_BE_NUMBER_OR_DATE).any():
        numbers = parsed_numbers(chunk, name)
        point, comma, codes = (numbers[column].to_numpy() for column in (".", ",", "may_be_code"))
        suffixes = numbers["unit"].filter(codes).unique()
        are_measurements = (
            codes.sum() > CODES_AT_MOST and len(suffixes) == 1 and len(suffixes[0]) > 1
        )
        possible = filled if are_measurements else filled & ~codes
        fits["."], fits[","] = possible & ~np.isnan(point), possible & ~np.isnan(comma)
        fits["number"] = fits["."] | fits[","]
        doubles["number"] = fits["."] & fits[","] & (point != comma)
        nonzero = (
            numbers.with_row_index()
            .with_columns(rows=text.counts)
            .filter(fits["number"] & (np.fmax(point, comma) != 0))
        )
        groups = nonzero.group_by("currency", "unit", maintain_order=True).agg(
            pl.first("index"), pl.sum("rows")
        )
        for currency, unit, code, rows in (
            groups.sort("rows", descending=True, maintain_order=True).head(20).rows()
        ):
            affixes[currency, unit] = rows
            affix_cells[currency, unit] = text.first(np.arange(len(filled)) == code, chunk, name)
        if (filled & ~fits["number"]).any() or (np.fmin(point, comma)[filled] >= 19000101).all():
            days = parsed_dates(chunk, name)
            fits |= {order: filled & ~np.isnan(days[order]) for order in ORDERS}
            fits["date"] = np.any([fits[order] for order in ORDERS], axis=0)
            doubles["short year"] = fits["date"] & ~text.distinct.str.contains(r"\d{4}").to_numpy()
            doubles["date"] = fits["dmy"] & fits["mdy"] & (days["dmy"] != days["mdy"])
    return Evidence(
        chunk.count,
        int(text.counts @ filled),
        Counter({style: int(text.counts @ (fit & filled)) for style, fit in fits.items()}),
        {
            style: text.first(filled & ~fit, chunk, name)
            for style, fit in fits.items()
            if (filled & ~fit).any()
        },
        {kind: text.first(double, chunk, name) for kind, double in doubles.items() if double.any()},
        affixes,
        affix_cells,
        int((filled & ~fits["number"] & ~fits["date"]).sum()),
        is_declared=chunk.series(name).dtype != pl.String,
    )
