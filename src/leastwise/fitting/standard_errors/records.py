"""The standard errors that a fit was given, and the covariance that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from leastwise.core.identity import Key
from leastwise.design.terms import key_name
from leastwise.errors import DataError, OptionError
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.standard_errors.kinds import BY_CAUTION, MOST_WAYS
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.meat import Sandwich
from leastwise.support.wording import joined, quoted

if TYPE_CHECKING:
    from leastwise.inference.losses.equations import Sandwiched
    from leastwise.inference.sandwich.clustered import ClusterSums
    from leastwise.inference.sandwich.serial import DriscollKraayMeat
    from leastwise.inference.thin import ThinRows

SharedBy = Literal["units", "times", "both"]  # what the rows of a panel share their noise with


class Agreed(NamedTuple):
    """The standard errors that several models are all to have."""

    kind: str | None
    shared_by: SharedBy | None
    units: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class StandardErrors:
    """A kind of standard error, with all that its covariance takes but the rows' own sums."""

    kind: str | None = None  # None after a penalty, or short of the optimum
    equations: EstimatingEquations | None = None
    sandwich: Sandwich | None = None  # None if the rows need not be read again
    keys: tuple[Key, ...] = ()  # the sandwich needs each row's level of these
    lags: int | None = None
    cluster_columns: tuple[str, ...] = ()  # one for each way of clustering
    shared_by: SharedBy | None = None  # what a panel's rows were found to share their noise with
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

    def without_rows(self) -> "StandardErrors":
        """What remains of use once the covariance is known."""
        equations = self.equations.without_rows() if self.equations else None
        return StandardErrors(kind=self.kind, equations=equations, obstacle=self.obstacle)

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


def most_cautious(given: Sequence[StandardErrors]) -> Agreed:
    """Of the standard errors that some models were given, those that assume least about the noise.

    A panel's noise is taken to be shared in every way that any of the models found.
    """
    kind = max((errors.kind for errors in given), key=_caution)
    ways = {errors.shared_by for errors in given if errors.shared_by}
    units = dict.fromkeys(column for errors in given for column in errors.units)
    return Agreed(
        kind=kind,
        shared_by="both" if len(ways) > 1 else next(iter(ways), None),
        units=tuple(units)[:MOST_WAYS],
    )


def _caution(kind: str | None) -> int:
    """Any other kind was asked for, so that all the models have it."""
    return BY_CAUTION.index(kind) if kind in BY_CAUTION else -1
