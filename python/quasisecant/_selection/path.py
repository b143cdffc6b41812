"""The regularisation path: one loss on one fold, each λ started from the last."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core, _loss
from quasisecant._fitting.fit import Fit, fit
from quasisecant._fitting.model import LinearModel, winners
from quasisecant._fitting.progress import Report
from quasisecant._fitting.settings import Settings
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._labels.targets import Targets
from quasisecant._labels.weights import Weights
from quasisecant._selection.folds import Fold, scoring_weights

# A sample's optimum is off by about unknowns / rows. Many rows are solved to this share of that.
_PRECISION = 0.1


@dataclass(frozen=True)
class Trial:
    """One loss and one λ, fitted on one fold."""

    loss: _loss.LossLike
    lam: float
    fit: Fit
    fit_time: float
    held_out: NDArray[np.float64]
    """The model's scores on the fold's test rows."""
    train_score: float
    test_score: float


def has_many_rows(data: TrainingSet) -> bool:
    """Whether the minimum found at one λ leads to the next, and a rough fit scores as an exact."""
    return data.weighted_rows >= _core.race_rows(data.layout.unknowns)


def follow(
    data: TrainingSet,
    fold: Fold,
    base: Settings,
    lams: Sequence[float],
    threads: Callable[[], int],
    report: Report,
) -> Iterator[Trial]:
    """A trial for each distinct λ. No model of another fold is used: it has seen the test rows."""
    training = data.restricted(fold.train)
    convex, many = _loss.get(base.loss).convex, has_many_rows(training)
    tol = base.tol
    if many:
        tol = max(tol, _PRECISION * training.layout.unknowns / training.weighted_rows)
    weights = scoring_weights(data, base.class_weight)
    earlier: list[Trial] = []
    # A bounded loss goes from weak penalties to strong ones. The other way it would begin at
    # the constant classifier, which is a local minimum for every λ.
    for lam in sorted(set(lams), reverse=convex):
        began = perf_counter()
        settings = replace(base, lam=lam, tol=tol, threads=threads())
        fitted = fit(training, settings, _extrapolated(earlier, lam), report)
        seconds = perf_counter() - began
        scores = data.scores(fitted.model, settings.threads)
        correct = _correct(scores, data.targets)
        accuracies = (_mean(correct, weights, rows) for rows in fold)
        trial = Trial(base.loss, lam, fitted, seconds, scores[fold.test], *accuracies)
        if convex or many:
            earlier.append(trial)
        yield trial


def _extrapolated(path: Sequence[Trial], lam: float) -> LinearModel | None:
    """A start for the next λ: the last model, turned and scaled further as the last step did."""
    if len(path) < 2:
        return path[0].fit.model if path else None
    before, last = (trial.fit.model for trial in path[-2:])
    lam_before, lam_last = (trial.lam for trial in path[-2:])
    norm_before, norm_last = (float(np.linalg.norm(model.coef)) for model in (before, last))
    if not min(norm_before, norm_last, lam_before, lam_last, lam) > 0:
        return last
    step, ratio = lam_last / lam_before, norm_last / norm_before
    # The line is followed no farther than it was measured, and no norm changes faster than λ.
    distance = min(1.0, np.log(lam / lam_last) / np.log(step))
    growth = np.clip(ratio, min(step, 1 / step), max(step, 1 / step))

    def extend(old: NDArray[np.float64], new: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray((new + distance * (new - old * ratio)) * growth**distance)

    return replace(
        last,
        coef=extend(before.coef, last.coef),
        intercept=extend(before.intercept, last.intercept),
    )


def _correct(scores: NDArray[np.float64], targets: Targets) -> NDArray[np.bool_]:
    if targets.multilabel:
        return np.asarray(((scores > 0) == targets.codes).all(axis=1))
    return np.asarray(winners(scores) == targets.codes)


def _mean(correct: NDArray[np.bool_], weights: Weights, rows: NDArray[np.intp]) -> float:
    return float(np.average(correct[rows], weights=None if weights is None else weights[rows]))
