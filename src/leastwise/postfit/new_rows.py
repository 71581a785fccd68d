"""A new table, opened so that its columns are read as the training table's were."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from leastwise.design.derived.definitions import stored_columns
from leastwise.design.folds.splits import OneFold
from leastwise.design.model_matrix import Design
from leastwise.design.reading import replay, target_types
from leastwise.design.row_filter import RowFilter, Source
from leastwise.design.terms import columns_of
from leastwise.options import TableOptions
from leastwise.support.frames import TableSource, is_array
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.names import loose
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Request, Table


class NewRows(NamedTuple):
    scan: Scan
    reader: Reader  # for the model's columns
    kept: tuple[str, ...]  # the columns to copy to the output, in the table's own spelling


def open_new_rows(
    design: Design,
    data: TableSource,
    options: TableOptions,
    *,
    keep: Sequence[str] = (),
    with_weights: bool = False,
    if_present: Mapping[str, ColumnType] | None = None,
    is_mapped_once: bool = False,
) -> NewRows:
    """The rows to predict for. `with_weights` reads their weights too, if the table has them.

    The columns `if_present` are read likewise. `is_mapped_once` is as for `replay`.
    """
    options = replace(options, na=(*design.na, *options.na))
    table = _open(design, data, options, design.derived.stored_types(design.column_types))
    column_types = dict(design.column_types)
    optional = dict(if_present or {})
    if with_weights and design.weights:
        optional[design.weights] = ColumnType("number")
    for column, column_type in optional.items():
        if loose(column) in map(loose, table.names):
            column_types.setdefault(column, column_type)
    request = _in_line_with(table, keep)
    scan, reader = replay(
        table, column_types, request, options, design.derived, is_mapped_once=is_mapped_once
    )
    return NewRows(scan=scan, reader=reader, kept=request.columns)


def open_observed(
    design: Design,
    data: TableSource,
    options: TableOptions,
    *,
    keep: Sequence[str],
    weights: str | None,
) -> tuple[Source, tuple[str, ...]]:
    """The rows that can have a residual, with any of these weights; and the columns to copy."""
    options = replace(options, na=(*design.na, *options.na))
    used = [*design.column_types, *design.encoding.target.columns]
    expected = stored_columns(used, design.derived.definitions)
    table = _open(design, _paired(design, data, weights), options, expected)
    request = _in_line_with(table, keep)
    source = _complete_rows(
        design, table, with_target=True, weights=weights, request=request, options=options
    )
    return source, request.columns


def open_with_target(design: Design, data: TableSource) -> Source:
    """The rows that have the target and every number that the model needs, unweighted."""
    data = _paired(design, data, weights=None)
    table = _open_for(design, data, [*design.column_types, *design.encoding.target.columns])
    return _complete_rows(design, table, with_target=True, weights=None)


def open_to_average(design: Design, data: TableSource, weights: str | None) -> Source:
    """The rows that a fit would use, but the table need not have the target or the weights."""
    table = _open_for(design, data, design.column_types)
    names = set(map(loose, table.names))
    targets = stored_columns(design.encoding.target.columns, design.derived.definitions)
    has_target = names.issuperset(map(loose, targets))
    return _complete_rows(design, table, with_target=has_target, weights=weights)


def _in_line_with(table: Table, keep: Sequence[str]) -> Request:
    """For the columns to copy. Empty rows count, so that the output has a row for each."""
    kept = tuple(dict.fromkeys(map(table.find, keep)))
    return Request(columns=kept, as_text=frozenset(kept), empty_rows=True)


def _open_for(design: Design, data: TableSource, expected: Collection[str]) -> Table:
    stored = stored_columns(expected, design.derived.definitions)
    return _open(design, data, TableOptions(na=design.na), stored)


def _open(
    design: Design, data: TableSource, options: TableOptions, expected: Collection[str]
) -> Table:
    """An array takes the names of the X that the model was fitted to."""
    if isinstance(data, Table):
        return data
    if design.array_columns and is_array(data):
        from leastwise.tables.sources.arrays import ArrayTable

        data = ArrayTable(data, names=design.array_columns)
    return open_table(data, options, expected)


def _paired(design: Design, data: TableSource, weights: str | None) -> TableSource:
    """After a fit to X and y, other rows may come with their target in the same way."""
    if not (design.array_columns and isinstance(data, tuple)):
        return data
    from leastwise.tables.sources.arrays import with_target

    target = design.encoding.target.column
    return with_target(data, design.array_columns, target, weights, label="the data")


def _complete_rows(
    design: Design,
    table: Table,
    *,
    with_target: bool,
    weights: str | None,
    request: Request | None = None,
    options: TableOptions | None = None,
) -> Source:
    """The rows that have every number that is not imputed. They are unweighted without weights."""
    request = request or Request(columns=())
    options = options or TableOptions(na=design.na)
    if weights is not None and loose(weights) not in map(loose, table.names):
        weights = None
    encoding = design.encoding
    scoring = target_types(table, encoding.target, options, design.derived) if with_target else {}
    if weights is not None:
        scoring[weights] = ColumnType("number")
    column_types = scoring | design.column_types
    scan, reader = replay(table, column_types, request, options, design.derived)
    computed = columns_of(factor for term in encoding.terms for factor in term if factor.steps)
    # A missing level is a level of its own, unless some term computes with it.
    needed = [name for name in column_types if not reader.is_category(name) or name in computed]
    required = (*(name for name in needed if name not in encoding.fills), *scoring)
    row_filter = RowFilter(
        reader=reader, required=required, refuse_missing=False, weights=weights, splitter=OneFold(0)
    )
    return Source(scan=scan, row_filter=row_filter)
