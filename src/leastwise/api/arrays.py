"""The arguments of `fit(X, y)`, as a table and options that name its columns."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from leastwise.errors import DataError, OptionError
from leastwise.options import FitOptions
from leastwise.report.command import TABLE_OPTIONS
from leastwise.support.frames import Frame, is_array
from leastwise.support.wording import quoted
from leastwise.tables.names import loose
from leastwise.tables.sources.arrays import ArrayTable, as_numpy, name_of, with_target

# The options that name a column, and so may give its values instead.
ROLES = ("weights", "cluster", "group", "time", "panel")


class ArrayCall(NamedTuple):
    table: ArrayTable
    settings: FitOptions
    arrays: list[str]  # the options that were given as arrays


def array_call(X: Frame, y: Frame, options: Mapping[str, object]) -> ArrayCall:
    """One table of X, y and every option that was given as an array."""
    are_formulas = isinstance(y, list | tuple) and any("~" in str(item) for item in y[:1])
    if are_formulas or not (is_array(y) or hasattr(y, "columns")):
        raise OptionError(
            f'After the data comes one formula, such as "y ~ x", or the target\'s values, '
            f"not a {type(y).__name__}."
        )
    if options.get("target") is not None:
        raise OptionError("y is the target, so there is no other to name. Leave out target.")
    table = ArrayTable(X)
    if not table.names:
        raise DataError("X has no columns. Give it one for each feature.")
    table.features = tuple(table.names)
    if (name := name_of(y)) in table.names:
        raise DataError(
            f"X has a column {quoted(name)}, and y has that name too. "
            "Leave the target out of X, or rename y."
        )
    target = _add(table, y, "y")
    named: dict[str, object] = {"target": target}
    arrays = [role for role in ROLES if _holds_values(options.get(role), table)]
    for role in arrays:
        values = options[role]
        if role == "cluster":
            named[role] = [_add(table, way, role) for way in _ways(values)]
        else:
            named[role] = _add(table, values, role)
    for option in TABLE_OPTIONS:
        if isinstance(held_out := options.get(option), tuple):
            weights = named.get("weights", options.get("weights"))
            named[option] = with_target(
                held_out,
                names=table.features,
                target=target,
                weights=None if weights is None else str(weights),
                label=option,
            )
    return ArrayCall(table=table, settings=FitOptions.of(**{**options, **named}), arrays=arrays)


def _add(table: ArrayTable, values: Frame, argument: str) -> str:
    """Add a column under its own name if that is free, or else the argument's. Return the name."""
    taken = set(map(loose, table.names))
    name = name_of(values) or argument
    if loose(name) in taken:
        name = argument
    if loose(name) in taken:
        numbered = (f"{argument}_{number}" for number in count(2))
        name = next(each for each in numbered if loose(each) not in taken)
    table.add(name, values, argument)
    return name


def _holds_values(option: Frame, table: ArrayTable) -> bool:
    """Whether an option gives a value for each row, and not the names of columns."""
    if not isinstance(option, list | tuple):
        return is_array(option) or hasattr(option, "columns")
    if not all(isinstance(item, str | int) for item in option):
        return True
    names = set(map(str, option))
    if len(names) < len(option):  # labels repeat, and names do not
        return True
    may_be_misspelt = len(option) != table.rows and all(isinstance(item, str) for item in option)
    return not (may_be_misspelt or names.issubset(table.names))


def _ways(clusters: Frame) -> list[Frame]:
    """The labels for each way of clustering: from one array, a list of them, or their columns."""
    if isinstance(clusters, list | tuple):
        return list(clusters) if is_array(clusters[0]) else [clusters]
    if hasattr(clusters, "columns"):
        return [clusters[name] for name in getattr(clusters, "column_names", clusters.columns)]
    if len(getattr(clusters, "shape", ())) == 2:
        return list(as_numpy(clusters, "cluster").T)
    return [clusters]
