"""What unlabelled rows add to a few labelled ones, against scikit-learn's self-training.

Run it with `python -m benchmarks unlabelled DATA_FOLDER`, after installing the `bench` group.
Figures are accuracy on held-out rows in percent, over random draws of the labelled rows.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from quasisecant import Trainer, TransductiveTrainer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import SelfTrainingClassifier
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from benchmarks.markdown import table
from benchmarks.timing import hardware

# scikit-learn's default, and weaker penalties under which more rows pass its threshold.
PEER_CS = 1, 10, 100
# Each way to vectorise the reviews, and λ.
WORDS_AND_PAIRS = {"ngram_range": (1, 2), "min_df": 2}
REVIEWS = {
    "imdb": (WORDS_AND_PAIRS | {"stop_words": "english", "sublinear_tf": True}, 1e-4),
    "imdb_stronger_lam": (WORDS_AND_PAIRS | {"stop_words": "english", "sublinear_tf": True}, 1e-3),
    "imdb_single_words": ({"min_df": 5}, 1e-4),
    "imdb_content_words": ({"min_df": 5, "stop_words": "english", "sublinear_tf": True}, 1e-4),
    "imdb_raw_counts": (WORDS_AND_PAIRS, 1e-4),
}
# Each set's file, the labelled rows of one draw, and λ.
EMBEDDINGS = {
    "agnews": ("noisy/agnews", 40, 1e-3),
    "polarity": ("noisy/polarity", 40, 1e-3),
    "youtube": ("noisy/youtube", 40, 1e-3),
    "labelme": ("noisy/labelme", 40, 1e-3),
    "trec": ("noisy/trec", 200, 1e-3),
    "banking77": ("intents/banking77", 385, "auto"),
}


class Task(NamedTuple):
    X: Any
    y: NDArray[np.intp]
    X_test: Any
    y_test: NDArray[np.intp]
    labelled: int
    lam: float | str


def tasks(folder: Path, names: list[str]) -> Iterator[tuple[str, Task]]:
    for name in names:
        if name in REVIEWS:
            (options, lam), reviews = REVIEWS[name], workloads.imdb_reviews(10_000)
            texts, y = reviews["text"], (reviews["label"] > 0).to_numpy(np.intp)
            words = TfidfVectorizer(**options).fit(texts[:6000])
            X = words.transform(texts)
            yield name, Task(X[:6000], y[:6000], X[6000:], y[6000:], 200, lam)
            continue
        stem, labelled, lam = EMBEDDINGS[name]
        with np.load(folder / f"{stem}.npz") as stored:
            X, X_test = (stored[part].astype(np.float32) for part in ("X_train", "X_test"))
            y = stored["y_gold"].astype(np.intp)
            yield name, Task(X, y, X_test, stored["y_test"], labelled, lam)


def one_draw(task: Task, seed: int) -> list[float]:
    """Accuracies, and then the seconds of our fit and of the peer's at its middle C."""
    known = np.random.default_rng(seed).permutation(len(task.y))[: task.labelled]
    gaps = np.full(len(task.y), -1)
    gaps[known] = task.y[known]

    def run(model: Any, X: Any, y: NDArray[np.intp]) -> tuple[float, float]:
        start = perf_counter()
        model.fit(X, y)
        seconds = perf_counter() - start
        return 100 * float(np.mean(model.predict(task.X_test) == task.y_test)), seconds

    alone = run(Trainer(lam=task.lam), task.X[known], task.y[known])[0]
    model = TransductiveTrainer(lam=task.lam, unlabeled_weight=0.3, missing_label=-1)
    ours, seconds = run(model, task.X, gaps)
    with threadpool_limits(1, "blas"):  # Its small products are slower on two threads.
        peers = [
            run(SelfTrainingClassifier(LogisticRegression(C=C, max_iter=1000)), task.X, gaps)
            for C in PEER_CS
        ]
    return [alone, ours, ours - alone, *(score for score, _ in peers), seconds, peers[1][1]]


def main() -> None:
    names = [*REVIEWS, *EMBEDDINGS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds intents/ and noisy/")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print(hardware(), flush=True)
    rows = {
        name: np.array([one_draw(task, seed) for seed in range(args.seeds)])
        for name, task in tasks(args.folder, args.only)
    }
    peers = [f"Self-training, C = {C}" for C in PEER_CS]
    columns = ["Labelled alone", "`TransductiveTrainer`", "Gain", *peers, "s", "Self-training, s"]
    table("Unlabelled rows", columns, rows)


if __name__ == "__main__":
    main()
