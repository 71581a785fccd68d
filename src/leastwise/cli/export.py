"""write a saved model as SQL, ONNX, PyTorch or Keras"""

import sys
from pathlib import Path
from typing import get_args

from leastwise.cli.parser import Parser
from leastwise.options import ExportFormat
from leastwise.report.document import printable


def add_arguments(parser: Parser) -> None:
    parser.add_model()
    parser.add_argument("--to", required=True, metavar="|".join(get_args(ExportFormat)))
    parser.add_argument(
        "--output", metavar="FILE", help="(default: standard output for sql, else beside the model)"
    )
    parser.add_argument(
        "--dialect",
        metavar="NAME",
        help="for sql: sqlite, duckdb, postgres, mysql, or another that sqlglot knows",
    )


def run(model: str, to: str, output: str | None, dialect: str | None) -> int:
    from leastwise.api.model_file import ModelFile
    from leastwise.export import SUFFIXES

    saved = ModelFile(model)
    if output is None and to == "sql":
        _print_sql(saved.export(to, output=None, dialect=dialect))
        return 0
    if output is None:
        suffix = SUFFIXES.get(to, "")  # `export` refuses an unknown format, with a suggestion
        output = str(Path(model).with_suffix(suffix))
    saved.export(to, output, dialect)
    print(f"Wrote {printable(output)}.", file=sys.stderr)
    return 0


def _print_sql(sql: str) -> None:
    """In UTF-8 and with its own line ends, as in a file: an altered level would match no row."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    print(printable(sql) if sys.stdout.isatty() else sql)
