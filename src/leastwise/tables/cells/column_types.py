"""How to read a column, decided from its evidence. What is ambiguous is refused, with the cell and the fix."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from leastwise.errors import DataError
from leastwise.options import ReadingOptions
from leastwise.support.wording import quoted
from leastwise.tables.cells.evidence import INFINITIES, Evidence
from leastwise.tables.cells.numbers import SCALES

Kind = Literal["number", "date", "category"]

FIRST_FIELDS = {"dmy": "day", "mdy": "month", "ymd": "year"}


@dataclass(frozen=True, slots=True)
class ColumnType:
    kind: Kind
    decimal: Literal[".", ","] = "."
    currency: str = ""
    unit: str = ""
    scaled: bool = False  # K, M and B multiply
    date_order: Literal["", "dmy", "mdy", "ymd"] = ""  # empty where no cell depended on it


@dataclass(frozen=True, slots=True)
class Conventions:
    """What the user and the rest of the table say about a column that could be read two ways."""

    options: ReadingOptions
    decimal: Callable[[], str | None]  # the mark that its unambiguous columns agree on
    separator: str
    assume: Callable[[str], None]


def likely_kind(evidence: Evidence) -> Kind:
    """What most of the cells are. Many different words among numbers mark codes, such as ticket numbers."""
    numbers, dates, filled = evidence.fits["number"], evidence.fits["date"], evidence.filled
    if evidence.all_fit("boolean"):
        return "number"
    if evidence.is_declared and dates < filled:
        return "category"
    if 2 * max(numbers, dates) <= filled or (
        evidence.words > 20 and max(numbers, dates) < 0.9 * filled
    ):
        return "category"
    return "date" if dates > numbers or dates == filled else "number"


def decide(
    kind: Kind,
    name: str,
    evidence: Evidence,
    around: Conventions,
    trained: ColumnType | None = None,
) -> ColumnType:
    """The reading of a column as this kind. `trained` is how a model's own data was read."""
    if evidence.unusable:
        raise DataError(
            f"Column {quoted(name)} holds values of type {evidence.unusable}, which cannot be fitted."
        )
    if kind == "category" or (kind == "number" and evidence.all_fit("boolean")):
        return ColumnType(kind)
    if not evidence.all_fit(kind):
        raise _stray_cell(kind, name, evidence, trained is None)
    if kind == "date":
        return ColumnType(kind, date_order=_date_order(name, evidence, around, trained))  # type: ignore[arg-type]
    currency, unit, scaled = _affixes(evidence, trained)
    for ours, theirs in ((unit, trained.unit), (currency, trained.currency)) if trained else ():
        if ours and theirs and ours.lower().removesuffix("s") != theirs.lower().removesuffix("s"):
            cell = next(cell for affix, cell in evidence.affix_cells.items() if ours in affix)
            raise DataError(
                f"{cell} is in {ours}, but the model was fitted on {theirs}. Convert the column."
            )
    if currency or unit or scaled:
        around.assume(
            f"numbers in {currency or unit or 'short form'}"
            + ", with K, M and B multiplied out" * scaled
        )
    return ColumnType(kind, _decimal(evidence, around, trained), currency, unit, scaled)  # type: ignore[arg-type]


def _stray_cell(kind: Kind, name: str, evidence: Evidence, is_fit: bool) -> DataError:
    cell = evidence.misfits.get(kind)
    if cell is None:
        return DataError(
            f"Column {quoted(name)} must hold {kind}s, but has another type. Convert it first."
        )
    others = evidence.fits[kind]
    problem = "is infinite" if cell.text.lower() in INFINITIES else f"is not a {kind}"
    if others and cell.text.lower() not in INFINITIES:
        problem += (
            f", though {others:,} other cells are" if others > 1 else ", though another cell is"
        )
    if not others and cell.text.lower() not in INFINITIES:
        return DataError(
            f"{cell} {problem}, nor is any other cell there. Use a column of {kind}s, or recode this one."
        )
    advice = f"Correct the cell, or treat it as missing with --na {quoted(cell.text)}."
    if is_fit and evidence.filled - others > 1:
        advice += f" If these are labels, use --categorical {quoted(name)}."
    return DataError(f"{cell} {problem}.\n{advice}")


def _decimal(evidence: Evidence, around: Conventions, trained: ColumnType | None) -> str:
    given = around.options.decimal
    possible = [mark for mark in given or ".," if evidence.all_fit(mark)]
    if not possible:
        usual = given or max(".,", key=evidence.fits.__getitem__)
        raise DataError(
            f"{evidence.misfits[usual]} is not a number when the decimal mark is {quoted(usual)}, as it is "
            f"{'by --decimal' if given else 'elsewhere in the column'}. Write the column one way."
        )
    mark, double = possible[0], evidence.doubles.get("number")
    if len(possible) > 1 and double:
        was_comma = trained is not None and trained.decimal == ","
        mark = around.decimal() or (
            "," if was_comma else _usual_decimal(around.separator, double.text)
        )
        if not mark:
            raise DataError(
                f"{double} could hold a decimal mark or a thousands mark, and no other cell shows which. "
                'Say so with --decimal "." or --decimal ",".'
            )
        if mark not in double.text:
            around.assume(f"{'commas' if mark == '.' else 'points'} in numbers mark thousands")
    if mark == "," and not given:
        around.assume("decimal commas")
    return mark


def _usual_decimal(separator: str, cell: str) -> str:
    """Semicolons stand where commas may be decimal marks, so they leave both marks in doubt."""
    return "." if separator == "," or ("." in cell and separator != ";") else ""


def _affixes(evidence: Evidence, trained: ColumnType | None) -> tuple[str, str, bool]:
    """The one currency and the one unit of a column, and whether K, M and B are multiples."""
    currencies, units = Counter[str](), Counter[str]()
    for (currency, unit), count in evidence.affixes.items():
        currencies[currency] += count
        units[unit] += count
    currency = next((sign for sign, _ in currencies.most_common() if sign), "")
    multiples = units.keys() & SCALES.keys()
    is_count = bool(multiples - {"m"}) and (
        len(units) > 1 or "k" in units or bool(trained and not trained.unit)
    )
    scaled = (
        bool(multiples)
        and units.keys() <= {"", *SCALES}
        and bool(currency or is_count or (trained and trained.scaled))
    )
    unit = "" if scaled or not units else units.most_common(1)[0][0]

    def singular(unit: str) -> str:
        return unit.lower().rstrip(".").removesuffix("s") if len(unit) > 2 else unit

    for (other_currency, other_unit), cell in evidence.affix_cells.items():
        if other_currency not in ("", currency):
            raise DataError(
                f"{cell} is in {other_currency}, but other cells are in {currency}. Convert them to one."
            )
        if not scaled and singular(other_unit) != singular(unit) and (other_unit or unit == "%"):
            usual = f"are in {unit}" if unit else "have no unit"
            raise DataError(
                f"{cell} does not match the other cells, which {usual}.\n"
                f"Correct the cell, or treat it as missing with --na {quoted(cell.text)}."
            )
    return currency, unit, scaled


def _date_order(
    name: str, evidence: Evidence, around: Conventions, trained: ColumnType | None
) -> str:
    if short := evidence.doubles.get("short year"):
        around.assume(f"two-digit years, as in {quoted(short.text)}, are 1950 to 2049")
    given = around.options.date_order
    possible = [
        order for order in ([given] if given else ["dmy", "mdy", "ymd"]) if evidence.all_fit(order)
    ]
    if not possible:
        usual = given or max(("dmy", "mdy"), key=evidence.fits.__getitem__)
        raise DataError(
            f"{evidence.misfits[usual]} is not a date if the {FIRST_FIELDS[usual]} "
            "comes first. Write the dates one way."
        )
    if "dmy" in possible and "mdy" in possible:
        if "date" not in evidence.doubles:
            return ""
        if "." in evidence.doubles["date"].text[:3] and not (
            trained and trained.date_order == "mdy"
        ):
            possible = ["dmy"]  # those who write dates with points put the day first
        elif trained and trained.date_order in possible:
            possible = [trained.date_order]
        else:
            raise DataError(
                f"{evidence.doubles['date']} could have the day or the month first, and no other cell shows "
                "which. Say so with --date-order dmy or --date-order mdy."
            )
    if not given:
        around.assume(f"{quoted(name)} has the {FIRST_FIELDS[possible[0]]} first")
    return possible[0]
