"""The kinds of option. Each function here makes a dataclass field that carries a `Declaration`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import Field, dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, get_args

from leastwise.errors import OptionError
from leastwise.support.arguments import check_choice, check_number, check_whole, without_numpy
from leastwise.support.frames import TableSource, reopenable

T = TypeVar("T")

# Both take an option's name and a caller's value, and raise OptionError if the value is invalid.
Check = Callable[[str, Any], None]
Accept = Callable[[str, Any], object]  # returns the value to keep


def _as_given(name: str, value: object) -> object:
    return value


@dataclass(frozen=True, slots=True, kw_only=True)
class Declaration:
    """How an option is checked, and how the command line shows and reads it."""

    help: str
    accept: Accept = _as_given
    words: tuple[str, ...] = ()  # its choices, or what may stand in place of a number
    metavar: str = ""  # stands for the value in `--help`
    parse: Callable[[str], object] = str  # reads the command line's text
    flag: str | None = None  # where it is not the option's name, with hyphens
    repeats: bool = False  # whether the flag may be given several times


def declaration_of(entry: Field[Any]) -> Declaration:
    return entry.metadata["declaration"]


def flag_of(entry: Field[Any]) -> str:
    """The option's spelling on the command line, such as "--std-errors"."""
    flag = declaration_of(entry).flag or entry.name.replace("_", "-")
    return f"--{flag}"


def switch(help: str) -> bool:
    """An option that is off unless it is given."""
    return _declare(False, Declaration(help=help, accept=_on_or_off))


def option(default: T, help: str, *, metavar: str) -> T:
    """A value that is checked where it is used, such as a path."""
    return _declare(default, Declaration(help=help, metavar=metavar))


def table(help: str) -> TableSource | None:
    """A table besides the data. A fit opens it more than once, so a stream's rows are kept."""

    def accept(name: str, value: object) -> object:
        return reopenable(value)

    return _declare(None, Declaration(help=help, accept=accept, metavar="FILE"))


def count_or_span(default: T, help: str, *, metavar: str) -> T:
    """A number, or a length of time, which is kept as the command line would write it."""
    return _declare(default, Declaration(help=help, accept=_plain_span, metavar=metavar))


def column(help: str) -> str | None:
    """The name of one column."""
    return _declare(None, Declaration(help=help, accept=_one_name, metavar="COL"))


def repeated(help: str, *, flag: str, metavar: str = "COL") -> tuple[str, ...]:
    """Any number of names: a list in Python, and a flag for each on the command line."""
    return _declare(
        (), Declaration(help=help, accept=_names, metavar=metavar, flag=flag, repeats=True)
    )


def grouping(help: str, *, flag: str) -> tuple[str, ...]:
    """The names of columns that group the rows. Other libraries take their values instead."""
    return _declare(
        (), Declaration(help=help, accept=_group_names, metavar="COL", flag=flag, repeats=True)
    )


def pairs(help: str, *, flag: str, metavar: str) -> tuple[str, ...]:
    """A value for each of some names: a dict in Python, and NAME=VALUE on the command line."""
    return _declare((), Declaration(help=help, metavar=metavar, flag=flag, repeats=True))


def choice(default: T, help: str, *, among: object) -> T:
    """One of the words of the Literal type `among`."""
    words = get_args(among)
    accept = _checked_by(partial(check_choice, choices=words))
    return _declare(
        default, Declaration(help=help, accept=accept, words=words, metavar="|".join(words))
    )


def several(single: Declaration, help: str) -> tuple[T, ...]:
    """Any number of another option's values: a list in Python, and a flag for each."""

    def accept(name: str, value: object) -> tuple[object, ...]:
        values: Iterable[object] = [value]
        is_single = isinstance(value, str) or getattr(value, "ndim", None) == 0
        if isinstance(value, Iterable) and not is_single:
            values = value
        return tuple(dict.fromkeys(single.accept(name, each) for each in values))

    return _declare((), replace(single, help=help, accept=accept, repeats=True))


def whole(default: T, help: str, *, low: int, high: float = math.inf, unless: object = None) -> T:
    """A whole number from `low` to `high`, or a word of the Literal type `unless`."""
    check = partial(check_whole, low=low, high=high)
    return _declare(default, _numeric(help, check, get_args(unless), symbol="N", parse=int))


def number(
    default: T,
    help: str,
    *,
    low: float,
    high: float = math.inf,
    ends: str = "[)",
    unless: object = None,
) -> T:
    """A number between `low` and `high`, or a word of the Literal type `unless`.

    `ends` says, in interval notation, whether each limit is itself allowed.
    """
    check = partial(check_number, low=low, high=high, ends=ends)
    return _declare(default, _numeric(help, check, get_args(unless), symbol="X", parse=float))


def _declare(default: T, declaration: Declaration) -> T:
    return field(default=default, metadata={"declaration": declaration})


def _numeric(
    help: str, check: Check, words: tuple[str, ...], *, symbol: str, parse: Callable[[str], object]
) -> Declaration:
    exception = f", unless {' or '.join(words)}," if words else ""

    def accept(name: str, value: object) -> object:
        is_word = isinstance(value, str) and value in words
        if not is_word:
            check(name + exception, value)
        return without_numpy(value)

    metavar = "|".join([symbol, *words])
    return Declaration(help=help, accept=accept, words=words, metavar=metavar, parse=parse)


def _checked_by(check: Check) -> Accept:
    def accept(name: str, value: object) -> object:
        check(name, value)
        return value

    return accept


def _on_or_off(name: str, value: object) -> bool:
    """Any text would count as true, "no" included, so only truth values, 0 and 1 will do."""
    plain = without_numpy(value)
    if not isinstance(plain, int) or plain not in (0, 1):
        raise OptionError(f"{name} must be True or False, not {value!r}.")
    return bool(plain)


def _plain_span(name: str, value: object) -> object:
    if type(value).__name__ == "timedelta64":  # as Python's own, it might be a bare number
        return str(value)
    if not isinstance(value, timedelta):
        return without_numpy(value)
    if value % timedelta(days=1):
        return f"{value.total_seconds():f}".rstrip("0").removesuffix(".") + "s"
    return f"{value.days}d"


def _one_name(name: str, value: object) -> str:
    value = without_numpy(value)
    if not isinstance(value, str | int):
        raise OptionError(f"{name} must be the name of one column, not a {type(value).__name__}.")
    return str(value)


def _names(name: str, value: object) -> tuple[str, ...]:
    value = without_numpy(value)
    if isinstance(value, str | int | float):
        return (str(value),)
    if not isinstance(value, Iterable):
        raise OptionError(f"{name} must be text or a list of texts, not a {type(value).__name__}.")
    return tuple(map(str, value))


def _group_names(name: str, value: object) -> tuple[str, ...]:
    value = without_numpy(value)
    if isinstance(value, Iterable) and _holds_cells(value):
        raise OptionError(
            f"{name} takes a column's name, not its values. Give the name as text, after adding "
            "the column to the table if it is not there."
        )
    return _names(name, value)


def _holds_cells(value: Iterable[object]) -> bool:
    """Whether it is a column, or a list with one in it. An array of names has no repeats."""
    if isinstance(value, list | tuple):
        return any(getattr(one, "shape", ()) for one in value)
    if not hasattr(value, "dtype"):
        return False
    cells = list(map(str, value))
    return len(set(cells)) < len(cells)
