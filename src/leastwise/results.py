"""What a fit produces, as plain data. A saved model is this, less what would give away a row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.design.absorbed.fixed_effects import FixedEffects
from leastwise.design.encoder import Encoding
from leastwise.design.model_matrix import Design
from leastwise.figures import (
    AbsorbedRecord,
    DescentRecord,
    DownWeighted,
    FirstStage,
    InstrumentTests,
    LossRecord,
    Metrics,
    PenaltyRecord,
    Statistics,
)
from leastwise.findings import WEAK_INSTRUMENTS, Finding
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimability import Estimability
from leastwise.inference.smearing import Smearing
from leastwise.shapes import Shape

if TYPE_CHECKING:
    from leastwise.core.losses import Loss


@dataclass(frozen=True, slots=True)
class CoefficientRow:
    """`standardised` is per standard deviation of the term; for the intercept, at the means."""

    term: str
    estimate: float | None  # None for a redundant term
    std_error: float | None = None
    t_value: float | None = None
    p_value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    standardised: float | None = None
    vif: float | None = None


@dataclass(frozen=True, slots=True)
class TermSummary:
    """A term as a whole: a category has one of these, and a coefficient for each level."""

    term: str
    degrees_of_freedom: int
    f_value: float | None
    p_value: float | None
    share: float | None  # its variable's share of R², if it is that variable's only term


@dataclass(frozen=True, slots=True)
class HypothesisRow:
    """A test that the user asked for."""

    hypothesis: str
    degrees_of_freedom: int  # how many independent restrictions it makes
    f_value: float | None
    p_value: float | None
    note: str | None  # why it has no figures


@dataclass(frozen=True, slots=True, kw_only=True)
class EstimateRow:
    """An effect, a mean or a contrast that the user asked for."""

    variable: str
    estimate: float | None
    std_error: float | None
    t_value: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    scale: str  # the fitted target, such as log(wage)
    note: str | None  # why a figure is missing


@dataclass(frozen=True, slots=True, kw_only=True)
class ContrastRow(EstimateRow):
    contrast: str | None = None  # such as "b - a"; a number's slope has none


@dataclass(frozen=True, slots=True, kw_only=True)
class MeanRow(EstimateRow):
    level: str


Direction = Literal["higher", "lower", "mixed", "varies", "none", "unknown"]


@dataclass(frozen=True, slots=True)
class VariableRow:
    """One of the table's columns, with all the terms that use it. None marks what is not known."""

    variable: str
    degrees_of_freedom: int | None = None  # of the joint test of those terms
    f_value: float | None = None
    p_value: float | None = None
    # On the fitted scale: the average slope, or the average difference between two levels.
    effect: float | None = None
    effect_std_error: float | None = None
    effect_low: float | None = None
    effect_high: float | None = None
    direction: Direction = "unknown"
    share: float | None = None  # of R²
    unique_share: float | None = None  # what R² loses without the variable
    standardised: float | None = None  # the effect, per standard deviation of a number
    level: str | None = None  # for a category of two levels: the effect is this one's
    compared_with: str | None = None  # less this one's


@dataclass(frozen=True, slots=True)
class Summary:
    rows: dict[str, int]
    coefficients: list[CoefficientRow]
    metrics: dict[str, Metrics]
    findings: list[Finding]
    confidence: float
    std_errors: str | None = None
    terms: list[TermSummary] = field(default_factory=list)
    statistics: Statistics = field(default_factory=Statistics)
    weights: dict[str, str] | None = None
    penalty: PenaltyRecord | None = None
    descent: DescentRecord | None = None
    variables: list[VariableRow] = field(default_factory=list)
    shapes: dict[str, Shape] = field(default_factory=dict)  # by variable; not in the JSON
    hypotheses: list[HypothesisRow] = field(default_factory=list)  # they are not saved
    where: str | None = None  # the condition that chose the rows
    effects: list[ContrastRow] = field(default_factory=list)  # asked for, and not saved
    means: list[MeanRow] = field(default_factory=list)  # likewise
    contrasts: list[ContrastRow] = field(default_factory=list)  # likewise
    first_stage: list[FirstStage] = field(default_factory=list)  # empty without instruments
    instrument_tests: InstrumentTests = field(default_factory=InstrumentTests)
    absorbed: list[AbsorbedRecord] = field(default_factory=list)
    loss: LossRecord | None = None  # None for least squares
    down_weighted: DownWeighted | None = None  # by Huber's loss or MM; not saved

    @property
    def explained_share(self) -> float | None:
        """The R² that the variables share out: within R², if effects are absorbed."""
        return self.statistics.get("within_r_squared", self.statistics.get("r_squared"))

    def has_finding(self, kind: str) -> bool:
        return any(finding.kind == kind for finding in self.findings)

    @property
    def has_weak_instruments(self) -> bool:
        return self.has_finding(WEAK_INSTRUMENTS)

    @property
    def weights_column(self) -> str | None:
        return self.weights["column"] if self.weights else None

    @property
    def is_by_frequency(self) -> bool:
        """Whether there are weights, and they count observations."""
        return self.weights is not None and self.weights["kind"] == "frequency"

    def is_significant(self, p_value: float | None, among: int = 1) -> bool:
        """At the level that `confidence` sets, allowing for how many tests it is among."""
        return p_value is not None and p_value * among < 1 - self.confidence


@dataclass(frozen=True)
class Result:
    design: Design
    intercept: float
    slopes: Floats  # one for each of the design's coefficients; zero for a redundant one
    covariance: Covariance | None
    conformal: Conformal | None
    summary: Summary
    estimability: Estimability | None = None  # None if the columns obey no relation
    smearing: Smearing | None = None  # None if the target is not transformed, and in format 1
    fixed_effects: FixedEffects | None = None  # None if nothing is absorbed

    @property
    def encoding(self) -> Encoding:
        return self.design.encoding

    @cached_property
    def coefficients(self) -> Coefficients:
        """Over all of a block's columns."""
        slopes = np.zeros(self.design.encoding.width)
        slopes[list(self.design.matrix_columns)] = self.slopes
        return Coefficients(slopes, self.intercept, self.design.is_unseen)

    @property
    def settled(self) -> "Result":
        """With any absorbed effects ready to be shown, looked up and saved."""
        if self.fixed_effects is None or self.fixed_effects.is_settled:
            return self
        return self._settled

    @cached_property
    def _settled(self) -> "Result":
        from leastwise.design.absorbed.settling import settle

        assert self.fixed_effects
        effects, estimability = settle(self.fixed_effects, self.estimability)
        return replace(self, fixed_effects=effects, estimability=estimability)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. Fields that do not apply are absent."""
        summary = msgspec.json.decode(msgspec.json.encode(self.summary, enc_hook=float))
        document: dict[str, Any] = {"formula": self.design.formula}
        for name, value in summary.items():
            if name == "findings":
                document[name] = finding_records(self.summary.findings)
            elif name != "shapes" and value not in (None, {}, []):
                document[name] = value
        if self.design.baselines:
            document["baselines"] = dict(self.design.baselines)
        return document


def loss_function(record: LossRecord) -> "Loss":
    """The loss that the record describes. Residuals go into it divided by any `scale`."""
    from leastwise.core.losses import Bisquare, Check, Huber

    if record["kind"] == "quantile":
        return Check(record["quantile"])
    return Huber(record["tuning"]) if record["kind"] == "huber" else Bisquare(record["tuning"])


def finding_records(findings: list[Finding]) -> list[dict[str, object]]:
    """The findings as `--json` prints them."""
    records = msgspec.json.decode(msgspec.json.encode(findings, enc_hook=float))
    return [_without_blanks(record) for record in records]


def _without_blanks(finding: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in finding.items() if value or name == "terms"}
