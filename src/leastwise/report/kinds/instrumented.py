"""What is said of an instrumented fit. Each claim rests on the instruments being valid."""

from collections.abc import Iterator

from leastwise.findings import OVERIDENTIFICATION
from leastwise.report.directions import ranked
from leastwise.report.importance import MOST_LISTED, MOST_NAMED, in_order
from leastwise.report.instruments import endogenous_names
from leastwise.report.kinds.absorbed import WithinWording
from leastwise.report.kinds.least_squares import TOO_FEW_ROWS, FitWording
from leastwise.results import Summary, VariableRow
from leastwise.support.wording import figure, joined, p_phrase

NO_SHARES = "Shares of R² have no meaning with instruments."


class InstrumentedWording(FitWording):
    def title(self) -> str:
        causes = endogenous_names(self.result.design)
        return f"What is the effect of {causes} on {self.target.outcome_name}?"

    def method_name(self) -> str:
        return "Two-stage least squares"

    def captions(self) -> dict[str, str]:
        return super().captions() | {
            "predicted": "With instruments, the rows need not follow the line.",
            "residuals": "The noise is related to an endogenous term, so a trend is no fault.",
        }

    def own_relation(self) -> str:
        summary = self.summary
        if not summary.statistics.get("degrees_of_freedom"):
            return TOO_FEW_ROWS
        if exact := self.exact_relation():
            return exact
        if summary.has_finding("trending"):
            return "Cannot tell, since series that trend often seem related. Fit their differences."
        if summary.has_finding(OVERIDENTIFICATION):
            return "Cannot tell: that takes valid instruments, and these disagree with one another."
        return _tested_relation(summary)

    def direction_caveats(self) -> list[str]:
        summary = self.summary
        caveats = []
        if any(row.direction != "unknown" for row in summary.variables):
            if summary.has_weak_instruments:
                caveats.append(
                    "This allows for weak instruments, by the Anderson-Rubin test and interval."
                )
            caveats.append(
                f"Valid means related to {self.target.outcome_name} only through "
                f"{endogenous_names(self.result.design)}, which the data cannot show."
            )
        if summary.has_finding(OVERIDENTIFICATION):
            caveats.append("These disagree with one another, so do not rely on any direction.")
        return caveats

    def importance(self) -> str:
        """In place of shares: the variables that pass their tests, by the size of their effects."""
        summary = self.summary
        rows = ranked(self.result)
        if len(rows) == 1:
            return f"{rows[0].variable} is the only variable."
        if summary.has_weak_instruments:
            return f"Cannot tell: the instruments are too weak to rank the effects. {NO_SHARES}"
        named = [row for row in rows if _is_ranked(summary, row)][:MOST_NAMED]
        if not named:
            return f"No variable can be said to matter most. {NO_SHARES}"
        order = in_order([f"{row.variable} ({figure(_size(summary, row), 3)})" for row in named])
        sentences = [
            f"{order}, by the standard deviation of what each adds to {self.target.name()}, "
            "if the instruments are valid."
        ]
        if unranked := [row.variable for row in rows if _may_outweigh(summary, row, named[0])]:
            sentences.append(f"{joined(unranked, MOST_LISTED)} may matter more.")
        return " ".join([*sentences, NO_SHARES])

    def curve_caveats(self) -> list[str]:
        return ["With instruments, no other curve or product is checked."]

    def unchecked_linearity(self) -> str:
        return (
            "That was not checked: the noise is related to an endogenous term by design, so a "
            "curve in the residuals would be no evidence."
        )

    def prediction_caveats(self) -> list[str]:
        return [
            "Instruments aim at an effect, so least squares usually predicts better, and that is "
            "no fault."
        ]

    def _verdict_on_errors(self) -> Iterator[str]:
        yield "With instruments, R² may be negative, and is no measure of the model's worth."


class InstrumentedWithinWording(InstrumentedWording, WithinWording):
    """With absorbed effects too. Where both kinds have words, those of the instruments are used."""


def _tested_relation(summary: Summary) -> str:
    """By a test of all the terms or, failing that, of each variable (Bonferroni)."""
    p_value = summary.statistics.get("f_p_value")
    if p_value is not None and not summary.has_weak_instruments:
        grounds = f"(Wald test of all the terms, {p_phrase(p_value)})"
        if summary.is_significant(p_value):
            return f"Yes, if the instruments are valid {grounds}."
        return f"There is no evidence of one {grounds}."
    tested = [row for row in summary.variables if row.p_value is not None]
    found = [row.variable for row in tested if summary.is_significant(row.p_value, len(tested))]
    if not summary.has_weak_instruments:
        opening = "Yes, if the instruments are valid, though" if found else "Cannot tell:"
        return f"{opening} these standard errors allow no test of the model as a whole."
    if found:
        return f"Yes, with {joined(found)}, if the instruments are valid, weak as they are."
    return "Cannot tell: the instruments are too weak."


def _size(summary: Summary, row: VariableRow) -> float:
    """The standard deviation of what the variable adds to the target. Zero if it is unknown."""
    return summary.shapes[row.variable].size or 0.0


def _is_ranked(summary: Summary, row: VariableRow) -> bool:
    return row.direction not in ("none", "unknown") and bool(_size(summary, row))


def _may_outweigh(summary: Summary, row: VariableRow, leader: VariableRow) -> bool:
    """Whether a variable cannot be ranked, and nothing shows that it is below the leader."""
    has_no_effect = summary.shapes[row.variable].obstacle in ("constant", "absorbed")
    if has_no_effect or _is_ranked(summary, row):
        return False
    return not 0 < _largest_size(summary, row) < _size(summary, leader)


def _largest_size(summary: Summary, row: VariableRow) -> float:
    """The size at the far end of the effect's interval, if it has one. Zero if it is unknown."""
    size = _size(summary, row)
    if not row.effect or row.effect_low is None or row.effect_high is None:
        return size
    return size * max(abs(row.effect_low), abs(row.effect_high)) / abs(row.effect)
