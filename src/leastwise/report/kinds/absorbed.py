"""What is said of a model with absorbed effects. No slope gets credit for what those explain."""

from collections.abc import Iterator

from leastwise.figures import Metrics
from leastwise.report.directions import absorbed_names, within_the_same
from leastwise.report.kinds.least_squares import FitWording, r_squared_cell
from leastwise.report.quantities import percent
from leastwise.results import Result
from leastwise.support.wording import counted, figure

MARKEDLY_WORSE = 1.05  # times a baseline's RMSE. Idle slopes commonly cost a few percent


class WithinWording(FitWording):
    rival = "the effects alone"

    @property
    def _factors(self) -> str:
        return absorbed_names(self.result.design)

    def captions(self) -> dict[str, str]:
        return {
            "shares": (
                "The shares add up to within R², which leaves out what the absorbed effects "
                "explain. A unique share is what it loses without the variable."
            ),
            "predicted": (
                f'On an axis marked "within", the effects of {self._factors} are taken out and '
                "the mean is put back. A perfect model would put every row on the line."
            ),
        }

    def effects_alone(self) -> str:
        statistics = self.summary.statistics
        r_squared = statistics.get("r_squared")
        if r_squared is None:
            return self.without_r_squared()
        text = (
            f"The effects of {self._factors} account for {percent(max(0.0, r_squared))} "
            f"of the variation in {self.target.name()}"
        )
        adjusted = statistics.get("adjusted_r_squared")
        if adjusted is None:
            return f"{text}."
        return f"{text}, or {percent(max(0.0, adjusted))} beyond what so many would fit by chance."

    def own_relation(self) -> str | None:
        if self.summary.explained_share is None:
            return (
                f"There is nothing left to explain: the effects give {self.target.name()} exactly."
            )
        if all(row.estimate is None for row in self.summary.coefficients):
            return "Cannot tell: the effects absorb every variable."
        return None

    def strength(self, r_squared: float) -> str:
        """`r_squared` is the within R²."""
        return f"{within_the_same(self.result.design)}, the model {self._accounts_for(r_squared)}"

    def beats_rival(self) -> bool | None:
        return self.summary.statistics.get("beats_effects")

    def _baselines(self, metrics: Metrics, digits: int) -> str:
        text = f"{figure(metrics.get('mean_rmse'), digits)} for predicting the mean."
        if self.summary.variables:
            text = f"{figure(metrics['baseline_rmse'], digits)} for the effects alone and {text}"
            text = " ".join([text, *_verdicts(self.result, metrics)])
        if factor := metrics.get("new_levels_of"):
            return f"{text} That is for a new {factor}, once its other rows have shown its effect."
        return f"{text} That is for new rows of a known {self._factors}."

    def _baseline_cells(self, metrics: Metrics) -> dict[str, str]:
        if not self.summary.variables:  # it is its own baseline
            return {}
        scale = f" in {self.target.outcome_name}" if self.target.is_transformed else ""
        return {
            "RMSE of the effects": figure(metrics["baseline_rmse"]),
            f"Within R²{scale}": r_squared_cell(metrics),
        }

    def _scoring_notes(self) -> Iterator[str]:
        held_out = [metrics for name, metrics in self.summary.metrics.items() if name != "train"]
        if held_out:
            yield "No held-out row helps to estimate its own effects."
        if unscored := sum(metrics.get("unscored_rows", 0) for metrics in held_out):
            rows = counted(unscored, "row")
            yield f"Not scored: {rows} whose effects the other rows do not give."
        if any(metrics.get("is_partial") for metrics in held_out):
            yield "To save time, only some of the held-out rows were scored."
        yield from super()._scoring_notes()

    def _overall_test(self) -> str:
        return f"{super()._overall_test()} of the slopes"


def _verdicts(result: Result, metrics: Metrics) -> Iterator[str]:
    """Errors are in the target's own units, but the slopes are tested on the fitted scale."""
    summary = result.summary
    target = result.encoding.target
    is_worse = _is_worse(metrics, than=metrics["baseline_rmse"])
    if is_worse:
        subject = "In those units it" if target.is_transformed else "It"
        also = ", and worse than the mean" if _is_worse(metrics, metrics.get("mean_rmse")) else ""
        yield f"{subject} predicts worse than the effects alone{also}."
    if len(summary.metrics) != 2:  # the test is then of other rows
        return
    slopes = (
        f"On the scale of {target.name()} the slopes" if target.is_transformed else "The slopes"
    )
    if summary.statistics.get("beats_effects"):
        if target.is_transformed and (metrics["r_squared"] or 0.0) <= 0:
            r_squared = figure(summary.statistics.get("held_out_r_squared"), 2)
            yield f"{slopes} do improve on the effects alone, with a within R² of {r_squared}."
    elif not is_worse:
        yield f"{slopes} do not clearly improve on the effects alone."


def _is_worse(metrics: Metrics, than: float | None) -> bool:
    """An RMSE that is missing has overflowed."""
    rmse = metrics["rmse"]
    return than is not None and (rmse is None or rmse > MARKEDLY_WORSE * than)
