"""fit a model to the window that ends at each row"""

from typing import Any

from leastwise.cli.output import print_result
from leastwise.cli.parser import Parser
from leastwise.options import RollingOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [FORMULA] --window N|SPAN|expanding [options]"
    parser.add_data()
    parser.add_formula()
    parser.add_json()
    parser.add_options(RollingOptions)


def run(data: str, formula: str | None, json: bool, **options: Any) -> int:
    from leastwise.api.rolling import fit_rolling

    print_result(fit_rolling(data, formula, **options), as_json=json, quiet=options["quiet"])
    return 0
