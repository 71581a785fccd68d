"""How each of a model's columns is read: decided on the training table, and replayed on others."""

from dataclasses import replace
from typing import NamedTuple

from leastwise.design.constants import (
    check_types,
    computed_columns,
    implied_kinds,
    subtracted_columns,
)
from leastwise.design.derived.definitions import NONE_DERIVED, DerivedColumns
from leastwise.design.selection import Profiler, why_unusable
from leastwise.design.specification import Specification, terms_without
from leastwise.design.terms import Factor, factors_of
from leastwise.errors import DataError
from leastwise.findings import Finding, note
from leastwise.options import TableOptions
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType, Kind, likely_kind
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.labels import are_padded_codes
from leastwise.tables.deferred import DeferredScan, may_defer
from leastwise.tables.scan import Reader, Scan, merge_by_key
from leastwise.tables.table import Request, Table

Reasons = dict[str, str]  # for each column that is left out, why


class Selection(NamedTuple):
    """What the training table's cells have settled."""

    reader: Reader
    specification: Specification  # without the columns that were left out
    findings: list[Finding]


def read_and_select(scan: Scan, asked: Specification) -> Selection:
    """Decide how each column is read, and leave out the optional ones that cannot be features."""
    column_types, unreadable = _decide_column_types(scan, asked)
    derived = _derived_columns(scan, asked, column_types)
    stored = scan.reader(column_types)
    if derived.looks_back and not derived.units:
        from leastwise.design.derived.unnamed_units import refuse_unnamed_units

        refuse_unnamed_units(scan, stored, asked, derived)
    reader = _with_derived(scan, stored, derived)
    left_out = unreadable | _unusable_features(scan, reader, asked)
    terms = terms_without(asked.formula.terms, left_out)

    findings = []
    if left_out:
        table = scan.table
        reasons = ", ".join(
            f"{quoted(name)} ({left_out[name]})" for name in table.names if name in left_out
        )
        if not terms:
            raise DataError(
                f"{table.label} has no column to explain the target by: {reasons}. "
                "Name one with --feature."
            )
        message = f"Left out {reasons}. Naming a column keeps it."
        findings.append(note("left_out", message, *left_out))
    chosen = replace(asked, formula=replace(asked.formula, terms=terms))
    _check_types(chosen, reader)
    return Selection(reader=reader, specification=chosen, findings=findings)


def _check_types(chosen: Specification, reader: Reader) -> None:
    for factor in (*chosen.targets, *factors_of(chosen.formula.joint_terms)):
        check_types(factor, reader.column_types)
    for target in chosen.targets:
        is_derived_column = target.column in chosen.formula.derived and not target.steps
        if is_derived_column and reader.is_category(target.column):
            raise DataError(f"The target must be a number, but {target.column} is a category.")


def _derived_columns(
    scan: Scan, asked: Specification, column_types: dict[str, ColumnType]
) -> DerivedColumns:
    if not asked.derived:
        return NONE_DERIVED
    derived = DerivedColumns(
        definitions=asked.derived,
        sources=column_types,
        time=asked.roles.time,
        panel=asked.roles.panel,
        by=() if asked.roles.panel else asked.roles.by,
        case_sensitive=scan.options.case_sensitive,
    )
    return derived.only(asked.derived)


def _with_derived(scan: Scan, reader: Reader, derived: DerivedColumns) -> Reader:
    if not derived.definitions:
        return reader
    from leastwise.design.derived.reader import deriving

    if not derived.looks_back:
        return deriving(reader, derived)
    from leastwise.design.derived.history import with_history

    return with_history(scan, deriving(reader, derived))


def derived_by(reader: Reader) -> DerivedColumns:
    """The columns that a reader derives, with the period that its table has shown."""
    return getattr(reader, "derived", NONE_DERIVED)


def deriving_only(reader: Reader, derived: DerivedColumns) -> Reader:
    """With only some of its derived columns, so that no row lacks the history of another."""
    if not derived_by(reader).definitions:
        return reader
    from leastwise.design.derived.reader import DerivedReader

    assert isinstance(reader, DerivedReader)
    return replace(reader, derived=derived)


def _decide_column_types(scan: Scan, asked: Specification) -> tuple[dict[str, ColumnType], Reasons]:
    """The type of each column that can be read, and the optional columns that cannot."""
    evidence = scan.evidence(
        asked.columns, keys=asked.labels.difference(asked.features, asked.target_kinds)
    )
    unreadable = {
        name: f"of type {evidence[name].unusable}"
        for name in asked.optional
        if evidence[name].unusable
    }
    column_types = {}
    for name in asked.columns:
        if name in unreadable:
            continue
        cells = evidence[name]
        try:
            column_types[name] = scan.decide(_kind(name, cells, asked), name)
        except DataError:
            # A stray cell is no reason to stop, in a column that would be left out anyway.
            is_mostly_empty = 2 * cells.filled < cells.rows
            if not (is_mostly_empty and name in asked.optional):
                raise
            unreadable[name] = "mostly empty"
    return column_types, unreadable


def _kind(name: str, evidence: Evidence, asked: Specification) -> Kind:
    """The kind that a column's role demands, or else the kind that most of its cells are."""
    if name == asked.roles.weights:
        return "number"
    if name in subtracted_columns(asked.formula.target) and likely_kind(evidence) == "date":
        return "date"
    if name in asked.target_kinds:
        return asked.target_kinds[name]
    if name in asked.labels:
        return "category"
    kind = likely_kind(evidence)
    if kind == "category" and are_padded_codes(evidence) and _needs_numbers(name, asked):
        return "number"
    if kind == "category" and _needs_dates(name, asked):
        return "date"
    return kind


def _needs_dates(name: str, asked: Specification) -> bool:
    dated = (one.source.column for one in asked.derived.values() if one.rule.takes == "date")
    return name == asked.roles.time or name in dated


def _needs_numbers(name: str, asked: Specification) -> bool:
    factors = factors_of(asked.formula.joint_terms)
    factors += [derivation.source for derivation in asked.derived.values()]
    is_transformed = any(name in computed_columns(factor) for factor in factors)
    differenced = (one.source for one in asked.derived.values() if one.rule.takes == "number")
    return is_transformed or Factor(name) in differenced or name == asked.roles.time


def _unusable_features(scan: Scan, reader: Reader, asked: Specification) -> Reasons:
    """The optional columns that can be read, but would be no use as features."""
    candidates = tuple(
        name for name in asked.optional if name in reader.column_types and name in asked.features
    )
    if not candidates:
        return {}
    profiler = Profiler(
        reader=reader, columns=candidates, case_sensitive=scan.options.case_sensitive
    )
    unusable = {}
    for name, profile in scan.reduce(profiler, merge_by_key).items():
        if profile.rows == 0:
            continue
        kind = reader.column_types[name].kind
        if reason := why_unusable(name, kind, profile, scan.table.names):
            unusable[name] = reason
    return unusable


def target_types(
    table: Table, target: Factor, options: TableOptions, derived: DerivedColumns
) -> dict[str, ColumnType]:
    """How to read a target's columns in another table, since a design has only the features'."""
    kinds = implied_kinds(target)
    subtracted = (name for name in subtracted_columns(target) if name not in derived.definitions)
    if spellings := {table.find(name): name for name in subtracted}:
        scan = Scan(table, Request(columns=tuple(spellings)), options)
        for spelling, evidence in scan.evidence(spellings).items():
            if likely_kind(evidence) == "date":
                kinds[spellings[spelling]] = "date"
    return {name: ColumnType(kind) for name, kind in kinds.items()}


def replay(
    table: Table,
    column_types: dict[str, ColumnType],
    request: Request,
    options: TableOptions,
    derived: DerivedColumns = NONE_DERIVED,
    *,
    is_mapped_once: bool = False,
) -> tuple[Scan, Reader]:
    """Read another table's columns as the training table's were, whatever its own dialect.

    `request` is what the caller needs of the table besides those columns. Any of them that is
    `derived` is worked out again, from this table's rows alone. `is_mapped_once` promises that the
    caller will only call `Scan.map`, which may then be the table's only read.
    """
    derived = derived.only(column_types)
    column_types = derived.stored_types(column_types)
    spellings = {name: table.find(name) for name in column_types}
    labels = {
        spellings[name] for name, trained in column_types.items() if trained.kind == "category"
    }
    columns = tuple(dict.fromkeys([*spellings.values(), *request.columns]))
    as_stored = any(trained.as_stored for trained in column_types.values())
    wider = request._replace(
        columns=columns,
        as_text=request.as_text | labels,
        as_numbers=frozenset(spellings.values()) - labels,
        as_stored=as_stored,
    )

    def decided_reader(scan: Scan) -> Reader:
        own_types = {
            name: scan.decide(trained.kind, spellings[name], trained)
            for name, trained in column_types.items()
        }
        return scan.reader(own_types, spellings)

    def surveyed_reader(scan: Scan) -> Reader:
        scan.evidence(spelling for spelling in spellings.values() if spelling not in labels)
        return decided_reader(scan)

    scan = Scan(table, wider, options)
    if is_mapped_once and not derived.definitions and may_defer(table, column_types.values()):
        provisional = decided_reader(scan)
        return DeferredScan(table, wider, options, provisional, surveyed_reader), provisional
    return scan, _with_derived(scan, surveyed_reader(scan), derived)
