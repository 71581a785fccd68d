"""Which standard errors a fit gets. Their arithmetic is in `inference/sandwich`.

A kind that is asked for gives the textbook's figures. One that "auto" chooses has its tests
adjusted, so that they keep their level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, cast

from leastwise.core.identity import Key
from leastwise.design.dataset import Dataset
from leastwise.design.terms import key_name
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
from leastwise.fitting.sandwiches import absorbed_levels, clustered_sandwich, serial_sandwich
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.meat import Sandwich
from leastwise.options import ModelOptions
from leastwise.support.wording import joined, quoted

if TYPE_CHECKING:
    from leastwise.fitting.panel_noise import SharedBy
    from leastwise.inference.losses.equations import Sandwiched
    from leastwise.inference.sandwich.clustered import ClusterSums
    from leastwise.inference.sandwich.serial import DriscollKraayMeat
    from leastwise.inference.thin import ThinRows

CLUSTERED = ("cluster", "cr3")
SERIAL = ("hac", "driscoll-kraay")
# The kinds that "auto" chooses among.
BY_CAUTION = ("classical", "hc0", "hc1", "hc3", "cluster", "cr3", "hac")

MOST_WAYS = 3  # of clustering: each further one doubles the sums that are kept


class Agreed(NamedTuple):
    """The standard errors that several models are all to have."""

    kind: str | None
    shared_by: "SharedBy | None"
    units: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class StandardErrors:
    kind: str | None = None  # None after a penalty, or short of the optimum
    equations: EstimatingEquations | None = None
    sandwich: Sandwich | None = None  # None if the rows need not be read again
    keys: tuple[Key, ...] = ()  # the sandwich needs each row's level of these
    lags: int | None = None
    cluster_columns: tuple[str, ...] = ()  # one for each way of clustering
    shared_by: "SharedBy | None" = None  # what a panel's rows were found to share their noise with
    units: tuple[str, ...] = ()  # the absorbed columns that were taken to name its units
    # For a loss other than the square:
    sandwiched: "Sandwiched | None" = None
    thin: "ThinRows | None" = None
    obstacle: str | None = None  # why there are no errors, though there are rows to spare

    @property
    def given_kind(self) -> str | None:
        """The kind to speak of in a finding. None if there are no errors, of this kind or any."""
        return None if self.obstacle else self.kind

    @property
    def for_sandwich(self) -> EstimatingEquations | None:
        """The equations whose scores the sandwich sums, if there is one."""
        if self.sandwich is None:
            return None
        return self.sandwiched.equations if self.sandwiched else self.equations

    @property
    def choice(self) -> Agreed:
        return Agreed(kind=self.kind, shared_by=self.shared_by, units=self.units)

    def cluster_sums(self, measured: Measurements | None) -> "ClusterSums | None":
        """None unless the errors are clustered."""
        return cast("ClusterSums", measured.meat) if measured and self.cluster_columns else None

    def for_another_read(self, measured: Measurements | None) -> "StandardErrors":
        """The same ones, unless the rows must be read once more to examine some heavy clusters."""
        sums = self.cluster_sums(measured)
        if not (sums and measured and self.equations):
            return self
        meats = cast("list[ClusterSums]", [sums, *measured.auxiliary_meats])
        closer = sums.sandwich.examining(meats, self.equations.observations)
        return replace(self, sandwich=closer) if closer else self

    def settled(self, measured: Measurements | None) -> "StandardErrors":
        """With the kind or the lags that the rows call for, now that they are known."""
        if self.kind == "driscoll-kraay" and measured and measured.meat:
            return replace(self, lags=_checked_lags(cast("DriscollKraayMeat", measured.meat)))
        sums = self.cluster_sums(measured)
        if sums is None:
            return self
        _check_clusters(sums, self.cluster_columns)
        return replace(self, kind=sums.kind)

    def covariance(self, measured: Measurements | None) -> Covariance | None:
        """None where no degree of freedom is left to estimate the noise."""
        if self.equations is None:
            return None
        meat = measured.meat if measured and self.equations.noise_variance else None
        covariance = self.equations.classical
        if covariance and self.sandwiched:
            covariance = self.sandwiched.covariance(meat, covariance)
        elif meat:
            covariance = meat.covariance(self.equations)
        return replace(covariance, thin=self.thin) if covariance and self.thin else covariance

    def clusters(self, measured: Measurements | None) -> dict[str, int]:
        """How many each column makes, if the errors are clustered."""
        sums = self.cluster_sums(measured)
        return dict(zip(self.cluster_columns, map(len, sums.ways), strict=True)) if sums else {}


def _checked_lags(meat: "DriscollKraayMeat") -> int:
    if meat.periods == 1:
        raise DataError("Driscoll-Kraay standard errors need more than one time. Use --cluster.")
    if meat.lags >= meat.periods:
        raise DataError(
            f"--lags {meat.lags} is too many for {meat.periods} times. "
            f"Use at most {meat.periods - 1}."
        )
    return meat.lags


def _check_clusters(sums: "ClusterSums", columns: tuple[str, ...]) -> None:
    for column, way in zip(columns, sums.ways, strict=True):
        if len(way) == 1:
            other_kind = "hc1" if len(way.way.absorbed) > 1 else "hc3"
            raise DataError(
                f"{quoted(column)} makes only one cluster. "
                f"Use another column, or --std-errors {other_kind}."
            )
        if way.way.kind == "cr3" and not way.is_exact:
            factors = joined(sorted(quoted(key_name(key)) for key in way.crossing_factors))
            raise OptionError(
                "With several absorbed factors, cr3 needs each to be nested in the clusters, but "
                f"the levels of {factors} span those of {quoted(column)}. Use --std-errors auto "
                "or cluster, or write such a factor before the bar, in factor()."
            )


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
    in_time = first_look
    if estimate.loss:
        from leastwise.fitting.loss_errors import with_scores_in_time

        in_time = with_scores_in_time(first_look, equations)
    choice = Agreed(kind=options.std_errors, shared_by=None, units=())
    if options.std_errors == "auto":
        choice = agreed or _panel_structure(dataset, estimate, equations, in_time, options)
    columns = _named_clusters(dataset) or choice.units
    if choice.shared_by == "times":
        columns = ()
    kind = (
        choice.kind
        or _kind_for_related_rows(equations, in_time, options, bool(columns))
        or _kind_for_independent_rows(estimate, equations, first_look)
    )
    chosen = StandardErrors(kind, equations, shared_by=choice.shared_by, units=choice.units)
    if estimate.loss:
        from leastwise.fitting.loss_errors import loss_parts

        is_automatic = options.std_errors == "auto" and options.lags is None
        sandwiched, thin, obstacle = loss_parts(
            kind, equations, first_look, is_automatic=is_automatic
        )
        chosen = replace(chosen, sandwiched=sandwiched, thin=thin, obstacle=obstacle)
    has_meat = chosen.sandwiched is not None and chosen.sandwiched.meat is not None
    if kind == "classical" or equations.classical is None or has_meat:
        return chosen
    if kind in CLUSTERED:
        return _clustered(chosen, dataset, estimate, columns, options)
    if kind == "hac":
        serial = serial_sandwich(dataset, estimate, in_time, options)
        return replace(chosen, sandwich=serial, lags=serial.lags)
    if kind == "driscoll-kraay":
        from leastwise.inference.sandwich.serial import DriscollKraaySandwich

        is_absorbed = dataset.absorption is not None
        return replace(chosen, sandwich=DriscollKraaySandwich(options.lags, is_absorbed))
    return _heteroscedastic(chosen, dataset, is_automatic=options.std_errors == "auto")


def _named_clusters(dataset: Dataset) -> tuple[str, ...]:
    roles = dataset.specification.roles
    return roles.clusters or ((roles.clustering,) if roles.clustering else ())


def _clustered(
    chosen: StandardErrors,
    dataset: Dataset,
    estimate: Estimate,
    columns: tuple[str, ...],
    options: ModelOptions,
) -> StandardErrors:
    """By these columns, and by the times if there are none or the noise is shared both ways."""
    assert chosen.kind
    ways: list[Key | None] = [(column,) for column in columns]
    if not columns or (chosen.shared_by == "both" and len(columns) < MOST_WAYS):
        assert dataset.splitter.time
        ways.append(None)
        columns = (*columns, dataset.splitter.time)
    keys = dict.fromkeys([*filter(None, ways), *dataset.formula.absorbed])
    sandwich = clustered_sandwich(dataset, estimate, ways, options.std_errors, chosen.kind)
    return replace(chosen, sandwich=sandwich, keys=tuple(keys), cluster_columns=columns)


def _heteroscedastic(
    chosen: StandardErrors, dataset: Dataset, *, is_automatic: bool
) -> StandardErrors:
    """A row's leverage can be had with one absorbed factor, but not with several."""
    from leastwise.inference.sandwich.heteroscedastic import HeteroscedasticSandwich

    assert chosen.kind
    equations = chosen.sandwiched.equations if chosen.sandwiched else chosen.equations
    assert equations
    kind = chosen.kind
    absorbed = absorbed_levels(dataset)
    if kind in ("hc2", "hc3") and len(absorbed) > 1:
        if not is_automatic:
            raise OptionError(
                f"{kind} needs each row's leverage, which is not known with several absorbed "
                "factors. Use --std-errors hc1 or --cluster, or absorb only one factor."
            )
        kind = "hc1"
    sandwich = HeteroscedasticSandwich(
        kind=kind,
        noise_variance=equations.noise_variance,
        adjusts_tests=is_automatic,
        absorbed=absorbed,
    )
    keys = dataset.formula.absorbed if kind in ("hc2", "hc3") else ()
    return replace(chosen, kind=kind, sandwich=sandwich, keys=tuple(keys))


def most_cautious(given: Sequence[StandardErrors]) -> Agreed:
    """Of the standard errors that some models were given, those that assume least about the noise.

    A panel's noise is taken to be shared in every way that any of the models found.
    """
    kinds = (errors.kind for errors in given)
    kind = max(kinds, key=lambda kind: BY_CAUTION.index(kind) if kind in BY_CAUTION else -1)
    ways = {errors.shared_by for errors in given if errors.shared_by}
    units = dict.fromkeys(column for errors in given for column in errors.units)
    return Agreed(
        kind=kind,
        shared_by="both" if len(ways) > 1 else next(iter(ways), None),
        units=tuple(units)[:MOST_WAYS],
    )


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
        from leastwise.fitting.panel_noise import find_shared_noise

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
    if first_look.clock and is_mildly_autocorrelated(
        first_look.autocorrelation, first_look.residuals
    ):
        return "hac"
    if shares_noise_within_times(first_look.residuals):
        return "cluster"
    return None


def _kind_for_independent_rows(
    estimate: Estimate, equations: EstimatingEquations, first_look: FirstLook
) -> str:
    if not equations.noise_variance:
        return "classical"
    if estimate.loss:
        from leastwise.fitting.loss_errors import kind_for_independent_rows

        return kind_for_independent_rows(estimate, equations, first_look)
    if first_look.heteroscedasticity or understates_variance(estimate, first_look.residuals):
        return "hc3"
    return "classical"
