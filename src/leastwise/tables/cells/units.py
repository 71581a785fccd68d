"""The one currency and the one unit of a column of numbers. A mixture is refused."""

from collections import Counter
from typing import NamedTuple

from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.numbers import SCALES


class Units(NamedTuple):
    currency: str
    unit: str
    scaled: bool  # whether K, M and B multiply

    def assumption(self) -> str | None:
        """For the note on how the table was read. None if the numbers are bare."""
        if self.scaled:
            name = self.currency or "short form"
            return f"numbers in {name}, with K, M and B multiplied out"
        if self.currency or self.unit:
            return f"numbers in {self.currency or self.unit}"
        return None


def choose_units(evidence: Evidence, trained: Units | None) -> Units:
    """The units that most cells have. `trained` holds those of the model's own data."""
    currencies: Counter[str] = Counter()
    suffixes: Counter[str] = Counter()
    for affix, count in evidence.affixes.items():
        currencies[affix.currency] += count
        suffixes[affix.unit] += count
    currency = next((sign for sign, _ in currencies.most_common() if sign), "")
    scaled = _are_multiples(set(suffixes), currency, trained)
    unit = ""
    if suffixes and not scaled:
        unit = max(suffixes, key=lambda suffix: suffixes[suffix])

    units = Units(currency=currency, unit=unit, scaled=scaled)
    _check_cells_agree(evidence, units)
    if trained:
        _check_same_as_trained(evidence, units.unit, trained.unit)
        _check_same_as_trained(evidence, units.currency, trained.currency)
    return units


def _are_multiples(suffixes: set[str], currency: str, trained: Units | None) -> bool:
    """Whether K, M and B mean thousands, millions and billions, and not kelvins or metres."""
    letters = suffixes - {""}
    if not letters or not letters <= SCALES.keys():
        return False
    if currency or (trained and trained.scaled):
        return True
    if letters == {"m"}:
        return False
    # A true unit would be on every cell, and on the training data too. No unit is a small k.
    is_mixed = len(suffixes) > 1
    was_bare = trained is not None and not trained.unit
    return is_mixed or "k" in letters or was_bare


def _check_cells_agree(evidence: Evidence, units: Units) -> None:
    for affix, cell in evidence.affix_cells.items():
        if affix.currency not in ("", units.currency):
            raise DataError(
                f"{cell} is in {affix.currency}, but other cells are in {units.currency}. "
                "Convert them to one."
            )
        if not units.scaled and _conflicts(affix.unit, units.unit):
            usual = f"are in {units.unit}" if units.unit else "have no unit"
            raise DataError(
                f"{cell} does not match the other cells, which {usual}.\n"
                f"Correct the cell, or treat it as missing with --na {quoted(cell.text)}."
            )


def _conflicts(cell_unit: str, column_unit: str) -> bool:
    """A bare number takes the column's unit, except that 0.07 beside 5% could mean either."""
    if not cell_unit:
        return column_unit == "%"
    return _singular(cell_unit) != _singular(column_unit)


def _singular(unit: str) -> str:
    """One spelling for "Hrs." and "hr". In a short symbol, such as "ms", every letter counts."""
    if len(unit) <= 2:
        return unit
    return unit.lower().rstrip(".").removesuffix("s")


def _check_same_as_trained(evidence: Evidence, found: str, trained: str) -> None:
    """Refuse a currency or a unit other than the one that the model was fitted on."""
    if not found or not trained:
        return
    if found.lower().removesuffix("s") == trained.lower().removesuffix("s"):
        return
    cell = next(cell for affix, cell in evidence.affix_cells.items() if found in affix)
    raise DataError(
        f"{cell} is in {found}, but the model was fitted on {trained}. Convert the column."
    )
