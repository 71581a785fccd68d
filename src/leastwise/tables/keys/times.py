"""Whether a key's column holds times, as far as its name and its levels show."""

import re

from leastwise.tables.keys.levels import Part

TIME_NAME = re.compile(
    r"(?i)(t|time|period|wave|round|date|year|yr|quarter|qtr|month|week|weekday|day|hour)"
    r"(_?id|\(.*\))?"  # as in period_id, or month(date)
)
# A year from 1800 to 2099, alone or at the start of a date, or a date that ends in its year.
TIME_LEVEL = r"(?i)^(18|19|20)\d\d($|[-/qmw]\d)|^\d\d?[-/.]\d\d?[-/.]\d{4}"
GLANCE_LEVELS = 1000  # so many show a column not to be of times


def is_of_times(column: str, part: Part) -> bool:
    """By its name, or else by its levels."""
    return bool(TIME_NAME.fullmatch(column)) or has_dated_levels(part)


def has_dated_levels(part: Part) -> bool:
    """Whether they are years or dates, which never come round again as months do."""
    step = 1 + len(part.keys) // GLANCE_LEVELS
    some = part.keys.gather_every(step).cast(str)
    return some.str.contains(TIME_LEVEL).all()
