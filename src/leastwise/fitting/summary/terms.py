"""The table of terms: a type II test of each, with a category counting as one."""

from leastwise.fitting.analysis import Analysis
from leastwise.inference.hypotheses import FTest
from leastwise.results import TermSummary, VariableRow


def term_table(analysis: Analysis, variables: list[VariableRow]) -> list[TermSummary]:
    """Each term is tested after all the others but the products that contain it."""
    design = analysis.design
    if not (analysis.has_tests and analysis.estimate.kept.any()):
        return []
    encoding = design.encoding
    sole_variables = {}  # of the terms that are all there is of one variable
    for row in variables:
        term, *others = encoding.variables[row.variable]
        if not others and not encoding.partners(row.variable):
            sole_variables[term] = row

    table = []
    for term, name in enumerate(design.term_names):
        variable = sole_variables.get(term)
        if variable:
            test = FTest(variable.degrees_of_freedom or 0, variable.f_value, variable.p_value)
        else:
            test = _type_two_test(analysis, term)
        summary = TermSummary(
            term=name,
            degrees_of_freedom=test.degrees_of_freedom,
            f_value=test.f_value,
            p_value=test.p_value,
            share=variable.share if variable else None,
        )
        table.append(summary)
    return table


def _type_two_test(analysis: Analysis, term: int) -> FTest:
    submodels = analysis.submodels
    products = submodels.containing(term)
    return analysis.wald.test_beyond(
        submodels.without({term, *products}), submodels.without(products)
    )
