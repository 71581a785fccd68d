"""The errors that Leastwise raises. Each message gives the place, the value and the fix."""

import difflib
from collections.abc import Iterable


class LeastwiseError(Exception):
    """Base of every error that bad input can cause."""

    exit_status = 2


class DataError(LeastwiseError, ValueError):
    """The data cannot be read, or cannot be fitted as it is."""


class OptionError(LeastwiseError, ValueError):
    """An option or a formula is invalid, or contradicts another."""


class FileError(LeastwiseError, OSError):
    """A file cannot be opened or written."""


class ModelFileError(LeastwiseError, ValueError):
    """A saved model is damaged, or comes from a newer release."""


def quoted(text: object, limit: int = 60) -> str:
    """Users' text for a message: in quotes, and short."""
    text = str(text)
    return f'"{text}"' if len(text) <= limit else f'"{text[: limit - 1]}…"'


def listed(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(number: int, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name or, failing that, the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {quoted(by_folded[nearest[0]])}?"
    return f"The choices are {listed(by_folded.values(), 12)}."
