"""What each derived column is, as the data that a formula and a saved model hold."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from leastwise.design.terms import Factor
from leastwise.design.writing import quote_name
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType

DerivedFunction = Literal[
    "lag",
    "diff",
    "year",
    "month",
    "weekday",
    "hour",
    "factor",
    "month_number",
    "weekday_number",
    "hour_number",
]

MAX_LAG = 100_000  # periods; a year of hours is under a tenth of it
MAX_DERIVED = 500  # in one formula, since each lag is held for every row


class Rule(NamedTuple):
    """What a function takes and gives. None stands for whichever kind it is given."""

    takes: Literal["number", "date"] | None
    gives: Literal["number", "category"] | None
    looks_back: bool = False  # whether it needs earlier rows, and takes a count of periods


RULES: dict[DerivedFunction, Rule] = {
    "lag": Rule(takes=None, gives=None, looks_back=True),
    "diff": Rule(takes="number", gives="number", looks_back=True),
    "year": Rule(takes="date", gives="number"),
    "month": Rule(takes="date", gives="category"),
    "weekday": Rule(takes="date", gives="category"),
    "hour": Rule(takes="date", gives="category"),
    "factor": Rule(takes=None, gives="category"),
    "month_number": Rule(takes="date", gives="number"),
    "weekday_number": Rule(takes="date", gives="number"),
    "hour_number": Rule(takes="date", gives="number"),
}

# What each category of the calendar becomes where a number is needed.
AS_NUMBER: dict[DerivedFunction, DerivedFunction] = {
    "month": "month_number",
    "weekday": "weekday_number",
    "hour": "hour_number",
}


@dataclass(frozen=True, slots=True)
class Derivation:
    """A function of an expression, whose own columns may be derived too."""

    function: DerivedFunction
    source: Factor
    periods: int = 1  # how far back a lag or a difference looks

    @property
    def rule(self) -> Rule:
        return RULES[self.function]

    def name(self, in_formula: bool = False) -> str:
        """The column's name, which is the same however the user spelled the call."""
        periods = "" if self.periods == 1 else f", {self.periods}"
        return f"{self.function}({self.source.expression(in_formula)}{periods})"

    def column_type(self, column_types: Mapping[str, ColumnType]) -> ColumnType:
        """A lag of a column is of that column's type, and its difference has that column's unit."""
        rule = self.rule
        if rule.looks_back and not self.source.steps:
            own = column_types[self.source.column]
            if rule.gives in (None, own.kind):
                return own
        return ColumnType(rule.gives or "number")

    def type_problem(self, column_types: Mapping[str, ColumnType]) -> str | None:
        """A sentence, if the function cannot take a plain column of this type."""
        column = self.source.column
        kind = column_types[column].kind
        if self.rule.takes == "date" and kind != "date":
            held = "numbers" if kind == "number" else "labels"
            return f"{self.name()} needs dates, but {quoted(column)} holds {held}."
        if self.rule.takes == "number" and kind == "category" and not self.source.steps:
            return f"{self.name()} needs numbers, but {quoted(column)} is a category."
        return None


# By name. Each comes after those that it is made from.
Definitions = Mapping[str, Derivation]

PeriodUnit = Literal["row", "time", "number", "month", "day", "trading day", "second"]


@dataclass(frozen=True, slots=True)
class Period:
    """How far back `lag(x)` looks: so many of a unit.

    Uneven times go by "row", the unit's own row before, or by "time", the table's time before.
    """

    unit: PeriodUnit
    size: float = 1.0


@dataclass(frozen=True)
class DerivedColumns:
    """All that it takes to derive a model's columns from any table."""

    definitions: Definitions = field(default_factory=dict)
    # How the table's own columns that they need were read, with those of the time and the panel.
    sources: Mapping[str, ColumnType] = field(default_factory=dict)
    time: str | None = None  # without it, each row is a period
    panel: str | None = None
    by: tuple[str, ...] = ()  # without a panel, the keys of groups that no lag leaves
    period: Period | None = None  # None until the training table has shown it, or if none is needed
    case_sensitive: bool = False  # in the names of units, and of the levels that are compared

    @property
    def looks_back(self) -> bool:
        return looks_back(self.definitions)

    @property
    def units(self) -> tuple[str, ...]:
        """The columns that together name each series."""
        return (self.panel,) if self.panel else self.by

    def only(self, columns: Iterable[str]) -> "DerivedColumns":
        """What these columns need. Predicting, for example, needs nothing for the target."""
        definitions = needed_for(columns, self.definitions)
        kept = self
        if not looks_back(definitions):
            kept = replace(self, time=None, panel=None, by=(), period=None)
        definitions = needed_for([*definitions, *kept.by], self.definitions)
        stored = stored_columns([*definitions, *kept.by], definitions)
        stored += filter(None, (kept.time, kept.panel))
        sources = {name: self.sources[name] for name in stored}
        return replace(kept, definitions=definitions, sources=sources)

    def stored_types(self, column_types: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
        """The columns that a table must have to supply these, each with its type."""
        stored = {name: kind for name, kind in column_types.items() if name not in self.definitions}
        return stored | dict(self.only(column_types).sources)

    def in_formula(self, text: str) -> str:
        """Formula text, with each derived column as a call instead of a name in backticks."""
        for name, derivation in reversed(list(self.definitions.items())):
            text = text.replace(quote_name(name), derivation.name(in_formula=True))
        return text


NONE_DERIVED = DerivedColumns()


def looks_back(definitions: Definitions) -> bool:
    """Whether any of them needs earlier rows."""
    return any(derivation.rule.looks_back for derivation in definitions.values())


def makes_category(column: str, definitions: Definitions) -> bool:
    """Whether the column is a derived category, whatever the table holds."""
    derivation = definitions.get(column)
    if derivation is None:
        return False
    if derivation.rule.gives is None and not derivation.source.steps:
        return makes_category(derivation.source.column, definitions)
    return derivation.rule.gives == "category"


def needed_for(columns: Iterable[str], definitions: Definitions) -> dict[str, Derivation]:
    """The definitions of these columns, and of those that they are made from."""
    needed = set(columns)
    for name, derivation in reversed(list(definitions.items())):
        if name in needed:
            needed.update(derivation.source.columns)
    return {name: derivation for name, derivation in definitions.items() if name in needed}


def stored_columns(columns: Iterable[str], definitions: Definitions) -> list[str]:
    """The table's own columns that these are, or are made from."""
    columns = list(columns)
    names = dict.fromkeys([*columns, *_source_columns(needed_for(columns, definitions))])
    return [name for name in names if name not in definitions]


def _source_columns(definitions: Definitions) -> Iterator[str]:
    for derivation in definitions.values():
        yield from derivation.source.columns
