"""A table whose risk is a known curve of each number."""

import numpy as np
import pandas as pd


def risk(frame):
    return ((frame["age"] - 50) / 15) ** 2 + frame["debt"].clip(upper=25_000) / 10_000 - 3


def loans(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, count),
            "debt": rng.gamma(2, 8000, count),
            "noise": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
            "shop": rng.choice(["north", "south", "web"], count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, count), "D"),
        }
    )
    return frame, (risk(frame) + rng.logistic(size=count) > 0).to_numpy().astype(int)
