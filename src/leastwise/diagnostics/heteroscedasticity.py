"""Uneven noise: does the residuals' size change along a column, or along the fitted values?

The test is Glejser's (1969): the absolute residuals are correlated with each candidate.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers
from leastwise.core.coefficients import Coefficients
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE, FEWEST_ROWS
from leastwise.findings import Finding
from leastwise.inference.conformal import scale_at
from leastwise.support.wording import p_phrase, quoted

MARKED_RATIO = 1.5  # of the widest spread to the narrowest
MOST_DRIVERS = 100  # the commonest levels are tried, and as many columns of largest effect
MOST_MEASURED = 3  # the strongest candidates get their ratio measured
CLIPPED_AT = 3  # mean sizes: a few outliers are another check's business
ORDINARY = 0.95  # so many of the sizes count in full in that mean
LEAST_BIN = 10  # rows, for a spread that can be trusted
FIFTHS_FROM = 100  # rows; fewer are cut into thirds
TIED_DECIMALS = 9  # candidates whose strengths agree to so many are equally strong
CONSTANT_BELOW = 1e-9  # of a candidate's sum of squares: less variation is rounding
MOST_STRENGTH = 1 - 1e-12  # as a squared correlation, so that its F value is finite
LARGEST_TOLD = 100  # a larger ratio says only that some rows have next to no noise
LEAST_SPREAD = 1e-6  # of the widest, so that a bin with no noise gives a finite ratio


class Heteroscedasticity(NamedTuple):
    column: int | None  # of the model matrix, or None for the fitted values
    driver: Coefficients  # its predictions are the values of that
    ratio: float  # of the residuals' spread where it is widest and where it is narrowest
    p_value: float


class NoiseCurve(NamedTuple):
    """The size of the noise along its driver, as a multiple of its root mean square."""

    knots: Floats
    scales: Floats

    @classmethod
    def of(cls, driver: Floats, residuals: Floats) -> "NoiseCurve":
        bins = _bins(driver)
        rows = np.bincount(bins)
        is_filled = rows > 0
        rows = rows[is_filled]
        knots = np.bincount(bins, driver)[is_filled] / rows
        spreads = np.bincount(bins, np.abs(residuals))[is_filled] / rows
        usual = np.sqrt(np.average(spreads**2, weights=rows))
        return cls(knots=knots, scales=spreads / (usual or 1.0))

    def times_usual(self, driver: Floats) -> Floats:
        """At these values, and never under one: a quiet stretch does not make outliers."""
        return np.maximum(scale_at(driver, self.knots, self.scales), 1.0)


def find_heteroscedasticity(residuals: Residuals) -> Heteroscedasticity | None:
    rows = residuals.informative_rows
    sizes = np.abs(residuals.adjusted[rows])
    if len(sizes) * residuals.independent_share < FEWEST_ROWS:
        return None
    last_ordinary = int(ORDINARY * len(sizes)) - 1
    mean_size = np.minimum(sizes, np.partition(sizes, last_ordinary)[last_ordinary]).mean()
    sizes = np.minimum(sizes, CLIPPED_AT * mean_size)

    tried = _columns_to_try(residuals)
    block = residuals.sample.block
    features = block.features(tried if len(tried) < block.width - block.target_count else None)
    candidates = np.column_stack([residuals.fitted, features])[rows]
    columns = [None, *tried.tolist()]

    strengths = _squared_correlations(sizes, candidates)
    freedom = len(sizes) * residuals.independent_share - 2
    tries = 2 * len(columns)  # two shapes for each
    p_values = special.fdtrc(1, freedom, strengths / (1 - strengths) * freedom) * tries
    # A straight line's fitted values tie with its one column, and rounding must not choose.
    for at in np.argsort(-strengths.round(TIED_DECIMALS), kind="stable")[:MOST_MEASURED]:
        if p_values[at] < ALARM_RATE:
            ratio = _spread_ratio(sizes, candidates[:, at])
            if ratio > MARKED_RATIO:
                return Heteroscedasticity(
                    column=columns[at],
                    driver=_driver(columns[at], residuals.coefficients),
                    ratio=ratio,
                    p_value=float(p_values[at]),
                )
    return None


def _columns_to_try(residuals: Residuals) -> Integers:
    """Of the model matrix. A baseline is tried like any other level."""
    block = residuals.sample.block
    numeric = np.arange(block.dense.shape[1])
    if len(numeric) > MOST_DRIVERS:
        slopes = residuals.coefficients.slopes[block.sparse_width :]
        effects = np.abs(slopes) * block.dense.std(axis=0)
        numeric = np.sort(np.argsort(-effects, kind="stable")[:MOST_DRIVERS])
    if not block.sparse:
        return numeric
    rows = np.bincount(block.sparse.columns, minlength=block.sparse_width)
    commonest = np.sort(np.argsort(-rows, kind="stable")[:MOST_DRIVERS])
    return np.concatenate([commonest[rows[commonest] > 0], numeric + block.sparse_width])


def _driver(column: int | None, fit: Coefficients) -> Coefficients:
    if column is None:
        return fit
    slopes = np.zeros_like(fit.slopes)
    slopes[column] = 1.0
    return fit._replace(slopes=slopes, intercept=0.0)


def _squared_correlations(sizes: Floats, candidates: Floats) -> Floats:
    """With each candidate or with its distance from its mean, whichever is the stronger."""
    centred_sizes = sizes - sizes.mean()
    centred_sizes /= np.linalg.norm(centred_sizes) or 1.0
    trends = candidates - candidates.mean(axis=0)
    strengths = []
    for shape in (trends, np.abs(trends)):
        squares = np.einsum("ij,ij->j", shape, shape)
        variation = squares - len(sizes) * shape.mean(axis=0) ** 2
        varies = variation > CONSTANT_BELOW * squares
        variation = np.where(varies, variation, np.inf)  # a constant's strength is zero
        strengths.append((centred_sizes @ shape) ** 2 / variation)
    return np.max(strengths, axis=0).clip(0, MOST_STRENGTH)


def _bins(driver: Floats) -> Integers:
    """Each row's fifth of the driver, or its third if the rows are few."""
    count = 5 if len(driver) >= FIFTHS_FROM else 3
    edges = np.unique(np.quantile(driver, np.linspace(0, 1, count + 1)[1:-1]))
    return np.searchsorted(edges, driver, side="left" if edges[-1] < driver.max() else "right")


def _spread_ratio(sizes: Floats, driver: Floats) -> float:
    """The largest mean size over the smallest, in bins of the driver."""
    bins = _bins(driver)
    rows = np.bincount(bins)
    means = np.bincount(bins, sizes)[rows >= LEAST_BIN] / rows[rows >= LEAST_BIN]
    if not means.any():
        return 1.0
    return float(means.max() / max(means.min(), LEAST_SPREAD * means.max()))


def heteroscedasticity_finding(
    found: Heteroscedasticity,
    design: Design,
    std_errors: str | None,
    is_positive: bool,
    better_errors: str = "hc3",
) -> Finding:
    """`is_positive` says that the target is above zero in every row, so it has a logarithm."""
    where, terms = _driver_in_words(found.column, design)
    ratio = f"{found.ratio:.1f}" if found.ratio <= LARGEST_TOLD else f"more than {LARGEST_TOLD}"
    sentences = [
        f"The noise is uneven: its spread changes {ratio}-fold {where} ({p_phrase(found.p_value)})."
    ]
    if std_errors == "classical":
        sentences.append(f"Use --std-errors {better_errors}.")
    elif std_errors:
        sentences.append("Standard errors allow for it.")
    if is_positive:
        remedy = "A log target" if design.weights else "A log target, or weights,"
        sentences.append(f"{remedy} may even it out.")
    elif not design.weights:
        sentences.append("Weights may even it out.")
    evidence = {"ratio": found.ratio, "p_value": found.p_value}
    return Finding("uneven_noise", " ".join(sentences), terms=terms, evidence=evidence)


def _driver_in_words(column: int | None, design: Design) -> tuple[str, tuple[str, ...]]:
    """Such as "along the fitted values", and the name of any term that has this column."""
    encoding = design.encoding
    for at, term in enumerate(encoding.terms):
        if column is None or column not in encoding.term_columns[at]:
            continue
        name = design.term_names[at]
        relation = "along" if encoding.numeric_factors(term) else "between levels of"
        if term in design.endogenous:
            relation = "along the first stage's fit of"
        return f"{relation} {quoted(name)}", (name,)
    fit = "fit of the second stage" if design.endogenous else "fitted values"
    return f"along the {fit}", ()
