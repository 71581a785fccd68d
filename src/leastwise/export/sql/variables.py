"""A model's variables in SQL, whether the table stores them or the formula derives them."""

from collections.abc import Callable
from dataclasses import replace

from leastwise.design.derived.date_parts import DATE_PARTS
from leastwise.design.derived.definitions import Derivation, needed_for, stored_columns
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor
from leastwise.errors import OptionError
from leastwise.export.sql.column import Column
from leastwise.export.sql.date_parts import date_part
from leastwise.export.sql.dates import date_value
from leastwise.export.sql.dialects import Dialect, number
from leastwise.export.sql.levels import LevelTests, level_tests, tests_by_place, tests_by_value
from leastwise.export.sql.numbers import numeric_value
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import Kind
from leastwise.tables.cells.text import MISSING_NAME, level_key


class Variables:
    """How to read each is worked out once. `evaluate` writes the inside of a `factor()`."""

    def __init__(self, design: Design, dialect: Dialect, evaluate: Callable[[Factor], str]) -> None:
        self._design = design
        self._dialect = dialect
        self._evaluate = evaluate
        used = [*design.encoding.variables, *(name for key in design.absorbed for name in key)]
        self._definitions = needed_for(used, design.derived.definitions)
        self._types = {**design.derived.sources, **design.column_types}
        self._values: dict[str, str] = {}
        self._tests: dict[str, LevelTests] = {}
        _refuse_looking_back(self._definitions)
        if dialect.name != "postgres":
            stored = stored_columns(used, self._definitions)
            _refuse_names_alike([self._column(name) for name in stored])

    def kind(self, name: str) -> Kind:
        if name in self._definitions:
            return self._definitions[name].column_type(self._types).kind
        return self._types[name].kind

    def value(self, name: str, *, is_imputed: bool = True) -> str:
        """A number or a date as a double, with its fill if it has one."""
        if name not in self._values:
            self._values[name] = self._read(name)
        fill = self._design.encoding.fills.get(name)
        if fill is None or not is_imputed:
            return self._values[name]
        return f"COALESCE({self._values[name]}, {number(fill)})"

    def tests(self, name: str) -> LevelTests:
        """For each level of a category, by its code."""
        if name not in self._tests:
            self._tests[name] = self.tests_for(name, self._design.encoding.levels[name])
        return self._tests[name]

    def is_among(self, name: str, asked: list[str]) -> str:
        """1 if a category has one of these levels, NULL if it is missing, and otherwise 0."""
        encoding = self._design.encoding
        known = encoding.levels.get(name, ())
        if not known and name not in self._definitions:  # so its spellings were not recorded
            raise OptionError(
                f"SQL cannot express a comparison of {quoted(name)} inside factor(). "
                "Write the comparison in I()."
            )

        def key(level: str) -> str:
            return level_key(level, encoding.case_sensitive)

        levels = tuple({key(level): level for level in (*asked, MISSING_NAME, *known)}.values())
        keys = set(map(key, asked))
        outcomes = ["1" if key(level) in keys else "0" for level in levels]
        outcomes[levels.index(MISSING_NAME)] = "NULL"
        return self.tests_for(name, levels).case(outcomes, otherwise="0")

    def _column(self, name: str, levels: tuple[str, ...] | None = None) -> Column:
        """A stored column. A category is told apart into these levels."""
        design = replace(self._design, column_types=self._types)
        if levels is not None:
            design = replace(design, encoding=replace(design.encoding, levels={name: levels}))
        return Column(name, design, self._dialect)

    def _read(self, name: str) -> str:
        if derivation := self._definitions.get(name):
            return self._date_part(name, derivation)
        column = self._column(name)
        _refuse_unless_readable(column)
        return date_value(column) if column.type.kind == "date" else numeric_value(column)

    def _date_part(self, name: str, derivation: Derivation) -> str:
        column = self._column(derivation.source.column)
        _refuse_unless_readable(column)
        if column.storage.is_zoned:  # a database shows them in the connection's zone
            raise OptionError(
                f"SQL cannot express {name}, since {quoted(column.name)} holds times with a zone. "
                "Convert them to local times without one, and fit again."
            )
        return date_part(column, derivation.function)

    def tests_for(self, name: str, levels: tuple[str, ...]) -> LevelTests:
        """For each of these levels of a column."""
        derivation = self._definitions.get(name)
        if derivation is None:
            return level_tests(self._column(name, levels))
        if self.kind(name) != "category":  # an absorbed number, such as year(d)
            return tests_by_value(self.value(name, is_imputed=False), levels)
        source = derivation.source
        if derivation.function in DATE_PARTS:
            case_sensitive = self._design.encoding.case_sensitive
            in_order = DATE_PARTS[derivation.function].levels
            places = {level_key(level, case_sensitive): at for at, level in enumerate(in_order)}

            def place_of(level: str) -> int:
                return places.get(level_key(level, case_sensitive), len(places))

            return tests_by_place(self._date_part(name, derivation), levels, place_of)
        if not source.steps and self.kind(source.column) == "category":
            return self.tests_for(source.column, levels)
        if not source.steps and self.kind(source.column) == "date":
            raise OptionError(
                f"SQL cannot express {name}, which has a level for each date. "
                "Add it to the table as a column of text, and fit again."
            )
        return tests_by_value(self._evaluate(source), levels)


def _refuse_looking_back(definitions: dict[str, Derivation]) -> None:
    for name, derivation in definitions.items():
        if derivation.rule.looks_back:
            raise OptionError(
                f"SQL cannot express {name}: the export is an expression of one row, and this "
                "needs earlier ones. Add it to the table as a column, and fit again."
            )


def _refuse_unless_readable(column: Column) -> None:
    reading = column.type
    if reading.duration:  # which a database may hold as a number of any unit
        raise column.refusal("durations", "Convert them to numbers, and fit again.")
    if reading.period == "season":
        raise column.refusal("seasons", "Convert them to years or dates, and fit again.")
    if reading.footnoted:
        raise column.refusal("numbers with footnote marks", "Remove the marks, and fit again.")


def _refuse_names_alike(columns: list[Column]) -> None:
    """Most engines would read one column for both "x" and "X"."""
    headers: dict[str, str] = {}
    for column in columns:
        twin = headers.setdefault(column.header.lower(), column.header)
        if twin != column.header:
            raise OptionError(
                f"SQL cannot tell {quoted(twin)} from {quoted(column.header)}. "
                "Rename one, or use --dialect postgres, where their case counts."
            )
