"""Redundancy: a term that the others determine exactly is named, with the relation."""

from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation, is_constant
from leastwise.design.model_matrix import Design
from leastwise.design.terms import key_name
from leastwise.findings import Finding, note
from leastwise.support.wording import joined

MOST_RELATIONS = 10  # that are written out
MOST_ADDENDS = 8  # in one relation
# A relation's constant is rounding if it is under this share of its parts' sizes, or under so many
# times the rounding that the columns were stored with.
LEAST_CONSTANT = 1e-9
ROUNDING_MARGIN = 8


def check_redundancy(
    design: Design, moments: ColumnMoments, kept: Mask, factorisation: Factorisation | None
) -> Iterator[Finding]:
    """A finding such as "total = u + v" for each term that is not `kept`."""
    names = design.names
    is_expected = np.zeros(len(names), bool)
    if lower_terms := _absorbed_lower_terms(design, moments, kept):
        yield _lower_terms_note(design, lower_terms)
        is_expected[[slope for at in lower_terms for slope in design.members[at]]] = True
    numbers = np.cumsum(~kept) - 1  # of each redundant slope's relation
    redundant = np.flatnonzero(~kept & ~is_expected)
    for slope in redundant[:MOST_RELATIONS]:
        if factorisation:
            relation = factorisation.relations[numbers[slope]]
        else:  # an iterative solver drops only constants
            relation = (np.arange(len(names)) == slope).astype(float)
        others = [other for other in np.flatnonzero(relation) if other != slope]
        constant = constant_of(np.append(relation, 0.0), moments) if design.intercept else 0.0
        terms = tuple(names[at] for at in (slope, *others))
        addends = [(-relation[other], names[other]) for other in others]
        if design.absorbed:
            yield _absorbed(design, terms, addends)
            continue
        if constant or not others:
            addends.insert(0, (constant, ""))
        message = f"{names[slope]} = {written_sum(addends)}, so {names[slope]} gets no estimate."
        yield Finding("redundant", message, terms=terms)
    rest = tuple(names[slope] for slope in redundant[MOST_RELATIONS:])
    if rest:
        message = f"{len(rest):,} more terms are redundant, and get no estimate."
        yield Finding("redundant", message, terms=rest)


def emptied_terms(design: Design, moments: ColumnMoments) -> list[int]:
    """The positions of the terms of which the absorbed effects leave nothing."""
    is_gone = is_constant(moments)
    return [at for at, slopes in enumerate(design.members) if is_gone[slopes].all()]


def _absorbed_lower_terms(design: Design, moments: ColumnMoments, kept: Mask) -> list[int]:
    """The positions of the absorbed terms that are part of a product with an estimate."""
    if not design.absorbed:
        return []
    terms = list(map(frozenset, design.encoding.terms))
    members = design.members
    products = [term for at, term in enumerate(terms) if len(term) > 1 and kept[members[at]].any()]
    return [
        at
        for at in emptied_terms(design, moments)
        if members[at] and any(terms[at] < product for product in products)
    ]


def _lower_terms_note(design: Design, positions: list[int]) -> Finding:
    """Such terms are expected, as in treated * post | town + year."""
    names = [design.term_names[at] for at in positions]
    message = (
        f"{joined(names)} {'is' if len(names) == 1 else 'are'} absorbed by the effects of "
        f"{joined(map(key_name, design.absorbed))}. That does no harm to the estimates of products."
    )
    return note("absorbed_terms", message, *names)


def _absorbed(design: Design, terms: tuple[str, ...], addends: list[tuple[float, str]]) -> Finding:
    """The first of the terms is this sum of the others, once the effects are taken out."""
    name = terms[0]
    effects = f"the effects of {joined(map(key_name, design.absorbed))}"
    if addends:
        message = f"Apart from {effects}, {name} = {written_sum(addends)}, so it gets no estimate."
    else:
        message = (
            f"{name} cannot be separated from {effects}, which absorb it, so it gets no estimate."
        )
    return Finding("redundant", message, terms=terms)


def constant_of(relation: Floats, moments: ColumnMoments) -> float:
    """The value in every row of this combination of features and target. Rounding is zero."""
    means = rounded(moments.mean)
    constant = float(means @ relation)
    least_share = max(LEAST_CONSTANT, ROUNDING_MARGIN * moments.precision.max())
    rounding = least_share * (np.abs(means) @ np.abs(relation))
    return constant if abs(constant) > rounding else 0.0


def written_sum(addends: list[tuple[float, str]]) -> str:
    """Multiples of names as text, such as "-3 + 2 a - b"."""
    text = ""
    for multiple, name in addends[:MOST_ADDENDS]:
        size = f"{abs(multiple):.6g}"
        product = name if name and size == "1" else f"{size} {name}".strip()
        if text:
            text += f" - {product}" if multiple < 0 else f" + {product}"
        else:
            text = f"-{product}" if multiple < 0 else product
    if len(addends) > MOST_ADDENDS:
        text += f" and {len(addends) - MOST_ADDENDS} more terms"
    return text
