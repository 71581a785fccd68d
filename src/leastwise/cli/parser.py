"""Command-line arguments, made from the option classes so that both interfaces always agree."""

import argparse
import inspect
from collections.abc import Callable, Container
from dataclasses import Field, fields
from functools import partial
from typing import Any, NoReturn

from leastwise.errors import OptionError
from leastwise.options import Options
from leastwise.support.declarations import declaration_of, flag_of
from leastwise.support.wording import quoted, suggestion

HELP_COLUMN = 34  # leaves room for most flags and their help on one line


class _StoreOnce(argparse.Action):
    """Keeps a flag's one value. Given two, argparse would quietly keep the last."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        flag: str | None = None,
    ) -> None:
        earlier = getattr(namespace, self.dest, None)
        if flag and earlier not in (None, value):
            raise OptionError(
                f"{flag} takes one value, but was given {quoted(earlier)} and {quoted(value)}. "
                "Keep one."
            )
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    """A parser that knows the arguments which commands share, and raises `OptionError`."""

    def __init__(self, prog: str, **settings: Any) -> None:
        layout = partial(argparse.HelpFormatter, max_help_position=HELP_COLUMN)
        super().__init__(prog, allow_abbrev=False, formatter_class=layout, **settings)
        self.register("action", None, _StoreOnce)  # for any argument that names no action

    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}. {self._hint(message)}")

    def add_model(self) -> None:
        self.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")

    def add_data(self) -> None:
        self.add_argument(
            "data", metavar="DATA", help="a file, an http(s) address, or - for standard input"
        )

    def add_formula(self) -> None:
        self.add_argument(
            "formula", metavar="FORMULA", nargs="?", help='such as "y ~ a * b"; or use --target'
        )

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print the result as JSON")

    def add_options(self, options: type[Options], without: Container[str] = ()) -> None:
        """Add a section of flags for each group that `options` is made of."""
        for group in reversed(options.__mro__):
            declared_here = inspect.get_annotations(group)
            entries = [entry for entry in fields(options) if entry.name in declared_here]
            entries = [entry for entry in entries if entry.name not in without]
            if not entries:
                continue
            section = self.add_argument_group(group.__doc__)
            for entry in entries:
                _add_flag(section, entry)

    def _hint(self, message: str) -> str:
        """The flag that was probably meant or, failing that, where to look."""
        mistyped, _, _ = message.removeprefix("unrecognized arguments: ").partition(" ")
        if mistyped.startswith("--"):
            guess = suggestion(mistyped, self._option_string_actions)
            if guess.endswith("?"):  # and not a list of every flag
                return guess
        return f"See {self.prog} --help."


def _add_flag(section: argparse._ArgumentGroup, entry: Field[Any]) -> None:
    declaration = declaration_of(entry)
    if entry.default is False:
        section.add_argument(flag_of(entry), action="store_true", help=declaration.help)
        return
    help_text = declaration.help
    if entry.default not in (None, ()):
        help_text += f" (default: {entry.default})"
    section.add_argument(
        flag_of(entry),
        dest=entry.name,
        action="append" if declaration.repeats else _StoreOnce,
        type=partial(_parsed, declaration.parse),
        metavar=declaration.metavar,
        help=help_text,
    )


def _parsed(parse: Callable[[str], object], text: str) -> object:
    try:
        return parse(text)
    except ValueError:
        return text  # it may be a word like "auto", and if not the option's check says why
