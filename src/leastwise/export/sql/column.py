"""One of the model's columns, as the SQL refers to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from leastwise.design.model_matrix import Design
from leastwise.design.storage import USUAL, Storage
from leastwise.errors import OptionError
from leastwise.export.sql.dialects import Dialect
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.text import MISSING_NUMBER


@dataclass(frozen=True)
class Column:
    name: str
    design: Design
    dialect: Dialect

    @property
    def type(self) -> ColumnType:
        return self.design.column_types[self.name]

    @property
    def storage(self) -> Storage:
        return self.design.storage.get(self.name, USUAL)

    @property
    def header(self) -> str:
        """Its name in the training table, which may have had spaces around it."""
        return self.storage.header or self.name

    @cached_property
    def identifier(self) -> str:
        return self.dialect.identifier(self.header)

    @cached_property
    def text(self) -> str:
        return self.dialect.text(self.identifier)

    @cached_property
    def lowered(self) -> str:
        return self.dialect.write("LOWER({0})", self.text)

    def is_among(self, spellings: Iterable[str], *, in_any_case: bool) -> str:
        """Whether the cell is one of these. The empty one stands for NULL too."""
        trimmed = {spelling.strip(" ") for spelling in spellings}
        literal = self._lowered_literal if in_any_case else self.dialect.string
        literals = ", ".join(sorted(set(map(literal, trimmed))))
        condition = f"{self.lowered if in_any_case else self.text} IN ({literals})"
        return f"{self.text} IS NULL OR {condition}" if "" in trimmed else condition

    def own_marks(self) -> list[tuple[str, str]]:
        """A branch for the marks for a missing number or date that are this model's own, if any."""
        marks = [*self.design.na, *self.storage.spellings]
        return [(self.is_among(marks, in_any_case=True), "NULL")] if marks else []

    def usual_marks(self) -> tuple[str, str]:
        """A branch for NULL and the usual marks for a missing number or date.

        They are looked up in one string, since DuckDB would plan a join for each long IN list.
        """
        marks = f"|{'|'.join(sorted(MISSING_NUMBER))}|"
        template = "LENGTH(REPLACE({0}, '|' || COALESCE({1}, '') || '|', ''))"
        rest = self.dialect.write(template, self.dialect.string(marks), self.lowered)
        return f"{rest} < {len(marks)}", "NULL"

    def failure(self, problem: str) -> str:
        """An expression that stops the query, and names the column and the cell."""
        return self.dialect.failure(f"Column {quoted(self.header)} {problem}", self.text)

    def refusal(self, reading: str, advice: str) -> OptionError:
        return OptionError(f"SQL cannot read {quoted(self.name)}, which holds {reading}. {advice}")

    def refuse_rare_spellings(self, reading: str, advice: str) -> None:
        """Refuse now a column whose own training cells would stop the query."""
        if self.storage.has_rare_spelling:
            raise self.refusal(f"{reading} in a spelling that it lacks", advice)

    def _lowered_literal(self, spelling: str) -> str:
        """Engines differ in which other letters than ASCII's they lower, so each does its own."""
        if spelling.isascii():
            return self.dialect.string(spelling.lower())
        return self.dialect.write("LOWER({0})", self.dialect.string(spelling))
