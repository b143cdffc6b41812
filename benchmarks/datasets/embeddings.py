"""The problems of many classes that the benchmarks fit: each is (X, labels from 0, λ)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.datasets import workloads

Problem = tuple[Any, NDArray[np.intp], float]

LAM = 1e-5
REDRAWN = 0.2
# The distance of a class's centre from the origin, in standard deviations within a class.
SEPARATION = 4.0


def generated(rows: int, columns: int, classes: int) -> Problem:
    """Float32 rows of unit length around overlapping centres. Variances fall as 1/k along random
    directions, and a fifth of the labels is redrawn."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((classes, columns)) * SEPARATION / np.sqrt(columns)
    directions = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    mixing = (directions / np.sqrt(np.arange(1, columns + 1))).T.astype(np.float32)
    y, X = rng.integers(classes, size=rows), np.empty((rows, columns), np.float32)
    for start in range(0, rows, workloads.BLOCK):
        block, labels = (array[start : start + workloads.BLOCK] for array in (X, y))
        points = rng.standard_normal(block.shape, np.float32) + centres[labels].astype(np.float32)
        np.matmul(points, mixing, out=block)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return X, np.where(rng.random(rows) < REDRAWN, rng.integers(classes, size=rows), y), LAM


def banking77(folder: Path) -> Problem:
    """Sentence embeddings of 10,003 questions in 77 classes, as float32."""
    data = np.load(folder / "intents" / "banking77.npz")
    return data["X_train"].astype(np.float32), data["y_gold"].astype(np.intp), LAM


def banking77_tfidf(folder: Path) -> Problem:
    """The same questions as TF-IDF of words and word pairs."""
    texts = pd.read_csv(folder / "intents" / "banking77.train.csv.gz")["text"]
    return TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts), banking77(folder)[1], 1e-6


def fashion(rows: int = 20_000) -> Problem:
    """Fashion-MNIST in its ten classes, as float32 between 0 and 1."""
    pixels, classes = workloads.fashion_mnist(rows)
    return (pixels / 255).astype(np.float32), classes.astype(np.intp), 1e-3
