"""Problems in which some training rows are replaced by clusters of wrong ones."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator, default_rng

from benchmarks.datasets import tables
from benchmarks.datasets.tables import Split

GAUSSIANS = "Gaussians"
TABLES = "breast_cancer", "australian", "diabetes", "adult", "bank", "credit", "digits"
TEST_ROWS = 5000
# The distance between the centres of two Gaussian classes, in standard deviations.
SEPARATION = 4.0
# A cluster's distance from the mean of all rows, as a multiple of that of the class it lies behind.
DISTANCES = {"near": 2.5, "far": 8.0}
# Its standard deviation in each column. That of the clean rows is about 1.
SPREADS = {"tight": 0.03, "wide": 1.0}


class Case(NamedTuple):
    """A recipe for a problem. A table has its own rows, columns and classes."""

    source: str = GAUSSIANS
    rows: int = 2000
    columns: int = 20
    classes: int = 2
    wrong: float = 0.15
    """The fraction of the training rows that the clusters replace."""
    clusters: int = 1
    distance: str = "far"
    spread: str = "tight"
    lam: float = 0.1
    seed: int = 0

    def split(self, folder: Path | None = None) -> tuple[Split, int]:
        """The spoiled training rows with clean test rows, and how many of the first are wrong."""
        rng = default_rng(self.seed)
        if self.source == GAUSSIANS:
            data = self._gaussians(rng)
        else:
            assert folder is not None
            data = tables.split(*tables.load(folder, self.source), self.seed).standardised()
        count, centre = round(self.wrong * len(data.y)), data.X.mean(axis=0)
        offsets = [data.X[data.y == k].mean(axis=0) - centre for k in range(data.y.max() + 1)]
        for rows in np.array_split(np.arange(count), self.clusters):
            # It lies behind one class, a little to the side, and has the label of another.
            behind, label = rng.choice(len(offsets), 2, replace=False)
            aside = rng.standard_normal(len(centre))
            aside *= rng.uniform(0, 0.3) * np.linalg.norm(offsets[behind]) / np.linalg.norm(aside)
            middle = centre + DISTANCES[self.distance] * (offsets[behind] + aside)
            noise = SPREADS[self.spread] * rng.standard_normal((len(rows), len(centre)))
            data.X[rows], data.y[rows] = middle + noise, label
        return data, count

    def _gaussians(self, rng: Generator) -> Split:
        centres = rng.standard_normal((self.classes, self.columns))
        centres -= centres.mean(axis=0)
        radius = SEPARATION * np.sqrt((1 - 1 / self.classes) / 2)
        centres *= radius / np.linalg.norm(centres, axis=1, keepdims=True)

        def draw(rows: int) -> tuple[Any, Any]:
            y = rng.integers(self.classes, size=rows)
            return rng.standard_normal((rows, self.columns)) + centres[y], y

        return Split(*draw(self.rows), *draw(TEST_ROWS))


def drawn(count: int, seed: int, most_entries: float) -> list[Case]:
    """Random recipes, a quarter of them tables. `most_entries` bounds rows × columns × scores."""
    rng, cases = default_rng(seed), list[Case]()

    def one_of(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    while len(cases) < count:
        case = Case(
            GAUSSIANS if len(cases) % 4 else one_of(*TABLES),
            rows=one_of(2000, 2000, 20_000, 20_000, 200_000, 1_000_000),
            columns=one_of(5, 20, 100, 500),
            classes=one_of(2, 2, 10),
            wrong=one_of(0.05, 0.1, 0.15, 0.2, 0.25, 0.3),
            clusters=one_of(1, 2),
            distance=one_of(*DISTANCES),
            spread=one_of(*SPREADS),
            lam=one_of(0.1, 0.01, 1e-3),
            seed=int(rng.integers(2**31)),
        )
        size = case.rows * case.columns * (case.classes if case.classes > 2 else 1)
        if case.source != GAUSSIANS or size <= most_entries:
            cases.append(case)
    return cases
