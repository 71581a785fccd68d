"""Options that say which columns and rows to use, and how to read them."""

from collections.abc import Sequence

from leastwise.options.base import Options
from leastwise.options.kinds import (
    DateOrder,
    DecimalMark,
    MissingRule,
    WeightKind,
)
from leastwise.support.declarations import (
    choice,
    column,
    option,
    repeated,
    switch,
    table,
    whole,
)
from leastwise.support.frames import TableSource

MAX_FOLDS = 100  # each fold keeps a matrix of moments


class ColumnOptions(Options):
    """Columns"""

    target: str | None = column("the column to explain")
    features: tuple[str, ...] = repeated(
        "a column to explain it by (default: every usable one)", flag="feature"
    )
    drop: tuple[str, ...] = repeated("a column to leave out", flag="drop")
    categorical: tuple[str, ...] = repeated("a column to treat as a category", flag="categorical")
    no_intercept: bool = switch("fit through the origin")
    weights: str | None = column("the column of row weights")
    weight_kind: WeightKind = choice("precision", "what a weight means", among=WeightKind)
    missing: MissingRule = choice("drop", "what to do with a missing number", among=MissingRule)


class RowOptions(Options):
    """Rows"""

    where: str | None = option(
        None, 'use only the rows that meet this, such as "year >= 2000"', metavar="CONDITION"
    )


class ReadingOptions(Options):
    """Reading (each is detected unless given)"""

    separator: str | None = option(
        None, 'what separates cells: one character, "tab" or "space"', metavar="CHAR"
    )
    decimal: DecimalMark | None = choice(None, "the decimal mark", among=DecimalMark)
    date_order: DateOrder | None = choice(None, "how to read 01/02/2024", among=DateOrder)
    encoding: str | None = option(
        None, "the text's encoding, such as utf-8 or cp1251", metavar="NAME"
    )
    skip_rows: int | None = whole(None, "rows above the header", low=0)
    sheet: str | int | None = option(
        None, "a sheet, or an archive's table, by name or counted from 1", metavar="NAME"
    )
    na: tuple[str, ...] = repeated("another mark for a missing value", flag="na", metavar="TEXT")
    case_sensitive: bool = switch("keep apart levels that differ only in letter case")


class FoldOptions(Options):
    """Cross-validation"""

    folds: int | None = whole(
        None,
        "folds of cross-validation; 0 for none (default: 5 without validation rows)",
        low=0,
        high=MAX_FOLDS,
    )
    seed: int = whole(0, "the seed of folds, splits and shuffles", low=0, high=2**63)


class EvaluationOptions(FoldOptions):
    """Held-out rows"""

    split: str | Sequence[float] | None = option(
        None, "shares for training/test or training/validation/test", metavar="70/15/15"
    )
    validation: TableSource | None = table("a table of validation rows")
    test: TableSource | None = table("a table of test rows")
    group: str | None = column("keep each of this column's groups within one fold or split")
    time: str | None = column("order lags by this column, and validate on later rows only")
    panel: str | None = column(
        "the column that names each series: lags and clusters stay within it"
    )
    gap: int | None = whole(
        None, "with --time, periods to leave out between training and held-out rows", low=0
    )


class SubjectOptions(Options):
    """Columns"""

    target: str | None = column("the column to set the others against")
    features: tuple[str, ...] = repeated("a column to describe (default: all)", flag="feature")
    drop: tuple[str, ...] = repeated("a column to leave out", flag="drop")
    categorical: tuple[str, ...] = repeated("a column to treat as a category", flag="categorical")


class RunningOptions(Options):
    """Running"""

    threads: int | None = whole(
        None, "threads for the arithmetic (default: every core)", low=1, high=1024
    )
    scheduler: str | None = option(
        None, "run on this Dask scheduler, or on a cluster started here", metavar="ADDRESS|local"
    )
    quiet: bool = switch("print no progress and no notes")
