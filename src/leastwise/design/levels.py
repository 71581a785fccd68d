"""A category's levels and baseline, from the counts of its spellings."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from leastwise.design.training_summary import LevelCounts
from leastwise.errors import OptionError
from leastwise.support.wording import quoted, suggestion
from leastwise.tables.cells.text import level_key, level_name


class Category(NamedTuple):
    # In their declared or else natural order, each in its most frequent spelling.
    levels: tuple[str, ...]
    baseline: str  # the first of ordered levels, or else the most frequent


def spellings(counts: LevelCounts, case_sensitive: bool) -> Iterable[list[str]]:
    """For each level, the ways in which it is spelled, the most frequent first."""
    most_frequent_first = sorted(counts.rows, key=lambda names: (-counts.rows[names], names))
    by_level: dict[str, list[str]] = {}
    for (name,) in most_frequent_first:
        by_level.setdefault(level_key(name, case_sensitive), []).append(name)
    return by_level.values()


def settle(counts: LevelCounts, case_sensitive: bool, by_frequency: bool) -> Category:
    """A category's levels and baseline. With `by_frequency`, a weight counts as so many rows."""
    spelling_sizes = counts.weight if by_frequency else counts.rows
    sizes = {
        names[0]: sum(spelling_sizes[(name,)] for name in names)
        for names in spellings(counts, case_sensitive)
    }
    levels = tuple(sorted(sizes, key=natural_order))
    if counts.order:
        levels = _in_declared_order(levels, counts.order, case_sensitive)
        return Category(levels=levels, baseline=levels[0])
    return Category(levels=levels, baseline=max(levels, key=lambda level: sizes[level]))


def find_level(column: str, asked: str, levels: tuple[str, ...], case_sensitive: bool) -> str:
    """The level that the user means, in its own spelling."""
    key = level_key(level_name(asked), case_sensitive)
    for level in levels:
        if level_key(level, case_sensitive) == key:
            return level
    raise no_such_level(column, asked, levels)


def no_such_level(column: str, asked: str, levels: Collection[str]) -> OptionError:
    """The error for a level that the user named, with the nearest that there is."""
    advice = suggestion(asked, levels) if levels else "It is empty."
    return OptionError(f"{quoted(column)} has no level {quoted(asked)}. {advice}")


def _in_declared_order(
    levels: tuple[str, ...], order: tuple[str, ...], case_sensitive: bool
) -> tuple[str, ...]:
    """Levels that the order lacks, such as that of the missing cells, come last."""
    keys = dict.fromkeys(level_key(name, case_sensitive) for name in order)
    ranks = {key: rank for rank, key in enumerate(keys)}
    return tuple(
        sorted(levels, key=lambda level: ranks.get(level_key(level, case_sensitive), len(ranks)))
    )


def natural_order(level: str) -> tuple[float, str]:
    """A sort key that puts numbers first, by size, and then words."""
    is_number = level.removeprefix("-").replace(".", "", 1).isdecimal()
    if is_number:
        return float(level), level
    return math.inf, level.casefold() + level
