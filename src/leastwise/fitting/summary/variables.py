"""The table of variables: for each column of the table, its evidence, effect and share of R²."""

from dataclasses import replace
from typing import NamedTuple

from leastwise.figures import Statistics
from leastwise.findings import DYNAMIC_BIAS, Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.effects.averages import ChangeTotals
from leastwise.fitting.effects.description import describe_variable
from leastwise.fitting.effects.evidence import weigh_evidence
from leastwise.fitting.effects.surface import Surface
from leastwise.fitting.effects.together import matter_together
from leastwise.fitting.summary.shares import variable_shares
from leastwise.results import VariableRow
from leastwise.shapes import Shape


class VariableTable(NamedTuple):
    rows: list[VariableRow]
    shapes: dict[str, Shape]
    how_shared: Statistics


def variable_table(
    analysis: Analysis, changes: ChangeTotals | None, findings: list[Finding], confidence: float
) -> VariableTable:
    """In the order in which the formula first uses the variables."""
    is_trending = any(finding.kind == "trending" for finding in findings)
    warnings = [finding for finding in findings if finding.level == "warning"]
    biased = {name for one in warnings if one.kind == DYNAMIC_BIAS for name in one.terms}
    surface = Surface(analysis, changes, confidence)
    shares = variable_shares(analysis)
    table = VariableTable(rows=[], shapes={}, how_shared=Statistics())
    for variable in surface.encoding.variables:
        evidence = weigh_evidence(analysis, variable, confidence, is_trending)
        if variable in biased and evidence.obstacle is None:
            evidence = replace(evidence, is_found=False, obstacle="dynamic_bias")
        share = shares.values[variable] if shares else None
        row, table.shapes[variable] = describe_variable(surface, variable, evidence, share)
        table.rows.append(row)
    failing = [row.variable for row in table.rows if row.direction == "none" and row.p_value]
    for names in matter_together(analysis, failing, confidence):
        for name in names:
            others = tuple(other for other in names if other != name)
            table.shapes[name] = replace(table.shapes[name], tied_to=others)
    if shares:
        table.how_shared["shares"] = "exact" if shares.is_exact else "sampled"
    return table
