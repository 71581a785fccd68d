"""The model without some of its terms, as a hypothesis about the slopes.

Usually that says: these terms' slopes are zero. But a term that stays may have lent its columns to
one that goes, through a relation or through the coding of levels. Those directions stay too, so
that no test depends on the baseline, on the levels' names or on the order of the terms.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments, target_alone
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant
from leastwise.core.moments import DenseMoments
from leastwise.design.bases.columns import straight_line
from leastwise.design.terms import Factor, numeric_width
from leastwise.fitting.estimate import Estimate
from leastwise.inference.hypotheses import Combinations

NEGLIGIBLE = 1e-7  # of a direction's length; relations among float32 columns are no better
CANCELLED = 1e-12  # of the columns' own variation, or of 1: what is left below this is rounding


class Submodels:
    """The hypotheses that can be put to one estimate. Terms are named by their positions."""

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate
        self._design = estimate.design
        self._terms = estimate.design.encoding.terms

    @cached_property
    def has_constant(self) -> bool:
        """Whether the model has an intercept, or columns that add up to one, as all levels do."""
        return self._design.intercept or self._constant_direction is not None

    def total_sum_of_squares(self, moments: ColumnMoments) -> float:
        """Of their last column: about its mean or, if the model has no constant, about zero."""
        last = target_alone(moments)
        if not self.has_constant:
            last = last.about_zero()
        return 0.0 if is_constant(last)[0] else float(last.sums_of_squares[0])

    def without(self, dropped: Collection[int], but_for: Sequence[Floats] = ()) -> Combinations:
        """What is zero if the terms at these positions can go, but for some of their directions.

        A constant always stays.
        """
        members = self._design.members
        kept = self._estimate.kept
        positions = [slope for term in sorted(dropped) for slope in members[term] if kept[slope]]
        staying = [direction for term, direction in self.borrowed if term not in dropped]
        staying += but_for
        if self._constant_direction is not None:
            staying.append(self._constant_direction)
        if not staying or not positions:
            return Combinations(positions)

        scaled = np.array(staying) * self._lengths  # so that units decide nothing
        sizes = np.linalg.norm(scaled, axis=1, keepdims=True)
        overlap = scaled[:, positions] / np.where(sizes > 0, sizes, 1.0)
        overlap = overlap[np.abs(overlap).max(axis=1) > NEGLIGIBLE]
        if not len(overlap):
            return Combinations(positions)
        _, singular_values, directions = np.linalg.svd(overlap)
        rank = int((singular_values > NEGLIGIBLE).sum())
        return Combinations(positions, directions[rank:] * self._lengths[positions])

    def without_any_term(self) -> Combinations:
        """What is zero if a constant will do, or the absorbed effects alone."""
        return self.without(range(len(self._terms)))

    def containing(self, term: int) -> set[int]:
        """The other terms that have all of this term's factors."""
        factors = set(self._terms[term])
        candidates = self._design.encoding.variables[self._terms[term][0].column]
        return {other for other in candidates if factors < set(self._terms[other])}

    def missing_margins(self, variable: str) -> list[Floats]:
        """What a category's products add up to over its levels, where that is no term: x in x:g."""
        encoding = self._design.encoding
        if variable not in encoding.levels:
            return []
        margins = []
        for position in encoding.variables[variable]:
            margin = set(self._terms[position]) - {Factor(variable)}
            if margin and not any(margin == set(term) for term in self._terms):
                margins += self._sums_over_levels(position, variable)
        return margins

    def _sums_over_levels(self, position: int, variable: str) -> list[Floats]:
        """One for each combination of the term's other levels, unless it has a baseline in it."""
        design = self._design
        categories = design.encoding.categories(self._terms[position])
        shape = [design.encoding.code_count(column) for column in categories]
        cells = np.reshape(design.encoding.term_columns[position], [*shape, -1])
        axis = categories.index(variable)
        slope_at = {design.matrix_columns[slope]: slope for slope in design.members[position]}
        sums = []
        for columns in np.moveaxis(cells, axis, -1).reshape(-1, shape[axis]):
            seen = columns[~design.is_unseen[columns]].tolist()
            if seen and all(column in slope_at for column in seen):
                sums.append(self._in_kept_slopes([slope_at[column] for column in seen]))
        return sums

    def straightened(self, curve: Factor) -> Combinations:
        """What is zero if a straight line will do for a poly or a spline, in all its terms."""
        assert curve.basis
        design = self._design
        encoding = design.encoding
        _, line = straight_line(curve.basis)
        slope_at = {column: slope for slope, column in enumerate(design.matrix_columns)}
        positions = [at for at, term in enumerate(self._terms) if curve in term]
        lines = []
        for position in positions:
            factors = encoding.numeric_factors(self._terms[position])
            shape = [-1, *(factor.width for factor in factors)]
            cells = np.reshape(encoding.term_columns[position], shape)
            along_curve = np.moveaxis(cells, 1 + factors.index(curve), -1)
            for columns in along_curve.reshape(-1, curve.width).tolist():
                slopes = [slope_at[column] for column in columns if column in slope_at]
                if slopes:
                    multiples = line[[column in slope_at for column in columns]]
                    lines.append(self._in_kept_slopes(slopes, multiples))
        return self.without(positions, but_for=lines)

    @cached_property
    def _lengths(self) -> Floats:
        """Of each slope's column, about the mean if there is an intercept."""
        moments = self._estimate.moments
        centred = moments if self._design.intercept else moments.about_zero()
        return np.sqrt(centred.sums_of_squares[:-1])

    @cached_property
    def borrowed(self) -> list[tuple[int, Floats]]:
        """Directions that a term spans but has no slope for, as multiples of the kept slopes."""
        members = self._design.members
        encoding = self._design.encoding
        borrowed = [
            (term, self._in_kept_slopes([slope]))
            for term, slopes in enumerate(members)
            for slope in slopes
            if not self._estimate.kept[slope]
        ]
        # In x:g + x:h, h gives up its baseline because the levels of x:g add up to x.
        numeric_terms = {frozenset(term) for term in self._terms if encoding.is_numeric(term)}
        first_with: dict[frozenset[Factor], int] = {}
        for position, term in enumerate(self._terms):
            numbers = frozenset(encoding.numeric_factors(term))
            if len(encoding.categories(term)) == 1 and numbers and numbers not in numeric_terms:
                lender = first_with.setdefault(numbers, position)
                if lender != position:
                    sums = self._sums_by_number(lender)
                    borrowed += [(position, direction) for direction in sums]
        return borrowed

    def _sums_by_number(self, position: int) -> list[Floats]:
        """A term's sum over its levels: one, or one for each column of a poly or a spline."""
        design = self._design
        width = numeric_width(self._terms[position])
        by_number: list[list[int]] = [[] for _ in range(width)]
        for slope in design.members[position]:
            offset = design.matrix_columns[slope] - design.encoding.term_columns[position].start
            by_number[offset % width].append(slope)
        return [self._in_kept_slopes(slopes) for slopes in by_number]

    def _in_kept_slopes(self, slopes: list[int], multiples: Floats | float = 1.0) -> Floats:
        """The sum of these slopes' columns, with each redundant one replaced by its relation."""
        kept = self._estimate.kept
        factorisation = self._estimate.factorisation
        assert factorisation
        direction = np.zeros(len(kept))
        direction[slopes] = multiples
        redundant = direction[~kept]
        return direction - redundant[redundant != 0] @ factorisation.relations[redundant != 0]

    @cached_property
    def _constant_direction(self) -> Floats | None:
        """With no intercept: the multiples of the columns that add up to one, if there are any."""
        factorisation = self._estimate.factorisation
        if self._design.intercept or factorisation is None:
            return None
        moments = self._estimate.moments
        assert isinstance(moments, DenseMoments)
        weight = moments.total_weight
        root = factorisation.root
        multiples = root @ (weight * rounded(moments.mean)[:-1] @ root)  # ones, regressed
        if abs(multiples @ rounded(moments.mean)[:-1] - 1) > NEGLIGIBLE:
            return None
        # A column that is merely far from zero comes close too, but nothing in it cancels.
        variation = multiples @ rounded(moments.cross)[:-1, :-1] @ multiples
        uncancelled = multiples**2 @ moments.sums_of_squares[:-1]
        is_constant = variation <= CANCELLED * uncancelled + CANCELLED**2 * weight
        return multiples if is_constant else None
