"""The peers of `Relabeler`, and each set's figures under each kind of knowledge."""

import warnings
from typing import Any

import numpy as np
from cleanlab.classification import CleanLearning
from numpy.typing import NDArray
from quasisecant import Relabeler, Trainer, TrainerCV
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

from benchmarks.real_noise.sets import NoisySet

Figures = dict[str, float]
VERIFIED = 100


def _scaled(data: NoisySet) -> NoisySet:
    """The peers get a table standardised. `Relabeler` gets it raw."""
    if sparse.issparse(data.X) or np.linalg.norm(data.X, axis=1).std() < 0.01:
        return data
    scaler = StandardScaler().fit(data.X)
    return data._replace(X=scaler.transform(data.X), X_test=scaler.transform(data.X_test))


def _logistic(data: NoisySet, y: Any) -> TrainerCV:
    with warnings.catch_warnings(action="ignore"):  # Of classes with fewer rows than folds.
        return TrainerCV("logistic", scoring="neg_log_loss", n_jobs=1).fit(data.X, y)


def _ours(data: NoisySet, rows: NDArray[np.intp] | None = None, seed: int = 0) -> Relabeler:
    verified = None if rows is None else data.verified(rows)
    return Relabeler(n_jobs=1, random_state=seed).fit(data.X, data.y, verified=verified)


def _precision(data: NoisySet, suspicion: Any, without: Any = ()) -> float:
    wrong, suspicion = (np.delete(each, without) for each in (data.y != data.gold, suspicion))
    return 100 * average_precision_score(wrong, suspicion)


def _mean(draws: list[Figures]) -> Figures:
    return {name: float(np.mean([each[name] for each in draws])) for name in draws[0]}


def labels(data: NoisySet, draws: int) -> Figures:
    """From one label a row, noisy or gold."""
    scaled, ours = _scaled(data), _ours(data)
    logistic = _logistic(scaled, data.y)
    inner = LogisticRegression(C=1 / (2 * logistic.lam_ * len(data.y)), max_iter=1000)
    cleanlab = CleanLearning(inner, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    with warnings.catch_warnings(action="ignore"):
        cleanlab.fit(scaled.X, data.y)
    return {
        "Logistic": scaled.accuracy(logistic),
        "cleanlab": scaled.accuracy(cleanlab),
        "Ours": data.accuracy(ours),
        "Gold: logistic": scaled.accuracy(_logistic(scaled, data.gold)),
        "Gold: ours": data.accuracy(_ours(data._replace(y=data.gold))),
        "AP: logistic": _precision(data, logistic.suspicion_),
        "AP: ours": _precision(data, ours.suspicion_),
        "Wrong": 100 * np.mean(data.y != data.gold),
        "Estimated": 100 * ours.noise_rate_,
    }


def verified(data: NoisySet, draws: int) -> Figures:
    """With 100 random verified rows, and how good the estimates are."""
    scaled, noise_rate = _scaled(data), np.mean(data.y != data.gold)
    logistic = _logistic(scaled, data.y)

    def draw(seed: int) -> Figures:
        rows = data.random_rows(VERIFIED, seed)
        y, weights = data.y.copy(), np.ones(len(data.y))
        y[rows], weights[rows] = data.gold[rows], max(1, len(y) / VERIFIED / 2)
        upweighted = Trainer("logistic", logistic.lam_, n_jobs=1).fit(scaled.X, y, weights)
        ours = _ours(data, rows, seed)
        accuracy, intervals = data.accuracy(ours), ours.intervals_

        def covers(name: str, truth: float) -> float:
            return 100.0 * (intervals[name][0] <= truth <= intervals[name][1])

        return {
            "Logistic": scaled.accuracy(logistic),
            "Upweighted": scaled.accuracy(upweighted),
            "Ours": accuracy,
            "AP on the rest": _precision(data, ours.suspicion_, rows),
            "Noise rate: error": 100 * abs(ours.noise_rate_ - noise_rate),
            "Noise rate: covered": covers("noise_rate", noise_rate),
            "Accuracy: error": abs(100 * ours.accuracy_ - accuracy),
            "Accuracy: covered": covers("accuracy", accuracy / 100),
        }

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return _mean([draw(seed) for seed in range(draws)])


def choices(data: NoisySet, draws: int) -> Figures:
    """With other numbers and choices of verified rows."""

    def draw(seed: int) -> Figures:
        first = _ours(data, None, seed)
        rows = first.to_verify(VERIFIED // 2)
        rows = np.concatenate([rows, _ours(data, rows, seed).to_verify(VERIFIED // 2)])
        chosen = {
            "30 random": data.random_rows(30, seed),
            "300 random": data.random_rows(300, seed),
            "100 by `to_verify`": rows,
            "100 most suspect": np.argsort(-first.suspicion_)[:VERIFIED],
        }
        return {name: data.accuracy(_ours(data, each, seed)) for name, each in chosen.items()}

    return _mean([draw(seed) for seed in range(draws)])


def votes(data: NoisySet, draws: int) -> Figures:
    """From all votes. The peer has the rows with a vote, and their ties are broken at random."""
    scaled, ours = _scaled(data), Relabeler(n_jobs=1).fit(data.X, votes=data.votes)
    counts = np.column_stack([(data.votes == each).sum(axis=1) for each in ours.classes_])
    majority = ours.classes_[
        (counts + np.random.default_rng(0).random(counts.shape)).argmax(axis=1)
    ]
    voted = counts.any(axis=1)
    logistic = _logistic(scaled._replace(X=scaled.X[voted]), majority[voted])
    return {"Logistic on the majority": scaled.accuracy(logistic), "Ours": data.accuracy(ours)}


def texts(data: NoisySet, draws: int) -> Figures:
    helped = [_ours(data, data.random_rows(VERIFIED, seed), seed) for seed in range(draws)]
    return {
        "Logistic": data.accuracy(_logistic(data, data.y)),
        "Ours": data.accuracy(_ours(data)),
        "Ours, 100 verified": float(np.mean([data.accuracy(model) for model in helped])),
    }
