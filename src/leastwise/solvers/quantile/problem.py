"""What is to be fitted: some rows, a quantile, and the columns that the solver works on."""

from dataclasses import dataclass

from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.factorisation import Factorisation
from leastwise.core.rows import Rows
from leastwise.solvers.quantile.coordinates import Coordinates
from leastwise.solvers.quantile.programme import Programme


@dataclass(frozen=True, slots=True)
class Problem:
    """The rows and the quantile, and what least squares found out about those rows."""

    rows: Rows
    quantile: float
    coordinates: Coordinates
    count: int  # of the rows that have any weight
    total_weight: float

    @classmethod
    def of(
        cls,
        rows: Rows,
        moments: ColumnMoments,
        quantile: float,
        factorisation: Factorisation | None,
        *,
        intercept: bool,
    ) -> "Problem":
        """Without a factorisation, every feature is kept."""
        coordinates = Coordinates.of(moments, factorisation, intercept=intercept)
        if coordinates.origin.any() or len(coordinates.nearly_redundant):
            sparse_width = rows.reduce(lambda block: block.sparse_width, max)
            coordinates = coordinates.beside_sparse(sparse_width)
        return cls(
            rows=rows,
            quantile=quantile,
            coordinates=coordinates,
            count=moments.rows,
            total_weight=moments.total_weight,
        )

    def whole(self) -> Programme:
        """The programme of all the rows."""
        blocks = self.rows.reduce(lambda block: [self.coordinates.shifted(block)], list.__add__)
        return Programme.of(Block.join(blocks), self.coordinates, self.quantile)
