"""How often the 95% intervals hold the truth, in simulations that are hard for them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from quasisecant import Relabeler

from benchmarks.parallel import in_parallel
from benchmarks.store import Record

ROWS, NEW_ROWS, VERIFIED = 1000, 10_000, 100
DRAWS = 100
SETTINGS = "confident errors", "a rare class", "heavy weights", "four rounds"


def simulate(setting: str, seed: int) -> list[float]:
    """For the noise rate and the accuracy: whether the interval covers it, and its width."""
    rng, count = np.random.default_rng(seed), ROWS + NEW_ROWS
    truth = (rng.random(count) < (0.04 if setting == "a rare class" else 0.5)).astype(int)
    X = rng.normal(size=(count, 6)) + 2.2 * np.eye(2, 6)[truth]
    y, weights, odd = truth.copy(), np.ones(count), rng.random(count) < 0.04
    if setting == "a rare class":
        y[rng.random(count) < 0.5] = 0
    elif setting == "heavy weights":
        weights[odd] = 40
        y ^= rng.random(count) < np.where(odd, 0.3, 0.05)
    else:  # These rows look like sure members of the class that they are labelled as.
        X[odd] = rng.normal(size=(odd.sum(), 6)) + 4 * np.eye(6)[0]
        y[odd], truth[odd] = 0, 1
    if setting == "four rounds":
        y ^= rng.random(count) < 0.1

    training, rounds = (X[:ROWS], y[:ROWS], weights[:ROWS]), 4 if setting == "four rounds" else 1
    model, verified = Relabeler(n_jobs=1).fit(*training), np.full(ROWS, np.nan)
    for _ in range(rounds):
        rows = model.to_verify(VERIFIED // rounds)
        verified[rows] = truth[rows]
        model.fit(*training, verified=verified)
    real = {
        "noise_rate": np.average((y != truth)[:ROWS], weights=weights[:ROWS]),
        "accuracy": model.score(X[ROWS:], truth[ROWS:], weights[ROWS:]),
    }
    intervals = [(*model.intervals_[name], value) for name, value in real.items()]
    return [each for low, high, value in intervals for each in (low <= value <= high, high - low)]


def intervals(_: Path) -> Iterator[Record]:
    titles = "noise rate covered", "noise rate width", "accuracy covered", "accuracy width"
    for setting in SETTINGS:
        draws = in_parallel(simulate, ((setting, 1000 + seed) for seed in range(DRAWS)))
        means = 100 * np.mean(list(draws), axis=0)
        yield {"setting": setting, **dict(zip(titles, means, strict=True))}
