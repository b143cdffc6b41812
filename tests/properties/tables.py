"""Whole tables with known chances, and the faults that real ones have."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.special import softmax

from tests.support.checks import seeds

NUMBERS = "normal", "long tail", "mostly zeros", "count", "flag"
LEVELS = {"few levels": 4, "many levels": 40}
SENTINEL = 999_999.0
# The rows that set each column's scale and the classes' offsets.
_REFERENCE_ROWS = 4000


@dataclass(frozen=True)
class Recipe:
    seed: int
    rows: int
    columns: tuple[str, ...]
    classes: int
    rarest: float
    """About the share of the last class."""
    strength: float
    """The standard deviation of the true log odds."""
    common: float
    """The share of the rows that are all zeros, with the first level of each category."""
    missing: float
    sentinels: int
    """The cells of the training rows that hold `SENTINEL` in place of a number."""
    flipped: float
    weights: str
    order: str

    def _cells(self, rows, rng):
        """A frame, and for each column what the log odds are linear in."""
        frame, causes, idle = {}, [], rng.random(rows) < self.common
        for number, kind in enumerate(self.columns):
            if kind in LEVELS:
                level = np.where(idle, 0, LEVELS[kind] ** rng.random(rows)).astype(int)
                frame[f"c{number}"] = pd.Series(level).map("level {}".format)
                causes.append(np.random.default_rng([self.seed, number]).normal(size=40)[level])
                continue
            values = {
                "normal": rng.normal(size=rows),
                "long tail": rng.lognormal(0, 2, rows),
                "mostly zeros": (rng.random(rows) < 0.15) * rng.gamma(2, 50, rows),
                "count": rng.poisson(2, rows),
                "flag": rng.random(rows) < 0.3,
            }[kind] * ~idle
            frame[f"c{number}"] = pd.Series(values, dtype=float).round(3)
            causes.append(np.log1p(values) if kind in ("long tail", "mostly zeros") else values)
        frame = pd.DataFrame(frame)
        frame = frame.mask((rng.random(frame.shape) < self.missing) & ~idle[:, None])
        return frame, np.column_stack(causes).astype(float)

    def _log_odds(self, causes):
        rng = np.random.default_rng([self.seed, 100])
        reference = self._cells(_REFERENCE_ROWS, rng)[1]
        slopes = rng.normal(size=(causes.shape[1], self.classes)) / reference.std(axis=0)[:, None]
        slopes -= slopes.mean(axis=1, keepdims=True)
        slopes *= self.strength / (reference @ (slopes[:, -1] - slopes[:, 0])).std()
        shares = np.append(
            np.full(self.classes - 1, 1 - self.rarest) / (self.classes - 1), self.rarest
        )
        offsets = -(reference @ slopes).mean(axis=0)
        for _ in range(50):
            offsets += np.log(shares / softmax(reference @ slopes + offsets, axis=1).mean(axis=0))
        return causes @ slopes + offsets

    def new_rows(self, rows, stream=1):
        """Independent rows with their labels in "y", as noisy as the training labels are."""
        rng = np.random.default_rng([self.seed, 200 + stream])
        frame, causes = self._cells(rows, rng)
        y = (self._log_odds(causes) + rng.gumbel(size=(rows, self.classes))).argmax(axis=1)
        redrawn = rng.integers(self.classes, size=rows)
        return frame.assign(y=np.where(rng.random(rows) < self.flipped, redrawn, y))

    def training_rows(self):
        """With their weights in "w". They stand for the same population as `new_rows`."""
        frame, rng = self.new_rows(self.rows, stream=0), np.random.default_rng([self.seed, 300])
        numbers = [f"c{i}" for i, kind in enumerate(self.columns) if kind in NUMBERS]
        if numbers:
            frame.loc[rng.choice(self.rows, self.sentinels, replace=False), numbers[0]] = SENTINEL
        if self.weights == "counts":
            frame = frame.value_counts(dropna=False, sort=False).rename("w").reset_index()
            frame = frame.sample(frac=1, random_state=0)
        elif self.weights == "survey":
            frame["w"] = rng.lognormal(0, 0.5, self.rows)
        elif self.weights == "zeros":
            masked = self.new_rows(self.rows // 2, stream=2)
            masked[numbers] = 100 + 1000 * masked[numbers]
            masked["y"] = rng.integers(self.classes, size=len(masked))
            frame = pd.concat([frame.assign(w=1.0), masked.assign(w=0.0)])
        if self.order != "drawn":
            frame = frame.sort_values("y" if self.order == "by label" else "c0", kind="stable")
        return frame.reset_index(drop=True)


recipes = st.builds(
    Recipe,
    seed=seeds,
    rows=st.sampled_from([500, 2000, 6000]),
    columns=st.lists(st.sampled_from([*NUMBERS, *LEVELS]), min_size=1, max_size=5).map(tuple),
    classes=st.sampled_from([2, 2, 3, 5]),
    rarest=st.sampled_from([0.02, 0.1, 0.4]),
    strength=st.sampled_from([0.5, 2.0, 5.0]),
    common=st.sampled_from([0.0, 0.3, 0.8]),
    missing=st.sampled_from([0.0, 0.02, 0.3]),
    sentinels=st.sampled_from([0, 3]),
    flipped=st.sampled_from([0.0, 0.2]),
    weights=st.sampled_from(["none", "survey", "counts", "zeros"]),
    order=st.sampled_from(["drawn", "by label", "by column"]),
)
