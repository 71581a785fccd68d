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


def run(model: str, to: str, output: str | None) -> int:
    from leastwise.api.model_file import ModelFile
    from leastwise.export import SUFFIXES

    saved = ModelFile(model)
    if output is None and to == "sql":
        sql = saved.export(to, output=None)
        print(printable(sql) if sys.stdout.isatty() else sql)
        return 0
    if output is None:
        suffix = SUFFIXES.get(to, "")  # `export` refuses an unknown format, with a suggestion
        output = str(Path(model).with_suffix(suffix))
    saved.export(to, output)
    print(f"Wrote {printable(output)}.", file=sys.stderr)
    return 0
