"""fit several formulas to the same rows, and set them side by side"""

import warnings

from leastwise.cli.output import exit_status, print_json, print_notes
from leastwise.cli.parser import Parser
from leastwise.errors import NotConvergedWarning, OptionError
from leastwise.options import CompareOptions
from leastwise.report.document import remarks


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA FORMULA... [options]"
    parser.add_data()
    parser.add_argument(
        "formulas", metavar="FORMULA", nargs="+", help='such as "y ~ a" "y ~ a + b"'
    )
    parser.add_json()
    parser.add_options(CompareOptions, without=("target", "features", "no_checks"))


def run(data: str, formulas: list[str], json: bool, **options: object) -> int:
    from leastwise.api.comparison import compare_in_table, show_comparison

    settings = CompareOptions.of(**options)
    if json and settings.format and not settings.output:
        raise OptionError("--json and --format both say what to print. Keep one, or add --output.")
    with warnings.catch_warnings(category=NotConvergedWarning, action="ignore"):  # as in fit
        comparison = compare_in_table(data, formulas, settings)
    if not settings.quiet:
        print_notes(remarks(comparison.findings, "note"))
    if json:
        print_json(comparison.to_dict())
    else:
        show_comparison(comparison)
    return exit_status(comparison.findings)
