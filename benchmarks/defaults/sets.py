"""All the public tables, texts and embeddings, in three scalings."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

from benchmarks.datasets import tables
from benchmarks.datasets.tables import Split, Table

RAW, STANDARDISED, UNIT_RANGE = SCALINGS = "raw", "standardised", "scaled to [0, 1]"
PARQUET = {
    **{name: f"tables/{name}.parquet" for name in ("shoppers", "covertype")},
    **{name: f"large/{name}.parquet" for name in ("flights", "kdd99", "hotels", "readmission")},
}
ID_COLUMNS = ["Id", "encounter_id", "patient_nbr"]
SVMLIGHT = "heart_scale", "a1a", "a9a.gz"
GENES = "colon", "leukemia", "prostate"
TEXTS = "agnews", "polarity", "semeval_llm", "trec", "banking77"
# The rarer levels of a category share one column.
MOST_LEVELS = 30
# A large table's rarer classes are left out, since a sample of it would hardly have them.
FEWEST_IN_CLASS = 40
MOST_TEST_ROWS = 10_000


class Case(NamedTuple):
    name: str
    kind: str
    scaling: str
    data: Split


def cases(folder: Path, rows: int, labels: str, scalings: Sequence[str]) -> Iterator[Case]:
    """Each set in each of the `scalings`, with at most this many training rows.

    Where a set has both, the training `labels` are "noisy" or "gold". Test labels are gold.
    """
    for kind, loaders in _loaders(folder, rows, labels).items():
        for name, load in loaders.items():
            data = load()
            yield from (Case(name, kind, how, _scaled(data, how)) for how in scalings)


def _loaders(folder: Path, rows: int, labels: str) -> dict[str, dict[str, Callable[[], Split]]]:
    def of_table(load: Callable[[Path, str], Table], name: str) -> Split:
        return _split(*load(folder, name), rows)

    readers = {
        **dict.fromkeys(tables.FILES, tables.load),
        **dict.fromkeys(PARQUET, partial(_parquet, rows=rows + MOST_TEST_ROWS)),
        **dict.fromkeys(SVMLIGHT, _svmlight),
        **dict.fromkeys(GENES, _genes),
    }
    stored = {path.stem: path for path in sorted(folder.glob("noisy/*.npz"))}
    stored["banking77"] = folder / "intents" / "banking77.npz"
    arrays = {name: partial(_stored, path, rows, labels) for name, path in stored.items()}
    return {
        "tables": {name: partial(of_table, load, name) for name, load in readers.items()}
        | {name: arrays.pop(name) for name in ("music", "jira_defects")},
        "embeddings": dict(arrays),
        "texts": {
            f"{name} as words": partial(_tfidf, stored[name], rows, labels) for name in TEXTS
        },
    }


def _split(X: Any, y: tables.Labels, rows: int) -> Split:
    is_common = np.bincount(y)[y] >= FEWEST_IN_CLASS if len(y) > rows else np.ones(len(y), bool)
    data = tables.split(X[is_common], np.unique(y[is_common], return_inverse=True)[1], 0, rows)
    return data._replace(X_test=data.X_test[:MOST_TEST_ROWS], y_test=data.y_test[:MOST_TEST_ROWS])


def _parquet(folder: Path, name: str, rows: int) -> Table:
    """Numbers as they are, with medians in their gaps, and a 0/1 column for each level."""
    frame = pd.read_parquet(folder / PARQUET[name]).drop(columns=ID_COLUMNS, errors="ignore")
    frame = frame.sample(min(rows, len(frame)), random_state=0)
    labels = frame.pop("target")
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(max_categories=MOST_LEVELS, sparse_output=False),
    )
    words = dict.fromkeys(frame.select_dtypes(exclude="number"), str)
    return encoder.fit_transform(frame.astype(words)), np.unique(labels, return_inverse=True)[1]


def _svmlight(folder: Path, name: str) -> Table:
    X, y = load_svmlight_file(str(folder / "svmlight" / name))
    return X.toarray(), (y > 0).astype(np.intp)


def _genes(folder: Path, name: str) -> Table:
    with np.load(folder / "wide" / f"{name}.npz") as arrays:
        return arrays["X"].astype(float), np.unique(arrays["y"], return_inverse=True)[1]


def _stored(path: Path, rows: int, labels: str, features: tuple[Any, Any] | None = None) -> Split:
    with np.load(path) as arrays:
        y = arrays.get(f"y_{labels}", arrays["y_gold"]).astype(np.intp)
        X, X_test = features or (arrays[part].astype(np.float32) for part in ("X_train", "X_test"))
        chosen = np.random.default_rng(0).permutation(len(y))[:rows]
        return Split(X[chosen], y[chosen], X_test, arrays["y_test"].astype(np.intp))


def _tfidf(path: Path, rows: int, labels: str) -> Split:
    train, test = (pd.read_csv(path.with_suffix(f".{x}.csv.gz"))["text"] for x in ("train", "test"))
    words = TfidfVectorizer().fit(train)
    return _stored(path, rows, labels, (words.transform(train), words.transform(test)))


def _scaled(data: Split, how: str) -> Split:
    """Sparse rows keep their zeros."""
    if how == RAW:
        return data
    is_sparse = sparse.issparse(data.X)
    if how == STANDARDISED:
        scaler = StandardScaler(with_mean=not is_sparse)
    else:
        scaler = MaxAbsScaler() if is_sparse else MinMaxScaler()
    return data._replace(X=scaler.fit_transform(data.X), X_test=scaler.transform(data.X_test))
