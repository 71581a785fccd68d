"""Options that say what is minimised and how, and how its uncertainty is estimated."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from leastwise.errors import OptionError
from leastwise.options.base import Options
from leastwise.options.kinds import (
    Backend,
    BatchSizeRule,
    GridValues,
    LearningRateRule,
    LossKind,
    PenaltyKind,
    ScaleKind,
    SolverKind,
    StdErrorKind,
    StopKind,
    StrengthRule,
)
from leastwise.support.declarations import (
    choice,
    grouping,
    number,
    option,
    pairs,
    several,
    switch,
    whole,
)

MAX_EPOCHS = 10_000_000  # each epoch keeps a row of history


class LossOptions(Options):
    """Loss"""

    loss: LossKind | None = choice(
        None,
        "what to minimise; huber resists odd targets, mm odd features too (default: squared)",
        among=LossKind,
    )
    quantile: float | None = number(
        None, "fit this quantile of the target, such as 0.9", low=0, high=1, ends="()"
    )

    @property
    def chosen_loss(self) -> LossKind:
        """The loss that was asked for, by name or by giving a quantile."""
        if self.quantile is None:
            return self.loss or "squared"
        if self.loss not in (None, "quantile"):
            raise OptionError(
                f"--quantile has a loss of its own, and cannot be used with --loss {self.loss}. "
                "Leave one of them out."
            )
        return "quantile"

    @property
    def loss_flag(self) -> str:
        """How the loss was asked for, to name it in a message."""
        return f"--loss {self.loss}" if self.quantile is None else "--quantile"

    def refuse_loss_with(self, other: str, remedy: str) -> None:
        """Refuse any loss but the squared one, which is all that `other` can serve."""
        if self.chosen_loss == "squared":
            return
        raise OptionError(f"{self.loss_flag} cannot be used with {other}. {remedy}")


class ComparedLossOptions(Options):
    """Losses"""

    loss: tuple[LossKind, ...] = several(
        LossOptions.declarations()["loss"], "fit every formula by this loss (default: squared)"
    )
    quantile: tuple[float, ...] = several(
        LossOptions.declarations()["quantile"], "fit this quantile of every formula, such as 0.9"
    )

    def losses(self) -> list[LossOptions]:
        """In the order given. The quantiles come where their loss is named, or else last."""
        quantiles = [LossOptions(quantile=quantile) for quantile in self.quantile]
        losses = []
        for kind in self.loss:
            losses += quantiles if kind == "quantile" and quantiles else [LossOptions(loss=kind)]
        if "quantile" not in self.loss:
            losses += quantiles
        return losses or [LossOptions()]


class PenaltyOptions(Options):
    """Penalty"""

    penalty: PenaltyKind | None = choice(None, "shrink the standardised slopes", among=PenaltyKind)
    strength: float | StrengthRule | None = number(
        None, "the penalty's strength (default: cv)", low=0, unless=StrengthRule
    )
    l1_ratio: float | None = number(
        None, "the lasso's share of an elastic net (default: 0.5)", low=0, high=1, ends="[]"
    )
    penalty_factors: Mapping[str, float] | Sequence[str] = pairs(
        "multiply a term's penalty; 0 always keeps it", flag="penalty-factor", metavar="TERM=X"
    )
    positive: bool = switch("allow no negative slope")


class ConfidenceOptions(Options):
    """Intervals"""

    confidence: float = number(
        0.95, "the level of the coefficients' intervals", low=0, high=1, ends="()"
    )


class InferenceOptions(ConfidenceOptions):
    """Inference"""

    std_errors: StdErrorKind = choice("auto", "the kind of standard error", among=StdErrorKind)
    cluster: tuple[str, ...] = grouping(
        "allow for correlated noise within this column's groups (up to 3 columns)", flag="cluster"
    )
    lags: int | None = whole(
        None,
        "the lags of HAC or Driscoll-Kraay errors (default: from the data)",
        low=0,
        high=100_000,
    )
    no_checks: bool = switch("look for no curvature, outliers or other faults")


class TrainingOptions(Options):
    """Descent"""

    momentum: float | None = number(
        None,
        "the momentum of the updates (default: chosen when the rate is, else 0)",
        low=0,
        high=1,
    )
    epochs: int | None = whole(
        None,
        "the most epochs to run, or with --stop never the number to run",
        low=1,
        high=MAX_EPOCHS,
    )
    stop: StopKind | None = choice(
        None, "when to stop (default: optimum; direct in a sweep)", among=StopKind
    )
    stop_factor: float | None = number(
        None,
        "stop at this multiple of the direct RMSE (default: 1.001)",
        low=1,
        high=100,
        ends="[]",
    )
    patience: int = whole(
        10, "epochs without a better validation error, for --stop patience", low=1
    )
    scale: ScaleKind = choice("standard", "how features are scaled inside", among=ScaleKind)
    no_shuffle: bool = switch("take the rows in their own order")
    backend: Backend = choice("native", "what applies the updates", among=Backend)
    device: str = option(
        "cpu", "where a direct fit, torch or jax computes, such as cuda", metavar="NAME"
    )


class DescentOptions(TrainingOptions):
    """Solver"""

    solver: SolverKind | None = choice(
        None,
        "how to find the coefficients (default: direct, unless a descent option is set)",
        among=SolverKind,
    )
    batch_size: int | BatchSizeRule = whole(
        "auto", "rows in each update", low=1, unless=BatchSizeRule
    )
    learning_rate: float | LearningRateRule = number(
        "auto", "the size of each update", low=0, ends="()", unless=LearningRateRule
    )

    @property
    def descends(self) -> bool:
        """Whether descent was asked for, by name or by changing one of its settings."""
        shared = ("solver", "device")  # with a direct fit
        settings = [entry for entry in fields(DescentOptions) if entry.name not in shared]
        changed = [entry.name for entry in settings if getattr(self, entry.name) != entry.default]
        if changed and self.solver == "direct":
            raise OptionError(
                f"{changed[0]} has no meaning for the direct solver. "
                "Use --solver descent, or leave it out."
            )
        return bool(changed) or self.solver == "descent"

    @property
    def direct_device(self) -> str | None:
        """The device of a direct fit, unless that is the processor."""
        name = str(self.device)  # it may be PyTorch's own object
        return None if name == "cpu" or self.descends else name


class GridOptions(TrainingOptions):
    """Grid"""

    batch_sizes: GridValues | None = option(
        None, "a list like 8,128,full, or a doubling range like 8..512", metavar="LIST"
    )
    learning_rates: GridValues | None = option(
        None, "a list, FROM..TO:COUNT in equal ratios, or FROM:TO:STEP", metavar="LIST"
    )
