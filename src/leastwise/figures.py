"""The sections of a summary that are plain dictionaries. Their keys are those of `--json`."""

import math
from collections.abc import Container
from typing import Literal, NotRequired, TypedDict

HELD_OUT_SETS = ("cv", "validation", "test")  # the first that a fit has is the one that is judged

# A row with less than this robustness weight counts as set aside. That is beyond 2.7 scales for
# Huber's loss and 2.5 for MM, where normal noise puts about one row in a hundred.
SET_ASIDE = 0.5

# What each loss is called where its figures are given.
LOSS_NAMES = {"huber": "Huber loss", "mm": "bisquare loss", "quantile": "pinball loss"}


class Metrics(TypedDict):
    """The error on one set of rows, in the target's own units. What is undefined is None."""

    rmse: float | None
    r_squared: float | None
    baseline_rmse: float | None  # of predicting the training rows' mean, or absorbed effects alone
    rows: int
    folds: NotRequired[int]
    r_squared_kind: NotRequired[Literal["uncentred", "within"]]
    centred_r_squared: NotRequired[float | None]
    mae: NotRequired[float | None]
    coverage: NotRequired[float | None]  # of 95% intervals
    # With absorbed effects:
    mean_rmse: NotRequired[float | None]  # of predicting the training rows' mean
    unscored_rows: NotRequired[int]  # held out, but the other rows do not give their effects
    new_levels_of: NotRequired[str]  # a factor whose effects came from the other held-out rows
    is_partial: NotRequired[bool]  # whether only some of the rows were scored, to save time
    # With a loss other than the squared one, which leaves `r_squared` None. Each baseline is the
    # same figure for a constant, fitted to the same rows by the same loss.
    loss: NotRequired[float | None]  # its mean, on the fitted scale; for a quantile, the pinball
    baseline_loss: NotRequired[float | None]
    median_error: NotRequired[float | None]  # Huber and MM: the median of the absolute errors
    baseline_median_error: NotRequired[float | None]
    share_below: NotRequired[float | None]  # a quantile: of the rows below it; one on it is half
    baseline_share_below: NotRequired[float | None]


class AbsorbedRecord(TypedDict):
    factor: str
    levels: int  # that trained the model


class Statistics(TypedDict, total=False):
    """Figures of the fit as a whole, and of how it was examined."""

    r_squared: float | None  # on the fitted scale, as all of these are
    # "uncentred" for least squares with no constant; "robust" for Huber and MM, as robustbase's
    # lmrob has it; "quantile" for Koenker and Machado's R¹.
    r_squared_kind: Literal["uncentred", "robust", "quantile"]
    is_from_zero: bool  # present where one of those two is of a model with no constant
    within_r_squared: float | None  # of what the absorbed effects leave
    held_out_r_squared: float | None  # against the training rows' mean, or absorbed effects alone
    beats_mean: bool  # on held-out rows, by more than chance
    beats_constant: bool  # in its place for another loss: a constant, judged by that loss
    beats_effects: bool  # likewise, the absorbed effects alone
    # Of a new row's variance. Present only where noise persists within absorbed levels.
    next_period_inflation: float
    degrees_of_freedom: int | float
    residual_std_error: float | None
    adjusted_r_squared: float | None
    f_value: float | None
    f_p_value: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    interval_kind: str | None
    checked_linearity: bool
    lags: int
    time_column: str  # whose periods the lags of Driscoll-Kraay errors count
    clusters: int  # the fewest of any way
    clustered_by: dict[str, int]  # the column of each way, and its number of clusters
    adjusted_tests: bool  # each test has its own degrees of freedom
    sampled_rows: int
    shares: str  # "exact" or "sampled"; absent where they would cost too much


class LossRecord(TypedDict):
    """What a fit minimised, if not squared errors. Its figures are on the fitted scale."""

    kind: Literal["huber", "mm", "quantile"]
    objective: float | None  # the loss, summed over the training rows with their weights
    converged: bool
    steps: int
    quantile: NotRequired[float]
    # Huber and MM:
    tuning: NotRequired[float]  # in scales
    scale: NotRequired[float]  # of the noise in a row of weight one; 0 if most rows fit exactly
    rows_set_aside: NotRequired[int]  # training rows with a robustness weight below `SET_ASIDE`


class WeightedRow(TypedDict):
    row: int  # as a spreadsheet would number it
    file: str | None  # None unless the table has several
    residual: float  # on the fitted scale
    weight: float  # from 0 to 1, beside a row that is fitted exactly


class DownWeighted(TypedDict):
    """The training rows to which a Huber or MM fit gives less than half the full weight."""

    count: int
    expected: float  # that count, were the noise normal
    outliers: int  # those of them that lie further out than normal noise would put any row
    rows: list[WeightedRow]  # up to 100, the furthest first


class PenaltyPath(TypedDict):
    """The held-out error, and the standardised slopes, at each strength that was tried."""

    strengths: list[float]
    rmse: list[float]
    rmse_low: list[float]
    rmse_high: list[float]
    nonzero: list[int]
    standardised: dict[str, list[float]]


class PenaltyRecord(TypedDict):
    kind: str | None
    strength: float
    l1_ratio: int | float
    positive: bool
    nonzero: int
    chosen_by: NotRequired[str]
    path: NotRequired[PenaltyPath]


class EpochRecord(TypedDict):
    epoch: int
    train_rmse: float | None
    validation_rmse: NotRequired[float | None]
    seconds: float
    distance: float | None  # from the optimum, in standard errors


class DescentRecord(TypedDict):
    """How a descent ended, and its last epoch's settings."""

    status: str
    epochs: int
    stop: str
    batch_size: int
    learning_rate: float
    momentum: float
    adapted: bool
    scale: str
    backend: str
    distance: float | None
    direct_train_rmse: float
    history: list[EpochRecord]
    direct_validation_rmse: NotRequired[float]


class FirstStage(TypedDict):
    """How well the excluded instruments explain one endogenous coefficient's column."""

    term: str
    f_value: float | None  # under the model's own kind of standard error
    p_value: float | None
    degrees_of_freedom: int  # the excluded instruments' columns that were used
    partial_r_squared: float | None  # their share of what the exogenous terms leave
    # With several endogenous columns: given the others, as Sanderson and Windmeijer test it.
    conditional_f_value: NotRequired[float | None]
    conditional_p_value: NotRequired[float | None]


class InstrumentTest(TypedDict):
    """The statistic is a χ² for Sargan's and Hansen's tests, and an F for the others."""

    name: Literal["Sargan", "Hansen", "Wu-Hausman", "Anderson-Rubin"]
    statistic: float | None
    degrees_of_freedom: int
    p_value: float | None


class Interval(TypedDict):
    """None is an end that is not bounded."""

    low: float | None
    high: float | None


class InstrumentTests(TypedDict, total=False):
    """Under the model's own kind of standard error. A fit with no noise has none."""

    overidentification: InstrumentTest  # absent with no more instruments than are needed
    endogeneity: InstrumentTest  # that plain least squares would have done
    anderson_rubin: InstrumentTest  # that every endogenous coefficient is zero
    # For one endogenous coefficient, the values which that test does not reject, at the summary's
    # confidence: pieces in rising order, or none. Absent if the test has no figures.
    confidence_set: list[Interval]


def defined(value: float | None) -> float | None:
    """A figure as JSON can hold it: None in place of NaN or infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def judged_set(names: Container[str]) -> str | None:
    """Among these sets of rows, the held-out one that a model is judged on, if there is any."""
    return next((name for name in HELD_OUT_SETS if name in names), None)
