"""The units of measurement of saved moments' columns, which must agree for a merge."""

from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.units import singular

_DURATION_UNITS = {"days": "durations", "sixtieths": "durations like 1:30"}
# A bare number takes the unit of its column, except these: 0.07 beside 5% could mean either.
_NEVER_LEFT_UNSAID = ("%", *_DURATION_UNITS.values())


def units_of(column_types: dict[str, ColumnType]) -> dict[str, str]:
    """What each column's numbers count, for those whose cells say."""
    units = {
        name: _DURATION_UNITS.get(entry.duration) or entry.currency + entry.unit
        for name, entry in column_types.items()
    }
    return {name: unit for name, unit in units.items() if unit}


def check_same_units(our_units: dict[str, str], their_units: dict[str, str]) -> None:
    """Refuse to merge moments in which some column counts different things."""
    for name in our_units | their_units:
        ours = our_units.get(name, "")
        theirs = their_units.get(name, "")
        if not _can_be_pooled(ours, theirs):
            raise DataError(
                f"{quoted(name)} is in {ours or 'plain numbers'} in one set of moments, but in "
                f"{theirs or 'plain numbers'} in the other. Convert one table, and compute "
                "its moments again."
            )


def _can_be_pooled(unit: str, other: str) -> bool:
    """Whether numbers in these units can share a column. Either may be empty, for bare numbers."""
    if unit and other:
        return singular(unit) == singular(other)
    return (unit or other) not in _NEVER_LEFT_UNSAID
