"""The one currency and the one unit of a column of numbers. A mixture is refused."""

import re
from collections import Counter
from typing import NamedTuple

from leastwise.errors import DataError
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.numbers import SCALES
from leastwise.tables.cells.refusals import ways_without_numbers

# The flags of statistics offices: break in series, estimated, provisional, revised, unreliable.
# Others, such as d and s, are also units, so they count only in a combination.
_FLAG = re.compile(r"[bepru]|[bdepu]{2,3}")


class Units(NamedTuple):
    currency: str
    unit: str
    scaled: bool  # whether K, M and B multiply
    flagged: bool = False  # whether the letters after the numbers are flags, and no unit
    scales_any_letter: bool = False  # whether K, M and B multiply even where they may be flags

    def assumption(self) -> str | None:
        """For the note on how the table was read. None if the numbers are bare."""
        if self.scaled:
            name = self.currency or "short form"
            return f"numbers in {name}, with K, M and B multiplied out"
        if self.currency or self.unit:
            return f"numbers in {self.currency or self.unit}"
        return None


def choose_units(name: str, evidence: Evidence, trained: Units | None) -> Units:
    """The units that most cells have. `trained` holds those of the model's own data."""
    currencies: Counter[str] = Counter()
    suffixes: Counter[str] = Counter()
    for affix, count in evidence.affixes.items():
        currencies[affix.currency] += count
        suffixes[affix.unit] += count
    currency = next((sign for sign, _ in currencies.most_common() if sign), "")
    scaled = _are_multiples(set(suffixes), currency, evidence, trained)
    flagged = not scaled and are_flags(set(suffixes))
    unit = ""
    if suffixes and not (scaled or flagged):
        unit = max(suffixes, key=lambda suffix: suffixes[suffix])

    units = Units(currency=currency, unit=unit, scaled=scaled, flagged=flagged)
    _check_cells_agree(name, evidence, units, is_training=trained is None)
    if trained:
        _check_same_as_trained(evidence, units.unit, trained.unit)
        _check_same_as_trained(evidence, units.currency, trained.currency)
    return units


def are_flags(suffixes: set[str]) -> bool:
    """Whether some numbers have letters after them, and all of those are flags."""
    letters = suffixes - {""}
    return bool(letters) and all(map(_FLAG.fullmatch, letters))


def are_short_forms(suffixes: set[str]) -> bool:
    """Whether some numbers have letters after them, and all of those could multiply."""
    letters = suffixes - {""}
    return bool(letters) and letters <= SCALES.keys()


def singular(unit: str) -> str:
    """One spelling for "Hrs." and "hr". In a short symbol, such as "ms", every letter counts."""
    if len(unit) <= 2:
        return unit
    return unit.lower().rstrip(".").removesuffix("s")


def _are_multiples(
    suffixes: set[str], currency: str, evidence: Evidence, trained: Units | None
) -> bool:
    """Whether K, M and B mean thousands, millions and billions, and not kelvins or flags."""
    if not are_short_forms(suffixes):
        return False
    if currency or (trained and trained.scaled):
        return True
    letters = suffixes - {""}
    if letters == {"m"}:
        return False
    if "k" in letters:  # no unit and no flag is a small k
        return True
    # A true unit would be on every cell, and on the training data too.
    has_bare = "" in suffixes or (trained is not None and not trained.unit)
    if not has_bare:
        return len(letters) > 1
    if trained and trained.scales_any_letter:
        return True
    if letters == {"b"}:
        return False
    spaced = evidence.traits.cells.get("spaced unit")
    if spaced and letters in ({"K"}, {"M"}, {"B"}, {"b", "m"}):
        raise DataError(
            f"{spaced} has a letter that could multiply it, or be a unit or a flag, since other "
            "numbers have none. Write the column's numbers in full, without the letters."
        )
    return True


def _check_cells_agree(name: str, evidence: Evidence, units: Units, *, is_training: bool) -> None:
    has_one_unit = not (units.scaled or units.flagged)
    for affix, cell in evidence.affix_cells.items():
        if affix.currency not in ("", units.currency):
            raise DataError(
                f"{cell} is in {affix.currency}, but other cells are in {units.currency}. "
                "Convert them to one."
            )
        if has_one_unit and _conflicts(affix.unit, units.unit):
            usual = f"are in {units.unit}" if units.unit else "have no unit"
            other_ways = f" {ways_without_numbers(name)}" if is_training else ""
            raise DataError(
                f"{cell} does not match the other cells, which {usual}.\n"
                f"Convert the whole column to one unit.{other_ways}"
            )


def _conflicts(cell_unit: str, column_unit: str) -> bool:
    """A bare number takes the column's unit, except that 0.07 beside 5% could mean either."""
    if not cell_unit:
        return column_unit == "%"
    return singular(cell_unit) != singular(column_unit)


def _check_same_as_trained(evidence: Evidence, found: str, trained: str) -> None:
    """Refuse a currency or a unit other than the one that the model was fitted on."""
    if not found or not trained:
        return
    if singular(found) == singular(trained):
        return
    cell = next(cell for affix, cell in evidence.affix_cells.items() if found in affix)
    raise DataError(
        f"{cell} is in {found}, but the model was fitted on {trained}. Convert the column."
    )
