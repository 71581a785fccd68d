"""write a saved model as SQL, ONNX, PyTorch or Keras"""

import sys
from pathlib import Path

from leastwise.cli.parser import Parser
from leastwise.report.document import printable


def add_arguments(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
    parser.add_argument("--to", required=True, metavar="sql|onnx|torch|keras")
    parser.add_argument(
        "--output", metavar="FILE", help="(default: standard output for sql, else beside the model)"
    )


def run(model: str, to: str, output: str | None) -> None:
    from leastwise.export import SUFFIXES, export
    from leastwise.saving.model import read_model

    result = read_model(model)
    if output is None and to != "sql":
        output = str(Path(model).with_suffix(SUFFIXES.get(to, "")))
    exported = export(result, to, output, [model])
    if output is None:
        print(printable(exported) if sys.stdout.isatty() else exported)
    else:
        print(f"Wrote {printable(output)}.", file=sys.stderr)
