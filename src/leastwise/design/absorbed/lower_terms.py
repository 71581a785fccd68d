"""Which of the lower terms that a model's products lack are spanned by the absorbed effects.

In `treated:C(year) | town + year` both `treated` and `year` are. The model then has them in all but
name, which settles how the product is coded and what can be said of its variables.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from leastwise.design.absorbed.held import signature_multiples
from leastwise.design.absorbed.panel import Panel
from leastwise.design.absorbed.removal import Absorption, LevelEffects
from leastwise.design.absorbed.solving import find_absorption
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import Source
from leastwise.design.terms import Factor, Term


class LowerTerms(NamedTuple):
    spanned: frozenset[frozenset[Factor]]  # each as the set of its factors
    held: dict[Factor, LevelEffects]  # of those that are one factor, and not of a key's column


def absorbed_lower_terms(
    source: Source, panel: Panel, encoding: Encoding, training: tuple[bool, ...]
) -> LowerTerms:
    """The rows are read only if a product lacks a lower term."""
    present = set(map(frozenset, encoding.terms))
    lower = {frozenset(term): term for term in _lower_terms(encoding)}
    lacking = tuple(term for factors, term in lower.items() if factors not in present)
    if not lacking:
        return LowerTerms(spanned=frozenset(), held={})
    trial = replace(encoding, terms=lacking)
    absorption = find_absorption(source, panel, trial, training)
    spanned = {
        term: columns
        for term, columns in zip(lacking, trial.term_columns, strict=True)
        if absorption.is_absorbed[columns].all()
    }
    in_keys = {column for key in panel.keys for column in key}
    held = {
        term[0]: _signatures(absorption, list(columns))
        for term, columns in spanned.items()
        if len(term) == 1 and term[0].column not in in_keys
    }
    return LowerTerms(spanned=frozenset(map(frozenset, spanned)), held=held)


def _signatures(absorption: Absorption, columns: list[int]) -> LevelEffects:
    """Over a training row's levels, they add up to the signature of these absorbed columns."""
    multiples = signature_multiples(len(columns))
    by_key = [effects[:, columns] @ multiples for effects in absorption.effects]
    for own, rough in zip(by_key, absorption.rough or (), strict=False):
        own += rough[:, columns] @ multiples
    by_key[0] += absorption.origin[columns] @ multiples
    return tuple(by_key)


def _lower_terms(encoding: Encoding) -> Iterator[Term]:
    """Each factor of a product by itself, and the product without each of its categories."""
    for term in encoding.terms:
        if len(term) == 1:
            continue
        for factor in term:
            yield (factor,)
            if encoding.is_category(factor):
                yield tuple(other for other in term if other != factor)
