"""fit, explain and evaluate a model"""

import warnings
from typing import Any

from leastwise.cli.output import emit, present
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
    from leastwise.api.model import fit

    try:
        with warnings.catch_warnings(
            category=NotConvergedWarning, action="ignore"
        ):  # the output says so
            model = fit(data, formula, **options)
    except DivergenceError as error:
        if json:
            emit({"descent": error.descent}, [], quiet=True)
        raise
    present(model, json, options["quiet"])
    return (
        DivergenceError.exit_status
        if any(finding.kind == "not_converged" for finding in model.findings)
        else 0
    )
