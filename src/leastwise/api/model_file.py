"""A saved model, as the `predict` and `export` commands use it."""

from typing import Any

from leastwise.options import PredictOptions
from leastwise.saving.model import read_for_predicting
from leastwise.support.files import PathLike
from leastwise.support.frames import TableSource


class ModelFile:
    """Unlike a loaded `Model`, it imports nothing that fits, and so starts sooner."""

    def __init__(self, path: PathLike) -> None:
        self._result = read_for_predicting(path)
        self._inputs = [path]

    def write_predictions(self, data: TableSource, **options: object) -> list[str]:
        """Write to `output`, or else to standard output. Returns notes for the user."""
        from leastwise.postfit.predict import write_predictions

        return write_predictions(self._result, data, PredictOptions.of(**options), self._inputs)

    def export(self, to: str, output: PathLike | None, dialect: str | None) -> Any:
        """As `Model.export`."""
        from leastwise.export import export

        return export(self._result, to, output, self._inputs, dialect)
