"""The table of variables, as far as a model of format 1 can give it."""

from dataclasses import replace

from leastwise.design.terms import Factor
from leastwise.inference.hypotheses import FTest
from leastwise.results import CoefficientRow, VariableRow
from leastwise.saving.migration.old_fit import OldFit
from leastwise.shapes import Amount, Shape


def recover_variable(old: OldFit, variable: str) -> VariableRow:
    """Its direction stays unknown where that would take the rows."""
    terms = old.encoding.variables[variable]
    slopes = [slope for term in terms for slope in old.design.members[term]]
    row = VariableRow(variable=variable)
    if old.has_shares:
        row = replace(row, share=old.summary.terms[terms[0]].share)

    if old.summary.std_errors is None:  # then the sentences speak only of the model
        is_found = bool(old.result.slopes[slopes].any())
    elif (test := old.test(terms)) and test.p_value is not None:
        is_found = old.summary.is_significant(test.p_value)
        row = replace(
            row,
            degrees_of_freedom=test.degrees_of_freedom,
            f_value=test.f_value,
            p_value=test.p_value,
            unique_share=_unique_share(old, test),
        )
    else:
        return row
    row = _with_effect(old, row)
    return row if is_found else replace(row, direction="none")


def recover_shape(old: OldFit, row: VariableRow) -> Shape:
    if row.direction == "unknown":
        is_found = row.p_value is not None or old.summary.std_errors is None
        return Shape(obstacle="direction_not_saved" if is_found else "test_not_saved")
    coefficient = _sole_coefficient(old, row.variable)
    if coefficient is None or coefficient.estimate is None:
        return Shape()
    amount = Amount(coefficient.estimate)
    if coefficient.ci_low is not None and coefficient.ci_high is not None:
        amount = replace(amount, low=coefficient.ci_low, high=coefficient.ci_high)
    return Shape(steps=len(_first_factor(old, row.variable).steps), amount=amount)


def _unique_share(old: OldFit, test: FTest) -> float | None:
    """A classical F is what R² loses per slope, over what is unexplained per degree of freedom."""
    r_squared = old.r_squared.get("r_squared")
    freedom = old.summary.statistics.get("degrees_of_freedom")
    if old.summary.std_errors != "classical" or old.is_rounded:
        return None
    if r_squared is None or test.f_value is None or not freedom:
        return None
    return test.degrees_of_freedom * test.f_value * (1 - r_squared) / freedom


def _with_effect(old: OldFit, row: VariableRow) -> VariableRow:
    """Add the direction that the coefficients show and, for a plain variable, its effect."""
    variable = row.variable
    levels = old.encoding.levels.get(variable, ())
    coefficient = _sole_coefficient(old, variable)
    if coefficient is None or not coefficient.estimate:
        return replace(row, direction="varies") if len(levels) > 2 else row

    row = replace(row, direction="higher" if coefficient.estimate > 0 else "lower")
    if not old.encoding.is_plain(variable):  # its average slope would take the rows
        return row
    row = replace(
        row,
        effect=coefficient.estimate,
        effect_std_error=coefficient.std_error,
        effect_low=coefficient.ci_low,
        effect_high=coefficient.ci_high,
    )
    if not levels:
        return replace(row, standardised=coefficient.standardised)
    baseline = old.design.baselines[variable]
    other = next(level for level in levels if level != baseline)
    return replace(row, standardised=row.effect, level=other, compared_with=baseline)


def _sole_coefficient(old: OldFit, variable: str) -> CoefficientRow | None:
    """If it has only one: that of a second level, or of a number or a function that rises in it."""
    term, *other_terms = old.encoding.variables[variable]
    slopes = old.design.members[term]
    if other_terms or len(old.encoding.terms[term]) > 1 or len(slopes) != 1:
        return None
    if variable in old.encoding.levels:
        has_one = len(old.encoding.levels[variable]) == 2 and variable in old.design.baselines
    else:
        has_one = all(step.function != "power" for step in _first_factor(old, variable).steps)
    return old.slope_rows[slopes[0]] if has_one else None


def _first_factor(old: OldFit, variable: str) -> Factor:
    return old.encoding.terms[old.encoding.variables[variable][0]][0]
