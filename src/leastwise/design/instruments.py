"""A model's instruments: which may be used, and how their columns travel beside the terms'.

The joint encoding has the model's terms and then the excluded instruments. It is learned, read and
summed as any other. The model's own encoding and blocks are that with the instruments left out.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.blocks import Block
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.model_matrix import coded_columns
from leastwise.design.parsing.formula import Formula
from leastwise.design.terms import Factor, columns_of, factors_of, term_name
from leastwise.errors import OptionError
from leastwise.support.wording import quoted


def check_instruments(formula: Formula) -> None:
    """Refuse instruments that cannot be exogenous, and a part that --drop has emptied."""
    if not formula.endogenous:
        raise OptionError("--drop leaves no endogenous term. Leave out the formula's last part.")
    if not formula.instruments:
        raise OptionError("--drop leaves no instrument. Each endogenous term needs one.")
    for instrument in formula.instruments:
        name = quoted(term_name(instrument))
        used = set(columns_of(instrument))
        if used.issuperset(formula.target.columns):
            raise OptionError(f"{name} is made from the target, so it cannot be an instrument.")
        for term in formula.endogenous:
            if used.issuperset(columns_of(term)):
                raise OptionError(
                    f"{name} is made from the endogenous {quoted(term_name(term))}, "
                    "so it cannot be an instrument."
                )


def structural_encoder(joint: FittedEncoder, formula: Formula) -> FittedEncoder:
    """The encoder of the formula's terms alone, which remembers the joint one."""
    whole = joint.encoding
    terms = whole.terms[: len(formula.terms)]
    used = set(columns_of(factors_of(terms)))
    encoding = replace(
        whole,
        terms=terms,
        levels={name: levels for name, levels in whole.levels.items() if name in used},
        fills={name: fill for name, fill in whole.fills.items() if name in used},
        joint=whole,
    )
    return replace(
        joint,
        encoding=encoding,
        baselines={name: level for name, level in joint.baselines.items() if name in used},
        declared={name: level for name, level in joint.declared.items() if name in used},
        joint=joint,
    )


def places_in_joint(encoding: Encoding) -> list[int]:
    """Where each of the model's own columns, and last its target, is among the joint ones."""
    assert encoding.joint
    of_terms = encoding.joint.term_columns[: len(encoding.terms)]
    return [*sorted(column for columns in of_terms for column in columns), encoding.joint.width]


def structural_block(joint: Block, encoding: Encoding) -> Block:
    """The model's own columns of a joint block, which is kept beside them."""
    places = np.array(places_in_joint(encoding))
    sparse_width = int(np.count_nonzero(places < joint.sparse_width))
    dense_places = places[sparse_width:-1] - joint.sparse_width
    are_leading = np.array_equal(dense_places, np.arange(len(dense_places)))
    return replace(
        joint,
        dense=joint.dense[:, : len(dense_places)] if are_leading else joint.dense[:, dense_places],
        sparse=joint.sparse.leading(sparse_width) if joint.sparse and sparse_width else None,
        precision=joint.column_precision()[places],
        joint=joint,
    )


def excluded_columns(
    encoder: FittedEncoder,
    endogenous: list[int],
    intercept: bool,
    absorbed: frozenset[frozenset[Factor]],
) -> list[int]:
    """The joint columns of the excluded instruments, coded as if they followed the exogenous terms.

    `endogenous` are positions among the terms, and `absorbed` is as for `coded_columns`.
    """
    assert encoder.joint
    joint = encoder.joint.encoding
    positions = [at for at in range(len(joint.terms)) if at not in endogenous]
    first_stage = replace(joint, terms=tuple(joint.terms[at] for at in positions))
    coded = set(coded_columns(first_stage, intercept, encoder.joint.baselines, absorbed))
    return [
        place
        for at, columns in zip(positions, first_stage.term_columns, strict=True)
        if at >= len(encoder.encoding.terms)
        for column, place in zip(columns, joint.term_columns[at], strict=True)
        if column in coded
    ]
