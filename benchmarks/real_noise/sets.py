"""The public sets whose labels came from crowds, rules and language models."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.tables import Labels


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

    def random_rows(self, count: int, seed: int) -> NDArray[np.intp]:
        return np.random.default_rng(seed).permutation(len(self.y))[:count]

    def accuracy(self, model: Any) -> float:
        return 100 * float(np.mean(model.predict(self.X_test) == self.y_test))


def names(folder: Path, suffix: str = ".npz") -> list[str]:
    return sorted(path.name.removesuffix(suffix) for path in (folder / "noisy").glob(f"*{suffix}"))


def load(folder: Path, name: str) -> NoisySet:
    with np.load(folder / "noisy" / f"{name}.npz") as stored:
        X, X_test = (stored[part].astype(np.float32) for part in ("X_train", "X_test"))
        votes = stored.get("votes")
        votes = None if votes is None else np.where(votes < 0, np.nan, votes)
        return NoisySet(X, stored["y_noisy"], stored["y_gold"], X_test, stored["y_test"], votes)


def load_tfidf(folder: Path, name: str) -> NoisySet:
    """A set that also comes as text, in words and pairs of words."""
    train, test = (pd.read_csv(folder / "noisy" / f"{name}.{x}.csv.gz") for x in ("train", "test"))
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(train["text"])
    X, X_test = (words.transform(part["text"]) for part in (train, test))
    return load(folder, name)._replace(X=X, X_test=X_test)
