"""The options of each command, which only combine groups.

`--help` lists a class's bases from the last to the first.
"""

from collections.abc import Mapping
from typing import Self

from leastwise.errors import OptionError
from leastwise.options.data import (
    ColumnOptions,
    EvaluationOptions,
    FoldOptions,
    ReadingOptions,
    RowOptions,
    RunningOptions,
    SubjectOptions,
)
from leastwise.options.fitting import (
    ComparedLossOptions,
    ConfidenceOptions,
    DescentOptions,
    GridOptions,
    InferenceOptions,
    LossOptions,
    PenaltyOptions,
)
from leastwise.options.many import EachFitOptions, FitsOutputOptions, GroupingOptions, WindowOptions
from leastwise.options.output import (
    AfterFitOptions,
    LayoutOptions,
    OutputOptions,
    PageOptions,
    PredictionOptions,
    ResidualTableOptions,
)


class TableOptions(RunningOptions, ReadingOptions):
    """All that it takes to read a table."""


class DataOptions(TableOptions, PenaltyOptions, EvaluationOptions, RowOptions, ColumnOptions):
    """All that it takes to turn a table into numeric rows."""


class ModelOptions(InferenceOptions, LossOptions, DataOptions):
    """All that defines a model, whichever solver finds it."""


class FitOptions(OutputOptions, AfterFitOptions, DescentOptions, ModelOptions):
    """The options of `fit`."""


class SweepOptions(OutputOptions, GridOptions, ModelOptions):
    """The options of `sweep`."""


class CompareOptions(LayoutOptions, InferenceOptions, ComparedLossOptions, DataOptions):
    """The options of `compare`, given a table and formulas."""

    def for_each_loss(self) -> list[ModelOptions]:
        """The options that `fit` would take."""
        names = ModelOptions.declarations().keys() - LossOptions.declarations().keys()
        shared = {name: getattr(self, name) for name in names}
        return [
            ModelOptions(loss=one.loss, quantile=one.quantile, **shared) for one in self.losses()
        ]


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


class RollingOptions(ManyOptions, WindowOptions):
    """The options of `fit_rolling`."""


class PredictOptions(TableOptions, PredictionOptions):
    """The options of `predict`."""


class ResidualOptions(TableOptions, ResidualTableOptions):
    """The options of `Model.residuals`."""


class ExploreOptions(PageOptions, TableOptions, RowOptions, SubjectOptions):
    """The options of `explore`."""


class MomentOptions(TableOptions, FoldOptions, RowOptions, ColumnOptions):
    """The options of `Moments.compute`."""

    @classmethod
    def of(cls, **given: object) -> Self:
        _refuse_loss(given)
        return super().of(**given)


class MomentFitOptions(ConfidenceOptions, PenaltyOptions):
    """The options of `Moments.fit`."""

    @classmethod
    def of(cls, **given: object) -> Self:
        _refuse_loss(given)
        return super().of(**given)


def _refuse_loss(given: Mapping[str, object]) -> None:
    if names := sorted(given.keys() & LossOptions.declarations().keys()):
        raise OptionError(
            f"{names[0]} is not an option of Moments, which serve only least squares: any other "
            "loss needs the rows. Give the table to fit."
        )
