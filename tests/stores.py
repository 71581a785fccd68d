"""A simulated table of stores, each with a line of its own."""

import numpy as np
import pandas as pd


def simulated_stores(stores, rows_each, seed=0):
    """The rows are interleaved, and each store has one a day."""
    random = np.random.default_rng(seed)
    count = stores * rows_each
    day, store = np.divmod(np.arange(count), stores)
    x = random.normal(size=count).round(3)
    price = random.uniform(1, 2, count).round(3)
    noise = random.normal(size=count)
    return pd.DataFrame(
        {
            "store": [f"s{number}" for number in store],
            "day": day,
            "zone": np.array(["a", "b", "c"])[day % 3],
            "x": x,
            "price": price,
            "w": random.integers(1, 4, count),
            "y": (30 + store * x - 2 * price + day % 3 + noise).round(3),
        }
    )
