"""The figures that explain a least-squares fit as a whole, and term by term."""

import numpy as np

from leastwise.core.penalty import Normalised, Penalty
from leastwise.fitting.examining import Examination
from leastwise.fitting.summary import defined
from leastwise.results import Figures, TermSummary
from leastwise.stats.inference import Test, f_test, information, wald_test
from leastwise.stats.shares import shapley_shares
from leastwise.tables.terms import term_name


def whole_fit(exam: Examination) -> Figures:
    figures: Figures = {
        "interval_kind": exam.intervals.kind,
        "checked_linearity": exam.checked_linearity,
        **exam.details,
    }
    if not exam.saw_all_rows:
        figures["sampled_rows"] = len(exam.sample.block)
    fit, uncertainty, intercept = exam.estimate.factorisation, exam.uncertainty, exam.design.intercept
    if not (fit and exam.has_inference):
        return figures
    observations, rank, residual_sum = exam.solved.observations, int(fit.kept.sum()), float(fit.residual_sums[0])
    degrees, target = round(observations - rank - intercept, 9), exam.estimate.moments.select([len(fit.kept)])
    total = float((target if intercept else target.about_zero()).sums_of_squares[0])
    test = Test(rank)
    if uncertainty and residual_sum and rank:
        if exam.std_errors == "classical":
            test = f_test(max(0.0, total - residual_sum) / rank / (residual_sum / degrees), rank, degrees)
        else:
            test = wald_test(
                exam.estimate.line.slopes[exam.estimate.slots], np.flatnonzero(fit.kept).tolist(), uncertainty
            )
    log_weights = 0.0 if exam.by_frequency else exam.solved.problem.learned.tally.log_weights
    return figures | {
        "degrees_of_freedom": max(degrees, 0),
        "residual_std_error": (residual_sum / degrees) ** 0.5 if degrees > 0 else None,
        "adjusted_r_squared": 1 - residual_sum / degrees / (total / (observations - intercept))
        if degrees > 0 and total
        else None,
        "f_value": test.f_value,
        "f_p_value": test.p_value,
        **information(residual_sum, observations, rank + intercept, log_weights),
    }


def term_by_term(exam: Examination) -> tuple[list[TermSummary], Figures]:
    """A test and a share of R² for each term, with a category counting as one. Also how the shares were found."""
    design, estimate = exam.design, exam.estimate
    if not exam.has_inference or not estimate.kept.any():
        return [], {}
    slopes, kept = estimate.line.slopes[estimate.slots], np.flatnonzero(estimate.kept)
    members = [[at for at in term if estimate.kept[at]] for term in design.members]
    tests = [wald_test(slopes, term, exam.uncertainty) if exam.uncertainty else Test(len(term)) for term in members]
    problem = Normalised(estimate.moments.select([*kept, len(slopes)]), Penalty(0.0, True, design.intercept))
    shares, is_exact = np.full(len(members), np.nan), True
    if problem.inverse_lengths[-1]:
        places, present = np.cumsum(estimate.kept) - 1, [at for at, term in enumerate(members) if term]
        shares[present], is_exact = shapley_shares(
            problem.correlations(), [places[members[at]].tolist() for at in present], exam.options.seed
        )
    summaries = [
        TermSummary(term_name(term), *test, defined(share))
        for term, test, share in zip(design.encoding.terms, tests, shares.clip(0), strict=True)
    ]
    return summaries, {"shares": "exact" if is_exact else "sampled"}
