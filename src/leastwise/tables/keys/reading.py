"""A chunk's column as a key. Whole numbers are never written out, and text stays in polars."""

import re
from collections import Counter

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.text import MISSING_NAME, MISSING_NUMBER, Text, level_key, level_name
from leastwise.tables.cells.traits import Traits, traits_of_capitals
from leastwise.tables.cells.values import Levels, missing_levels
from leastwise.tables.keys.integers import recoded
from leastwise.tables.keys.levels import WHOLE_NUMBER, Coded, Part
from leastwise.tables.table import Chunk

# A name without any of these is tidy already, and its key is its lower case: a character beyond
# ASCII, accented Latin, Cyrillic and Chinese; two spaces; a last full stop; or 4.0 and 1,5.
_NEEDS_THE_RULE = r"[^ -~À-Þà-ÿА-я一-鿿]|  |\.$|^-?[0-9]+(?:,[0-9]+|\.00?)$"

_ISO_TIME = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?$"
# Applied in this order. UTC goes unmarked, and any other offset is kept.
_SHORTER_TIMES = {
    "T": " ",
    r"([+-]\d\d)(\d\d)$": "${1}:${2}",
    r"(?:Z|\+00:00)$": "",
    r"(\.\d*[1-9])0+([+-]|$)": "${1}${2}",
    r"\.0+([+-]|$)": "${1}",
    r"( \d\d:\d\d):00([+-]|$)": "${1}${2}",
    r" 00:00$": "",
}


def read_key(
    chunk: Chunk, name: str, na: tuple[str, ...], *, na_is_level: bool, case_sensitive: bool
) -> Coded:
    """A chunk's column, coded by the levels that the chunk has."""
    numbers = whole_numbers(chunk, name)
    if numbers is not None:
        return _from_integers(numbers, na)
    text = Text.of(chunk, name, is_key=True)
    is_missing = missing_levels(text, na, na_is_level=na_is_level)
    return _from_text(text.distinct, is_missing, text.codes, case_sensitive)


def key_evidence(chunk: Chunk, name: str, na: tuple[str, ...]) -> Evidence:
    """Of text that is only a key: enough to tell whether NA is a level, and nothing of numbers."""
    numbers = whole_numbers(chunk, name)
    if numbers is not None:
        return Evidence(rows=chunk.count, filled=numbers.count())
    text = Text.of(chunk, name, is_key=True)
    is_filled = ~text.is_missing(MISSING_NUMBER, na)
    traits = traits_of_capitals(text, is_filled, na)
    counts = Counter({trait: text.count_rows(cells) for trait, cells in traits.items()})
    return Evidence(rows=chunk.count, filled=text.count_rows(is_filled), traits=Traits(counts))


def key_of_levels(levels: Levels, case_sensitive: bool) -> Coded:
    """A category that was worked out, and not read, as a key."""
    cells = pl.Series(levels.names, dtype=pl.String)
    is_unused = np.bincount(levels.codes, minlength=len(cells)) == 0
    return _from_text(cells, is_unused, levels.codes, case_sensitive)


def part_of_names(names: pl.Series, case_sensitive: bool) -> Part:
    """Trimmed cells, each with its tidy name and its key."""
    names = _with_shortest_times(names)
    keys = names if case_sensitive else names.str.to_lowercase()
    places = names.str.contains(_NEEDS_THE_RULE).arg_true()
    if not len(places):
        return Part(keys=keys, names=names)
    tidy = [level_name(cell) for cell in names.gather(places).to_list()]
    return Part(
        keys=keys.clone().scatter(places, [level_key(name, case_sensitive) for name in tidy]),
        names=names.clone().scatter(places, tidy),
    )


def _with_shortest_times(names: pl.Series) -> pl.Series:
    """ISO times in one spelling, so that a typed midnight and a written date are one level."""
    places = names.str.contains(_ISO_TIME).arg_true()
    if not len(places):
        return names
    times = names.gather(places)
    for pattern, shorter in _SHORTER_TIMES.items():
        times = times.str.replace(pattern, shorter)
    return names.clone().scatter(places, times)


def _from_text(cells: pl.Series, is_missing: Mask, codes: Integers, case_sensitive: bool) -> Coded:
    is_filled = ~is_missing & (cells != MISSING_NAME).to_numpy()
    filled = part_of_names(cells.filter(is_filled), case_sensitive).coded()
    of_cells = filled.spread_over(is_filled)
    return Coded(levels=filled.levels, codes=recoded(codes, of_cells.codes))


def _from_integers(numbers: pl.Series, na: tuple[str, ...]) -> Coded:
    for mark in map(level_name, na):
        if re.fullmatch(WHOLE_NUMBER, mark) and abs(int(mark)) <= np.iinfo(np.int64).max:
            numbers = numbers.set(numbers == int(mark), None)
    if not numbers.has_nulls():
        return Coded.of_integers(numbers.to_numpy())
    filled = Coded.of_integers(numbers.drop_nulls().to_numpy())
    return filled.spread_over(numbers.is_not_null().to_numpy())


def whole_numbers(chunk: Chunk, name: str) -> pl.Series | None:
    """The column as Int64, with null for a blank, if that loses nothing. It is worked out once."""
    key = (whole_numbers, name)
    if key not in chunk.derived:
        cells = chunk.series(name)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        has_the_type = (
            cells.dtype.is_float() or cells.dtype.is_integer() or cells.dtype == pl.String
        )
        # The first cell shows most text for what it is.
        may_be_whole = has_the_type and _exactly_whole(cells.head(1)) is not None
        chunk.derived[key] = _exactly_whole(cells) if may_be_whole else None
    return chunk.derived[key]


def _exactly_whole(cells: pl.Series) -> pl.Series | None:
    numbers = cells.cast(pl.Int64, strict=False)
    if numbers.null_count() > cells.null_count():
        return None
    if cells.dtype == pl.String:
        # Any other spelling, such as 007 or +7, is longer.
        written = cells.str.len_bytes().cast(pl.Int64).sum()
        return numbers if written == _shortest_length(numbers.drop_nulls().to_numpy()) else None
    is_exact = cells.dtype.is_integer() or (numbers.cast(cells.dtype) == cells).all()
    return numbers if is_exact else None


def _shortest_length(numbers: Integers) -> int:
    """How many characters it takes to write them all."""
    negatives = int(np.count_nonzero(numbers < 0))
    sizes = np.abs(numbers).view(np.uint64) if negatives else numbers
    powers = (10**digits for digits in range(1, len(str(sizes.max(initial=0)))))
    return len(numbers) + negatives + sum(int(np.count_nonzero(sizes >= power)) for power in powers)
