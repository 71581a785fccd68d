"""The words that options take."""

from collections.abc import Iterable
from typing import Literal

Adjustment = Literal["tukey", "holm", "none"]
Backend = Literal["native", "torch", "keras", "mxnet", "jax"]
BackTransform = Literal["median", "mean"]
BatchSizeRule = Literal["full", "auto"]
ChartFormat = Literal["png", "svg"]
ComparisonFormat = Literal["text", "markdown", "latex", "html", "json"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
ExportFormat = Literal["sql", "onnx", "torch", "keras"]
IntervalKind = Literal["auto", "mean", "row", "conformal"]
LearningRateRule = Literal["auto"]
LossKind = Literal["squared", "huber", "mm", "quantile"]
ManyPenaltyKind = Literal["ridge"]
ManyStdErrorKind = Literal["classical", "hc0", "hc1", "hc2", "hc3"]
MissingRule = Literal["drop", "impute", "error"]
PenaltyKind = Literal["ridge", "lasso", "elastic-net"]
ScaleKind = Literal["standard", "minmax", "mean", "none"]
SolverKind = Literal["direct", "descent"]
StdErrorKind = Literal[
    "auto", "classical", "hc0", "hc1", "hc2", "hc3", "hac", "driscoll-kraay", "cluster", "cr3"
]
StopKind = Literal["optimum", "direct", "patience", "never"]
StrengthRule = Literal["cv", "cv-1se"]
WeightKind = Literal["precision", "frequency"]

# The values along one side of a sweep's grid: a list, or text that stands for one.
GridValues = str | float | Iterable[str | float]
