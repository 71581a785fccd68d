"""Which absorbed columns name a panel's units, by which "auto" clusters the standard errors.

Taking out a unit's effect does not make its rows independent, since noise may last from one time
to the next (Bertrand, Duflo and Mullainathan, 2004).
"""

from typing import NamedTuple

from leastwise.design.absorbed.panel import Panel
from leastwise.tables.keys.times import is_of_times

FEWEST_UNITS = 5  # fewer levels are more likely a plain category, such as sex


class _Candidate(NamedTuple):
    column: str
    levels: int


def absorbed_units(panel: Panel, time: str | None, *, is_autocorrelated: bool) -> tuple[str, ...]:
    """The first column that is not of times, and any other such that has the most levels.

    The columns of a product serve only if no factor of one column does.
    """
    fewest = 2 if is_autocorrelated else FEWEST_UNITS
    for is_product in (False, True):
        candidates = [
            _Candidate(column, part.keys.n_unique() if is_product else len(levels))
            for key, levels in zip(panel.keys, panel.levels, strict=True)
            for column, part in zip(key, levels.parts, strict=True)
            if (len(key) > 1) == is_product and column != time and not is_of_times(column, part)
        ]
        most = max(candidates, key=lambda one: one.levels, default=None)
        if most and most.levels >= fewest:
            first = next((one for one in candidates if one.levels >= FEWEST_UNITS), most)
            return tuple(dict.fromkeys([first.column, most.column]))
    return ()
