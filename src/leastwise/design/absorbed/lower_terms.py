"""Which of the lower terms that a model's products lack are spanned by the absorbed effects.

In `treated:C(year) | town + year` both `treated` and `year` are. The model then has them in all but
name, which settles how the product is coded and what can be said of its variables.
"""

from collections.abc import Iterator
from dataclasses import replace

from leastwise.design.absorbed.panel import Panel
from leastwise.design.absorbed.solving import find_absorption
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import Source
from leastwise.design.terms import Factor, Term


def absorbed_lower_terms(
    source: Source, panel: Panel, encoding: Encoding, training: tuple[bool, ...]
) -> frozenset[frozenset[Factor]]:
    """Each as the set of its factors. The rows are read only if a product lacks a lower term."""
    present = set(map(frozenset, encoding.terms))
    lower = {frozenset(term): term for term in _lower_terms(encoding)}
    lacking = tuple(term for factors, term in lower.items() if factors not in present)
    if not lacking:
        return frozenset()
    trial = replace(encoding, terms=lacking)
    is_absorbed = find_absorption(source, panel, trial, training).is_absorbed
    return frozenset(
        frozenset(term)
        for term, columns in zip(lacking, trial.term_columns, strict=True)
        if is_absorbed[columns].all()
    )


def _lower_terms(encoding: Encoding) -> Iterator[Term]:
    """Each factor of a product by itself, and the product without each of its categories."""
    for term in encoding.terms:
        if len(term) == 1:
            continue
        for factor in term:
            yield (factor,)
            if encoding.is_category(factor):
                yield tuple(other for other in term if other != factor)
