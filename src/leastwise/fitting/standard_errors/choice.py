"""Which standard errors a fit gets. Their arithmetic is in `inference/sandwich`.

A kind that is asked for gives the textbook's figures. One that "auto" chooses has its tests
adjusted, so that they keep their level.
"""

from leastwise.design.dataset import Dataset
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.standard_errors.classical_doubts import (
    is_mildly_autocorrelated,
    shares_noise_within_times,
)
from leastwise.fitting.standard_errors.least_squares import LeastSquaresRules
from leastwise.fitting.standard_errors.records import Agreed, StandardErrors
from leastwise.fitting.standard_errors.sandwiches import with_sandwich
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.options import ModelOptions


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
    dataset = data.dataset
    rules = _rules_for(estimate, equations, first_look)
    in_time = rules.look_in_time()
    choice = Agreed(kind=options.std_errors, shared_by=None, units=())
    if options.std_errors == "auto":
        choice = agreed or _panel_structure(dataset, estimate, equations, in_time, options)
    columns = _named_clusters(dataset) or choice.units
    if choice.shared_by == "times":
        columns = ()
    kind = (
        choice.kind
        or _kind_for_related_rows(equations, in_time, options, bool(columns))
        or (rules.kind_for_independent_rows() if equations.noise_variance else "classical")
    )
    chosen = StandardErrors(kind, equations, shared_by=choice.shared_by, units=choice.units)
    is_automatic = options.std_errors == "auto" and options.lags is None
    chosen = rules.completed(chosen, is_automatic=is_automatic)
    has_meat = chosen.sandwiched is not None and chosen.sandwiched.meat is not None
    if kind == "classical" or equations.classical is None or has_meat:
        return chosen
    return with_sandwich(chosen, dataset, estimate, in_time, columns, options)


def _rules_for(
    estimate: Estimate, equations: EstimatingEquations, first_look: FirstLook
) -> LeastSquaresRules:
    if estimate.loss is None:
        return LeastSquaresRules(estimate, equations, first_look)
    from leastwise.fitting.standard_errors.by_loss import LossRules

    return LossRules(estimate, equations, first_look)


def _named_clusters(dataset: Dataset) -> tuple[str, ...]:
    roles = dataset.specification.roles
    return roles.clusters or ((roles.clustering,) if roles.clustering else ())


def _panel_structure(
    dataset: Dataset,
    estimate: Estimate,
    equations: EstimatingEquations,
    first_look: FirstLook,
    options: ModelOptions,
) -> Agreed:
    """What a panel's rows share their noise with, if nothing else names the clusters."""
    found = Agreed(kind=None, shared_by=None, units=())
    if options.cluster or options.group or not equations.noise_variance:
        return found
    residuals = first_look.residuals
    if options.panel:
        from leastwise.fitting.standard_errors.panel_noise import find_shared_noise

        shared_by = find_shared_noise(estimate, residuals, first_look.autocorrelation)
        return found._replace(shared_by=shared_by)
    if dataset.absorption is None or options.lags is not None:
        return found
    from leastwise.fitting.within.units import absorbed_units

    units = absorbed_units(
        dataset.absorption.panel,
        dataset.splitter.time,
        is_autocorrelated=first_look.autocorrelation.is_marked,
    )
    if not units:
        return found
    is_by_time_too = shares_noise_within_times(residuals)
    return found._replace(shared_by="both" if is_by_time_too else "units", units=units)


def _kind_for_related_rows(
    equations: EstimatingEquations,
    first_look: FirstLook,
    options: ModelOptions,
    has_clusters: bool,
) -> str | None:
    """What "auto" chooses, or None if the rows' noise seems independent."""
    if options.lags is not None:
        return "hac"
    if has_clusters:
        return "cluster"
    if not equations.noise_variance:
        return None
    residuals = first_look.residuals
    if first_look.clock and is_mildly_autocorrelated(first_look.autocorrelation, residuals):
        return "hac"
    if shares_noise_within_times(residuals):
        return "cluster"
    return None
