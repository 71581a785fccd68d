"""Taking the absorbed effects out of a block of the model matrix."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.moments import DenseMoments
from leastwise.design.absorbed.panel import Panel
from leastwise.design.encoder import Encoding
from leastwise.design.terms import Factor
from leastwise.solvers.absorption.groups import take_out

LevelEffects = tuple[Floats, ...]  # for each key, levels × columns


@dataclass(frozen=True, eq=False, kw_only=True)
class Absorption:
    """The effects on every column of an encoding, and last on its target.

    A row becomes x − origin − Σ rough[level] − Σ effects[level] + means, taken in that order so
    that large parts cancel before small ones are touched.
    """

    panel: Panel
    encoding: Encoding
    origin: Floats
    rough: LevelEffects | None  # a first round, where the effects dwarf what they leave
    effects: LevelEffects
    means: Floats  # of the training rows
    total_squares: Floats  # about those means, before absorbing
    is_absorbed: Mask  # the columns of which the effects leave nothing
    precision: Floats  # the relative rounding of what they leave, with the solver's error
    within: Floats | None  # the cross-products of what they leave, if the group sums gave them
    shortfall: float | None  # the solver's relative error, if it did not converge
    lower_terms: frozenset[frozenset[Factor]] = frozenset()  # that products lack, and effects span
    held: dict[Factor, LevelEffects] = field(default_factory=dict)  # see `held.py`

    def remove(self, block: Block, codes: list[Integers]) -> Block:
        """The block without its levels' effects. Its sparse columns become dense."""
        values = self._without_effects(block, codes)
        values[:, self.is_absorbed] = self.means[self.is_absorbed]
        targets = values[:, -1:]
        is_transformed = self.encoding.target.is_transformed
        return replace(
            block,
            dense=values[:, :-1],
            targets=targets,
            sparse=None,
            precision=self.precision,
            levels=tuple(codes),
            absorbed=block.targets[:, 0] - targets[:, 0] if is_transformed else None,
        )

    def _without_effects(self, block: Block, codes: list[Integers]) -> Floats:
        if self.rough is None and self.panel.is_large:
            from leastwise.solvers.absorption.whole_rows import without_effects

            return without_effects(block, self.origin, codes, self.effects, self.means)
        values = take_out(remainders(block, codes, self.origin, self.rough), codes, self.effects)
        values += self.means
        return values

    @cached_property
    def about_zero(self) -> "Absorption":
        """Without the means put back, which would cost a column far from zero some digits."""
        return replace(self, means=np.zeros_like(self.means))

    def known_moments(self) -> DenseMoments | None:
        """Those of the training rows as `about_zero` gives them, if they need no further read."""
        if self.within is None:
            return None
        # The levels' means are rounded at the size of the columns, and not of what is left.
        error = EPSILON * np.sqrt(self.total_squares) * np.sqrt(self.within.diagonal())
        zeros = np.zeros_like(self.means)
        return DenseMoments(
            rows=int(self.panel.rows[0].sum()),
            weight=self.panel.total_weight,
            origin=zeros,
            offset=zeros,
            products=self.within,
            error=error,
            precise=np.zeros(len(zeros), bool),
            precision=self.precision,
        )

    def of_columns(self, columns: list[int]) -> LevelEffects:
        """For each key, the effects on these columns, up to a constant."""
        if self.rough is None:
            return _chosen(self.effects, columns)
        pairs = zip(_chosen(self.rough, columns), _chosen(self.effects, columns), strict=True)
        return tuple((rough - rough[:1]) + fine for rough, fine in pairs)

    def for_encoding(self, encoding: Encoding) -> "Absorption":
        """For this encoding, or one with only some of its terms. The last answer is kept."""
        if encoding is self.encoding or encoding == self.encoding:
            return self
        if self._parts and self._parts[0].encoding == encoding:
            return self._parts[0]
        columns = encoding.columns_within(self.encoding)
        assert columns is not None, "the effects on these columns are not known"
        part = replace(
            self,
            encoding=encoding,
            origin=self.origin[columns],
            rough=self.rough and _chosen(self.rough, columns),
            effects=_chosen(self.effects, columns),
            means=self.means[columns],
            total_squares=self.total_squares[columns],
            is_absorbed=self.is_absorbed[columns],
            precision=self.precision[columns],
            within=None,
        )
        self._parts[:] = [part]
        return part

    @cached_property
    def _parts(self) -> list["Absorption"]:
        return []


def remainders(
    block: Block, codes: list[Integers], origin: Floats, rough: LevelEffects | None
) -> Floats:
    """The block's columns and its target, less the origin and any rough effects."""
    values = np.empty((len(block), block.width), order="F")
    np.subtract(block.features(), origin[:-1], out=values[:, :-1])
    np.subtract(block.targets, origin[-1:], out=values[:, -1:])
    if rough is not None:  # they lie on one grid, so their sum is exact
        values += take_out(np.zeros_like(values), codes, rough)
    return values


def _chosen(effects: LevelEffects, columns: list[int]) -> LevelEffects:
    width = effects[0].shape[1]
    if [column % width for column in columns] == list(range(width)):
        return effects
    return tuple(of_key.take(columns, axis=1) for of_key in effects)
