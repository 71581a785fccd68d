"""What a constant in an expression means beside a column, and whether the two go together."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from leastwise.design.terms import Factor, Step
from leastwise.design.transforms import Precedence
from leastwise.design.writing import ISO_DATE, written_constant
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType, Kind
from leastwise.tables.cells.dates import SECONDS_PER_DAY
from leastwise.tables.cells.parsing import BOOLEANS
from leastwise.tables.cells.text import level_name

MATCHES = ("equal", "unequal", "in")  # the only steps that a category can take

_DATE = re.compile(ISO_DATE)
_NUMBER = re.compile(r"[-+]?\d{1,99}(?:\.\d+)?")


def constants_of(step: Step) -> tuple[float | str, ...]:
    """The numbers and texts on a step's other side."""
    if isinstance(step.operand, tuple):
        return step.operand
    if isinstance(step.operand, str):
        return (step.operand,)
    return () if step.argument is None else (step.argument,)


def as_days(text: str) -> float | None:
    """A date such as 2020-01-31 or 2020-01-31 14:30, in days since 1970. None for other text."""
    if not _DATE.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text).replace(tzinfo=UTC)
    except ValueError:
        return None
    # Added up as a column's are, so that the same time rounds to the same number.
    whole_days, seconds = divmod(moment.timestamp(), SECONDS_PER_DAY)
    return whole_days + seconds / SECONDS_PER_DAY


def as_number(constant: float | str) -> float | None:
    """Beside a number or a date. True and false are 1 and 0, as they are in a column."""
    if not isinstance(constant, str):
        return constant
    if _NUMBER.fullmatch(constant):
        return float(constant)
    return BOOLEANS.get(constant.lower(), as_days(constant))


def as_level(constant: float | str) -> str:
    """Beside a category."""
    return level_name(constant if isinstance(constant, str) else written_constant(constant))


def matched_columns(factor: Factor) -> Iterator[tuple[str, Step]]:
    """Each column that is tested, as it stands, for being equal to something; and the test."""
    for chain in factor.chains():
        if chain.steps and chain.steps[0].function in MATCHES:
            step = chain.steps[0]
            yield chain.column, step
            if isinstance(step.operand, Factor) and not step.operand.steps:
                yield step.operand.column, step


def computed_columns(factor: Factor) -> set[str]:
    """The columns that the factor does arithmetic on, or puts in order."""
    return set(factor.columns) - dict(matched_columns(factor)).keys() if factor.steps else set()


def implied_kinds(target: Factor) -> dict[str, Kind]:
    """How a target's columns are read: as numbers, unless they are set against texts."""
    kinds: dict[str, Kind] = dict.fromkeys(target.columns, "number")
    for chain in target.chains():
        constants = constants_of(chain.steps[0]) if chain.steps else ()
        texts = [constant for constant in constants if isinstance(constant, str)]
        if texts and as_days(texts[0]) is not None:
            kinds[chain.column] = "date"
        elif texts and texts[0].lower() not in BOOLEANS:
            kinds[chain.column] = "category"
    return kinds


def subtracted_columns(target: Factor) -> set[str]:
    """Those in a difference of two columns, which may be dates: end - start is a count of days."""
    columns = set()
    for chain in target.chains():
        match chain.steps:
            case (Step("subtract", operand=Factor(other, ())), *_):
                columns |= {chain.column, other}
    return columns


def check_types(factor: Factor, column_types: Mapping[str, ColumnType]) -> None:
    """Refuse arithmetic on a category, and a comparison of things that are not alike."""
    if not factor.steps:
        return
    kinds = {column: column_types[column].kind for column in factor.columns}
    if problem := type_problem(factor, kinds):
        raise DataError(f"{factor.name()} {problem}")


def type_problem(factor: Factor, kinds: Mapping[str, Kind]) -> str | None:
    """What is wrong with the factor as a number, to follow its name in a sentence."""
    steps = factor.steps
    if kinds[factor.column] == "category":
        if problem := _category_problem(factor, kinds):
            return problem
        steps = steps[1:]
    for at, step in enumerate(steps, start=len(factor.steps) - len(steps)):
        if isinstance(step.operand, Factor):
            problem = type_problem(step.operand, kinds)
        else:
            problem = _constant_problem(factor, at, kinds)
        if problem:
            return problem
    return None


def _category_problem(factor: Factor, kinds: Mapping[str, Kind]) -> str | None:
    problem = f"needs numbers, but {quoted(factor.column)} is a category."
    if not factor.steps:
        return problem
    first = factor.steps[0]
    if first.function not in MATCHES:
        is_ordering = first.transform.precedence == Precedence.COMPARISON
        return f"{problem} Compare it with ==, != or in." if is_ordering else problem
    other = first.operand
    if isinstance(other, Factor) and (other.steps or kinds[other.column] != "category"):
        return problem
    return None


def _constant_problem(factor: Factor, at: int, kinds: Mapping[str, Kind]) -> str | None:
    """Of the constants in one step, whose other side is a number or a date."""
    step = factor.steps[at]
    is_comparison = step.transform.precedence == Precedence.COMPARISON
    is_date = kinds[factor.column] == "date"
    is_still_date = is_date and all(earlier.function == "shift" for earlier in factor.steps[:at])
    for constant in constants_of(step):
        is_text = isinstance(constant, str)
        names_date = isinstance(constant, str) and as_days(constant) is not None
        if is_still_date and (is_text or is_comparison) and not names_date:
            return (
                f"sets the date {quoted(factor.column)} against {written_constant(constant)}. "
                "Write a date in quotes, with its year, month and day, like '2020-01-31'."
            )
        if as_number(constant) is None or (names_date and not is_date):
            return (
                f"sets the text {written_constant(constant)} against numbers: "
                f"{quoted(factor.up_to(at).expression())}. Write a number, without quotes."
            )
    return None
