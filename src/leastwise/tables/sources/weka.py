"""ARFF, the format of Weka and OpenML."""

import re

import arff
import polars as pl

from leastwise.errors import DataError
from leastwise.tables.sources.content import Content
from leastwise.tables.sources.frames import FrameTable

_ATTRIBUTE = r"""(?im)^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]*"""


def open_arff(content: Content, encoding: str | None) -> FrameTable:
    """The table, in which an attribute that lists its values is a category."""
    assumptions: list[str] = []
    text = b"".join(content.text(encoding, assumptions.append)).decode()
    try:
        parsed = arff.loads(_with_plain_header(text))
    except (arff.ArffException, ValueError) as error:
        reason = str(error).removesuffix(".")
        raise DataError(f"{content.label} cannot be read as ARFF: {reason}.") from None
    columns = []
    for position, (name, kind) in enumerate(parsed["attributes"]):
        cells = [row[position] for row in parsed["data"]]
        columns.append(pl.Series(name, cells, dtype=_dtype(kind)))
    table = FrameTable(pl.DataFrame(columns), content.label)
    table.assumptions += assumptions
    return table


def _with_plain_header(text: str) -> str:
    """The header as the library needs it: with single spaces, and with no dates or integers.

    It refuses dates, and would cut the fraction off an "integer", which Weka does not.
    """
    text = re.sub(r"(?im)^[ \t]*@relation[ \t].*", "@relation unused", text, count=1)
    text = re.sub(_ATTRIBUTE, r"@attribute \1 ", text)
    text = re.sub(rf"{_ATTRIBUTE}(?<= )date\b.*", r"@attribute \1 string", text)
    return re.sub(rf"{_ATTRIBUTE}(?<= )(integer|real|numeric)\b.*", r"@attribute \1 real", text)


def _dtype(kind: str | list[str]) -> pl.DataType:
    if isinstance(kind, list):
        return pl.Categorical()
    return pl.String() if kind == "STRING" else pl.Float64()
