"""`load`: from a saved file to a `Model`, or to `Fits`."""

from pathlib import Path
from typing import Any, TypeAlias

from leastwise.api.model import Model
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.support.files import PathLike

# Only the file says which `load` gives. With `Model | Fits`, every caller would have to check.
MaybeFits: TypeAlias = Any


def load(path: PathLike) -> Model | MaybeFits:
    """Open a model that `Model.save` wrote, in this or any earlier release.

    A file that `Fits.save` wrote gives `Fits`. For a type checker, say so with `Fits.load`.
    """
    from leastwise.saving.envelope import holds_many_fits
    from leastwise.saving.model import MODEL_FILE, read_model

    document = MODEL_FILE.read_json(path)
    provenance = Provenance(loaded_from=(Path(path).absolute(),))
    if holds_many_fits(document):
        from leastwise.api.fits import Fits
        from leastwise.saving.fits import read_fits

        return Fits(read_fits(path, document), provenance)
    return Model(DeferredResult(read_model(path, document)), provenance)
