"""The figures that explain a least-squares fit as a whole, and term by term."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.penalty import Normalised, Penalty
from leastwise.design.model_matrix import Design
from leastwise.design.terms import term_name
from leastwise.fitting.problem import Estimate
from leastwise.fitting.summary import defined
from leastwise.inference.covariance import Covariance
from leastwise.inference.hypotheses import Test, f_test, information, wald_test
from leastwise.inference.shares import shapley_shares
from leastwise.results import Figures, TermSummary


class Inference(NamedTuple):
    design: Design
    estimate: Estimate
    std_errors: str | None  # None after a penalty, or short of the optimum
    covariance: Covariance | None
    observations: float
    log_weights: float
    seed: int

    def inflation(self) -> Floats | None:
        """Each slope's variance inflation factor."""
        if not (self.std_errors and (fit := self.estimate.factorisation)):
            return None
        moments = (
            self.estimate.moments if self.design.intercept else self.estimate.moments.about_zero()
        )
        return np.where(
            fit.kept, np.square(fit.root).sum(axis=1) * moments.sums_of_squares[:-1], np.nan
        )


def whole_fit(inference: Inference) -> Figures:
    fit, covariance, intercept = (
        inference.estimate.factorisation,
        inference.covariance,
        inference.design.intercept,
    )
    if not (fit and inference.std_errors):
        return {}
    observations, rank, residual_sum = (
        inference.observations,
        int(fit.kept.sum()),
        float(fit.residual_sums[0]),
    )
    degrees, target = (
        round(observations - rank - intercept, 9),
        inference.estimate.moments.select([len(fit.kept)]),
    )
    total = float((target if intercept else target.about_zero()).sums_of_squares[0])
    test = Test(rank)
    if covariance and residual_sum and rank:
        if inference.std_errors == "classical":
            test = f_test(
                max(0.0, total - residual_sum) / rank / (residual_sum / degrees), rank, degrees
            )
        else:
            test = wald_test(
                inference.estimate.coefficients.slopes[inference.estimate.matrix_columns],
                np.flatnonzero(fit.kept).tolist(),
                covariance,
            )
    return {
        "degrees_of_freedom": max(degrees, 0),
        "residual_std_error": (residual_sum / degrees) ** 0.5 if degrees > 0 else None,
        "adjusted_r_squared": 1 - residual_sum / degrees / (total / (observations - intercept))
        if degrees > 0 and total
        else None,
        "f_value": test.f_value,
        "f_p_value": test.p_value,
        **information(residual_sum, observations, rank + intercept, inference.log_weights),
    }


def term_by_term(inference: Inference) -> tuple[list[TermSummary], Figures]:
    """A test and a share of R² for each term, with a category counting as one. Also how the shares were found."""
    design, estimate = inference.design, inference.estimate
    if not inference.std_errors or not estimate.kept.any():
        return [], {}
    slopes, kept = (
        estimate.coefficients.slopes[estimate.matrix_columns],
        np.flatnonzero(estimate.kept),
    )
    members = [[at for at in term if estimate.kept[at]] for term in design.members]
    tests = [
        wald_test(slopes, term, inference.covariance) if inference.covariance else Test(len(term))
        for term in members
    ]
    problem = Normalised(
        estimate.moments.select([*kept, len(slopes)]), Penalty(0.0, True, design.intercept)
    )
    shares, is_exact = np.full(len(members), np.nan), True
    if problem.inverse_lengths[-1]:
        places, present = (
            np.cumsum(estimate.kept) - 1,
            [at for at, term in enumerate(members) if term],
        )
        shares[present], is_exact = shapley_shares(
            problem.correlations(), [places[members[at]].tolist() for at in present], inference.seed
        )
    summaries = [
        TermSummary(term_name(term), *test, defined(share))
        for term, test, share in zip(design.encoding.terms, tests, shares.clip(0), strict=True)
    ]
    return summaries, {"shares": "exact" if is_exact else "sampled"}
