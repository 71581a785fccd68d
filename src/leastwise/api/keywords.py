"""The options as keywords, for editors and type checkers. They check nothing at run time.

Each class mirrors the one of the same stem in `options`, and a test holds the two equal. The
types here are what a caller may pass, so they are wider: None always stands for the default.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TypedDict

from numpy.typing import ArrayLike

from leastwise.options import (
    Backend,
    BackTransform,
    BatchSizeRule,
    ChartFormat,
    ComparisonFormat,
    DateOrder,
    DecimalMark,
    GridValues,
    IntervalKind,
    LearningRateRule,
    LossKind,
    ManyPenaltyKind,
    ManyStdErrorKind,
    MissingRule,
    PenaltyKind,
    ScaleKind,
    SolverKind,
    StdErrorKind,
    StopKind,
    StrengthRule,
    WeightKind,
)
from leastwise.support.files import PathLike
from leastwise.support.frames import TableSource

ColumnName = str | int  # a frame made from an array has numbers for names
ColumnNames = ColumnName | Iterable[ColumnName]


class ColumnKeywords(TypedDict, total=False):
    target: ColumnName | None
    features: ColumnNames | None
    drop: ColumnNames | None
    categorical: ColumnNames | None
    no_intercept: bool | None
    weights: ColumnName | ArrayLike | None
    weight_kind: WeightKind | None
    missing: MissingRule | None


class RowKeywords(TypedDict, total=False):
    where: str | None


class ReadingKeywords(TypedDict, total=False):
    separator: str | None
    decimal: DecimalMark | None
    date_order: DateOrder | None
    encoding: str | None
    skip_rows: int | None
    sheet: str | int | None
    na: str | float | Iterable[str | float] | None
    case_sensitive: bool | None


class FoldKeywords(TypedDict, total=False):
    folds: int | None
    seed: int | None


class EvaluationKeywords(FoldKeywords, total=False):
    split: str | Sequence[float] | None
    validation: TableSource | None
    test: TableSource | None
    group: ColumnName | ArrayLike | None
    time: ColumnName | ArrayLike | None
    panel: ColumnName | ArrayLike | None
    gap: int | None


class LossKeywords(TypedDict, total=False):
    loss: LossKind | None
    quantile: float | None


class ComparedLossKeywords(TypedDict, total=False):
    loss: LossKind | Iterable[LossKind] | None
    quantile: float | Iterable[float] | None


class PenaltyKeywords(TypedDict, total=False):
    penalty: PenaltyKind | None
    strength: float | StrengthRule | None
    l1_ratio: float | None
    penalty_factors: Mapping[str, float] | Sequence[str] | None
    positive: bool | None


class ConfidenceKeywords(TypedDict, total=False):
    confidence: float | None


class InferenceKeywords(ConfidenceKeywords, total=False):
    std_errors: StdErrorKind | None
    cluster: ColumnNames | ArrayLike | None
    lags: int | None
    no_checks: bool | None


class TrainingKeywords(TypedDict, total=False):
    momentum: float | None
    epochs: int | None
    stop: StopKind | None
    stop_factor: float | None
    patience: int | None
    scale: ScaleKind | None
    no_shuffle: bool | None
    backend: Backend | None
    device: str | None


class DescentKeywords(TrainingKeywords, total=False):
    solver: SolverKind | None
    batch_size: int | BatchSizeRule | None
    learning_rate: float | LearningRateRule | None


class GridKeywords(TrainingKeywords, total=False):
    batch_sizes: GridValues | None
    learning_rates: GridValues | None


class RunningKeywords(TypedDict, total=False):
    threads: int | None
    scheduler: str | None
    quiet: bool | None


class PageKeywords(TypedDict, total=False):
    report: PathLike | None
    charts: PathLike | None
    chart_format: ChartFormat | None


class OutputKeywords(PageKeywords, total=False):
    full: bool | None
    save: PathLike | None


class AfterFitKeywords(TypedDict, total=False):
    hypothesis: str | Iterable[str] | None
    effects: str | Iterable[str] | None
    contrasts: str | Iterable[str] | None
    residuals: PathLike | None
    keep: ColumnNames | None


class PredictionKeywords(TypedDict, total=False):
    # `interval` is a parameter of `predict` itself.
    output: PathLike | None
    interval_kind: IntervalKind | None
    back_transform: BackTransform | None
    keep: ColumnNames | None


class ResidualTableKeywords(TypedDict, total=False):
    output: PathLike | None
    keep: ColumnNames | None


class LayoutKeywords(TypedDict, total=False):
    names: Iterable[str] | None
    format: ComparisonFormat | None
    output: PathLike | None
    full: bool | None


class SubjectKeywords(TypedDict, total=False):
    # `target` is a parameter of `explore` itself.
    features: ColumnNames | None
    drop: ColumnNames | None
    categorical: ColumnNames | None


class GroupingKeywords(TypedDict, total=False):
    by: ColumnNames | None
    time: ColumnName | None
    panel: ColumnName | None


class WindowKeywords(TypedDict, total=False):
    window: int | str | timedelta | None
    half_life: float | str | timedelta | None
    min_rows: int | None


class EachFitKeywords(TypedDict, total=False):
    std_errors: ManyStdErrorKind | None
    penalty: ManyPenaltyKind | None
    strength: float | None


class FitsOutputKeywords(PageKeywords, total=False):
    output: PathLike | None
    save: PathLike | None


class TableKeywords(RunningKeywords, ReadingKeywords):
    """The keywords of `Model.design_matrix`."""


class DataKeywords(TableKeywords, PenaltyKeywords, EvaluationKeywords, RowKeywords, ColumnKeywords):
    """All that it takes to turn a table into numeric rows."""


class ModelKeywords(InferenceKeywords, LossKeywords, DataKeywords):
    """All that defines a model, whichever solver finds it."""


class FitKeywords(OutputKeywords, AfterFitKeywords, DescentKeywords, ModelKeywords):
    """The keywords of `fit`."""


class SweepKeywords(OutputKeywords, GridKeywords, ModelKeywords):
    """The keywords of `sweep`."""


class CompareKeywords(LayoutKeywords, InferenceKeywords, ComparedLossKeywords, DataKeywords):
    """The keywords of `compare`."""


class ManyKeywords(
    FitsOutputKeywords,
    TableKeywords,
    ConfidenceKeywords,
    EachFitKeywords,
    RowKeywords,
    ColumnKeywords,
    GroupingKeywords,
):
    """The keywords of `fit_groups`."""


class RollingKeywords(ManyKeywords, WindowKeywords):
    """The keywords of `fit_rolling`."""


class PredictKeywords(TableKeywords, PredictionKeywords):
    """The keywords of `Model.predict`."""


class ResidualKeywords(TableKeywords, ResidualTableKeywords):
    """The keywords of `Model.residuals`."""


class ExploreKeywords(PageKeywords, TableKeywords, RowKeywords, SubjectKeywords):
    """The keywords of `explore`."""


class MomentKeywords(TableKeywords, FoldKeywords, RowKeywords, ColumnKeywords):
    """The keywords of `Moments.compute`."""


class MomentFitKeywords(ConfidenceKeywords, PenaltyKeywords):
    """The keywords of `Moments.fit`."""
