"""Write simulated_towns.csv, the table of the policy study. Every value in it is simulated."""

from pathlib import Path

import numpy as np
import polars as pl

TOWNS = 80
YEARS = np.arange(2015, 2023)
FIRST_YEAR_OF_POLICY = 2019
TRUE_EFFECT = 0.05  # on the logarithm of visits

random = np.random.default_rng(1)
size = random.normal(10, 0.5, (TOWNS, 1))
is_treated = size + random.normal(0, 0.5, (TOWNS, 1)) > 10.2  # larger towns more often are
has_policy = is_treated & (YEARS >= FIRST_YEAR_OF_POLICY)
growth = 0.03 * (YEARS - YEARS[0]) + random.normal(0, 0.02, len(YEARS))

# A town's good and bad luck lasts, which is why its rows are not independent.
luck = random.normal(0, 0.03, (TOWNS, len(YEARS)))
for year in range(1, len(YEARS)):
    luck[:, year] += 0.5 * luck[:, year - 1]

visits = np.exp(size + growth + TRUE_EFFECT * has_policy + luck)
pl.DataFrame(
    {
        "town": np.repeat([f"T{number:02}" for number in range(1, TOWNS + 1)], len(YEARS)),
        "year": np.tile(YEARS, TOWNS),
        "treated": np.repeat(is_treated, len(YEARS)).astype(int),
        "free_bus": has_policy.ravel().astype(int),
        "visits": visits.ravel().round().astype(int),
    }
).write_csv(Path(__file__).with_name("simulated_towns.csv"))
