"""The moments that an estimator keeps, so that `partial_fit` can add rows to them."""

from dataclasses import dataclass
from typing import Self

from leastwise.core.moments import DenseMoments


@dataclass(frozen=True, slots=True)
class KeptMoments:
    """A pickle leaves them out unless `partial_fit` built them, since they can give a row away."""

    moments: DenseMoments | None  # of the rows so far; None if those were too wide, or if left out
    is_streamed: bool = False  # whether `partial_fit` built them
    was_left_out: bool = False

    def __reduce__(self) -> tuple[type[Self], tuple[DenseMoments | None, bool, bool]]:
        if self.is_streamed or self.moments is None:
            return type(self), (self.moments, self.is_streamed, self.was_left_out)
        return type(self), (None, False, True)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """A copy in memory keeps them. They never change, so it can share them."""
        return self
