"""predict new rows from a saved model"""

from typing import Any

from leastwise.cli.output import emit
from leastwise.cli.parser import Parser
from leastwise.options import PredictOptions
from leastwise.report.document import Paragraph


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    parser.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
    parser.add_argument(
        "data", metavar="DATA", help="a file, an http(s) address, or - for standard input"
    )
    parser.add_options(PredictOptions)


def run(model: str, data: str, **options: Any) -> None:
    from leastwise.postfit.predict import write_predictions
    from leastwise.saving.model import read_model

    notes = write_predictions(read_model(model), data, PredictOptions.of(**options), [model])
    emit([], [Paragraph(note, "note") for note in notes], options["quiet"])
