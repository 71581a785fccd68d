"""The terms and the columns' types, to and from their saved form."""

from dataclasses import asdict

from msgspec import structs

from leastwise.design.bases.columns import Basis, NaturalSpline, Polynomials, Standardisation
from leastwise.design.encoder import Encoding
from leastwise.design.storage import Storage
from leastwise.design.terms import Factor, Step, Term
from leastwise.saving.schemas import terms as schema
from leastwise.saving.schemas.reading import Reading
from leastwise.saving.schemas.storage import Storage as SavedStorage
from leastwise.tables.cells.column_types import ColumnType


def save_encoding(encoding: Encoding) -> schema.Encoding:
    return schema.Encoding(
        target=save_factor(encoding.target),
        terms=[_save_term(term) for term in encoding.terms],
        levels=encoding.levels,
        fills=encoding.fills,
        case_sensitive=encoding.case_sensitive,
    )


def restore_encoding(saved: schema.Encoding) -> Encoding:
    return Encoding(
        target=restore_factor(saved.target),
        terms=tuple(_restore_term(term) for term in saved.terms),
        levels=saved.levels,
        fills=saved.fills,
        case_sensitive=bool(saved.case_sensitive),
    )


def _save_term(term: Term) -> list[schema.Factor]:
    return [save_factor(factor) for factor in term]


def _restore_term(saved: list[schema.Factor]) -> Term:
    return tuple(restore_factor(factor) for factor in saved)


def save_factor(factor: Factor) -> schema.Factor:
    return schema.Factor(column=factor.column, steps=[_save_step(step) for step in factor.steps])


def restore_factor(saved: schema.Factor) -> Factor:
    return Factor(column=saved.column, steps=tuple(map(_restore_step, saved.steps)))


def _save_step(step: Step) -> schema.Step:
    operand = step.operand
    return schema.Step(
        function=step.function,
        argument=step.argument,
        fitted=step.fitted,
        operand=save_factor(operand) if isinstance(operand, Factor) else operand,
        reflected=step.reflected,
        basis=_save_basis(step.basis),
    )


def _restore_step(saved: schema.Step) -> Step:
    operand = saved.operand
    return Step(
        function=saved.function,
        argument=saved.argument,
        fitted=saved.fitted,
        operand=restore_factor(operand) if isinstance(operand, schema.Factor) else operand,
        reflected=saved.reflected,
        basis=_restore_basis(saved.basis),
    )


def _save_basis(basis: Basis | None) -> schema.Basis | None:
    match basis:
        case Standardisation():
            return schema.Standardisation(**asdict(basis))
        case Polynomials():
            return schema.Polynomials(**asdict(basis))
        case NaturalSpline():
            return schema.NaturalSpline(**asdict(basis))
    return None


def _restore_basis(saved: schema.Basis | None) -> Basis | None:
    match saved:
        case schema.Standardisation():
            return Standardisation(**structs.asdict(saved))
        case schema.Polynomials():
            return Polynomials(**structs.asdict(saved))
        case schema.NaturalSpline():
            return NaturalSpline(**structs.asdict(saved))
    return None


def save_column_types(column_types: dict[str, ColumnType]) -> dict[str, Reading]:
    return {column: Reading(**asdict(entry)) for column, entry in column_types.items()}


def restore_column_types(saved: dict[str, Reading]) -> dict[str, ColumnType]:
    return {column: ColumnType(**structs.asdict(entry)) for column, entry in saved.items()}


def save_storage(storage: dict[str, Storage]) -> dict[str, SavedStorage]:
    return {
        column: SavedStorage(
            header=entry.header,
            spellings=sorted(entry.spellings),
            is_boolean=entry.is_boolean,
            is_formatted=entry.is_formatted,
            has_rare_spelling=entry.has_rare_spelling,
            is_zoned=entry.is_zoned,
        )
        for column, entry in sorted(storage.items())
    }


def restore_storage(saved: dict[str, SavedStorage]) -> dict[str, Storage]:
    return {
        column: Storage(
            header=entry.header,
            spellings=frozenset(entry.spellings),
            is_boolean=entry.is_boolean,
            is_formatted=entry.is_formatted,
            has_rare_spelling=entry.has_rare_spelling,
            is_zoned=entry.is_zoned,
        )
        for column, entry in saved.items()
    }
