"""Command-line arguments, made from the option classes so that both interfaces always agree."""

import argparse
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any, NoReturn

from leastwise.errors import OptionError
from leastwise.options import Options
from leastwise.support.wording import suggestion


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, **more: Any) -> None:
        layout = partial(argparse.HelpFormatter, max_help_position=34)
        super().__init__(prog, allow_abbrev=False, formatter_class=layout, **more)

    def error(self, message: str) -> NoReturn:
        mistyped = message.removeprefix("unrecognized arguments: ").split()[0]
        hint = (
            suggestion(mistyped, self._option_string_actions) if mistyped.startswith("--") else ""
        )
        raise OptionError(
            f"{message}. {hint if hint.endswith('?') else f'See {self.prog} --help.'}"
        )

    def add_table_arguments(self, options: type[Options], formula: bool = True) -> None:
        self.usage = f"%(prog)s DATA {'[FORMULA] ' * formula}[options]"
        self.add_argument(
            "data", metavar="DATA", help="a file, an http(s) address, or - for standard input"
        )
        if formula:
            self.add_argument(
                "formula", metavar="FORMULA", nargs="?", help='such as "y ~ a * b"; or use --target'
            )
        self.add_argument("--json", action="store_true", help="print the result as JSON")
        self.add_options(options)

    def add_options(self, options: type[Options]) -> None:
        """A group of flags for each class that `options` is made of."""
        for group in reversed(options.__mro__):
            own = [
                entry for entry in fields(options) if entry.name in inspect.get_annotations(group)
            ]
            section = self.add_argument_group(group.__doc__) if own else self
            for entry in own:
                about, flag = (
                    entry.metadata,
                    entry.metadata.get("flag", entry.name.replace("_", "-")),
                )
                if entry.default is False:
                    section.add_argument(f"--{flag}", action="store_true", help=about["help"])
                    continue
                section.add_argument(
                    f"--{flag}",
                    dest=entry.name,
                    action="append" if about.get("repeats") or about.get("append") else "store",
                    type=partial(_parsed, about.get("parse", str)),
                    metavar=about["metavar"],
                    help=about["help"]
                    + (f" (default: {entry.default})" if entry.default not in (None, ()) else ""),
                )


def _parsed(parse: Callable[[str], Any], text: str) -> Any:
    """Text that does not parse is passed on: it may be a word like "auto", and if not the option's check says why."""
    with suppress(ValueError):
        return parse(text)
    return text
