"""Some rows of a table, placed among a model's absorbed levels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.design.absorbed.fixed_effects import LINKED, FixedEffects
from leastwise.design.absorbed.held import alone, factors_by_name, signature_multiples
from leastwise.design.row_filter import take_rows
from leastwise.postfit.obstacles import table_rows
from leastwise.results import Result
from leastwise.tables.keys.integers import NO_LEVEL
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


@dataclass(frozen=True)
class RowEffects:
    """What the absorbed effects give each row. It means nothing in a row that is not estimable."""

    effects: FixedEffects  # settled
    codes: tuple[Integers, ...]  # for each factor, with NO_LEVEL where the model lacks the level
    signatures: dict[str, Floats]  # of each factor that the levels hold

    @classmethod
    def of(
        cls, result: Result, chunk: Chunk, reader: Reader, rows: Integers | None = None
    ) -> "RowEffects":
        effects = result.settled.fixed_effects
        assert effects
        codes = []
        for factor in effects:
            coded = reader.key(chunk, factor.key, result.encoding.case_sensitive)
            codes.append(take_rows(factor.levels.codes_of(coded), rows))
        signatures = {}
        for name in effects.factors[0].held:
            encoding = alone(result.encoding, factors_by_name(result.encoding)[name])
            block = encoding.encode(chunk, reader, rows, with_target=False)
            signatures[name] = block.times(signature_multiples(encoding.width))
        return cls(effects=effects, codes=tuple(codes), signatures=signatures)

    @cached_property
    def is_known(self) -> Mask:
        return np.logical_and.reduce([codes != NO_LEVEL for codes in self.codes])

    @cached_property
    def is_estimable(self) -> Mask:
        """The linked rows that change nothing which their levels hold."""
        unchanged = (~self.changes(name) for name in self.signatures)
        return np.logical_and.reduce([self.is_linked, *unchanged])

    def changes(self, name: str) -> Mask:
        """The linked rows in which this factor is not what their levels held in training."""
        gaps = np.abs(self.signatures[name] - self.held(name))
        return self.is_linked & (gaps > self.effects.held_tolerance(name))

    def held(self, name: str) -> Floats:
        """The signature that each row's levels give this factor. NaN if it is withheld."""
        return self._summed(factor.held[name] for factor in self.effects)

    @cached_property
    def is_linked(self) -> Mask:
        """The rows whose levels are all known, and are linked by the training rows."""
        if self.effects.factors[0].links is None:
            return self.is_known
        gaps = self._summed(factor.links for factor in self.effects)
        return self.is_known & (np.abs(gaps) < LINKED)

    @property
    def totals(self) -> Floats:
        """What its levels add to each row's prediction."""
        return self._summed(factor.effects for factor in self.effects)

    @cached_property
    def constants(self) -> Floats:
        """What each relation among the columns must come to in each row. NaN if it is withheld."""
        return self._summed(factor.offsets for factor in self.effects)

    def within(self, block: Block, matrix_columns: Sequence[int]) -> Floats:
        """The slopes' columns as the fit saw its own: with their effects taken out."""
        features = block.features(matrix_columns)
        return features - self._summed(factor.column_effects for factor in self.effects)

    def residuals(self, block: Block, result: Result) -> Floats:
        """Each row's target, less its effects and the rest of its prediction."""
        return block.targets[:, 0] - self.totals - result.coefficients.predict(block)

    def as_fitted(self, block: Block, result: Result) -> Block:
        """The block with the effects taken out, and the same residuals.

        A redundant column is made constant, since what is left of it is only the solver's error.
        """
        assert result.covariance
        matrix_columns = list(result.design.matrix_columns)
        is_redundant = [row.estimate is None for row in table_rows(result)[1:]]
        within = self.within(block, matrix_columns)
        within[:, is_redundant] = result.covariance.centre[is_redundant]
        features = np.zeros((len(block), result.encoding.width))
        features[:, matrix_columns] = within
        targets = self.residuals(block, result) + within @ result.slopes + result.intercept
        return replace(block, dense=features, sparse=None, targets=targets[:, None])

    def _summed(self, by_factor: Iterable[Floats | None]) -> Floats:
        """Over each row's levels."""
        pairs = zip(by_factor, self.codes, strict=True)
        first, *others = (own.take(codes, axis=0) for own, codes in pairs if own is not None)
        return sum(others, first)
