"""Every option, with its default, its check and its help. Python and the command line share them.

To add an option, give it a field in one of the groups below and a line in `api/keywords.py`, which
is what editors and type checkers read. A test holds the two equal. Its flag needs no more work.

A group's docstring is the heading of its flags in `--help`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import cache
from typing import Literal, Self

from leastwise.errors import OptionError
from leastwise.support.declarations import (
    Declaration,
    choice,
    column,
    count_or_span,
    declaration_of,
    number,
    option,
    pairs,
    repeated,
    switch,
    whole,
)
from leastwise.support.files import PathLike
from leastwise.support.frames import TableSource
from leastwise.support.wording import quoted, suggestion

MAX_FOLDS = 100  # each fold keeps a matrix of moments
MAX_EPOCHS = 10_000_000  # each epoch keeps a row of history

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


# Nothing compares or prints options, and generating those methods would slow every start-up.
@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """The base of every group of options."""

    @classmethod
    def of(cls, **given: object) -> Self:
        """The options that a caller gave, checked. None stands for the default."""
        known = cls.declarations()
        values = {}
        for name, value in given.items():
            if name not in known:
                raise OptionError(f"There is no option {quoted(name)}. {suggestion(name, known)}")
            if value is not None:
                values[name] = known[name].accept(name, value)
        return cls(**values)

    @classmethod
    @cache
    def declarations(cls) -> Mapping[str, Declaration]:
        """Each option's declaration, by name."""
        return {entry.name: declaration_of(entry) for entry in fields(cls)}


@dataclass(frozen=True, eq=False, repr=False)
class ColumnOptions(Options):
    """Columns"""

    target: str | None = column("the column to explain")
    features: tuple[str, ...] = repeated(
        "a column to explain it by (default: every usable one)", flag="feature"
    )
    drop: tuple[str, ...] = repeated("a column to leave out", flag="drop")
    categorical: tuple[str, ...] = repeated("a column to treat as a category", flag="categorical")
    no_intercept: bool = switch("fit through the origin")
    weights: str | None = column("the column of row weights")
    weight_kind: WeightKind = choice("precision", "what a weight means", among=WeightKind)
    missing: MissingRule = choice("drop", "what to do with a missing number", among=MissingRule)


@dataclass(frozen=True, eq=False, repr=False)
class RowOptions(Options):
    """Rows"""

    where: str | None = option(
        None, 'use only the rows that meet this, such as "year >= 2000"', metavar="CONDITION"
    )


@dataclass(frozen=True, eq=False, repr=False)
class ReadingOptions(Options):
    """Reading (each is detected unless given)"""

    separator: str | None = option(None, 'one character, "tab" or "space"', metavar="CHAR")
    decimal: DecimalMark | None = choice(None, "the decimal mark", among=DecimalMark)
    date_order: DateOrder | None = choice(None, "how to read 01/02/2024", among=DateOrder)
    encoding: str | None = option(None, "such as utf-8 or cp1251", metavar="NAME")
    skip_rows: int | None = whole(None, "rows above the header", low=0)
    sheet: str | int | None = option(
        None, "a sheet, or an archive's table, by name or counted from 1", metavar="NAME"
    )
    na: tuple[str, ...] = repeated("another mark for a missing value", flag="na", metavar="TEXT")
    case_sensitive: bool = switch("keep apart levels that differ only in letter case")


@dataclass(frozen=True, eq=False, repr=False)
class FoldOptions(Options):
    """Cross-validation"""

    folds: int | None = whole(
        None,
        "folds of cross-validation; 0 for none (default: 5 without validation rows)",
        low=0,
        high=MAX_FOLDS,
    )
    seed: int = whole(0, "for folds, splits and shuffles", low=0, high=2**63)


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationOptions(FoldOptions):
    """Held-out rows"""

    split: str | Sequence[float] | None = option(
        None, "shares for training/test or training/validation/test", metavar="70/15/15"
    )
    validation: TableSource | None = option(None, "a table of validation rows", metavar="FILE")
    test: TableSource | None = option(None, "a table of test rows", metavar="FILE")
    group: str | None = column("keep each of this column's groups within one fold or split")
    time: str | None = column("order lags by this column, and validate on later rows only")
    panel: str | None = column(
        "the column that names each series: lags and clusters stay within it"
    )
    gap: int | None = whole(
        None, "with --time, periods to leave out between training and held-out rows", low=0
    )


@dataclass(frozen=True, eq=False, repr=False)
class PenaltyOptions(Options):
    """Penalty"""

    penalty: PenaltyKind | None = choice(None, "shrink the standardised slopes", among=PenaltyKind)
    strength: float | StrengthRule | None = number(
        None, "of the penalty (default: cv)", low=0, unless=StrengthRule
    )
    l1_ratio: float | None = number(
        None, "the lasso's share of an elastic net (default: 0.5)", low=0, high=1, ends="[]"
    )
    penalty_factors: Mapping[str, float] | Sequence[str] = pairs(
        "multiply a term's penalty; 0 always keeps it", flag="penalty-factor", metavar="TERM=X"
    )
    positive: bool = switch("allow no negative slope")


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceOptions(Options):
    """Intervals"""

    confidence: float = number(
        0.95, "the level of the coefficients' intervals", low=0, high=1, ends="()"
    )


@dataclass(frozen=True, eq=False, repr=False)
class InferenceOptions(ConfidenceOptions):
    """Inference"""

    std_errors: StdErrorKind = choice("auto", "how to estimate them", among=StdErrorKind)
    cluster: tuple[str, ...] = repeated(
        "allow for correlated noise within this column's groups (up to 3 columns)", flag="cluster"
    )
    lags: int | None = whole(
        None, "of HAC or Driscoll-Kraay errors (default: from the data)", low=0, high=100_000
    )
    no_checks: bool = switch("look for no curvature, outliers or other faults")


@dataclass(frozen=True, eq=False, repr=False)
class TrainingOptions(Options):
    """Descent"""

    momentum: float | None = number(
        None, "of the updates (default: chosen when the rate is, else 0)", low=0, high=1
    )
    epochs: int | None = whole(
        None, "the most to run, or with --stop never the number to run", low=1, high=MAX_EPOCHS
    )
    stop: StopKind | None = choice(
        None, "when to stop (default: optimum; direct in a sweep)", among=StopKind
    )
    stop_factor: float | None = number(
        None,
        "stop at this multiple of the direct RMSE (default: 1.001)",
        low=1,
        high=100,
        ends="[]",
    )
    patience: int = whole(
        10, "epochs without a better validation error, for --stop patience", low=1
    )
    scale: ScaleKind = choice("standard", "how features are scaled inside", among=ScaleKind)
    no_shuffle: bool = switch("take the rows in their own order")
    backend: Backend = choice("native", "what applies the updates", among=Backend)
    device: str = option("cpu", "for torch and jax, such as cuda or cuda:1", metavar="NAME")


@dataclass(frozen=True, eq=False, repr=False)
class DescentOptions(TrainingOptions):
    """Solver"""

    solver: SolverKind | None = choice(
        None, "(default: direct, unless a descent option is set)", among=SolverKind
    )
    batch_size: int | BatchSizeRule = whole(
        "auto", "rows in each update", low=1, unless=BatchSizeRule
    )
    learning_rate: float | LearningRateRule = number(
        "auto", "the size of each update", low=0, ends="()", unless=LearningRateRule
    )

    @property
    def descends(self) -> bool:
        """Whether descent was asked for, by name or by changing one of its settings."""
        settings = [entry for entry in fields(DescentOptions) if entry.name != "solver"]
        changed = [entry.name for entry in settings if getattr(self, entry.name) != entry.default]
        if changed and self.solver == "direct":
            raise OptionError(
                f"{changed[0]} has no meaning for the direct solver. "
                "Use --solver descent, or leave it out."
            )
        return bool(changed) or self.solver == "descent"


@dataclass(frozen=True, eq=False, repr=False)
class GridOptions(TrainingOptions):
    """Grid"""

    batch_sizes: GridValues | None = option(
        None, "a list like 8,128,full, or a doubling range like 8..512", metavar="LIST"
    )
    learning_rates: GridValues | None = option(
        None, "a list, FROM..TO:COUNT in equal ratios, or FROM:TO:STEP", metavar="LIST"
    )


@dataclass(frozen=True, eq=False, repr=False)
class RunningOptions(Options):
    """Running"""

    threads: int | None = whole(
        None, "threads for the arithmetic (default: every core)", low=1, high=1024
    )
    scheduler: str | None = option(
        None, "run on this Dask scheduler, or on a cluster started here", metavar="ADDRESS|local"
    )
    quiet: bool = switch("print no progress and no notes")


@dataclass(frozen=True, eq=False, repr=False)
class PageOptions(Options):
    """Pages and charts"""

    report: PathLike | None = option(None, "write a self-contained report", metavar="REPORT.html")
    charts: PathLike | None = option(None, "write every chart into this folder", metavar="FOLDER")
    chart_format: ChartFormat = choice("png", "of those files", among=ChartFormat)


@dataclass(frozen=True, eq=False, repr=False)
class OutputOptions(PageOptions):
    """Output"""

    full: bool = switch("print every variable, term and coefficient, however many")
    save: PathLike | None = option(None, "write the model to this file", metavar="MODEL.json")


@dataclass(frozen=True, eq=False, repr=False)
class AfterFitOptions(Options):
    """After the fit"""

    hypothesis: tuple[str, ...] = repeated(
        'test linear restrictions together, such as "a = b, c = 0"',
        flag="hypothesis",
        metavar="TEXT",
    )
    effects: tuple[str, ...] = repeated(
        "give this variable's average effect, and chart it", flag="effects"
    )
    contrasts: tuple[str, ...] = repeated(
        "give this category's adjusted means, and test each pair", flag="contrasts"
    )
    residuals: PathLike | None = option(
        None, "write each row's residual and influence, in the extension's format", metavar="FILE"
    )
    keep: tuple[str, ...] = repeated("a column to copy to that file", flag="keep")


@dataclass(frozen=True, eq=False, repr=False)
class PredictionOptions(Options):
    """Prediction"""

    output: PathLike | None = option(
        None,
        "write here, in the extension's format (default: CSV on standard output)",
        metavar="FILE",
    )
    interval: float | None = number(
        None, "add lower and upper limits at this level, such as 0.95", low=0, high=1, ends="()"
    )
    interval_kind: IntervalKind = choice("auto", "what the interval covers", among=IntervalKind)
    back_transform: BackTransform = choice(
        "median", "what to predict of a transformed target", among=BackTransform
    )
    keep: tuple[str, ...] = repeated("a column to copy to the output", flag="keep")


@dataclass(frozen=True, eq=False, repr=False)
class ResidualTableOptions(Options):
    """Residuals"""

    output: PathLike | None = option(None, "write here, in the extension's format", metavar="FILE")
    keep: tuple[str, ...] = repeated("a column to copy to the output", flag="keep")


@dataclass(frozen=True, eq=False, repr=False)
class LayoutOptions(Options):
    """The table"""

    names: tuple[str, ...] = repeated(
        "a heading for each model in turn (default: its number)", flag="name", metavar="TEXT"
    )
    format: ComparisonFormat | None = choice(
        None, "(default: that of --output's extension, or else text)", among=ComparisonFormat
    )
    output: PathLike | None = option(None, "write the table to this file", metavar="FILE")
    full: bool = switch("give every level of a long category its own row")


@dataclass(frozen=True, eq=False, repr=False)
class SubjectOptions(Options):
    """Columns"""

    target: str | None = column("the column to set the others against")
    features: tuple[str, ...] = repeated("a column to describe (default: all)", flag="feature")
    drop: tuple[str, ...] = repeated("a column to leave out", flag="drop")
    categorical: tuple[str, ...] = repeated("a column to treat as a category", flag="categorical")


@dataclass(frozen=True, eq=False, repr=False)
class GroupingOptions(Options):
    """Groups"""

    by: tuple[str, ...] = repeated(
        "fit each value of this column, or of a call such as year(d), apart", flag="by"
    )
    time: str | None = column("the column that puts the rows in order")
    panel: str | None = column("the column that names each series in a group, for lags")


@dataclass(frozen=True, eq=False, repr=False)
class WindowOptions(Options):
    """Windows"""

    window: int | str | timedelta | None = count_or_span(
        None,
        "a count of rows; a span such as 90d, 6mo or 2h, or 10u of a numeric time; or expanding",
        metavar="N|SPAN|expanding",
    )
    half_life: float | str | timedelta | None = count_or_span(
        None,
        "in place of a window, the rows or the span over which a weight halves",
        metavar="X|SPAN",
    )
    min_rows: int | None = whole(
        None, "the fewest usable rows to fit (default: a counted window's length, else 1)", low=1
    )


@dataclass(frozen=True, eq=False, repr=False)
class EachFitOptions(Options):
    """Each fit"""

    std_errors: ManyStdErrorKind | None = choice(
        None, "how to estimate them (default: classical)", among=ManyStdErrorKind
    )
    penalty: ManyPenaltyKind | None = choice(
        None, "shrink the standardised slopes", among=ManyPenaltyKind
    )
    strength: float | None = number(None, "of the penalty", low=0)


@dataclass(frozen=True, eq=False, repr=False)
class FitsOutputOptions(PageOptions):
    """Output"""

    output: PathLike | None = option(
        None, "write a row for each fit, in the extension's format", metavar="FILE"
    )
    save: PathLike | None = option(None, "write the fits here, for predict", metavar="FITS.json")


# The classes below only combine groups. `--help` lists a class's bases from the last to the first.


@dataclass(frozen=True, eq=False, repr=False)
class TableOptions(RunningOptions, ReadingOptions):
    """All that it takes to read a table."""


@dataclass(frozen=True, eq=False, repr=False)
class DataOptions(TableOptions, PenaltyOptions, EvaluationOptions, RowOptions, ColumnOptions):
    """All that it takes to turn a table into numeric rows."""


@dataclass(frozen=True, eq=False, repr=False)
class ModelOptions(InferenceOptions, DataOptions):
    """All that defines a model, whichever solver finds it."""


@dataclass(frozen=True, eq=False, repr=False)
class FitOptions(OutputOptions, AfterFitOptions, DescentOptions, ModelOptions):
    """The options of `fit`."""


@dataclass(frozen=True, eq=False, repr=False)
class SweepOptions(OutputOptions, GridOptions, ModelOptions):
    """The options of `sweep`."""


@dataclass(frozen=True, eq=False, repr=False)
class CompareOptions(LayoutOptions, ModelOptions):
    """The options of `compare`, given a table and formulas."""


@dataclass(frozen=True, eq=False, repr=False)
class ManyOptions(
    FitsOutputOptions,
    TableOptions,
    ConfidenceOptions,
    EachFitOptions,
    RowOptions,
    ColumnOptions,
    GroupingOptions,
):
    """The options of `fit_groups`, which rolling fits have too."""

    @classmethod
    def of(cls, **given: object) -> Self:
        """An option that only `fit` has is no slip of the pen, so its refusal says why."""
        for name in given:
            if name in FitOptions.declarations() and name not in cls.declarations():
                remedy = "Name the groups with by." if name == "group" else "Leave it out."
                raise OptionError(
                    f"{name} is an option of fit, and does not apply to a fit for each group or "
                    f"window. {remedy}"
                )
        return super().of(**given)

    def for_reading(self) -> DataOptions:
        """Those that turn the table into numeric rows, of which none is held out."""
        shared = self.declarations().keys() & DataOptions.declarations().keys()
        return DataOptions(folds=0, **{name: getattr(self, name) for name in shared})


@dataclass(frozen=True, eq=False, repr=False)
class RollingOptions(ManyOptions, WindowOptions):
    """The options of `fit_rolling`."""


@dataclass(frozen=True, eq=False, repr=False)
class PredictOptions(TableOptions, PredictionOptions):
    """The options of `predict`."""


@dataclass(frozen=True, eq=False, repr=False)
class ResidualOptions(TableOptions, ResidualTableOptions):
    """The options of `Model.residuals`."""


@dataclass(frozen=True, eq=False, repr=False)
class ExploreOptions(PageOptions, TableOptions, RowOptions, SubjectOptions):
    """The options of `explore`."""


@dataclass(frozen=True, eq=False, repr=False)
class MomentOptions(TableOptions, FoldOptions, RowOptions, ColumnOptions):
    """The options of `Moments.compute`."""


@dataclass(frozen=True, eq=False, repr=False)
class MomentFitOptions(ConfidenceOptions, PenaltyOptions):
    """The options of `Moments.fit`."""
