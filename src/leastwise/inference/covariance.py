"""The coefficients' covariance, kept as a square root so that no variance can turn negative."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import LEAST_ERROR, Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.compact_rows import AnyRows, CompactRows, as_matrix
from leastwise.core.row_lengths import row_lengths, squared_lengths
from leastwise.core.rows import stretches
from leastwise.core.separate_columns import SeparateColumns
from leastwise.inference.far_means import FarMeans
from leastwise.inference.reliance import Reliance

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from leastwise.inference.thin import ThinRows

KERNEL_UP_TO_COLUMNS = 128  # BLAS whitens wider rows faster
KERNEL_CELLS = 1 << 18  # they stay in cache, and threads seldom wait for the interpreter's lock


def without_rounding(root_rows: AnyRows, expected_errors: Floats) -> AnyRows:
    """Rows of a root, with zeros in place of those that are only rounding."""
    is_rounding = row_lengths(root_rows) < LEAST_ERROR * expected_errors
    return root_rows * ~is_rounding[:, None] if is_rounding.any() else root_rows


def combined_root(multiples: Floats, root_rows: AnyRows) -> Floats:
    """multiples @ root_rows: the root of some combinations, which is zero where they cancel."""
    uncancelled_errors = np.abs(multiples) @ row_lengths(root_rows)
    return as_matrix(without_rounding(multiples @ root_rows, uncancelled_errors))


class StandIn(NamedTuple):
    """The features that an instrumented fit is estimated from, already whitened.

    For a row z of the joint columns, they are [1, z − centre] @ root.
    """

    centre: Floats
    root: Floats

    @classmethod
    def of(cls, centre: Floats, constant: float, basis: Floats, far: FarMeans | None) -> "StandIn":
        """From the whitened constant, and combinations whose last multiple is the target's."""
        root = np.zeros((len(centre) + 1, len(basis) + 1))
        root[0, 0] = constant
        root[1:, 1:] = basis[:, :-1].T
        if far:
            root[0] += far.whitened_rounding(root[1:])
        return cls(centre=centre, root=root)


class Whitening(NamedTuple):
    """The whitened rows are [1, features − centre] @ root."""

    features: Floats | SeparateColumns
    centre: Floats
    root: Floats


@dataclass(frozen=True, slots=True)
class Covariance:
    """The variance of the fitted mean at x is |[1, x − centre] @ root|².

    Row 0 of `root` belongs to the fitted mean at the centre, and each later row to a slope.
    """

    centre: Floats
    root: AnyRows
    degrees_of_freedom: float
    typical_noise_variance: float  # in a row of typical weight
    typical_weight: float
    rank: int  # no test can be of more coefficients than this
    withheld: tuple[int, ...] = ()  # slopes left out of `root`: rows that use them get no interval
    reliance: Reliance | None = None  # of robust errors, on single rows, clusters or times
    even_freedom: float | None = None  # see `without_reliance`
    stand_in: StandIn | None = None  # only in a bread: `whiten` then gives these features
    thin: "ThinRows | None" = None  # what these few rows decide gets no test. It is never saved

    @property
    def is_exact_fit(self) -> bool:
        """Whether the fit leaves no noise."""
        return not self.typical_noise_variance

    def critical_value(self, level: float) -> float:
        """Student's t for a two-sided interval at this level."""
        from scipy import special  # loading it takes longer than a small prediction

        return float(special.stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def slope_errors(self) -> Floats:
        """The slopes' standard errors."""
        return row_lengths(self.root[1:])

    def used_directions(self) -> Mask:
        """The root's columns that are not all zero."""
        return np.asarray(as_matrix(self.root).any(axis=0))

    def of_intercept(self, root: AnyRows) -> Floats:
        """The intercept's row, from a root about this centre."""
        return combined_root(np.append(1.0, -self.centre)[None], root)[0]

    def of_coefficients(self, root: AnyRows) -> Floats:
        """A root about this centre, with the intercept's row in place of the mean's."""
        return np.vstack([self.of_intercept(root), as_matrix(root[1:])])

    def whitening(self, block: Block, matrix_columns: Sequence[int]) -> Whitening:
        """What `whiten` multiplies. The block's columns are copied only if some must be picked."""
        if stand_in := self.stand_in:
            assert block.joint is not None
            joint = replace(self, centre=stand_in.centre, root=stand_in.root, stand_in=None)
            return joint.whitening(block.joint, range(len(stand_in.centre)))
        features = block.stored
        if block.sparse or len(matrix_columns) < features.shape[1]:
            features = block.features(matrix_columns)
        return Whitening(features=features, centre=self.centre, root=as_matrix(self.root))

    def whiten(
        self, block: Block, matrix_columns: Sequence[int], order: Literal["C", "F"] = "C"
    ) -> Floats:
        """[1, x − centre] @ root for each row, where the slopes belong to these columns."""
        return np.asarray(as_matrix(self.whitened_rows(block, matrix_columns, order)), order=order)

    def whitened_rows(
        self, block: Block, matrix_columns: Sequence[int], order: Literal["C", "F"] = "C"
    ) -> AnyRows:
        """The rows of `whiten`, left compact if the root is and no row has two of its entries."""
        is_compact = isinstance(self.root, CompactRows)
        if block.sparse and (is_compact or block.has_many_levels) and not self.stand_in:
            return self._whiten_by_levels(block, np.array(matrix_columns, np.intp))
        features, centre, root = self.whitening(block, matrix_columns)
        whitened = np.empty((len(block), root.shape[1]), order=order)
        for rows in stretches(len(block), len(root)):
            np.matmul(features[rows] - centre, root[1:], out=whitened[rows])
            whitened[rows] += root[0]
        if self.withheld:
            whitened[features[:][:, list(self.withheld)].any(axis=1)] = np.nan
        return whitened

    def _whiten_by_levels(self, block: Block, matrix_columns: Integers) -> AnyRows:
        """Each row looks up its own levels' rows of the root, and all share the levels' centre."""
        assert block.sparse
        levels = block.sparse.to_scipy()
        levels.resize(len(block), block.width)  # so that a dense column's slope picks nothing
        levels = levels[:, matrix_columns]
        is_dense = matrix_columns >= block.sparse_width
        dense = block.dense[:, matrix_columns[is_dense] - block.sparse_width]
        slope_roots = self.root[1:]
        centred = dense - self.centre[is_dense]
        constant = self.root[0] - (self.centre * ~is_dense) @ slope_roots
        ones = np.ones(len(block))
        if self.withheld:
            is_withheld = np.isin(np.arange(len(is_dense)), self.withheld)
            in_levels = abs(levels) @ is_withheld > 0
            ones[in_levels | dense[:, is_withheld[is_dense]].any(axis=1)] = np.nan
        if isinstance(slope_roots, CompactRows):
            compact = _looked_up(slope_roots, levels, centred, is_dense)
            if compact is not None:
                return compact.plus(ones[:, None], constant[None])
            slope_roots = as_matrix(slope_roots)
        whitened = levels @ slope_roots
        whitened += np.column_stack([centred, ones]) @ np.vstack([slope_roots[is_dense], constant])
        return whitened

    def suits_kernel(self, block: Block) -> bool:
        return max(len(self.centre), block.width) <= KERNEL_UP_TO_COLUMNS

    def whiten_by_kernel(
        self, block: Block, matrix_columns: Sequence[int], cuts: list[slice]
    ) -> Iterator[tuple[Floats, Floats]]:
        """For each cut, its whitened rows, padded with zeros, and their squared lengths."""
        from leastwise.core.kernels.whitening import Whitener

        if not block.sparse:
            yield from map(Whitener(*self.whitening(block, matrix_columns)), cuts)
            return
        for cut in cuts:  # levels become dense a stretch at a time
            yield Whitener(*self.whitening(block[cut], matrix_columns))(slice(None))

    def mean_variances(
        self, block: Block, matrix_columns: Sequence[int], *, compiled: bool = False
    ) -> Floats:
        """The variance of the fitted mean in each row.

        A fit that is large enough to have loaded numba asks for `compiled`.
        """
        if compiled and len(block) and not self.withheld and self.suits_kernel(block):
            cuts = stretches(len(block), block.width, KERNEL_CELLS)
            whitened_rows = self.whiten_by_kernel(block, matrix_columns, cuts)
            return np.concatenate([squares for _, squares in whitened_rows])
        variances = []
        width = len(self.root.axes) if isinstance(self.root, CompactRows) else block.width
        for rows in stretches(len(block), width):  # levels become dense a few rows at a time
            whitened = self.whitened_rows(block[rows], matrix_columns)
            variances.append(squared_lengths(whitened))
        return np.concatenate(variances)

    def slope_variances(self, features: Floats) -> Floats:
        """For rows with a column for each slope, the variance of (x − centre) times the slopes."""
        whitened = (features - self.centre) @ self.root[1:]
        return squared_lengths(whitened)

    def without_reliance(self) -> "Covariance":
        """As it is saved. Adjusted degrees of freedom are kept only if every test has the same.

        Otherwise they come from the rows of high leverage, which a saved model must not hold.
        """
        adjustment = self.reliance.adjustment if self.reliance else None
        if adjustment is None or adjustment.heavy:
            return replace(self, reliance=None, thin=None)
        freedom = float(adjustment.most_freedom)
        return replace(self, reliance=None, thin=None, even_freedom=freedom)


def _looked_up(
    roots: CompactRows, levels: "csr_array", centred: Floats, is_dense: Mask
) -> CompactRows | None:
    """The rows times the slopes' roots. None if that would give some row two entries."""
    has_entry = roots.entries != 0
    used = levels.astype(bool)
    if has_entry[is_dense].any() or (used @ has_entry.astype(float)).max(initial=0) > 1:
        return None
    return CompactRows(
        columns=used @ (roots.columns * has_entry),
        entries=levels @ roots.entries,
        loadings=levels @ roots.loadings + centred @ roots.loadings[is_dense],
        axes=roots.axes,
    )
