"""Every option, with its default, its check and its help. The command line and Python both read them here."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, partial
from typing import Any, Self

from leastwise.errors import OptionError
from leastwise.support.arguments import check_choice, check_number, check_whole
from leastwise.support.wording import quoted, suggestion

MAX_FOLDS, MAX_EPOCHS = 100, 10_000_000
STOPS = ("optimum", "direct", "patience", "never")


def option(
    default: Any,
    help: str,
    metavar: str = "",
    check: Callable[[str, Any], None] | None = None,
    **more: Any,
) -> Any:
    """`more` may hold `choices`, `parse` for the command line's text, `flag`, and `repeats`."""
    if choices := more.get("choices"):
        check, metavar = partial(check_choice, choices=choices), "|".join(choices)
    return field(
        default=default, metadata={"help": help, "metavar": metavar, "check": check, **more}
    )


def repeated(flag: str, help: str, metavar: str = "COL") -> Any:
    return option((), help, metavar, flag=flag, repeats=True)


def whole(
    default: Any, help: str, low: int, high: float = float("inf"), words: Sequence[str] = ()
) -> Any:
    check = _or_words(words, partial(check_whole, low=low, high=high))
    return option(default, help, "|".join(["N", *words]), check, parse=int)


def number(default: Any, help: str, *limits: Any, words: Sequence[str] = ()) -> Any:
    """`limits` are those of `check_number`."""
    check = _or_words(words, lambda name, value: check_number(name, value, *limits))
    return option(default, help, "|".join(["X", *words]), check, parse=float)


def _or_words(
    words: Sequence[str], check: Callable[[str, Any], None]
) -> Callable[[str, Any], None]:
    def check_unless_word(name: str, value: Any) -> None:
        if not (isinstance(value, str) and value in words):
            check(f"{name}, unless {' or '.join(words)}," if words else name, value)

    return check_unless_word


@cache
def _fields(group: type) -> dict[str, Any]:
    return {entry.name: entry for entry in fields(group)}


@dataclass(frozen=True)
class Options:
    @classmethod
    def of(cls, **given: Any) -> Self:
        """Checked options. None stands for the default."""
        known, values = _fields(cls), {}  # type: ignore[arg-type]
        for name, value in given.items():
            if name not in known:
                raise OptionError(f"There is no option {quoted(name)}. {suggestion(name, known)}")
            if value is None:
                continue
            about = known[name].metadata
            if about.get("repeats"):
                value = (
                    (str(value),)
                    if isinstance(value, str | int | float)
                    else tuple(map(str, value))
                )
            elif about["metavar"] == "COL":
                if not isinstance(value, str | int):
                    raise OptionError(
                        f"{name} must be the name of one column, not a {type(value).__name__}."
                    )
                value = str(value)
            elif about["check"]:
                about["check"](name, value)
            values[name] = value
        return cls(**values)


@dataclass(frozen=True)
class ColumnOptions(Options):
    """Columns"""

    target: str | None = option(None, "the column to explain", "COL")
    features: tuple[str, ...] = repeated(
        "feature", "a column to explain it by (default: every usable one)"
    )
    drop: tuple[str, ...] = repeated("drop", "a column to leave out")
    categorical: tuple[str, ...] = repeated("categorical", "a column to treat as a category")
    no_intercept: bool = option(False, "fit through the origin")
    weights: str | None = option(None, "the column of row weights", "COL")
    weight_kind: str = option(
        "precision", "what a weight means", choices=("precision", "frequency")
    )
    missing: str = option(
        "drop", "what to do with a missing number", choices=("drop", "impute", "error")
    )


@dataclass(frozen=True)
class ReadingOptions(Options):
    """Reading (each is detected unless given)"""

    separator: str | None = option(None, 'one character, "tab" or "space"', "CHAR")
    decimal: str | None = option(None, "the decimal mark", choices=(".", ","))
    date_order: str | None = option(None, "how to read 01/02/2024", choices=("dmy", "mdy", "ymd"))
    encoding: str | None = option(None, "such as utf-8 or cp1251", "NAME")
    skip_rows: int | None = whole(None, "rows above the header", 0)
    sheet: str | int | None = option(None, "a workbook's sheet, by name or counted from 1", "NAME")
    na: tuple[str, ...] = repeated("na", "another mark for a missing value", "TEXT")
    case_sensitive: bool = option(False, "keep apart levels that differ only in letter case")


@dataclass(frozen=True)
class FoldOptions(Options):
    """Cross-validation"""

    folds: int | None = whole(
        None,
        "folds of cross-validation; 0 for none (default: 5 without validation rows)",
        0,
        MAX_FOLDS,
    )
    seed: int = whole(0, "for folds, splits and shuffles", 0, 2**63)


@dataclass(frozen=True)
class EvaluationOptions(FoldOptions):
    """Held-out rows"""

    split: str | Sequence[float] | None = option(
        None, "shares for training/test or training/validation/test", "70/15/15"
    )
    validation: Any = option(None, "a table of validation rows", "FILE")
    test: Any = option(None, "a table of test rows", "FILE")
    group: str | None = option(
        None, "keep each of this column's groups within one fold or split", "COL"
    )
    time: str | None = option(None, "validate on later rows only, by this column", "COL")


@dataclass(frozen=True)
class PenaltyOptions(Options):
    """Penalty"""

    penalty: str | None = option(
        None, "shrink the standardised slopes", choices=("ridge", "lasso", "elastic-net")
    )
    strength: float | str | None = number(
        None, "of the penalty (default: cv)", 0, words=("cv", "cv-1se")
    )
    l1_ratio: float | None = number(
        None, "the lasso's share of an elastic net (default: 0.5)", 0, 1, "[]"
    )
    penalty_factors: Any = option(
        (),
        "multiply a term's penalty; 0 always keeps it",
        "TERM=X",
        flag="penalty-factor",
        append=True,
    )
    positive: bool = option(False, "allow no negative slope")


@dataclass(frozen=True)
class ConfidenceOptions(Options):
    """Intervals"""

    confidence: float = number(0.95, "the level of the coefficients' intervals", 0, 1, "()")


@dataclass(frozen=True)
class InferenceOptions(ConfidenceOptions):
    """Inference"""

    std_errors: str = option(
        "auto",
        "how to estimate them",
        choices=("auto", "classical", "hc0", "hc1", "hc2", "hc3", "hac", "cluster"),
    )
    cluster: str | None = option(
        None, "allow for correlated noise within this column's groups", "COL"
    )
    lags: int | None = whole(None, "of HAC errors (default: from the autocorrelation)", 0, 100_000)
    no_checks: bool = option(False, "look for no curvature, outliers or other faults")


@dataclass(frozen=True)
class TrainingOptions(Options):
    """Descent"""

    momentum: float | None = number(
        None, "of the updates (default: chosen when the rate is, else 0)", 0, 1
    )
    epochs: int | None = whole(
        None, "the most to run, or with --stop never the number to run", 1, MAX_EPOCHS
    )
    stop: str | None = option(
        None, "when to stop (default: optimum; direct in a sweep)", choices=STOPS
    )
    stop_factor: float | None = number(
        None, "stop at this multiple of the direct RMSE (default: 1.001)", 1, 100, "[]"
    )
    patience: int = whole(10, "epochs without a better validation error, for --stop patience", 1)
    scale: str = option(
        "standard", "how features are scaled inside", choices=("standard", "minmax", "mean", "none")
    )
    no_shuffle: bool = option(False, "take the rows in their own order")
    backend: str = option(
        "native", "what applies the updates", choices=("native", "torch", "keras", "mxnet", "jax")
    )
    device: str = option("cpu", "for torch and jax, such as cuda or cuda:1", "NAME")


@dataclass(frozen=True)
class DescentOptions(TrainingOptions):
    """Solver"""

    solver: str | None = option(
        None, "(default: direct, unless a descent option is set)", choices=("direct", "descent")
    )
    batch_size: int | str = whole("auto", "rows in each update", 1, words=("full", "auto"))
    learning_rate: float | str = number(
        "auto", "the size of each update", 0, math.inf, "()", words=("auto",)
    )

    @property
    def descends(self) -> bool:
        settings = [entry for entry in fields(DescentOptions) if entry.name != "solver"]
        changed = [entry.name for entry in settings if getattr(self, entry.name) != entry.default]
        if changed and self.solver == "direct":
            raise OptionError(
                f"{changed[0]} has no meaning for the direct solver. Use --solver descent, or leave it out."
            )
        return bool(changed) or self.solver == "descent"


@dataclass(frozen=True)
class GridOptions(TrainingOptions):
    """Grid"""

    batch_sizes: Any = option(
        None, "a list like 8,128,full, or a doubling range like 8..512", "LIST"
    )
    learning_rates: Any = option(
        None, "a list, FROM..TO:COUNT in equal ratios, or FROM:TO:STEP", "LIST"
    )


@dataclass(frozen=True)
class RunningOptions(Options):
    """Running"""

    threads: int | None = whole(None, "threads for the arithmetic (default: every core)", 1, 1024)
    scheduler: str | None = option(
        None, "run on this Dask scheduler, or on a cluster started here", "ADDRESS|local"
    )
    quiet: bool = option(False, "print no progress and no notes")


@dataclass(frozen=True)
class PageOptions(Options):
    """Pages and charts"""

    report: str | os.PathLike[str] | None = option(
        None, "write a self-contained report", "REPORT.html"
    )
    charts: str | os.PathLike[str] | None = option(
        None, "write every chart into this folder", "FOLDER"
    )
    chart_format: str = option("png", "of those files", choices=("png", "svg"))


@dataclass(frozen=True)
class OutputOptions(PageOptions):
    """Saving"""

    save: str | os.PathLike[str] | None = option(None, "write the model to this file", "MODEL.json")


@dataclass(frozen=True)
class TableOptions(RunningOptions, ReadingOptions):
    """All that it takes to read a table."""


@dataclass(frozen=True)
class DataOptions(TableOptions, PenaltyOptions, EvaluationOptions, ColumnOptions):
    """All that it takes to turn a table into numeric rows."""


@dataclass(frozen=True)
class ModelOptions(InferenceOptions, DataOptions):
    """All that defines a model, whichever solver finds it."""


@dataclass(frozen=True)
class FitOptions(OutputOptions, DescentOptions, ModelOptions):
    """The options of `fit`."""


@dataclass(frozen=True)
class SweepOptions(OutputOptions, GridOptions, ModelOptions):
    """The options of `sweep`."""


@dataclass(frozen=True)
class PredictionOptions(Options):
    """Prediction"""

    output: str | os.PathLike[str] | None = option(
        None, "write here, in the extension's format (default: CSV on standard output)", "FILE"
    )
    interval: float | None = number(
        None, "add lower and upper limits at this level, such as 0.95", 0, 1, "()"
    )
    interval_kind: str = option(
        "auto", "what the interval covers", choices=("auto", "mean", "row", "conformal")
    )
    keep: tuple[str, ...] = repeated("keep", "a column to copy to the output")


@dataclass(frozen=True)
class PredictOptions(TableOptions, PredictionOptions):
    """The options of `predict`."""


@dataclass(frozen=True)
class SubjectOptions(Options):
    """Columns"""

    target: str | None = option(None, "the column to set the others against", "COL")
    features: tuple[str, ...] = repeated("feature", "a column to describe (default: all)")
    drop: tuple[str, ...] = repeated("drop", "a column to leave out")
    categorical: tuple[str, ...] = repeated("categorical", "a column to treat as a category")


@dataclass(frozen=True)
class ExploreOptions(PageOptions, TableOptions, SubjectOptions):
    """The options of `explore`."""


@dataclass(frozen=True)
class MomentOptions(TableOptions, FoldOptions, ColumnOptions):
    """The options of `Moments.compute`."""


@dataclass(frozen=True)
class MomentFitOptions(ConfidenceOptions, PenaltyOptions):
    """The options of `Moments.fit`."""
