"""What is said of a fit by least squares, wherever another kind of fit says something else."""

from collections.abc import Iterator

from leastwise.diagnostics.generalisation import OVERFITTING_RATIO
from leastwise.figures import HELD_OUT_SETS, Metrics
from leastwise.findings import MISSING_TERMS, Finding
from leastwise.report.importance import importance_sentence
from leastwise.report.losses import fits_from_zero
from leastwise.report.quantities import percent
from leastwise.results import Result, Summary
from leastwise.support.wording import UNDEFINED, figure

SIGNS_OF_A_POOR_FIT = ("overfitting", "underfitting", "missing_intercept", *MISSING_TERMS)
TOO_FEW_ROWS = "Cannot tell: with no more rows than coefficients, any target would fit exactly."

# The sets of held-out rows, the one to quote first.
HELD_OUT = {
    "test": "On the test rows",
    "cv": "Under cross-validation",
    "validation": "On the validation rows",
}


class FitWording:
    """The parts of a fit's document that depend on how it was fitted."""

    rival = "the mean"  # what the model must beat on held-out rows

    def __init__(self, result: Result) -> None:
        self.result = result
        self.summary = result.summary
        self.target = result.encoding.target

    # The frame of the document.

    def title(self) -> str:
        return f"What is associated with {self.target.outcome_name}?"

    def method_name(self) -> str:
        """To be followed by "on 200 rows"."""
        name = "Least squares"
        penalty = self.summary.penalty
        if not penalty:
            return name
        if kind := penalty["kind"]:
            name = kind.capitalize().replace("-", " ")
            if kind == "elastic-net":
                name += f" (l1 ratio {penalty['l1_ratio']:g})"
            name += f" at strength {figure(penalty['strength'], 3)}"
        if penalty["positive"]:
            name += " with no negative slope"
        return name

    def captions(self) -> dict[str, str]:
        """By name, for the charts whose usual captions would mislead."""
        return {}

    # The answers.

    def effects_alone(self) -> str | None:
        """What any absorbed effects explain, in a model that has nothing else."""
        return None

    def without_r_squared(self) -> str:
        """Why there is no relation to judge, if R² is undefined."""
        return f"There is nothing to explain: {self.target.outcome_name} does not vary."

    def own_relation(self) -> str | None:
        """Whether there is a relation, if the usual tests are not what decides that."""
        return None

    def strength(self, r_squared: float) -> str:
        """How well the model fits, as a sentence without its end."""
        about = " about zero, since it has no intercept" if fits_from_zero(self.result) else ""
        return f"The model {self._accounts_for(r_squared)}{about}"

    def _accounts_for(self, share: float) -> str:
        return f"accounts for {percent(max(0.0, share))} of the variation in {self.target.name()}"

    def beats_rival(self) -> bool | None:
        """Whether it clearly does. None if no rows were held out."""
        return self.summary.statistics.get("beats_mean")

    def is_exact(self) -> bool:
        return self.summary.statistics.get("residual_std_error") == 0

    def exact_relation(self) -> str | None:
        """The answer for a model that leaves no noise to test against."""
        if self.is_exact():
            return f"Yes, an exact one: the model gives {self.target.name()} with no error."
        return None

    def direction_caveats(self) -> list[str]:
        """What the directions rest on."""
        return []

    def importance(self) -> str:
        return importance_sentence(self.result)

    def gain(self, suggestion: Finding) -> str:
        """What a suggested term would do, such as "lower the held-out error by 20%"."""
        scale = f" of {self.target.name()}" if self.target.is_transformed else ""
        aside = ", outliers aside" if "rows_set_aside" in suggestion.evidence else ""
        return f"lower the held-out error{scale} by {suggestion.evidence['gain']:.0%}{aside}"

    def curve_caveats(self) -> list[str]:
        """To follow the curves and products that the model needs and has."""
        return []

    def unchecked_linearity(self) -> str:
        return "That was not checked."

    def held_out_error(self, name: str, digits: int) -> str:
        """Sentences on the error in this set of held-out rows."""
        statistics = self.summary.statistics
        metrics = self.summary.metrics[name]
        rmse = figure(metrics["rmse"], digits)
        baselines = self._baselines(metrics, digits)
        text = f"{HELD_OUT[name]} its RMSE is {rmse}{self._in_own_units()}, against {baselines}"
        if self.target.is_transformed and statistics.get("beats_mean") and _loses_to_mean(metrics):
            judged = next(name for name in HELD_OUT_SETS if name in self.summary.metrics)
            r_squared = figure(statistics.get("held_out_r_squared"), 2)
            text += (
                f" {HELD_OUT[judged]} it does beat the mean on the scale of {self.target.name()}, "
                f"with an R² of {r_squared}."
            )
        return text

    def _in_own_units(self) -> str:
        return f" in the units of {self.target.outcome_name}" if self.target.steps else ""

    def _baselines(self, metrics: Metrics, digits: int) -> str:
        """What follows the model's held-out RMSE and the word "against"."""
        return f"{figure(metrics['baseline_rmse'], digits)} for predicting the mean."

    def prediction_caveats(self) -> list[str]:
        return []

    # The table of errors, and the line below it.

    def error_cells(self, metrics: Metrics) -> dict[str, str]:
        """For one set of rows, by the heading of their column."""
        cells = {"RMSE": figure(metrics["rmse"]), "MAE": figure(metrics.get("mae"))}
        return cells | self._baseline_cells(metrics)

    def _baseline_cells(self, metrics: Metrics) -> dict[str, str]:
        return {
            "RMSE of the mean": figure(metrics["baseline_rmse"]),
            "R²": r_squared_cell(metrics),
        }

    def error_notes(self) -> Iterator[str]:
        summary = self.summary
        target = self.target
        if target.is_transformed:
            yield f"This table is{self._in_own_units()}, and not of {target.name()}."
        yield from self._scoring_notes()
        yield from self._sampling_notes()
        yield from self._verdict_on_errors()
        training = summary.metrics["train"]
        if "centred_r_squared" in training:
            centred = figure(training["centred_r_squared"], 6)
            yield (
                "With no intercept, this table's training R² is uncentred; "
                f"centred, it is {centred}."
            )

    def _scoring_notes(self) -> Iterator[str]:
        """How the held-out rows were scored."""
        penalty = self.summary.penalty
        if penalty and "chosen_by" in penalty and "cv" in self.summary.metrics:
            yield "Each fold chose its own strength, so the tuning does not flatter this error."

    def _sampling_notes(self) -> Iterator[str]:
        if sampled_rows := self.summary.statistics.get("sampled_rows"):
            yield f"MAE is estimated from {figure(sampled_rows)} sampled rows."

    def _verdict_on_errors(self) -> Iterator[str]:
        if _generalises(self.summary):
            yield (
                "Held-out error is near training error and below that of the mean: "
                "no sign of over- or underfitting."
            )

    def overall_figures(self) -> dict[str, float | None]:
        """By name, those of the fit as a whole, on the fitted scale. Some fits have none."""
        statistics = self.summary.statistics
        if "aic" not in statistics:
            return {}
        r_squared = "R² (uncentred)" if "r_squared_kind" in statistics else "R²"
        return {
            r_squared: statistics.get("r_squared"),
            "adjusted R²": statistics.get("adjusted_r_squared"),
            "within R²": statistics.get("within_r_squared") if self.summary.variables else None,
            "residual SD": statistics.get("residual_std_error"),
            self._overall_test(): statistics.get("f_value"),
            "AIC": statistics.get("aic"),
            "BIC": statistics.get("bic"),
        }

    def _overall_test(self) -> str:
        return "F" if self.summary.std_errors == "classical" else "robust F"


def r_squared_cell(metrics: Metrics) -> str:
    return UNDEFINED if metrics["r_squared"] is None else f"{metrics['r_squared']:.4f}"


def _loses_to_mean(metrics: Metrics) -> bool:
    rmse = metrics["rmse"]
    return rmse is None or rmse >= (metrics["baseline_rmse"] or 0)


def _generalises(summary: Summary) -> bool:
    """Whether the validation rows show a sound fit. That no warning was given is not enough."""
    if any(finding.kind in SIGNS_OF_A_POOR_FIT for finding in summary.findings):
        return False
    validation = summary.metrics.get("validation")
    if validation is None or validation["rmse"] is None or not summary.statistics.get("beats_mean"):
        return False
    is_near = validation["rmse"] <= OVERFITTING_RATIO * (summary.metrics["train"]["rmse"] or 0)
    return is_near and validation["rmse"] < (validation["baseline_rmse"] or 0)
