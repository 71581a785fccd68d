"""Charts of a tuned penalty."""

from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from leastwise.report.charts.canvas import BLUE, GREY, RED, label, logarithmic, panels

MOST_NAMED = 10


def _strength_axis(panel: Any, penalty: dict[str, Any]) -> None:
    logarithmic(panel.xaxis)
    panel.axvline(penalty["strength"], color=RED, linestyle="--", linewidth=1)
    panel.set_xlabel(f"strength (dashed: the chosen {penalty['strength']:.3g})")


def coefficient_path(penalty: dict[str, Any]) -> Figure:
    path, (figure, (panel,)) = penalty["path"], panels()
    lines = [
        panel.plot(
            path["strengths"],
            slopes,
            color=colormaps["tab10"](at) if at < MOST_NAMED else "#cccccc",
            zorder=-at,
        )[0]
        for at, slopes in enumerate(path["standardised"].values())
    ]
    panel.axhline(0, color=GREY, linewidth=0.8)
    _strength_axis(panel, penalty)
    panel.set(ylabel="effect per standard deviation", title="The coefficient path")
    names = [
        " " + label(name, 24) for name in path["standardised"]
    ]  # a leading underscore would hide a key
    figure.legend(lines[:MOST_NAMED], names[:MOST_NAMED], loc="outside right center", fontsize=8.5)
    return figure


def error_curve(penalty: dict[str, Any]) -> Figure:
    path, (figure, (panel,)) = penalty["path"], panels()
    panel.fill_between(
        path["strengths"], path["rmse_low"], path["rmse_high"], color=BLUE, alpha=0.2, linewidth=0
    )
    panel.plot(path["strengths"], path["rmse"], color=BLUE)
    if path["rmse"][-1] > 2 * path["rmse"][0]:  # a weak penalty can overfit off the scale
        panel.set_ylim(0.9 * min(path["rmse_low"]), 2 * path["rmse"][0])
    _strength_axis(panel, penalty)
    band = ", with a band of one standard error" if path["rmse_low"] != path["rmse_high"] else ""
    panel.set(ylabel="held-out RMSE", title=f"Error against strength{band}")
    return figure
