"""Which standard errors a fit gets. Their arithmetic is in `inference/sandwich`.

A kind that is asked for gives the textbook's figures. One that "auto" chooses has its tests
adjusted, so that they keep their level.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.design.dataset import Dataset
from leastwise.errors import DataError, OptionError
from leastwise.fitting.classical_doubts import (
    is_mildly_autocorrelated,
    shares_noise_within_times,
    understates_variance,
)
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Measurements
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.clustered import ClusteredSandwich, ClusterSums, Levels
from leastwise.inference.sandwich.meat import Sandwich
from leastwise.options import AfterFitOptions, ModelOptions
from leastwise.support.wording import quoted
from leastwise.tables.time_order import is_in_order

if TYPE_CHECKING:
    from leastwise.fitting.panel_noise import SharedBy
    from leastwise.inference.sandwich.serial import SerialSandwich

CLUSTERED = ("cluster", "cr3")
BY_CAUTION = ("classical", "hc3", "cluster", "cr3", "hac")  # the kinds that "auto" chooses among


class Agreed(NamedTuple):
    """The standard errors that several models are all to have."""

    kind: str | None
    shared_by: "SharedBy | None"


@dataclass(frozen=True, slots=True)
class StandardErrors:
    kind: str | None = None  # None after a penalty, or short of the optimum
    equations: EstimatingEquations | None = None
    sandwich: Sandwich | None = None  # None if the rows need not be read again
    lags: int | None = None
    cluster_column: str | None = None
    also_by_time: bool = False  # whether a panel is clustered by its times as well as its units
    shared_by: "SharedBy | None" = None  # what a panel's rows were found to share their noise with

    def settled(self, measured: Measurements | None) -> "StandardErrors":
        """With the kind that the clusters call for, now that they are known."""
        if not (measured and isinstance(measured.meat, ClusterSums)):
            return self
        if self.clusters(measured) == 1:
            raise DataError(
                f"{quoted(self.cluster_column)} makes only one cluster. "
                "Use another column, or --std-errors hc3."
            )
        return replace(self, kind=measured.meat.kind)

    def covariance(self, measured: Measurements | None) -> Covariance | None:
        """None where no degree of freedom is left to estimate the noise."""
        if self.equations is None:
            return None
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
        "hypothesis": isinstance(options, AfterFitOptions) and bool(options.hypothesis),
    }
    for name, is_given in given.items():
        if is_given and (options.penalty or options.positive):
            raise OptionError(
                f"{name} has no meaning after a penalty or --positive, "
                "which leave no standard errors."
            )
    if options.cluster and (options.std_errors not in ("auto", *CLUSTERED) or given["lags"]):
        raise OptionError(
            "--cluster gives clustered standard errors. "
            "Leave out --lags, and any --std-errors but cluster or cr3."
        )
    if options.std_errors in CLUSTERED and not (options.cluster or options.group or options.panel):
        raise OptionError("Clustered standard errors need the clusters. Use --cluster COL.")
    if (options.std_errors == "hac" or given["lags"]) and options.panel and not options.time:
        raise OptionError(
            "HAC standard errors need --time in a panel, whose rows are not one series. "
            "Name that column, or leave the errors clustered by --panel."
        )
    if given["lags"] and options.std_errors not in ("auto", "hac"):
        raise OptionError(f"--lags goes with HAC standard errors, not {options.std_errors}.")


def choose_standard_errors(
    data: TrainingData,
    estimate: Estimate,
    equations: EstimatingEquations | None,
    first_look: FirstLook | None,
    options: ModelOptions,
    agreed: Agreed | None = None,
) -> StandardErrors:
    """Those that were asked for, or else those `agreed` with other models or called for here."""
    if equations is None:
        return StandardErrors()
    if first_look is None or data.dataset is None:  # the other kinds need the rows
        return StandardErrors("classical", equations)
    is_automatic = options.std_errors == "auto"
    kind: str = options.std_errors
    column = data.dataset.specification.roles.clustering
    shared_by = None
    if is_automatic:
        if agreed:
            shared_by = agreed.shared_by
        else:
            shared_by = _shared_in_panel(estimate, equations, first_look, options)
        if shared_by == "times":
            column = None
        if agreed and agreed.kind:
            kind = agreed.kind
        else:
            kind = _automatic_kind(estimate, equations, first_look, options, column)
    if kind == "classical" or equations.classical is None:
        return StandardErrors(kind, equations, shared_by=shared_by)
    if kind in CLUSTERED:
        return StandardErrors(
            kind=kind,
            equations=equations,
            sandwich=_clustered_sandwich(estimate, options, kind, also_by_time=shared_by == "both"),
            shared_by=shared_by,
            cluster_column=column or data.splitter.time,
            also_by_time=shared_by == "both",
        )
    if kind == "hac":
        serial = _serial_sandwich(data.dataset, estimate, first_look, options)
        return StandardErrors(kind, equations, serial, lags=serial.lags, shared_by=shared_by)
    from leastwise.inference.sandwich.heteroscedastic import HeteroscedasticSandwich

    sandwich = HeteroscedasticSandwich(kind, equations.noise_variance, adjusts_tests=is_automatic)
    return StandardErrors(kind, equations, sandwich, shared_by=shared_by)


def most_cautious(given: Sequence[StandardErrors]) -> Agreed:
    """Of the standard errors that some models were given, those that assume least about the noise.

    A panel's noise is taken to be shared in every way that any of the models found.
    """
    kinds = (errors.kind for errors in given)
    kind = max(kinds, key=lambda kind: BY_CAUTION.index(kind) if kind in BY_CAUTION else -1)
    ways = {errors.shared_by for errors in given if errors.shared_by}
    return Agreed(kind=kind, shared_by="both" if len(ways) > 1 else next(iter(ways), None))


def _shared_in_panel(
    estimate: Estimate, equations: EstimatingEquations, first_look: FirstLook, options: ModelOptions
) -> "SharedBy | None":
    """What a panel's rows share their noise with, if nothing else names the clusters."""
    if not options.panel or options.cluster or options.group or not equations.noise_variance:
        return None
    from leastwise.fitting.panel_noise import find_shared_noise

    return find_shared_noise(estimate, first_look.residuals, first_look.autocorrelation)


def _automatic_kind(
    estimate: Estimate,
    equations: EstimatingEquations,
    first_look: FirstLook,
    options: ModelOptions,
    cluster_column: str | None,
) -> str:
    if options.lags is not None:
        return "hac"
    if cluster_column is not None:
        return "cluster"
    if not equations.noise_variance:
        return "classical"
    if first_look.clock and is_mildly_autocorrelated(
        first_look.autocorrelation, first_look.residuals
    ):
        return "hac"
    if shares_noise_within_times(first_look.residuals):
        return "cluster"
    if first_look.heteroscedasticity or understates_variance(estimate, first_look.residuals):
        return "hc3"
    return "classical"


def _clustered_sandwich(
    estimate: Estimate, options: ModelOptions, kind: str, *, also_by_time: bool
) -> Sandwich:
    one_way = ClusteredSandwich(
        options.std_errors, _levels(estimate), needs_jackknife=kind == "cr3"
    )
    if not also_by_time:
        return one_way
    from leastwise.inference.sandwich.units_and_times import UnitsAndTimesSandwich

    return UnitsAndTimesSandwich(one_way)


def _levels(estimate: Estimate) -> Levels:
    encoding = estimate.design.encoding
    term_of_column = {
        column: position
        for position, term in enumerate(encoding.terms)
        if not encoding.numeric_factors(term)
        for column in encoding.term_columns[position]
    }
    columns = list(term_of_column)
    assert isinstance(estimate.all_moments, DenseMoments)
    return Levels(
        columns=columns,
        terms=np.array(list(term_of_column.values()), np.intp),
        cross=rounded(estimate.all_moments.cross)[np.ix_(columns, columns)],
    )


def _serial_sandwich(
    dataset: Dataset, estimate: Estimate, first_look: FirstLook, options: ModelOptions
) -> "SerialSandwich":
    """Without a time column, the order of the rows is taken to be that of time."""
    from leastwise.inference.sandwich.serial import (
        SerialSandwich,
        fixed_b_freedom,
        lags_for_tests,
        textbook_lags,
    )

    time = dataset.splitter.time
    is_sorted = time is None or is_in_order(dataset.scan, dataset.reader, time)
    rows = estimate.moments.rows
    periods = min(dataset.splitter.periods or rows, rows)
    autocorrelation = first_look.autocorrelation.value
    if options.lags is None and options.std_errors == "auto":
        lags = lags_for_tests(periods, autocorrelation)
        return SerialSandwich(lags, is_sorted, adjusted_freedom=fixed_b_freedom(periods, lags))
    lags = textbook_lags(periods, autocorrelation) if options.lags is None else options.lags
    most_freedom = max(1, periods - 1) if periods < rows else math.inf
    return SerialSandwich(min(lags, rows), is_sorted, most_freedom=most_freedom)
