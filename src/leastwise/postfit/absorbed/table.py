"""The absorbed effects as one frame."""

import polars as pl

from leastwise.design.terms import key_name
from leastwise.results import Result


def effects_frame(result: Result) -> pl.DataFrame:
    """A row for each level of each factor. The first factor's effects hold the intercept."""
    effects = result.settled.fixed_effects
    assert effects
    frames: list[pl.DataFrame] = []
    for factor in effects:
        intercept = 0.0 if frames else result.intercept
        columns = {
            "factor": pl.repeat(key_name(factor.key), len(factor), eager=True),
            "level": factor.levels.labels(),
            "effect": factor.effects + intercept,
            "rows": pl.Series(factor.rows).cast(pl.Int64),
        }
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)
