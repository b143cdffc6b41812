"""`lam="auto"` against the λ that is best on the test rows, or against a searched one.

Run it with `python -m benchmarks auto_lam DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from quasisecant import Trainer, TrainerCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold

from benchmarks import tables
from benchmarks.markdown import table, verdict
from benchmarks.tables import Split

LOSSES = ("ramp", "logistic")
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
EMBEDDED = [
    *("agnews", "babe_llm", "bug_reports", "cifar10n", "hausa", "labelme", "polarity"),
    *("semeval", "semeval_llm", "trec", "weather", "yoruba", "youtube"),
]
TEXTS = ["agnews", "polarity", "semeval_llm", "trec"]
UNSCALED = ["diabetes", "australian", "adult", "wine", "breast_cancer"]
# Enough to settle an accuracy, and it keeps the run short.
MOST_ROWS, TOL = 4000, 1e-3
# The other values of λ, as multiples of the automatic one.
FACTORS = (1 / 30, 1 / 10, 1 / 3, 3, 10, 30)
# The mean loss of accuracy, in points, that is allowed.
ALLOWED = 1.5


def public_table(folder: Path, name: str) -> Split:
    return unscaled_table(folder, name).standardised()


def unscaled_table(folder: Path, name: str) -> Split:
    return tables.split(*tables.load(folder, name), seed=0)


def stored(folder: Path, name: str) -> Split:
    """A set of arrays, with its noisy training labels if it has any."""
    arrays = np.load(folder / f"{name}.npz")
    y = arrays["y_noisy" if "y_noisy" in arrays else "y_gold"]
    return Split(arrays["X_train"], y, arrays["X_test"], arrays["y_test"])


def tfidf(folder: Path, name: str) -> Split:
    """The same rows and labels, from their words."""
    train, test = (pd.read_csv(folder / f"{name}.{part}.csv.gz") for part in ("train", "test"))
    words = TfidfVectorizer(min_df=2, sublinear_tf=True)
    X = words.fit_transform(train["text"])
    return stored(folder, name)._replace(X=X, X_test=words.transform(test["text"]))


def many_classes(classes: int = 150, rows: int = 6000, columns: int = 384) -> Split:
    """Generated rows of unit length, whose variances fall as 1/k."""
    rng = np.random.default_rng(0)
    y = np.arange(2 * rows) % classes
    X = 0.5 * rng.standard_normal((classes, columns))[y] + rng.standard_normal((2 * rows, columns))
    X /= np.sqrt(np.arange(1, columns + 1))
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def sets(folder: Path) -> dict[str, dict[str, Callable[[], Split]]]:
    """By kind and then by name, a function that loads the set."""
    noisy, names = folder / "noisy", [*tables.BINARY, *tables.MULTICLASS, "mammography"]
    return {
        "tables": {
            **{name: partial(public_table, folder, name) for name in names},
            "music": partial(tables.music, folder, "crowd"),
            "jira_defects": lambda: stored(noisy, "jira_defects").standardised(),
        },
        "unscaled": {name: partial(unscaled_table, folder, name) for name in UNSCALED},
        "embeddings": {name: partial(stored, noisy, name) for name in EMBEDDED},
        "texts": {name: partial(tfidf, noisy, name) for name in TEXTS},
        "classes": {
            "banking77": partial(stored, folder / "intents", "banking77"),
            "generated, 150 classes": many_classes,
        },
    }


def accuracies(data: Split, loss: str, search: bool) -> tuple[float, float]:
    """The test accuracy in percent at "auto", and at the λ that it is held against."""
    rows = np.random.default_rng(0).permutation(len(data.y))[:MOST_ROWS]

    def accuracy(model: Trainer | TrainerCV) -> float:
        return 100 * model.fit(data.X[rows], data.y[rows]).score(data.X_test, data.y_test)

    auto = Trainer(loss, "auto", tol=TOL)
    own = accuracy(auto)
    if search:
        return own, accuracy(TrainerCV(loss, cv=FOLDS, tol=TOL))
    return own, max(own, *(accuracy(Trainer(loss, by * auto.lam_, tol=TOL)) for by in FACTORS))


def main() -> None:
    kinds = list(sets(Path()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--search", action="store_true", help="compare with TrainerCV instead")
    args = parser.parse_args()
    # A rare class is often never predicted, and the accuracy shows a true collapse.
    warnings.simplefilter("ignore")
    other = "searched" if args.search else "best"
    columns = [f"`{loss}`, {how}" for loss in LOSSES for how in ("auto", other)]
    everything = []
    for kind in args.only:
        rows = {}
        for name, load in sets(args.folder)[kind].items():
            data = load()
            rows[name] = np.hstack([accuracies(data, loss, args.search) for loss in LOSSES])[None]
        means = np.concatenate(list(rows.values())).mean(axis=0, keepdims=True)
        table(f"Test accuracy in percent: {kind}", columns, rows | {"mean": means})
        everything += rows.values()
    scores = np.concatenate(everything)
    for loss, leads in zip(LOSSES, (scores[:, ::2] - scores[:, 1::2]).T, strict=True):
        claim = f"`{loss}` is within {ALLOWED} points on average (at worst {leads.min():+.1f})"
        verdict(claim, leads.mean(), leads.mean() >= -ALLOWED)


if __name__ == "__main__":
    main()
