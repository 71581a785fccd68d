"""The variables that a caller names, and the values at which it holds them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from itertools import product
from numbers import Real
from typing import cast

import polars as pl

from leastwise.design.levels import find_level
from leastwise.design.model_matrix import Design
from leastwise.design.terms import columns_of
from leastwise.errors import OptionError
from leastwise.results import Result
from leastwise.support.arguments import without_numpy
from leastwise.support.wording import quoted, suggestion
from leastwise.tables.cells.dates import native_days
from leastwise.tables.names import loose

MOST_ESTIMATES = 10_000  # rows of a result: all the pairs of 141 levels
MOST_CELLS = 30_000_000  # those rows times the model matrix's columns, which are held at once

Names = str | Sequence[str]
At = Mapping[str, object]  # for each variable, a value or several
Axes = dict[str, tuple[float, ...]]  # for each variable, some numbers or the codes of some levels
Setting = dict[str, float]  # one of those for each


def listed_names(option: str, names: Names | None) -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    if isinstance(names, str):
        return [names]
    if isinstance(names, Iterable) and all(isinstance(name, str) for name in names):
        return list(names)
    raise OptionError(f"{option} takes a column's name or a list of names, not {quoted(names)}.")


def matching_name(name: str, known: Iterable[str]) -> str | None:
    """An exact match, or else the only one that differs in spacing or letter case."""
    wanted = loose(name).replace(" ", "")  # as in lag(x,2)
    matches = [each for each in known if loose(each).replace(" ", "") == wanted]
    if name in matches:
        return name
    return matches[0] if len(matches) == 1 else None


def find_variable(design: Design, name: object) -> str:
    """The model's own spelling of one of its variables."""
    variables = design.encoding.variables
    if not isinstance(name, str):
        raise OptionError(f"Name one of the model's variables, not {quoted(name)}.")
    if found := matching_name(name, variables):
        return found
    if found := matching_name(name, [column for key in design.absorbed for column in key]):
        raise OptionError(
            f"{quoted(found)} is absorbed, so its effects have no tests or averages. "
            "They are in model.fixed_effects. To compare its levels, write it before the |."
        )
    hint = suggestion(name, variables) if variables else "It has only an intercept."
    raise OptionError(f"The model has no variable {quoted(name)}. {hint}")


def refuse_absorbed_partner(result: Result, variable: str) -> None:
    """Refuse a variable that is only in products, if the absorbed effects hold its own effect."""
    encoding = result.encoding
    terms = (encoding.terms[at] for at in encoding.variables[variable])
    shape = result.summary.shapes.get(variable)
    is_absorbed = shape is not None and shape.obstacle == "absorbed"
    if is_absorbed and all(columns_of(term) != [variable] for term in terms):
        raise OptionError(
            f"The fixed effects absorb {quoted(variable)}, so it has no effect of its own. "
            "The coefficients of its products say how a gap changes: use test or estimate on them."
        )


def refuse_repeats(names: Sequence[str], where: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise OptionError(f"{quoted(name)} is named twice {where}. Name it once.")


def chosen_values(design: Design, at: At | None) -> Axes:
    """`at`, checked, in the model's own names and units."""
    if at is None:
        return {}
    if not isinstance(at, Mapping):
        raise OptionError(f'at takes a dict such as {{"x": [1, 2]}}, not {quoted(at)}.')
    variables = [find_variable(design, name) for name in at]
    refuse_repeats(variables, "in at")
    return {
        variable: _values_of(design, variable, given)
        for variable, given in zip(variables, at.values(), strict=True)
    }


def settings_of(design: Design, axes: Axes) -> list[Setting]:
    """Every combination of the values, with the last variable changing fastest."""
    check_count(design, math.prod(map(len, axes.values())), "combinations of values")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def every_level(design: Design, category: str) -> tuple[float, ...]:
    return tuple(range(len(design.encoding.levels[category])))


def most_estimates(design: Design) -> int:
    return min(MOST_ESTIMATES, MOST_CELLS // (design.encoding.width + 1))


def check_count(design: Design, count: int, what: str) -> None:
    limit = most_estimates(design)
    if count > limit:
        raise OptionError(
            f"That would be {count:,} {what}, and the limit is {limit:,}. "
            "Choose fewer levels or values with at=."
        )


def _values_of(design: Design, variable: str, given: object) -> tuple[float, ...]:
    given = without_numpy(given)
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    values: dict[float, None] = {}
    for each in cast(Iterable[object], given) if is_several else [given]:
        values[_value_of(design, variable, each)] = None
        check_count(design, len(values), f"or more values of {quoted(variable)}")
    if not values:
        raise OptionError(f"at gives {quoted(variable)} no value. Give it one, or leave it out.")
    return tuple(values)


def _value_of(design: Design, variable: str, given: object) -> float:
    encoding = design.encoding
    if levels := encoding.levels.get(variable):
        return levels.index(find_level(variable, str(given), levels, encoding.case_sensitive))
    if design.column_types[variable].kind == "date":
        return _days(variable, given)
    number = without_numpy(given)
    if not isinstance(number, Real) or not math.isfinite(number):
        raise OptionError(f"at needs finite numbers for {quoted(variable)}, not {quoted(given)}.")
    return float(number)


def _days(variable: str, given: object) -> float:
    try:
        moment = given if isinstance(given, date) else datetime.fromisoformat(str(given))
    except ValueError:
        raise OptionError(
            f'at needs dates such as "2024-01-31" for {quoted(variable)}, not {quoted(given)}.'
        ) from None
    return float(native_days(pl.Series([moment]))[0])
