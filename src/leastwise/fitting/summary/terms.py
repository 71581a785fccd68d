"""The table of terms: a test and a share of R² for each, with a category counting as one."""

import numpy as np

from leastwise.core.penalty import Normalised, Penalty
from leastwise.figures import Statistics, defined
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.estimate import Estimate
from leastwise.inference.hypotheses import FTest, wald_test
from leastwise.inference.shares import Shares, shapley_shares
from leastwise.results import TermSummary


def term_table(analysis: Analysis, seed: int) -> tuple[list[TermSummary], Statistics]:
    """The table, and how its shares were found."""
    estimate = analysis.estimate
    if analysis.std_errors.kind is None or not estimate.kept.any():
        return [], Statistics()
    design = estimate.design
    slopes = estimate.slopes
    members = [[slope for slope in term if estimate.kept[slope]] for term in design.members]
    shares = _shares(estimate, members, seed)
    table = []
    for name, own, share in zip(design.term_names, members, shares.values.clip(0), strict=True):
        test = (
            wald_test(slopes, own, analysis.covariance) if analysis.covariance else FTest(len(own))
        )
        table.append(
            TermSummary(
                term=name,
                degrees_of_freedom=test.degrees_of_freedom,
                f_value=test.f_value,
                p_value=test.p_value,
                share=defined(share),
            )
        )
    return table, Statistics(shares="exact" if shares.is_exact else "sampled")


def _shares(estimate: Estimate, members: list[list[int]], seed: int) -> Shares:
    """NaN for a term that is wholly redundant, and for all if the target does not vary."""
    kept = np.flatnonzero(estimate.kept)
    moments = estimate.moments.select([*kept, len(estimate.kept)])
    no_penalty = Penalty(l1_ratio=0.0, standardised=True, intercept=estimate.design.intercept)
    normalised = Normalised(moments, no_penalty)
    values = np.full(len(members), np.nan)
    if not normalised.inverse_lengths[-1]:
        return Shares(values, is_exact=True)
    position_among_kept = np.cumsum(estimate.kept) - 1
    present = [term for term, own in enumerate(members) if own]
    terms = [position_among_kept[members[term]].tolist() for term in present]
    found = shapley_shares(normalised.correlations(), terms, seed)
    values[present] = found.values
    return Shares(values, found.is_exact)
