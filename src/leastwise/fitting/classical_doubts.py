"""Whether classical errors would reject too often.

Robust errors cost little where they were not needed, so they take less evidence than a warning.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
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
FEW_SHARE = 0.1  # of the rows; a normal column's effect rests on a third of them
SKEWED = 1.0  # a normal column of 30 rows is this skewed once in 50 times
TIED_DECIMALS = 9  # so that rounding does not rank equal values
LEAST_TOTAL = 1e-12  # of shares: less is left only where rows have coefficients to themselves
TWO_LEVELS_AND_UNSEEN = 3  # columns: of two levels, the partial leverage says it all


def is_mildly_autocorrelated(found: Autocorrelation) -> bool:
    """A positive correlation is the harmful kind, so its test is one-sided."""
    is_harmful = found.value > HARMFUL_CORRELATION and found.p_value / 2 < DOUBT_RATE
    return is_harmful or found.is_marked


def shares_noise_within_times(residuals: Residuals) -> bool:
    """Whether rows of one time have noise in common, by an analysis of variance among the times."""
    times = residuals.sample.identity.times
    if times is None:
        return False
    _, periods, counts = np.unique(times, return_inverse=True, return_counts=True)
    values = residuals.adjusted - residuals.adjusted.mean()
    squared_sums = np.square(np.bincount(periods, values))
    if len(counts) < 2 or squared_sums.sum() <= HARMFUL_RATIO * (values @ values):
        return False
    among = (squared_sums / counts).sum() / values.var(ddof=1)
    return bool(special.chdtrc(len(counts) - 1, among) < ALARM_RATE)


def understates_variance(estimate: Estimate, residuals: Residuals) -> bool:
    """Whether the rows that decide some variable's effect are noisier than the others.

    The mean squared residual, weighted by the rows' shares in the effect, over the plain mean, is
    the ratio of the HC2 variance to the classical one. Under even noise it is near a scaled χ²,
    with the variance that shuffling the residuals would give it.
    """
    rows = residuals.informative_rows
    squares = np.square(residuals.adjusted[rows])
    if len(squares) < FEWEST_ROWS or not estimate.kept.any() or not squares.any():
        return False
    squares /= squares.mean()
    effects = [influences[:, rows] for influences in _influences(estimate, residuals)]
    if not effects:
        return False
    in_effects = _as_shares([np.square(influences).sum(axis=0) for influences in effects])
    is_whole = residuals.sample.is_whole
    if is_whole and (in_effects[_rests_on_few(in_effects)] @ squares > HARMFUL_RATIO).any():
        return True

    toward_tails = [_toward_tail(influences) for influences in effects]
    at_levels = residuals.sample.block.features()[:, _levels(estimate)][rows].T
    shares = _as_shares([*in_effects, *toward_tails, *at_levels])
    ratios = shares @ squares
    is_harmful = ratios > HARMFUL_RATIO
    variances = squares.var(ddof=1) * len(squares) * shares[is_harmful].var(axis=1)
    p_values = special.gammaincc(1 / variances, ratios[is_harmful] / variances)
    # Robust errors would cost a large table another read, so that takes a warning's evidence.
    return bool((p_values * len(ratios) < (DOUBT_RATE if is_whole else ALARM_RATE)).any())


def _influences(estimate: Estimate, residuals: Residuals) -> Iterator[Floats]:
    """For each variable, what its columns add to the others', as orthonormal rows.

    Their summed squares, the partial leverages, depend on no baseline, origin or order of terms.
    """
    assert residuals.bread
    submodels = Submodels(estimate)
    whitened = residuals.whitened.T
    scales = np.sqrt(residuals.precisions)
    for terms in estimate.design.encoding.variables.values():
        roots = submodels.without(terms).apply(residuals.bread.root[1:])
        if len(roots) > 1:
            roots = np.linalg.qr(roots.T)[0].T
        if len(roots):
            yield (roots / np.linalg.norm(roots, axis=1, keepdims=True)) @ whitened * scales


def _as_shares(weights: list[Floats]) -> Floats:
    """Each scaled to add up to one, leaving out any that is all rounding."""
    stacked = np.array(weights)
    totals = stacked.sum(axis=1)
    return stacked[totals > LEAST_TOTAL] / totals[totals > LEAST_TOTAL, None]


def _rests_on_few(shares: Floats) -> Mask:
    """Whether too few rows decide an effect for any test to show that their noise is ordinary."""
    effective_rows = 1 / np.square(shares).sum(axis=1)
    return effective_rows < min(FEWEST_ROWS, FEW_SHARE * shares.shape[1])


def _toward_tail(influences: Floats) -> Floats:
    """Weights that grow toward a skewed column's long tail, or else zeros.

    Noise often grows that way, and all the rows show it better than the tail's few.
    """
    values = influences[0]
    squares = values * values
    skew = squares @ values
    if len(influences) > 1 or abs(skew) <= SKEWED * squares.sum() * np.sqrt(squares.mean()):
        return np.zeros(len(values))
    oriented = np.round(values / np.abs(values).max() * np.sign(skew), TIED_DECIMALS)
    return np.square(np.searchsorted(np.sort(oriented), oriented) / len(values))


def _levels(estimate: Estimate) -> list[int]:
    """The model matrix's columns for the levels of categories that have more than two."""
    encoding = estimate.design.encoding
    return [
        column
        for term, columns in zip(encoding.terms, encoding.term_columns, strict=True)
        if not encoding.numeric_factors(term) and len(columns) > TWO_LEVELS_AND_UNSEEN
        for column in columns
    ]
