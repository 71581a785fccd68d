"""Writing a table of results, chunk by chunk, in the format that its name asks for."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

import polars as pl

from leastwise.errors import OptionError
from leastwise.support.files import PathLike, replacing
from leastwise.support.wording import quoted
from leastwise.tables.kept import conformed, joined
from leastwise.tables.printing import as_text, needs_printing
from leastwise.tables.table import TEXT_TYPES

# Standard output is held back in memory up to this size, and beyond it on disk.
HELD_BYTES = 16 << 20

_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_COLUMNAR_SUFFIXES = (".parquet", ".arrow", ".feather", ".ipc")

_STARTS_LIKE_FORMULA = (
    r"^\s*[-=+@＝＋－＠]"  # a sign that opens a formula, or its full-width twin
    r"|^[\t\r]"  # or a character that a spreadsheet skips to find one
)
# Such as -1,234.5e3, +5% or -1:30:00: it may start with a sign, but it is harmless.
_NUMBER = r"^[-+]?[0-9][0-9.,:]*([eE][-+]?[0-9]+)?%?$"
_CONTROL_CHARACTER = r"\p{Cc}"


def write_table(
    frames: Iterator[pl.DataFrame], output: PathLike | None, inputs: Iterable[PathLike]
) -> None:
    """Write the frames as one table, never over an input. With no output, print it as CSV."""
    if output is None:
        _print_csv(frames)
        return
    suffix = table_suffix(output)
    compress = Path(output).name.lower().endswith(".gz")
    with replacing(output, inputs) as path, _create(path, compress=compress) as stream:
        _write(frames, stream, suffix)


def table_suffix(output: PathLike) -> str:
    """The suffix that names a table's format. One that cannot be written is refused."""
    name = Path(output).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _WORKBOOK_SUFFIXES:
        raise OptionError(
            f"Cannot write {quoted(suffix)}. Use .csv, which spreadsheets open, "
            "or .tsv, .parquet, .arrow or .jsonl."
        )
    return suffix


def _create(path: Path, *, compress: bool) -> IO[bytes]:
    if compress:
        return cast(IO[bytes], gzip.open(path, "wb"))
    return path.open("wb")


def _print_csv(frames: Iterator[pl.DataFrame]) -> None:
    """Print nothing until all is written, so that a fault far down leaves no partial output."""
    with tempfile.SpooledTemporaryFile(HELD_BYTES) as held:
        _write_delimited(frames, held, ",", for_terminal=sys.stdout.isatty())
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout.buffer)


def _write(frames: Iterator[pl.DataFrame], stream: IO[bytes], suffix: str) -> None:
    if suffix in _COLUMNAR_SUFFIXES:
        _write_columnar(frames, stream, suffix)
    elif suffix in (".jsonl", ".ndjson"):
        for frame in frames:
            stream.write(_for_json(frame).write_ndjson().encode())
    elif suffix == ".json":
        stream.write(_for_json(joined(frames)).write_json().encode())
    elif suffix in (".tsv", ".tab"):
        _write_delimited(frames, stream, "\t")
    else:
        _write_delimited(frames, stream, ",")


def _for_json(frame: pl.DataFrame) -> pl.DataFrame:
    """JSON has no bytes."""
    return _with_text_for(frame, pl.Object, pl.Binary)


def _with_text_for(frame: pl.DataFrame, *dtypes: type[pl.DataType]) -> pl.DataFrame:
    return frame.with_columns(as_text(column) for column in frame if column.dtype in dtypes)


def _write_columnar(frames: Iterator[pl.DataFrame], stream: IO[bytes], suffix: str) -> None:
    """Stream the frames through a polars query, so that they are never all in memory."""
    from polars.io.plugins import register_io_source

    first = _with_text_for(next(frames), pl.Object)
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield first
            yield from (conformed(frame, first.schema) for frame in frames)
        except BaseException as error:  # polars would wrap it in an error of its own
            failures.append(error)

    query = register_io_source(source, schema=first.schema)
    try:
        if suffix == ".parquet":
            query.sink_parquet(stream)
        else:
            query.sink_ipc(stream)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error)) from None
    if failures:
        raise failures[0]


def _write_delimited(
    frames: Iterator[pl.DataFrame],
    stream: IO[bytes],
    separator: str,
    *,
    for_terminal: bool = False,
) -> None:
    for index, frame in enumerate(frames):
        safe = _defused_frame(frame, for_terminal=for_terminal)
        text = safe.write_csv(separator=separator, include_header=index == 0)
        stream.write(text.encode())


def _defused_frame(frame: pl.DataFrame, *, for_terminal: bool) -> pl.DataFrame:
    names = _defused(pl.Series(frame.columns), for_terminal=for_terminal)
    columns = []
    for column, name in zip(frame, names, strict=True):
        if needs_printing(column):
            column = as_text(column)
        if _holds_text(column):
            column = _defused(column.cast(pl.String), for_terminal=for_terminal)
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def _holds_text(column: pl.Series) -> bool:
    return column.dtype in TEXT_TYPES and column.null_count() < len(column)


def _defused(cells: pl.Series, *, for_terminal: bool) -> pl.Series:
    """The cells, changed so that nothing that displays them will obey them.

    A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first, and
    a terminal obeys control characters.
    """
    is_formula = cells.str.contains(_STARTS_LIKE_FORMULA) & ~cells.str.contains(_NUMBER)
    cells = ("'" + cells).zip_with(is_formula.fill_null(False), cells)
    if for_terminal:
        return cells.str.replace_all(_CONTROL_CHARACTER, "\N{REPLACEMENT CHARACTER}")
    return cells
