"""What matters most? Only a variable with evidence of its own is named as important."""

import math
from collections.abc import Iterator

from leastwise.report.directions import ranked
from leastwise.report.earlier_release import NOT_KNOWN, lacks_importance
from leastwise.report.quantities import percent
from leastwise.results import Result, VariableRow
from leastwise.support.wording import joined

MOST_NAMED = 3
STAND_IN_SHARE = 0.1  # of a variable's share: the most that a stand-in has to itself
MOSTLY_CHANCE = 0.5  # of a category's share
TIE = 1e-12  # shares that differ by less are equal but for rounding


def importance_sentence(result: Result) -> str:
    summary = result.summary
    if lacks_importance(summary):
        return NOT_KNOWN
    rows = ranked(result)
    if any(shape.obstacle == "trending" for shape in summary.shapes.values()):
        return "Cannot tell, since series that trend explain each other by chance."
    if summary.std_errors is None:
        return _by_size(rows)
    leaders = [row for row in rows if _has_own_evidence(result, row)]
    leaders.sort(key=lambda row: _chance_share(result, row) - round(_share(row), 12))
    leaders = leaders[:MOST_NAMED]
    if not leaders:
        return _no_leader(result, rows)
    if len(rows) == 1:
        return f"{leaders[0].variable} is the only variable."
    return " ".join([_ranking(result, leaders), *_passed_over(result, rows, leaders)])


def _by_size(rows: list[VariableRow]) -> str:
    """For a fit without tests, which can speak only of its own predictions."""
    names = [row.variable for row in rows if row.direction not in ("none", "unknown")]
    if not names:
        return "No variable moves the predictions."
    if len(names) == 1:
        return f"{names[0]} is the only variable that moves the predictions."
    return (
        f"{names[0]}, then {joined(names[1:MOST_NAMED])}, by how much each moves the predictions."
    )


def _share(row: VariableRow) -> float:
    return (row.unique_share if row.share is None else row.share) or 0.0


def _chance_share(result: Result, row: VariableRow) -> float:
    """What so many columns of pure noise would add to R²."""
    statistics = result.summary.statistics
    freedom = statistics.get("degrees_of_freedom")
    unexplained = 1 - (statistics.get("r_squared") or 0.0)
    return (row.degrees_of_freedom or 0) * unexplained / freedom if freedom else 0.0


def _is_found(result: Result, row: VariableRow) -> bool:
    if row.p_value is not None:
        return row.p_value < 1 - result.summary.confidence
    return row.direction not in ("none", "unknown")  # in an exact fit


def _is_mostly_chance(result: Result, row: VariableRow) -> bool:
    is_category = row.variable in result.design.encoding.levels and row.level is None
    return is_category and _chance_share(result, row) > MOSTLY_CHANCE * _share(row)


def _is_stand_in(result: Result, row: VariableRow) -> bool:
    """Whether nearly all its share is also the others', and chance could give it the rest."""
    own = row.unique_share or 0.0
    columns = row.degrees_of_freedom or 1
    # In units of the noise's variance, chance gives χ²: this is about its 99.9th percentile.
    reach_of_chance = 1 + (4 + 4 * math.sqrt(2 * columns)) / columns
    return own < STAND_IN_SHARE * _share(row) and own < reach_of_chance * _chance_share(result, row)


def _has_own_evidence(result: Result, row: VariableRow) -> bool:
    is_doubtful = _is_stand_in(result, row) or _is_mostly_chance(result, row)
    return _is_found(result, row) and not is_doubtful


def _no_leader(result: Result, rows: list[VariableRow]) -> str:
    summary = result.summary
    p_value = summary.statistics.get("f_p_value")
    if all(row.p_value is None for row in rows):
        return "Cannot tell, since no variable can be tested by itself."
    if p_value is None or p_value >= 1 - summary.confidence:
        return "No variable can be said to matter."
    if len(rows) == 1:
        return f"{rows[0].variable} is the only variable."
    return "Cannot tell: the variables matter together, but none clearly adds to the others."


def _ranking(result: Result, leaders: list[VariableRow]) -> str:
    first, *others = leaders
    explained = result.summary.statistics.get("r_squared")
    if first.share is None or not explained:
        figures = [f"{row.variable} ({_share(row):.3g})" for row in leaders]
        order = f"{figures[0]}, then {joined(figures[1:])}" if others else figures[0]
        return f"{order}, ranked by unique share: what R² loses without each."
    sentence = f"{first.variable} ({percent(first.share / explained)} of what is explained)"
    rest = joined(f"{row.variable} ({percent(_share(row) / explained)})" for row in others)
    return f"{sentence}, then {rest}." if others else f"{sentence}."


def _passed_over(
    result: Result, rows: list[VariableRow], leaders: list[VariableRow]
) -> Iterator[str]:
    """Why a variable with a larger share than one of the leaders is not ahead of it."""
    inseparable = []
    overlapping = []
    has_many_levels = False
    for row in rows:
        ahead = leaders[: leaders.index(row)] if row in leaders else leaders
        if not any(_share(row) > _share(leader) + TIE for leader in ahead):
            continue
        if row.p_value is None:
            inseparable.append(row.variable)
        elif row in leaders or _is_mostly_chance(result, row):
            has_many_levels = True
        elif _share(row) > _share(leaders[0]):
            overlapping.append(row.variable)
    if len(overlapping) == 1:
        yield f"{overlapping[0]} has a larger share, but adds little to the other variables."
    elif overlapping:
        yield f"{joined(overlapping, 4)} have larger shares, but each adds little to the others."
    if inseparable:
        yield f"{joined(inseparable, 4)} may matter as much, but cannot be tested apart."
    if has_many_levels:
        yield "This allows for the share that a category gets by chance, from having many levels."
