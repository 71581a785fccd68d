"""The charts of many fits, one for each term, and the groups that a chart shows."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from leastwise.core.arrays import Integers
from leastwise.errors import OptionError
from leastwise.fits_result import FitsResult
from leastwise.fitting.many.summary import series
from leastwise.fitting.many.summary.records import FitsSummary
from leastwise.report.charts.many_groups import sorted_estimates
from leastwise.report.charts.many_windows import paths
from leastwise.support.wording import listed, quoted, suggestion

MOST_CHARTS = 12  # in a report or a folder; `plot` draws any term
LONGEST_FILE_NAME = 60


def term_chart(
    result: FitsResult, summary: FitsSummary, term: str | None, group: object = None
) -> Figure:
    """The chart of a term, by default the first slope, for all the groups or those chosen."""
    place = result.slope_places[0] if term is None else _place_of(result, str(term))
    if np.isnan(result.coefficients[:, place]).all():
        raise OptionError(f"No fit has an estimate of {quoted(result.terms[place])} to draw.")
    if result.is_loaded and not result.by:
        raise OptionError("A saved file holds only the latest window, so there is no path to draw.")
    if result.windows is None:
        fits: Integers = np.arange(len(result))
    else:
        fits = series.latest_fits(result.windows, ~np.isnan(result.coefficients[:, place]))
        fits = series.in_order_of_keys(result, fits)
    fits = fits[~np.isnan(result.coefficients[fits, place])]
    if group is not None:
        fits = _chosen(result, fits, group)
    if result.windows is None or result.is_loaded:
        return sorted_estimates(result, summary.terms[place], fits)
    return paths(result, result.windows, place, fits)


def term_charts(result: FitsResult, summary: FitsSummary) -> dict[str, Callable[[], Figure]]:
    """A function to draw each chart, by a name that is safe for a file. The slopes come first."""
    if result.is_loaded and not result.by:
        return {}
    slopes = result.slope_places
    places = [*slopes, *range(slopes.start)]
    drawn = [at for at in places if not np.isnan(result.coefficients[:, at]).all()]
    kind = "path" if result.windows and not result.is_loaded else "estimates"
    charts: dict[str, Callable[[], Figure]] = {}
    for at in drawn[:MOST_CHARTS]:
        words = re.findall(r"\w+", result.terms[at][:LONGEST_FILE_NAME].lower())
        name = "_".join([kind, *words])
        while name in charts:
            name += "_"
        charts[name] = partial(term_chart, result, summary, result.terms[at])
    return charts


def _place_of(result: FitsResult, term: str) -> int:
    if term not in result.terms:
        raise OptionError(f"There is no term {quoted(term)}. {suggestion(term, result.terms)}")
    return result.terms.index(term)


def _chosen(result: FitsResult, fits: Integers, group: object) -> Integers:
    """Those of the fits whose group is this one, or one of a list. Several keys make a tuple."""
    if not result.by:
        raise OptionError("These fits have no groups to choose from. Leave group out.")
    wanted = [group]
    if isinstance(group, list) or (isinstance(group, tuple) and len(result.by) == 1):
        wanted = list(group)
    if not wanted:
        raise OptionError("group is an empty list. Name a group, or leave it out.")
    keys = result.keys[fits, : len(result.by)]
    return fits[[_row_of(keys, one) for one in wanted]]


def _row_of(keys: pl.DataFrame, group: object) -> int:
    values = group if isinstance(group, tuple) else (group,)
    if len(values) != keys.width:
        raise OptionError(f"A group needs a value for each of {listed(keys.columns)}, in a tuple.")
    matches = np.ones(keys.height, bool)
    for column, value in zip(keys, values, strict=True):
        matches &= _is_key(column, value).to_numpy()
    if not matches.any():
        raise OptionError(
            f"No group {quoted(group)} has an estimate of this term. "
            "The frame of coefficients has the groups' keys."
        )
    return int(matches.argmax())


def _is_key(column: pl.Series, value: object) -> pl.Series:
    """Numbers are compared as numbers, and all else as text, in which midnight is left out."""
    if column.dtype.is_numeric() and isinstance(value, int | float):
        return column == value
    texts = column.cast(pl.String)
    text = str(value).removesuffix(" 00:00:00")
    if column.dtype == pl.Datetime:
        texts = texts.str.replace(r"( 00:00:00)?\.0+$", "")
    elif column.dtype == pl.Boolean:
        text = text.lower()
    return texts == text
