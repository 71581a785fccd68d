"""How each engine writes names, strings and functions. sqlglot translates all that it can."""

import re
from dataclasses import dataclass, replace
from functools import cache

from leastwise.errors import OptionError
from leastwise.support.arguments import check_choice
from leastwise.support.wording import quoted

# The largest BIGINT. One below its negative is the only integer whose absolute value overflows.
LARGEST_INTEGER = 2**63 - 1
TO_THE_END = 99  # characters, more than any date has. Some engines need a substring's length

_ALIASES = {"mariadb": "mysql", "postgresql": "postgres"}
# What stands for a template's fields while sqlglot translates it.
_FIELD = re.compile(r"field_(\d)")


@dataclass(frozen=True)
class Dialect:
    """With no name, the SQL that SQLite, DuckDB and PostgreSQL share.

    The other fields are templates in the engine's own SQL, for what sqlglot cannot translate. Each
    is empty where the engine has no need of one, or no way.
    """

    name: str = ""
    # A value as text that is compared character by character, whatever its column's collation.
    exact_text: str = ""
    # Whether a value is stored as text.
    is_text: str = ""
    # Whether a value is stored as a finite number, which spares the far slower look at its text.
    is_number: str = ""
    # A column of any type as a double.
    any_as_double: str = ""
    # Text without those of some characters that it starts with.
    skipping: str = ""

    def write(self, template: str, *arguments: object) -> str:
        """Shared SQL with fields such as {0}, translated, and filled with SQL of this dialect."""
        if self.name:
            template = _translated(template, len(arguments), self.name)
        return template.format(*arguments)

    def identifier(self, name: str) -> str:
        _refuse_nul(name)
        if not self.name:
            return _doubling('"', name)
        if self.name == "sqlite":  # which takes an unknown name in double quotes for a string
            return _doubling("`", name)
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        _refuse_nul(text)
        if not self.name:
            return _doubling("'", text)
        from sqlglot import exp

        if self.name == "tsql":  # whose plain strings hold only the server's code page
            return exp.National(this=text).sql(self.name)
        return exp.Literal.string(text).sql(self.name)

    def text(self, value: str) -> str:
        """A value of any type as text, without the spaces around it. DuckDB would trim others."""
        if self.exact_text:
            return self.write("TRIM({0}, ' ')", self.exact_text.format(value))
        return self.write("TRIM(CAST({0} AS TEXT), ' ')", value)

    def double(self, value: str) -> str:
        return self.write("CAST({0} AS DOUBLE PRECISION)", value)

    def substring(self, text: str, start: int, length: int | str = TO_THE_END) -> str:
        """`start` counts from 1."""
        return self.write("SUBSTR({0}, {1}, {2})", text, start, length)

    def skip(self, text: str, characters: str) -> str:
        """The text from its first character that is not one of these. A hyphen must come last."""
        if self.skipping:
            return self.skipping.format(text, characters)
        return self.write("LTRIM({0}, {1})", text, self.string(characters))

    def failure(self, message: str, cell: str) -> str:
        """An expression that stops the query, since SQL has no standard way to raise an error.

        Most engines refuse to read the message as a number, and quote it. SQLite and MySQL read it
        as 0, and then overflow. The cell keeps it from being worked out before any row is read.
        """
        zero = self.write("CAST({0} || {1} AS BIGINT)", self.string(f"{message}: "), cell)
        return f"ABS({zero} - {LARGEST_INTEGER} - 1)"


SHARED = Dialect(is_text="TYPEOF({0}) IN ('text', 'VARCHAR')")

_KNOWN = {
    "sqlite": replace(
        SHARED,
        exact_text="CAST({0} AS TEXT)",
        is_number="TYPEOF({0}) IN ('integer', 'real') AND ABS({0}) < 1e308",
    ),
    "duckdb": replace(
        SHARED,
        exact_text='CAST({0} AS TEXT) COLLATE "C"',
        is_number=(
            "TYPEOF({0}) IN ('DOUBLE', 'BIGINT', 'INTEGER') AND ISFINITE(TRY_CAST({0} AS DOUBLE))"
        ),
    ),
    "postgres": Dialect(
        exact_text='CAST({0} AS TEXT) COLLATE "default"',
        is_text="CAST(PG_TYPEOF({0}) AS TEXT) IN ('text', 'character varying', 'character')",
        # A Boolean has no cast to a double, and the text of a REAL lacks its last digits.
        any_as_double=(
            "CASE WHEN CAST(PG_TYPEOF({0}) AS TEXT) = 'real' THEN CAST(CAST({0} AS TEXT) AS REAL) "
            "ELSE CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION) END"
        ),
    ),
    "mysql": Dialect(
        exact_text="CAST({0} AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin",
        is_text="CHARSET({0}) <> 'binary'",
        skipping="REGEXP_REPLACE({0}, '^[{1}]+', '')",
    ),
    "tsql": Dialect(exact_text="CAST({0} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2"),
}


def find_dialect(name: str | None) -> Dialect:
    """The dialect that sqlglot knows by this name, or the shared one for None."""
    if name is None:
        return SHARED
    from sqlglot.dialects import DIALECTS

    others = sorted({known.lower() for known in DIALECTS} - _KNOWN.keys())
    check_choice("dialect", name, [*_KNOWN, *_ALIASES, *others])
    name = _ALIASES.get(name, name)
    return replace(_KNOWN.get(name, Dialect()), name=name)


def number(value: float) -> str:
    """A literal with an exponent. Without one, some engines read a decimal of limited precision."""
    text = repr(float(value))
    if "e" not in text:
        text += "e0"
    return f"({text})" if text.startswith("-") else text


def first_that_applies(
    branches: list[tuple[str, str]], otherwise: str = "NULL", subject: str = ""
) -> str:
    """A CASE, from pairs of a condition and a value. With a `subject`, a condition is its value."""
    whens = "".join(f"\n    WHEN {condition} THEN {value}" for condition, value in branches)
    opening = f"CASE {subject}" if subject else "CASE"
    return f"{opening}{whens}\n    ELSE {otherwise} END"


@cache
def _translated(template: str, fields: int, dialect: str) -> str:
    """Templates are translated, and not the whole: a wide model would take seconds to parse."""
    import sqlglot

    shared = template.format(*(f"field_{at}" for at in range(fields)))
    try:
        (translation,) = sqlglot.transpile(
            shared, read="postgres", write=dialect, unsupported_level=sqlglot.ErrorLevel.RAISE
        )
    except sqlglot.errors.SqlglotError as error:
        raise OptionError(f"The dialect {quoted(dialect)} cannot express this: {error}.") from error
    return _FIELD.sub(r"{\1}", translation)


def _doubling(mark: str, text: str) -> str:
    return mark + text.replace(mark, mark * 2) + mark


def _refuse_nul(text: str) -> None:
    if "\0" in text:
        raise OptionError(
            f"SQL cannot express {quoted(text)}, which holds a NUL character. Rename it."
        )
