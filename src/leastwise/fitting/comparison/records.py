"""What goes into a comparison, and what comes out of it, as data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from leastwise.figures import HELD_OUT_SETS
from leastwise.findings import Finding
from leastwise.fitting.provenance import Provenance
from leastwise.inference.held_out_gap import BatchErrors
from leastwise.inference.hypotheses import FTest
from leastwise.results import Result


@dataclass(frozen=True, eq=False)
class Candidate:
    """One of the models to compare."""

    name: str
    result: Result
    provenance: Provenance

    @property
    def held_out_set(self) -> str | None:
        """The rows that it is judged on: "cv", "validation" or "test"."""
        return next((name for name in HELD_OUT_SETS if name in self.result.summary.metrics), None)

    @property
    def held_out_rmse(self) -> float | None:
        """In the target's own units."""
        return self.result.summary.metrics[self.held_out_set]["rmse"] if self.held_out_set else None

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
    held_out_rmse: float | None
    nested: NestedTest | None
    rows_given_up: int | None = None  # to be fitted to the same rows as the others

    @property
    def is_contender(self) -> bool:
        """Whether it is judged by its held-out error. With instruments that is not its aim."""
        return self.held_out_rmse is not None and not self.result.design.endogenous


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
    lead: Lead | None
    findings: list[Finding]
