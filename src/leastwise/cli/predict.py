"""predict new rows from a saved model"""

from leastwise.cli.output import print_notes
from leastwise.cli.parser import Parser
from leastwise.options import PredictOptions
from leastwise.report.document import Paragraph


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    parser.add_model()
    parser.add_data()
    parser.add_options(PredictOptions)


def run(model: str, data: str, **options: object) -> int:
    from leastwise.api.model_file import ModelFile

    notes = ModelFile(model).write_predictions(data, **options)
    if not options["quiet"]:
        print_notes([Paragraph(text=note, style="note") for note in notes])
    return 0
