"""Charts of a model against its rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from leastwise.core.arrays import EPSILON, Floats
from leastwise.design.bases.columns import Basis, straight_line
from leastwise.design.terms import numeric_width
from leastwise.diagnostics.residuals import Residuals, lightest_levels
from leastwise.errors import OptionError
from leastwise.report.charts.by_loss import Marks, scoring_of, weights
from leastwise.report.charts.canvas import (
    GREY,
    ORANGE,
    PANEL_INCHES,
    RED,
    SMALL_PANEL_INCHES,
    dots,
    label,
    legend_entries,
    number_rows,
    one_panel,
    panels,
    trend,
)
from leastwise.report.losses import predicted_name
from leastwise.results import Result
from leastwise.tables.names import find_column

MOST_PARTIALS = 6  # three rows of two panels


def row_charts(result: Result, rows: Residuals) -> dict[str, Callable[..., Figure]]:
    """The charts that these rows allow, by name."""
    charts: dict[str, Callable[..., Figure]] = {
        "predicted": partial(predicted, result, rows),
        "residuals": partial(residuals, result, rows),
    }
    if result.design.absorbed and not result.slopes.any():  # then every row has one fitted value
        charts.clear()
    is_instrumented = bool(result.design.endogenous)  # its residuals follow its terms by design
    if loss := result.summary.loss:  # Cook's distance is of least squares alone
        if "scale" in loss:
            charts["weights"] = partial(weights, result, rows)
        if loss.get("scale"):
            charts["qq"] = partial(quantiles_in_scales, result, rows)
    elif rows.is_free.any():
        charts["qq"] = partial(quantiles, result, rows)
        if rows.leverages.any() and not is_instrumented:
            charts["leverage"] = partial(leverage, result, rows)
    encoding = result.encoding
    has_numbers = any(map(encoding.is_numeric, encoding.terms))
    if has_numbers and (not result.design.absorbed or _numeric_terms(result, rows)):
        if not is_instrumented:
            charts["partial_residuals"] = partial(partial_residuals, result, rows)
        charts["feature"] = partial(against_feature, result, rows)
    return charts


def predicted(result: Result, rows: Residuals) -> Figure:
    """The target against its prediction, in the target's own units."""
    actual = _actual(result, rows)
    figure, panel = one_panel()
    _draw_rows(panel, result, rows, _as_drawn(result, rows.fitted), actual)
    middle = float(np.median(actual)) if result.summary.loss else actual.mean()
    panel.axline((middle, middle), slope=1, color=GREY, linewidth=1)
    panel.set(
        xlabel=f"predicted {predicted_name(result, _target_label(result))}",
        ylabel=f"actual {_target_label(result)}",
        title="Predicted against actual",
    )
    return figure


def against_feature(result: Result, rows: Residuals, feature: str | None = None) -> Figure:
    """Prediction and target against one term: by default, the numeric one of largest effect."""
    terms = {one.name: one for one in _numeric_terms(result, rows)}
    if not terms:
        raise OptionError("This chart needs a numeric term, and the model has none.")
    names = list(terms)
    name = find_column(feature or names[0], names, "The model")
    values = terms[name].values(rows)

    figure, panel = one_panel()
    _draw_rows(panel, result, rows, values, _actual(result, rows), legend="actual")
    fitted = _as_drawn(result, rows.fitted)
    legend = predicted_name(result, _target_label(result)) if result.summary.loss else "predicted"
    if result.summary.loss and _is_one_curve(result, name):
        order = np.argsort(values)
        panel.plot(values[order], fitted[order], color=ORANGE, linewidth=1.8, label=legend)
    else:
        dots(panel, values, fitted, colour=ORANGE, legend=legend)
    panel.set(
        xlabel=_within(result, label(name, 50)),
        ylabel=_target_label(result),
        title="Actual and predicted, against one term",
    )
    entries = legend_entries(panel)
    keys = panel.legend(entries.values(), entries.keys(), markerscale=2).legend_handles
    for key in filter(None, keys):
        key.set_alpha(1)
    return figure


def _is_one_curve(result: Result, name: str) -> bool:
    """Whether the term that has this name settles each prediction."""
    variables = result.encoding.variables
    return len(result.encoding.terms) == 1 or list(variables) == [name]


def _draw_rows(
    panel: Axes, result: Result, rows: Residuals, x: Floats, y: Floats, legend: str | None = None
) -> None:
    """A fit that resists outliers is drawn so that they do not flatten its chart."""
    if result.summary.loss:
        Marks.of(result, rows).draw(panel, x, y, legend)
    else:
        dots(panel, x, y, legend=legend)


def _draw_trend(panel: Axes, result: Result, rows: Residuals, x: Floats, y: Floats) -> None:
    """The local mean, or the local quantile of the rows that the fit does not set aside."""
    if loss := result.summary.loss:
        is_kept = ~Marks.of(result, rows).is_light
        trend(panel, x[is_kept], y[is_kept], loss.get("quantile", 0.5))
    else:
        trend(panel, x, y)


def residuals(result: Result, rows: Residuals) -> Figure:
    """The residuals against the fitted values, with their local mean or quantile."""
    target = result.encoding.target
    figure, panel = one_panel()
    _draw_rows(panel, result, rows, rows.fitted, rows.raw)
    if not result.design.endogenous:
        _draw_trend(panel, result, rows, rows.fitted, rows.raw)
    panel.axhline(0, color=GREY, linewidth=1)
    fitted = _within(result, f"fitted {label(target.name())}")
    panel.set(xlabel=fitted, ylabel="residual", title="Residuals")
    return figure


def quantiles(result: Result, rows: Residuals) -> Figure:
    """The sorted standardised residuals against the normal quantiles at (i − ½) / n."""
    observed = np.sort(_standardised_residuals(result, rows))
    figure, panel = one_panel()
    dots(panel, _normal_quantiles(len(observed)), observed)
    panel.axline((0, 0), slope=1, color=GREY, linewidth=1)
    panel.set(xlabel="normal quantile", ylabel="standardised residual", title="Normal Q-Q")
    return figure


def quantiles_in_scales(result: Result, rows: Residuals) -> Figure:
    """The same for a Huber or MM fit, by its own scale, which outliers do not inflate."""
    sizes = scoring_of(result, rows).in_scales(rows.sample.block, rows.raw)
    order = np.argsort(sizes)
    figure, panel = one_panel()
    Marks.of(result, rows).take(order).draw(panel, _normal_quantiles(len(order)), sizes[order])
    panel.axline((0, 0), slope=1, color=GREY, linewidth=1)
    panel.set(xlabel="normal quantile", ylabel="residual over the scale", title="Normal Q-Q")
    return figure


def _normal_quantiles(count: int) -> Floats:
    return special.ndtri((np.arange(count) + 0.5) / count)


def leverage(result: Result, rows: Residuals) -> Figure:
    """The standardised residuals against the leverages, with the contour of Cook's distance."""
    leverages = rows.leverages[rows.is_free]
    standardised = _standardised_residuals(result, rows)
    row_numbers = rows.sample.identity.numbers[rows.is_free]
    rank = rows.bread.rank if rows.bread else 1

    figure, panel = one_panel()
    dots(panel, leverages, standardised)
    # The limits are fixed here, so that the contour does not stretch them.
    panel.set(xlim=(0, min(1.0, 1.12 * leverages.max())), ylim=panel.get_ylim())
    influence = standardised**2 * leverages / (1 - leverages)  # in proportion to Cook's distance
    order = np.argsort(-influence)
    number_rows(panel, leverages[order], standardised[order], row_numbers[order])
    _draw_cooks_contour(panel, rank)
    panel.axhline(0, color=GREY, linewidth=1)
    panel.set(
        xlabel=_within(result, "leverage"),
        ylabel="standardised residual",
        title="Leverage, with the most influential rows numbered",
    )
    return figure


def _draw_cooks_contour(panel: Axes, rank: int) -> None:
    """Cook's distance, r² h / (p (1 − h)), is 1 where r = ±√(p (1 − h) / h)."""
    leverages = np.linspace(1e-4, 0.999, 500)
    limits = np.sqrt(rank * (1 - leverages) / leverages)
    for sign in (1, -1):
        panel.plot(leverages, sign * limits, color=RED, linestyle="--", linewidth=0.8)


def partial_residuals(result: Result, rows: Residuals) -> Figure:
    """Each term's own contribution plus the residuals. A bend shows what the model lacks."""
    shown = _numeric_terms(result, rows)[:MOST_PARTIALS]
    size = SMALL_PANEL_INCHES if len(shown) > 1 else PANEL_INCHES
    figure, axes = panels(len(shown), size=size, across=2)
    for panel, term in zip(axes, shown, strict=True):
        values = term.values(rows)
        columns = rows.features[:, term.slopes]
        centre = np.median(columns, axis=0) if result.summary.loss else columns.mean(axis=0)
        contribution = (columns - centre) @ result.slopes[term.slopes]
        with_residuals = contribution + rows.raw
        drawn = np.argsort(values) if term.curve else [values.argmin(), values.argmax()]
        _draw_rows(panel, result, rows, values, with_residuals)
        panel.plot(values[drawn], contribution[drawn], color=GREY, linewidth=1)
        _draw_trend(panel, result, rows, values, with_residuals)
        panel.set_xlabel(_within(result, label(term.name, 28)))
        panel.locator_params(nbins=4)
    figure.suptitle("Partial residuals")
    return figure


def _actual(result: Result, rows: Residuals) -> Floats:
    return _as_drawn(result, rows.targets)


def _as_drawn(result: Result, values: Floats) -> Floats:
    """In the target's own units, unless absorbed effects were taken out on the fitted scale."""
    return values if result.design.absorbed else result.encoding.target.restore(values)


def _target_label(result: Result) -> str:
    target = result.encoding.target
    return _within(result, label(target.name() if result.design.absorbed else target.outcome_name))


def _within(result: Result, axis: str) -> str:
    """An axis's label, which says so if the rows have their absorbed effects taken out."""
    return f"{axis}, within" if result.design.absorbed else axis


def _standardised_residuals(result: Result, rows: Residuals) -> Floats:
    """The free rows' studentised residuals, scaled to a root mean square of 1."""
    studentised = rows.adjusted
    factors = result.fixed_effects.factors if result.fixed_effects else ()
    if totals := [factor.weights for factor in factors if factor.weights is not None]:
        # A small level's residuals are shrunk the most.
        lightest = lightest_levels(totals, rows.sample.block.levels)
        studentised = studentised / np.sqrt(np.maximum(1 - rows.precisions / lightest, EPSILON))
    studentised = studentised[rows.is_free]
    return studentised / (np.sqrt(np.mean(studentised**2)) or 1.0)


class _DrawnTerm(NamedTuple):
    """A numeric term. A poly or a spline is drawn against what it is applied to."""

    name: str
    slopes: list[int]  # their positions
    curve: Basis | None

    def values(self, rows: Residuals) -> Floats:
        if self.curve is None:
            return rows.features[:, self.slopes[0]]
        constant, multiples = straight_line(self.curve)
        return constant + rows.features[:, self.slopes] @ multiples


def _numeric_terms(result: Result, rows: Residuals) -> list[_DrawnTerm]:
    """Those that have one axis to be drawn along, the largest standardised effect first.

    The slopes of a variable that cannot be separated from others are arbitrary, so they go last.
    """
    design = result.design
    encoding = design.encoding
    arbitrary = {
        position
        for variable, shape in result.summary.shapes.items()
        if shape.obstacle == "inseparable"
        for position in encoding.variables[variable]
    }
    drawn = []
    effects = []
    for position, (term, slopes) in enumerate(zip(encoding.terms, design.members, strict=True)):
        if not encoding.is_numeric(term) or not slopes:
            continue
        if design.absorbed and not np.ptp(rows.features[:, slopes], axis=0).any():
            continue
        if numeric_width(term) == 1:
            drawn.append(_DrawnTerm(design.term_names[position], slopes, curve=None))
        elif len(term) == 1 and not design.absorbed:  # its columns no longer lie on a curve
            drawn.append(_DrawnTerm(term[0].inner.name(), slopes, curve=term[0].basis))
        else:
            continue
        contribution = rows.features[:, slopes] @ result.slopes[slopes]
        effects.append(-1.0 if position in arbitrary else contribution.std())
    return [drawn[at] for at in np.argsort(-np.array(effects))]
