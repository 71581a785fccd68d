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
    refuse_possible_choices,
)
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.labels import are_labels, are_padded_codes, is_na_a_level
from leastwise.tables.cells.refusals import stray_cell_error
from leastwise.tables.cells.units import Units, choose_units, singular

Kind = Literal["number", "date", "category"]
# "days": 1:20:00, 2h 50m and typed durations count in days, and 59:30 is minutes and seconds.
# "sixtieths": every cell is like 1:30, which is 1.5 of whatever its first field counts.
Duration = Literal["", "days", "sixtieths"]
# "yyyymm": 201907 is 1 July 2019. "season": 2005/06 is 1 January 2005, and not a month.
Period = Literal["", "yyyymm", "season"]

# Many distinct words mark codes, unless at least this share of the cells are numbers all the same.
OVERWHELMING_SHARE = 0.9

_PERIOD_NAMES = {"yyyymm": "months, written like 201907", "season": "seasons, like 2005/06"}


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
    filled = evidence.filled
    if not filled and evidence.traits.counts["mark"]:  # such as grades of *, ** and ***
        return "category"
    if evidence.all_fit("boolean"):
        return "number"
    numbers = evidence.fits["duration" if _are_durations(evidence) else "number"]
    dates = evidence.fits[_period(evidence, trained=None) or "date"]
    if (evidence.is_declared and dates < filled) or are_labels(evidence):
        return "category"
    readable = max(numbers, dates)
    is_mostly_words = 2 * readable <= filled
    holds_codes = evidence.has_many_words and readable < OVERWHELMING_SHARE * filled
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
    if kind == "category":
        return _category_type(name, evidence, conventions, trained)
    if mark := evidence.traits.cells.get("mark"):
        conventions.assume(f"{quoted(mark.text)} marks a missing value")
    if kind == "date":
        return _date_type(name, evidence, conventions, trained)
    if evidence.all_fit("boolean"):
        return ColumnType(kind)
    if trained and trained.duration == "days" and evidence.all_fit("time of day"):
        return ColumnType(kind, duration="days")
    are_durations = _are_durations(evidence)
    if trained:  # 1:20:00 means nothing to a model that was fitted on plain minutes
        are_durations = bool(trained.duration and evidence.fits["duration"])
    if are_durations:
        return _duration_type(name, evidence, conventions, trained)
    return _number_type(name, evidence, conventions, trained)


def _category_type(
    name: str, evidence: Evidence, conventions: Conventions, trained: ColumnType | None
) -> ColumnType:
    if trained:
        return ColumnType("category", na_is_level=trained.na_is_level)
    if are_padded_codes(evidence):
        example = quoted(evidence.traits.cells["padded"].text)
        conventions.assume(f"{quoted(name)} holds codes, such as {example}, and not numbers")
    na_is_level = is_na_a_level(evidence)
    if na_is_level:
        conventions.assume(f'"NA" is a level of {quoted(name)}')
    return ColumnType("category", na_is_level=na_is_level)


def _date_type(
    name: str, evidence: Evidence, conventions: Conventions, trained: ColumnType | None
) -> ColumnType:
    period = _period(evidence, trained)
    style = period or "date"
    if not evidence.all_fit(style):
        noun = "season" if period == "season" else "date"
        raise stray_cell_error(noun, style, name, evidence, is_training=trained is None)
    if period:
        conventions.assume(f"{quoted(name)} holds {_PERIOD_NAMES[period]}")
        return ColumnType("date", period=period)
    trained_order = trained.date_order if trained else ""
    order = choose_date_order(name, evidence, conventions, trained_order)
    return ColumnType("date", date_order=order)


def _period(evidence: Evidence, trained: ColumnType | None) -> Period:
    """2005/06 is also June 2005, so new rows follow the model's own data."""
    if trained:
        return trained.period if evidence.fits[trained.period] else ""
    if evidence.filled and evidence.all_fit("yyyymm") and evidence.months.are_likely:
        return "yyyymm"
    seasons = evidence.fits["season"]
    return "season" if seasons and seasons >= evidence.fits["date"] else ""


def _are_durations(evidence: Evidence) -> bool:
    """Whether the cells are lengths of time, other than numbers in one unit such as 90 min."""
    durations = evidence.fits["duration"]
    if not durations or durations < evidence.fits["number"]:
        return False
    units = {singular(affix.unit) for affix in evidence.affixes}
    is_typed = not evidence.traits.spellings
    has_several_units = len(units) > 1 or durations > evidence.fits["number"] > 0
    is_compound = evidence.traits.counts["compound duration"] > 0
    return is_typed or is_compound or (has_several_units and evidence.all_fit("duration"))


def _duration_type(
    name: str, evidence: Evidence, conventions: Conventions, trained: ColumnType | None
) -> ColumnType:
    if not evidence.all_fit("duration"):
        raise stray_cell_error("duration", "duration", name, evidence, is_training=trained is None)
    traits = evidence.traits
    has_only_two_fields = traits.counts["two fields"] == evidence.filled
    in_sixtieths = trained.duration == "sixtieths" if trained else has_only_two_fields
    if in_sixtieths:
        if not has_only_two_fields:
            raise DataError(
                f"The model was fitted on {quoted(name)} written like 1:30, which may count hours "
                "or minutes. Write these cells the same way."
            )
        conventions.assume(f"in {quoted(name)}, 1:30 is 1.5")
        return ColumnType("number", duration="sixtieths")
    if traits.counts["two fields"] and not traits.counts["minutes first"]:
        raise DataError(
            f"{traits.cells['two fields']} could be hours and minutes, or minutes and seconds. "
            "Write the whole column with all three, like 1:20:00."
        )
    if traits.spellings:  # typed durations take no assumption
        conventions.assume(f"{quoted(name)} holds durations, counted in days")
    return ColumnType("number", duration="days")


def _number_type(
    name: str, evidence: Evidence, conventions: Conventions, trained: ColumnType | None
) -> ColumnType:
    if not evidence.all_fit("number"):
        raise stray_cell_error("number", "number", name, evidence, is_training=trained is None)
    trained_units = None
    trained_mark = None
    if trained:
        trained_units = Units(
            currency=trained.currency,
            unit=trained.unit,
            scaled=trained.scaled,
            scales_any_letter=trained.scales_any_letter,
        )
        trained_mark = trained.decimal
    else:
        refuse_possible_choices(name, evidence, conventions)
    units = choose_units(name, evidence, trained_units)
    if assumption := units.assumption():
        conventions.assume(assumption)
    marked = evidence.traits.cells.get("footnote")
    if units.flagged:
        marked = next(cell for affix, cell in evidence.affix_cells.items() if affix.unit)
    if marked:
        conventions.assume(f"marks after numbers, as in {quoted(marked.text)}, are set aside")
    return ColumnType(
        kind="number",
        decimal=choose_decimal_mark(evidence, conventions, trained_mark),
        currency=units.currency,
        unit=units.unit,
        scaled=units.scaled,
        footnoted=marked is not None,
    )
