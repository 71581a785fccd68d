"""What a fit produces, as plain data. A saved model is this, less what would give away a row."""

from dataclasses import asdict, dataclass, field
from typing import Any

from leastwise.core.arrays import Floats
from leastwise.findings import Finding
from leastwise.stats.uncertainty import Uncertainty
from leastwise.tables.design import Design

Figures = dict[str, int | float | str | None]


@dataclass(frozen=True, slots=True)
class Coefficient:
    term: str
    estimate: float | None  # None for a redundant term
    std_error: float | None = None
    t_value: float | None = None
    p_value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    standardised: float | None = None  # per standard deviation of the term; for the intercept, at the means


@dataclass(frozen=True, slots=True)
class Summary:
    rows: dict[str, int]
    coefficients: list[Coefficient]
    metrics: dict[str, Figures]
    findings: list[Finding]
    confidence: float
    std_errors: str | None = None
    statistics: Figures = field(default_factory=dict)
    weights: dict[str, str] | None = None
    penalty: Figures | None = None


@dataclass(frozen=True, slots=True)
class Result:
    design: Design
    intercept: float
    slopes: Floats  # one for each of the design's coefficients; zero for a redundant one
    uncertainty: Uncertainty | None
    summary: Summary

    def to_dict(self) -> dict[str, Any]:
        """Fields that do not apply are absent."""
        summary = {name: value for name, value in asdict(self.summary).items() if value not in (None, {})}
        for finding in summary["findings"]:
            finding["terms"] = list(finding["terms"])
        baselines = {"baselines": dict(self.design.baselines)} if self.design.baselines else {}
        return {"formula": self.design.formula, **summary, **baselines}
