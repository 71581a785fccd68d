"""The form of a variable's effect: what the sentences need beyond the table of variables."""

from dataclasses import dataclass
from typing import Literal

Obstacle = Literal[
    "constant",
    "inseparable",
    "absorbed",  # the absorbed effects leave nothing of it by itself
    "no_average",
    "untested",
    "trending",
    "dynamic_bias",
    "weak_instruments",
    "borrowed_evidence",  # its terms pass their test only through a lower term that is missing
    "test_not_saved",  # by an earlier release
    "direction_not_saved",
]


@dataclass(frozen=True, slots=True)
class Amount:
    """An average change in the fitted target, with its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True)
class Turn:
    """Where the fitted curve changes direction, within the variable's range."""

    at: float
    is_peak: bool
    is_clear: bool  # whether the slope is clear of zero somewhere on each side


@dataclass(frozen=True, slots=True)
class Modifier:
    """Another variable that the effect depends on, and the effect at two of its values."""

    variable: str
    values: tuple[float | str, float | str]  # numbers, or levels
    effects: tuple[float, float]


@dataclass(frozen=True, slots=True)
class LevelGap:
    """The levels of a category with the highest and lowest fitted target, other things equal."""

    highest: str
    lowest: str
    gap: float


@dataclass(frozen=True, slots=True)
class Jump:
    """What a comparison does to the fit: past a threshold, or where a condition holds."""

    condition: str
    at: float | None = None  # the threshold
    amount: Amount | None = None
    is_even: bool = True  # whether that amount is the same in every row
    modifiers: tuple[Modifier, ...] = ()


@dataclass(frozen=True, slots=True)
class Shape:
    # How many of the variable's transforms the amounts are measured after: one for log(x).
    steps: int = 0
    in_percent: bool = False  # whether they are measured on its logarithm, as for log(a / x)
    amount: Amount | None = None
    is_even: bool = True  # whether that amount is the same in every row
    is_binary: bool = False  # whether the variable is always 0 or 1
    step_size: float = 1.0  # a round change in the variable that is small beside its range
    size: float | None = None  # how much it moves the fitted target, as a standard deviation
    turns: tuple[Turn, ...] = ()
    jumps: tuple[Jump, ...] = ()
    curved_terms: tuple[str, ...] = ()  # its polys and splines that clearly beat a straight line
    modifiers: tuple[Modifier, ...] = ()
    joint_modifiers: tuple[str, ...] = ()  # variables that the effect depends on in combination
    level_gap: LevelGap | None = None
    # Why the direction is unknown, and the variables that this one cannot be separated from.
    # With no direction and no obstacle, it passes a test with those variables, but not alone.
    obstacle: Obstacle | None = None
    tied_to: tuple[str, ...] = ()
