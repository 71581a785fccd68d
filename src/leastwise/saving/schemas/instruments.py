"""The first stages and the tests of instruments, in format 2 of a saved model."""

from typing import Literal, NotRequired, TypedDict

from leastwise.saving.schemas.model_1 import Figure


class FirstStage(TypedDict):
    term: str
    f_value: Figure
    p_value: Figure
    degrees_of_freedom: int
    partial_r_squared: Figure
    conditional_f_value: NotRequired[Figure]
    conditional_p_value: NotRequired[Figure]


class InstrumentTest(TypedDict):
    name: Literal["Sargan", "Hansen", "Wu-Hausman", "Anderson-Rubin"]
    statistic: Figure
    degrees_of_freedom: int
    p_value: Figure


class Interval(TypedDict):
    low: Figure
    high: Figure


class InstrumentTests(TypedDict, total=False):
    overidentification: InstrumentTest
    endogeneity: InstrumentTest
    anderson_rubin: InstrumentTest
    confidence_set: list[Interval]
