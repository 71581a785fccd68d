"""The moments that an estimator keeps, so that `partial_fit` can add rows to them."""

from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any, Self, TypedDict

from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import ArrayRows, Rows
from leastwise.core.wide import WideMoments
from leastwise.estimators.moments import precise_moments
from leastwise.solvers.solution import Correction

MOST_COPIED_BYTES = 1 << 26  # of rows; more would be a burden on those who keep many models


class KeptState(TypedDict):
    """`KeptMoments` in built-in types and arrays, which skops loads without being told to trust."""

    moments: dict[str, Any] | None  # each field, with a double-double as its high and low parts
    is_streamed: bool
    was_left_out: bool


@dataclass(frozen=True, slots=True)
class KeptMoments:
    """A file leaves them out unless `partial_fit` built them, since they can give a row away."""

    moments: DenseMoments | None  # of the rows so far; None if those were too wide, or if left out
    is_streamed: bool = False  # whether `partial_fit` built them
    was_left_out: bool = False
    corrected: Correction | None = None  # if the fit needed more from the rows than these
    rows: ArrayRows | None = None  # a copy of those rows, if they are few enough
    wide: WideMoments | None = None  # in place of moments whose matrix is not yet needed

    @classmethod
    def after_fit(
        cls, moments: DenseMoments | None, corrected: Correction | None, rows: Rows
    ) -> Self:
        """Moments that fell short are kept with the means to make up for that."""
        if corrected and not corrected.is_slight and isinstance(rows, ArrayRows):
            size = rows.block.dense.nbytes + rows.block.targets.nbytes
            if size <= MOST_COPIED_BYTES:
                return cls(moments, rows=deepcopy(rows))
        return cls(moments, corrected=corrected)

    def resumed(self) -> DenseMoments | None:
        """The moments to add rows to. That takes work, which `fit` leaves until it is needed."""
        if self.rows is not None:
            return precise_moments(self.rows)
        if self.wide is not None:
            return self.wide.stored()
        if self.moments is None or self.corrected is None:
            return self.moments
        return self.corrected.carried_into(self.moments)

    def to_state(self) -> KeptState:
        """What may be saved."""
        if self.moments is None:
            return KeptState(moments=None, is_streamed=False, was_left_out=self.was_left_out)
        if not self.is_streamed:
            return KeptState(moments=None, is_streamed=False, was_left_out=True)
        saved = {}
        for field in fields(self.moments):
            value = getattr(self.moments, field.name)
            is_precise = isinstance(value, DoubleDouble)
            saved[field.name] = (value.high, value.low) if is_precise else value
        saved["cross"] = saved.pop("products")  # its name in saved files
        return KeptState(moments=saved, is_streamed=True, was_left_out=False)

    @classmethod
    def from_state(cls, state: KeptState) -> Self:
        moments = None
        if state["moments"] is not None:
            values: dict[str, Any] = {
                name: DoubleDouble(*value) if isinstance(value, tuple) else value
                for name, value in state["moments"].items()
            }
            moments = DenseMoments(products=values.pop("cross"), **values)
        return cls(moments, is_streamed=state["is_streamed"], was_left_out=state["was_left_out"])

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """They never change, so a copy can share them."""
        return self
