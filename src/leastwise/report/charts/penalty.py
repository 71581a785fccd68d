"""Charts of a tuned penalty."""

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.figures import PenaltyRecord
from leastwise.report.charts.canvas import BLUE, GREY, RED, label, logarithmic, one_panel

MOST_NAMED = 10  # the colours in the palette
UNNAMED_COLOUR = "#cccccc"


def coefficient_path(penalty: PenaltyRecord) -> Figure:
    """Each standardised slope against the penalty's strength. The largest are named."""
    path = penalty["path"]
    figure, panel = one_panel()
    lines = []
    for rank, slopes in enumerate(path["standardised"].values()):
        colour = colormaps["tab10"](rank) if rank < MOST_NAMED else UNNAMED_COLOUR
        lines += panel.plot(path["strengths"], slopes, color=colour, zorder=-rank)
    panel.axhline(0, color=GREY, linewidth=0.8)
    _draw_strength_axis(panel, chosen=penalty["strength"])
    panel.set(ylabel="effect per standard deviation", title="The coefficient path")
    # The space keeps in the legend a name that starts with an underscore.
    names = [" " + label(name, 24) for name in path["standardised"]]
    figure.legend(lines[:MOST_NAMED], names[:MOST_NAMED], loc="outside right center", fontsize=8.5)
    return figure


def error_curve(penalty: PenaltyRecord) -> Figure:
    """The held-out error against the penalty's strength."""
    path = penalty["path"]
    figure, panel = one_panel()
    panel.fill_between(
        path["strengths"], path["rmse_low"], path["rmse_high"], color=BLUE, alpha=0.2, linewidth=0
    )
    panel.plot(path["strengths"], path["rmse"], color=BLUE)

    rmse_at_strongest = path["rmse"][0]
    rmse_at_weakest = path["rmse"][-1]
    if rmse_at_weakest > 2 * rmse_at_strongest:  # a weak penalty can overfit off the scale
        panel.set_ylim(0.9 * min(path["rmse_low"]), 2 * rmse_at_strongest)
    _draw_strength_axis(panel, chosen=penalty["strength"])

    title = "Error against strength"
    if path["rmse_low"] != path["rmse_high"]:
        title += ", with a band of one standard error"
    panel.set(ylabel="held-out RMSE", title=title)
    return figure


def _draw_strength_axis(panel: Axes, chosen: float) -> None:
    logarithmic(panel.xaxis)
    panel.axvline(chosen, color=RED, linestyle="--", linewidth=1)
    panel.set_xlabel(f"strength (dashed: the chosen {chosen:.3g})")
