"""Format 2 of a saved model, as what it adds to format 1. What is not listed is not written.

A new field has a default, which is what a file of format 1 is read with.
"""

from typing import Literal, NotRequired, TypedDict

from msgspec import UNSET, Struct, UnsetType, field

from leastwise.saving.schemas import model_1
from leastwise.saving.schemas.absorbed import AbsorbedFactor
from leastwise.saving.schemas.derived import DerivedColumns
from leastwise.saving.schemas.instruments import FirstStage, InstrumentTests
from leastwise.saving.schemas.reading import Reading
from leastwise.saving.schemas.storage import Storage
from leastwise.saving.schemas.terms import Encoding

# The parts that have not changed.
Figure = model_1.Figure
Coefficient = model_1.Coefficient
Term = model_1.Term
PenaltyPath = model_1.PenaltyPath
Penalty = model_1.Penalty
Descent = model_1.Descent
RowCounts = model_1.RowCounts


class Design(model_1.Design):
    encoding: Encoding
    readings: dict[str, Reading]  # type: ignore[assignment]
    declared: dict[str, str | None] = field(default_factory=dict)
    storage: dict[str, Storage] = field(default_factory=dict)
    derived: DerivedColumns | None = None
    endogenous: tuple[int, ...] = ()  # positions among the encoding's terms
    instruments: tuple[str, ...] = ()
    array_columns: tuple[str, ...] = ()


class CompactRoot(Struct):
    columns: list[int]
    entries: list[Figure]
    loadings: list[list[Figure]]
    axes: list[list[Figure]]


class Uncertainty(model_1.Uncertainty):
    even_freedom: float | None = None
    compact_root: CompactRoot | UnsetType = UNSET  # in place of `root`, which is then empty


class Conformal(model_1.Conformal, omit_defaults=True):
    lower: list[Figure] | None = None


class Estimability(Struct):
    relations: list[list[Figure]]
    constants: list[Figure]
    slacks: list[Figure]
    tolerance: float


class Smearing(Struct):
    nodes: list[float]
    weights: list[float]


class Metrics(TypedDict):
    rmse: Figure
    r_squared: Figure
    baseline_rmse: Figure
    rows: int
    folds: NotRequired[int]
    r_squared_kind: NotRequired[Literal["uncentred", "within"]]
    centred_r_squared: NotRequired[Figure]
    mae: NotRequired[Figure]
    coverage: NotRequired[Figure]
    mean_rmse: NotRequired[Figure]
    unscored_rows: NotRequired[int]
    new_levels_of: NotRequired[str]
    is_partial: NotRequired[bool]
    loss: NotRequired[Figure]
    baseline_loss: NotRequired[Figure]
    median_error: NotRequired[Figure]
    baseline_median_error: NotRequired[Figure]
    share_below: NotRequired[Figure]
    baseline_share_below: NotRequired[Figure]


class Loss(TypedDict):
    kind: Literal["huber", "mm", "quantile"]
    objective: Figure
    converged: bool
    steps: int
    quantile: NotRequired[float]
    tuning: NotRequired[float]
    scale: NotRequired[float]
    rows_set_aside: NotRequired[int]


class Statistics(model_1.Statistics, total=False):
    r_squared: Figure
    within_r_squared: Figure
    r_squared_kind: Literal["uncentred", "robust", "quantile"]
    held_out_r_squared: Figure
    beats_mean: bool
    beats_constant: bool
    beats_effects: bool
    next_period_inflation: float
    adjusted_tests: bool
    is_from_zero: bool
    clustered_by: dict[str, int]
    time_column: str


class Variable(Struct):
    variable: str
    degrees_of_freedom: int | None
    f_value: Figure
    p_value: Figure
    effect: Figure
    effect_std_error: Figure
    effect_low: Figure
    effect_high: Figure
    direction: Literal["higher", "lower", "mixed", "varies", "none", "unknown"]
    share: Figure
    unique_share: Figure
    standardised: Figure
    level: str | None
    compared_with: str | None


class Amount(Struct):
    value: float
    low: Figure
    high: Figure


class Turn(Struct):
    at: float
    is_peak: bool
    is_clear: bool


class Modifier(Struct):
    variable: str
    values: tuple[float | str, float | str]
    effects: tuple[Figure, Figure]


class LevelGap(Struct):
    highest: str
    lowest: str
    gap: Figure


Obstacle = Literal[
    "constant",
    "inseparable",
    "absorbed",
    "no_average",
    "untested",
    "trending",
    "dynamic_bias",
    "weak_instruments",
    "borrowed_evidence",
    "test_not_saved",
    "direction_not_saved",
]


class Jump(Struct):
    condition: str
    at: float | None
    amount: Amount | None
    is_even: bool
    modifiers: tuple[Modifier, ...]


class Shape(Struct, omit_defaults=True):
    steps: int
    amount: Amount | None
    is_even: bool
    is_binary: bool
    step_size: float
    size: Figure
    turns: tuple[Turn, ...]
    modifiers: tuple[Modifier, ...]
    joint_modifiers: tuple[str, ...]
    level_gap: LevelGap | None
    obstacle: Obstacle | None
    tied_to: tuple[str, ...]
    in_percent: bool = False
    jumps: tuple[Jump, ...] = ()
    curved_terms: tuple[str, ...] = ()


class Finding(model_1.Finding, omit_defaults=True):
    suggested_term: str | None = None
    replaced_term: str | None = None


class Summary(Struct):
    rows: model_1.RowCounts
    coefficients: list[Coefficient]
    metrics: dict[Literal["train", "cv", "validation", "test"], Metrics]
    findings: list[Finding]
    confidence: float
    std_errors: (
        Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac", "driscoll-kraay", "cluster", "cr3"]
        | None
    )
    terms: list[Term]
    statistics: Statistics
    weights: model_1.Weights | None
    penalty: Penalty | None
    descent: Descent | None
    variables: list[Variable] = []
    shapes: dict[str, Shape] = {}
    where: str | None = None
    first_stage: list[FirstStage] = []
    instrument_tests: InstrumentTests = field(default_factory=InstrumentTests)
    loss: Loss | None = None


class Model(Struct):
    design: Design
    intercept: Figure
    slopes: list[Figure]
    uncertainty: Uncertainty | None
    conformal: Conformal | None
    summary: Summary
    estimability: Estimability | None = None
    smearing: Smearing | None = None
    absorbed: list[AbsorbedFactor] = []
    absorbed_allowance: float | None = None
