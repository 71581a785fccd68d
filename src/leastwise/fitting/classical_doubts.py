"""Whether classical errors would reject too often.

Robust errors cost little where they were not needed, so they take less evidence than a warning.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.diagnostics.autocorrelation import Autocorrelation
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.submodels import Submodels

DOUBT_RATE = 0.1  # how often even, independent noise may get robust errors

# A variance that is this many times the classical one makes a test at 5% reject in 7% of runs.
HARMFUL_RATIO = 1.2
HARMFUL_CORRELATION = 0.1  # gives that ratio for a smooth feature: (1 + ρ) / (1 − ρ)

FEWEST_ROWS = 10  # fewer say nothing of how the noise varies
TWO_LEVELS_AND_UNSEEN = 3  # columns: of two levels, the partial leverage says it all


def is_mildly_autocorrelated(found: Autocorrelation) -> bool:
    is_harmful = found.value > HARMFUL_CORRELATION and found.p_value < DOUBT_RATE
    return is_harmful or found.is_marked


def understates_variance(estimate: Estimate, residuals: Residuals) -> bool:
    """Whether the rows that decide some variable's effect are noisier than the others.

    The mean squared residual, weighted by the rows' shares in the effect, over the plain mean, is
    the ratio of the HC2 variance to the classical one. Under even noise it is near a scaled χ²,
    with the variance that shuffling the residuals would give it.
    """
    rows = residuals.informative_rows
    squares = np.square(residuals.adjusted[rows])
    if len(squares) < FEWEST_ROWS or not estimate.kept.any() or not _has_noise(residuals, estimate):
        return False
    squares /= squares.mean()
    shares = np.vstack(list(_shares_in_effects(estimate, residuals)))[:, rows]
    totals = shares.sum(axis=1)
    shares = shares[totals > 0] / totals[totals > 0, None]
    ratios = shares @ squares
    is_harmful = ratios > HARMFUL_RATIO
    variances = squares.var(ddof=1) * len(squares) * shares[is_harmful].var(axis=1)
    p_values = special.gammaincc(1 / variances, ratios[is_harmful] / variances)
    # Robust errors would cost a large table another read, so that takes a warning's evidence.
    rate = DOUBT_RATE if residuals.sample.is_whole else ALARM_RATE
    return bool((p_values * len(ratios) < rate).any())


def _has_noise(residuals: Residuals, estimate: Estimate) -> bool:
    assert estimate.factorisation
    return bool(estimate.factorisation.residual_sums.any() and residuals.adjusted.any())


def _shares_in_effects(estimate: Estimate, residuals: Residuals) -> Iterator[Floats]:
    """The rows' partial leverages for each variable, and which rows are at each of its levels.

    Neither depends on a baseline, an origin or the order of the terms.
    """
    assert residuals.bread
    encoding = estimate.design.encoding
    submodels = Submodels(estimate)
    whitened = residuals.whitened.T
    for terms in encoding.variables.values():
        roots = submodels.without(terms).apply(residuals.bread.root[1:])
        if len(roots) > 1:
            roots = np.linalg.qr(roots.T)[0].T
        yield np.square(roots @ whitened).sum(axis=0) * residuals.precisions
    levels = [
        column
        for term, columns in zip(encoding.terms, encoding.term_columns, strict=True)
        if not encoding.numeric_factors(term) and len(columns) > TWO_LEVELS_AND_UNSEEN
        for column in columns
    ]
    if levels:
        yield residuals.sample.block.features()[:, levels].T
