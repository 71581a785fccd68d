"""A saved model, or many saved fits, as the `predict` and `export` commands use them."""

from functools import partial
from typing import TYPE_CHECKING, Any

from leastwise.errors import OptionError
from leastwise.options import PredictOptions
from leastwise.saving.envelope import holds_many_fits
from leastwise.saving.model import MODEL_FILE, read_for_predicting
from leastwise.support.files import PathLike
from leastwise.support.frames import TableSource

if TYPE_CHECKING:
    from leastwise.postfit.prediction.table import Predict

NO_EXPORT_OF_FITS = (
    "A fit for each group or window cannot be exported. Write their coefficients with --output, "
    "and join them to your table by its keys; or use predict."
)


class ModelFile:
    """Unlike a loaded `Model`, it imports nothing that fits, and so starts sooner."""

    def __init__(self, path: PathLike) -> None:
        self._path = path

    def write_predictions(self, data: TableSource, **options: object) -> list[str]:
        """Write to `output`, or else to standard output. Returns notes for the user."""
        from leastwise.postfit.prediction.table import write_predictions

        return write_predictions(self._predict(), data, PredictOptions.of(**options), [self._path])

    def export(self, to: str, output: PathLike | None, dialect: str | None) -> Any:
        """As `Model.export`."""
        from leastwise.export import export

        document = MODEL_FILE.read_json(self._path)
        if holds_many_fits(document):
            raise OptionError(NO_EXPORT_OF_FITS)
        return export(read_for_predicting(self._path, document), to, output, [self._path], dialect)

    def _predict(self) -> "Predict":
        from leastwise.postfit.prediction.table import predictions

        document = MODEL_FILE.read_json(self._path)
        if not holds_many_fits(document):
            return partial(predictions, read_for_predicting(self._path, document))
        from leastwise.postfit.many.predict import predictions_by_key
        from leastwise.saving.fits import read_fits

        return partial(predictions_by_key, read_fits(self._path, document))
