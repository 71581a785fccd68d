"""fit, explain and evaluate a model"""

import warnings
from typing import Any

from leastwise.cli.output import exit_status, print_json, print_result
from leastwise.cli.parser import Parser
from leastwise.errors import DivergenceError, NotConvergedWarning
from leastwise.options import FitOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [FORMULA] [options]"
    parser.add_data()
    parser.add_formula()
    parser.add_json()
    parser.add_options(FitOptions)


def run(data: str, formula: str | None, json: bool, **options: Any) -> int:
    from leastwise.api.one_fit import fit

    try:
        # A warning would repeat what the output says.
        with warnings.catch_warnings(category=NotConvergedWarning, action="ignore"):
            model = fit(data, formula, **options)
    except DivergenceError as error:
        if json:
            print_json({"descent": error.descent})
        raise
    print_result(model, as_json=json, quiet=options["quiet"])
    return exit_status(model.findings)
