"""The ways into the pipeline: each pairs some training data with a method."""

from typing import TYPE_CHECKING

from leastwise.errors import OptionError
from leastwise.fitting.data.table import TableData
from leastwise.fitting.methods.choice import choose_method
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.pipeline import fit
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.standard_errors.refusals import check_inference
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.options import FitOptions, ModelOptions
from leastwise.support.frames import TableSource

if TYPE_CHECKING:
    from leastwise.fitting.data.moments import SavedMoments


def fit_table(
    source: TableSource, formula: str | None, options: FitOptions
) -> tuple[DeferredResult, Provenance]:
    """Fit a table by the method that the options ask for."""
    check_inference(options)
    return fit_table_by(choose_method(options, formula), source, formula, options)


def fit_table_by(
    method: Method, source: TableSource, formula: str | None, options: ModelOptions
) -> tuple[DeferredResult, Provenance]:
    """Read a table as this method needs it, and fit it."""
    data = TableData.read(source, formula, method.hold_out(options), method.anticipate)
    return fit(data, method, options)


def fit_moments(
    moments: "SavedMoments", options: ModelOptions
) -> tuple[DeferredResult, Provenance]:
    """Fit saved moments by least squares, which is all that moments can serve."""
    method = LeastSquares(options)
    if method.is_tuned and len(moments.folds) < 2:
        raise OptionError(
            "These moments have no folds to choose a strength from. "
            "Give one, or compute them with folds."
        )
    return fit(moments.as_counted(), method, options)
