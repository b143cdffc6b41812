"""The paper's experiments: the data, the folds and the fits."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
from numpy.typing import NDArray
from quasisecant import Trainer, losses
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.datasets import tables
from benchmarks.datasets.tables import Split, Table
from benchmarks.parallel import in_parallel

Array = NDArray[np.float64]

SETS = tables.PAPER
LOSSES = ("smoothed_01", "hinge", "square", "ramp", "normalized_sigmoid")
SOLVERS = "classic", "auto"
SHUFFLES, FOLDS, INNER_FOLDS = 3, 10, 5
# Descending, so that a tie goes to the stronger penalty. Each value costs `classic` 250 fits a
# shuffle, so only the curves, on the default solver, get a finer list.
LAMS = (1.0, 0.1, 0.01, 0.001, 0.0001)
FINE_LAMS = (2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001)
TIMED_LAM, TIMED_SHUFFLES = 0.01, 2
# The last axis of a sweep.
TRAIN, TEST = range(2)


def folds(table: Table, shuffles: int, count: int = FOLDS) -> Iterator[Split]:
    """Stratified folds for the seeds 0, 1, 2 and so on."""
    X, y = table
    for seed in range(shuffles):
        for train, test in StratifiedKFold(count, shuffle=True, random_state=seed).split(X, y):
            yield Split(X[train], y[train], X[test], y[test])


def splits_of(folder: Path, name: str) -> list[Split]:
    return list(folds(tables.load(folder, name), SHUFFLES))


def thinned(splits: Sequence[Split], share: float) -> Iterator[Split]:
    """The same test rows, with a stratified share of the training rows."""
    for seed, split in enumerate(splits):
        X, _, y, _ = train_test_split(
            split.X, split.y, train_size=share, stratify=split.y, random_state=seed
        )
        yield split._replace(X=X, y=y)


def fit(split: Split, loss: str, lam: float, solver: str) -> tuple[float, float]:
    """Algorithm 2 or 3: training and test accuracy in percent."""
    init = "zero" if losses.get(loss).convex else "hinge"
    with warnings.catch_warnings():
        # A constant classifier at a large λ is a result here, and so is a fit that stops short.
        warnings.filterwarnings("ignore", "On its training rows|The fit stopped")
        model = Trainer(loss, lam, solver=solver, init=init, n_jobs=1).fit(split.X, split.y)
    train = np.mean(model.predict(split.X) == split.y)
    test = np.mean(model.predict(split.X_test) == split.y_test)
    return 100 * train, 100 * test


def sweep(
    split: Split,
    solver: str = "auto",
    names: Sequence[str] = LOSSES,
    lams: Sequence[float] = LAMS,
    raw: bool = False,
) -> Array:
    """The results of `fit`, of shape (losses, λ, 2)."""
    split = split if raw else split.standardised()
    return np.array([[fit(split, loss, lam, solver) for lam in lams] for loss in names])


def inner_choice(split: Split, names: Sequence[str] = LOSSES) -> NDArray[np.intp]:
    """Each loss's index into `LAMS`, from folds of the training rows and the default solver."""
    inner = folds((split.X, split.y), 1, INNER_FOLDS)
    return best(np.array([sweep(each, names=names) for each in inner]))


def best(sweeps: Array) -> NDArray[np.intp]:
    """Each loss's λ with the best mean test accuracy. Rounding keeps a tie a tie."""
    return sweeps[..., TEST].mean(axis=0).round(9).argmax(axis=-1)


def picked_on_test(sweeps: Array) -> NDArray[np.intp]:
    """For each fold, the choice of its shuffle's ten test folds."""
    shuffles = sweeps.reshape(-1, FOLDS, *sweeps.shape[1:])
    return np.repeat([best(shuffle) for shuffle in shuffles], FOLDS, axis=0)


def at(sweeps: Array, choices: NDArray[np.intp]) -> Array:
    """The results at each fold's choices, of shape (folds, losses, 2)."""
    return np.take_along_axis(sweeps, choices[: len(sweeps), :, None, None], axis=2)[:, :, 0]


def over(splits: Sequence[Split], task: Callable[..., NDArray], **options: object) -> NDArray:
    """A task's result for each split."""
    return np.array(list(in_parallel(partial(task, **options), ((split,) for split in splits))))


def milliseconds(table: Table, solver: str) -> Array:
    """The CPU time to fit and score, of shape (folds, losses).

    The losses take turns, so that a change in the machine's load falls on all of them alike.
    """
    splits = [split.standardised() for split in folds(table, TIMED_SHUFFLES)]

    def timed(split: Split, loss: str) -> float:
        start = process_time()
        fit(split, loss, TIMED_LAM, solver)
        return 1000 * (process_time() - start)

    # The first round warms the caches, and is dropped.
    return np.array([[timed(split, loss) for loss in LOSSES] for split in splits[:1] + splits])[1:]
