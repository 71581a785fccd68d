"""Collinear variables that pass a test together, though each fails its own."""

from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import as_matrix
from leastwise.design.terms import columns_of
from leastwise.fitting.analysis import Analysis

CLOSELY_RELATED = 0.7  # a correlation at which one column accounts for half of another
MOST_COLUMNS = 500  # the search inverts a matrix of this size, which must cost a fit little


def matter_together(
    analysis: Analysis, failing: Sequence[str], confidence: float
) -> list[list[str]]:
    """The closely related sets of these variables that pass a joint test, allowing for how many."""
    slopes = {name: own for name in failing if (own := _own_slopes(analysis, name))}
    if len(slopes) < 2 or sum(map(len, slopes.values())) > MOST_COLUMNS:
        return []
    terms_of = analysis.design.encoding.variables
    related = _related_sets(analysis, slopes)
    passing = []
    for names in related:
        terms = {term for name in names for term in terms_of[name]}
        p_value = analysis.wald.test(analysis.submodels.without(terms)).p_value
        if p_value is not None and p_value < (1 - confidence) / len(related):
            passing.append(names)
    return passing


def _own_slopes(analysis: Analysis, variable: str) -> list[int]:
    """Those of the terms that use nothing else. Many levels have none: they rest on a baseline."""
    estimate = analysis.estimate
    encoding = estimate.design.encoding
    if len(encoding.levels.get(variable, ())) > 2:
        return []
    terms = (at for at in encoding.variables[variable] if len(columns_of(encoding.terms[at])) == 1)
    return [slope for at in terms for slope in estimate.design.members[at] if estimate.kept[slope]]


def _related_sets(analysis: Analysis, slopes: dict[str, list[int]]) -> list[list[str]]:
    """The sets of two or more variables that close correlations join.

    Slopes correlate where one column is a sum of others. Among many near copies they do not, but
    the columns do, once the rest of the model is taken out of them.
    """
    factorisation = analysis.estimate.factorisation
    if factorisation is None:
        return []
    root = as_matrix(factorisation.root[[slope for own in slopes.values() for slope in own]])
    of_slopes = _correlations(root @ root.T)
    of_columns = _correlations(np.linalg.pinv(of_slopes, hermitian=True))
    is_close = np.maximum(np.abs(of_slopes), np.abs(of_columns)) >= CLOSELY_RELATED
    owners = [name for name, own in slopes.items() for _ in own]
    set_of = {name: {name} for name in slopes}
    for first, second in np.argwhere(np.triu(is_close, 1)).tolist():
        if owners[second] not in set_of[owners[first]]:
            merged = set_of[owners[first]] | set_of[owners[second]]
            set_of.update(dict.fromkeys(merged, merged))
    distinct = {frozenset(names) for names in set_of.values() if len(names) > 1}
    return sorted(sorted(names) for names in distinct)


def _correlations(products: Floats) -> Floats:
    lengths = np.sqrt(products.diagonal())
    return products / np.outer(lengths, lengths)
