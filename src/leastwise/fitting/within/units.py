"""Which absorbed columns name a panel's units, by which "auto" clusters the standard errors.

Taking out a unit's effect does not make its rows independent, since noise may last from one time
to the next (Bertrand, Duflo and Mullainathan, 2004).
"""

import re
from typing import NamedTuple

from leastwise.design.absorbed.panel import Panel
from leastwise.tables.keys.levels import Part

FEWEST_UNITS = 5  # fewer levels are more likely a plain category, such as sex

TIME_NAME = re.compile(
    r"(?i)(t|time|period|wave|round|date|year|yr|quarter|qtr|month|week|weekday|day|hour)"
    r"(_?id|\(.*\))?"  # as in period_id, or month(date)
)
# A year from 1800 to 2099, alone or at the start of a date, or a date that ends in its year.
TIME_LEVEL = r"(?i)^(18|19|20)\d\d($|[-/qmw]\d)|^\d\d?[-/.]\d\d?[-/.]\d{4}"
GLANCE_LEVELS = 1000  # so many show a column not to be of times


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
            if (len(key) > 1) == is_product and column != time and not _is_of_times(column, part)
        ]
        most = max(candidates, key=lambda one: one.levels, default=None)
        if most and most.levels >= fewest:
            first = next((one for one in candidates if one.levels >= FEWEST_UNITS), most)
            return tuple(dict.fromkeys([first.column, most.column]))
    return ()


def _is_of_times(column: str, part: Part) -> bool:
    step = 1 + len(part.keys) // GLANCE_LEVELS
    some = part.keys.gather_every(step).cast(str)
    return bool(TIME_NAME.fullmatch(column)) or some.str.contains(TIME_LEVEL).all()
