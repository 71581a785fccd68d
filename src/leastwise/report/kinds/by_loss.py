"""What is said of a Huber, MM or quantile fit, which is judged by its own loss."""

from collections.abc import Iterator

from leastwise.figures import LOSS_NAMES, SET_ASIDE, LossRecord, Metrics
from leastwise.findings import Finding
from leastwise.report.kinds.least_squares import HELD_OUT, FitWording
from leastwise.report.losses import fits_from_zero, modelled_target, predicted_name, r_squared_name
from leastwise.report.quantities import percent
from leastwise.results import Result
from leastwise.support.wording import UNDEFINED, figure, percentage, percentile

METHOD_NAMES = {
    "huber": "Huber regression",
    "mm": "MM regression",
    "quantile": "Quantile regression",
}
# Rows to a coefficient, so that half of them are twice what any fit passes through.
SPARE_FACTOR = 4
AT_THE_EDGE = "In these charts, a triangle stands for a row that lies further out than is shown."


class LossWording(FitWording):
    rival = "a constant"

    def __init__(self, result: Result, loss: LossRecord) -> None:
        super().__init__(result)
        self._loss = loss
        self._is_quantile = "quantile" in loss
        self._modelled = modelled_target(result)

    def title(self) -> str:
        return f"What is associated with {self._modelled}?"

    def method_name(self) -> str:
        return f"{METHOD_NAMES[self._loss['kind']]} for {self._modelled},"

    def captions(self) -> dict[str, str]:
        if self._is_quantile:
            return self._quantile_captions()
        return _trend_captions("median of the rows that are not red") | {
            "shares": (
                f"A share is what a variable adds to {r_squared_name(self.result)}, averaged over "
                "the orders in which variables can be added. A unique share is what is lost "
                "without the variable."
            ),
            "predicted": f"Red rows have a weight under {SET_ASIDE}. {AT_THE_EDGE}",
            "qq": "Normal noise lies along the line. This fit allows for ends that peel away.",
            "weights": (
                "How much each row counts, beside one that is fitted exactly. Most weights are "
                "near 1, and normal noise alone puts about one row in a hundred below the dashed "
                "line."
            ),
        }

    def _quantile_captions(self) -> dict[str, str]:
        predicted = predicted_name(self.result, self.target.outcome_name)
        return _trend_captions(percentile(self._loss["quantile"])) | {
            "shares": (
                "R¹ is the part of a constant's pinball loss that the model removes. It is divided "
                "by each variable's part in the variation of the fitted values."
            ),
            "predicted": f"The line is the fitted {predicted}. {AT_THE_EDGE}",
        }

    def without_r_squared(self) -> str:
        if not self.summary.metrics["train"]["baseline_rmse"]:
            return super().without_r_squared()
        outcome = self.target.outcome_name
        return f"None shows: most rows have the same {outcome}, and the fit is flat."

    def strength(self, r_squared: float) -> str:
        subject = f"For {self._modelled}, the model"
        is_from_zero = fits_from_zero(self.result)
        if self._is_quantile:
            rival = "predicting zero" if is_from_zero else "a constant"
            saving = percent(max(0.0, r_squared))
            return f"{subject} has {saving} less pinball loss{self._on_fitted_scale()} than {rival}"
        about = " about zero" if is_from_zero else ""
        return f"{subject} {self._accounts_for(r_squared)}{about}, once far rows are down-weighted"

    def _on_fitted_scale(self) -> str:
        return f" in {self.target.name()}" if self.target.is_transformed else ""

    def beats_rival(self) -> bool | None:
        return self.summary.statistics.get("beats_constant")

    def is_exact(self) -> bool:
        return self.summary.has_finding("identity")

    def exact_relation(self) -> str | None:
        if self.is_exact() or not self._fits_most_rows_exactly():
            return super().exact_relation()
        return f"Yes: the model gives {self.target.name()} with no error in most of the rows."

    def _fits_most_rows_exactly(self) -> bool:
        """Not if the fit is flat, nor if it has so many coefficients that any rows would do."""
        summary = self.summary
        rows = summary.metrics["train"]["rows"]
        has_rows_to_spare = rows > SPARE_FACTOR * len(summary.coefficients)
        has_no_noise = self._loss.get("scale") == 0
        return has_no_noise and has_rows_to_spare and summary.statistics.get("r_squared") == 1

    def gain(self, suggestion: Finding) -> str:
        """The suggestion's gain is in the scores, and in no error of the fit's."""
        return f"fit {self._modelled} better"

    def unchecked_linearity(self) -> str:
        if self.summary.has_finding("influential"):
            return "Cannot tell while rows that are far out in their features decide the fit."
        return super().unchecked_linearity()

    def held_out_error(self, name: str, digits: int) -> str:
        metrics = self.summary.metrics[name]
        sentences = [f"It predicts {self._modelled}."]
        if losses := _two_losses(metrics, digits):
            loss_name = f"{LOSS_NAMES[self._loss['kind']]}{self._on_fitted_scale()}"
            sentences.append(f"{HELD_OUT[name]} its mean {loss_name} is {losses}.")
        if (share := metrics.get("share_below")) is not None:
            aim = percentage(self._loss["quantile"])
            has_ties = self.summary.statistics.get("f_value") is None
            ties = ", counting any that lie on it as half" if has_ties else ""
            sentences.append(f"Of those rows {share:.1%} fall below it{ties}, where {aim} should.")
        if (error := metrics.get("median_error")) is not None:
            ours = f"{figure(error, digits)}{self._in_own_units()}"
            baseline = figure(metrics.get("baseline_median_error"), digits)
            subject = "Its" if losses else f"{HELD_OUT[name]} its"
            rival = "" if losses else " for a constant"
            sentences.append(f"{subject} median error is {ours}, against {baseline}{rival}.")
        return " ".join(sentences)

    def error_cells(self, metrics: Metrics) -> dict[str, str]:
        cells = {
            LOSS_NAMES[self._loss["kind"]].capitalize(): figure(metrics.get("loss")),
            "Loss of a constant": figure(metrics.get("baseline_loss")),
        }
        if self._is_quantile:
            share = metrics.get("share_below")
            cells["Rows below"] = UNDEFINED if share is None else f"{share:.1%}"
        else:
            cells["Median error"] = figure(metrics.get("median_error"))
        return cells | {"MAE": figure(metrics.get("mae"))}

    def error_notes(self) -> Iterator[str]:
        if self._loss.get("scale"):
            yield "The losses are of errors divided by the scale of the noise."
        if self.target.is_transformed:
            others = "MAE is" if self._is_quantile else "the median error and MAE are"
            yield f"Losses are for {self.target.name()}, but {others}{self._in_own_units()}."
        yield from self._sampling_notes()

    def overall_figures(self) -> dict[str, float | None]:
        statistics = self.summary.statistics
        r_squared = r_squared_name(self.result)
        if fits_from_zero(self.result):
            r_squared += " (from zero)"
        return {
            r_squared: statistics.get("r_squared"),
            "scale of the noise": self._loss.get("scale"),
            "Wald F": statistics.get("f_value"),
        }


def _trend_captions(local: str) -> dict[str, str]:
    """For the charts whose orange curve is this local figure."""
    return {
        "residuals": f"Orange is the local {local}. Where it leaves zero, a term may be missing.",
        "partial_residuals": (
            f"Grey is the fitted slope, and orange the local {local}. Where they part, the term is "
            "curved."
        ),
    }


def _two_losses(metrics: Metrics, digits: int) -> str | None:
    """The model's and a constant's. None if the scale is zero, so that there are none."""
    ours = metrics.get("loss")
    constant = metrics.get("baseline_loss")
    if ours is None or constant is None:
        return None
    if ours < constant and figure(ours, digits) == figure(constant, digits):  # as with a wild row
        return f"{figure(ours, digits)}, which is {figure(constant - ours, 2)} below a constant's"
    return f"{figure(ours, digits)}, against {figure(constant, digits)} for a constant"
