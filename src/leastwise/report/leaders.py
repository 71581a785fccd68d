"""Which variables may be named as important: those with evidence of their own."""

import numpy as np
from scipy import special

from leastwise.report.directions import SHARE_DECIMALS, ranked
from leastwise.results import Result, VariableRow

STAND_IN_SHARE = 0.1  # of a variable's share: the most that a stand-in has to itself
STAND_IN_LEVEL = 0.001  # of the test that what it has to itself is more than chance
MOSTLY_CHANCE = 0.5  # of a category's share


def leaders(result: Result) -> list[VariableRow]:
    """In order of share, less what chance would give so many columns."""
    rows = [row for row in ranked(result) if _has_own_evidence(result, row)]

    def beyond_chance(row: VariableRow) -> float:
        return round(share_of(row), SHARE_DECIMALS) - _chance_share(result, row)

    return sorted(rows, key=beyond_chance, reverse=True)


def share_of(row: VariableRow) -> float:
    """Its share of R² or, where those are too costly, its unique share."""
    return (row.unique_share if row.share is None else row.share) or 0.0


def is_mostly_chance(result: Result, row: VariableRow) -> bool:
    """Whether a category owes most of its share to the number of its levels."""
    is_category = row.variable in result.encoding.levels and row.level is None
    return is_category and _chance_share(result, row) > MOSTLY_CHANCE * share_of(row)


def _has_own_evidence(result: Result, row: VariableRow) -> bool:
    is_doubtful = _is_stand_in(result, row) or is_mostly_chance(result, row)
    is_absorbed = result.summary.shapes[row.variable].obstacle == "absorbed"
    return _is_found(result, row) and not (is_doubtful or is_absorbed)


def _is_found(result: Result, row: VariableRow) -> bool:
    if row.p_value is not None:
        return result.summary.is_significant(row.p_value)
    return row.direction not in ("none", "unknown")  # in an exact fit


def _is_stand_in(result: Result, row: VariableRow) -> bool:
    """Whether nearly all its share is also the others', and chance could give it the rest."""
    own = row.unique_share or 0.0
    if _is_of_a_quantile(result):  # it has no unique shares, but F is their ratio to chance's
        own = _chance_share(result, row) * (row.f_value or 0.0)
    columns = row.degrees_of_freedom or 1
    # What noise adds to the explained sum of squares is χ², in units of its variance.
    reach_of_chance = _chance_share(result, row) * special.chdtri(columns, STAND_IN_LEVEL) / columns
    return bool(own < STAND_IN_SHARE * share_of(row) and own < reach_of_chance)


def _is_of_a_quantile(result: Result) -> bool:
    return result.summary.statistics.get("r_squared_kind") == "quantile"


def _chance_share(result: Result, row: VariableRow) -> float:
    """What so many columns of pure noise would add to R², on average."""
    statistics = result.summary.statistics
    if _is_of_a_quantile(result):  # wild targets shrink R¹, but its ratio to chance's is still F
        slopes = np.count_nonzero(result.slopes)
        times_chance = (statistics.get("f_value") or 0.0) * slopes
        per_column = (result.summary.explained_share or 0.0) / times_chance if times_chance else 0.0
        return float((row.degrees_of_freedom or 0) * per_column)
    freedom = statistics.get("degrees_of_freedom")
    unexplained = 1 - (result.summary.explained_share or 0.0)
    return (row.degrees_of_freedom or 0) * unexplained / freedom if freedom else 0.0
