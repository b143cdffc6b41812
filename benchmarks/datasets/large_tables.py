"""Large tables with categories, as `Encoder()` encodes them: each is (X, labels from 0)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from quasisecant import Encoder

Table = tuple[Any, NDArray[np.intp]]

# The rows that are trained on, which are 80% of the table.
FLIGHTS = 261_876
# The levels of each category of the click log.
CLICK_LEVELS = {
    "site": 5000,
    "app": 20_000,
    "ad": 100_000,
    "user": 1_000_000,
    "city": 800,
    "device": 50,
    "slot": 8,
    "advertiser": 2000,
}
# An odd factor, so that the order of the names says nothing of how common they are.
SCRAMBLE = 2_654_435_761
COUNTS = 4


def shuffled(folder: Path, name: str) -> pd.DataFrame:
    """All rows of flights, kdd99 or credit. The labels are in the column "target"."""
    if name == "credit":
        frame = pd.read_csv(folder / "tables" / "credit.csv.gz", index_col="ID")
        frame = frame.rename(columns={frame.columns[-1]: "target"})
    else:
        frame = pd.read_parquet(folder / "large" / f"{name}.parquet")
    return frame.sample(frac=1, random_state=0)


def encoded(frame: pd.DataFrame) -> Table:
    labels = np.unique(frame["target"], return_inverse=True)[1]
    return Encoder().fit_transform(frame.drop(columns="target")), labels


def flights(folder: Path) -> Table:
    """Whether a departure from New York arrived late. It has 4,000 tail numbers."""
    return encoded(shuffled(folder, "flights").iloc[:FLIGHTS])


def click_log(rows: int, levels: dict[str, int] = CLICK_LEVELS, odds: float = -3.2) -> Table:
    frame = next(clicks(rows, 1, levels, odds))
    return Encoder().fit_transform(frame.drop(columns="click")), frame["click"].to_numpy()


def clicks(
    rows: int, seed: int, levels: dict[str, int] = CLICK_LEVELS, odds: float = -3.2
) -> Iterator[pd.DataFrame]:
    """Frames of categories whose k-th level has a share near 1/k, and of counts with long tails.

    A logistic model with the intercept `odds` draws the labels. The defaults give 8% clicks.
    """
    model, rng = np.random.default_rng(0), np.random.default_rng(seed)
    effects = {name: model.normal(0, 0.4, count) for name, count in levels.items()}
    names = {
        name: np.array([f"{name[0]}{k * SCRAMBLE % 2**32:08x}" for k in range(count)], object)
        for name, count in levels.items()
    }
    while True:
        columns, scores = {}, np.full(rows, odds)
        for name, count in levels.items():
            level = (count ** rng.random(rows)).astype(int) - 1
            columns[name] = names[name][level]
            scores += effects[name][level] - effects[name][:20].mean() / 2
        for j in range(COUNTS):
            columns[f"count_{j}"] = rng.lognormal(1, 1.3, rows).astype(int)
            scores += 0.2 * (-1) ** j * np.log1p(columns[f"count_{j}"])
        yield pd.DataFrame(columns).assign(click=(rng.logistic(size=rows) < scores).astype(np.intp))
