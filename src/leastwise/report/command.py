"""The command, or the Python call, that repeats a run."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, fields
from typing import NamedTuple, TypeGuard

from leastwise.options import Options
from leastwise.support.addresses import without_secrets
from leastwise.support.arguments import without_numpy
from leastwise.support.declarations import flag_of

TABLE_OPTIONS = ("validation", "test")  # these take a path or a frame, as the data does
FUNCTIONS = {"groups": "fit_groups", "rolling": "fit_rolling"}  # where not named as the command is


class _Setting(NamedTuple):
    """An option that was given something other than its default."""

    option: Field[object]
    value: object


def repeating_command(name: str, data: object, formula: str | None, options: Options) -> str:
    """A shell command if every table is a file or an address, and otherwise a Python call."""
    settings = _settings(options)
    tables = [data, *(value for option, value in settings if option.name in TABLE_OPTIONS)]
    if all(map(_is_path, tables)):
        return _shell_command(name, data, formula, settings)
    return _python_call(name, data, formula, settings)


def repeating_array_call(options: Options, arrays: Collection[str]) -> str:
    """A call of `fit` on X and y. A variable's name stands for each option among `arrays`."""
    arguments = ["X", "y"]
    for option, value in _settings(options):
        if option.name in (*arrays, *TABLE_OPTIONS) and not _is_held_out_file(option, value):
            arguments.append(f"{option.name}={option.name}")
        elif option.name != "target":
            arguments.append(f"{option.name}={_python_literal(value)}")
    return f"lw.fit({', '.join(arguments)})"


def _is_held_out_file(option: Field[object], value: object) -> bool:
    return option.name in TABLE_OPTIONS and _is_path(value)


def _settings(options: Options) -> list[_Setting]:
    settings = []
    for option in fields(options):
        value = getattr(options, option.name)
        if value is option.default:
            continue
        is_comparable = isinstance(value, str | int | float | tuple)  # an array or a frame is not
        if not (is_comparable and value == option.default):
            settings.append(_Setting(option=option, value=value))
    return settings


def _shell_command(name: str, data: object, formula: str | None, settings: list[_Setting]) -> str:
    words = ["leastwise", name, _text(data)]
    if formula:
        words.append(str(formula))
    for setting in settings:
        for value in _flag_values(setting):
            words += _flag_words(setting.option, _text(value))
    return shlex.join(words)


def _flag_values(setting: _Setting) -> Iterable[object]:
    """A value for each time that the option's flag is written."""
    option, value = setting
    if isinstance(value, Mapping):
        value = [f"{term}={factor}" for term, factor in value.items()]
    if not _is_list(value):
        return [value]
    flag_repeats = option.default == ()
    if flag_repeats:
        return value
    separator = "/" if option.name == "split" else ","
    return [separator.join(map(str, value))]


def _flag_words(option: Field[object], text: str) -> list[str]:
    flag = flag_of(option)
    is_switch = option.default is False
    if is_switch:
        return [flag]
    if text.startswith("-"):  # as a word of its own, it would pass for another flag
        return [f"{flag}={text}"]
    return [flag, text]


def _python_call(name: str, data: object, formula: str | None, settings: list[_Setting]) -> str:
    arguments = [_python_table(data, variable="frame")]
    if formula:
        arguments.append(repr(formula))
    for option, value in settings:
        if option.name in TABLE_OPTIONS:
            arguments.append(f"{option.name}={_python_table(value, variable=option.name)}")
        else:
            arguments.append(f"{option.name}={_python_literal(value)}")
    return f"lw.{FUNCTIONS.get(name, name)}({', '.join(arguments)})"


def _python_table(table: object, variable: str) -> str:
    """A path in quotes. A frame cannot be written out, so a variable's name stands for it."""
    return _python_literal(table) if _is_path(table) else variable


def _python_literal(value: object) -> str:
    if _is_path(value):
        return repr(_text(value))
    if _is_list(value):
        return repr([without_numpy(entry) for entry in value])
    return repr(value)


def _text(value: object) -> str:
    """The value as it would be typed, but an address without its secrets."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    return without_secrets(text)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_list(value: object) -> TypeGuard[Iterable[object]]:
    is_vector = getattr(value, "ndim", 0) == 1  # of any array library
    return is_vector or isinstance(value, list | tuple | range)
