"""Options that say what to give once a model is fitted, and where to write it."""

from leastwise.options.base import Options
from leastwise.options.kinds import BackTransform, ChartFormat, ComparisonFormat, IntervalKind
from leastwise.support.declarations import (
    choice,
    number,
    option,
    repeated,
    switch,
)
from leastwise.support.files import PathLike


class PageOptions(Options):
    """Pages and charts"""

    report: PathLike | None = option(None, "write a self-contained report", metavar="REPORT.html")
    charts: PathLike | None = option(None, "write every chart into this folder", metavar="FOLDER")
    chart_format: ChartFormat = choice("png", "the format of those charts", among=ChartFormat)


class OutputOptions(PageOptions):
    """Output"""

    full: bool = switch("print every variable, term and coefficient, however many")
    save: PathLike | None = option(None, "write the model to this file", metavar="MODEL.json")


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
    keep: tuple[str, ...] = repeated("a column to copy to the file of residuals", flag="keep")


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


class ResidualTableOptions(Options):
    """Residuals"""

    output: PathLike | None = option(None, "write here, in the extension's format", metavar="FILE")
    keep: tuple[str, ...] = repeated("a column to copy to the output", flag="keep")


class LayoutOptions(Options):
    """The table"""

    names: tuple[str, ...] = repeated(
        "a heading for each model in turn (default: its number)", flag="name", metavar="TEXT"
    )
    format: ComparisonFormat | None = choice(
        None,
        "the table's format (default: that of --output's extension, or else text)",
        among=ComparisonFormat,
    )
    output: PathLike | None = option(None, "write the table to this file", metavar="FILE")
    full: bool = switch("give every level of a long category its own row")
