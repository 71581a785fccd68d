"""What a model of format 1 still shows of its fit: which tests and shares can be relied on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leastwise.design.terms import Term
from leastwise.figures import Statistics
from leastwise.inference.hypotheses import Combinations, FTest, Wald
from leastwise.results import CoefficientRow, Result

RELATIONS_WRITTEN_OUT = 10  # of any further one, the findings named only the redundant term
NEARLY_ONE = 0.99  # from here up, an R² that was rounded to two digits makes no true percentage


class OldFit:
    """A result as it was read from a file of format 1, before its summary is brought up to date."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.design = result.design
        self.encoding = result.design.encoding
        self.summary = result.summary

    @cached_property
    def slope_rows(self) -> list[CoefficientRow]:
        """The table of coefficients, without the intercept."""
        return self.summary.coefficients[int(self.design.intercept) :]

    @cached_property
    def is_rounded(self) -> bool:
        """Whether its scores were rounded, to hide the rows of a rare level."""
        return self.summary.has_finding("withheld")

    @cached_property
    def has_dependent_rows(self) -> bool:
        """Then a test may rest on one cluster, or on a trend, and the file does not show it."""
        return self.summary.std_errors in ("cluster", "hac")

    @cached_property
    def tied_slopes(self) -> set[int]:
        """Those that may be in a relation. Only the findings kept any record of the relations."""
        redundant = {slope for slope, row in enumerate(self.slope_rows) if row.estimate is None}
        if len(redundant) > RELATIONS_WRITTEN_OUT:
            return set(range(len(self.slope_rows)))
        findings = (one for one in self.summary.findings if one.kind == "redundant")
        named = {name for finding in findings for name in finding.terms}
        return redundant | {slope for slope, row in enumerate(self.slope_rows) if row.term in named}

    @cached_property
    def constant_term(self) -> int | None:
        """With no intercept: the first term of levels alone, whose columns add up to one."""
        if self.design.intercept:
            return None
        terms = enumerate(self.encoding.terms)
        return next((at for at, term in terms if not self.encoding.numeric_factors(term)), None)

    @cached_property
    def r_squared(self) -> Statistics:
        """On the fitted scale. Empty if the file does not tell."""
        training = self.summary.metrics["train"]
        if self.encoding.target.steps:
            r_squared = self._from_adjusted_r_squared()
            if r_squared is None:
                return Statistics()
        elif self.constant_term is None:
            r_squared = training["r_squared"]
        else:
            r_squared = training.get("centred_r_squared")
        if self.is_rounded and (r_squared or 0.0) >= NEARLY_ONE:
            return Statistics()
        if self.design.intercept or self.constant_term is not None:
            return Statistics(r_squared=r_squared)
        return Statistics(r_squared=r_squared, r_squared_kind="uncentred")

    def _from_adjusted_r_squared(self) -> float | None:
        """1 − R² = (1 − adjusted) · df / (df + slopes), for df residual degrees of freedom."""
        adjusted = self.summary.statistics.get("adjusted_r_squared")
        freedom = self.summary.statistics.get("degrees_of_freedom")
        if adjusted is None or not freedom or self.constant_term is not None:
            return None
        slopes = sum(row.estimate is not None for row in self.slope_rows)
        return 1 - (1 - adjusted) * freedom / (freedom + slopes)

    @cached_property
    def has_shares(self) -> bool:
        """Whether the terms' shares are exact, and are the variables' shares too."""
        terms = self.encoding.terms
        are_variables = len(terms) == len(self.encoding.variables) == sum(map(len, terms))
        is_exact = self.summary.statistics.get("shares") == "exact" and not self.is_rounded
        has_own_columns = not self.tied_slopes and self.constant_term is None
        return bool(self.summary.terms) and are_variables and is_exact and has_own_columns

    def test(self, terms: Sequence[int]) -> FTest | None:
        """That the terms at these positions can all go. None if the file cannot settle it."""
        slopes = [slope for term in terms for slope in self.design.members[term]]
        is_coded_plainly = all(self._has_lower_terms(self.encoding.terms[at]) for at in terms)
        if not self.summary.terms or self.has_dependent_rows or not is_coded_plainly:
            return None
        if not self.tied_slopes.isdisjoint(slopes):
            return None
        has_rare_level = any(self.slope_rows[slope].std_error is None for slope in slopes)
        if has_rare_level and self.summary.std_errors != "classical":
            return None  # so few rows cannot show their own noise
        if len(terms) == 1 and self.constant_term not in terms:
            saved = self.summary.terms[terms[0]]
            test = FTest(saved.degrees_of_freedom, saved.f_value, saved.p_value)
        else:
            wald = Wald(self.result.slopes, self.result.covariance)
            test = wald.test(self._hypothesis(slopes, terms))
        return None if test.p_value is None else test

    def _has_lower_terms(self, term: Term) -> bool:
        """If a product with levels lacks them, its columns may stand in for another term's."""
        if len(term) == 1 or self.encoding.is_numeric(term):
            return True
        present = {frozenset(other) for other in self.encoding.terms}
        return all(frozenset(term) - {factor} in present for factor in term)

    def _hypothesis(self, slopes: list[int], terms: Sequence[int]) -> Combinations:
        """That the slopes are zero, but that levels which make the constant are merely equal."""
        if self.constant_term is None or self.constant_term not in terms:
            return Combinations(slopes)
        levels = np.flatnonzero(np.isin(slopes, self.design.members[self.constant_term]))
        multiples = np.eye(len(slopes))
        multiples[np.ix_(levels, levels[:1])] = -1.0  # each level, less the first
        return Combinations(slopes, np.delete(multiples, levels[:1], axis=0))
