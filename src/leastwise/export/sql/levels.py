"""A category in SQL: for each level, a test of whether a cell names it.

No engine tells levels apart quite as `predict` does. So each level is listed in the spellings that
training met and in some likely others, and `predict`'s own reader says which level each one names.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from leastwise.export.sql.column import Column
from leastwise.export.sql.dialects import first_that_applies, number
from leastwise.export.sql.numbers import is_plain_number, stored_double
from leastwise.tables.cells.parsing import BOOLEANS
from leastwise.tables.cells.text import MISSING_LEVEL, MISSING_NAME
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

SURE_DIGITS = 15  # as many of a double's digits as every engine prints
MISSING_PLACE = -1  # among the months, weekdays or hours, of a missing date

# A number as a table of numbers would give it. With a leading zero it is a code.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
# A typed time, as polars writes it: with every decimal of its seconds.
_TIME = re.compile(r"([-0-9]{10} )?[0-9:]{8}\.[0-9]{3,9}(?P<zone>[-+][0-9:]{5})?")

# Words for true and false, which an engine may turn into Booleans as it loads a file.
_BOOLEAN_PAIRS = [("yes", "no"), ("y", "n"), ("t", "f")]


class LevelTests(NamedTuple):
    conditions: dict[int, str]  # by the level's code, in the order in which to try them
    checks: list[tuple[str, str]]  # branches to try first, which stop a query that would go wrong
    subject: str = ""  # if there is one, each condition is only a value for it to equal
    missing: int | None = None  # the missing level's code, if its marks might match other levels

    def case(self, outcomes: Sequence[str], otherwise: str = "NULL") -> str:
        """The outcome of the row's level. There is one for each code."""
        branches = [(condition, outcomes[code]) for code, condition in self.conditions.items()]
        # A level with no outcome needs a branch only to keep the missing level's from taking it.
        if self.missing is None or outcomes[self.missing] == otherwise:
            branches = [branch for branch in branches if branch[1] != otherwise] or branches[:1]
        return first_that_applies([*self.checks, *branches], otherwise, self.subject)


def tests_by_place(place: str, levels: Sequence[str], place_of: Callable[[str], int]) -> LevelTests:
    """For the part of a date. `place_of` gives a level's place, from 0."""
    places = [MISSING_PLACE if level == MISSING_NAME else place_of(level) for level in levels]
    conditions = dict(enumerate(map(number, places)))
    return LevelTests(conditions, checks=[], subject=f"COALESCE({place}, {MISSING_PLACE})")


def tests_by_value(value: str, levels: Sequence[str]) -> LevelTests:
    """For a category with a level for each value of an expression."""
    conditions = {}
    for code, level in enumerate(levels):
        if level == MISSING_NAME:
            conditions[code] = f"{value} IS NULL"
        elif _NUMBER.fullmatch(level):
            conditions[code] = f"ABS({value} - {number(float(level))}) <= {_rounding(float(level))}"
    return LevelTests(conditions, checks=[])


def _rounding(level: float) -> str:
    """How far a value can lie from the level that it is rounded to."""
    first_digit = math.floor(math.log10(abs(level))) if level else -math.inf
    return number(0.5 * 10.0 ** (first_digit + 1 - SURE_DIGITS))


def level_tests(column: Column) -> LevelTests:
    encoding = column.design.encoding
    levels = encoding.levels[column.name]
    codes = _codes_by_spelling(column)
    in_any_case = not encoding.case_sensitive and _can_be_lowered(codes)
    spellings = defaultdict(list)
    for spelling, code in codes.items():
        spellings[code].append(spelling)
    numbers = _distinct_numbers(levels)

    conditions = {}
    # The marks for a missing level match in any case, so they come after the levels that do not.
    for code in sorted(range(len(levels)), key=lambda code: levels[code] == MISSING_NAME):
        level = levels[code]
        own = spellings[code] or [level]
        own += [other for other in _as_engines_write(level, column) if other not in codes]
        conditions[code] = column.is_among(own, in_any_case=in_any_case or level == MISSING_NAME)
        if level in numbers:
            conditions[code] += f" OR {_number_or_null(column)} = {number(numbers[level])}"
    return LevelTests(
        conditions=conditions,
        checks=_checks(column, codes, in_any_case),
        missing=levels.index(MISSING_NAME) if MISSING_NAME in levels else None,
    )


def _codes_by_spelling(column: Column) -> dict[str, int]:
    """The code of the level that each likely spelling names, which may be that of a new level."""
    design = column.design
    name = column.name
    levels = design.encoding.levels[name]
    likely = [other for level in levels if level != MISSING_NAME for other in _respellings(level)]
    spellings = sorted({*likely, *column.storage.spellings, *MISSING_LEVEL, *design.na})
    cells = Chunk(label="", columns={name: pl.Series(spellings)}, count=len(spellings), numbering=1)
    reader = Reader(
        column_types=design.column_types, spellings={name: name}, na=design.na, exceptions={}
    )
    read = reader.levels(cells, name)
    codes = [design.encoding.code(name, read.names[at]) for at in read.codes]
    return dict(zip(spellings, codes, strict=True))


def _respellings(level: str) -> set[str]:
    """The commonest other ways to write a level, for rows that training did not meet."""
    others = {level, level.replace(" ", "  "), level.removesuffix("."), f"{level}."}
    others |= {level.lower(), level.upper(), level.title(), unicodedata.normalize("NFD", level)}
    if re.fullmatch(r"-?\d+", level):
        others.add(f"{level}.0")
    return others


def _as_engines_write(level: str, column: Column) -> list[str]:
    """The text of a typed level, where it is not polars': true as 1, and 09:00:00 with no .000."""
    if level.lower() in BOOLEANS:
        return [f"{BOOLEANS[level.lower()]:.0f}"]
    words = {name.lower() for name in column.design.encoding.levels[column.name]}
    for true, false in _BOOLEAN_PAIRS:
        if level != MISSING_NAME and words - {MISSING_NAME.lower()} == {true, false}:
            return ["true", "1"] if level.lower() == true else ["false", "0"]
    time = _TIME.fullmatch(level)
    if time is None:
        return []
    if time["zone"]:
        raise column.refusal(
            "times with a zone as levels", "Fit it as a date, or convert its levels to text."
        )
    whole, _, decimals = level.partition(".")
    needed = len(decimals.rstrip("0"))
    padded = decimals.ljust(9, "0")
    return [f"{whole}.{padded[:count]}".rstrip(".") for count in {needed, max(needed, 3), 6}]


def _can_be_lowered(codes: dict[str, int]) -> bool:
    """Whether LOWER keeps the levels apart. It would merge İ with i, or a level NA with a mark."""
    by_lowered: dict[str, int] = {}
    for spelling, code in codes.items():
        lowered = "".join(letter.lower()[0] for letter in spelling)
        if by_lowered.setdefault(lowered, code) != code:
            return False
    return True


def _distinct_numbers(levels: tuple[str, ...]) -> dict[str, float]:
    """The levels' values, if they are numbers that differ. An engine may hold 1.5 as 1.500."""
    named = [level for level in levels if level != MISSING_NAME]
    if not all(map(_NUMBER.fullmatch, named)):
        return {}
    numbers = {level: float(level) for level in named}
    rounded = {f"{value:.{SURE_DIGITS}g}" for value in numbers.values()}
    are_exact = all(abs(value) < 10**SURE_DIGITS for value in numbers.values())
    return numbers if are_exact and len(rounded) == len(numbers) else {}


def _number_or_null(column: Column) -> str:
    is_number = is_plain_number(column.text, column.dialect)
    return f"CASE WHEN {is_number} THEN {stored_double(column)} END"


def _checks(column: Column, codes: dict[str, int], in_any_case: bool) -> list[tuple[str, str]]:
    """Branches for the two faults that only a dialect can rule out."""
    dialect = column.dialect
    if dialect.exact_text:
        return []
    letters = "eé" if in_any_case else "eéE"
    plain, *lookalikes = (
        dialect.write("{0} || {1}", column.text, dialect.string(letter)) for letter in letters
    )
    is_collated = f"{plain} IN ({', '.join(lookalikes)})"
    checks = [(is_collated, column.failure("has a collation that merges levels"))]
    # SQLite takes the name of a column that it lacks for a string.
    unseen = len(column.design.encoding.levels[column.name])
    known = {spelling.lower() for spelling, code in codes.items() if code != unseen}
    is_name_a_level = column.header.strip().lower() in known
    if not dialect.name and not is_name_a_level:
        is_absent = column.is_among([column.header], in_any_case=False)
        checks.append((is_absent, column.failure("holds its own name")))
    return checks
