"""The summary of many fits, as `--json` prints it. Its size does not grow with their number."""

from dataclasses import dataclass
from typing import Literal

from leastwise.fits_result import ForecastError, NoiseCheck
from leastwise.inference.groups.differences import Verdict

Keys = dict[str, object]  # by column
Untested = Literal["penalty", "small_errors"]


@dataclass(frozen=True, kw_only=True)
class Range:
    """How one term's estimates are spread over the fits that have one."""

    fits: int
    lowest: float
    lower_quartile: float
    median: float
    upper_quartile: float
    highest: float


@dataclass(frozen=True, kw_only=True)
class Outstanding:
    group: Keys
    estimate: float
    std_error: float
    adjusted_p_value: float


@dataclass(frozen=True, kw_only=True)
class GroupTest:
    """Whether the groups differ in one term. P-values allow for the number of terms tested."""

    groups: int  # those with a standard error above zero
    verdict: Verdict
    p_value: float
    median: float  # of those groups
    real_std_deviation: float | None  # of their true coefficients, if the scatter shows any
    real_share: float | None  # of the variance of a typical group's estimate
    standing_out: int
    furthest: list[Outstanding]  # of those, from the median


@dataclass(frozen=True, kw_only=True)
class TermSummary:
    term: str
    range: Range | None  # over the groups, by their latest windows if they roll; or over windows
    test: GroupTest | None = None


@dataclass(frozen=True, kw_only=True)
class ListedFit:
    """A group's fit, or its latest window's."""

    group: Keys
    time: object = None
    rows: int
    r_squared: float
    coefficients: dict[str, float]
    std_errors: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class WindowSummary:
    window: int | str | None
    half_life: float | str | None
    min_rows: int
    time: str | None
    unsettled: int  # fitted windows that are left out of the ranges, having only begun to fill
    forecast_error: ForecastError | None


@dataclass(frozen=True, kw_only=True)
class FitsSummary:
    fits: int
    fitted: int  # those with any estimate
    groups: int
    median_rows: float | None  # of those that were fitted
    median_r_squared: float | None
    shortfalls: dict[str, int]  # how many fits have each reason for an empty figure
    unfitted: dict[str, int]  # likewise, of those with no estimate at all
    terms: list[TermSummary]
    listed: list[ListedFit]  # empty if the groups are many
    untested: Untested | None = None  # why no groups are compared
    noise: NoiseCheck | None = None  # None if the errors were named, or the fits were loaded
    windows: WindowSummary | None = None
