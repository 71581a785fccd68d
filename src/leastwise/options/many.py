"""Options of a fit for each group or window."""

from datetime import timedelta

from leastwise.options.base import Options
from leastwise.options.kinds import ManyPenaltyKind, ManyStdErrorKind
from leastwise.options.output import PageOptions
from leastwise.support.arguments import LARGEST_STRENGTH
from leastwise.support.declarations import (
    choice,
    column,
    count_or_span,
    grouping,
    number,
    option,
    whole,
)
from leastwise.support.files import PathLike


class GroupingOptions(Options):
    """Groups"""

    by: tuple[str, ...] = grouping(
        "fit each value of this column, or of a call such as year(d), apart", flag="by"
    )
    time: str | None = column("the column that puts the rows in order")
    panel: str | None = column("the column that names each series in a group, for lags")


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


class EachFitOptions(Options):
    """Each fit"""

    std_errors: ManyStdErrorKind | None = choice(
        None,
        "the kind of standard error (default: classical, or hc3 for groups with uneven noise)",
        among=ManyStdErrorKind,
    )
    penalty: ManyPenaltyKind | None = choice(
        None, "shrink the standardised slopes", among=ManyPenaltyKind
    )
    strength: float | None = number(
        None, "the penalty's strength", low=0, high=LARGEST_STRENGTH, ends="[]"
    )


class FitsOutputOptions(PageOptions):
    """Output"""

    output: PathLike | None = option(
        None, "write a row for each fit, in the extension's format", metavar="FILE"
    )
    save: PathLike | None = option(None, "write the fits here, for predict", metavar="FITS.json")
