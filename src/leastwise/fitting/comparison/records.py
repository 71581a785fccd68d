"""What goes into a comparison, and what comes out of it, as data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from leastwise.figures import Metrics, judged_set
from leastwise.findings import Finding
from leastwise.fitting.provenance import Provenance
from leastwise.inference.held_out_gap import BatchErrors
from leastwise.inference.hypotheses import FTest
from leastwise.results import Result


class Aim(NamedTuple):
    """What a model minimises. Only models with the same are ranked, or tested, together."""

    loss: str = "squared"
    quantile: float | None = None

    @classmethod
    def of(cls, result: Result) -> "Aim":
        loss = result.summary.loss
        return cls(loss=loss["kind"], quantile=loss.get("quantile")) if loss else cls()

    def error_in(self, metrics: Metrics) -> float | None:
        """The figure to rank by. Huber's loss and MM's depend on each fit's own scale."""
        if self.loss == "squared":
            return metrics["rmse"]
        return metrics.get("median_error") if self.quantile is None else metrics.get("loss")

    def baseline_in(self, metrics: Metrics) -> float | None:
        """The same figure for a constant."""
        if self.loss == "squared":
            return metrics["baseline_rmse"]
        if self.quantile is None:
            return metrics.get("baseline_median_error")
        return metrics.get("baseline_loss")


@dataclass(frozen=True, eq=False)
class Candidate:
    """One of the models to compare."""

    name: str
    result: Result
    provenance: Provenance

    @property
    def held_out_set(self) -> str | None:
        """The rows that it is judged on: "cv", "validation" or "test"."""
        return judged_set(self.result.summary.metrics)

    @property
    def held_out(self) -> Metrics | None:
        return self.result.summary.metrics[self.held_out_set] if self.held_out_set else None

    @property
    def aim(self) -> Aim:
        return Aim.of(self.result)

    @property
    def aic(self) -> float | None:
        return self.result.summary.statistics.get("aic")

    @property
    def training_rows(self) -> int:
        return self.result.summary.metrics["train"]["rows"]


ErrorsByBatch = dict[Candidate, BatchErrors]


class NestedTest(NamedTuple):
    """That a model needs nothing beyond a smaller one."""

    against: str  # the smaller one's name
    test: FTest
    note: str | None = None  # why it has no figures


@dataclass(frozen=True)
class ComparedModel:
    """A column of the table. A figure is None if the model lacks it, or it is withheld."""

    name: str
    result: Result
    rows: int  # that it was fitted to
    aic: float | None
    held_out: Metrics | None
    nested: NestedTest | None
    rows_given_up: int | None = None  # to be fitted to the same rows as the others

    @property
    def aim(self) -> Aim:
        return Aim.of(self.result)

    @property
    def held_out_error(self) -> float | None:
        """By the measure that goes with its loss."""
        return self.aim.error_in(self.held_out) if self.held_out else None

    @property
    def held_out_rmse(self) -> float | None:
        """In the target's own units, for least squares alone."""
        return None if self.result.summary.loss else self.held_out_error

    @property
    def is_contender(self) -> bool:
        """Whether it is judged by its held-out error. With instruments that is not its aim."""
        return self.held_out_error is not None and not self.result.design.endogenous


class Lead(NamedTuple):
    """The model of least held-out error, against the one that it is least surely better than."""

    best: ComparedModel
    rival: ComparedModel
    verdict: Literal["clear", "noise", "tie", "untested"]
    p_value: float | None = None
    note: str | None = None  # why it is untested


@dataclass(frozen=True)
class ComparisonResult:
    models: list[ComparedModel]
    held_out_set: str | None  # None unless some models were scored on the same rows
    folds: int | None
    leads: dict[Aim, Lead]  # for each loss that has two contenders
    findings: list[Finding]

    @property
    def aims(self) -> list[Aim]:
        return list(dict.fromkeys(model.aim for model in self.models))
