"""The design: how a table becomes a model's columns. It is learned once, saved, and replayed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.design.encoder import Encoding
from leastwise.design.terms import Term, term_name
from leastwise.tables.cells.column_types import ColumnType

INTERCEPT = "(intercept)"


@dataclass(frozen=True)
class Design:
    encoding: Encoding
    column_types: dict[str, ColumnType]  # of the columns that predicting needs
    intercept: bool
    baselines: dict[str, str]  # none in a penalised fit, which keeps every level
    matrix_columns: tuple[int, ...]  # those that have a coefficient, in the coefficients' order
    unseen: tuple[int, ...]  # those that no training row filled
    limits: dict[
        str, tuple[float, float]
    ]  # beyond these, a value is far outside the training range
    weights: str | None = None  # the column of precision weights
    typical_weight: float = 1.0
    na: tuple[str, ...] = ()  # the user's own marks for missing

    @cached_property
    def names(self) -> list[str]:
        """Of the coefficients, less the intercept."""
        names = {}
        for term, matrix_columns in zip(
            self.encoding.terms, self.encoding.term_columns, strict=True
        ):
            for matrix_column, levels in zip(
                matrix_columns, self.encoding.combinations(term), strict=True
            ):
                factors = (
                    f"{f.column}[{levels[f.column]}]" if f.column in levels else f.name()
                    for f in term
                )
                names[matrix_column] = ":".join(factors)
        return [names[matrix_column] for matrix_column in self.matrix_columns]

    @cached_property
    def term_names(self) -> list[str]:
        return [term_name(term) for term in self.encoding.terms]

    @cached_property
    def is_unseen(self) -> Mask:
        return np.isin(np.arange(self.encoding.width), self.unseen)

    @cached_property
    def members(self) -> list[list[int]]:
        """For each term, the positions of its coefficients."""
        positions = {matrix_column: at for at, matrix_column in enumerate(self.matrix_columns)}
        return [
            [
                positions[matrix_column]
                for matrix_column in matrix_columns
                if matrix_column in positions
            ]
            for matrix_columns in self.encoding.term_columns
        ]

    @cached_property
    def formula(self) -> str:
        def written(term: Term) -> str:
            return ":".join(
                f"C({f.name(True)})" if f.column in numbered else f.name(True) for f in term
            )

        numbered = {
            column for column, levels in self.encoding.levels.items() if levels[0][:1].isdigit()
        }
        terms = " + ".join(map(written, self.encoding.terms)) or "1"
        return f"{written((self.encoding.target,))} ~ {terms}" + ("" if self.intercept else " - 1")


def coded_columns(encoding: Encoding, intercept: bool, baselines: dict[str, str]) -> list[int]:
    """The slots to estimate. As in R, a category gives up its baseline where the term without it is present."""
    present: set[frozenset[object]] = {frozenset()} if intercept else set()
    coded = []
    for term, matrix_columns in zip(encoding.terms, encoding.term_columns, strict=True):
        whole = frozenset(term)
        contrasted = [f.column for f in term if f.column in baselines and whole - {f} in present]
        for matrix_column, levels in zip(matrix_columns, encoding.combinations(term), strict=True):
            if None not in levels.values() and all(
                levels[column] != baselines[column] for column in contrasted
            ):
                coded.append(matrix_column)
        present.add(whole)
        if len(categories := [f for f in term if f.column in encoding.levels]) == 1:
            present.add(
                whole - set(categories)
            )  # all its levels together stand for the term without it
    return coded
