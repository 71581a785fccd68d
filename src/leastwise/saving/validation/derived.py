"""That saved derived columns are ones that a formula could have made."""

from leastwise.design.derived.definitions import MAX_DERIVED, MAX_LAG, Derivation
from leastwise.design.parsing.derived_calls import derivation_problem
from leastwise.saving.derived import restore_derivation
from leastwise.saving.encoding import restore_column_types
from leastwise.saving.schemas.derived import DerivedColumns
from leastwise.saving.schemas.reading import Reading
from leastwise.saving.validation.factors import validate_factor
from leastwise.saving.validation.rules import require, require_positive
from leastwise.support.wording import quoted

_UNITS_OF_DATES = ("month", "day", "trading day", "second")


def validate_derived(derived: DerivedColumns | None, readings: dict[str, Reading]) -> None:
    if derived is None:
        return
    require(
        len(derived.definitions) <= MAX_DERIVED, f"`definitions` has over {MAX_DERIVED} columns"
    )
    column_types = restore_column_types(derived.sources)
    kinds = {name: column_type.kind for name, column_type in column_types.items()}
    earlier: dict[str, Derivation] = {}
    for derivation in map(restore_derivation, derived.definitions):
        validate_factor(derivation.source, kinds)
        name = derivation.name()
        require(name not in kinds, f"`derived` has {quoted(name)} twice")
        most_periods = MAX_LAG if derivation.rule.looks_back else 1
        require(1 <= derivation.periods <= most_periods, f"{name} has impossible `periods`")
        problem = derivation_problem(derivation, earlier) or derivation.type_problem(column_types)
        require(not problem, (problem or "").removesuffix("."))
        earlier[name] = derivation
        column_types[name] = derivation.column_type(column_types)
        kinds[name] = column_types[name].kind

    for name in kinds.keys() & readings.keys():
        require(kinds[name] == readings[name].kind, f"{quoted(name)} is of two kinds")
    if any(derivation.rule.looks_back for derivation in earlier.values()):
        _validate_order(derived)


def _validate_order(derived: DerivedColumns) -> None:
    for column in filter(None, (derived.time, derived.panel)):
        require(column in derived.sources, f"lags follow {quoted(column)}, which `sources` lacks")
    require(derived.period, "there are lags, but no `period`")
    assert derived.period
    require_positive("period.size", derived.period.size)
    has_dates = derived.time and derived.sources[derived.time].kind == "date"
    require(has_dates or derived.period.unit not in _UNITS_OF_DATES, "`period` needs dates")
