"""The peers of `Relabeler`, and each set's figures under each kind of knowledge."""

from typing import Any

import numpy as np
from cleanlab.classification import CleanLearning
from numpy.typing import NDArray
from quasisecant import Relabeler, Trainer, TrainerCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

from benchmarks.real_noise.sets import NoisySet

Figures = dict[str, float]
VERIFIED, DRAWS = 100, 3


def _scaled(data: NoisySet) -> NoisySet:
    """The peers get a table standardised. `Relabeler` gets it raw."""
    if np.linalg.norm(data.X, axis=1).std() < 0.01:
        return data
    scaler = StandardScaler().fit(data.X)
    return data._replace(X=scaler.transform(data.X), X_test=scaler.transform(data.X_test))


def _logistic(data: NoisySet, y: Any) -> TrainerCV:
    return TrainerCV("logistic", scoring="neg_log_loss").fit(data.X, y)


def _ours(data: NoisySet, rows: NDArray[np.intp] | None = None, seed: int = 0) -> Relabeler:
    verified = None if rows is None else data.verified(rows)
    return Relabeler(random_state=seed).fit(data.X, data.y, verified=verified)


def _precision(data: NoisySet, suspicion: Any) -> float:
    return 100 * average_precision_score(data.y != data.gold, suspicion)


def _mean(draws: list[Figures]) -> Figures:
    return {name: float(np.mean([each[name] for each in draws])) for name in draws[0]}


def labels(data: NoisySet) -> Figures:
    """From one label a row, noisy or gold. AP is the average precision on the wrong labels."""
    scaled, ours = _scaled(data), _ours(data)
    logistic = _logistic(scaled, data.y)
    inner = LogisticRegression(C=1 / (2 * logistic.lam_ * len(data.y)), max_iter=1000)
    cleanlab = CleanLearning(inner, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    return {
        "wrong": 100 * np.mean(data.y != data.gold),
        "logistic": scaled.accuracy(logistic),
        "ramp": scaled.accuracy(TrainerCV("ramp").fit(scaled.X, data.y)),
        "cleanlab": scaled.accuracy(cleanlab.fit(scaled.X, data.y)),
        "Relabeler": data.accuracy(ours),
        "logistic on gold": scaled.accuracy(_logistic(scaled, data.gold)),
        "logistic AP": _precision(data, logistic.suspicion_),
        "Relabeler AP": _precision(data, ours.suspicion_),
    }


def verified(data: NoisySet) -> Figures:
    """With 100 verified rows. The peer gets the same rows, corrected and weighted up."""
    scaled, noise_rate = _scaled(data), np.mean(data.y != data.gold)
    lam = _logistic(scaled, data.y).lam_

    def draw(seed: int) -> Figures:
        rows = _ours(data, None, seed).to_verify(VERIFIED)
        y, weights = data.y.copy(), np.ones(len(data.y))
        y[rows], weights[rows] = data.gold[rows], max(1, len(y) / VERIFIED / 2)
        upweighted, ours = (
            Trainer("logistic", lam).fit(scaled.X, y, weights),
            _ours(data, rows, seed),
        )
        return {
            "logistic verified": scaled.accuracy(upweighted),
            "Relabeler verified": data.accuracy(ours),
            "noise rate error": 100 * abs(ours.noise_rate_ - noise_rate),
            "accuracy error": abs(100 * ours.accuracy_ - data.accuracy(ours)),
        }

    most_suspect = np.argsort(-_ours(data).suspicion_)[:VERIFIED]
    means = _mean([draw(seed) for seed in range(DRAWS)])
    return means | {"Relabeler most suspect": data.accuracy(_ours(data, most_suspect))}


def votes(data: NoisySet) -> Figures:
    """From all votes. The peer has the rows with a vote, and their ties are broken at random."""
    scaled, ours = _scaled(data), Relabeler().fit(data.X, votes=data.votes)
    counts = np.column_stack([(data.votes == label).sum(axis=1) for label in ours.classes_])
    majority = (counts + np.random.default_rng(0).random(counts.shape)).argmax(axis=1)
    voted = counts.any(axis=1)
    logistic = _logistic(scaled._replace(X=scaled.X[voted]), ours.classes_[majority[voted]])
    return {"logistic votes": scaled.accuracy(logistic), "Relabeler votes": data.accuracy(ours)}
