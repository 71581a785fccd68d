"""fit, explain and evaluate a model"""

from typing import Any

from leastwise.cli.arguments import Parser
from leastwise.cli.output import emit
from leastwise.options import FitOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [FORMULA] [options]"
    parser.add_argument("data", metavar="DATA", help="a file, an http(s) address, or - for standard input")
    parser.add_argument("formula", metavar="FORMULA", nargs="?", help='such as "y ~ a * b + log(c)"; or use --target')
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_options(FitOptions)


def run(data: str, formula: str | None, json: bool, **options: Any) -> None:
    from leastwise.model import fit
    from leastwise.report import fit_text

    result = fit(data, formula, **options)._result
    document = result.to_dict() if json else fit_text.brief(result, with_notes=False)
    emit(document, fit_text.findings(result, "note"), options["quiet"])
