"""Format 1 of a saved model. A figure that is not listed here is not written."""

from typing import Literal, NotRequired, TypedDict

from msgspec import Struct

from leastwise.saving.schemas.encoding import Encoding, Reading


class Design(Struct):
    encoding: Encoding
    readings: dict[str, Reading]
    intercept: bool
    baselines: dict[str, str]
    slots: tuple[int, ...]
    unseen: tuple[int, ...]
    limits: dict[str, tuple[float, float]]
    weights: str | None
    typical_weight: float
    na: tuple[str, ...]


class Uncertainty(Struct):
    centre: list[float]
    root: list[list[float]]
    degrees_of_freedom: int | float
    row_variance: float
    typical_weight: float
    rank: int
    withheld: tuple[int, ...]


class Conformal(Struct):
    knots: list[float]
    scales: list[float]
    levels: list[float]
    quantiles: list[float]


class RowCounts(TypedDict):
    read: int
    used: int
    dropped: int


class Coefficient(Struct):
    term: str
    estimate: float | None
    std_error: float | None
    t_value: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    standardised: float | None
    vif: float | None


class Metrics(TypedDict):
    rmse: float | None
    r_squared: float | None
    baseline_rmse: float | None
    rows: int
    folds: NotRequired[int]
    r_squared_kind: NotRequired[Literal["uncentred"]]
    centred_r_squared: NotRequired[float | None]
    mae: NotRequired[float | None]
    coverage: NotRequired[float | None]


class Finding(Struct):
    kind: str
    message: str
    terms: tuple[str, ...]
    level: Literal["note", "warning"]
    evidence: dict[str, int | float]
    formula: str | None
    rows: tuple[int, ...]


class Term(Struct):
    term: str
    degrees_of_freedom: int
    f_value: float | None
    p_value: float | None
    share: float | None


class Statistics(TypedDict, total=False):
    degrees_of_freedom: int | float
    residual_std_error: float | None
    adjusted_r_squared: float | None
    f_value: float | None
    f_p_value: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    interval_kind: Literal["row", "conformal"] | None
    checked_linearity: bool
    lags: int
    clusters: int
    sampled_rows: int
    shares: Literal["exact", "sampled"]


class Weights(TypedDict):
    column: str
    kind: Literal["precision", "frequency"]


class PenaltyPath(TypedDict):
    strengths: list[float]
    rmse: list[float]
    rmse_low: list[float]
    rmse_high: list[float]
    nonzero: list[int]
    standardised: dict[str, list[float]]


class Penalty(TypedDict):
    kind: Literal["ridge", "lasso", "elastic-net"] | None
    strength: float
    l1_ratio: int | float
    positive: bool
    nonzero: int
    chosen_by: NotRequired[Literal["cv", "cv-1se", "validation"]]
    path: NotRequired[PenaltyPath]


class Epoch(TypedDict):
    epoch: int
    train_rmse: float | None
    validation_rmse: NotRequired[float | None]
    seconds: float
    distance: float | None


class Descent(TypedDict):
    status: Literal["converged", "completed", "epoch_limit"]
    epochs: int
    stop: Literal["optimum", "direct", "patience", "never"]
    batch_size: int
    learning_rate: float
    momentum: float
    adapted: bool
    scale: Literal["standard", "minmax", "mean", "none"]
    backend: Literal["native", "torch", "keras", "mxnet", "jax"]
    distance: float | None
    direct_train_rmse: float
    history: list[Epoch]
    direct_validation_rmse: NotRequired[float]


class Summary(Struct):
    rows: RowCounts
    coefficients: list[Coefficient]
    metrics: dict[Literal["train", "cv", "validation", "test"], Metrics]
    findings: list[Finding]
    confidence: float
    std_errors: Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac", "cluster"] | None
    terms: list[Term]
    statistics: Statistics
    weights: Weights | None
    penalty: Penalty | None
    descent: Descent | None


class Model(Struct):
    design: Design
    intercept: float
    slopes: list[float]
    uncertainty: Uncertainty | None
    conformal: Conformal | None
    summary: Summary
