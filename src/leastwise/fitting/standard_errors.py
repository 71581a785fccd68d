"""Which standard errors a fit gets. Their arithmetic is in `inference/sandwich`."""

from dataclasses import dataclass

from leastwise.design.dataset import Dataset
from leastwise.errors import DataError, OptionError
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Measurements
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.clustered import ClusteredSandwich, ClusterSums
from leastwise.inference.sandwich.heteroscedastic import HeteroscedasticSandwich
from leastwise.inference.sandwich.meat import Sandwich
from leastwise.inference.sandwich.serial import SerialSandwich, automatic_lags
from leastwise.options import ModelOptions
from leastwise.support.wording import quoted
from leastwise.tables.time_order import never_decreases


@dataclass(frozen=True, slots=True)
class StandardErrors:
    kind: str | None = None  # None after a penalty, or short of the optimum
    equations: EstimatingEquations | None = None
    sandwich: Sandwich | None = None  # None if the rows need not be read again
    lags: int | None = None
    cluster_column: str | None = None

    def covariance(self, measured: Measurements | None) -> Covariance | None:
        """None where no degree of freedom is left to estimate the noise."""
        if self.equations is None:
            return None
        if self.clusters(measured) == 1:
            raise DataError(
                f"{quoted(self.cluster_column)} makes only one cluster. "
                "Use another column, or --std-errors hc3."
            )
        if measured and measured.meat and self.equations.noise_variance:
            return measured.meat.covariance(self.equations)
        return self.equations.classical

    def clusters(self, measured: Measurements | None) -> int | None:
        """How many there are, if the errors are clustered."""
        if measured and isinstance(measured.meat, ClusterSums):
            return len(measured.meat.keys)
        return None


def check_inference(options: ModelOptions) -> None:
    """Refuse options for standard errors that contradict each other, or the penalty."""
    given = {
        "std_errors": options.std_errors != "auto",
        "cluster": options.cluster is not None,
        "lags": options.lags is not None,
    }
    for name, is_given in given.items():
        if is_given and (options.penalty or options.positive):
            raise OptionError(
                f"{name} has no meaning after a penalty or --positive, "
                "which leave no standard errors."
            )
    if options.cluster and (options.std_errors not in ("auto", "cluster") or given["lags"]):
        raise OptionError(
            "--cluster gives clustered standard errors. Leave out --std-errors and --lags."
        )
    if options.std_errors == "cluster" and not (options.cluster or options.group):
        raise OptionError("Clustered standard errors need the clusters. Use --cluster COL.")
    if given["lags"] and options.std_errors not in ("auto", "hac"):
        raise OptionError(f"--lags goes with HAC standard errors, not {options.std_errors}.")


def choose_standard_errors(
    data: TrainingData,
    estimate: Estimate,
    equations: EstimatingEquations | None,
    first_look: FirstLook | None,
    options: ModelOptions,
) -> StandardErrors:
    """Those that were asked for, or else those that the sample's residuals call for."""
    if equations is None:
        return StandardErrors()
    if first_look is None or data.dataset is None:  # the other kinds need the rows
        return StandardErrors("classical", equations)
    kind = (
        _automatic_kind(first_look, options) if options.std_errors == "auto" else options.std_errors
    )
    if kind == "classical" or equations.classical is None:
        return StandardErrors(kind, equations)
    if kind == "cluster":
        column = data.dataset.rows(estimate.design.encoding).cluster
        return StandardErrors(kind, equations, ClusteredSandwich(), cluster_column=column)
    if kind == "hac":
        rows = estimate.moments.rows
        if options.lags is None:
            lags = automatic_lags(rows, first_look.autocorrelation.value)
        else:
            lags = min(options.lags, rows)
        sandwich = SerialSandwich(lags, is_sorted=_is_in_time_order(data.dataset))
        return StandardErrors(kind, equations, sandwich, lags=lags)
    return StandardErrors(kind, equations, HeteroscedasticSandwich(kind, equations.noise_variance))


def _automatic_kind(first_look: FirstLook, options: ModelOptions) -> str:
    if options.lags is not None:
        return "hac"
    if options.cluster is not None or options.group is not None:
        return "cluster"
    if first_look.clock and first_look.autocorrelation.is_marked:
        return "hac"
    return "hc3" if first_look.heteroscedasticity else "classical"


def _is_in_time_order(dataset: Dataset) -> bool:
    """Without a time column, the order of the rows is taken to be that of time."""
    time = dataset.splitter.time
    return time is None or never_decreases(dataset.scan, dataset.reader, time)
