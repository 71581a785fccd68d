"""Lengths of time as people write them: 1:20:00 and 59:30 and 2h 50m and 3 days 04:00:00."""

import polars as pl

from leastwise.tables.cells.dates import SECONDS_PER_DAY

_SECONDS_IN = {"days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}

# The patterns below are for polars, so they are in the syntax of Rust's regex crate.
# A quick look that spares other columns the parser.
MAY_BE_DURATION = r"^-?[0-9]+(?::[0-9]|(?:\.[0-9]+)? ?(?i:[dhms]))|^PT[0-9]"

_SIXTIETHS = r"[0-5][0-9](?:[.,][0-9]+)?"
_CLOCK = (
    r"^(?:(?<days>-?[0-9]+) days?,? \+?)?"  # as Python and pandas print it: -1 days +23:00:00
    r"(?<sign>-)?"
    r"(?:(?<hours>[0-9]+):)?"
    rf"(?<minutes>[0-9]+):(?<seconds>{_SIXTIETHS})$"
)
# One capital makes a code, such as 3D or 12H, so only the longer names may have any case.
_UNIT_NAMES = {
    "days": "d|(?i:days?)",
    "hours": "h|(?i:hrs?|hours?)",
    "minutes": "m|(?i:mins?|minutes?)",
    "seconds": "s|(?i:secs?|seconds?)",
}
_PARTS = "".join(
    rf"(?:(?<{unit}>[0-9]+(?:\.[0-9]+)?) ?(?:{names})\.?,? ?(?:and )?)?"
    for unit, names in _UNIT_NAMES.items()
)
_IN_WORDS = rf"^(?<sign>-)?{_PARTS}$"


def parse_durations(cells: pl.Series) -> pl.DataFrame:
    """A row for each cell, with these columns:

    days:        its length, or null. Two fields, as in 59:30, are taken for minutes and seconds
    sixtieths:   for a cell of two fields, its length in whatever the first counts; else null
    is_compound: whether it has several parts, so that it cannot be a number with a unit
    """
    clock = _fields(cells, _CLOCK)
    words = _fields(_without_iso_spelling(cells), _IN_WORDS)
    is_clock = clock["seconds"].is_not_null()
    has_two_fields = is_clock & clock["hours"].is_null()
    parts = words.select(pl.sum_horizontal(pl.col(*_SECONDS_IN).is_not_null())).to_series()

    # 1:75:00 is no time, and "2 days 10:30" may end in minutes or in seconds.
    is_well_formed = (clock["minutes"] < 60).zip_with(~has_two_fields, clock["days"].is_null())
    seconds = (
        pl.when(is_clock & is_well_formed)
        .then(_seconds(clock))
        .when(parts > 0)
        .then(_seconds(words))
    )
    return pl.select(
        days=seconds / SECONDS_PER_DAY,
        sixtieths=pl.when(has_two_fields).then(seconds / 60),
        is_compound=is_clock | (parts > 1) | cells.str.starts_with("PT"),
    )


def _without_iso_spelling(cells: pl.Series) -> pl.Series:
    """PT2H50M, of ISO 8601, as 2h50m."""
    return cells.str.slice(2).str.to_lowercase().zip_with(cells.str.starts_with("PT"), cells)


def _fields(cells: pl.Series, pattern: str) -> pl.DataFrame:
    """Each cell's sign, as 1 or −1, and its count of each unit, or null."""
    pieces = cells.str.extract_groups(pattern).struct.unnest()
    return pieces.select(
        pl.col(*_SECONDS_IN).str.replace(",", ".").cast(pl.Float64, strict=False),
        sign=pl.when(pl.col("sign").is_null()).then(1).otherwise(-1),
    )


def _seconds(fields: pl.DataFrame) -> pl.Series:
    total = pl.sum_horizontal(pl.col(unit) * length for unit, length in _SECONDS_IN.items())
    return fields.select(total * pl.col("sign")).to_series()
