"""Settled absorbed effects, to and from their saved form."""

from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.design.absorbed.fixed_effects import AbsorbedFactor, FixedEffects
from leastwise.design.absorbed.held import factors_by_name
from leastwise.design.terms import key_name
from leastwise.figures import AbsorbedRecord
from leastwise.results import Result
from leastwise.saving.packed import as_bytes, as_lines, coded_lines, floats_of, lines_of
from leastwise.saving.schemas import absorbed as schema
from leastwise.saving.validation.rules import require


def save_absorbed(effects: FixedEffects) -> list[schema.AbsorbedFactor]:
    return [
        schema.AbsorbedFactor(
            key=factor.key,
            levels=tuple(as_lines(part.names) for part in factor.levels.parts),
            rows=as_lines(pl.Series(factor.rows).cast(pl.Int64)),
            effects=as_bytes(factor.effects),
            links=None if factor.links is None else as_bytes(factor.links),
            offsets=None if factor.offsets is None else as_bytes(factor.offsets),
            held={name: as_bytes(own) for name, own in factor.held.items()},
        )
        for factor in effects
    ]


def with_saved_effects(
    result: Result, saved: list[schema.AbsorbedFactor], allowance: float | None
) -> Result:
    """The lengths are checked already. The entries are checked here, so as to read them once."""
    factors = tuple(_restore_factor(factor, result.encoding.case_sensitive) for factor in saved)
    are_used = factors[0].held.keys() <= factors_by_name(result.encoding).keys()
    require(are_used, "`absorbed.held` names a factor that no term has")
    records = [AbsorbedRecord(factor=key_name(one.key), levels=len(one)) for one in factors]
    return replace(
        result,
        design=replace(result.design, absorbed=tuple(factor.key for factor in factors)),
        summary=replace(result.summary, absorbed=records),
        fixed_effects=FixedEffects(factors=factors, is_settled=True, allowance=allowance),
    )


def _restore_factor(saved: schema.AbsorbedFactor, case_sensitive: bool) -> AbsorbedFactor:
    coded = coded_lines("absorbed.levels", saved.levels, case_sensitive)
    order = np.argsort(coded.codes, kind="stable")

    rows = lines_of(saved.rows).cast(pl.Int64, strict=False).fill_null(0).to_numpy()
    require(rows.min() > 0, "`absorbed.rows` holds what is not a count")
    offsets = None
    if saved.offsets is not None:
        offsets = floats_of(saved.offsets).reshape(len(order), -1)[order]
        require(not np.isinf(offsets).any(), "`absorbed.offsets` holds an infinity")
    held = {name: floats_of(own)[order] for name, own in saved.held.items()}
    require(not np.isinf(list(held.values())).any(), "`absorbed.held` holds an infinity")
    return AbsorbedFactor(
        key=saved.key,
        levels=coded.levels,
        rows=rows[order],
        weights=None,
        effects=_finite("effects", saved.effects, order),
        column_effects=None,
        links=None if saved.links is None else _finite("links", saved.links, order),
        offsets=offsets,
        held=held,
    )


def _finite(field: str, saved: bytes, order: Integers) -> Floats:
    figures = floats_of(saved)[order]
    require(np.isfinite(figures).all(), f"`absorbed.{field}` holds what is not a number")
    return figures
