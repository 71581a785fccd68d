"""Simulated panels, for the tests of what uses absorbed effects."""

import numpy as np
import pandas as pd


def simulated_panel(units=12, years=6, seed=0):
    """Each unit keeps its `educ`, and moves only between the two firms of its `island`."""
    random = np.random.default_rng(seed)
    unit = np.repeat(np.arange(units), years)
    year = np.tile(np.arange(years), units)
    ability = random.normal(size=units)[unit]
    frame = pd.DataFrame(
        {
            "unit": [f"u{number}" for number in unit],
            "year": 2000 + year,
            "island": unit % 2,
            "firm": 2 * (unit % 2) + (year + unit // 2) % 3 // 2,
            "age": 20 + unit % 5 + year,
            "educ": random.normal(12, 3, units).round(4)[unit],
            "g": random.choice(["a", "b", "c"], len(unit)),
            "x": ability + random.normal(size=len(unit)),
            "w": random.integers(1, 4, len(unit)),
        }
    )
    frame["mean"] = 20 + frame.x + 2 * ability + np.sin(year) + (frame.g == "b")
    frame["y"] = frame["mean"] + random.normal(size=len(unit))
    return frame
