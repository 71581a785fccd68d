"""compare batch sizes and learning rates"""

from typing import Any

from leastwise.cli.arguments import Parser
from leastwise.cli.output import emit
from leastwise.errors import DivergenceError
from leastwise.options import SweepOptions


def add_arguments(parser: Parser) -> None:
    parser.add_table_arguments(SweepOptions)


def run(data: str, formula: str | None, json: bool, **options: Any) -> int:
    from leastwise.report import fit_text
    from leastwise.sweeps import sweep

    swept = sweep(data, formula, **options)
    document = swept.to_dict() if json else swept._brief(with_notes=False)
    emit(document, fit_text.findings(swept._result.result, "note"), options["quiet"])
    return 0 if swept.best else DivergenceError.exit_status
