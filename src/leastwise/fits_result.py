"""What a fit for every group, or for every window, produces: arrays with a row for each fit."""

from dataclasses import dataclass, field, replace
from enum import IntFlag
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.design.model_matrix import INTERCEPT, Design
from leastwise.findings import Finding
from leastwise.solvers.stacks.factors import Factors
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.keys.levels import KeyLevels

EXACT_FIT = 1e-14  # a smaller share of unexplained variance is rounding, and no measure of noise


class Shortfall(IntFlag):
    """Why some of a fit's figures are empty. A fit may have several reasons, and most have none."""

    NONE = 0
    NO_ROWS = 1  # none of its rows can be used
    TOO_FEW_ROWS = 2  # for any estimate
    NO_SPARE_ROWS = 4  # it has estimates, but no rows are left over for their errors
    REDUNDANT = 8  # a term is constant or collinear in its rows
    NO_BASELINE = 16  # its rows lack a baseline, so what is measured from that is empty
    CONSTANT_TARGET = 32  # it has no R²
    OUT_OF_RANGE = 64  # a column is too large or too small in its rows to be squared
    NO_PLACE = 128  # the row lacks its time or its group, so it has no window
    WITHHELD = 256  # a saved file hides it, since it would give its rows away
    ERRORS_WITHHELD = 512  # a saved file hides its errors, and rounds its scores
    NO_LEVEL = 1024  # its rows lack a level, so that level's coefficients are empty


NO_ESTIMATES = (
    Shortfall.NO_ROWS
    | Shortfall.TOO_FEW_ROWS
    | Shortfall.OUT_OF_RANGE
    | Shortfall.NO_PLACE
    | Shortfall.WITHHELD
)


@dataclass(frozen=True, kw_only=True)
class NoiseCheck:
    """What the groups' residuals show."""

    std_errors: Literal["classical", "hc3"]  # those that were chosen
    persistent: list[str]  # the terms whose errors are too small, since the noise persists


@dataclass(frozen=True, kw_only=True)
class ForecastError:
    """How far the forecasts missed, in the target's units, with any weights."""

    rows: int  # that were scored
    unsettled_rows: int  # that were not, since their windows had only begun to fill
    rmse: float
    mean_rmse: float  # on the same rows, of forecasts by each window's own mean


@dataclass(frozen=True, kw_only=True)
class Rolling:
    """How the rows of rolling fits were chosen, and what each window foretold."""

    window: int | str | None  # a count of rows, a span such as "90d", or "expanding"
    half_life: float | str | None
    min_rows: int
    time: str | None  # the column that orders the rows
    forecasts: Floats  # each row's prediction from the window that ends before it, or NaN
    sorted_rows: Integers | None  # by group and then by time; None if the table has them so
    edges: Integers  # in that order, each group's first row, and then the number of rows
    is_distinct: Mask | None = None  # one row for each window; None if no rows share one
    forecast_error: ForecastError | None = None  # None if no row has a forecast and a target


@dataclass(frozen=True, kw_only=True, eq=False)
class Lookup:
    """What it takes to predict a new row: the way from its key to a fit, and that fit's line."""

    levels: KeyLevels | None  # None for rolling fits of a single series
    fits: Integers  # for each level, its group's fit or latest window
    # For each fit of `FitsResult.latest`. Windows have them only if one has an empty term.
    factors: Factors | None = None
    input_precision: Floats | float = EPSILON  # the relative rounding of each slope's column
    time_types: dict[str, ColumnType] = field(default_factory=dict)  # of the windows' time
    last_times: Floats | None = None  # where each window of `FitsResult.latest` ends


NO_LOOKUP = Lookup(levels=None, fits=np.empty(0, np.int32))


@dataclass(frozen=True, kw_only=True, eq=False)
class FitsResult:
    """A fit for each group in the keys' order, or for each row of the table in its own order.

    NaN marks an empty figure, and the fit's `shortfalls` say why.
    """

    design: Design  # shared by all the fits, so that a term means the same in each
    by: tuple[str, ...]  # the columns of `keys` that name the groups
    keys: pl.DataFrame  # in the table's own types; rolling fits also have any time column here
    coefficients: Floats  # a row for each fit, and a column for each of `terms`
    std_errors: Floats  # likewise
    rows: Integers  # that each fit used
    degrees_of_freedom: Floats  # of each fit's residuals
    r_squared: Floats
    residual_std_error: Floats
    shortfalls: Integers  # each is a `Shortfall`
    std_error_kind: str | None  # such as "classical" or "hc3"; None if a penalty leaves no errors
    row_counts: dict[str, int]  # of the table's rows: "read", "used" and "dropped"
    findings: list[Finding] = field(default_factory=list)
    confidence: float = 0.95
    weights: dict[str, str] | None = None  # their "column" and "kind"
    ridge_strength: float | None = None
    where: str | None = None  # the condition that chose the rows
    classical_std_errors: Floats | None = None  # beside robust ones, for comparing the groups
    noise: NoiseCheck | None = None  # of groups whose errors were not named; it is not saved
    windows: Rolling | None = None  # None for groups
    lookup: Lookup = NO_LOOKUP  # which the route fills in last
    is_loaded: bool = False  # then it has only each group's latest window, and no forecasts

    def __len__(self) -> int:
        return len(self.coefficients)

    def has(self, reasons: Shortfall, fits: Integers | slice = slice(None)) -> Mask:
        """Which fits, of these or of all, fall short for any of these reasons."""
        return (self.shortfalls[fits] & np.uint16(reasons)) != 0

    @cached_property
    def has_estimates(self) -> Mask:
        return ~self.has(NO_ESTIMATES)

    @cached_property
    def has_noise(self) -> Mask:
        return (self.r_squared < 1 - EXACT_FIT) & (self.residual_std_error > 0)

    @property
    def slope_places(self) -> range:
        """The terms but the intercept, which depends on each column's zero; or it alone."""
        count = len(self.terms)
        return range(int(self.design.intercept and count > 1), count)

    @property
    def latest(self) -> "FitsResult":
        """One fit for each group: of rolling fits, only the latest windows."""
        if self.windows is None or self.is_loaded:
            return self
        fits = self.lookup.fits
        no_rows = np.full(len(fits), np.nan)
        return replace(
            self,
            keys=self.keys.select(self.by)[fits] if self.by else pl.DataFrame(),
            coefficients=self.coefficients[fits],
            std_errors=self.std_errors[fits],
            rows=self.rows[fits],
            degrees_of_freedom=self.degrees_of_freedom[fits],
            r_squared=self.r_squared[fits],
            residual_std_error=self.residual_std_error[fits],
            shortfalls=self.shortfalls[fits],
            windows=replace(self.windows, forecasts=no_rows),
            lookup=replace(self.lookup, fits=np.arange(len(fits))),
        )

    @cached_property
    def terms(self) -> list[str]:
        """The coefficients' names, with any intercept first."""
        return [INTERCEPT, *self.design.names] if self.design.intercept else self.design.names
