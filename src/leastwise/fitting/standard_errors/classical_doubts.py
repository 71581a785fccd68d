"""Whether classical errors would reject too often.

Robust errors cost little where they were not needed, so they take less evidence than a warning.
"""

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.compact_rows import AnyRows, as_matrix
from leastwise.core.row_lengths import squared_lengths
from leastwise.diagnostics.autocorrelation import Autocorrelation
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.submodels import Submodels
from leastwise.inference.row_bases import orthonormal_basis, project_on_each

DOUBT_RATE = 0.1  # how often even, independent noise may get robust errors

# A variance that is this many times the classical one makes a test at 5% reject in 7% of runs.
HARMFUL_RATIO = 1.2
HARMFUL_CORRELATION = 0.1  # gives that ratio for a smooth feature: (1 + ρ) / (1 − ρ)

FEWEST_ROWS = 10  # fewer say nothing of how the noise varies
FEW_ROWS = 20  # a test often misses a doubled variance in fewer
FEW_SHARE = 0.1  # of the rows; a normal column's effect rests on a third of them
SKEWED = 1.0  # a normal column of 30 rows is this skewed once in 50 times
TIED_DECIMALS = 9  # so that rounding does not rank equal values
LEAST_TOTAL = 1e-12  # of squares that would add up to about one: less is rounding
TWO_LEVELS_AND_UNSEEN = 3  # columns: of two levels, the partial leverage says it all


def is_mildly_autocorrelated(found: Autocorrelation, residuals: Residuals) -> bool:
    """A positive correlation is the harmful kind, so its test is one-sided."""
    is_harmful = found.value > HARMFUL_CORRELATION and found.p_value / 2 < DOUBT_RATE
    return found.is_marked or (is_harmful and not _has_effects_of_times(residuals))


def _has_effects_of_times(residuals: Residuals) -> bool:
    """Then each time's residuals cancel, and any correlation of their sums means nothing."""
    times = residuals.sample.identity.times
    if times is None:
        return False
    scores = residuals.raw * residuals.weights
    sums = np.bincount(np.unique(times, return_inverse=True)[1], scores)
    return bool(sums @ sums < LEAST_TOTAL * (scores @ scores))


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


def understates_variance(
    estimate: Estimate, residuals: Residuals, of_rows: Floats | None = None
) -> bool:
    """Whether the rows that decide some variable's effect are noisier than the others.

    The mean squared residual, weighted by the rows' shares in the effect, over the plain mean, is
    the ratio of the HC2 variance to the classical one. Under even noise it is near a scaled χ²,
    with the variance that shuffling the residuals would give it. Another loss gives its own
    figures `of_rows`, in place of the squares.
    """
    rows = residuals.informative_rows
    squares = np.square(residuals.adjusted[rows]) if of_rows is None else of_rows[rows]
    if len(squares) < FEWEST_ROWS or squares.sum() <= 0:
        return False
    squares = squares / squares.mean()
    effects = influences(estimate, residuals)
    if not effects:
        return False
    in_effects = _as_shares([squared_lengths(each) for each in effects])
    if not len(in_effects):
        return False
    sample = residuals.sample
    is_whole = sample.is_whole
    if is_whole and (in_effects[_rests_on_few(in_effects)] @ squares > HARMFUL_RATIO).any():
        return True

    single_columns = (as_matrix(effect)[:, 0] for effect in effects if effect.shape[1] == 1)
    toward_tails = [_toward_tail(column) for column in single_columns if _is_skewed(column)]
    at_levels = sample.block.features(_sampled_levels(estimate, sample.block))[rows].T
    others = [*toward_tails, *at_levels]
    shares = _as_shares([*in_effects, *others]) if others else in_effects
    ratios = shares @ squares
    is_harmful = ratios > HARMFUL_RATIO
    if not is_harmful.any():
        return False
    variances = squares.var(ddof=1) * len(squares) * shares[is_harmful].var(axis=1)
    p_values = special.gammaincc(1 / variances, ratios[is_harmful] / variances)
    # Robust errors would cost a large table another read, so that takes a warning's evidence.
    return bool((p_values * len(ratios) < (DOUBT_RATE if is_whole else ALARM_RATE)).any())


def influences(estimate: Estimate, residuals: Residuals) -> list[AnyRows]:
    """For each variable, what its columns add to the others', as orthonormal columns.

    Their summed squares, the partial leverages, depend on no baseline, origin or order of terms.
    """
    assert residuals.bread
    submodels = Submodels(estimate)
    variables = estimate.design.encoding.variables.values()
    roots = (submodels.without(terms).apply(residuals.bread.root[1:]) for terms in variables)
    bases = [basis for basis in map(orthonormal_basis, roots) if basis]
    projections = project_on_each(bases, residuals.whitened_rows)
    if residuals.sample.block.weights is not None:
        roots_of_precisions = np.sqrt(residuals.precisions)[:, None]
        projections = [projection * roots_of_precisions for projection in projections]
    return [projection[residuals.informative_rows] for projection in projections]


def _as_shares(weights: list[Floats]) -> Floats:
    """Each scaled to add up to one, leaving out any that is all rounding."""
    stacked = np.array([each for each in weights if each.sum() > LEAST_TOTAL], float)
    stacked = stacked.reshape(-1, len(weights[0]))
    stacked /= stacked.sum(axis=1, keepdims=True)
    return stacked


def _rests_on_few(shares: Floats) -> Mask:
    """Whether too few rows decide an effect for any test to show that their noise is ordinary."""
    effective_rows = 1 / np.einsum("ij,ij->i", shares, shares)
    return effective_rows < min(FEW_ROWS, FEW_SHARE * shares.shape[1])


def _is_skewed(centred: Floats) -> bool:
    squares = centred * centred
    total = centred @ centred
    return bool(abs(squares @ centred) > SKEWED * total * np.sqrt(total / len(centred)))


def _toward_tail(centred: Floats) -> Floats:
    """Weights that grow by rank toward a skewed column's long tail.

    Noise often grows that way, and all the rows show it better than the tail's few.
    """
    side = np.sign(centred**2 @ centred)
    oriented = np.round(side * centred / np.abs(centred).max(), TIED_DECIMALS)
    return np.square(np.searchsorted(np.sort(oriented), oriented) / len(centred))


def _sampled_levels(estimate: Estimate, block: Block) -> Integers:
    """The model matrix's columns for these rows' levels, of categories that have more than two."""
    encoding = estimate.design.encoding
    levels = [
        column
        for term, columns in zip(encoding.terms, encoding.term_columns, strict=True)
        if not encoding.numeric_factors(term) and len(columns) > TWO_LEVELS_AND_UNSEEN
        for column in columns
    ]
    if not (levels and block.sparse):
        return np.array(levels, np.intp)
    return np.intersect1d(levels, block.sparse.columns)
