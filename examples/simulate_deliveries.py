"""Write simulated_deliveries.csv, for the page on robust fits. Every value in it is simulated."""

from pathlib import Path

import numpy as np
import polars as pl

random = np.random.default_rng(11)
count = 200
distance = random.uniform(1, 20, count).round(1)
stops = random.integers(1, 9, count)
minutes = 12 + 2.5 * distance + 3 * stops + random.normal(0, 4, count)

minutes[[17, 64, 150]] *= 60  # entered in seconds
distance[99] *= 1000  # entered in metres

pl.DataFrame({"distance": distance, "stops": stops, "minutes": minutes}).write_csv(
    Path(__file__).with_name("simulated_deliveries.csv"), float_precision=1
)
