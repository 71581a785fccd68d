"""What matters most? Only a variable with evidence of its own is named as important."""

from collections.abc import Iterator

from leastwise.report.directions import SHARE_DECIMALS, in_suggested_terms, ranked
from leastwise.report.earlier_release import NOT_KNOWN, lacks_importance
from leastwise.report.leaders import is_mostly_chance, leaders, share_of
from leastwise.report.losses import r_squared_name
from leastwise.report.quantities import percent
from leastwise.results import Result, VariableRow
from leastwise.support.wording import joined

MOST_NAMED = 3
MOST_LISTED = 4  # of the variables that are passed over
TIE = 10.0**-SHARE_DECIMALS  # shares that differ by less are equal but for rounding
NONE_BY_ITSELF = "No variable can be said to matter by itself."


def importance_sentence(result: Result) -> str:
    summary = result.summary
    if lacks_importance(summary):
        return NOT_KNOWN
    rows = ranked(result)
    obstacles = {shape.obstacle for shape in summary.shapes.values()}
    if "trending" in obstacles:
        return "Cannot tell, since series that trend explain each other by chance."
    if "dynamic_bias" in obstacles:
        return "Cannot tell, since the absorbed effects bias the share of the target's own lag."
    if obstacles == {"absorbed"}:
        return "Cannot tell, since no variable varies by itself once the effects are taken out."
    if "borrowed_evidence" in obstacles:
        return (
            "Cannot tell: a product without its lower terms spreads one variable's share over "
            "all of its own. Write * in place of : to rank them."
        )
    if summary.std_errors is None:
        return _by_size(result, rows)
    named = leaders(result)[:MOST_NAMED]
    if partners := _absorbed_partners(result, rows):
        others = [row for row in rows if row not in partners]
        ranking = _full_ranking(result, others, named) if named else NONE_BY_ITSELF
        if named and len(others) == 1 and sum(row.share or 0.0 for row in partners) <= TIE:
            ranking = f"{named[0].variable} is the only variable that can be ranked."
        return f"{ranking} {_not_ranked(result, partners)}"
    if not named:
        return _no_leader(result, rows)
    if len(rows) == 1:
        return f"{named[0].variable} is the only variable."
    return _full_ranking(result, rows, named)


def _absorbed_partners(result: Result, rows: list[VariableRow]) -> list[VariableRow]:
    """The variables that the effects absorb, but whose products have estimates."""
    shapes = result.summary.shapes
    absorbed = (row for row in rows if shapes[row.variable].obstacle == "absorbed")
    return [row for row in absorbed if row.degrees_of_freedom]


def _not_ranked(result: Result, partners: list[VariableRow]) -> str:
    """Such variables have shares only for the products that they make with each other."""
    names = joined([row.variable for row in partners], MOST_LISTED)
    verb = "is" if len(partners) == 1 else "are"
    sentence = f"{names} {verb} absorbed by the effects."
    together = sum(row.share or 0.0 for row in partners)
    explained = result.summary.explained_share
    if together <= TIE or not explained:
        return sentence
    return f"{sentence} Their products have {percent(together / explained)} of the within R²."


def _full_ranking(result: Result, rows: list[VariableRow], named: list[VariableRow]) -> str:
    ranking = " ".join([_ranking(result, named), *_passed_over(result, rows, named)])
    return _with_untested(result, rows, named, ranking)


def _by_size(result: Result, rows: list[VariableRow]) -> str:
    """For a fit without tests, which can speak only of its own predictions."""
    shapes = result.summary.shapes
    moving = [
        row.variable
        for row in rows
        if row.direction != "none" and shapes[row.variable].obstacle != "constant"
    ]
    if not moving:
        return "No variable moves the predictions."
    if len(moving) == 1:
        return f"{moving[0]} is the only variable that moves the predictions."
    sized = [name for name in moving if shapes[name].size is not None]
    unsized = joined([name for name in moving if shapes[name].size is None], MOST_LISTED)
    if len(sized) < 2:
        return f"Cannot tell, since {unsized} cannot be measured apart from the others."
    ranking = in_order(sized[:MOST_NAMED])
    caveat = f" {unsized} cannot be measured, and may matter more." if unsized else ""
    return f"{ranking}, by how much each moves the predictions.{caveat}"


def _no_leader(result: Result, rows: list[VariableRow]) -> str:
    summary = result.summary
    if all(row.p_value is None for row in rows):
        return "Cannot tell, since no variable can be tested by itself."
    if not summary.is_significant(summary.statistics.get("f_p_value")):
        if in_suggested_terms(summary):
            return "Cannot tell until the missing term is added."
        return "No variable can be said to matter."
    if len(rows) == 1:
        return f"{rows[0].variable} is the only variable."
    return "Cannot tell: the variables matter together, but none clearly adds to the others."


def _ranking(result: Result, named: list[VariableRow]) -> str:
    first, *others = named
    explained = result.summary.explained_share
    if first.share is None or not explained:
        figures = [f"{row.variable} ({share_of(row):.3g})" for row in named]
        lost = f"what {r_squared_name(result)} loses without each"
        return f"{in_order(figures)}, ranked by unique share: {lost}."
    whole = "the within R²" if result.design.absorbed else "what is explained"
    figures = [f"{first.variable} ({percent(first.share / explained)} of {whole})"]
    figures += [f"{row.variable} ({percent(share_of(row) / explained)})" for row in others]
    return f"{in_order(figures)}."


def in_order(phrases: list[str]) -> str:
    """Such as "area, then age and rooms"."""
    first, *others = phrases
    return f"{first}, then {joined(others)}" if others else first


def _outranks(row: VariableRow, named: list[VariableRow]) -> bool:
    """Whether it has a larger share than a variable that is named before it."""
    ahead = named[: named.index(row)] if row in named else named
    return any(share_of(row) > share_of(leader) + TIE for leader in ahead)


def _passed_over(
    result: Result, rows: list[VariableRow], named: list[VariableRow]
) -> Iterator[str]:
    """Why a tested variable with a larger share than one of those named is not ahead of it."""
    overlapping = []
    has_many_levels = False
    for row in rows:
        if row.p_value is None or not _outranks(row, named):
            continue
        if row in named or is_mostly_chance(result, row):
            has_many_levels = True
        elif share_of(row) > share_of(named[0]):
            overlapping.append(row.variable)
    if len(overlapping) == 1:
        yield f"{overlapping[0]} has a larger share, but adds little to the other variables."
    elif overlapping:
        names = joined(overlapping, MOST_LISTED)
        yield f"{names} have larger shares, but each adds little to the others."
    if has_many_levels:
        yield "This allows for the share that a category gets by chance, from having many levels."


def _with_untested(
    result: Result, rows: list[VariableRow], named: list[VariableRow], ranking: str
) -> str:
    """Variables with large shares but no tests come first if together they outweigh the leader."""
    untested = [row for row in rows if row.p_value is None and _outranks(row, named)]
    if not untested:
        return ranking
    names = joined([row.variable for row in untested], MOST_LISTED)
    together = sum(map(share_of, untested))
    explained = result.summary.explained_share
    if named[0].share is None or not explained or together <= share_of(named[0]):
        return f"{ranking} {names} may matter as much, but cannot be tested apart."
    verb = "has" if len(untested) == 1 else "together have"
    return (
        f"{names} {verb} {percent(together / explained)} of what is explained, but cannot be "
        f"tested apart. Of the others: {ranking}"
    )
