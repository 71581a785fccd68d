"""fit a model to each group of rows"""

from typing import Any

from leastwise.cli.output import print_result
from leastwise.cli.parser import Parser
from leastwise.options import ManyOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [FORMULA] --by COL [options]"
    parser.add_data()
    parser.add_formula()
    parser.add_json()
    parser.add_options(ManyOptions)


def run(data: str, formula: str | None, json: bool, **options: Any) -> int:
    from leastwise.api.groups import fit_groups

    print_result(fit_groups(data, formula, **options), as_json=json, quiet=options["quiet"])
    return 0
