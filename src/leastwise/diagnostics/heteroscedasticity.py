"""Uneven noise: does the residuals' size change along a column, or along the fitted values?

The test is Glejser's (1969): the absolute residuals are correlated with each candidate.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE, FEWEST_ROWS
from leastwise.findings import Finding
from leastwise.support.wording import p_phrase, quoted

MARKED_RATIO = 1.5  # of the widest spread to the narrowest
MOST_DRIVERS = 100  # the columns of largest effect are tried
MOST_MEASURED = 3  # the strongest candidates get their ratio measured
CLIPPED_AT = 3  # mean sizes: a few outliers are another check's business
LEAST_BIN = 10  # rows, for a spread that can be trusted


@dataclass(frozen=True, slots=True)
class Heteroscedasticity:
    driver: int | None  # the position of a slope, or None for the fitted values
    ratio: float  # of the residuals' spread where it is widest and where it is narrowest
    p_value: float


def find_heteroscedasticity(residuals: Residuals, effects: Floats) -> Heteroscedasticity | None:
    """`effects` are the slopes' sizes, per standard deviation."""
    rows = residuals.informative_rows
    sizes = np.abs(residuals.adjusted[rows])
    if len(sizes) < FEWEST_ROWS:
        return None
    sizes = np.minimum(sizes, CLIPPED_AT * sizes.mean())

    slopes = np.sort(np.argsort(-effects, kind="stable")[:MOST_DRIVERS])
    features = residuals.features
    if len(slopes) < len(effects):
        features = features[:, slopes]
    candidates = np.column_stack([residuals.fitted, features])[rows]
    drivers = [None, *slopes.tolist()]

    strengths = _squared_correlations(sizes, candidates)
    freedom = len(sizes) - 2
    tries = 2 * len(drivers)  # two shapes for each
    p_values = special.fdtrc(1, freedom, strengths / (1 - strengths) * freedom) * tries
    for at in np.argsort(-strengths)[:MOST_MEASURED]:
        if p_values[at] < ALARM_RATE:
            ratio = _spread_ratio(sizes, candidates[:, at])
            if ratio > MARKED_RATIO:
                return Heteroscedasticity(drivers[at], ratio, float(p_values[at]))
    return None


def _squared_correlations(sizes: Floats, candidates: Floats) -> Floats:
    """With each candidate or with its distance from its mean, whichever is the stronger."""
    centred_sizes = sizes - sizes.mean()
    size_squares = centred_sizes @ centred_sizes or 1.0
    trends = candidates - candidates.mean(axis=0)
    strengths = []
    for shape in (trends, np.abs(trends)):
        squares = np.einsum("ij,ij->j", shape, shape)
        variation = squares - len(sizes) * shape.mean(axis=0) ** 2
        variation = np.where(variation > 1e-9 * squares, variation, np.inf)  # a constant gets zero
        strengths.append((centred_sizes @ shape) ** 2 / variation / size_squares)
    return np.max(strengths, axis=0).clip(0, 1 - 1e-12)


def _spread_ratio(sizes: Floats, driver: Floats) -> float:
    """The largest mean size over the smallest, in fifths of the driver, or thirds of few rows."""
    count = 5 if len(sizes) >= 100 else 3
    edges = np.unique(np.quantile(driver, np.linspace(0, 1, count + 1)[1:-1]))
    bins = np.searchsorted(edges, driver, side="left" if edges[-1] < driver.max() else "right")
    rows = np.bincount(bins)
    means = np.bincount(bins, sizes)[rows >= LEAST_BIN] / rows[rows >= LEAST_BIN]
    if not means.any():
        return 1.0
    return float(means.max() / max(means.min(), 1e-6 * means.max()))


def heteroscedasticity_finding(
    found: Heteroscedasticity, design: Design, std_errors: str | None
) -> Finding:
    terms = () if found.driver is None else (design.names[found.driver],)
    along = quoted(terms[0]) if terms else "the fitted values"
    sentences = [
        f"The noise is uneven: its spread changes {found.ratio:.1f}-fold along {along} "
        f"({p_phrase(found.p_value)})."
    ]
    if std_errors == "classical":
        sentences.append("Use --std-errors hc3.")
    elif std_errors:
        sentences.append("Standard errors allow for it.")
    if not design.encoding.target.steps:
        sentences.append("A log target, or weights, may even it out.")
    evidence = {"ratio": found.ratio, "p_value": found.p_value}
    return Finding("uneven_noise", " ".join(sentences), terms=terms, evidence=evidence)
