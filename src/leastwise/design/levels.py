"""A category's levels and baseline, from the counts of its spellings."""

import math
from collections.abc import Iterable

from leastwise.design.training_summary import LevelCounts
from leastwise.errors import OptionError
from leastwise.support.wording import quoted, suggestion
from leastwise.tables.cells.text import level_key, level_name


def spellings(counts: LevelCounts, case_sensitive: bool) -> Iterable[list[str]]:
    """For each level, the ways in which it is spelled, the most frequent first."""
    found: dict[str, list[str]] = {}
    for (name,) in sorted(counts.rows, key=lambda names: (-counts.rows[names], names)):
        found.setdefault(level_key(name, case_sensitive), []).append(name)
    return found.values()


def settle(
    counts: LevelCounts, case_sensitive: bool, by_frequency: bool
) -> tuple[tuple[str, ...], str]:
    """The levels in order, and the most frequent."""
    each = counts.weight if by_frequency else counts.rows
    sizes = {
        names[0]: sum(each[name,] for name in names) for names in spellings(counts, case_sensitive)
    }
    levels = tuple(sorted(sizes, key=_natural_order))
    return levels, max(levels, key=sizes.__getitem__)


def find_level(column: str, asked: str, levels: tuple[str, ...], case_sensitive: bool) -> str:
    for level in levels:
        if level_key(level, case_sensitive) == level_key(level_name(asked), case_sensitive):
            return level
    raise OptionError(f"{quoted(column)} has no level {quoted(asked)}. {suggestion(asked, levels)}")


def _natural_order(level: str) -> tuple[float, str]:
    """Numbers by size, then words."""
    is_number = level.removeprefix("-").replace(".", "", 1).isdecimal()
    return (float(level), level) if is_number else (math.inf, level.casefold() + level)
