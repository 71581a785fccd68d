"""describe a table before modelling"""

from typing import Any

from leastwise.cli.output import present
from leastwise.cli.parser import Parser
from leastwise.options import ExploreOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [options]"
    parser.add_data()
    parser.add_json()
    parser.add_options(ExploreOptions)


def run(data: str, json: bool, **options: Any) -> None:
    from leastwise.api.explore import explore

    present(explore(data, **options), json, options["quiet"])
