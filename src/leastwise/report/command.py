"""The command, or the Python call, that repeats a run."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from leastwise.options import Options
from leastwise.support.declarations import flag_of
from leastwise.tables.sources.content import without_secrets


def repeating_command(name: str, data: Any, formula: str | None, options: Options) -> str:
    changed = {
        entry: value
        for entry in fields(options)
        if _differs(value := getattr(options, entry.name), entry.default)
    }
    tables = [
        data,
        *(value for entry, value in changed.items() if entry.name in ("validation", "test")),
    ]
    if not all(isinstance(table, str | os.PathLike) for table in tables):
        keywords = [
            f"{entry.name}={_python(value, entry.name)}" for entry, value in changed.items()
        ]
        return f"lw.{name}({', '.join([_python(data, 'frame'), *[repr(formula)] * bool(formula), *keywords])})"
    words = ["leastwise", name, _text(data), *[formula] * bool(formula)]
    for entry, value in changed.items():
        flag = flag_of(entry)
        if isinstance(value, Mapping):
            value = [f"{term}={factor}" for term, factor in value.items()]
        if not _is_list(value):
            value = [value]
        elif entry.default != ():
            value = [("/" if entry.name == "split" else ",").join(map(str, value))]
        for text in map(_text, value):
            words += (
                [flag]
                if entry.default is False
                else [f"{flag}={text}"]
                if text.startswith("-")
                else [flag, text]
            )
    return shlex.join(map(str, words))


def _differs(value: Any, default: Any) -> bool:
    return value is not default and not (
        isinstance(value, str | int | float | tuple) and value == default
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _text(value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    return without_secrets(text) if text.lower().startswith(("http://", "https://")) else text


def _python(value: Any, stand_in: str) -> str:
    if stand_in in ("frame", "validation", "test") and not isinstance(value, str | os.PathLike):
        return stand_in
    if isinstance(value, str | os.PathLike):
        return repr(_text(value))
    return repr(
        [getattr(item, "item", lambda item=item: item)() for item in value]
        if _is_list(value)
        else value
    )
