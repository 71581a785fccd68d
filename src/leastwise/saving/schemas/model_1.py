"""Format 1 of a saved model, as it was released. It must never change."""

from typing import Literal, NotRequired, TypedDict

from msgspec import Struct

from leastwise.saving.schemas.encoding import Encoding, Reading, Switch

# JSON has no infinity and no NaN, so a figure that overflowed or is undefined is written as null.
Figure = float | None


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
    centre: list[Figure]
    root: list[list[Figure]]
    degrees_of_freedom: int | float
    row_variance: Figure
    typical_weight: float
    rank: int
    withheld: tuple[int, ...]


class Conformal(Struct):
    knots: list[Figure]
    scales: list[Figure]
    levels: list[Figure]
    quantiles: list[Figure]


class RowCounts(TypedDict):
    read: int
    used: int
    dropped: int


class Coefficient(Struct):
    term: str
    estimate: Figure
    std_error: Figure
    t_value: Figure
    p_value: Figure
    ci_low: Figure
    ci_high: Figure
    standardised: Figure
    vif: Figure


class Metrics(TypedDict):
    rmse: Figure
    r_squared: Figure
    baseline_rmse: Figure
    rows: int
    folds: NotRequired[int]
    r_squared_kind: NotRequired[Literal["uncentred"]]
    centred_r_squared: NotRequired[Figure]
    mae: NotRequired[Figure]
    coverage: NotRequired[Figure]


class Finding(Struct):
    kind: str
    message: str
    terms: tuple[str, ...]
    level: Literal["note", "warning"]
    evidence: dict[str, int | Figure]
    formula: str | None
    rows: tuple[int, ...]


class Term(Struct):
    term: str
    degrees_of_freedom: int
    f_value: Figure
    p_value: Figure
    share: Figure


class Statistics(TypedDict, total=False):
    degrees_of_freedom: int | float
    residual_std_error: Figure
    adjusted_r_squared: Figure
    f_value: Figure
    f_p_value: Figure
    log_likelihood: Figure
    aic: Figure
    bic: Figure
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
    strengths: list[Figure]
    rmse: list[Figure]
    rmse_low: list[Figure]
    rmse_high: list[Figure]
    nonzero: list[int]
    standardised: dict[str, list[Figure]]


class Penalty(TypedDict):
    kind: Literal["ridge", "lasso", "elastic-net"] | None
    strength: Figure
    l1_ratio: int | float
    positive: Switch
    nonzero: int
    chosen_by: NotRequired[Literal["cv", "cv-1se", "validation"]]
    path: NotRequired[PenaltyPath]


class Epoch(TypedDict):
    epoch: int
    train_rmse: Figure
    validation_rmse: NotRequired[Figure]
    seconds: float
    distance: Figure


class Descent(TypedDict):
    status: Literal["converged", "completed", "epoch_limit"]
    epochs: int
    stop: Literal["optimum", "direct", "patience", "never"]
    batch_size: int
    learning_rate: Figure
    momentum: Figure
    adapted: bool
    scale: Literal["standard", "minmax", "mean", "none"]
    backend: Literal["native", "torch", "keras", "mxnet", "jax"]
    distance: Figure
    direct_train_rmse: Figure
    history: list[Epoch]
    direct_validation_rmse: NotRequired[Figure]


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
    intercept: Figure
    slopes: list[Figure]
    uncertainty: Uncertainty | None
    conformal: Conformal | None
    summary: Summary
