"""The files of Stata, SPSS and SAS."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial

import polars as pl
import pyreadstat

from leastwise.errors import DataError
from leastwise.support.wording import joined, listed, quoted
from leastwise.tables.sources.content import Content
from leastwise.tables.sources.frames import FrameTable
from leastwise.tables.sources.signatures import Package

Labels = Mapping[float | str, str]  # of one column, by code

_MAKERS: dict[Package, str] = {
    "dta": "Stata",
    "sav": "SPSS",
    "por": "SPSS",
    "sas7bdat": "SAS",
    "xport": "SAS",
}

# Surveys often label such codes without declaring them missing. A label may repeat its code first.
_NO_ANSWER = re.compile(
    r"(?i)[-\d.:\s]*(refus(ed|al)|do(n['’]?t| not) know|no (answer|response)|missing|unknown"
    r"|inapplicable|not (answered|applicable|ascertained|asked|stated))\W*"
)


def open_package_file(content: Content, kind: Package, encoding: str | None) -> FrameTable:
    """The table, with its declared missing values missing, and its labelled codes as categories."""
    frame, value_labels = _read(content, kind, encoding)
    categories = []
    unanswered = []
    odd_codes = []
    for name, labels in value_labels.items():
        if _has_word_labels(frame[name], labels):
            categories.append(_as_category(frame[name], labels))
        elif frame[name].dtype.is_numeric():
            codes = _codes_for_no_answer(frame[name], labels)
            frame = frame.with_columns(frame[name].replace(codes, None))
            unanswered += _described(codes, name, labels)
            odd_codes += _described(_odd_codes(frame[name], labels), name, labels)
    table = FrameTable(frame.with_columns(categories), content.label)
    if categories:
        table.assume(f"value labels as the levels of {listed(each.name for each in categories)}")
    if unanswered:
        table.assume(f"{joined(unanswered)} as missing")
    if odd_codes:
        table.assume(f"{joined(odd_codes)} as numbers (use --na for codes that mean missing)")
    return table


def _read(
    content: Content, kind: Package, encoding: str | None
) -> tuple[pl.DataFrame, Mapping[str, Labels]]:
    """The columns, and the value labels of those that have any."""
    stored = content.read()
    read = partial(getattr(pyreadstat, f"read_{kind}"), output_format="polars")
    if encoding is not None and kind != "por":  # a portable file has only one
        read = partial(read, encoding=encoding)
    try:
        frame, metadata = read(io.BytesIO(stored))
        times = [column.name for column in frame if column.dtype == pl.Time]
        if times:  # the library wraps them at 24 hours, though they may be lengths of time
            ticks, _ = read(io.BytesIO(stored), usecols=times, disable_datetime_conversion=True)
            frame = frame.with_columns(_as_duration(column, kind) for column in ticks)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise DataError(
            f"{content.label} cannot be read as a file of {_MAKERS[kind]}: {error}. "
            "Check that it is whole."
        ) from None
    return frame, metadata.variable_value_labels


def _as_duration(ticks: pl.Series, kind: Package) -> pl.Series:
    """Stata counts milliseconds, and the others count seconds."""
    microseconds = ticks * (1e3 if kind == "dta" else 1e6)
    return microseconds.round().cast(pl.Int64).cast(pl.Duration("us"))


def _has_word_labels(column: pl.Series, labels: Labels) -> bool:
    """Whether each value has a label that is no number. A scale labelled at its ends does not."""
    values = column.drop_nulls().unique()
    if column.dtype == pl.String:
        values = values.filter(values != "")
    if values.is_empty() or len(values) > len(labels):
        return False
    words = pl.Series([labels.get(value, "").strip() for value in values])
    is_number = words.cast(pl.Float64, strict=False).is_not_null()
    return not ((words == "") | is_number).any()


def _codes_for_no_answer(column: pl.Series, labels: Labels) -> list[float]:
    """The column's values that have a label such as "Refused"."""
    values = column.drop_nulls().unique().sort().to_list()
    return [value for value in values if _NO_ANSWER.fullmatch(labels.get(value, ""))]


def _odd_codes(column: pl.Series, labels: Labels) -> list[float]:
    """Labelled values that lie apart from the others, and so may not be quantities."""
    values = column.drop_nulls().unique().sort().to_list()
    plain = [value for value in values if value not in labels]
    if not plain:
        return []
    # The ends of a scale are next to the rest.
    return [value for value in values if not plain[0] - 1 <= value <= plain[-1] + 1]


def _described(codes: list[float], name: str, labels: Labels) -> list[str]:
    return [f"{code:g} {quoted(labels[code])} in {name}" for code in codes]


def _as_category(column: pl.Series, labels: Labels) -> pl.Series:
    """The labels in place of the codes. Codes that share a label are kept apart."""
    uses = Counter(labels.values())
    levels = {}
    for code in column.drop_nulls().unique():
        label = labels.get(code, "")
        levels[code] = label if uses[label] <= 1 else f"{label} ({str(code).removesuffix('.0')})"
    return column.replace_strict(levels, return_dtype=pl.String).cast(pl.Categorical)
