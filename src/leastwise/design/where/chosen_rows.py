"""A table with only the rows that --where chooses.

One pass over the condition's columns counts those rows. From then on they are a table of their
own, so that nothing that is learned, checked or refused depends on the others.
"""

from collections.abc import Collection

from leastwise.design.derived.definitions import Definitions, Derivation, stored_columns
from leastwise.design.parsing.expression import parse_condition
from leastwise.design.parsing.tokens import mentioned_names
from leastwise.design.terms import Factor
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding
from leastwise.options import DataOptions, ExploreOptions
from leastwise.support.frames import TableSource
from leastwise.support.wording import counted, quoted
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Excluded, Request, Table


def open_chosen_rows(
    data: TableSource,
    options: DataOptions | ExploreOptions,
    expected: Collection[str],
    label: str = "the frame",
    like: Table | None = None,
) -> Table:
    """As `open_table`, less the rows that fail the options' condition, if they have one.

    For a held-out table, `like` is the training one.
    """
    text = options.where
    if text is None:
        return open_table(data, options, expected, label)
    if not isinstance(text, str):
        raise OptionError(
            f'where must be text, such as "year >= 2000", not a {type(text).__name__}.'
        )
    table = open_table(data, options, [*expected, *mentioned_names(text)], label)
    derived: dict[str, Derivation] = {}
    factor = parse_condition(text, table.find, "--where", derived)
    if factor.is_learned:
        raise OptionError(
            "--where cannot use a function that learns from the rows, since it chooses them. "
            "Write its numbers in."
        )
    trained = like.excluded.column_types if like and like.excluded else None
    return _choose(table, factor, derived, options, trained)


def excluded_rows(table: Table, label: str | None = None) -> list[Finding]:
    """The note of what --where left out, if it was given. `label` names a held-out table."""
    excluded = table.excluded
    if excluded is None:
        return []
    rows = counted(table.rows + excluded.rows, "row")
    of_table = "" if label is None else f" of {label}"
    message = f"--where left out {excluded.rows:,} of {rows}{of_table}."
    if excluded.undecided:
        message += f" For {excluded.undecided:,} of those, the condition has no value."
    evidence: dict[str, float] = {"left_out": excluded.rows, "undecided": excluded.undecided}
    return [Finding(kind="where", message=message, level="note", evidence=evidence)]


def _choose(
    table: Table,
    factor: Factor,
    derived: Definitions,
    options: DataOptions | ExploreOptions,
    trained: tuple[ColumnType, ...] | None,
) -> Table:
    from leastwise.design.where.condition import Condition, ConditionCounts, read_condition
    from leastwise.tables.sources.subset import Choice, subset

    def count_rows(scan: Scan) -> tuple[Condition, ConditionCounts]:
        condition = read_condition(scan, factor, derived, trained)
        return condition, scan.reduce(condition, ConditionCounts.merge)

    columns = tuple(stored_columns(factor.columns, derived))
    scan = Scan(table, Request(columns=columns), options)
    fuse_passes(scan, count_rows)
    condition, counts = count_rows(scan)
    if not counts.rows:
        raise DataError(f"{table.label} has no rows of data.")
    if trained is None:  # a held-out table may well lack a level
        counts.refuse_absent_levels()
    kept = sum(counts.kept.values())
    if not kept:
        size = f"It has {counted(counts.rows, 'row')}"
        if counts.undecided:
            size += f", and the condition has no value for {counts.undecided:,}"
        raise DataError(
            f"No row of {table.label} meets --where {quoted(options.where)}. {size}. "
            "Widen the condition."
        )

    reader = condition.reader
    labels = frozenset(filter(reader.is_category, columns))
    excluded = Excluded(
        rows=counts.rows - kept,
        undecided=counts.undecided,
        column_types=tuple(reader.column_types[name] for name in columns),
    )
    choice = Choice(
        request=scan.request._replace(as_text=scan.request.as_text | labels),
        is_kept=condition.holds,
        counts=counts.kept,
        excluded=excluded,
    )
    return subset(table, choice)
