"""Format 1 of saved fits: one for each group, or for each group's latest window.

There may be millions, so no fit is a JSON value of its own. Texts have a line for each fit. Bytes
are little-endian float64, fit by fit, unless a comment says otherwise; JSON holds them as base64.
"""

from typing import Literal

from msgspec import Struct

from leastwise.saving.schemas import model, model_1
from leastwise.saving.schemas.reading import Reading

Design = model.Design
Finding = model.Finding
RowCounts = model_1.RowCounts
Weights = model_1.Weights
ErrorKind = Literal["classical", "hc0", "hc1", "hc2", "hc3"]

# As NumPy names the types of the bytes that are not floats.
ROWS_TYPE = "<i8"
SHORTFALLS_TYPE = "<u2"


class Factors(Struct):
    weights: bytes
    centres: bytes
    inverses: bytes
    multiples: bytes
    input_precision: list[float]  # for each slope


class Windows(Struct):
    window: int | str | None
    half_life: float | str | None
    min_rows: int
    time: str | None
    time_reading: Reading | None
    last_times: bytes | None


class Fits(Struct):
    design: Design
    by: tuple[str, ...]
    lags_by: tuple[str, ...]  # the keys that no lag leaves
    count: int
    keys: tuple[str, ...]  # for each of `by`, with \\ and \n escaped
    rows: bytes  # int64
    shortfalls: bytes  # uint16
    coefficients: bytes  # all that a prediction uses
    empty: bytes  # a bit for each of those, which is set if it is no estimate
    std_errors: bytes | None
    degrees_of_freedom: bytes
    r_squared: bytes
    residual_std_error: bytes
    factors: Factors | None
    windows: Windows | None
    std_error_kind: ErrorKind | None
    row_counts: RowCounts
    findings: list[Finding]
    confidence: float
    weights: Weights | None
    ridge_strength: float | None
    where: str | None
