"""The definitions of derived columns, to and from their saved form."""

from leastwise.design.derived.definitions import NONE_DERIVED, Derivation, DerivedColumns, Period
from leastwise.saving.encoding import (
    restore_column_types,
    restore_factor,
    save_column_types,
    save_factor,
)
from leastwise.saving.schemas import derived as schema
from leastwise.saving.schemas.terms import Encoding


def save_derived(derived: DerivedColumns) -> schema.DerivedColumns | None:
    if not derived.definitions:
        return None
    definitions = [
        schema.Derivation(
            function=one.function, source=save_factor(one.source), periods=one.periods
        )
        for one in derived.definitions.values()
    ]
    period = derived.period
    return schema.DerivedColumns(
        definitions=definitions,
        sources=save_column_types(dict(derived.sources)),
        time=derived.time,
        panel=derived.panel,
        period=schema.Period(unit=period.unit, size=period.size) if period else None,
    )


def restore_derived(saved: schema.DerivedColumns | None, encoding: Encoding) -> DerivedColumns:
    if saved is None:
        return NONE_DERIVED
    definitions = map(restore_derivation, saved.definitions)
    return DerivedColumns(
        definitions={derivation.name(): derivation for derivation in definitions},
        sources=restore_column_types(saved.sources),
        time=saved.time,
        panel=saved.panel,
        period=Period(unit=saved.period.unit, size=saved.period.size) if saved.period else None,
        case_sensitive=bool(encoding.case_sensitive),
    )


def restore_derivation(saved: schema.Derivation) -> Derivation:
    source = restore_factor(saved.source)
    return Derivation(function=saved.function, source=source, periods=saved.periods)
