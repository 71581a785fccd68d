"""How to read a column, decided from its evidence.

A column that cannot be read one way throughout is refused, with the cell and the fix.
"""

from dataclasses import dataclass
from typing import Literal

from leastwise.errors import DataError
from leastwise.options import DecimalMark
from leastwise.support.wording import quoted
from leastwise.tables.cells.conventions import (
    ChosenOrder,
    Conventions,
    choose_date_order,
    choose_decimal_mark,
)
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.units import Units, choose_units

Kind = Literal["number", "date", "category"]
# "days": 1:20:00, 2h 50m and typed durations count in days, and 59:30 is minutes and seconds.
# "sixtieths": every cell is like 1:30, which is 1.5 of whatever its first field counts.
Duration = Literal["", "days", "sixtieths"]
# "yyyymm": 201907 is 1 July 2019. "season": 2005/06 is 1 January 2005, and not a month.
Period = Literal["", "yyyymm", "season"]

# A few words among numbers are slips, to be pointed out. More distinct words than this mark codes,
# such as ticket numbers...
STRAY_WORDS_AT_MOST = 20
# ...unless at least this share of the cells are numbers all the same.
OVERWHELMING_SHARE = 0.9

_INFINITIES = ("inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞")


@dataclass(frozen=True, slots=True)
class ColumnType:
    """All that it takes to turn a column's cells into values.

    Each field is saved, so it is also in `saving/schemas/reading.py`.
    """

    kind: Kind
    decimal: DecimalMark = "."
    currency: str = ""
    unit: str = ""
    scaled: bool = False  # whether K, M and B multiply
    date_order: ChosenOrder = ""
    duration: Duration = ""
    period: Period = ""
    footnoted: bool = False  # whether marks such as those of 22* and 3 b are set aside
    na_is_level: bool = False  # whether NA, in capitals, is a level and not a missing cell
    scales_any_letter: bool = False  # whether 3 b in new rows is 3e9, as in models of format 1
    as_stored: bool = False  # whether a workbook's 50% is 0.5, and its durations dates, likewise


def likely_kind(evidence: Evidence) -> Kind:
    """What most of the cells are."""
    numbers = evidence.fits["number"]
    dates = evidence.fits["date"]
    filled = evidence.filled
    if evidence.all_fit("boolean"):
        return "number"
    if evidence.is_declared and dates < filled:
        return "category"
    readable = max(numbers, dates)
    is_mostly_words = 2 * readable <= filled
    holds_codes = evidence.words > STRAY_WORDS_AT_MOST and readable < OVERWHELMING_SHARE * filled
    if is_mostly_words or holds_codes:
        return "category"
    # 20240131 fits both, and a whole column of such numbers is no coincidence.
    return "date" if dates > numbers or dates == filled else "number"


def decide(
    kind: Kind,
    name: str,
    evidence: Evidence,
    conventions: Conventions,
    trained: ColumnType | None = None,
) -> ColumnType:
    """How to read a column as this kind. `trained` is how the model's own data was read."""
    if evidence.unusable:
        raise DataError(
            f"Column {quoted(name)} holds values of type {evidence.unusable}, "
            "which cannot be fitted."
        )
    if kind == "category" or (kind == "number" and evidence.all_fit("boolean")):
        return ColumnType(kind)
    if not evidence.all_fit(kind):
        raise _stray_cell_error(kind, name, evidence, is_training=trained is None)
    if kind == "date":
        trained_order = trained.date_order if trained else ""
        order = choose_date_order(name, evidence, conventions, trained_order)
        return ColumnType(kind, date_order=order)
    return _number_type(evidence, conventions, trained)


def _number_type(
    evidence: Evidence, conventions: Conventions, trained: ColumnType | None
) -> ColumnType:
    trained_units = None
    trained_mark = None
    if trained:
        trained_units = Units(currency=trained.currency, unit=trained.unit, scaled=trained.scaled)
        trained_mark = trained.decimal
    units = choose_units(evidence, trained_units)
    if assumption := units.assumption():
        conventions.assume(assumption)
    return ColumnType(
        kind="number",
        decimal=choose_decimal_mark(evidence, conventions, trained_mark),
        currency=units.currency,
        unit=units.unit,
        scaled=units.scaled,
    )


def _stray_cell_error(kind: Kind, name: str, evidence: Evidence, *, is_training: bool) -> DataError:
    """The refusal of a column in which some cell is not of this kind."""
    cell = evidence.misfits.get(kind)
    if cell is None:
        return DataError(
            f"Column {quoted(name)} must hold {kind}s, but has another type. Convert it first."
        )
    fitting = evidence.fits[kind]
    if cell.text.lower() in _INFINITIES:
        problem = "is infinite"
    elif fitting > 1:
        problem = f"is not a {kind}, though {fitting:,} other cells are"
    elif fitting == 1:
        problem = f"is not a {kind}, though another cell is"
    else:
        return DataError(
            f"{cell} is not a {kind}, nor is any other cell there. "
            f"Use a column of {kind}s, or recode this one."
        )
    advice = f"Correct the cell, or treat it as missing with --na {quoted(cell.text)}."
    strays = evidence.filled - fitting
    if is_training and strays > 1:
        advice += f" If these are labels, use --categorical {quoted(name)}."
    return DataError(f"{cell} {problem}.\n{advice}")
