"""compare batch sizes and learning rates"""

from typing import Any

from leastwise.cli.output import print_result
from leastwise.cli.parser import Parser
from leastwise.errors import DivergenceError
from leastwise.options import SweepOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [FORMULA] [options]"
    parser.add_data()
    parser.add_formula()
    parser.add_json()
    parser.add_options(SweepOptions)


def run(data: str, formula: str | None, json: bool, **options: Any) -> int:
    from leastwise.api.sweep import sweep

    swept = sweep(data, formula, **options)
    print_result(swept, as_json=json, quiet=options["quiet"])
    return 0 if swept.best else DivergenceError.exit_status
