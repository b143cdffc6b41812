"""Fitting every candidate of a search on every fold."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from threading import Event
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from quasisecant import losses
from quasisecant._grid import LossLike
from quasisecant._linear import winners
from quasisecant._progress import Report
from quasisecant._targets import Targets, TrainingSet, Weights, with_class_weights
from quasisecant._threads import thread_count
from quasisecant._trainer import Trainer

# From this many rows, and this many for each unknown, the minimum that a search over starts finds
# at one λ leads to that at the next, and a rough fit scores as an exact one does.
_MANY_ROWS, _MANY_ROWS_PER_UNKNOWN = 10_000, 50
# A sample's optimum is off by about unknowns / rows. Many rows are solved to this share of that.
_PRECISION = 0.1


class Fold(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]


class Tested(NamedTuple):
    """The labels and weights of all test rows, fold after fold."""

    codes: NDArray[np.uint32]
    weights: Weights


@dataclass
class Trial:
    """One loss and one λ, fitted on one fold."""

    model: Trainer
    fit_time: float
    held_out: NDArray[np.float64]
    """The model's scores on the fold's test rows."""
    train_score: float
    test_score: float


def split(cv: Any, X: Any, targets: Targets, groups: Any) -> list[Fold]:
    """scikit-learn's folds for `cv`, except that a number of folds keeps groups whole."""
    if groups is not None and isinstance(cv, Integral):
        cv = (GroupKFold if targets.multilabel else StratifiedGroupKFold)(cv)
    labels, rows = targets.labels, np.arange(X.shape[0])
    pairs = check_cv(cv, labels, classifier=True).split(X, labels, groups)
    folds = []
    for number, (train, test) in enumerate(pairs):
        if not (len(train) and len(test)):
            raise ValueError(f"fold {number} of cv has no training rows or no test rows")
        folds.append(Fold(rows[train], rows[test]))
    if not folds:
        raise ValueError("cv gives no folds; a generator of them can be used only once")
    return folds


def has_many_rows(data: TrainingSet) -> bool:
    rows, unknowns = _size(data)
    return rows >= max(_MANY_ROWS, _MANY_ROWS_PER_UNKNOWN * unknowns)


def _size(data: TrainingSet) -> tuple[int, int]:
    rows = data.X.shape[0] if data.weights is None else np.count_nonzero(data.weights)
    classes = len(data.targets.classes)
    scores = 1 if classes == 2 or data.targets.multilabel else classes
    return int(rows), scores * (data.X.shape[1] + 1)


def scoring_weights(data: TrainingSet, class_weight: Any) -> Weights:
    """The rows' weights in a fit. Multilabel class weights differ by label, and are left out."""
    if data.targets.multilabel:
        return data.weights
    return with_class_weights(data.weights, class_weight, data.targets)


def tested(data: TrainingSet, folds: Sequence[Fold], class_weight: Any) -> Tested:
    """The test rows as the calibration sees them.

    A row whose class its fold never trained on gets no weight. Its scores are hopeless by
    construction, and one stray label would flatten every probability.
    """
    weights, codes = scoring_weights(data, class_weight), data.targets.codes
    rows = np.concatenate([fold.test for fold in folds])
    plain = Tested(codes[rows], None if weights is None else weights[rows])
    if data.targets.multilabel or len(data.targets.classes) == 2:
        return plain
    known = [np.isin(codes[test], codes[_weighted(train, weights)]) for train, test in folds]
    kept = np.where(np.concatenate(known), 1.0 if plain.weights is None else plain.weights, 0.0)
    return plain._replace(weights=kept) if kept.any() else plain


def _weighted(rows: NDArray[np.intp], weights: Weights) -> NDArray[np.intp]:
    return rows if weights is None else rows[weights[rows] > 0]


def run(
    base: Trainer,
    loss_list: Sequence[LossLike],
    lams: Sequence[float],
    data: TrainingSet,
    folds: Sequence[Fold],
    advance: Callable[[], None],
) -> list[list[Trial]]:
    """For each loss and then each λ, one trial a fold. The folds share out the threads."""
    for number, fold in enumerate(folds):
        require_classes(data, fold, number, base.class_weight)
    paths = [(loss, number) for loss in loss_list for number in range(len(folds))]
    threads = thread_count(base.n_jobs)
    workers, cancelled = min(threads, len(paths)), Event()
    finished: list[int] = []

    # Only the main thread hears of Ctrl-C, so the others look for its word whenever they report.
    def report(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    def share() -> int:
        """The threads for one fit. The last paths take over those of the paths that have ended."""
        return -(-threads // min(workers, len(paths) - len(finished)))

    def follow(loss: LossLike, number: int) -> list[Trial]:
        trainer, trials = copy(base).set_params(loss=loss, n_jobs=share()), {}
        for trial in _path(trainer, lams, data, folds[number], report):
            trials[trial.model.lam], trainer.n_jobs = trial, share()
            advance()
        finished.append(number)
        return [copy(trials[lam]) for lam in lams]

    with ThreadPoolExecutor(workers) as pool:
        try:
            done = list(pool.map(follow, *zip(*paths, strict=True)))
        finally:
            cancelled.set()
    by_loss = [done[i : i + len(folds)] for i in range(0, len(done), len(folds))]
    return [list(trials) for of_loss in by_loss for trials in zip(*of_loss, strict=True)]


def require_classes(data: TrainingSet, fold: Fold, number: int, class_weight: Any = None) -> None:
    weights = scoring_weights(data, class_weight)
    train, test = (_weighted(rows, weights) for rows in fold)
    codes = data.targets.codes[train]
    if not len(train) or (codes == codes[0]).all(axis=0).any():
        raise ValueError(
            f"fold {number} of cv trains on one class only; use fewer folds, or stratified ones"
        )
    if not len(test):
        raise ValueError(f"the test rows of fold {number} of cv all have weight 0")


def _path(
    base: Trainer,
    lams: Sequence[float],
    data: TrainingSet,
    fold: Fold,
    report: Report,
) -> Iterator[Trial]:
    """One loss on one fold. No model of another fold is used: it has seen the test rows."""
    training = data.restricted(fold.train)
    convex, many = losses.get(base.loss).convex, has_many_rows(training)
    if many:
        rows, unknowns = _size(training)
        base.tol = max(base.tol, _PRECISION * unknowns / rows)
    weights = scoring_weights(data, base.class_weight)
    behind: list[Trainer] = []
    # A bounded loss goes from weak penalties to strong ones. The other way it would begin at
    # the constant classifier, which is a local minimum for every λ.
    for lam in sorted(set(lams), reverse=convex):
        began = perf_counter()
        model = copy(base)
        model.lam = lam
        model._train(training, _ahead(behind, lam), report)
        seconds = perf_counter() - began
        if convex or many:
            behind.append(model)
        scores = model._scores(data.X)
        right = _right(scores, data.targets)
        accuracies = (_mean(right, weights, rows) for rows in fold)
        yield Trial(model, seconds, scores[fold.test], *accuracies)


def _ahead(path: Sequence[Trainer], lam: float) -> NDArray[np.float64] | None:
    """A start for the next λ: the last model, turned and scaled further as the last step did."""
    if len(path) < 2:
        return path[0]._model() if path else None
    before, last = path[-2:]
    lengths = [float(np.linalg.norm(each.coef_)) for each in (before, last)]
    if not min(*lengths, before.lam, last.lam, lam) > 0:
        return last._model()
    step = last.lam / before.lam
    # The line is followed no farther than it was measured, and no length changes faster than λ.
    reach = min(1.0, np.log(lam / last.lam) / np.log(step))
    growth = np.clip(lengths[1] / lengths[0], min(step, 1 / step), max(step, 1 / step))
    turn = last._model() - before._model() * (lengths[1] / lengths[0])
    return np.asarray((last._model() + reach * turn) * growth**reach)


def _right(scores: NDArray[np.float64], targets: Targets) -> NDArray[np.bool_]:
    if targets.multilabel:
        return np.asarray(((scores > 0) == targets.codes).all(axis=1))
    return np.asarray(winners(scores) == targets.codes)


def _mean(right: NDArray[np.bool_], weights: Weights, rows: NDArray[np.intp]) -> float:
    return float(np.average(right[rows], weights=None if weights is None else weights[rows]))
