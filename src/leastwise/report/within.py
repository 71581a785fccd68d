"""What is said of a model with absorbed effects. No slope gets credit for what those explain."""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.design.terms import key_name
from leastwise.figures import Metrics
from leastwise.report.quantities import percent
from leastwise.results import Result, Summary
from leastwise.support.wording import counted, figure, joined

MARKEDLY_WORSE = 1.05  # times a baseline's RMSE. Idle slopes commonly cost a few percent


def factor_names(design: Design) -> str:
    return joined(map(key_name, design.absorbed))


def within_the_same(design: Design) -> str:
    """Such as "Within the same firm and year"."""
    return f"Within the same {factor_names(design)}"


def absorbing_phrase(summary: Summary) -> str:
    factors = (f"{one['factor']} ({counted(one['levels'], 'level')})" for one in summary.absorbed)
    return f"absorbing {joined(factors)}"


def strength_within(result: Result, within_r_squared: float) -> str:
    return (
        f"{within_the_same(result.design)}, the model accounts for "
        f"{percent(max(0.0, within_r_squared))} of the variation in {result.encoding.target.name()}"
    )


def effects_alone(result: Result) -> str:
    """What the effects explain, in a model that has nothing else."""
    statistics = result.summary.statistics
    target = result.encoding.target
    r_squared = statistics.get("r_squared")
    if r_squared is None:
        return f"There is nothing to explain: {target.outcome_name} does not vary."
    text = (
        f"The effects of {factor_names(result.design)} account for {percent(max(0.0, r_squared))} "
        f"of the variation in {target.name()}"
    )
    adjusted = statistics.get("adjusted_r_squared")
    if adjusted is None:
        return f"{text}."
    return f"{text}, or {percent(max(0.0, adjusted))} beyond what so many would fit by chance."


def against_baselines(result: Result, metrics: Metrics, digits: int) -> str:
    """What follows the model's held-out RMSE and the word "against"."""
    summary = result.summary
    text = f"{figure(metrics.get('mean_rmse'), digits)} for predicting the mean."
    if summary.variables:
        text = f"{figure(metrics['baseline_rmse'], digits)} for the effects alone and {text}"
        text = " ".join([text, *_verdicts(result, metrics)])
    if factor := metrics.get("new_levels_of"):
        return f"{text} That is for a new {factor}, once its other rows have shown its effect."
    return f"{text} That is for new rows of a known {factor_names(result.design)}."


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


def error_notes(summary: Summary) -> Iterator[str]:
    """For the table of errors."""
    held_out = [metrics for name, metrics in summary.metrics.items() if name != "train"]
    if held_out:
        yield "No held-out row helps to estimate its own effects."
    if unscored := sum(metrics.get("unscored_rows", 0) for metrics in held_out):
        yield f"Not scored: {counted(unscored, 'row')} whose effects the other rows do not give."
    if any(metrics.get("is_partial") for metrics in held_out):
        yield "To save time, only some of the held-out rows were scored."


def within_captions(design: Design) -> dict[str, str]:
    """For the charts that would otherwise be read as being about all the variation."""
    if not design.absorbed:
        return {}
    return {
        "shares": "The shares add up to within R², which leaves out what the absorbed effects "
        "explain. A unique share is what it loses without the variable.",
        "predicted": f'On an axis marked "within", the effects of {factor_names(design)} are '
        "taken out and the mean is put back. A perfect model would put every row on the line.",
    }
