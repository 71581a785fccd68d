"""Write simulated_shops.csv, the demo's table. Every value in it is simulated."""

from pathlib import Path

import numpy as np
import polars as pl

random, count = np.random.default_rng(7), 240
advertising = random.uniform(200, 9000, count).round(-1)
area = random.lognormal(5, 0.35, count).round()
parking = random.integers(0, 40, count)
region = random.choice(["north", "coast", "hills"], count, p=[0.5, 0.3, 0.2])
sales = (
    20_000
    + 3.1 * advertising
    + 140 * area
    + 9000 * (region == "coast")
    + random.normal(0, 5000, count)
)

pl.DataFrame(
    {
        "shop": [f"S{number:03}" for number in range(1, count + 1)],
        "region": region,
        "advertising": [f"${amount:,.0f}" for amount in advertising],
        "area": [
            "n/a" if number % 80 == 41 else f"{size:.0f} m²" for number, size in enumerate(area)
        ],
        "parking": parking,
        "sales": sales.round(),
    }
).write_csv(Path(__file__).with_name("simulated_shops.csv"), float_precision=0)
