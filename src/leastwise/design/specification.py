"""What is to be fitted: the user's options and formula, resolved against a table."""

from collections.abc import KeysView
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from leastwise.design.formula import Formula, mentioned_names, parse_formula
from leastwise.design.selection import Profiler, why_unusable
from leastwise.design.terms import Factor
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.options import DataOptions
from leastwise.support.wording import listed, quoted
from leastwise.tables.cells.column_types import ColumnType, Kind, decide, likely_kind
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.scan import Reader, Scan, merge_by_key
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Request, Table


@dataclass(frozen=True)
class Specification:
    """Every name here is in the table's own spelling."""

    formula: Formula
    roles: dict[str, str]  # the columns of "weights", "group" and "time", where there are any
    optional: tuple[str, ...]  # features that the user did not name, which may yet be left out

    @cached_property
    def features(self) -> KeysView[str]:
        return dict.fromkeys(factor.column for term in self.formula.terms for factor in term).keys()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys([self.formula.target.column, *self.features, *self.roles.values()])
        )

    @cached_property
    def labels(self) -> frozenset[str]:
        """The columns whose cells are labels, even if they look like numbers."""
        groups = {self.roles[role] for role in ("group", "cluster") if role in self.roles} - set(
            self.features
        )
        return frozenset(groups | (self.formula.categories.keys() & set(self.features)))


def open_and_specify(
    data: Any, formula: str | None, options: DataOptions
) -> tuple[Scan, Specification]:
    if formula is not None and (options.target is not None or options.features):
        raise OptionError("Give a formula, or a target and features, but not both.")
    expected = (
        mentioned_names(formula)
        if formula is not None
        else [options.target or "", *options.features]
    )
    table = open_table(data, options, [name for name in expected if name])
    specification = _specify(table, formula, options)
    return Scan(table, Request(specification.columns, specification.labels), options), specification


def _specify(table: Table, text: str | None, options: DataOptions) -> Specification:
    given = {role: getattr(options, role, None) for role in ("weights", "group", "time", "cluster")}
    roles = {role: table.find(name) for role, name in given.items() if name is not None}
    dropped, categorical = (
        set(map(table.find, options.drop)),
        list(map(table.find, options.categorical)),
    )
    named = set(categorical)
    optional: list[str] = []

    def find(name: str) -> str:
        named.add(column := table.find(name))
        return column

    def others(target: str) -> list[str]:
        reserved = {target, *dropped, *(column for role, column in roles.items() if role != "time")}
        optional.extend(name for name in table.names if name not in reserved)
        return [name for name in table.names if name not in reserved]

    if text is not None:
        formula = parse_formula(text, find, others)
    elif options.target is None:
        raise OptionError(
            f"Name the column to explain, with --target or a formula. {table.label} has {listed(table.names, 12)}."
        )
    else:
        target = find(options.target)
        features = (
            dict.fromkeys(map(find, options.features)) if options.features else others(target)
        )
        formula = Formula(Factor(target), [(Factor(name),) for name in features])
    formula.terms = [
        term for term in formula.terms if not any(factor.column in dropped for factor in term)
    ]
    formula.intercept &= not options.no_intercept
    formula.categories = dict.fromkeys(categorical) | formula.categories
    if not (formula.terms or formula.intercept):
        raise OptionError("The model has no terms and no intercept, so there is nothing to fit.")
    used = {factor.column for term in formula.terms for factor in term}
    specification = Specification(
        formula,
        roles,
        tuple(name for name in dict.fromkeys(optional) if name in used and name not in named),
    )
    if formula.target.column in specification.features:
        raise OptionError(
            f"{quoted(formula.target.column)} is the target, so it cannot also be a feature."
        )
    if any(step.function == "power" and (step.argument or 0) < 0 for step in formula.target.steps):
        raise OptionError(
            "The target cannot have a negative power. Use boxcox(y, -1) for a reciprocal."
        )
    return specification


def read_and_select(
    scan: Scan, asked: Specification
) -> tuple[Reader, Specification, list[Finding]]:
    """Decide how each column is read, and leave out the optional ones that cannot be features."""
    evidence = scan.evidence(asked.columns)
    left_out = {
        name: f"of type {evidence[name].unusable}"
        for name in asked.optional
        if evidence[name].unusable
    }
    column_types: dict[str, ColumnType] = {}
    for name in (name for name in asked.columns if name not in left_out):
        try:
            column_types[name] = decide(
                _kind(name, evidence[name], asked), name, evidence[name], scan.conventions
            )
        except DataError:
            if name not in asked.optional or 2 * evidence[name].filled >= evidence[name].rows:
                raise
            left_out[name] = "mostly empty"
    reader = Reader(column_types, {name: name for name in column_types}, scan.options.na)

    candidates = tuple(
        name for name in asked.optional if name in column_types and name in asked.features
    )
    profiles = (
        scan.reduce(Profiler(reader, candidates, scan.options.case_sensitive), merge_by_key)
        if candidates
        else {}
    )
    for name, profile in profiles.items():
        if profile.rows and (
            reason := why_unusable(name, column_types[name].kind, profile, scan.table.names)
        ):
            left_out[name] = reason
    terms = [
        term
        for term in asked.formula.terms
        if not any(factor.column in left_out for factor in term)
    ]
    chosen = replace(asked, formula=replace(asked.formula, terms=terms))
    reasons = ", ".join(
        f"{quoted(name)} ({left_out[name]})" for name in scan.table.names if name in left_out
    )
    if left_out and not terms:
        raise DataError(
            f"{scan.table.label} has no column to explain the target by: {reasons}. Name one with --feature."
        )
    for factor in (
        factor
        for term in terms
        for factor in term
        if factor.steps and reader.is_category(factor.column)
    ):
        raise DataError(
            f"{factor.name()} needs numbers, but {quoted(factor.column)} is a category."
        )
    return (
        reader,
        chosen,
        [note("left_out", f"Left out {reasons}. Naming a column keeps it.", *left_out)]
        if left_out
        else [],
    )


def _kind(name: str, evidence: Evidence, asked: Specification) -> Kind:
    if name in (asked.formula.target.column, asked.roles.get("weights")):
        return "number"
    if name in asked.labels:
        return "category"
    kind = likely_kind(evidence)
    return "date" if kind == "category" and name == asked.roles.get("time") else kind


def replay(
    table: Table, column_types: dict[str, ColumnType], request: Request, options: Any
) -> tuple[Scan, Reader]:
    """Read another table's columns as the training table's were, whatever its own dialect."""
    spellings = {name: table.find(name) for name in column_types}
    labels = {
        spellings[name]
        for name, column_type in column_types.items()
        if column_type.kind == "category"
    }
    columns = tuple(dict.fromkeys([*spellings.values(), *request.columns]))
    scan = Scan(table, request._replace(columns=columns, as_text=request.as_text | labels), options)
    evidence = scan.evidence(spelling for spelling in spellings.values() if spelling not in labels)
    own = {
        name: decide(
            trained.kind,
            spellings[name],
            evidence.get(spellings[name], Evidence()),
            scan.conventions,
            trained,
        )
        for name, trained in column_types.items()
    }
    return scan, Reader(own, spellings, options.na)
