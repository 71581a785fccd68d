"""Writing a table of results, part by part, in the format that its name asks for."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from leastwise.errors import OptionError
from leastwise.support.files import PathLike, replacing
from leastwise.support.wording import quoted

_NUMBER = r"^[-+]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?%?$"


def write_table(
    frames: Iterator[pl.DataFrame], output: PathLike | None, inputs: Iterable[PathLike]
) -> None:
    """With no output, CSV goes to standard output."""
    if output is None:
        with tempfile.SpooledTemporaryFile(
            1 << 24
        ) as held:  # so that a fault far down leaves no partial output
            _write_delimited(frames, held, ",", for_terminal=sys.stdout.isatty())
            held.seek(0)
            shutil.copyfileobj(held, sys.stdout.buffer)
        return
    name = Path(output).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods"):
        raise OptionError(
            f"Cannot write {quoted(suffix)}. Use .csv, which spreadsheets open, or .tsv, .parquet, .arrow or .jsonl."
        )
    with (
        replacing(output, inputs) as path,
        (gzip.open if name.endswith(".gz") else open)(path, "wb") as stream,
    ):
        if suffix in (".parquet", ".arrow", ".feather", ".ipc"):
            _write_columnar(frames, stream, suffix)
        elif suffix in (".jsonl", ".ndjson"):
            for frame in frames:
                stream.write(frame.write_ndjson().encode())
        elif suffix == ".json":
            stream.write(pl.concat(frames).write_json().encode())
        else:
            _write_delimited(frames, stream, "\t" if suffix in (".tsv", ".tab") else ",")


def _write_columnar(frames: Iterator[pl.DataFrame], stream: Any, suffix: str) -> None:
    from polars.io.plugins import register_io_source

    first, failures = next(frames), []

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], frames)
        except BaseException as error:  # polars would wrap it in an error of its own
            failures.append(error)

    query = register_io_source(source, schema=first.schema)
    try:
        query.sink_parquet(stream) if suffix == ".parquet" else query.sink_ipc(stream)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error)) from None
    if failures:
        raise failures[0]


def _write_delimited(
    frames: Iterator[pl.DataFrame],
    stream: IO[bytes] | Any,
    separator: str,
    for_terminal: bool = False,
) -> None:
    for index, frame in enumerate(frames):
        names = _inert(pl.Series(frame.columns), for_terminal)
        columns = [
            _inert(column.cast(pl.String), for_terminal) if _may_be_text(column) else column
            for column in frame
        ]
        safe = pl.DataFrame(
            [column.alias(name) for column, name in zip(columns, names, strict=True)]
        )
        stream.write(safe.write_csv(separator=separator, include_header=index == 0).encode())


def _may_be_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum) and column.null_count() < len(
        column
    )


def _inert(cells: pl.Series, for_terminal: bool) -> pl.Series:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = cells.str.contains(r"^\s*[-=+@＝＋－＠]|^[\t\r]") & ~cells.str.contains(_NUMBER)
    cells = ("'" + cells).zip_with(is_formula.fill_null(False), cells)
    return cells.str.replace_all(r"\p{Cc}", "\ufffd") if for_terminal else cells
