"""Long columns as single JSON values: names as lines of one text, and figures as bytes."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.saving.validation.rules import require
from leastwise.tables.keys.levels import Coded
from leastwise.tables.keys.reading import part_of_names

FLOAT = np.dtype("<f8")
ESCAPES = {"\\": "\\\\", "\n": "\\n"}


def as_lines(entries: pl.Series) -> str:
    if entries.dtype == pl.String:
        entries = entries.str.replace_many(ESCAPES)
    return entries.cast(pl.String).str.join("\n").item()


def lines_of(text: str) -> pl.Series:
    lines = pl.Series([text]).str.split("\n")[0]
    if "\\" not in text:
        return lines
    return lines.str.replace_many(list(ESCAPES.values()), list(ESCAPES))


def coded_lines(field: str, texts: Iterable[str], case_sensitive: bool) -> Coded:
    """The lines as the levels of a key that has a column for each text. None may be repeated."""
    parts = (part_of_names(lines_of(names), case_sensitive).coded() for names in texts)
    coded = reduce(Coded.times, parts)
    require(len(coded.levels) == len(coded.codes), f"`{field}` holds the same entry twice")
    return coded


def as_bytes(figures: Floats) -> bytes:
    return figures.astype(FLOAT, copy=False).tobytes()


def floats_of(saved: bytes) -> Floats:
    return np.frombuffer(saved, FLOAT)
