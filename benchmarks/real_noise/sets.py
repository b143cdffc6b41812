"""The public sets whose labels came from crowds, rules and language models."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.datasets.tables import Labels


class NoisySet(NamedTuple):
    X: Any
    y: Labels
    gold: Labels
    X_test: Any
    y_test: Labels
    votes: NDArray[np.float64] | None
    """NaN is no vote."""

    def verified(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The gold labels of these rows, and NaN elsewhere."""
        labels = np.full(len(self.y), np.nan)
        labels[rows] = self.gold[rows]
        return labels

    def accuracy(self, model: Any) -> float:
        return 100 * float(np.mean(model.predict(self.X_test) == self.y_test))


def names(folder: Path) -> list[str]:
    return sorted(path.stem for path in (folder / "noisy").glob("*.npz"))


def load(folder: Path, name: str) -> NoisySet:
    with np.load(folder / "noisy" / f"{name}.npz") as stored:
        X, X_test = (stored[part].astype(np.float32) for part in ("X_train", "X_test"))
        votes = stored.get("votes")
        votes = None if votes is None else np.where(votes < 0, np.nan, votes)
        return NoisySet(X, stored["y_noisy"], stored["y_gold"], X_test, stored["y_test"], votes)
