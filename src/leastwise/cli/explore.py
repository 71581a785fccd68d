"""describe a table before modelling"""

from typing import Any

from leastwise.cli.output import print_result
from leastwise.cli.parser import Parser
from leastwise.options import ExploreOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [options]"
    parser.add_data()
    parser.add_json()
    parser.add_options(ExploreOptions)


def run(data: str, json: bool, **options: Any) -> int:
    from leastwise.api.explore import explore

    explored = explore(data, **options)
    print_result(explored, as_json=json, quiet=options["quiet"])
    return 0
